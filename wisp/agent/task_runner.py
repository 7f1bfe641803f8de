"""A turn's tasks: planning them, giving each to its job or to the loop, and writing the reply from their outcomes."""

from collections.abc import Callable, Sequence

import trio
from attrs import define, evolve, field

from wisp.agent.call_runner import Calls
from wisp.agent.checks.verification import Checks, check_reply
from wisp.agent.citations import Support, weigh
from wisp.agent.loop import Focus, Loop
from wisp.agent.loop_outcome import judge_loop
from wisp.agent.metered_model import MeteredModel
from wisp.agent.window import ContextWindow
from wisp.audit.events.turns import JobOutcome, JobPlan, JobStep
from wisp.base.errors import UsageError, WispError
from wisp.base.text import shorten
from wisp.base.wire import Json
from wisp.jobs.asking import prompts_of
from wisp.jobs.job import Job, Project
from wisp.jobs.report import report
from wisp.journal.calls import ToolUse
from wisp.journal.entries import OutcomeEntry, PlanEntry
from wisp.journal.outcomes import CHAT, LOOP, OTHER, Done, NotDone, Outcome, Task, Unsure
from wisp.models.protocol import Completion, Fragment, Note, Text, ignore

_LONGEST_EARLIER_REPORT = 2000
_LONGEST_KEPT = 200  # Of a task that the loop did. The journal has the whole prompt already.
# What fits no job may be a question, so it gets only these. The job `run` is there for any command.
_READING_TOOLS = ("read_file", "search")


