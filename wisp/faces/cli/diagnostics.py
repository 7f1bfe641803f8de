"""Print wisp's own diagnostics when `WISP_LOG` is set. They go to stderr, and are separate from the audit log."""

import logging
import platform

from wisp import __version__
from wisp.base.text import visible

_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "error": logging.ERROR}


class _EscapingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return visible(super().format(record))


def copy_to_stderr(level: str) -> None:
    """Send the log records of `level` and above to stderr, with control characters escaped."""
    handler = logging.StreamHandler()
    handler.setFormatter(_EscapingFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    for name in ("wisp", "actors"):
        logging.getLogger(name).addHandler(handler)
        logging.getLogger(name).setLevel(_LEVELS.get(level.casefold(), logging.INFO))
    if level.casefold() not in _LEVELS:
        logging.getLogger("wisp").error("WISP_LOG must be one of %s; using info", ", ".join(_LEVELS))
    logging.getLogger("wisp").info("%s, Python %s, %s", __version__, platform.python_version(), platform.platform())
