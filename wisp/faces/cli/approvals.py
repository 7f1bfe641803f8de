"""`wisp approvals` answers the commands that wait in MCP servers, and lists and revokes standing approvals."""

import sys
from functools import partial

import click

from wisp.approval.approvals import Standing, change_standing, inspect_standing
from wisp.approval.pending import answering
from wisp.approval.pending.requests import PendingCommand
from wisp.approval.request import Scope
from wisp.audit.events.decisions import ApprovalRevoked
from wisp.audit.recorder import Recorder
from wisp.base.errors import WispError
from wisp.base.text import counted, one_line
from wisp.base.wire import timestamp
from wisp.config.home import Home
from wisp.faces.approval_text import describe
from wisp.faces.cli.event_loop import run
from wisp.faces.cli.group import group_with_default
from wisp.faces.cli.output import print_aside, print_data, print_table
from wisp.faces.cli.pending import answer_at_terminal, print_waiting, require_terminal
from wisp.faces.cli.sessionless import load_settings, record_events

command = group_with_default(
    "list", "Answer the commands that wait in MCP servers, and list and revoke standing approvals."
)


@command.command("list")
def list_approvals() -> None:
    """List the standing approvals, newest first."""
    approvals = inspect_standing(Home.locate().approvals_file)
    if not approvals:
        print_aside("no standing approvals")
    elif sys.stdout.isatty():
        print_table(("ID", "SCOPE", "EXPIRES", "PATTERN", "WHERE"), [_row_for_a_person(each) for each in approvals])
    else:
        print_table((), [_row_for_a_program(each) for each in approvals])


def _row_for_a_person(approval: Standing) -> list[str]:
    where = approval.working_directory or "anywhere"
    if approval.gone:
        where += " (gone)"
    return [approval.id, approval.scope, f"{approval.expires_at.astimezone():%F}", approval.pattern, where]


def _row_for_a_program(approval: Standing) -> list[str]:
    where = approval.working_directory or "*"
    row = [approval.id, approval.scope, timestamp(approval.expires_at), where, approval.pattern]
    if approval.gone:
        row.append("gone")
    return row


@command.command()
@click.argument("approval_id", metavar="ID")
def revoke(approval_id: str) -> None:
    """Remove one standing approval."""
    revoked = _revoke({approval_id.casefold()})
    if not revoked:
        raise WispError(f"there is no approval {approval_id}; wisp approvals lists them")
    print_data(f"revoked {one_line(revoked[0].pattern)}")


@command.command()
@click.option("--gone", is_flag=True, help="Only those whose folder no longer exists.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
def clear(gone: bool, yes: bool) -> None:
    """Remove all standing approvals."""
    approvals = inspect_standing(Home.locate().approvals_file)
    chosen = {approval.id for approval in approvals if approval.gone or not gone}
    if chosen and not yes and sys.stdin.isatty():
        click.confirm(f"Revoke {counted(len(chosen), 'approval')}?", abort=True, err=True)
    revoked = _revoke(chosen) if chosen else ()
    print_data(f"revoked {counted(len(revoked), 'approval')}")


def _revoke(ids: set[str]) -> tuple[Standing, ...]:
    """Remove the standing approvals with these ids, audit that, and return those that were found."""
    home, settings = load_settings()
    revoked = change_standing(home.approvals_file, lambda stored: [each for each in stored if each.id not in ids])
    events = [ApprovalRevoked(approval.id, approval.pattern) for approval in revoked]
    record_events("approvals", home, settings, *events)
    return revoked


@command.command()
def pending() -> None:
    """List the commands that wait for your answer, oldest first."""
    print_waiting("approvals", PendingCommand, ("ID", "RISK", "WAITED", "FROM", "DIRECTORY", "COMMAND"), _pending_row)


def _pending_row(request: PendingCommand, waited: str) -> list[str]:
    line = request.line
    if request.outside_sandbox:
        line = f"[OUTSIDE the sandbox] {line}"
    return [request.id, request.level, waited, request.origin, request.directory, line]


@command.command()
@click.argument("request_id", metavar="ID")
@click.option(
    "--scope",
    type=click.Choice([scope.value for scope in Scope], case_sensitive=False),
    default="once",
    show_default=True,
    help="For this turn, this server, this directory or every directory.",
)
def approve(request_id: str, scope: str) -> None:
    """Let a waiting command run. Works only from a terminal."""
    _answer(request_id, scope)


@command.command()
@click.argument("request_id", metavar="ID")
def deny(request_id: str) -> None:
    """Refuse a waiting command. Works only from a terminal."""
    _answer(request_id, "no")


@command.command()
@click.argument("request_id", metavar="ID")
def review(request_id: str) -> None:
    """Show all of a waiting command or edit, and then ask. Works only from a terminal."""
    request = run(partial(answering.find, Home.locate(), PendingCommand, request_id))
    print_data(describe(request, whole=True))
    require_terminal()
    is_allowed = click.confirm("Allow it, for this turn?", err=True)
    _answer(request_id, Scope.ONCE if is_allowed else "no", is_shown=True)


def _answer(request_id: str, decision: str, *, is_shown: bool = False) -> None:
    """Answer a waiting command with `decision`, which is a scope or "no". It is shown first, unless it has been."""

    async def answer(home: Home, request: PendingCommand, audit: Recorder) -> str:
        if not is_shown:
            print_aside(describe(request))
        delivery = await answering.answer(home, request, decision, "cli", audit)
        if decision == "no":
            print_data(f"denied {request.id}")
        else:
            print_data(f"approved {request.id} ({_scope_given(request, decision)})")
        return delivery

    answer_at_terminal("approvals", PendingCommand, request_id, answer)


def _scope_given(request: PendingCommand, scope: str) -> str:
    """Say how long an approval really lasts, which may be less than the `scope` that the person asked for."""
    if request.outside_sandbox or not request.pattern:
        return "this run only"
    if request.level == "dangerous" and scope in (Scope.PROJECT, Scope.ALWAYS):
        return "session: a dangerous command is never stored"
    return scope
