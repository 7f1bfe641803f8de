"""A command that the person types: it skips the gate, and the model is told of it."""

import trio
from attrs import evolve, frozen

from actors import cleanup
from wisp.audit.events.commands import CommandOutcome, CommandTyped
from wisp.audit.recorder import Recorder, seconds_since
from wisp.base.errors import WispError
from wisp.base.tasks import drain, is_cancelled
from wisp.base.text import byte_size
from wisp.context.fitting import fit_texts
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
        """Returns the shell's notes for the person. A refusal is only audited."""
        started, audit = trio.current_time(), self.audit
        command = Command(self.line, outside_sandbox=self.outside_sandbox, origin="person")
        event = CommandTyped(self.line, str(self.place.directory), "allowed")
        typed = None
        async with audit.subscribe() as entries:
            try:
                outcome = await self.place.shell.run(command, audit)
            except CommandRefused as refusal:
                event = evolve(event, verdict="denied", reason=refusal.reason)
            except WispError as error:
                event = evolve(event, failure=str(error))
            except BaseException:
                for entry in drain(entries):
                    if is_cancelled() and isinstance(entry.event, CommandOutcome):
                        await self._record(*_stopped(event, entry.event), started)
                raise
            else:
                with cleanup():
                    event, typed = await self._ended(event, outcome)
        await self._record(event, typed, started)
        return typed.result.notes if typed else ()

    async def _ended(self, event: CommandTyped, outcome: Outcome) -> tuple[CommandTyped, CommandEntry]:
        whole, diagnosis = result_of(self.line, outcome), outcome.diagnosis
        texts, held_back = await trio.to_thread.run_sync(fit_texts, [whole.stdout, whole.stderr], self.budget)
        if held_back:
            stored = await keep_whole(whole.body, whole.lost_bytes, "command", self.place, self.audit)
            held_back = evolve(held_back, stored=stored)
        result = evolve(whole, stdout=texts[0], stderr=texts[1])
        typed = CommandEntry(result, event.working_directory, len(whole.body.splitlines()), held_back)
        event = evolve(
            event,
            outside_sandbox=outcome.outside_sandbox or None,
            truncated=held_back is not None,
            sandbox_refused=bool(diagnosis and diagnosis.verdict != "not-the-sandbox"),
            sandbox_refusal=diagnosis.verdict if diagnosis else None,
            sandbox_paths=diagnosis.paths or None if diagnosis else None,
            stored=typed.stored,
        )
        return event, typed

    async def _record(self, event: CommandTyped, typed: CommandEntry | None, started: float) -> None:
        if typed:
            event = evolve(event, output=typed.text, exit_status=typed.result.exit_status, timed_out=False)
        entry = await self.audit.record(evolve(event, bytes=byte_size(event.output), seconds=seconds_since(started)))
        if typed:
            await self.journal.append(evolve(typed, event=entry.id))


def _stopped(event: CommandTyped, outcome: CommandOutcome) -> tuple[CommandTyped, CommandEntry]:
    result = CommandResult(event.command, outcome.exit_status, outcome.stdout, outcome.stderr)
    event = evolve(
        event, outside_sandbox=outcome.outside_sandbox, truncated=outcome.truncated, stopped=True, sandbox_refused=False
    )
    return event, CommandEntry(result, event.working_directory, len(result.body.splitlines()), stopped=True)
