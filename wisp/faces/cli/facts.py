"""`wisp facts` answers MCP clients' requests to make a fact permanent."""

import click

from wisp.approval.pending.requests import PendingFact
from wisp.audit.recorder import Recorder
from wisp.base.text import one_line
from wisp.config.home import Home
from wisp.faces.cli.group import group_with_default
from wisp.faces.cli.output import print_data
from wisp.faces.cli.pending import answer_at_terminal, print_waiting
from wisp.facts import keep_request

command = group_with_default("pending", "Answer MCP clients' requests to keep a fact for good.")


@command.command()
def pending() -> None:
    """List the facts that wait for your answer, oldest first."""
    print_waiting("facts", PendingFact, ("ID", "WAITED", "FROM", "FACT", "SOURCE", "SUBJECT", "NAME", "VALUE"), _row)


def _row(request: PendingFact, waited: str) -> list[str]:
    fact = request.fact
    return [request.id, waited, request.origin, fact.id, fact.source, fact.subject, fact.name, fact.value]


@command.command()
@click.argument("request_id", metavar="ID")
def keep(request_id: str) -> None:
    """Make a fact permanent, for every later conversation. Works only from a terminal."""
    _answer(request_id, "keep", past_tense="kept")


@command.command()
@click.argument("request_id", metavar="ID")
def drop(request_id: str) -> None:
    """Leave a fact with its conversation. Works only from a terminal."""
    _answer(request_id, "drop", past_tense="dropped")


def _answer(request_id: str, decision: str, past_tense: str) -> None:
    async def answer(home: Home, request: PendingFact, audit: Recorder) -> str:
        delivery = await keep_request.answer(home, request, decision, "cli", audit)
        label = f"{request.fact.subject} {request.fact.name}".rstrip()
        print_data(one_line(f"{past_tense} {label} = {request.fact.value}"))
        return delivery

    answer_at_terminal("facts", PendingFact, request_id, answer)
