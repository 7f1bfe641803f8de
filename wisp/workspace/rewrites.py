"""The kinds of edit, and the text that each makes of a file. Nothing here touches the disk."""

import re
from collections.abc import Iterator

from attrs import evolve, frozen

from wisp.base.text import encode
from wisp.workspace import model_mistakes
from wisp.workspace.loose_match import Match, line_at, locate, nearest_lines, restyle, with_tabs
from wisp.workspace.text_file import EditRefused, TextFile, indent_of

_FEWEST_REPEATED_LINES = 2
# A line that starts at the margin, and is not one that closes or continues a block.
_UNINDENTED_STATEMENT = re.compile(r"(?!(?:else|elif|except|finally|end|fi|done|esac)\b)[^\s)\]}<]")


@frozen
class Write:
    content: str


@frozen
class Append:
    content: str


@frozen
class Replace:
    """Replace `find`, which must occur in just one place, with `content`."""

    find: str
    content: str


@frozen
class ReplaceLine:
    """Replace the line of number `line`. If that line does not hold `find`, replace the one line that does."""

    line: int
    content: str
    find: str = ""


@frozen
class ReplaceLines:
    """Replace the lines from `first` to `last`, both included and counted from 1.

    If `content` is not indented, it gets the indentation of those lines.
    """

    first: int
    last: int
    content: str


Rewrite = Write | Append | Replace | ReplaceLine | ReplaceLines


@frozen
class Splice:
    """`new` takes the place of the file's text from `start` to `end`."""

    start: int
    end: int
    new: str
    notes: tuple[str, ...] = ()

    def applied_to(self, text: str) -> str:
        return text[: self.start] + self.new + text[self.end :]

    def noting(self, note: str, new: str) -> "Splice":
        """Return this splice with other text, and with a `note` that tells the model why, if the text differs."""
        if new == self.new:
            return self
        return evolve(self, new=new, notes=(*self.notes, note))


def drafts(file: TextFile, rewrite: Rewrite) -> list[Splice]:
    """Return each way to apply `rewrite` that the model may have meant, the likeliest first. Raises `EditRefused`."""
    content, notes = model_mistakes.mend(file.as_stored(encode(rewrite.content).decode()), file)
    found: list[Splice]
    match rewrite:
        case Write():
            found = [_whole(file, content)]
        case Append():
            found = [_appended(file, content)]
        case Replace(find):
            found = list(_replaced(file, file.as_stored(find), content))
        case ReplaceLine(line, _, find):
            found = [_one_line(file, line, file.as_stored(find), content)]
        case ReplaceLines(first, last):
            found = list(_several_lines(file, first, last, content))
    old = file.text[found[0].start : found[0].end]
    file.check_encoding(found[0].applied_to(file.text), may_lose=old if isinstance(rewrite, Replace) else "")
    model_mistakes.check_content(content, file)
    model_mistakes.check_nothing_elided(old, found[0].new)
    if isinstance(rewrite, Write):
        model_mistakes.check_not_an_excerpt(file, content)
    return [evolve(draft, notes=(*notes, *draft.notes)) for draft in found]


def _with_tabs(draft: Splice, file: TextFile) -> Splice:
    """Indent the draft with the file's tabs, unless changing white space is all that the edit does."""
    if draft.new.split() == file.text[draft.start : draft.end].split():
        return draft
    return draft.noting("indented with the file's tabs", with_tabs(draft.new, file.text))


def _whole(file: TextFile, content: str) -> Splice:
    if file.text and not content.strip():  # An argument that a model leaves out arrives empty.
        raise EditRefused("content is empty, which would erase the file; give the new text, or empty it with a command")
    keeps_lines = set(filter(None, file.lines)).intersection(content.split("\n"))
    if keeps_lines and file.text.endswith("\n") and not content.endswith("\n"):
        content += "\n"
    return _with_tabs(Splice(0, len(file.text), content), file)


