"""List and answer the requests that wait for the person in running MCP servers.

`wisp approvals`, `wisp facts` and `wisp questions` each handle one kind of request with these functions.
"""

import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from wisp.approval.pending import answering
from wisp.approval.pending.requests import Pending
from wisp.audit.recorder import Recorder
from wisp.base.errors import WispError
from wisp.config.home import Home
from wisp.faces.cli.event_loop import run
from wisp.faces.cli.output import print_aside, print_note, print_table
from wisp.faces.cli.sessionless import load_settings, open_command_audit

P = TypeVar("P", bound=Pending)


def print_waiting(
    subcommand: str, kind: type[P], headings: Sequence[str], row: Callable[[P, str], Sequence[str]]
) -> None:
    """Print a table of the waiting requests of one kind, after clearing away those whose server has gone.

    `row` is given a request and how long it has waited, and returns its cells.
    """
    home, settings = load_settings()

    async def read() -> list[P]:
        async with open_command_audit(subcommand, home, settings) as audit:
            await answering.sweep_stale(home, audit)
        return await answering.waiting(home, kind)

    requests = run(read) if home.pending.exists() else []
    if not requests:
        print_aside(f"no {kind.kind} is waiting")
        return
    unit = " s" if sys.stdout.isatty() else ""
    print_table(headings, [row(request, f"{request.seconds_waited}{unit}") for request in requests])


def answer_at_terminal(
    subcommand: str, kind: type[P], request_id: str, answer: Callable[[Home, P, Recorder], Awaitable[str]]
) -> None:
    """Find a waiting request, and have `answer` show it and file the person's answer.

    `answer` returns how far the answer got, which is "waiting" if the server has not taken it yet.
    """
    home, settings = load_settings()

    async def deliver() -> str:
        request = await answering.find(home, kind, request_id)
        require_terminal()
        async with open_command_audit(subcommand, home, settings) as audit:
            return await answer(home, request, audit)

    if run(deliver) == "waiting":
        print_note("the answer is filed, but its server has not taken it yet")


def require_terminal() -> None:
    """Refuse to go on unless the input is a terminal, so that a coding agent cannot answer in the person's place."""
    if not sys.stdin.isatty():
        raise WispError("only the person can answer a request; run this command yourself, in a terminal")
