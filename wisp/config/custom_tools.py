"""The tools that a person defines in `tools.custom`: checking them, and filling in their command lines."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from attrs import field, frozen

RESERVED_NAMES = frozenset(
    "current_date run_command read_file edit_file inspect notify system_info memory models ask".split()  # noqa: SIM905
)
# These came later, so a custom tool that had the name keeps it.
UNRESERVED_NAMES = ("search", "query", "fix", "do_job")

Value = str | bool | int | float

_LONGEST_NAME, _LONGEST_DESCRIPTION = 40, 300
_NAME = re.compile(r"[a-z][a-z0-9_]*")
_PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_]\w*)\}")
_QUOTE_OR_ESCAPE = re.compile(r"""\\.?|['"]""", re.DOTALL)
# Syntax after which the shell reads quotes by other rules, outside any quotes and inside double quotes.
_OTHER_QUOTING = {
    "": re.compile(r"`|<<|\(\(|\$['\[]|\$\{(?!\w+\})|(?<![^\s;&|()<>])#"),
    '"': re.compile(r"`|\$[(\[]|\$\{(?!\w+\})"),
}
_DEFAULT_TYPES = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,)}


@frozen
class CustomArgument:
    """An argument of a custom tool. One with a default is optional."""

    type: Literal["string", "integer", "number", "boolean"]
    description: str = ""
    enum: tuple[str, ...] | None = None
    default: Value | None = None


@frozen
class CustomTool:
    """A command line that the model can call as a tool. `{name}` in it stands for an argument."""

    name: str
    description: str
    command: str
    arguments: Mapping[str, CustomArgument] = field(factory=dict)
    working_directory: str | None = None
    timeout_seconds: int | None = None

    def line(self, values: Mapping[str, Value]) -> str:
        """Fill in each placeholder of the command, quoted so that the shell takes every value as data."""

        def fill(placeholder: re.Match[str]) -> str:
            value, quote = values[placeholder[1]], _open_quote(self.command[: placeholder.start()])
            if not isinstance(value, str):
                return str(value).lower().removesuffix(".0")
            # The template's own quote is closed around the value, and opened again.
            return quote + "'" + value.replace("'", r"'\''") + "'" + quote

        return _PLACEHOLDER.sub(fill, self.command)


def problems(tools: Sequence[CustomTool]) -> Iterator[str]:
    """Yield a message for each thing that is wrong with the tools."""
    for index, tool in enumerate(tools):
        found = [*_tool_problems(tool, tools[:index]), *_command_problems(tool)]
        for name, argument in tool.arguments.items():
            found += [f"the argument {name} {problem}" for problem in _argument_problems(name, argument)]
        yield from (f"tools.custom[{index}] ({tool.name}): {problem}" for problem in found)


def _tool_problems(tool: CustomTool, earlier: Sequence[CustomTool]) -> Iterator[str]:
    if not _NAME.fullmatch(tool.name) or len(tool.name) > _LONGEST_NAME:
        yield f"the name must be snake_case, of at most {_LONGEST_NAME} characters"
    if tool.name in RESERVED_NAMES or any(other.name == tool.name for other in earlier):
        yield "another tool has that name"
    if not tool.description.strip() or len(tool.description) > _LONGEST_DESCRIPTION:
        yield f"the description must have 1 to {_LONGEST_DESCRIPTION} characters"
    if tool.timeout_seconds is not None and tool.timeout_seconds < 1:
        yield "timeoutSeconds must be at least 1"


def _command_problems(tool: CustomTool) -> Iterator[str]:
    if not tool.command.strip():
        yield "the command is empty"
    used = list(_PLACEHOLDER.finditer(tool.command))
    for name in tool.arguments.keys() - {placeholder[1] for placeholder in used}:
        yield f"the command never uses {{{name}}}"
    for placeholder in used:
        name, before = placeholder[1], tool.command[: placeholder.start()]
        if name not in tool.arguments:
            yield f"the command uses {{{name}}}, which is not in arguments (for plain braces, write {{ {name} }})"
        elif tool.arguments[name].type == "string" and not _can_quote_after(before):
            yield f'{{{name}}} cannot be quoted safely there; start with {name}={{{name}}}; and use "${name}"'


def _argument_problems(name: str, argument: CustomArgument) -> Iterator[str]:
    if not _NAME.fullmatch(name):
        yield "must have a snake_case name"
    if argument.enum is not None and (argument.type != "string" or not argument.enum):
        yield "may have an enum only if it is a string, and not an empty one"
    if argument.default is not None and type(argument.default) not in _DEFAULT_TYPES[argument.type]:
        yield f"has a default that is not of type {argument.type}"
    elif argument.enum and argument.default not in (None, *argument.enum):
        yield "has a default that is not in its enum"


def _open_quote(text: str) -> str:
    """Return the quote mark that is open at the end of `text`, or "" if none is."""
    quote, position = "", 0
    while found := _QUOTE_OR_ESCAPE.search(text, position):
        # Within single quotes, a backslash does not escape the next character.
        position = found.start() + 1 if quote == "'" else found.end()
        if found[0] == quote:
            quote = ""
        elif not quote and found[0] in "'\"":
            quote = found[0]
    return quote


def _can_quote_after(text: str) -> bool:
    """Say whether `_open_quote` is sure to be right about `text`."""
    if text.endswith("\\"):
        return False
    for quote, pattern in _OTHER_QUOTING.items():
        if any(_open_quote(text[: found.start()]) == quote for found in pattern.finditer(text)):
            return False
    return True
