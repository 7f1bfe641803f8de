"""The one way to run a shell line: directory check, policy, gate, sandbox and audit, in that order."""

import math
import os
import re
from collections.abc import Collection
from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

import trio
from attrs import evolve, frozen

from actors import Address, cleanup
from wisp.approval.gate import Gate
from wisp.approval.request import NotApproved
from wisp.audit.events.commands import CommandOutcome, PolicyDecision
from wisp.audit.recorder import Recorder
from wisp.base.errors import WispError
from wisp.base.filesystem import real_path
from wisp.base.text import counted, encode
from wisp.config.settings import Settings
from wisp.privacy.known import KnownSecrets
from wisp.privacy.redaction import REMEDY, names_a_mask
from wisp.risk.policy import denial
from wisp.risk.rating import rate_line, reads_of
from wisp.shell.access import Need, Wants, wants_of
from wisp.shell.command_runner import ChooseSandbox, CommandRunner, NoSandbox, OutcomeLog, Run
from wisp.shell.confinement import SETTINGS, Access, Confinement
from wisp.shell.output_buffer import Captured, Copy
from wisp.shell.sandboxes.sandbox import SANDBOX_VARIABLE, Sandbox, launch_for

if TYPE_CHECKING:
    from wisp.shell.diagnosis import Diagnosis

_LONGEST_LINE = 128 * 1024 - 1  # What Linux lets one argument hold.
# The characters that cannot be passed to a process. The other surrogates stand for bytes.
_UNPASSABLE = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")
_NAMED_FILES = 3
_STOPPED_JOBS = "what it left running in the background was stopped; start a server and use it in one command"
_SETTING_FOR_NEED = {
    "network": f"{SETTINGS}.networkWhenSafe gives it to every command",
    "credentials": f"{SETTINGS}.readablePaths shows a store to every command",
}


class Recording(Protocol):
    """Records what a command changes, so that it can be undone."""

    def warnings(self, line: str, directory: Path) -> list[str]:
        """Return a sentence for each file that `line` would change for good. This blocks."""

    def around(self, turn: str, line: str, directory: Path) -> AbstractAsyncContextManager[list[str]]:
        """Record what changes during the block as the work of `turn`. The list gets a note on whatever is missed."""


class CommandRefused(WispError):
    """The command did not run."""

    def __init__(self, verdict: Literal["denied", "disapproved"], reason: str) -> None:
        what = "denied by policy" if verdict == "denied" else "not approved"
        super().__init__(f"command {what}: {reason}")
        self.verdict = verdict
        self.reason = reason


@frozen
class Command:
    """A shell line to run, and how to run it."""

    line: str
    directory: str | None = None
    timeout_seconds: int | None = None
    outside_sandbox: bool = False
    origin: Literal["model", "person"] = "model"  # What a person types skips the gate and has no time limit.
    private: bool = False  # Its output is searched for secrets, and so stays out of the audit log.
    needs: Need | None = None
    is_routine: bool = False  # wisp wrote it to try the project's code or move a file, so `--allow-edits` covers it.
    set_up: str = ""  # Options and variables for the shell, ahead of the line. It is not rated, so only wisp writes it.


@frozen
class Cleared:
    """A command that the gate has passed, from `Shell.clear`."""

    command: Command
    access: Access
    only_reads: bool = False
    private_files: frozenset[Path] = frozenset()  # Those that it may come across, in the project or not.


@frozen
class Outcome:
    """How a command ended. `notes` are for the model: a time limit, a refusal by the sandbox and the like."""

    exit_status: int
    timed_out: bool
    seconds: float
    stdout: Captured
    stderr: Captured
    notes: tuple[str, ...] = ()
    outside_sandbox: bool = False
    diagnosis: "Diagnosis | None" = None


@frozen
class _TimeLimit:
    seconds: int | None = None
    source: Literal["call", "thread", "default"] | None = None
    clamped: bool = False


