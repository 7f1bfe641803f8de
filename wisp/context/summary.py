"""Shorten the turns that leave the context to a few lines each, and ask the model for a running summary of them."""

from collections.abc import Iterable

from wisp.base.text import BYTES_PER_TOKEN, byte_size, first_bytes, shorten
from wisp.context.blocks import SENTENCE_END
from wisp.context.side_calls import wording
from wisp.journal.calls import ToolUse
from wisp.journal.entries import CommandEntry, NoticeEntry, PromptEntry, ReplyEntry
from wisp.journal.record import Item
from wisp.models.protocol import ModelRequest, User
from wisp.privacy.redaction import mask_secrets

_MOST_BYTES = 12_000
_LEAST_LINE_BYTES = 60
_LONGEST_CALL = 120
_MOST_SUMMARY_TOKENS = 400


def summary_request(items: Iterable[Item], earlier: str, size: int, window: int) -> ModelRequest:
    """Return the request for a summary of at most `size` bytes, which adds `items` to the `earlier` summary."""
    words = wording().summarising
    background = words["earlier"].format(summary=earlier) if earlier else ""
    message = User(words["request"].format(turns=abridged(items, window, with_calls=True)), background)
    tokens = min(size // BYTES_PER_TOKEN, _MOST_SUMMARY_TOKENS)
    return ModelRequest(words["system"], (message,), think=False, max_tokens=tokens, temperature=0)


def fit_summary(summary: str, size: int) -> str:
    """Return a summary as one line of at most `size` bytes, with its secrets masked.

    The first sentence says what it is all about, so the sentences to go are the oldest after that one.
    """
    first, *rest = SENTENCE_END.split(" ".join(mask_secrets(summary).split()))
    while rest and byte_size(" ".join([first, *rest])) > size:
        del rest[0]
    return first_bytes(" ".join([first, *rest]), size)


def abridged(items: Iterable[Item], window: int, *, with_calls: bool) -> str:
    """Return the conversation as a line for each item, in at most a third of the window.

    No tool's output is among it, so that a file cannot plant a fact. A long line keeps its two ends.
    """
    lines = []
    for item in items:
        if line := _line(item, with_calls):
            lines.append(" ".join(line.split()))
    room = min(window * BYTES_PER_TOKEN // 3, _MOST_BYTES)
    lines = lines[-(room // _LEAST_LINE_BYTES) :]
    longest_that_fits = _largest_equal_share([byte_size(line) + 1 for line in lines], room)
    # A small model, which is what has a small window, loses its way in pasted material.
    longest_readable = max(window // 24, 2 * _LEAST_LINE_BYTES)
    return "\n".join(_without_middle(line, min(longest_that_fits, longest_readable)) for line in lines)


def _line(item: Item, with_calls: bool) -> str | None:
    match item.content:
        case PromptEntry(text):
            return f"Person: {text}"
        case ReplyEntry(text, cuts):
            return f"Assistant: {text[: cuts[0].start] if cuts else text}"
        case NoticeEntry(text):
            return f"Note: {text}"
        case ToolUse(call) if with_calls:
            return f"Assistant used {shorten(f'{call.name} {call.arguments}', _LONGEST_CALL)}"
        case CommandEntry(result) if with_calls:
            return f"The person ran {shorten(result.command, _LONGEST_CALL)}"
    return None


def _largest_equal_share(sizes: list[int], room: int) -> int:
    """Return the size to which the long ones must be cut for all to fit in `room`. The short ones stay whole."""
    for index, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - index)
        if size > share:
            return share
        room -= size
    return max(sizes, default=0)


def _without_middle(line: str, size: int) -> str:
    if byte_size(line) <= size:
        return line
    half = size // 2 - 3  # The ellipsis and its spaces take the rest.
    start, end = first_bytes(line, half), first_bytes(line[::-1], half)[::-1]
    return f"{start} … {end}"
