"""The input box: editing keys, a history that persists, and Tab."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from attrs import define
from rich.text import Text

import wisp.faces.chat.display.bridge  # noqa: F401

# isort: split
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import FileHistory
from prompt_toolkit.layout import BufferControl, Dimension, Window
from prompt_toolkit.layout.processors import AfterInput, ConditionalProcessor, Processor

from wisp.base.filesystem import open_private, private_folder
from wisp.faces.chat.display.text import ACCENT, Rows, clip, styled, wrap
from wisp.faces.chat.protocol import Complete, Completions

_RECALLED_LINES = 100
_MOST_ROWS = 6
_MOST_UNSCROLLED_NAMES = 18
_MARKER_CELLS = 2


class _History(FileHistory):
    """A history file that only the user can read. A home that cannot be written costs only the history."""

    def load_history_strings(self) -> Iterable[str]:
        with suppress(OSError):
            return list(islice(super().load_history_strings(), _RECALLED_LINES))
        return []

    def store_string(self, string: str) -> None:
        with suppress(OSError, UnicodeError):
            path = Path(os.fsdecode(self.filename))
            os.close(open_private(private_folder(path.parent) / path.name, os.O_CREAT | os.O_WRONLY))
            super().store_string(string)


@define
class _Offer:
    """Candidates for the word from `start` to the cursor. `index` is the one in the box, once Tab is cycling."""

    start: int
    candidates: tuple[str, ...]
    details: tuple[str, ...] | None
    index: int | None = None


class Editor:
    """The input box. `ask` requests completions, `marker` opens the first row, and `hint` fills an empty box."""

    def __init__(
        self,
        history: Path,
        ask: Callable[[Complete], None],
        marker: Callable[[], StyleAndTextTuples],
        hint: Callable[[], str],
        processors: Iterable[Processor] = (),
    ) -> None:
        self._ask = ask
        self._offer: _Offer | None = None
        self._asked = 0  # The id of the last request, so that an answer to an earlier one is ignored.
        self._tabbed = False
        self.buffer = Buffer(history=_History(history), multiline=True, on_text_changed=self._changed)
        placeholder = ConditionalProcessor(AfterInput(hint, "dim"), Condition(lambda: not self.buffer.text))
        self.window = Window(
            BufferControl(self.buffer, [*processors, placeholder]),
            height=Dimension(min=1, max=_MOST_ROWS),
            dont_extend_height=True,
            wrap_lines=True,
            get_line_prefix=lambda line, wraps: " " * _MARKER_CELLS if line or wraps else marker(),
        )

    def take(self, *, remember: bool = True) -> str:
        """Empty the box, and return what was in it."""
        text = self.buffer.text
        self.buffer.reset(append_to_history=remember and bool(text.strip()))
        self.forget_offer()
        return text

    def move_by_row(self, step: int, columns: int) -> bool:
        """Move up or down one row as it is wrapped, or past the end into the history. Return whether it moved."""
        buffer, before = self.buffer, (self.buffer.working_index, self.buffer.cursor_position)
        room, column = max(1, columns - _MARKER_CELLS), buffer.document.cursor_position_col
        length = len(buffer.document.current_line)
        if 0 <= column // room + step <= length // room:
            buffer.cursor_position += min(length, column + step * room) - column
        elif step < 0:
            buffer.auto_up()
        else:
            buffer.auto_down()
        if buffer.working_index != before[0]:
            buffer.cursor_position = len(buffer.text)
            self.forget_offer()
        return before != (buffer.working_index, buffer.cursor_position)

    def tab(self, step: int = 1) -> None:
        """Handle Tab. The first fills in what the candidates share, and further ones go through them."""
        offer = self._offer
        if not (offer and self._tabbed and len(offer.candidates) > 1):
            self._request(tabbed=True)
        elif offer.index is None:
            self._select(offer, 0 if step > 0 else len(offer.candidates) - 1)
        else:
            self._select(offer, (offer.index + step) % len(offer.candidates))

    def receive(self, answer: Completions) -> None:
        """Take the candidates for the last request, and fill in the box if a Tab asked for them."""
        if answer.id != self._asked:
            return
        offer = _Offer(answer.from_, answer.candidates, answer.details)
        self._offer = offer if offer.candidates else None
        if self._tabbed and len(offer.candidates) == 1:
            [word] = offer.candidates
            self._fill(offer.start, word if word.endswith("/") else f"{word} ")
        elif self._tabbed and offer.candidates:
            shared = os.path.commonprefix(offer.candidates)  # noqa: RUF071  By letter is what is wanted.
            if len(shared) > self.buffer.cursor_position - offer.start:
                self._select(offer, None, shared)
            else:
                self._select(offer, 0)

    def forget_offer(self) -> None:
        self._asked += 1
        self._offer, self._tabbed = None, False

    def offer_rows(self, width: int) -> Rows:
        """Return the rows that list the candidates, under the box."""
        offer = self._offer
        if offer is None:
            return []
        names = [styled(name, "reverse" if i == offer.index else ACCENT) for i, name in enumerate(offer.candidates)]
        first = max(0, (offer.index or 0) - _MOST_ROWS + 1)
        if not offer.details:
            shown = names[first:] if len(names) > _MOST_UNSCROLLED_NAMES else names
            return wrap(Text("  ").join(shown), width, "  ")[:_MOST_ROWS]
        room = max(name.cell_len for name in names) + 2
        rows = [
            clip(Text.assemble("  ", name, " " * (room - name.cell_len), styled(detail, "dim")), width)
            for name, detail in islice(zip(names, offer.details, strict=True), first, first + _MOST_ROWS)
        ]
        if len(names) > _MOST_ROWS:
            rows.append(styled(f"  {len(names)} in all; Tab goes through them", "dim"))
        return rows

    def _changed(self, buffer: Buffer) -> None:
        if buffer.text.startswith("/") and "\n" not in buffer.text:
            self._request(tabbed=False)
        else:
            self.forget_offer()

    def _request(self, *, tabbed: bool) -> None:
        self._asked += 1
        self._tabbed = tabbed
        self._ask(Complete(self._asked, self.buffer.text, self.buffer.cursor_position))

    def _select(self, offer: _Offer, index: int | None, text: str = "") -> None:
        self._fill(offer.start, text if index is None else offer.candidates[index])
        self.forget_offer()  # The change asked for new candidates, which would end the cycle.
        offer.index, self._offer, self._tabbed = index, offer, True

    def _fill(self, start: int, word: str) -> None:
        document = self.buffer.document
        self.buffer.document = Document(document.text[:start] + word + document.text_after_cursor, start + len(word))
