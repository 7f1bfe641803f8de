"""Plan a turn: cut its request into tasks, and fill in what a follow-up such as "make it 300" leaves unsaid.

Only a small model's turn needs this module and the ones that it imports, so it is loaded on first use.
"""

import trio
from attrs import evolve, frozen

from wisp.agent.call_runner import CallRunner
from wisp.audit.events.turns import JobStep
from wisp.jobs.asking import prompts_of
from wisp.jobs.follow_up import resolved
from wisp.jobs.job import Job, Project
from wisp.jobs.known_requests import may_lean_on_another
from wisp.jobs.offer import offer_for
from wisp.jobs.plan import make_plan
from wisp.journal.outcomes import CHAT, OTHER, Task


@frozen
class Plan:
    """The tasks of a request, in order, and the jobs that were on offer for it, by name."""

    tasks: list[Task]
    jobs: dict[str, Job]

    def may_write(self, task: Task) -> bool:
        """Return whether a job that can change files does the task."""
        return task.job in self.jobs and self.jobs[task.job].may_write

    def only_reads(self, task: Task) -> bool:
        """Return whether the task is known to change nothing. A task for a tool, and not a job, may change things."""
        if task.job in self.jobs:
            return not self.jobs[task.job].may_write
        return task.job in (CHAT, OTHER)

    def may_follow_up(self, task: Task) -> bool:
        """Return whether the task could refer to the one before it. "Undo that" is clear enough as it is."""
        if task.job in self.jobs:
            return not prompts_of(task.job)["plan"].get("standsAlone")
        return task.job in (CHAT, OTHER)


async def plan_request(request: str, turn: CallRunner) -> Plan:
    """Plan a request. If it turns out to be a follow-up, plan it again with what it refers to."""
    as_written = Task("", request)
    plan = await _plan(as_written, turn)
    if not plan.may_follow_up(plan.tasks[0]) or not turn.journal.record.outcomes or not may_lean_on_another(request):
        return plan
    completed = await _completed(as_written, turn)
    if completed.in_full == request:
        return plan
    second_plan = await _plan(completed, turn)
    # Filled in from the change before it, "looks good" would read as an order to make that change again.
    if plan.tasks[0].job == CHAT and any(map(second_plan.may_write, second_plan.tasks)):
        return plan
    await _say_how_it_was_taken(as_written, completed, turn)
    return second_plan


async def complete_follow_up(task: Task, turn: CallRunner) -> Task:
    """Return a later task of a plan with what it refers to, now that the task before it has an outcome."""
    completed = await _completed(task, turn)
    await _say_how_it_was_taken(task, completed, turn)
    return completed


async def _plan(whole: Task, turn: CallRunner) -> Plan:
    """Ask the model to cut `whole` into tasks, choosing among the jobs that apply here."""
    project = Project(turn.agent.place.directory, whole.in_full, turn.input)
    offer = await trio.to_thread.run_sync(offer_for, project, turn.tools)
    if whole.follows:
        offer = evolve(offer, hints=(*offer.hints, f"just before: {whole.follows}"))
    first, *others = await make_plan(turn.model, whole.words, offer)
    # Whatever the request refers to, it is the first task that refers to it.
    first = evolve(whole, job=first.job, words=first.words)
    return Plan([first, *others], {job.name: job for job in offer.jobs})


async def _completed(task: Task, turn: CallRunner) -> Task:
    """Return `task` with what it refers to in the thread's last outcome. With no outcome, it is unchanged."""
    record = turn.journal.record
    if not record.outcomes:
        return task
    turn_number, last_outcome = record.outcomes[-1]
    return await resolved(turn.model, task, last_outcome, record.reply_of(turn_number))


async def _say_how_it_was_taken(written: Task, completed: Task, turn: CallRunner) -> None:
    """Show the person the request as wisp understood it, if that differs from what they wrote."""
    if completed.words != written.words:
        await turn.audit.record(JobStep("plan", f"taken as: {completed.words}"))
