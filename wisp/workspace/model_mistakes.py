"""Mend or refuse the mistakes that a small model makes in the text of an edit. Only a plain one is mended.

Each rule first looks at the file, since what is a mistake in one file is the content of another.
"""

import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from wisp.base.text import counted, shorten
from wisp.workspace.syntax import has_parser, syntax_error
from wisp.workspace.text_file import EditRefused, TextFile, as_shown

_PROSE = (".md", ".markdown", ".mdx", ".rst", ".qmd", ".rmd")
_TABLES = (".tsv", ".tab", ".dat", ".csv", ".txt", "")
_FEWEST_LINES_TO_GUARD = 20

_FENCED = re.compile(r"\s*+(?:(?P<lead>[^\n`]*:)\n+)?(`{3,})(?P<language>[\w+#.-]*) *\n(?P<body>.*\n)\2\s*", re.DOTALL)
_END_OF_FILE = re.compile(r"^\[end of file\]\s*\Z", re.MULTILINE)
_CONTROL_TOKEN = re.compile(r"(?:<\|\w+\|>|</tool_call>|<end_of_turn>)\s*\Z")
_SHOWN_NUMBER = re.compile(r" *(\d{1,9})(?:\t|$)")
_OTHER_NUMBER = re.compile(r" *(\d{1,9})(?:[:|→] ?| \| ?| |$)")
_QUOTED = re.compile(r""""[^"]*"|'[^']*'|`[^`]*`""")
_PLAINLY_A_BREAK = re.compile(r"(?<!\\)\\n(?:$|\\[nt]|  )")  # At the end, or before an empty or an indented line.
_PATH_OR_PATTERN = re.compile(r":\\\w|/\\n")  # `C:\new` and `s/,/\n/` hold the same two characters.
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\ufffd]")
_CUT = re.compile(r"\[(?:more: call again with |… [^\]\n]{0,80}(?:left out|goes on))")
_PATCH = re.compile(
    r"^(?:@@ -\d+(?:,\d+)? \+\d|@@ from line |<{7} |\*\*\* Begin Patch|--- a/.*\n\+\+\+ )", re.MULTILINE
)
_COMMENT = r"(?:#|//|/\*|\{/\*|<!--|--|;|%|\(|\[|<)"
_ELLIPSIS = r"(?:\.\.\.|…)"
_LEFT_OUT = (
    r"\b(?:rest of|unchanged|omitted|truncated|for brevity|as before|as above|and so on|(?:stays?|remains?) the same"
    r"|(?:existing|remaining|previous|other|original) (?:\w+ )?(?:code|content|lines|functions|methods|tests|imports))"
)
_ELISION = re.compile(
    rf"{_COMMENT}+\s*{_ELLIPSIS}|{_COMMENT}.*(?:{_ELLIPSIS}\W*$|{_LEFT_OUT})|{_ELLIPSIS}(?:\s.*|,)?$"
    rf"|.*(?:[:{{]\s*{_ELLIPSIS}\W*$|\s(?:#|//|/\*).*{_LEFT_OUT})",
    re.IGNORECASE,
)


def mend(content: str, file: TextFile) -> tuple[str, list[str]]:
    """Strip what a model wrapped around `content`, such as a code fence. Return the text, and a note for each fix."""
    notes = []
    for note, mended in _MENDS.items():
        if (better := mended(content, file)) != content:
            content = better
            notes.append(note)
    return content, notes


def _without_control_token(content: str, file: TextFile) -> str:
    token = _CONTROL_TOKEN.search(content)
    if token and token[0].strip() not in file.text:
        return content[: token.start()]
    return content


def unescaped(content: str) -> str:
    """Undo one level of JSON escapes, for text that a model escaped twice."""
    with suppress(ValueError):
        quoted = re.sub(r'\\.|"', lambda found: '\\"' if found[0] == '"' else found[0], content)
        text: str = json.loads(f'"{quoted}"', strict=False)
        return text.encode().decode()
    return content


def _with_real_breaks(content: str, file: TextFile) -> str:
    """Turn each backslash and `n` into a line break, if the model wrote several lines as one."""
    line = content.removesuffix("\n")
    if "\n" in line or "\\n" not in line:
        return content
    if any("\\n" in _QUOTED.sub("", old) for old in file.lines):
        return content  # The file writes them outside quotes too.
    outside_quotes = _QUOTED.sub("''", line)
    breaks = outside_quotes.count("\\n")
    if _PLAINLY_A_BREAK.search(outside_quotes) or (breaks > 1 and not _PATH_OR_PATTERN.search(outside_quotes)):
        return unescaped(line)
    is_in_a_pattern = re.search(r"/.*\\n.*/", outside_quotes)
    if breaks and not is_in_a_pattern and syntax_error(file.path, line.encode("utf-8", "replace")):
        return unescaped(line)
    return content


