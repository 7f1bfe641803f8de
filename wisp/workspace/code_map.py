"""The map of a project's code: the definitions and imports of each source file. Every function here blocks.

A map is a snapshot. Making another after an edit is cheap, because only files with new content are parsed again.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from attrs import astuple, frozen

from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular, private_folder, write_atomically
from wisp.base.resources import RESOURCES
from wisp.workspace.definitions import Definition, definitions, innermost, is_source, parsed_definitions
from wisp.workspace.files import is_test
from wisp.workspace.imports import MANIFESTS, Import, Layout, parsed_imports
from wisp.workspace.languages import Language, as_source, language_of
from wisp.workspace.text_file import TextFile

LARGEST_FILE = 2 << 20
MOST_SOURCE = 64 << 20

_MINIFIED_LINE, _LONGEST_FIRST_LINE = 2000, 200
_START_OF_A_BUNDLE = 2000
_BUNDLER = re.compile(r"// webpackBootstrap|\bvar __(?:webpack_modules__|commonJS|defProp)\b")
# These modules and the queries decide what a file's outline holds. A change to any of them empties the cache.
_OUTLINE_MODULES = ("definitions.py", "imports.py", "languages.py")


def is_mapped(path: Path) -> bool:
    """Tell whether the map reads this file: it is source, may be a script, or says where imports lead."""
    return is_source(path) or path.name in MANIFESTS or "." not in path.name


def split_name(name: str) -> list[str]:
    """Split a name such as `Cart.total`, `Cart::total`, `Cart#total` or `Cart.prototype.total()` into its parts."""
    return re.split(r"\.prototype\.|::|\.|(?<=\w)#", name.removesuffix("()"))


@frozen(slots=False, cache_hash=True)
class SourceFile:
    """One file on the map. `path` is relative to the project's folder, and every line of `text` ends in `\\n`."""

    path: str
    text: str
    definitions: tuple[Definition, ...]
    imports: tuple[Import, ...]

    @classmethod
    def of(cls, path: str, text: str) -> Self:
        """Find the definitions and imports in a file's text."""
        language = language_of(path, text)
        if not language:
            return cls(path, text, tuple(definitions(Path(path), text.split("\n"))), ())
        matches = list(language.matches(language.parse(as_source(text))))
        return cls(path, text, tuple(parsed_definitions(matches)), tuple(parsed_imports(matches)))

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def language(self) -> Language | None:
        return language_of(self.path, self.text)

    @property
    def is_source(self) -> bool:
        return bool(self.language) or is_source(Path(self.path))

    @cached_property
    def family(self) -> str:
        """The family of its language, or nothing if wisp cannot parse that."""
        return self.language.family if self.language else ""

    def definition_at(self, line: int) -> Definition | None:
        """Return the innermost definition that holds a line."""
        return innermost(self.definitions, line)


@frozen
class Symbol:
    """A definition, and the file that it is in."""

    file: SourceFile
    definition: Definition

    @property
    def place(self) -> str:
        return f"{self.file.path}:{self.definition.first}"

    @property
    def lines(self) -> list[str]:
        """All its lines, with its comments and decorators."""
        return self.file.lines[self.definition.top - 1 : self.definition.last]

    @property
    def heading(self) -> str:
        """The line that has its name."""
        return self.file.lines[self.definition.first - 1]

    @property
    def is_decorated(self) -> bool:
        """Whether it has a decorator, an annotation or Rust's `#[test]`, through which it may be called."""
        above = self.file.lines[self.definition.top - 1 : self.definition.first]
        return any(line.lstrip().startswith(("@", "#[test")) for line in above)


