"""Short references that stand for an output once the model has seen it, and for a reply's copy of an output."""

import re
from collections.abc import Iterable, Iterator

from attrs import frozen

from wisp.base.text import byte_size, counted, first_bytes, shorten
from wisp.journal.calls import ToolUse
from wisp.journal.entries import CommandEntry, Cut, ReplyEntry
from wisp.journal.record import Item
from wisp.journal.results import FilePage, Result
from wisp.workspace.definitions import is_a_fence

_REFERENCE_BYTES = 640
_LONGEST_TOOL_NAME = 40
_LONGEST_ARGUMENTS = 200
_LONGEST_LINE = 100
_WHOLE_TYPED_BYTES = 320  # A typed command's output up to this size is sent whole.

_SHORTEST_COPY_WORDS = 24
_LINE_NUMBER = re.compile(r"^\s*\d+(?:\t|[:|] ?|$)")
_RULE = re.compile(r"[\s|:+-]*")


def reference(item: Item, use: ToolUse, *, can_recall: bool, is_repeatable: bool) -> str:
    """Return a few lines that stand for a result, or the result itself if it is no longer than they would be."""
    if can_recall:
        hint = _recall_hint(item.id)
    elif is_repeatable:
        hint = "call it again if you need it"
    else:
        hint = "do not run it again"
    size, line_count = byte_size(use.text), use.text.count("\n") + 1
    call = f"{shorten(use.call.name, _LONGEST_TOOL_NAME)} at {item.time.astimezone():%H:%M:%S}"
    rows = [
        f"[output of entry {item.id} not repeated: {call}, {_status(use)}, {line_count} lines, {size} bytes; {hint}]",
        f"arguments: {shorten(' '.join(use.call.arguments.split()), _LONGEST_ARGUMENTS)}",
        *_first_and_last_lines(use.result),
    ]
    paging = ""
    if isinstance(use.result, FilePage) and use.result.next_offset:
        paging = f"\npaging: more from offset {use.result.next_offset}"
    text = first_bytes("\n".join(rows), _REFERENCE_BYTES - len(paging)) + paging
    return text if byte_size(text) < size else use.text


def describe_typed_command(typed: CommandEntry, entry: int, *, can_recall: bool) -> str:
    """Return what the model is told of a command that the person ran."""
    ending = "they stopped it" if typed.stopped else f"exit status {typed.result.exit_status}"
    opening = (
        f"[the person ran `{shorten(typed.result.command, _LONGEST_ARGUMENTS)}` themselves in {typed.directory}; "
        f"you did not. Entry {entry}: {ending}, {counted(typed.lines, 'line')} of output"
    )
    if byte_size(typed.text) <= _WHOLE_TYPED_BYTES:
        return f"{opening}]\n{typed.text}".rstrip()
    hint = _recall_hint(entry) if can_recall else "it is not repeated, and is not to be run again"
    return "\n".join([f"{opening}; {hint}]", *_first_and_last_lines(typed.result)])


def _status(use: ToolUse) -> str:
    if not use.was_done:
        return "failed"
    if use.exit_status is None:
        return "ok"
    return f"exit status {use.exit_status}"


def _recall_hint(entry: int) -> str:
    return f'to see it: memory "recall entry {entry}"'


def _first_and_last_lines(result: Result) -> list[str]:
    lines = result.body.split("\n")
    if isinstance(result, FilePage):
        lines = [f"{number}\t{line}" for number, line in enumerate(lines, result.offset)]
    lines = [line.strip() for line in lines if line.strip()]
    if not lines:
        return []
    rows = [f"first line: {shorten(lines[0], _LONGEST_LINE)}"]
    if lines[-1] != lines[0]:
        rows.append(f"last line: {shorten(lines[-1], _LONGEST_LINE)}")
    return rows


# Copies of an output in a reply.


@frozen
class _Block:
    """A code block or a paragraph of a reply. `text` is its plain form."""

    start: int
    end: int
    text: str


def find_copies(reply: str, turn: Iterable[Item]) -> tuple[Cut, ...]:
    """Return the long stretches of a reply that only copy an output of its turn."""
    outputs = [
        (item.id, item.content.call.name, "\n" + _plain(item.content.text))
        for item in turn
        if isinstance(item.content, ToolUse)
    ]
    if not outputs:
        return ()
    blocks = [block for block in _blocks(reply) if block.text]
    cuts = []
    position = 0
    while position < len(blocks):
        candidates = [(_copied_blocks(blocks, position, text), entry, tool) for entry, tool, text in outputs]
        copied, entry, tool = max(candidates, key=lambda candidate: len(candidate[0]))
        if sum(len(block.text.split()) for block in copied) >= _SHORTEST_COPY_WORDS:
            cuts.append(Cut(copied[0].start, copied[-1].end, entry, tool))
        position += max(1, len(copied))
    return tuple(cuts)


def without_copies(reply: ReplyEntry) -> str:
    """Return the reply with a short note in place of each copy."""
    text = reply.text
    for cut in reversed(reply.cuts):
        text = f"{text[: cut.start]}(showed the person the {cut.tool} output, entry {cut.entry}){text[cut.end :]}"
    return text


def _copied_blocks(blocks: list[_Block], first: int, output: str) -> list[_Block]:
    """Return the blocks from `first` on that are consecutive lines of the output."""
    text, end = "\n", first
    while end < len(blocks):
        text += blocks[end].text
        if text not in output:
            break
        end += 1
    return blocks[first:end]


def _blocks(reply: str) -> Iterator[_Block]:
    """Split a reply at blank lines and at fences. A code block includes its two fences."""
    start = position = 0
    in_code = False
    for line in reply.splitlines(keepends=True):
        is_fence = is_a_fence(line)
        line_end = position + len(line)
        if is_fence and in_code:
            yield _block(reply, start, line_end)
            start, in_code = line_end, False
        elif is_fence:
            yield _block(reply, start, position)
            start, in_code = position, True
        elif not in_code and not line.strip():
            yield _block(reply, start, position)
            start = line_end
        position = line_end
    yield _block(reply, start, position)


def _block(reply: str, start: int, end: int) -> _Block:
    text = reply[start:end].rstrip()
    return _Block(start, start + len(text), _plain(text))


def _plain(text: str) -> str:
    """Return the lines that say something, with no line numbers, table markup or spacing, each with a line break."""
    lines = []
    for line in text.splitlines():
        line = _LINE_NUMBER.sub("", line)
        if not _RULE.fullmatch(line) and not is_a_fence(line):
            lines.append(" ".join(line.replace("|", " ").split()) + "\n")
    return "".join(lines)
