"""Choose lines of a text: those that match a pattern, or those that say the most within a budget."""

import re
from collections.abc import Sequence

from wisp.base.text import byte_size, counted, shorten

_GIST_CHARACTERS = 160
_SAMPLED_LINES = 20
_NOTABLE = re.compile(r"error|fail|fatal|panic|exception|traceback|denied|refused|warn|timed out|passed|exit status")
_HEADING = re.compile(r"#{1,6} |(?:def|class|fn|func|function|diff) |\[[\w. -]+\]$|[=-]{3,} \S|\S.{0,60}:$")
_DIGITS = re.compile(r"\d+")


def matching(text: str, pattern: str) -> list[int]:
    """Number the lines that match, ignoring letter case. A pattern that is not valid is taken literally."""
    try:
        expression = re.compile(pattern, re.IGNORECASE)
    except (re.error, OverflowError, RecursionError):
        expression = re.compile(re.escape(pattern), re.IGNORECASE)
    return [number for number, line in enumerate(text.split("\n"), 1) if expression.search(line)]


def notable(text: str, room: int) -> str:
    """Quote the first and last lines, and those that tell of an outcome. Lines that differ only in digits come once."""
    lines = text.split("\n")
    alike: dict[str, list[int]] = {}
    for number, line in enumerate(lines, 1):
        if line.strip() and (number in (1, len(lines)) or _NOTABLE.search(line.lower())):
            alike.setdefault(_DIGITS.sub("", line[:_GIST_CHARACTERS]), []).append(number)
    rows = []
    for first, *rest in alike.values():
        others = f" (and {len(rest)} like it)" if rest else ""
        rows.append(_cited(lines, first) + others)
    return _within(rows, room, f"{counted(len(lines), 'line')}; the notable ones")


def overview(text: str, room: int) -> str:
    """Quote the lines that look like headings, or if there are hardly any, a sample of all the lines."""
    lines = text.split("\n")
    said = [number for number, line in enumerate(lines, 1) if line.strip()]
    headings = [number for number in said if _HEADING.match(lines[number - 1])]
    if len(headings) > 2:
        numbers, what = headings, "an outline"
    else:
        numbers, what = said[:: len(said) // _SAMPLED_LINES + 1], "a sample"
    return _within([_cited(lines, number) for number in numbers], room, f"{counted(len(lines), 'line')}; {what}")


def _cited(lines: Sequence[str], number: int) -> str:
    return f"L{number} {shorten(lines[number - 1].strip(), _GIST_CHARACTERS)}"


def _within(rows: list[str], room: int, opening: str) -> str:
    """Take rows from each end in turn until `room` is full, since an output's verdict is at one of its ends."""
    head: list[str] = []
    tail: list[str] = []
    for taken in range(len(rows)):
        if taken % 2 == 0:
            side, row = head, rows[len(head)]
        else:
            side, row = tail, rows[-len(tail) - 1]
        room -= byte_size(row) + 1
        if room < 0:
            head.append(f"[… {len(rows) - taken} more left out …]")
            break
        side.append(row)
    return "\n".join([f"{opening}:", *head, *reversed(tail)])
