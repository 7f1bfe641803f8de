"""`wisp logs` prints or follows the audit log."""

from functools import partial

import click

from wisp.audit import reader
from wisp.base.wire import compact
from wisp.config.home import Home
from wisp.faces.cli.event_loop import run
from wisp.faces.cli.output import print_data, print_note

_FOLLOW_STARTS_WITH = 10


@click.command()
@click.option("--session", metavar="ID", help="Only this session.")
@click.option("--kind", "kinds", metavar="KIND", multiple=True, help="Only this kind, such as tool.call. May repeat.")
@click.option("--tool", metavar="NAME", help="Only this tool's calls and results.")
@click.option("-l", "--last", metavar="N", type=click.IntRange(0, 2**31), help="Only the last N events.")
@click.option("--json", "as_json", is_flag=True, help="The events whole, one JSON object a line.")
@click.option("-f", "--follow", is_flag=True, help="Keep printing new events.")
def command(
    session: str | None, kinds: tuple[str, ...], tool: str | None, last: int | None, as_json: bool, follow: bool
) -> None:
    """Print the audit log, oldest first."""
    file = Home.locate().audit_file
    wanted = reader.Filter(session, kinds, tool)

    def show(event: reader.Logged) -> None:
        print_data(compact(event.raw) if as_json else reader.summary(event))

    if follow:
        backlog = _FOLLOW_STARTS_WITH if last is None else last
        run(partial(reader.follow, file, wanted, backlog, show))  # Only a signal ends this, and the process with it.
    events = reader.read(file, wanted, last)
    for event in events:
        show(event)
    if not events and last != 0:
        which = "events" if wanted == reader.EVERYTHING else "such events"
        print_note(f"{file} holds no {which}")
