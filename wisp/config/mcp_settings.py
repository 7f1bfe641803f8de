"""The `mcpServers` block of the settings. It has the shape that other MCP clients read, with `tools` added."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from attrs import evolve, field, frozen

from wisp.base.errors import WispError
from wisp.base.wire import Json, Malformed, compact, from_json

# Other clients' names for a key.
_SPELLINGS = {"serverUrl": "url", "httpUrl": "url", "transport": "type", "transportType": "type"}

# A bare `$NAME` counts only in capitals and at a word's start, since a password may hold a dollar sign.
_VARIABLE = re.compile(r"\$\{(?P<braced>[^}]*)\}|(?<![\w$])\$(?P<bare>[A-Z_][A-Z0-9_]*)\b")
_NAME_AND_DEFAULT = re.compile(r"(?:env:)?(?P<name>\w+|/)(?::-(?P<default>.*))?")

_SHELLS = frozenset({"sh", "bash", "zsh"})
_PACKAGE_RUNNERS = frozenset({"npx", "npm", "pnpm", "pnpx", "yarn", "bun", "bunx", "uvx", "uv", "pipx", "go", "docker"})
_RUNNERS_OWN_WORDS = frozenset({"run", "exec", "dlx", "tool", "x", "-y", "--yes", "-q", "-i", "--rm"})


@frozen
class McpServer:
    """One server, reached by a `command` or a `url`.

    An entry with neither only picks the `tools` of an editor's server that has the same name.
    """

    command: str | None = None
    args: tuple[str, ...] = ()
    env: Mapping[str, str | int | float | bool] = field(factory=dict, repr=False)
    cwd: str | None = None
    url: str | None = None
    headers: Mapping[str, str] = field(factory=dict, repr=False)
    type: str | None = None
    disabled: bool = False
    tools: tuple[str, ...] = ()
    timeout_seconds: int = 60
    env_file: str | None = None

    def filled_in(self, project: Path) -> Self:
        """Return the server as it is started for `project`, with variables replaced and paths made absolute.

        `tools` is cleared, so that the result depends only on how the server is reached.
        """
        if self.env_file:  # A confined command could write it, and so set NODE_OPTIONS for an unconfined server.
            raise WispError('wisp does not read an envFile; name each variable in env, as "KEY": "${KEY}"')
        known = _variables(project)
        command = self.command and os.path.expanduser(_substitute(self.command, known))
        env = {name: _substitute(_as_text(value), known) for name, value in self.env.items()}
        args = list(self.args)
        is_script = os.path.basename(command or "") in _SHELLS and len(args) == 2 and args[0].endswith("c")
        if is_script:
            # The shell replaces variables itself, so it is given those that its script names.
            env = {name: os.environ[name] for name in re.findall(r"\$\{?(\w+)", args[1]) if name in os.environ} | env
        args = [_substitute(word, known, bare=not is_script) for word in args]
        cwd = None
        if self.cwd:
            cwd = os.path.normpath(project / os.path.expanduser(_substitute(self.cwd, known)))
        else:
            if command and "/" in command:
                command = os.path.abspath(project / command)
            args = _with_project_paths(command or "", args, project)
            env = {name: _absolute_if_dotted(value, project) for name, value in env.items()}
        return evolve(
            self,
            command=command,
            args=tuple(args),
            env=env,
            cwd=cwd,
            url=self.url and _substitute(self.url, known),
            headers={name: _substitute(value, known) for name, value in self.headers.items()},
            tools=(),
        )


def mend_block(block: Json) -> Iterator[str]:
    """Rewrite each server of a block in wisp's own form, in place. Drop a malformed one, and yield a note on it."""
    for name, server in list(block.items()):
        if isinstance(server, dict):
            block[name] = _in_own_form(server)
        try:
            from_json(block[name], McpServer)
        except Malformed as error:
            del block[name]
            yield f"config.json: the MCP server {name} is ignored: {error}"


def _in_own_form(given: Json) -> Json:
    server = {key: value for key, value in given.items() if value is not None}
    for theirs, ours in _SPELLINGS.items():
        if isinstance(server.get(theirs), str):
            server.setdefault(ours, server[theirs])
    if server.get("enabled") is False:
        server["disabled"] = True
    if "httpUrl" not in server and str(server.get("url")).partition("?")[0].rstrip("/").endswith("/sse"):
        server.setdefault("type", "sse")
    if isinstance(server.get("args"), list):
        server["args"] = [_as_text(word) for word in server["args"] if word is not None]
    for key in ("env", "headers"):
        if isinstance(server.get(key), dict):
            server[key] = {name: _as_text(value) for name, value in server[key].items() if value is not None}
    return server


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else compact(value)


def _variables(project: Path) -> dict[str, str]:
    return {
        **os.environ,
        "workspaceFolder": str(project),
        "workspaceFolderBasename": project.name,
        "CLAUDE_PROJECT_DIR": str(project),
        "userHome": str(Path.home()),
        "pathSeparator": "/",
        "/": "/",
    }


def _substitute(text: str, known: Mapping[str, str], *, bare: bool = True) -> str:
    """Replace each `${NAME}` in `text`, and with `bare`, each `$NAME` too."""

    def value_of(variable: re.Match[str]) -> str:
        if variable["bare"] and not bare:
            return variable[0]
        parts = _NAME_AND_DEFAULT.fullmatch(variable["bare"] or variable["braced"])
        if parts is None and not bare and not variable["braced"].startswith("input:"):
            return variable[0]  # It is the shell's own syntax, such as ${NAME%.txt}.
        if parts is None:
            raise WispError(f"only its own client can fill in {variable[0]}; use an environment variable, as ${{NAME}}")
        value = known.get(parts["name"])
        if not value and parts["default"] is not None:
            return parts["default"]
        if value is None:
            raise WispError(f"it needs the environment variable {parts['name']}, which is not set")
        return value

    return _VARIABLE.sub(value_of, text)


def _with_project_paths(command: str, args: list[str], project: Path) -> list[str]:
    """Make each relative path among the arguments absolute, since the server does not start in the project.

    Besides `.` and `./name`, a word such as `data/shop.db` is a path if the project has it. A package's name never is,
    or a confined command could plant a file of that name and have it run.
    """
    first_own = _after_package([os.path.basename(command), *args]) - 1
    anchored = []
    for index, word in enumerate(args):
        flag, value = "", word
        if word.startswith("-") and "=" in word:
            flag, _, value = word.partition("=")
            flag += "="
        looks_like_a_path = bool(re.search(r"[./]", value)) and not value.startswith("-")
        if index >= first_own and looks_like_a_path and os.path.exists(project / value):
            value = os.path.normpath(project / value)
        anchored.append(flag + _absolute_if_dotted(value, project))
    return anchored


def _after_package(words: Sequence[str]) -> int:
    """Find the index of the first word after the package that a runner such as `npx` names, or 0 with no runner."""
    runners = [index for index, word in enumerate(words) if os.path.basename(word) in _PACKAGE_RUNNERS or word == "-m"]
    if not runners:
        return 0
    index = runners[-1] + 1
    while index < len(words) and (words[index] in _RUNNERS_OWN_WORDS or words[index].startswith("-")):
        takes_a_value = words[index] not in _RUNNERS_OWN_WORDS and "=" not in words[index]
        index += 2 if takes_a_value else 1
    return index + 1


def _absolute_if_dotted(word: str, project: Path) -> str:
    """Make `word` an absolute path if it is plainly a relative one, as `.` and `../notes` are."""
    if word in (".", "..") or word.startswith(("./", "../")):
        return os.path.normpath(project / word)
    return word
