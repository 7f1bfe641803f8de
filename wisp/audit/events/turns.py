"""Sessions, turns, and the check of a reply against its calls."""

from typing import Any, Literal

from attrs import frozen

from wisp.audit.entry import Event
from wisp.base.wire import Json
from wisp.journal.results import Verdict
from wisp.journal.usage import Usage


@frozen
class OutputSweep:
    """The sessions whose old outputs were `removed` at start-up, and those `deferred` to a later start."""

    removed: int
    bytes: int
    deferred: int


@frozen
class SessionStart(Event):
    """A session has begun. One with a `parent` is a thread, or a condenser's call, within another."""

    kind = "session.start"
    entry_point: str
    system_prompt_extension: str | None
    instructions: str | None
    tools: tuple[str, ...]
    model: str
    unsafe: bool
    auto_approve: bool
    resume: str | None
    carried_from: tuple[str, ...] | None = None
    output_sweep: OutputSweep | None = None
    parent: str | None = None
    command_timeout_seconds: int | None = None


@frozen
class StartedOver(Event):
    """A chat has left its conversation for a new or a resumed one."""

    kind = "session.start"
    tools: tuple[str, ...]
    model: str
    reason: Literal["new", "resume"] = "new"
    resume: str | None = None


@frozen
class SessionEnd(Event):
    """A session has ended."""

    kind = "session.end"
    reason: Literal["closed", "evicted"]


@frozen
class JobPlan(Event):
    """The plan of a turn. `words` has the part of the request for each of the `jobs`."""

    kind = "job.plan"
    jobs: tuple[str, ...]
    words: tuple[str, ...]


@frozen
class JobStep(Event):
    """A job says what it is doing."""

    kind = "job.step"
    job: str
    text: str


@frozen
class JobOutcome(Event):
    """How a task ended. `text` is what the reply says of it."""

    kind = "job.outcome"
    job: str
    words: str
    verdict: Verdict
    text: str


@frozen
class Prompt(Event):
    """A turn was asked for."""

    kind = "prompt"
    text: str
    schema: Json | None = None
    think: bool | str | None = None


@frozen
class Response(Event):
    """A turn has come to its reply."""

    kind = "response"
    text: str
    condensed: bool
    seconds: float
    usage: Usage | None = None
    verdict: Verdict | None = None


@frozen
class TurnStopped(Event):
    """A turn was cancelled."""

    kind = "turn.stopped"
    seconds: float
    killed: bool


@frozen
class Reasoning(Event):
    """The model has begun or ended a stretch of thinking."""

    kind = "model.reasoning"
    phase: Literal["start", "end"]
    text: str | None = None
    bytes: int | None = None
    tokens: int | None = None
    seconds: float | None = None


@frozen
class Failure(Event):
    """Something failed. `context` is `turn`, or the name of the tool that was running."""

    kind = "error"
    message: str
    context: str


@frozen
class ModelResolved(Event):
    """A thread has opened a model."""

    kind = "model.resolved"
    model: str
    backend: str
    asset: str | None
    capabilities: tuple[str, ...]
    capability_source: str
    tools: tuple[str, ...]
    context_size: int
    context_note: str | None


@frozen
class ConfigChange(Event):
    """A setting was changed."""

    kind = "config.change"
    path: str
    old: Any
    new: Any
    source: str
    approval: str | None


@frozen
class Condensation(Event):
    """The context was condensed. `floor` is set if it could not be brought down to its `target`."""

    kind = "context.condensation"
    reason: Literal["budget", "overflow"]
    turns_before: int
    turns_after: int
    context_size: int
    token_count: int
    steps: tuple[str, ...]
    target: int
    fill_before: int
    fill_after: int
    headroom: int
    saved_before: str | None
    saved_after: str | None
    floor: bool | None = None


@frozen
class Unsupported:
    """A claim in a reply that nothing supports, and the reader that found it."""

    reader: str
    claim: str
    reason: str


@frozen
class Verification(Event):
    """A reply's claims were checked against the turn's calls."""

    kind = "response.verification"
    method: Literal["readers", "model"]
    status: Literal["verified", "unsupported"]
    claims: tuple[Unsupported, ...]
    calls: int
    seconds: float = 0
    bytes: int | None = None
    model: str | None = None
    think: bool | None = None
    failure: str | None = None
