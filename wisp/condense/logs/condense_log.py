"""The `condense_log` condenser, which reduces a log or a crash report to its distinct messages."""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain

from attrs import frozen

from wisp.base.arguments import argument
from wisp.base.text import encode
from wisp.base.wire import Malformed
from wisp.condense.condenser import Call, Condenser, Origin, Sourced, SystemProgram
from wisp.condense.condenser_report import Report
from wisp.condense.input import MIB, Block, Input
from wisp.condense.logs.crash import read_crash
from wisp.condense.logs.digest import MOST_GROUPS, digest_log
from wisp.condense.logs.system_log import SystemLogQuery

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
