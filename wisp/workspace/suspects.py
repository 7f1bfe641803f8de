"""From a failure to the code that may be at fault, and from a model's correction back to an edit. All of it blocks."""

import difflib
import json
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from attrs import field, frozen

from wisp.base.errors import WispError
from wisp.base.files import is_below, open_regular, real_path
from wisp.workspace import slips
from wisp.workspace.definitions import Definition, definitions, is_source
from wisp.workspace.edits import Exactly
from wisp.workspace.files import first_files
from wisp.workspace.matching import with_tabs
from wisp.workspace.text_file import EditRefused, TextFile, as_shown, indent_of

LARGEST_SOURCE = 1 << 20
_LONGEST_REGION = 70
_AROUND_A_LINE = 8
_MOST_SUSPECTS = 16
_MOST_OF_A_NAME = 3
_TEST_LINES = 14
_NAME = re.compile(r"[A-Za-z_$][\w$]*")
_CALLED = re.compile(r"([\w$]+)\(")
_IMPORT = re.compile(r"(?:import |from \S+ import |#include |(?:const|let|var) .*= require\()")
_COMMENT = re.compile(r"^\s*(?:#(?!\w)|//|/?\*[ */]).*|\s+(?:#|//) [^\"'`]*$")


@frozen
class Region:
    """Lines of a file, counted from 1. It has a `name` if they are one whole definition."""

    path: str
    first: int
    lines: tuple[str, ...]
    name: str | None = None

    @property
    def last(self) -> int:
        return self.first + len(self.lines) - 1

    @property
    def text(self) -> str:
        return as_shown(textwrap.dedent("\n".join(self.lines)))

    def overlaps(self, other: "Region") -> bool:
        return self.path == other.path and self.first <= other.last and other.first <= self.last


