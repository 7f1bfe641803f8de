"""From a record to a request. Pure.

What changes least comes first, so that a runtime's cache of the request's start lasts: the instructions, the earlier
block, the turns from the oldest, the now block, and the prompt.
"""

from collections.abc import Iterable
from functools import cached_property
from weakref import WeakKeyDictionary

from attrs import field, frozen

from wisp.base.text import BYTES_PER_TOKEN, byte_size
from wisp.base.wire import compact
from wisp.config.context_settings import FactSettings
from wisp.context.blocks import LEAST_FACT_BYTES, blocks
from wisp.context.output_references import reference, told_of, without_copies
from wisp.facts.book import Books
from wisp.journal.calls import ToolUse
from wisp.journal.entries import CommandEntry, NoticeEntry, PromptEntry, ReplyEntry, RequestFrame, ThinkingEntry
from wisp.journal.record import Item, Record
from wisp.models.protocol import Assistant, Message, ModelRequest, ToolOutput, ToolSpec, User

_NO_REPLY = "(This turn ended before I replied.)"
_MESSAGE_TOKENS = 8

_Sent = tuple[tuple[Message, ...], int]  # An item as messages, and their tokens.


@frozen
class Composer:
    """What stays the same in all of a thread's requests. `read_only` names the tools that only look."""

    instructions: str
    tools: tuple[ToolSpec, ...]
    facts: FactSettings
    read_only: frozenset[str] = frozenset()
    # An earlier turn's item is asked for several times in every turn, and never changes.
    _earlier: WeakKeyDictionary[Item, _Sent] = field(factory=WeakKeyDictionary, init=False, eq=False)

    @cached_property
    def _tool_texts(self) -> dict[str, str]:
        return {tool.name: compact(tool) for tool in self.tools}

    @property
    def recalls(self) -> bool:
        return any(tool.name == "memory" for tool in self.tools)

    def frame(
        self, record: Record, turn: int, books: Books, window: int, notes: Iterable[str] = (), *, squeezed: bool = False
    ) -> RequestFrame:
        """Squeezed, it has the fewest facts and no summary."""
        room = max(LEAST_FACT_BYTES, 0 if squeezed else int(self.facts.share * window * BYTES_PER_TOKEN))
        summary = record.summaries[-1].text if record.summaries and not squeezed else ""
        carried = blocks(books, record.first_entry_of(record.first_active_turn), room, summary, notes)
        return RequestFrame(turn, record.first_active_turn, carried.earlier, carried.now)

    def request(self, record: Record, frame: RequestFrame) -> ModelRequest:
        """Roles alternate and every call has its result, whatever was stopped or failed: strict templates insist."""
        messages: list[Message] = []
        background = [frame.earlier]
        for item in carried(record, frame):
            match self._sent(item, frame)[0]:
                case [User("", told)] if not isinstance(item.content, PromptEntry):
                    background.append(told)
                case [User(text)]:
                    if messages and not isinstance(messages[-1], Assistant):
                        messages.append(Assistant(_NO_REPLY))
                    background.append(frame.now if item.turn == frame.turn else "")
                    messages.append(User(text, "\n\n".join(filter(None, background))))
                    background = []
                case others:
                    messages += others
        return ModelRequest(self.instructions, tuple(messages), self.offered(frame))

    def offered(self, frame: RequestFrame) -> tuple[ToolSpec, ...]:
        return tuple(tool for tool in self.tools if frame.tools is None or tool.name in frame.tools)

    def as_sent(self, item: Item, frame: RequestFrame) -> tuple[Message, ...]:
        match item.content:
            case PromptEntry(text):
                return (User(text),)
            case CommandEntry() as command:
                return (User("", told_of(command, item.id, recalls=self.recalls)),)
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
        return reference(item, use, recalls=self.recalls, repeatable=use.call.name in self.read_only)

    def tokens(self, record: Record, frame: RequestFrame) -> int:
        """An estimate of the whole request."""
        tools = ",".join(self._tool_texts[tool.name] for tool in self.offered(frame))
        fixed = f"{self.instructions}[{tools}]" + frame.earlier + frame.now
        return tokens_in(fixed) + self.tokens_of(carried(record, frame), frame)

    def tokens_of(self, items: Iterable[Item], frame: RequestFrame) -> int:
        return sum(self._sent(item, frame)[1] for item in items)

    def _sent(self, item: Item, frame: RequestFrame) -> _Sent:
        earlier = item.turn < frame.turn
        if not earlier or (sent := self._earlier.get(item)) is None:
            messages = self.as_sent(item, frame)
            sent = messages, sum(_MESSAGE_TOKENS + tokens_in(text_of(message)) for message in messages)
            if earlier:
                self._earlier[item] = sent
        return sent


def carried(record: Record, frame: RequestFrame) -> tuple[Item, ...]:
    """The items in the last request of the frame's turn."""
    items = record.between(frame.first_turn, frame.turn)
    return items[:-1] if items and items[-1].turn == frame.turn and isinstance(items[-1].content, ReplyEntry) else items


def text_of(message: Message) -> str:
    match message:
        case User():
            return message.whole.strip()
        case Assistant(text, calls):
            return "\n".join(filter(None, [text, *(f"{call.name} {call.arguments}" for call in calls)]))
        case ToolOutput(_, text):
            return text


def tokens_in(text: str) -> int:
    return byte_size(text) // BYTES_PER_TOKEN
