"""The flags that describe a session, and the function that runs a subcommand inside one."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from actors import ActorStopped
from wisp.base.errors import WispError
from wisp.config.home import Home
from wisp.config.load import load
from wisp.faces.cli.event_loop import run
from wisp.faces.cli.output import print_note
from wisp.session.saved_threads import LATEST
from wisp.session.services import Options
from wisp.session.session import Session, open_session
from wisp.session.toolset import available
from wisp.shell.command_runner import KillAll

T = TypeVar("T")


model_flag = click.option("-m", "--model", metavar="MODEL", help="Such as system, gguf:REPO or ollama:NAME.")
yes_flag = click.option("-y", "--yes", is_flag=True, help="Approve everything, even what is dangerous.")
allow_edits_flag = click.option(
    "--allow-edits", is_flag=True, help="Allow edits in the project and its own checks, and nothing else."
)
continue_flag = click.option(
    "-c", "--continue", "latest", is_flag=True, help="Go on with your last conversation in this folder."
)


def what_to_resume(latest: bool, name: str | None) -> str | None:
    """Turn `--continue` and `--resume NAME` into the value of `Options.resume`."""
    if latest and name is not None:
        raise click.UsageError("Give --continue or --resume, not both.")
    if name == LATEST:  # The name is empty, as it is when a shell variable is not set.
        raise click.UsageError("--resume needs a name; wisp chat --list shows them.")
    return LATEST if latest else name


def _complete_tool(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    with suppress(WispError):
        return [tool.name for tool in available(load(Home.locate()).settings) if tool.name.startswith(typed)]
    return []


def session_flags(entry_point: str) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Add the session flags to a command, which receives them as `options`."""

    def decorate(command: Callable[..., T]) -> Callable[..., T]:
        @click.option("-i", "--instructions", metavar="TEXT", help="Instructions for this conversation.")
        @click.option(
            "--tool",
            "tools",
            metavar="NAME",
            multiple=True,
            shell_complete=_complete_tool,
            help="Offer only this tool. May be repeated.",
        )
        @click.option("--no-tools", is_flag=True, help="Offer no tools.")
        @click.option("--unsafe", is_flag=True, help="No sandbox, and no deny or allow list.")
        @model_flag
        @allow_edits_flag
        @yes_flag
        @wraps(command)
        def with_options(
            instructions: str | None,
            tools: tuple[str, ...],
            no_tools: bool,
            unsafe: bool,
            model: str | None,
            allow_edits: bool,
            yes: bool,
            **others: Any,
        ) -> T:
            if tools and no_tools:
                raise click.UsageError("Give --tool or --no-tools, not both.")
            chosen = tools or None  # `None` offers every tool.
            if no_tools:
                chosen = ()
            options = Options(entry_point, instructions, chosen, model, unsafe, yes, allow_edits=allow_edits)
            return command(options=options, **others)

        return with_options

    return decorate


def run_session(options: Options, body: Callable[[Session], Awaitable[T]], directory: Path | None = None) -> T:
    """Open a session, run `body` in it, and return its result.

    Ctrl-C cancels `body`, which asks its commands to stop. A second press kills those that are still running.
    """
    opened: list[Session] = []

    async def main() -> T:
        async with open_session(options, directory) as session:
            opened.append(session)
            for note in session.notes:
                print_note(note)
            return await body(session)

    async def kill() -> None:
        for session in opened:
            with suppress(ActorStopped):
                await session.runner.ask(KillAll())

    return run(main, kill)
