"""Turning a model's correction of a suspect into a draft of its file. Every function here blocks."""

import re
import textwrap
from collections.abc import Iterable
from difflib import SequenceMatcher

from wisp.jobs.asking import Rejected
from wisp.jobs.change.drafts import Draft
from wisp.jobs.change.line_edits import as_stored, with_line_replaced, with_lines_replaced
from wisp.jobs.change.merge import tokens_of
from wisp.jobs.change.new_imports import split_off_imports
from wisp.jobs.repair.suspect_code import SuspectCode
from wisp.workspace.code_map import SourceFile

_LEAST_LIKENESS = 0.7
_FENCE = re.compile(r"```\w*\n?")
_ASSERTION = re.compile(r"\s*(?:self\.)?assert")


def with_whole_rewritten(code: SuspectCode, reply: str) -> Draft:
    """Make a draft from a reply that gives the whole suspect again. Raises `Rejected`."""
    imports: list[str] = []
    rewrite = None
    for block in _FENCE.split(as_stored(reply, code.file)):
        parsed = SourceFile.of(code.file.path, textwrap.dedent(block).strip("\n"))
        lines, block_imports = split_off_imports(parsed, shown=code.text)
        imports += block_imports
        # A model may quote the faulty code first, so the last block wins.
        rewrite = _suspect_in(lines, code) or rewrite
    if rewrite is None:
        raise Rejected(f"the reply did not hold {code.name or 'the code'}")
    return _with_its_assertions(with_lines_replaced(code.file, code.span.first, code.span.last, rewrite, imports))


def with_line_corrected(file: SourceFile, number: int, replacement: str) -> Draft:
    """Make a draft in which `replacement` takes the place of one line. Raises `Rejected`."""
    return _with_its_assertions(with_line_replaced(file, number, replacement))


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


def _with_its_assertions(draft: Draft) -> Draft:
    """Raise `Rejected` if an assertion is gone. A script that checks itself is a test, whatever its name."""
    if _assertions(draft.removed_lines, draft.path) - _assertions(draft.added_lines, draft.path):
        raise Rejected(f"changing an assertion in {draft.path} is no fix")
    return draft


def _assertions(lines: Iterable[str], path: str) -> set[tuple[str, ...]]:
    return {tokens_of(line, path) for line in lines if _ASSERTION.match(line)}
