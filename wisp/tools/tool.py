"""What a tool is, and what it is given to work with."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

import attrs
from attrs import frozen

from actors import Address
from wisp.approval.approvals import Approvals
from wisp.approval.gate import Gate
from wisp.audit.recorder import Recorder
from wisp.base.arguments import parse_arguments, schema_of
from wisp.base.wire import Json, Malformed
from wisp.config.home import Home
from wisp.config.settings import Settings
from wisp.context.side_calls import ask_aside
from wisp.facts.keeper import Facts
from wisp.journal.entries import NoticeEntry
from wisp.journal.record import Record
from wisp.journal.results import CheckResult, CommandResult, Failed, Result
from wisp.models.protocol import Assistant, Message, Model, ModelRequest, ReplyTooLong, ToolSpec, User
from wisp.models.registry import Registry
from wisp.notify.notifier import Notifications
from wisp.shell.confinement import Confinement
from wisp.shell.shell import Cleared, Shell

if TYPE_CHECKING:
    from wisp.condense.builds.counts import Counts
    from wisp.inquiry.box import QuestionBox
    from wisp.workspace.transaction import Transaction

A = TypeVar("A", bound=attrs.AttrsInstance)

# The most that a call can do: only look, change files, run a command, or anything else.
Effect = Literal["read", "write", "execute", "other"]


@frozen
class Workplace:
    """One thread's means of acting on the machine."""

    home: Home
    settings: Settings
    directory: Path
    confinement: Confinement
    gate: Gate
    shell: Shell
    notifications: Notifications
    approvals: Address[Approvals]
    entry_point: str
    models: Registry


@frozen
class CheckRun:
    """One run of a check. `objection` says why it is no pass although it exited with 0."""

    result: CommandResult
    tests: "Counts | None" = None
    objection: str = ""

    @property
    def passed(self) -> bool:
        return self.result.ok and not self.objection


@frozen
class Check:
    """A command that must pass by the end of a turn. `first` is its run before the turn's `edits`, if it had one."""

    cleared: Cleared
    edits: "Transaction"
    first: CheckRun | None = None


@frozen
class ToolContext:
    """What one call has at hand. Whatever it returns past `budget` bytes is held back from the model.

    `record` is the conversation so far, and `tools` names its tools.
    `post_notice` leaves a note for the next turn. Only a thread with the `ask` tool has `inquiries`.
    `repair` looks for a change that makes a failing check pass. It is a job's work, which no tool may import.
    `words` are the part of the request that the call is for, if a job makes it.
    `instructions` are the person's standing ones, for a question that writes prose or code.
    """

    place: Workplace
    audit: Recorder
    budget: int
    model: Model
    record: Record
    facts: Facts
    tools: tuple[str, ...]
    post_notice: Callable[[NoticeEntry], None]
    inquiries: "QuestionBox | None"
    repair: Callable[[Cleared, CheckRun, CheckRun, "ToolContext"], Awaitable[CheckResult]]
    check: Check | None = None
    words: str = ""
    instructions: str = ""

    @property
    def request(self) -> str:
        """What the person asked for in this turn."""
        return self.words or self.record.prompt_of(self.record.turns)

    @property
    def masks_secrets(self) -> bool:
        """Whether results go to a model on another machine, or to an MCP client that must not see credentials."""
        is_for_a_client = self.place.entry_point.startswith("mcp") and self.place.settings.mcp.redact_results
        return is_for_a_client or self.model.info.is_remote

    async def ask(
        self,
        system: str,
        question: str,
        *,
        examples: Sequence[tuple[str, str]] = (),
        max_tokens: int = 1024,
        temperature: float = 0,
        schema: Json | None = None,
        stop: str | None = None,
    ) -> str:
        """Put a narrow question to the thread's model, which sees nothing of the conversation. Raises `ModelError`."""
        request = _side_request(system, question, examples, max_tokens)
        completion = await self.model.generate(attrs.evolve(request, temperature=temperature, schema=schema, stop=stop))
        if completion.truncated:
            raise ReplyTooLong(f"the model wrote {max_tokens} tokens and did not finish; ask for less at once")
        return completion.text

    async def ask_for(
        self,
        answer: type[A],
        system: str,
        question: str,
        *,
        examples: Sequence[tuple[str, str]] = (),
        max_tokens: int = 512,
    ) -> A:
        """Like `ask`, with the reply held to the shape of `answer`, whose fields are declared with `argument`."""
        request = attrs.evolve(_side_request(system, question, examples, max_tokens), schema=schema_of(answer))
        return await ask_aside(self.model, request, answer)


def _side_request(system: str, question: str, examples: Sequence[tuple[str, str]], max_tokens: int) -> ModelRequest:
    shown: list[Message] = [message for asked, said in examples for message in (User(asked), Assistant(said))]
    messages = (*shown, User(question))
    return ModelRequest(system, messages, think=False, max_tokens=max_tokens, temperature=0, examples=len(shown))


@frozen
class Tool:
    """A name, a JSON Schema, an effect and a function. `description` is for the model, the last two for the catalogue.

    `run` gets the arguments as the model wrote them, and checks them. It fails by raising a `WispError`, whose message
    goes back to the model. A string that it returns is a `TextResult`.
    """

    name: str
    description: str
    parameters: Json
    effect: Effect
    run: Callable[[Json, ToolContext], Awaitable[Result | str]]
    limits: str = ""
    example: str = ""
    shown_parameters: Json | None = None

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(
            self.name, self.description, self.shown_parameters or self.parameters, bool(self.shown_parameters)
        )


def built_in(
    name: str,
    description: str,
    arguments: type[A],
    run: Callable[[A, ToolContext], Awaitable[Result | str]],
    *,
    effect: Effect,
    limits: str,
    example: str,
) -> Tool:
    """A tool whose attrs class gives its schema and its validation. `run` itself clears what it does at the gate.

    Every token of the fixed prompt slows each step, so a model sees only the names and types of the arguments.
    `description` must say the rest.
    """

    async def checked(given: Json, context: ToolContext) -> Result | str:
        try:
            parsed = parse_arguments(given, arguments)
        except Malformed as error:
            return bad_arguments(name, error)
        return await run(parsed, context)

    schema = schema_of(arguments)
    types = {
        name: {key: value for key, value in about.items() if key in ("type", "enum", "items")}
        for name, about in schema["properties"].items()
    }
    shown = {key: value for key, value in (schema | {"properties": types}).items() if value != []}
    return Tool(name, description, schema, effect, checked, limits, example, shown)


def bad_arguments(tool: str, problem: object) -> Failed:
    return Failed(f"bad arguments for {tool}: {problem}")
