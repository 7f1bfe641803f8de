"""A model behind the OpenAI-style chat completions API, with replies streamed."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import count

from attrs import define, evolve, field, frozen

from wisp.base.wire import Json, compact
from wisp.journal.usage import Usage
from wisp.models.output.relay import Relay
from wisp.models.protocol import (
    Assistant,
    Completion,
    Fragment,
    ModelError,
    ModelInfo,
    ModelRequest,
    ModelUnavailable,
    Progress,
    Report,
    ToolCall,
    ToolOutput,
    User,
    ignore,
)
from wisp.models.sampling import one_at_a_time, only_progress
from wisp.models.servers.common import arguments_of, as_function, as_sent, well_formed
from wisp.models.servers.http import CutShort, Server

_FEWEST_TOKENS_WITH_PROGRESS = 96
_FAILED_ENDINGS = ("abort", "error")


@frozen
class ChatModel:
    """A model behind the chat API.

    `served_as` is the server's name for the model, and `dialect` gives the fields that only this server knows.
    `continues` says that the server goes on with a reply that has been begun. It may write `batch` replies at once.
    """

    info: ModelInfo
    server: Server
    served_as: str
    dialect: Callable[[ModelRequest], Json] = lambda _: {}
    markers: frozenset[str] = frozenset()
    continues: bool = False
    batch: int = 1

    async def generate(self, request: ModelRequest, emit: Callable[[Fragment], None] = ignore) -> Completion:
        replies: list[Completion] = []
        await self._stream(request, 1, replies.append, emit)
        return replies[0]

    async def generate_many(
        self, request: ModelRequest, count: int, deliver: Callable[[Completion], None], report: Report = ignore
    ) -> None:
        """Give `deliver` each of `count` replies, asking for as many at once as the server allows."""
        left = count

        def deliver_one(completion: Completion) -> None:
            nonlocal left
            left -= 1
            deliver(completion)

        try:
            while left > 1 and self.batch > 1:  # A server that does not know `n` gives one reply each time.
                await self._stream(request, min(left, self.batch), deliver_one, only_progress(report))
        except (ModelUnavailable, CutShort):
            raise
        except ModelError:
            pass  # It may only have refused `n`. Any other fault comes again below.
        await one_at_a_time(self, request, left, deliver, report)

    async def _stream(
        self, request: ModelRequest, count: int, deliver: Callable[[Completion], None], emit: Callable[[Fragment], None]
    ) -> None:
        """Ask for `count` replies, and deliver at least one."""
        request = as_sent(request, self.info, self.markers, continues=self.continues)
        fields = {"model": self.served_as, "n": count if count > 1 else None}
        body = fields | _standard_fields(request) | self.dialect(request)
        reader = _ChunkReader(request, count, deliver, emit)
        given = {key: value for key, value in body.items() if value is not None}
        marked_done = await self.server.stream("/v1/chat/completions", given, reader.read)
        if not reader.finish(marked_done):
            raise self.server.cut_short()


def thinking_switch(configured: bool | None, request: ModelRequest) -> Json:
    """Return the field that turns thinking on or off, if the request or else the settings say which."""
    think = configured if request.think is None else request.think
    if think is None:
        return {}
    return {"chat_template_kwargs": {"enable_thinking": bool(think)}}


def _standard_fields(request: ModelRequest) -> Json:
    """Return the fields that every server knows. Those that are `None` are not sent."""
    schema = {"name": "reply", "schema": request.schema}
    return {
        "messages": list(_messages(request)),
        "stream": True,
        "stream_options": {"include_usage": True},
        "tools": [as_function(tool) for tool in request.tools] or None,
        "tool_choice": _tool_choice(request) if request.tools else None,
        "response_format": None if request.schema is None else {"type": "json_schema", "json_schema": schema},
        "max_tokens": request.max_tokens,
        "temperature": request.temperature,
        "stop": request.stop and [request.stop],
        "logprobs": request.rates_begin or None,
    }


def _tool_choice(request: ModelRequest) -> str | None:
    if not request.may_call:
        return "none"
    if request.must_call:
        return "required"
    return None


def _messages(request: ModelRequest) -> Iterator[Json]:
    # Results come in the order of their calls, so counting both gives each result the id of its call.
    call_ids, result_ids = _ids(), _ids()
    if request.system:
        yield {"role": "system", "content": request.system}
    for message in well_formed(request.messages):
        match message:
            case User(text):
                yield {"role": "user", "content": text}
            case Assistant(text, ()):
                yield {"role": "assistant", "content": text}
            case Assistant(text, calls):
                sent = [{"id": next(call_ids), "type": "function", "function": _function(call)} for call in calls]
                yield {"role": "assistant", "content": text, "tool_calls": sent}
            case ToolOutput(name, text):
                yield {"role": "tool", "tool_call_id": next(result_ids), "name": name, "content": text}
    if request.begin:
        yield {"role": "assistant", "content": request.begin}


def _ids() -> Iterator[str]:
    return (f"call{number:05}" for number in count(1))


@lru_cache(maxsize=256)
def _function(call: ToolCall) -> Json:
    """Encode a call. This is cached, since every later request of a thread carries the call again."""
    return {"name": call.name, "arguments": compact(arguments_of(call))}


@define
class _ChunkReader:
    """Gathers the `count` replies of one stream. The last to end waits for the stream's end, where the usage is."""

    request: ModelRequest
    count: int
    deliver: Callable[[Completion], None]
    emit: Callable[[Fragment], None]
    _relays: dict[int, Relay] = field(factory=dict)
    _endings: dict[int, str] = field(factory=dict)
    _delivered: set[int] = field(factory=set)
    _log_chances: dict[int, float] = field(factory=dict)
    _usage: Usage | None = None

    def read(self, chunk: Json) -> None:
        if chunk.get("usage"):
            self._usage = _usage_in(chunk)
        if progress := chunk.get("prompt_progress"):
            cached = progress.get("cache", 0)
            done, total = progress["processed"] - cached, progress["total"] - cached
            if total >= _FEWEST_TOKENS_WITH_PROGRESS:
                self.emit(Progress("reading", done, total, "tokens"))
        choices = chunk.get("choices") or ()
        for choice in choices[: self.count]:
            index = int(choice.get("index") or 0) if self.count > 1 else 0
            if index not in self._delivered:
                self._read_choice(index, choice)

    def finish(self, marked_done: bool) -> bool:
        """Deliver the replies that are left, and say whether the stream was whole."""
        waiting = self._relays.keys() - self._delivered if self._relays else {0}
        for index in waiting:
            ending = self._endings.get(index)
            if ending in _FAILED_ENDINGS:
                return False
            if not ending and not marked_done:
                return False
        for index in sorted(waiting):
            self._deliver(index)
        return True

    def _read_choice(self, index: int, choice: Json) -> None:
        relay = self._relay(index)
        delta = choice.get("delta") or choice.get("message") or {}
        relay.thinking(delta.get("reasoning_content") or delta.get("reasoning") or "")
        relay.text(delta.get("content") or "")
        for call in delta.get("tool_calls") or ():
            function = call.get("function") or {}
            arguments = function.get("arguments") or ""
            text = arguments if isinstance(arguments, str) else compact(arguments)
            relay.call(str(function.get("name") or ""), text, id=call.get("id"), index=call.get("index"))
        for token in (choice.get("logprobs") or {}).get("content") or ():
            self._log_chances[index] = self._log_chances.get(index, 0) + token["logprob"]
        if ending := choice.get("finish_reason"):
            self._endings[index] = ending
            if ending not in _FAILED_ENDINGS and len(self._delivered) < self.count - 1:
                self._deliver(index)

    def _relay(self, index: int) -> Relay:
        if index not in self._relays:
            self._relays[index] = Relay(self.request, self.emit)
        return self._relays[index]

    def _deliver(self, index: int) -> None:
        self._delivered.add(index)
        usage, self._usage = self._usage, None
        completion = self._relay(index).finish(usage, truncated=self._endings.get(index) == "length")
        self.deliver(evolve(completion, log_chance=self._log_chances.get(index)))


def _usage_in(chunk: Json) -> Usage:
    usage = chunk["usage"]
    prompt_details = usage.get("prompt_tokens_details") or {}
    reply_details = usage.get("completion_tokens_details") or {}
    timings = chunk.get("timings") or {}  # These are llama.cpp's own.
    return Usage(
        input=int(usage.get("prompt_tokens") or 0),
        output=int(usage.get("completion_tokens") or 0),
        cached=int(prompt_details.get("cached_tokens") or timings.get("cache_n") or 0),
        reasoning=int(reply_details.get("reasoning_tokens") or 0),
    )
