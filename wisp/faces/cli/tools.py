"""`wisp tools` lists the tools that a model can be given."""

from pathlib import Path

import click

from wisp.base.wire import pretty
from wisp.config.home import Home
from wisp.config.settings import Settings
from wisp.faces.cli.event_loop import run
from wisp.faces.cli.output import print_data, print_note, print_table
from wisp.faces.cli.sessionless import load_settings
from wisp.session.toolset import available
from wisp.tools import catalogue
from wisp.tools.tool import Tool


@click.command()
@click.option("--json", "form", flag_value="json", help="With schemas, limits and example prompts.")
@click.option("--markdown", "form", flag_value="markdown", help="The same as Markdown, with advice on prompting.")
def command(form: str | None) -> None:
    """List the tools that the model can be given."""
    home, settings = load_settings()
    tools = available(settings)
    if settings.mcp_servers:
        tools += _from_servers(home, settings)
    if form == "json":
        print_data(pretty(catalogue.as_json(tools)))
    elif form == "markdown":
        print_data(catalogue.as_markdown(tools), end="")
    else:
        print_table(("TOOL", "WHAT IT DOES"), [(tool.name, tool.description) for tool in tools])


def _from_servers(home: Home, settings: Settings) -> tuple[Tool, ...]:
    """Return the tools that were picked from other MCP servers, starting those servers if need be."""
    from wisp.tools.mcp_servers import open_servers  # Most people have no MCP servers, and need not import it.

    async def offered() -> tuple[list[Tool], list[str]]:
        async with open_servers(settings.mcp_servers or {}, home.servers) as servers:
            return await servers.offered(Path.cwd(), {tool.name for tool in available(settings)}, may_start=True)

    tools, notes = run(offered)
    for note in notes:
        print_note(note)
    return tuple(tools)
