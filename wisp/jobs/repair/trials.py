"""Trying edits against a check. A trial is always taken back, and a cure is kept only once it has proved to be one."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import trio
from attrs import define, field

from wisp.base.errors import WispError
from wisp.base.filesystem import real_path
from wisp.jobs.change.drafts import Draft
from wisp.jobs.change.trial_edits import Trial, on_trial
from wisp.journal.results import FileChange
from wisp.shell.shell import Cleared
from wisp.tools.checks import evasion_in, run_check
from wisp.tools.tool import CheckRun, ToolContext
from wisp.workspace.edits import Exactly
from wisp.workspace.snapshots import read_version
from wisp.workspace.text_file import EditRefused, TextFile
from wisp.workspace.three_way_merge import carry_over

# A run may take this many times as long as the first did. The limit is tight, since a trial may loop for ever.
_SLOWDOWN = 5
_SHORTEST_LIMIT, _SHORTEST_LIMIT_OF_A_TRIAL, _LIMIT_AFTER_A_HANG = 10, 5, 20
_QUICK_CHECK_SECONDS = 1.5
_INTERPRETED = frozenset({".py", ".js", ".mjs", ".cjs", ".rb", ".php", ".sh", ".lua", ".pl"})

# Drafts that are tried together. Each was made on top of those before it.
Candidate = tuple[Draft, ...]


class Unreliable(WispError):
    """The check gave two verdicts on the same code, so it cannot show that any change is a cure."""


def time_limit(first: CheckRun, shortest: int = _SHORTEST_LIMIT) -> int:
    """Return the seconds that one more run of a check may take."""
    if first.result.timed_out:
        return min(_LIMIT_AFTER_A_HANG, math.ceil(first.result.seconds))
    return max(shortest, math.ceil(_SLOWDOWN * first.result.seconds))


@define
class Trials:
    """Runs a check with and without candidates.

    `first` is a failed run of `check` on the code as it was. A pass must run as many tests as `baseline` did.
    """

    check: Cleared
    first: CheckRun
    baseline: CheckRun
    tools: ToolContext
    _build_is_stale: bool = field(default=False, init=False)

    @property
    def seconds_for_a_trial(self) -> int:
        return time_limit(self.first, _SHORTEST_LIMIT_OF_A_TRIAL)

    async def run_trial(self) -> CheckRun:
        """Run the check on a candidate that has been `applied`."""
        return await self._run(self.seconds_for_a_trial)

    async def confirm_failure(self) -> None:
        """Raise `Unreliable` unless the check fails again on the code as it was."""
        run = await self._run(time_limit(self.first))
        if run.passed:
            raise Unreliable("it failed and then passed with no change of wisp's, so it fails only some of the time")
        self._build_is_stale = False

    @asynccontextmanager
    async def applied(self, candidate: Candidate) -> AsyncIterator[Trial]:
        """Put the candidate in the files for the length of the block. Raises `EditRefused` if that cannot be done."""
        edits = await trio.to_thread.run_sync(_edits_for, candidate, self.tools.place.directory)
        if any(Path(path).suffix not in _INTERPRETED for path in edits):
            self._build_is_stale = True
        async with on_trial(edits, self.tools) as trial:
            yield trial

    async def prove(self, candidate: Candidate, *, keep: bool) -> tuple[tuple[FileChange, ...], str]:
        """Show that a candidate which has passed once is the cure: the check fails without it, and passes with it.

        Return its changes and its patch. Raises `Unreliable`.
        """
        rounds = 2 if self.first.result.seconds <= _QUICK_CHECK_SECONDS else 1
        for number in range(1, rounds + 1):
            await self.confirm_failure()
            async with self.applied(candidate) as trial:
                run = await self._run(time_limit(self.first))
                if not run.passed:
                    raise Unreliable(
                        "it passed and then failed with the same change, so it fails only some of the time"
                    )
                patch = await trial.edits.diff()
                if keep and number == rounds:
                    trial.edits.keep()
                    self._build_is_stale = False
        return trial.changes, patch

    async def rebuild(self) -> None:
        """Run the check once more if its last run built a trial, so that no program is left with the trial in it."""
        if self._build_is_stale:
            await self._run(time_limit(self.first))
            self._build_is_stale = False

    async def _run(self, seconds: int) -> CheckRun:
        return await run_check(self.check, self.tools.place, self.tools.audit, seconds=seconds, before=self.baseline)


def _edits_for(candidate: Candidate, directory: Path) -> dict[str, Exactly]:
    """Make one edit for each file of the candidate. It keeps whatever the person has saved since the drafts."""
    edits = {}
    for path in dict.fromkeys(draft.path for draft in candidate):
        _, content = read_version(real_path(path, directory))
        file = TextFile.of(Path(path), content)
        text = file.text
        for draft in candidate:
            if draft.path == path:
                text = _applied_to(text, draft)
        file.check_encoding(text, may_lose="")
        edits[path] = Exactly(content, file.encode(text))
    return edits


def _applied_to(text: str, draft: Draft) -> str:
    before = draft.before or ""
    evasion = evasion_in(before, draft.after)
    if evasion:
        raise EditRefused(f"a change to {draft.path} was not tried: {evasion}")
    merged = carry_over(_as_bytes(before), _as_bytes(draft.after), _as_bytes(text))
    if not merged.complete:
        raise EditRefused(f"a change to {draft.path} was not tried, since those lines have been saved meanwhile")
    return merged.content.decode("utf-8", "surrogateescape")


def _as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
