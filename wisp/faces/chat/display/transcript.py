"""How each message looks on a terminal. Every function here takes a message and a width, and returns rows."""

import re
from collections.abc import Iterator
from pathlib import Path

from attrs import define
from rich.text import Text

from wisp.base.text import counted, first_bytes, without_colour
from wisp.faces.chat.display.markdown import MarkdownStream, render_markdown
from wisp.faces.chat.display.text import (
    ACCENT,
    COMMAND_COLOURS,
    LEVEL_COLOURS,
    Rows,
    clip,
    spread,
    styled,
    styled_lines,
    wrap,
)
from wisp.faces.chat.protocol import (
    Activity,
    Approval,
    ChoiceMessage,
    Delta,
    EventMessage,
    LineMessage,
    NoteMessage,
    Outgoing,
    StatusMessage,
    Thought,
    TurnMessage,
    View,
)

_SHOWN_BYTES = 2048
_ECHOED_LINES = 20
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_BAR_CELLS = 16
_SHORTEST_NAME = 12
_NEARLY_FULL = 0.8
_WARNINGS = ("--yes", "never asks")
_DIFF_COLOURS = {"+": "green", "-": "red", "@": ACCENT}
_NOTE_STYLES = {None: "dim", "warning": "yellow", "error": "red"}
_VERDICT_STYLES = {None: "dim", "done": "dim", "unsure": "yellow", "not-done": "red"}
_LAST_COLUMN = re.compile(r".*\S {2,}(?=\S)")

_THOUGHT_CHARACTERS = 600
_THOUGHT_ROWS = 3


def marks_of(text: str) -> str:
    """Return the `!` or `!!` that makes a line a command of the person's, if it has one."""
    if text.startswith("!!"):
        return "!!"
    return "!" if text.startswith("!") else ""


def typed_rows(text: str, width: int, style: str = "bold") -> Rows:
    """Echo a line that the person has entered, or the start of a long one."""
    marks = marks_of(text)
    marker = styled(f"{marks or '›'} ", f"{style} {COMMAND_COLOURS.get(marks, ACCENT)}")
    words = text.removeprefix(marks).lstrip(" ")
    shown = "\n".join(words[:_SHOWN_BYTES].split("\n")[:_ECHOED_LINES])
    lines = styled_lines(shown, style)
    if shown != words:
        lines.append(styled(f"… and {counted(len(words) - len(shown), 'more character')}", "dim"))
    return wrap(lines, width, marker)


def note_rows(note: NoteMessage, width: int) -> Rows:
    return wrap(styled_lines(note.text, _NOTE_STYLES[note.level]), width)