@define
class Tasks:
    """The work of one turn. With a `schema` nothing is shown as it goes, and the last step shapes the reply.

    `texts` has the reply's part for each task so far, and `notes` the lines to go under it. `checks`
    and `support` are of the prose that the model wrote.
    """

    calls: Calls
    window: ContextWindow
    model: MeteredModel
    emit: Callable[[Fragment | Note], None]
    schema: Json | None
    texts: list[str] = field(factory=list, init=False)
    notes: list[str] = field(factory=list, init=False)
    checks: Checks = field(default=Checks(), init=False)
    support: Support = field(default=Support(), init=False)
    _plan: list[Task] = field(factory=list, init=False)
    _truncated: bool = field(default=False, init=False)

    async def in_the_loop(self, request: str) -> Completion:
        """The model drives itself through the whole request."""
        return await self._loop(Task(LOOP, request), None, self.schema)

    async def by_job(self, job: Job, request: str) -> Completion:
        """The whole request is one task for `job`."""
        missing = set(job.needs) - {tool.name for tool in self.calls.tools}
        if missing:
            raise UsageError(f"the job {job.name} needs {' and '.join(sorted(missing))}, which this thread lacks")
        self._plan = [Task(job.name, request)]
        self._begin_part(self._plan[0])
        await self._run_job(job, self._plan[0])
        return await self._reply()

    async def by_plan(self, request: str) -> Completion:
        """Cut the request into tasks, and do each in turn."""
        tasks, jobs = await self._planned(Task("", request))
        whole = await self._resolved(Task("", request)) if _may_lean(tasks[0], jobs) else None
        if whole and whole.in_full != request:
            fuller, offered = await self._planned(whole)
            writes = any(task.job in offered and offered[task.job].may_write for task in fuller)
            # Filled in from the change before it, "looks good" would read as an order to make it again.
            if not (writes and tasks[0].job == CHAT):
                tasks, jobs = fuller, offered
                await self._say_how_taken(request, whole)
        await self.calls.journal.append(PlanEntry(tuple(tasks)))
        await self.calls.audit.record(JobPlan(tuple(task.job for task in tasks), tuple(task.words for task in tasks)))

        if all(task.job not in jobs for task in tasks):
            self._plan = [Task(tasks[0].job, request)]
            return await self._loop(self._plan[0], self._focus_for(tasks), self.schema)
        self._plan = tasks
        for number, task in enumerate(tasks):
            self._begin_part(task)
            job = jobs.get(task.job)
            is_a_question = task.job in (CHAT, OTHER) or (job is not None and not job.may_write)
            if not is_a_question and self._a_change_failed(jobs):
                await self._conclude(NotDone("it was left, since an earlier part was not done", task=task))
            elif job is None:
                await self._loop(task, self._focus_for([task]), None)
            elif number and _may_lean(task, jobs):
                resolved = await self._resolved(task)
                await self._say_how_taken(task.words, resolved)
                await self._run_job(job, resolved)
            else:
                await self._run_job(job, task)
        return await self._reply()

    async def _planned(self, whole: Task) -> tuple[list[Task], dict[str, Job]]:
        """The tasks of a whole request, and the jobs that were on offer for it."""
        # These are slow to load, and a large model's turn needs neither.
        from wisp.jobs.offer import offer_for
        from wisp.jobs.plan import make_plan

        project = Project(self.calls.agent.place.directory, whole.in_full, self.calls.input)
        offer = await trio.to_thread.run_sync(offer_for, project, self.calls.tools)
        if whole.follows:
            offer = evolve(offer, hints=(*offer.hints, f"just before: {whole.follows}"))
        tasks = await make_plan(self.model, whole.words, offer)
        tasks[0] = evolve(whole, job=tasks[0].job, words=tasks[0].words)
        return tasks, {job.name: job for job in offer.jobs}

    def _a_change_failed(self, jobs: dict[str, Job]) -> bool:
        """What follows a change, such as a commit, usually counts on it."""
        record = self.calls.journal.record
        failed = [outcome.task.job for outcome in record.outcomes_of(record.turns) if isinstance(outcome, NotDone)]
        questions = {CHAT, OTHER, *(job.name for job in jobs.values() if not job.may_write)}
        return not questions.issuperset(failed)

    async def _resolved(self, task: Task) -> Task:
        from wisp.jobs.follow_up import resolved

        record = self.calls.journal.record
        if not record.outcomes:
            return task
        turn, earlier = record.outcomes[-1]
        return await resolved(self.model, task, earlier, record.reply_of(turn))

    async def _say_how_taken(self, words: str, task: Task) -> None:
        if task.words != words:
            await self.calls.audit.record(JobStep("plan", f"taken as: {task.words}"))

    # A task that a job does.

    async def _run_job(self, job: Job, task: Task) -> None:
        from wisp.jobs.runner import run_task

        has_larger = self.calls.agent.place.settings.jobs.larger_model not in (None, self.model.info.name)
        await run_task(job, task, self.calls, self._conclude, self._take_over if has_larger else None)

    async def _take_over(self, outcome: Outcome) -> Calls | None:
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
        # The verdict of the turn's check shows its whole diff.
        text = report(evolve(outcome, changes=()) if self.calls.check else outcome)
        task = outcome.task
        await self.calls.journal.append(OutcomeEntry(outcome))
        await self.calls.audit.record(JobOutcome(outcome, task.job, task.words, outcome.verdict, text))
        if isinstance(outcome, Done) and outcome.checked:
            self.notes.append(f"checked: {outcome.checked}")
        self._show(text)
        self.texts[-1] += text

    # A task that the loop does.

    def _focus_for(self, tasks: Sequence[Task]) -> Focus:
        tools: list[str] = []
        for task in tasks:
            if task.job == OTHER:
                tools += _READING_TOOLS
            elif task.job != CHAT:
                tools.append(task.job)
        note = ""
        if len(self._plan) > 1:
            note = f"{self._reports_so_far()}Now do only this part: {tasks[0].words}"
        return Focus(tuple(tools), note, must_call=any(task.job not in (CHAT, OTHER) for task in tasks))

    async def _loop(self, task: Task, focus: Focus | None, schema: Json | None) -> Completion:
        calls, first_call = self.calls, len(self.calls.made)
        # With no job to follow, a small model may only apologise or invent, so its words wait until that is known.
        is_held = task.job == OTHER and not schema
        emit = ignore if is_held else self._show_fragment
        completion = await Loop(calls, self.window, self.model, emit, schema, focus).run()
        own = [use for use in calls.made[first_call:] if not use.job]
        outcome: Outcome
        if is_held and not own:
            outcome = NotDone("none of wisp's jobs does this", remedy="name the file or the command that it needs")
            completion = Completion(report(outcome), by_wisp=True)
        else:
            outcome = await self._judged(task, completion, own)
        if is_held:
            self._show(completion.text.strip())
        kept = Task(task.job, shorten(task.words, _LONGEST_KEPT))
        await calls.journal.append(OutcomeEntry(evolve(outcome, task=kept)))
        if self.texts:
            self.texts[-1] += completion.text.strip()
        self._truncated |= completion.truncated
        return completion

    async def _judged(self, task: Task, completion: Completion, own: Sequence[ToolUse]) -> Outcome:
        """Check what the model wrote against the calls, and note a verdict that its words do not give."""
        calls, text = self.calls, completion.text.strip()
        checks, support = Checks(), Support()
        if text and not self.schema and not completion.by_wisp:
            checks = await check_reply(text, calls.journal.record, calls.agent, self.model.model, calls.audit)
            if own:
                support = await trio.to_thread.run_sync(weigh, text, calls.journal.record)
            self.checks, self.support = checks, support
        outcome = judge_loop(own, checks, support)
        if task.job == OTHER and isinstance(outcome, Done):
            outcome = Unsure("", outcome.findings, doubt="no job of wisp's fits this, so the model chose its own steps")
        if isinstance(outcome, NotDone) and not completion.by_wisp:
            self.notes.append(f"not done: {outcome.summary}")
        elif isinstance(outcome, Unsure) and outcome.doubt not in (checks.unsupported, checks.cited, support.doubt):
            self.notes.append(f"unsure: {outcome.doubt}")
        return outcome

    # The reply.

    def _begin_part(self, task: Task) -> None:
        """In a reply of several parts, each stands under its own words."""
        heading = ""
        if len(self._plan) > 1:
            heading = f"**{shorten(' '.join(task.words.split()), 100)}**\n\n"
        self._show("\n\n" + heading if self.texts else heading)
        self.texts.append(heading)

    def _show(self, text: str) -> None:
        if text:
            self._show_fragment(Text(text))

    def _show_fragment(self, fragment: Fragment) -> None:
        if not self.schema:
            self.emit(fragment)

    def _reports_so_far(self) -> str:
        reports = shorten("\n\n".join(self.texts), _LONGEST_EARLIER_REPORT)
        return f"What wisp has found and done:\n{reports}\n\n" if reports else ""

    async def _reply(self) -> Completion:
        if not self.schema:
            return Completion("\n\n".join(self.texts), truncated=self._truncated, by_wisp=True)
        focus = Focus(note=f"{self._reports_so_far()}Reply from that.")
        return await Loop(self.calls, self.window, self.model, self.emit, self.schema, focus).run()


def _may_lean(task: Task, jobs: dict[str, Job]) -> bool:
    """Whether the task could mean something of the one before. "Undo that" is clear enough as it is."""
    if task.job in jobs:
        return not prompts_of(task.job)["plan"].get("standsAlone")
    return task.job in (CHAT, OTHER)
