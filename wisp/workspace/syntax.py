"""Whether a file parses, for the languages that wisp has a parser for, and other signs that Python is wrong."""

import ast
import builtins
import json
import platform
import symtable
import tomllib
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import PurePath

from wisp.base.text import decode, shorten
from wisp.workspace.languages import LANGUAGES, Language, first_line, language_of

_SOURCE_NAME = "<edited>"
warnings.filterwarnings("ignore", module=_SOURCE_NAME)  # The compiler's remarks would go to wisp's own terminal.


def has_parser(path: PurePath) -> bool:
    return path.suffix.lower() in _CHECKS


def syntax_error(path: PurePath, content: bytes) -> str | None:
    """Where and why `content` does not parse. None if it does, or if its language is not known."""
    try:
        if not path.suffix and (language := language_of(path, content[:200].decode(errors="replace"))):
            path = path.with_suffix(language.suffixes[0])
        return _CHECKS[path.suffix.lower()](content) if has_parser(path) else None
    except (RecursionError, MemoryError):
        return "it is nested too deeply"
    except ValueError as error:
        return str(error)


def undefined_names(path: PurePath, text: str) -> set[str]:
    """Those that are used and nowhere bound. None are known for another language, or under `import *`."""
    if path.suffix.lower() != ".py" or "import *" in text:
        return set()
    try:
        scopes = [top := symtable.symtable(text, _SOURCE_NAME, "exec")]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return set()
    for scope in scopes:
        scopes += scope.get_children()
    names = [name for scope in scopes for name in scope.get_symbols() if scope is top or name.is_global()]
    bound = {name.get_name() for name in names if name.is_assigned() or name.is_imported()} | set(dir(builtins))
    return {name.get_name() for name in names if not name.get_name().startswith("__")} - bound


def idle_branches(path: PurePath, text: str) -> int:
    """How many `if` statements have an `else` that does the same."""
    try:
        nodes = ast.walk(ast.parse(text if path.suffix.lower() == ".py" else "", _SOURCE_NAME))
        branches = [(node.body, node.orelse) for node in nodes if isinstance(node, ast.If) and node.orelse]
        return sum(list(map(ast.dump, one)) == list(map(ast.dump, other)) for one, other in branches)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return 0


def _at(content: bytes, line: int, why: str) -> str:
    text = b"".join(content.splitlines()[line - 1 : line]).strip()
    return f"{why}, at line {line}" + (f": {shorten(decode(text), 120)}" if text else "")


def _python(content: bytes) -> str | None:
    try:  # Compiling finds more than parsing does, such as a `return` that has slipped out of its function.
        compile(content, _SOURCE_NAME, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError as error:
        return _at(content, error.lineno or 1, f"{error.msg} (Python {platform.python_version()})")
    return None


def _json(content: bytes) -> str | None:
    try:
        json.loads(decode(content))
    except json.JSONDecodeError as error:
        return _at(content, error.lineno, error.msg)
    return None


def _toml(content: bytes) -> None:
    tomllib.loads(decode(content))


def _by_grammar(language: Language, content: bytes) -> str | None:
    node = language.parse(content)
    if not node.has_error:
        return None
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return _at(content, first_line(node), f"{node.type} is missing" if node.is_missing else "a syntax error")


_CHECKS: dict[str, Callable[[bytes], str | None]] = {
    **{suffix: partial(_by_grammar, language) for language in LANGUAGES for suffix in language.suffixes},
    ".py": _python,
    ".pyi": _python,
    ".json": _json,
    ".toml": _toml,
}