@frozen(slots=False)
class CodeMap:
    """The source files of the project in the folder `top`, by their paths.

    `skipped` lists the source files that are unreadable or past a limit of size. What a build made is left out.
    """

    top: Path
    files: dict[str, SourceFile]
    layout: Layout
    skipped: tuple[str, ...]
    cache_folder: Path | None = None

    @classmethod
    def of(
        cls,
        top: Path,
        paths: Iterable[Path],
        cache_folder: Path | None = None,
        checkpoint: Callable[[], None] = lambda: None,
    ) -> Self:
        """Map the source among `paths`, which are under `top`. `checkpoint` is called before each file."""
        cache = _Cache(cache_folder, top)
        files: dict[str, SourceFile] = {}
        manifests: dict[str, str] = {}
        skipped: list[str] = []
        room = MOST_SOURCE
        try:
            for path in filter(is_mapped, paths):
                checkpoint()
                if "." not in path.name and not _is_a_script(path):
                    continue
                name = path.relative_to(top).as_posix()
                text = _read(path) if room > 0 else None
                if path.name in MANIFESTS:
                    manifests[name] = text or ""
                elif text is None:
                    skipped.append(name)
                elif not _is_built(name, text):
                    files[name] = cache.source_file(name, text)
                    room -= len(text)
        finally:
            cache.save()
        scripts = {name: file.language for name, file in files.items() if not is_source(Path(name))}
        return cls(top, files, Layout(frozenset(files), manifests, scripts), tuple(skipped), cache_folder)

    def symbols(self) -> Iterator[Symbol]:
        for file in self.files.values():
            for definition in file.definitions:
                yield Symbol(file, definition)

    def named(self, name: str) -> list[Symbol]:
        """Return the definitions of a name such as `total`, `Cart.total` or `cart.total`, those in tests last.

        The part before the last dot names the owner, or else the file or its folder.
        """
        *qualifiers, bare = split_name(name)
        found = self._by_name.get(bare, [])
        if qualifiers and qualifiers[-1]:
            owned = [one for one in found if one.definition.owner == qualifiers[-1]]
            found = owned or [one for one in found if qualifiers[-1] in _module_names(one.file.path)]
        return sorted(found, key=lambda one: is_test(one.file.path))

    def at(self, path: str, line: int) -> Symbol | None:
        """Return the innermost definition that holds a line."""
        if path not in self.files:
            return None
        definition = self.files[path].definition_at(line)
        return Symbol(self.files[path], definition) if definition else None

    def imported_by(self, path: str) -> list[str]:
        """Return the project's files that `path` imports."""
        found = (target for one in self.files[path].imports for target in self.layout.resolve(path, one))
        return [target for target in dict.fromkeys(found) if target != path]

    def importers_of(self, path: str) -> list[str]:
        """Return the files that import `path`."""
        return self._importers.get(path, [])

    def mentioning(self, name: str) -> list[SourceFile]:
        """Return the files that have `name` as a whole word, in code or not."""
        word = whole_word(name)
        return [file for file in self.files.values() if name in file.text and word.search(file.text)]

    def used_by(self, symbol: Symbol) -> list[Symbol]:
        """Guess what a definition uses, from the words in it. Of several of one name, the nearest by import wins."""
        path = symbol.file.path
        imported = self.imported_by(path)
        imported_in_turn = {further for one in imported for further in self.imported_by(one)}
        found = []
        for name in dict.fromkeys(re.findall(r"[\w$]+", "\n".join(symbol.lines))):
            named = [one for one in self._by_name.get(name, []) if one.definition != symbol.definition]
            for paths in ({path}, imported, imported_in_turn):
                if near := [one for one in named if one.file.path in paths]:
                    found += near
                    break
            else:
                if len(named) == 1:
                    found += named
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[Symbol]]:
        by_name: dict[str, list[Symbol]] = {}
        for symbol in self.symbols():
            if symbol.definition.kind != "section":
                by_name.setdefault(symbol.definition.name, []).append(symbol)
        return by_name

    @cached_property
    def _importers(self) -> dict[str, list[str]]:
        importers: dict[str, list[str]] = {}
        for path in self.files:
            for target in self.imported_by(path):
                importers.setdefault(target, []).append(path)
        return importers


def whole_word(name: str) -> re.Pattern[str]:
    """Return a pattern that finds `name` where it is not part of a longer word."""
    return re.compile(rf"(?<![\w$]){re.escape(name)}(?![\w$])")


def _module_names(path: str) -> list[str]:
    """Return the last two names before the suffix: `shop` and `cart` for `src/shop/cart.py`."""
    return re.split(r"[/.]", path)[-3:-1]


def _is_built(path: str, text: str) -> bool:
    """Tell whether a file is a tool's output: in `dist`, minified, or a bundle."""
    in_long_lines = sum(len(line) for line in text.split("\n") if len(line) > _MINIFIED_LINE)
    is_packed = in_long_lines > len(text) / 2 or _BUNDLER.search(text, 0, _START_OF_A_BUNDLE) is not None
    return "dist" in path.split("/")[:-1] or (path.endswith("js") and is_packed)


def _is_a_script(path: Path) -> bool:
    with suppress(OSError, WispError), open_regular(path) as file:
        return language_of(path, file.read(_LONGEST_FIRST_LINE).decode(errors="replace")) is not None
    return False


def _read(path: Path) -> str | None:
    with suppress(OSError, WispError), open_regular(path) as file:
        content = file.read(LARGEST_FILE + 1)
        if len(content) <= LARGEST_FILE:
            return TextFile.of(path, content).text
    return None


class _Cache:
    """Stores the outline of each file under a digest of the file's content, so that none can be stale."""

    def __init__(self, folder: Path | None, top: Path) -> None:
        self._path = folder / f"{_digest(str(top))}.json" if folder else None
        makers = [*sorted((RESOURCES / "queries").iterdir()), *map(Path(__file__).with_name, _OUTLINE_MODULES)]
        self._maker = _digest(*(path.read_text("utf-8") for path in makers))
        self._stored: dict[str, Any] = {}
        self._wanted: dict[str, Any] = {}
        if self._path:
            with suppress(OSError, TypeError, ValueError):
                self._stored = dict(json.loads(self._path.read_bytes()))

    def source_file(self, path: str, text: str) -> SourceFile:
        key = _digest(self._maker, Path(path).suffix, text)
        with suppress(KeyError, TypeError, ValueError):  # What is missing or damaged is parsed again.
            defined, imported = self._wanted[key] = self._stored[key]
            found = tuple(Definition(*row[:-1], bases=tuple(row[-1])) for row in defined)  # type: ignore[misc]
            return SourceFile(path, text, found, tuple(Import(*row) for row in imported))
        file = SourceFile.of(path, text)
        self._wanted[key] = [list(map(astuple, file.definitions)), list(map(astuple, file.imports))]
        return file

    def save(self) -> None:
        if self._path and self._wanted != self._stored:
            with suppress(OSError):  # A full disk costs only time.
                private_folder(self._path.parent)
                write_atomically(self._path, json.dumps(self._wanted, separators=(",", ":")).encode())


def _digest(*texts: str) -> str:
    return hashlib.blake2b(as_source("\0".join(texts)), digest_size=12).hexdigest()
