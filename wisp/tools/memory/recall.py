"""Parse a request to `memory`, which a small model writes loosely, and gather what it names."""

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
    ("fact", r"(?:facts? |facts?$)(.*)"),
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
    """What a request names, such as entry 3."""

    kind: Kind
    key: str


@frozen
class LineFilter:
    """Which lines are wanted: those that match `pattern`, or else the slice `lines`. `text` is how it was written."""

    text: str = ""
    pattern: str | None = None
    lines: tuple[int | None, int | None] = (None, None)


@frozen
class Recall:
    """A parsed request to recall. `text` is the request that asks for the same again, from its first page."""

    text: str
    target: Target
    filter: LineFilter
    from_line: int


def verb_of(request: str) -> tuple[Action, str]:
    """Split a request into its action and the rest. With no verb it is a recall, and so is `task` alone."""
    request = " ".join(request.split())
    word, _, rest = request.partition(" ")
    action = _VERBS.get(word.lower().rstrip(":"))
    if action is None or (action == "task" and (not rest or _PAGE.fullmatch(f" {rest}"))):
        return "recall", request
    return action, rest


def target_of(text: str) -> Target:
    """Parse what a request names. Text of no other form is taken for the words of a fact."""
    plain = text.strip(" .\"'").lower()
    for kind, pattern in _TARGETS:
        if found := re.fullmatch(pattern, plain):
            return Target(kind, found[1])
    return Target("fact", plain)


def recall_of(text: str) -> Recall:
    """Parse what follows `recall`: a target, then any filter, then any "from line N"."""
    from_line = 1
    if page := _PAGE.search(text):
        text, from_line = text[: page.start()], int(page[1])
    named, wanted = text, LineFilter()
    if found := _FILTER.search(text):
        named, wanted = text[: found.start()], _filter_of(found)
    return Recall(f"recall {text}", target_of(named), wanted, from_line)


def note_of(text: str) -> tuple[str, str, str] | None:
    """Parse `SUBJECT NAME = VALUE` into those three, or return `None`."""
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
    """What was recalled. `title` says what it is, and the other fields say where it came from."""

    title: str
    text: str
    entries: tuple[int, ...] = ()
    facts: tuple[str, ...] = ()
    summaries: tuple[int, ...] = ()
    events: tuple[str, ...] = ()


@frozen
class Recallable:
    """Everything that a thread can recall. `folders` hold its whole outputs."""

    record: Record
    books: Books
    folders: tuple[Path, ...]

    def gather(self, target: Target) -> Material | None:
        """Find what `target` names, or return `None` if nothing is kept under it."""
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
        if not parts:
            return None
        text = "\n".join(f"[{part.title}]\n{part.text}" for part in parts)
        events = tuple(event for part in parts for event in part.events)
        return Material(f"turn {turn}", text, tuple(part.entries[0] for part in parts), events=events)

    def _summaries(self) -> Material | None:
        versions = self.record.summaries[::-1]
        text = "\n".join(f"version {each.version}, turns 1-{each.covered}: {each.text}" for each in versions)
        if not text:
            return None
        return Material("the summary, newest first", text, summaries=tuple(each.version for each in versions))

    def _task(self) -> Material:
        versions = self.books.history((TASK, ""))
        prompts = ((item.id, item.content.text) for item in self.record.items if isinstance(item.content, PromptEntry))
        entry, prompt = next(prompts)
        text = f"{_history(versions) or 'No task has been set.'}\nThe first prompt, entry {entry}: {prompt}"
        return Material("the task", text, (entry,), tuple(fact.id for fact in versions))

    def _facts(self, words: str) -> Material | None:
        versions = [fact for topic in self._topics(words) for fact in self.books.history(topic)]
        text = _history(versions)
        if not text:
            return None
        return Material("facts, oldest version first", text, facts=tuple(fact.id for fact in versions))

    def _topics(self, words: str) -> list[Topic]:
        """Find the topic of the fact with this id, or else the topics that hold the most of these words."""
        if fact := self.books.find(words):
            return [fact.topic]
        said = {
            topic: f"{each.winner.label} {each.winner.value}".casefold() for topic, each in self.books.standings.items()
        }
        scores = {topic: sum(word in text for word in words.split()) for topic, text in said.items()}
        best = max(scores.values(), default=0)
        if words and not best:
            return []
        return [topic for topic, score in scores.items() if score == best][-_MOST_TOPICS:]

    def _stored(self, output: str | None) -> str | None:
        if not output:
            return None
        for folder in self.folders:
            if found := OutputStore(folder).read(output):
                _, text = found
                return text
        return None


def _history(versions: Iterable[Fact]) -> str:
    """List the versions of facts, without any that the person has deleted."""
    return "\n".join(
        f"{fact.id} {fact.label}: {fact.value} — {fact.state}, from {origin_of(fact)}"
        for fact in versions
        if fact.state != "deleted"
    )
