"""The `fix` tool: the verdict on a check that must pass, and what becomes of the turn's edits.

If the check fails, `jobs/repair/` looks for a change that makes it pass.
"""

import math
import os
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import trio
from attrs import evolve

from wisp.audit.recorder import Recorder
from wisp.base.errors import WispError
from wisp.base.text import byte_size, decode, first_bytes, shorten
from wisp.journal.results import CheckResult
from wisp.shell.shell import Command
from wisp.tools.checks import evasion_in, fewer_tests, run_check
from wisp.tools.tool import Check, ToolContext, Workplace
from wisp.workspace.files import is_test
from wisp.workspace.history import History
from wisp.workspace.restore import where_copies_are
from wisp.workspace.transaction import one_fix_at_a_time, transaction
from wisp.workspace.undo_store import Change, Checkpoint, Origin
from wisp.workspace.usual_check import is_a_usual_check, usual_check

_DIFF_BYTES = 6000
_USUAL_WAIT_SECONDS = 600
_RUNNER_SETTINGS = re.compile(r"conftest\.py$|\.?pytest\.(?:ini|toml)$|(?:jest|vitest)\.config\.|\.mocharc\.")


@asynccontextmanager
async def checked(command: str, place: Workplace, audit: Recorder, *, run_now: bool) -> AsyncIterator[Check]:
    """Wrap work that must end with `command` passing. Its edits are taken back unless the caller keeps them.

    The command is approved once, however often it is run.
    """
    cleared = await place.shell.clear(Command(command), audit)
    first = await run_check(cleared, place, audit) if run_now else None
    async with transaction(History.of(place.home, place.directory), audit) as edits:
        yield Check(cleared, edits, first)


async def run(chosen: str | None, context: ToolContext) -> CheckResult:
    """Make the `chosen` command or the project's tests pass, or else leave the files as they were."""
    if context.check:
        return await _fix(context.check, context)
    place = context.place
    command = chosen or await trio.to_thread.run_sync(usual_check, place.directory)
    if not command:
        raise WispError("wisp cannot tell how this project is tested; name the command, as in wisp fix -- make test")
    async with checked(command, place, context.audit, run_now=False) as check:
        if chosen and not await trio.to_thread.run_sync(is_a_usual_check, command, place.directory):
            await place.shell.run(check.cleared, context.audit)  # A model chose it, so what it does goes on record.
        result = await _fix(check, context)
        if not result.passed:
            return result
        check.edits.keep()
    changes = await trio.to_thread.run_sync(check.edits.history.changes, Checkpoint(context.audit.turn_id))
    tests = _tests_among(changes, place)
    if tests:
        note = f"this turn has changed {', '.join(tests)}, so the tests are not those it began with"
        return evolve(result, notes=(*result.notes, note))
    return result


async def _fix(check: Check, context: ToolContext) -> CheckResult:
    """Run the check on the turn's edits so far, repair the code if it fails, and take all back if it still does."""
    place = context.place
    earlier = await check.edits.changes()
    notes = []
    cheat = await trio.to_thread.run_sync(_cheat_among, earlier, check, place)
    if cheat:
        await check.edits.take_back()
        notes.append(f"{cheat}, so the turn's changes were taken back")
    before = check.first
    if before and before.passed and _tests_among(earlier, place):
        before = None  # A request may remove tests, if they all passed when it began.

    async with one_fix_at_a_time(check.edits.history, _seconds_to_wait(place)):
        first = await run_check(check.cleared, place, context.audit, before=before)
        result = CheckResult(check.cleared.command.line, True, first.result.exit_status)
        if not first.passed:
            baseline = before if before and fewer_tests(before, first) else first
            result = await context.repair(check.cleared, first, baseline, context)
        elif cheat:  # A command made those changes without naming them, so they are still there.
            result = evolve(result, passed=False, doubt=cheat)

    result = evolve(result, notes=(*first.result.notes, *notes, *result.notes))
    if result.passed:
        return await _with_the_diff(result, check)
    return await _with_all_taken_back(result, check, earlier, place)


def _seconds_to_wait(place: Workplace) -> float:
    """Return how long to wait for another fix in the same project to end."""
    seconds = place.settings.fix.seconds
    if seconds is None:
        return _USUAL_WAIT_SECONDS
    return seconds or math.inf


async def _with_the_diff(result: CheckResult, check: Check) -> CheckResult:
    diff = await check.edits.diff()
    notes = result.notes
    if byte_size(diff) > _DIFF_BYTES:
        notes += ("the diff is cut short; wisp diff shows all of it",)
    return evolve(result, diff=first_bytes(diff, _DIFF_BYTES), notes=notes, undone=_count_undone(check))


async def _with_all_taken_back(
    result: CheckResult, check: Check, earlier: Sequence[Change], place: Workplace
) -> CheckResult:
    """Take back the turn's edits, and add a note on each file that is not as it was."""
    await check.edits.take_back()
    notes = list(result.notes)
    notes += [each.describe(place.directory) for each in check.edits.undone if each.left]
    notes += where_copies_are(check.edits.undone)
    stayed = _names_of([each for each in earlier if each.origin is Origin.SEEN and each.is_notable], place)
    if stayed:
        notes.append(f"{shorten(', '.join(stayed), 300)} changed while a command ran; wisp undo takes that back too")
    return evolve(result, notes=tuple(notes), undone=_count_undone(check))


def _count_undone(check: Check) -> int:
    return len({each.path for each in check.edits.undone if not each.left})


def _names_of(changes: Sequence[Change], place: Workplace) -> list[str]:
    return [os.path.relpath(change.path, place.directory.resolve()) for change in changes]


def _tests_among(changes: Sequence[Change], place: Workplace) -> list[str]:
    """Return the tests that were changed, and the settings of a test runner that were changed or added.

    A new test does not count, since it cannot make an old one pass.
    """
    changed = [each for each in changes if each.is_notable and (each.before or _RUNNER_SETTINGS.match(each.path.name))]
    names = _names_of(changed, place)
    return [name for name in names if is_test(name) or _RUNNER_SETTINGS.match(os.path.basename(name))]


def _cheat_among(changes: Sequence[Change], check: Check, place: Workplace) -> str:
    """Say how a request's changes get round a check that failed before them, if they do. It blocks."""
    if not check.first or check.first.passed:
        return ""
    tests = _tests_among(changes, place)
    if tests:
        return f"changing {', '.join(tests)} is no fix"
    with check.edits.history.open() as store:
        for change in changes:
            if change.before and change.after:
                old, new = (decode(store.content(version) or b"") for version in (change.before, change.after))
                evasion = evasion_in(old, new)
                if evasion:
                    return f"the change to {change.path.name} is no fix: {evasion}"
    return ""
