"""Keeping what matters of the turns that leave the context: their facts, and the running summary."""

from collections.abc import Sequence

import trio
from attrs import evolve, frozen

from wisp.audit.events.context import Distilled, Summarised
from wisp.audit.recorder import Recorder, seconds_since
from wisp.base.text import BYTES_PER_TOKEN, byte_size
from wisp.base.wire import now
from wisp.config.context_settings import FactSettings
from wisp.context.composer import text_of
from wisp.context.distillation import Notes, batches, claims_from, request_for, summary_request, trimmed
from wisp.context.side_calls import ask_aside
from wisp.facts.keeper import Facts
from wisp.journal.entries import PromptEntry, Summary
from wisp.journal.record import Item, Record
from wisp.models.protocol import Model, ModelError

_SUMMARY_BATCH, _LEAST_SUMMARY_BYTES = 3, 512


@frozen
class Compactor:
    """A failure of the model is audited, and the turns go all the same."""

    model: Model
    facts: Facts
    settings: FactSettings
    audit: Recorder

    @property
    def distils(self) -> bool:
        return self.settings.enabled and self.settings.distil

    async def keep(self, record: Record, first_turn: int) -> Summary | None:
        """Record the facts in the turns before `first_turn`, and return a new summary if one is due."""
        if self.distils:
            for batch in batches(record.between(record.first_active_turn, first_turn - 1)):
                await self._distil(batch)
        covered = record.summaries[-1].covered if record.summaries else 0
        if self.settings.enabled and self.settings.summary and first_turn - 1 - covered >= _SUMMARY_BATCH:
            return await self._summarise(record, record.between(covered + 1, first_turn - 1))
        return None

    async def _distil(self, items: Sequence[Item]) -> None:
        started, info, books = trio.current_time(), self.model.info, await self.facts.books()
        request = request_for(items, self.facts.kinds, books, info.window)
        try:
            notes, failure = await ask_aside(self.model, request, Notes), None
        except ModelError as error:
            notes, failure = Notes(()), str(error)
        claims = claims_from(notes, items, self.facts.kinds, books, self.audit.session)
        kept = await self.facts.record(sorted(claims, key=lambda claim: claim.entries), self.audit)
        ids, size = tuple(dict.fromkeys(fact.id for fact in kept)), byte_size(text_of(request.messages[-1]))
        await self.audit.record(Distilled(*_numbers(items), size, ids, seconds_since(started), info.name, failure))

    async def _summarise(self, record: Record, items: Sequence[Item]) -> Summary | None:
        started, info, last = trio.current_time(), self.model.info, record.summaries[-1] if record.summaries else None
        room = max(_LEAST_SUMMARY_BYTES, int(self.settings.summary_share * info.window * BYTES_PER_TOKEN))
        request = summary_request(items, last.text if last else "", room, info.window)
        try:
            text, failure = trimmed((await self.model.generate(request)).text, room), "the summary was empty"
        except ModelError as error:
            text, failure = "", str(error)
        (turns, entries), size = _numbers(items), byte_size(text_of(request.messages[-1]))
        event = Summarised(turns, entries, size, turns[-1], byte_size(text), seconds_since(started), info.name)
        if not text:
            await self.audit.record(evolve(event, failure=failure))
            return None
        version = last.version + 1 if last else 1
        sources = tuple(
            item.content.event for item in items if isinstance(item.content, PromptEntry) and item.content.event
        )
        summary = Summary(
            version, text, turns[-1], turns, entries, sources, entries[-1], now(), record.turns, info.name
        )
        await self.audit.record(evolve(event, version=version))
        return summary


def _numbers(items: Sequence[Item]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Of their turns, and of their entries."""
    return tuple(dict.fromkeys(item.turn for item in items)), tuple(item.id for item in items)
