"""Keep each of a turn's requests within the model's window, and audit what that leaves out.

When a request would fill too much of the window, it is condensed in up to three ways, the mildest first:

1. The oldest turns are dropped, after their facts have been distilled and summarised.
2. The block of earlier facts is squeezed to its least, and loses the summary.
3. If the request still would not fit, the last turn goes too, and this turn's own outputs become references.
"""

from collections.abc import Callable
from typing import Literal

import trio
from attrs import define, evolve, field, frozen

from wisp.agent.agent import Agent
from wisp.audit.events.context_window import Assessed, Referenced
from wisp.audit.events.turns import Condensation
from wisp.audit.recorder import Recorder
from wisp.base.text import BYTES_PER_TOKEN, byte_size
from wisp.context import views
from wisp.context.composer import Composer, tokens_in
from wisp.context.relevance import reminders
from wisp.journal.calls import ToolUse
from wisp.journal.entries import CompactionEntry, FrameEntry, PromptEntry, ReplyEntry, RequestFrame, UndercountEntry
from wisp.journal.record import Journal, Record
from wisp.models.protocol import Model, ModelError, ModelRequest, Overflow, Progress

# These are shares of the window.
_FULL = 0.85
_HIGHEST_TARGET = 0.65  # Far enough below `_FULL` that one condensing lasts several turns, and the runtime's cache too.
_ONE_OUTPUT = 1 / 8
_DISTILLED_FACTS = 1 / 20


def does_not_fit(tokens: int | None, window: int, cause: str = "") -> ModelError:
    """Return the error for a request that cannot be made small enough."""
    if cause:
        size = cause
    elif tokens:
        size = f"{tokens:,} tokens against {window:,}"
    else:
        size = f"{window:,} tokens"
    return ModelError(f"{Overflow()}: {size}. Send less, offer fewer tools, or use a model with a larger window.")


@frozen
class _Limits:
    """Sizes of a whole request, in tokens. Condensing begins at `due`, and aims for `goal`."""

    window: int
    due: int
    goal: int
    headroom: int  # The room that is kept for the rest of the turn.

    @property
    def full(self) -> int:
        return int(_FULL * self.window)


