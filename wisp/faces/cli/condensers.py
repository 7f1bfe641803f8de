"""Each condenser as a subcommand. Its flags come from its argument class."""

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
from wisp.condense.input import Block
from wisp.condense.report import Report
from wisp.condense.running import condense
from wisp.condense.runs import SCHEME, runs_folder
from wisp.condense.table import condenser_for
from wisp.config.home import Home
from wisp.faces.cli.configured import configured
from wisp.faces.cli.event_loop import run
from wisp.faces.cli.group import shell_line
from wisp.faces.cli.output import print_aside, print_data
from wisp.faces.cli.progress import ProgressLine
from wisp.models.names import parse_model
from wisp.session.auditing import bare_start, open_audit

if TYPE_CHECKING:
    from wisp.session.session import Session
    from wisp.shell.shell import Shell

_TIMED_OUT = 124
_AFTER_DASHES = "wisp.command"
_NOT_FLAGS = ("command", "working_directory", "path", "paths", "kind")
_FLAG_TYPES = {"integer": click.INT, "number": click.FLOAT, "string": click.STRING}
# A subcommand's output is not paid for by the token.
_OWN_DEFAULTS = {"max_bytes": sys.maxsize}
# These make a text for another program to read, so whatever is said about it goes to stderr.
_FILTERS = ("draft", "redact")


class _Subcommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Click would run the words after `--` together with the files."""
        if "--" in args:
            args, words = args[: args.index("--")], args[args.index("--") + 1 :]
            ctx.meta[_AFTER_DASHES] = shell_line(words)
        return super().parse_args(ctx, args)


def command_named(name: str) -> click.Command:
    condenser = condenser_for(name)
    kinds = "|".join(_kinds(condenser))
    parameters = [
        click.Argument(["files"], nargs=-1, metavar=f"{f'[{kinds}] ' * bool(kinds)}[FILE]... [-- COMMAND]"),
        *_flags(condenser),
        click.Option(["--json", "as_json"], is_flag=True, help="Print the result as JSON, a line for each input."),
        click.Option(["-C", "--directory"], metavar="DIR", help="Where to run COMMAND."),
        click.Option(["--timeout"], type=click.IntRange(1), metavar="SECONDS", help="Another time limit for COMMAND."),
        click.Option(["-y", "--yes"], is_flag=True, help="Approve COMMAND if it is risky. The sandbox still applies."),
    ]
    about = f"{condenser.description.partition('. ')[0]}.\n\nReads each FILE, a pipe, or what COMMAND prints."
    return _Subcommand(name, params=parameters, callback=partial(_main, name, condenser), help=about)


def _kinds(condenser: Condenser[Any]) -> tuple[str, ...]:
    """An argument named `kind` is a word before the files, and its first choice is the default."""
    field = attrs.fields_dict(condenser.arguments).get("kind")
    return get_args(field.type) if field else ()


def _flags(condenser: Condenser[Any]) -> Iterator[click.Option]:
    properties = schema_of(condenser.arguments)["properties"]
    for field in attrs.fields(condenser.arguments):
        if (key := key_of(field)) not in _NOT_FLAGS:
            flag, kind, about = key.replace("_", "-"), properties[key]["type"], properties[key]["description"]
            if kind == "boolean":
                names = [f"--{flag}/--no-{flag}" if field.default else f"--{flag}", key]
                yield click.Option(names, is_flag=True, default=field.default, help=about)
            else:
                about = about.partition(" Default:")[0] if key in _OWN_DEFAULTS else about
                names = [*["-m"] * (key == "model"), f"--{flag}", key]
                yield click.Option(names, type=_FLAG_TYPES[kind], default=_OWN_DEFAULTS.get(key), help=about)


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
    line = click.get_current_context().meta.get(_AFTER_DASHES)
    if kinds := _kinds(condenser):
        flags["kind"], files = (files[0], files[1:]) if files and files[0] in kinds else (kinds[0], files)
        if files and files[0] != "-" and not os.path.exists(files[0]):
            raise UsageError(f"{files[0]} is not a file, nor one of {', '.join(kinds)}{did_you_mean(files[0], kinds)}")
    names_a_source = line is not None or flags.get("last") is not None
    if files and names_a_source:
        raise click.UsageError("Give files or another source, not both.")
    arguments = _arguments(condenser, flags | {"command": line, "working_directory": directory})
    origins = [
        evolve(origin, timeout_seconds=timeout) if isinstance(origin, CommandLine) else origin
        for origin in _origins(arguments, files, names_a_source)
    ]
    job = _Job(name, condenser, arguments, origins, as_json)
    if not isinstance(origins[0], CommandLine):
        return run(job.run_alone)

    from wisp.faces.cli.sessions import run_session
    from wisp.session.services import Options

    return run_session(Options(name, tools=(), model=flags.get("model"), yes=yes), job.run_in_session)


def _arguments(condenser: Condenser[Any], flags: Json) -> Runnable:
    if flags.get("model") is not None:
        parse_model(flags["model"])
    try:
        arguments: Runnable = parse_arguments(flags, condenser.arguments, strict=True)
    except Malformed as error:
        raise UsageError(_in_flags(str(error), flags)) from None
    return arguments


def _in_flags(message: str, keys: Iterable[str]) -> str:
    """`message` with each argument's name spelled as its flag."""
    flags = {key: "--" + key.replace("_", "-") for key in keys if key not in _NOT_FLAGS}
    return re.sub(
        r"(?:^|(?<=raise )|(?<=set )|(?<=; )|(?<=, or ))\w+(?= must| to )",
        lambda word: flags.get(word[0], word[0]),
        message,
    )


