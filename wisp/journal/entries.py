"""The entries of a thread's journal. They are only ever appended, and all else about the thread is derived from them.

Entries are stored, so a new field needs a default. A field named `event` holds the id of the entry's line in the audit
log, and one named `call_id` holds the id that all the lines of one tool call share.
"""

from datetime import datetime
from typing import Literal

from attrs import field, frozen

from wisp.base.wire import Encodable, Json, compact, now
from wisp.journal.calls import Decision, HeldBack, ToolCall, ToolUse
from wisp.journal.outcomes import Outcome, Task
from wisp.journal.results import CommandResult, Result
from wisp.journal.usage import Usage


@frozen
class _Entry(Encodable):
    time: datetime = field(factory=now, kw_only=True, eq=False)


# What was said and done.


@frozen
class PromptEntry(_Entry):
    """The request that begins a turn. A `ReplyEntry` or an `InterruptionEntry` ends it."""

    text: str
    event: str | None = None
    turn_id: str = field(default="", kw_only=True, eq=False)  # The undo record knows the turn by this.
    schema: Json | None = field(default=None, kw_only=True, hash=False)  # The shape that the reply must have.
    think: bool | str | None = field(default=None, kw_only=True)
    kind: Literal["prompt"] = "prompt"


@frozen
class PlanEntry(_Entry):
    """The tasks that the turn's request was cut into."""

    tasks: tuple[Task, ...]
    kind: Literal["plan"] = "plan"


@frozen
class CallEntry(_Entry):
    """The start of a tool call. It is written before the tool runs, so that a crash cannot hide what may have run."""

    call: ToolCall
    preamble: str = ""  # What the model said before calling.
    job: str | None = None  # The job that made the call, if the model did not.
    call_id: str | None = field(default=None, kw_only=True)
    kind: Literal["call"] = "call"


@frozen
class DecisionEntry(_Entry):
    """A decision of the approval gate. It belongs to the call under way, or between two calls to the later one."""

    decision: Decision
    call_id: str | None = field(default=None, kw_only=True)
    kind: Literal["decision"] = "decision"


@frozen
class ResultEntry(_Entry):
    """The end of the call under way. `ToolUse` describes the fields."""

    result: Result
    held_back: HeldBack | None = None
    repeat: int | None = None
    seconds: float = 0
    event: str | None = None
    instructions: str = ""
    kind: Literal["result"] = "result"


@frozen
class OutcomeEntry(_Entry):
    """How one task of the turn ended. `report` is what the reply says of it, unless the model wrote that part."""

    outcome: Outcome
    report: str | None = None
    kind: Literal["outcome"] = "outcome"


@frozen
class ThinkingEntry(_Entry):
    """The model's thinking. It is kept for the person to read, and is never sent back."""

    text: str
    kind: Literal["thinking"] = "thinking"


@frozen
class Cut:
    """The characters of a reply that only copy the output in `entry`. Later requests leave them out."""

    start: int
    end: int
    entry: int
    tool: str


@frozen
class ReplyEntry(_Entry):
    """The reply that ends a turn, with what the whole turn took."""

    text: str
    cuts: tuple[Cut, ...] = ()
    event: str | None = field(default=None, kw_only=True)
    seconds: float = field(default=0, kw_only=True)
    usage: Usage | None = field(default=None, kw_only=True)
    condensed: bool = field(default=False, kw_only=True)  # Whether older turns left the context to make room.
    kind: Literal["reply"] = "reply"


@frozen
class InterruptionEntry(_Entry):
    """The end of a turn that has no reply. A turn that was `cut off` lost its process."""

    how: Literal["stopped", "failed", "cut off"]
    message: str = ""
    seconds: float = field(default=0, kw_only=True)
    killed: bool = field(default=False, kw_only=True)  # Whether its commands were killed, and not left to end.
    kind: Literal["interruption"] = "interruption"


