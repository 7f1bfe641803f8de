"""The coding agents that wisp can be set up in: where each keeps its settings, and what wisp needs there."""

import json
import os
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path

from attrs import frozen

from wisp.base.errors import WispError
from wisp.base.resources import resource_text
from wisp.base.wire import Json
from wisp.config.home import Home
from wisp.faces.hook import LONG_OUTPUT
from wisp.faces.setup.files import AtLeast, ClientFile, Default, Entry, Item, OwnFile, SettingsFile, Value

HOOK_MODULE = "wisp.faces.hook"

# A call may wait ten minutes for an approval, download a model, and then run the tests many times.
_CALL_SECONDS = 3600
_START_SECONDS = 60
_HOOK_SECONDS = 30
# Cursor gives up on a call after a minute, and has no setting for it.
_CURSOR_HANDLE_SECONDS = 50

# The subcommands with which an agent could answer for the person, or change what they are asked.
_PERSONS_COMMANDS = ("approvals", "facts", "questions", "config", "setup")
_PERSONS_ONLY = "Only the person runs this wisp command. Ask them to."

# Codex passes a server little more than HOME, PATH and the locale, unless a variable is named.
_PASSED_VARIABLES = (
    *("WISP_HOME", "WISP_OPENAI_API_KEY", "WISP_LLAMACPP_API_KEY", "WISP_LMSTUDIO_API_KEY"),
    *("HF_HOME", "HF_TOKEN", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE"),
    *("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "JAVA_HOME", "GOPATH", "CARGO_HOME", "RUSTUP_HOME"),
)


@frozen
class Launch:
    """How a client starts this wisp. `flags` follow `wisp mcp`, and `home` is `None` for the usual one."""

    program: str
    flags: tuple[str, ...]
    home: Path | None

    def server_entries(self, table: tuple[str, str]) -> list[Entry]:
        """Return the settings that every client needs in order to start the server."""
        entries: list[Entry] = [Value((*table, "command"), self.program), Value((*table, "args"), ["mcp", *self.flags])]
        if self.home:  # The server and the person's terminal meet in this folder.
            entries.append(Value((*table, "env", "WISP_HOME"), str(self.home)))
        return entries

    def hook_command(self, client: str) -> list[str]:
        # The hook runs in the project and outside any sandbox. With -P, Python imports nothing from there.
        command = [sys.executable, "-P", "-m", HOOK_MODULE, client]
        if self.home:
            return ["env", f"WISP_HOME={self.home}", *command]
        return command


@frozen
class Client:
    """A coding agent, and how wisp is set up in it.

    wisp's server is described at `server_table` in `server_file`, and each of `flags` is added to its command if it
    is missing. `files` gives all that set-up writes for the server. `hook_files` gives what it adds for the hook,
    and is `None` if the agent can have no hook.
    """

    name: str
    title: str
    server_file: Callable[[], Path]
    server_table: tuple[str, str]
    files: Callable[[Launch], list[ClientFile]]
    hook_files: Callable[[Launch], list[ClientFile]] | None
    flags: tuple[tuple[str, str], ...] = ()
    hook_advice: str = ""


def own_program() -> str:
    """Return the whole path of this `wisp`, since a client that starts from the desktop may have another PATH."""
    folders = (os.path.dirname(os.path.abspath(sys.argv[0])), sysconfig.get_path("scripts"))
    if program := shutil.which("wisp", path=os.pathsep.join(folders)):
        return program
    raise WispError("the wisp command is not beside this Python; install wisp again")


def unusual_home() -> Path | None:
    """Return the home folder if `WISP_HOME` names it, since the client must then be told of it."""
    return Home.locate().root if os.environ.get("WISP_HOME") else None


def _folder(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or usual).expanduser().absolute()


_JSON_SERVER = ("mcpServers", "wisp")
_CODEX_SERVER = ("mcp_servers", "wisp")


def _claude_state() -> Path:
    return _folder("CLAUDE_CONFIG_DIR", "~") / ".claude.json"


def _claude_folder() -> Path:
    return _folder("CLAUDE_CONFIG_DIR", "~/.claude")


def _claude_files(launch: Launch) -> list[ClientFile]:
    server = (
        *launch.server_entries(_JSON_SERVER),
        AtLeast((*_JSON_SERVER, "timeout"), _CALL_SECONDS * 1000),
        # Otherwise Claude Code does not wait for the server, and hides its tools until the model searches for them.
        Default((*_JSON_SERVER, "alwaysLoad"), True),
    )
    allowed = ["mcp__wisp", "Bash(wisp raw-output *)"]
    denied = [f"Bash({program} {name}*)" for program in ("wisp", "*/wisp") for name in _PERSONS_COMMANDS]
    denied.append(f"Edit(/{launch.home}/**)" if launch.home else "Edit(~/.wisp/**)")
    rules = (
        *(Item(("permissions", "allow"), rule) for rule in allowed),
        *(Item(("permissions", "deny"), rule) for rule in denied),
    )
    return [
        SettingsFile(_claude_state(), server, _JSON_SERVER),
        SettingsFile(_claude_folder() / "settings.json", rules),
    ]


def _claude_hook_files(launch: Launch) -> list[ClientFile]:
    plugin = _claude_folder() / "skills" / "wisp"  # A plugin in this folder is loaded without being installed.
    manifest = {"name": "wisp", "description": "Condenses long output of the Bash tool"}
    constants = f"export const command = {json.dumps(launch.hook_command('claude'))};\n"
    constants += f"export const longOutput = {LONG_OUTPUT};\n"
    # Claude Code keeps the two ends of what it reads of a failed command, and by default reads only the first 30,000
    # characters. A runner's summary comes last.
    reading = Default(("env", "BASH_MAX_OUTPUT_LENGTH"), "150000")
    return [
        OwnFile(plugin / "hooks" / "wisp.js", constants),
        OwnFile(plugin / "hooks" / "register.js", resource_text("claude-code/register.js")),
        OwnFile(plugin / "hooks" / "hooks.json", json.dumps({"modules": ["./register.js"]}) + "\n"),
        OwnFile(plugin / ".claude-plugin" / "plugin.json", json.dumps(manifest) + "\n"),
        SettingsFile(_claude_folder() / "settings.json", (reading,)),
    ]


def _codex_folder() -> Path:
    return _folder("CODEX_HOME", "~/.codex")


def _codex_config() -> Path:
    return _codex_folder() / "config.toml"


def _codex_files(launch: Launch) -> list[ClientFile]:
    server = (
        *launch.server_entries(_CODEX_SERVER),
        # Otherwise Codex waits one second for the server, and starts without its tools.
        Default((*_CODEX_SERVER, "required"), True),
        AtLeast((*_CODEX_SERVER, "startup_timeout_sec"), _START_SECONDS),
        AtLeast((*_CODEX_SERVER, "tool_timeout_sec"), _CALL_SECONDS),
        # wisp asks the person itself. Without this, `codex exec` refuses every call.
        Default((*_CODEX_SERVER, "default_tools_approval_mode"), "approve"),
        *(Item((*_CODEX_SERVER, "env_vars"), name) for name in _PASSED_VARIABLES),
    )
    pattern = json.dumps([sorted({"wisp", launch.program}), _PERSONS_COMMANDS], ensure_ascii=False)
    rule = f'prefix_rule(pattern={pattern}, decision="forbidden", justification="{_PERSONS_ONLY}")\n'
    return [
        SettingsFile(_codex_config(), server, _CODEX_SERVER),
        OwnFile(_codex_folder() / "rules" / "wisp.rules", rule),
    ]


def _codex_hook_files(launch: Launch) -> list[ClientFile]:
    handler = {"type": "command", "command": shlex.join(launch.hook_command("codex")), "timeout": _HOOK_SECONDS}
    hook = Item(("hooks", "PostToolUse"), {"matcher": "^Bash$", "hooks": [handler]}, mark=HOOK_MODULE)
    return [SettingsFile(_codex_folder() / "hooks.json", (hook,))]


def _cursor_servers() -> Path:
    return Path.home() / ".cursor" / "mcp.json"


def _cursor_files(launch: Launch) -> list[ClientFile]:
    # Cursor's editor has no list of denied commands, so a hook denies them. One that exits 1 has no say.
    pattern = f"wisp +({'|'.join(_PERSONS_COMMANDS)})"
    denial: Json = {"permission": "deny", "user_message": _PERSONS_ONLY, "agent_message": _PERSONS_ONLY}
    command = f"grep -Eq {shlex.quote(pattern)} && echo {shlex.quote(json.dumps(denial))}"
    rule = Item(("hooks", "beforeShellExecution"), {"matcher": pattern, "command": command}, mark=_PERSONS_ONLY)
    return [
        SettingsFile(_cursor_servers(), tuple(launch.server_entries(_JSON_SERVER)), _JSON_SERVER),
        SettingsFile(_cursor_servers().with_name("hooks.json"), (rule, Default(("version",), 1))),
    ]


CLIENTS = {
    client.name: client
    for client in (
        Client("claude", "Claude Code", _claude_state, _JSON_SERVER, _claude_files, _claude_hook_files),
        Client(
            "codex",
            "Codex",
            _codex_config,
            _CODEX_SERVER,
            _codex_files,
            _codex_hook_files,
            hook_advice="Codex runs a new hook only once you trust it: start codex, and enter /hooks.",
        ),
        Client(
            "cursor",
            "Cursor",
            _cursor_servers,
            _JSON_SERVER,
            _cursor_files,
            hook_files=None,
            flags=(("--directory", "${workspaceFolder}"), ("--handle-after", str(_CURSOR_HANDLE_SECONDS))),
        ),
    )
}