def _origins(arguments: Runnable, files: Sequence[str], names_a_source: bool) -> Sequence[Origin]:
    """Files, else what the arguments name, else standard input. A draft's default command yields to piped text."""
    if files:
        return [
            KeptRun(file) if file.startswith(SCHEME) else OwnStream(None if file == "-" else file) for file in files
        ]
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


def _has_input() -> bool:
    """Wait for standard input's first bytes or its end, and leave them unread."""
    select.select([0], [], [])
    return any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))


@frozen
class _Job:
    name: str
    condenser: Condenser[Any]
    arguments: Runnable
    origins: Sequence[Origin]
    as_json: bool
    progress: ProgressLine = attrs.field(factory=ProgressLine)

    async def run_alone(self) -> int:
        """With no command to run, there is no need of a gate or a sandbox."""
        home, settings = configured()
        async with open_audit(home, settings, bare_start(self.name, settings)) as audit:
            if not self.arguments.may_ask_model:
                return await self._run(None, home, Call(audit, settings, None))

            from wisp.models.registry import open_models

            async with open_models(settings, home) as models:
                return await self._run(None, home, Call(audit, settings, models, self.progress.show))

    async def run_in_session(self, session: "Session") -> int:
        from wisp.faces.cli.approver import person_if_present

        async with session.open_workplace(person_if_present()) as place:
            return await self._run(
                place.shell, session.home, Call(session.audit, session.settings, session.models, self.progress.show)
            )

    async def _run(self, shell: "Shell | None", home: Home, call: Call) -> int:
        call = evolve(call, runs=runs_folder(home))
        if filters := self.name == "redact" and not self.as_json:
            call = evolve(call, sink=_write)
        if sys.stderr.isatty() and not (filters and sys.stdout.isatty()):
            call = evolve(call, meter=self.progress.show)
        together = isinstance(self.condenser.run, Comparing) or len(self.origins) == 1
        status = 0
        for origins in [self.origins] if together else [[origin] for origin in self.origins]:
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
        """A command's own status, so that `wisp triage -- pytest` can stand in for `pytest`."""
        source = report.source
        if source and source.timed_out:
            return _TIMED_OUT
        if source and source.exit_status and not self.condenser.failing_is_normal:
            return source.exit_status if source.exit_status > 0 else 128 - source.exit_status
        # A check that did not read everything has not passed.
        alarming, is_partial = self.condenser.alarming, self.condenser.private and source and source.truncated
        return int(bool(is_partial or (alarming and alarming(report))))


def _write(data: bytes) -> None:
    if sys.stdout.isatty():
        print_data(Block(data).written, end="")
        return
    # Past the buffer, whose lock this thread could be left holding at exit.
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(sys.stdout.fileno(), rest) :]