def _appended(file: TextFile, content: str) -> Splice:
    text = file.text
    draft = Splice(len(text), len(text), content)
    existing = text.rstrip("\n") + "\n"
    added = content.removeprefix(existing)
    if len(file.lines) >= _FEWEST_REPEATED_LINES and added.strip():
        draft = draft.noting("left out the lines that the file has already", added)
    if text.endswith("\n"):
        if draft.new and not draft.new.endswith("\n"):
            draft = evolve(draft, new=draft.new + "\n")
    elif text and draft.new and not draft.new.startswith("\n"):
        draft = draft.noting("began a new line", "\n" + draft.new)
    return _with_tabs(draft, file)


def _replaced(file: TextFile, find: str, content: str) -> Iterator[Splice]:
    text = file.text
    find, content, match = _located(file, find, content)
    if find in content and text.startswith(content, max(0, match.start - content.index(find))):
        raise EditRefused("the file already has that text there; nothing was changed")
    margin = text[text.rfind("\n", 0, match.start) + 1 : match.start]  # What is before the match on its line.
    if match.exact:
        draft = _exact(text, match, margin, find, content)
    else:
        draft = _near(text, match, margin, find, content)
    draft = _without_repeats(_with_tabs(draft, file), text)
    is_one_indented_line = margin.isspace() and "\n" not in find.strip()
    if match.exact and is_one_indented_line:
        yield from _indentations(draft, margin)
    else:
        yield draft


def _exact(text: str, match: Match, margin: str, find: str, content: str) -> Splice:
    """Return the splice for a `find` that matched exactly. It neither joins two lines nor indents one twice."""
    drops_a_line_break = find.endswith("\n") and content and not content.endswith("\n")
    if drops_a_line_break and not find.startswith("\n") and not text.startswith("\n", match.end):
        content += "\n"
    elif margin.isspace() and not indent_of(find) and content.split() != find.split():
        content = content.removeprefix(margin)
    return Splice(match.start, match.end, content)


def _located(file: TextFile, find: str, content: str) -> tuple[str, str, Match]:
    """Look for `find` as it is, and then without each slip that a model makes in copying.

    Return the reading of `find` that matched, the `content` that goes with it, and the match. Raises `EditRefused`.
    """
    if not find:
        raise EditRefused("replace needs find, the exact text to replace, or line, its number")
    without_line_numbers = re.sub(r"^ *\d+\t", "", find, flags=re.MULTILINE)
    unescaped_content = content if "\n" in content else model_mistakes.unescaped(content)
    unwrapped, _ = model_mistakes.mend(find, file)
    readings = {find: content}
    readings.setdefault(without_line_numbers, content)
    readings.setdefault(model_mistakes.unescaped(find), unescaped_content)
    readings.setdefault(unwrapped, content)
    for reading, its_content in readings.items():
        if reading and (match := locate(file.text, reading)):
            return reading, its_content, match
    if near := nearest_lines(file.text, find):
        raise EditRefused(f"find does not occur in the file; copy the text exactly. The nearest is:\n{near}")
    raise EditRefused("find does not occur in the file; read the file and copy the text exactly")


def _near(text: str, match: Match, margin: str, find: str, content: str) -> Splice:
    """Return the splice for a `find` that matched only loosely.

    Such a match has no white space at its ends, so whatever `find` has there is taken off `content` too.
    """
    start, end = match.start, match.end
    notes = ("find matched but for its spacing or quotes",)
    leading_breaks = find.removesuffix(find.lstrip("\n"))
    trailing_space = find.removeprefix(find.rstrip())
    content = content.removeprefix(leading_breaks).removesuffix(trailing_space)
    new = restyle(content, find, indent_of(margin) + text[start:end], text)
    if margin.strip():
        return Splice(start, end, new.lstrip(" \t"), notes)
    if not new and text.startswith("\n", end):
        end += 1  # A line that is deleted takes its line break along.
    return Splice(start - len(margin), end, new, notes)


