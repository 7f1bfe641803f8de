"""`wisp diff` shows what the last turns changed in this folder, and `wisp undo` takes it back."""

import sys
from pathlib import Path

import click

from wisp.faces.cli.event_loop import run
from wisp.faces.cli.output import print_data, print_note
from wisp.faces.cli.sessionless import load_settings, open_command_audit
from wisp.workspace.history import History
from wisp.workspace.restore import Undone, where_copies_are
from wisp.workspace.undo import diff_turns, undo_turns

_TURNS = click.option("--turns", type=click.IntRange(min=1), default=1, metavar="N", help="The last N turns.")


def command_named(name: str) -> click.Command:
    """Return `wisp diff` or `wisp undo`."""
    return {"diff": _diff, "undo": _undo}[name]


@click.command("diff")
@_TURNS
def _diff(turns: int) -> None:
    """Show what the last turn that changed anything in this folder changed, by edits and by commands, as a patch."""
    home, _ = load_settings()
    is_for_a_program = not sys.stdout.isatty()
    patch = run(lambda: diff_turns(History.of(home, Path.cwd()), turns, exact=is_for_a_program))
    if is_for_a_program:
        sys.stdout.buffer.write(patch.encode("utf-8", "surrogateescape"))
        sys.stdout.buffer.flush()
    else:
        print_data(patch, end="")


@click.command("undo")
@_TURNS
def _undo(turns: int) -> int:
    """Take back what the last turn changed in this folder, by edits and by commands. Again, the turn before.

    A file that has changed since, or of which no copy was kept, is left alone, and the exit status is then 1.
    """
    home, settings = load_settings()

    async def undo() -> list[Undone]:
        async with open_command_audit("undo", home, settings) as audit:
            return await undo_turns(History.of(home, Path.cwd()), audit, turns)

    results = run(undo)
    for result in results:
        print_data(result.describe(Path.cwd()))
    for note in where_copies_are(results):
        print_note(note)
    return 1 if any(result.left for result in results) else 0
