"""`wisp models` lists, pulls, enables, disables and checks models."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import Literal, TypeVar

import click
import trio

from wisp.base.errors import UsageError
from wisp.base.text import one_line
from wisp.base.wire import pretty
from wisp.faces.cli.event_loop import run
from wisp.faces.cli.output import print_aside, print_data, print_table, terminal_width
from wisp.faces.cli.progress import ProgressLine
from wisp.faces.cli.sessionless import load_settings, open_command_audit
from wisp.models.actions import capabilities, inventory, pulls, switches
from wisp.models.actions.caller import Acting
from wisp.models.actions.pulls import Plan
from wisp.models.names import parse_model
from wisp.models.protocol import Report
from wisp.models.registry import open_models

T = TypeVar("T")

names_argument = click.argument("names", metavar="NAME…", nargs=-1, required=True)


@click.group(invoke_without_command=True)
@click.option("--all", "everything", is_flag=True, help="Also models that cannot be used, and servers that are down.")
@click.option("--no-tools", is_flag=True, help="Count a model that cannot use tools as usable.")
@click.option("--json", "as_json", is_flag=True, help="Every known fact, as JSON.")
@click.pass_context
def command(context: click.Context, /, **flags: bool) -> None:
    """List, pull, enable, disable and check models."""
    if context.invoked_subcommand is None:
        _list(**flags)


def _list(everything: bool, no_tools: bool, as_json: bool) -> None:
    home, settings = load_settings()

    async def survey() -> inventory.Catalogue:
        async with open_models(settings, home) as models:
            return await inventory.list_models(models, tools=not no_tools)

    catalogue = run(survey)
    if not everything:
        catalogue = catalogue.without_problems()
    if as_json:
        print_data(pretty(catalogue.as_json()))
        return
    headings, *rows = catalogue.table(terminal_width() if sys.stdout.isatty() else None)
    print_table(headings, rows)
    if everything:
        for line in catalogue.unreachable:
            print_aside(line)


command.add_command(
    click.Command("list", callback=_list, params=command.params[:], help="List the models here; * marks the default.")
)


@command.command()
@click.argument("name", metavar="system|ORG/NAME[:QUANT]")
@click.option("--trust-publisher", is_flag=True, help="Skip the question about the publisher, this once.")
def pull(name: str, trust_publisher: bool) -> int:
    """Download the default model, or one from the Hugging Face Hub. Ctrl-C keeps what has arrived."""
    if name.casefold() == "system":
        print_data(_run_action(pulls.pull_system))
        return 0
    if not sys.stdin.isatty():
        raise UsageError("wisp models pull asks before it downloads, so it needs a terminal")
    pulled = _run_action(
        lambda acting, report: pulls.pull(acting, name, _Terminal(), report, trust_publisher=trust_publisher)
    )
    print_data(pulls.describe_pull(pulled))
    return 1 if pulled.outcome == "declined" else 0


@command.command()
@names_argument
def enable(names: tuple[str, ...]) -> None:
    """Allow models again, after a check if their runtime needs one."""
    _for_each(names, switches.enable)


@command.command()
@names_argument
def disable(names: tuple[str, ...]) -> None:
    """Refuse models, however they are named."""
    _for_each(names, lambda acting, name, _: switches.disable(acting, name))


@command.command()
@names_argument
def check(names: tuple[str, ...]) -> int:
    """Try what llamacpp:, mlx: and openai: models can do, and record it."""
    outcomes = []

    async def check_one(acting: Acting, name: str, report: Report) -> str:
        checked = await capabilities.check(acting, name, report)
        outcomes.append(checked.outcome)
        return capabilities.describe_check(checked)

    _for_each(names, check_one)
    return 1 if "refused" in outcomes else 0


class _Terminal:
    """Asks the person at the terminal the questions that come before a download."""

    async def about_publisher(self, plan: Plan) -> Literal["once", "trust", "refused"]:
        print_aside(f"{one_line(str(plan))}\n{plan.publisher} is not a trusted publisher.", "yellow")
        answer = await _ask(f"[o]nce, [t]rust {plan.publisher} from now on, or [N]o?")
        if answer in ("o", "once"):
            return "once"
        if answer in ("t", "trust"):
            return "trust"
        return "refused"

    async def about_download(self, plan: Plan) -> bool:
        return await _ask(f"Download {plan}? [y/N]") in ("y", "yes")


async def _ask(question: str) -> str:
    click.echo(f"{one_line(question)} ", err=True, nl=False)
    await trio.lowlevel.wait_readable(sys.stdin)
    return sys.stdin.readline().strip().casefold()


def _for_each(names: Sequence[str], action: Callable[[Acting, str, Report], Awaitable[str]]) -> None:
    """Do `action` to each model in turn, and print what it returns. A bad name stops them all before the first."""
    spelled = [str(parse_model(name)) for name in names]
    line = ProgressLine()

    async def each(acting: Acting, report: Report) -> None:
        for name in spelled:
            said = await action(acting, name, report)
            line.clear()
            print_data(said)

    _run_action(each, line)


def _run_action(body: Callable[[Acting, Report], Awaitable[T]], line: ProgressLine | None = None) -> T:
    """Run `body` with the models and the audit log open, and show its progress on `line`."""
    home, settings = load_settings()
    progress = line or ProgressLine()

    async def main() -> T:
        async with (
            open_command_audit("models", home, settings) as audit,
            open_models(settings, home) as models,
        ):
            return await body(Acting(models, audit, "cli"), progress.show)

    try:
        return run(main)
    finally:
        progress.clear()
