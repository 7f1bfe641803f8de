"""Serve a runtime that is a Python library through the small part of llama-server's API that wisp uses."""

import codecs
import json
import socketserver
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Protocol

from attrs import define, frozen

from wisp.base.wire import Json
from wisp.journal.usage import Usage
from wisp.models.engine.chat_request import ChatRequest
from wisp.models.protocol import Overflow


@frozen
class Client:
    """Where a runtime sends its replies, which are numbered from 0. Each method raises once the client has left."""

    send: Callable[[Json], None]

    def reading(self, done: int, total: int) -> None:
        """Say how many of the prompt's new tokens have been read."""
        self.send({"prompt_progress": {"processed": done, "total": total}})

    def text(self, replies: Iterable[int], text: str) -> None:
        """Add text to some of the replies. Adding none is a way to learn whether the client is still there."""
        self.send({"choices": [{"index": index, "delta": {"content": text}} for index in replies]})

    def log_chance(self, reply: int, value: float) -> None:
        """Say how likely the model was to write a reply."""
        self.send({"choices": [{"index": reply, "logprobs": {"content": [{"logprob": value}]}}]})

    def end(self, reply: int, usage: Usage | None, *, truncated: bool = False) -> None:
        """End one reply. `truncated` means that it reached its limit of tokens."""
        event: Json = {"choices": [{"index": reply, "finish_reason": "length" if truncated else "stop"}]}
        if usage:
            cached = {"cached_tokens": usage.cached}
            counts = {"prompt_tokens": usage.input, "completion_tokens": usage.output, "prompt_tokens_details": cached}
            event["usage"] = counts
        self.send(event)


@define
class ReplyText:
    """Turns a reply's bytes into text, and ends it at `stop`. What may be the start of either is held back.

    The first `given` characters are the words that the reply was begun with, which cannot end it.
    """

    stop: str | None = None
    given: int = 0
    has_stopped: bool = False
    _bytes: bytes = b""
    _text: str = ""

    def add(self, piece: bytes) -> str:
        """Add a token's bytes, and return the text that is now certain."""
        self._bytes += piece
        text, used = codecs.utf_8_decode(self._bytes, "replace", False)
        self._bytes = self._bytes[used:]
        text, self._text = self._text + text, ""
        begun, text = text[: self.given], text[self.given :]
        self.given -= len(begun)
        return begun + self._before_stop(text)

    def _before_stop(self, text: str) -> str:
        if not self.stop:
            return text
        if self.stop in text:
            self.has_stopped = True
            return text.partition(self.stop)[0]
        for start in range(max(0, len(text) - len(self.stop)), len(text)):
            if self.stop.startswith(text[start:]):
                self._text = text[start:]
                return text[:start]
        return text

    def rest(self) -> str:
        """Return what was held back, now that the reply has ended."""
        return self._text


class Runtime(Protocol):
    """A library that runs a model. `props` is its answer to `/props`."""

    @property
    def props(self) -> Json: ...

    def generate(self, request: ChatRequest, client: Client) -> None:
        """Write `request.count` replies to `client`, and end each."""


def props(window: int, template: str = "", *, tools: bool = False) -> Json:
    """Describe a model as llama-server's `/props` does."""
    return {
        "default_generation_settings": {"n_ctx": window},
        "chat_template": template,
        "chat_template_caps": {"supports_tools": tools},
    }


def serve(load: Callable[[], Runtime], socket: str) -> object:
    """Start serving. One thread loads and runs the model, so requests take turns and it never changes threads."""
    worker = ThreadPoolExecutor(max_workers=1)
    runtime = worker.submit(load).result()

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, format: str, *args: object) -> None:
            pass

        def do_GET(self) -> None:
            with suppress(ConnectionError):
                self._begin()
                self.wfile.write(json.dumps(runtime.props if self.path == "/props" else {}).encode())

        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with suppress(ConnectionError):
                self._begin()
                worker.submit(_answer, runtime, body, Client(self._send)).result()

        def _begin(self) -> None:
            self.send_response(200)
            self.end_headers()

        def _send(self, event: Json) -> None:
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    server = socketserver.ThreadingUnixStreamServer(socket, Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def _answer(runtime: Runtime, body: Json, client: Client) -> None:
    """Run one request, and send any failure to the client as llama-server would."""
    try:
        client.send({})  # It may have left while it waited for its turn.
        runtime.generate(ChatRequest.of(body), client)
    except Overflow as overflow:
        figures = {"n_ctx": overflow.window, "n_prompt_tokens": overflow.prompt_tokens}
        client.send({"error": {"type": "exceed_context_size_error", **figures}})
    except Exception as error:  # Whatever the library raises fails this request, and the engine serves the next.
        client.send({"error": {"message": str(error) or type(error).__name__}})
