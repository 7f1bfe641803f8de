"""Find the definitions and files that a request speaks of.

A name that the person wrote is looked up on the map. The model may choose among the request's words, but it never
types a name itself.
"""

import os
import re
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import TypeVar

import trio

from wisp.base.errors import WispError, did_you_mean
from wisp.base.text import counted, shorten
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import NotDone, Place, Task
from wisp.privacy.redaction import mask_secrets
from wisp.workspace.code_map import CodeMap, SourceFile, Symbol, is_mapped, split_name
from wisp.workspace.definitions import is_prose, is_source
from wisp.workspace.exact_text import lines_with
from wisp.workspace.files import FILES_AT_A_GLANCE, is_changelog, is_made, is_test, project_files, project_paths
from wisp.workspace.names.overrides import is_among, related_definitions
from wisp.workspace.names.uses import Names
from wisp.workspace.tables.schema import is_log_name, is_table

T = TypeVar("T")

_MOST_WORDS = 60
_MOST_LISTED = 8
_WORD = re.compile(r"(?:\.{1,2}/)?[\w$#]+(?:(?:[./-]|::)[\w$]+)*")
_CODE_LIKE = re.compile(r"_|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|\w(?:\.|::)[A-Za-z_]\w|[$#]")


async def map_of(context: JobContext) -> CodeMap:
    """Map the source files of the project that may be read without asking."""
    paths = filter(context.may_read, filter(is_mapped, project_files(context.directory)))
    checkpoint = trio.from_thread.check_cancelled
    cache = context.cache_folder / "maps"
    return await trio.to_thread.run_sync(CodeMap.of, context.directory, paths, cache, checkpoint)


async def with_names(code: CodeMap, work: Callable[[Names], T]) -> T:
    """Call `work`, which resolves names, in a worker thread."""

    def in_a_thread() -> T:
        with Names(code, trio.from_thread.check_cancelled) as names:
            return work(names)

    return await trio.to_thread.run_sync(in_a_thread)


# The words of a request.


def words_of(task: Task) -> list[str]:
    """Return the words and dotted names of a task, in order. A follow-up also has the name that was found before."""
    words = _WORD.findall(task.in_full)
    if task.follows:
        labels = [place.label for place in task.about if _WORD.fullmatch(place.label)]
        words += labels[:1]
    return list(dict.fromkeys(words))[:_MOST_WORDS]


def looks_like_code(word: str, task: Task) -> bool:
    """Tell whether a word is written as only code is: `max_size`, `getId`, `Cart.total`, `save()` or in backticks."""
    if is_source(Path(word)):
        return False
    return bool(_CODE_LIKE.search(word)) or f"{word}(" in task.in_full or f"`{word}`" in task.in_full


