"""Finds and masks a text's credentials and personal data, and keeps a mask from being saved over what it hid."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise

from attrs import evolve

from wisp.base.text import without_colour
from wisp.privacy.personal_rules import PERSONAL_RULES
from wisp.privacy.rule import Folded, Span
from wisp.privacy.secret_rules import PRIVATE_KEYS, SECRET_RULES

MARKER = re.compile(r"\[REDACTED:[a-z-]+(?:#\d+)?\]")
Finder = Callable[[str], list[Span]]

# No rule reads further from a value than this, and no private key is longer.
_BEHIND, _AHEAD = 2048, 32 * 1024
_MOST_NUMBERED = 500_000
_WIDE = re.compile(r"[^\0](\0|\0{3})[^\0]\1")
# Other NULs part words, as in /proc/self/environ. A terminal's link is kept, since its address may hold a credential.
_UNSEEN = (
    ("\0", re.compile(r"\0(?:\0\0(?:(?<=\0{3}[^\0]\0{3})|(?=[^\0]\0{3}))|(?<=\0[^\0]\0)|(?=[^\0]\0))")),
    ("\x1b", re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[()][0-9A-Z])")),
    ("\r", re.compile(r"\r(?=\n)")),
)

REMEDY = "a REDACTED marker stands for a hidden value; change only the text around it, and leave the value alone"


def find_spans(text: str, *, personal: bool = False) -> list[Span]:
    """Find the credentials in `text`, and with `personal` its personal data too, in order and not overlapping."""
    folded = Folded(text)
    spans = [Span(*place, rule.kind) for rule in SECRET_RULES for place in rule.places(text, folded)]
    if personal:
        spans += [Span(*place, rule.kind, "personal") for rule in PERSONAL_RULES for place in rule.places(text, folded)]
    return without_overlaps(spans)


def without_overlaps(spans: Sequence[Span]) -> list[Span]:
    """Sort spans, and keep one of those that overlap.

    A secret beats personal data; then the earliest start wins, then the longest, then the first given.
    """
    secrets = _joined(span for span in spans if span.category == "secret")
    ends = [secret.end for secret in secrets]

    def is_clear(span: Span) -> bool:
        following = bisect_right(ends, span.start)
        return following == len(secrets) or secrets[following].start >= span.end

    return _joined([*secrets, *(span for span in spans if span.category == "personal" and is_clear(span))])


def preview(value: str) -> str:
    """Show just enough of `value` for its owner to recognise it."""
    if len(value) >= 16:
        shown = 4
    elif len(value) >= 8:
        shown = 2
    else:
        shown = 0
    return f"{value[:shown]}…({len(value)} chars)"


def _joined(spans: Iterable[Span]) -> list[Span]:
    kept: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not kept or span.start >= kept[-1].end:
            kept.append(span)
        elif span.end > kept[-1].end:
            # The winner grows, or the end of the other value would stay in the clear.
            kept[-1] = evolve(kept[-1], end=span.end)
    return kept


def mask_secrets(text: str, *, personal: bool = False) -> str:
    """Put `[REDACTED:kind]` in place of each credential. A text with none is returned itself, colour and all."""
    plain = without_colour(text)
    spans = find_spans(plain, personal=personal)
    return replace_spans(plain, spans, lambda span: span.kind) if spans else text


def mask_private_keys(text: str) -> str:
    """Mask only what cannot be recognised a line at a time. Much quicker than `mask_secrets` on a large text."""
    if "PRIVATE KEY" not in text:
        return text
    folded = Folded(text)
    spans = [Span(*place, rule.kind) for rule in PRIVATE_KEYS for place in rule.places(text, folded)]
    return replace_spans(text, without_overlaps(spans), lambda span: span.kind)


def without_unseen(text: str) -> str:
    """Remove what a reader does not see: the NULs of UTF-16, colour codes and the CR of each CRLF."""
    for cue, pattern in _UNSEEN:
        if cue not in text:
            continue
        if cue == "\r":
            text = text.replace("\r\n", "\n")  # This is much quicker than the pattern.
            continue
        text = pattern.sub("", text)
    return text


def as_saved(find: Finder, text: str, stage: int = 0) -> list[Span]:
    """Apply `find` to `without_unseen(text)`, and return the spans at their places in `text` itself."""
    if stage == len(_UNSEEN):
        return find(text)
    cue, pattern = _UNSEEN[stage]
    plain = pattern.sub("", text) if cue in text else text
    spans = as_saved(find, plain, stage + 1)
    if not spans or len(plain) == len(text):
        return spans
    # Where in `plain` each gap is, and how much is missing up to there.
    gaps, missing = [], [0]
    for gap in pattern.finditer(text):
        gaps.append(gap.start() - missing[-1])
        missing.append(missing[-1] + len(gap[0]))

    def saved(at: int) -> int:
        return at + missing[bisect_right(gaps, at)]

    return [evolve(span, start=saved(span.start), end=saved(span.end - 1) + 1) for span in spans]


def spans_in_stream(pieces: Iterable[str], find: Finder) -> Iterator[tuple[str, list[Span]]]:
    """Yield a long text in parts, each with its spans. The searches overlap, so no value is lost at an edge."""
    before = held = ""
    for piece, following in pairwise(chain(filter(None, pieces), [""])):
        text = before + held + piece
        spans = [span for span in find(text) if span.end > len(before)]
        shift = len(before)
        end = len(text)
        if following:  # The end of the text is held for the next search, from the start of a line if possible.
            end = max(shift, len(text) - _AHEAD)
            end = text.rfind("\n", shift, end) + 1 or end
        for span in spans:
            if span.start < end < span.end:
                end = span.end
                break
        own = [
            Span(max(0, span.start - shift), span.end - shift, span.kind, span.category)
            for span in spans
            if span.start < end
        ]
        yield text[shift:end], own
        before, held = text[max(0, end - _BEHIND) : end], text[end:]


class Markers:
    """Replaces spans by `[REDACTED:kind#N]`, with the same number for the same value in every text that it is given.

    Once `is_full`, a new value gets a marker with no number, so that memory stays bounded.
    """

    def __init__(self) -> None:
        self._numbers: dict[int, int] = {}
        self._counts: Counter[str] = Counter()

    @property
    def is_full(self) -> bool:
        return len(self._numbers) >= _MOST_NUMBERED

    def replace(self, text: str, spans: Iterable[Span]) -> str:
        return replace_spans(
            text, spans, lambda span: self._label(span.kind, without_unseen(text[span.start : span.end]))
        )

    def _label(self, kind: str, value: str) -> str:
        key = hash((kind, value))
        if key not in self._numbers:
            if self.is_full:
                return kind
            self._counts[kind] += 1
            self._numbers[key] = self._counts[kind]
        return f"{kind}#{self._numbers[key]}"


def replace_spans(text: str, spans: Iterable[Span], label: Callable[[Span], str]) -> str:
    """Put a marker in place of each span. The spans must be in order, and not overlap."""
    parts: list[str] = []
    position = 0
    for span in spans:
        parts += text[position : span.start], _in_place_of(text[span.start : span.end], f"[REDACTED:{label(span)}]")
        position = span.end
    return "".join(parts) + text[position:]


def _in_place_of(value: str, marker: str) -> str:
    """Give `marker` the line ends that `value` had, and write it in UTF-16 or UTF-32 if `value` was."""
    if "\n" in value or "\r" in value:
        marker += "".join(re.findall(r"[\r\n]", value))
    if "\0" in value and (wide := _WIDE.search(value)):
        padding = wide[1]
        marker = padding.join(marker)
        # What follows the marker must still start on a whole character.
        missing = (len(value.encode(errors="surrogateescape")) - len(marker)) % (len(padding) + 1)
        return marker + "\0" * missing
    return marker


def names_a_mask(line: str) -> bool:
    """Say whether a shell line has a marker. This is looser than `MARKER`, since its brackets may be escaped."""
    return "REDACTED:" in line


def puts_mask_over_value(before: str, after: str) -> bool:
    """Say whether a file gains a marker, and either loses a line or holds a credential that it could override."""
    new_markers = Counter(MARKER.findall(after)) - Counter(MARKER.findall(before))
    if not new_markers:
        return False
    lost_lines = Counter(before.splitlines()) - Counter(after.splitlines())
    return bool(lost_lines or find_spans(before))
