"""Set the name that `ps` shows for this process."""

from setproctitle import setproctitle

from wisp.base.text import one_line, shorten

_LONGEST_LABEL = 40


def name_process(command: str, label: str | None = None) -> None:
    """Show this process as, say, `wisp mcp (codex)`, so that one wisp can be told from another."""
    if label:
        command += f" ({shorten(one_line(label), _LONGEST_LABEL)})"
    setproctitle(command)
