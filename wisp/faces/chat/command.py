"""The command `wisp chat`. On a terminal, `wisp` hands over to `wisp-tui` if it can, and does not come here."""

import os
from functools import partial
from importlib import import_module
from pathlib import Path

import click
from attrs import evolve

from wisp.base.process_name import name_process
from wisp.config.home import Home
from wisp.context import transcripts
from wisp.faces.cli.event_loop import run
from wisp.faces.cli.output import print_aside, print_table
from wisp.faces.cli.sessions import continue_flag, session_flags, what_to_resume
from wisp.faces.tui import CLIENT_VARIABLE, on_a_terminal
from wisp.session.saved_threads import conversations
from wisp.session.services import Options
from wisp.session.session import open_session

_PICK = "?"  # The value of --resume when it is given no name.


@click.command()
@session_flags("chat")
@continue_flag
@click.option(
    "-r", "--resume", metavar="[NAME]", is_flag=False, flag_value=_PICK, help="Go on with a conversation, or pick one."
)
@click.option("--save", metavar="NAME", help="Save after every turn. The default is the resumed name.")
@click.option("--list", "listing", is_flag=True, help="List this folder's conversations, and the saved ones.")
@click.option("--plain", is_flag=True, help="The line-by-line chat, in place of wisp-tui.")
@click.option("--json", "as_json", is_flag=True, help="Speak JSON Lines, for a front end of your own.")
def command(
    options: Options, latest: bool, resume: str | None, save: str | None, listing: bool, plain: bool, as_json: bool
) -> None:
    """Hold a conversation. You are asked before anything risky runs, and Ctrl-C stops a turn.

    In the chat, /help lists the commands, and !CMD runs a command of your own.
    """
    if plain and as_json:
        raise click.UsageError("Give --plain or --json, not both.")
    if listing:
        _list_conversations()
        return
    pick = resume == _PICK
    resume = what_to_resume(latest, resume)
    if save is not None:
        transcripts.check_name(save)
    name_process("wisp chat", os.environ.pop(CLIENT_VARIABLE, None))
    if as_json:
        front = "json_lines"
    elif on_a_terminal():
        front = "plain"
    else:
        front = "piped"
    run(partial(_chat, evolve(options, resume=None if pick else resume), front, save, pick))


async def _chat(options: Options, front_name: str, save_as: str | None, pick: bool) -> None:
    # These are slow to load. --help and --list need none of them, and a chat needs only one front.
    from wisp.faces.chat.loop import converse

    open_front = import_module(f"wisp.faces.chat.fronts.{front_name}").open_front
    async with open_session(options) as session, open_front() as front:
        await converse(session, front, save_as, pick)


def _list_conversations() -> None:
    rows = [
        (row.name, f"{row.modified.astimezone():%F %R}", str(row.turns), row.title)
        for row in conversations(Home.locate(), Path.cwd())
    ]
    if rows:
        print_table(("NAME", "LAST USED", "TURNS", "FIRST MESSAGE"), rows)
    else:
        print_aside("no saved conversations, and none was held in this folder")
