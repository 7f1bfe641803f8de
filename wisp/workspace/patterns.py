"""A regular expression from a person or a model, held to limits of size and time."""

import re
import time
from collections.abc import Callable, Sequence

import regex

from wisp.base.errors import WispError

MOST_REPEATS = 10_000
SECONDS_A_LINE = 0.5
# A search has this long to match, and a second more for each so many characters that it has gone through.
SECONDS_IN_ALL = 2
CHARACTERS_A_SECOND = 1_000_000

_SECONDS_BETWEEN_CHECKPOINTS = 0.05
_REPEAT = re.compile(r"([)}*+?]?)(?:\{(\d+)|(?<=\))\+)")
# Recursion has no bound on its memory, and in verbose mode a repeat could hide from `_repeats`.
_UNBOUNDED = re.compile(r"\(\?(?:R|[-+]?\d|&|P[>&]|#|[a-zA-Z01]*x)")


class PatternRefused(WispError):
    def __init__(self, why: str) -> None:
        super().__init__(f"that pattern {why}; search for plain words, or use a simpler pattern")


class BoundedPattern:
    """A pattern for one search, which counts the time that it has taken. Raises `regex.error` if it is not valid."""

    def __init__(self, pattern: str, checkpoint: Callable[[], None]) -> None:
        if _repeats(pattern) > MOST_REPEATS:
            raise PatternRefused(f"repeats something more than {MOST_REPEATS:,} times")
        if _UNBOUNDED.search(pattern):
            raise PatternRefused("uses recursion, a comment or verbose mode")
        # `re` cannot be stopped in the middle of a match, and `regex` can.
        self._compiled = regex.compile(pattern, regex.IGNORECASE)
        self._checkpoint = checkpoint
        self._seconds_left: float = SECONDS_IN_ALL

    def lines_with(self, lines: Sequence[str]) -> list[int]:
        """Return the indexes of the lines that match. Raises `PatternRefused` if matching passes a limit."""
        found = []
        characters = 0
        started, next_checkpoint = time.thread_time(), time.monotonic() + _SECONDS_BETWEEN_CHECKPOINTS
        for at, line in enumerate(lines):
            characters += len(line) + 1
            try:
                if self._compiled.search(line, timeout=SECONDS_A_LINE):
                    found.append(at)
            except TimeoutError:
                raise PatternRefused(f"takes over {SECONDS_A_LINE} s on one line") from None
            if time.monotonic() > next_checkpoint or at == len(lines) - 1:
                self._checkpoint()
                self._charge(time.thread_time() - started, characters)
                characters = 0
                started, next_checkpoint = time.thread_time(), time.monotonic() + _SECONDS_BETWEEN_CHECKPOINTS
        return found

    def _charge(self, seconds: float, characters: int) -> None:
        self._seconds_left += characters / CHARACTERS_A_SECOND - seconds
        if self._seconds_left < 0:
            raise PatternRefused(f"takes over {SECONDS_IN_ALL} s, and a second for each megabyte")


def _repeats(pattern: str) -> int:
    """At most how many copies of one thing compiling would write out. It takes any two repeated groups as nested."""
    of_groups, of_one_thing = 1, 1
    for before, least in _REPEAT.findall(pattern):
        if before:
            of_groups *= int(least or 1) + 1
        else:
            of_one_thing = max(of_one_thing, int(least or 1))
    return of_groups * of_one_thing
