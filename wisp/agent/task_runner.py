"""Do a turn's tasks, each by its job or in the loop, and put the reply together from their outcomes."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import trio
from attrs import define, evolve, field

from wisp.agent.call_runner import CallRunner
from wisp.agent.checks.verification import Checks, check_reply
from wisp.agent.citations import Support, support_for
from wisp.agent.loop import Focus, Loop
from wisp.agent.loop_outcome import outcome_of_loop
from wisp.agent.metered_model import MeteredModel
from wisp.agent.window import ContextWindow
from wisp.audit.events.turns import JobStep
from wisp.base.errors import UsageError, WispError
from wisp.base.text import shorten
from wisp.base.wire import Json
from wisp.jobs.job import Job
from wisp.jobs.report import report
from wisp.journal.calls import ToolUse
from wisp.journal.entries import OutcomeEntry, PlanEntry
from wisp.journal.outcomes import CHAT, LOOP, OTHER, Done, NotDone, Outcome, Task, Unsure
from wisp.models.protocol import Completion, Fragment, Note, Text, ignore

if TYPE_CHECKING:
    from wisp.agent.planner import Plan

_LONGEST_HEADING = 100
_LONGEST_EARLIER_REPORTS = 2000
_LONGEST_LOOP_TASK = 200  # The journal has the whole prompt already.
# A task that fits no job may be only a question, so the loop gets just these tools. Commands go to the job `run`.
_READING_TOOLS = ("read_file", "search")


@define
class TaskRunner:
    """Does the work of one turn, in one of three ways: `run_job`, `run_plan` or `run_loop`.

    Each returns the reply, and journals an outcome for every task. With a `schema`, no text is shown on the way, and
    a last step gives the reply that shape.
    """

    calls: CallRunner
    window: ContextWindow
    model: MeteredModel
    emit: Callable[[Fragment | Note], None]
    schema: Json | None
    notes: list[str] = field(factory=list, init=False)  # The lines that go under the reply.
    checks: Checks = field(default=Checks(), init=False)  # These two are about the last prose that the model wrote.
    support: Support = field(default=Support(), init=False)
    _parts: list[str] = field(factory=list, init=False)  # The reply's text for each task so far.
    _truncated: bool = field(default=False, init=False)

    async def run_job(self, job: Job, request: str) -> Completion:
        """Give the whole request to `job`, as one task."""
        missing = set(job.needs) - {tool.name for tool in self.calls.tools}
        if missing:
            raise UsageError(f"the job {job.name} needs {' and '.join(sorted(missing))}, which this thread lacks")
        self._begin_part()
        await self._do_by_job(job, Task(job.name, request))
        return await self._joined_reply()

    async def run_loop(self, request: str) -> Completion:
        """Let the model drive itself through the whole request."""
        return await self._do_in_loop(Task(LOOP, request), None, self.schema)

    async def run_plan(self, request: str) -> Completion:
        """Cut the request into tasks, and do each in turn."""
        from wisp.agent.planner import complete_follow_up, plan_request  # A large model's turn need not load it.

        plan = await plan_request(request, self.calls)
        await self.calls.journal.append(PlanEntry(tuple(plan.tasks)))
        if not any(task.job in plan.jobs for task in plan.tasks):
            return await self._do_in_loop(Task(plan.tasks[0].job, request), _focus_for(plan.tasks), self.schema)

        for number, task in enumerate(plan.tasks):
            self._begin_part(_heading(task) if len(plan.tasks) > 1 else "")
            if not plan.only_reads(task) and self._a_change_has_failed(plan):
                await self._conclude(NotDone("it was left, since an earlier part was not done", task=task))
            elif task.job not in plan.jobs:
                await self._do_part_in_loop(task)
            elif number > 0 and plan.may_follow_up(task):
                await self._do_by_job(plan.jobs[task.job], await complete_follow_up(task, self.calls))
            else:
                await self._do_by_job(plan.jobs[task.job], task)
        return await self._joined_reply()

    def _a_change_has_failed(self, plan: "Plan") -> bool:
        """Return whether an earlier change was not done. A later one, such as a commit, usually counts on it."""
        record = self.calls.journal.record
        failed = [outcome.task for outcome in record.outcomes_of(record.turns) if isinstance(outcome, NotDone)]
        return not all(plan.only_reads(task) for task in failed)

    # A task that a job does.

    async def _do_by_job(self, job: Job, task: Task) -> None:
        from wisp.jobs.runner import run_task  # A large model's turn need not load it.

        larger_model = self.calls.agent.place.settings.jobs.larger_model
        has_larger_model = larger_model not in (None, self.model.info.name)
        await run_task(job, task, self.calls, self._conclude, self._take_over if has_larger_model else None)

    async def _take_over(self, outcome: Outcome) -> CallRunner | None:
        """Return a `CallRunner` that uses `jobs.largerModel`, for a second try, or `None` if that model cannot open."""
        place = self.calls.agent.place
        name = str(place.settings.jobs.larger_model)
        try:
            larger = await place.models.open(name, self.emit)
        except WispError as error:
            self.emit(Note(f"{name} (jobs.largerModel) could not take over: {error}"))
            return None
        reason = outcome.doubt if isinstance(outcome, Unsure) else outcome.summary
        await self.calls.audit.record(JobStep("plan", f"{name} takes over: {reason}"))
        return evolve(self.calls, model=MeteredModel(larger, self.calls.audit, self.emit))

    async def _conclude(self, outcome: Outcome) -> None:
        """Journal the outcome of a job, and add wisp's report of it to the reply."""
        # In a turn that has a check, the check's verdict shows the whole diff at the end.
        text = report(evolve(outcome, changes=()) if self.calls.check else outcome)
        await self.calls.journal.append(OutcomeEntry(outcome, text))
        if isinstance(outcome, Done) and outcome.checked:
            self.notes.append(f"checked: {outcome.checked}")
        self._show(text)
        self._parts[-1] += text

    # A task that the loop does.

    async def _do_part_in_loop(self, task: Task) -> None:
        """Have the loop do one task of a plan, after telling the model what the earlier tasks found."""
        note = f"{self._reports_so_far()}Now do only this part: {task.words}"
        completion = await self._do_in_loop(task, evolve(_focus_for([task]), note=note), None)
        self._parts[-1] += completion.text.strip()
        self._truncated |= completion.truncated

    async def _do_in_loop(self, task: Task, focus: Focus | None, schema: Json | None) -> Completion:
        """Run the loop, journal its outcome, and return its reply."""
        calls_before = len(self.calls.made)
        # With no job to follow, a small model may only apologise or invent, so its words wait until that is known.
        holds_text_back = task.job == OTHER and not schema
        emit = ignore if holds_text_back else self._show_fragment
        completion = await Loop(self.calls, self.window, self.model, emit, schema, focus).run()
        models_calls = [use for use in self.calls.made[calls_before:] if not use.job]

        outcome: Outcome
        if holds_text_back and not models_calls:
            outcome = NotDone("none of wisp's jobs does this", remedy="name the file or the command that it needs")
            completion = Completion(report(outcome), by_wisp=True)
        else:
            outcome = await self._judge(task, completion, models_calls)
        if holds_text_back:
            self._show(completion.text.strip())
        short_task = Task(task.job, shorten(task.words, _LONGEST_LOOP_TASK))
        await self.calls.journal.append(OutcomeEntry(evolve(outcome, task=short_task)))
        return completion

    async def _judge(self, task: Task, completion: Completion, models_calls: Sequence[ToolUse]) -> Outcome:
        """Check what the model wrote against its calls, and note any verdict that the reply does not already give."""
        text, record = completion.text.strip(), self.calls.journal.record
        checks, support = Checks(), Support()
        if text and not self.schema and not completion.by_wisp:
            checks = await check_reply(text, record, self.calls.agent, self.model.model, self.calls.audit)
            if models_calls:
                support = await trio.to_thread.run_sync(support_for, text, record)
            self.checks, self.support = checks, support

        outcome = outcome_of_loop(models_calls, checks, support)
        if task.job == OTHER and isinstance(outcome, Done):
            outcome = Unsure("", outcome.findings, doubt="no job of wisp's fits this, so the model chose its own steps")
        warnings = (checks.unsupported, checks.cited, support.doubt)
        if isinstance(outcome, NotDone) and not completion.by_wisp:
            self.notes.append(f"not done: {outcome.summary}")
        elif isinstance(outcome, Unsure) and outcome.doubt not in warnings:
            self.notes.append(f"unsure: {outcome.doubt}")
        return outcome

    # The reply.

    def _begin_part(self, heading: str = "") -> None:
        self._show(f"\n\n{heading}" if self._parts else heading)
        self._parts.append(heading)

    def _show(self, text: str) -> None:
        if text:
            self._show_fragment(Text(text))

    def _show_fragment(self, fragment: Fragment) -> None:
        if not self.schema:
            self.emit(fragment)

    def _reports_so_far(self) -> str:
        reports = shorten("\n\n".join(self._parts), _LONGEST_EARLIER_REPORTS)
        return f"What wisp has found and done:\n{reports}\n\n" if reports else ""

    async def _joined_reply(self) -> Completion:
        """Return the parts as one text, or have the model give them the shape of the schema."""
        if not self.schema:
            return Completion("\n\n".join(self._parts), truncated=self._truncated, by_wisp=True)
        focus = Focus(note=f"{self._reports_so_far()}Reply from that.")
        return await Loop(self.calls, self.window, self.model, self.emit, self.schema, focus).run()


def _heading(task: Task) -> str:
    return f"**{shorten(' '.join(task.words.split()), _LONGEST_HEADING)}**\n\n"


def _focus_for(tasks: Sequence[Task]) -> Focus:
    """Return the loop's focus for tasks that no job does. Each is `CHAT` or `OTHER`, or else names a tool."""
    tools: list[str] = []
    must_call = False
    for task in tasks:
        if task.job == OTHER:
            tools += _READING_TOOLS
        elif task.job != CHAT:
            tools.append(task.job)
            must_call = True
    return Focus(tuple(tools), must_call=must_call)
