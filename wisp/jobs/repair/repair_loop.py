"""The search for a change that makes a failing check pass.

Code finds the suspects and judges each try, and the model only rewrites. No change is in the files between two tries.
"""

import math
from contextlib import suppress
from itertools import islice

import trio
from attrs import define, evolve, field

from wisp.approval.request import NotApproved
from wisp.audit.events.turns import JobStep
from wisp.base.errors import WispError
from wisp.base.text import shorten
from wisp.jobs.asking import NoAnswer, Rejected, ask_one
from wisp.jobs.repair.brief import Brief
from wisp.jobs.repair.corrections import Excerpt, adds_a_branch, returns_the_expected_value
from wisp.jobs.repair.diagnose import Diagnosis, diagnose
from wisp.jobs.repair.failures import BROKEN_BUILD, count_failures
from wisp.jobs.repair.small_edits import small_edits
from wisp.jobs.repair.suspects import SHORT_FUNCTION, Suspect
from wisp.jobs.repair.traced_run import run_traced
from wisp.jobs.repair.trials import Candidate, Rewritten, Step, Trials, Unreliable, time_limit
from wisp.journal import results
from wisp.journal.results import CheckResult, FileChange
from wisp.tools.checks import fewer_tests
from wisp.tools.project_tools import EDIT_FILE
from wisp.tools.tool import ToolContext
from wisp.workspace.instructions import instructions_for
from wisp.workspace.text_file import EditRefused, as_shown

# Which suspect each round of samples is for, from the likeliest. After the last round, wisp gives up.
_ROUNDS = (0, 1, 0, 2)
_SMALL_MODEL_SAMPLES, _LARGE_MODEL_SAMPLES = 8, 2
_LARGE_MODEL_LINES = 150
_LEAST_SHARE_OF_THE_BEST = 0.5
_SMALL_EDIT_SECONDS = 20
_SHOWN_SUSPECTS = 3
_TOLD_TRIES, _LISTED_TRIES = 3, 6


async def repair(trials: Trials, tools: ToolContext) -> CheckResult:
    """Look for a cure, and keep it once it has proved to be one. If there is none, say what is known."""
    first = trials.first
    request = "" if tools.check and first.result.command in tools.request else tools.request
    may_try = tools.place.settings.fix.tries and EDIT_FILE.name in tools.tools
    result = CheckResult(first.result.command, False, first.result.exit_status)
    if first.objection:
        result = evolve(result, doubt=f"it exits with 0, but {first.objection}")
    diagnosis = await diagnose(first, trials.check, tools, request)
    result = evolve(result, failure=diagnosis.failure_for(*diagnosis.suspects[:1]).message)
    search = _Search(trials, tools, request, diagnosis, tools.place.settings.fix.tries)
    try:
        if may_try:
            await trials.confirm_failure()
            await search.run()
        if search.cure:
            changes, _ = await trials.prove(search.cure, keep=True)
            return evolve(result, passed=True, exit_status=0, doubt="", tried=search.listed_tries, changes=changes)
        if search.suggestion:
            _, patch = await trials.prove(search.suggestion, keep=False)
            result = evolve(result, suggestion=patch)
    except Unreliable as doubt:
        return evolve(result, doubt=str(doubt))
    except NotApproved as refusal:
        search.notes.append(f"the edit was not approved: {refusal}")
    except WispError as error:
        search.notes.append(f"fixing was stopped: {error}")
    await trials.rebuild()
    places = map(diagnosis.place_of, diagnosis.suspects[:_SHOWN_SUSPECTS])
    suspects = tuple(results.Excerpt(place.path, place.line or 1, place.lines, place.label) for place in places)
    return evolve(result, suspects=suspects, tried=search.listed_tries, notes=tuple(search.notes))