@frozen
class CommandEntry(_Entry):
    """A command that the person ran, and perhaps `stopped`. `lines` counts all the lines that it printed."""

    result: CommandResult
    directory: str
    lines: int
    held_back: HeldBack | None = None
    stopped: bool = False
    event: str | None = None
    kind: Literal["command"] = "command"

    @property
    def text(self) -> str:
        if self.held_back:
            return f"{self.result.body}\n{self.held_back.note}"
        return self.result.body

    @property
    def stored(self) -> str | None:
        """The id of the whole output in the output store, if this is only a part."""
        return self.held_back.stored if self.held_back else None

    @property
    def as_call(self) -> ToolUse:
        """The same command as if the model had run it."""
        call = ToolCall("run_command", compact({"command": self.result.command}))
        return ToolUse(call, self.result, self.held_back, event=self.event)


@frozen
class NoticeEntry(_Entry):
    """Something that wisp has to tell the model, such as the end of a download, or the person's late `answer`."""

    text: str
    answer: str | None = None
    kind: Literal["notice"] = "notice"


# What the requests to the model carried.


@frozen
class RequestFrame:
    """What a turn's requests carry: the items from `first_turn` to `turn`, between two blocks of facts."""

    turn: int
    first_turn: int = 1
    earlier: str = ""  # The block ahead of the first turn.
    now: str = ""  # The block just ahead of the last prompt.
    tools: tuple[str, ...] | None = None  # Those on offer, if not all are.
    referenced_through: int = 0  # The turn's own outputs up to this entry are sent only as references.


@frozen
class FrameEntry(_Entry):
    """A change of the frame. It holds for later turns too, until the next such entry."""

    frame: RequestFrame
    kind: Literal["frame"] = "frame"


@frozen
class Summary:
    """A version of the running summary of the turns that have left the context."""

    version: int
    text: str
    covered: int  # The last turn that it covers.
    turns: tuple[int, ...]  # The turns and the entries that are new in this version.
    entries: tuple[int, ...]
    sources: tuple[str, ...]  # The audit events of their prompts.
    through: int  # The last entry that it covers.
    recorded: datetime
    turn: int  # The turn in which it was written.
    model: str


@frozen
class CompactionEntry(_Entry):
    """A step of the thread's `number`th condensing, after which requests start at `first_turn`."""

    number: int
    first_turn: int
    summary: Summary | None = None
    kind: Literal["compaction"] = "compaction"


@frozen
class UndercountEntry(_Entry):
    """How many tokens the model counted in a turn's first request beyond wisp's estimate."""

    tokens: int
    kind: Literal["undercount"] = "undercount"


# What it takes to go on in another process.


@frozen
class SettingsEntry(_Entry):
    """The thread was opened in this audit `session`, or given a name. What is `None` was left to the config."""

    session: str
    instructions: str | None = None
    tools: tuple[str, ...] | None = None
    model: str | None = None
    think: bool | str | None = None
    command_timeout: int | None = None
    entry_point: str | None = None
    saved_as: str | None = None
    kind: Literal["settings"] = "settings"


@frozen
class ModelEntry(_Entry):
    """The thread uses this model from now on."""

    name: str
    kind: Literal["model"] = "model"


@frozen
class FactsEntry(_Entry):
    """The thread's facts that are new or `changed`, and the ids of those `forgotten`. `next` numbers the next fact."""

    next: int
    changed: tuple[Json, ...]
    forgotten: tuple[str, ...] = ()
    kind: Literal["facts"] = "facts"


JournalEntry = (
    PromptEntry
    | PlanEntry
    | CallEntry
    | DecisionEntry
    | ResultEntry
    | OutcomeEntry
    | ThinkingEntry
    | ReplyEntry
    | InterruptionEntry
    | CommandEntry
    | NoticeEntry
    | FrameEntry
    | CompactionEntry
    | UndercountEntry
    | SettingsEntry
    | ModelEntry
    | FactsEntry
)
