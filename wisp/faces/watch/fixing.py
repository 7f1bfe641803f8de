"""`watch --fix`: which failures are worth a fix, so that a fix that failed never sets off another."""

import os
import re

import trio
from attrs import define, field

from wisp.base.errors import WispError
from wisp.condense.builds.reading import find_failures
from wisp.faces.cli.approver import person_if_present
from wisp.faces.cli.output import print_note
from wisp.session.session import Session
from wisp.shell.shell import Outcome

_WORD_WITH_A_DIGIT = re.compile(r"\b[^\W\d]*+\d\w*+")


@define
class Fixer:
    """An output's text may differ in every run, by a time, an address or a random name, so alone it never counts.

    A failure is new if a test or a line fails that has not been tried since the last pass, or if the person has edited
    a file and the output has changed too.
    """

    session: Session
    line: str
    _tried: set[str] = field(factory=set)
    _last_output: str | None = None

    async def is_new_failure(self, outcome: Outcome, *, after_an_edit: bool) -> bool:
        if not (outcome.timed_out or outcome.exit_status):
            self._tried, self._last_output = set(), None
            return False
        places, output = await trio.to_thread.run_sync(self._read, outcome)
        is_new = self._last_output is None or not places <= self._tried
        if after_an_edit and output != self._last_output:
            is_new = True
        self._tried |= places
        self._last_output = output
        return is_new

    async def fix(self) -> None:
        from wisp.faces.cli.respond import show_turn  # A watch without --fix need not load it.

        try:
            await show_turn(person_if_present(self.line), "", self.session, check=self.line)
        except WispError as error:
            print_note(f"no fix was tried: {error}")

    def _read(self, outcome: Outcome) -> tuple[set[str], str]:
        """The tests and lines of the project that failed, and the output without its numbers."""
        output = outcome.stdout.text + outcome.stderr.text
        locations = [finding.location for finding in find_failures(output, self.session.directory) if finding.location]
        # A test's parameters, and a path outside the project, may be made up afresh in each run.
        places = {location.partition("[")[0] for location in locations if not os.path.isabs(location)}
        return places, _WORD_WITH_A_DIGIT.sub("", output)
