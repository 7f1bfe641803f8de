"""`wisp approvals`, `facts` and `questions`: what waits for the person in MCP servers, and standing approvals."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

import click
import trio

from wisp.approval.approvals import Standing, change_standing, inspect_standing
from wisp.approval.pending import answering
from wisp.approval.pending.requests import Pending, PendingCommand, PendingFact, PendingQuestion
from wisp.approval.request import Scope
from wisp.audit.events.approvals import ApprovalRevoked
from wisp.audit.recorder import Recorder
from wisp.base.errors import WispError
from wisp.base.text import byte_size, counted, decode, one_line
from wisp.base.wire import timestamp
from wisp.config.home import Home
from wisp.faces.approval_text import describe
from wisp.faces.cli.configured import configured
from wisp.faces.cli.event_loop import run
from wisp.faces.cli.group import group_with_default
from wisp.faces.cli.output import print_aside, print_data, print_note, print_table
from wisp.faces.cli.recording import record
from wisp.facts import keeping
from wisp.inquiry.question import ANSWER_BYTES, choices, decision_for
from wisp.session.auditing import bare_start, open_audit

P = TypeVar("P", bound=Pending)

_ONLY_THE_PERSON = "only the person can answer a request; run this command yourself, in a terminal"

approvals = group_with_default(
    "list", "Answer the commands that wait in MCP servers, and list and revoke standing approvals."
)

facts = group_with_default("pending", "Answer MCP clients' requests to keep a fact for good.")

questions = group_with_default("pending", "Answer the questions that models have asked in MCP servers.")


def print_waiting(
    entry_point: str, kind: type[P], headings: Sequence[str], row: Callable[[P, str], Sequence[str]]
) -> None:
    """`row` gets a request and how long it has waited. Stale requests are swept first."""
    home, settings = configured()

    async def read() -> list[P]:
        async with open_audit(home, settings, bare_start(entry_point, settings)) as audit:
            await answering.sweep_stale(home, audit)
        return await answering.waiting(home, kind)

    if home.pending.exists() and (requests := run(read)):
        unit = " s" if sys.stdout.isatty() else ""
        print_table(headings, [row(request, f"{request.seconds_waited}{unit}") for request in requests])
    else:
        print_aside(f"no {kind.kind} is waiting")


def answer_at_terminal(
    entry_point: str, kind: type[P], request_id: str, answer: Callable[[Home, P, Recorder], Awaitable[str]]
) -> None:
    """Find the request and have `answer` show it and answer it. It returns the delivery."""
    home, settings = configured()

    async def deliver() -> str:
        request = await answering.find(home, kind, request_id)
        if not sys.stdin.isatty():
            raise WispError(_ONLY_THE_PERSON)
        async with open_audit(home, settings, bare_start(entry_point, settings)) as audit:
            return await answer(home, request, audit)

    if run(deliver) == "waiting":
        print_note("the answer is filed, but its server has not taken it yet")


@approvals.command("list")
def list_approvals() -> None:
    """List the standing approvals, newest first."""
    approvals = inspect_standing(Home.locate().approvals_file)
    if not approvals:
        print_aside("no standing approvals")
    elif sys.stdout.isatty():
        rows = [(a.id, a.scope, f"{a.expires_at.astimezone():%F}", a.pattern, _where(a)) for a in approvals]
        print_table(("ID", "SCOPE", "EXPIRES", "PATTERN", "WHERE"), rows)
    else:
        fields = [
            (a.id, a.scope, timestamp(a.expires_at), a.working_directory or "*", a.pattern, *["gone"] * a.gone)
            for a in approvals
        ]
        print_table((), fields)


@approvals.command()
@click.argument("approval_id", metavar="ID")
def revoke(approval_id: str) -> None:
    """Remove one standing approval."""
    if not (revoked := _revoke({approval_id.casefold()})):
        raise WispError(f"there is no approval {approval_id}; wisp approvals lists them")
    print_data(f"revoked {one_line(revoked[0].pattern)}")


@approvals.command()
@click.option("--gone", is_flag=True, help="Only those whose folder no longer exists.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
def clear(gone: bool, yes: bool) -> None:
    """Remove all standing approvals."""
    chosen = {a.id for a in inspect_standing(Home.locate().approvals_file) if a.gone or not gone}
    if chosen and not yes and sys.stdin.isatty():
        click.confirm(f"Revoke {counted(len(chosen), 'approval')}?", abort=True, err=True)
    print_data(f"revoked {counted(len(_revoke(chosen)) if chosen else 0, 'approval')}")


@approvals.command("pending")
def pending_commands() -> None:
    """List the commands that wait for your answer, oldest first."""
    print_waiting(
        "approvals",
        PendingCommand,
        ("ID", "RISK", "WAITED", "FROM", "DIRECTORY", "COMMAND"),
        lambda r, waited: (r.id, r.level, waited, r.origin, r.directory, _asked(r)),
    )


@approvals.command()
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
    _answer_command(request_id, scope)


@approvals.command()
@click.argument("request_id", metavar="ID")
def deny(request_id: str) -> None:
    """Refuse a waiting command. Works only from a terminal."""
    _answer_command(request_id, "no")


@approvals.command()
@click.argument("request_id", metavar="ID")
def review(request_id: str) -> None:
    """Show all of a waiting command or edit, and then ask. Works only from a terminal."""

    async def find() -> PendingCommand:
        return await answering.find(Home.locate(), PendingCommand, request_id)

    print_data(describe(run(find), whole=True))
    if not sys.stdin.isatty():
        raise WispError(_ONLY_THE_PERSON)
    is_allowed = click.confirm("Allow it, for this turn?", err=True)
    _answer_command(request_id, Scope.ONCE if is_allowed else "no", is_shown=True)


def _asked(request: PendingCommand) -> str:
    return f"[OUTSIDE the sandbox] {request.line}" if request.outside_sandbox else request.line


def _answer_command(request_id: str, decision: str, *, is_shown: bool = False) -> None:
    async def answer(home: Home, request: PendingCommand, audit: Recorder) -> str:
        if not is_shown:
            print_aside(describe(request))
        delivery = await answering.answer(home, request, decision, "cli", audit)
        print_data(
            f"denied {request.id}" if decision == "no" else f"approved {request.id} ({_held(request, decision)})"
        )
        return delivery

    answer_at_terminal("approvals", PendingCommand, request_id, answer)


def _held(request: PendingCommand, scope: str) -> str:
    if request.outside_sandbox or not request.pattern:
        return "this run only"
    narrowed = request.level == "dangerous" and scope in (Scope.PROJECT, Scope.ALWAYS)
    return "session: a dangerous command is never stored" if narrowed else scope


def _revoke(ids: set[str]) -> tuple[Standing, ...]:
    home, settings = configured()
    revoked = change_standing(home.approvals_file, lambda stored: [a for a in stored if a.id not in ids])
    record("approvals", home, settings, *(ApprovalRevoked(approval.id, approval.pattern) for approval in revoked))
    return revoked


def _where(approval: Standing) -> str:
    return (approval.working_directory or "anywhere") + (" (gone)" if approval.gone else "")


@facts.command("pending")
def pending_facts() -> None:
    """List the facts that wait for your answer, oldest first."""
    print_waiting(
        "facts",
        PendingFact,
        ("ID", "WAITED", "FROM", "FACT", "SOURCE", "SUBJECT", "NAME", "VALUE"),
        lambda r, waited: (r.id, waited, r.origin, r.fact.id, r.fact.source, r.fact.subject, r.fact.name, r.fact.value),
    )


@facts.command()
@click.argument("request_id", metavar="ID")
def keep(request_id: str) -> None:
    """Make a fact permanent, for every later conversation. Works only from a terminal."""
    _answer_fact(request_id, "keep", "kept")


@facts.command()
@click.argument("request_id", metavar="ID")
def drop(request_id: str) -> None:
    """Leave a fact with its conversation. Works only from a terminal."""
    _answer_fact(request_id, "drop", "dropped")


def _answer_fact(request_id: str, decision: str, done: str) -> None:
    async def answer(home: Home, request: PendingFact, audit: Recorder) -> str:
        delivery, fact = await keeping.answer(home, request, decision, "cli", audit), request.fact
        print_data(one_line(f"{done} {f'{fact.subject} {fact.name}'.rstrip()} = {fact.value}"))
        return delivery

    answer_at_terminal("facts", PendingFact, request_id, answer)


@questions.command("pending")
def pending_questions() -> None:
    """List the questions that wait for your answer, oldest first."""
    print_waiting(
        "questions",
        PendingQuestion,
        ("ID", "WAITED", "FROM", "OPTIONS", "QUESTION"),
        lambda r, waited: (r.id, waited, r.origin, " | ".join(r.options), r.question),
    )


@questions.command()
@click.argument("request_id", metavar="ID")
def answer(request_id: str) -> None:
    """Show a question and read your answer. Works only from a terminal."""
    answer_at_terminal("questions", PendingQuestion, request_id, _answer_question)


@questions.command()
@click.argument("request_id", metavar="ID")
def decline(request_id: str) -> None:
    """Tell the model that you will not answer. Works only from a terminal."""
    answer_at_terminal("questions", PendingQuestion, request_id, _decline)


async def _answer_question(home: Home, request: PendingQuestion, audit: Recorder) -> str:
    numbered = {str(number): option for number, option in enumerate(choices(request.options), 1)}
    print_aside(one_line(f"{request.origin} asks: {request.question}"), "yellow")
    for number, option in numbered.items():
        print_aside(f"  {number}. {one_line(option)}")
    print_aside(f"Type {'a number or ' * bool(numbered)}your answer. The calling agent can read it, so give no secret.")
    await trio.lowlevel.wait_readable(sys.stdin)
    if not (typed := decode(sys.stdin.buffer.readline()).strip()):
        print_aside("no answer was given, and the question still waits")
        return "nothing"
    if byte_size(typed) > ANSWER_BYTES:
        raise WispError(f"an answer holds at most {ANSWER_BYTES:,} bytes; the question still waits for a shorter one")
    decision, text = decision_for(numbered.get(typed, typed), request.options)
    delivery = await answering.answer(home, request, decision, "cli", audit, text=text)
    print_data(f"answered {request.id}")
    return delivery


async def _decline(home: Home, request: PendingQuestion, audit: Recorder) -> str:
    delivery = await answering.answer(home, request, "decline", "cli", audit)
    print_data(f"declined {request.id}")
    return delivery


def command_named(name: str) -> click.Command:
    return {"approvals": approvals, "facts": facts, "questions": questions}[name]
