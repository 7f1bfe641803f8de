"""Keep what matters of the turns that leave the context: their facts, and the running summary."""

from collections.abc import Sequence

import trio
from attrs import evolve, frozen

from wisp.audit.events.context_window import Distilled, Summarised
from wisp.audit.recorder import Recorder, seconds_since
from wisp.base.text import BYTES_PER_TOKEN, byte_size
from wisp.base.wire import now
from wisp.config.context_settings import FactSettings
from wisp.context.composer import text_of
from wisp.context.distillation import FoundFacts, batches, claims_from, request_for
from wisp.context.side_calls import ask_aside
from wisp.context.summary import fit_summary, summary_request
from wisp.facts.keeper import Facts
from wisp.journal.entries import PromptEntry, Summary
from wisp.journal.record import Item, Record
from wisp.models.protocol import Model, ModelError

_TURNS_A_SUMMARY = 3  # The summary is written again once so many more turns have been dropped.
_LEAST_SUMMARY_BYTES = 512


@frozen
class Compactor:
    """Asks the model about the turns that are being dropped. If it fails, that is audited, and they go anyway."""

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
        if not (self.settings.enabled and self.settings.summary):
            return None
        previous = record.summaries[-1] if record.summaries else None
        first_uncovered = previous.covered + 1 if previous else 1
        if first_turn - first_uncovered < _TURNS_A_SUMMARY:
            return None
        return await self._summarise(record.between(first_uncovered, first_turn - 1), previous, record.turns)

    async def _distil(self, items: Sequence[Item]) -> None:
        """Have the model take the facts from these entries, record them, and audit the attempt."""
        started = trio.current_time()
        books = await self.facts.books()
        request = request_for(items, self.facts.kinds, books, self.model.info.window)
        found, failure = FoundFacts(()), None
        try:
            found = await ask_aside(self.model, request, FoundFacts)
        except ModelError as error:
            failure = str(error)
        claims = claims_from(found, items, self.facts.kinds, books, self.audit.session)
        kept = await self.facts.record(sorted(claims, key=lambda claim: claim.entries), self.audit)
        event = Distilled(
            turns=_turn_numbers(items),
            entries=_entry_numbers(items),
            bytes=byte_size(text_of(request.messages[-1])),
            facts=tuple(dict.fromkeys(fact.id for fact in kept)),
            seconds=seconds_since(started),
            model=self.model.info.name,
            failure=failure,
        )
        await self.audit.record(event)

    async def _summarise(self, items: Sequence[Item], previous: Summary | None, turn: int) -> Summary | None:
        """Have the model add these entries to the `previous` summary. Return `None` if it fails."""
        started = trio.current_time()
        model = self.model.info
        room = max(_LEAST_SUMMARY_BYTES, int(self.settings.summary_share * model.window * BYTES_PER_TOKEN))
        request = summary_request(items, previous.text if previous else "", room, model.window)
        text, failure = "", "the summary was empty"
        try:
            text = fit_summary((await self.model.generate(request)).text, room)
        except ModelError as error:
            failure = str(error)

        turns, entries = _turn_numbers(items), _entry_numbers(items)
        event = Summarised(
            turns=turns,
            entries=entries,
            bytes=byte_size(text_of(request.messages[-1])),
            covered=turns[-1],
            summary_bytes=byte_size(text),
            seconds=seconds_since(started),
            model=model.name,
        )
        if not text:
            await self.audit.record(evolve(event, failure=failure))
            return None
        version = previous.version + 1 if previous else 1
        await self.audit.record(evolve(event, version=version))
        prompts = [item.content for item in items if isinstance(item.content, PromptEntry)]
        return Summary(
            version,
            text,
            covered=turns[-1],
            turns=turns,
            entries=entries,
            sources=tuple(prompt.event for prompt in prompts if prompt.event),
            through=entries[-1],
            recorded=now(),
            turn=turn,
            model=model.name,
        )


def _turn_numbers(items: Sequence[Item]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(item.turn for item in items))


def _entry_numbers(items: Sequence[Item]) -> tuple[int, ...]:
    return tuple(item.id for item in items)
