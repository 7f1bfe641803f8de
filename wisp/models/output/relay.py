"""Gather the pieces that a runtime streams into one `Completion`, and keep thinking apart from the reply."""

from collections.abc import Callable, Iterator
from enum import Enum, auto

from attrs import define, evolve, field, frozen

from wisp.base.text import one_line, shorten
from wisp.base.wire import Malformed, compact, parse
from wisp.journal.usage import Usage
from wisp.models.markers import Unescaper, unescape_json
from wisp.models.output.written_calls import CallCatcher
from wisp.models.protocol import Completion, Fragment, GarbledCall, ModelRequest, Text, Thinking, ToolCall, ToolSpec

_THINK_TAGS = {"<think>": "</think>", "<thinking>": "</thinking>", "[THINK]": "[/THINK]"}
_WITHIN_A_SENTENCE = ("`", '"', "'", " ", "(", "*", ">")
_EMPTY_VALUES = {"string": "", "array": [], "boolean": False}


@frozen
class WasThinking:
    """A closing tag came with no opener, so all the text so far was thinking."""


class _Place(Enum):
    START = auto()
    THINKING = auto()
    UNSURE = auto()  # No tag opened the response, but one may yet close it: some templates write the opener themselves.
    REPLY = auto()


@define
class ThinkSplitter:
    """Splits streamed text into thinking and reply.

    Only a tag at the very start opens thinking, since a reply may go on to write about such tags.
    """

    opener_may_be_missing: bool = True
    _place: _Place = _Place.START
    _closer: str = "</think>"
    _held: str = ""
    _before: list[str] = field(factory=list)

    def feed(self, text: str) -> Iterator[Text | Thinking | WasThinking]:
        """Add text, and yield whatever is now certain. What may be the start of a tag is held back."""
        self._held += text
        if self._place is _Place.START:
            self._look_for_opener()
        if self._place is _Place.THINKING:
            thought, closed = self._take_until_closer()
            yield Thinking(thought)
            if closed:
                self._place = _Place.REPLY
        if self._place is _Place.UNSURE:
            yield from self._look_for_lone_closer()
        if self._place is _Place.REPLY:
            yield self.flush()

    def flush(self) -> Text | Thinking:
        """Give up the text that was held back."""
        held, self._held = self._held, ""
        return Thinking(held) if self._place is _Place.THINKING else Text(held)

    def _look_for_opener(self) -> None:
        self._held = self._held.lstrip()
        for opener, closer in _THINK_TAGS.items():
            if self._held.startswith(opener):
                self._place, self._closer, self._held = _Place.THINKING, closer, self._held.removeprefix(opener)
                return
        if not any(opener.startswith(self._held) for opener in _THINK_TAGS):
            self._place = _Place.UNSURE if self.opener_may_be_missing else _Place.REPLY

    def _look_for_lone_closer(self) -> Iterator[Text | WasThinking]:
        """Pass text on until a closing tag comes, and then decide whether that tag ended a thought."""
        text, closed = self._take_until_closer()
        yield Text(text)
        self._before.append(text)
        if not closed:
            return
        if not self._held:  # The character after the tag is needed too.
            self._held = self._closer
            return
        self._place = _Place.REPLY
        if _is_quoted("".join(self._before), self._held):
            yield Text(self._closer)
        else:
            yield WasThinking()

    def _take_until_closer(self) -> tuple[str, bool]:
        """Take the text that surely comes before the closing tag, and say whether the tag has come."""
        before, closer, self._held = self._held.partition(self._closer)
        if not closer:
            start = before.rfind(self._closer[0])
            if start >= 0 and self._closer.startswith(before[start:]):
                before, self._held = before[:start], before[start:]
        return before, bool(closer)


def _is_quoted(before: str, after: str) -> bool:
    """Say whether a closing tag is only mentioned. One that ends a thought is in no sentence and no block of code."""
    is_in_code = before.count("```") % 2 == 1
    return "<think>" in before or is_in_code or before.endswith(_WITHIN_A_SENTENCE) or after[0] in " ,.`"


@define
class _PartialCall:
    """A native tool call whose arguments are still arriving."""

    id: str | None
    index: int | None
    name: str = ""
    arguments: list[str] = field(factory=list)

    @property
    def is_whole(self) -> bool:
        try:
            return isinstance(parse("".join(self.arguments)), dict)
        except Malformed:
            return False


