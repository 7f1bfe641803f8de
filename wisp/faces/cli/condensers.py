"""Make a subcommand of each condenser, such as `wisp triage`. Its flags are derived from its argument class."""

import fcntl
import os
import re
import select
import stat
import sys
import termios
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, get_args

import attrs
import click
from attrs import evolve, frozen

from wisp.base.arguments import parse_arguments, schema_of
from wisp.base.errors import UsageError, WispError, did_you_mean
from wisp.base.text import one_line
from wisp.base.wire import Json, Malformed, compact, key_of
from wisp.condense.condenser import Call, CommandLine, Comparing, Condenser, KeptRun, Origin, OwnStream, Runnable
from wisp.condense.condenser_report import Report
from wisp.condense.condenser_table import condenser_for
from wisp.condense.input import Block
from wisp.condense.pipeline import condense
from wisp.condense.runs import SCHEME, runs_folder
from wisp.config.home import Home
from wisp.faces.cli.event_loop import run
from wisp.faces.cli.group import shell_line
from wisp.faces.cli.output import print_aside, print_data
from wisp.faces.cli.progress import ProgressLine
from wisp.faces.cli.sessionless import load_settings, open_command_audit
from wisp.models.names import parse_model

if TYPE_CHECKING:
    from wisp.session.session import Session
    from wisp.shell.shell import Shell

_TIMED_OUT = 124  # The exit status, as timeout(1) has it.
_AFTER_DASHES = "wisp.command"  # The key in click's `Context.meta` of the command that follows `--`.
# The command line has its own way to give each of these arguments.
_NOT_FLAGS = ("command", "working_directory", "path", "paths", "kind")
_FLAG_TYPES = {"integer": click.INT, "number": click.FLOAT, "string": click.STRING}
# No model pays for a subcommand's output by the token, so by default it is not cut.
_OWN_DEFAULTS = {"max_bytes": sys.maxsize}
# These make a text for another program to read, so whatever is said about it goes to stderr.
_FILTERS = ("draft", "redact")
_ARGUMENT_IN_A_MESSAGE = re.compile(r"(?:^|(?<=raise )|(?<=set )|(?<=; )|(?<=, or ))\w+(?= must| to )")


class _Subcommand(click.Command):
    """A command that keeps the words after `--` apart from its files, which click would put in one list."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" in args:
            dashes = args.index("--")
            ctx.meta[_AFTER_DASHES] = shell_line(args[dashes + 1 :])
            args = args[:dashes]
        return super().parse_args(ctx, args)


def command_named(name: str) -> click.Command:
    """Build the subcommand for the condenser called `name`."""
    condenser = condenser_for(name)
    usage = "[FILE]... [-- COMMAND]"
    if kinds := _kinds(condenser):
        usage = f"[{'|'.join(kinds)}] {usage}"
    parameters = [
        click.Argument(["files"], nargs=-1, metavar=usage),
        *_flags(condenser),
        click.Option(["--json", "as_json"], is_flag=True, help="Print the result as JSON, a line for each input."),
        click.Option(["-C", "--directory"], metavar="DIR", help="Where to run COMMAND."),
        click.Option(["--timeout"], type=click.IntRange(1), metavar="SECONDS", help="Another time limit for COMMAND."),
        click.Option(["-y", "--yes"], is_flag=True, help="Approve COMMAND if it is risky. The sandbox still applies."),
    ]
    about = f"{condenser.description.partition('. ')[0]}.\n\nReads each FILE, a pipe, or what COMMAND prints."
    return _Subcommand(name, params=parameters, callback=partial(_main, name, condenser), help=about)


def _kinds(condenser: Condenser[Any]) -> tuple[str, ...]:
    """Return the words that may come before the files, as `pr` does in `wisp draft pr`. The first is the default."""
    field = attrs.fields_dict(condenser.arguments).get("kind")
    return get_args(field.type) if field else ()


def _flags(condenser: Condenser[Any]) -> Iterator[click.Option]:
    """Yield a flag for each of the condenser's own arguments."""
    properties = schema_of(condenser.arguments)["properties"]
    for field in attrs.fields(condenser.arguments):
        key = key_of(field)
        if key in _NOT_FLAGS:
            continue
        flag, json_type, about = _flag_for(key), properties[key]["type"], properties[key]["description"]
        if json_type == "boolean":
            if field.default:
                flag += f"/--no-{flag.removeprefix('--')}"
            yield click.Option([flag, key], is_flag=True, default=field.default, help=about)
            continue
        if key in _OWN_DEFAULTS:
            about = about.partition(" Default:")[0]
        names = ["-m", flag, key] if key == "model" else [flag, key]
        yield click.Option(names, type=_FLAG_TYPES[json_type], default=_OWN_DEFAULTS.get(key), help=about)


