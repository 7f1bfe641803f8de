"""Find an output that was shown folded, read all of it if it was kept, and cut it into pages."""

from collections.abc import Iterable, Iterator, Sequence

from attrs import evolve, frozen

from wisp.audit import reader
from wisp.audit.entry import AuditEntry
from wisp.audit.events.tools import OutputKept, ToolResult
from wisp.base.errors import WispError
from wisp.base.text import byte_size, counted, encode, first_bytes, human_size, one_line, shorten
from wisp.base.wire import Json, to_json
from wisp.config.home import Home
from wisp.context.outputs import OutputStore
from wisp.faces.chat.protocol import EventOutput, View
from wisp.journal.calls import ToolUse
from wisp.journal.entries import CommandEntry
from wisp.journal.record import Record

PAGE_BYTES = 64 << 10
SHORTEST_ID = 4

_EXCERPT_BYTES = 16 << 10
_LONGEST_TITLE = 40
# The kinds of event that have an output, and the detail that holds it.
_TEXT_KEYS = {"tool.result": "output", "command.typed": "output", "model.reasoning": "text"}
_ABOUT = {
    "stored": "the whole output",
    "returned": "as returned",
    "not-kept": "as returned; the rest was not kept",
    "gone": "as returned; the rest is no longer kept",
}


@frozen
class FoldedOutput:
    """An output that `/show` can show."""

    id: str  # That of its audit event.
    title: str
    text: str
    sessions: tuple[str, ...]  # Those whose output store may hold the whole.
    is_cut: bool = False  # Whether `text` is only a part.
    stored: str | None = None  # The id of the whole in the store.


def output_of(kind: str, details: Json) -> str | None:
    """Return the output in an event's details, if its kind has one."""
    text = details.get(_TEXT_KEYS.get(kind, ""))
    return text if isinstance(text, str) else None


def excerpt_of(id: str, text: str, shown_lines: int, opening: int | None = None) -> EventOutput:
    """Return the start of an output, to be sent with its event."""
    start = first_bytes(text, _EXCERPT_BYTES)
    return EventOutput(id, start, _lines_in(text), byte_size(text), start != text, shown_lines, opening)


def in_record(record: Record) -> dict[int, FoldedOutput]:
    """Return the outputs of a conversation, by the numbers of their entries."""
    outputs, sessions = {}, record.sessions
    for item in record.items:
        match item.content:
            case ToolUse(call) as use:
                outputs[item.id] = _from_use(use.event or "", call.name, use, sessions)
            case CommandEntry(result) as typed:
                outputs[item.id] = _from_use(typed.event or "", f"!{result.command}", typed, sessions)
    return outputs


def in_entries(entries: Iterable[AuditEntry]) -> list[FoldedOutput]:
    """Return the outputs of events that this chat has shown, which may be from before a `/new`."""
    outputs = []
    for entry in entries:
        if isinstance(entry.event, ToolResult):
            outputs.append(_from_use(entry.id, entry.event.tool, entry.event.use, (entry.session,)))
        else:
            outputs.append(_from_event(entry.id, entry.event.kind, to_json(entry.event), entry.session, None))
    return outputs


def in_log(home: Home, session: str | None, prefix: str) -> list[FoldedOutput]:
    """Return the outputs in the audit log whose ids start with `prefix`. It blocks."""
    found, kept = [], set()
    with reader.Tail(home.audit_file, reader.Filter(session, (*_TEXT_KEYS, OutputKept.kind))) as log:
        for event in log.advance():
            id = str(event.raw.get("id"))
            if event.kind == OutputKept.kind:
                kept.add(event.call)
            elif id.startswith(prefix):
                stored = event.call if event.call in kept else None
                found.append(_from_event(id, event.kind, event.details, event.session, stored))
    return found


def named(prefix: str, outputs: Sequence[FoldedOutput]) -> FoldedOutput | None:
    """Return the one output whose id starts with `prefix`, if there is one."""
    if len(prefix) < SHORTEST_ID:
        return None
    matches = {output.id: output for output in outputs if output.id.startswith(prefix)}
    if len(matches) > 1:
        raise WispError(f"{prefix} is the start of {len(matches)} ids; give more of it")
    return next(iter(matches.values()), None)


def whole_view(output: FoldedOutput, home: Home, turns: int) -> View:
    """Return a view of as much of an output as is still to be had, with a header that says how much. It blocks."""
    view = View("output", None, turns, output.text, output.id, output.sessions[-1], source="returned")
    if output.is_cut:
        view = _with_stored_text(view, output, home)
    size, lines = byte_size(view.text or ""), _lines_in(view.text or "")
    if view.total_bytes:
        about = f"what was kept of {human_size(view.total_bytes)}"
    else:
        about = _ABOUT[view.source or ""]
    header = f"{shorten(one_line(output.title), _LONGEST_TITLE)}: {counted(lines, 'line')}, {human_size(size)}, {about}"
    return evolve(view, header=header, bytes=size, lines=lines, page=1, pages=1)


def _with_stored_text(view: View, output: FoldedOutput, home: Home) -> View:
    if not output.stored:
        return evolve(view, source="not-kept")
    for session in reversed(output.sessions):
        if found := OutputStore(home.output / session).read(output.stored):
            kept, text = found
            if kept.cut:
                view = evolve(view, cut=True, total_bytes=kept.total_bytes)
            return evolve(view, text=text, session=session, source="stored")
    return evolve(view, source="gone")


def missing_view(id: str, session: str, turns: int) -> View:
    header = f"there is no output {id}"
    return View(
        "output",
        None,
        turns,
        id=id,
        session=session,
        page=1,
        pages=0,
        header=header,
        source="missing",
        bytes=0,
        lines=0,
    )


def page_of(view: View, number: int) -> View:
    pages = list(_pages(encode(view.text or ""))) or [b""]
    text = pages[number - 1].decode() if 1 <= number <= len(pages) else None
    return evolve(view, text=text, page=number, pages=len(pages))


def _pages(content: bytes) -> Iterator[bytes]:
    """Yield pages of whole lines, unless one line alone is longer than a page."""
    start = 0
    while start < len(content):
        end = start + PAGE_BYTES
        if end < len(content):
            whole_characters = content[start:end].decode(errors="ignore").encode()
            line_break = whole_characters.rfind(b"\n")
            end = start + (len(whole_characters) if line_break < 0 else line_break + 1)
        yield content[start:end]
        start = end


def _from_use(id: str, title: str, use: ToolUse | CommandEntry, sessions: tuple[str, ...]) -> FoldedOutput:
    return FoldedOutput(id, title, use.text, sessions, use.held_back is not None, use.stored)


def _from_event(id: str, kind: str, details: Json, session: str, stored: str | None) -> FoldedOutput:
    title = f"!{details['command']}" if "command" in details else str(details.get("tool", "thinking"))
    stored = details.get("stored", stored)
    is_cut = bool(stored or (details.get("truncated") and not details.get("stopped")))
    return FoldedOutput(id, title, output_of(kind, details) or "", (session,), is_cut, stored)


def _lines_in(text: str) -> int:
    return text.removesuffix("\n").count("\n") + 1 if text else 0
