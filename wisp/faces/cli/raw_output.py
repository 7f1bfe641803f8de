"""`wisp raw-output` prints a part of the output that a condenser kept."""

import sys

import click

from wisp.condense.runs import PAGE_LINES, Selection, read_page, runs_folder
from wisp.config.home import Home
from wisp.faces.cli.output import print_data, print_note


@click.command()
@click.argument("handle")
@click.option("--from", "first", metavar="LINE", default=1, help="The first line; a negative one counts from the end.")
@click.option("--lines", metavar="N", type=click.IntRange(1), default=PAGE_LINES, show_default=True, help="How many.")
@click.option("--find", metavar="TEXT", help="Only the lines that hold this, in any letter case.")
def command(handle: str, first: int, lines: int, find: str | None) -> None:
    """Print what a condenser's command printed, with line numbers and with credentials masked.

    HANDLE is on the last line of the condenser's result: wisp://runs/ID, or the id alone.
    """
    page = read_page(runs_folder(Home.locate()), handle, Selection(first, lines, find, characters=sys.maxsize))
    print_data(page.text)
    if page.following:
        print_note(f"there is more, with --from {page.following[0]}")