def _indentations(draft: Splice, margin: str) -> Iterator[Splice]:
    """Yield the draft with and without `margin` before its later lines, the likelier first.

    A model that finds one line without its indentation may write the next lines without it too.
    """
    first, *rest = draft.new.split("\n")
    with_margin = [margin + line if line else "" for line in rest]
    indented = draft.noting("kept the line's indentation", "\n".join([first, *with_margin]))
    if rest and _UNINDENTED_STATEMENT.match(rest[0]):
        yield from (indented, draft)
    else:
        yield from (draft, indented)


def _without_repeats(draft: Splice, text: str) -> Splice:
    """Drop the draft's last lines if the file already has them just after it.

    A model that rewrites a whole function may give only its first line as `find`, and the rest would then come twice.
    """
    lines, following = draft.new.rstrip("\n").split("\n"), text[draft.end :].removeprefix("\n").split("\n")
    if not (text.startswith("\n", draft.end) or text.endswith("\n", 0, draft.end)):
        return draft
    for at in range(1, len(lines)):
        if lines[at] == following[0] and lines[at:] == following[: len(lines) - at]:
            if sum(bool(re.search(r"\w", line)) for line in lines[at:]) >= _FEWEST_REPEATED_LINES:
                new = "\n".join(lines[:at])
                if not text.startswith("\n", draft.end):
                    new += "\n"
                return draft.noting("left out the lines that follow already", new)
            break
    return draft


def _span(file: TextFile, first: int, last: int) -> tuple[int, int]:
    """Return the offsets of the lines from `first` to `last`, without the last line break."""
    lines = file.lines
    if not 1 <= first <= last <= len(lines):
        raise EditRefused(f"there is no line {last}; the file has {len(lines)}")
    start = sum(map(len, lines[: first - 1])) + first - 1
    return start, start + len("\n".join(lines[first - 1 : last]))


def _one_line(file: TextFile, number: int, find: str, content: str) -> Splice:
    number = _line_meant(file, number, find.rstrip("\n"))
    start, end = _span(file, number, number)
    content = content.removesuffix("\n")
    if "\n" in content:
        raise EditRefused("with line, content must be a single line; use find to replace several")
    old = file.text[start:end]
    draft = Splice(start, end, content)
    is_unindented = bool(content[:1].strip())
    has_spaces_for_tabs = old.startswith("\t") and content.startswith(" ")
    if (is_unindented or has_spaces_for_tabs) and content.strip() != old.strip():
        return draft.noting("kept the line's indentation", indent_of(old) + content.lstrip(" "))
    return draft


def _line_meant(file: TextFile, number: int, find: str) -> int:
    """Return `number` if that line holds `find`, and otherwise the one line that does. Raises `EditRefused`."""
    start, end = _span(file, number, number)
    if find in file.text[start:end]:
        return number
    holders = [at for at, line in enumerate(file.lines, 1) if find in line]
    if len(holders) == 1:
        return holders[0]
    if holders or "\n" in find:
        raise EditRefused(f"line {number} does not contain find, and {len(holders)} other lines do; read the file")
    if locate(file.text[start:end], find):
        return number
    _, _, match = _located(file, find, "")
    return line_at(file.text, match.start)


def _several_lines(file: TextFile, first: int, last: int, content: str) -> Iterator[Splice]:
    start, end = _span(file, first, last)
    if not content.strip():
        yield Splice(start, min(end + 1, len(file.text)), "")
        return
    draft = _without_repeats(_with_tabs(Splice(start, end, content.strip("\n")), file), file.text)
    margin = indent_of(file.text[start:end].lstrip("\n"))
    if margin and not indent_of(draft.new):
        yield draft.noting("kept the lines' indentation", re.sub(r"^(?=.)", margin, draft.new, flags=re.MULTILINE))
        yield draft.noting("kept the lines' indentation", margin + draft.new)
    else:
        yield draft
