"""The `wisp acp` subcommand."""

import os
import stat
import sys
from functools import partial

import click

from wisp.base.errors import UsageError
from wisp.base.process_name import name_process
from wisp.faces.cli.event_loop import run
from wisp.faces.cli.output import print_note
from wisp.faces.cli.sessions import session_flags
from wisp.session.services import Options


@click.command()
@session_flags("acp")
def command(options: Options) -> None:
    """Serve an editor over the Agent Client Protocol, on stdin and stdout, until stdin ends."""
    if not (_can_be_awaited(0) and _can_be_awaited(1)):
        raise UsageError("wisp acp needs pipes on stdin and stdout, as an editor gives it; pass a file through cat")
    name_process("wisp acp")
    if sys.stdin.isatty():
        print_note("wisp acp is for an editor to start, and now waits for JSON-RPC; Ctrl-D ends it")
    from wisp.faces.acp.server import serve  # Slow to import, which --help and a bad flag need not wait for.

    run(partial(serve, options))


def _can_be_awaited(descriptor: int) -> bool:
    """Return whether asyncio can wait on `descriptor`, which it cannot do on a regular file."""
    return os.isatty(descriptor) or stat.S_IFMT(os.fstat(descriptor).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK)
