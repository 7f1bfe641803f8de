"""A `Record` is the conversation that a journal's entries add up to. Each new entry gives a new record."""

from bisect import bisect_left, bisect_right
from collections.abc import Awaitable, Callable, Iterable, Iterator
from datetime import datetime
from typing import Self

from attrs import define, evolve, frozen

from actors import cleanup
from wisp.base.wire import Malformed
from wisp.journal.calls import Decision, ToolUse
from wisp.journal.entries import (
    CallEntry,
    CommandEntry,
    CompactionEntry,
    DecisionEntry,
    FactsEntry,
    FrameEntry,
    InterruptionEntry,
    JournalEntry,
    ModelEntry,
    NoticeEntry,
    OutcomeEntry,
    PlanEntry,
    PromptEntry,
    ReplyEntry,
    RequestFrame,
    ResultEntry,
    SettingsEntry,
    Summary,
    ThinkingEntry,
    UndercountEntry,
)
from wisp.journal.outcomes import Outcome
from wisp.journal.results import INTERRUPTED

_SUMMARY_VERSIONS = 20

Content = PromptEntry | ToolUse | ThinkingEntry | ReplyEntry | CommandEntry | NoticeEntry


@frozen(eq=False)
class Item:
    """One thing that was said or done. `id` is the "entry" number that the model and the person see."""

    id: int
    turn: int
    time: datetime
    content: Content


