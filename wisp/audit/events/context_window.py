"""What was done to keep a conversation within its window, and what the model asked of its memory."""

from typing import Literal

from attrs import field, frozen

from wisp.audit.entry import Event


@frozen
class Referenced(Event):
    """An output is from now on sent only as a short reference. `tokens` is what that saves."""

    kind = "context.reference"
    entry: int
    tool: str
    result: str | None
    bytes: int
    reference_bytes: int
    tokens: int


@frozen
class CopyCut(Event):
    """A reply's copy of an output is left out of later requests."""

    kind = "context.cut"
    entry: int
    output: int
    tool: str
    response: str | None
    result: str | None
    bytes: int
    tokens: int
    words: int
    coverage: int = 1


@frozen
class Distilled(Event):
    """The model was asked for the facts in the turns that leave the context."""

    kind = "context.distillation"
    turns: tuple[int, ...]
    entries: tuple[int, ...]
    bytes: int
    facts: tuple[str, ...]
    seconds: float
    model: str
    failure: str | None = None
    think: bool = False


@frozen
class Summarised(Event):
    """The model was asked for a new version of the running summary."""

    kind = "context.summary"
    turns: tuple[int, ...]
    entries: tuple[int, ...]
    bytes: int
    covered: int
    summary_bytes: int
    seconds: float
    model: str
    combined: bool = False
    version: int | None = None
    failure: str | None = None
    think: bool = False


@frozen
class Assessed(Event):
    """The tools and the facts for a turn were chosen."""

    kind = "context.assessment"
    method: Literal["rules", "model", "fallback", "retry"]
    tools: tuple[str, ...]
    rule_tools: tuple[str, ...]
    registered: tuple[str, ...] | Literal["all"]
    task_changed: bool = False
    facts: tuple[str, ...] = ()
    seconds: float = 0
    bytes: int = 0
    task: str | None = None
    model: str | None = None
    intent: str | None = None
    failure: str | None = None
    think: bool | None = None


@frozen
class MemoryUsed(Event):
    """The model used its `memory` tool. Which of the optional fields are set depends on `action`."""

    kind = "context.memory"
    request: str
    action: Literal["recall", "summarise", "condense", "note", "task"]
    target: str | None = None
    output: str | None = None
    found: bool | None = None
    entries: tuple[int, ...] | None = None
    facts: tuple[str, ...] | None = None
    summaries: tuple[int, ...] | None = None
    events: tuple[str, ...] | None = None
    origin: str | None = field(default=None, metadata={"key": "from"})
    filter: str | None = None
    offset: int | None = None
    bytes: int | None = None
    summary: str | None = None
    chunks: int | None = None
    noted: bool | None = None
    subject: str | None = None
    name: str | None = None
    value: str | None = None
    class_: str | None = None
    failure: str | None = None
