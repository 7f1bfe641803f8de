"""Changing one line. The model picks it and writes what takes its place, which leaves it no chance to spoil the rest.

Its mistakes here are seldom those that it makes in a rewrite. A function here blocks unless it is `async`.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from wisp.jobs.asking import Rejected
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.draft_question import ask_for_drafts
from wisp.jobs.change.drafts import Draft, dedented, indented, sound_draft
from wisp.jobs.change.merge import merge_rewrite, tokens_of, without_comment
from wisp.jobs.change.reply_drafts import ShownTarget, require_same_signature
from wisp.jobs.code.subjects import any_of
from wisp.jobs.context import WritingContext
from wisp.workspace.code_map import SourceFile
from wisp.workspace.text_file import TextFile, indent_of

_SAMPLES, _TEMPERATURE = 6, 0.8
_MOST_TOKENS, _MOST_NEW_LINES = 140, 5


async def ask_for_line_edits(shown: ShownTarget, request: Request, context: WritingContext) -> list[Draft]:
    """Return a draft for each sample. Raises `NoAnswer`."""
    file = shown.target.file
    numbers: dict[str, int] = {}
    for number, line in zip(shown.numbers, shown.text.split("\n"), strict=True):
        if re.search(r"\w", without_comment(line, file.path)):
            numbers.setdefault(line, number)
    if not numbers:
        return []
    # The model is worse at picking the line than at rewriting it.
    numbers = {line: number for line, number in numbers.items() if request.quotes_from(line)} or numbers

    def make(reply: str) -> Draft:
        old, *new = reply.split("\n")
        if old[1:] not in numbers or not all(line.startswith("+") for line in new):
            raise Rejected("take out one line of the code, and add the new ones")
        draft = with_line_replaced(file, numbers[old[1:]], "\n".join(line[1:] for line in new))
        require_same_signature(shown.target, draft, request)
        return draft

    await context.step(f"editing a line of {shown.target.label}")
    return await ask_for_drafts(
        "change.line",
        file.path,
        {"text": shown.text},
        make,
        request,
        context,
        samples=_SAMPLES,
        tokens=_MOST_TOKENS,
        language="diff",
        pattern=rf"```diff\n-{any_of(list(numbers))}\n(\+[^\n]+\n){{0,{_MOST_NEW_LINES}}}```",
        temperature=_TEMPERATURE,
    )


def with_line_replaced(file: SourceFile, number: int, replacement: str) -> Draft:
    """Make a draft in which `replacement` takes the place of one line. Raises `Rejected`.

    A model often gives more than it was asked for: the block that the line opens, or copies of the lines around it.
    Those take the place of the old ones, so that nothing comes twice. With none, the line goes with its block.
    """
    if not replacement.strip():
        return sound_draft(file, [*file.lines[: number - 1], *file.lines[_end_of_block(file, number, "}") :]])
    new = dedented(as_stored(replacement, file).strip("\n").split("\n"))
    first = _start_of_replacement(file, number, new)
    last = _end_of_replacement(file, number, new)
    return with_lines_replaced(file, first, last, new)


def with_lines_replaced(file: SourceFile, first: int, last: int, new: list[str], imports: Sequence[str] = ()) -> Draft:
    """Make a draft in which `new` takes the place of these lines, at their depth. Raises `Rejected`."""
    old = file.lines[first - 1 : last]
    # In C, a line for the preprocessor stands at the left edge however deep its block is.
    margins = [indent_of(line) for line in old if line.strip() and not line.startswith("#")]
    merged = merge_rewrite(old, indented(dedented(new), min(margins, key=len, default=""), file), file.path)
    return sound_draft(file, [*file.lines[: first - 1], *merged, *file.lines[last:]], imports)


def as_stored(reply: str, file: SourceFile) -> str:
    return TextFile(Path(file.path), file.text).as_stored(reply)


def _start_of_replacement(file: SourceFile, number: int, new: list[str]) -> int:
    """Return the first line that `new` stands for. It is above line `number` if `new` starts by copying from there."""
    for count in range(min(len(new), number) - 1, 0, -1):
        if _are_alike(new[:count], file.lines[number - 1 - count : number - 1], file.path):
            return number - count
    return number


def _end_of_replacement(file: SourceFile, number: int, new: list[str]) -> int:
    """Return the last line that `new` stands for."""
    for count in range(len(new) - 1, 0, -1):
        if _are_alike(new[-count:], file.lines[number : number + count], file.path):
            return number + count

    leaves_a_block_open = without_comment(new[-1], file.path).endswith((":", "{", "(", "[", ","))
    if len(new) == 1 or leaves_a_block_open:
        return number

    # If the old line opens a block, then `new` has a body of its own for it.
    return _end_of_block(file, number, new[-1].strip())


def _end_of_block(file: SourceFile, number: int, closing: str) -> int:
    """Return the last line of the block that a line opens, or that line itself. A `closing` line is part of it."""
    depth = len(indent_of(file.lines[number - 1]))
    last = number
    for later, line in enumerate(file.lines[number:], number + 1):
        if not line.strip():
            continue
        if len(indent_of(line)) <= depth:
            closes_the_block = last > number and line.strip() == closing
            return later if closes_the_block else last
        last = later
    return last


def _are_alike(some: Sequence[str], others: Sequence[str], path: str) -> bool:
    return [tokens_of(line, path) for line in some] == [tokens_of(line, path) for line in others]
