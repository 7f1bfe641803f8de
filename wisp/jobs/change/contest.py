"""Ranking the drafts of a change by what they do when they are run.

The probes are quick, so every draft is probed. The project's tests are slow, and run only on the leaders.
"""

from collections.abc import Iterable

import trio
from attrs import define, field

from wisp.jobs.change.drafts import Draft, with_one_part_undone
from wisp.jobs.change.nearest_tests import NearestTests, TestResult, trial
from wisp.jobs.change.probe_scripts import CallResult, Probe, ProbeScript

# The tests get so many runs and so much time, and twice that for drafts which pass a probe.
_MOST_TEST_RUNS, _MOST_TEST_SECONDS = 6, 30
_MOST_PARTS_TO_UNDO = 4


@define(eq=False)
class Entry:
    """A draft, the number of samples that wrote it, and what it does.

    `passed` are the probes that it passes and the old code fails, and `changes` the calls that give something new.
    `spoilt` counts the probes that only the old code passes.
    """

    draft: Draft
    votes: int
    passed: frozenset[Probe]
    results: dict[Probe, CallResult]
    changes: dict[Probe, CallResult]
    spoilt: int = 0
    tests: TestResult | None = None

    @property
    def crashes(self) -> list[CallResult]:
        return [result for result in self.results.values() if result.ending == "crashed"]

    @property
    def is_broken(self) -> bool:
        return bool(self.tests and self.tests.broken)


@define
class Contest:
    """The drafts so far. Without a `script`, only their votes and the tests tell them apart."""

    tests: NearestTests
    script: ProbeScript | None
    _entries: dict[Draft, Entry] = field(factory=dict)
    _test_seconds: float = 0

    @property
    def ranking(self) -> list[Entry]:
        """All the entries, the best first."""

        def merit(entry: Entry) -> tuple[int, ...]:
            # If nothing is seen to change, an addition is likelier to be idle than an edit is.
            is_idle = not entry.changes and not entry.draft.removed_lines
            behaviour = len(entry.passed), -entry.spoilt, -len(entry.crashes), bool(entry.changes)
            return *behaviour, self.support(entry), not is_idle, entry.votes, -entry.draft.size

        return sorted(self._entries.values(), key=merit, reverse=True)

    @property
    def samples(self) -> int:
        return sum(entry.votes for entry in self._entries.values())

    def support(self, entry: Entry) -> int:
        """Count the samples that do just what this entry does, however they are written."""
        if not entry.changes:
            return entry.votes
        return sum(other.votes for other in self._entries.values() if other.changes == entry.changes)

    async def enter(self, drafts: Iterable[Draft], *, must_pass_a_probe: bool = False) -> None:
        """Probe each draft that is new, and count the votes."""
        for draft in drafts:
            entry = self._entries.get(draft) or await self._probed(draft)
            entry.votes += not draft.is_derived
            if entry.passed or not must_pass_a_probe:
                self._entries[draft] = entry

    async def winner(self) -> Entry:
        """Run the tests on the leaders in turn, and return the first that breaks none.

        A broken one is returned if all are, or if it passes a probe and those that hold do nothing.
        """
        while leader := next((entry for entry in self.ranking if not entry.is_broken), None):
            if leader.tests or not self._may_test(leader):
                break
            await self._test(leader)

        def merit(entry: Entry) -> tuple[bool, bool]:
            return bool(entry.passed or (entry.changes and not entry.is_broken)), not entry.is_broken

        return max((entry for entry in self.ranking if entry.tests), key=merit)

    @property
    def _test_runs(self) -> int:
        return sum(entry.tests is not None for entry in self._entries.values())

    def _may_test(self, entry: Entry) -> bool:
        allowance = 2 if entry.passed else 1
        return self._test_runs < allowance * _MOST_TEST_RUNS and self._test_seconds < allowance * _MOST_TEST_SECONDS

    async def _test(self, entry: Entry) -> None:
        await self.tests.context.step(f"running the tests on change {self._test_runs + 1}")
        started = trio.current_time()
        entry.tests = await self.tests.try_out(entry.draft)
        self._test_seconds += trio.current_time() - started
        if entry.is_broken and entry.passed and not entry.draft.is_derived:
            # What broke a test may be something that the model did besides, such as rewording a message.
            await self.enter(with_one_part_undone(entry.draft)[:_MOST_PARTS_TO_UNDO], must_pass_a_probe=True)

    async def _probed(self, draft: Draft) -> Entry:
        script = self.script
        if script is None:
            return Entry(draft, 0, frozenset(), {}, {})
        async with trial(self.tests.context, draft):
            run = await script.run()
        steady = {probe: result for probe, result in run.results.items() if probe not in script.unsteady}
        results = {probe: result for probe, result in steady.items() if result.ending != "unsound"}
        if script.is_of_a_new_signature:  # An error that was there before it existed is one in the probe's set-up.
            results = {
                probe: each
                for probe, each in results.items()
                if each.ending == "returned" or each != script.before.results.get(probe)
            }
        changes = {probe: result for probe, result in results.items() if result != script.before.results.get(probe)}
        return Entry(draft, 0, run.passed & script.telling, results, changes, script.spoilt_in(run))
