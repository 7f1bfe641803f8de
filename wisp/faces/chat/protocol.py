"""What the chat loop and a front say to each other. Under `--json` each message is a line, named by its `type`.

`docs/editors.md` describes every message and field.
"""

from collections.abc import AsyncIterable, AsyncIterator
from types import UnionType
from typing import Any, ClassVar, Literal, get_args

from attrs import frozen

from wisp.approval.pending.requests import ShownFact
from wisp.base.errors import WispError
from wisp.base.text import decode, encode, human_size
from wisp.base.wire import Json, Malformed, compact, from_json, parse, to_json
from wisp.facts.fact import Brief
from wisp.journal.results import Verdict

LONGEST_LINE = 16 << 20
WAITING = "waiting for the model"

# From the front.


@frozen
class Hello:
    type: ClassVar = "hello"
    effects: tuple[str, ...] = ()
    client: str | None = None
    version: str | None = None


@frozen
class UserMessage:
    type: ClassVar = "message"
    text: str


@frozen
class Answer:
    type: ClassVar = "answer"
    id: str
    decision: str


@frozen
class Choose:
    type: ClassVar = "choose"
    id: str
    value: str | None = None
    values: tuple[str, ...] | None = None


@frozen
class Complete:
    type: ClassVar = "complete"
    id: str | int
    text: str
    cursor: int | None = None


@frozen
class WantOutput:
    type: ClassVar = "output"
    id: str
    session: str | None = None
    page: int = 1


@frozen
class Interrupt:
    type: ClassVar = "interrupt"


@frozen
class EndOfInput:
    """No more lines will come, though Ctrl-C still may. The lines already sent are acted on, unless it `kills`."""

    kills: bool = False


Incoming = Hello | UserMessage | Answer | Choose | Complete | WantOutput | Interrupt

# To the front.


@frozen
class NoteMessage:
    type: ClassVar = "note"
    text: str
    level: Literal["warning", "error"] | None = None


@frozen
class StatusMessage:
    """The loop is ready for a line. `weights` names the model that `system` stands for."""

    type: ClassVar = "status"
    model: str
    directory: str
    branch: str | None
    dirty: bool | None
    added: int | None
    removed: int | None
    approval: str
    context_used: float | None
    weights: str | None = None


@frozen
class Activity:
    type: ClassVar = "activity"
    doing: str | None
    asking: bool = False
    turn_seconds: float = 0.0
    thinking: bool | None = None
    stoppable: bool | None = None
    stopping: bool | None = None
    progress: float | None = None


@frozen
class TurnMessage:
    type: ClassVar = "turn"
    phase: Literal["start", "end"]
    turn: int
    seconds: float | None = None
    outcome: Literal["ok", "error"] | None = None
    stopped: bool | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    ran: str | None = None
    cited: str | None = None
    verified: str | None = None
    evidence: tuple[str, ...] | None = None
    doubt: str | None = None
    verdict: Verdict | None = None
    notes: tuple[str, ...] | None = None
    chart: tuple[str, ...] | None = None
    facts: tuple[Brief, ...] | None = None


@frozen
class Delta:
    type: ClassVar = "delta"
    text: str


@frozen
class Thought:
    type: ClassVar = "thinking"
    text: str


@frozen
class LineMessage:
    """A whole line of data. An empty one ends a reply."""

    type: ClassVar = "output"
    text: str


@frozen
class EventOutput:
    """The start of an event's output. The first `opening` characters of `text` only repeat the event's own line."""

    id: str
    text: str
    lines: int
    bytes: int
    truncated: bool
    shown_lines: int
    opening: int | None = None


@frozen
class EventMessage:
    type: ClassVar = "event"
    kind: str
    call: str | None
    turn: int | None
    details: Json
    text: str | None
    output: EventOutput | None = None
    trouble: bool | None = None