def any_of(words: Sequence[str]) -> str:
    """Return a pattern that matches one of these texts, in the syntax that all the engines share."""
    escaped = (re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", word).replace("\n", r"\n") for word in words)
    return f"(?:{'|'.join(escaped)})"


# From words to files and definitions.


def files_meant(word: str, code: CodeMap) -> list[str]:
    """Return the source files that a word could name: by the end of the path, without the suffix, or with dots."""
    endings = (f"/{word.removeprefix('./')}".casefold(), f"/{word.replace('.', '/')}".casefold())
    found = []
    for path in code.files:
        whole = f"/{path}".casefold()
        if whole.endswith(endings) or str(PurePosixPath(whole).with_suffix("")).endswith(endings):
            found.append(path)
    return found


def definitions_meant(name: str, words: Sequence[str], names: Names) -> list[Symbol]:
    """Return one symbol for each separate thing of that name that the request could mean.

    The other `words` narrow them down if they name an owner or a file. What is defined in the tests counts only if
    nothing else has the name.
    """
    code = names.code
    others = [word for word in words if word != name]
    spoken = {part.casefold() for word in [*others, name] for part in split_name(word)}
    spoken.discard(split_name(name)[-1].casefold())
    files = {path for word in [*others, *split_name(name)[:-1]] for path in files_meant(word, code)}

    found = _candidates(name, others, names)
    most_owners = max((len(_owners(one) & spoken) for one in found), default=0)
    preferences: list[Callable[[Symbol], bool]] = [
        lambda one: one.definition.name != one.definition.owner,  # A Java class, not its constructor.
        lambda one: len(_owners(one) & spoken) == most_owners,
        lambda one: one.file.path in files,
        lambda one: not is_test(one.file.path),
        lambda one: one.definition.is_member or not one.definition.owner,
        lambda one: one.definition.kind != "value" or not one.definition.is_member,
    ]
    for is_preferred in preferences:
        found = list(filter(is_preferred, found)) or found
    return separate_things(found, names)


def separate_things(symbols: Sequence[Symbol], names: Names) -> list[Symbol]:
    """Keep the first of each group of definitions that must share a name, such as a method and its overrides."""
    separate: list[Symbol] = []
    covered: list[Symbol] = []
    for symbol in symbols:
        if not is_among(symbol, covered):
            separate.append(symbol)
            exported = names.lookup.exported([symbol.file], symbol.definition.name) or []
            covered += related_definitions(symbol, [exported], names.lookup)
    return separate


def _candidates(name: str, others: Sequence[str], names: Names) -> list[Symbol]:
    """Find everything of that name: on the map, or else among the variables and attributes."""
    code = names.code
    *qualifiers, bare = split_name(name)
    if qualifiers:
        return code.named(name) or _qualified(qualifiers, bare, names)
    named = [one for word in others for one in code.named(word)]
    # "The parameter key of lookup" does not mean a method `key` somewhere else.
    inner = [variable for one in named for variable in names.variables(name, inside=one)]
    return [*code.named(name), *inner] or names.variables(name)


def _qualified(qualifiers: Sequence[str], bare: str, names: Names) -> list[Symbol]:
    """Find `Cart.total` where `Cart` inherits it or sets it, and `cart.total` where `cart` is only a variable."""
    code = names.code
    owners = [one for one in code.named(qualifiers[-1]) if one.definition.kind != "value"]
    found = [member for owner in owners for member in names.lookup.members(owner, bare)]
    found = found or [variable for owner in owners for variable in names.variables(bare, inside=owner)]
    if found or qualifiers[-1][:1].isupper() or _is_a_library(qualifiers[0], code):
        return found
    return code.named(bare) or names.variables(bare)


def _is_a_library(name: str, code: CodeMap) -> bool:
    """Tell whether a name is imported, and always from outside the project."""
    imports = [(path, one) for path, file in code.files.items() for one in file.imports if one.bound == name]
    return bool(imports) and not any(code.layout.resolve(path, one) for path, one in imports)


def _owners(symbol: Symbol) -> set[str]:
    """Return, in lower case, the type that has a member, or the definitions that anything else is inside."""
    definition = symbol.definition
    if definition.is_member:
        return {definition.owner.casefold()}
    around = [one.name for one in symbol.file.definitions if one.holds(definition.first)]
    return {name.casefold() for name in around if name != definition.name}


def the_one_meant(name: str, words: Sequence[str], names: Names) -> Symbol | NotDone:
    """Return the one definition that a change is about, or the outcome that says why there is no such one."""
    code = names.code
    found = definitions_meant(name, words, names)
    if not found:
        return NotDone(no_such_name(name, code), remedy="if it is only text, ask to replace it")
    types = [one for word in words if word[:1].isupper() for one in code.named(word) if one.definition.kind == "type"]
    if types and found[0].definition.is_member:
        found = _members_of(types, found, names)
    found = [one for one in found if not is_an_alias(one)] or found
    if len(found) == 1:
        return found[0]
    example = f"{name} in {found[0].file.path}"
    if found[0].definition.is_member:
        example = found[0].definition.full_name
    places = tuple(place_of(one) for one in found[:_MOST_LISTED])
    return NotDone(f"{len(found)} separate things are named {name}", places, remedy=f"say which, as in: {example}")


def is_an_alias(symbol: Symbol) -> bool:
    """Whether a definition only gives a module's member its own name here, as `const parse = utils.parse` does."""
    name = re.escape(symbol.definition.name)
    return symbol.definition.kind == "value" and bool(re.search(rf"(?<!\.)\b{name} = \S+\.{name};?$", symbol.heading))


def _members_of(types: Sequence[Symbol], members: Sequence[Symbol], names: Names) -> list[Symbol]:
    """Keep the members that one of the types has or inherits. Raises a `WispError` if none is left."""
    name = members[0].definition.name
    lineage = {one.definition.name for type_ in types for one in names.lookup.lineage(type_)}
    if owned := [member for member in members if member.definition.owner in lineage]:
        return owned
    if inherited := [member for type_ in types for member in names.lookup.members(type_, name)]:
        return separate_things(inherited, names)
    raise WispError(f"{types[0].definition.name} has no {name}; did you mean {members[0].definition.full_name}?")


def no_such_name(name: str, code: CodeMap) -> str:
    """Say that nothing has the name, and suggest the nearest name that something has."""
    near = did_you_mean(name, {one.definition.name for one in code.symbols() if one.definition.kind != "section"})
    return f"nothing named {name} is defined in the project's {counted(len(code.files), 'source file')}{near}"


# What the map does not cover.


async def unread_files(context: JobContext) -> str:
    """Return a clause that names the files which a search passes over as private, or nothing if there are none."""

    def private() -> list[str]:
        top = context.directory
        ignored: list[str] = []
        paths = list(islice(project_paths(top, ignored), FILES_AT_A_GLANCE))
        paths += ignored[:FILES_AT_A_GLANCE]
        names = [os.path.relpath(path, top) for path in paths if not path.endswith("/")]
        return [name for name in names if not is_test(name) and not context.may_read(name)]

    names = await trio.to_thread.run_sync(private)
    if not names:
        return ""
    return f"wisp did not read {shorten(', '.join(names), 100)}, which may hold secrets"


def lines_outside_the_code(name: str, code: CodeMap, context: JobContext) -> list[Place]:
    """Return the lines of documents, settings, scripts and templates that have the name. It blocks."""
    top = context.directory

    def is_wanted(path: str) -> bool:
        is_data = is_table(Path(path)) or is_log_name(path)
        return not (is_source(Path(path)) or path in code.files or is_made(path) or is_changelog(path) or is_data)

    paths = (path for path in project_paths(top) if is_wanted(os.path.relpath(path, top)))
    lines = lines_with(name, paths, top, context.may_read, trio.from_thread.check_cancelled)
    return [Place(path, number, (mask_secrets(line),)) for path, number, line in lines]


def may_run(place: Place, symbol: Symbol) -> bool:
    """Tell whether a line outside the code may use a definition.

    It may be an entry point, such as `tool = "shop.cli:main"`, or a call in a template, a notebook or a script.
    """
    if is_prose(Path(place.path)) or place.path.endswith(".txt") or Path(place.path).stem.isupper():
        return False
    module, name = re.escape(Path(symbol.file.path).stem), re.escape(symbol.definition.name)
    if module == "__init__":
        module = re.escape(Path(symbol.file.path).parent.name)
    dot = r"\." if symbol.definition.is_member else r"(?<![\w.-])"
    return bool(re.search(rf"\b{module}[:.]{name}\b|{dot}{name}\(", place.lines[0]))


# Showing places.


def place_at(file: SourceFile, line: int, count: int = 1, label: str | None = None) -> Place:
    """Return `count` lines of a file as a finding. By default its label is the definition that they are in."""
    if label is None:
        around = file.definition_at(line)
        label = around.full_name if around else ""
    lines = mask_secrets("\n".join(file.lines[line - 1 : line - 1 + count])).split("\n")
    return Place(file.path, line, tuple(lines), label)


def place_of(symbol: Symbol) -> Place:
    """Return the line that names a definition as a finding."""
    return place_at(symbol.file, symbol.definition.first, label=symbol.definition.full_name)


def some_of(items: Sequence[str], most: int = _MOST_LISTED) -> str:
    """List the first few distinct items, and count the rest: `a, b and 3 more`."""
    distinct = list(dict.fromkeys(items))
    listed = ", ".join(distinct[:most])
    if len(distinct) > most:
        return f"{listed} and {len(distinct) - most} more"
    return listed
