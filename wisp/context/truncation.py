"""Cut the middle out of a long result, so that it fits its budget, and say which lines were held back."""

from collections.abc import Sequence

from attrs import evolve

from wisp.base.text import byte_size, counted, encode, human_size
from wisp.journal.calls import HeldBack
from wisp.journal.results import CommandResult, Failed, Refused, Result, TextResult

_LEAST_BUDGET = 4 << 10
_MOST_BUDGET = 64 << 10
_MARKER_BYTES = 56  # The line that stands where the middle was.
_NOTE_BYTES = 100  # The line at the end that says what was held back.


def budget_for(window: int) -> int:
    """Return the bytes that one tool result may take. At four bytes a token, that is an eighth of the window."""
    return min(max(window // 2, _LEAST_BUDGET), _MOST_BUDGET)


def fit(result: Result, budget: int) -> tuple[Result, HeldBack | None]:
    """Return a result of at most `budget` bytes, and the lines held back, numbered as in the model's text of it all."""
    whole = result.for_model()
    size = byte_size(whole)
    if size <= budget:
        return result, None
    match result:
        case CommandResult(stdout=stdout, stderr=stderr):
            lines_ahead = [2 if stdout else 1, 1]  # The exit status, and each stream's title.
            framing = size - sum(byte_size(text.removesuffix("\n")) for text in (stdout, stderr))
            [stdout, stderr], held_back = fit_texts([stdout, stderr], budget - framing, lines_ahead)
            return evolve(result, stdout=stdout, stderr=stderr), held_back
        case Refused(reason=reason):
            framing = size - byte_size(reason)
            [reason], held_back = fit_texts([reason], budget - framing)
            return evolve(result, reason=reason), held_back
        case Failed(message):
            framing = size - byte_size(message)
            [message], held_back = fit_texts([message], budget - framing)
            return evolve(result, message=message), held_back
    [text], held_back = fit_texts([whole], budget)
    return TextResult(text), held_back


def fit_texts(texts: Sequence[str], budget: int, ahead: Sequence[int] = (0, 0)) -> tuple[list[str], HeldBack | None]:
    """Cut one or two texts to share `budget` bytes, and return them with the lines held back.

    The lines are numbered as if the texts stood one after another, with so many lines `ahead` of each.
    """
    bodies = [encode(text.removesuffix("\n")) for text in texts]
    sizes = [len(body) for body in bodies]
    if sum(sizes) <= budget:
        return list(texts), None
    shares = _shares(sizes, max(0, budget - _NOTE_BYTES))
    fitted, ranges = [], []
    lines_before = 0
    for text, body, share, lines_ahead in zip(texts, bodies, shares, ahead, strict=False):
        lines_before += lines_ahead
        if len(body) <= share:
            fitted.append(text)
        else:
            shortened, first, last = _without_middle(body, share)
            fitted.append(shortened + "\n" if text.endswith("\n") else shortened)
            ranges.append((lines_before + first, lines_before + last))
        if text:
            lines_before += body.count(b"\n") + 1
    return fitted, HeldBack(tuple(ranges)) if ranges else None


def _shares(sizes: list[int], room: int) -> list[int]:
    """Share out `room` by size. Each gets at least a fifth, so that a flood on stdout never hides stderr."""
    floors = [min(size, room // max(5, len(sizes))) for size in sizes]
    spare = room - sum(floors)
    wanted = max(1, sum(sizes) - sum(floors))
    return [floor + spare * (size - floor) // wanted for size, floor in zip(sizes, floors, strict=True)]


def _without_middle(body: bytes, room: int) -> tuple[str, int, int]:
    """Return `body` with a marker in place of its middle, and the numbers of the first and last lines that went."""
    start, end = _middle(body, max(0, room - _MARKER_BYTES))
    first = body.count(b"\n", 0, start) + 1
    last = first + body.count(b"\n", start, end - 1)
    head = body[:start].decode(errors="ignore").removesuffix("\n")
    marker = f"[… {counted(last - first + 1, 'line')} ({human_size(end - start)}) held back …]"
    tail = body[end:].decode(errors="ignore")
    return "\n".join(part for part in (head, marker, tail) if part), first, last


def _middle(body: bytes, room: int) -> tuple[int, int]:
    """Return the span to hold back. It is of whole lines, unless one line alone is more than half the room."""
    line_break = body.rfind(b"\n", 0, room // 2)
    start = room // 2 if line_break < 0 else line_break + 1
    earliest_end = len(body) - (room - start)
    line_break = body.find(b"\n", earliest_end - 1)
    end = earliest_end if line_break < 0 else line_break + 1
    return start, end