@define
class ContextWindow:
    """Composes the requests of one turn, and condenses the context when they grow too long."""

    agent: Agent
    journal: Journal
    model: Model
    audit: Recorder
    report: Callable[[Progress], None]
    condensed: bool = field(default=False, init=False)  # Whether any turn has been dropped.
    note: str | None = field(default=None, init=False)  # For the person, if condensing missed its goal.

    _frame: RequestFrame = field(default=RequestFrame(0), init=False)  # What the next request will carry.
    _reminders: tuple[str, ...] = field(default=(), init=False)  # The last lines of the frame's `now` block.
    _squeezed: bool = field(default=False, init=False)
    _seen: int = field(default=0, init=False)  # The last entry that the model has read in this turn.
    _own_undercount: int = field(default=0, init=False)  # For this turn's outputs, which the next will not carry.
    _last_estimate: tuple[tuple[int, RequestFrame], int] | None = field(default=None, init=False)

    @property
    def size(self) -> int:
        """The model's window, in tokens."""
        return self.model.info.window

    @property
    def _composer(self) -> Composer:
        return self.agent.composer

    @property
    def _record(self) -> Record:
        return self.journal.record

    # Beginning the turn.

    def check_fits(self, prompt: PromptEntry) -> None:
        """Refuse a prompt that would not fit even alone, before anything is dropped to make room for it."""
        tokens = self._composer.tokens(Record().after(prompt), RequestFrame(1))
        if tokens > self.size:
            raise does_not_fit(tokens, self.size)

    async def prepare(self, prompt: PromptEntry, persons_words: str) -> None:
        """Choose what the turn's requests carry, once its prompt is in the journal."""
        self._frame = RequestFrame(self._record.turns, self._record.first_active_turn)
        await self._audit_references()
        if self.agent.place.settings.assessment.enabled:
            from wisp.agent.assessment import assess  # It is off by default.

            assessment = await assess(persons_words, self._record, self.agent, self.model, self.audit)
            self._frame = evolve(self._frame, tools=assessment.tools)
            self._reminders = assessment.notes
        elif self._record.first_active_turn > 1:
            self._reminders = reminders(persons_words, await self.agent.facts.books())
        outline = await trio.to_thread.run_sync(lambda: self.agent.outline)
        if outline:
            self._reminders = (f"- files here: {outline}", *self._reminders)
        await self._refresh_frame()
        # Condense now if the whole turn is likely to need it, so that its later requests can share a cache.
        await self._condense("budget", self._limits(self.size, tokens_in(prompt.text), self._usual_turn_tokens()))

    async def _audit_references(self) -> None:
        """Log each output of the last turn that is from now on sent only as a reference."""
        for item in self._record.items_of(self._record.turns - 1):
            use = item.content
            if not isinstance(use, ToolUse):
                continue
            size, sent = byte_size(use.text), byte_size(self._composer.reference(item, use))
            if sent < size:
                saved_tokens = (size - sent) // BYTES_PER_TOKEN
                await self.audit.record(Referenced(item.id, use.call.name, use.event, size, sent, saved_tokens))

    def _usual_turn_tokens(self) -> int:
        """Return what the model added to a recent turn on average: its calls, their whole outputs and its reply."""
        last = self._frame.turn - 1
        first = max(1, self._frame.turn - self.agent.place.settings.context.headroom_turns)
        work = [item for item in self._record.between(first, last) if isinstance(item.content, ToolUse | ReplyEntry)]
        with_whole_outputs = evolve(self._frame, turn=0, referenced_through=0)
        return self._composer.tokens_of(work, with_whole_outputs) // max(1, last - first + 1)

    # Each step of the loop.

    async def request(self) -> ModelRequest:
        """Return the next request, after condensing the context if it has grown too long."""
        if self._seen:
            await self._condense("budget", self._limits(self.size))
        if self._estimate() > self.size:
            raise does_not_fit(self._estimate(), self.size)
        return await self._compose()

    async def request_after(self, overflow: Overflow) -> ModelRequest:
        """Return a smaller request, after the runtime has refused the last one as too long."""
        window = overflow.window or self.size
        frame_before = self._frame
        # The estimate was too low by this factor, so aim at a window that is smaller by as much.
        factor = max(1.0, (overflow.prompt_tokens or window) / self._estimate())
        await self._keep_undercount(0)
        self._own_undercount = 0
        await self._condense("overflow", evolve(self._limits(int(window / factor)), due=0))
        if self._frame == frame_before:
            raise does_not_fit(overflow.prompt_tokens, window, overflow.cause)
        return await self._compose()

    async def answered(self, prompt_tokens: int) -> None:
        """Note that the model has read the last request, and correct the estimate by the tokens that it counted."""
        if prompt_tokens:
            undercount = max(0, prompt_tokens - self._estimate())
            if not self._seen:
                await self._keep_undercount(undercount)
            self._own_undercount = undercount - self._record.undercount
        self._seen = len(self._record.items)

    async def offer_all_if_missing(self, tool: str) -> None:
        """Offer every tool from now on if the model calls one that the assessment had left out."""
        offered = self._frame.tools
        names = tuple(each.name for each in self.agent.tools)
        if offered is not None and tool in names and tool not in offered:
            self._frame = evolve(self._frame, tools=None)
            await self.audit.record(Assessed("retry", names, offered, "all"))

    def has_room_for_an_output(self) -> bool:
        """Return whether one more output would fit, with the context condensed as far as it can be."""
        smallest = evolve(self._frame, first_turn=self._record.turns, referenced_through=self._seen)
        needed = self._composer.tokens(self._record, smallest) + int(_ONE_OUTPUT * self.size)
        return needed <= self._limits(self.size).full

    async def _compose(self) -> ModelRequest:
        if self._frame != self._record.frame_of(self._frame.turn):
            await self.journal.append(FrameEntry(self._frame))
        return self._composer.request(self._record, self._frame)

    async def _refresh_frame(self) -> None:
        """Bring the frame up to date with the facts, the summary and the turns that have been dropped."""
        books, old = await self.agent.facts.books(), self._frame
        new = self._composer.frame(self._record, old.turn, books, self.size, self._reminders, squeezed=self._squeezed)
        self._frame = evolve(new, tools=old.tools, referenced_through=old.referenced_through)

    # Measuring.

    def _estimate(self) -> int:
        """Return wisp's own count of the tokens in the next request. It is asked for several times between changes."""
        state = (len(self._record.items), self._frame)
        if self._last_estimate is None or self._last_estimate[0] != state:
            self._last_estimate = (state, self._composer.tokens(self._record, self._frame))
        return self._last_estimate[1]

    def _fill(self) -> int:
        """Return the estimate, corrected by what the model has counted beyond earlier estimates."""
        return self._estimate() + self._record.undercount + self._own_undercount

    async def _keep_undercount(self, tokens: int) -> None:
        if tokens != self._record.undercount:
            await self.journal.append(UndercountEntry(tokens))

    def _limits(self, window: int, prompt_tokens: int = 0, headroom: int = 0) -> _Limits:
        target = min(self.agent.place.settings.context.target, _HIGHEST_TARGET)
        due = int(_FULL * window) - headroom
        goal = min(int(target * window) + prompt_tokens, due)
        return _Limits(window, due, goal, headroom)

    # Condensing. Each way returns a few words for the audit log on what it did.

    async def _condense(self, reason: Literal["budget", "overflow"], limits: _Limits) -> None:
        """If the request has reached `limits.due`, condense it in up to three ways, and audit what was done."""
        fill_before = self._fill()
        if fill_before < limits.due:
            return
        before, frame_before = self._record, self._frame
        turn, number = before.turns, before.condensations + 1

        steps = await self._drop_turns(limits.goal, number, keeping=turn - 1)
        missed_goal = self._fill() > limits.goal
        if missed_goal:
            steps += await self._squeeze()
        steps += await self._drop_turns(limits.full, number, keeping=turn)
        steps += self._reference_outputs(limits.full)
        if missed_goal:
            self.note = (
                f"the context could not be brought down to its target of {max(0, limits.goal):,} tokens: it holds "
                f"{self._fill():,} of {limits.window:,} with the older turns gone"
            )
        if not steps:
            return

        if self._record.first_active_turn > before.first_active_turn:
            self.condensed = True
        if self._record.condensations < number:
            await self.journal.append(CompactionEntry(number, self._record.first_active_turn))
        saved_before, saved_after = await self._save_contexts(number, before, frame_before)
        event = Condensation(
            reason,
            turns_before=turn - before.first_active_turn,
            turns_after=turn - self._record.first_active_turn,
            context_size=self.size,
            token_count=fill_before,
            steps=tuple(steps),
            target=limits.goal,
            fill_before=fill_before,
            fill_after=self._fill(),
            headroom=limits.headroom,
            saved_before=saved_before,
            saved_after=saved_after,
            floor=missed_goal or None,
        )
        await self.audit.record(event)

    async def _drop_turns(self, goal: int, number: int, keeping: int) -> list[str]:
        """Drop the oldest turns until the request is within `goal`, but not the turn `keeping` or any after it."""
        from wisp.agent.compaction import Compactor  # Most processes never need it.

        compactor = Compactor(self.model, self.agent.facts, self.agent.place.settings.facts, self.audit)
        first_before = self._record.first_active_turn
        # What is distilled takes room too, so each round allows for that, and then measures again.
        allowance = int(_DISTILLED_FACTS * self.size) if compactor.distils else 0
        while self._fill() > goal and self._record.first_active_turn < keeping:
            self.report(Progress("condensing the context"))
            excess = self._fill() - goal + allowance
            first_turn = self._frame.first_turn
            while excess > 0 and first_turn < keeping:
                excess -= self._composer.tokens_of(self._record.items_of(first_turn), self._frame)
                first_turn += 1
            summary = await compactor.keep(self._record, first_turn)
            await self.journal.append(CompactionEntry(number, first_turn, summary))
            await self._refresh_frame()

        dropped = self._record.first_active_turn - first_before
        if not dropped:
            return []
        if compactor.distils:
            return [f"distilled {dropped} turns", f"dropped {dropped} turns"]
        return [f"dropped {dropped} turns"]

    async def _squeeze(self) -> list[str]:
        length_before = len(self._frame.earlier)
        self._squeezed = True
        await self._refresh_frame()
        return ["squeezed earlier"] if len(self._frame.earlier) < length_before else []

    def _reference_outputs(self, goal: int) -> list[str]:
        """Replace this turn's outputs by references, the oldest first, but none that the model has yet to see."""
        count = 0
        for item in self._record.items_of(self._record.turns):
            is_whole = isinstance(item.content, ToolUse) and item.id > self._frame.referenced_through
            if is_whole and item.id <= self._seen and self._fill() > goal:
                self._frame = evolve(self._frame, referenced_through=item.id)
                count += 1
        return [f"referenced {count}"] if count else []

    async def _save_contexts(self, number: int, before: Record, frame: RequestFrame) -> tuple[str | None, str | None]:
        """Save the context as it was and as it is now, for a person to compare, and return the two paths."""
        place = self.agent.place
        if not place.settings.audit.enabled:
            return None, None
        name = f"{self.audit.session}-condensation{number}"
        return await trio.to_thread.run_sync(
            views.save_pair, place.home.contexts, name, self._composer, (before, frame), (self._record, self._frame)
        )
