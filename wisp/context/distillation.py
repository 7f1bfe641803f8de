"""Ask the model for the facts in the turns that leave the context, and decide what to believe of its answer.

Shown a whole conversation, a small model finds nothing in it. So rules pick out what the person stated, and the schema
demands a fact for each statement.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from attrs import evolve, frozen

from wisp.base.text import shorten
from wisp.base.wire import Json
from wisp.config.context_settings import Kind
from wisp.context.blocks import PERSON_SAID, SENTENCE_END
from wisp.context.side_calls import wording
from wisp.context.summary import abridged
from wisp.facts.book import Books
from wisp.facts.fact import AuditReference, Claim, Kinds, claim_of, folded, for_model
from wisp.journal.entries import PromptEntry, ReplyEntry
from wisp.journal.record import Item
from wisp.models.protocol import Assistant, ModelRequest, User
from wisp.models.schemas import record_of, words_up_to
from wisp.privacy.redaction import mask_secrets

_MOST_FACTS = 12  # In one answer.
_MOST_BATCHES = 3
_MOST_TOKENS = 900
_KNOWN_NAMES = 30
_NAME_CHARACTERS = 60
_VALUE_CHARACTERS = 160
_STATEMENT_CHARACTERS = 240
_TYPED_CHARACTERS = 600  # A longer prompt is taken to be mostly pasted.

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


@frozen
class FoundFact:
    name: str
    value: str
    subject: str


@frozen
class FoundFacts:
    """The model's answer."""

    facts: tuple[FoundFact, ...]


def statements_in(items: Iterable[Item]) -> list[str]:
    """Return the person's sentences that neither ask nor order. In a long prompt, they must speak of the person."""
    found = []
    for item in items:
        if not isinstance(item.content, PromptEntry):
            continue
        text = _PASTED.sub("", item.content.text)
        for sentence in SENTENCE_END.split(text):
            is_own = len(text) <= _TYPED_CHARACTERS or _OWN.search(sentence)
            if is_own and _is_a_statement(sentence):
                found.append(shorten(sentence.strip(), _STATEMENT_CHARACTERS))
    return list(dict.fromkeys(found))


def _is_a_statement(sentence: str) -> bool:
    is_a_question = "?" in sentence[-2:]
    return len(sentence.split()) > 2 and not is_a_question and not _REQUEST.match(sentence)


def batches(items: Iterable[Item]) -> list[list[Item]]:
    """Group whole turns into as few batches as let each statement have a fact. The last takes whatever is left."""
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
    """Return the request for the facts in `items`, after one worked example."""
    words = wording().distilling
    example = words["example"]
    kinds = for_model(kinds)
    statements = statements_in(items)[-_MOST_FACTS:]
    names = list(_subjects_by_name(kinds, books))[-_KNOWN_NAMES:]
    messages = (
        _question("", example["known"], example["statements"]),
        Assistant(json.dumps({"facts": example["facts"]})),
        _question(abridged(items, window, with_calls=False), names, statements),
    )
    system = words["system"].format(kinds="\n".join(f"- {kind.name}: {kind.description}" for kind in kinds.values()))
    schema = _schema(kinds, len(statements))
    return ModelRequest(system, messages, schema=schema, max_tokens=min(_MOST_TOKENS, window // 4), examples=2)


def claims_from(answer: FoundFacts, items: Sequence[Item], kinds: Kinds, books: Books, session: str) -> Iterator[Claim]:
    """Yield a claim for each fact in the model's answer whose value can be found in the turns."""
    kinds = for_model(kinds)
    subjects = _subjects_by_name(kinds, books)
    for found in answer.facts[:_MOST_FACTS]:
        kind = _kind_of(found, kinds, subjects)
        source = _source_of(found.value, items)
        if kind is None or source is None:
            continue
        if folded(found.name) in subjects and _is_misfiled(found, answer, source):
            continue
        claim = _claim(found, kind, source, session)
        if not _is_outdated(claim, books):
            yield claim


def _kind_of(found: FoundFact, kinds: Kinds, subjects: dict[str, str]) -> Kind | None:
    name = folded(found.name)
    # A small model files one name under several subjects, and would then never replace its old value.
    kind = kinds.get(subjects.get(name, found.subject))
    # A subject that has only one value, such as the task, cannot hold a thing with a name of its own.
    if kind and kind.normaliser == "single" and name not in ("", kind.name, f"current {kind.name}"):
        return kinds.get("entity")
    return kind


def _claim(found: FoundFact, kind: Kind, source: Item, session: str) -> Claim:
    name = mask_secrets(shorten(found.name, _NAME_CHARACTERS))
    value = shorten(mask_secrets(found.value), _VALUE_CHARACTERS)
    speaker, event = "it replied", None
    if isinstance(source.content, PromptEntry):
        speaker, event = PERSON_SAID, source.content.event
    return evolve(
        claim_of(kind, name, value, "model", "distilled"),
        detail=f"{speaker}, turn {source.turn}",
        entries=(source.id,),
        audit=(AuditReference(session, event, source.turn),) if event else (),
        turn=source.turn,
    )


def _is_misfiled(found: FoundFact, answer: FoundFacts, source: Item) -> bool:
    """Return whether a value seems to be under the wrong name.

    A small model fills its list with the names in use, and gives them any value at hand. So a name that the source
    does not speak of is believed only for a statement that no other name fits.
    """
    assert isinstance(source.content, PromptEntry | ReplyEntry)
    said = set(_WORD.findall(source.content.text.casefold()))
    fitting = [
        fact for fact in answer.facts if said & set(folded(fact.name).split()) and _source_of(fact.value, [source])
    ]
    if fitting:
        return found not in fitting
    return not statements_in([source])


def _is_outdated(claim: Claim, books: Books) -> bool:
    """Return whether the model has noted a newer value since the turn that the claim comes from."""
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
    """Return the latest prompt that has most of the value's words and all its numbers, or else such a reply."""
    words = set(_WORD.findall(value.casefold()))
    numbers = {word for word in words if any(map(str.isdigit, word))}
    for speaker in (PromptEntry, ReplyEntry):
        for item in reversed(items):
            if isinstance(item.content, speaker):
                shared = words.intersection(_WORD.findall(item.content.text.casefold()))
                if numbers <= shared and 2 * len(shared) > len(words):
                    return item
    return None
