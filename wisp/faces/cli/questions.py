"""`wisp questions` answers the questions that models have asked in MCP servers."""

import sys

import click
import trio

from wisp.approval.pending import answering
from wisp.approval.pending.requests import PendingQuestion
from wisp.audit.recorder import Recorder
from wisp.base.errors import WispError
from wisp.base.text import byte_size, decode, one_line
from wisp.config.home import Home
from wisp.faces.cli.group import group_with_default
from wisp.faces.cli.output import print_aside, print_data
from wisp.faces.cli.pending import answer_at_terminal, print_waiting
from wisp.inquiry.question import ANSWER_BYTES, choices, decision_for

command = group_with_default("pending", "Answer the questions that models have asked in MCP servers.")


@command.command()
def pending() -> None:
    """List the questions that wait for your answer, oldest first."""
    print_waiting("questions", PendingQuestion, ("ID", "WAITED", "FROM", "OPTIONS", "QUESTION"), _row)


def _row(request: PendingQuestion, waited: str) -> list[str]:
    return [request.id, waited, request.origin, " | ".join(request.options), request.question]


@command.command()
@click.argument("request_id", metavar="ID")
def answer(request_id: str) -> None:
    """Show a question and read your answer. Works only from a terminal."""
    answer_at_terminal("questions", PendingQuestion, request_id, _ask_and_answer)


@command.command()
@click.argument("request_id", metavar="ID")
def decline(request_id: str) -> None:
    """Tell the model that you will not answer. Works only from a terminal."""
    answer_at_terminal("questions", PendingQuestion, request_id, _decline)


async def _ask_and_answer(home: Home, request: PendingQuestion, audit: Recorder) -> str:
    numbered = {str(number): option for number, option in enumerate(choices(request.options), 1)}
    print_aside(one_line(f"{request.origin} asks: {request.question}"), "yellow")
    for number, option in numbered.items():
        print_aside(f"  {number}. {one_line(option)}")
    wanted = "a number or your answer" if numbered else "your answer"
    print_aside(f"Type {wanted}. The calling agent can read it, so give no secret.")
    await trio.lowlevel.wait_readable(sys.stdin)
    typed = decode(sys.stdin.buffer.readline()).strip()
    if not typed:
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
