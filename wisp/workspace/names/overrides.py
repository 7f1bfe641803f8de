"""Find the definitions that must share a name: overloads, overrides, implementations and variants for a platform."""

from pathlib import PurePosixPath

from wisp.workspace.code_map import SourceFile, Symbol
from wisp.workspace.files import is_test
from wisp.workspace.names.lookup import Lookup


def related_definitions(symbol: Symbol, meanings: list[list[Symbol]], lookup: Lookup) -> list[Symbol]:
    """Return `symbol` and then every definition that would have to be renamed with it.

    They are looked for on the map, and among the `meanings` of the places where the name is written.
    """
    name = symbol.definition.name
    related = [symbol]
    for found in meanings:
        # In JavaScript one name may be both a function and its export.
        if symbol.file.family == "js" and is_among(symbol, found):
            related += [one for one in found if one.definition.name == name and one not in related]
    others = dict.fromkeys([*lookup.named(name, symbol.file), *(one for found in meanings for one in found)])
    for known in related:  # The list grows as it is read, so that relatives of relatives are found too.
        related += [one for one in others if one not in related and _must_share_a_name(lookup, known, one)]
    return related


def is_same(one: Symbol, other: Symbol) -> bool:
    """Tell whether two symbols are one name in one scope, as overloads and a variable's several assignments are."""
    ours, theirs = one.definition, other.definition
    if one.file is not other.file or ours.full_name != theirs.full_name or ours.is_member != theirs.is_member:
        return False
    if one.file.language and one.file.language.keeps_fields_apart:
        return ours.kind == theirs.kind and ours.bases == theirs.bases
    return True


def is_among(symbol: Symbol, symbols: list[Symbol]) -> bool:
    return any(is_same(symbol, one) for one in symbols)


def _must_share_a_name(lookup: Lookup, one: Symbol, other: Symbol) -> bool:
    if one.definition.name != other.definition.name:
        return False
    if is_same(one, other) or _declares(lookup, one, other) or _declares(lookup, other, one):
        return True
    if not one.definition.is_member or not other.definition.is_member:
        return _are_variants(lookup, one, other)
    if one.definition.kind != other.definition.kind and one.file.family in ("java", "rust", "go"):
        return False  # There a field never overrides a method.
    return _overrides(lookup, one, other) or _overrides(lookup, other, one)


def _declares(lookup: Lookup, stub: Symbol, symbol: Symbol) -> bool:
    """Tell whether `stub` only gives the types of `symbol`. Typings for a whole package are often in one file."""
    full_name = stub.definition.full_name
    if not _is_a_stub(stub) or _is_a_stub(symbol) or symbol.definition.full_name != full_name:
        return False
    if _without_suffix(stub.file) == _without_suffix(symbol.file):
        return True
    namesakes = [one for one in lookup.named(stub.definition.name, stub.file) if one.definition.full_name == full_name]
    homes = {one.file.path for one in namesakes if not _is_a_stub(one) and not is_test(one.file.path)}
    return homes == {symbol.file.path}


def _is_a_stub(symbol: Symbol) -> bool:
    return symbol.file.path.endswith((".pyi", ".d.ts", ".d.mts", ".d.cts"))


def _are_variants(lookup: Lookup, one: Symbol, other: Symbol) -> bool:
    """Tell whether two files define one thing, for two platforms or for two systems of modules."""
    if one.definition.owner or other.definition.owner:
        return False
    if _without_suffix(one.file) == _without_suffix(other.file) and one.file.family == "js":
        return True
    return lookup.sees(one.file, other) and lookup.sees(other.file, one)


def _overrides(lookup: Lookup, member: Symbol, inherited: Symbol) -> bool:
    """Tell whether `member` overrides or implements `inherited`."""
    is_rust = member.file.family == "rust"
    if is_rust and not member.definition.bases:
        return False  # Only a method in an `impl Trait for` block implements anything.
    owners = lookup.owner_of(member)
    if member.definition.kind != "type":
        owners += [one for base in member.definition.bases for one in lookup.type_named(member.file, base)]
    lineage = {type_.place for owner in owners for type_ in lookup.lineage(owner)}
    their_owners = lookup.owner_of(inherited)
    if any(owner.place in lineage for owner in their_owners):
        return not is_rust or inherited.definition.owner in member.definition.bases
    return any(_implements(lookup, owner, interface) for owner in owners for interface in their_owners)


def _implements(lookup: Lookup, type_: Symbol, interface: Symbol) -> bool:
    """Tell whether a type has every method of a Go interface or of a Python protocol."""
    is_a_go_interface = interface.file.family == "go" and "interface" in interface.heading
    if not is_a_go_interface and "Protocol" not in interface.definition.bases:
        return False
    methods = [one.name for one in interface.file.definitions if one.owner == interface.definition.name]
    return all(lookup.members(type_, name) for name in methods)


def _without_suffix(file: SourceFile) -> str:
    return str(PurePosixPath(file.path).with_suffix("")).removesuffix(".d")
