"""The difference between two texts: in short for an approval, as a patch, and in stretches for an editor."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from wisp.workspace.text_file import shared_ends

_CONTEXT = 3
_MOST_LINES_TO_ALIGN = 10_000


def preview(before: str, after: str) -> str:
    """Return a short diff for a person to approve."""
    rows: list[str] = []
    for start, _, lines in _hunks(before.splitlines(), after.splitlines()):
        rows += ["…" if rows else f"@@ from line {start + 1} @@", *lines]
    return "\n".join(rows)


def patch(before: str, after: str) -> str:
    """Return the hunks of a unified diff, without the lines that name the files."""
    rows = []
    for old_start, new_start, lines in _hunks(_with_endings(before), _with_endings(after)):
        old, new = (sum(line[0] != other for line in lines) for other in "+-")
        rows.append(f"@@ -{old_start + bool(old)},{old} +{new_start + bool(new)},{new} @@\n")
        rows += [line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines]
    return "".join(rows)


def stretches(before: str, after: str) -> Iterator[tuple[int, str, str]]:
    """Yield each hunk as the number of its first line in `after`, its old text and its new text."""
    for _, start, lines in _hunks(_with_endings(before), _with_endings(after)):
        old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
        yield start + 1, old, new


def _with_endings(text: str) -> list[str]:
    *lines, last = text.split("\n")
    return [*(line + "\n" for line in lines), *filter(None, [last])]


def _hunks(old: list[str], new: list[str]) -> Iterator[tuple[int, int, list[str]]]:
    """Yield each hunk as its index in `old`, its index in `new`, and its lines, marked with `-`, `+` or a space."""
    # difflib is quadratic, so it gets only the stretch that differs, with some context.
    head, tail = (max(0, shared - _CONTEXT) for shared in shared_ends(old, new))
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if len(old) + len(new) > _MOST_LINES_TO_ALIGN:
        yield head, head, [*(f"-{line}" for line in old), *(f"+{line}" for line in new)]
        return
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        lines = []
        for kind, first, last, start, end in group:
            lines += [(" " if kind == "equal" else "-") + line for line in old[first:last]]
            lines += [f"+{line}" for line in new[start:end] if kind != "equal"]
        yield head + group[0][1], head + group[0][3], lines
