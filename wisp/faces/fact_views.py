"""Show facts, as JSON for a client and as text for a person."""

from collections.abc import Iterable, Sequence

from wisp.base.text import one_line, shorten
from wisp.base.wire import Json, to_json
from wisp.context.blocks import origin_of
from wisp.facts.book import Book, Books
from wisp.facts.fact import Brief, Fact
from wisp.facts.keeper import Proposal

_NAMED_FACTS = 3
_NAMED_FACT_CHARACTERS = 40


def brief(fact: Fact) -> Brief:
    """Return the few fields of a fact that a client is told when the fact is recorded."""
    return Brief(fact.id, fact.identity.scope, *fact.topic, fact.value, fact.source, fact.proposed)


def in_full(fact: Fact, books: Books) -> Json:
    """Return all that is known of a fact as JSON. Fields that have no value are left out."""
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
        "conflict": _conflict(fact, books),
    }
    known = {key: to_json(value) for key, value in details.items() if value is not None}
    return {**to_json(brief(fact)), **known}


def _conflict(fact: Fact, books: Books) -> Json | None:
    standing = books.standings.get(fact.topic)
    if not standing or not standing.dissent or fact.state != "current":
        return None
    return {"winner": standing.winner.id, "disagreeing": [other.id for other in standing.dissent]}


def listed(book: Book, *, with_history: bool) -> list[Fact]:
    """Return a book's facts, sorted by topic. `with_history` adds those that were replaced or deleted."""
    facts = book.facts if with_history else book.current
    return sorted(facts, key=lambda fact: (fact.topic, fact.order))


def fact_line(fact: Fact, characters: int = 200) -> str:
    """Return `ID LABEL = VALUE`, with the label and the value each cut to `characters`."""
    return one_line(f"{fact.id} {shorten(fact.label, characters)} = {shorten(fact.value, characters)}")


def new_facts_line(facts: Sequence[Fact]) -> str | None:
    """Return a line that names the first few facts that a turn recorded, or `None` if it recorded none."""
    if not facts:
        return None
    parts = []
    for fact in facts[:_NAMED_FACTS]:
        part = fact_line(fact, _NAMED_FACT_CHARACTERS)
        if fact.proposed:
            part += " (proposed)"
        parts.append(part)
    if len(facts) > _NAMED_FACTS:
        parts.append(f"+{len(facts) - _NAMED_FACTS} more")
    return f"facts: {' · '.join(parts)}"


def facts_markdown(books: Books, elsewhere: Iterable[Proposal], *, with_history: bool) -> str:
    """List the facts of each scope as Markdown, and then the proposals made `elsewhere`, in other conversations."""
    sections = {}
    for book in books:
        facts = listed(book, with_history=with_history)
        sections[f"{book.scope.capitalize()} facts"] = [_row(fact, fact.id, books) for fact in facts]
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
