"""What a request needs, as far as its words can tell: which tools, which facts, and whether it is a new task. Pure."""

import re
from collections.abc import Iterable, Sequence

from wisp.base.text import shorten
from wisp.base.wire import Json
from wisp.context.blocks import line_of
from wisp.context.side_calls import wording
from wisp.facts.book import Books, TopicView
from wisp.facts.fact import PERSONS_RANK, TASK, Fact
from wisp.models.protocol import ModelRequest, ToolSpec, User
from wisp.models.schemas import record_of, words_up_to

_ALWAYS = frozenset({"run_command", "memory"})
_SHORT_WORDS, _FOLLOW_UP_WORDS = 3, 12
_REQUEST_CHARACTERS, _MOST_TOKENS = 1500, 256
_NAMED_FACTS, _REPEATED_FACTS = 30, 4

_DOMAINS = {
    "current_date": r"date|time|today|tomorrow|yesterday|clock|weekday",
    "read_file": r"read|open|files?|readme|[\w-]+\.[a-z]{1,4}",
    "edit_file": r"edit|write|append|replace|rename|fix|create|insert",
    "run_command": r"run|execute|commands?|shell|git|build|tests?",
    "inspect": r"config\w*|audit|approvals?|settings?",
    "notify": r"notif\w+|alert|remind",
    "system_info": r"ports?|disk|space|process(?:es)?|battery|cpu|ram|network|uptime",
    "models": r"models?|pull|download",
    "ask": r"ask me",
}
_CONNECTIVE = re.compile(r"\W*(?:and|also|then|now|next|but|so|ok|okay|again|what about|how about)\b", re.IGNORECASE)
_BACK_REFERENCE = re.compile(r"\b(?:it|that|this|them|those|these|again|same|there)\b", re.IGNORECASE)
_NEW_TASK = re.compile(
    r"\b(?:(?:new|next|another|different) (?:task|job|goal)|(?:task|goal) is|let['’]?s|instead|switch to|move on"
    r"|(?:i|we) (?:want|need|would like) to|help me)\b",
    re.IGNORECASE,
)
_WORD = re.compile(r"\b(?!(?:the|and|for|are|was|you|not)\b)\w{3,}")


def catalogue(tools: Iterable[ToolSpec]) -> str:
    return "\n".join(f"- {tool.name}: {tool.description.partition('. ')[0].rstrip('.')}" for tool in tools)


def tools_named(prompt: str, allowed: Iterable[str]) -> set[str]:
    """The tools whose name or domain is in the request."""
    patterns = {name: "|".join(filter(None, [re.escape(name), _DOMAINS.get(name)])) for name in allowed}
    return {
        name for name, pattern in patterns.items() if re.search(rf"\b(?:{pattern})\b", _start(prompt), re.IGNORECASE)
    }


def with_companions(chosen: Iterable[str], allowed: Sequence[str]) -> tuple[str, ...]:
    """`chosen` with the tools that always come along, in the thread's order, and none that it does not have."""
    wanted = {*chosen, *_ALWAYS}
    return tuple(name for name in allowed if name in wanted or (name == "read_file" and "edit_file" in wanted))


def tools_are_settled(prompt: str, allowed: Sequence[str], previous: Sequence[str]) -> bool:
    nothing_to_choose = set(allowed) <= _ALWAYS
    continues = bool(previous) and _is_follow_up(prompt)
    return nothing_to_choose or continues or _is_short(prompt) or bool(tools_named(prompt, allowed))


def task_is_settled(prompt: str, task: Fact | None, *, only_if_restated: bool) -> bool:
    if _is_short(prompt) or (task and task.rank == PERSONS_RANK):
        return True
    return task is not None and (_is_follow_up(prompt) or (only_if_restated and not _NEW_TASK.search(_start(prompt))))


def relevant_facts(prompt: str, books: Books, picked: Sequence[str]) -> list[TopicView]:
    """The model's picks, then those that share the most words with the request."""
    words = set(_WORD.findall(_start(prompt).casefold()))
    scored = [((each.winner.id in picked, len(words & each.winner.words)), each) for each in _candidates(books)]
    scored.sort(key=lambda pair: pair[0], reverse=True)
    return [each for score, each in scored[:_REPEATED_FACTS] if any(score)]


def reminders(prompt: str, books: Books) -> tuple[str, ...]:
    """What dropped turns said that bears on the request. Left far above it, a small model denies having been told."""
    return tuple(line_of(each) for each in relevant_facts(prompt, books, ()) if each.winner.method == "distilled")


def request_for(prompt: str, tools: Sequence[ToolSpec], books: Books, previous: Sequence[str]) -> ModelRequest:
    facts = [standing.winner for standing in _candidates(books)[-_NAMED_FACTS:]]
    words = wording().assessing
    question = words["request"].format(
        task=shorten(books.task.value, 300) if books.task else "none",
        facts="; ".join(f"{fact.id} {shorten(fact.label, 60)}" for fact in facts) or "none",
        previous=", ".join(previous) or "none",
        request=_start(prompt),
    )
    schema = record_of(
        intent=words_up_to(80),
        tools=_some_of([tool.name for tool in tools], 6),
        task=words_up_to(160),
        objective=words_up_to(120),
        facts=_some_of([fact.id for fact in facts], 5),
    )
    system = words["system"].format(catalogue=catalogue(tools))
    return ModelRequest(system, (User(question),), schema=schema, max_tokens=_MOST_TOKENS)


def _some_of(choices: list[str], most: int) -> Json:
    items = {"type": "string", "enum": choices} if choices else {"type": "string"}
    return {"type": "array", "items": items, "maxItems": min(most, len(choices))}


def _candidates(books: Books) -> list[TopicView]:
    """The task and the session's facts stand just before the request anyway."""
    standings = (each for each in books.standings.values() if each.winner.identity.subject != TASK)
    return [each for each in standings if each.winner.identity.scope != "session"]


def _start(prompt: str) -> str:
    return prompt[:_REQUEST_CHARACTERS]


def _is_short(prompt: str) -> bool:
    return len(_start(prompt).split()) <= _SHORT_WORDS


def _is_follow_up(prompt: str) -> bool:
    is_brief = len(_start(prompt).split()) <= _FOLLOW_UP_WORDS
    return bool(_CONNECTIVE.match(prompt) or (is_brief and _BACK_REFERENCE.search(_start(prompt))))
