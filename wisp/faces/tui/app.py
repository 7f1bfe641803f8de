"""The TUI's screen. The input box is always there, with dialogs and the panel above it and the status bar below.

Keys have prompt-toolkit's names, in which "c-m" is Enter, "c-i" is Tab and "c-h" is Backspace.
"""

import os
from collections.abc import Callable

from rich.text import Text

from wisp.faces.chat.display import transcript
from wisp.faces.chat.display.terminal import TerminalFront, ignoring_the_key
from wisp.faces.chat.display.text import ACCENT, COMMAND_COLOURS, Rows, clip, styled
from wisp.faces.chat.protocol import (
    Answer,
    Approval,
    ChoiceMessage,
    Choose,
    EndOfInput,
    EventMessage,
    Incoming,
    Notify,
    Outgoing,
    Question,
    UserMessage,
    View,
    WantOutput,
    Withdrawn,
)
from wisp.faces.tui.dialogs import ApprovalDialog, Dialog, Panel, Picker
from wisp.notify.notice import Notice
from wisp.notify.routes import dialect_of

# isort: split
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout.processors import Processor, Transformation, TransformationInput

_CONTEXT = "/inspect context next"
_MODES = {"!": "a command, in the sandbox", "!!": "a command, OUTSIDE the sandbox"}
_LEAVE_THE_STATUS_BAR = ("up", "escape", "c-c", "c-d")
_CLOSE_THE_PANEL = ("escape", "c-c", "c-d", "c-o", "c-t")
# For each part of the status bar, the command that Enter runs and the hint that says so.
_STATUS_ITEMS = (
    ("/models use", "choose a model"),
    (_CONTEXT, "see the context"),
    ("/status", "see the session"),
    ("/approvals", "list approvals"),
)


