"""Decide which runs of a watched command are worth a fix, so that a fix that failed never sets off another."""

import os
import re
from pathlib import Path

import trio
from attrs import define, field

from wisp.condense.builds.reading import find_failures
from wisp.shell.shell import Outcome

_WORD_WITH_A_DIGIT = re.compile(r"\b[^\W\d]*+\d\w*+")


@define
class RetryPolicy:
    """Remembers the failures of a command in `directory` since it last passed.

    An output's text may differ in every run, by a time, an address or a random name, so alone it never counts. A
    failure is new if a test or a line fails that has not failed yet, or if the person has edited a file and the output
    has changed too.
    """

    directory: Path
    _failed_places: set[str] = field(factory=set, init=False)
    _last_output: str | None = field(default=None, init=False)

    async def is_new_failure(self, outcome: Outcome, *, after_an_edit: bool) -> bool:
        """Take note of a run, and return whether to try a fix."""
        if outcome.exit_status == 0 and not outcome.timed_out:
            self._failed_places, self._last_output = set(), None
            return False
        places, output = await trio.to_thread.run_sync(self._read, outcome)
        is_first = self._last_output is None
        has_new_place = not places <= self._failed_places
        was_changed_by_an_edit = after_an_edit and output != self._last_output
        self._failed_places |= places
        self._last_output = output
        return is_first or has_new_place or was_changed_by_an_edit

    def _read(self, outcome: Outcome) -> tuple[set[str], str]:
        """Return the tests and lines of the project that failed, and the output without its numbers."""
        output = outcome.stdout.text + outcome.stderr.text
        locations = [finding.location for finding in find_failures(output, self.directory) if finding.location]
        # A test's parameters, and a path outside the project, may be made up afresh in each run.
        places = {location.partition("[")[0] for location in locations if not os.path.isabs(location)}
        return places, _WORD_WITH_A_DIGIT.sub("", output)
