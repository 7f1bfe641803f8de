"""The `wisp setup` subcommand, which shows the edits that it would make, asks, and makes them."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import click

from wisp.base.errors import UsageError
from wisp.faces.cli.output import print_data
from wisp.faces.setup.clients import CLIENTS, Client
from wisp.faces.setup.files import Edit
from wisp.faces.setup.plan import ALLOW_EDITS, edits_to_install, edits_to_remove, installed_in
from wisp.privacy.redaction import mask_secrets


@click.command()
@click.argument("name", metavar="claude|codex|cursor", type=click.Choice(list(CLIENTS), case_sensitive=False))
@click.option(
    "--allow-edits/--no-allow-edits",
    default=None,
    help="Let wisp edit the project and run its checks without asking you. A headless agent needs this.",
)
@click.option("--hook/--no-hook", default=None, help="Condense long output of the agent's own shell commands.")
@click.option("--remove", is_flag=True, help="Take out all that set-up wrote.")
@click.option("--dry-run", is_flag=True, help="Show what would be written, and stop.")
@click.option("-y", "--yes", is_flag=True, help="Write without asking first.")
def command(name: str, allow_edits: bool | None, hook: bool | None, remove: bool, dry_run: bool, yes: bool) -> None:
    """Set wisp up in a coding agent, for all your projects. It shows what it will write, and asks.

    \b
      wisp setup claude --allow-edits --hook
      wisp setup codex --remove

    A choice that you leave out stays as it is, and is off at first.
    """
    client = CLIENTS[name]
    if remove and (allow_edits is not None or hook is not None):
        raise UsageError("--remove takes out everything; to drop one part, give --no-hook or --no-allow-edits alone")
    if hook and client.hook_files is None:
        raise UsageError(f"{client.title}'s hooks cannot replace a shell command's output; leave out --hook")
    plan: Callable[[], list[Edit]] = partial(edits_to_install, client, allow_edits, hook)
    if remove:
        plan = partial(edits_to_remove, client)
    edits = plan()
    if not edits:
        if remove:
            print_data(f"wisp is not set up in {client.title}.")
        else:
            print_data(f"Nothing to change. {_state(client)}")
        return
    for edit in edits:
        _show(edit)
    if dry_run:
        return
    if not yes:
        _confirm()
    # A client that is running may have saved its files while the person read, so the edits are worked out again.
    for edit in plan():
        edit.apply()
        _remove_empty_folders(edit)
    if remove:
        print_data(f"wisp is taken out of {client.title}.")
        return
    print_data(f"{_state(client)} Start {client.title} again; wisp doctor checks the result.")
    if client.hook_advice and installed_in(client).has_hook:
        print_data(client.hook_advice)


def _show(edit: Edit) -> None:
    action = "Change"
    if edit.before is None:
        action = "Create"
    elif edit.after is None:
        action = "Delete"
    print_data("\n".join([f"{action} {edit.path}", *(f"  {mask_secrets(line)}" for line in edit.changes), ""]))


def _confirm() -> None:
    if not sys.stdin.isatty():
        raise UsageError("nothing was written, since there is no terminal to ask at; add --yes")
    click.confirm("Write this?", abort=True, err=True)


def _remove_empty_folders(edit: Edit) -> None:
    """Remove what is left of a folder named for wisp, such as its plugin's, once its last file is deleted."""
    for folder in edit.path.parents[:2]:
        if edit.after is None and "wisp" in (folder.name, folder.parent.name):
            with suppress(OSError):  # It holds something else.
                folder.rmdir()


def _state(client: Client) -> str:
    """Say in a sentence how wisp is now set up in `client`."""
    installed = installed_in(client)
    level = f"asks you before each edit ({ALLOW_EDITS} changes that)"
    if ALLOW_EDITS in installed.flags:
        level = "edits the project and runs its checks without asking"
    hook = ""
    if installed.has_hook:
        hook = ", and condenses long output"
    elif client.hook_files:
        hook = ", and leaves the agent's own output alone (--hook condenses it)"
    return f"In {client.title}, wisp {level}{hook}."
