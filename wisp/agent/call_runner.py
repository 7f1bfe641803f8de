"""Make a turn's tool calls, whether the model or a job chose them, and journal each call and its result."""

from collections.abc import Sequence

from attrs import define, evolve

from wisp.agent.agent import Agent
from wisp.audit.entry import new_event_id
from wisp.audit.recorder import Recorder
from wisp.base.errors import WispError
from wisp.base.tasks import is_cancelled
from wisp.base.wire import Json, short_id
from wisp.jobs.do_job import DO_JOB
from wisp.journal.calls import ToolCall, ToolUse
from wisp.journal.entries import CallEntry, ResultEntry
from wisp.journal.outcomes import Outcome, Task
from wisp.journal.record import Journal
from wisp.journal.results import INTERRUPTED, Failed, JobResult
from wisp.models.protocol import Model
from wisp.tools.dispatch import call_tool
from wisp.tools.project_tools import EDIT_FILE
from wisp.tools.tool import Check, Tool, ToolContext


@define
class CallRunner:
    """Makes the calls of one turn. It is also the `TurnAccess` through which a job reaches the turn."""

    agent: Agent
    journal: Journal
    model: Model
    audit: Recorder
    input: str  # All the text that came with the request.
    check: Check | None = None  # The command that must pass by the end of the turn.

    @property
    def tools(self) -> Sequence[Tool]:
        return self.agent.tools

    @property
    def made(self) -> list[ToolUse]:
        """The turn's calls so far."""
        record = self.journal.record
        return record.calls_of(record.turns)

    async def call(self, call: ToolCall, preamble: str, tools: Sequence[Tool]) -> ToolUse:
        """Make a call that the model chose among `tools`. `preamble` is what it said before calling."""
        entry = CallEntry(call, preamble, call_id=short_id())
        return await self._run(entry, [self._with_jobs(tool, call) for tool in tools], None)

    async def call_for(self, task: Task, call: ToolCall, tool: Tool) -> ToolUse:
        """Make a call that the job of `task` chose."""
        entry = CallEntry(call, job=task.job, call_id=short_id())
        return await self._run(entry, [tool], task)

    def tool_context(self, task: Task | None) -> ToolContext:
        """Return what a tool, or the job of `task`, has to work with."""
        context = self.agent.context_for(self.journal.record, self.model, self.audit, self.check)
        return evolve(context, words=task.in_full if task else "")

    async def _run(self, entry: CallEntry, tools: Sequence[Tool], task: Task | None) -> ToolUse:
        """Journal the call, run it, and journal a result however it ends."""
        await self.journal.append(entry)
        context = evolve(self.tool_context(task), audit=self.audit.for_call(entry.call_id))
        try:
            use = await call_tool(entry.call, tools, context, entry.job)
        except BaseException as error:
            result = INTERRUPTED if is_cancelled() else Failed(repr(error), interrupted=True)
            await self.journal.append(ResultEntry(result, event=new_event_id()))
            raise
        await self.journal.append(
            ResultEntry(use.result, use.held_back, use.repeat, use.seconds, new_event_id(), use.instructions)
        )
        return self.made[-1]

    # `do_job`, and `edit_file` with only a path, each run a job. A job needs the turn, which a tool cannot reach, so
    # this class does their work.

    def _with_jobs(self, tool: Tool, call: ToolCall) -> Tool:
        """Return `tool`, with its `run` replaced by a method of this class if `call` is one that runs a job."""
        if not tool.spec.is_built_in:
            return tool
        if tool.name == DO_JOB.name:
            return evolve(tool, run=self._do_job)
        if tool.name == EDIT_FILE.name and list(call.values) == ["path"]:
            return evolve(tool, run=self._change_file)
        return tool

    async def _change_file(self, arguments: Json, context: ToolContext) -> JobResult:
        """Do what `edit_file` with only a path asks for: the turn's request, in that file."""
        path, words = str(arguments["path"]), context.request
        if path not in words:
            words = f"{words} (in {path})"
        return await self._do_job({"job": "change", "request": words}, context)

    async def _do_job(self, arguments: Json, _: ToolContext) -> JobResult:
        """Run a job that the model has called as a tool. The outcome is the call's result, and the loop goes on."""
        # These are slow to load, and most of a large model's turns need none of them.
        from wisp.jobs.offer import jobs_with
        from wisp.jobs.report import report
        from wisp.jobs.runner import run_task

        name, words = arguments.get("job"), arguments.get("request")
        if not (isinstance(name, str) and isinstance(words, str) and words.strip()):
            raise WispError("job and request are both required")
        jobs = {job.name: job for job in jobs_with(self.tools)}
        if name not in jobs:
            raise WispError(f"there is no job {name} here; the jobs are {', '.join(jobs)}")
        outcomes: list[Outcome] = []

        async def keep(outcome: Outcome) -> None:
            outcomes.append(outcome)

        await run_task(jobs[name], Task(name, words), self, keep, None)
        [outcome] = outcomes
        return JobResult(name, outcome.verdict, report(outcome), outcome.changes)