def _flag_for(key: str) -> str:
    return "--" + key.replace("_", "-")


def _main(
    name: str,
    condenser: Condenser[Any],
    files: tuple[str, ...],
    as_json: bool,
    directory: str | None,
    timeout: int | None,
    yes: bool,
    **flags: Any,
) -> int:
    """Run a condenser on what the command line names, and return the exit status."""
    line = click.get_current_context().meta.get(_AFTER_DASHES)
    if kinds := _kinds(condenser):
        flags["kind"], files = _take_kind(files, kinds)
    names_a_source = line is not None or flags.get("last") is not None
    if files and names_a_source:
        raise click.UsageError("Give files or another source, not both.")
    arguments = _arguments(condenser, flags | {"command": line, "working_directory": directory})
    origins = [
        evolve(origin, timeout_seconds=timeout) if isinstance(origin, CommandLine) else origin
        for origin in _origins(arguments, files, names_a_source)
    ]
    invocation = _Invocation(name, condenser, arguments, origins, as_json)
    if not isinstance(origins[0], CommandLine):
        return run(invocation.run_alone)

    # Only a command needs a session, which is slow to import.
    from wisp.faces.cli.sessions import run_session
    from wisp.session.services import Options

    return run_session(Options(name, tools=(), model=flags.get("model"), yes=yes), invocation.run_in_session)


def _take_kind(words: tuple[str, ...], kinds: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """Split the positional words into the kind, which may be left out, and the files."""
    kind, files = kinds[0], words
    if words and words[0] in kinds:
        kind, files = words[0], words[1:]
    if files and files[0] != "-" and not os.path.exists(files[0]):
        raise UsageError(f"{files[0]} is not a file, nor one of {', '.join(kinds)}{did_you_mean(files[0], kinds)}")
    return kind, files


def _arguments(condenser: Condenser[Any], flags: Json) -> Runnable:
    """Check the flags, and turn them into the condenser's arguments."""
    if flags.get("model") is not None:
        parse_model(flags["model"])  # A bad name is refused now, even if the model would not be needed.
    try:
        arguments: Runnable = parse_arguments(flags, condenser.arguments, strict=True)
    except Malformed as error:
        raise UsageError(_in_flags(str(error), flags)) from None
    return arguments


def _in_flags(message: str, keys: Iterable[str]) -> str:
    """Spell each argument that `message` names as its flag, so that "max_bytes must …" becomes "--max-bytes must …"."""
    flags = {key: _flag_for(key) for key in keys if key not in _NOT_FLAGS}
    return _ARGUMENT_IN_A_MESSAGE.sub(lambda word: flags.get(word[0], word[0]), message)


def _origins(arguments: Runnable, files: Sequence[str], names_a_source: bool) -> Sequence[Origin]:
    """Decide what to read: the files, or else the source that the arguments name, or else standard input.

    `wisp draft` has a default source, the staged diff. That is used only if nothing is piped in.
    """
    if files:
        return [_origin_of(file) for file in files]
    # A git hook gets the null device, where a scan of nothing would pass every commit.
    is_piped = not stat.S_ISCHR(os.fstat(0).st_mode)
    try:
        named = arguments.origins()
    except Malformed as error:
        if names_a_source:
            raise UsageError(str(error)) from None
        if not is_piped:
            raise click.UsageError("Give a file, pipe some text in, or name a command after --.") from None
        return [OwnStream()]
    if names_a_source or not is_piped:
        return named
    if _has_input():
        return [OwnStream()]
    print_aside("nothing was piped in, so this is a draft of what git has staged")
    return named


def _origin_of(file: str) -> Origin:
    if file.startswith(SCHEME):
        return KeptRun(file)
    if file == "-":
        return OwnStream()
    return OwnStream(file)


def _has_input() -> bool:
    """Wait for standard input's first bytes or its end, and return whether there are any. They are left unread."""
    select.select([0], [], [])
    return any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))


