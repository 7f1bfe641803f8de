"""What a job is handed. A question gets a `JobContext`, which has no way to write, and a change a `WritingContext`.

Whatever a job reads, runs or edits here passes the gate, and is journaled and audited as a call of the tool that does
the same. So receipts, facts and undo need to know nothing of jobs.
"""

import posixpath
import shlex
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

import trio
from attrs import define, evolve, field

from wisp.approval.request import NotApproved
from wisp.audit.events.turns import JobStep
from wisp.audit.recorder import Recorder
from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular, real_path
from wisp.base.text import decode, human_size
from wisp.base.wire import Json, compact
from wisp.config.settings import Settings
from wisp.jobs import asking
from wisp.jobs.asking import Question
from wisp.journal.calls import ToolCall, ToolUse
from wisp.journal.outcomes import Finding, Outcome, Task
from wisp.journal.results import CommandResult, Failed, FileChange, Refused, Result, TextResult
from wisp.models.protocol import ModelInfo
from wisp.risk.rating import rate_edit, rate_line
from wisp.shell.shell import Command, CommandRefused, Shell
from wisp.tools.edit_file import change_file
from wisp.tools.readable import project_instructions, readable_unasked
from wisp.tools.run_command import result_of
from wisp.tools.tool import Tool, ToolContext
from wisp.workspace.edits import Exactly
from wisp.workspace.files import no_such_file
from wisp.workspace.rewrites import Rewrite
from wisp.workspace.transaction import Transaction

if TYPE_CHECKING:
    from wisp.jobs.repair.diagnose import Diagnosis

T = TypeVar("T")
R = TypeVar("R", bound=Result)

_LARGEST_READ = 16 << 20
_EARLIER_OUTCOMES = 6


class TurnAccess(Protocol):
    """What a task needs of the turn that it runs in."""

    @property
    def tools(self) -> Sequence[Tool]: ...

    @property
    def input(self) -> str: ...

    def tool_context(self, task: Task) -> ToolContext: ...

    async def call_for(self, task: Task, call: ToolCall, tool: Tool) -> ToolUse: ...


