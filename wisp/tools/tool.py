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

_MOST_RULES = 10


@frozen
class Workplace:
    """What one thread acts on the machine with: its folder, settings, gate, shell and models."""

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
    """What a tool is given for one call.

    A result is cut to `budget` bytes for the model. `record` is the conversation so far, and `tools` names its tools.
    `post_notice` leaves a note for the next turn. Only a thread with the `ask` tool has `inquiries`.

    `repair` looks for a change that makes a failing check pass. It is given the check, a failed run of it, and the run
    whose tests a pass must include. It is passed in because it is a job's work, and no tool may import a job.

    If a job makes the call, `words` are the part of the request that it is for. `instructions` are the person's
    standing ones, for a question that writes prose or code.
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

    async def standing_instructions(self) -> str:
        """Return `instructions`, and then the preferences and decisions that the person has made facts of."""
        facts = [topic.winner for topic in (await self.facts.books()).standings.values()]
        rules = [
            f"{fact.label}: {fact.value}"
            for fact in facts
            if fact.identity.subject in ("preference", "decision") and fact.source in ("person", "caller")
        ]
        return "\n".join([self.instructions, *rules[-_MOST_RULES:]]).strip()

    async def ask(
        self,
        system: str,
        question: str,
        *,
        examples: Sequence[tuple[str, str]] = (),
        max_tokens: int = 1024,
        stop: str | None = None,
    ) -> str:
        """Put a narrow question to the thread's model, which sees nothing of the conversation. Raise `ModelError`."""
        shown: list[Message] = []
        for asked, answered in examples:
            shown += [User(asked), Assistant(answered)]
        messages = (*shown, User(question))
        request = ModelRequest(
            system, messages, think=False, max_tokens=max_tokens, temperature=0, examples=len(shown), stop=stop
        )
        completion = await self.model.generate(request)
        if completion.truncated:
            raise ReplyTooLong(f"the model wrote {max_tokens} tokens and did not finish; ask for less at once")
        return completion.text


@frozen
class Tool:
    """Something that a model can call: a name, a JSON Schema of its arguments, an effect and a function.

    `run` gets the arguments as the model wrote them, and checks them. It fails by raising a `WispError`, whose message
    goes back to the model. A string that it returns becomes a `TextResult`.

    The model sees `description`, and `shown_parameters` if there are any. `limits` and `example` are for `wisp tools`.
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
        """The tool as a model sees it."""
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
    """Make a tool whose attrs class gives its schema and its validation. `run` must itself ask the gate.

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
    return Tool(name, description, schema, effect, checked, limits, example, _only_types(schema))


def _only_types(schema: Json) -> Json:
    """Strip a schema of its descriptions and limits."""
    properties = {}
    for name, about in schema["properties"].items():
        properties[name] = {key: value for key, value in about.items() if key in ("type", "enum", "items")}
    stripped = schema | {"properties": properties}
    if not stripped["required"]:
        del stripped["required"]
    return stripped


def bad_arguments(tool: str, problem: object) -> Failed:
    """Make the result of a call whose arguments are wrong."""
    return Failed(f"bad arguments for {tool}: {problem}")
