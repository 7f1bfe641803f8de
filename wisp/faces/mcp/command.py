"""The `wisp mcp` subcommand."""

import gc
import os
import sys
from functools import partial
from pathlib import Path

import click

from wisp.base.errors import UsageError, did_you_mean
from wisp.base.filesystem import real_path
from wisp.base.process_name import name_process
from wisp.faces.cli.output import print_note
from wisp.faces.cli.sessions import run_session, session_flags
from wisp.session.services import Options
from wisp.session.session import Session


@click.command()
@session_flags("mcp")
@click.option("--directory", metavar="FOLDER", help="The project. Default: the client's root, or this folder.")
@click.option("--offer", metavar="TOOL,…", multiple=True, help="Offer the client only these tools.")
@click.option("--text-only", is_flag=True, help="Send a condenser's result as text alone, with no structured copy.")
@click.option(
    "--handle-after", metavar="SECONDS", type=click.IntRange(0), help="mcp.handleAfterSeconds, for this client alone."
)
def command(
    options: Options, directory: str | None, offer: tuple[str, ...], text_only: bool, handle_after: int | None
) -> None:
    """Serve MCP on stdin and stdout, until stdin ends. The model's flags are the defaults of new threads.

    wisp setup puts this command into Claude Code, Codex or Cursor.
    """
    project = None
    if directory is not None:
        project = real_path(directory, Path.cwd())  # A client starts wisp with no shell, so a ~ is not yet expanded.
        if not project.is_dir():
            raise UsageError(f"--directory {directory} is not a folder")
    name_process("wisp mcp", os.environ.get("WISP_MCP_CLIENT"))
    if sys.stdin.isatty():
        print_note("wisp mcp is for an MCP client to start, and now waits for JSON-RPC; Ctrl-D ends it")
    gc.disable()  # Until the imports are done: they make many objects and no garbage.
    offered = _offered(offer) if offer else None
    run_session(options, partial(_serve, offered, text_only, project is None, handle_after), project)


def _offered(lists: tuple[str, ...]) -> frozenset[str]:
    """Return the names of the tools that `--offer` lists. A condenser may also be named as its subcommand is."""
    # These are slow to import, which --help and a bad flag need not wait for.
    from wisp.condense.condenser_table import MODULES, condenser_for
    from wisp.faces.mcp.tools.table import TOOLS

    known = {name: name for name in TOOLS} | {name: condenser_for(name).name for name in MODULES}
    names = " ".join(lists).replace(",", " ").split() or [""]  # An empty list is refused as an unknown name is.
    for name in names:
        if name not in known:
            hint = did_you_mean(name, known) or f"; they are {', '.join(TOOLS)}"
            raise UsageError(f"--offer: no tool {name!r}{hint}")
    return frozenset(known[name] for name in names)


async def _serve(
    offered: frozenset[str] | None, text_only: bool, follow_roots: bool, handle_after: int | None, session: Session
) -> None:
    # The SDK takes a second to import, which --help and a bad flag need not wait for.
    from wisp.faces.mcp.server import serve
    from wisp.faces.mcp.wire import private_stdio

    gc.freeze()
    gc.set_threshold(2000)  # The rare collections that suit a short command would let a server's garbage pile up.
    gc.enable()
    async with private_stdio() as stdio:
        await serve(session, stdio, offered, text_only=text_only, follow_roots=follow_roots, handle_after=handle_after)
