"""Tell a command's own writes from a person's edits, though nothing says who wrote a file.

A command that writes into the watched folder would set itself off for ever. So a file that changes in run after run,
and never between two runs, is taken for an *echo* of the command. The lines that changed each time are the echo's
*habit*. A later change is passed over only if it comes during a run and keeps to the habit, so that the person's own
edit of the same file still counts.
"""

from collections.abc import Iterable
from pathlib import Path

from attrs import Factory, define, frozen

from wisp.faces.watch.tree import MANNERS, Changes, without_serials

# How many runs in a row make an echo.
_SHORT_STREAK = 3  # Of a file that looks like output.
_MIDDLE_STREAK = 6  # Of one that may be.
_LONG_STREAK = 20  # Of one that looks like a person's.
_OUTPUT_ENDINGS = (".log", ".out", ".db", ".sqlite", ".sqlite3", ".o", ".a", ".so", ".class", ".pdf", ".aux")


@frozen
class _Streak:
    """What a file's changes have had in common, over the `runs` in a row in which it has changed."""

    runs: int = 0
    usual_lines: frozenset[str] = frozenset()
    marks: frozenset[str] = frozenset()

    def extended(self, lines: frozenset[str], marks: frozenset[str]) -> "_Streak":
        # The first change says little of the later ones, since it may have made the file.
        if self.runs == 0:
            return _Streak(1, lines)
        if self.runs == 1:
            return _Streak(2, lines, marks)
        return _Streak(self.runs + 1, lines & self.usual_lines, self.marks | marks)


@define
class Echoes:
    """Learns a command's echoes from its runs. A key is a path, or a pattern for files that get ever new names."""

    _runs: int = 0
    _streaks: dict[Path, _Streak] = Factory(dict)  # Of the keys that may yet turn out to be echoes.
    _born_in_a_run: set[Path] = Factory(set)
    _just_edited: frozenset[Path] = frozenset()  # What changed between the last two runs.
    _habits: dict[Path, frozenset[str]] = Factory(dict)
    _marks: dict[Path, frozenset[str]] = Factory(dict)  # The usual marks of each echo's changes.
    # These echoes have no usual lines, so only the manner of a change can tell it from a person's.
    _erratic: set[Path] = Factory(set)

    @property
    def in_doubt(self) -> bool:
        """Whether something keeps changing that is not yet taken for an echo."""
        return any(streak.runs >= _SHORT_STREAK for streak in self._streaks.values())

    def note_edits(self, changes: Changes) -> None:
        """Take note of changes that came while nothing ran, and so are not the command's."""
        self._just_edited = _all_keys(changes.paths, changes)
        self._streaks = {key: streak for key, streak in self._streaks.items() if key not in self._just_edited}

    def note_run(self, changes: Changes) -> list[Path]:
        """Take note of the changes during a run, and return the new echoes that they reveal."""
        self._runs += 1
        self._born_in_a_run |= changes.came_or_went
        # A file that a person saved and the command then left alone was no echo after all.
        for key in self._just_edited - _all_keys(changes.paths, changes):
            self._habits.pop(key, None)
            self._marks.pop(key, None)
            self._erratic.discard(key)
        self._just_edited = frozenset()

        known = set(self._habits)
        unexplained = self.others(changes)
        self._extend_streaks(unexplained, changes)
        for path in unexplained:
            self._learn(path, changes)
        still_unexplained = _all_keys(self.others(changes), changes)
        self._streaks = {key: streak for key, streak in self._streaks.items() if key in still_unexplained}
        return sorted(self._habits.keys() - known)

    def others(self, changes: Changes) -> frozenset[Path]:
        """Return those of a run's changes that may be a person's."""
        return frozenset(path for path in changes.paths if not self._is_an_echo(path, changes))

    def _is_an_echo(self, path: Path, changes: Changes) -> bool:
        for key in _keys(path, changes):
            unusual_marks = changes.marks_of(path) - self._marks.get(key, frozenset())
            if key in self._erratic:
                if not unusual_marks & MANNERS:
                    return True
            elif key in self._habits and changes.lines_of(path) <= self._habits[key] and not unusual_marks:
                return True
        return False

    def _extend_streaks(self, paths: Iterable[Path], changes: Changes) -> None:
        """Add this run to the streak of each key of `paths`, and end every other streak."""
        lines: dict[Path, set[str]] = {}
        marks: dict[Path, set[str]] = {}
        for path in paths:
            for key in _keys(path, changes):
                lines.setdefault(key, set()).update(changes.lines_of(path))
                marks.setdefault(key, set()).update(changes.marks_of(path))
        self._streaks = {
            key: self._streaks.get(key, _Streak()).extended(frozenset(lines[key]), frozenset(marks[key]))
            for key in lines
        }

    def _learn(self, path: Path, changes: Changes) -> None:
        """Take the first of the path's keys whose streak is long enough, if there is one, for an echo."""
        for key in _keys(path, changes):
            streak, needed = self._streaks[key], self._runs_needed(key)
            habit = self._habits.get(key, frozenset()) | streak.usual_lines
            if streak.runs >= 2 * needed:
                self._erratic.add(key)
            if streak.runs >= needed and (key in self._erratic or changes.lines_of(path) <= habit):
                self._habits[key] = habit
                self._marks[key] = self._marks.get(key, frozenset()) | streak.marks
                return

    def _runs_needed(self, key: Path) -> int:
        in_every_run = self._streaks[key].runs == self._runs
        is_numbered = "*" in str(key) and key.name != "*"
        is_new = key in self._born_in_a_run or is_numbered
        if key in self._habits or key.suffix in _OUTPUT_ENDINGS or (in_every_run and is_new):
            return _SHORT_STREAK
        if in_every_run or is_new:
            return _MIDDLE_STREAK
        return _LONG_STREAK


def _keys(path: Path, changes: Changes) -> list[Path]:
    """Return the path, and for a new file also patterns, since it may be named by a number, a date or at random."""
    if path not in changes.came_or_went:
        return [path]
    numbered = Path(without_serials(str(path)))
    return list(dict.fromkeys([path, numbered, numbered.parent / "*"]))


def _all_keys(paths: Iterable[Path], changes: Changes) -> frozenset[Path]:
    return frozenset(key for path in paths for key in _keys(path, changes))
