"""Rules that tell from a prompt's words which tools and facts it needs, and whether it sets a new task."""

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
_SHORT_WORDS = 3
_FOLLOW_UP_WORDS = 12
_REQUEST_CHARACTERS = 1500  # Only so much of a prompt is read.
_MOST_TOKENS = 256
_NAMED_FACTS = 30  # How many the model may pick from.
_REPEATED_FACTS = 4

# Words that suggest each tool.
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
    """Return a list of the tools, with the first sentence of each one's description."""
    return "\n".join(f"- {tool.name}: {tool.description.partition('. ')[0].rstrip('.')}" for tool in tools)


def tools_named(prompt: str, allowed: Iterable[str]) -> set[str]:
    """Return the tools that the prompt names, or suggests by a word of their domain."""
    named = set()
    for name in allowed:
        pattern = re.escape(name)
        if name in _DOMAINS:
            pattern += f"|{_DOMAINS[name]}"
        if re.search(rf"\b(?:{pattern})\b", _start(prompt), re.IGNORECASE):
            named.add(name)
    return named


def with_companions(chosen: Iterable[str], allowed: Sequence[str]) -> tuple[str, ...]:
    """Return `chosen` and the tools that always come along, in the order of `allowed`, and none that it lacks."""
    wanted = {*chosen, *_ALWAYS}
    if "edit_file" in wanted:
        wanted.add("read_file")
    return tuple(name for name in allowed if name in wanted)


def tools_are_settled(prompt: str, allowed: Sequence[str], previous: Sequence[str]) -> bool:
    """Return whether the rules can choose the tools with no help from the model."""
    nothing_to_choose = set(allowed) <= _ALWAYS
    continues = bool(previous) and _is_follow_up(prompt)
    return nothing_to_choose or continues or _is_short(prompt) or bool(tools_named(prompt, allowed))


def task_is_settled(prompt: str, task: Fact | None, *, only_if_restated: bool) -> bool:
    """Return whether the prompt leaves the thread's task as it is, so that the model need not be asked."""
    if _is_short(prompt):
        return True
    if task is None:
        return False
    if task.rank == PERSONS_RANK or _is_follow_up(prompt):
        return True
    return only_if_restated and not _NEW_TASK.search(_start(prompt))


def relevant_facts(prompt: str, books: Books, picked: Sequence[str]) -> list[TopicView]:
    """Return a few facts to repeat: those that the model `picked`, then those that share most words with the prompt."""
    words = set(_WORD.findall(_start(prompt).casefold()))

    def score(topic: TopicView) -> tuple[bool, int]:
        return topic.winner.id in picked, len(words & topic.winner.words)

    best = sorted(_candidates(books), key=score, reverse=True)[:_REPEATED_FACTS]
    return [topic for topic in best if any(score(topic))]


def reminders(prompt: str, books: Books) -> tuple[str, ...]:
    """Return the facts from dropped turns that bear on the prompt. A small model overlooks those far above it."""
    return tuple(line_of(topic) for topic in relevant_facts(prompt, books, ()) if topic.winner.method == "distilled")


def request_for(prompt: str, tools: Sequence[ToolSpec], books: Books, previous: Sequence[str]) -> ModelRequest:
    """Return the question to the model, for a prompt that the rules cannot settle."""
    facts = [topic.winner for topic in _candidates(books)[-_NAMED_FACTS:]]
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
    """Return all but the task and the session's facts, which stand just ahead of the prompt anyway."""
    return [
        topic
        for topic in books.standings.values()
        if topic.winner.identity.subject != TASK and topic.winner.identity.scope != "session"
    ]


def _start(prompt: str) -> str:
    return prompt[:_REQUEST_CHARACTERS]


def _is_short(prompt: str) -> bool:
    return len(_start(prompt).split()) <= _SHORT_WORDS


def _is_follow_up(prompt: str) -> bool:
    is_brief = len(_start(prompt).split()) <= _FOLLOW_UP_WORDS
    return bool(_CONNECTIVE.match(prompt) or (is_brief and _BACK_REFERENCE.search(_start(prompt))))
