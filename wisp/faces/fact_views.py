"""Facts as the faces show them: as data for a client, and as text for a person."""

from collections.abc import Iterable, Sequence

from wisp.base.text import one_line, shorten
from wisp.base.wire import Json, to_json
from wisp.context.blocks import origin_of
from wisp.facts.book import Book, Books
from wisp.facts.fact import Brief, Fact
from wisp.facts.keeper import Proposal

_NAMED_FACTS = 3


def brief(fact: Fact) -> Brief:
    return Brief(fact.id, fact.identity.scope, *fact.topic, fact.value, fact.source, fact.proposed)


def in_full(fact: Fact, books: Books) -> Json:
    standing = books.standings.get(fact.topic)
    in_conflict = standing and standing.dissent and fact.state == "current"
    details = {
        "version": fact.version,
        "class": fact.temporal_class,
        "method": fact.method,
        "state": fact.state,
        "recorded": fact.recorded,
        "entries": fact.entries,
        "sources": [reference.event for reference in fact.audit],
        "detail": fact.detail,
        "turn": fact.turn,
        "supersededBy": fact.superseded_by,
        "approved": fact.approved,
        "conflict": {"winner": standing.winner.id, "disagreeing": [other.id for other in standing.dissent]}
        if standing and in_conflict
        else None,
    }
    return {**to_json(brief(fact)), **{key: to_json(value) for key, value in details.items() if value is not None}}


def listed(book: Book, *, with_history: bool) -> list[Fact]:
    return sorted(book.facts if with_history else book.current, key=lambda fact: (fact.topic, fact.order))


def fact_line(fact: Fact, characters: int = 200) -> str:
    return one_line(f"{fact.id} {shorten(fact.label, characters)} = {shorten(fact.value, characters)}")


def new_facts_line(facts: Sequence[Fact]) -> str | None:
    named = [fact_line(fact, 40) + " (proposed)" * fact.proposed for fact in facts[:_NAMED_FACTS]]
    more = [f"+{len(facts) - _NAMED_FACTS} more"] if len(facts) > _NAMED_FACTS else []
    return f"facts: {' · '.join(named + more)}" if facts else None


def facts_markdown(books: Books, elsewhere: Iterable[Proposal], *, with_history: bool) -> str:
    """`elsewhere` are other conversations' proposals."""
    sections = {
        f"{book.scope.capitalize()} facts": [_row(f, f.id, books) for f in listed(book, with_history=with_history)]
        for book in books
    }
    sections["Proposed in other conversations"] = [_row(each.fact, each.reference, Books()) for each in elsewhere]
    text = "\n".join(f"## {title}\n\n{''.join(rows)}" for title, rows in sections.items() if rows)
    return text or "There are no facts yet. `/fact SUBJECT NAME = VALUE` states one.\n"


def _row(fact: Fact, reference: str, books: Books) -> str:
    standing = books.standings.get(fact.topic)
    remarks = [f"from {origin_of(fact)}"]
    if fact.state != "current":
        remarks.append(f"superseded by {fact.superseded_by}" if fact.superseded_by else fact.state)
    elif standing and fact in standing.dissent:
        remarks.append(f"**overruled by {standing.winner.id}**")
    if fact.proposed:
        remarks.append(f"proposed: `/fact {reference} permanent` keeps it")
    return f"- `{reference}` {one_line(fact.label)} = {one_line(fact.value)} — {'; '.join(remarks)}\n"
