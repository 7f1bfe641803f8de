"""The files that a change may belong in, and how likely each is to be meant."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Self

import trio
from attrs import evolve, frozen

from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular
from wisp.base.text import human_size
from wisp.jobs.change.change_request import Request
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Place
from wisp.tools.readable import code_map
from wisp.workspace.code_map import CodeMap, SourceFile, Symbol
from wisp.workspace.definitions import is_prose
from wisp.workspace.files import is_changelog, is_test, project_files
from wisp.workspace.text_file import TextFile

if TYPE_CHECKING:
    from wisp.jobs.change.probe_scripts import ProbeScript

_LARGEST_NAMED, _LARGEST_FOUND = 1 << 20, 256 << 10
_MOST_TEXT_FILES = 2000
_RECENT_WEIGHT, _USUAL_WEIGHT, _UNLIKELY_WEIGHT = 3, 1, 0.25
_TEXT_FILE = re.compile(
    r"\.(?:md|markdown|mdx|rst|txt|adoc|toml|ya?ml|json|ini|cfg|conf|properties|xml|html|css|sql|tf)$"
    r"|(?:^|/)(?:README|Makefile|Dockerfile|Procfile|\.?\w+rc|\.\w+ignore|\.editorconfig)$"
)
_NOT_THE_PRODUCT = re.compile(
    r"(?:^|/)(?:dist|build|vendor|third_party|examples?|benchmarks?)/|^docs?/.*\.(?:py|js)$"
    r"|^(?:examples?|bench(?:marks?)?)\.\w+$"
    r"|[.-](?:lock|min|d)\.\w+$|\.pyi$|(?:^|/)_?deprecated\b"
)


@frozen(slots=False)
class Survey:
    """The project as one request sees it. `files` has its source, its settings and its documents.

    `recent` are the places that the task before this one found or changed. A request about the project's command line
    has `command_probes`, which take the place of any others.
    """

    code: CodeMap
    files: dict[str, SourceFile]
    request: Request
    recent: tuple[Place, ...] = ()
    command_probes: "ProbeScript | None" = None

    @classmethod
    async def of(cls, request: Request, recent: tuple[Place, ...], context: WritingContext) -> Self:
        code = await code_map(context.tools.place)
        named_symbols = [symbol for name in request.names for symbol in code.named(name)]
        if any(symbol.definition.kind != "value" for symbol in named_symbols):
            # In "make load_all() read app.json", the file is what the change is about, and not where it goes.
            places = tuple(path for path in request.files if path in code.files or is_document(path))
            request = evolve(request, files=places)
        files = code.files | await trio.to_thread.run_sync(_text_files, context.directory, context.may_read)
        for path in request.files:
            if path not in files:
                real_path = await context.clear_read(path)
                files[path] = await trio.to_thread.run_sync(_text_file, path, real_path, _LARGEST_NAMED)
        return cls(code, files, request, recent)

    @cached_property
    def named(self) -> list[Symbol]:
        """The definitions that the request names. A test's options and stand-ins only repeat the product's names."""
        symbols = [symbol for name in self.request.names for symbol in self.code.named(name) or self._methods(name)]
        return [
            one
            for one in symbols
            if not is_test(one.file.path) or not one.definition.is_member or one.definition.name.startswith("test")
        ]

    @cached_property
    def imported_names(self) -> set[str]:
        """The names that any of the project's files imports."""
        return {one.bound for file in self.code.files.values() for one in file.imports}

    def _methods(self, name: str) -> list[Symbol]:
        """Return the methods that `cart.total` may mean, unless `cart` is a module that the project imports."""
        receiver, _, method = name.rpartition(".")
        if not receiver.islower() or receiver.partition(".")[0] in self.imported_names:
            return []
        return [one for one in self.code.named(method) if one.definition.is_member and self.is_likely(one.file.path)]

    def candidates(self, wanted: Callable[[str], bool]) -> list[SourceFile]:
        """Return the wanted files that the request names. If it names none, return all of them but a changelog."""
        named = [self.files[path] for path in self.request.files if wanted(path)]
        return named or [file for path, file in self.files.items() if wanted(path) and not is_changelog(path)]

    def weight_of(self, path: str) -> float:
        """Return how likely a file is to be meant, whatever it holds.

        A person often means the file that they were just in, and seldom a test or a built file without naming it.
        """
        if any(place.path == path for place in self.recent):
            return _RECENT_WEIGHT
        if is_test(path) or _NOT_THE_PRODUCT.search(path):
            return _UNLIKELY_WEIGHT
        return _USUAL_WEIGHT

    def is_likely(self, path: str) -> bool:
        return self.weight_of(path) >= _USUAL_WEIGHT

    def was_just_cited(self, path: str, line: int) -> bool:
        return any((place.path, place.line) == (path, line) for place in self.recent)


def is_document(path: str) -> bool:
    name = Path(path)
    return is_prose(name) or name.suffix == ".adoc" or name.name == "README"


def _text_files(top: Path, may_read: Callable[[Path], bool]) -> dict[str, SourceFile]:
    files = {}
    paths = (path for path in project_files(top) if _TEXT_FILE.search(path.as_posix()))
    for path in filter(may_read, islice(paths, _MOST_TEXT_FILES)):
        name = path.relative_to(top).as_posix()
        with suppress(OSError, WispError):
            files[name] = _text_file(name, path, _LARGEST_FOUND)
    return files


def _text_file(name: str, path: Path, largest: int) -> SourceFile:
    with open_regular(path) as file:
        content = file.read(largest + 1)
    if len(content) > largest:
        raise WispError(f"{name} is over the limit of {human_size(largest)} for a change; use a command")
    return SourceFile.of(name, TextFile.of(path, content).text)
