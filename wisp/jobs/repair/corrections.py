"""Turning a model's correction of a suspect into a draft of its file. Every function here blocks."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from pathlib import Path

from wisp.jobs.asking import Rejected
from wisp.jobs.change.drafts import Draft, dedented, indented, sound_draft
from wisp.jobs.change.merge import merge_rewrite, tokens_of, without_comment
from wisp.jobs.change.new_imports import split_off_imports
from wisp.jobs.repair.suspect_code import SuspectCode
from wisp.workspace.code_map import SourceFile
from wisp.workspace.text_file import TextFile, indent_of

_LEAST_LIKENESS = 0.7
_FENCE = re.compile(r"```\w*\n?")
_ASSERTION = re.compile(r"\s*(?:self\.)?assert")


def with_whole_rewritten(code: SuspectCode, reply: str) -> Draft:
    """Make a draft from a reply that gives the whole suspect again. Raises `Rejected`."""
    imports: list[str] = []
    rewrite = None
    for block in _FENCE.split(_as_stored(reply, code.file)):
        parsed = SourceFile.of(code.file.path, textwrap.dedent(block).strip("\n"))
        lines, block_imports = split_off_imports(parsed, shown=code.text)
        imports += block_imports
        # A model may quote the faulty code first, so the last block wins.
        rewrite = _suspect_in(lines, code) or rewrite
    if rewrite is None:
        raise Rejected(f"the reply did not hold {code.name or 'the code'}")
    return _replaced(code.file, code.span.first, code.span.last, rewrite, imports)


def with_line_replaced(file: SourceFile, number: int, replacement: str) -> Draft:
    """Make a draft in which `replacement` takes the place of one line. Raises `Rejected`.

    A model often gives more than it was asked for: the block that the line opens, or copies of the lines around it.
    Those take the place of the old ones, so that nothing comes twice.
    """
    new = dedented(_as_stored(replacement, file).strip("\n").split("\n"))
    first = _start_of_replacement(file, number, new)
    last = _end_of_replacement(file, number, new)
    return _replaced(file, first, last, new)


def _as_stored(reply: str, file: SourceFile) -> str:
    return TextFile(Path(file.path), file.text).as_stored(reply)


def _suspect_in(block: list[str], code: SuspectCode) -> list[str] | None:
    """Return the lines of a code block that are the suspect, if it has them."""
    path, old = code.file.path, code.lines
    starts_as_it_did = tokens_of(block[0], path) == tokens_of(old[0], path)
    if starts_as_it_did and len(block) == 1:  # wisp began the reply with this line, and the model then began again.
        return None
    if not code.name:
        likeness = SequenceMatcher(None, [line.strip() for line in old], [line.strip() for line in block]).ratio()
        return block if likeness > _LEAST_LIKENESS else None
    for definition in SourceFile.of(path, "\n".join(block)).definitions:
        if definition.name == code.name:
            return block[definition.first - 1 : definition.last]
    # A method or a property does not parse as one away from its class.
    return block if starts_as_it_did else None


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
    depth = len(indent_of(file.lines[number - 1]))
    last = number
    for later, line in enumerate(file.lines[number:], number + 1):
        if not line.strip():
            continue
        if len(indent_of(line)) <= depth:
            closes_the_block = last > number and line.strip() == new[-1].strip()
            return later if closes_the_block else last
        last = later
    return last


def _are_alike(some: Sequence[str], others: Sequence[str], path: str) -> bool:
    return [tokens_of(line, path) for line in some] == [tokens_of(line, path) for line in others]


def _replaced(file: SourceFile, first: int, last: int, new: list[str], imports: Sequence[str] = ()) -> Draft:
    old = file.lines[first - 1 : last]
    # In C, a line for the preprocessor stands at the left edge however deep its block is.
    margins = [indent_of(line) for line in old if line.strip() and not line.startswith("#")]
    merged = merge_rewrite(old, indented(dedented(new), min(margins, key=len, default=""), file), file.path)
    # A script that checks itself is a test, whatever its name.
    if _assertions(old, file.path) - _assertions(merged, file.path):
        raise Rejected(f"changing an assertion in {file.path} is no fix")
    return sound_draft(file, [*file.lines[: first - 1], *merged, *file.lines[last:]], imports)


def _assertions(lines: Iterable[str], path: str) -> set[tuple[str, ...]]:
    return {tokens_of(line, path) for line in lines if _ASSERTION.match(line)}