def data_rows(text: str, width: int) -> Rows:
    """Show a line of data. A table's row that is too long wraps within its last column."""
    line = styled_lines(text)[0]
    first_columns = _LAST_COLUMN.match(line.plain[: width * 2 // 3])
    if line.cell_len > width and first_columns:
        return wrap(line[first_columns.end() :], width, first_columns[0])
    return wrap(line, width)


def event_rows(event: EventMessage, width: int) -> Rows:
    """Show an event. A rating is left to the approval, but a dangerous one is shown even when nobody is asked."""
    match event.kind, event.details:
        case ("approval.requested", _) | ("classifier.verdict", {"level": "safe" | "moderate"}):
            return []
        case "tool.call", _ if event.text:
            marker, _, call = event.text.partition(" ")
            tool, _, subject = call.partition(" ")
            return wrap(Text.assemble(styled(tool, "bold"), " ", styled(subject)), width, styled(f"{marker} ", ACCENT))
        case "command.typed", details:
            output = _folded_rows(event, width, "")
            if output and details.get("exitStatus") == 0:
                return output
            return output + _step_rows(event, width)
    style = "dim italic" if event.kind == "model.reasoning" else "dim"
    return _step_rows(event, width) + _folded_rows(event, width, style)


def _step_rows(event: EventMessage, width: int) -> Rows:
    if not event.text:
        return []
    marker, _, words = event.text.partition(" ")
    return wrap(styled(words, "red" if event.trouble else "dim"), width, styled(f"  {marker} ", "dim"))


def _folded_rows(event: EventMessage, width: int, style: str) -> Rows:
    """Show the first lines of an event's output, without the opening that the event's own line has given."""
    output = event.output
    if output is None:
        return []
    opening = output.text[: output.opening or 0]
    text = output.text[len(opening) :].removesuffix("\n")
    lines = first_bytes(text, _SHOWN_BYTES).split("\n")[: output.shown_lines] if text else []
    shown, bar = "\n".join(lines), styled("  │ ", "dim")
    rows = wrap(styled_lines(without_colour(shown), style), width, bar, bar) if lines else []
    if output.truncated or shown != text:
        left = output.lines - len(lines) - opening.count("\n")
        more = f"{counted(left, 'more line')}, " if left > 0 else ""
        hint = f"… {more}{counted(output.bytes, 'byte')} in all: /show {output.id[:8]}"
        rows += wrap(styled(hint, "dim"), width, "  ")
    return rows


def turn_rows(turn: TurnMessage, width: int) -> Rows:
    """Show what stands under a reply: any chart, the evidence, the calls, the warnings, and the time that it took."""
    lines: list[tuple[str | None, str]] = [(bar, "") for bar in turn.chart or ()]
    lines += [(f"from {citation}", "dim") for citation in turn.evidence or ()]
    lines.append((turn.ran, "dim"))
    lines += [(warning, "yellow") for warning in (turn.cited, turn.verified, turn.doubt)]
    lines += [(note, _VERDICT_STYLES[turn.verdict]) for note in turn.notes or ()]
    rows = wrap([styled(line, style) for line, style in lines if line], width)
    if turn.outcome == "ok":
        cost = f"{turn.seconds or 0:.1f} s"
        if turn.input_tokens:
            cost += f" · ↓{turn.input_tokens:,} ↑{turn.output_tokens or 0:,}"
        rows.append(styled(cost, "dim"))
    return rows


def activity_row(activity: Activity, seconds: float, width: int) -> Text:
    """Show what is happening, with a spinner, any progress and the time so far."""
    spinner = styled(_SPINNER[int(seconds * 10) % len(_SPINNER)] + " ", "yellow" if activity.stopping else ACCENT)
    hint = ""
    if activity.stopping:
        hint = " · Ctrl-C again kills and quits"
    elif activity.stoppable:
        hint = " · Ctrl-C stops"
    tail = styled(f" · {seconds:.0f} s{hint}", "dim")
    if activity.progress is not None:
        filled = round(activity.progress * _BAR_CELLS)
        bar = Text.assemble(("━" * filled, ACCENT), ("─" * (_BAR_CELLS - filled), "dim"))
        tail = Text.assemble(" ", bar, f" {activity.progress:.0%}", tail)
    doing = clip(styled(activity.doing or ""), max(20, width - 2 - tail.cell_len))
    return clip(Text.assemble(spinner, doing, tail), width)


def status_parts(status: StatusMessage, width: int) -> list[Text]:
    """Return the model, the context, the place and the approval mode. The names give way when room is short."""
    used = Text()
    if status.context_used is not None:
        used = styled(f"{status.context_used:.0%} used", "yellow" if status.context_used >= _NEARLY_FULL else "dim")
    approval = styled(status.approval, "yellow" if status.approval in _WARNINGS else "dim")
    change = Text()
    if status.added or status.removed:
        change = Text.assemble((f"+{status.added}", "green"), (f"-{status.removed}", "red"))
    elif status.dirty:
        change = styled("*", "yellow")

    room = width - used.cell_len - change.cell_len - 4
    # The approval mode gets its room only if both names still fit, or if it is a warning.
    if room - approval.cell_len - 2 >= 2 * _SHORTEST_NAME or status.approval in _WARNINGS:
        room -= approval.cell_len + 2
    where = _from_home(status.directory)
    if status.branch:
        where += f":{status.branch}"
    model = _end_of(status.weights or status.model, max(_SHORTEST_NAME, room // 2, room - len(where)))
    place = Text.assemble(styled(_end_of(where, max(_SHORTEST_NAME, room - len(model))), "dim"), change)
    return [styled(model, ACCENT), used, place, approval]


def status_row(parts: list[Text], width: int) -> Text:
    model, used, place, approval = parts
    return spread(Text.assemble(model, (":" if used else "", "dim"), used, (" · ", "dim"), place), approval, width)


def _from_home(directory: str) -> str:
    path, home = Path(directory), Path.home()
    return str("~" / path.relative_to(home)) if path.is_relative_to(home) else directory


def _end_of(text: str, room: int) -> str:
    return text if len(text) <= room else "…" + text[1 - room :]


def approval_bar(approval: Approval) -> Text:
    return styled("┃ ", "red" if approval.outside_sandbox else LEVEL_COLOURS.get(approval.level, ACCENT))


def approval_rows(approval: Approval, width: int) -> Rows:
    """Show a request for approval. All of it is shown, however long, so that nothing is approved unseen."""
    bar, room = approval_bar(approval), width - 2
    if approval.fact:
        fact = approval.fact
        rows = [styled("Keep this fact for good?", "bold")]
        rows += wrap(styled(f"{fact.subject} {fact.name} = {fact.value}"), room)
    else:
        level = styled(approval.level, f"bold {LEVEL_COLOURS.get(approval.level, '')}")
        title = Text.assemble(("Approve? ", "bold"), level)
        if approval.outside_sandbox:
            title.append(" · OUTSIDE THE SANDBOX", "bold red")
        rows = wrap([title, styled(approval.command, "bold")], room)
    for label, value in _approval_details(approval):
        rows += wrap(styled(value), room, styled(label.ljust(8), "dim"))
    if approval.preview:
        for line in styled_lines(approval.preview):
            line.stylize(_DIFF_COLOURS.get(line.plain[:1], "dim"))
            rows += wrap(line, room)
    return [Text.assemble(bar, row) for row in rows]


def _approval_details(approval: Approval) -> Iterator[tuple[str, str]]:
    if approval.fact:
        yield "source", approval.fact.source
    else:
        if approval.line != approval.command:
            yield "part of", approval.line
        yield "in", _from_home(approval.directory)
        if approval.reasons:
            yield "why", "; ".join(approval.reasons)
        if approval.pattern != approval.command and "always" in approval_keys(approval).values():
            yield "covers", approval.pattern
    if approval.source:
        yield "from", f"{approval.client or 'an MCP client'}, thread {approval.thread}"


def approval_keys(approval: Approval) -> dict[str, str]:
    """Return each key and its decision. The last one refuses. A scope that would not be honoured is not offered."""
    if approval.fact:
        return {"k": "keep", "d": "drop"}
    if approval.outside_sandbox or not approval.pattern:
        return {"y": "once", "n": "no"}
    if approval.level == "dangerous":
        return {"y": "once", "s": "session", "n": "no"}
    return {"y": "once", "s": "session", "p": "project", "a": "always", "n": "no"}


def approval_keys_row(approval: Approval, style: str = f"bold {ACCENT}") -> Text:
    keys = (Text.assemble((f"[{key}]", style), f" {decision}") for key, decision in approval_keys(approval).items())
    return Text.assemble(approval_bar(approval), Text("  ").join(keys))


def choice_title_rows(choice: ChoiceMessage, width: int) -> Rows:
    rows = wrap(styled_lines(choice.title, "bold"), width, styled("? ", f"bold {ACCENT}"))
    if choice.source:
        rows += wrap(styled(f"from {choice.client or 'an MCP client'}, thread {choice.thread}", "dim"), width, "  ")
    return rows


def view_rows(view: View, width: int) -> Rows:
    if view.kind == "output":
        return wrap(styled_lines(without_colour(view.text or "")), width)
    return wrap(render_markdown(view.text or "", width), width)


@define
class Transcript:
    """The conversation as it goes into the scrollback, with a blank row between parts of different kinds."""

    reply: MarkdownStream | None = None  # The one that is being written.
    thought: str = ""  # The end of the thinking under way.
    part: str | None = None  # The kind of what was added last, such as reply, step or note.
    gap: bool = False  # Whether a blank row is held back, in case nothing follows it.

    @property
    def replying(self) -> bool:
        return self.reply is not None and (self.part == "reply" or bool(self.reply.partial))

    def take(self, message: Outgoing, width: int) -> Rows:
        """Return the rows that this message adds for good."""
        match message:
            case Thought(text):
                self.thought = (self.thought + text)[-_THOUGHT_CHARACTERS:]
            case Delta(text):
                self.reply = self.reply or MarkdownStream()
                return self._spaced("reply", self.reply.feed(text, width))
            case LineMessage("") if self.reply:
                rows, self.reply = self._flush_reply(width), None
                return rows
            case LineMessage(text):
                return self.add("data", data_rows(text, width), width)
            case NoteMessage(text):
                part = "footer" if text.startswith("facts: ") else "note"
                return self.add(part, note_rows(message, width), width)
            case EventMessage(kind):
                self.thought = ""
                part = "typed" if kind == "command.typed" else "step"
                return self.add(part, event_rows(message, width), width)
            case TurnMessage(phase="end"):
                return self.add("footer", turn_rows(message, width), width)
        return []

    def add(self, part: str, rows: Rows, width: int) -> Rows:
        """Return what to print for `rows`: first any unfinished line of the reply, and then they, spaced."""
        if not rows:
            return []
        return self._flush_reply(width) + self._spaced(part, rows)

    def add_typed(self, text: str, width: int) -> Rows:
        self.gap = True
        return self.add("typed", typed_rows(text, width), width)

    def pending(self, width: int) -> Rows:
        """Return the end of the reply, or of the thinking, which is still being written."""
        if self.thought.strip():
            lines = styled_lines(" ".join(self.thought.split()), "dim italic")
            return [Text(), *wrap(lines, width, "  ")[-_THOUGHT_ROWS:]]
        rows = self.reply.pending(width) if self.reply else []
        if rows and (self.gap or self.part != "reply"):
            return [Text(), *rows]
        return rows

    def _flush_reply(self, width: int) -> Rows:
        return self._spaced("reply", self.reply.finish(width)) if self.reply else []

    def _spaced(self, part: str, rows: Rows) -> Rows:
        spaced: Rows = []
        for row in rows:
            if not row.plain:
                self.gap = True
                continue
            if self.part and (self.gap or part != self.part):
                spaced.append(Text())
            spaced.append(row)
            self.part, self.gap = part, False
        return spaced