@frozen
class Shell:
    """Runs shell lines for one thread, whose project is `directory`."""

    runner: Address[CommandRunner]
    gate: Gate
    settings: Settings
    confinement: Confinement
    directory: Path
    thread_timeout: int | None = None
    recording: Recording | None = None

    async def clear(self, command: Command, audit: Recorder) -> Cleared:
        """Ask once for a command that will be run many times. Each run is still checked, confined and audited."""
        if command.outside_sandbox:
            raise CommandRefused("denied", "a run outside the sandbox is approved one at a time")
        cleared, _, _ = await self._admit(command, audit)
        return cleared

    async def run(
        self, command: Command | Cleared, audit: Recorder, copies: tuple[Copy | None, Copy | None] = (None, None)
    ) -> Outcome:
        """Check a command, run it in the sandbox, and audit it.

        Raises `CommandRefused`, or another `WispError` if the directory is missing. The outcome has only the ends of a
        long stream, but `copies` get all of stdout and of stderr.
        """
        from wisp.shell.diagnosis import diagnose, is_worth_diagnosing  # Its patterns would slow every start.

        cleared, directory, sandbox = await self._admit(command, audit)
        command = cleared.command
        confinement = evolve(self.confinement, access=cleared.access)
        await audit.record(self._decision(command, directory, confinement))

        limit = self._time_limit(command)
        log = self._outcome_log(command, limit, audit)
        secrets = KnownSecrets()
        if command.origin == "model" and not command.private:
            secrets = await self.gate.secrets(self.directory, audit, cleared.private_files)
        try:
            async with self._recording(cleared, directory, audit) as unrecorded:
                script = command.set_up + command.line
                launch = await trio.to_thread.run_sync(launch_for, script, directory, confinement, sandbox)
                launch = evolve(launch, copies=copies, secrets=secrets)
                ending = await self.runner.ask(Run(launch, limit.seconds or math.inf, log))
        except OSError as error:
            raise WispError(f"the command could not be started: {error}") from error

        diagnosis = None
        unreadable = cleared.access.unreadable if sandbox else ()
        if sandbox and not unreadable and is_worth_diagnosing(command.line, ending):
            with cleanup():  # The command has run, and must be logged even if the caller is cancelled just now.
                diagnosis = await trio.to_thread.run_sync(
                    diagnose, command.line, ending, directory, confinement, sandbox
                )
        await log.record(ending, diagnosis=diagnosis)

        notes = []
        if ending.timed_out:
            notes.append(self._timeout_note(limit))
        if ending.stopped_jobs:
            notes.append(_STOPPED_JOBS)
        if sandbox_note := self._sandbox_note(command, diagnosis):
            notes.append(sandbox_note)
        if unreadable:
            notes.append(f"not read, for want of approval: {self._file_names(unreadable)}")
        return Outcome(
            ending.exit_status,
            ending.timed_out,
            ending.seconds,
            ending.stdout,
            ending.stderr,
            (*notes, *unrecorded),
            self._leaves_sandbox(command),
            diagnosis,
        )

    async def _admit(self, given: Command | Cleared, audit: Recorder) -> tuple[Cleared, Path, Sandbox | None]:
        """Apply the policy and the gate, and return what the command may reach, its directory and its sandbox.

        A refusal is audited, and then raised.
        """
        command = given.command if isinstance(given, Cleared) else given
        directory, reason = await trio.to_thread.run_sync(lambda: (self._directory_of(command), self._denial(command)))
        try:
            if reason:
                raise CommandRefused("denied", reason)
            # This comes before the gate, so that nobody is asked about a command that cannot run.
            sandbox = await self._sandbox_for(command)
            cleared = given if isinstance(given, Cleared) else await self._pass_gate(command, directory, audit)
        except CommandRefused as refusal:
            decision = self._decision(command, directory, self.confinement)
            await audit.record(evolve(decision, verdict=refusal.verdict, reason=refusal.reason))
            raise
        return cleared, directory, sandbox

    async def _pass_gate(self, command: Command, directory: Path, audit: Recorder) -> Cleared:
        """Work out what the command wants to reach, get approval for that, and return what it is given."""
        outside = self._leaves_sandbox(command)
        wants = Wants()
        if not outside:
            wants = await trio.to_thread.run_sync(wants_of, command.line, command.needs, directory, self.confinement)
        if wants.refusal:
            raise CommandRefused("denied", self._with_way_out(wants.refusal, command))
        if command.origin == "person":
            return Cleared(command, Access(network=True, credentials="all", git_controls=wants.git_controls))

        reads = await trio.to_thread.run_sync(reads_of, command.line, directory)
        private_files = await self.gate.closed_files(reads.swept, self.directory, audit) - reads.named
        # A search does well without the private files. A copy, a test or a scan might not, so the person is asked.
        can_hide = reads.only_looks and not (outside or command.private)
        if private_files and not can_hide:
            reason = f"can read {self._file_names(private_files)}, which may hold secrets"
            wants = evolve(wants, reasons=(*wants.reasons, reason))

        passed_unasked = await self._get_approval(command, directory, wants, audit)
        access = Access()
        if not passed_unasked:
            access = Access(network=True, credentials=wants.credentials, git_controls=wants.git_controls)
            await self.gate.open_files(reads.named, audit)
        if can_hide:
            access = evolve(access, unreadable=tuple(sorted(private_files)))
        return Cleared(command, access, wants.only_reads, frozenset(private_files))

    async def _get_approval(self, command: Command, directory: Path, wants: Wants, audit: Recorder) -> bool:
        """Put the command to the gate. Returns True if it needed no approval, and raises if it did not get one."""
        warnings = []
        if self.recording and audit.turn_id and not wants.only_reads:
            warnings = await trio.to_thread.run_sync(self.recording.warnings, command.line, directory)
        gate = self.gate
        if not (command.is_routine or directory.is_relative_to(self.directory)):
            gate = evolve(gate, allows_edits=False)  # A check that runs elsewhere is another project's.
        try:
            return await gate.clear_command(
                command.line,
                directory,
                audit,
                outside_sandbox=self._leaves_sandbox(command),
                extras=wants.reasons,
                person_only=wants.person_only,
                is_routine=command.is_routine,
                warnings=tuple(warnings),
            )
        except NotApproved as error:
            cause = f"it {wants.reasons[0]}: " if wants.person_only else ""
            raise CommandRefused("disapproved", f"{cause}{error}") from error

    def _file_names(self, files: Collection[Path]) -> str:
        names = sorted(os.path.relpath(file, self.directory) for file in files)
        if len(names) > _NAMED_FILES:
            return f"{', '.join(names[:_NAMED_FILES])} and {len(names) - _NAMED_FILES} more"
        return ", ".join(names)

    def _recording(self, cleared: Cleared, directory: Path, audit: Recorder) -> AbstractAsyncContextManager[list[str]]:
        """Record the command's changes for undo, if it is the model's and could change the project."""
        can_change = not cleared.only_reads and self.confinement.in_roots(self.directory)  # Not the home folder.
        if self.recording and audit.turn_id and cleared.command.origin == "model" and can_change:
            return self.recording.around(audit.turn_id, cleared.command.line, directory)
        return nullcontext([])

    def _directory_of(self, command: Command) -> Path:
        if _UNPASSABLE.search(command.directory or ""):
            raise WispError("the working directory's name holds a character that no path can")
        directory = real_path(command.directory or ".", self.directory)
        if not os.path.isdir(directory):
            raise WispError(f"the working directory {directory} does not exist, or is not a directory")
        return directory

    def _denial(self, command: Command) -> str | None:
        """Say why the command is refused before anyone is asked, if it is."""
        if _UNPASSABLE.search(command.line):
            return "it holds a NUL or half of a surrogate pair, which no shell can take"
        if len(encode(command.line)) > _LONGEST_LINE:
            return "it is longer than 128 KiB; write it to a script and run that"
        if reason := denial(command.line, self.settings.command_policy):
            return reason
        if command.origin == "model" and names_a_mask(command.line) and not self._only_reads(command.line):
            return REMEDY
        if self._leaves_sandbox(command) and not self.confinement.settings.allow_outside_sandbox:
            return f"running outside the sandbox is turned off by {SETTINGS}.allowOutsideSandbox"
        return None

    def _only_reads(self, line: str) -> bool:
        return all(part.verdict.known_safe for part in rate_line(line, self.directory).parts)

    async def _sandbox_for(self, command: Command) -> Sandbox | None:
        if not self.confinement.settings.enabled or self._leaves_sandbox(command):
            return None
        try:
            return (await self.runner.ask(ChooseSandbox(self.confinement))).sandbox
        except NoSandbox as error:
            raise CommandRefused("denied", str(error)) from error

    def _leaves_sandbox(self, command: Command) -> bool:
        return command.outside_sandbox and self.confinement.settings.enabled

    def _time_limit(self, command: Command) -> _TimeLimit:
        if command.origin == "person":
            return _TimeLimit()
        asked = command.timeout_seconds or self.thread_timeout
        if not asked:
            return _TimeLimit(self.settings.command_timeout_seconds or None, "default")
        most = self.settings.command_max_timeout_seconds
        return _TimeLimit(
            seconds=max(1, min(asked, most)),
            source="call" if command.timeout_seconds else "thread",
            clamped=asked > most,
        )

    def _decision(self, command: Command, directory: Path, confinement: Confinement) -> PolicyDecision:
        """Make the audit event that says that the command is allowed, and how it is confined."""
        outside = self._leaves_sandbox(command)
        confined = confinement.settings.enabled and not outside
        return PolicyDecision(
            command.line,
            str(directory),
            verdict="allowed",
            reason=None,
            sandbox=confined,
            network=confinement.network == "all" or not confined,
            nested=SANDBOX_VARIABLE in os.environ,
            origin="person" if command.origin == "person" else None,
            outside_sandbox=outside or None,
            outside_sandbox_ignored="sandbox-off" if command.outside_sandbox and not outside else None,
        )

    def _outcome_log(self, command: Command, limit: _TimeLimit, audit: Recorder) -> OutcomeLog:
        known = CommandOutcome(
            command.line,
            exit_status=0,
            timed_out=False,
            truncated=False,
            stdout="",
            stderr="",
            seconds=0,
            origin="person" if command.origin == "person" else None,
            outside_sandbox=self._leaves_sandbox(command) or None,
            timeout_source=limit.source,
            timeout_seconds=limit.seconds,
            timeout_clamped=limit.clamped or None,
        )
        return OutcomeLog(audit, known, command.private)

    def _timeout_note(self, limit: _TimeLimit) -> str:
        most = self.settings.command_max_timeout_seconds
        seconds = limit.seconds or 0
        if seconds < most:
            remedy = f"timeoutSeconds can give it up to {most}"
        else:
            remedy = "commandMaxTimeoutSeconds allows no more"
        return f"timed out: stopped after {counted(seconds, 'second')}; {remedy}"

    def _sandbox_note(self, command: Command, diagnosis: "Diagnosis | None") -> str | None:
        if self._leaves_sandbox(command):
            return "sandbox: ran outside the sandbox, this once"
        if command.outside_sandbox:
            return "sandbox: outsideSandbox changed nothing, because the sandbox is off"
        if diagnosis is None:
            return None
        explanation = f"sandbox: {diagnosis.explanation}"
        if need := diagnosis.need:
            return f'{explanation}. To ask for it, call run_command with needs: "{need}"; {_SETTING_FOR_NEED[need]}'
        if diagnosis.verdict == "not-the-sandbox":
            return explanation
        return self._with_way_out(explanation, command)

    def _with_way_out(self, explanation: str, command: Command) -> str:
        """Add how to run the command outside the sandbox, if the settings allow that."""
        if not self.confinement.settings.allow_outside_sandbox:
            return explanation
        if command.origin == "person":
            return f"{explanation}. Start the line with !! to run it unconfined."
        return f"{explanation}. If it is needed, ask with outsideSandbox to run it unconfined."
