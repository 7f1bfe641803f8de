"""Run a command that the person typed in chat, as `!ls`. It needs no approval, and the model is told of it."""

import trio
from attrs import evolve, frozen

from actors import cleanup
from wisp.audit.events.commands import CommandOutcome, CommandTyped
from wisp.audit.recorder import Recorder, seconds_since
from wisp.base.errors import WispError
from wisp.base.tasks import drain, is_cancelled
from wisp.base.text import byte_size
from wisp.context.truncation import fit_texts
from wisp.journal.entries import CommandEntry
from wisp.journal.record import Journal
from wisp.journal.results import CommandResult
from wisp.shell.shell import Command, CommandRefused, Outcome
from wisp.tools.dispatch import keep_whole
from wisp.tools.run_command import result_of
from wisp.tools.tool import Workplace


@frozen
class TypedCommand:
    """One command under way. However it ends, it is audited, and it is in the journal if it ran."""

    line: str
    outside_sandbox: bool
    place: Workplace
    audit: Recorder
    budget: int
    journal: Journal

    async def run(self) -> tuple[str, ...]:
        """Run the command, and return the shell's notes for the person. A refusal is only audited."""
        started = trio.current_time()
        command = Command(self.line, outside_sandbox=self.outside_sandbox, origin="person")
        event = CommandTyped(self.line, str(self.place.directory), "allowed")
        entry = None
        async with self.audit.subscribe() as audited:
            try:
                outcome = await self.place.shell.run(command, self.audit)
            except CommandRefused as refusal:
                event = evolve(event, verdict="denied", reason=refusal.reason)
            except WispError as error:
                event = evolve(event, failure=str(error))
            except BaseException:
                # A cancelled call returns nothing, so only the shell's last event has what the command printed.
                for line in drain(audited):
                    if is_cancelled() and isinstance(line.event, CommandOutcome):
                        await self._record(*_stopped(event, line.event), started)
                raise
            else:
                with cleanup():
                    entry = await self._entry_for(outcome)
                    event = _ended(event, outcome, entry)
        await self._record(event, entry, started)
        return entry.result.notes if entry else ()

    async def _entry_for(self, outcome: Outcome) -> CommandEntry:
        """Return the journal's entry, with the output cut to the budget. The whole goes to the output store."""
        whole = result_of(self.line, outcome)
        texts, held_back = await trio.to_thread.run_sync(fit_texts, [whole.stdout, whole.stderr], self.budget)
        if held_back:
            stored = await keep_whole(whole.body, whole.lost_bytes, "command", self.place, self.audit)
            held_back = evolve(held_back, stored=stored)
        result = evolve(whole, stdout=texts[0], stderr=texts[1])
        return CommandEntry(result, str(self.place.directory), len(whole.body.splitlines()), held_back)

    async def _record(self, event: CommandTyped, entry: CommandEntry | None, started: float) -> None:
        if entry:
            event = evolve(event, output=entry.text, exit_status=entry.result.exit_status, timed_out=False)
        line = await self.audit.record(evolve(event, bytes=byte_size(event.output), seconds=seconds_since(started)))
        if entry:
            await self.journal.append(evolve(entry, event=line.id))


def _ended(event: CommandTyped, outcome: Outcome, entry: CommandEntry) -> CommandTyped:
    event = evolve(
        event,
        outside_sandbox=outcome.outside_sandbox or None,
        truncated=entry.held_back is not None,
        stored=entry.stored,
    )
    diagnosis = outcome.diagnosis
    if diagnosis is None:
        return evolve(event, sandbox_refused=False)
    return evolve(
        event,
        sandbox_refused=diagnosis.verdict != "not-the-sandbox",
        sandbox_refusal=diagnosis.verdict,
        sandbox_paths=diagnosis.paths or None,
    )


def _stopped(event: CommandTyped, outcome: CommandOutcome) -> tuple[CommandTyped, CommandEntry]:
    result = CommandResult(event.command, outcome.exit_status, outcome.stdout, outcome.stderr)
    event = evolve(
        event, outside_sandbox=outcome.outside_sandbox, truncated=outcome.truncated, stopped=True, sandbox_refused=False
    )
    return event, CommandEntry(result, event.working_directory, len(result.body.splitlines()), stopped=True)