@frozen
class View:
    """Markdown to be shown whole, or a page of an output as it is."""

    type: ClassVar = "view"
    kind: Literal["context", "turns", "facts", "summary", "thinking", "output"]
    turn: int | None
    turns: int
    text: str | None = None
    id: str | None = None
    session: str | None = None
    page: int | None = None
    pages: int | None = None
    header: str | None = None
    source: Literal["stored", "returned", "not-kept", "gone", "missing"] | None = None
    bytes: int | None = None
    lines: int | None = None
    cut: bool | None = None
    total_bytes: int | None = None


@frozen(kw_only=True)
class _Relayed:
    """The fields that are set on a question if it comes from a `wisp mcp` server."""

    source: Literal["mcp"] | None = None
    thread: str | None = None
    client: str | None = None
    request: str | None = None


@frozen
class Approval(_Relayed):
    type: ClassVar = "approval"
    id: str
    command: str
    line: str
    pattern: str
    directory: str
    level: str
    reasons: tuple[str, ...]
    outside_sandbox: bool | None = None
    preview: str | None = None
    kind: Literal["fact"] | None = None
    fact: ShownFact | None = None


@frozen
class Option:
    value: str
    label: str
    detail: str = ""
    cells: tuple[str, ...] | None = None
    on: bool | None = None


@frozen
class Column:
    """A column of a choice. When room is short, the columns go in the order of `drop`, and those at 0 stay."""

    heading: str
    drop: int = 0


@frozen
class ChoiceMessage(_Relayed):
    type: ClassVar = "choice"
    id: str
    title: str
    options: tuple[Option, ...]
    current: str | None
    accepts_text: bool = False
    toggles: bool | None = None
    columns: tuple[Column, ...] | None = None
    kind: Literal["question"] | None = None


@frozen
class Withdrawn:
    type: ClassVar = "withdrawn"
    id: str


@frozen
class Completions:
    """The answer to `Complete`. `details` has a few words for each candidate."""

    type: ClassVar = "completions"
    id: str | int
    from_: int
    candidates: tuple[str, ...]
    details: tuple[str, ...] | None = None


@frozen
class Notify:
    type: ClassVar = "notify"
    title: str
    subtitle: str | None
    body: str
    sound: bool


@frozen
class Exit:
    type: ClassVar = "exit"


Question = Approval | ChoiceMessage
_Told = (
    NoteMessage | StatusMessage | Activity | TurnMessage | Delta | Thought | LineMessage | EventMessage | View | Notify
)
Outgoing = _Told | Question | Withdrawn | Completions | Exit


def to_line(message: Incoming | Outgoing) -> bytes:
    """Return a message as one line of JSON."""
    text = compact({"type": message.type, **to_json(message)})
    # Legal as they are, but some readers take these three for line ends.
    for separator in "\x85\u2028\u2029":
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return encode(text + "\n")


def read_incoming(line: str) -> Incoming | None:
    """Return the message in a line from a front, or `None` if its type is unknown. Raises `Malformed`.

    A line that is not a JSON object is taken as the person's own message.
    """
    try:
        data = parse(line)
    except Malformed:
        data = None
    return _typed(data, Incoming) if isinstance(data, dict) else UserMessage(line)


def read_outgoing(line: str) -> Outgoing | None:
    """Return the message in a line from the loop, or `None` if its type is unknown."""
    data = parse(line)
    return _typed(data, Outgoing) if isinstance(data, dict) else None


def _typed(data: Json, kinds: UnionType) -> Any:
    for kind in get_args(kinds):
        if kind.type == data.get("type"):
            try:
                return from_json(data, kind)
            except Malformed as error:
                raise Malformed(f"a line of type {kind.type} was ignored: {error}") from None
    return None


async def lines_of(stream: AsyncIterable[bytes | bytearray]) -> AsyncIterator[str]:
    """Yield the lines of a stream, without their line breaks."""
    pending = bytearray()
    async for data in stream:
        *ends, rest = bytes(data).split(b"\n")
        for end in ends:
            yield decode(bytes(pending + end)).removesuffix("\r")
            pending.clear()
        pending += rest
        if len(pending) > LONGEST_LINE:
            raise WispError(f"a line of input is over {human_size(LONGEST_LINE)}; put the text in a file and name it")
    if pending:
        yield decode(bytes(pending))
