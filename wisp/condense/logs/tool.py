"""The `condense_log` tool, and the system's own log: the journal on Linux, and the unified log on macOS."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain

from attrs import frozen

from wisp.base.arguments import argument
from wisp.base.text import decode, encode, without_colour
from wisp.base.wire import Json, Malformed
from wisp.condense.condenser import Call, Condenser, Origin, Sourced, SystemProgram
from wisp.condense.condenser_report import Report
from wisp.condense.input import MIB, Block, Input
from wisp.condense.logs.crash import read_crash
from wisp.condense.logs.digest import MOST_GROUPS, digest_log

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


_PART = 2 * MIB
_HAS_JOURNAL = sys.platform != "darwin"


@frozen(kw_only=True)
class LogArguments(Sourced):
    last: str | None = argument("Read this much of the system log, in place of a source: 90s, 10m, up to 24h.", None)
    process: str | None = argument("With last: only this process, in any letter case.", None, least=1)
    subsystem: str | None = argument("With last: only subsystems or systemd units that start so.", None, least=1)
    max_groups: int = argument(
        "The most groups to return. Default: 30, within 10 KiB.", MOST_GROUPS, key="max_groups", least=1
    )

    def __attrs_post_init__(self) -> None:
        if self.last is None and (self.process or self.subsystem):
            raise Malformed("process and subsystem go with last")

    @property
    def window(self) -> SystemLogQuery | None:
        return None if self.last is None else SystemLogQuery(self.last, self.process, self.subsystem)

    def origins(self) -> tuple[Origin, ...]:
        if sum(source is not None for source in (self.command, self.path, self.last)) != 1:
            raise Malformed("give exactly one of command, path and last")
        if window := self.window:
            return (SystemProgram(window.journal_command() if _HAS_JOURNAL else window.unified_log_command()),)
        return super().origins()


def condense_log(given: Input, arguments: LogArguments) -> Report:
    blocks = given.blocks(_PART)
    first = next(blocks, Block(b""))
    if crash := read_crash(first.text):
        return crash
    parts: Iterable[tuple[str, int]] = ((block.text, block.first_line) for block in chain([first], blocks))
    if arguments.window and _HAS_JOURNAL:
        parts = _renumbered(arguments.window.journal_lines(text) for text, _ in parts)
    return digest_log(parts, arguments.max_groups)


def _renumbered(texts: Iterable[str]) -> Iterator[tuple[str, int]]:
    line = 1
    for text in filter(None, texts):
        yield text, line
        line += text.count("\n")


def condense_text(text: str, max_groups: int = MOST_GROUPS) -> Report:
    """List a log's distinct messages, the most severe first. This blocks. The report's `data` is a `Digest`."""
    return condense_log(Input.of(encode(text)), LogArguments(max_groups=max_groups))


async def run(given: Input, arguments: LogArguments, call: Call) -> Report:
    return await call.compute(condense_log, given, arguments)


CONDENSER = Condenser(
    name="condense_log",
    title="Condense a log",
    description="Reduce a log to its distinct messages, the most severe first. Reads plain, JSON and logfmt lines, "
    "stack traces, macOS crash reports and the system log. No model.",
    arguments=LogArguments,
    run=run,
    session_prefix="log",
)
