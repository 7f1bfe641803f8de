"""The `redact` tool: a text with numbered markers in the place of its credentials and personal data."""

import codecs
import re
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial

import trio
from attrs import frozen

from wisp.audit.events.subcommands import Redaction
from wisp.base.arguments import argument
from wisp.base.errors import WispError
from wisp.base.text import counted, decode
from wisp.condense.condenser import Call, Condenser
from wisp.condense.condenser_report import Report, fitting
from wisp.condense.input import Block, Input
from wisp.condense.secrets.model_pass import ModelPass, Searching, ask_model, audited_source
from wisp.privacy.redaction import Markers, as_saved, spans_in_stream

_MOST_BYTES = 8192
_MOST_LINES = 240
_PIECE = re.compile(rb".{0,500}\n|.{1,500}")
_EXACT = "surrogateescape"


@frozen(kw_only=True)
class RedactArguments(Searching):
    secrets_only: bool = argument("Leave personal data as it is. Default: false.", False, key="secrets_only")
    max_bytes: int = argument("The most text to return. Default: 8192.", _MOST_BYTES, key="max_bytes", least=1)
    from_line: int = argument("The line to start at, to read on after a cut. Default: 1.", 1, key="from_line", least=1)


@frozen
class Redacted:
    """The result of `redact`. `replaced` counts occurrences by kind, also in the part that was cut."""

    bytes: int
    text: str
    truncated: bool
    thorough: bool
    chunks: int | None
    failed_chunks: tuple[int, ...]
    replaced: dict[str, int]


class _Page:
    """Takes the redacted text as it comes. It keeps what was asked for, or hands it to `sink`, and counts the rest."""

    def __init__(self, arguments: RedactArguments, sink: Callable[[bytes], None] | None) -> None:
        self.kept = bytearray()
        self.size = self.lines = 0
        self._skipped = 0
        self._ends_a_line = True
        self._arguments = arguments
        self._sink = sink

    @property
    def last_line(self) -> int:
        whole_lines = self._skipped + self.lines
        return whole_lines if self._ends_a_line else whole_lines + 1

    def add(self, data: bytes) -> None:
        if data.strip(b"\0"):
            self._ends_a_line = data.rstrip(b"\0").endswith(b"\n")
        if to_skip := self._arguments.from_line - 1 - self._skipped:
            *skipped, data = data.split(b"\n", to_skip)
            self._skipped += len(skipped)
            data = data if len(skipped) == to_skip else b""
        self.size += len(data)
        self.lines += data.count(b"\n")
        if self._sink:
            self._sink(data)
        else:
            self.kept += data[: self._arguments.max_bytes - len(self.kept)]

    def finish(self) -> tuple[bytes, tuple[str, ...]]:
        """Return whole lines, unless the first alone is too long, with a note on how to get the rest."""
        start, kept = self._arguments.from_line, bytes(self.kept)
        if start > self.last_line > 0:
            raise WispError(f"there is no line {start}; the text ends at line {self.last_line}")
        if self._arguments.max_bytes == _MOST_BYTES:
            # JSON's escapes, or many lines, could still be more than a client shows.
            pieces = _PIECE.findall(kept)
            kept = b"".join(pieces[: len(fitting(map(decode, pieces), _MOST_LINES))])
        if self._sink or len(kept) == self.size:
            return kept, ()
        remedy = f"set max_bytes to {self.size}"
        shown = kept.count(b"\n")
        if not shown:
            whole_characters = kept[: len(kept) - len(_unfinished(kept))]
            return whole_characters, (f"the text stops partway through line {start} of {self.last_line}; {remedy}",)
        left = counted(self.last_line - start + 1 - shown, "line")
        return kept[: kept.rindex(b"\n") + 1], (f"the last {left} left out; {remedy}, or from_line to {start + shown}",)


def _unfinished(data: bytes) -> bytes:
    """Return the bytes at the end of `data` that are only the start of a character."""
    decoder = codecs.getincrementaldecoder("utf-8")("ignore")
    decoder.decode(data[-4:])
    return decoder.getstate()[0]


def redact_input(
    given: Input, arguments: RedactArguments, model: ModelPass, sink: Callable[[bytes], None] | None = None
) -> tuple[Report, Redaction]:
    """Redact the input. Every byte but those of a value comes out as it went in, whatever the encoding."""
    streams = sink if arguments.max_bytes == sys.maxsize else None
    page, markers, replaced = _Page(arguments, streams), Markers(), Counter[str]()
    find = partial(as_saved, partial(model.with_rules, personal=not arguments.secrets_only))
    pieces = (block.data.decode(errors=_EXACT) for block in given.blocks(as_saved=True))
    for text, spans in spans_in_stream(pieces, find):
        replaced.update(span.kind for span in spans)
        page.add(markers.replace(text, spans).encode(errors=_EXACT))
    kept, cut = page.finish()
    notes = [*cut, *model.notes]
    if sink:
        sink(kept)
        text = ""
    else:
        text = Block(kept).written if b"\0" in kept else kept.decode(errors="replace")
    if "\ufffd" in text:
        notes.append("bytes that are not UTF-8 show as U+FFFD here; wisp redact, with no --json, keeps them")
    if markers.is_full:
        notes.append("there were too many different values to number them all")

    size = given.source.bytes
    is_cut = bool(cut) or arguments.from_line > 1
    result = Redacted(size, text, is_cut, arguments.thorough, model.chunks, model.failed_chunks, dict(replaced))
    headline = "nothing to replace"
    if replaced:
        kinds = ", ".join(f"{count} {kind}" for kind, count in replaced.items())
        headline = f"{counted(replaced.total(), 'value')} replaced: {kinds}"
    if given.source.truncated:
        headline += " in the part that could be read"
    headline += model.caveat
    truncated = is_cut or given.source.truncated
    written = page.size if streams else len(kept)
    event = Redaction(
        audited_source(given), size, written, truncated, result.thorough, result.replaced, model.failed_chunks
    )
    return Report(headline, ("", text), result, tuple(notes)), event


async def run(given: Input, arguments: RedactArguments, call: Call) -> Report:
    model = ModelPass()
    if arguments.thorough:
        start = await trio.to_thread.run_sync(lambda: given.head().written, abandon_on_cancel=True)
        personal = not arguments.secrets_only
        model = await ask_model(call, arguments.model, start, personal=personal, goes_on=bool(given.rest))
    report, event = await call.compute(redact_input, given, arguments, model, call.sink)
    await call.audit.record(event)
    return report


CONDENSER = Condenser(
    name="redact",
    title="Redact a text",
    description="Return a text with its credentials and personal data replaced by numbered markers. The same value "
    "gets the same number, as in [REDACTED:email#1]. A best effort.",
    arguments=RedactArguments,
    run=run,
    session_prefix="redact",
    private=True,
)
