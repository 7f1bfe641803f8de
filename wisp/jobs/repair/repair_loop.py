"""The search for a change that makes a failing check pass. Such a change is called a cure here.

Code finds the suspects and judges each try, and the model only writes corrections. Between two tries, the files are as
they were.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice

import trio
from attrs import define, evolve, field, frozen

from wisp.approval.request import NotApproved
from wisp.audit.events.turns import JobStep
from wisp.base.errors import WispError
from wisp.base.text import shorten
from wisp.jobs.asking import NoAnswer, Rejected, ask_one
from wisp.jobs.change.drafts import Draft, with_one_part_undone
from wisp.jobs.repair.brief import Brief, Form, forms_for
from wisp.jobs.repair.diagnose import Diagnosis, diagnose
from wisp.jobs.repair.failures import BROKEN_BUILD, count_failures
from wisp.jobs.repair.overfit import fits_the_test, is_a_shortcut
from wisp.jobs.repair.small_edits import SmallEdit, small_edits
from wisp.jobs.repair.suspects import SHORT_FUNCTION, Span, Suspect
from wisp.jobs.repair.traced_run import run_traced
from wisp.jobs.repair.trials import Candidate, Trials, Unreliable
from wisp.journal.results import CheckResult, Excerpt, FileChange
from wisp.shell.shell import Cleared
from wisp.tools.checks import fewer_tests
from wisp.tools.project_tools import EDIT_FILE
from wisp.tools.readable import project_instructions
from wisp.tools.tool import CheckRun, ToolContext
from wisp.workspace.text_file import EditRefused

# For each round of samples, the rank of the suspect that it is about. After the last round, wisp gives up.
_ROUNDS = (0, 1, 0, 2, 1, 0)
_ROUNDS_BEFORE_SMALL_EDITS = 2  # The model knows what the code is for, so it goes first.
_LEAST_SHARE_OF_THE_BEST_SCORE = 0.5
_SMALL_MODEL_SAMPLES, _LARGE_MODEL_SAMPLES = 8, 2
_LARGE_MODEL_LINES = 150
_SMALL_MODEL_SECONDS, _LARGE_MODEL_SECONDS = 80, 600
_FEWEST_RUNS_OF_THE_CHECK = 12  # A slow check gets the time for this many runs.
_SMALL_EDIT_SECONDS = 15
_MOST_PARTS_TO_UNDO = 4
_SHOWN_SUSPECTS = 3
_TRIES_TOLD_TO_THE_MODEL, _TRIES_LISTED = 3, 6


async def repair(
    check: Cleared,
    first: CheckRun,
    baseline: CheckRun,
    tools: ToolContext,
    on_diagnosis: Callable[[CheckResult], None] = lambda _: None,
) -> CheckResult:
    """Look for a cure for the failed run `first`, and keep it once it has proved to be one.

    A pass must run as many tests as `baseline` did. If there is no cure, the result says what is known. `on_diagnosis`
    gets the failure and the suspects before any try, so that the caller has them even if the repair is stopped.
    """
    deadline = trio.current_time() + _seconds_for(first, tools)
    # `wisp fix -- make test` has no words but the command.
    request = "" if tools.check and first.result.command in tools.request else tools.request
    diagnosis = await diagnose(first, check, tools, request)
    not_fixed = _result_of(first, diagnosis)
    on_diagnosis(not_fixed)

    trials = Trials(check, first, baseline, tools)
    search = _Search(trials, tools, request, diagnosis, tries_left=tools.place.settings.fix.tries)
    try:
        if search.tries_left and EDIT_FILE.name in tools.tools:
            if not diagnosis.failing_traces:  # A traced run that failed has confirmed it already.
                await trials.confirm_failure()
            await search.run(deadline)
        if search.cure:
            changes, _ = await trials.prove(search.cure, keep=True)
            return CheckResult(not_fixed.command, True, 0, not_fixed.failure, search.listed_tries, changes)
        if search.suggestion:
            _, patch = await trials.prove(search.suggestion, keep=False)
            not_fixed = evolve(not_fixed, suggestion=patch)
    except Unreliable as doubt:
        return evolve(not_fixed, suspects=(), doubt=str(doubt))
    except NotApproved as refusal:
        search.notes.append(f"the edit was not approved: {refusal}")
    except WispError as error:
        search.notes.append(f"fixing was stopped: {error}")
    await trials.rebuild()
    return evolve(not_fixed, tried=search.listed_tries, notes=tuple(search.notes))


def _seconds_for(first: CheckRun, tools: ToolContext) -> float:
    """Return the time after which wisp gives up. A small model that has not found a cure soon seldom finds one."""
    seconds = tools.place.settings.fix.seconds
    if seconds is not None:
        return seconds or math.inf
    usual = _SMALL_MODEL_SECONDS if tools.model.info.is_small else _LARGE_MODEL_SECONDS
    return max(usual, _FEWEST_RUNS_OF_THE_CHECK * first.result.seconds)


def _result_of(first: CheckRun, diagnosis: Diagnosis) -> CheckResult:
    """Return the result of a repair that has found the suspects and no cure."""
    suspects = diagnosis.suspects[:_SHOWN_SUSPECTS]
    places = [diagnosis.place_of(suspect) for suspect in suspects]
    return CheckResult(
        first.result.command,
        passed=False,
        exit_status=first.result.exit_status,
        failure=diagnosis.failure_for(*suspects[:1]).message,
        suspects=tuple(Excerpt(place.path, place.line or 1, place.lines, place.label) for place in places),
        doubt=f"it exits with 0, but {first.objection}" if first.objection else "",
    )


@frozen
class _Try:
    """What came of trying a draft. If it did not help, `summary` may give the change in one line."""

    has_helped: bool
    summary: str = ""


@define
class _Search:
    """The state of the search.

    `progress` has the changes that made fewer tests fail, and `diagnosis` is of the code with them. A `suggestion`
    passes the check, but is not trusted as a cure.
    """

    trials: Trials
    tools: ToolContext
    request: str
    diagnosis: Diagnosis
    tries_left: int
    progress: Candidate = ()
    cure: Candidate = ()
    suggestion: Candidate = ()
    notes: list[str] = field(factory=list)
    _failed_tries: dict[str, list[str]] = field(factory=dict)  # By the name of the suspect.
    _seen: set[Candidate] = field(factory=set)

    @property
    def listed_tries(self) -> tuple[str, ...]:
        return tuple(self._all_failed_tries[:_TRIES_LISTED])

    @property
    def _all_failed_tries(self) -> list[str]:
        return [summary for summaries in self._failed_tries.values() for summary in summaries]

    @property
    def _is_small_model(self) -> bool:
        return self.tools.model.info.is_small

    async def run(self, deadline: float) -> None:
        with trio.move_on_at(deadline):
            # Whatever still fails after a change that helped gets rounds of its own.
            while await self._run_rounds() and not self.cure:
                pass
            if self.cure and self._is_small_model:
                await self._shrink_cure()
        if self.cure:
            return
        if trio.current_time() >= deadline:
            self.notes.append("the time for fixing ran out; the setting fix.seconds gives it more")
        unlisted = len(self._all_failed_tries) - _TRIES_LISTED
        if unlisted > 0:
            self.notes.append(f"{unlisted} more changes to {', '.join(self._failed_tries)} did not help either")
        if self.progress:
            self.notes.append("a change made fewer tests fail, but none made them all pass, so it was not kept")

    async def _run_rounds(self) -> bool:
        """Ask for corrections of the likeliest suspects in turn. Return whether one has helped."""
        suspects = self.diagnosis.suspects
        if not suspects:
            self.notes.append("its output points to no source of the project that is not a test")
            return False
        least_score = _LEAST_SHARE_OF_THE_BEST_SCORE * suspects[0].score
        likely = [suspect for suspect in suspects[:_SHOWN_SUSPECTS] if suspect.score >= least_score]

        # An edit that is not committed yet is mostly a slip, and its line is known.
        rounds_before_small_edits = 0 if self.diagnosis.is_newly_edited(likely[0]) else _ROUNDS_BEFORE_SMALL_EDITS
        times_asked = Counter[Span]()
        for number, rank in enumerate(_ROUNDS):
            if number == rounds_before_small_edits and await self._try_small_edits_and_ask(likely):
                return True
            suspect = likely[rank % len(likely)]
            if await self._try_corrections(await self._brief_on(suspect, times_asked[suspect.span])):
                return True
            times_asked[suspect.span] += 1
        return False

    async def _brief_on(self, suspect: Suspect, times_asked: int) -> Brief:
        code = self.diagnosis.code_of(suspect, SHORT_FUNCTION if self._is_small_model else _LARGE_MODEL_LINES)
        failure = self.diagnosis.failure_for(suspect)
        forms = forms_for(
            code,
            failure,
            is_small_model=self._is_small_model,
            has_a_suite=self.diagnosis.has_a_suite,
            is_thinly_tested=self.diagnosis.is_thinly_tested(suspect.span),
        )
        instructions = [
            await project_instructions(suspect.span.path, self.tools.place),
            await self.tools.standing_instructions(),
        ]
        tried: list[str] = []
        if not self._is_small_model:  # Shown a wrong change, a small model makes it again.
            tried = self._failed_tries.get(suspect.span.label, [])[-_TRIES_TOLD_TO_THE_MODEL:]
        return Brief(
            code,
            failure,
            form=forms[min(times_asked, len(forms) - 1)],
            request=self.request,
            instructions="\n\n".join(text for text in instructions if text),
            tried=tried,
        )

    async def _try_corrections(self, brief: Brief) -> bool:
        """Try each of a batch of the model's corrections as it arrives. Return whether one has helped."""
        samples = min(self.tries_left, _SMALL_MODEL_SAMPLES if self._is_small_model else _LARGE_MODEL_SAMPLES)
        if not samples:
            return False
        name, most = brief.code.span.label, self.tools.place.settings.fix.tries
        used = most - self.tries_left
        await self._step(f"tries {used + 1} to {used + samples} of {most}: {name}")
        self.tries_left -= samples

        async def check(reply: str) -> None:
            draft = await trio.to_thread.run_sync(brief.draft_in, reply)
            result = await self._try(draft, is_trusted=self._is_trusted(draft, brief))
            if result.summary:
                self._failed_tries.setdefault(name, []).append(result.summary)
            if not result.has_helped:
                raise Rejected("it did not help")

        try:
            await ask_one(self.tools.model, brief.question(check, samples))
        except NoAnswer:
            return False
        return True

    def _is_trusted(self, draft: Draft, brief: Brief) -> bool:
        """Whether a pass with this correction would say something of other inputs than the failing test's."""
        if fits_the_test(draft, brief.failure):
            return False
        if not self._is_small_model:
            return True
        return not is_a_shortcut(draft, has_one_example=self.diagnosis.has_one_example)

    async def _try_small_edits_and_ask(self, suspects: Sequence[Suspect]) -> bool:
        """Find a small edit that passes, and ask the model to correct that line. Return whether its reply has helped.

        The edit itself is only a suggestion, since a blind edit that passes is often nonsense. One that gives the line
        back as it was committed is a cure.
        """
        edit = await self._first_passing_small_edit(suspects)
        if edit is None:
            return False
        if self.diagnosis.was_committed(edit.suspect.span.path, edit.new):
            self.cure = self.suggestion
            return True
        brief = await self._brief_on(edit.suspect, times_asked=0)
        return await self._try_corrections(evolve(brief, form=Form.LINE, faulty_line=edit.number))

    async def _first_passing_small_edit(self, suspects: Sequence[Suspect]) -> SmallEdit | None:
        most = self.tools.place.settings.fix.small_edits
        is_build_broken = BROKEN_BUILD <= self.diagnosis.count < math.inf
        # A larger model sees such slips itself, and a build that fails has another kind of fault.
        if not most or self.suggestion or not self._is_small_model or is_build_broken:
            return None
        await self._step("small edits that need no model")
        files = self.diagnosis.code.files
        with trio.move_on_after(_SMALL_EDIT_SECONDS):
            for edit in islice(small_edits(files, suspects), most):
                await self._try(edit.draft_of(files[edit.suspect.span.path]), is_trusted=False)
                if self.suggestion:
                    return edit
        return None

    async def _try(self, draft: Draft, *, is_trusted: bool) -> _Try:
        """Try a draft on top of the progress so far.

        A draft that is not trusted never counts as help. If the whole check passes with it, it is the suggestion.
        """
        candidate = (*self.progress, draft)
        if is_trusted and candidate == self.suggestion:  # The model has written what a small edit found.
            self.cure = candidate
            return _Try(has_helped=True)
        if candidate in self._seen:
            return _Try(has_helped=False)
        self._seen.add(candidate)
        try:
            async with self.trials.applied(candidate) as trial:
                summary = "; ".join(_in_one_line(change) for change in trial.changes)
                return await self._judge(candidate, summary, is_trusted=is_trusted)
        except EditRefused:
            return _Try(has_helped=False)

    async def _judge(self, candidate: Candidate, summary: str, *, is_trusted: bool) -> _Try:
        """Run the tests on the candidate, which is in the files, and note what they show."""
        if not await self._helps_a_failing_test():
            return _Try(False, summary)
        run = await self.trials.run_trial()
        if run.passed and is_trusted:
            self.cure = candidate
            return _Try(has_helped=True)
        if run.passed:
            self.suggestion = self.suggestion or candidate
            return _Try(has_helped=False)

        count = await trio.to_thread.run_sync(count_failures, run, self.diagnosis.code)
        if is_trusted and count < self.diagnosis.count and not fewer_tests(self.trials.baseline, run):
            self.diagnosis = await diagnose(run, self.trials.check, self.tools, self.request)
            self.progress = candidate
            return _Try(has_helped=True)
        if run.objection:
            return _Try(False, f"{summary} ({run.objection})")
        if count > self.diagnosis.count:
            return _Try(False, f"{summary} (more tests fail)")
        return _Try(False, summary)

    async def _helps_a_failing_test(self) -> bool:
        """Run only the tests that fail, which is much quicker than the whole check. True if they cannot be run so."""
        selection = self.diagnosis.selection
        if not selection:
            return True
        seconds = self.trials.seconds_for_a_trial
        run, traces = await run_traced(self.trials.check, self.tools, selection, seconds=seconds)
        if selection.only:
            return any(trace.outcome == "passed" for trace in traces)
        return await trio.to_thread.run_sync(count_failures, run, self.diagnosis.code) < self.diagnosis.count

    async def _shrink_cure(self) -> None:
        """Take out each part of the cure that the check passes without, since nothing has tested such a part."""
        *earlier, draft = self.cure
        for smaller in with_one_part_undone(draft)[:_MOST_PARTS_TO_UNDO]:
            with suppress(EditRefused):
                async with self.trials.applied((*earlier, smaller)):
                    if await self._helps_a_failing_test() and (await self.trials.run_trial()).passed:
                        self.cure = (*earlier, smaller)
                        break
        if self.cure[-1] != draft:
            await self._shrink_cure()

    async def _step(self, text: str) -> None:
        await self.tools.audit.record(JobStep("fix", text))


def _in_one_line(change: FileChange) -> str:
    old = shorten(" ".join(" ".join(change.removed).split()), 80)
    new = shorten(" ".join(" ".join(change.added).split()), 120)
    return f"{change.path}: {old or '(nothing)'} → {new or '(nothing)'}"
