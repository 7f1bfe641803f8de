"""The rules for recording, moving and deleting facts. Each is a pure function that returns a `FactChange`."""

from collections.abc import Iterable
from typing import Literal

from attrs import evolve, frozen

from wisp.audit.entry import Event
from wisp.audit.events.facts import (
    ConflictRaised,
    ConflictResolved,
    FactDeleted,
    FactMoved,
    FactRecorded,
    FactSuperseded,
)
from wisp.base.wire import now
from wisp.facts.book import Books
from wisp.facts.fact import CLASS_OF, Claim, Fact, FactError, Identity, Scope, Topic

Mover = Literal["person", "caller"]


@frozen
class FactChange:
    """New books, and the audit events that tell of the change.

    `facts` are those that now hold what was asked for, whether they are new or not.
    """

    books: Books
    facts: tuple[Fact, ...] = ()
    events: tuple[Event, ...] = ()


def record(claims: Iterable[Claim], books: Books) -> FactChange:
    """Record each claim in turn."""
    change = FactChange(books)
    for claim in claims:
        step = _admit(claim, change.books)
        conflicts = _conflicts(claim.topic, change.books, step.books)
        change = FactChange(step.books, change.facts + step.facts, change.events + step.events + conflicts)
    return change


def delete(fact_id: str, books: Books) -> FactChange:
    """Mark a fact as deleted. It stays in the history."""
    fact = books.in_force(fact_id)
    after = _replaced(books, evolve(fact, state="deleted"))
    event = FactDeleted(fact.id, *fact.topic, fact.source, fact.value)
    return FactChange(after, (fact,), (event, *_conflicts(fact.topic, books, after)))


def move(fact_id: str, to: Scope, by: Mover, request: str | None, books: Books) -> FactChange:
    """Move a fact to another scope, which changes its temporal class too.

    A proposal that is moved to its own thread keeps its id, and stops being a proposal.
    """
    fact = books.in_force(fact_id)
    if by != "person" and "permanent" in (to, fact.identity.scope):
        raise FactError("only the person can change what is permanent")
    if to == fact.identity.scope:
        if not fact.proposed:
            raise FactError(f"{fact.id} is already a {to} fact")
        moved = evolve(fact, temporal_class=CLASS_OF[to])
        return FactChange(_replaced(books, moved), (moved,), (_moved(fact, moved, by, request),))
    claim = evolve(_claim_of(fact), temporal_class=CLASS_OF[to])
    if to == "permanent":
        claim = evolve(claim, approved=now())
    # The fact is superseded first, or it would count as already holding its own value.
    change = _admit(claim, _replaced(books, evolve(fact, state="superseded")))
    (moved,) = change.facts
    after = _replaced(change.books, evolve(fact, state="superseded", superseded_by=moved.id))
    events = (*change.events, _moved(fact, moved, by, request), *_conflicts(fact.topic, books, after))
    return FactChange(after, (moved,), events)


def _admit(claim: Claim, books: Books) -> FactChange:
    """Record one claim.

    A source's new value replaces its old one. A value that several sources give is held once, under the highest rank.
    """
    # What a thread claims must never displace what other threads rely on.
    held = [fact for fact in books.held_on(claim.topic) if fact.identity.scope in (claim.scope, "permanent")]
    own = [fact for fact in held if fact.identity.scope == claim.scope]
    outdated = [fact for fact in own if fact.voice == claim.voice or fact.agrees_with(claim)]
    holder = next((fact for fact in held if fact.agrees_with(claim) and fact.rank >= claim.rank), None)
    events: list[Event] = []
    if holder is None:
        book = books.of(claim.scope)
        previous = max(outdated, key=lambda fact: fact.version, default=None)
        holder = _fact_of(claim, book.next_id, previous.version + 1 if previous else 1)
        books = books.having(book.add(holder))
        events.append(_recorded(holder, previous))
    for fact in outdated:
        if fact is not holder:
            books = _replaced(books, evolve(fact, state="superseded", superseded_by=holder.id))
            events.append(FactSuperseded(fact.id, *fact.topic, fact.source, holder.id))
    return FactChange(books, (holder,), tuple(events))


def _replaced(books: Books, fact: Fact) -> Books:
    return books.having(books.of(fact.identity.scope).replace(fact))


def _conflicts(topic: Topic, before: Books, after: Books) -> tuple[Event, ...]:
    """Return an event if a disagreement on `topic` has begun or ended."""
    was, standing = before.standing(topic), after.standing(topic)
    dissent = tuple(fact.id for fact in standing.dissent) if standing else ()
    if bool(dissent) == bool(was and was.dissent):
        return ()
    event = ConflictRaised if dissent else ConflictResolved
    return (event(*topic, standing.winner.id if standing else None, dissent),)


def _fact_of(claim: Claim, fact_id: str, version: int) -> Fact:
    identity = Identity(claim.scope, *claim.topic)
    return Fact(id=fact_id, identity=identity, version=version, recorded=now().replace(microsecond=0), **claim.said)


def _claim_of(fact: Fact) -> Claim:
    return Claim(subject=fact.identity.subject, name=fact.identity.name, **fact.said)


def _recorded(fact: Fact, previous: Fact | None) -> FactRecorded:
    return FactRecorded(
        fact.id,
        fact.identity.scope,
        *fact.topic,
        fact.source,
        fact.version,
        fact.value,
        fact.temporal_class,
        fact.method,
        fact.detail,
        fact.entries,
        tuple(reference.event for reference in fact.audit),
        previous.id if previous else None,
    )


def _moved(old: Fact, new: Fact, by: Mover, request: str | None) -> FactMoved:
    scopes = old.identity.scope, new.identity.scope
    return FactMoved(old.id, *scopes, by, new.id, *old.topic, old.source, old.value, old.proposed, request)
