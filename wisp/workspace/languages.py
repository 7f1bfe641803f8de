"""The languages that wisp can parse. Each is one row of `LANGUAGES`, and its queries in `resources/queries/`.

"Adding a language to the map" in `docs/architecture.md` goes through an example, and lists the queries' captures.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING

from attrs import evolve, field, frozen

from wisp.base.resources import RESOURCES, resource_text

if TYPE_CHECKING:
    import tree_sitter
    from tree_sitter import Node

Captures = dict[str, list["Node"]]


@frozen
class Language:
    """How to parse one language, and the few rules of scope that its queries cannot state.

    The defaults are the cautious choice: with them wisp may doubt a use of a name, but it does not overlook one.
    """

    name: str
    # Languages of one family, such as JavaScript and TypeScript, import and call each other.
    family: str
    suffixes: tuple[str, ...]
    # The module of the tree-sitter package, a dot, and its function that returns the grammar.
    grammar: str
    # The names of the query files, without `.scm`.
    queries: tuple[str, ...]
    # What stands between an object or a module and the name of its member.
    member_operators: tuple[str, ...] = field(default=(".", "?.", "::"), kw_only=True)
    # A member is never used by its bare name, not even inside its own class.
    members_need_a_receiver: bool = field(default=False, kw_only=True)
    # An import gives the file a name for what it imports, as Python's does and C's `#include` does not.
    imports_bind_names: bool = field(default=False, kw_only=True)
    # A type can have a field and a method of the same name.
    keeps_fields_apart: bool = field(default=False, kw_only=True)
    # A build checks every name, and a program starts at a function that must be called `main`.
    is_compiled: bool = field(default=False, kw_only=True)
    # The suffixes of other languages whose code can use this one's definitions.
    used_from: tuple[str, ...] = field(default=(), kw_only=True)

    def parse(self, source: bytes) -> "Node":
        """Return the root of the syntax tree of `source`."""
        from tree_sitter import Parser  # Most commands parse nothing, and should not pay for loading it.

        return Parser(_grammar(self.grammar)).parse(source).root_node

    def matches(self, root: "Node", extension: str = ".scm") -> Iterator[Captures]:
        """Yield each match under `root` of this language's queries, from the files with that `extension`."""
        from tree_sitter import QueryCursor

        query = _query(self.grammar, tuple(name + extension for name in self.queries))
        for _, captures in QueryCursor(query).matches(root):
            yield captures


_JAVASCRIPT = Language(
    "JavaScript",
    "js",
    (".js", ".mjs", ".cjs", ".jsx"),
    "tree_sitter_javascript.language",
    ("ecmascript", "javascript"),
    members_need_a_receiver=True,
    imports_bind_names=True,
    used_from=(".vue", ".svelte"),
)
_TYPESCRIPT = evolve(
    _JAVASCRIPT,
    name="TypeScript",
    suffixes=(".ts", ".mts", ".cts"),
    grammar="tree_sitter_typescript.language_typescript",
    queries=("ecmascript", "typescript"),
)

LANGUAGES = (
    Language(
        "Python",
        "python",
        (".py", ".pyi"),
        "tree_sitter_python.language",
        ("python",),
        members_need_a_receiver=True,
        imports_bind_names=True,
    ),
    _JAVASCRIPT,
    _TYPESCRIPT,
    evolve(_TYPESCRIPT, suffixes=(".tsx",), grammar="tree_sitter_typescript.language_tsx"),
    Language(
        "C",
        "c",
        (".c", ".h"),
        "tree_sitter_c.language",
        ("c",),
        member_operators=(".", "->"),
        members_need_a_receiver=True,
        is_compiled=True,
        used_from=(".cc", ".cpp", ".cxx", ".hpp", ".m"),
    ),
    Language("Go", "go", (".go",), "tree_sitter_go.language", ("go",), members_need_a_receiver=True, is_compiled=True),
    Language(
        "Rust",
        "rust",
        (".rs",),
        "tree_sitter_rust.language",
        ("rust",),
        members_need_a_receiver=True,
        imports_bind_names=True,
        keeps_fields_apart=True,
        is_compiled=True,
    ),
    Language(
        "Java",
        "java",
        (".java",),
        "tree_sitter_java.language",
        ("java",),
        imports_bind_names=True,
        keeps_fields_apart=True,
        is_compiled=True,
        used_from=(".kt", ".scala"),
    ),
)
_BY_SUFFIX = {suffix: language for language in LANGUAGES for suffix in language.suffixes}
_SUFFIX_BY_INTERPRETER = {"python": ".py", "node": ".js"}
_INTERPRETER = re.compile(rf"#![^\n]*?[/ ]({'|'.join(_SUFFIX_BY_INTERPRETER)})[\d.]*\s")


def language_of(path: PurePath | str, text: str = "") -> Language | None:
    """Return a file's language, or None if wisp cannot parse it. With no suffix, a script's first line may say."""
    suffix = PurePath(path).suffix.lower()
    if not suffix and (found := _INTERPRETER.match(text)):
        suffix = _SUFFIX_BY_INTERPRETER[found[1]]
    return _BY_SUFFIX.get(suffix)


def as_source(text: str) -> bytes:
    """Encode `text` for the parser. A byte that was not UTF-8 stays one byte, and so one character."""
    return text.encode("utf-8", "replace")


def text_of(node: "Node") -> str:
    return (node.text or b"").decode("utf-8", "replace")


def first_line(node: "Node") -> int:
    """Return the number of the line that `node` starts on, counting from 1."""
    return node.start_point[0] + 1


def last_line(node: "Node") -> int:
    """Return the number of the last line that holds any of `node`, which may end with a line break."""
    row, column = node.end_point
    if column == 0:
        return max(row, first_line(node))
    return row + 1


def ancestors(node: "Node") -> Iterator["Node"]:
    """Yield the nodes that `node` is inside, the innermost first."""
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
    """Compile query files as one query. A language need not have a file of bindings."""
    from tree_sitter import Query

    present = [name for name in files if not name.endswith(".bindings.scm") or (RESOURCES / "queries" / name).exists()]
    return Query(_grammar(grammar), "\n".join(resource_text(f"queries/{name}") for name in present))
