"""Making a turn's calls, whether the model or a job chose them. However one ends, the journal has it and a result."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence

import trio
from attrs import define, evolve, field

from wisp.agent.agent import Agent
from wisp.audit.entry import AuditEntry
from wisp.audit.events.approvals import ApprovalDecided, ApprovalRequested
from wisp.audit.recorder import Recorder
from wisp.base.errors import WispError
from wisp.base.tasks import drain
from wisp.base.wire import Json
from wisp.jobs.tool import DO_JOB
from wisp.journal.calls import Decision, ToolCall, ToolUse
from wisp.journal.entries import CallEntry, DecisionEntry, ResultEntry
from wisp.journal.outcomes import Outcome, Task
from wisp.journal.record import Journal
from wisp.journal.results import INTERRUPTED, JobResult, Result
from wisp.models.protocol import Model
from wisp.tools.dispatch import call_tool
from wisp.tools.project_tools import EDIT_FILE
from wisp.tools.tool import Check, Tool, ToolContext


@define
class Calls:
    """`input` is all the text that came with the request. `audited` gets the turn's audit events as they are recorded,
    and `events` keeps them. `check` is the command that must pass by the end of the turn, if there is one.
    """

    agent: Agent
    journal: Journal
    model: Model
    audit: Recorder
    audited: trio.MemoryReceiveChannel[AuditEntry]
    input: str
    check: Check | None = None
    events: list[AuditEntry] = field(factory=list)

    @property
    def tools(self) -> Sequence[Tool]:
        return self.agent.tools

    @property
    def made(self) -> list[ToolUse]:
        """The turn's calls so far."""
        return self.journal.record.calls_of(self.journal.record.turns)

    async def call(self, call: ToolCall, preamble: str, tools: Sequence[Tool]) -> ToolUse:
        """Make a call of one of `tools`, which the model chose or the turn itself."""
        runs: dict[str, Callable[[Json, ToolContext], Awaitable[Result | str]]] = {DO_JOB.name: self._do_job}
        if list(call.values) == ["path"]:
            runs[EDIT_FILE.name] = self._change_file
        own = [evolve(tool, run=runs.get(tool.name, tool.run)) if tool.spec.is_built_in else tool for tool in tools]
        return await self._make(CallEntry(call, preamble), own, None)

    async def call_for(self, task: Task, call: ToolCall, tool: Tool) -> ToolUse:
        """Make a call that the job of `task` chose."""
        return await self._make(CallEntry(call, job=task.job), [tool], task)

    def tool_context(self, task: Task | None) -> ToolContext:
        context = self.agent.context_for(self.journal.record, self.model, self.audit, self.check)
        return evolve(context, words=task.in_full if task else "")

    def new_events(self) -> list[AuditEntry]:
        """The audit events since this was last called."""
        new = drain(self.audited)
        self.events += new
        return new

    async def _make(self, entry: CallEntry, tools: Sequence[Tool], task: Task | None) -> ToolUse:
        await self.journal.append(entry)
        use = ToolUse(entry.call, INTERRUPTED)
        try:
            use = await call_tool(entry.call, tools, self.tool_context(task), entry.job)
        finally:
            result = ResultEntry(use.result, use.held_back, use.repeat, use.seconds, use.event, use.instructions)
            await self.journal.append(*map(DecisionEntry, _decisions(self.new_events())), result)
        return self.made[-1]

    async def _change_file(self, arguments: Json, context: ToolContext) -> JobResult:
        """Do what `edit_file` with only a path asks for: the turn's request, in that file."""
        path, words = str(arguments["path"]), context.request
        if path not in words:
            words = f"{words} (in {path})"
        return await self._do_job({"job": "change", "request": words}, context)

    async def _do_job(self, arguments: Json, _: ToolContext) -> JobResult:
        """Run a job that the model has called as a tool. Its outcome goes back to the model, and ends nothing."""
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


def _decisions(audited: Iterable[AuditEntry]) -> Iterator[Decision]:
    """The gate knows nothing of threads, and tells only the audit log what it decided."""
    levels: dict[str, str] = {}
    for each in audited:
        match each.event:
            case ApprovalRequested(command=command, level=level):
                levels[command] = level
            case ApprovalDecided(command=command, decision=outcome, scope=scope, line=line, reason=reason):
                yield Decision(command, line or command, outcome, levels.pop(command, None), scope, reason)
