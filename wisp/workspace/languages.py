"""The languages that wisp can parse. Each is one row here, and its queries in `resources/queries/`.

The captures of `NAME.scm`, which gives a file's outline:

- `@function`, `@type`, `@value` or `@section` is a definition, with its `@name`, and perhaps an `@owner` and a `@base`.
  Where two patterns capture one name, the earlier kind in that list wins.
- `@extension` is a block that adds members to the type `@name`.
- `@import` has a `@module`, and perhaps an `@alias`. It brings in the module, an `@imported` name, the `@default`
  export or `@everything`.
"""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING

from attrs import frozen

from wisp.base.resources import resource_text

if TYPE_CHECKING:
    import tree_sitter
    from tree_sitter import Node

Captures = dict[str, list["Node"]]


@frozen
class Language:
    """`grammar` is a module and its function. Languages of one `family` import and call each other."""

    name: str
    family: str
    suffixes: tuple[str, ...]
    grammar: str
    queries: tuple[str, ...]

    def parse(self, source: bytes) -> "Node":
        from tree_sitter import Parser

        return Parser(_grammar(self.grammar)).parse(source).root_node

    def matches(self, root: "Node", extension: str = ".scm") -> Iterator[Captures]:
        """The matches under `root` of this language's queries, from the files with that `extension`."""
        from tree_sitter import QueryCursor

        query = _query(self.grammar, tuple(name + extension for name in self.queries))
        for _, captures in QueryCursor(query).matches(root):
            yield captures


_JAVASCRIPT = ("ecmascript", "javascript")
_TYPESCRIPT = ("ecmascript", "typescript")

LANGUAGES = (
    Language("Python", "python", (".py", ".pyi"), "tree_sitter_python.language", ("python",)),
    Language("JavaScript", "js", (".js", ".mjs", ".cjs", ".jsx"), "tree_sitter_javascript.language", _JAVASCRIPT),
    Language("TypeScript", "js", (".ts", ".mts", ".cts"), "tree_sitter_typescript.language_typescript", _TYPESCRIPT),
    Language("TypeScript", "js", (".tsx",), "tree_sitter_typescript.language_tsx", _TYPESCRIPT),
    Language("C", "c", (".c", ".h"), "tree_sitter_c.language", ("c",)),
    Language("Go", "go", (".go",), "tree_sitter_go.language", ("go",)),
    Language("Rust", "rust", (".rs",), "tree_sitter_rust.language", ("rust",)),
    Language("Java", "java", (".java",), "tree_sitter_java.language", ("java",)),
)
_BY_SUFFIX = {suffix: language for language in LANGUAGES for suffix in language.suffixes}


def language_of(path: PurePath | str) -> Language | None:
    return _BY_SUFFIX.get(PurePath(path).suffix.lower())


def as_source(text: str) -> bytes:
    """`text` for the parser. A byte that was not UTF-8 stays one byte, and so one character."""
    return text.encode("utf-8", "replace")


def text_of(node: "Node") -> str:
    return (node.text or b"").decode("utf-8", "replace")


def first_line(node: "Node") -> int:
    return node.start_point[0] + 1


def last_line(node: "Node") -> int:
    """The last line that holds any of `node`, though it may end with a line break."""
    row, column = node.end_point
    return row + 1 if column else max(row, first_line(node))


def ancestors(node: "Node") -> Iterator["Node"]:
    """What `node` is inside, the innermost first."""
    parent = node.parent
    while parent:
        yield parent
        parent = parent.parent


@cache
def _grammar(name: str) -> "tree_sitter.Language":
    import tree_sitter

    module, function = name.split(".")
    return tree_sitter.Language(getattr(import_module(module), function)())


@cache
def _query(grammar: str, files: tuple[str, ...]) -> "tree_sitter.Query":
    from tree_sitter import Query

    return Query(_grammar(grammar), "\n".join(resource_text(f"queries/{name}") for name in files))
