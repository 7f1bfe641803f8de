"""Trying edits against a check. A trial is always taken back, and a cure is kept only once it has proved to be one."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import trio
from attrs import define, field, frozen

from wisp.base.errors import WispError
from wisp.base.files import real_path
from wisp.journal.results import FileChange
from wisp.shell.shell import Cleared
from wisp.tools.checks import evasion_in, run_check
from wisp.tools.edit_file import change_file
from wisp.tools.tool import CheckRun, ToolContext
from wisp.workspace.edits import Exactly
from wisp.workspace.history import History
from wisp.workspace.snapshots import read_version
from wisp.workspace.text_file import EditRefused, TextFile
from wisp.workspace.three_way_merge import carry_over
from wisp.workspace.transaction import Transaction, transaction

_SHORTEST_LIMIT_SECONDS, _LIMIT_AFTER_A_HANG = 10, 20
_QUICK_SECONDS = 1.5
_INTERPRETED = frozenset({".py", ".js", ".mjs", ".cjs", ".rb", ".php", ".sh", ".lua", ".pl"})


@frozen
class Rewritten:
    """A file's text, as `TextFile` has it, before and after a change."""

    before: str
    after: str


# The files that one step changes. A candidate is the steps so far, each made on top of those before it.
Step = dict[str, Rewritten]
Candidate = tuple[Step, ...]


class Unreliable(WispError):
    """The check gave two verdicts on the same code, so that it can speak for no change."""


class TrialLeftBehind(WispError):
    """The person saved changes to the lines under trial, so that they could not be taken back."""


def require_that_it_is_gone(trial: Transaction, directory: Path) -> None:
    """Raises `TrialLeftBehind` if a trial that has ended could not be taken back whole."""
    if left := [each.describe(directory) for each in trial.undone if each.left]:
        raise TrialLeftBehind("; ".join(left))


def time_limit(first: CheckRun) -> int:
    """The seconds for one more run of a check. They are few, since a trial may loop for ever."""
    if first.result.timed_out:
        return min(_LIMIT_AFTER_A_HANG, math.ceil(first.result.seconds))
    return max(_SHORTEST_LIMIT_SECONDS, math.ceil(5 * first.result.seconds))


@frozen
class Trial:
    edits: Transaction
    changes: tuple[FileChange, ...]


@define
class Trials:
    """`first` is a failed run of `check` on the code as it was. A pass must run as many tests as `baseline` did."""

    check: Cleared
    first: CheckRun
    baseline: CheckRun
    context: ToolContext
    _build_is_stale: bool = field(default=False, init=False)

    async def confirm_failure(self) -> None:
        """Raises `Unreliable` unless the check fails again on the code as it was."""
        if (await self.run()).passed:
            raise Unreliable("it failed and then passed with no change of wisp's, so it fails only some of the time")
        self._build_is_stale = False

    async def run(self) -> CheckRun:
        place, audit = self.context.place, self.context.audit
        return await run_check(self.check, place, audit, seconds=time_limit(self.first), before=self.baseline)

    @asynccontextmanager
    async def applied(self, candidate: Candidate) -> AsyncIterator[Trial]:
        """Have the candidate in the files for the length of the block. Raises `EditRefused` if it cannot be made."""
        place = self.context.place
        edits = await trio.to_thread.run_sync(_on_the_files_as_they_are, candidate, place.directory)
        self._build_is_stale |= any(Path(path).suffix not in _INTERPRETED for path in edits)
        async with transaction(History.of(place.home, place.directory), self.context.audit) as trial:
            yield Trial(trial, tuple([await change_file(path, edit, self.context) for path, edit in edits.items()]))
        require_that_it_is_gone(trial, place.directory)

    async def prove(self, candidate: Candidate, *, keep: bool) -> tuple[tuple[FileChange, ...], str]:
        """Show that a candidate which has passed once is the cure: without it the check fails, and with it passes.

        Returns its changes and its patch. Raises `Unreliable`.
        """
        rounds = 2 if self.first.result.seconds <= _QUICK_SECONDS else 1
        for rounds_left in reversed(range(rounds)):
            await self.confirm_failure()
            async with self.applied(candidate) as trial:
                if not (await self.run()).passed:
                    raise Unreliable(
                        "it passed and then failed with the same change, so it fails only some of the time"
                    )
                patch = await trial.edits.diff()
                if keep and not rounds_left:
                    trial.edits.keep()
                    self._build_is_stale = False
        return trial.changes, patch

    async def rebuild(self) -> None:
        """Run the check once more if its last run built a trial, so that no program is left with the trial in it."""
        if self._build_is_stale:
            await self.run()
            self._build_is_stale = False


def _on_the_files_as_they_are(candidate: Candidate, directory: Path) -> dict[str, Exactly]:
    """The candidate as one edit of each file, with whatever the person has saved since it was drawn up."""
    edits = {}
    for path in dict.fromkeys(path for step in candidate for path in step):
        content = read_version(real_path(path, directory))[1]
        file = TextFile.of(Path(path), content)
        text = _as_bytes(file.text)
        for change in (step[path] for step in candidate if path in step):
            if evasion := evasion_in(change.before, change.after):
                raise EditRefused(f"a change to {path} was not tried: {evasion}")
            merged = carry_over(_as_bytes(change.before), _as_bytes(change.after), text)
            if not merged.complete:
                raise EditRefused(f"a change to {path} was not tried, since those lines have been saved meanwhile")
            text = merged.content
        after = text.decode("utf-8", "surrogateescape")
        file.check_encoding(after, may_lose="")
        edits[path] = Exactly(content, file.encode(after))
    return edits


def _as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
