"""Make HTTP requests to a model's server, and turn each kind of failure into one line with a remedy."""

import ipaddress
import re
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from typing import Any, TypeVar

import httpx
import trio
from attrs import field, frozen

from wisp.base.text import decode, encode, shorten
from wisp.base.wire import Json, Malformed, compact, parse
from wisp.models.protocol import GarbledCall, ModelError, ModelUnavailable, Overflow

T = TypeVar("T")

_CONNECT_SECONDS = 10
_LAST_BYTES_SECONDS = 0.02
_LONGEST_LINE = 16 << 20
# The lines of a server-sent event that carry no data. A comment has an empty label.
_LABELS_WITHOUT_DATA = (b"", b"event", b"id", b"retry")

_OVERFLOW_TYPES = ("exceed_context_size_error", "context_length_exceeded")
_OVERFLOW_WORDING = re.compile(
    r"(exceeds?|larger than|longer than|greater than|overflows?) .{0,40}(context|maximum model length)"
    r"|maximum context length|context (size|length|window) (has been )?exceeded|context length of only"
    r"|(prompt|input) (is )?too long",
    re.IGNORECASE,
)
# Ollama's words, then llama.cpp's.
_GARBLED_WORDING = re.compile(
    r"error parsing tool call|XML syntax error|failed to parse XML|expected element type"
    r"|failed to parse input at pos|does not match the expected \S+ format|invalid diff|empty grammar stack",
    re.IGNORECASE,
)
_WINDOW = re.compile(r"(?:context (?:length|size)|model length)\D{1,12}(\d+)")


class Unreachable(ModelUnavailable):
    """Nothing answers at the server's address."""


class CutShort(ModelError):
    """The connection ended before the reply did."""


class NotFound(ModelUnavailable):
    """The server has no such model or route."""


@lru_cache
def is_on_this_machine(url: str) -> bool:
    """Say whether `url` names this machine. An address that cannot be parsed does not."""
    try:
        host = httpx.URL(url.strip()).host
    except httpx.InvalidURL:
        return False
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def plain_local_client(timeout: httpx.Timeout | None, socket: str | None = None) -> httpx.AsyncClient:
    """Make a client for plain HTTP to this machine, over TCP or over a Unix `socket`. It uses no proxy."""
    # It never uses TLS, and loading the usual certificates would take far longer than a request.
    trusts_nobody = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return httpx.AsyncClient(transport=httpx.AsyncHTTPTransport(verify=trusts_nobody, uds=socket), timeout=timeout)