@frozen(slots=False)
class Sources:
    """A project's source files as they are now, each read at most once. `may_change` rules out tests and secrets."""

    top: Path
    may_change: Callable[[str], bool]
    _files: dict[str, TextFile] = field(factory=dict)

    def _file(self, path: str) -> TextFile:
        """Empty, if it is outside the project, too large or no text."""
        if path not in self._files:
            self._files[path], real = TextFile(Path(path), ""), real_path(path, self.top)
            with suppress(OSError, WispError), open_regular(real) as file:
                if is_below(real, self.top) and len(content := file.read(LARGEST_SOURCE + 1)) <= LARGEST_SOURCE:
                    self._files[path] = TextFile.of(real, content)
        return self._files[path]

    def lines(self, path: str) -> list[str]:
        return self._file(path).lines

    @cached_property
    def _own_files(self) -> list[str]:
        return [path for path in first_files(self.top) if is_source(Path(path)) and self.may_change(path)]

    def region_at(self, path: str, line: int) -> Region | None:
        """The largest function around the line that a small model can take in, else the lines nearby."""
        if not 0 < line <= len(lines := self.lines(path)):
            return None
        for found in definitions(Path(path), lines):
            if found.kind != "type" and found.holds(line) and found.last - found.first < _LONGEST_REGION:
                return self._region(path, found)
        first = max(1, line - _AROUND_A_LINE)
        return Region(path, first, tuple(lines[first - 1 : line + _AROUND_A_LINE]))

    def _region(self, path: str, found: Definition) -> Region:
        return Region(path, found.first, tuple(self.lines(path)[found.first - 1 : found.last]), found.name)

    def defined(self, names: Iterable[str]) -> Iterator[Region]:
        """The functions and constants of these names, in their order. A class stands for its constructor."""
        found: dict[str, list[Region]] = {name: [] for name in names}
        for path in self._own_files:
            lines = self.lines(path)
            if found.keys() & set(_NAME.findall("\n".join(lines))):
                owner = None
                for one in definitions(Path(path), lines):
                    owner = one if one.kind == "type" else owner
                    name = owner.name if owner and one.name in ("__init__", "constructor") else one.name
                    if name in found and one.kind != "type" and one.last - one.first < _LONGEST_REGION:
                        found[name].append(self._region(path, one))
        for regions in found.values():
            yield from regions if len(regions) <= _MOST_OF_A_NAME else ()

    def definers(self, names: Iterable[str]) -> dict[str, list[str]]:
        """For each of these names that the project defines, the files that do."""
        wanted, found = set(names), dict[str, list[str]]()
        for path in self._own_files:
            if any(name in self._file(path).text for name in wanted):
                for name in wanted.intersection(one.name for one in definitions(Path(path), self.lines(path))):
                    found.setdefault(name, []).append(path)
        return found

    def replacements(self, old: str, new: str, paths: Iterable[str]) -> dict[str, tuple[Exactly, int]]:
        """Each file that holds `old`, with `new` in its place, and how often. A name is never part of a longer one."""
        pattern = r"(?<![\w$])" * _is_word(old[0]) + re.escape(old) + r"(?![\w$])" * _is_word(old[-1])
        found = {}
        for path in paths:
            file = self._file(path)
            text, count = re.subn(pattern, lambda _: new, file.text)
            if count:
                file.check_encoding(text, may_lose="")
                found[path] = Exactly(file.encode(file.text), file.encode(text)), count
            else:
                del self._files[path]
        return found

    def test_up_to(self, path: str, line: int) -> list[str]:
        """From the start of the test to the statement that failed."""
        lines = self.lines(path)[:line]
        starts = [one.first for one in definitions(Path(path), lines) if one.kind == "function" and one.last >= line]
        margin = (number for number in range(len(lines), 0, -1) if lines[number - 1][:1].strip())
        return lines[max(starts[-1] if starts else next(margin, 1), line - _TEST_LINES + 1) - 1 :]

    def tested_elsewhere(self, regions: Iterable[Region], path: str, test: Sequence[str]) -> list[Region]:
        """Those that other tests of the file call, and the statement that failed does not. They probably work."""
        others = (line for line in self.lines(path) if line not in test and not _IMPORT.match(line))
        called = {name for line in others for name in _CALLED.findall(line)} - set(_NAME.findall("".join(test[-1:])))
        return [region for region in regions if region.name in called]

    def suspects(self, places: Iterable[tuple[str, int]], test: Sequence[str]) -> list[Region]:
        """Where the failure passed through, then what the test calls, then what those call in turn."""
        found: list[Region] = []

        def add(regions: Iterable[Region | None]) -> list[Region]:
            before = len(found)
            for region in regions:
                if region and not any(map(region.overlaps, found)):
                    found.append(region)
            return found[before:]

        level = add(self.region_at(path, line) for path, line in places if self.may_change(path))
        level += add(self.defined(name for line in reversed(test) for name in _NAME.findall(line)))
        while level and len(found) < _MOST_SUSPECTS:
            level = add(self.defined(name for region in level for name in _NAME.findall(region.text)))
        return [region for region in found if not self._is_an_inline_test(region)][:_MOST_SUSPECTS]

    def _is_an_inline_test(self, region: Region) -> bool:
        """Rust keeps tests in the file that they test."""
        above = self.lines(region.path)[max(0, region.first - 3) : region.last]
        return any(re.match(r"\s*#\[(?:\w+::)?test\b", line) for line in above)

    def with_correction(self, code: str, regions: Sequence[Region]) -> dict[str, Exactly]:
        """The files that change. Raises `EditRefused`.

        `code` is a model's: some of the regions rewritten, in any order and indentation, perhaps under imports.
        """
        edits: dict[str, Exactly] = {}
        for path in dict.fromkeys(region.path for region in regions):
            file = self._file(path)
            given, lines = textwrap.dedent(file.as_stored(code)).strip("\n").split("\n"), file.lines
            own = sorted((region for region in regions if region.path == path), key=lambda region: -region.first)
            rewritten = [(region, new) for region in own if (new := _rewriting_of(region, given))]
            for region, new in rewritten:
                slips.check_nothing_elided(region.text, "\n".join(new))
                if _assertions(region.lines) - _assertions(new):
                    raise EditRefused(f"changing an assertion in {path} is no fix")
                lines[region.first - 1 : region.last] = _with_old_comments(region.lines, _indented(new, region, file))
            # An import goes with the function that changed, or else with the first that was written out.
            if rewritten and (lines != file.lines or (not edits and path == regions[0].path)):
                lines = with_imports(lines, given)
            if lines != file.lines:
                edits[path] = _with_lines(file, lines)
        return edits

    def with_line(self, path: str, number: int, text: str) -> Exactly:
        lines = self.lines(path)
        return _with_lines(self._file(path), [*lines[: number - 1], text, *lines[number:]])


def _with_lines(file: TextFile, lines: list[str]) -> Exactly:
    text = "\n".join(lines) + "\n" * file.text.endswith("\n")
    file.check_encoding(text, may_lose="")
    return Exactly(file.encode(file.text), file.encode(text))


def _is_word(character: str) -> bool:
    return character.isalnum() or character == "_"


