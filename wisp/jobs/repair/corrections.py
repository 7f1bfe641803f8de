"""From a suspect to the code that a model is shown, and from the model's reply back to a change of the file."""

import difflib
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from attrs import frozen

from wisp.jobs.repair.suspects import Suspect
from wisp.jobs.repair.trials import Rewritten
from wisp.workspace import model_mistakes
from wisp.workspace.code_map import SourceFile
from wisp.workspace.definitions import definitions
from wisp.workspace.loose_match import with_tabs
from wisp.workspace.text_file import EditRefused, TextFile, as_shown, indent_of

_LONGEST_PURPOSE, _SHORT_PURPOSE = 900, 300
_LEAST_LIKENESS = 0.7
_NAME = re.compile(r"[A-Za-z_$][\w$]*")
_IMPORT = re.compile(r"(?:import |from \S+ import |#include |(?:const|let|var) .*= require\()")
_HASH_COMMENT = re.compile(r"^\s*#.*|\s+# [^\"'`]*$")
_SLASH_COMMENT = re.compile(r"^\s*(?://|/\*|\*(?:[ /]|$)).*|\s+// [^\"'`]*$")
_WITH_HASH_COMMENTS = (".py", ".pyi", ".rb", ".sh", ".bash", ".pl", ".ex", ".exs")
_DOCSTRING = re.compile(r"\s*[rRuU]?(\"\"\"|''')")
_TOKEN = re.compile(r"""\w*"(?:\\.|[^"])*"|\w*'(?:\\.|[^'])*'|`[^`]*`|/(?:\\.|[^/ ])[^/]*/|\w+|\S""")
_BRANCH = re.compile(r"\b(?:if|elif|case|except|catch)\b")
_FENCE = re.compile(r"```\w*\n?")
_TRIVIAL_VALUE = re.compile(r"(?i)true|false|none|null|undefined|-?[01](?:\.0)?|''|\"\"|\[\]|\{\}|\(\)")