@frozen
class Record:
    """A conversation as a value. Turns and items are numbered from 1."""

    items: tuple[Item, ...] = ()
    turns: int = 0
    outcomes: tuple[tuple[int, Outcome], ...] = ()  # That of every task, with the number of its turn.

    under_way: bool = False  # Whether the last turn has yet to end.
    pending: ToolUse | None = None  # The call that has no result yet.
    outer: ToolUse | None = None  # The model's call of a job, while a call of that job is pending.
    early_decisions: tuple[Decision, ...] = ()  # Made ahead of the next call, as when a check is approved.

    first_active_turn: int = 1  # Requests carry the turns from this one on.
    condensations: int = 0
    frames: tuple[RequestFrame, ...] = ()  # One for each turn in which the frame changed.
    summaries: tuple[Summary, ...] = ()
    undercount: int = 0

    settings: tuple[SettingsEntry, ...] = ()  # One for each time that the thread was opened or named.
    model: str | None = None

    @classmethod
    def of(cls, entries: Iterable[JournalEntry]) -> "Record":
        """Return the record of a whole journal. Raises `Malformed` if the entries could not have come in that order."""
        record = cls()
        for entry in entries:
            record = record.after(entry)
        return record

    def after(self, entry: JournalEntry) -> Self:
        """Return the record with one more entry. Raises `Malformed` if that entry could not come next."""
        match entry:
            case PromptEntry() if not self.under_way:
                begun = evolve(self, turns=self.turns + 1, under_way=True, early_decisions=())
                return begun._with_item(entry, entry.time)
            case PlanEntry() if self.under_way:
                return self
            case CallEntry() if self._may_begin(entry):
                return self._with_call_begun(entry)
            case DecisionEntry(decision) if self.pending:
                return evolve(self, pending=evolve(self.pending, decisions=(*self.pending.decisions, decision)))
            case DecisionEntry(decision) if self.under_way:
                return evolve(self, early_decisions=(*self.early_decisions, decision))
            case ResultEntry() if self.pending:
                return self._with_call_ended(_with_result(self.pending, entry), entry.time)
            case OutcomeEntry(outcome) if self.under_way:
                return evolve(self, outcomes=(*self.outcomes, (self.turns, outcome)))
            case ThinkingEntry() if self.under_way:
                return self._with_item(entry, entry.time)
            case ReplyEntry() if self.under_way and not self.pending:
                return evolve(self._with_item(entry, entry.time), under_way=False)
            case InterruptionEntry() if self.pending:
                return self._with_call_ended(self.pending, entry.time).after(entry)
            case InterruptionEntry():
                return evolve(self, under_way=False)
            case CommandEntry() | NoticeEntry() if not self.under_way:
                return self._with_item(entry, entry.time)
            case FrameEntry(frame):
                return self._with_frame(frame)
            case CompactionEntry() if 1 <= entry.first_turn <= max(1, self.turns):
                return self._compacted(entry)
            case UndercountEntry(tokens):
                return evolve(self, undercount=tokens)
            case SettingsEntry():
                return evolve(self, settings=(*self.settings, entry))
            case ModelEntry(name) if name != self.model:
                return evolve(self, model=name, undercount=0)  # One model's count says nothing of the next one's.
            case ModelEntry() | FactsEntry():
                return self
        raise Malformed(f"the {entry.kind} after entry {len(self.items)} is out of order")

    def _with_item(self, content: Content, time: datetime) -> Self:
        # What comes between two turns belongs to the later one.
        turn = self.turns if self.under_way else self.turns + 1
        return evolve(self, items=(*self.items, Item(len(self.items) + 1, turn, time, content)))

    def _may_begin(self, entry: CallEntry) -> bool:
        """Say whether a call may begin now. Calls come one at a time, but a job that the model called makes its own."""
        if not self.under_way or self.outer:
            return False
        return self.pending is None or bool(entry.job)

    def _with_call_begun(self, entry: CallEntry) -> Self:
        use = ToolUse(
            entry.call,
            INTERRUPTED,  # This stands unless a result comes.
            preamble=entry.preamble,
            decisions=self.early_decisions,
            job=entry.job,
            call_id=entry.call_id,
        )
        return evolve(self, pending=use, outer=self.pending, early_decisions=())

    def _with_call_ended(self, use: ToolUse, time: datetime) -> Self:
        return evolve(self._with_item(use, time), pending=self.outer, outer=None)

    def _with_frame(self, frame: RequestFrame) -> Self:
        frames = self.frames
        if frames and frames[-1].turn == frame.turn:
            frames = frames[:-1]
        return evolve(self, frames=(*frames, frame))

    def _compacted(self, entry: CompactionEntry) -> Self:
        summaries = self.summaries
        if entry.summary:
            summaries = (*summaries, entry.summary)[-_SUMMARY_VERSIONS:]
        return evolve(self, condensations=entry.number, first_active_turn=entry.first_turn, summaries=summaries)

    @property
    def sessions(self) -> tuple[str, ...]:
        """The audit sessions that hold the thread's events and whole outputs, oldest first."""
        return tuple(dict.fromkeys(opening.session for opening in self.settings))

    def entry(self, number: int) -> Item | None:
        """Return the item that has this number, if there is one."""
        return self.items[number - 1] if 1 <= number <= len(self.items) else None

    def first_entry_of(self, turn: int) -> int:
        """Return the number that the turn's first item has, or will have."""
        return bisect_left(self.items, turn, key=lambda item: item.turn) + 1

    def between(self, first_turn: int, last_turn: int) -> tuple[Item, ...]:
        """Return the items of these two turns and of all between them."""
        start, end = self.first_entry_of(first_turn), self.first_entry_of(last_turn + 1)
        return self.items[start - 1 : end - 1]

    def items_of(self, turn: int) -> tuple[Item, ...]:
        return self.between(turn, turn)

    def prompts(self) -> Iterator[str]:
        return (item.content.text for item in self.items if isinstance(item.content, PromptEntry))

    def prompt_of(self, turn: int) -> str:
        return self._text_of(turn, PromptEntry)

    def reply_of(self, turn: int) -> str:
        return self._text_of(turn, ReplyEntry)

    def _text_of(self, turn: int, kind: type[PromptEntry | ReplyEntry]) -> str:
        for item in self.items_of(turn):
            if isinstance(item.content, kind):
                return item.content.text
        return ""

    def calls_of(self, turn: int) -> list[ToolUse]:
        """Return the turn's calls that have ended."""
        return [item.content for item in self.items_of(turn) if isinstance(item.content, ToolUse)]

    def outcomes_of(self, turn: int) -> list[Outcome]:
        return [outcome for number, outcome in self.outcomes if number == turn]

    def frame_of(self, turn: int) -> RequestFrame:
        """Return the frame of the turn's last request."""
        index = bisect_right(self.frames, turn, key=lambda frame: frame.turn)
        if index == 0:
            return RequestFrame(turn)
        return evolve(self.frames[index - 1], turn=turn)


def _with_result(use: ToolUse, entry: ResultEntry) -> ToolUse:
    return evolve(
        use,
        result=entry.result,
        held_back=entry.held_back,
        repeat=entry.repeat,
        seconds=entry.seconds,
        event=entry.event,
        instructions=entry.instructions,
    )


@define
class Journal:
    """A turn's handle on its thread's journal, which an actor owns. `record` is as of the last entry appended here."""

    record: Record
    _append: Callable[[JournalEntry], Awaitable[Record]]

    async def append(self, entry: JournalEntry) -> None:
        """Add an entry. This works even in a cancelled task, so that whatever happened is kept."""
        with cleanup():
            self.record = await self._append(entry)
