"""The project that a run's output speaks of: which stack frames are its own, and where their files are."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from attrs import frozen

from wisp.base.filesystem import real_path

_MOST_ENTRIES = 50_000
_NOT_SOURCE = frozenset({"node_modules", "site-packages", "__pycache__", "venv", "target", "vendor", "dist"})

# The language and the test runner, where the fault all but never is.
_RUNTIME = re.compile(
    r"/lib/python[\d.]*/(?!(?:site|dist)-packages/)|^<|\bnode:|^internal/(?!.*\.go$)|^/rustc/|/library/(?:core|std|alloc|test)/"
    r"|/(?:_pytest|pluggy|node_modules/(?:tape?|mocha|chai|@?(?:vitest|jest)[\w-]*))/"
    r"|/go[\w.@-]*/src/(?![\w-]+\.\w+/)|/src/(?:runtime|testing|reflect)/|^_testmain\.go"
    r"|/libsanitizer/|/compiler-rt/|\.\./(?:sysdeps|csu)/|^\./(?:nptl|malloc|stdlib|assert)/|^/usr/include/"
    r"|^(?:javax?|jakarta|jdk|sun|kotlinx?|junit|System|Microsoft"
    r"|org\.(?:junit|opentest4j|testng|assertj|hamcrest|gradle|apache\.maven))\.\w+\.|^(?:core|std)::|^_*rust[c_]"
)
_DEPENDENCY = re.compile(
    r"(?:site|dist)-packages|node_modules|\.?venv/|/gems/|/pkg/mod/|/\.cargo/registry/"
    r"|^org\.(?:springframework|apache|hibernate)\.\w+\."
)
_TEST_FILE = re.compile(
    r"(?:^|/)(?:tests?|__tests__|spec)/|(?:^|/)(?:test_[^/]*|tests?\.\w+|conftest\.py)$|(?:[._](?:test|spec)|Tests?)\.\w+$"
)
_PLACE = re.compile(r"(?P<path>.+?)(?::\[?|\()(?P<line>\d{1,9})(?:[:,](?P<column>\d{1,9}))?[\d:,\])]*")


@frozen
class Frame:
    """One place in a stack trace."""

    path: str
    line: int
    column: int | None = None
    function: str | None = None

    @classmethod
    def parse(cls, place: str | None, function: str | None = None) -> "Frame | None":
        """Read a place such as `a.c:3`, `a.c:3:9`, `a.ts(3,9)` or `A.java:[3,9]`."""
        match = _PLACE.fullmatch(place or "")
        if not match:
            return None
        return cls(match["path"], int(match["line"]), int(match["column"]) if match["column"] else None, function)

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" + (f":{self.column}" if self.column else "")


def frames_at(place: str | None, function: str | None = None) -> list[Frame]:
    """Return a list of the one frame at `place`, or an empty list if that is no place."""
    frame = Frame.parse(place, function)
    return [frame] if frame else []


def is_own(name: str) -> bool:
    """Say whether a path or a function's full name looks like the project's own, and not a runtime's or a package's."""
    return not (_RUNTIME.search(name) or _DEPENDENCY.search(name))


def is_test(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def _telling_name(frame: Frame) -> str:
    """Return the name that shows whose code a frame is: its path, or on the JVM its function with the package."""
    if frame.function and frame.path.endswith((".java", ".kt")):
        return frame.function
    return frame.path


class Project:
    """Finds the files that an output names. With no `directory`, paths stay as printed and are judged by their look."""

    def __init__(self, directory: Path | None = None) -> None:
        is_there = directory is not None and os.path.isdir(os.path.expanduser(directory))
        self.directory = real_path(directory, Path()) if directory and is_there else None
        self._found: dict[tuple[str, str, str], str] = {}

    def own_frames(self, frames: Iterable[Frame], folder: str = "") -> list[Frame]:
        """Keep the project's own frames. With none, keep those of installed packages, whose tests may have run."""
        located = [self.locate(frame, folder) for frame in dict.fromkeys(frames)]
        outside_the_runtime = [frame for frame in located if not _RUNTIME.search(_telling_name(frame))]
        own = [frame for frame in outside_the_runtime if not _DEPENDENCY.search(_telling_name(frame))]
        return own or outside_the_runtime

    def locate(self, frame: Frame, folder: str = "") -> Frame:
        """Give `frame` a path that opens from `directory`. `folder` is where the tool said that it was."""
        key = (frame.path, folder, frame.function or "")
        if key not in self._found:
            self._found[key] = self._find(*key)
        # Go names no function, only the package, which has served its purpose.
        return Frame(self._found[key], frame.line, frame.column, None if frame.path.endswith(".go") else frame.function)

    def _find(self, printed: str, folder: str, function: str) -> str:
        if printed.startswith(("<", "node:")) or "\0" in printed + folder:
            return printed
        path = os.path.normpath(os.path.join(folder, printed)) if folder else printed
        if self.directory is None:
            return path
        whole = os.path.normpath(self.directory / path)
        if os.path.exists(whole):
            if Path(whole) == self.directory:
                return path
            return whole.removeprefix(os.path.join(self.directory, ""))
        if os.path.isabs(printed):
            return printed
        return self._by_ending(printed, folder, function) or path

    def _by_ending(self, printed: str, folder: str, function: str) -> str | None:
        """Find the one file whose path ends with `printed`, or that best fits the folder and the function's package.

        Go and the JVM print a file's bare name, and a tool that ran in a subfolder prints paths from there.
        """
        ending = "/" + os.path.normpath(printed)
        alike = [known for known in self.files.get(os.path.basename(printed), ()) if f"/{known}".endswith(ending)]
        hints = set(re.split(r"[./]", f"{function}/{folder}"))
        ranked = sorted((len(hints.intersection(Path(known).parts)), -known.count("/"), known) for known in alike)
        is_clear = len(ranked) == 1 or (len(ranked) > 1 and ranked[-1][0] > ranked[-2][0])
        return ranked[-1][2] if is_clear else None

    @cached_property
    def files(self) -> dict[str, list[str]]:
        """Paths from `directory` by file name, of as much of the tree as is quick to list."""
        files: defaultdict[str, list[str]] = defaultdict(list)
        for path in islice(self._entries(), _MOST_ENTRIES):
            if path:
                files[os.path.basename(path)].append(path)
        return dict(files)

    def _entries(self) -> Iterator[str]:
        if self.directory is None:
            return
        for folder, inner, names in os.walk(self.directory):
            inner[:] = sorted(name for name in inner if name not in _NOT_SOURCE and not name.startswith("."))
            within = os.path.relpath(folder, self.directory)
            yield ""  # A folder counts towards the bound too.
            yield from (os.path.normpath(os.path.join(within, name)) for name in sorted(names))
