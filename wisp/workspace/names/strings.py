"""Recognise the strings and comments that stand for a name in code: in reflection, annotations or examples."""

import re
from collections.abc import Iterator
from itertools import takewhile

from wisp.workspace.code_map import Symbol
from wisp.workspace.languages import text_of
from wisp.workspace.names.lookup import Lookup
from wisp.workspace.names.occurrences import Occurrence

_REFLECTION = re.compile(
    r"""(?:(?:[gs]et|has|del)attr|patch\.object|spyOn|stub|spy|get(?:Declared)?Method|MethodByName)\([^"']*["']$"""
)
# For each family: a text that any file which builds names has, and a pattern for the fixed start of such a name.
_BUILDS_A_NAME = {
    "python": ("getattr(", re.compile(r"""["'](\w+)(?:\{|%s|["']\s*\+)""")),
    "js": ("[", re.compile(r"""\[\s*["'`](\w+)(?:\$\{|["']\s*\+)""")),
    "c": ("##", re.compile(r"\b(\w+)\s*##")),
}
_SHORTEST_START = 3


def is_in_a_doctest(here: Occurrence) -> bool:
    """Tell whether a name is in an example that the tests run: after Python's `>>>`, or in a Rust comment's fence."""
    file = here.parsed.file
    if file.family == "python":
        return here.setting == "string" and here.before.lstrip().startswith((">>> ", "... "))
    if file.family != "rust":
        return False
    comment = takewhile(lambda line: line.lstrip().startswith(("///", "//!")), reversed(file.lines[: here.line]))
    return sum("```" in line for line in comment) % 2 == 1


def heads_its_go_comment(here: Occurrence, symbol: Symbol) -> bool:
    """Tell whether this is the name that a Go definition's comment starts with, as the language's tools expect."""
    is_at_its_top = here.parsed.file is symbol.file and here.line == symbol.definition.top
    return symbol.file.family == "go" and is_at_its_top and here.before.strip() == "//"


def meaning_of_string(here: Occurrence, lookup: Lookup) -> list[Symbol]:
    """Return what a Python string names, if it is an annotation, an entry of `__all__` or a path for `mock.patch`."""
    file, text = here.parsed.file, text_of(here.node)
    if file.family != "python" or here.setting != "string":
        return []
    if here.inside("type") or (text == here.name and "__all__" in here.statement_so_far):
        if "Literal" in here.before:
            return []
        return lookup.in_file(file, here.name) or []
    path = re.fullmatch(rf"([\w.]+)[.:]{re.escape(here.name)}(?:\.\w+)*", text)
    if path:
        return lookup.at_dotted_path(file, path[1], here.name) or []
    return []


def is_looked_up(here: Occurrence) -> bool:
    """Tell whether a string is used to find something by name: in reflection, `object["name"](…)` or a Rust format."""
    if here.setting != "string":
        return False
    if here.parsed.file.family == "rust":
        return here.before.endswith("{") and here.is_followed_by(b"}", b":")
    if text_of(here.node) != here.name:
        return False
    if here.statement_so_far.startswith(("__slots__", "__match_args__")):
        return True
    return here.is_followed_by(b'"](', b"'](", b"`](") or bool(_REFLECTION.search(here.before))


def built_from_parts(symbol: Symbol, lookup: Lookup) -> Iterator[Occurrence]:
    """Yield the places that build a name which starts as this one does, as `getattr(self, f"visit_{kind}")` may."""
    name, family = symbol.definition.name, symbol.file.family
    if family not in _BUILDS_A_NAME or symbol.definition.is_local:
        return
    sign, pattern = _BUILDS_A_NAME[family]
    for file in lookup.code.files.values():
        if file.family != family or sign not in file.text or name[:_SHORTEST_START] not in file.text:
            continue
        for start in sorted(set(pattern.findall(file.text))):
            if len(start) < _SHORTEST_START or start == name or not name.startswith(start):
                continue
            if family == "c" and not lookup.code.mentioning(name.removeprefix(start)):
                continue  # A macro would have to be given the rest of the name as it is written.
            for here in lookup.parsed(file).occurrences(start):
                if start in pattern.findall(file.lines[here.line - 1]):
                    yield here
