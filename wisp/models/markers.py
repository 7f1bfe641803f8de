"""Escape a chat template's markers, such as `<|im_end|>`, where a file or a prompt quotes them.

Runtimes tokenise the rendered conversation as a whole, so a quoted marker would end a message or fake a result. A
zero-width space after its opening bracket makes it plain text. That space is taken out of what the model writes, so
that an edit which copies a marker stays exact.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from attrs import define, evolve

from wisp.models.protocol import Assistant, Message, ModelRequest, ToolCall, User

_ZERO_WIDTH_SPACE = "\u200b"
# The markers of the common families of models, for a server that does not say which its model has.
_USUAL_MARKERS = (
    r"<[|｜][^<>\s]{1,60}>|<[^<>\s|]{1,60}\|>|<</?SYS>>"
    r"|</?(?:s|bos|eos|(?:start|end)_of_\w+|think|tools?_(?:call|response)s?)>"
    r"|\[/?(?:INST|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_CALLS|TOOL_RESULTS|ARGS|THINK)\]"
)
_ESCAPE = re.compile(f"(?<=[<[]){_ZERO_WIDTH_SPACE}")
_ESCAPE_IN_JSON = re.compile(rf"(?<=[<[])(?:{_ZERO_WIDTH_SPACE}|\\u200[bB])")


def escape(request: ModelRequest, markers: Iterable[str] = ()) -> ModelRequest:
    """Escape the usual markers throughout a request, and the model's own `markers`, which open with `<` or `[`."""
    brackets = _brackets_to_escape(frozenset(markers))

    def text(content: str) -> str:
        return brackets.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", content)

    def message(one: Message) -> Message:
        match one:
            case User():
                return User(text(one.text), text(one.background))
            case Assistant():
                calls = tuple(ToolCall(call.name, text(call.arguments)) for call in one.calls)
                return Assistant(text(one.text), calls)
            case _:
                return evolve(one, text=text(one.text))

    tools = tuple(evolve(tool, description=text(tool.description)) for tool in request.tools)
    messages = tuple(map(message, request.messages))
    return evolve(request, system=text(request.system), messages=messages, tools=tools, begin=text(request.begin))


@lru_cache(maxsize=8)
def _brackets_to_escape(markers: frozenset[str]) -> re.Pattern[str]:
    """Compile a pattern for the bracket that opens a marker.

    It also matches a bracket that a zero-width space already follows, so that escaping can always be undone.
    """
    own = [re.escape(marker) for marker in sorted(markers) if not re.fullmatch(_USUAL_MARKERS, marker)]
    return re.compile(f"(?=[<[])(?={'|'.join([_USUAL_MARKERS, f'.{_ZERO_WIDTH_SPACE}', *own])}).")


def unescape_json(text: str) -> str:
    """Undo `escape` in JSON text, where the space may be written as `\\u200b`."""
    return _ESCAPE_IN_JSON.sub("", text)


@define
class Unescaper:
    """Undoes `escape` in streamed text, where a bracket and its space may come in different pieces."""

    _last: str = " "

    def feed(self, piece: str) -> str:
        text = self._last + piece
        self._last = text[-1]
        return _ESCAPE.sub("", text)[1:]