@frozen
class Excerpt:
    """A suspect's code. `numbers` are the lines that a model is shown, which leaves out comments and docstrings."""

    file: SourceFile
    suspect: Suspect
    numbers: tuple[int, ...]
    is_whole: bool

    @classmethod
    def of(cls, file: SourceFile, suspect: Suspect, most_lines: int) -> "Excerpt":
        """Of a longer one, it is the first line, the likeliest lines, and then those near the likeliest of all."""
        span = suspect.span
        code = without_comments(file.path, file.lines[span.first - 1 : span.last])
        numbers = [number for number, line in enumerate(code, span.first) if line.strip()]
        if len(numbers) <= most_lines:
            return cls(file, suspect, tuple(numbers), is_whole=True)
        # The line after one that ran is often the branch that should have been taken.
        following = dict(pairwise(numbers))
        likeliest = [each for number in suspect.lines if number in numbers for each in (number, following.get(number))]
        nearest = sorted(numbers, key=lambda number: abs(number - suspect.lines[0]))
        shown = list(dict.fromkeys(filter(None, [numbers[0], *likeliest, *nearest])))[:most_lines]
        return cls(file, suspect, tuple(sorted(shown)), is_whole=False)

    @property
    def name(self) -> str:
        return self.suspect.span.name.rpartition(".")[2]

    @property
    def language(self) -> str:
        """For a code block's fence."""
        suffix = Path(self.file.path).suffix[1:]
        return {"py": "python", "js": "javascript", "ts": "typescript", "rs": "rust"}.get(suffix, suffix)

    @property
    def code(self) -> str:
        span = self.suspect.span
        code = without_comments(self.file.path, self.file.lines[span.first - 1 : span.last])
        lines: list[str] = []
        is_in_a_gap = False
        for number, line in enumerate(code, span.first):
            if number in self.numbers:
                lines.append(line)
                is_in_a_gap = False
            elif line.strip() and not is_in_a_gap:
                lines.append(f"{indent_of(line)}...")
                is_in_a_gap = True
        return as_shown(textwrap.dedent("\n".join(lines)))

    @property
    def purpose(self) -> str:
        """The comment above it, or its docstring."""
        span, lines = self.suspect.span, self.file.lines
        own = lines[span.first - 1 : span.last]
        docstring = [line for line, code in zip(own, _without_docstrings(own), strict=True) if line != code]
        comment = [line for line in lines[span.top - 1 : span.first - 1] if not _code_of(self.file.path, line).strip()]
        text = "\n".join(line.strip().strip("\"'/*#").strip() for line in (*comment, *docstring))
        return as_shown(re.sub(r"\n+", "\n", text).strip()[: _LONGEST_PURPOSE if self.is_whole else _SHORT_PURPOSE])

    def choices(self) -> dict[str, int]:
        """The shown lines that may be at fault, by their code. Of two alike, it is the likelier."""
        numbers = [number for number in self.suspect.lines if number in self.numbers[1:]] or self.numbers
        found: dict[str, int] = {}
        for number in numbers:
            if _NAME.search(code := _code_of(self.file.path, self.file.lines[number - 1])):
                found.setdefault(as_shown(code.strip()), number)
        return found

    def with_all_of(self, reply: str) -> Rewritten:
        """The file with the suspect as `reply` has it. Only its changes to code are taken. Raises `EditRefused`."""
        span, text_file = self.suspect.span, TextFile(Path(self.file.path), self.file.text)
        old = self.file.lines[span.first - 1 : span.last]
        blocks = [textwrap.dedent(block).strip("\n").split("\n") for block in _FENCE.split(text_file.as_stored(reply))]
        new = next(filter(None, (self._rewriting_in(block, old) for block in reversed(blocks))), None)
        if new is None:
            raise EditRefused(f"the reply did not hold {self.name or 'the code'}")
        model_mistakes.check_nothing_elided("\n".join(old), "\n".join(new))
        lines = self._replaced(span.first, span.last, _with_old_comments(self.file.path, old, self._indented(new, old)))
        given = without_comments(self.file.path, [line for block in blocks for line in block])
        return Rewritten(self.file.text, "\n".join(_with_imports(lines, given)))

    def with_line(self, number: int, code: str) -> Rewritten:
        """The file with `code` in the place of one line. Raises `EditRefused`."""
        old = self.file.lines[number - 1 : number]
        new = TextFile(Path(self.file.path), self.file.text).as_stored(code).strip("\n").split("\n")
        lines = self._replaced(number, number, _with_old_comments(self.file.path, old, self._indented(new, old)))
        return Rewritten(self.file.text, "\n".join(lines))

    def _rewriting_in(self, block: list[str], old: list[str]) -> list[str] | None:
        if [*map(str.strip, block)] == [
            _code_of(self.file.path, old[0]).strip()
        ]:  # The reply was begun so, and then began again.
            return None
        if not self.name:
            likeness = difflib.SequenceMatcher(None, [*map(str.strip, old)], [*map(str.strip, block)]).ratio()
            return block if likeness > _LEAST_LIKENESS else None
        same = [one for one in definitions(Path(self.file.path), block) if one.name == self.name]
        if same:
            return block[same[0].first - 1 : same[0].last]
        # A method or a property does not parse as one away from its class.
        return block if block[0].strip() == _code_of(self.file.path, old[0]).strip() else None

    def _indented(self, new: list[str], old: list[str]) -> list[str]:
        margin = min((indent_of(line) for line in old if line.strip()), key=len, default="")
        return textwrap.indent(with_tabs(textwrap.dedent("\n".join(new)), self.file.text), margin).split("\n")

    def _replaced(self, first: int, last: int, new: list[str]) -> list[str]:
        lines = self.file.lines
        if _assertions(self.file.path, lines[first - 1 : last]) - _assertions(self.file.path, new):
            raise EditRefused(f"changing an assertion in {self.file.path} is no fix")
        return [*lines[: first - 1], *new, *lines[last:]]


