"""Running one task. However the job ends, the task has an outcome, and its edits are all kept or all taken back."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext

from attrs import evolve

from actors import cleanup
from wisp.approval.request import NotApproved
from wisp.base.errors import WispError
from wisp.base.tasks import is_cancelled
from wisp.jobs.context import JobContext, TurnAccess, WritingContext
from wisp.jobs.job import AnotherJob, Job
from wisp.jobs.table import job_named
from wisp.journal.outcomes import Done, NotDone, Outcome, Prose, Task, Unsure
from wisp.models.protocol import ModelUnavailable
from wisp.shell.shell import CommandRefused
from wisp.tools.tool import ToolContext
from wisp.workspace.history import History
from wisp.workspace.transaction import Transaction, transaction

logger = logging.getLogger("wisp.jobs")

Conclude = Callable[[Outcome], Awaitable[None]]
# Gives the same turn with a larger model, or `None` if there is none to be had.
TakeOver = Callable[[Outcome], Awaitable[TurnAccess | None]]


async def run_task(job: Job, task: Task, turn: TurnAccess, conclude: Conclude, take_over: TakeOver | None) -> None:
    """Run a job on a task, and pass its outcome to `conclude`.

    `conclude` is called even if the job fails or is cancelled, with what the job had found by then. If the job ends
    unsure or not done, `take_over` may supply a larger model for a second try.
    """
    tools = turn.tool_context(task)
    outcome: Outcome
    async with _transaction_for(job, tools) as edits:
        context = _context_for(job, task, turn, edits)
        try:
            outcome = await _outcome_of(job, task, context)
            larger = await take_over(outcome) if take_over and _may_do_better(job, outcome) else None
            if larger:
                first = await _taken_back(outcome, context)
                context = _context_for(job, task, larger, edits)
                outcome = await _outcome_of(job, task, context)
                if isinstance(outcome, NotDone) and isinstance(first, Unsure) and not job.may_write:
                    outcome = first
        except BaseException as error:
            outcome = NotDone("it was stopped" if is_cancelled() else str(error), tuple(context.findings))
            raise
        finally:
            if isinstance(outcome, NotDone):
                outcome = await _taken_back(outcome, context)
            elif isinstance(context, WritingContext):
                unlisted = [change for change in context.changes if change not in outcome.changes]
                outcome = evolve(outcome, changes=(*unlisted, *outcome.changes))
            if edits:
                edits.keep()  # Whatever was to go has gone.
            with cleanup():
                outcome = await tools.place.gate.masked(outcome, tools.place.directory, tools.audit)
                await conclude(evolve(outcome, task=evolve(task, job=outcome.task.job or task.job)))


def _transaction_for(job: Job, tools: ToolContext) -> AbstractAsyncContextManager[Transaction | None]:
    if job.may_write and job.is_reversible:
        return transaction(History.of(tools.place.home, tools.place.directory), tools.audit)
    return nullcontext()


def _context_for(job: Job, task: Task, turn: TurnAccess, edits: Transaction | None) -> JobContext:
    if job.may_write:
        return WritingContext(turn, task, turn.tool_context(task), edits)
    return JobContext(turn, task, turn.tool_context(task))


async def _outcome_of(job: Job, task: Task, context: JobContext) -> Outcome:
    """Run the job, and turn a refusal or an error into an outcome."""
    try:
        return await job.run(task, context)
    except AnotherJob as other:
        await context.step(f"this is for the job {other.name}")
        context.passed_on_by.append(job.name)
        outcome = await _outcome_of(job_named(other.name), task, context)
        return evolve(outcome, task=evolve(task, job=outcome.task.job or other.name))
    except ModelUnavailable:
        raise  # No other task could do better, so it ends the turn.
    except CommandRefused as refusal:
        return NotDone(str(refusal), tuple(context.findings), refused=True)
    except NotApproved as reason:
        return NotDone(f"not approved: {reason}", tuple(context.findings), refused=True)
    except (WispError, OSError) as error:
        logger.debug("the job %s failed", job.name, exc_info=True)
        return NotDone(str(error), tuple(context.findings))


def _may_do_better(job: Job, outcome: Outcome) -> bool:
    """Whether a larger model may try again: not after a refusal, nor after work that cannot be taken back."""
    if isinstance(outcome, Done) or (isinstance(outcome, NotDone) and outcome.refused):
        return False
    return job.is_reversible


async def _taken_back(outcome: Outcome, context: JobContext) -> Outcome:
    """Take back the task's edits, and add to its outcome any file that could not be put back."""
    if not isinstance(context, WritingContext):
        return outcome
    left = [Prose(line, by_wisp=True) for line in await context.take_back()]
    return evolve(outcome, findings=(*outcome.findings, *left), changes=())
