"""`wisp-tui` is chat's front end for a terminal. It is a process of its own, which starts `wisp chat --json`.

This module only finds the program. `wisp chat` imports it first of all, so it must stay quick to import.
"""

import os
import shutil
import sys
import sysconfig

CLIENT_VARIABLE = "WISP_CHAT_CLIENT"  # Labels the chat's process in `ps`.
NOT_FOR_THE_TUI = frozenset({"-h", "--help", "--list", "--plain", "--json"})


def on_a_terminal() -> bool:
    """Return whether stdin, stdout and stderr are all a terminal that can move its cursor."""
    return all(os.isatty(descriptor) for descriptor in (0, 1, 2)) and os.environ.get("TERM") != "dumb"


def hand_over(flags: list[str]) -> None:
    """Replace this process with `wisp-tui`. Return instead if the flags of `wisp chat` or the terminal rule it out."""
    if not on_a_terminal() or NOT_FOR_THE_TUI.intersection(flags):
        return
    if tui := find_tui():
        os.execv(tui, [tui, *flags])


def find_tui() -> str | None:
    """Find the `wisp-tui` that was installed with this wisp. One from the `PATH` might be of another version."""
    folders = (os.path.dirname(os.path.realpath(sys.argv[0])), sysconfig.get_path("scripts"))
    return shutil.which("wisp-tui", path=os.pathsep.join(folders))
