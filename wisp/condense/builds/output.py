"""A run's output as the format readers share it. A reader claims the lines it explains, and later ones skip them."""

import re
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress, count

from attrs import evolve, frozen

from wisp.base.text import shorten
from wisp.base.wire import Malformed, parse
from wisp.condense.builds.findings import Finding, Kind, Related, compared
from wisp.condense.builds.reported_tests import ReportedTest, by_test, outcomes
from wisp.condense.project import Frame, Project

# What a pattern sees of a line, so that none can be slow on a huge one.
LONGEST_LINE = 1000
LONGEST_MESSAGE = 300
_LONGEST_VALUES = 200
_MOST_FRAMES = 5
_KEPT_FOLDERS = 200

_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
_DATE_AND_TIME = rf"\d{{4}}-\d\d-\d\d[T ]{_TIME}(?:Z|[+-]\d\d:?\d\d)?"

# What CI systems and task runners put before each line, outermost first.
# Each takes at most one space after it, since indentation has meaning.
_PREFIXES = (
    r"[^\t]{1,100}\t[^\t]{1,100}\t(?=\ufeff?\d{4}-)",  # gh run view --log
    r"\ufeff",  # GitHub starts each step's log with one.
    rf"(?:{_DATE_AND_TIME}(?: \d\d[OE]\+?)?|\[{_DATE_AND_TIME}\]|\[{_TIME}\]|{_TIME})(?: |$)",  # Most CI systems
    r"#\d+ \d+\.\d+(?: |$)",  # docker build
    r"[a-z][\w.-]{0,60}[-_]\d+ +\|(?: |$)",  # docker compose
    r"[@\w/-]{1,60}:(?:build|test|lint|check|typecheck)(?::[a-z]+)?:(?: |$)",  # Turborepo
    r"##\[(?:error|warning)\]",
)
_PREFIX = re.compile("".join(f"(?:{prefix})?" for prefix in _PREFIXES))
_CHANGE_OF_FOLDER = re.compile(r"(?:g?make(?:\[\d+\])?|ninja): (Entering|Leaving) directory [`'‘](.+)['’]$")


@frozen
class Trace:
    """An error as a runner printed it. `frames` are all of them, innermost first.

    `compared` is the expected value and the actual one. Each of `related` has a word or two for what happened there.
    """

    said: Sequence[str] = ()
    frames: Sequence[Frame] = ()
    cause: "Trace | None" = None
    logged: "Trace | None" = None
    compared: tuple[str, str] | None = None
    values: Sequence[str] = ()
    related: "Sequence[Trace]" = ()


