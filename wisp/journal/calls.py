"""A tool call, the gate's decisions about it, and its result. Contexts, checks and displays all read one `ToolUse`."""

from datetime import datetime
from functools import cached_property

from attrs import field, frozen

from wisp.base.wire import Json, Malformed, parse
from wisp.journal.results import CommandResult, Failed, Refused, Result

_REPEATED = "[repeated call: you made this call before, with this same result; answer now]\n"


@frozen
class ToolCall:
    """A request to run a tool. `arguments` is JSON text as the model wrote it, so that a tool can say what is wrong."""

    name: str
    arguments: str

    @cached_property
    def values(self) -> Json:
        """The arguments as data. It is empty if they are not a JSON object."""
        try:
            values = parse(self.arguments)
        except Malformed:
            return {}
        return values if isinstance(values, dict) else {}

    @property
    def subject(self) -> str:
        """What the call is about, for a person: its command or path, or else its arguments' values."""
        match self.values:
            case {"mode": str(mode), "path": str(path)}:
                return f"{mode} {path}"
            case {"command": str(subject)} | {"path": str(subject)} | {"question": str(subject)}:
                return subject
        if self.values:
            return " ".join(str(value) for value in self.values.values())
        return self.arguments.strip().removeprefix("{}")

    def is_same_as(self, other: "ToolCall") -> bool:
        """Return whether the two calls differ in nothing but the spacing and order of their arguments."""
        if self.name != other.name:
            return False
        if self.values or other.values:
            return self.values == other.values
        return self.subject == other.subject


@frozen
class HeldBack:
    """The lines that were cut from a long result. `stored` is the id of the whole, if the output store has it."""

    ranges: tuple[tuple[int, int], ...]
    stored: str | None = None

    @property
    def note(self) -> str:
        """The line that tells the model what it has not seen."""
        lines = ", ".join(f"{first}-{last}" for first, last in self.ranges)
        if self.stored:
            return f"held back: lines {lines} of output {self.stored}"
        return f"held back: lines {lines}"


@frozen
class Decision:
    """What the approval gate decided about `command`, which is a part of `line`.

    `outcome` is approved, denied or timed-out, or says which earlier approval covered the command.
    """

    command: str
    line: str
    outcome: str
    level: str | None = None  # The command's risk, if the approver was asked.
    scope: str | None = None
    reason: str | None = None
    approval_id: str | None = None  # Of the standing approval that was used or made.
    expires_at: datetime | None = None
    downgraded_from: str | None = None  # The longer scope that the approver asked for, and could not have.
    persist_error: str | None = None
    outside_sandbox: bool | None = None

    @property
    def is_refusal(self) -> bool:
        return self.outcome in ("denied", "timed-out")


@frozen
class ToolUse:
    """A call together with its result, so that nothing can hold one without the other."""

    call: ToolCall
    result: Result
    held_back: HeldBack | None = None
    repeat: int | None = None  # How often this turn has made the call with this result, if more than once.
    seconds: float = 0
    event: str | None = None  # The id of the result's line in the audit log.
    preamble: str = ""  # What the model said before calling.
    decisions: tuple[Decision, ...] = ()
    job: str | None = None  # The job that made the call, if the model did not.
    instructions: str = ""  # From an AGENTS.md near the file that the call read or changed.
    call_id: str | None = field(default=None, eq=False)  # What the call's lines in the audit log have in common.

    @cached_property
    def text(self) -> str:
        """The result as the model reads it."""
        text = self.result.for_model()
        if self.repeat:
            text = _REPEATED + text
        if self.held_back:
            text += f"\n{self.held_back.note}"
        if self.instructions:
            text += f"\n\n{self.instructions}"
        return text

    @property
    def was_done(self) -> bool:
        """Whether the tool did its work. A command that ran was done, whatever its exit status."""
        return not isinstance(self.result, Refused | Failed)

    @property
    def exit_status(self) -> int | None:
        return self.result.exit_status if isinstance(self.result, CommandResult) else None

    @property
    def stored(self) -> str | None:
        """The id of the whole result in the output store, if the model saw only a part."""
        return self.held_back.stored if self.held_back else None
