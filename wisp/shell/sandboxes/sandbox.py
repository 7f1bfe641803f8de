"""The `Sandbox` protocol, and the shell and the environment with which a line is started in a sandbox."""

import os
import re
from pathlib import Path
from typing import Protocol

from wisp.base.errors import WispError
from wisp.shell.confinement import Confinement
from wisp.shell.process import SHELL, Launch

SANDBOX_VARIABLE = "WISP_SANDBOX"

# wisp's own keys, and what would have bash run more than the line that was rated.
_WITHHELD = re.compile(r"WISP_\w*API_KEY|BASH_ENV|BASH_FUNC_.*|SHELLOPTS|BASHOPTS|POSIXLY_CORRECT")

# Nobody is at the command's terminal, so whatever would wait for a person fails or passes at once.
_UNATTENDED = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "GH_PAGER": "cat",
    "SYSTEMD_PAGER": "cat",
    "AWS_PAGER": "",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "true",
    "GIT_SEQUENCE_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GH_PROMPT_DISABLED": "1",
    "PIP_NO_INPUT": "1",
    "DEBIAN_FRONTEND": "noninteractive",
}

# Each variable's folder within the commands' own cache.
_CACHES = {
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "YARN_GLOBAL_FOLDER": "yarn-berry",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "DENO_DIR": "deno",
    "GOCACHE": "go-build",
    "GOPATH": "go",
    "GOMODCACHE": "go/pkg/mod",
    "CCACHE_DIR": "ccache",
    "CLANG_MODULE_CACHE_PATH": "clang",
}


class Unavailable(WispError):
    """This sandbox cannot confine a command here."""


class Sandbox(Protocol):
    """An operating system's way to confine a command."""

    @property
    def name(self) -> str: ...

    @property
    def denials(self) -> tuple[str, ...]:
        """The system's words for a write that this sandbox refused."""

    @property
    def hides_processes(self) -> bool: ...

    def gaps(self) -> list[str]:
        """List what this sandbox cannot enforce on this machine, in a clause each."""

    def wrap(self, launch: Launch, confinement: Confinement) -> Launch:
        """Return `launch` changed so that it runs confined. This blocks, and may raise `Unavailable`."""


def launch_for(line: str, directory: Path, confinement: Confinement, sandbox: Sandbox | None) -> Launch:
    """Work out how to start `line` in `sandbox`, or in none. This blocks."""
    argv = (*SHELL, line)
    environment = _unattended_environment(directory)
    if sandbox is None:
        return Launch(argv, directory, environment)
    environment |= _cache_variables(confinement.cache)
    environment |= {SANDBOX_VARIABLE: sandbox.name, "TMPDIR": str(confinement.temporary)}
    if confinement.network == "local":
        # A proxy on this machine would be a way off it.
        environment = {name: value for name, value in environment.items() if not name.lower().endswith("_proxy")}
    return sandbox.wrap(Launch(argv, directory, environment), confinement)


def _unattended_environment(directory: Path) -> dict[str, str]:
    """Copy wisp's own environment, changed for a command that nobody can answer."""
    inherited = {name: value for name, value in os.environ.items() if not _WITHHELD.fullmatch(name)}
    # git's housekeeping would detach, be stopped with the command, and leave its lock behind.
    git = f"{inherited.get('GIT_CONFIG_PARAMETERS', '')} 'gc.autoDetach=false'".lstrip()
    return inherited | _UNATTENDED | {"PWD": str(directory), "GIT_CONFIG_PARAMETERS": git}


def _cache_variables(cache: Path) -> dict[str, str]:
    return {"XDG_CACHE_HOME": str(cache)} | {name: f"{cache}/{folder}" for name, folder in _CACHES.items()}
