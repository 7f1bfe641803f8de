"""`wisp servers`: seeing other MCP servers' tools, and picking those that the model is offered."""

from collections.abc import Mapping
from pathlib import Path

import click

from wisp.audit.events.turns import ConfigChange
from wisp.base.errors import UsageError, did_you_mean
from wisp.base.text import shorten
from wisp.config.edit import store
from wisp.config.home import Home
from wisp.config.mcp_settings import McpServer
from wisp.config.settings import Settings
from wisp.faces.cli.configured import configured
from wisp.faces.cli.event_loop import run
from wisp.faces.cli.group import group_with_default
from wisp.faces.cli.output import print_data, print_note, print_table
from wisp.faces.cli.recording import record
from wisp.models.protocol import ToolSpec
from wisp.tools.mcp_servers import missing, open_servers, picked, tool_name

command = group_with_default("list", "Pick the tools of the MCP servers in config.json's mcpServers block.")

_server_argument = click.argument("name", metavar="SERVER")
_tools_argument = click.argument("tools", metavar="TOOL...", nargs=-1, required=True)


@command.command("list")
def list_servers() -> None:
    """List the servers, with the tools picked from each."""
    home, settings = configured()
    if not (servers := settings.mcp_servers):
        print_note(f"there are none; copy your mcpServers block into {home.config_file}")
        return
    rows = [
        (name, "disabled" if server.disabled else " ".join(server.tools) or f"none; see wisp servers tools {name}")
        for name, server in servers.items()
    ]
    print_table(("SERVER", "OFFERED"), rows)


@command.command("tools")
@_server_argument
def list_tools(name: str) -> None:
    """Start a server and list all its tools."""
    home, settings = configured()
    server, listed = _find(name, home, settings), _listed(name, home, settings)
    rows = [
        (spec.name, "yes" if spec in picked(server, listed) else "no", shorten(" ".join(spec.description.split()), 200))
        for spec in listed
    ]
    print_table(("TOOL", "OFFERED", "WHAT IT DOES"), rows)


@command.command()
@_server_argument
@_tools_argument
def offer(name: str, tools: tuple[str, ...]) -> None:
    """Offer these tools to the model."""
    home, settings = configured()
    server = _find(name, home, settings)
    if (server.command or server.url) and (problem := next(missing(name, tools, _listed(name, home, settings)), None)):
        raise UsageError(problem)
    _pick(name, tuple(dict.fromkeys((*server.tools, *tools))), home, settings)


@command.command()
@_server_argument
@_tools_argument
def withdraw(name: str, tools: tuple[str, ...]) -> None:
    """Stop offering these tools."""
    home, settings = configured()
    offered = _find(name, home, settings).tools
    if "*" in offered and "*" not in tools:
        offered = tuple(spec.name for spec in _listed(name, home, settings))
    for tool in tools:
        if tool not in offered:
            raise UsageError(f"{tool} of {name} is not offered{did_you_mean(tool, offered)}")
    _pick(name, tuple(tool for tool in offered if tool not in tools), home, settings)


def _servers(settings: Settings) -> Mapping[str, McpServer]:
    return settings.mcp_servers or {}


def _find(name: str, home: Home, settings: Settings) -> McpServer:
    if not (server := _servers(settings).get(name)):
        hint = did_you_mean(name, _servers(settings)) or f"; add it to mcpServers in {home.config_file}"
        raise UsageError(f"there is no MCP server {name}{hint}")
    return server


def _listed(name: str, home: Home, settings: Settings) -> tuple[ToolSpec, ...]:
    async def ask() -> tuple[ToolSpec, ...]:
        async with open_servers(_servers(settings), home.servers) as servers:
            if name not in servers.configured:
                raise UsageError(f"the MCP server {name} is disabled in {home.config_file}")
            return await servers.listed(name, Path.cwd(), afresh=True)

    return run(ask)


def _pick(name: str, tools: tuple[str, ...], home: Home, settings: Settings) -> None:
    old = store(home, ("mcpServers", name, "tools"), list(tools))
    record("servers", home, settings, ConfigChange(f"mcpServers.{name}.tools", old, list(tools), "cli", None))
    names = ["every tool"] if "*" in tools else [tool_name(name, tool) for tool in tools]
    print_data(f"the model is offered {', '.join(names) or 'nothing'} from {name}")