def _rewriting_of(region: Region, lines: list[str]) -> list[str] | None:
    if region.name:
        same = [one for one in definitions(Path(region.path), lines) if one.name == region.name]
        return lines[same[-1].first - 1 : same[-1].last] if same else None
    likeness = difflib.SequenceMatcher(None, [*map(str.strip, region.lines)], [*map(str.strip, lines)]).ratio()
    return lines if likeness > 0.7 else None


def _indented(new: list[str], region: Region, file: TextFile) -> list[str]:
    margin = min((indent_of(line) for line in region.lines if line.strip()), key=len, default="")
    return textwrap.indent(with_tabs(textwrap.dedent("\n".join(new)), file.text), margin).split("\n")


def _code_of(line: str) -> str:
    return _COMMENT.sub("", line).rstrip()


def _assertions(lines: Iterable[str]) -> set[str]:
    """A script that checks itself is a test, whatever its name."""
    return {re.sub(r"[\s\"']", "", _code_of(line)) for line in lines if re.match(r"\s*(?:self\.)?assert", line)}


def _with_old_comments(old: Sequence[str], new: list[str]) -> list[str]:
    """A model drops comments and docstrings, and remarks on its own work. Only its changes to the code are taken."""
    code = [_code_of(line) for line in new]
    old_at = [at for at, line in enumerate(without_remarks(old)) if line]
    new_at = [at for at, line in enumerate(_without_docstrings(code)) if line]
    matcher = difflib.SequenceMatcher(None, [_code_of(old[at]) for at in old_at], [code[at] for at in new_at], False)
    result = list(old)
    for kind, first, end, new_first, new_end in reversed(matcher.get_opcodes()):
        if kind != "equal":
            start = old_at[first] if first < len(old_at) else old_at[-1] + 1 if old_at else 0
            result[start : old_at[end - 1] + 1 if end > first else start] = [
                code[at] for at in new_at[new_first:new_end]
            ]
    return result


def without_remarks(lines: Sequence[str]) -> list[str]:
    """Each line less its comment. That of a docstring is empty."""
    return [_code_of(line) for line in _without_docstrings(lines)]


def _without_docstrings(lines: Sequence[str]) -> Iterator[str]:
    inside, previous = False, ""
    for line in lines:
        opens = not inside and line.lstrip().startswith('"""') and previous.rstrip().endswith(":")
        yield "" if inside or opens else line
        inside = (inside or opens) and line.count('"""') < 1 + opens
        previous = line if line.strip() else previous


def with_imports(lines: list[str], given: Sequence[str]) -> list[str]:
    """A file's lines, with those imports among `given` that it lacks and uses."""
    known, used = set(map(_code_of, lines)), set(_NAME.findall("\n".join(lines)))
    imports = [_code_of(line) for line in given if _IMPORT.match(line) and _code_of(line) not in known]
    bound = {name for line in lines if _IMPORT.match(line) for name in _NAME.findall(line)}
    bound |= {one.name for one in definitions(Path("any.py"), lines)} | {"import", "from", "as", "const", "require"}
    if not (imports := [one for one in imports if one[0] == "#" or used & set(_NAME.findall(one)) - bound]):
        return lines
    for at, line in enumerate(lines):
        if _IMPORT.match(line) and "__future__" not in line:
            return lines[:at] + imports + lines[at:]
    head = re.match(r'(?s)(?:#[^\n]*\n)*(?:""".*?"""\n)?(?:\s*from __future__[^\n]*\n)?', "\n".join(lines) + "\n")
    at = head[0].count("\n") if head else 0
    return lines[:at] + [""] * bool(at) + imports + ([] if at else ["", ""]) + lines[at:]


def usual_check(top: Path) -> str | None:
    """The usual way to run the project's tests, going by the files that it has."""
    sources, files = Sources(top, lambda _: False), first_files(top)
    with suppress(ValueError, LookupError, TypeError):
        if json.loads("\n".join(sources.lines("package.json")))["scripts"]["test"]:
            return "npm test"
    for target in ("test", "check"):
        if any(re.match(rf"{target} *:", line) for line in sources.lines("Makefile")):
            return f"make {target}"
    for name, command in {"Cargo.toml": "cargo test", "go.mod": "go test ./...", "pom.xml": "mvn -q test"}.items():
        if name in files:
            return command
    return "pytest -q" if any(re.search(r"(?:^|/)test_[^/]*\.py$|_test\.py$", path) for path in files) else None
