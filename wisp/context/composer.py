"""Turn a thread's record into a request to the model.

What changes least comes first, so that a runtime's cache of the request's start lasts. The order is: the instructions,
the block of earlier facts, the turns from the oldest, the block of how things stand now, and the prompt.
"""

from collections.abc import Iterable
from functools import cached_property
from weakref import WeakKeyDictionary

from attrs import field, frozen

from wisp.base.text import BYTES_PER_TOKEN, byte_size
from wisp.base.wire import compact
from wisp.config.context_settings import FactSettings
from wisp.context.blocks import LEAST_FACT_BYTES, blocks
from wisp.context.output_references import describe_typed_command, reference, without_copies
from wisp.facts.book import Books
from wisp.journal.calls import ToolUse
from wisp.journal.entries import CommandEntry, NoticeEntry, PromptEntry, ReplyEntry, RequestFrame, ThinkingEntry
from wisp.journal.record import Item, Record
from wisp.models.protocol import Assistant, Message, ModelRequest, ToolOutput, ToolSpec, User

_NO_REPLY = "(This turn ended before I replied.)"
_MESSAGE_TOKENS = 8  # What a chat template adds to each message.


@frozen
class _Rendered:
    """One item as a request carries it."""

    messages: tuple[Message, ...]
    tokens: int


@frozen
class Composer:
    """Composes a thread's requests, and holds what is the same in all of them."""

    instructions: str
    tools: tuple[ToolSpec, ...]
    facts: FactSettings
    read_only: frozenset[str] = frozenset()  # The names of the tools that only look.
    # An earlier turn's item is asked for several times in every turn, and never changes.
    _cache: WeakKeyDictionary[Item, _Rendered] = field(factory=WeakKeyDictionary, init=False, eq=False)

    @cached_property
    def _tool_texts(self) -> dict[str, str]:
        return {tool.name: compact(tool) for tool in self.tools}

    @property
    def _can_recall(self) -> bool:
        return any(tool.name == "memory" for tool in self.tools)

    def frame(
        self, record: Record, turn: int, books: Books, window: int, notes: Iterable[str] = (), *, squeezed: bool = False
    ) -> RequestFrame:
        """Choose the facts and the summary for a turn's requests. A `squeezed` frame has few facts and no summary."""
        room, summary = LEAST_FACT_BYTES, ""
        if not squeezed:
            room = max(room, int(self.facts.share * window * BYTES_PER_TOKEN))
            summary = record.summaries[-1].text if record.summaries else ""
        chosen = blocks(books, record.first_entry_of(record.first_active_turn), room, summary, notes)
        return RequestFrame(turn, record.first_active_turn, chosen.earlier, chosen.now)

    def request(self, record: Record, frame: RequestFrame) -> ModelRequest:
        """Return the request for a frame.

        Strict chat templates insist that roles alternate. So a turn that has no reply is given one, and a notice or a
        typed command goes into the background of the next prompt.
        """
        messages: list[Message] = []
        background = [frame.earlier]
        for item in carried(record, frame):
            rendered = self._render(item, frame).messages
            if isinstance(item.content, PromptEntry):
                if messages and not isinstance(messages[-1], Assistant):
                    messages.append(Assistant(_NO_REPLY))
                if item.turn == frame.turn:
                    background.append(frame.now)
                messages.append(User(item.content.text, "\n\n".join(part for part in background if part)))
                background = []
            elif isinstance(item.content, CommandEntry | NoticeEntry):
                background += [message.background for message in rendered if isinstance(message, User)]
            else:
                messages += rendered
        return ModelRequest(self.instructions, tuple(messages), self.offered(frame))

    def offered(self, frame: RequestFrame) -> tuple[ToolSpec, ...]:
        """Return the tools that the frame offers."""
        return tuple(tool for tool in self.tools if frame.tools is None or tool.name in frame.tools)

    def as_sent(self, item: Item, frame: RequestFrame) -> tuple[Message, ...]:
        """Return the messages that stand for one item."""
        match item.content:
            case PromptEntry(text):
                return (User(text),)
            case CommandEntry() as command:
                return (User("", describe_typed_command(command, item.id, can_recall=self._can_recall)),)
            case NoticeEntry(text):
                return (User("", f"[wisp: {text}]"),)
            case ToolUse(job=str()):
                return ()  # The reply holds what the job made of it.
            case ToolUse(call, result, preamble=preamble) as use:
                is_seen = item.turn < frame.turn or item.id <= frame.referenced_through
                text = self.reference(item, use) if is_seen else use.text
                return Assistant(preamble, (call,)), ToolOutput(call.name, text, result if text == use.text else None)
            case ReplyEntry() as reply:
                return (Assistant(without_copies(reply)),)
            case ThinkingEntry():
                return ()

    def reference(self, item: Item, use: ToolUse) -> str:
        """Return what stands for a result once the model has seen it."""
        return reference(item, use, can_recall=self._can_recall, is_repeatable=use.call.name in self.read_only)

    def tokens(self, record: Record, frame: RequestFrame) -> int:
        """Estimate the tokens of the whole request."""
        tools = ",".join(self._tool_texts[tool.name] for tool in self.offered(frame))
        fixed = f"{self.instructions}[{tools}]{frame.earlier}{frame.now}"
        return tokens_in(fixed) + self.tokens_of(carried(record, frame), frame)

    def tokens_of(self, items: Iterable[Item], frame: RequestFrame) -> int:
        """Estimate the tokens of these items alone."""
        return sum(self._render(item, frame).tokens for item in items)

    def _render(self, item: Item, frame: RequestFrame) -> _Rendered:
        is_earlier = item.turn < frame.turn
        if is_earlier and (cached := self._cache.get(item)):
            return cached
        messages = self.as_sent(item, frame)
        rendered = _Rendered(messages, sum(_MESSAGE_TOKENS + tokens_in(text_of(message)) for message in messages))
        if is_earlier:
            self._cache[item] = rendered
        return rendered


def carried(record: Record, frame: RequestFrame) -> tuple[Item, ...]:
    """Return the items in the last request of the frame's turn, which are all but that turn's reply."""
    items = record.between(frame.first_turn, frame.turn)
    if items and items[-1].turn == frame.turn and isinstance(items[-1].content, ReplyEntry):
        return items[:-1]
    return items


def text_of(message: Message) -> str:
    """Return all that the model reads of a message."""
    match message:
        case User():
            return message.whole.strip()
        case Assistant(text, calls):
            lines = [text] if text else []
            lines += [f"{call.name} {call.arguments}" for call in calls]
            return "\n".join(lines)
        case ToolOutput(_, text):
            return text


def tokens_in(text: str) -> int:
    """Estimate the tokens in a text from its size."""
    return byte_size(text) // BYTES_PER_TOKEN
