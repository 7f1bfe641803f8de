"""The new text of each file in a rename, and the reasons to refuse one."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from wisp.base.errors import WispError
from wisp.workspace.code_map import SourceFile, Symbol
from wisp.workspace.languages import as_source
from wisp.workspace.names.lookup import family_of
from wisp.workspace.names.uses import Names, References, Use
from wisp.workspace.syntax import syntax_error

_NAME = re.compile(r"(?:[^\W\d]|[$#])[\w$]*")


def renamed(found: References, new: str, uses: Iterable[Use]) -> dict[str, str]:
    """The text of each file with `uses` renamed. Those through an alias keep it."""
    old = found.symbol.definition.name
    by_file: dict[str, list[Use]] = {}
    for use in uses:
        if use.at.name == old:
            by_file.setdefault(use.file.path, []).append(use)
    texts = {}
    for path, in_file in by_file.items():
        lines = list(in_file[0].file.lines)
        for use in sorted(in_file, key=lambda use: -use.at.start):
            line, start = lines[use.at.line - 1], len(use.at.before)
            lines[use.at.line - 1] = line[:start] + _written(use, found.symbol, new) + line[start + len(old) :]
        texts[path] = "\n".join(lines)
        require_that_it_parses(in_file[0].file, texts[path], f"{new} cannot be a name there")
    return texts


def _written(use: Use, symbol: Symbol, new: str) -> str:
    """`{name}` is a key and a variable at once, and only one of the two is renamed."""
    if not use.at.is_shorthand or use.role == "import":
        return new
    if symbol.definition.is_member:
        return f"{new}: {use.at.name}"
    return f"{use.at.name}: {new}"


def require_that_it_parses(file: SourceFile, text: str, otherwise: str) -> None:
    path = PurePath(file.path)
    error = syntax_error(path, as_source(text))
    if error and not syntax_error(path, as_source(file.text)):
        raise WispError(f"{otherwise}: {file.path} would not parse ({error})")


def require_a_free_name(names: Names, found: References, new: str) -> None:
    """Raise a `WispError` if `new` is no name, or already means something where it would be used."""
    old = found.symbol.definition.full_name
    if not _NAME.fullmatch(new):
        raise WispError(f"{new} is not a name that code can have")
    if found.contract:
        raise WispError(f"{old} cannot be renamed: {found.contract}")
    clashes = _member_clashes if found.symbol.definition.is_member else _plain_clashes
    for place in clashes(names, found, new):
        raise WispError(f"the name {new} is taken, at {place}; choose another, or rename that first")


def _member_clashes(names: Names, found: References, new: str) -> Iterator[str]:
    """Members of the same types, of those that they extend, and of those that extend them."""
    lookup = names.lookup
    owners = [owner for one in found.definitions for owner in lookup.owner_of(one)]
    related = {type_.place for owner in owners for type_ in lookup.lineage(owner)}
    for other in [*lookup.named(new, found.symbol.file), *names.variables(new)]:
        if not other.definition.is_member:
            continue
        if other.file is found.symbol.file and other.definition.owner == found.symbol.definition.owner:
            yield other.place
        for owner in lookup.owner_of(other):
            if owner.place in related or any(type_ in owners for type_ in lookup.lineage(owner)):
                yield other.place


def _plain_clashes(names: Names, found: References, new: str) -> Iterator[str]:
    """A name that the files of its uses can already see, and a variable that would hide it."""
    bare = [use for use in found.sure if not use.at.follows_a_dot]
    is_local = bool(found.symbol.definition.owner)
    for file in {use.file.path: use.file for use in bare}.values():
        if not is_local:
            yield from (one.place for one in names.lookup.in_file(file, new) or ())
        around_uses = {_outermost_function(file, use.at.line) for use in bare if use.file is file}
        for here in names.lookup.parsed(file).occurrences(new):
            if here.setting != "code" or here.follows_a_dot or here.is_key:
                continue
            around = _outermost_function(file, here.line)
            meaning = names.meaning(here)
            is_a_member = meaning and meaning[0].definition.is_member and family_of(file) != "java"
            is_seen_everywhere = not meaning and not is_local
            if not is_a_member and (around in around_uses or is_seen_everywhere):
                yield f"{file.path}:{here.line}"


def _outermost_function(file: SourceFile, line: int) -> int:
    """The first line of the function that holds a line, or 0 outside any."""
    return next((one.first for one in file.definitions if one.kind == "function" and one.holds(line)), 0)
