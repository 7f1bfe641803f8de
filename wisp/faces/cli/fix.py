"""`wisp fix` takes a turn whose only request is that a command pass."""

from functools import partial
from pathlib import Path

import click

from wisp.faces.cli.approver import person_if_present
from wisp.faces.cli.group import shell_line
from wisp.faces.cli.respond import show_turn
from wisp.faces.cli.sessions import model_flag, run_session, yes_flag
from wisp.session.services import Options
from wisp.workspace.usual_check import usual_check


@click.command()
@click.argument("words", nargs=-1, metavar="[-- COMMAND]")
@model_flag
@yes_flag
def command(words: tuple[str, ...], model: str | None, yes: bool) -> None:
    """Change the source until COMMAND passes. By default that is the project's tests.

    It ends with a passing check and a diff, or with exit status 1 and the files as they were. Tests are never changed.
    Asking for this approves COMMAND and edits in the project; you are asked about anything else.
    """
    check = shell_line(words).strip() or usual_check(Path.cwd())
    if not check:
        raise click.UsageError("wisp cannot tell how this project is tested; say so, as in wisp fix -- make test.")
    turn = partial(show_turn, person_if_present(check), "", check=check)
    reply = run_session(Options("fix", tools=("edit_file",), model=model, yes=yes, allow_edits=True), turn)
    if not (reply.check and reply.check.passed):
        click.get_current_context().exit(1)
