"""Asking for the facts and the summary of the turns that leave the context, and what is believed of the answer. Pure.

Shown a whole conversation, a small model finds nothing in it. So rules pick out what the person stated, and the schema
demands a fact for each statement.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from attrs import evolve, frozen

from wisp.base.text import BYTES_PER_TOKEN, byte_size, first_bytes, shorten
from wisp.base.wire import Json
from wisp.context.blocks import PERSON_SAID, SENTENCE_END
from wisp.context.side_calls import wording
from wisp.facts.book import Books
from wisp.facts.fact import AuditReference, Claim, Kinds, claim_of, folded, for_model
from wisp.journal.calls import ToolUse
from wisp.journal.entries import CommandEntry, NoticeEntry, PromptEntry, ReplyEntry
from wisp.journal.record import Item
from wisp.models.protocol import Assistant, ModelRequest, User
from wisp.models.schemas import record_of, words_up_to
from wisp.privacy.redaction import mask_secrets

_MOST_BYTES, _LEAST_LINE_BYTES, _CALL_CHARACTERS = 12_000, 60, 120
_MOST_SUMMARY_TOKENS = 400

_MOST_FACTS, _MOST_BATCHES, _MOST_TOKENS, _KNOWN_NAMES = 12, 3, 900, 30
_NAME_CHARACTERS, _VALUE_CHARACTERS = 60, 160
_STATEMENT_CHARACTERS, _TYPED_CHARACTERS = 240, 600

_WORD = re.compile(r"\w+")
_PASTED = re.compile(r"<input>.*</input>|```.*```", re.DOTALL)
_OWN = re.compile(r"\b(?:I|[Ww]e|[Mm]y|[Oo]ur|[Rr]emember|[Ff]rom now on)\b")
_REQUEST = re.compile(
    r"\W*(?:(?:please|now|then|and|also|ok|okay|just|next|so)\W+){0,3}"
    r"(?:what|which|who|when|where|why|how|can|could|would|do|does|did|is|are|tell|show|give|list|explain|describe"
    r"|summari[sz]e|write|read|run|open|find|search|check|look|fix|edit|add|remove|delete|create|make|print|count"
    r"|translate|compare|suggest|say|reply|answer|respond|try|help|continue|go|thanks?|hello|hi|use \w+_\w+)\b",
    re.IGNORECASE,
)


def retold(items: Iterable[Item], window: int, *, calls: bool) -> str:
    """No tool's output is among it, so that a file cannot plant a fact. A long line keeps its two ends."""
    lines = [" ".join(line.split()) for item in items if (line := _line(item, calls))]
    room = min(window * BYTES_PER_TOKEN // 3, _MOST_BYTES)
    lines = lines[-(room // _LEAST_LINE_BYTES) :]
    # A small model, which is what has a small window, loses its way in pasted material.
    longest = min(_cap([byte_size(line) + 1 for line in lines], room), max(window // 24, 2 * _LEAST_LINE_BYTES))
    return "\n".join(_ends(line, longest) for line in lines)


def summary_request(items: Iterable[Item], earlier: str, size: int, window: int) -> ModelRequest:
    words = wording().summarising
    background = words["earlier"].format(summary=earlier) if earlier else ""
    message = User(words["request"].format(turns=retold(items, window, calls=True)), background)
    tokens = min(size // BYTES_PER_TOKEN, _MOST_SUMMARY_TOKENS)
    return ModelRequest(words["system"], (message,), think=False, max_tokens=tokens, temperature=0)


def fit_summary(summary: str, size: int) -> str:
    """One line. The first sentence says what it is all about, so the oldest after it go first."""
    first, *rest = SENTENCE_END.split(" ".join(mask_secrets(summary).split()))
    while rest and byte_size(" ".join([first, *rest])) > size:
        del rest[0]
    return first_bytes(" ".join([first, *rest]), size)


def _line(item: Item, calls: bool) -> str | None:
    match item.content:
        case PromptEntry(text):
            return f"Person: {text}"
        case ReplyEntry(text, cuts):
            return f"Assistant: {text[: cuts[0].start] if cuts else text}"
        case NoticeEntry(text):
            return f"Note: {text}"
        case ToolUse(call) if calls:
            return f"Assistant used {shorten(f'{call.name} {call.arguments}', _CALL_CHARACTERS)}"
        case CommandEntry(result) if calls:
            return f"The person ran {shorten(result.command, _CALL_CHARACTERS)}"
    return None


def _cap(sizes: list[int], room: int) -> int:
    """The longest that each may be, for all to fit."""
    for index, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - index)):
            return share
        room -= size
    return max(sizes, default=0)


def _ends(line: str, size: int) -> str:
    if byte_size(line) <= size:
        return line
    half = size // 2 - 3
    return f"{first_bytes(line, half)} … {first_bytes(line[::-1], half)[::-1]}"


@frozen
class FoundFact:
    name: str
    value: str
    subject: str


@frozen
class FoundFacts:
    facts: tuple[FoundFact, ...]


def statements_in(items: Iterable[Item]) -> list[str]:
    """The person's sentences that neither ask nor order. A long prompt is mostly pasted, so it must speak of them."""
    found = []
    for item in items:
        if isinstance(item.content, PromptEntry):
            text = _PASTED.sub("", item.content.text)
            for sentence in SENTENCE_END.split(text):
                is_own = len(text) <= _TYPED_CHARACTERS or _OWN.search(sentence)
                if is_own and len(sentence.split()) > 2 and "?" not in sentence[-2:] and not _REQUEST.match(sentence):
                    found.append(shorten(sentence.strip(), _STATEMENT_CHARACTERS))
    return list(dict.fromkeys(found))


def batches(items: Iterable[Item]) -> list[list[Item]]:
    """Whole turns, in as few groups as let each statement have a fact. The last group takes whatever is left."""
    groups: list[list[Item]] = [[]]
    stated = 0
    for _, grouped in groupby(items, key=lambda item: item.turn):
        turn = list(grouped)
        count = len(statements_in(turn))
        if stated and stated + count > _MOST_FACTS and len(groups) < _MOST_BATCHES:
            groups.append([])
            stated = 0
        groups[-1] += turn
        stated += count
    return groups


def request_for(items: Sequence[Item], kinds: Kinds, books: Books, window: int) -> ModelRequest:
    words, kinds, statements = wording().distilling, for_model(kinds), statements_in(items)[-_MOST_FACTS:]
    example, names = words["example"], list(_subjects_by_name(kinds, books))[-_KNOWN_NAMES:]
    messages = (
        _question("", example["known"], example["statements"]),
        Assistant(json.dumps({"facts": example["facts"]})),
        _question(retold(items, window, calls=False), names, statements),
    )
    system = words["system"].format(kinds="\n".join(f"- {kind.name}: {kind.description}" for kind in kinds.values()))
    schema = _schema(kinds, len(statements))
    return ModelRequest(system, messages, schema=schema, max_tokens=min(_MOST_TOKENS, window // 4), examples=2)


def claims_from(notes: FoundFacts, items: Sequence[Item], kinds: Kinds, books: Books, session: str) -> Iterator[Claim]:
    """A value is believed only if it can be found in the turns, and the entry that has it becomes its source."""
    kinds = for_model(kinds)
    subjects = _subjects_by_name(kinds, books)
    for found in notes.facts[:_MOST_FACTS]:
        # A small model files one name under several subjects, and would never replace its old value.
        kind = kinds.get(subjects.get(folded(found.name), found.subject))
        if kind and kind.normaliser == "single" and folded(found.name) not in ("", kind.name, f"current {kind.name}"):
            kind = kinds.get("entity")
        if kind and (source := _source_of(found.value, items)):
            if folded(found.name) in subjects and _is_misfiled(found, notes, source):
                continue
            name, value = shorten(found.name, _NAME_CHARACTERS), shorten(mask_secrets(found.value), _VALUE_CHARACTERS)
            event = source.content.event if isinstance(source.content, PromptEntry) else None
            speaker = PERSON_SAID if isinstance(source.content, PromptEntry) else "it replied"
            claim = evolve(
                claim_of(kind, mask_secrets(name), value, "model", "distilled"),
                detail=f"{speaker}, turn {source.turn}",
                entries=(source.id,),
                audit=(AuditReference(session, event, source.turn),) if event else (),
                turn=source.turn,
            )
            if not _is_outdated(claim, books):
                yield claim


def _is_misfiled(found: FoundFact, notes: FoundFacts, source: Item) -> bool:
    """A small model fills its list with names in use, and gives them any value at hand.

    A name that the source does not speak of is believed only for a statement that no other name fits.
    """
    said = (
        set(_WORD.findall(source.content.text.casefold()))
        if isinstance(source.content, PromptEntry | ReplyEntry)
        else set()
    )
    fitting = [
        each for each in notes.facts if said & set(folded(each.name).split()) and _source_of(each.value, [source])
    ]
    return found not in fitting and bool(fitting or not statements_in([source]))


def _is_outdated(claim: Claim, books: Books) -> bool:
    """The turns being distilled are old, and the model may have noted a newer value since."""
    noted = (fact for fact in books.thread.current if fact.source == "model" and fact.topic == claim.topic)
    return any((fact.turn or 0) > (claim.turn or 0) for fact in noted)


def _subjects_by_name(kinds: Kinds, books: Books) -> dict[str, str]:
    return {name: subject for subject, name in books.standings if subject in kinds and name}


def _question(turns: str, names: list[str], statements: list[str]) -> User:
    parts = {
        "conversation": turns,
        "known": ", ".join(shorten(name, _NAME_CHARACTERS) for name in names),
        "stated": "\n".join(f"- {statement}" for statement in statements),
    }
    return User("\n\n".join(wording().distilling[part].format(text) for part, text in parts.items() if text))


def _schema(kinds: Kinds, least: int) -> Json:
    fact = record_of(
        name=words_up_to(_NAME_CHARACTERS),
        value=words_up_to(_VALUE_CHARACTERS),
        subject={"type": "string", "enum": list(kinds)},
    )
    most = min(least + 2, _MOST_FACTS)
    return record_of(facts={"type": "array", "items": fact, "minItems": least, "maxItems": most})


def _source_of(value: str, items: Sequence[Item]) -> Item | None:
    """The latest prompt that has most of the value's words and all its numbers, or else the latest such reply."""
    words = set(_WORD.findall(value.casefold()))
    numbers = {word for word in words if any(map(str.isdigit, word))}
    for speaker in (PromptEntry, ReplyEntry):
        for item in reversed(items):
            if isinstance(item.content, speaker):
                shared = words.intersection(_WORD.findall(item.content.text.casefold()))
                if numbers <= shared and 2 * len(shared) > len(words):
                    return item
    return None
