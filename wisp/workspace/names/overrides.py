"""Which definitions must share a name: overloads, overrides, implementations and variants for a platform."""

from pathlib import PurePosixPath

from wisp.workspace.code_map import SourceFile, Symbol
from wisp.workspace.names.lookup import Lookup, family_of


def kin_of(symbol: Symbol, meanings: list[list[Symbol]], lookup: Lookup) -> list[Symbol]:
    """`symbol` and its kin, from the map and from the `meanings` of the places where its name is written."""
    name = symbol.definition.name
    kin = [symbol]
    for found in meanings:
        # In JavaScript one name may be both a function and its export.
        if family_of(symbol.file) == "js" and among(symbol, found):
            kin += [one for one in found if one.definition.name == name and one not in kin]
    others = dict.fromkeys([*lookup.named(name, symbol.file), *(one for found in meanings for one in found)])
    for known in kin:
        kin += [one for one in others if one not in kin and _are_bound(lookup, known, one)]
    return kin


def is_same(one: Symbol, other: Symbol) -> bool:
    """Whether two symbols are one name in one scope, as overloads and a variable's several assignments are."""
    ours, theirs = one.definition, other.definition
    if one.file is not other.file or (ours.name, ours.owner, ours.is_member) != (
        theirs.name,
        theirs.owner,
        theirs.is_member,
    ):
        return False
    if family_of(one.file) in ("java", "rust"):
        return ours.kind == theirs.kind and ours.bases == theirs.bases
    return True


def among(symbol: Symbol, kin: list[Symbol]) -> bool:
    return any(is_same(symbol, one) for one in kin)


def _are_bound(lookup: Lookup, one: Symbol, other: Symbol) -> bool:
    if one.definition.name != other.definition.name:
        return False
    if is_same(one, other):
        return True
    if not one.definition.is_member or not other.definition.is_member:
        return _are_variants(lookup, one, other)
    if one.definition.kind != other.definition.kind and family_of(one.file) in ("java", "rust", "go"):
        return False
    return _overrides(lookup, one, other) or _overrides(lookup, other, one)


def _are_variants(lookup: Lookup, one: Symbol, other: Symbol) -> bool:
    """Whether two files define one thing: for two platforms, or once with types alone."""
    if one.definition.owner or other.definition.owner:
        return False
    if _without_suffix(one.file) == _without_suffix(other.file) and family_of(one.file) in ("js", "python"):
        return True
    return lookup.sees(one.file, other) and lookup.sees(other.file, one)


def _overrides(lookup: Lookup, member: Symbol, inherited: Symbol) -> bool:
    theirs = lookup.owner_of(inherited)
    owners = lookup.owner_of(member)
    if member.definition.kind != "type":
        owners += [one for base in member.definition.bases for one in lookup.type_named(member.file, base)]
    lineage = {type_.place for owner in owners for type_ in lookup.lineage(owner)}
    if family_of(member.file) == "rust" and not member.definition.bases:
        return False
    if any(owner.place in lineage for owner in theirs):
        return family_of(member.file) != "rust" or inherited.definition.owner in member.definition.bases
    return any(_fits(lookup, owner, shape) for owner in owners for shape in theirs)


def _fits(lookup: Lookup, type_: Symbol, shape: Symbol) -> bool:
    """Whether a type has every method of a Go interface or a Python protocol, and so implements it."""
    heading = shape.file.lines[shape.definition.first - 1]
    if "Protocol" not in shape.definition.bases and not (family_of(shape.file) == "go" and "interface" in heading):
        return False
    methods = [one.name for one in shape.file.definitions if one.owner == shape.definition.name]
    return all(lookup.members(type_, name) for name in methods)


def _without_suffix(file: SourceFile) -> str:
    return str(PurePosixPath(file.path).with_suffix("")).removesuffix(".d")
