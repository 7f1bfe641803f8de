"""The verdict on a check that must pass, and what becomes of the turn's edits. `jobs/repair/` looks for the cure."""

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
_RUNNER_SETTINGS = re.compile(r"conftest\.py$|\.?pytest\.(?:ini|toml)$|(?:jest|vitest)\.config\.|\.mocharc\.")


@asynccontextmanager
async def checked(command: str, place: Workplace, audit: Recorder, *, run_now: bool) -> AsyncIterator[Check]:
    """Around work that must end with `command` passing. Its edits are taken back unless the caller keeps them.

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
    if tests := _tests_among(changes, place):
        note = f"this turn has changed {', '.join(tests)}, so the tests are not those it began with"
        return evolve(result, notes=(*result.notes, note))
    return result


async def _fix(check: Check, context: ToolContext) -> CheckResult:
    place, line = context.place, check.cleared.command.line
    earlier = await check.edits.changes()
    cheat = await trio.to_thread.run_sync(_cheat_among, earlier, check, place)
    notes = []
    if cheat:
        await check.edits.take_back()
        notes.append(f"{cheat}, so the turn's changes were taken back")
    # A request may remove tests, if they all passed when it began.
    may_have_fewer = check.first and check.first.passed and _tests_among(earlier, place)
    before = None if may_have_fewer else check.first
    async with one_fix_at_a_time(check.edits.history, place.settings.fix.seconds or math.inf):
        first = await run_check(check.cleared, place, context.audit, before=before)
        result = CheckResult(line, True, first.result.exit_status)
        if cheat and first.passed:  # A command made those changes without naming them, so they are still there.
            result = evolve(result, passed=False, doubt=cheat)
        elif not first.passed:
            baseline = before if before and fewer_tests(before, first) else first
            result = await context.repair(check.cleared, first, baseline, context)
    notes = [*first.result.notes, *notes, *result.notes]
    if result.passed:
        diff = await check.edits.diff()
        if byte_size(diff) > _DIFF_BYTES:
            notes.append("the diff is cut short; wisp diff shows all of it")
        return evolve(result, diff=first_bytes(diff, _DIFF_BYTES), notes=tuple(notes), undone=_count_undone(check))
    await check.edits.take_back()
    notes += [each.describe(place.directory) for each in check.edits.undone if each.left]
    notes += where_copies_are(check.edits.undone)
    if stayed := _names_of([each for each in earlier if each.origin is Origin.SEEN and each.is_notable], place):
        notes.append(f"{shorten(', '.join(stayed), 300)} changed while a command ran; wisp undo takes that back too")
    return evolve(result, notes=tuple(notes), undone=_count_undone(check))


def _count_undone(check: Check) -> int:
    return len({each.path for each in check.edits.undone if not each.left})


def _names_of(changes: Sequence[Change], place: Workplace) -> list[str]:
    return [os.path.relpath(change.path, place.directory.resolve()) for change in changes]


def _tests_among(changes: Sequence[Change], place: Workplace) -> list[str]:
    """The tests that were changed. A new test cannot make an old one pass, but new settings for its runner can."""
    changed = [each for each in changes if each.is_notable and (each.before or _RUNNER_SETTINGS.match(each.path.name))]
    names = _names_of(changed, place)
    return [name for name in names if is_test(name) or _RUNNER_SETTINGS.match(os.path.basename(name))]


def _cheat_among(changes: Sequence[Change], check: Check, place: Workplace) -> str:
    """How a request's changes would get round a check that failed before them, or nothing. It blocks."""
    if not check.first or check.first.passed:
        return ""
    if tests := _tests_among(changes, place):
        return f"changing {', '.join(tests)} is no fix"
    with check.edits.history.open() as store:
        for change in changes:
            if change.before and change.after:
                old, new = (decode(store.content(version) or b"") for version in (change.before, change.after))
                if evasion := evasion_in(old, new):
                    return f"the change to {change.path.name} is no fix: {evasion}"
    return ""
