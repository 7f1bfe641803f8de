"""Reading a request to `memory`, which a small model writes loosely, and gathering what it names."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from attrs import frozen

from wisp.context.blocks import origin_of
from wisp.context.outputs import OutputStore
from wisp.context.views import label_of
from wisp.facts.book import Books
from wisp.facts.fact import TASK, Fact, Topic
from wisp.journal.calls import ToolUse
from wisp.journal.entries import CommandEntry, NoticeEntry, PromptEntry, ReplyEntry
from wisp.journal.record import Item, Record

Action = Literal["recall", "summarise", "condense", "note", "task"]
Kind = Literal["entry", "turn", "task", "summary", "fact", "output"]

_VERBS: dict[str, Action] = {
    "recall": "recall",
    "summarise": "summarise",
    "summarize": "summarise",
    "condense": "condense",
    "note": "note",
    "remember": "note",
    TASK: "task",
}
_TARGETS: tuple[tuple[Kind, str], ...] = (
    ("output", r"output ([0-9a-f]{8})"),
    ("entry", r"(?:entry |output (?:of entry )?)?#?(\d{1,9})"),
    ("turn", r"turn (\d{1,9})"),
    ("task", r"(?:the )?task()"),
    ("summary", r"(?:the )?summary()"),
    ("fact", r"(?:facts? |facts?$)?(.*)"),
)
_PAGE = re.compile(r",? from line (\d{1,9})$", re.IGNORECASE)
_FILTER = re.compile(
    r",? (?:matching (?P<pattern>.+)|lines? (?P<first>\d{1,9})(?: ?- ?(?P<last>\d{1,9}))?"
    r"|head (?P<head>\d{1,9})|tail (?P<tail>\d{1,9}))$",
    re.IGNORECASE,
)
_NOTE = re.compile(r"(\w+):? ?([^=]*)=(.*)|(\w+) ?([^:]*):(.*)")

_MOST_TOPICS = 4


@frozen
class Target:
    kind: Kind
    key: str


@frozen
class LineFilter:
    """`text` is how it was asked for. `lines` is a slice of all the lines."""

    text: str = ""
    pattern: str | None = None
    lines: tuple[int | None, int | None] = (None, None)


@frozen
class Recall:
    """`text` asks for the same again, from its first page."""

    text: str
    target: Target
    filter: LineFilter
    from_line: int


def verb_of(request: str) -> tuple[Action, str]:
    """The action and what follows it. With no verb it is a recall, and so is `task` alone."""
    request = " ".join(request.split())
    word, _, rest = request.partition(" ")
    action = _VERBS.get(word.lower().rstrip(":"))
    if action is None or (action == "task" and (not rest or _PAGE.fullmatch(f" {rest}"))):
        return "recall", request
    return action, rest


def target_of(text: str) -> Target:
    """Anything that is nothing else is taken for the words of a fact."""
    plain = text.strip(" .\"'").lower()
    return next(Target(kind, found[1]) for kind, pattern in _TARGETS if (found := re.fullmatch(pattern, plain)))


def recall_of(text: str) -> Recall:
    page = _PAGE.search(text)
    text = text[: page.start()] if page else text
    found = _FILTER.search(text)
    target = target_of(text[: found.start()] if found else text)
    return Recall(f"recall {text}", target, _filter_of(found) if found else LineFilter(), int(page[1]) if page else 1)


def note_of(text: str) -> tuple[str, str, str] | None:
    """The subject, the name and the value."""
    if found := _NOTE.fullmatch(text):
        subject, name, value = (part.strip() for part in found.groups() if part is not None)
        return (subject, name, value) if value else None
    return None


def _filter_of(found: re.Match[str]) -> LineFilter:
    text = found[0].lstrip(", ")
    if pattern := found["pattern"]:
        is_quoted = len(pattern) > 2 and pattern[0] == pattern[-1] and pattern[0] in "\"'`"
        return LineFilter(text, pattern[1:-1] if is_quoted else pattern)
    if found["first"]:
        return LineFilter(text, lines=(max(0, int(found["first"]) - 1), int(found["last"] or found["first"])))
    if tail := int(found["tail"] or 0):
        return LineFilter(text, lines=(-tail, None))
    return LineFilter(text, lines=(0, int(found["head"] or 0)))


@frozen
class Material:
    """`title` says what it is, and the other fields where it came from."""

    title: str
    text: str
    entries: tuple[int, ...] = ()
    facts: tuple[str, ...] = ()
    summaries: tuple[int, ...] = ()
    events: tuple[str, ...] = ()


@frozen
class Recallable:
    """`folders` hold the conversation's whole outputs."""

    record: Record
    books: Books
    folders: tuple[Path, ...]

    def gather(self, target: Target) -> Material | None:
        match target.kind:
            case "entry":
                item = self.record.entry(int(target.key))
                return self._entry(item) if item else None
            case "turn":
                return self._turn(int(target.key))
            case "output":
                text = self._stored(target.key)
                return None if text is None else Material(f"output {target.key}", text)
            case "summary":
                return self._summaries()
            case "task":
                return self._task()
            case "fact":
                return self._facts(target.key)

    def _entry(self, item: Item) -> Material | None:
        title = f"entry {item.id}, turn {item.turn}: {label_of(item)}"
        event: str | None = None
        match item.content:
            case ToolUse(call, event=event) as use:
                title, text = f"{title} {call.name} {call.arguments}", self._stored(use.stored) or use.text
            case CommandEntry(result, event=event) as typed:
                title, text = f"{title} {result.command}", self._stored(typed.stored) or typed.text
            case PromptEntry(text, event):
                pass
            case ReplyEntry(text) | NoticeEntry(text):
                pass
            case _:
                return None  # Thinking is never sent back.
        return Material(title, text, (item.id,), events=(event,) if event else ())

    def _turn(self, turn: int) -> Material | None:
        parts = list(filter(None, map(self._entry, self.record.between(turn, turn))))
        text = "\n".join(f"[{part.title}]\n{part.text}" for part in parts)
        events = tuple(event for part in parts for event in part.events)
        return (
            Material(f"turn {turn}", text, tuple(part.entries[0] for part in parts), events=events) if parts else None
        )

    def _summaries(self) -> Material | None:
        versions = self.record.summaries[::-1]
        text = "\n".join(f"version {each.version}, turns 1-{each.covered}: {each.text}" for each in versions)
        return (
            Material("the summary, newest first", text, summaries=tuple(s.version for s in versions)) if text else None
        )

    def _task(self) -> Material:
        versions = self.books.history((TASK, ""))
        prompts = ((item.id, item.content.text) for item in self.record.items if isinstance(item.content, PromptEntry))
        entry, prompt = next(prompts)
        text = f"{_history(versions) or 'No task has been set.'}\nThe first prompt, entry {entry}: {prompt}"
        return Material("the task", text, (entry,), tuple(fact.id for fact in versions))

    def _facts(self, words: str) -> Material | None:
        versions = [fact for topic in self._topics(words) for fact in self.books.history(topic)]
        text = _history(versions)
        return (
            Material("facts, oldest version first", text, facts=tuple(fact.id for fact in versions)) if text else None
        )

    def _topics(self, words: str) -> list[Topic]:
        if fact := self.books.find(words):
            return [fact.topic]
        said = {
            topic: f"{each.winner.label} {each.winner.value}".casefold() for topic, each in self.books.standings.items()
        }
        scores = {topic: sum(word in text for word in words.split()) for topic, text in said.items()}
        best = max(scores.values(), default=0)
        return [topic for topic, score in scores.items() if score == best and (best or not words)][-_MOST_TOPICS:]

    def _stored(self, output: str | None) -> str | None:
        found = (OutputStore(folder).read(output) for folder in self.folders) if output else iter(())
        return next((text for _, text in filter(None, found)), None)


def _history(versions: Iterable[Fact]) -> str:
    """What the person deleted is history for the person alone."""
    return "\n".join(
        f"{fact.id} {fact.label}: {fact.value} — {fact.state}, from {origin_of(fact)}"
        for fact in versions
        if fact.state != "deleted"
    )
