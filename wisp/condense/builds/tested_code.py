"""Finds the code that a failed assertion is about.

A wrong value leaves no frame of that code in the traceback, so the test's source is read.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath

from attrs import evolve

from wisp.base.filesystem import NotRegularFile, open_regular
from wisp.base.text import decode
from wisp.condense.builds.findings import Finding
from wisp.condense.project import Frame, Project, is_test

_MOST_CALLS = 3
_LINES_ABOVE = 25
_LONGEST_LINE = 1000
_LARGEST_FILE = 512 * 1024
_MOST_READ = 16 * 1024 * 1024

_SCRIPT = (
    r"^[ \t]*(?:export )?(?:default )?(?:async )?(?:function\*? |class |(?:module\.)?exports\."
    r"|(?:const|var|let) (?=\w+ = (?:async )?(?:function|\(.*\) =>|\w+ =>)))(\w+)"
)
_TYPED = r"^[ \t]{0,4}(?!return|else|new|throw)(?:[\w<>\[\],.:*&]+ ){1,6}\**(\w+)\([^;\n]*$"
# How a definition looks, by the endings of the files that can call it.
_DEFINITIONS = {
    (".py",): r"^[ \t]{0,4}(?:async )?(?:def|class) (\w+)",
    (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".tsx"): _SCRIPT,
    (".go",): r"^func (?:\([^)\n]*\) )?(\w+)",
    (".rs",): r"^[ \t]*(?:pub(?:\(\w+\))? )?(?:async )?fn (\w+)",
    (".rb",): r"^[ \t]*def (?:self\.)?(\w+)",
    (".swift", ".kt"): r"^[ \t]*(?:\w+ ){0,3}(?:func|fun) (\w+)",
    (".java",): _TYPED,
    (".c", ".cc", ".cpp", ".h", ".hpp"): _TYPED,
}
_CALL = re.compile(r"\b([A-Za-z_]\w+)\(")
_TEST_STARTS = re.compile(r"\s*(?:(?:async )?(?:def|fn|func) |(?:test|it)\(|@Test|TEST)")
_IMPORT = re.compile(
    r"""^(?:import|const|var|let) (.{1,200}?)(?: from | = require\()['"](\.[^'"\n]*)['"]""", re.MULTILINE
)
_TEST_AFFIX = re.compile(r"^tests?_|[._-]?(?:[Tt]ests?|spec)$")


class CallFinder:
    """Looks up what a failing test calls, among the definitions of the project's other files."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._paths = {path for paths in project.files.values() for path in paths}
        self._definitions = cache(self._read_definitions)
        self._called_at = cache(self._find)

    def added_to(self, finding: Finding) -> Finding:
        """Return `finding` with its `calls` filled in, if all of its frames are in tests."""
        if not is_in_tests_only(finding):
            return finding
        for frame in finding.frames or ():
            if frame.path in self._paths and (calls := self._called_at(frame.path, frame.line)):
                return evolve(finding, calls=calls)
        return finding

    def _find(self, test: str, line: int) -> tuple[Frame, ...]:
        """Find what the line and those above it in its test call, or else the file that the tests are named after."""
        endings = next((endings for endings in _DEFINITIONS if test.endswith(endings)), None)
        if endings is None:
            return ()
        source = self._read(test)
        imported = dict(self._imports(test, source, endings))
        subject = _TEST_AFFIX.sub("", PurePath(test).stem)
        found: dict[Frame, None] = {}
        for text in source.split("\n")[max(0, line - _LINES_ABOVE) : line][::-1]:
            for name in _CALL.findall(text[:_LONGEST_LINE]):
                places = self._definitions(endings).get(name, [])
                likely = [at for at in places if at.path == imported.get(name) or PurePath(at.path).stem == subject]
                candidates = likely or places
                if len(candidates) == 1:
                    found[candidates[0]] = None
            if not found:
                for name in re.findall(r"\w+", text[:_LONGEST_LINE]):
                    if name in imported:
                        found[Frame(imported[name], 1)] = None
            if len(found) >= _MOST_CALLS or _TEST_STARTS.match(text):
                break
        if found:
            return tuple(found)[:_MOST_CALLS]

        namesakes = [
            path for ending in endings for path in self._project.files.get(subject + ending, ()) if not is_test(path)
        ]
        files = namesakes if len(namesakes) == 1 else list(dict.fromkeys(imported.values()))
        return tuple(Frame(path, 1) for path in files[:_MOST_CALLS])

    def _imports(self, test: str, source: str, endings: tuple[str, ...]) -> Iterator[tuple[str, str]]:
        """Yield each name that a JavaScript test imports, with its file. The name need not be the definition's."""
        for names, module in _IMPORT.findall(source):
            stem = os.path.join(os.path.dirname(test), module)
            forms = [stem]
            for start in (stem.removesuffix(".js"), f"{stem}/index"):
                forms += [start + ending for ending in endings]
            existing = [path for path in map(os.path.normpath, forms) if path in self._paths]
            if existing and not is_test(existing[0]):
                yield from ((name, existing[0]) for name in re.findall(r"\w+", names))

    def _read_definitions(self, endings: tuple[str, ...]) -> dict[str, list[Frame]]:
        pattern, room = re.compile(_DEFINITIONS[endings]), _MOST_READ
        definitions = defaultdict(list)
        for path in sorted(path for path in self._paths if path.endswith(endings) and not is_test(path)):
            source = self._read(path)
            for line, text in enumerate(source.split("\n"), 1):
                if definition := pattern.match(text, 0, 300):
                    definitions[definition[1]].append(Frame(path, line, function=definition[1]))
            room -= len(source)
            if room < 0:
                break
        return definitions

    def _read(self, path: str) -> str:
        whole = Path(self._project.directory or "", path)
        with suppress(OSError, NotRegularFile), open_regular(whole) as file:
            return "" if whole.is_symlink() else decode(file.read(_LARGEST_FILE))
        return ""


def is_in_tests_only(finding: Finding) -> bool:
    if finding.kind != "test-failure" or not finding.frames:
        return False
    return all(is_test(frame.path) for frame in finding.frames)
