"""Ask the person to make a fact permanent. The request has no time limit, and outlives its thread and its server."""

from contextlib import suppress
from datetime import datetime
from functools import partial

import trio
from attrs import evolve, frozen

from actors import Address, Request, cleanup
from wisp.approval.pending import answering
from wisp.approval.pending.filing import POLL_SECONDS, Filing, file_request
from wisp.approval.pending.requests import FiledAnswer, PendingFact, ShownFact, Via
from wisp.audit.events.decisions import ApprovalPending, ApprovalSettled, Delivery
from wisp.audit.recorder import Recorder
from wisp.base.errors import WispError
from wisp.base.text import shorten
from wisp.base.wire import from_json, now, timestamp
from wisp.config.home import Home
from wisp.facts import changes, fact_file
from wisp.facts.book import Books
from wisp.facts.changes import FactChange
from wisp.facts.fact import Claim, FactError
from wisp.facts.keeper import FactKeeper, Facts, KeepRequest
from wisp.notify.notice import Notice
from wisp.notify.notifier import Notifications
from wisp.privacy.redaction import mask_secrets

_BANNER_CHARACTERS = 160


@frozen
class AskToKeep(Request[FactKeeper, KeepRequest]):
    """File a request, and reply at once. If the thread has ended when the answer comes, it goes to `server_audit`."""

    facts: Facts
    fact_id: str
    home: Home
    notifications: Notifications
    client: str | None
    server_audit: Recorder

    async def handle(self, keeper: FactKeeper, /) -> KeepRequest:
        fact = (await keeper.books(self.facts.key)).in_force(self.fact_id)
        if fact.identity.scope == "permanent":
            raise FactError(f"{fact.id} is already a permanent fact")
        conversation = keeper.conversations[self.facts.key]
        for earlier in conversation.requests.values():
            if earlier.state == "pending" and earlier.fact == fact.id:
                return earlier
            if earlier.state == "dropped" and earlier.settled and earlier.said == (*fact.topic, fact.value):
                raise FactError(f"the person dropped this fact at {timestamp(earlier.settled)}; it is not asked again")
        shown = ShownFact(fact.id, *fact.topic, fact.value, fact.source)
        pending = PendingFact(fact=shown, thread=conversation.name, client=self.client)
        event = ApprovalPending(**pending.about, client=self.client, outcome="filed")
        try:
            filing = await file_request(self.home, pending)
        except WispError as error:
            event = evolve(event, outcome="failed", reason=str(error))
            raise
        finally:
            await self.facts.audit.record(event)
        request = KeepRequest(pending.id, fact.id, (*fact.topic, fact.value), pending.created_at)
        conversation.requests[request.id] = request
        keeper.start_job(partial(self._watch, keeper.address, filing, pending))
        return request

    async def _watch(self, keeper: Address[FactKeeper], filing: Filing, pending: PendingFact) -> None:
        """Notify the person, wait for their answer, and settle the request however the wait ends."""
        outcome: FiledAnswer | str | None = None
        try:
            shown = pending.fact
            what = shorten(mask_secrets(f"{shown.name or shown.subject} = {shown.value}"), _BANNER_CHARACTERS)
            notice = Notice("wisp: keep as a permanent fact?", f"{what} — wisp facts keep {pending.id}")
            await self.notifications.post(notice, "approval", self.facts.audit)
            outcome = await filing.answer(self.server_audit)
        except (WispError, OSError) as error:
            outcome = str(error)
        finally:
            if outcome is None:  # An answer given just before the server stops would block every later one.
                with cleanup(2 * POLL_SECONDS), suppress(WispError, OSError):
                    outcome = await filing.answer(self.server_audit)
            with cleanup():
                settled = await keeper.ask(_SettleKeeping(self, pending, outcome))
                if outcome is not None:
                    await filing.end(taken=settled.outcome == "answered")


@frozen
class _SettleKeeping(Request[FactKeeper, ApprovalSettled]):
    """Apply and audit the end of a request.

    `outcome` is the answer, or the reason why there can be none, or `None` if the server stops first.
    """

    asked: AskToKeep
    pending: PendingFact
    outcome: FiledAnswer | str | None

    async def handle(self, keeper: FactKeeper, /) -> ApprovalSettled:
        key, pending = self.asked.facts.key, self.pending
        conversation = keeper.conversations.get(key)
        is_open = conversation is not None and not conversation.ended
        audit = self.asked.facts.audit if is_open else self.asked.server_audit
        event = ApprovalSettled(**pending.about, outcome="handed-over", seconds=pending.seconds_waited)
        match self.outcome:
            case FiledAnswer(decision=decision, via=via):
                event = evolve(event, outcome="answered", via=via, decision=decision)
                try:
                    kept = await keeper.apply(key, partial(_answered, pending, decision, is_open), audit)
                    event = evolve(event, kept=kept[0].id if decision == "keep" else None)
                except WispError as error:
                    event = evolve(event, outcome="failed", reason=str(error))
            case str(reason):
                event = evolve(event, outcome="failed", reason=reason)
        if conversation:
            conversation.requests[pending.id] = _settled(conversation.requests[pending.id], event, now())
        await audit.record(event)
        return event


async def answer(home: Home, pending: PendingFact, decision: str, via: Via, audit: Recorder) -> Delivery:
    """Give the person's `keep` or `drop`. If the request's server has gone, this process applies it."""

    async def apply() -> None:
        event = ApprovalSettled(
            **pending.about, outcome="answered", seconds=pending.seconds_waited, via=via, decision=decision
        )
        if decision == "keep":
            operation = partial(_answered, pending, decision, False)
            change = await trio.to_thread.run_sync(fact_file.change, home.facts_file, operation, Books())
            for each in change.events:
                await audit.record(each)
            event = evolve(event, kept=change.facts[0].id)
        await audit.record(event)

    return await answering.answer(home, pending, decision, via, audit, without_server=apply)


def _answered(pending: PendingFact, decision: str, thread_is_open: bool, books: Books) -> FactChange:
    """Apply the person's decision. What is kept is exactly what they were shown."""
    shown = pending.fact
    fact = books.find(shown.id)
    if fact and fact.state == "current" and (*fact.topic, fact.value) == (shown.subject, shown.name, shown.value):
        if decision == "keep":
            return changes.move(shown.id, "permanent", "person", pending.id, books)
        if fact.proposed:
            return changes.move(shown.id, "thread", "person", pending.id, books)
    if decision != "keep":
        return FactChange(books)
    if thread_is_open:
        raise FactError(f"{shown.id} has changed since the person was asked")
    said = {"subject": shown.subject, "name": shown.name, "value": shown.value, "source": shown.source}
    claim = from_json(said | {"temporalClass": "permanent", "method": "stated"}, Claim)
    return changes.record([evolve(claim, approved=now())], books)


def _settled(request: KeepRequest, event: ApprovalSettled, when: datetime) -> KeepRequest:
    state: str = event.outcome
    if state == "answered":
        state = "kept" if event.kept else "dropped"
    return evolve(request, state=state, kept=event.kept, via=event.via, reason=event.reason, settled=when)
