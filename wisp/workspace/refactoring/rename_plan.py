"""Work out the new text of each file in a rename, and refuse a new name that would change what the code means."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from wisp.base.errors import WispError
from wisp.workspace.code_map import SourceFile, Symbol
from wisp.workspace.languages import as_source
from wisp.workspace.names.occurrences import Occurrence
from wisp.workspace.names.uses import Names, References, Use
from wisp.workspace.syntax import syntax_error

_NAME = re.compile(r"(?:[^\W\d]|[$#])[\w$]*")


def renamed(found: References, new: str, uses: Iterable[Use]) -> dict[str, str]:
    """Return the text of each file with `uses` renamed. A use through an alias keeps the alias."""
    old = found.symbol.definition.name
    by_file: dict[SourceFile, list[Use]] = {}
    for use in uses:
        if use.at.name == old:
            by_file.setdefault(use.file, []).append(use)
    texts = {}
    for file, in_file in by_file.items():
        lines = list(file.lines)
        for use in sorted(in_file, key=lambda use: use.at.start, reverse=True):
            line, start = lines[use.at.line - 1], len(use.at.before)
            lines[use.at.line - 1] = line[:start] + _replacement(use, found.symbol, new) + line[start + len(old) :]
        texts[file.path] = "\n".join(lines)
        require_that_it_parses(file, texts[file.path], f"{new} cannot be a name there")
    return texts


def _replacement(use: Use, symbol: Symbol, new: str) -> str:
    """Return the text for one use. `{name}` is a key and a variable at once, and only one of the two is renamed."""
    if not use.at.is_shorthand or use.role == "import":
        return new
    if symbol.definition.is_member:
        return f"{new}: {use.at.name}"
    return f"{use.at.name}: {new}"


def require_that_it_parses(file: SourceFile, text: str, otherwise: str) -> None:
    """Raise a `WispError` that starts with `otherwise` if the file parsed before and would not with this text."""
    path = PurePath(file.path)
    error = syntax_error(path, as_source(text))
    if error and not syntax_error(path, as_source(file.text)):
        raise WispError(f"{otherwise}: {file.path} would not parse ({error})")


def require_a_free_name(names: Names, found: References, new: str) -> None:
    """Raise a `WispError` if `new` is no name, or already means something where it would be used."""
    if not _NAME.fullmatch(new):
        raise WispError(f"{new} is not a name that code can have")
    if found.contract:
        raise WispError(f"{found.symbol.definition.full_name} cannot be renamed: {found.contract}")
    clashes = _member_clashes if found.symbol.definition.is_member else _plain_clashes
    if place := next(clashes(names, found, new), None):
        raise WispError(f"the name {new} is taken, at {place}; choose another, or rename that first")


def _member_clashes(names: Names, found: References, new: str) -> Iterator[str]:
    """Yield the members named `new` in the same types, in those that they extend, and in those that extend them."""
    lookup = names.lookup
    owners = [owner for one in found.definitions for owner in lookup.owner_of(one)]
    bases = {type_.place for owner in owners for type_ in lookup.lineage(owner)}

    def is_related(type_: Symbol) -> bool:
        return type_.place in bases or any(one in owners for one in lookup.lineage(type_))

    # An attribute that a method sets is not on the map. To infer every use of a common name would take too long.
    types = [Symbol(file, one) for file in names.code.mentioning(new) for one in file.definitions if one.kind == "type"]
    holders = dict.fromkeys([*owners, *filter(is_related, types)])
    attributes = [one for holder in holders for one in names.variables(new, inside=holder)]
    for other in [*lookup.named(new, found.symbol.file), *attributes]:
        is_beside_it = other.file is found.symbol.file and other.definition.owner == found.symbol.definition.owner
        if other.definition.is_member and (is_beside_it or any(map(is_related, lookup.owner_of(other)))):
            yield other.place


def _plain_clashes(names: Names, found: References, new: str) -> Iterator[str]:
    """Yield what is named `new` and can be seen where the old name is used, or would hide it there."""
    bare_uses = [use for use in found.sure if not use.at.follows_a_dot]
    is_local = bool(found.symbol.definition.owner)
    for file in dict.fromkeys(use.file for use in bare_uses):
        if not is_local:
            yield from (one.place for one in names.lookup.in_file(file, new) or ())
        functions = {_outermost_function(use.at) for use in bare_uses if use.file is file}
        for here in names.lookup.parsed(file).occurrences(new):
            if here.setting != "code" or here.follows_a_dot or here.is_key:
                continue
            meaning = names.meaning(here)
            if meaning and meaning[0].definition.is_member and here.parsed.language.members_need_a_receiver:
                continue
            would_hide_a_built_in = not meaning and not is_local
            if would_hide_a_built_in or _outermost_function(here) in functions:
                yield f"{file.path}:{here.line}"


def _outermost_function(here: Occurrence) -> int:
    """Return the first line of the outermost function around a place, or 0 if there is none."""
    for definition in here.parsed.file.definitions:
        if definition.kind == "function" and definition.holds(here.line):
            return definition.first
    return 0