def _without_fence(content: str, file: TextFile) -> str:
    fenced = _FENCED.fullmatch(content)
    if not fenced or "```" in file.text:
        return content
    if file.path.suffix.lower() in _PROSE:  # A document may well be meant to hold a block of code.
        is_a_wrapper = fenced["language"] in ("md", "markdown") and not fenced["lead"]
    else:
        is_a_wrapper = not re.search("^```", fenced["body"], re.MULTILINE)
    return fenced["body"] if is_a_wrapper else content


def without_numbers(content: str, file: TextFile) -> str:
    """Strip the line numbers and the `[end of file]` that a model copied from the output of `read_file`."""
    page = content if "[end of file]" in file.text else _END_OF_FILE.sub("", content)
    lines = page.split("\n")
    old = {line.strip() for line in file.lines if line.strip()}
    for pattern in (_SHOWN_NUMBER, _OTHER_NUMBER):
        numbers = _line_numbers(lines, pattern)
        if not numbers:
            continue
        bare = [line[found.end() :] if (found := pattern.match(line)) else line for line in lines]
        # How many more of the lines are the file's own, once their numbers are off.
        copied = sum(line.strip() in old for line in bare) - sum(line.strip() in old for line in lines)
        if pattern is _OTHER_NUMBER:  # Numbering a list is a fair thing to ask for. Numbering code is not.
            is_slip = copied > 1 and has_parser(file.path)
        elif any(map(pattern.match, file.lines)):
            is_slip = copied > 0
        else:
            continues_the_file = bool(old) and numbers[0] <= len(file.lines) + 1 and "\t" not in "".join(old)
            may_be_a_table = file.path.suffix.lower() in _TABLES
            is_slip = copied > 0 or continues_the_file or page != content or not may_be_a_table
        if is_slip:
            return "\n".join(bare)
    return page


def _line_numbers(lines: list[str], pattern: re.Pattern[str]) -> list[int]:
    """Return the numbers that begin the lines, if most lines have one, they never fall, and text follows some."""
    found = [match for match in map(pattern.match, lines) if match]
    numbers = [int(match[1]) for match in found]
    is_on_most_lines = 2 * len(numbers) > sum(map(bool, lines))
    has_text = any(match.string[match.end() :].strip() for match in found)
    if is_on_most_lines and has_text and numbers == sorted(numbers):
        return numbers
    return []


_MENDS: dict[str, Callable[[str, TextFile], str]] = {
    "left out the model's own end marker": _without_control_token,
    "took \\n for line breaks": _with_real_breaks,
    "left out the code fence": _without_fence,
    "left out read_file's line numbers": without_numbers,
}


def check_content(content: str, file: TextFile) -> None:
    """Raise `EditRefused` if `content` is not plain new text: it is a patch, is cut short or has stray characters."""
    if _CUT.search(content) and not _CUT.search(file.text):
        raise EditRefused("content holds wisp's mark of text that was not shown; replace only the part that changes")
    may_hold_a_patch = file.path.suffix.lower() in (".diff", ".patch", *_PROSE) or _PATCH.search(file.text)
    if _PATCH.search(content) and not may_hold_a_patch:
        raise EditRefused("content is a patch; give the old text as find, and only the new text as content")
    if odd := next((mark for mark in _CONTROL.findall(content) if mark not in file.text), None):
        cause = "stands for a letter that could not be read" if odd == "\ufffd" else "may be a backslash left single"
        raise EditRefused(f"content holds the character U+{ord(odd):04X}, which {cause}")


def check_nothing_elided(old: str, new: str) -> None:
    """Raise `EditRefused` if a placeholder, such as `# ... rest of the code`, would replace real lines."""
    before, after = Counter(_stripped_lines(old)), Counter(_stripped_lines(new))
    added = after - before
    lost = Counter({line: count for line, count in (before - after).items() if not _is_elision(line)})
    for line in filter(_is_elision, added):
        says_both = re.search(_ELLIPSIS, line) and re.search(_LEFT_OUT, line, re.IGNORECASE)
        if lost.total() > added.total() or (lost and says_both):
            raise EditRefused(
                f'"{shorten(as_shown(line), 80)}" would be written as it is, and {counted(lost.total(), "line")} lost; '
                "replace only the part that changes, or write every line"
            )


def _stripped_lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _is_elision(line: str) -> bool:
    return bool(_ELISION.match(line[:300]))


def check_not_an_excerpt(file: TextFile, new: str) -> None:
    """Raise `EditRefused` if `new`, which is to replace the whole file, looks like only a part of it."""
    old, lines = _stripped_lines(file.text), _stripped_lines(new)
    if len(old) < _FEWEST_LINES_TO_GUARD or len(lines) >= len(old):
        return
    is_its_start = lines[:-1] == old[: len(lines) - 1] and len(old) - len(lines) >= _FEWEST_LINES_TO_GUARD
    known = set(old)
    is_a_part = has_parser(file.path) or 3 * sum(line in known for line in lines) >= len(lines)
    if is_a_part and (2 * len(lines) < len(old) or is_its_start):
        raise EditRefused(
            f"write replaces the whole file, and would leave {len(lines)} of its {len(old)} lines; use replace to "
            "change or remove a part, or append to add one. To start afresh, remove the file first"
        )
