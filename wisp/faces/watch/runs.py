"""Run the watched command once: print its line and its failures, notify the person, and audit it."""

from datetime import datetime
from typing import Literal

import trio
from attrs import define, evolve, field

from wisp.audit.events.subcommands import State, Trigger, WatchRun
from wisp.base.errors import WispError
from wisp.base.text import counted, one_line
from wisp.condense.builds import triage
from wisp.condense.capture import of_outcome
from wisp.condense.condenser import Call
from wisp.condense.pipeline import report_on
from wisp.faces.cli.approver import person_if_present
from wisp.faces.cli.output import print_data, print_note
from wisp.faces.cli.progress import ProgressLine
from wisp.notify.notice import Notice
from wisp.session.session import Session
from wisp.shell.shell import Cleared, Outcome
from wisp.tools.tool import Workplace

When = Literal["change", "failure", "always", "never"]


@define
class Runs:
    """The runs of one approved command."""

    session: Session
    place: Workplace
    cleared: Cleared
    notify: When
    triages: bool  # Whether to list what failed.
    count: int = 0
    previous: State | None = None
    _progress: ProgressLine = field(factory=ProgressLine)

    async def run(self, trigger: Trigger) -> Outcome:
        """Run the command, and report on it."""
        self.count += 1
        line = self.cleared.command.line
        audit = self.session.audit.for_turn(self.count)
        # With no turn to put them down to, the person's saves during a run are never something to undo.
        outcome = await self.place.shell.run(self.cleared, evolve(audit, turn_id=""))
        state: State = "fail" if outcome.timed_out or outcome.exit_status else "pass"
        changed = self.previous not in (None, state)
        ending = "timed out" if outcome.timed_out else f"exit {outcome.exit_status}"
        verdict = f"{state}, {ending}, {outcome.seconds:.1f} s"
        if changed:
            verdict += f"; was {self.previous}"
        print_data(f"[{datetime.now():%H:%M:%S}] run {self.count} ({trigger}): {verdict}")

        is_news = state != (self.previous or "pass")
        notifies = {"change": is_news, "failure": state == "fail", "always": True, "never": False}[self.notify]
        found, triage_error = None, None
        if state == "fail" and self.triages and (is_news or notifies):
            try:
                found = await self._triage(outcome)
            except WispError as error:
                triage_error = f"the output could not be triaged: {error}"
                print_note(triage_error)
        notified = False
        if notifies:
            notice = Notice(f"wisp watch: {state}", _headline(found) or verdict, line, sound=state == "fail")
            notified = (await self.place.notifications.post(notice, "watch", audit)).outcome == "posted"

        event = WatchRun(
            command=line,
            run=self.count,
            trigger=trigger,
            exit_status=outcome.exit_status,
            timed_out=outcome.timed_out,
            state=state,
            previous=self.previous,
            changed=changed,
            seconds=outcome.seconds,
            findings=len(found.findings) if found else None,
            triage_error=triage_error,
            notified=notified,
        )
        await audit.record(event)
        self.previous = state
        return outcome

    async def fix(self) -> None:
        """Take a turn whose whole request is to make the command pass, as `wisp fix` does."""
        from wisp.faces.cli.respond import show_turn  # A watch without --fix need not load it.

        line = self.cleared.command.line
        try:
            await show_turn(person_if_present(line), "", self.session, check=line)
        except WispError as error:
            print_note(f"no fix was tried: {error}")

    async def _triage(self, outcome: Outcome) -> triage.Triage:
        """Find the failures in a run's output, and print them."""
        session, tool = self.session, triage.CONDENSER
        captured = await trio.to_thread.run_sync(of_outcome, self.cleared.command.line, session.directory, outcome)
        call = Call(session.audit, session.settings, session.models, self._progress.show)
        try:
            report = await report_on([captured], tool, triage.TriageArguments(), call)
        finally:
            self._progress.clear()
        for row in (*report.body, *(f"note: {note}" for note in report.notes)):
            print_data("  " + one_line(row.replace("\t", "  ")))
        assert isinstance(report.data, triage.Triage)
        return report.data


def _headline(found: triage.Triage | None) -> str | None:
    if not (found and found.failures):
        return None
    first = found.findings[0]
    described = " ".join(part for part in (first.location, first.message) if part)
    return f"{counted(found.failures, 'failure')}: {described}"
