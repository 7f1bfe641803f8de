"""The list of wisp's tools, and the choice of those that a thread gets."""

from collections.abc import Mapping, Sequence

from wisp.base.errors import UsageError, did_you_mean
from wisp.config.settings import Settings
from wisp.jobs.do_job import DO_JOB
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


# A tool that does the work of others is off by default when one of them is turned off.
_DOES_THE_WORK_OF = ((SEARCH, (READ_FILE,)), (QUERY, (READ_FILE,)), (FIX, (EDIT_FILE, RUN_COMMAND)))


def available(settings: Settings) -> tuple[Tool, ...]:
    """Return the built-in and custom tools that are not turned off. A custom tool may replace a built-in one."""
    tools = {tool.name: tool for tool in (*BUILT_IN, *map(custom_tool, settings.tools.custom))}
    return tuple(tool for tool in tools.values() if tool.name not in settings.tools.disabled)


def select(names: Sequence[str] | None, settings: Settings, own: Sequence[Tool] = ()) -> tuple[Tool, ...]:
    """Return the tools of these names, or with `None` the default set, which includes the caller's `own`."""
    tools = {tool.name: tool for tool in available(settings)}
    for tool in own:
        if tool.name in tools or any(tool.name == built_in.name for built_in in BUILT_IN):
            raise UsageError(f"there is already a tool {tool.name}; give yours another name")
        tools[tool.name] = tool
    if names is None:
        return tuple(tool for tool in tools.values() if _is_on_by_default(tool, tools, settings))
    for name in names:
        if name in settings.tools.disabled:
            raise UsageError(f"the tool {name} is turned off by the setting tools.disabled")
        if name not in tools:
            raise UsageError(f"unknown tool {name}{did_you_mean(name, tools) or '; wisp tools lists them'}")
    return tuple(tools[name] for name in dict.fromkeys(names))


def _is_on_by_default(tool: Tool, tools: Mapping[str, Tool], settings: Settings) -> bool:
    for built_in, others in _DOES_THE_WORK_OF:
        if tool is built_in:
            return all(other.name in tools for other in others)
    switches = {MEMORY.name: settings.context.memory, MODELS.name: settings.tools.models, ASK.name: settings.tools.ask}
    return switches.get(tool.name, True)
