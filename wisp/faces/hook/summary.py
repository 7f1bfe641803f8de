"""Summarise the output of a command that a coding agent ran itself. Only rules are used, and no model."""

from pathlib import Path

import trio
from attrs import evolve, frozen

from actors import spawn
from wisp.audit.recorder import AuditLog, Recorder
from wisp.base.text import byte_size, counted, human_size
from wisp.condense.builds.reported_tests import outcomes
from wisp.condense.builds.triage import Triage, TriageArguments, triage
from wisp.condense.condenser import Call
from wisp.condense.condenser_report import Report
from wisp.condense.input import MIB, Input, Source
from wisp.condense.runs import SCHEME, Spool, runs_folder
from wisp.config.home import Home
from wisp.config.load import load
from wisp.config.settings import Settings
from wisp.faces.hook import LONG_OUTPUT
from wisp.privacy.redaction import mask_secrets
from wisp.risk.rating import rate_line

# The agent waits for the hook, and output that is all failures takes about a second for each megabyte.
LARGEST_OUTPUT = 16 * MIB


@frozen
class ShellRun:
    """A finished command. `is_cut` means that the client dropped a part of the output before wisp could see it."""

    command: str
    directory: Path
    exit_status: int
    output: bytes
    is_cut: bool = False


def condensed(run: ShellRun) -> str | None:
    """Return the text to give the agent in place of the output, or `None` if it should get the original.

    The raw output is kept, and the text says how to read it. This function blocks.
    """
    if not LONG_OUTPUT <= len(run.output) <= LARGEST_OUTPUT or _asks_for_text(run):
        return None
    home = Home.locate()
    settings = load(home).settings
    summary = _summary(run, settings)
    if summary is None or byte_size(summary) > len(run.output) // 2:
        return None
    with Spool(runs_folder(home), on_growth=lambda _: None) as spool:
        spool.add(run.output)
        handle = spool.keep(runs_folder(home), settings.context.output_days)
    if handle is None or spool.problem:  # With no way back to the raw text, a summary would be a loss.
        return None
    source = human_size(len(run.output))
    if run.is_cut:
        source += " that your shell tool kept"
    return f"{summary}\n[condensed from {source}; to read it: wisp raw-output {handle.removeprefix(SCHEME)}]"


def _asks_for_text(run: ShellRun) -> bool:
    """Return whether the command only shows text, as `cat` and `git diff` do. Such text is wanted whole."""
    rated = rate_line(run.command, run.directory)
    runs_wisp = any(part.syntax and part.syntax.program == "wisp" for part in rated.parts)
    return runs_wisp or rated.whole.known_safe


def _summary(run: ShellRun, settings: Settings) -> str | None:
    """Return the failures of a failed run, or a passing run without its list of tests. Any other run gives `None`."""
    report = trio.run(_triage, run, run.exit_status, settings)
    found = report.data
    assert isinstance(found, Triage)
    if run.exit_status == 0 and found.failures:
        # The runner's own tally says that it failed. A pipe, as in `pytest | tail -500`, hid its status.
        return trio.run(_triage, run, None, settings).text
    if found.failures:
        return report.text
    if run.exit_status == 0 and found.counts:
        return _without_passing_tests(run.output)
    return None


async def _triage(run: ShellRun, exit_status: int | None, settings: Settings) -> Report:
    given = Input.of(run.output, Source(working_directory=str(run.directory), exit_status=exit_status))
    async with spawn(AuditLog(None)) as log:
        report = await triage(given, TriageArguments(), Call(Recorder(log, "hook"), settings, models=None))
    return evolve(report, notes=(*given.doubts, *report.notes))


def _without_passing_tests(output: bytes) -> str:
    """Drop the lines that only say that a test passed. Warnings, coverage and timings stay as they are."""
    lines = [line for block in Input.of(output, Source()).blocks() for line in block.lines]
    passed = {test.at for test in outcomes(lines) if test.passed}
    kept = [line for index, line in enumerate(lines) if index not in passed and line.strip()]
    return mask_secrets("\n".join([f"{counted(len(passed), 'line')} of passing tests left out", *kept]))
