"""The `wisp doctor` subcommand: the table of checks, and how their findings are printed."""

import sys
import textwrap
from functools import partial

import click

from wisp.base.text import visible
from wisp.base.wire import pretty
from wisp.faces.cli.event_loop import run
from wisp.faces.cli.output import print_data, terminal_width, wants_colour
from wisp.faces.cli.sessions import model_flag
from wisp.faces.doctor import checks
from wisp.faces.doctor.coding_agents import coding_agents
from wisp.faces.doctor.runner import DoctorCheck, DoctorFinding, examine

CHECKS = (
    DoctorCheck("OS", checks.system),
    DoctorCheck("home", checks.home),
    DoctorCheck("config", checks.config),
    DoctorCheck("settings", checks.settings, needs="config"),
    DoctorCheck("sandbox", checks.sandbox, needs="home"),
    DoctorCheck("model", checks.model, needs="config"),
    DoctorCheck("context window", checks.context_window, needs="model"),
    DoctorCheck("classifier", checks.classifier, needs="config"),
    DoctorCheck("approvals", checks.approvals, needs="home"),
    DoctorCheck("audit log", checks.audit_log, needs="home"),
    DoctorCheck("output store", checks.output_store, needs="home"),
    DoctorCheck("facts store", checks.facts_store, needs="home"),
    DoctorCheck("subject kinds", checks.subject_kinds, needs="config"),
    DoctorCheck("saved transcripts", checks.saved_transcripts, needs="home"),
    DoctorCheck("pending approvals", checks.pending_approvals, needs="home"),
    DoctorCheck("notify", checks.notify),
    DoctorCheck("front end", checks.front_end),
    DoctorCheck("coding agents", coding_agents),
)

_VERDICTS = {True: ("ok", "green"), False: ("not ok", "red"), None: ("skipped", "yellow")}
_VERDICT_COLUMNS = 9
_NAME_COLUMNS = max(len(check.name) for check in CHECKS) + 2
_NARROWEST_DETAIL = 30


@click.command()
@model_flag
@click.option("--json", "as_json", is_flag=True, help="A list of name, ok and detail.")
def command(model: str | None, as_json: bool) -> int:
    """Try each part of wisp, and say how to mend what fails. It downloads nothing. Exits 1 if a check fails."""
    findings: list[DoctorFinding] = []
    is_well = run(partial(examine, CHECKS, model, findings.append if as_json else _show))
    if as_json:
        print_data(pretty(findings))
    return 0 if is_well else 1


def _show(finding: DoctorFinding) -> None:
    """Print a finding: in wrapped columns on a terminal, and as one tab-separated line in a pipe."""
    verdict, colour = _VERDICTS[finding.ok]
    lines = visible(finding.detail).split("\n")
    if not sys.stdout.isatty():
        print_data("\t".join([verdict, finding.name, "; ".join(lines).replace("\t", " ")]))
        return
    indent = _VERDICT_COLUMNS + _NAME_COLUMNS
    room = max(_NARROWEST_DETAIL, terminal_width() - indent)
    # Paths and commands stay whole, so that they can be copied.
    wrapped = []
    for line in lines:
        wrapped += textwrap.wrap(line, room, break_long_words=False, break_on_hyphens=False)
    start = click.style(verdict.ljust(_VERDICT_COLUMNS), fg=colour) + finding.name.ljust(_NAME_COLUMNS)
    click.echo(start + ("\n" + " " * indent).join(wrapped), color=wants_colour(sys.stdout))
