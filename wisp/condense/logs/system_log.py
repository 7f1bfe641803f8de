"""Reads the system's own log: the journal on Linux, and the unified log on macOS."""

import json
import re
from datetime import datetime

from attrs import frozen

from wisp.base.text import decode, without_colour
from wisp.base.wire import Json, Malformed

_SECONDS = {"s": 1, "m": 60, "h": 3600}
_PRIORITIES = ("EMERG", "ALERT", "CRIT", "ERROR", "WARN", "NOTICE", "INFO", "DEBUG")
_JOURNAL_FIELDS = "MESSAGE,PRIORITY,SYSLOG_IDENTIFIER,_COMM,_PID"


@frozen
class SystemLogQuery:
    """A query for the `last` stretch of the system log, of one `process` or of a `subsystem` by its prefix."""

    last: str
    process: str | None
    subsystem: str | None

    @property
    def seconds(self) -> int:
        match = re.fullmatch(r"(\d{1,6})([smh])", self.last.strip().lower(), re.ASCII)
        seconds = int(match[1]) * _SECONDS[match[2]] if match else 0
        if not 0 < seconds <= 24 * 3600:
            raise Malformed("last must be a number and s, m or h, such as 10m, and at most 24h")
        return seconds

    def journal_command(self) -> tuple[str, ...]:
        """Write the command for Linux. It matches names by exact case, so `journal_lines` picks the process."""
        unit = (f"--unit={self.subsystem}*",) if self.subsystem else ()
        output = ("--no-pager", "--output=json", f"--output-fields={_JOURNAL_FIELDS}")
        return "journalctl", f"--since=-{self.seconds}s", *output, *unit

    def unified_log_command(self) -> tuple[str, ...]:
        tests = {"process ==[c]": self.process, "subsystem BEGINSWITH": self.subsystem}
        predicate = " AND ".join(f"{test} {json.dumps(value)}" for test, value in tests.items() if value)
        chosen = ("--predicate", predicate) if predicate else ()
        return "/usr/bin/log", "show", "--last", f"{self.seconds}s", "--style", "compact", *chosen

    def journal_lines(self, output: str) -> str:
        """Write a line for each entry of the process. What `journalctl` itself says, as of rights, stays."""
        return "".join(f"{line}\n" for line in map(self._journal_line, output.split("\n")) if line)

    def _journal_line(self, line: str) -> str:
        try:
            entry: Json = json.loads(line)
            time = datetime.fromtimestamp(int(entry["__REALTIME_TIMESTAMP"]) / 1e6).isoformat(timespec="seconds")
        except (ValueError, KeyError, TypeError):
            return line
        names = [str(entry[key]) for key in ("SYSLOG_IDENTIFIER", "_COMM") if entry.get(key)] or ["unknown"]
        if self.process and self.process.casefold() not in map(str.casefold, names):
            return ""
        level = dict(zip("01234567", _PRIORITIES, strict=True)).get(str(entry.get("PRIORITY")), "INFO")
        message = entry.get("MESSAGE") or ""
        if isinstance(message, list) and all(isinstance(byte, int) for byte in message):
            # The journal's form for a text that holds control characters.
            message = without_colour(decode(bytes(message)))
        return f"{time} {level} {names[0]}[{entry.get('_PID', 0)}]: {message}"
