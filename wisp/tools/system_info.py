"""The tools `current_date` and `system_info`."""

import os
from contextlib import suppress
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

import trio
from attrs import frozen

from wisp.base.arguments import argument
from wisp.base.errors import WispError
from wisp.base.filesystem import real_path
from wisp.journal.results import Result
from wisp.tools.tool import ToolContext, built_in

_LEAST_SECONDS = 30

Topic = Literal["ports", "freeSpace", "folderSizes", "processes", "memory", "process", "battery", "system", "network"]


@frozen
class _DateArguments:
    time_zone: str | None = argument("An IANA zone such as Asia/Tokyo. Default: local.", None)


async def _tell_date(arguments: _DateArguments, _: ToolContext) -> str:
    for name in filter(None, (arguments.time_zone, _local_zone())):
        with suppress(KeyError, ValueError, OSError):
            return _describe(datetime.now(ZoneInfo(name)), name)
    local = datetime.now().astimezone()
    return _describe(local, local.tzname())


def _local_zone() -> str:
    return os.environ.get("TZ") or os.path.realpath("/etc/localtime").partition("zoneinfo/")[2]


def _describe(moment: datetime, zone: str | None) -> str:
    return f"{moment.isoformat(timespec='seconds')} ({zone})"


CURRENT_DATE = built_in(
    "current_date",
    "Get the date and time.",
    _DateArguments,
    _tell_date,
    effect="read",
    limits="An unknown zone gives local time; the result names the zone used.",
    example="Use current_date with timeZone Europe/Lisbon and tell me the time there.",
)


@frozen
class _InfoArguments:
    topic: Topic = argument("What to report.")
    process: str = argument("For process: a name or pid. Else empty.", most=200)
    port: int | None = argument("For ports: only this one.", None, least=1, most=65535)
    path: str | None = argument("For folderSizes. Default: home.", None)


async def _run(arguments: _InfoArguments, context: ToolContext) -> Result | str:
    seconds = max(_LEAST_SECONDS, context.place.settings.command_timeout_seconds)
    with trio.move_on_after(seconds):
        # A dead network volume can block a probe for ever, so its thread is not waited for.
        return await trio.to_thread.run_sync(_report, arguments, context, abandon_on_cancel=True)
    raise WispError(f"the system gave no answer about {arguments.topic} in {seconds} seconds")


def _report(arguments: _InfoArguments, context: ToolContext) -> Result | str:
    from wisp.tools import machine  # psutil is loaded only when it is needed.

    match arguments.topic:
        case "ports":
            return machine.ports(arguments.port)
        case "processes":
            return machine.busiest()
        case "memory":
            return machine.memory()
        case "process":
            return machine.matching(arguments.process.strip())
        case "freeSpace":
            return machine.free_space()
        case "folderSizes":
            return machine.folder_sizes(real_path(arguments.path or "~", context.place.directory))
        case "battery":
            return machine.battery()
        case "system":
            return machine.system()
        case "network":
            return machine.network()


SYSTEM_INFO = built_in(
    "system_info",
    "Report on this computer. process may be empty.",
    _InfoArguments,
    _run,
    effect="read",
    limits="Reads only. A table has at most 15 rows, and only your own processes are shown.",
    example="Use system_info with topic ports and port 8080, and tell me what is listening there.",
)
