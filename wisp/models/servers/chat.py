"""The OpenAI-style chat completions API, streamed."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import count

from attrs import define, evolve, frozen

from wisp.audit.events.turns import Usage
from wisp.base.wire import Json, compact
from wisp.models.markers import escape
from wisp.models.output.relay import Relay
from wisp.models.protocol import (
    Assistant,
    Completion,
    Fragment,
    ModelInfo,
    ModelRequest,
    ToolCall,
    ToolOutput,
    User,
    ignore,
)
from wisp.models.servers.common import arguments_of, as_function, well_formed
from wisp.models.servers.http import Server


@frozen
class ChatModel:
    """`served_as` is the server's name for the model. `dialect` gives the fields that only this server knows."""

    info: ModelInfo
    server: Server
    served_as: str
    dialect: Callable[[ModelRequest], Json] = lambda _: {}
    markers: frozenset[str] = frozenset()

    async def generate(self, request: ModelRequest, emit: Callable[[Fragment], None] = ignore) -> Completion:
        request = escape(evolve(request, max_tokens=request.max_tokens or self.info.max_reply_tokens), self.markers)
        fields = {"model": self.served_as} | _standard_fields(request) | self.dialect(request)
        body = {key: value for key, value in fields.items() if value is not None}
        reader = _ChunkReader(Relay(request, emit))
        marked_done = await self.server.stream("/v1/chat/completions", body, reader.read)
        if not (marked_done or reader.finish_reason) or reader.finish_reason in ("abort", "error"):
            raise self.server.cut_short()
        return reader.relay.finish(reader.usage, truncated=reader.finish_reason == "length")


def thinking_switch(configured: bool | None, request: ModelRequest) -> Json:
    think = configured if request.think is None else request.think
    return {} if think is None else {"chat_template_kwargs": {"enable_thinking": bool(think)}}


def _standard_fields(request: ModelRequest) -> Json:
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
    }


def _tool_choice(request: ModelRequest) -> str | None:
    return "none" if not request.may_call else "required" if request.must_call else None


def _messages(request: ModelRequest) -> Iterator[Json]:
    call_ids, result_ids = ((f"call{number:05}" for number in count(1)) for _ in range(2))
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


@lru_cache(maxsize=256)
def _function(call: ToolCall) -> Json:
    """Every later request of a thread carries the call again."""
    return {"name": call.name, "arguments": compact(arguments_of(call))}


@define
class _ChunkReader:
    relay: Relay
    usage: Usage | None = None
    finish_reason: str | None = None

    def read(self, chunk: Json) -> None:
        if usage := chunk.get("usage"):
            cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
            self.usage = Usage(
                int(usage.get("prompt_tokens") or 0),
                int(usage.get("completion_tokens") or 0),
                int(cached or (chunk.get("timings") or {}).get("cache_n") or 0),
                int((usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0),
            )
        for choice in (chunk.get("choices") or ())[:1]:
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            delta = choice.get("delta") or choice.get("message") or {}
            self.relay.thinking(delta.get("reasoning_content") or delta.get("reasoning") or "")
            self.relay.text(delta.get("content") or "")
            for call in delta.get("tool_calls") or ():
                function = call.get("function") or {}
                arguments = function.get("arguments") or ""
                text = arguments if isinstance(arguments, str) else compact(arguments)
                self.relay.call(str(function.get("name") or ""), text, id=call.get("id"), index=call.get("index"))
