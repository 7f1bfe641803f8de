"""How an MCP tool is declared, and what it returns."""

from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

import attrs
import mcp_types
from attrs import frozen

from wisp.base.arguments import parse_arguments, schema_of
from wisp.base.errors import WispError, nearest, sentence
from wisp.base.wire import Json, Malformed, key_of
from wisp.faces.mcp.calls import Caller
from wisp.faces.mcp.served import Served

A = TypeVar("A", bound=attrs.AttrsInstance)

_LONGEST_NAME = 64
_TYPO_LIKENESS = 0.85  # How like an argument's name an unknown one must be, from 0 to 1, to count as a typo of it.


class BadArguments(WispError):
    """A call's arguments were found to be wrong before any work began."""


@frozen
class Result:
    """What a tool returns. Some clients show only `text` and some only `structured`, so each must say it all."""

    text: str
    structured: Json | None = None
    is_error: bool = False

    def for_the_client(self) -> mcp_types.CallToolResult:
        content = mcp_types.TextContent(text=self.text)
        return mcp_types.CallToolResult(content=[content], structured_content=self.structured, is_error=self.is_error)


@frozen
class McpTool(Generic[A]):
    """A tool that the server offers. Its `arguments` class gives both its JSON Schema and its validation.

    A tool that is `on_a_thread` must call `caller.admit` itself, once its place among that thread's calls is fixed.
    The last three fields are the protocol's hints, and default to what is true of a tool that can run a command.
    """

    name: str
    title: str
    description: str
    arguments: type[A]
    run: Callable[[A, Served, Caller], Awaitable[Result]]
    on_a_thread: bool = False
    destructive: bool = True
    idempotent: bool = False
    open_world: bool = True

    @property
    def listed(self) -> mcp_types.Tool:
        """The tool as `tools/list` describes it."""
        annotations = mcp_types.ToolAnnotations(
            title=self.title,
            read_only_hint=False,
            destructive_hint=self.destructive,
            idempotent_hint=self.idempotent,
            open_world_hint=self.open_world,
        )
        schema = schema_of(self.arguments)
        return mcp_types.Tool(
            name=self.name, description=self.description, input_schema=schema, annotations=annotations
        )

    def parse(self, given: dict[str, Any]) -> A:
        """Check a call's arguments, and raise `BadArguments` if they are wrong.

        An unknown argument is ignored, unless it looks like a known one. To ignore `threadId`, for example, would
        silently open a new thread.
        """
        known = [key_of(field) for field in attrs.fields(self.arguments)]
        for unknown in given.keys() - known:
            name = unknown[:_LONGEST_NAME]
            if meant := nearest(name, known, cutoff=_TYPO_LIKENESS):
                raise BadArguments(f"there is no argument {name}; did you mean {meant}?")
        try:
            return parse_arguments(given, self.arguments, strict=True)
        except Malformed as error:
            raise BadArguments(str(error)) from None

    def refusal(self, problem: BadArguments) -> Result:
        """Report bad arguments as a result, since a protocol error would not reach the calling model."""
        schema = schema_of(self.arguments)
        names = [f"{name} (required)" if name in schema["required"] else name for name in schema["properties"]]
        remedy = f"Nothing was done. Correct it and call again; {self.name} takes {', '.join(names)}."
        return Result(f"bad arguments: {sentence(problem)} {remedy}", is_error=True)
