"""The entry point of the `wisp` command.

`main` prepares the process, runs a subcommand, and turns any error into a message and an exit status. `group.py` has
the table of subcommands. A subcommand's module is imported only when it is run, so that `--help` and the small
commands start at once.
"""

import atexit
import gc
import os
import sys
from io import TextIOWrapper
from typing import NoReturn, cast

import click

from wisp.base.errors import UsageError, WispError
from wisp.base.text import visible
from wisp.faces.cli.group import wisp

INTERRUPTED = 130


def main() -> NoReturn:
    """Run the command line, and exit with its status."""
    _speed_up_imports()
    _fill_closed_streams()
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="replace")  # The locale may lack a character.
    if sys.argv[1:2] == ["chat"]:
        # This comes before the session is imported, since the TUI's own child process will import that.
        from wisp.faces.tui import hand_over

        hand_over(sys.argv[2:])
    if level := os.environ.get("WISP_LOG"):
        from wisp.faces.cli.diagnostics import copy_to_stderr  # Most runs need not import logging's set-up.

        copy_to_stderr(level)
    try:
        status = wisp.main(prog_name="wisp", standalone_mode=False)
    except click.UsageError as error:
        _fail(_explain_usage(error), UsageError.exit_code)
    except WispError as error:
        _fail(str(error), error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(INTERRUPTED)
    except OSError as error:
        _fail(_explain_os_error(error), 1)
    sys.exit(status or 0)


def _speed_up_imports() -> None:
    # Imports make many objects and no garbage. Searching them, above all at exit, takes a third of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # httpx imports its own command line when click and rich are installed, which is a fifth of wisp's start-up.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]


def _fill_closed_streams() -> None:
    """Open the null device for each closed standard stream, so that the next file opened does not take its number."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
            os.set_inheritable(getattr(sys, name).fileno(), True)


def _explain_usage(error: click.UsageError) -> str:
    command = error.ctx.command_path if error.ctx else "wisp"
    advice = f"Try '{command} --help'"
    if isinstance(error, click.NoSuchOption) and command == "wisp respond":
        advice += ", or put -- before a prompt that starts with a dash"
    return f"{error.format_message()}\n{advice}."


def _explain_os_error(error: OSError) -> str:
    if error.filename:
        return f"{error.strerror}: {error.filename}"
    try:
        os.getcwd()
    except FileNotFoundError:
        return "the current folder has been deleted; cd to one that exists"
    return str(error.strerror or error)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"wisp: {visible(message)}", err=True)
    sys.exit(status)
