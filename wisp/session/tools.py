"""The list of tools, and choosing from it."""

from collections.abc import Sequence

from wisp.base.errors import UsageError, did_you_mean
from wisp.config.settings import Settings
from wisp.jobs.tool import DO_JOB
from wisp.tools.custom import custom_tool
from wisp.tools.inspect import INSPECT
from wisp.tools.optional_tools import MEMORY, MODELS
from wisp.tools.person_tools import ASK, NOTIFY
from wisp.tools.project_tools import EDIT_FILE, FIX, QUERY, SEARCH
from wisp.tools.read_file import READ_FILE
from wisp.tools.run_command import RUN_COMMAND
from wisp.tools.system_info import CURRENT_DATE, SYSTEM_INFO
from wisp.tools.tool import Tool

BUILT_IN: tuple[Tool, ...] = (
    SEARCH,
    QUERY,
    READ_FILE,
    EDIT_FILE,
    FIX,
    DO_JOB,
    RUN_COMMAND,
    CURRENT_DATE,
    SYSTEM_INFO,
    NOTIFY,
    INSPECT,
    MEMORY,
    MODELS,
    ASK,
)


def available(settings: Settings) -> tuple[Tool, ...]:
    """A custom tool takes the place of a built-in one whose name is not reserved."""
    tools = {tool.name: tool for tool in (*BUILT_IN, *map(custom_tool, settings.tools.custom))}
    return tuple(tool for tool in tools.values() if tool.name not in settings.tools.disabled)


def select(names: Sequence[str] | None, settings: Settings, own: Sequence[Tool] = ()) -> tuple[Tool, ...]:
    """The tools named, or with `None` the default set, which includes the caller's `own`."""
    tools = {tool.name: tool for tool in available(settings)}
    for tool in own:
        if tool.name in tools or any(tool.name == each.name for each in BUILT_IN):
            raise UsageError(f"there is already a tool {tool.name}; give yours another name")
        tools[tool.name] = tool
    for name in names or ():
        if name in settings.tools.disabled:
            raise UsageError(f"the tool {name} is turned off by the setting tools.disabled")
        if name not in tools:
            raise UsageError(f"unknown tool {name}{did_you_mean(name, tools) or '; wisp tools lists them'}")
    switches = {MEMORY.name: settings.context.memory, MODELS.name: settings.tools.models, ASK.name: settings.tools.ask}
    # Turning off reading, editing or commands turns off the tools that do those too.
    for tool, uses in ((SEARCH, [READ_FILE]), (QUERY, [READ_FILE]), (FIX, [EDIT_FILE, RUN_COMMAND])):
        switches[tool.name] = tools.get(tool.name) is not tool or all(each.name in tools for each in uses)
    by_default = [name for name in tools if switches.get(name, True)]
    return tuple(tools[name] for name in dict.fromkeys(by_default if names is None else names))
