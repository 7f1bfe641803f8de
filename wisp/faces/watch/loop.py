"""The loop of `wisp watch`: run at once, and then after each change or interval, until told to stop."""

import math
import signal
from collections.abc import AsyncIterator, Collection
from pathlib import Path

import trio
from attrs import define, field

from wisp.audit.events.subcommands import Trigger
from wisp.base.tasks import open_nursery
from wisp.base.text import one_line
from wisp.faces.cli.output import print_data, print_note
from wisp.faces.watch.echoes import Echoes
from wisp.faces.watch.files import Files
from wisp.faces.watch.runs import Runs
from wisp.faces.watch.tree import Changes
from wisp.jobs.repair.retry_policy import RetryPolicy

_NAMED_PATHS = 3
_LONGEST_PAUSE_SECONDS = 30
# What wisp prints may be on its way into a watched file, through tee.
_OUTPUT_SECONDS = 0.1


@define
class Loop:
    """Decides when the command runs. With `retries`, each failure that it finds new is also given a fix."""

    runs: Runs
    files: Files
    retries: RetryPolicy | None = None
    every: float = math.inf  # The seconds between runs when nothing changes.
    most_runs: float = math.inf
    _echoes: Echoes = field(factory=Echoes)
    _idle: trio.CancelScope = field(factory=trio.CancelScope)  # It surrounds the wait between two runs.
    _running: bool = False
    _edited_while_idle: bool = False

    async def until_stopped(self) -> None:
        """Run the loop. The first Ctrl-C ends it after the run under way, and the second ends it at once."""
        with trio.open_signal_receiver(signal.SIGINT) as interrupts:
            async with open_nursery() as nursery:
                nursery.start_soon(self._obey_ctrl_c, interrupts, nursery.cancel_scope)
                await self._repeat()
                nursery.cancel_scope.cancel()

    async def _obey_ctrl_c(self, interrupts: AsyncIterator[int], whole_loop: trio.CancelScope) -> None:
        await anext(interrupts)
        self.most_runs = 0
        self._idle.cancel()
        if self._running:
            print_note("stopping after this run; press Ctrl-C again to stop it now")
        await anext(interrupts)
        whole_loop.cancel()

    async def _repeat(self) -> None:
        trigger: Trigger = "start"
        while self.runs.count < self.most_runs:
            self._running = True
            outcome = await self.runs.run(trigger)
            if self.retries and await self.retries.is_new_failure(outcome, after_an_edit=self._edited_while_idle):
                await self.files.remember_contents()  # A trial that is taken back is then no change.
                await self.runs.fix()
            self._running = False
            if self.runs.count < self.most_runs:
                self._idle = trio.CancelScope()
                with self._idle:
                    trigger = await self._next_trigger(outcome.seconds)

    async def _next_trigger(self, last_seconds: float) -> Trigger:
        """Wait until the next run is due, and return why it is."""
        due = trio.current_time() + self.every
        queued = await self._changed_during_run()
        if queued and self._echoes.in_doubt:
            # This is long enough for a person at work to save again, which shows that the changes are theirs.
            await trio.sleep(min(last_seconds, _LONGEST_PAUSE_SECONDS))
        while True:
            with trio.move_on_at(due):
                if not queued:
                    await self.files.wait_for_an_event()
                await self.files.wait_until_quiet()
            edits = await self.files.take_changes()
            self._echoes.note_edits(edits)
            self._edited_while_idle = bool(edits.paths)
            changed = queued | edits.paths
            if changed:
                print_data(f"changed: {_listed(changed)}")
                return "change"
            if trio.current_time() >= due:
                return "interval"

    async def _changed_during_run(self) -> frozenset[Path]:
        """Return the files that changed during the last run, other than by the command's usual writes."""
        changes = await self._after_printing()
        if echoes := self._echoes.note_run(changes):
            print_note(
                f"the command keeps changing {_listed(echoes)}; its usual changes there are now ignored, "
                "but your own edits still count. List build output in .gitignore to avoid the extra runs"
            )
            changes |= await self._after_printing()
        return self._echoes.others(changes)

    async def _after_printing(self) -> Changes:
        await trio.sleep(_OUTPUT_SECONDS)
        return await self.files.take_changes()


def _listed(paths: Collection[Path]) -> str:
    named = ", ".join(one_line(str(path)) for path in sorted(paths)[:_NAMED_PATHS])
    if len(paths) > _NAMED_PATHS:
        return f"{named} and {len(paths) - _NAMED_PATHS:,} more"
    return named
