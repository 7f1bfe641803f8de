"""What the servers' backends share: the steps of opening a model, and of making a request that a server accepts."""

import os
from collections.abc import Iterable, Sequence

from attrs import evolve

from wisp.base.errors import did_you_mean
from wisp.base.text import BYTES_PER_TOKEN, byte_size, shorten
from wisp.base.wire import Json, Malformed, parse
from wisp.config.models import LlamaCppSettings, LmStudioSettings, OpenAiSettings
from wisp.journal.usage import Usage
from wisp.models.description import ASSUMED, Description
from wisp.models.markers import escape
from wisp.models.protocol import (
    Assistant,
    Message,
    ModelInfo,
    ModelRequest,
    ModelUnavailable,
    Note,
    Overflow,
    Report,
    ToolCall,
    ToolOutput,
    ToolSpec,
    User,
)
from wisp.models.servers.http import Server

# An estimate can be twice the truth, and a short prompt is never cut.
_SURELY_LOST_TOKENS = 1000
_NO_RESULT = "error: the call was interrupted"
_NO_REPLY = "(interrupted)"


def root_of(base_url: str) -> str:
    """Strip any `/v1` from a server's address, since people give it both with and without."""
    return base_url.strip().rstrip("/").removesuffix("/v1")


def keyed_server(
    title: str, section: str, settings: LlamaCppSettings | LmStudioSettings | OpenAiSettings, start: str
) -> Server:
    """Describe a server that may want an API key. `start` tells a person how to start it."""
    key = os.environ.get(f"WISP_{section.upper()}_API_KEY") or settings.api_key
    url = root_of(settings.base_url)
    remedy = f"{start}, or set {section}.baseURL"
    return Server(title, url, section, remedy, settings.timeout_seconds, key.strip() if key else None)


def no_such_model(server: Server, name: str, offered: Sequence[str], remedy: str) -> ModelUnavailable:
    """Make the error for a name that is not among those `offered`."""
    hint = did_you_mean(name, offered)
    if not hint and offered:
        hint = f"; it has {shorten(', '.join(offered), 200)}."
    return ModelUnavailable(f"{server} has no model {name}{hint or '.'} {remedy}")


def announce(description: Description, server: Server, report: Report) -> ModelInfo:
    """Return the model's facts, and tell the person if its server is remote or its window is unknown."""
    info = description.usable_info()
    if not server.is_local:
        report(Note(f"{server} is not on this machine, so prompts and what the tools read leave it"))
    if description.window is ASSUMED:
        report(Note(f"{server} does not give the window of {info.name}; assuming {info.window:,} tokens"))
    return evolve(info, is_remote=not server.is_local)


def as_sent(request: ModelRequest, info: ModelInfo, markers: Iterable[str] = (), *, continues: bool) -> ModelRequest:
    """Prepare a request for a server: limit the reply's length, and escape the markers.

    `request.begin` is dropped unless the server `continues` a reply that has been begun.
    """
    request = evolve(request, max_tokens=request.max_tokens or info.max_reply_tokens)
    if request.schema is not None or not continues:
        request = evolve(request, begin="")
    if request.begin:  # The place for thinking has passed.
        request = evolve(request, think=False)
    return escape(request, markers)


def well_formed(messages: Iterable[Message]) -> list[Message]:
    """Put a conversation in the order that a strict chat template insists on.

    The user speaks first, the roles alternate, and every call has one result. Each background is folded into its text.
    """
    result: list[Message] = []
    unanswered: list[ToolCall] = []
    for message in messages:
        if isinstance(message, ToolOutput):
            if unanswered:
                del unanswered[0]
                result.append(message)
                continue
            message = User(f"{message.name} returned:\n{message.text}")
        elif isinstance(message, User) and message.background:
            message = User(message.whole)
        result += map(_interrupted, unanswered)
        unanswered = list(message.calls) if isinstance(message, Assistant) else []
        previous = result[-1] if result else None
        match previous, message:
            case User(earlier), User(text):
                result[-1] = User(f"{earlier}\n\n{text}")
            case Assistant(earlier), Assistant(text, calls):
                result[-1] = Assistant(f"{earlier}\n\n{text}", calls)
            case ToolOutput(), User():
                result += [Assistant(_NO_REPLY), message]
            case None, Assistant():
                result += [User("(earlier turns left out)"), message]
            case _:
                result.append(message)
    return [*result, *map(_interrupted, unanswered)]


def _interrupted(call: ToolCall) -> ToolOutput:
    return ToolOutput(call.name, _NO_RESULT)


def arguments_of(call: ToolCall) -> Json:
    """Return a call's arguments, or none if they are not an object. A server would refuse the request over those."""
    try:
        arguments = parse(call.arguments)
    except Malformed:
        return {}
    return arguments if isinstance(arguments, dict) else {}


def as_function(tool: ToolSpec) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def estimated_tokens(request: ModelRequest) -> int:
    texts = (message.whole if isinstance(message, User) else message.text for message in request.messages)
    return (byte_size(request.system) + sum(map(byte_size, texts))) // BYTES_PER_TOKEN


def require_read_whole(request: ModelRequest, usage: Usage, server: str, window: int | None = None) -> None:
    """Raise `Overflow` if the server seems to have answered from only a part of the prompt.

    `window` is the one that the server turned out to have.
    """
    sent = estimated_tokens(request)
    read_far_fewer = usage.input < min(sent // 2, sent - _SURELY_LOST_TOKENS)
    is_too_long = window is not None and sent > window
    if usage.input and (read_far_fewer or is_too_long):
        raise Overflow(window, sent, f"{server} cut the prompt, reading {usage.input:,} of about {sent:,} tokens")