class Tui(TerminalFront):
    """Draws the chat, and sends each key to whatever is open: a dialog, the panel, the status bar or the input box.

    Questions wait in line, and only the first has a dialog. `_focus` is the selected part of the status bar, if any.
    `_draft` keeps what was being typed while a picker borrows the input box.
    """

    def __init__(self, send: Callable[[Incoming | EndOfInput], None]) -> None:
        super().__init__(send, [_MarksAsMarker()])
        self._waiting: list[Question] = []
        self._dialog: Dialog | None = None
        self._draft = ""
        self._panel: Panel | None = None
        self._focus: int | None = None
        self._last_output: str | None = None
        is_outside_the_box = Condition(lambda: bool(self._dialog or self._panel) or self._focus is not None)
        self.own_keys.add(Keys.Any, filter=is_outside_the_box, eager=True)(self._press)
        self.own_keys.add("c-o")(ignoring_the_key(self._open_output))
        self.own_keys.add("c-t")(ignoring_the_key(lambda: self._request(UserMessage(_CONTEXT))))

    def show(self, message: Outgoing) -> None:
        match message:
            case Approval() | ChoiceMessage():
                self._waiting.append(message)
                self._open_next_dialog()
            case Withdrawn(id):
                self._withdraw(id)
            case View():
                was_awaited = self._panel is not None and self._panel.extend(message)
                if not was_awaited:
                    self._panel = Panel([message])
            case EventMessage(output=output) if output:
                self._last_output = output.id
            case Notify(title, subtitle, body, sound):
                if dialect := dialect_of(os.environ):
                    self.screen.emit(dialect(Notice(title, body, subtitle or "", sound)))
        super().show(message)

    def _withdraw(self, question_id: str) -> None:
        self._waiting = [question for question in self._waiting if question.id != question_id]
        if self._dialog and self._dialog.question.id == question_id:
            is_relayed = self._dialog.question.source
            self._close_dialog("answered elsewhere, or withdrawn" if is_relayed else None)

    def above(self, width: int, height: int) -> Rows:
        if self._dialog:
            rows = self._dialog.rows(self.editor.buffer.text, width, height)
        elif self._panel:
            rows = self._panel.rows(width, height)
        else:
            rows = [*self.live_rows(width), Text()]
        marks = self._marks()
        label = f"─ {_MODES[marks]} " if marks else ""
        return [*rows, clip(styled(label.ljust(width, "─"), COMMAND_COLOURS.get(marks, "dim")), width)]

    def below(self, width: int, height: int) -> Rows:
        rule = styled("─" * width, COMMAND_COLOURS.get(self._marks(), "dim"))
        offers = [] if self._dialog else self.editor.offer_rows(width)
        if offers:
            return [rule, *offers]
        if not self.status:
            return [rule]
        parts = transcript.status_parts(self.status, width)
        if self._focus is not None:
            parts[self._focus] = styled(parts[self._focus].plain or "context", "reverse")
        return [rule, transcript.status_row(parts, width)]

    def marker(self) -> StyleAndTextTuples:
        if self._marks():
            return []  # `_MarksAsMarker` draws the marks in its place.
        return [("dim" if self.busy else f"bold ansi{ACCENT}", "› ")]

    def hint(self) -> str:
        if overlay := self._dialog or self._panel:
            return overlay.hint()
        if self._focus is not None:
            return f"Enter to {_STATUS_ITEMS[self._focus][1]} · ←→ move · Esc returns"
        return "" if self.busy else "a message, / for commands, ! for the shell"

    def animated(self) -> bool:
        return super().animated() or (isinstance(self._dialog, ApprovalDialog) and not self._dialog.drawn_ready)

    def enter(self) -> None:
        """Send the line. During work it stays in the box instead, to be sent once the outcome has been read."""
        if not (self.busy and self.activity.doing):
            super().enter()

    def down(self) -> None:
        """Move the cursor down a row. From an empty box, move to the status bar."""
        has_moved = self.editor.move_by_row(1, self.screen.width + 1)
        if not has_moved and self.status and not self.editor.buffer.text:
            self._focus = 0

    def _marks(self) -> str:
        """Return the `!` or `!!` that the typed line begins with, or ""."""
        return transcript.marks_of(self.editor.buffer.text)

    def _press(self, event: KeyPressEvent) -> None:
        """Handle a key while a dialog, the panel or the status bar has the keyboard."""
        key = event.key_sequence[0].key
        name = key.value if isinstance(key, Keys) else key
        text = name if len(name) == 1 else ""
        if key == Keys.BracketedPaste:
            text = event.data.replace("\r\n", "\n").replace("\r", "\n")
        if self._dialog:
            self._press_in_dialog(self._dialog, name, text)
        elif self._focus is not None and name not in _LEAVE_THE_STATUS_BAR and not text.strip():
            self._press_in_status_bar(self._focus, name)
        elif self._panel and name not in _CLOSE_THE_PANEL and not text:
            self._request(self._panel.press(name))
        else:  # Go back to the input box, with whatever was typed.
            self._panel = self._focus = None
            self.editor.buffer.insert_text(text)
            if name == "c-c" and self.busy:
                self.interrupt()

    def _press_in_status_bar(self, focus: int, key: str) -> None:
        places = {"left": focus - 1, "s-tab": focus - 1, "right": focus + 1, "c-i": focus + 1, "home": 0, "end": -1}
        self._focus = places.get(key, focus) % len(_STATUS_ITEMS)
        if key in ("c-m", " "):
            self._focus = None
            self._request(UserMessage(_STATUS_ITEMS[focus][0]))

    def _press_in_dialog(self, dialog: Dialog, key: str, text: str) -> None:
        buffer = self.editor.buffer
        relayed = dialog.question.source  # The question comes from an MCP server, and not from this chat's turn.
        if key in ("c-c", "c-d") and not relayed:
            self.interrupt()
        elif key == "escape" and relayed:
            self._close_dialog("left for later")
        elif key in ("escape", "c-c", "c-d"):
            self._answer(dialog.question, dialog.refusal())
        elif reply := dialog.press(key, buffer.text):
            self._answer(dialog.question, reply)
        elif key == "c-h":
            buffer.delete_before_cursor()
        elif dialog.takes_text(buffer.text):
            buffer.insert_text(text)

    def _answer(self, question: Question, reply: Answer | Choose) -> None:
        self.send(reply)
        if isinstance(reply, Answer):
            self._close_dialog(f"answered: {reply.decision}" if question.source else None)
        elif reply.value:
            self._close_dialog(reply.value)
        else:
            self._close_dialog("cancelled" if reply.values is None else "applied")

    def _open_next_dialog(self) -> None:
        if self._dialog or not self._waiting:
            return
        question = self._waiting.pop(0)
        self._panel = self._focus = None
        if isinstance(question, Approval):
            self._dialog = ApprovalDialog(question)
            self.print_question(transcript.approval_rows(question, self.screen.width))
        else:
            self._dialog = Picker(question)
            self._draft = self.editor.take(remember=False)
            self.print_question(transcript.choice_title_rows(question, self.screen.width))

    def _close_dialog(self, outcome: str | None) -> None:
        if isinstance(self._dialog, Picker):
            self.editor.take(remember=False)
            self.editor.buffer.insert_text(self._draft)
        if outcome:
            self.print("step", [styled(f"  {outcome}", "dim")])
        self._dialog = None
        self._open_next_dialog()

    def _open_output(self) -> None:
        self.send(WantOutput(self._last_output or ""))

    def _request(self, request: UserMessage | WantOutput | None) -> None:
        if isinstance(request, WantOutput):
            self.send(request)
        elif request and not self.busy:
            self.submit(request.text, shown=False)


class _MarksAsMarker(Processor):
    """Draws a leading `!` or `!!` in the marker's place. It stays in the text, so Backspace leaves the mode."""

    def apply_transformation(self, given: TransformationInput) -> Transformation:
        marks = transcript.marks_of(given.document.text) if given.lineno == 0 else ""
        if not marks:
            return Transformation(given.fragments)
        rest = given.document.lines[0][len(marks) :]
        # A space is drawn after the marks, which moves the rest of the line along by one column.
        return Transformation(
            [(f"bold ansi{COMMAND_COLOURS[marks]}", f"{marks} "), ("", rest)],
            source_to_display=lambda column: column + 1 if column >= len(marks) else column,
            display_to_source=lambda column: column - 1 if column > len(marks) else column,
        )
