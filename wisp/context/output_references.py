"""What stands for a result once the model has seen it, and for a reply's copy of one. Pure."""

import re
from collections.abc import Iterable, Iterator

from attrs import frozen

from wisp.base.text import byte_size, counted, first_bytes, shorten
from wisp.journal.calls import ToolUse
from wisp.journal.entries import CommandEntry, Cut, ReplyEntry
from wisp.journal.record import Item
from wisp.journal.results import FilePage, Result

_REFERENCE_BYTES = 640
_ARGUMENT_CHARACTERS, _LINE_CHARACTERS = 200, 100
_WHOLE_TYPED_BYTES = 320

_LEAST_WORDS = 24
_LINE_NUMBER = re.compile(r"\s*\d+(?:\t|[:|] ?|$)")
_RULE = re.compile(r"[\s|:+-]*")


def reference(item: Item, use: ToolUse, *, recalls: bool, repeatable: bool) -> str:
    """The result itself, if it is no longer than its reference would be."""
    result, size, lines = use.result, byte_size(use.text), use.text.count("\n") + 1
    hint = _recall(item.id) if recalls else "call it again if you need it" if repeatable else "do not run it again"
    status = "failed" if not use.was_done else "ok" if use.exit_status is None else f"exit status {use.exit_status}"
    rows = [
        f"[output of entry {item.id} not repeated: {shorten(use.call.name, 40)} at {item.time.astimezone():%H:%M:%S}, "
        f"{status}, {lines} lines, {size} bytes; {hint}]",
        f"arguments: {shorten(' '.join(use.call.arguments.split()), _ARGUMENT_CHARACTERS)}",
        *_ends(result),
    ]
    paging = ""
    if isinstance(result, FilePage) and result.next_offset:
        paging = f"\npaging: more from offset {result.next_offset}"
    text = first_bytes("\n".join(rows), _REFERENCE_BYTES - len(paging)) + paging
    return text if byte_size(text) < size else use.text


def told_of(typed: CommandEntry, entry: int, *, recalls: bool) -> str:
    """What the model is told of a command that the person ran."""
    ending = "they stopped it" if typed.stopped else f"exit status {typed.result.exit_status}"
    opening = (
        f"[the person ran `{shorten(typed.result.command, _ARGUMENT_CHARACTERS)}` themselves in {typed.directory}; "
        f"you did not. Entry {entry}: {ending}, {counted(typed.lines, 'line')} of output"
    )
    if byte_size(typed.text) <= _WHOLE_TYPED_BYTES:
        return f"{opening}]\n{typed.text}".rstrip()
    hint = _recall(entry) if recalls else "it is not repeated, and is not to be run again"
    return "\n".join([f"{opening}; {hint}]", *_ends(typed.result)])


def _recall(entry: int) -> str:
    return f'to see it: memory "recall entry {entry}"'


def _ends(result: Result) -> list[str]:
    lines = result.body.split("\n")
    if isinstance(result, FilePage):
        lines = [f"{number}\t{line}" for number, line in enumerate(lines, result.offset)]
    first, last = (next(filter(None, map(str.strip, order)), "") for order in (lines, reversed(lines)))
    ends = {"first line": first, "last line": last if last != first else ""}
    return [f"{label}: {shorten(line, _LINE_CHARACTERS)}" for label, line in ends.items() if line]


@frozen
class _Block:
    """A fence or a paragraph. `text` is its plain form."""

    start: int
    end: int
    text: str


def find_copies(reply: str, turn: Iterable[Item]) -> tuple[Cut, ...]:
    outputs = [
        (item.id, item.content.call.name, "\n" + _plain(item.content.text))
        for item in turn
        if isinstance(item.content, ToolUse)
    ]
    cuts = []
    blocks = [block for block in _blocks(reply) if block.text] if outputs else []
    at = 0
    while at < len(blocks):
        runs = ((_run(blocks, at, output), entry, tool) for entry, tool, output in outputs)
        run, entry, tool = max(runs, key=lambda found: len(found[0]))
        if sum(len(block.text.split()) for block in run) >= _LEAST_WORDS:
            cuts.append(Cut(run[0].start, run[-1].end, entry, tool))
        at += len(run) or 1
    return tuple(cuts)


def without_copies(reply: ReplyEntry) -> str:
    text = reply.text
    for cut in reversed(reply.cuts):
        text = f"{text[: cut.start]}(showed the person the {cut.tool} output, entry {cut.entry}){text[cut.end :]}"
    return text


def _run(blocks: list[_Block], first: int, output: str) -> list[_Block]:
    """The blocks from `first` on that are consecutive lines of the output."""
    text, end = "\n", first
    while end < len(blocks) and (text := text + blocks[end].text) in output:
        end += 1
    return blocks[first:end]


def _blocks(reply: str) -> Iterator[_Block]:
    start = end = 0
    fenced = False
    for line in [*reply.splitlines(keepends=True), ""]:
        is_fence = line.lstrip().startswith("```")
        if not line or (is_fence if fenced else is_fence or not line.strip()):
            text = reply[start : end + len(line) if fenced else end].rstrip()
            yield _Block(start, start + len(text), _plain(text))
            fenced = is_fence and not fenced
            start = end if fenced else end + len(line)
        end += len(line)


def _plain(text: str) -> str:
    """Each line that says something, with no line number, table markup or spacing, and a line break after it."""
    lines = (line[number.end() :] if (number := _LINE_NUMBER.match(line)) else line for line in text.splitlines())
    said = (line for line in lines if not _RULE.fullmatch(line) and not line.lstrip().startswith("```"))
    return "".join(" ".join(line.replace("|", " ").split()) + "\n" for line in said)