@define
class JobContext:
    """The means to look at the project and to ask the model.

    A method raises a `WispError` if its work is refused or fails. A job need not catch it: the runner makes it the
    cause of a `NotDone`.
    """

    _turn: TurnAccess
    _task: Task
    _tools: ToolContext
    findings: list[Finding] = field(factory=list, init=False)
    passed_on_by: list[str] = field(factory=list, init=False)  # The jobs that took the task for another's.

    @property
    def directory(self) -> Path:
        return self._tools.place.directory

    @property
    def settings(self) -> Settings:
        return self._tools.place.settings

    @property
    def cache_folder(self) -> Path:
        """A folder in wisp's home, which may not exist yet, for what a job can always make again."""
        return self._tools.place.home.root / "cache"

    @property
    def model(self) -> ModelInfo:
        return self._tools.model.info

    @property
    def masks_secrets(self) -> bool:
        """Whether the outcome may reach a remote model or an MCP client, so that a `password` column must be masked."""
        return self._tools.masks_secrets

    @property
    def input(self) -> str:
        """All the text that was piped in with the request, if any."""
        return self._turn.input

    @property
    def earlier(self) -> list[Outcome]:
        """The thread's latest outcomes, this turn's among them, with the newest last."""
        return [outcome for _, outcome in self._tools.record.outcomes[-_EARLIER_OUTCOMES:]]

    async def step(self, text: str) -> None:
        """Tell the person in one line what is happening, such as `try 3 of 10: parse_key`."""
        await self._tools.audit.record(JobStep(self._task.job, text))

    def found(self, *findings: Finding) -> None:
        """Keep findings to show if the job is stopped or fails. An outcome that it returns must list its own."""
        self.findings += findings

    async def ask(self, question: Question[T]) -> T:
        """Return the first answer that passes the question's check. Raises `NoAnswer` if none does."""
        return await asking.ask_one(self._tools.model, await self._instructed(question))

    async def ask_all(self, question: Question[T], enough: Callable[[Sequence[T]], bool] = lambda _: False) -> list[T]:
        """Return the answer of each sample that passes the check, for a vote. It stops once there are `enough`."""
        return await asking.ask_all(self._tools.model, await self._instructed(question), enough)

    async def log_chance_of(self, prompt: str, values: Mapping[str, object], reply: str) -> float:
        """Return how likely the model is to give this reply, as a logarithm. Only ask one that `rates_replies`."""
        return await asking.log_chance_of(self._tools.model, prompt, values, reply)

    async def _instructed(self, question: Question[T]) -> Question[T]:
        if question.takes_instructions:
            return evolve(question, instructions=await self._tools.standing_instructions())
        return question

    @cached_property
    def may_read(self) -> Callable[[Path | str], bool]:
        """Whether a file may be opened with no approval. A job that picks files by itself filters them by this.

        The path is absolute, or from the project's folder. The test blocks.
        """
        return readable_unasked(self._tools.place)

    async def instructions_for(self, path: str) -> str:
        """Return what the AGENTS.md files say about work on this file, for a question that writes code."""
        return await project_instructions(path, self._tools.place)

    async def clear_read(self, path: str) -> Path:
        """Pass the gate for a file that the job will open itself, such as a large table. Returns its real path."""

        async def clear(tools: ToolContext) -> TextResult:
            await tools.place.gate.clear_read(path, self.directory, tools.audit)
            size = await trio.to_thread.run_sync(_size_of, path, self.directory)
            return TextResult(human_size(size))

        await self._journaled("read_file", {"path": path}, clear)
        return await trio.to_thread.run_sync(real_path, path, self.directory)

    async def read(self, path: str) -> str:
        """Pass the gate for a file, and return its whole text."""
        target = await self.clear_read(path)
        return await trio.to_thread.run_sync(_text_of, target)

    async def run(self, line: str, *, seconds: int | None = None) -> CommandResult:
        """Run a command that only reads, such as `git log`. Any other is refused."""
        rating = await trio.to_thread.run_sync(rate_line, line, self.directory)
        if not rating.whole.known_safe:
            raise WispError(f"`{line}` might change something, and a question only reads")
        return await self._run(Command(line, timeout_seconds=seconds))

    async def run_tests(self, line: str, *, seconds: int | None = None) -> CommandResult:
        """Run code to see what it does, such as the project's tests. The model must not have written the line.

        What changes meanwhile is not recorded as the turn's work. It is a build's, or the person's, and stays.
        """
        return await self._run(Command(line, timeout_seconds=seconds), is_recorded=False)

    async def diagnose_tests(self, line: str, words: str) -> "tuple[CommandResult, Diagnosis | None]":
        """Run the project's tests, and if they fail find the suspects. `words` may name the tests that matter."""
        from wisp.jobs.repair.diagnose import diagnose
        from wisp.tools.checks import run_check

        diagnoses: list[Diagnosis] = []

        async def run(tools: ToolContext) -> CommandResult:
            check = await tools.place.shell.clear(Command(line), tools.audit)
            first = await run_check(check, tools.place, tools.audit)
            if not first.passed:
                diagnoses.append(await diagnose(first, check, tools, words))
            return first.result

        result = await self._journaled("run_command", {"command": line}, run)
        return result, diagnoses[0] if diagnoses else None

    @property
    def tries_code_unasked(self) -> bool:
        """Whether the project's code may be run with no approval, as under `--allow-edits`."""
        return self._tools.place.shell.gate.allows_edits

    def confined_to(self, folder: Path) -> tuple[Shell, Recorder] | None:
        """Return a shell that is offline and can write only in `folder`, with the audit log for its commands.

        The result is `None` if the thread may run no commands, or has no sandbox.
        """
        shell = self._tools.place.shell
        if "run_command" not in self._tools.tools or not shell.confinement.settings.enabled:
            return None
        settings = evolve(shell.confinement.settings, allow_network=False)
        confinement = evolve(shell.confinement, settings=settings, roots=(folder,), temporary=folder)
        return evolve(shell, confinement=confinement, recording=None), self._tools.audit

    async def call(self, name: str, /, **arguments: object) -> Result:
        """Call one of the thread's tools. Its result is cut to the size that a model can read."""
        tool = self._tool_named(name)
        if tool.effect != "read" and not isinstance(self, WritingContext):
            raise WispError(f"{name} might change something, and a question only reads")
        use = await self._turn.call_for(self._task, ToolCall(name, compact(arguments)), tool)
        match use.result:
            case Refused(by="policy", reason=reason):
                raise CommandRefused("denied", reason)
            case Refused(reason=reason):
                raise NotApproved(reason)
            case Failed(message):
                raise WispError(message)
        return use.result

    async def _run(self, command: Command, *, is_recorded: bool = True) -> CommandResult:
        async def run(tools: ToolContext) -> CommandResult:
            shell = tools.place.shell if is_recorded else evolve(tools.place.shell, recording=None)
            return result_of(command.line, await shell.run(command, tools.audit))

        return await self._journaled("run_command", {"command": command.line}, run)

    async def _journaled(self, name: str, arguments: Json, work: Callable[[ToolContext], Awaitable[R]]) -> R:
        """Do `work` as a call of the tool `name`. The journal gets the result cut to size, and the job all of it."""
        results: list[R] = []
        errors: list[Exception] = []

        async def run(_: Json, tools: ToolContext) -> Result:
            try:
                results.append(await work(tools))
            except Exception as error:
                errors.append(error)
                raise
            return results[0]

        effect = self._tool_named(name).effect
        await self._turn.call_for(self._task, ToolCall(name, compact(arguments)), Tool(name, "", {}, effect, run))
        if errors:
            raise errors[0]
        return results[0]

    def _tool_named(self, name: str) -> Tool:
        for tool in self._turn.tools:
            if tool.name == name:
                return tool
        raise WispError(f"this needs the tool {name}, which this conversation does not have")


