"""The doctor's check of each coding agent that has wisp in its settings."""

import shutil
import tempfile
from pathlib import Path

import trio

from wisp.base.errors import WispError
from wisp.base.text import decode, shorten
from wisp.config.mcp_settings import McpServer
from wisp.faces.doctor.runner import Installation
from wisp.faces.setup.clients import CLIENTS, Client
from wisp.faces.setup.files import read_settings, value_at
from wisp.faces.setup.plan import Installed, edits_to_complete, installed_in


async def coding_agents(installation: Installation) -> str:
    """Check that each agent has all that `wisp setup` writes, and that the server which it names starts."""
    working, problems = [], []
    for client in CLIENTS.values():
        try:
            if await _check(client, installation.directory):
                working.append(client.title)
        except WispError as error:
            problems.append(f"{client.title}: {error}")
    if problems:
        raise WispError("\n".join(problems))
    if working:
        return f"set up in {', '.join(working)}"
    return f"none is set up; see wisp setup {'|'.join(CLIENTS)}"


async def _check(client: Client, project: Path) -> bool:
    """Return whether wisp is set up in `client`. Raise `WispError` if it is set up wrongly."""
    if not await trio.to_thread.run_sync(_mentions_wisp, client.server_file()):
        return False
    installed = await trio.to_thread.run_sync(installed_in, client)
    if not installed.server:
        return False
    remedy = f"Run: wisp setup {client.name}"
    program = shutil.which(str(installed.server.get("command")))
    if program is None:
        raise WispError(f"it starts {installed.server.get('command')}, which is not there. {remedy}")
    if edits := await trio.to_thread.run_sync(edits_to_complete, client):
        raise WispError(f"wisp's part of {', '.join(str(edit.path) for edit in edits)} is missing or old. {remedy}")
    if client.name == "codex" and installed.has_hook and not await trio.to_thread.run_sync(_trusts_a_hook, client):
        raise WispError(client.hook_advice)
    await _try_server(program, installed, project)
    return True


def _mentions_wisp(path: Path) -> bool:
    """Return whether a settings file names wisp. If it does not, it is not parsed, and its faults are not reported."""
    return path.is_file() and b"wisp" in path.read_bytes()


def _trusts_a_hook(codex: Client) -> bool:
    """Return whether Codex has recorded trust in a hook like wisp's. Only Codex knows if that is still current."""
    records = value_at(read_settings(codex.server_file()), ("hooks", "state")) or {}
    return any("hooks.json:post_tool_use:" in key for key in records)


async def _try_server(program: str, installed: Installed, project: Path) -> None:
    """Start the server as its client would, and have it list its tools."""
    from wisp.tools import server_client  # The SDK takes a second to import.

    server = McpServer(program, tuple(installed.server["args"]), installed.server.get("env") or {}, cwd=str(project))
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "server.log"
        try:
            async with server_client.connect(server.filled_in(project), log) as connection:
                await server_client.list_tools(connection)
        except Exception as error:  # Whatever the SDK raises for what another program did.
            complaint = " ".join(decode(await trio.Path(log).read_bytes()).split()) or repr(error)
            raise WispError(f"its server does not start: {shorten(complaint, 300)}") from None
