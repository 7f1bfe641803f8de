"""Commands: whether one may run, and how it ended."""

from typing import Literal

from attrs import frozen

from wisp.audit.entry import Event


@frozen
class PolicyDecision(Event):
    """A command was allowed to run, denied by the policy, or not approved."""

    kind = "policy.decision"
    command: str
    working_directory: str
    verdict: Literal["allowed", "denied", "disapproved"]
    reason: str | None
    sandbox: bool
    network: bool
    nested: bool
    origin: Literal["person"] | None = None
    outside_sandbox: bool | None = None
    outside_sandbox_ignored: Literal["sandbox-off", "nested"] | None = None


@frozen
class CommandOutcome(Event):
    """A command has ended. If its output was `truncated`, only the ends of it are here."""

    kind = "command.outcome"
    command: str
    exit_status: int
    timed_out: bool
    truncated: bool
    stdout: str
    stderr: str
    seconds: float
    origin: Literal["person"] | None = None
    stopped: bool | None = None
    outside_sandbox: bool | None = None
    sandbox_refusal: Literal["refused", "not-the-sandbox", "guess"] | None = None
    sandbox_paths: tuple[str, ...] | None = None
    timeout_source: Literal["call", "thread", "default"] | None = None
    timeout_seconds: int | None = None
    timeout_clamped: bool | None = None


@frozen
class CommandTyped(Event):
    """The person typed a command in chat.

    `exit_status` is set only if it ran. `stored` is the id of the whole output, when `output` is a part of it.
    """

    kind = "command.typed"
    command: str
    working_directory: str
    verdict: Literal["allowed", "denied"]
    output: str = ""
    bytes: int = 0
    seconds: float = 0
    reason: str | None = None
    failure: str | None = None
    outside_sandbox: bool | None = None
    exit_status: int | None = None
    timed_out: bool | None = None
    truncated: bool | None = None
    stopped: bool | None = None
    sandbox_refused: bool | None = None
    sandbox_refusal: Literal["refused", "not-the-sandbox", "guess"] | None = None
    sandbox_paths: tuple[str, ...] | None = None
    stored: str | None = None