class Output:
    """One part of a run's output, with a mark on each line that a reader has claimed.

    Blank lines are left out, so an index is not a line number: `numbers` has those.

    A long output is read in parts. `context` has the indexes of the lines without which the next could not be.
    """

    def __init__(self, lines: Sequence[str], numbers: Iterable[int], project: Project) -> None:
        bare = [unwrapped(line) for line in lines]
        self.numbers = list(compress(numbers, bare))
        self.whole_lines = list(filter(None, bare))
        self.lines = [line[:LONGEST_LINE] for line in self.whole_lines]
        self.claimed = bytearray(len(self.lines))
        self.context: list[int] = []
        self.has_test_prints = False  # A JVM's tests printed among the other lines, as under `mvn -q`.
        self._project = project

    @cached_property
    def outcomes(self) -> list[ReportedTest]:
        return list(outcomes(self.lines))

    @cached_property
    def passed(self) -> dict[str, bool]:
        return by_test(self.outcomes)

    def line(self, at: int) -> str:
        """Return the line with this index, or an empty one beyond either end."""
        return self.lines[at] if 0 <= at < len(self.lines) else ""

    def find(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, re.Match[str]]]:
        """Yield the index and the match of each unclaimed line that starts with `pattern`."""
        for at in compress(count(), map(pattern.match, self.lines)):
            if not self.claimed[at] and (match := pattern.match(self.lines[at])):
                yield at, match

    def take(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, re.Match[str]]]:
        """Like `find`, but also claim each line."""
        for at, match in self.find(pattern):
            self.claim(at, at + 1)
            yield at, match

    def claim(self, start: int, end: int) -> None:
        self.claimed[start:end] = b"\1" * len(self.claimed[start:end])

    def take_while(self, after: int, belongs: Callable[[str], object]) -> list[str]:
        """Claim the run of unclaimed lines that follows the line `after`."""
        end = after + 1
        while end < len(self.lines) and not self.claimed[end] and belongs(self.lines[end]):
            end += 1
        self.claim(after + 1, end)
        return self.lines[after + 1 : end]

    def take_until(self, after: int, end: re.Pattern[str]) -> list[str]:
        return self.take_while(after, lambda line: not end.match(line))

    def take_indented(self, after: int) -> list[str]:
        depth = indent(self.lines[after])
        return self.take_while(after, lambda line: indent(line) > depth)

    def finding(self, at: int, kind: Kind, location: str | None, *said: str, place: str | None = None) -> Finding:
        """Make a finding with at most one place. A test is located by its name, so `place` leads its message."""
        values = compared(said) if kind in ("test-failure", "crash") else None
        frame = Frame.parse(place)
        if not frame:
            return self.traced(at, kind, location or place, Trace([place or "", *said] if location else said))
        found = self.traced(at, kind, location, Trace(said, [frame], compared=values))
        if location:
            return found
        # A compiler's own way of writing a place is kept.
        path = self._project.locate(frame, self._folder_of(at, frame.path)).path
        return evolve(found, location=shorten(path + str(place)[len(frame.path) :], LONGEST_MESSAGE))

    def traced(self, at: int, kind: Kind, location: str | None, trace: Trace) -> Finding:
        """Make a finding of a trace. With no `location`, that is the innermost of the project's own frames."""
        own = self._own_frames(at, trace)
        message = _sentence(trace.said) or "failed"
        if own and location:
            message = f"{own[0]}: {message}"
        elif own:
            location = str(own[0])

        cause = logged = None
        root_frames = []
        if trace.cause:
            cause = _sentence(trace.cause.said) or None
            root_frames = self._own_frames(at, trace.cause)
        elif trace.logged:
            root = trace.logged.cause or trace.logged
            logged = _sentence(root.said)
            root_frames = self._own_frames(at, root)

        expected, actual = trace.compared or (None, None)
        related = (Related(each.said[0], _few(self._own_frames(at, each))) for each in trace.related)
        return Finding(
            kind,
            shorten(location, LONGEST_MESSAGE) if location else None,
            shorten(message, LONGEST_MESSAGE),
            self.numbers[at],
            cause=cause,
            logged=logged,
            expected=expected,
            actual=actual,
            values=shorten(_sentence(trace.values), _LONGEST_VALUES) or None,
            frames=_few([*root_frames, *own]) or None,
            related=tuple(each for each in related if each.frames) or None,
        )

    def context_before(self, at: int) -> list[int]:
        """List the indexes of the earlier lines that a part which starts at `at` needs, to be understood."""
        folders = self._folders[: bisect(self._folders, at - 1, key=lambda change: change[0])]
        needed = {index for index in self.context if index < at}
        needed.update(index for index, _ in folders[-_KEPT_FOLDERS:])
        return sorted(needed)

    def _own_frames(self, at: int, trace: Trace) -> list[Frame]:
        if not trace.frames:
            return []
        return self._project.own_frames(trace.frames, self._folder_of(at, trace.frames[0].path))

    def _folder_of(self, at: int, path: str) -> str:
        """Find the folder that make was in when `path` was compiled.

        A command's stderr comes after all of its stdout, and so after make has said that it left. The line of the
        recipe is then looked for.
        """
        if not self._folders or at < self._folders[-1][0] or self._folders[-1][1]:
            return self._folder_at(at)
        if path in self._echoed:
            return self._folder_at(self._echoed[path])
        first_change, first_folder = self._folders[0]
        was_only_ever_there = len(self._folders) == 2 and first_change == 0
        return first_folder if was_only_ever_there else ""

    @cached_property
    def _echoed(self) -> dict[str, int]:
        """The last line that has each word, as a recipe has the file that it compiles."""
        return {word: at for at, line in enumerate(self.lines) for word in line.split()}

    def _folder_at(self, at: int) -> str:
        changes = bisect(self._folders, at, key=lambda change: change[0])
        return self._folders[changes - 1][1] if changes else ""

    @cached_property
    def _folders(self) -> list[tuple[int, str]]:
        """Where make said that it was, from each index on."""
        entered: list[str] = []
        folders = []
        for at, line in enumerate(self.lines):
            if " directory " in line and (change := _CHANGE_OF_FOLDER.match(line)):
                if change[1] == "Entering":
                    entered.append(change[2])
                elif change[2] in entered:
                    entered.remove(change[2])
                folders.append((at, entered[-1] if entered else ""))
        return folders


def _sentence(parts: Iterable[str]) -> str:
    distinct = [" ".join(part.split()).rstrip(":;") for part in dict.fromkeys(parts) if part.strip()]
    return shorten("; ".join(distinct), LONGEST_MESSAGE)


def _few(frames: Iterable[Frame]) -> tuple[Frame, ...]:
    """Keep one frame for each line, and of a deep stack only the innermost few and the one that began it."""
    by_line: dict[tuple[str, int], Frame] = {}
    for frame in frames:
        by_line.setdefault((frame.path, frame.line), frame)
    distinct = list(by_line.values())
    if len(distinct) <= _MOST_FRAMES:
        return tuple(distinct)
    return (*distinct[: _MOST_FRAMES - 1], distinct[-1])


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def unwrapped(line: str) -> str:
    """Return a line as its program printed it, without what a CI system or `go test -json` put around it."""
    line = _PREFIX.sub("", line, count=1).rstrip()
    if line.startswith('{"') and '"Action":' in line:  # go test -json
        with suppress(Malformed):
            return str(parse(line).get("Output", "")).rstrip()
    return line
