"""The interface that every model has, whatever runs it: its requests, replies and errors."""

from collections.abc import Callable
from enum import StrEnum
from typing import Literal, Protocol, runtime_checkable

from attrs import field, frozen

from wisp.base.errors import WispError
from wisp.base.text import human_size
from wisp.base.wire import Json
from wisp.config.models import Think
from wisp.journal.calls import ToolCall as ToolCall
from wisp.journal.results import Result
from wisp.journal.usage import Usage

ASSUMED_WINDOW = 8192

CapabilitySource = Literal["framework", "runtime", "configuration", "undeclared"]


class ModelError(WispError):
    """A request failed: the server went silent, the stream was cut, the reply made no sense."""


class ModelUnavailable(ModelError):
    """The model cannot be used: its server is down, refuses the key or lacks the model, or it is not downloaded."""


class GarbledCall(ModelError):
    """The model wrote a tool call that its own runtime could not read. Another try may well succeed."""


class ReplyTooLong(ModelError):
    """A reply that is useful only when complete reached its limit of tokens."""


class Overflow(ModelError):
    """The request does not fit the window. The figures are the runtime's own, when it gives them."""

    def __init__(self, window: int | None = None, prompt_tokens: int | None = None, cause: str = "") -> None:
        message = "the request does not fit the model's context window"
        if cause:
            message += f" ({cause})"
        super().__init__(message)
        self.window = window
        self.prompt_tokens = prompt_tokens
        self.cause = cause


class Capability(StrEnum):
    """Something that a model can do. The values are the names used in `config.json`."""

    TOOLS = "toolCalling"
    SCHEMAS = "guidedGeneration"
    THINKING = "reasoning"
    VISION = "vision"


@frozen
class ModelInfo:
    """What is known of a model that is open.

    `window` is its context window in tokens, and `window_note` says where that figure came from. `asset` is its file,
    or its server's address.
    """

    name: str
    backend: str
    window: int
    capabilities: frozenset[Capability]
    capability_source: CapabilitySource = "runtime"
    asset: str | None = None
    window_note: str | None = None
    max_reply_tokens: int | None = None
    is_small: bool = False
    is_remote: bool = False  # It runs on another machine.
    rates_replies: bool = False  # It follows `ModelRequest.rates_begin`.


@frozen
class ToolSpec:
    """A tool as a model sees it. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: Json
    is_built_in: bool = False


@frozen
class User:
    """A message from the person. `text` is their words, and `background` is what wisp sends ahead of them."""

    text: str
    background: str = ""

    @property
    def whole(self) -> str:
        """The background and the text, as one message."""
        if self.background:
            return f"{self.background}\n\n{self.text}"
        return self.text


@frozen
class Assistant:
    """An earlier message from the model: its text, and any calls that it made."""

    text: str
    calls: tuple[ToolCall, ...] = ()


@frozen
class ToolOutput:
    """The result of one call. Outputs follow an `Assistant` message, in the order of its calls.

    `result` is what `text` was made from. It is `None` if `text` only refers to a result that the model has seen.
    """

    name: str
    text: str
    result: Result | None = field(default=None, eq=False)


Message = User | Assistant | ToolOutput


@frozen
class ModelRequest:
    """Everything that a model is given for one response.

    If `think`, `max_tokens` or `temperature` is `None`, the model's own setting applies. `examples` counts the first
    messages that, like `system`, are the same in every conversation.

    Without `may_call` the model must reply. Its tools stay in the request, so that the runtime's prompt cache stays
    valid. `must_call` rules out a reply, where the runtime can do that.

    `begin` is the first words of the reply, which the model continues, and `pattern` is a regular expression that the
    whole reply must match. Not every runtime honours these two, so check the reply. A `schema` overrides both.

    With `rates_begin` the model writes nothing of its own, and its completion says how likely it was to begin so.
    """

    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    schema: Json | None = None
    think: Think | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    examples: int = 0
    stop: str | None = None
    may_call: bool = True
    must_call: bool = False
    begin: str = ""
    pattern: str | None = None
    rates_begin: bool = False


@frozen
class Text:
    """A piece of the reply, as it streams."""

    text: str


@frozen
class Thinking:
    """A piece of the model's reasoning, as it streams."""

    text: str


@frozen
class Progress:
    """How far slow work has got, such as a download or the reading of a prompt. With no total, only the label shows."""

    label: str
    done: int = 0
    total: int | None = None
    unit: Literal["bytes", "tokens"] = "bytes"

    def amount(self, count: int) -> str:
        """Word `done` or `total` with its unit."""
        if self.unit == "tokens":
            return f"{count:,} tokens"
        return human_size(count)


Fragment = Text | Thinking | Progress


@frozen
class Completion:
    """A whole response.

    `truncated` means that it reached `max_tokens` or the end of the window. With `by_wisp`, the text is wisp's own
    report, and no model wrote it. `log_chance` is the natural logarithm of the chance that `rates_begin` asks for.
    """

    text: str
    calls: tuple[ToolCall, ...] = ()
    thinking: str = ""
    usage: Usage | None = None
    truncated: bool = False
    by_wisp: bool = False
    log_chance: float | None = None


@frozen
class Note:
    """Something that the person should be told, such as a download's size and place."""

    text: str


Report = Callable[[Note | Progress], None]


def ignore(_: object) -> None:
    """Do nothing. A caller that has no use for fragments or reports passes this."""


class Model(Protocol):
    """A language model that is ready for requests."""

    @property
    def info(self) -> ModelInfo: ...

    async def generate(self, request: ModelRequest, emit: Callable[[Fragment], None] = ignore) -> Completion:
        """Return one response, and pass each fragment to `emit` as it is written.

        Cancelling stops the runtime's work. A stream that ends early raises `ModelError`.
        """


@runtime_checkable
class BatchModel(Model, Protocol):
    """A model that can write several replies to one request. `wisp.models.sampling` uses it."""

    async def generate_many(
        self, request: ModelRequest, count: int, deliver: Callable[[Completion], None], report: Report = ignore
    ) -> None:
        """Give `deliver` each of `count` replies as it ends."""


class Models(Protocol):
    """Every model that this process can reach."""

    async def open(self, name: str, report: Report = ignore, *, download: bool = True) -> Model:
        """Make a model ready. Without `download`, one that is not on this machine is `ModelUnavailable`."""
