"""The actor that owns a process's facts, and `Facts`, through which one thread uses it."""

import logging
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

import trio
from attrs import define, evolve, field, frozen

from actors import Actor, Address, Request, cleanup
from wisp.audit.recorder import Recorder
from wisp.base.wire import short_id
from wisp.facts import changes, fact_file
from wisp.facts.book import Book, Books
from wisp.facts.changes import FactChange, Mover
from wisp.facts.fact import TASK, Claim, Fact, FactError, Kinds, Scope, Source, claim_of, kind_named

logger = logging.getLogger("wisp.agent")

_ENDED_CONVERSATIONS = 256

LONGEST_STATED = 2000


@frozen
class KeepRequest:
    """A request to the person to make a fact permanent. `said` is its subject, name and value when they were asked."""

    id: str
    fact: str
    said: tuple[str, str, str]
    asked: datetime
    state: str = "pending"
    kept: str | None = None
    via: str | None = None
    reason: str | None = None
    settled: datetime | None = None


@define
class ThreadFacts:
    """The facts of one thread, which a person knows as `name`. Once it has ended, `book` holds only its proposals."""

    name: str
    book: Book
    ended: bool = False
    requests: dict[str, KeepRequest] = field(factory=dict)

    def request_for(self, fact_id: str) -> KeepRequest | None:
        return next((request for request in reversed(self.requests.values()) if request.fact == fact_id), None)


@frozen
class Proposal:
    """A fact that waits for the person to make it permanent, and any request that was made about it."""

    conversation: str
    fact: Fact
    request: KeepRequest | None

    @property
    def reference(self) -> str:
        return f"{self.conversation}/{self.fact.id}"


@define
class FactKeeper(Actor):
    """Owns the permanent facts, the session's and those of each thread.

    A thread's facts live here and not in its record, so that a change never has to wait for a turn.
    """

    file: Path
    permanent: fact_file.StoredFacts
    session: Book = Book("session")
    conversations: dict[str, ThreadFacts] = field(factory=dict)

    async def books(self, key: str | None) -> Books:
        """Return what the thread `key` can see. The file is read again if another process has changed it."""
        if fact_file.stamp_of(self.file) != self.permanent.stamp:
            self.permanent = await trio.to_thread.run_sync(fact_file.read, self.file)
            if self.permanent.note:
                logger.error("%s", self.permanent.note)
        conversation = self.conversations.get(key or "")
        return Books(self.permanent.book, conversation.book if conversation else Book("thread"), self.session)

    async def apply(
        self, key: str | None, operation: Callable[[Books], FactChange], audit: Recorder
    ) -> tuple[Fact, ...]:
        """Apply an operation to a thread's books, then store and audit the result."""
        before = await self.books(key)
        change = operation(before)
        if change.books.permanent is not before.permanent:  # It is done again, under the file's lock.
            change = await trio.to_thread.run_sync(fact_file.change, self.file, operation, before)
            self.permanent = fact_file.StoredFacts(change.books.permanent)
        self.session = change.books.session
        if conversation := self.conversations.get(key or ""):
            conversation.book = change.books.thread
        for event in change.events:
            await audit.record(event)
        return change.facts


@frozen
class _BeginFacts(Request[FactKeeper, None]):
    """Start a conversation's facts. If `key` was in use, that conversation ends, and is given a name of its own."""

    key: str
    name: str
    book: Book

    async def handle(self, keeper: FactKeeper, /) -> None:
        if old := keeper.conversations.pop(self.key, None):
            key = short_id()
            keeper.conversations[key] = evolve(old, name=key)
            await _EndFacts(key).handle(keeper)
        keeper.conversations[self.key] = ThreadFacts(self.name, self.book)


@frozen
class _EndFacts(Request[FactKeeper, None]):
    """End a conversation. Only its proposals are kept, and only for the most recent conversations."""

    key: str

    async def handle(self, keeper: FactKeeper, /) -> None:
        old = keeper.conversations.pop(self.key)
        if proposals := tuple(fact for fact in old.book.current if fact.proposed):
            keeper.conversations[self.key] = evolve(old, book=evolve(old.book, facts=proposals), ended=True)
        ended = [key for key, each in keeper.conversations.items() if each.ended]
        for key in ended[:-_ENDED_CONVERSATIONS]:
            del keeper.conversations[key]


@frozen
class Look(Request[FactKeeper, Books]):
    """Reply with the books of the thread `key`. With no key, the thread's book is empty."""

    key: str | None = None

    async def handle(self, keeper: FactKeeper, /) -> Books:
        return await keeper.books(self.key)


@frozen
class _RecordClaims(Request[FactKeeper, tuple[Fact, ...]]):
    key: str
    claims: tuple[Claim, ...]
    audit: Recorder

    async def handle(self, keeper: FactKeeper, /) -> tuple[Fact, ...]:
        return await keeper.apply(self.key, partial(changes.record, self.claims), self.audit)


