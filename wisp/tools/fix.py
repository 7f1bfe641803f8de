"""Changing the source until a check passes. Code finds the suspects and judges each try; the model only rewrites."""

import math
import os
import re
from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import trio
from attrs import define, evolve, field, frozen

from actors import cleanup
from wisp.approval.request import NotApproved
from wisp.audit.recorder import Recorder
from wisp.base.errors import WispError
from wisp.base.files import real_path
from wisp.base.text import byte_size, first_bytes, shorten
from wisp.journal.results import CheckResult, CommandResult, FileChange
from wisp.models.protocol import ReplyTooLong
from wisp.privacy.redaction import mask_secrets
from wisp.shell.shell import Cleared, Command
from wisp.tools.edit_file import change_file
from wisp.tools.narrow import code_in, prompts, readable_unasked
from wisp.tools.project import EDIT_FILE, FixArguments
from wisp.tools.run_command import result_of
from wisp.tools.tool import Check, ToolContext, Workplace
from wisp.workspace import undo
from wisp.workspace.definitions import is_hand_written
from wisp.workspace.edits import Exactly
from wisp.workspace.history import Checkpoint, History, is_notable
from wisp.workspace.small_edits import SmallEdit, small_edits
from wisp.workspace.suspects import Region, Sources, usual_check

_CODE_BYTES = 1200
_END_OF_CODE = "\n```\n\n"  # What a model goes on to say costs as much as the code.
_FAILURE_BYTES = 500
_DIFF_BYTES = 6000
_MOST_NOTES = 10
_TEMPERATURE = 0.9
_SHORTEST_LIMIT_SECONDS, _QUICK_SECONDS = 20, 5
_MOST_SEARCHED = 6
_BROKEN_BUILD = 1000
_RUNNER_SETTINGS = re.compile(r"conftest\.py$|\.?pytest\.(?:ini|toml)$|(?:jest|vitest)\.config\.|\.mocharc\.")


@frozen
class _Run:
    """A run of the check. `failures` is how many it had, as far as they could be read."""

    result: CommandResult
    failures: float = 0
    failure: str = ""
    test: tuple[str, ...] = ()
    suspects: tuple[Region, ...] = ()
    unlikely: frozenset[Region] = frozenset()


async def run(arguments: FixArguments, context: ToolContext) -> CheckResult:
    """However it ends, the check passes or the files are as they were."""
    if not (check := context.check):
        command = arguments.command or await trio.to_thread.run_sync(usual_check, context.place.directory)
        if not command:
            raise WispError(
                "wisp cannot tell how this project is tested; name the command, as in wisp fix -- make test"
            )
        check = await begin_check(command, context.place, context.audit, run_now=False)
    history = History.of(context.place.home, context.place.directory)
    fixing, passed, tests = _Fixing(check.cleared, context, history), False, list[str]()
    try:
        if check.failed_at_first and (tests := await trio.to_thread.run_sync(_tests_changed, history, check.start)):
            await trio.to_thread.run_sync(undo.undo, history, check.start)
            fixing.notes.append(f"changing {', '.join(tests)} is no fix, so the turn's changes were taken back")
        earlier = await trio.to_thread.run_sync(_files_changed, history, check.start)
        # What a model chose to run is all its own doing, whatever that changes.
        first = fixing.best = await fixing.check(spare_saves=bool(context.check))
        with trio.move_on_after(context.place.settings.fix.seconds or math.inf) as limit:
            await fixing.until_it_passes()
        passed = fixing.best.result.ok
    finally:
        undone = [] if passed else await take_back(check.start, context.place)
    fixing.notes += ["the time for fixing ran out"] * limit.cancelled_caught
    fixing.note_what_else(undone, earlier)
    if passed and not context.check:
        turn = Checkpoint(context.audit.turn_id)
        if edited := await trio.to_thread.run_sync(_tests_changed, history, turn):
            fixing.notes.append(f"this turn has changed {', '.join(edited)}, so the tests are not those it began with")
    changed = {*earlier, *(real_path(change.path, history.project) for change in fixing.kept)}
    diff = await trio.to_thread.run_sync(partial(undo.diff, history, check.start, only=changed)) if passed else ""
    if byte_size(diff) > _DIFF_BYTES:
        fixing.notes.append("the diff is cut short; wisp diff shows all of it")
    return CheckResult(
        check.cleared.command.line,
        passed,
        (fixing.best if passed else first).result.exit_status,
        first.failure,
        tuple(fixing.tried),
        tuple(fixing.kept) if passed else (),
        first_bytes(diff, _DIFF_BYTES),
        (*first.result.notes, *list(dict.fromkeys(fixing.notes))[-_MOST_NOTES:]),
        len(tests) or (0 if passed else len(earlier)),
    )


