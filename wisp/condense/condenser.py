"""How a condenser is declared, and what one call of it may use. One declaration gives an MCP tool and a subcommand."""

import os
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar, TypeVarTuple

import trio
from attrs import evolve, frozen

from wisp.audit.recorder import Recorder
from wisp.base.arguments import argument
from wisp.base.text import human_size
from wisp.base.wire import Malformed
from wisp.condense.condenser_report import Report
from wisp.condense.input import Input, Source
from wisp.condense.runs import SCHEME
from wisp.condense.worker import in_child_process
from wisp.config.settings import Settings
from wisp.models.protocol import Models, Note, Progress, ignore

T = TypeVar("T")
Others = TypeVarTuple("Others")

# Below this, the work is over in less time than a process takes to start.
_WORTH_A_PROCESS = 256 * 1024


@frozen
class Call:
    """All that one call of a condenser may use.

    `serving` means that this process has other callers, who must not wait for the interpreter lock.

    There are no `models` for a call that is to ask none. `progress` hears of the model, and `meter` of the reading of a
    long input. A command's output is kept in the folder `runs`. `sink` takes a filter's text as it is made, and may
    block.
    """

    audit: Recorder
    settings: Settings
    models: Models | None
    progress: Callable[[Note | Progress], None] = ignore
    serving: bool = False
    meter: Callable[[Progress], None] = ignore
    runs: Path | None = None
    sink: Callable[[bytes], None] | None = None

    async def compute(self, function: Callable[[Input, *Others], T], given: Input, *others: *Others) -> T:
        """Run a module-level function that reads `given`, off Trio's thread. Its arguments and result must pickle."""
        is_large = given.rest or len(given.start) > _WORTH_A_PROCESS or given.is_packed
        if self.serving and is_large:
            shared = [given.rest.descriptor] if given.rest else []
            work = partial(_reading, function, given, *others)
            result, given.source, given.doubts = await in_child_process(work, descriptors=shared)
            return result
        watched = evolve(given, on_progress=partial(self._tell, given))
        work = partial(_reading, function, watched, *others)
        result, given.source, given.doubts = await trio.to_thread.run_sync(work, abandon_on_cancel=True)
        return result

    def _tell(self, given: Input, done: int) -> None:
        """Report how much has been read, from the reading thread, and stop that thread if the call is cancelled."""
        trio.from_thread.check_cancelled()
        if self.meter is not ignore and given.rest:
            size = given.rest.size
            progress = Progress("reading", done, size) if size else Progress(f"read {human_size(done)}")
            trio.from_thread.run_sync(self.meter, progress)


def _reading(
    function: Callable[[Input, *Others], T], given: Input, *others: *Others
) -> tuple[T, Source, tuple[str, ...]]:
    """Run `function`, and return its result with what it learnt of the input, which a child process would lose."""
    return function(given, *others), given.source, given.doubts


@frozen
class CommandLine:
    """A shell line, which passes the policy and the gate and runs in the sandbox."""

    line: str
    directory: str | None = None
    runs: int = 1
    timeout_seconds: int | None = None


@frozen
class SavedFile:
    path: str


@frozen
class KeptRun:
    """The output of an earlier command. `path` is its handle."""

    path: str


@frozen
class OwnStream:
    """A file that the person gave a subcommand, or with no `path` its standard input. Nobody need approve it."""

    path: str | None = None


@frozen
class SystemProgram:
    """A read-only program whose command line wisp itself wrote, for what a sandbox would hide: the system log."""

    argv: tuple[str, ...]


Origin = CommandLine | SavedFile | KeptRun | OwnStream | SystemProgram


@frozen(kw_only=True)
class Runnable:
    """The base of every condenser's arguments."""

    command: str | None = argument("A shell command whose output to read. It runs in the sandbox.", None, least=1)
    working_directory: str | None = argument(
        "Where to run command, and where a relative path starts. Default: the project.",
        None,
        key="working_directory",
        least=1,
    )

    @property
    def may_ask_model(self) -> bool:
        return hasattr(self, "model")

    def origins(self) -> tuple[Origin, ...]:
        """Say what to read, or raise `Malformed`. This is not asked when a subcommand gets files or a pipe."""
        if self.command is None:
            raise Malformed("command is required")
        return (CommandLine(self.command, self.working_directory),)

    def saved_file(self, path: str) -> SavedFile | KeptRun:
        """Return the origin that `path` names: a file, or the handle of an earlier command's output."""
        if path.startswith(SCHEME):
            return KeptRun(path)
        return SavedFile(os.path.join(self.working_directory or "", os.path.expanduser(path)))


@frozen(kw_only=True)
class Sourced(Runnable):
    """The arguments of a condenser that reads either a command's output or a file."""

    path: str | None = argument("A saved file to read, in place of command. It may be relative.", None, least=1)

    def origins(self) -> tuple[Origin, ...]:
        if (self.command is None) == (self.path is None):
            raise Malformed("give exactly one of command and path")
        return super().origins() if self.path is None else (self.saved_file(self.path),)


A = TypeVar("A", bound=Runnable)


@frozen
class Comparing(Generic[A]):
    """Marks a condenser that takes several inputs at once."""

    run: Callable[[Sequence[Input], A, Call], Awaitable[Report]]


@frozen(kw_only=True)
class Condenser(Generic[A]):
    """The declaration of one condenser.

    `description` is for the calling agent, and its first sentence is the subcommand's help.

    One that `reads_documents` gets a command's stdout alone. With `failing_is_normal` its exit status draws no warning.
    One that `explains_failure` has no use for the first line of a failed command, and gives the status in its headline.
    With `private` its output is neither audited nor kept, and a subcommand exits 1 unless it read all of its input. It
    also does when `alarming` is true of a report.
    """

    name: str
    title: str
    description: str
    arguments: type[A]
    run: Callable[[Input, A, Call], Awaitable[Report]] | Comparing[A]
    session_prefix: str
    reads_documents: bool = False
    failing_is_normal: bool = False
    explains_failure: bool = False
    private: bool = False
    alarming: Callable[[Report], bool] | None = None
