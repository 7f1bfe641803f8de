"""The version that `wisp --version` prints."""

import subprocess
from contextlib import suppress
from pathlib import Path

_CHECKOUT = Path(__file__).parents[2]


def full_version(version: str) -> str:
    """Return `version` for an installed copy or a checkout at its tag, and else `X.Y.Z-dev+COMMIT`."""
    if (_CHECKOUT / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            describe = ["git", "-C", str(_CHECKOUT), "log", "-1", "--format=%h%n%D"]
            commit, refs = subprocess.check_output(describe, text=True, stderr=subprocess.DEVNULL).split("\n")[:2]
            if f"tag: v{version}" not in refs.split(", "):
                return f"{version}-dev+{commit}"
    return version