async def begin_check(command: str, place: Workplace, audit: Recorder, *, run_now: bool) -> Check:
    """It is approved once, however often it is run."""
    cleared = await place.shell.clear(Command(command), audit)
    outcome = await place.shell.run(cleared, audit) if run_now else None
    start = await trio.to_thread.run_sync(History.of(place.home, place.directory).checkpoint, audit.turn_id)
    return Check(cleared, start, bool(outcome and not result_of(command, outcome).ok))


async def take_back(since: Checkpoint, place: Workplace) -> list[undo.Undone]:
    """Even in a task that is cancelled."""
    with cleanup(math.inf):
        return await trio.to_thread.run_sync(undo.undo, History.of(place.home, place.directory), since)
    raise AssertionError("a shielded scope with no deadline is never cancelled")


def _files_changed(history: History, since: Checkpoint) -> list[Path]:
    return [
        each.path
        for each in history.changes(since)
        if not (version := each.after or each.before) or not version.is_folder
    ]


def _tests_changed(history: History, since: Checkpoint) -> list[str]:
    """A new test cannot make an old one pass, but new settings for its runner can."""
    from wisp.condense.project import is_test

    changes = (each for each in history.changes(since) if each.before or _RUNNER_SETTINGS.match(each.path.name))
    names = (os.path.relpath(each.path, history.project) for each in changes if is_notable(each))
    return [name for name in names if is_test(name) or _RUNNER_SETTINGS.match(os.path.basename(name))]