class Relay:
    """Builds one response. A backend feeds it text, thinking and pieces of calls, and then calls `finish`.

    Each fragment goes to `emit` as soon as it is known to be reply or thinking.
    """

    def __init__(self, request: ModelRequest, emit: Callable[[Fragment], None]) -> None:
        self._emit = emit
        self._tools = {tool.name: tool for tool in request.tools}
        self._splitter = ThinkSplitter(opener_may_be_missing=request.schema is None)
        self._catcher = CallCatcher(self._tools)
        self._unescaper = Unescaper()
        self._text: list[str] = []
        self._thinking: list[str] = []
        self._thinking_pieces = 0
        self._calls: list[_PartialCall] = []
        self._replying = bool(request.begin)
        self._is_begun = bool(request.begin)
        self._begin = request.begin
        self._since_begin = ""
        self._say(request.begin)

    def text(self, text: str) -> None:
        """Add a piece of what the model wrote, which may hold thinking in tags, or calls written as text."""
        if self._is_begun:
            self._say(self._without_echo(text))
            return
        for piece in self._splitter.feed(text):
            self._take(piece)

    def thinking(self, text: str) -> None:
        """Add a piece of thinking that the runtime has itself split off."""
        if text:
            self._splitter.opener_may_be_missing = False
            self._take(Thinking(text))

    def call(self, name: str, arguments: str, *, id: str | None = None, index: int | None = None) -> None:
        """Add a piece of a native call."""
        call = self._call_continued_by(name, arguments, id, index)
        if call is None:
            call = _PartialCall(id, index)
            self._calls.append(call)
        call.name = name or call.name
        call.arguments.append(arguments)

    def _call_continued_by(self, name: str, arguments: str, id: str | None, index: int | None) -> _PartialCall | None:
        """Find the call that a piece belongs to. Servers omit or repeat ids and indexes, so neither decides alone."""
        candidates = [call for call in self._calls if (not id or call.id == id) and index in (None, call.index)]
        if not candidates and not id and not name:
            candidates = self._calls
        if not candidates:
            return None
        call = candidates[-1]
        if not name or not call.name:
            return call
        if name != call.name:
            return None
        if call.is_whole and (arguments or not id):  # The same tool is called a second time.
            return None
        return call

    def finish(self, usage: Usage | None, *, truncated: bool) -> Completion:
        """Return the whole response. Raise `GarbledCall` if the model wrote a call that cannot be read."""
        self._take(self._splitter.flush())
        calls = self._finish_calls(truncated)
        text, thinking = "".join(self._text).rstrip(), "".join(self._thinking).strip()
        if thinking and not text and not calls:
            # The model never ended its thought, so its call or its reply is inside that.
            catcher = CallCatcher(self._tools)
            catcher.feed(thinking)
            _, calls = catcher.finish()
            if not calls:
                text, thinking = thinking, ""
                self._emit(Text(text))
        calls = tuple(ToolCall(call.name, unescape_json(call.arguments)) for call in calls)
        if usage and thinking and not usage.reasoning:
            usage = evolve(usage, reasoning=min(self._thinking_pieces, usage.output))
        return Completion(text, calls, thinking, usage, truncated)

    def _finish_calls(self, truncated: bool) -> tuple[ToolCall, ...]:
        """Return the native calls, or else those written as text. Held text that is no call joins the reply."""
        prose, written_calls = self._catcher.finish()
        if not (written_calls or self._calls or truncated) and self._catcher.holds_a_broken_call():
            quoted = shorten(one_line(prose), 200)
            raise GarbledCall(f"the model wrote a call that cannot be read ({quoted}); ask again")
        self._say(prose)
        if truncated and self._calls and not self._calls[-1].is_whole:
            self._calls.pop()
        return tuple(self._completed(call) for call in self._calls if call.name) or written_calls

    def _without_echo(self, text: str) -> str:
        """Drop the words that the reply was begun with, which some runtimes stream again and others do not."""
        if not self._begin:
            return text
        self._since_begin += text
        if self._begin.startswith(self._since_begin) and self._begin != self._since_begin:
            return ""
        text, self._begin = self._since_begin.removeprefix(self._begin), ""
        return text

    def _take(self, piece: Text | Thinking | WasThinking) -> None:
        match piece:
            case Thinking(text) if text.strip() or (text and self._thinking):
                self._thinking.append(text)
                self._thinking_pieces += 1
                self._emit(piece)
            case Text(text) if text.strip() or (text and self._replying):
                if not self._replying:
                    text = text.lstrip()
                self._replying = True
                self._say(self._catcher.feed(text) if self._tools else text)
            case WasThinking():
                if self._text:
                    self._emit(Text("\n"))
                self._thinking_pieces += len(self._text)
                self._thinking += [*self._text, self._catcher.finish()[0]]
                self._text, self._catcher, self._replying = [], CallCatcher(self._tools), False

    def _say(self, text: str) -> None:
        if text := self._unescaper.feed(text):
            self._text.append(text)
            self._emit(Text(text))

    def _completed(self, call: _PartialCall) -> ToolCall:
        arguments = "".join(call.arguments).strip() or "{}"
        tool = self._tools.get(call.name)
        return ToolCall(call.name, _with_empty_values(arguments, tool) if tool else arguments)


def _with_empty_values(text: str, tool: ToolSpec) -> str:
    """Fill in each missing required argument with an empty value, since models leave such arguments out."""
    try:
        arguments = parse(text)
    except Malformed:
        return text
    if not isinstance(arguments, dict):
        return text
    properties = tool.parameters.get("properties", {})
    kinds = {name: str(properties.get(name, {}).get("type")) for name in tool.parameters.get("required", ())}
    missing = {
        name: _EMPTY_VALUES[kind] for name, kind in kinds.items() if name not in arguments and kind in _EMPTY_VALUES
    }
    return compact(arguments | missing) if missing else text