@frozen
class _Invocation:
    """One use of a condenser from the command line: what it reads, and how its reports are printed."""

    name: str
    condenser: Condenser[Any]
    arguments: Runnable
    origins: Sequence[Origin]
    as_json: bool
    progress: ProgressLine = attrs.field(factory=ProgressLine)

    async def run_alone(self) -> int:
        """Condense files or a pipe. No command is run, so no approval gate or sandbox is started."""
        home, settings = load_settings()
        async with open_command_audit(self.name, home, settings) as audit:
            if not self.arguments.may_ask_model:
                return await self._run(None, home, Call(audit, settings, None))

            from wisp.models.registry import open_models  # Rules alone need not import the models.

            async with open_models(settings, home) as models:
                return await self._run(None, home, Call(audit, settings, models, self.progress.show))

    async def run_in_session(self, session: "Session") -> int:
        """Run the command under the session's policy, gate and sandbox, and condense its output."""
        from wisp.faces.cli.approver import person_if_present  # It imports the session.

        async with session.open_workplace(person_if_present()) as place:
            return await self._run(
                place.shell, session.home, Call(session.audit, session.settings, session.models, self.progress.show)
            )

    async def _run(self, shell: "Shell | None", home: Home, call: Call) -> int:
        """Print a report for each input, or one for all if the condenser compares them. Return the exit status."""
        call = evolve(call, runs=runs_folder(home))
        streams_its_text = self.name == "redact" and not self.as_json
        if streams_its_text:
            call = evolve(call, sink=_write_to_stdout)
        # A progress bar would be drawn over text that streams to the same terminal.
        if sys.stderr.isatty() and not (streams_its_text and sys.stdout.isatty()):
            call = evolve(call, meter=self.progress.show)
        together = isinstance(self.condenser.run, Comparing) or len(self.origins) == 1
        groups = [self.origins] if together else [[origin] for origin in self.origins]
        status = 0
        for origins in groups:
            try:
                report = await condense(self.condenser, self.arguments, origins, shell, call)
            except WispError as error:
                self.progress.clear()
                if together:
                    raise
                print_aside(f"wisp: {error}", "red")  # One bad file does not keep the rest from being read.
                status = 1
            else:
                self.progress.clear()
                self._print(report, titled=not together)
                status = status or self._status(report)
        return status

    def _print(self, report: Report, titled: bool) -> None:
        if self.as_json:
            print_data(compact(report.structured))
            return
        keys = [key_of(field) for field in attrs.fields(self.condenser.arguments)]
        report = evolve(report, notes=tuple(_in_flags(note, keys) for note in report.notes))
        if self.name == "triage":  # Its headline gives the status, and the first line of a test run says nothing.
            report = evolve(report, warning=None)
        if titled and report.source:
            report = evolve(report, headline=f"{one_line(report.source.path or '-')}: {report.headline}")
        if self.name not in _FILTERS:
            print_data(report.text)
            return
        if self.name == "draft":  # What is redacted has been written as it was made.
            print_data(report.structured["text"])
        for line in report.preface:
            print_aside(line)

    def _status(self, report: Report) -> int:
        """Return the exit status for a report.

        A command that failed passes its own status on, so that `wisp triage -- pytest` can stand in for `pytest`.
        """
        source, condenser = report.source, self.condenser
        if source and source.timed_out:
            return _TIMED_OUT
        if source and source.exit_status and not condenser.failing_is_normal:
            if source.exit_status < 0:  # A signal ended it.
                return 128 - source.exit_status
            return source.exit_status
        if source and source.truncated and condenser.private:
            return 1  # A search for secrets that did not read everything has not passed.
        if condenser.alarming and condenser.alarming(report):
            return 1
        return 0


def _write_to_stdout(data: bytes) -> None:
    if sys.stdout.isatty():
        print_data(Block(data).written, end="")
        return
    # This bypasses Python's buffer, because a worker thread could be left holding its lock at exit.
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(sys.stdout.fileno(), rest) :]
