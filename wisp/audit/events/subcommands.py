"""What chat, the MCP server, watch, the condensers and the classifier's commands record of their own."""

from typing import Literal

from attrs import frozen

from wisp.audit.entry import Event

Trigger = Literal["start", "change", "interval"]
State = Literal["pass", "fail"]


@frozen
class HostHello(Event):
    """A front end of chat has said what it can do."""

    kind = "host.hello"
    effects: tuple[str, ...]
    client: str | None = None
    version: str | None = None


@frozen
class ModelFallback(Event):
    """Chat could not open its model, and uses another."""

    kind = "model.fallback"
    model: str
    reason: str
    fallback: str


@frozen
class McpRequest(Event):
    """An MCP client has called a tool."""

    kind = "mcp.request"
    tool: str
    arguments: str


@frozen
class McpResult(Event):
    """An MCP client's call has ended."""

    kind = "mcp.result"
    tool: str
    is_error: bool
    text: str
    seconds: float


@frozen
class WatchRun(Event):
    """`wisp watch` has run its command once."""

    kind = "watch.run"
    command: str
    run: int
    trigger: Trigger
    exit_status: int
    timed_out: bool
    state: State
    previous: State | None
    changed: bool
    seconds: float
    findings: int | None
    triage_error: str | None
    notified: bool


@frozen
class ScannedSource:
    """Where the text that was scanned for secrets came from."""

    command: str | None = None
    working_directory: str | None = None
    path: str | None = None
    stdin: bool | None = None


@frozen
class SecretsScan(Event):
    """A text was scanned for secrets. The secrets themselves are never logged."""

    kind = "secrets.scan"
    source: ScannedSource
    bytes: int
    diff: bool
    thorough: bool
    findings: int
    kinds: dict[str, int]
    failed_chunks: tuple[int, ...]
    classifier: str | None


@frozen
class Redaction(Event):
    """The secrets in a text were replaced."""

    kind = "redaction"
    source: ScannedSource
    bytes: int
    bytes_out: int
    truncated: bool
    thorough: bool
    replaced: dict[str, int]
    failed_chunks: tuple[int, ...]


@frozen
class ModelRouted(Event):
    """A model was chosen for a condenser's task."""

    kind = "model.routed"
    task: str
    input_bytes: int
    model: str
    reason: str


@frozen
class ClassifierTrained(Event):
    """A risk classifier was trained."""

    kind = "classifier.train"
    path: str
    examples_source: str
    examples: int
    per_level: dict[str, int]
    training_accuracy: float
    seconds: float