@define
class _Search:
    """`steps` are the changes that have helped so far, and `diagnosis` is of the code with them."""

    trials: Trials
    tools: ToolContext
    request: str
    diagnosis: Diagnosis
    tries_left: int
    steps: Candidate = ()
    cure: Candidate = ()
    suggestion: Candidate = ()
    notes: list[str] = field(factory=list)
    _tried: dict[str, list[str]] = field(factory=dict)
    _seen: list[Candidate] = field(factory=list)
    _telling_line: tuple[Suspect, str] | None = None

    @property
    def listed_tries(self) -> tuple[str, ...]:
        tried = [lesson for lessons in self._tried.values() for lesson in lessons]
        return tuple(tried[:_LISTED_TRIES])

    async def run(self) -> None:
        with trio.move_on_after(self.tools.place.settings.fix.seconds or math.inf) as limit:
            while await self._go_through_the_rounds():
                pass
        if limit.cancelled_caught:
            self.notes.append("the time for fixing ran out")
        unlisted = sum(map(len, self._tried.values())) - _LISTED_TRIES
        if unlisted > 0:
            self.notes.append(f"{unlisted} more changes to {', '.join(self._tried)} did not help either")
        if self.steps and not self.cure:
            self.notes.append("a change made fewer tests fail, but none made them all pass, so it was not kept")

    async def _go_through_the_rounds(self) -> bool:
        """Returns whether a change has helped without curing, so that what still fails deserves rounds of its own."""
        suspects, steps = self.diagnosis.suspects, self.steps
        if not suspects:
            self.notes.append("its output points to no source of the project that is not a test")
            return False
        likely = [each for each in suspects if each.score >= _LEAST_SHARE_OF_THE_BEST * suspects[0].score]
        asked: list[Suspect] = []
        for number, place in enumerate(_ROUNDS):
            if not self.tries_left:
                break
            suspect = likely[place % len(likely)]
            if number == 1 and self._telling_line:
                suspect = self._telling_line[0]
            await self._sample_corrections(suspect, is_again=suspect in asked)
            asked.append(suspect)
            if self.cure or self.steps != steps:
                return not self.cure
            if number == 0 and not self.suggestion:  # The model knows what the code is for, so it goes first.
                await self._try_small_edits(likely[:_SHOWN_SUSPECTS])
        return False

    async def _sample_corrections(self, suspect: Suspect, *, is_again: bool) -> None:
        """Try each of a batch of the model's corrections as it arrives, until one helps."""
        place, is_small = self.tools.place, self.tools.model.info.is_small
        samples = min(self.tries_left, _SMALL_MODEL_SAMPLES if is_small else _LARGE_MODEL_SAMPLES)
        path, name = suspect.span.path, suspect.span.name or suspect.span.path
        most = place.settings.fix.tries
        await self._step(f"tries {most - self.tries_left + 1} to {most - self.tries_left + samples} of {most}: {name}")
        self.tries_left -= samples

        budget = place.settings.context.project_instruction_bytes
        rules = await trio.to_thread.run_sync(instructions_for, place.directory / path, place.directory, budget)
        instructions = "\n\n".join(filter(None, (rules.text, self.tools.instructions)))
        excerpt = Excerpt.of(
            self.diagnosis.code.files[path], suspect, SHORT_FUNCTION if is_small else _LARGE_MODEL_LINES
        )
        line = self._telling_line[1] if self._telling_line and self._telling_line[0] == suspect else ""
        # Shown a wrong change, a small model makes it again.
        tried = [] if is_small else self._tried.get(name, [])[-_TOLD_TRIES:]
        brief = Brief(excerpt, self.diagnosis.failure_for(suspect), self.request, instructions, tried, line)

        async def try_it(reply: str) -> None:
            try:
                change = await trio.to_thread.run_sync(brief.change_in, reply)
                lesson = await self._try({path: change}, is_blind=self._is_fitted_to_the_test(change, brief))
            except EditRefused as error:
                raise Rejected(str(error)) from None
            if lesson:
                self._tried.setdefault(name, []).append(lesson)
            if lesson is not None:
                raise Rejected("it did not help")

        with suppress(NoAnswer):
            await ask_one(self.tools.model, brief.correction(try_it, samples, reasoned=is_again))

    def _is_fitted_to_the_test(self, change: Rewritten, brief: Brief) -> bool:
        """Whether a change looks made for the failing test's input, and so says nothing of any other.

        Where a suite has one example of an edge case, a small model's new branch is apt to catch just that example.
        """
        if returns_the_expected_value(change, brief.failure.expected):
            return True
        has_passing_tests = any(trace.outcome == "passed" for trace in self.diagnosis.evidence.traces)
        has_one_example = self.diagnosis.count == 1 and has_passing_tests
        return self.tools.model.info.is_small and has_one_example and adds_a_branch(change)

    async def _try_small_edits(self, suspects: list[Suspect]) -> None:
        """One that passes is only a suggestion, but it shows the model which line matters.

        A larger model sees such slips itself, and a build that fails has another kind of fault.
        """
        most = self.tools.place.settings.fix.small_edits
        if not most or not self.tools.model.info.is_small or BROKEN_BUILD <= self.diagnosis.count < math.inf:
            return
        await self._step("small edits that need no model")
        files = self.diagnosis.code.files
        with trio.move_on_after(_SMALL_EDIT_SECONDS):
            for edit in islice(small_edits(files, suspects), most):
                file = files[edit.suspect.span.path]
                lines = [*file.lines[: edit.number - 1], edit.new, *file.lines[edit.number :]]
                with suppress(EditRefused):
                    await self._try({file.path: Rewritten(file.text, "\n".join(lines))}, is_blind=True)
                if self.suggestion:
                    self._telling_line = edit.suspect, as_shown(file.lines[edit.number - 1].strip())
                    return

    async def _try(self, step: Step, *, is_blind: bool) -> str | None:
        """Returns None if the step has helped, and else a line on what it was, which may be empty.

        A blind step never counts as help. If the whole check passes with it, it becomes the suggestion.
        """
        candidate = (*self.steps, step)
        if not is_blind and candidate == self.suggestion:  # Now the model speaks for it too.
            self.cure = candidate
            return None
        if candidate in self._seen or all(change.before == change.after for change in step.values()):
            return ""
        self._seen.append(candidate)
        async with self.trials.applied(candidate) as trial:
            lesson = "; ".join(map(_in_a_line, trial.changes))
            if not await self._helps_a_failing_test():
                return lesson
            run = await self.trials.run()
            if run.passed and is_blind:
                self.suggestion = self.suggestion or candidate
                return ""
            if run.passed:
                self.cure = candidate
                return None
            count = await trio.to_thread.run_sync(count_failures, run, self.diagnosis.code)
            if count < self.diagnosis.count and not is_blind and not fewer_tests(self.trials.baseline, run):
                self.diagnosis = await diagnose(run, self.trials.check, self.tools, self.request)
                self.steps, self._telling_line = candidate, None
                return None
        if run.objection:
            return f"{lesson} ({run.objection})"
        return f"{lesson} (more tests fail)" if count > self.diagnosis.count else lesson

    async def _helps_a_failing_test(self) -> bool:
        """Run only the tests that fail, which is much quicker than the whole check. True if they cannot be run so."""
        selection, tools = self.diagnosis.selection, self.tools
        if not selection:
            return True
        seconds = time_limit(self.trials.first)
        run, traces = await run_traced(self.trials.check, tools.place, tools.audit, selection, seconds=seconds)
        if selection.only:
            return any(trace.outcome == "passed" for trace in traces)
        return await trio.to_thread.run_sync(count_failures, run, self.diagnosis.code) < self.diagnosis.count

    async def _step(self, text: str) -> None:
        await self.tools.audit.record(JobStep("fix", text))


def _in_a_line(change: FileChange) -> str:
    old, new = (" ".join(" ".join(lines).split()) for lines in (change.removed, change.added))
    return f"{change.path}: {shorten(old, 80) or '(nothing)'} → {shorten(new, 120) or '(nothing)'}"
