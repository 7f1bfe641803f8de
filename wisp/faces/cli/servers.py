"""`wisp servers` lists the tools of other MCP servers, and picks those that the model is offered."""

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
from wisp.faces.cli.event_loop import run
from wisp.faces.cli.group import group_with_default
from wisp.faces.cli.output import print_data, print_note, print_table
from wisp.faces.cli.sessionless import load_settings, record_events
from wisp.models.protocol import ToolSpec
from wisp.tools.mcp_servers import missing, open_servers, picked, tool_name

command = group_with_default("list", "Pick the tools of the MCP servers in config.json's mcpServers block.")

_LONGEST_DESCRIPTION = 200

_server_argument = click.argument("name", metavar="SERVER")
_tools_argument = click.argument("tools", metavar="TOOL...", nargs=-1, required=True)


@command.command("list")
def list_servers() -> None:
    """List the servers, with the tools picked from each."""
    home, settings = load_settings()
    if not settings.mcp_servers:
        print_note(f"there are none; copy your mcpServers block into {home.config_file}")
        return
    rows = [(name, _what_is_offered(name, server)) for name, server in settings.mcp_servers.items()]
    print_table(("SERVER", "OFFERED"), rows)


def _what_is_offered(name: str, server: McpServer) -> str:
    if server.disabled:
        return "disabled"
    return " ".join(server.tools) or f"none; see wisp servers tools {name}"


@command.command("tools")
@_server_argument
def list_tools(name: str) -> None:
    """Start a server and list all its tools."""
    home, settings = load_settings()
    server = _find(name, home, settings)
    listed = _ask_for_tools(name, home, settings)
    rows = []
    for spec in listed:
        is_offered = "yes" if spec in picked(server, listed) else "no"
        description = shorten(" ".join(spec.description.split()), _LONGEST_DESCRIPTION)
        rows.append((spec.name, is_offered, description))
    print_table(("TOOL", "OFFERED", "WHAT IT DOES"), rows)


@command.command()
@_server_argument
@_tools_argument
def offer(name: str, tools: tuple[str, ...]) -> None:
    """Offer these tools to the model."""
    home, settings = load_settings()
    server = _find(name, home, settings)
    if server.command or server.url:  # With neither, an editor supplies the server, and it cannot be asked now.
        problems = list(missing(name, tools, _ask_for_tools(name, home, settings)))
        if problems:
            raise UsageError(problems[0])
    _store_offered(name, tuple(dict.fromkeys((*server.tools, *tools))), home, settings)


@command.command()
@_server_argument
@_tools_argument
def withdraw(name: str, tools: tuple[str, ...]) -> None:
    """Stop offering these tools."""
    home, settings = load_settings()
    offered = _find(name, home, settings).tools
    if "*" in offered and "*" not in tools:
        offered = tuple(spec.name for spec in _ask_for_tools(name, home, settings))
    for tool in tools:
        if tool not in offered:
            raise UsageError(f"{tool} of {name} is not offered{did_you_mean(tool, offered)}")
    _store_offered(name, tuple(tool for tool in offered if tool not in tools), home, settings)


def _servers(settings: Settings) -> Mapping[str, McpServer]:
    return settings.mcp_servers or {}


def _find(name: str, home: Home, settings: Settings) -> McpServer:
    server = _servers(settings).get(name)
    if server is None:
        hint = did_you_mean(name, _servers(settings)) or f"; add it to mcpServers in {home.config_file}"
        raise UsageError(f"there is no MCP server {name}{hint}")
    return server


def _ask_for_tools(name: str, home: Home, settings: Settings) -> tuple[ToolSpec, ...]:
    """Start a server, and return all the tools that it lists."""

    async def ask() -> tuple[ToolSpec, ...]:
        async with open_servers(_servers(settings), home.servers) as servers:
            if name not in servers.configured:
                raise UsageError(f"the MCP server {name} is disabled in {home.config_file}")
            return await servers.listed(name, Path.cwd(), afresh=True)

    return run(ask)


def _store_offered(name: str, tools: tuple[str, ...], home: Home, settings: Settings) -> None:
    """Store `tools` as those to offer from a server. The change is audited and printed."""
    old = store(home, ("mcpServers", name, "tools"), list(tools))
    record_events("servers", home, settings, ConfigChange(f"mcpServers.{name}.tools", old, list(tools), "cli", None))
    names = ["every tool"] if "*" in tools else [tool_name(name, tool) for tool in tools]
    print_data(f"the model is offered {', '.join(names) or 'nothing'} from {name}")
