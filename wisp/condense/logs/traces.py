"""Finds the stack traces in a log. Their frames are no messages: they go with the line that names the failure."""

import re
from collections.abc import Iterator
from itertools import islice

from attrs import frozen

from wisp.condense.project import is_own

_SHOWN_FRAMES = 3
# What Docker, Kubernetes and CI systems put before every line, a trace's too: a container's name, or a time.
_CARRIER = re.compile(r"\n(?:[\w.-]{1,80}[-_]\d+ +\| )?(?:\d{4}-\d\d-\d\dT[\d:.]{8,20}(?:Z|[+-]\d\d:\d\d) )?")


@frozen
class _Format:
    """One language's traces. `block` matches from the line break before one, and `frame` finds its frames."""

    cues: tuple[str, ...]
    block: str
    frame: str
    innermost_last: bool = False


_FORMATS = (
    # Python, which names the failure after the frames.
    _Format(
        ("Traceback",), r"\nTraceback \(most recent call last\):(?:\n[ \t].*)+", r'\n +(File ".*)', innermost_last=True
    ),
    # Rust.
    _Format(("backtrace:",), r"\nstack backtrace:(?:\n +(?:\d+:|at) .*)+", r"\n +\d+: (.*)"),
    # Java, .NET and JavaScript.
    _Format(("\tat ", "  at "), r"\n[ \t]+at \S.*(?:\n[ \t]+(?:at |\.\.\. \d+ ).*)*", r"\n[ \t]+at (.*)"),
    # Ruby.
    _Format(("\tfrom ",), r"\n\tfrom \S+:\d+:in .*(?:\n\tfrom .*)*", r"\n\tfrom (.*)"),
    # Go.
    _Format(("goroutine",), r"\ngoroutine \d+ \[.*\]:(?:\n.+\n\t.*)+", r"\n\t(\S+)"),
)


@frozen
class StackTrace:
    """One trace. `lines` and `owner` are indexes of lines, and `frames` are the innermost of the program's own."""

    lines: range
    owner: int
    frames: tuple[str, ...]


def find_traces(log: str, wording: str) -> Iterator[StackTrace]:
    """Find the traces in `log`, no two of which share a line. `wording` is from `Shapes`."""
    forms = [form for form in _FORMATS if any(cue in wording for cue in form.cues)]
    if not forms:
        return
    text = _CARRIER.sub("\n", "\n" + log)
    lines = text.split("\n")[1:]
    taken: set[int] = set()
    for form in forms:
        for index, block in _by_line(re.compile(form.block), text):
            end = index + block[0].count("\n")
            frames = re.findall(form.frame, block[0])
            if form.innermost_last:
                frames.reverse()
            frames = list(islice(filter(is_own, frames), _SHOWN_FRAMES)) or frames[:_SHOWN_FRAMES]
            nearby = range(end, end + 1) if form.innermost_last else range(index - 1, index - 4, -1)
            for owner in nearby:
                if 0 <= owner < len(lines) and lines[owner].strip() and taken.isdisjoint((owner, *range(index, end))):
                    taken.update((owner, *range(index, end)))
                    yield StackTrace(range(index, end), owner, tuple(frames))
                    break


def _by_line(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Yield each match, after the index of the line that it starts on."""
    index = position = 0
    for match in pattern.finditer(text):
        index += text.count("\n", position, match.start())
        position = match.start()
        yield index, match