def returns_the_expected_value(change: Rewritten, expected: str) -> bool:
    """Whether a change has the code return, as a literal, just what the failing test expects."""
    if not expected or _TRIVIAL_VALUE.fullmatch(expected):
        return False
    wanted = re.compile(rf"return\(?{re.escape(_bare(expected))}\)?(?:;|if|\}}|$)")

    def count(text: str) -> int:
        return sum(bool(wanted.search(_bare(line))) for line in text.split("\n"))

    return count(change.after) > count(change.before)


def adds_a_branch(change: Rewritten) -> bool:
    return len(_BRANCH.findall(change.after)) > len(_BRANCH.findall(change.before))


def _bare(code: str) -> str:
    return re.sub(r"[\s\"']", "", code)


def _code_of(path: str, line: str) -> str:
    """A line less its comment. That goes by the language, since `//` divides in Python and `#` is C's preprocessor."""
    comment = _HASH_COMMENT if path.endswith(_WITH_HASH_COMMENTS) else _SLASH_COMMENT
    return comment.sub("", line).rstrip()


def _assertions(path: str, lines: Iterable[str]) -> set[str]:
    """A script that checks itself is a test, whatever its name."""
    return {_bare(_code_of(path, line)) for line in lines if re.match(r"\s*(?:self\.)?assert", line)}


def _with_old_comments(path: str, old: Sequence[str], new: list[str]) -> list[str]:
    """Make the changes that `new` has to the code of `old`. A model drops comments, and remarks on its own work."""
    old_code, new_code = without_comments(path, old), [line for line in without_comments(path, new) if line.strip()]
    places = [at for at, line in enumerate(old_code) if line.strip()]
    meanings = [_without_style(old_code[at]) for at in places], [_without_style(line) for line in new_code]
    matcher = difflib.SequenceMatcher(None, *meanings, autojunk=False)
    result = list(old)
    for kind, first, end, new_first, new_end in reversed(matcher.get_opcodes()):
        if kind == "equal":
            continue
        for at in reversed(places[first:end]):
            del result[at]
        start = places[first] if first < len(places) else len(old)
        result[start:start] = new_code[new_first:new_end]
    return result


def _without_style(line: str) -> tuple[str, ...]:
    """A line's indentation and tokens. A model also changes the spaces between them, which fixes nothing."""
    return (indent_of(line), *_TOKEN.findall(line))


def without_comments(path: str, lines: Sequence[str]) -> list[str]:
    """Each line less its comment. A line of a docstring is empty."""
    return [_code_of(path, line) for line in _without_docstrings(lines)]


def _without_docstrings(lines: Sequence[str]) -> Iterator[str]:
    quotes, previous = "", ""
    for line in lines:
        opening = (
            None if quotes or not _HASH_COMMENT.sub("", previous).rstrip().endswith(":") else _DOCSTRING.match(line)
        )
        yield "" if quotes or opening else line
        if opening:
            quotes = "" if line.count(opening[1]) > 1 else opening[1]
        elif quotes in line:
            quotes = ""
        if line.strip():
            previous = line


def _with_imports(lines: list[str], given: Sequence[str]) -> list[str]:
    """A file's lines, with those imports among `given` that it lacks and uses."""
    known, used = set(map(str.rstrip, lines)), set(_NAME.findall("\n".join(lines)))
    bound = {name for line in lines if _IMPORT.match(line) for name in _NAME.findall(line)}
    bound |= {"import", "from", "as", "const", "require"}
    imports = dict.fromkeys(line for line in given if _IMPORT.match(line) and line not in known)
    needed = [line for line in imports if line.startswith("#") or used & set(_NAME.findall(line)) - bound]
    if not needed:
        return lines
    for at, line in enumerate(lines):
        if _IMPORT.match(line) and "__future__" not in line:
            return [*lines[:at], *needed, *lines[at:]]
    head = re.match(r'(?s)(?:#[^\n]*\n)*(?:""".*?"""\n)?(?:\s*from __future__[^\n]*\n)?', "\n".join(lines) + "\n")
    at = head[0].count("\n") if head else 0
    if at:
        return [*lines[:at], "", *needed, *lines[at:]]
    return [*needed, "", "", *lines]
