"""A scripted stand-in for llama-server on a loopback port. It runs in threads, so any kind of test can use it.

model_server.script(calls("read_file", path="a.txt"), "It says hello.")
model_server.configure(home)  # makes it the default model of `wisp` processes
...
assert model_server.requests[1]["messages"][-1]["role"] == "tool"
"""

import json
import re
import select
import threading
import time
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from attrs import evolve, frozen

from wisp.config.edit import store
from wisp.config.settings import Settings
from wisp.jobs.asking import prompts_of

_MOST_PIECES = 50


@frozen
class Reply:
    """`calls` holds pairs of a name and arguments. `delay` comes before each piece.

    `ending` is a finish reason, or "stall" (silence until the client leaves) or "drop" (the connection closes).
    """

    text: str = ""
    calls: tuple = ()
    thinking: str = ""
    delay: float = 0
    ending: str | None = None
    prompt_tokens: int | None = None
    cached_tokens: int = 0


@frozen
class Raw:
    """A response of exactly these pieces of bytes."""

    pieces: tuple
    status: int = 200


def calls(name, /, **arguments):
    return Reply(calls=((name, arguments),))


def refusal(status, message, kind="server_error", **more):
    return Raw((json.dumps({"error": {"code": status, "message": message, "type": kind, **more}}).encode(),), status)


def overflow(window=8192, prompt_tokens=9000):
    message = "the request exceeds the available context size"
    return refusal(400, message, "exceed_context_size_error", n_ctx=window, n_prompt_tokens=prompt_tokens)


def events(*chunks):
    return "".join(f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n" for chunk in chunks).encode()


def delta(finish_reason=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]}


STALL = Reply(ending="stall")


class ModelServer:
    """A step of the script is a string, a dict (sent as JSON text), a `Reply`, a `Raw`, or a function from the
    request's body to one of those. When the script has run out, `otherwise` answers.

    `standing` maps a prompt such as `find.guess` to the step that always answers it, outside the script and `requests`.
    `routes` maps any other path to its JSON, or to a function of the body. `hung_up` counts clients that left early.
    """

    model = "llamacpp:scripted"

    def __init__(self, *, window=8192, native_tools=True):
        self.window = window
        self.native_tools = native_tools
        self.api_key = None
        self.requests = []
        self.hung_up = 0
        self.otherwise = refusal(500, "the script has no more replies")
        # Side questions that few tests are about get a reply that changes nothing.
        self.standing = {
            "find.guess": "the",
            "find.is_a_name": '"word"',
            "find.answers": '"no"',
            "change.guard": " (",
            "change.line": "-",
            "change.special_method": '"none of these"',
            "change.home": '"function"',
            "history.reach": '"that one"',
            "change.through": '"other"',
            "change.file_role": '"the place to edit"',
            "move.old_place": "none",
            "change.test_too": "tests",
            "explain.sort": '"an overview"',
            "change.member": '"method"',
            "change.docs_too": '"yes"',
            "log.column": "thing",
            "change.new_name": '"a parameter"',
            "rename.changes": '"a name or a place"',
            "rename.style": '"none of these"',
            "find.wants": '"a place"',
            "change.entry": "other",
            "table.same_value": '"none of these"',
            "plan.translate": "zzz",
            "plan.second_part": '"two"',
        }
        self.routes = {"/props": self._props, "/v1/models": {"data": [{"id": "scripted"}]}}
        self._steps = deque()
        self._closing = threading.Event()
        self._http = _Listener(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()

    def script(self, *steps):
        self._steps.extend(steps)

    def be_small(self):
        self.routes["/v1/models"] = {"data": [{"id": "scripted", "meta": {"n_params": 2_500_000_000}}]}

    def settings(self, **changes):
        """Settings whose default model is this server's."""
        defaults = Settings()
        return evolve(defaults, model=self.model, llamacpp=evolve(defaults.llamacpp, base_url=self.url), **changes)

    def configure(self, home):
        """Make this server's model the default in `home`, keeping other settings."""
        store(home, ("llamacpp", "baseURL"), self.url)
        store(home, ("model",), self.model)

    def _props(self, _):
        return {
            "default_generation_settings": {"n_ctx": self.window},
            "chat_template_caps": {"supports_tools": self.native_tools},
            "model_path": "/models/scripted.gguf",
        }

    def _next_step(self, body):
        step = next((step for prompt, step in self.standing.items() if _is_asked_by(prompt, body)), None)
        if step is None:
            self.requests.append(body)
            try:
                step = self._steps.popleft()
            except IndexError:
                step = self.otherwise
        step = step(body) if callable(step) else step
        step = json.dumps(step) if isinstance(step, dict) else step
        return Reply(step) if isinstance(step, str) else step


def _is_asked_by(prompt, body):
    job, _, table = prompt.partition(".")
    [first, *_] = body.get("messages") or [{}]
    return str(first.get("content")).startswith(prompts_of(job)[table]["system"])


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._answer(None)

    def do_POST(self):
        with suppress(ValueError):  # A client that is cancelled may send half a request.
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self._answer(body)

    def _answer(self, body):
        owner = self.server.owner
        path = self.path.partition("?")[0]
        if owner.api_key and self.headers["Authorization"] != f"Bearer {owner.api_key}":
            step = refusal(401, f"Invalid API Key: {self.headers['Authorization']}", "authentication_error")
        elif path in owner.routes:
            step = route(body) if callable(route := owner.routes[path]) else route
            step = step if isinstance(step, Raw) else Raw((json.dumps(step).encode(),))
        elif path in ("/v1/chat/completions", "/api/chat"):
            step = owner._next_step(body)
        else:
            step = refusal(404, "File Not Found", "not_found_error")
        try:
            self.send_response(getattr(step, "status", 200))
            self.end_headers()
            for piece in step.pieces if isinstance(step, Raw) else self._stream(step, body):
                self.wfile.write(piece)
        except ConnectionError:
            owner.hung_up += 1

    def _stream(self, reply, body):
        deltas = [{"reasoning_content": piece} for piece in _pieces(reply.thinking, reply)]
        deltas += [{"content": piece} for piece in _pieces(reply.text, reply)]
        tokens = len(_words(reply.thinking)) + len(_words(reply.text))
        for index, (name, arguments) in enumerate(reply.calls):
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            deltas.append({"tool_calls": [{"index": index, "id": f"id{index}", "function": {"name": name}}]})
            for piece in _pieces(text, reply):
                deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
            tokens += 1 + len(_words(text))
        for fields in deltas:
            time.sleep(reply.delay)
            yield events(delta(**fields))
        if reply.ending == "stall":
            self._wait_for_hang_up()
        elif reply.ending != "drop":
            usage = {
                "prompt_tokens": reply.prompt_tokens or len(json.dumps([body["messages"], body.get("tools")])) // 4,
                "completion_tokens": tokens,
                "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
            }
            yield events(delta(reply.ending or ("tool_calls" if reply.calls else "stop")))
            yield events({"choices": [], "usage": usage}) + b"data: [DONE]\n\n"

    def _wait_for_hang_up(self):
        while not self.server.owner._closing.is_set():
            if select.select([self.connection], [], [], 0.1)[0]:
                raise ConnectionResetError


def _pieces(text, reply):
    """Split a text for streaming, a word at a time. A long one that need not be slow goes in fewer, larger pieces."""
    words = _words(text)
    size = 1 if reply.delay else len(words) // _MOST_PIECES + 1
    return ["".join(words[start : start + size]) for start in range(0, len(words), size)]


def _words(text):
    return re.findall(r"\s*\S+|\s+", text)
