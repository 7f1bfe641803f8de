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
_MOST_CANDIDATES = 100
_LEAST_LIKENESS = 0.4

_TOKEN = re.compile(r"\w+|\n\s*|[^\s\u200b-\u200d\ufeff]")
_GAP = r"(?:[^\S\n]|[\u200b-\u200d\ufeff])"
_ALIKE = {mark: f"[{marks}]" for marks in ("'\"‘’“”", "-‐‑–—−") for mark in marks}


@frozen
class Match:
    """Where a text was found, as offsets, and whether it stands there letter for letter."""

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
    if not 0 < len(find.strip()) <= _LONGEST_LOOSE_FIND:
        return
    if not all(word in text for word in set(re.findall(r"\w+", find))):
        return
    for found in re.finditer(f"(?=({_loose_pattern(find)}))", text):  # The lookahead lets matches overlap.
        yield found.span(1)


def _splits(text: str, at: int, pair: str) -> bool:
    """Whether the two characters on either side of the offset `at` match the pattern `pair`."""
    return at > 0 and bool(re.fullmatch(pair, text[at - 1 : at + 1]))


def _loose_pattern(find: str) -> str:
    """Return a pattern that matches `find` with any spacing, and with any kind of quotes and dashes."""
    tokens = _TOKEN.findall(find.strip())
    pattern = ""
    for before, token in pairwise(["", *tokens]):
        if before:
            is_between_words = re.fullmatch(r"\w\w", before[-1] + token[0])
            pattern += _GAP + ("++" if is_between_words else "*+")
        if token.startswith("\n"):
            pattern += r"\n\s*+"
        else:
            pattern += _ALIKE.get(token, re.escape(token))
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

    # Comparing letters is slow, so only the stretches that share most words get that far.
    candidates = nlargest(_MOST_CANDIDATES, range(len(lines)), key=lambda at: sum(shared[at : at + len(wanted)]))
    first = max(candidates, key=likeness)
    if likeness(first) < _LEAST_LIKENESS:
        return ""
    rows = enumerate(lines[first : first + len(wanted)], first + 1)
    return "\n".join(f"{number}\t{shorten(as_shown(line), _SHOWN_COLUMNS)}" for number, line in rows)


def restyle(content: str, find: str, found: str, text: str) -> str:
    """Return `content` with the file's own indentation and spacing.

    The model wrote `content` to replace `find`, but `find` only loosely matched `found`, which is a part of `text`.
    Each line of `content` is therefore adjusted in the way that `found` differs from `find`.
    """
    as_copied, as_in_the_file = _filled_lines(find), _filled_lines(found)
    if len(as_copied) != len(as_in_the_file):
        return content
    models_step = _width(indent_unit(f"{find}\n{content}"))
    files_unit = indent_unit(text)
    lines = content.split("\n")

    styled = []
    for line, origin in zip(lines, _origins(lines, as_copied), strict=True):
        if not line.strip():
            styled.append("")
            continue
        guide = _nearest_in_depth(line, origin, as_copied)
        levels, spaces = divmod(_depth(line) - _depth(as_copied[guide]), models_step)
        indent = _shifted(indent_of(as_in_the_file[guide]), levels, files_unit) + " " * spaces
        is_unchanged = line.strip() == as_copied[origin].strip()
        body = as_in_the_file[origin] if is_unchanged else line
        styled.append(indent + body.lstrip(" \t"))
    return "\n".join(styled)


def _filled_lines(text: str) -> list[str]:
    return [line for line in text.split("\n") if line.strip()]


def _origins(new: list[str], old: list[str]) -> list[int]:
    """Return, for each new line, the index of the old line that it repeats, replaces or was put in after."""
    matcher = SequenceMatcher(None, [line.strip() for line in old], [line.strip() for line in new], autojunk=False)
    origins = []
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        for offset in range(new_end - new_start):
            origins.append(max(0, min(old_start + offset, old_end - 1)))
    return origins


def _nearest_in_depth(line: str, origin: int, old: list[str]) -> int:
    """Return the index of the old line that is indented most like `line`. Of equals, it is the nearest to `origin`."""
    return min(range(len(old)), key=lambda at: (abs(_depth(old[at]) - _depth(line)), abs(at - origin)))


def _shifted(indent: str, levels: int, unit: str) -> str:
    """Make an indentation so many levels deeper, or shallower if `levels` is negative."""
    if levels >= 0:
        return indent + unit * levels
    return indent[: max(0, len(indent) + len(unit) * levels)]


def indent_unit(text: str) -> str:
    """Return the white space that `text` most often uses for one level of indentation."""
    indents = [indent_of(line) for line in _filled_lines(text)]
    if sum(indent[:1] == "\t" for indent in indents) > sum(indent[:2] == "  " for indent in indents):
        return "\t"
    steps = Counter(len(inner) - len(outer) for outer, inner in pairwise(indents) if len(inner) > len(outer) + 1)
    if steps:
        [(usual_step, _)] = steps.most_common(1)
        return " " * usual_step
    return " " * min((len(indent) for indent in indents if indent), default=_TAB_WIDTH)


def with_tabs(content: str, text: str) -> str:
    """Return `content` indented with tabs if `text` is indented only with tabs, and otherwise unchanged."""
    if not re.search(r"^\t", text, re.MULTILINE) or re.search(r"^  +\S", text, re.MULTILINE):
        return content
    step = max(2, _width(indent_unit(content)))
    return re.sub(r"^ {2,}(?=\S)", lambda run: "\t" * max(1, len(run[0]) // step), content, flags=re.MULTILINE)


def _depth(line: str) -> int:
    return _width(indent_of(line))


def _width(indent: str) -> int:
    return len(indent.expandtabs(_TAB_WIDTH))
