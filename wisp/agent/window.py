"""Keeping each of a turn's requests within the model's window, and auditing what that leaves out."""

from collections.abc import Callable
from typing import Literal

import trio
from attrs import define, evolve, field, frozen

from wisp.agent.agent import Agent
from wisp.audit.events.context import Assessed, CopyCut, Referenced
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

_FULL = 0.85
# Far enough below `_FULL` that one condensing lasts for several turns, and the runtime's cache with it.
_HIGHEST_TARGET = 0.65


def does_not_fit(tokens: int | None, window: int, cause: str = "") -> ModelError:
    size = cause or (f"{tokens:,} tokens against {window:,}" if tokens else f"{window:,} tokens")
    return ModelError(f"{Overflow()}: {size}. Send less, offer fewer tools, or use a model with a larger window.")


@frozen
class _Limits:
    """In tokens, for the whole request: condensing is due at `due`, and goes down to `goal`."""

    window: int
    due: int
    goal: int
    headroom: int

    @property
    def full(self) -> int:
        return int(_FULL * self.window)


@define
class ContextWindow:
    """`frame` is what the next request will carry, and `notes` end its now block.

    The model has seen the entries up to `seen`. `own_undercount` adds to the record's for this turn's outputs, which
    the next turn will not carry. `note` tells the person that the context could not be brought down to its target.
    """

    agent: Agent
    journal: Journal
    model: Model
    audit: Recorder
    report: Callable[[Progress], None]
    frame: RequestFrame = RequestFrame(0)
    notes: tuple[str, ...] = ()
    seen: int = 0
    own_undercount: int = 0
    squeezed: bool = False
    condensed: bool = False
    note: str | None = None
    _estimated: tuple[tuple[int, RequestFrame], int] | None = field(default=None, init=False)

    @property
    def composer(self) -> Composer:
        return self.agent.composer

    @property
    def record(self) -> Record:
        return self.journal.record

    @property
    def size(self) -> int:
        return self.model.info.window

    @property
    def estimate(self) -> int:
        """Of the request as it stands. It is asked for several times between changes."""
        state = len(self.record.items), self.frame
        if not self._estimated or self._estimated[0] != state:
            self._estimated = state, self.composer.tokens(self.record, self.frame)
        return self._estimated[1]

    @property
    def fill(self) -> int:
        return self.estimate + self.record.undercount + self.own_undercount

    async def begin(self, prompt: PromptEntry, own_words: str) -> None:
        """Open the turn. A prompt that could never fit is refused, before anything is dropped to make room for it."""
        if (tokens := self.composer.tokens(Record().after(prompt), RequestFrame(1))) > self.size:
            raise does_not_fit(tokens, self.size)
        await self.journal.append(prompt)
        self.frame = RequestFrame(self.record.turns, self.record.first_active_turn)
        await self._audit_references()
        if self.agent.place.settings.assessment.enabled:
            from wisp.agent.assessment import assess

            assessment = await assess(own_words, self.record, self.agent, self.model, self.audit)
            self.frame, self.notes = evolve(self.frame, tools=assessment.tools), assessment.notes
        elif self.record.first_active_turn > 1:
            self.notes = reminders(own_words, await self.agent.facts.books())
        self.notes = (*await trio.to_thread.run_sync(lambda: self.agent.outline), *self.notes)
        await self._reframe()
        # Now, if the whole turn is likely to need it, so that its later requests can share a cache.
        await self._condense("budget", self._limits(self.size, tokens_in(prompt.text), self._headroom()))

    async def admit(self, tool: str) -> None:
        """A call of a tool that was not offered shows that the assessment was wrong, so from now on all are."""
        names = tuple(each.name for each in self.agent.tools)
        if (offered := self.frame.tools) is not None and tool in names and tool not in offered:
            self.frame = evolve(self.frame, tools=None)
            await self.audit.record(Assessed("retry", names, offered, "all"))

    async def request(self) -> ModelRequest:
        if self.seen:
            await self._condense("budget", self._limits(self.size))
        if (tokens := self.estimate) > self.size:
            raise does_not_fit(tokens, self.size)
        return await self._compose()

    async def request_after(self, overflow: Overflow) -> ModelRequest:
        """A smaller request. The estimate was too low, by the runtime's own count if it gave one."""
        window, before = overflow.window or self.size, self.frame
        error = max(1.0, (overflow.prompt_tokens or window) / self.estimate)
        await self._keep_undercount(0)
        self.own_undercount = 0
        await self._condense("overflow", evolve(self._limits(int(window / error)), due=0))
        if self.frame == before:
            raise does_not_fit(overflow.prompt_tokens, window, overflow.cause)
        return await self._compose()

    async def answered(self, prompt_tokens: int) -> None:
        """The model has read the last request, and counted this many tokens in it."""
        if prompt_tokens:
            undercount = max(0, prompt_tokens - self.estimate)
            if not self.seen:
                await self._keep_undercount(undercount)
            self.own_undercount = undercount - self.record.undercount
        self.seen = len(self.record.items)

    def has_room_for_an_output(self) -> bool:
        """Whether one more would fit, if all that may go went."""
        bare = evolve(self.frame, first_turn=self.record.turns, referenced_through=self.seen)
        return self.composer.tokens(self.record, bare) + self.size // 8 <= self._limits(self.size).full

    async def audit_cuts(self, response: str) -> None:
        """The copies of outputs in the reply that ends the record, which later requests are spared."""
        item = self.record.items[-1]
        if isinstance(reply := item.content, ReplyEntry):
            for cut in reply.cuts:
                copy, source = reply.text[cut.start : cut.end], self.record.items[cut.entry - 1].content
                result, size = source.event if isinstance(source, ToolUse) else None, byte_size(copy)
                figures = size, size // BYTES_PER_TOKEN, len(copy.split())
                await self.audit.record(CopyCut(item.id, cut.entry, cut.tool, response, result, *figures))

    async def _audit_references(self) -> None:
        """The last turn's outputs, which from now on are only referred to."""
        for item in self.record.between(self.record.turns - 1, self.record.turns - 1):
            if isinstance(use := item.content, ToolUse):
                size, sent = byte_size(use.text), byte_size(self.composer.reference(item, use))
                if sent < size:
                    saved = (size - sent) // BYTES_PER_TOKEN
                    await self.audit.record(Referenced(item.id, use.call.name, use.event, size, sent, saved))

    async def _compose(self) -> ModelRequest:
        if self.frame != self.record.frame_of(self.frame.turn):
            await self.journal.append(FrameEntry(self.frame))
        return self.composer.request(self.record, self.frame)

    async def _keep_undercount(self, tokens: int) -> None:
        if tokens != self.record.undercount:
            await self.journal.append(UndercountEntry(tokens))

    async def _reframe(self) -> None:
        books, old = await self.agent.facts.books(), self.frame
        frame = self.composer.frame(self.record, old.turn, books, self.size, self.notes, squeezed=self.squeezed)
        self.frame = evolve(frame, tools=old.tools, referenced_through=old.referenced_through)

    def _limits(self, window: int, prompt: int = 0, headroom: int = 0) -> _Limits:
        due, target = int(_FULL * window) - headroom, min(self.agent.place.settings.context.target, _HIGHEST_TARGET)
        return _Limits(window, due, min(int(target * window) + prompt, due), headroom)

    def _headroom(self) -> int:
        """What the model added to a recent turn on average: its calls, their whole outputs and its reply."""
        recent = range(max(1, self.frame.turn - self.agent.place.settings.context.headroom_turns), self.frame.turn)
        items = self.record.between(recent.start, recent.stop - 1)
        work = (item for item in items if isinstance(item.content, ToolUse | ReplyEntry))
        return self.composer.tokens_of(work, evolve(self.frame, turn=0, referenced_through=0)) // max(1, len(recent))

    async def _condense(self, reason: Literal["budget", "overflow"], limits: _Limits) -> None:
        if (fill := self.fill) < limits.due:
            return
        before, first_frame, turn = self.record, self.frame, self.record.turns
        number = before.condensations + 1
        steps = await self._drop(limits.goal, number, keeping=turn - 1)
        if floor := self.fill > limits.goal:
            steps += await self._squeeze()
        # Past the floor only if the request would not fit otherwise.
        steps += await self._drop(limits.full, number, keeping=turn) + self._reference(limits.full)
        if floor:
            self.note = (
                f"the context could not be brought down to its target of {max(0, limits.goal):,} tokens: it holds "
                f"{self.fill:,} of {limits.window:,} with the older turns gone"
            )
        if not steps:
            return
        self.condensed |= self.record.first_active_turn > before.first_active_turn
        if self.record.condensations < number:
            await self.journal.append(CompactionEntry(number, self.record.first_active_turn))
        saved: tuple[str | None, str | None] = None, None
        if self.agent.place.settings.audit.enabled:
            where = self.agent.place.home.contexts, f"{self.audit.session}-condensation{number}"
            pair = (before, first_frame), (self.record, self.frame)
            saved = await trio.to_thread.run_sync(views.save_pair, *where, self.composer, *pair)
        turns = turn - before.first_active_turn, turn - self.record.first_active_turn
        figures = limits.goal, fill, self.fill, limits.headroom
        await self.audit.record(
            Condensation(reason, *turns, self.size, fill, tuple(steps), *figures, *saved, floor or None)
        )

    async def _drop(self, goal: int, number: int, keeping: int) -> list[str]:
        """What is distilled takes room too, so a drop allows for that, and is followed by a new measure."""
        from wisp.agent.compaction import Compactor  # Most processes never need it.

        start = self.record.first_active_turn
        compactor = Compactor(self.model, self.agent.facts, self.agent.place.settings.facts, self.audit)
        while (over := self.fill - goal) > 0 and self.record.first_active_turn < keeping:
            self.report(Progress("condensing the context"))
            over, first = over + (self.size // 20 if compactor.distils else 0), self.frame.first_turn
            while over > 0 and first < keeping:
                over -= self.composer.tokens_of(self.record.between(first, first), self.frame)
                first += 1
            await self.journal.append(CompactionEntry(number, first, await compactor.keep(self.record, first)))
            await self._reframe()
        if not (dropped := self.record.first_active_turn - start):
            return []
        return [f"distilled {dropped} turns"] * compactor.distils + [f"dropped {dropped} turns"]

    async def _squeeze(self) -> list[str]:
        before, self.squeezed = self.frame, True
        await self._reframe()
        return ["squeezed earlier"] if len(self.frame.earlier) < len(before.earlier) else []

    def _reference(self, goal: int) -> list[str]:
        """Let this turn's own outputs go, the oldest first, but never one that the model has yet to see."""
        count = 0
        for item in self.record.between(self.record.turns, self.record.turns):
            is_whole = isinstance(item.content, ToolUse) and item.id > self.frame.referenced_through
            if is_whole and item.id <= self.seen and self.fill > goal:
                self.frame = evolve(self.frame, referenced_through=item.id)
                count += 1
        return [f"referenced {count}"] if count else []