@frozen
class Server:
    """A model's server: where it is, and how to speak of it in an error.

    `section` is the part of the settings that describes it, and `remedy` says how to start it. A request fails once the
    server has sent nothing for `silence_seconds`, unless that is 0.
    """

    title: str
    url: str
    section: str
    remedy: str
    silence_seconds: int = 0
    api_key: str | None = field(default=None, repr=False)
    socket: str | None = None

    def __str__(self) -> str:
        if self.socket:
            return self.title
        return f"{self.title} at {self.shown_url}"

    @property
    def shown_url(self) -> str:
        """The address, without any user name and password in it."""
        return re.sub(r"//[^/]*@", "//", self.url)

    @property
    def is_local(self) -> bool:
        return is_on_this_machine(self.url)

    async def fetch(self, path: str, read: Callable[[Any], T], body: Json | None = None) -> T:
        """Fetch one JSON reply, and return what `read` makes of it. With a `body`, the request is a POST."""
        async with self._exchange(path, body) as chunks:
            return self._read(b"".join([chunk async for chunk in chunks]), read)

    async def stream(self, path: str, body: Json, read: Callable[[Any], None]) -> bool:
        """Post `body`, and pass each JSON line or server-sent event of the reply to `read`.

        Return whether the server marked the end with `[DONE]`.
        """
        splitter = LineSplitter()
        async with self._exchange(path, body) as chunks:
            async for chunk in chunks:
                if self._read_lines(splitter.feed(chunk), read):
                    await _drain(chunks)
                    return True
        return self._read_lines(splitter.feed(b"\n"), read)

    def cut_short(self) -> ModelError:
        """Make the error for a reply that ended early."""
        return CutShort(f"{self} stopped in the middle of its reply; check that it still runs, and try again")

    def silent(self, seconds: float) -> ModelError:
        """Make the error for a server that has sent nothing for `seconds`."""
        remedy = f"if it is only slow, raise {self.section}.timeoutSeconds in config.json"
        return ModelError(f"{self} sent nothing for {round(seconds, 1):g} s; {remedy}")

    def _read_lines(self, lines: list[bytes], read: Callable[[Any], None]) -> bool:
        """Pass the JSON of each line to `read`, and say whether `[DONE]` came."""
        for line in lines:
            label, _, data = line.partition(b":")
            if label == b"error":
                raise self._refusal(500, data)
            if label in _LABELS_WITHOUT_DATA:
                continue
            if label == b"data" and data.strip() == b"[DONE]":
                return True
            payload = data if label == b"data" else line
            if payload.strip():
                self._read(payload, read)
        return False

    def _read(self, content: bytes, read: Callable[[Any], T]) -> T:
        try:
            data = parse(content)
            if isinstance(data, dict) and data.get("error"):
                raise self._refusal(200, content)
            return read(data)
        except (Malformed, LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
            raise ModelError(
                f"{self} sent a reply that wisp cannot read ({self._quoted(decode(content))}); "
                f"check {self.section}.baseURL"
            ) from error

    @asynccontextmanager
    async def _exchange(self, path: str, body: Json | None) -> AsyncIterator[AsyncIterator[bytes]]:
        """Send a request, and yield the body of a successful response as it arrives. Leaving the block hangs up."""
        headers, url = self._headers(), self._address(path)
        method, content = "GET", b""
        if body is not None:
            method, content = "POST", encode(compact(body))
        try:
            async with (
                self._client(url) as client,
                client.stream(method, url, content=content, headers=headers) as response,
            ):
                if not response.is_success:
                    raise self._refusal(response.status_code, await response.aread())
                yield response.aiter_bytes()
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            cause = " (its certificate is not trusted)" if "CERTIFICATE" in str(error) else ""
            raise Unreachable(f"cannot reach {self}{cause}; {self.remedy}") from error
        except httpx.TimeoutException as error:
            raise self.silent(self.silence_seconds) from error
        except httpx.HTTPError as error:
            raise self.cut_short() from error

    def _headers(self) -> dict[str, str]:
        headers = {"Content-Type": "application/json"}
        if self.api_key:
            if not (self.api_key.isascii() and self.api_key.isprintable()):
                raise ModelUnavailable(f"the API key holds a character that no key has; {self._key_remedy}")
            headers["Authorization"] = f"Bearer {self.api_key}"
        return headers

    def _address(self, path: str) -> httpx.URL:
        try:
            url = httpx.URL(self.url.strip().rstrip("/") + path)
            if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
                return url
        except httpx.InvalidURL:
            pass
        raise ModelUnavailable(f"{self.section}.baseURL is not an address such as http://127.0.0.1:8080; correct it")

    def _client(self, url: httpx.URL) -> httpx.AsyncClient:
        timeout = httpx.Timeout(self.silence_seconds or None, connect=_CONNECT_SECONDS)
        if self.is_local and url.scheme == "http":
            return plain_local_client(timeout, self.socket)
        if self.is_local:  # A transport of our own takes no proxy from the environment.
            return httpx.AsyncClient(transport=httpx.AsyncHTTPTransport(), timeout=timeout)
        try:
            return httpx.AsyncClient(timeout=timeout)
        except (ValueError, ImportError) as error:
            raise ModelUnavailable(f"the proxy in the environment cannot be used; add {self} to NO_PROXY") from error

    @property
    def _key_remedy(self) -> str:
        if self.section == "ollama":
            return "check ollama.baseURL, and what stands in front of the server"
        return f"set WISP_{self.section.upper()}_API_KEY, or {self.section}.apiKey in config.json"

    def _refusal(self, status: int, content: bytes) -> ModelError:
        """Choose the error that fits what the server said when it refused a request."""
        error = _error_in(content)
        message = self._quoted(str(error["message"]))
        if error.get("type") in _OVERFLOW_TYPES or error.get("code") in _OVERFLOW_TYPES:
            return _overflow(error)
        if status in (401, 403):
            cause = "refused the API key" if self.api_key else "wants an API key"
            return ModelUnavailable(f"{self} {cause}; {self._key_remedy}")
        if _GARBLED_WORDING.search(message):  # First, since it quotes the model, which may have written anything.
            return GarbledCall(f"{self} could not read what the model wrote ({message}); ask again, or in other words")
        if _OVERFLOW_WORDING.search(str(error["message"])):
            return _overflow(error)
        if status == 404:
            return NotFound(f"{self} answered 404 ({message}); check {self.section}.baseURL and the model's name")
        if status in (429, 503):
            return ModelUnavailable(f"{self} is not ready ({message}); try again in a moment")
        failure = f"{self} failed the request ({message or status})"
        if self.socket:
            return ModelError(failure)
        if "tool choice" in message:  # vLLM refuses tools unless it was started with a parser for them.
            return ModelError(f"{failure}; wisp models check finds a way round")
        return ModelError(f"{failure}; its log may say more")

    def _quoted(self, text: str) -> str:
        """Put the server's words on one short line, without the API key, which some servers repeat."""
        if self.api_key:
            text = text.replace(self.api_key, "(key)")
        return shorten(" ".join(text[:2000].split()), 300)


class LineSplitter:
    """Splits a stream of bytes into lines. httpx's own splitter also cuts at U+2028, which JSON may hold."""

    def __init__(self) -> None:
        self._rest = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        """Add a chunk, and return the lines that it completes."""
        self._rest += chunk
        if b"\n" not in chunk:
            if len(self._rest) > _LONGEST_LINE:
                raise ModelError("the model's server sent a line with no end; check its address")
            return []
        *lines, self._rest = self._rest.split(b"\n")
        return [bytes(line) for line in lines]


async def _drain(chunks: AsyncIterator[bytes]) -> None:
    """Read to the end, so that httpx's generators are not left for the garbage collector to close."""
    with trio.move_on_after(_LAST_BYTES_SECONDS), suppress(httpx.HTTPError):
        async for _ in chunks:
            pass


def _error_in(content: bytes) -> Json:
    """Find the error in a response, as an object that has a `message`.

    Servers send an object under `error`, a string under it, the object alone, or plain text.
    """
    try:
        error = parse(content)
    except Malformed:
        error = decode(content)
    if isinstance(error, dict):
        error = error.get("error") or error
    if isinstance(error, dict):
        return {"message": decode(content)} | error
    return {"message": error}


def _overflow(error: Json) -> Overflow:
    window = _whole_number(error.get("n_ctx"))
    stated = _WINDOW.search(str(error["message"]))
    if stated and not window:
        window = int(stated[1])
    return Overflow(window, _whole_number(error.get("n_prompt_tokens")))


def _whole_number(value: object) -> int | None:
    return value if isinstance(value, int) else None
