"""Finding the text that a model means, although it copied it loosely, and answering in the file's own style."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from heapq import nlargest
from itertools import islice, pairwise

from attrs import frozen

from wisp.base.text import shorten
from wisp.workspace.text_file import EditRefused, as_shown, indent_of

_LONGEST_LOOSE_FIND = 20_000
_MOST_MATCHES = 1000
_SHOWN_LINES, _SHOWN_COLUMNS = 8, 200
_TAB_WIDTH = 4

_TOKEN = re.compile(r"\w+|\n\s*|[^\s\u200b-\u200d\ufeff]")
_GAP = r"(?:[^\S\n]|[\u200b-\u200d\ufeff])"
_ALIKE = {mark: f"[{marks}]" for marks in ("'\"‘’“”", "-‐‑–—−") for mark in marks}


@frozen
class Match:
    start: int
    end: int
    exact: bool


def locate(text: str, find: str) -> Match | None:
    """Return the one place where `find` occurs in `text`, or `None`. Raises `EditRefused` if there are several.

    An exact match comes first. Failing that, spacing and the kind of quotes and dashes may differ.
    """
    for exact in (True, False):
        spans_of = _exact_spans if exact else _loose_spans
        spans = list(islice(spans_of(text, find), _MOST_MATCHES))
        whole = [span for span in spans if not any(_splits(text, at, r"\w\w") for at in span)]
        # Part of a word may be meant, as in a misspelling. `80` never means the start of `8080`.
        partial = [span for span in spans if exact and not any(_splits(text, at, r"\d\d") for at in span)]
        spans = whole or partial
        if len(spans) == 1:
            return Match(*spans[0], exact)
        if spans:
            lines = ", ".join(dict.fromkeys(str(line_at(text, start)) for start, _ in spans[:_SHOWN_LINES]))
            raise EditRefused(
                f"find occurs more than once (line {lines}); give more of the text around it, or its line"
            )
    return None


def _exact_spans(text: str, find: str) -> Iterator[tuple[int, int]]:
    start = -1
    while (start := text.find(find, start + 1)) >= 0:
        yield start, start + len(find)


def _loose_spans(text: str, find: str) -> Iterator[tuple[int, int]]:
    if 0 < len(find.strip()) <= _LONGEST_LOOSE_FIND and all(word in text for word in set(re.findall(r"\w+", find))):
        yield from (found.span(1) for found in re.finditer(f"(?=({_loosely(find)}))", text))


def _splits(text: str, at: int, pair: str) -> bool:
    return at > 0 and bool(re.fullmatch(pair, text[at - 1 : at + 1]))


def _loosely(find: str) -> str:
    tokens = _TOKEN.findall(find.strip())
    pattern = ""
    for before, token in pairwise(["", *tokens]):
        if before:
            pattern += _GAP + ("++" if re.fullmatch(r"\w\w", before[-1] + token[0]) else "*+")
        pattern += r"\n\s*+" if token[0] == "\n" else _ALIKE.get(token) or re.escape(token)
    return pattern


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def nearest_lines(text: str, find: str) -> str:
    """Return the lines most like `find`, numbered as `read_file` numbers them, or "" if none is much like it."""
    lines, wanted = text.split("\n"), find.strip().split("\n")[:_SHOWN_LINES]
    words = set(re.findall(r"\w+", " ".join(wanted).casefold()))
    shared = [len(words.intersection(re.findall(r"\w+", line.casefold()))) for line in lines]

    def likeness(first: int) -> float:
        pairs = zip(wanted, lines[first : first + len(wanted)], strict=False)
        ratios = (
            SequenceMatcher(None, a.strip()[:_SHOWN_COLUMNS], b.strip()[:_SHOWN_COLUMNS]).ratio() for a, b in pairs
        )
        return sum(ratios) / len(wanted)

    likely = nlargest(100, range(len(lines)), key=lambda first: sum(shared[first : first + len(wanted)]))
    if likeness(first := max(likely, key=likeness)) < 0.4:
        return ""
    rows = enumerate(lines[first : first + len(wanted)], first + 1)
    return "\n".join(f"{number}\t{shorten(as_shown(line), _SHOWN_COLUMNS)}" for number, line in rows)


def restyle(content: str, find: str, found: str, text: str) -> str:
    """Return `content` with the file's own indentation and spacing.

    The model wrote `content` to replace `find`, but `find` only loosely matched `found`, which is a part of `text`.
    Each line of `content` is therefore adjusted in the way that `found` differs from `find`.
    """
    theirs, ours = ([line for line in each.split("\n") if line.strip()] for each in (find, found))
    lines = content.split("\n")
    if len(theirs) != len(ours):
        return content
    step, unit = _width(indent_unit(f"{find}\n{content}")), indent_unit(text)
    paired: dict[int, int] = {}
    matcher = SequenceMatcher(None, [line.strip() for line in theirs], [line.strip() for line in lines], False)
    for _, first, last, start, end in matcher.get_opcodes():
        paired |= {at: max(0, min(first + at - start, last - 1)) for at in range(start, end)}
    styled = []
    for at, line in enumerate(lines):
        pair, width = paired[at], _width(indent_of(line))
        model = min(range(len(theirs)), key=lambda n: (abs(_width(indent_of(theirs[n])) - width), abs(n - pair)))
        levels, spaces = divmod(width - _width(indent_of(theirs[model])), step)
        base = indent_of(ours[model])
        indent = base + unit * levels if levels >= 0 else base[: max(0, len(base) + len(unit) * levels)]
        body = ours[pair] if line.strip() == theirs[pair].strip() else line
        styled.append(indent + " " * spaces + body.lstrip(" \t") if line.strip() else "")
    return "\n".join(styled)


def indent_unit(text: str) -> str:
    """Return the white space that `text` most often uses for one level of indentation."""
    indents = [indent_of(line) for line in text.split("\n") if line.strip()]
    if sum(indent[:1] == "\t" for indent in indents) > sum(indent[:2] == "  " for indent in indents):
        return "\t"
    steps = Counter(len(inner) - len(outer) for outer, inner in pairwise(indents) if len(inner) > len(outer) + 1)
    return " " * (steps.most_common(1)[0][0] if steps else min(filter(None, map(len, indents)), default=_TAB_WIDTH))


def with_tabs(content: str, text: str) -> str:
    """Return `content` indented with tabs if `text` is indented only with tabs, and otherwise unchanged."""
    if not re.search(r"^\t", text, re.MULTILINE) or re.search(r"^  +\S", text, re.MULTILINE):
        return content
    step = max(2, _width(indent_unit(content)))
    return re.sub(r"^ {2,}(?=\S)", lambda run: "\t" * max(1, len(run[0]) // step), content, flags=re.MULTILINE)


def _width(indent: str) -> int:
    return len(indent.expandtabs(_TAB_WIDTH))
