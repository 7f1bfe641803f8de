"""A book holds the facts of one scope. A thread sees three books: the permanent one, its own and the session's."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Self

from attrs import evolve, frozen

from wisp.base.text import shorten
from wisp.base.wire import Json, Malformed, from_json, to_json
from wisp.facts.fact import ID_PREFIXES, TASK, Fact, FactError, Scope, Topic
from wisp.journal.entries import FactsEntry, JournalEntry

_PAST_VERSIONS = 500
# When tools have given this many facts, all but the newest `_KEPT_OBSERVED` are forgotten.
_MOST_OBSERVED = 200
_KEPT_OBSERVED = 100


@frozen
class Book:
    """The facts of one scope, in the order in which they were recorded. `next` is the number of the next id."""

    scope: Scope
    next: int = 1
    facts: tuple[Fact, ...] = ()

    @cached_property
    def current(self) -> tuple[Fact, ...]:
        return tuple([fact for fact in self.facts if fact.state == "current"])

    @property
    def next_id(self) -> str:
        return f"{ID_PREFIXES[self.scope]}{self.next}"

    def add(self, fact: Fact) -> Self:
        """Return the book with `fact` added, and without its oldest history and the oldest of what tools saw.

        What tools saw goes many facts at a time, since each loss changes the start of the context and spoils its cache.
        """
        past = [old for old in self.facts if old.state != "current"]
        observed = [old for old in self.current if old.source == "tool" and not old.approved]
        forgotten = {old.id for old in past[:-_PAST_VERSIONS]}
        if len(observed) >= _MOST_OBSERVED:
            forgotten |= {old.id for old in observed[:-_KEPT_OBSERVED]}
        kept = [old for old in self.facts if old.id not in forgotten]
        return evolve(self, next=self.next + 1, facts=(*kept, fact))

    def replace(self, fact: Fact) -> Self:
        """Return the book with `fact` in place of the one that has its id."""
        return evolve(self, facts=tuple([fact if old.id == fact.id else old for old in self.facts]))


@frozen
class TopicView:
    """What is held on one topic: the value in force, and any that disagree with it."""

    winner: Fact
    dissent: tuple[Fact, ...]


@frozen
class Books:
    """Everything that one thread can see."""

    permanent: Book = Book("permanent")
    thread: Book = Book("thread")
    session: Book = Book("session")

    def __iter__(self) -> Iterator[Book]:
        return iter((self.permanent, self.thread, self.session))

    def of(self, scope: Scope) -> Book:
        return next(book for book in self if book.scope == scope)

    def having(self, book: Book) -> "Books":
        """Return these books with `book` in place of the one of its scope."""
        return Books(*(book if old.scope == book.scope else old for old in self))

    @cached_property
    def standings(self) -> dict[Topic, TopicView]:
        """What is held on each topic."""
        topics: dict[Topic, list[Fact]] = {}
        for book in self:
            for fact in book.current:
                topics.setdefault(fact.topic, []).append(fact)
        return {topic: _standing(facts) for topic, facts in topics.items()}

    def standing(self, topic: Topic) -> TopicView | None:
        facts = self.held_on(topic)
        return _standing(facts) if facts else None

    @property
    def task(self) -> Fact | None:
        standing = self.standing((TASK, ""))
        return standing.winner if standing else None

    def held_on(self, topic: Topic) -> list[Fact]:
        """List the current facts on a topic, from every scope."""
        subject, name = topic
        current = (fact for book in self for fact in book.current)
        return [fact for fact in current if fact.identity.name == name and fact.identity.subject == subject]

    def history(self, topic: Topic) -> list[Fact]:
        """List every kept version of the facts on a topic, oldest first."""
        return sorted((fact for book in self for fact in book.facts if fact.topic == topic), key=lambda f: f.order)

    def find(self, fact_id: str) -> Fact | None:
        return next((fact for book in self for fact in book.facts if fact.id == fact_id), None)

    def in_force(self, fact_id: str) -> Fact:
        """Return the fact with this id, or raise `FactError` if there is none or it is no longer current."""
        fact = self.find(fact_id.lower())
        if fact is None:
            raise FactError(f"there is no fact {shorten(fact_id, 40)}")
        if fact.state != "current":
            successor = f" by {fact.superseded_by}" if fact.superseded_by else ""
            raise FactError(f"{fact.id} was {fact.state}{successor}")
        return fact


def _standing(facts: list[Fact]) -> TopicView:
    """Choose among facts on one topic. The highest rank wins, and within a rank, the newest."""
    if len(facts) == 1:
        return TopicView(facts[0], ())
    winner, *others = sorted(facts, key=lambda fact: (fact.rank, fact.order), reverse=True)
    return TopicView(winner, tuple(other for other in others if not other.agrees_with(winner)))


def changes_between(old: Book, new: Book) -> list[FactsEntry]:
    """Return the journal entry that turns `old` into `new`, in a list that is empty if they are the same."""
    before = {fact.id: fact for fact in old.facts}
    remaining = {fact.id for fact in new.facts}
    changed = tuple(to_json(fact) for fact in new.facts if before.get(fact.id) is not fact)
    forgotten = tuple(fact_id for fact_id in before if fact_id not in remaining)
    if not changed and not forgotten:
        return []
    return [FactsEntry(new.next, changed, forgotten)]


def book_from(entries: Iterable[JournalEntry]) -> Book:
    """Rebuild a thread's book from its journal, or raise `Malformed`."""
    facts, number = dict[object, Json](), 1
    for entry in entries:
        if isinstance(entry, FactsEntry):
            facts |= {str(fact.get("id")): fact for fact in entry.changed}
            for fact_id in entry.forgotten:
                facts.pop(fact_id, None)
            number = entry.next
    return checked(Book("thread", number, tuple(from_json(fact, Fact) for fact in facts.values())), "thread")


def checked(book: Book, scope: Scope) -> Book:
    """Check a book from a file, which may have been edited by hand, and make sure that its next id is unused."""
    if book.scope != scope:
        raise Malformed(f"the facts' scope must be {scope}")
    for fact in book.facts:
        if fact.identity.scope != book.scope or not re.fullmatch(rf"{ID_PREFIXES[book.scope]}[0-9]{{1,9}}", fact.id):
            raise Malformed(f"the fact {fact.id} is not a {book.scope} one")
    return evolve(book, next=max([book.next, *(fact.order[1] + 1 for fact in book.facts)]))