@frozen
class _MoveFact(Request[FactKeeper, Fact]):
    """Move a fact, or delete it if `to` is `None`.

    `reference` is a fact's id, or `CONVERSATION/ID` for another conversation's proposal.
    """

    key: str
    reference: str
    to: Scope | None
    by: Mover
    audit: Recorder

    async def handle(self, keeper: FactKeeper, /) -> Fact:
        name, _, fact_id = self.reference.rpartition("/")
        key = _key_of_conversation(keeper, name) if name else self.key
        if self.to is None:
            operation = partial(changes.delete, fact_id)
        else:
            operation = partial(changes.move, fact_id, self.to, self.by, None)
        (fact,) = await keeper.apply(key, operation, self.audit)
        return fact


def _key_of_conversation(keeper: FactKeeper, name: str) -> str:
    for key, conversation in reversed(keeper.conversations.items()):
        if conversation.name == name:
            return key
    raise FactError(f"no conversation {name} has a proposal; /inspect facts lists them")


@frozen
class FindRequest(Request[FactKeeper, KeepRequest | None]):
    """Reply with the latest request to keep a fact, if there was one."""

    key: str
    fact_id: str

    async def handle(self, keeper: FactKeeper, /) -> KeepRequest | None:
        return keeper.conversations[self.key].request_for(self.fact_id)


@frozen
class ListProposals(Request[FactKeeper, list[Proposal]]):
    """Reply with the proposals of every conversation, oldest first."""

    async def handle(self, keeper: FactKeeper, /) -> list[Proposal]:
        proposals = [
            Proposal(conversation.name, fact, conversation.request_for(fact.id))
            for conversation in keeper.conversations.values()
            for fact in conversation.book.current
            if fact.proposed
        ]
        return sorted(proposals, key=lambda proposal: proposal.fact.order)


def require_facts(enabled: bool) -> None:
    if not enabled:
        raise FactError("facts are turned off, by facts.enabled in config.json")


@frozen
class Facts:
    """One thread's access to its facts.

    If `enabled` is false, nothing is seen or recorded, and whatever a person asks for is refused.
    """

    keeper: Address[FactKeeper]
    name: str
    kinds: Kinds
    audit: Recorder
    enabled: bool
    key: str = field(factory=short_id)

    def require(self) -> None:
        """Raise `FactError` if facts are turned off."""
        require_facts(self.enabled)

    async def books(self) -> Books:
        """Return everything that the thread can see."""
        if not self.enabled:
            return Books()
        return await self.keeper.ask(Look(self.key))

    async def proposals(self) -> list[Proposal]:
        """List the proposals of every conversation in this process."""
        return await self.keeper.ask(ListProposals())

    async def record(self, claims: Iterable[Claim], audit: Recorder) -> tuple[Fact, ...]:
        """Record claims, and return the facts that now hold their values."""
        if not self.enabled:
            return ()
        claims = tuple(claims)
        if not claims:
            return ()
        return await self.keeper.ask(_RecordClaims(self.key, claims, audit))

    async def state(self, subject: str, name: str, value: str, source: Source = "person") -> Fact:
        """Check and record a fact that the person or a caller has stated."""
        self.require()
        kind = kind_named(self.kinds, subject)
        if len(name) + len(value) > LONGEST_STATED:
            raise FactError(f"a fact holds at most {LONGEST_STATED:,} characters")
        claim = claim_of(kind, name, value, source, "stated")
        if not claim.value:
            raise FactError("a fact needs a value")
        if kind.normaliser == "single" and name.strip():
            raise FactError(f"there is only one {kind.name}, so it takes no name")
        (fact,) = await self.record([claim], self.audit)
        return fact

    async def set_task(self, text: str, source: Source = "person") -> Fact:
        return await self.state(TASK, "", text, source)

    async def answered(self, question: str, answer: str) -> None:
        """Keep the person's answer to a question of the model's."""
        await self.record([claim_of(self.kinds["answer"], question, answer, "person", "stated")], self.audit)

    async def move(self, reference: str, to: Scope, by: Mover = "person") -> Fact:
        """Move a fact. `reference` is its id, or `CONVERSATION/ID` for another conversation's proposal."""
        return await self._move(reference, to, by)

    async def delete(self, reference: str) -> Fact:
        return await self._move(reference, None, "person")

    async def begin(self, book: Book) -> None:
        """Start the thread's facts afresh from `book`."""
        await self.keeper.ask(_BeginFacts(self.key, self.name, book))

    async def _move(self, reference: str, to: Scope | None, by: Mover) -> Fact:
        self.require()
        return await self.keeper.ask(_MoveFact(self.key, reference, to, by, self.audit))

    @asynccontextmanager
    async def kept(self, book: Book) -> AsyncIterator[None]:
        """Hold the thread's facts, starting from `book`, for the length of the block."""
        await self.begin(book)
        try:
            yield
        finally:
            with cleanup():
                await self.keeper.ask(_EndFacts(self.key))
