"""What wisp knows of particular MCP clients, as seen in Claude Code 2.1.358 and Codex 0.177.4."""

import os
from contextlib import suppress

from attrs import frozen

_CLAUDE_CODE = "claude-code"
_CODEX = "codex-mcp-client"

_USUAL_TERMINAL = os.terminal_size((80, 24))


@frozen
class DialogRoom:
    """How much of a dialog's message a person can see. With no `columns`, the client fits long lines in itself."""

    lines: int
    columns: int | None = None


def wants_text_only(client: str | None) -> bool:
    """Return whether to send this client a result as text alone.

    If a result has a structured part, these clients give their model that in place of the text, which is far shorter.
    """
    return client in (_CLAUDE_CODE, _CODEX)


def dialog_room(client: str | None) -> DialogRoom:
    """Return how much the client's dialog shows. Neither of the known clients has a way to scroll to the rest."""
    if client == _CLAUDE_CODE:
        return DialogRoom(lines=3, columns=_terminal_size().columns - 6)
    if client == _CODEX:
        size = _terminal_size()
        return DialogRoom(lines=size.lines - 12, columns=size.columns - 4)
    return DialogRoom(lines=200)


def _terminal_size() -> os.terminal_size:
    """Return the size of the client's terminal, which a server that it started shares."""
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        size = os.get_terminal_size(terminal.fileno())
        if size.columns and size.lines:
            return size
    return _USUAL_TERMINAL
