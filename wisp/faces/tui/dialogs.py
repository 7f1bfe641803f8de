"""The things that open above the input box: a request for approval, a list to pick from, and a panel that scrolls.

Each has `rows` to draw it, `hint` to say which keys it takes, and `press` to handle a key.
"""

import time
from collections.abc import Sequence

from attrs import define, field
from rich.text import Text

from wisp.faces.chat.display import transcript
from wisp.faces.chat.display.text import ACCENT, Rows, clip, styled
from wisp.faces.chat.protocol import Answer, Approval, ChoiceMessage, Choose, Option, UserMessage, View, WantOutput

QUIET_SECONDS = 0.5

_MOST_OPTIONS = 10
_MOVES = {"up": -1, "c-p": -1, "down": 1, "c-n": 1, "c-i": 1, "pageup": -_MOST_OPTIONS, "pagedown": _MOST_OPTIONS}

_MOST_ROWS = 16

# The rows of the terminal that are left for the input box, the status bar and the end of the conversation.
_ROWS_AROUND_A_PICKER = 12
_ROWS_AROUND_A_PANEL = 10
_SCREENS_FETCHED_AHEAD = 3
_ENTER = "c-m"
_CELLS_INDENT = " " * len("❯ [x] ")


@define
class ApprovalDialog:
    """Takes the answer to a request for approval. The request itself is printed just above it.

    A key counts only after a quiet moment, so that someone who is typing when the dialog opens approves nothing.
    """

    question: Approval
    last_key_time: float = field(factory=time.monotonic)
    drawn_ready: bool = False

    @property
    def ready(self) -> bool:
        return time.monotonic() - self.last_key_time >= QUIET_SECONDS

    def rows(self, typed: str, width: int, height: int) -> Rows:
        self.drawn_ready = self.ready
        keys = transcript.approval_keys_row(self.question, f"bold {ACCENT}" if self.drawn_ready else "dim")
        return [transcript.approval_bar(self.question), clip(keys, width)]

    def hint(self) -> str:
        return "Esc leaves it for later" if self.question.source else "Ctrl-C stops the turn"

    def press(self, key: str, typed: str) -> Answer | None:
        """Return the answer that `key` gives, if any."""
        was_ready = self.ready
        self.last_key_time = time.monotonic()
        decision = transcript.approval_keys(self.question).get(key.casefold())
        if was_ready and decision:
            return Answer(self.question.id, decision)
        return None

    def takes_text(self, typed: str) -> bool:
        """Return whether letters go to the input box. They do if a message was being typed as the dialog opened."""
        return bool(typed)

    def refusal(self) -> Answer:
        return Answer(self.question.id, "drop" if self.question.fact else "no")


