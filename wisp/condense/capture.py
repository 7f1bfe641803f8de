"""Gets a condenser its input, by running a command or opening a file. The gate, the sandbox and the audit apply."""

import os
import shlex
import stat
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import trio
from attrs import frozen

from wisp.base.errors import WispError
from wisp.base.filesystem import NotRegularFile, open_regular, real_path
from wisp.base.tasks import open_nursery
from wisp.base.text import encode, human_size
from wisp.condense.condenser import Call, CommandLine, Condenser, KeptRun, Origin, OwnStream, SavedFile, SystemProgram
from wisp.condense.input import BLOCK, Input, Rest, Source
from wisp.condense.runs import Spool, open_run
from wisp.models.protocol import Progress

if TYPE_CHECKING:  # A subcommand that reads a pipe has no use for a shell, and starts sooner without.
    from wisp.shell.shell import Cleared, Command, Outcome, Shell

_PROGRAM_SECONDS = 50


@frozen
class CapturedInput:
    """An input that is ready to be read.

    `notes` say what stopped a command or stood in its way. `handle` names its output, if that was kept.
    """

    input: Input
    notes: tuple[str, ...] = ()
    handle: str | None = None


async def capture(
    origin: Origin, condenser: Condenser[Any], shell: "Shell | None", call: Call, files: ExitStack
) -> list[CapturedInput]:
    """Get the input from `origin`, or one input for each run of a command. What is opened stays open in `files`.

    Only a `CommandLine` and a `SavedFile` need `shell`.
    """
    match origin:
        case SystemProgram(argv):
            return [await _run_program(argv, call, files)]
        case CommandLine() if shell:
            from wisp.shell.shell import Command  # See the note at the top on start-up.

            command = Command(origin.line, origin.directory, origin.timeout_seconds, private=condenser.private)
            admitted = await shell.clear(command, call.audit) if origin.runs > 1 else command
            return [await _run_command(admitted, origin, condenser, shell, call, files) for _ in range(origin.runs)]
        case SavedFile(path) if shell:
            await shell.gate.clear_read(path, shell.directory, call.audit)
        case CommandLine() | SavedFile():
            raise AssertionError(f"{origin} needs a shell")
    try:
        return [CapturedInput(await trio.to_thread.run_sync(_open, origin, call.runs, files, abandon_on_cancel=True))]
    except NotRegularFile as error:
        raise WispError(f"{error}; only saved output files can be read") from None
    except (OSError, ValueError) as error:
        raise WispError(f"cannot read {origin.path or 'standard input'}: {getattr(error, 'strerror', error)}") from None


def _open(origin: SavedFile | OwnStream | KeptRun, runs: Path | None, files: ExitStack) -> Input:
    match origin:
        case SavedFile(path):
            file = open_regular(real_path(path, Path("/")))
        case KeptRun(handle):
            file = open_run(runs, handle)
        case OwnStream(path):
            # Unbuffered, since a buffer's lock would be held at exit by a thread that still waits for input.
            file = open(path or sys.stdin.fileno(), "rb", buffering=0, closefd=path is not None)  # noqa: SIM115
    source = Source(stdin=True) if origin.path is None else Source(path=origin.path)
    return input_of(files.enter_context(file), source)


def input_of(file: BinaryIO, source: Source) -> Input:
    """Make an input of `file`, from its current position on. It must stay open while the input is read."""
    descriptor = file.fileno()
    start = b""
    while len(start) < BLOCK and (more := os.read(descriptor, BLOCK - len(start))):
        start += more
    if len(start) < BLOCK:
        return Input(start, source)
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        return Input(start, source, Rest(descriptor))
    return Input(start, source, Rest(descriptor, os.lseek(descriptor, 0, os.SEEK_CUR), status.st_size))


async def _run_command(
    command: "Command | Cleared",
    origin: CommandLine,
    condenser: Condenser[Any],
    shell: "Shell",
    call: Call,
    files: ExitStack,
) -> CapturedInput:
    """Run a command, and make an input of its standard output followed by its standard error.

    A document would not parse with its tool's chatter after it, so a condenser of documents gets only the first.
    """
    stdout = await _spool(call, files)
    stderr = await _spool(call, files)
    outcome = await shell.run(command, call.audit, (stdout.add, stderr.add))

    def finish() -> CapturedInput:
        if not (condenser.reads_documents and stdout.size):
            stdout.append(stderr)
        directory = real_path(origin.directory or ".", shell.directory)
        handle = None if condenser.private else stdout.keep(call.runs, call.settings.context.output_days)
        return CapturedInput(_spooled(stdout, _source_of(origin.line, directory, outcome)), _notes_on(outcome), handle)

    return await trio.to_thread.run_sync(finish)


def of_outcome(line: str, directory: Path, outcome: "Outcome") -> CapturedInput:
    """Make an input of a command that has already run. Of a very long stream, an outcome has only the two ends."""
    streams = [stream for stream in (outcome.stdout, outcome.stderr) if stream.text]
    text = "\n".join(stream.text.removesuffix("\n") for stream in streams)
    given = Input.of(encode(text), _source_of(line, directory, outcome))
    if any(stream.cut for stream in streams):
        given.left_unread("the middle of the output went unread; wisp triage -- COMMAND reads all of it")
    return CapturedInput(given, _notes_on(outcome))


def _source_of(line: str, directory: Path, outcome: "Outcome") -> Source:
    return Source(
        command=line, working_directory=str(directory), exit_status=outcome.exit_status, timed_out=outcome.timed_out
    )


def _notes_on(outcome: "Outcome") -> tuple[str, ...]:
    notes = [f"sandbox: {outcome.diagnosis.explanation}"] if outcome.diagnosis else []
    if outcome.timed_out:
        notes.append(f"the command was stopped after {outcome.seconds:.0f} s; commandTimeoutSeconds sets the limit")
    return tuple(notes)


async def _spool(call: Call, files: ExitStack) -> Spool:
    def tell(size: int) -> None:
        call.meter(Progress(f"the command has printed {human_size(size)}"))

    return files.enter_context(await trio.to_thread.run_sync(Spool, call.runs, tell))


def _spooled(spool: Spool, source: Source) -> Input:
    given = input_of(spool.rewound(), source)
    if spool.problem:
        given.left_unread(f"the output past {human_size(spool.size)} went unread: {spool.problem}")
    return given


async def _run_program(argv: tuple[str, ...], call: Call, files: ExitStack) -> CapturedInput:
    spool = await _spool(call, files)
    status = None
    run = partial(trio.run_process, argv, check=False, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    with trio.move_on_after(_PROGRAM_SECONDS) as time_limit:
        try:
            async with open_nursery() as nursery:
                process = await nursery.start(run)
                async for block in process.stdout:
                    spool.add(block)
                status = await process.wait()
        except OSError as error:
            raise WispError(f"cannot run {argv[0]}: {error.strerror}; give a command or a path instead") from None
    source = Source(command=shlex.join(argv), exit_status=status, timed_out=time_limit.cancelled_caught)
    return CapturedInput(await trio.to_thread.run_sync(_spooled, spool, source))