@define
class _Fixing:
    cleared: Cleared
    context: ToolContext
    history: History
    best: _Run = field(init=False)
    kept: list[FileChange] = field(factory=list)
    tried: list[str] = field(factory=list)
    notes: list[str] = field(factory=list)
    _seen: list[dict[str, Exactly]] = field(factory=list)

    async def check(self, seconds: int | None = None, *, spare_saves: bool = True) -> _Run:
        """Its exit status alone decides. Source that changes meanwhile is the person's work, and is never undone."""
        command = evolve(self.cleared.command, timeout_seconds=seconds)
        before = await trio.to_thread.run_sync(self.history.checkpoint, self.context.audit.turn_id)
        try:
            outcome = await self.context.place.shell.run(evolve(self.cleared, command=command), self.context.audit)
        finally:
            if spare_saves:
                with cleanup(math.inf):
                    await trio.to_thread.run_sync(self.history.disown, before, is_hand_written)
        result = result_of(command.line, outcome)
        return _Run(result) if result.ok else await trio.to_thread.run_sync(_diagnosis, result, self._sources())

    def note_what_else(self, undone: Sequence[undo.Undone], edited: Container[Path]) -> None:
        """Of the files that could not be put back, and those that were though no edit had changed them."""
        top, kept = self.history.project, {real_path(change.path, self.history.project) for change in self.kept}
        for each in undone:
            if each.left:
                self.notes.append(each.describe(top))
            elif each.outcome == "restored" and each.path not in edited and each.path not in kept:
                name, copies = os.path.relpath(each.path, top), self.history.folder / "undone"
                self.notes.append(f"{name} changed while the check ran, and was put back; a copy is in {copies}")

    def _sources(self) -> Sources:
        from wisp.condense.project import is_own, is_test

        may_read = readable_unasked(self.context.place)
        return Sources(self.history.project, lambda path: is_own(path) and not is_test(path) and may_read(path))

    async def until_it_passes(self) -> None:
        tries = self.context.place.settings.fix.tries if EDIT_FILE.name in self.context.tools else 0
        turns, edits = Counter[Region](), self._small_edits()
        for _ in range(tries):
            if self.best.result.ok:
                return
            if not self.best.suspects:
                self.notes.append("its output points to no source of the project that is not a test")
                return
            try:
                if await self._try_a_correction(turns):
                    turns, edits = Counter(), self._small_edits()
                else:  # The model knows what the code is for, so it goes first.
                    await self._try_small_edits(edits)
            except NotApproved as refusal:
                self.notes.append(f"the edit was not approved: {refusal}")
                return
            except WispError as error:
                self.notes.append(f"fixing was stopped: {error}")
                return

    async def _try_a_correction(self, turns: Counter[Region]) -> bool:
        """Whether it helped. `turns` counts the tries at each suspect; an unlikely one waits for two at the others."""
        ranks = {region: turns[region] + 1.5 * (region in self.best.unlikely) for region in self.best.suspects}
        waiting = [region for region, rank in ranks.items() if rank == min(ranks.values())]
        shown = next(batch for batch in _batches(self.best.suspects) if waiting[0] in batch)
        region = await self._likeliest([each for each in waiting if each in shown], shown)
        code = await self._correction(region, shown, turns[region])
        turns[region] += 1
        make = partial(self._sources().with_correction, code, shown)
        lesson = await self._try(make, _SHORTEST_LIMIT_SECONDS, self.best.failures)
        self.tried += [lesson] if lesson else []
        return lesson is None

    def _small_edits(self) -> Iterator[SmallEdit]:
        suspects, unlikely = self.best.suspects[:_MOST_SEARCHED], self.best.unlikely
        yield from small_edits([region for region in suspects if region not in unlikely])
        yield from small_edits([region for region in suspects if region in unlikely])

    async def _try_small_edits(self, edits: Iterator[SmallEdit]) -> None:
        """Blind edits make some test pass by chance, so only one that passes them all is kept.

        A larger model sees such slips itself, and a build that fails has another kind of fault.
        """
        is_worth_it = self.best.result.seconds <= _QUICK_SECONDS and self.best.failures < _BROKEN_BUILD
        most = self.context.place.settings.fix.small_edits if is_worth_it and self.context.model.info.is_small else 0
        for edit in islice(edits, most):
            if await self._try(partial(_with_edit, self._sources(), edit), _QUICK_SECONDS, 0) is None:
                self.notes.append("this came of trying small edits in turn, so only the check speaks for it")
                return

    async def _try(self, make: Callable[[], dict[str, Exactly]], seconds: int, failures: float) -> str | None:
        """Keep the edits if the check then passes or has under so many `failures`. Else, say what came of them."""
        before = await trio.to_thread.run_sync(self.history.checkpoint, self.context.audit.turn_id)
        changes = []
        try:
            if not (edits := await trio.to_thread.run_sync(make)) or edits in self._seen:
                return ""
            self._seen.append(edits)
            for path, edit in edits.items():
                changes.append(await change_file(path, edit, self.context))
        except NotApproved:
            raise
        except WispError as error:
            lesson = shorten(str(error), 200)
        else:
            run = await self.check(max(seconds, math.ceil(5 * self.best.result.seconds)))  # It may loop for ever.
            if run.result.ok or run.failures < failures:
                self.best, self.kept = run, self.kept + changes
                return None
            outcome = shorten(run.failure.partition("\n")[0], 160) if run.failure != self.best.failure else ""
            lesson = "; ".join(map(_in_a_line, changes)) + f" (then: {outcome})" * bool(outcome)
        undone = await take_back(before, self.context.place)
        edited = {real_path(change.path, self.history.project) for change in changes}
        self.note_what_else(undone, edited)
        if any(each.left and each.path in edited for each in undone):
            raise WispError("the last try could not be taken back")
        return lesson

    def _question(self, shown: Sequence[Region]) -> str:
        """What differs between tries comes after this, so that the runtime's cache serves it."""
        words, run = prompts("fix"), self.best
        test = words["test"].format(test="\n".join(run.test)) if run.test else ""
        code = "\n\n".join(region.text for region in shown)
        return str(words["question"].format(code=code, test=test, failure=run.failure))

    async def _likeliest(self, waiting: Sequence[Region], shown: Sequence[Region]) -> Region:
        by_name = {region.name: region for region in reversed(waiting) if region.name}
        if len(by_name) < 2 or len(by_name) < len(waiting):
            return waiting[0]
        words, names = prompts("fix"), list(reversed(by_name))
        question = self._question(shown) + words["which"].format(names=", ".join(names))
        with suppress(ReplyTooLong):
            reply = await self.context.ask(words["system"], question, max_tokens=40, schema={"enum": names})
            return by_name.get(reply.strip('"` \n'), waiting[0])
        return waiting[0]

    async def _correction(self, region: Region, shown: Sequence[Region], earlier_tries: int) -> str:
        words, question = prompts("fix"), self._question(shown)
        if earlier_tries and self.tried:
            question += words["tried"].format(changes="\n".join(self.tried[-3:]))
        question += words["endings"][min(earlier_tries, 1)].format(name=region.name or "the code")
        ask = partial(self.context.ask, max_tokens=len(region.text) // 2 + 150, stop=_END_OF_CODE)
        with suppress(ReplyTooLong):
            return code_in(await ask(words["system"], question, temperature=_TEMPERATURE * (earlier_tries > 1)))
        return ""


def _with_edit(sources: Sources, edit: SmallEdit) -> dict[str, Exactly]:
    """Nothing, if the person has changed that line meanwhile."""
    is_current = sources.lines(edit.path)[edit.number - 1 : edit.number] == [edit.old]
    return {edit.path: sources.with_line(edit.path, edit.number, edit.new)} if is_current else {}


def _diagnosis(result: CommandResult, sources: Sources) -> _Run:
    from wisp.condense.builds.reading import find_failures
    from wisp.condense.project import is_test

    findings = find_failures(result.body, sources.top)
    if not findings:
        tail = "\n".join(result.body.strip().splitlines()[-6:])
        return _Run(result, math.inf, mask_secrets(tail[-_FAILURE_BYTES:]))
    # A build or an import that fails hides every test behind it.
    count = sum(_BROKEN_BUILD * found.count if found.kind == "error" else found.count for found in findings)
    runs = []
    for found in findings[:5]:
        frames = [*(found.frames or ()), *(frame for each in found.related or () for frame in each.frames)]
        in_test = next((frame for frame in frames if is_test(frame.path)), None)
        test = sources.test_up_to(in_test.path, in_test.line) if in_test else []
        called = [frame for frame in found.calls or () if frame.function]
        suspects = sources.suspects([(frame.path, frame.line) for frame in (*frames, *called)], test)
        tested = sources.tested_elsewhere(suspects, in_test.path, test) if in_test else []
        raised_in = {(frame.path, frame.line) for frame in frames}
        # A constant is for the model to see, and is rarely the fault.
        unlikely = {each for each in suspects if len(each.lines) == 1 or each in tested}
        unlikely -= {each for each in unlikely for path, line in raised_in if each.overlaps(Region(path, line, ("",)))}
        suspects.sort(key=unlikely.__contains__)
        labelled = {"cause": found.cause, "values": found.values, "expected": found.expected, "actual": found.actual}
        details = [f"{label}: {value}" for label, value in labelled.items() if value and value not in found.words]
        failure = mask_secrets(first_bytes("\n".join([found.words, *details]), _FAILURE_BYTES))
        failures = math.inf if result.timed_out else count
        runs.append(_Run(result, failures, failure, tuple(test), tuple(suspects), frozenset(unlikely)))
    # The failure with the fewest suspects is the nearest to its cause.
    return min(runs, key=lambda run: len(run.suspects) or math.inf)


def _batches(regions: Sequence[Region]) -> Iterator[list[Region]]:
    batch: list[Region] = []
    for region in regions:
        if batch and (not region.name or sum(len(one.text) for one in (*batch, region)) > _CODE_BYTES):
            yield batch
            batch = []
        batch.append(region)
    yield batch


def _in_a_line(change: FileChange) -> str:
    old, new = (" ".join(" ".join(lines).split()) for lines in (change.removed, change.added))
    return f"{change.path}: {shorten(old, 100) or '(nothing)'} → {shorten(new, 140) or '(nothing)'}"
