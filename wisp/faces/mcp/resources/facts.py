"""The resources that show the facts of each scope, and those proposed as permanent."""

from wisp.base.errors import WispError
from wisp.base.wire import Json, to_json
from wisp.faces.fact_views import brief, in_full, listed
from wisp.faces.mcp.resources.resource import Resource, ResourceRead
from wisp.faces.mcp.served import thread_uri
from wisp.facts.book import Books
from wisp.facts.fact import Fact, Scope
from wisp.facts.keeper import FindRequest, KeepRequest, ListProposals, Look, require_facts

PERMANENT = "wisp://facts"
PROPOSED = "wisp://facts/proposed"
SESSION = "wisp://session/facts"


def fact_as_json(fact: Fact, thread_id: str) -> Json:
    """Return a fact in brief, with the URI at which to read more of it."""
    return {**to_json(brief(fact)), "uri": uri_of(fact, thread_id)}


def uri_of(fact: Fact, thread_id: str) -> str:
    """Return the URI at which a fact can be read. A session's fact has only the list that it is in."""
    match fact.identity.scope:
        case "permanent":
            return f"{PERMANENT}/{fact.id}"
        case "session":
            return SESSION
        case "thread":
            return thread_uri(thread_id, "facts", fact.id)


async def _shared_books(reading: ResourceRead) -> Books:
    session = reading.served.session
    require_facts(session.settings.facts.enabled)
    return await session.facts.ask(Look())


async def _permanent(reading: ResourceRead) -> Json:
    return _collection(reading, await _shared_books(reading), "permanent")


async def _of_session(reading: ResourceRead) -> Json:
    return _collection(reading, await _shared_books(reading), "session")


async def _of_thread(reading: ResourceRead) -> Json:
    facts = (await reading.thread()).facts
    facts.require()
    return _collection(reading, await facts.books(), "thread")


async def _one_permanent(reading: ResourceRead) -> Json:
    return _one(reading, await _shared_books(reading), "permanent")


async def _one_of_thread(reading: ResourceRead) -> Json:
    facts = (await reading.thread()).facts
    facts.require()
    request = await facts.keeper.ask(FindRequest(facts.key, reading.parts["fact_id"]))
    return _one(reading, await facts.books(), "thread") | {"request": _request(request)}


async def _proposed(reading: ResourceRead) -> Json:
    books = await _shared_books(reading)
    rows = [
        {
            **in_full(proposal.fact, books),
            "thread_id": proposal.conversation,
            "reference": proposal.reference,
            "request": _request(proposal.request),
            "uri": uri_of(proposal.fact, proposal.conversation),
        }
        for proposal in await reading.served.session.facts.ask(ListProposals())
    ]
    return reading.rows("facts", rows)


def _collection(reading: ResourceRead, books: Books, scope: Scope) -> Json:
    """Return a page of one scope's facts, and the number of its topics on which facts disagree."""

    def row(fact: Fact) -> Json:
        if scope == "session":  # A session's fact has no resource of its own.
            return in_full(fact, books)
        return in_full(fact, books) | {"uri": uri_of(fact, reading.parts.get("thread_id", ""))}

    book = books.of(scope)
    page = reading.rows("facts", map(row, listed(book, with_history=reading.wants_all)))
    conflicts = {fact.topic for fact in book.current if books.standings[fact.topic].dissent}
    return page | {"conflicts": len(conflicts)}


def _one(reading: ResourceRead, books: Books, scope: Scope) -> Json:
    """Return the fact that the URI names, with every version of its topic."""
    fact_id = reading.parts["fact_id"]
    fact = books.find(fact_id)
    if not fact or fact.identity.scope != scope:
        listing = reading.uri.rpartition("/")[0]
        raise WispError(f"there is no {scope} fact {fact_id}; {listing} lists them")
    return {"fact": in_full(fact, books), "history": [in_full(each, books) for each in books.history(fact.topic)]}


def _request(request: KeepRequest | None) -> Json | None:
    if request is None:
        return None
    keys = ("id", "state", "kept", "via", "reason", "asked", "settled")
    return {key: to_json(getattr(request, key)) for key in keys}


RESOURCES = (
    Resource(PERMANENT, "The permanent facts. Add ?all=true for the replaced and deleted ones.", _permanent),
    Resource(PROPOSED, "Facts proposed as permanent, which wait for the person.", _proposed),
    Resource(SESSION, "The facts that this server's threads share.", _of_session),
    Resource("wisp://facts/{fact_id}", "One permanent fact, with its history.", _one_permanent),
    Resource("wisp://threads/{thread_id}/facts", "An open thread's own facts.", _of_thread),
    Resource(
        "wisp://threads/{thread_id}/facts/{fact_id}",
        "One fact of a thread, with its history and any request to keep it.",
        _one_of_thread,
    ),
)
