"""The command `wisp watch`, and its flags."""

import math
import os
from pathlib import Path
from typing import get_args

import click
import psutil

from wisp.faces.cli.approver import person_if_present
from wisp.faces.cli.group import shell_line
from wisp.faces.cli.sessions import model_flag, run_session, yes_flag
from wisp.faces.watch.files import watching
from wisp.faces.watch.loop import Loop
from wisp.faces.watch.runs import Runs, When
from wisp.faces.watch.tree import Tree
from wisp.jobs.repair.retry_policy import RetryPolicy
from wisp.session.services import Options
from wisp.session.session import Session
from wisp.shell.shell import Command

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


def _finite(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter(f"{value} is not a number of seconds.")
    return value


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="COMMAND")
@click.option("-C", "--directory", type=_FOLDER, default=".", metavar="DIR", help="Where to run it.")
@click.option("--path", "paths", multiple=True, metavar="PATH", help="Watch this, and not all of DIR. May be repeated.")
@click.option("--every", type=click.FloatRange(1), callback=_finite, metavar="SECONDS", help="Also run at an interval.")
@click.option("--no-files", is_flag=True, help="Run only at the interval.")
@click.option(
    "--settle", type=click.FloatRange(0, 60), callback=_finite, metavar="SECONDS", help="Quiet time before a run."
)
@click.option("--notify", type=click.Choice(get_args(When)), default="change", help="When to notify. Default: change.")
@click.option("--no-triage", is_flag=True, help="Do not list what failed.")
@click.option("--fix", is_flag=True, help="Try to fix each new failure, as wisp fix does.")
@click.option("--max-runs", type=click.IntRange(1), metavar="N", help="Stop after this many runs.")
@click.option("--timeout", type=click.IntRange(1), metavar="SECONDS", help="Another time limit for each run.")
@model_flag
@yes_flag
def command(
    words: tuple[str, ...],
    directory: Path,
    paths: tuple[str, ...],
    every: float | None,
    no_files: bool,
    settle: float | None,
    notify: When,
    no_triage: bool,
    fix: bool,
    max_runs: int | None,
    timeout: int | None,
    model: str | None,
    yes: bool,
) -> None:
    """Run COMMAND now and whenever files change, and say what broke.

    It is approved once, and runs in the sandbox. Ctrl-C stops after the run under way; a second stops at once.
    """
    if no_files and (paths or not every):
        raise click.UsageError("--no-files needs --every, and cannot go with --path.")
    line = shell_line(words)
    if not line.strip():
        raise click.UsageError('The command is empty; give one, as in wisp watch "pytest -q".')
    roots = tuple(_root(path, directory) for path in paths)
    if not roots and not no_files:
        roots = (directory,)
    os.chdir(directory)

    async def watch(session: Session) -> None:
        own = frozenset({Path(os.path.realpath(session.home.root)), *_own_output()})
        quiet = session.settings.watch.settle if settle is None else settle
        async with session.open_workplace(person_if_present()) as place:
            cleared = await place.shell.clear(Command(line, timeout_seconds=timeout), session.audit)
            async with watching(Tree(directory, roots, own), quiet) as files:
                runs = Runs(session, place, cleared, notify, not no_triage)
                retries = RetryPolicy(session.directory) if fix else None
                await Loop(runs, files, retries, every or math.inf, max_runs or math.inf).until_stopped()

    tools = ("edit_file",) if fix else ()
    run_session(Options("watch", tools=tools, model=model, yes=yes, allow_edits=fix), watch)


def _root(path: str, directory: Path) -> Path:
    """Return a path to watch. A relative one is looked for where the command runs, then where wisp was started."""
    for candidate in (directory / path, Path(path)):
        if candidate.exists():
            return candidate.resolve()
    raise click.UsageError(f"--path {path} does not exist.")


def _own_output() -> list[Path]:
    """Return the files that stdout and stderr were redirected to."""
    return [Path(file.path) for file in psutil.Process().open_files() if file.fd in (1, 2)]
