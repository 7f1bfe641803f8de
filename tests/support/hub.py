"""A stand-in for the Hugging Face Hub on a loopback port."""

import hashlib
import json
import re
import select
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

REVISION = "a" * 40


class Hub:
    """`repositories` maps a name to its files' bytes. Any other name is refused.

    A download that reaches byte `pause_at` of a file waits there for `resume`. With `drop_at`, the next one ends there.
    """

    def __init__(self, authority=None):
        self.repositories = {}
        self.requests = []
        self.stale_tokens, self.private = set(), set()
        self.sent = 0
        self.pause_at = self.drop_at = None
        self.corrupt = self.ignores_ranges = self.down = False
        self.resume = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.hub = self
        self.url = f"{'https' if authority else 'http'}://127.0.0.1:{self._http.server_port}"
        if authority:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            self._http.socket = context.wrap_socket(self._http.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.resume.set()
        self._http.shutdown()
        self._http.server_close()

    def publish(self, repository, folder):
        self.repositories[repository] = {file.name: file.read_bytes() for file in folder.iterdir()}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub = self.server.hub
        hub.requests.append(self.path)
        route = re.match(r"(/api/models)?/([^/]+/[^/?]+)(?:/(tree|resolve)/\w+/?([^?]*))?", unquote(self.path))
        files = hub.repositories.get(route[2])
        token = (self.headers["Authorization"] or "").removeprefix("Bearer ")
        if token in hub.stale_tokens or (route[2] in hub.private and not token):
            self.send_error(401)
        elif hub.down or files is None:
            self.send_error(400 if hub.down else 403)
        elif route[3] == "resolve":
            with suppress(ConnectionError):
                self._send_file(hub, files[route[4]])
        elif route[3] == "tree":
            self._send_json([_entry(name, content) for name, content in files.items()])
        else:
            self._send_json({"id": route[2], "sha": REVISION, "cardData": {"license": "mit"}})

    def _send_json(self, value):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def _send_file(self, hub, content):
        asked = None if hub.ignores_ranges else re.match(r"bytes=(\d+)-", self.headers["Range"] or "")
        start = int(asked[1]) if asked else 0
        content = content[::-1] if hub.corrupt else content
        self.send_response(206 if asked else 200)
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        stop = max(hub.pause_at or hub.drop_at or start, start)
        self._write(hub, content[start:stop])
        if hub.drop_at:
            hub.drop_at = None
            return
        while hub.pause_at and stop < len(content) and not hub.resume.is_set():
            if select.select([self.connection], [], [], 0.02)[0]:
                return
        self._write(hub, content[stop:])

    def _write(self, hub, content):
        hub.sent += len(content)
        self.wfile.write(content)


def _entry(name, content):
    git_id = hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
    entry = {"type": "file", "path": name, "size": len(content), "oid": git_id}
    if name.endswith((".gguf", ".safetensors")):
        entry["lfs"] = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 134}
    return entry
