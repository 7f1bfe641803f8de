"""Show a person what a request carries, as Markdown, and save that to files."""

import logging
from datetime import datetime
from pathlib import Path

from attrs import frozen

from wisp.base.filesystem import private_folder, write_atomically
from wisp.base.text import counted, encode, shorten
from wisp.base.wire import write_json
from wisp.context.composer import Composer, carried, text_of, tokens_in
from wisp.journal.calls import ToolUse
from wisp.journal.entries import PromptEntry, ReplyEntry, RequestFrame
from wisp.journal.record import Item, Record

logger = logging.getLogger("wisp.agent")

_PROMPT_CHARACTERS = 60
_SCANNED_CHARACTERS = 400
_LABELS = {
    "prompt": "prompt",
    "reply": "reply",
    "command": "the person's command",
    "notice": "wisp's note",
    "thinking": "thinking",
}


@frozen
class Section:
    """A part of a request. `entry` is its number in the record, if it is there."""

    label: str
    text: str
    entry: int | None = None
    turn: int | None = None


@frozen
class Changed:
    """What has changed since the turn before: turns dropped, copies cut, and outputs that became references."""

    condensed: int
    cut: int
    referenced: int


@frozen
class TurnRow:
    """One row of the table of turns."""

    turn: int
    time: datetime
    prompt: str
    tokens: int
    changed: Changed


def label_of(item: Item) -> str:
    return "tool call" if isinstance(item.content, ToolUse) else _LABELS[item.content.kind]


def sections(composer: Composer, record: Record, frame: RequestFrame) -> list[Section]:
    """Return the parts of a request that are not empty, in the order in which the model reads them."""
    tools = ", ".join(tool.name for tool in composer.offered(frame))
    parts = [Section("instructions", composer.instructions), Section("tools", tools), Section("earlier", frame.earlier)]
    for item in carried(record, frame):
        if item.turn == frame.turn and isinstance(item.content, PromptEntry):
            parts.append(Section("now", frame.now))
        text = "\n".join(text_of(message) for message in composer.as_sent(item, frame))
        parts.append(Section(label_of(item), text, item.id, item.turn))
    if frame.turn > record.turns:  # The next request has no prompt yet.
        parts.append(Section("now", frame.now))
    return [part for part in parts if part.text]


def context_markdown(composer: Composer, record: Record, frame: RequestFrame) -> str:
    """Return the whole of a request, with a heading for each part."""
    title = "the next request" if frame.turn > record.turns else f"turn {frame.turn}"
    dropped = f"; {counted(frame.first_turn - 1, 'turn')} dropped" if frame.first_turn > 1 else ""
    rows = [f"# The context of {title}", f"About {composer.tokens(record, frame):,} tokens{dropped}."]
    for part in sections(composer, record, frame):
        heading = part.label.capitalize()
        if part.entry:
            heading = f"Entry {part.entry}, turn {part.turn}: {part.label}"
        rows += [f"## {heading}", _fenced(part.text)]
    return "\n\n".join(rows) + "\n"


def turn_row(composer: Composer, record: Record, turn: int) -> TurnRow:
    frame = record.frame_of(turn)
    cut = referenced = 0
    for item in record.items_of(turn - 1):
        if isinstance(item.content, ReplyEntry):
            cut += len(item.content.cuts)
        elif isinstance(item.content, ToolUse) and composer.reference(item, item.content) != item.content.text:
            referenced += 1
    changed = Changed(frame.first_turn - record.frame_of(turn - 1).first_turn, cut, referenced)
    started = next(item.time for item in record.items_of(turn) if isinstance(item.content, PromptEntry))
    prompt = " ".join(record.prompt_of(turn)[:_SCANNED_CHARACTERS].split())
    tokens = sum(tokens_in(part.text) for part in sections(composer, record, frame))
    return TurnRow(turn, started, shorten(prompt, _PROMPT_CHARACTERS), tokens, changed)


def turns_markdown(composer: Composer, record: Record) -> str:
    """Return a table of the turns, with the size of each one's request and what changed in it."""
    if not record.turns:
        return "There are no turns yet.\n"
    rows = ["| Turn | Time | Tokens | Changed | Prompt |", "| --- | --- | --- | --- | --- |"]
    for turn in range(1, record.turns + 1):
        row = turn_row(composer, record, turn)
        counts = {"dropped": row.changed.condensed, "cut": row.changed.cut, "referenced": row.changed.referenced}
        changed = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
        prompt = row.prompt.replace("|", "\\|")
        rows.append(f"| {turn} | {row.time.astimezone():%H:%M:%S} | {row.tokens:,} | {changed} | {prompt} |")
    return "\n".join(rows) + "\n"


def summary_markdown(record: Record, *, every_version: bool) -> str:
    """Return the running summary, or every version of it that is kept."""
    summaries = record.summaries if every_version else record.summaries[-1:]
    parts = [
        f"## Summary {summary.version}: turns 1-{summary.covered}, by {summary.model}\n\n{summary.text}\n"
        for summary in summaries
    ]
    return "\n".join(parts) or "There is no summary yet. One is written once three turns have been dropped.\n"


def _fenced(text: str) -> str:
    fence = "```"
    while fence in text:
        fence += fence
    return f"{fence}\n{text}\n{fence}"


def save(folder: Path, name: str, composer: Composer, record: Record, frame: RequestFrame) -> Path:
    """Write a context as `name.md` and `name.json`, and return the first. It blocks."""
    path = private_folder(folder) / f"{name}.md"
    write_atomically(path, encode(context_markdown(composer, record, frame)))
    write_json(folder / f"{name}.json", sections(composer, record, frame))
    return path


def save_pair(
    folder: Path, name: str, composer: Composer, before: tuple[Record, RequestFrame], after: tuple[Record, RequestFrame]
) -> tuple[str | None, str | None]:
    """Save the contexts around a condensing, and return their paths. A failure is only logged. It blocks."""
    try:
        first = save(folder, f"{name}-before", composer, *before)
        second = save(folder, f"{name}-after", composer, *after)
    except OSError as error:
        logger.error("the context could not be saved: %s", error)
        return None, None
    return str(first), str(second)