@define
class Picker:
    """Lets the person pick one option of a list, or turn several on and off.

    What is typed narrows the list, and is itself an answer if the choice accepts text. `on` holds the values that
    are turned on.
    """

    question: ChoiceMessage
    index: int = 0
    on: set[str] = field(factory=set)
    opened: float = field(factory=time.monotonic)

    def __attrs_post_init__(self) -> None:
        options = self.question.options
        self.on = {option.value for option in options if option.on}
        self.index = next((i for i, option in enumerate(options) if option.value == self.question.current), 0)

    def rows(self, typed: str, width: int, height: int) -> Rows:
        options = self._offered(typed)
        most = max(2, min(_MOST_OPTIONS, height - _ROWS_AROUND_A_PICKER))
        first = max(0, min(self.index - most // 2, len(options) - most))
        heading, labels = _labels(self.question, options, width - len(_CELLS_INDENT))
        rows = [Text.assemble(_CELLS_INDENT, heading)] if heading else []
        for number, option in enumerate(options[first : first + most], first):
            is_chosen = number == self.index
            pointer = "❯ " if is_chosen else "  "
            label = styled(self._box(option) + labels[number], f"bold {ACCENT}" if is_chosen else "")
            detail = styled("" if heading else f"  {option.detail}".rstrip(), "dim")
            rows.append(clip(Text.assemble((pointer, ACCENT), label, detail), width))
        if len(options) > most:
            rows.append(styled(f"  {self.index + 1} of {len(options)}", "dim"))
        return rows

    def hint(self) -> str:
        if self.question.toggles:
            return "Space toggles · Enter applies · Esc cancels"
        if not self.question.options:
            return "type an answer · Esc cancels"
        typing = "type an answer" if self.question.accepts_text else "type to narrow"
        return f"↑↓ move · Enter chooses · {typing} · Esc cancels"

    def press(self, key: str, typed: str) -> Choose | None:
        """Handle a key, and return the choice if it made one."""
        options = self._offered(typed)
        option = options[self.index] if self.index < len(options) else None
        if key == _ENTER:
            return self._choose(option)
        if key in _MOVES:
            self.index = max(0, min(len(options) - 1, self.index + _MOVES[key]))
        elif key == " " and self.question.toggles:
            if option:
                self.on ^= {option.value}
        else:  # The key changes what is typed, and with it the list.
            self.index = 0
        return None

    def _choose(self, option: Option | None) -> Choose | None:
        if self.question.kind and time.monotonic() - self.opened < QUIET_SECONDS:
            return None  # A model's question opens by itself, so an Enter this soon was meant for something else.
        if self.question.toggles:
            return Choose(self.question.id, values=tuple(sorted(self.on)))
        if option:
            return Choose(self.question.id, option.value)
        return None

    def takes_text(self, typed: str) -> bool:
        return not self.question.toggles

    def refusal(self) -> Choose:
        return Choose(self.question.id)

    def _box(self, option: Option) -> str:
        if not self.question.toggles:
            return ""
        return "[x] " if option.value in self.on else "[ ] "

    def _offered(self, typed: str) -> list[Option]:
        """Return the options that match what is typed, with the typed text itself among them if it may be an answer."""
        typed = typed.strip()
        options = [option for option in self.question.options if typed.casefold() in option.label.casefold()]
        is_a_label = any(option.label == typed for option in options)
        if is_a_label or not typed or not self.question.accepts_text:
            return sorted(options, key=lambda option: option.label != typed)  # An exact match comes first.
        as_typed = Option(typed, typed, "as typed")
        if self.question.kind:  # For a model's question, the person's own words come first.
            return [as_typed, *options]
        return [*options, as_typed]


Dialog = ApprovalDialog | Picker


def _labels(choice: ChoiceMessage, options: list[Option], width: int) -> tuple[Text | None, list[str]]:
    """Return a heading, if the choice has columns, and each option's label, padded to line up."""
    if not choice.columns:
        room = max((len(option.label) for option in options if option.detail), default=0)
        return None, [option.label.ljust(room) for option in options]
    table = [
        [column.heading for column in choice.columns],
        *(option.cells for option in choice.options if option.cells),
    ]
    widths = {number: max(map(len, cells)) for number, cells in enumerate(zip(*table, strict=False))}
    # While the table is too wide, leave out the columns that may be dropped, in the order of their `drop`.
    droppable = sorted((column.drop, number) for number, column in enumerate(choice.columns) if column.drop)
    for _, number in droppable:
        if sum(widths.values()) + 2 * (len(widths) - 1) > width:
            widths.pop(number, None)

    def line(cells: Sequence[str]) -> str:
        return "  ".join(cells[number].ljust(room) for number, room in widths.items()).rstrip()

    labels = [line(option.cells) if option.cells else option.label for option in options]
    return clip(styled(line(table[0]), "dim"), width), labels


@define
class Panel:
    """Shows a long text, such as a tool's output, a few rows at a time.

    `pages` holds the one view, or as many pages of an output as have been scrolled to. `top` is the first row shown.
    """

    pages: list[View]
    top: int = 0
    _shown: int = _MOST_ROWS
    _awaited: int | None = None
    _width: int = 0
    _laid_out: list[Rows] = field(factory=list)

    def extend(self, view: View) -> bool:
        """Add `view` if it is the page that the panel asked for, and return whether it was."""
        if view.kind != "output" or view.id != self.pages[0].id or view.page != self._awaited:
            return False
        self.pages.append(view)
        self._awaited = None
        return True

    def rows(self, width: int, height: int) -> Rows:
        body = self._body(width)
        self._shown = max(1, min(_MOST_ROWS, height - _ROWS_AROUND_A_PANEL))
        self.top = max(0, min(self.top, len(body) - self._shown))
        last = min(len(body), self.top + self._shown)
        place = ""
        if len(body) > self._shown:
            more = "+" if self._has_more else ""
            place = f" {self.top + 1}-{last} of {len(body)}{more} ─"
        title = clip(styled(self._title(), f"bold {ACCENT}"), width - len(place) - 4)
        heading = Text.assemble(("─ ", "dim"), title, " ")
        heading.append("─" * (width - heading.cell_len - len(place)) + place, "dim")
        return [Text(), heading, *body[self.top : last]]

    def _title(self) -> str:
        view = self.pages[0]
        if view.header:
            return view.header
        if view.turn:
            return f"{view.kind}, turn {view.turn} of {view.turns}"
        return view.kind

    def hint(self) -> str:
        if self.pages[0].kind == "context":
            return "↑↓ PgUp PgDn scroll · ←→ turns · Esc closes"
        return "↑↓ PgUp PgDn scroll · Esc closes"

    def press(self, key: str) -> UserMessage | WantOutput | None:
        """Handle a key. If it needs another page or another turn's context, return the request to send the chat."""
        view = self.pages[-1]
        if key in ("left", "right") and view.kind == "context":
            return _context_beside(view, 1 if key == "right" else -1)
        length = sum(len(page) for page in self._laid_out)
        moves = {"up": -1, "down": 1, "pageup": -self._shown, "pagedown": self._shown, "home": -length, "end": length}
        self.top = max(0, min(self.top + moves.get(key, 0), length - self._shown))
        is_near_the_end = self.top + _SCREENS_FETCHED_AHEAD * self._shown >= length
        if is_near_the_end and self._has_more and not self._awaited:
            self._awaited = len(self.pages) + 1
            return WantOutput(view.id or "", view.session, self._awaited)
        return None

    @property
    def _has_more(self) -> bool:
        return len(self.pages) < (self.pages[0].pages or 1)

    def _body(self, width: int) -> Rows:
        """Return the rows of all the pages. Each page is laid out once, and again only if the width changes."""
        if width != self._width:
            self._width, self._laid_out = width, []
        self._laid_out += [transcript.view_rows(page, width) for page in self.pages[len(self._laid_out) :]]
        return [row for page in self._laid_out for row in page]


def _context_beside(view: View, step: int) -> UserMessage | None:
    """Return the command that shows the context of the turn `step` away. After the last turn comes the next request."""
    upcoming = view.turns + 1
    turn = (view.turn or upcoming) + step
    if turn == upcoming:
        return UserMessage("/inspect context next")
    if 1 <= turn < upcoming:
        return UserMessage(f"/inspect context {turn}")
    return None