@define
class WritingContext(JobContext):
    """A `JobContext` that can also edit files and run any command.

    The task's edits are one transaction, which the runner takes back if the task ends not done, fails or is stopped.
    """

    _edits: Transaction | None = None
    changes: list[FileChange] = field(factory=list, init=False)

    @property
    def tools(self) -> ToolContext:
        """For work with many trials, which are gated and audited but would flood the journal.

        The job must list the changes that it keeps this way in its outcome's `changes`.
        """
        return self._tools

    async def run(self, line: str, *, seconds: int | None = None) -> CommandResult:
        """Run any command that the gate allows."""
        return await self._run(Command(line, timeout_seconds=seconds))

    async def work_as_call(self, name: str, arguments: Json, work: Callable[[ToolContext], Awaitable[R]]) -> R:
        """Do the work of the tool `name` in the job's own way, and journal it as a call of that tool."""
        return await self._journaled(name, arguments, work)

    async def move(self, source: str, target: str) -> None:
        """Move a file, but never onto another. `--allow-edits` covers that if it covers an edit of both."""
        line = f"mv -n -- {shlex.quote(source)} {shlex.quote(target)}"
        if not await trio.Path(self.directory, target).parent.is_dir():
            line = f"mkdir -p -- {shlex.quote(posixpath.dirname(target))} && {line}"
        edits = [
            await trio.to_thread.run_sync(rate_edit, "move", each, "", self.directory) for each in (source, target)
        ]
        result = await self._run(Command(line, is_routine=all(edit.routine for edit in edits)))
        if await trio.Path(self.directory, source).exists():  # Some versions of `mv -n` skip a file in silence.
            raise WispError(f"{source} was not moved: {result.stderr.strip() or f'{target} exists already'}")

    async def edit(self, path: str, edit: Rewrite | Exactly) -> FileChange:
        """Change one file."""

        async def change(tools: ToolContext) -> FileChange:
            return await change_file(path, edit, tools)

        self.changes.append(await self._journaled("edit_file", {"path": path}, change))
        return self.changes[-1]

    async def take_back(self) -> list[str]:
        """Take back all the task's edits so far. Returns a line for each file that could not be put back."""
        if self._edits is None:
            return []
        self.changes = []
        undone = await self._edits.take_back()
        return [each.describe(self.directory) for each in undone if each.left]


def _size_of(path: str, directory: Path) -> int:
    try:
        return real_path(path, directory).stat().st_size
    except FileNotFoundError:
        raise no_such_file(path, directory) from None


def _text_of(path: Path) -> str:
    with open_regular(path) as file:
        content = file.read(_LARGEST_READ + 1)
    if len(content) > _LARGEST_READ:
        raise WispError(f"{path.name} is over {human_size(_LARGEST_READ)}, which is too large to read whole")
    return decode(content)
