"""Finding what a program offers to the outside: its options, commands, routes and environment variables."""

import re
from collections.abc import Iterable

from wisp.base.resources import resource_table
from wisp.jobs.code.prose import remarks_in
from wisp.workspace.code_map import SourceFile, Symbol
from wisp.workspace.definitions import Definition

OPTIONS, COMMANDS = "command-line options", "commands"

_PATTERNS = "declarations.toml"


def is_declared(sort: str) -> bool:
    """Whether things of this sort are found here, and not among the map's definitions."""
    return sort in resource_table(_PATTERNS)


def declarations_in(files: Iterable[SourceFile], sort: str) -> list[Symbol]:
    """Return each thing of one sort once, at the first line that declares it. It blocks."""
    patterns = [re.compile(each.replace("Q", "[\"'`]")) for each in resource_table(_PATTERNS)[sort]]
    symbols: dict[str, Symbol] = {}
    for file in files:
        matches = [found for pattern in patterns for found in pattern.finditer(file.text)]
        # A program's help is often in a docstring, where any other declaration is only an example.
        remarks = remarks_in(file.lines) if matches and sort != OPTIONS else set()
        for found in sorted(matches, key=re.Match.start):
            line = file.text.count("\n", 0, found.start()) + 1
            name = " ".join(filter(None, found.groups()))
            if line - 1 not in remarks:
                symbols.setdefault(name, Symbol(file, Definition(name, "value", line, line, line)))
    return list(symbols.values())
