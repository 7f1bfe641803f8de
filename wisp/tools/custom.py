"""A person's own tools: a command line from the config, filled in and run as `run_command` would run it."""

from typing import Any, Literal

import attrs

from wisp.base.arguments import argument
from wisp.config.custom_tools import CustomArgument, CustomTool
from wisp.journal.results import Result
from wisp.shell.shell import Command
from wisp.tools.run_command import run_line
from wisp.tools.tool import Tool, ToolContext, built_in

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}


def custom_tool(custom: CustomTool) -> Tool:
    """Make a tool from its declaration in `tools.custom`."""
    # The fields are numbered, since an argument may have a name that Python keeps for itself, such as `from`.
    fields = {f"value{index}": _field(*named) for index, named in enumerate(custom.arguments.items())}

    async def run(arguments: attrs.AttrsInstance, context: ToolContext) -> Result:
        line = custom.line(dict(zip(custom.arguments, attrs.astuple(arguments), strict=True)))
        return await run_line(Command(line, custom.working_directory, custom.timeout_seconds), context)

    required = [name for name, declared in custom.arguments.items() if declared.default is None]
    tool = built_in(
        custom.name,
        custom.description,
        attrs.make_class("Arguments", fields, frozen=True, kw_only=True),
        run,
        effect="execute",
        limits=f"Runs `{custom.command}`, as run_command would.",
        example=f"Use {custom.name}{''.join(f', with {name} …' for name in required)}, and report its output.",
    )
    return attrs.evolve(tool, shown_parameters=None)  # The person described each argument for the model.


def _field(name: str, declared: CustomArgument) -> Any:
    default = attrs.NOTHING if declared.default is None else declared.default
    field = argument(declared.description, default, key=name)
    field.type = Literal[declared.enum] if declared.enum else _TYPES[declared.type]
    return field
