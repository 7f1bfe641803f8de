"""Making a change in a file that someone else has changed too, without touching a line of theirs."""

from difflib import SequenceMatcher
from itertools import pairwise

from attrs import frozen

_MOST_LINES_TO_ALIGN = 10_000


@frozen
class Merged:
    """The result of a merge. It is not `complete` if a hunk was left out because the other writer changed its lines."""

    content: bytes
    complete: bool


def carry_over(old: bytes, new: bytes, current: bytes) -> Merged:
    """Make the change from `old` to `new` in `current`, hunk by hunk.

    `current` may stem from either: an editor that never reloaded a file saves it without the edit made meanwhile.
    """
    if current in (old, new):
        return Merged(new, complete=True)
    if b"\0" in old + new + current:
        return Merged(current, complete=False)
    old_lines, new_lines, lines = (content.splitlines(keepends=True) for content in (old, new, current))
    from_old, from_new = _Alignment.of(old_lines, lines), _Alignment.of(new_lines, lines)
    complete, splices = True, []
    for old_span, new_span in _Alignment.of(old_lines, new_lines).differences():
        place, is_made = from_old.find(old_span), from_new.find(new_span) is not None
        if is_made and (place is None or from_new.distance <= from_old.distance):
            continue
        if place is None and not old_span:
            place = from_old.beside(old_span.start)  # To add lines overwrites nothing, so one neighbour will do.
        if place is not None:
            splices.append((place, new_lines[new_span.start : new_span.stop]))
        elif new_span or from_old.has_any(old_span) or from_new.distance > from_old.distance:
            complete = False
    for place, replacement in reversed(splices):
        lines[place.start : place.stop] = replacement
    return Merged(_joined(lines), complete)


def _joined(lines: list[bytes]) -> bytes:
    """Join lines, and add a line break to any but the last that lacks one."""
    ended = [line if line.endswith((b"\n", b"\r")) else line + b"\n" for line in lines[:-1]]
    return b"".join(ended + lines[-1:])


@frozen
class _Alignment:
    """Which line of a second text each unchanged line of a first one is. The places just beyond each end count too."""

    places: dict[int, int]
    distance: int

    @classmethod
    def of(cls, first: list[bytes], second: list[bytes]) -> "_Alignment":
        shorter, head, tail = min(len(first), len(second)), 0, 0
        while head < shorter and first[head] == second[head]:
            head += 1
        while head + tail < shorter and first[-1 - tail] == second[-1 - tail]:
            tail += 1
        places = {at: at for at in range(-1, head)}
        middles = first[head : len(first) - tail], second[head : len(second) - tail]
        if sum(map(len, middles)) <= _MOST_LINES_TO_ALIGN:  # difflib is quadratic.
            for start, other_start, size in SequenceMatcher(None, *middles, autojunk=False).get_matching_blocks():
                places |= {head + start + step: head + other_start + step for step in range(size)}
        places |= {len(first) - step: len(second) - step for step in range(tail, -1, -1)}
        return cls(places, len(first) + len(second) - 2 * (len(places) - 2))

    def differences(self) -> list[tuple[range, range]]:
        """Return each stretch that differs, as its range of lines in the first text and its range in the second."""
        gaps = [
            (range(start + 1, end), range(other_start + 1, other_end))
            for (start, other_start), (end, other_end) in pairwise(self.places.items())
        ]
        return [(first, second) for first, second in gaps if first or second]

    def find(self, span: range) -> range | None:
        """Return where the lines of `span` are in the second text, or `None` unless they are unchanged and together.

        An empty span is found by the two lines around it.
        """
        needed = span or range(span.start - 1, span.start + 1)
        start = self.places.get(needed.start)
        if start is None or any(self.places.get(at) != start + step for step, at in enumerate(needed)):
            return None
        return range(start, start + len(span)) if span else range(start + 1, start + 1)

    def beside(self, at: int) -> range | None:
        """Return where to insert before line `at` in the second text, if just one of its two neighbours is left."""
        above, below = self.places.get(at - 1), self.places.get(at)
        if above is not None and below is None:
            return range(above + 1, above + 1)
        if below is not None and above is None:
            return range(below, below)
        return None

    def has_any(self, span: range) -> bool:
        return any(at in self.places for at in span)
