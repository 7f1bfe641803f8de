"""What a request speaks of: the names and files that it writes are looked up, never retyped by the model."""

import os
import re
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import TypeVar

import trio

from wisp.base.errors import did_you_mean
from wisp.base.text import counted, shorten
from wisp.jobs.asking import Question, Rejected
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import NotDone, Place, Task
from wisp.privacy.redaction import mask_secrets
from wisp.workspace.code_map import CodeMap, SourceFile, Symbol, is_mapped
from wisp.workspace.definitions import is_source
from wisp.workspace.files import is_test, project_files, project_paths
from wisp.workspace.names.overrides import among, kin_of
from wisp.workspace.names.uses import Names

T = TypeVar("T")

_FILES_AT_A_GLANCE = 3000
_MOST_WORDS = 60
_WORD = re.compile(r"(?:\.{1,2}/)?[\w$#]+(?:(?:[./-]|::)[\w$]+)*")
_CODE_LIKE = re.compile(r"_|[a-z][A-Z]|\w(?:\.|::)[A-Za-z_]\w|[$#]")


async def map_of(context: JobContext) -> CodeMap:
    paths = filter(context.may_read, filter(is_mapped, project_files(context.directory)))
    checkpoint = trio.from_thread.check_cancelled
    cache = context.cache_folder / "maps"
    return await trio.to_thread.run_sync(CodeMap.of, context.directory, paths, cache, checkpoint)


async def with_names(code: CodeMap, work: Callable[[Names], T]) -> T:
    """Do work that resolves names, off Trio's thread."""

    def in_a_thread() -> T:
        with Names(code, trio.from_thread.check_cancelled) as names:
            return work(names)

    return await trio.to_thread.run_sync(in_a_thread)


async def unread_files(context: JobContext) -> str:
    """A clause on the files that a search passes over as private, or nothing. They may hold what it did not find."""

    def private() -> list[str]:
        top, left_out = context.directory, list[str]()
        paths = [*islice(project_paths(top, left_out), _FILES_AT_A_GLANCE), *left_out[:_FILES_AT_A_GLANCE]]
        names = [os.path.relpath(path, top) for path in paths if not path.endswith("/")]
        return [name for name in names if not is_test(name) and not context.may_read(name)]

    names = await trio.to_thread.run_sync(private)
    if not names:
        return ""
    return f"wisp did not read {shorten(', '.join(names), 100)}, which may hold secrets"


def words_of(task: Task) -> list[str]:
    """The words and dotted names of a task, in order. One that leans on an earlier task has the name that it found."""
    found = [place.label for place in task.about if task.follows and _WORD.fullmatch(place.label)]
    return list(dict.fromkeys([*_WORD.findall(task.in_full), *found[:1]]))[:_MOST_WORDS]


def looks_like_code(word: str, task: Task) -> bool:
    """Whether it is written as no word of prose is: `max_size`, `getId`, `Cart.total`, `save()` or in backticks."""
    if is_source(Path(word)):
        return False
    return bool(_CODE_LIKE.search(word)) or f"{word}(" in task.in_full or f"`{word}`" in task.in_full


def files_meant(word: str, code: CodeMap) -> list[str]:
    """The source files that a word could name: by the end of the path, with or without the suffix, or with dots."""
    endings = {f"/{word.removeprefix('./')}".casefold(), f"/{word.replace('.', '/')}".casefold()}
    return [
        path
        for path in code.files
        for written in [f"/{path}".casefold()]
        if any(form.endswith(tuple(endings)) for form in (written, str(PurePosixPath(written).with_suffix(""))))
    ]


def definitions_meant(name: str, words: Sequence[str], names: Names) -> list[Symbol]:
    """One symbol for each separate thing of that name, narrowed by the owners and files that the other words name.

    What is in the tests counts only if nothing else has the name.
    """
    code = names.code
    found = code.named(name) or names.variables(name.rpartition(".")[2])
    found = [one for one in found if one.definition.name != one.definition.owner] or found  # Not a constructor.
    others = [word for word in [*words, *name.split(".")[:-1]] if word != name]
    spoken = {word.casefold() for word in others}
    files = {path for word in others for path in files_meant(word, code)}
    narrowings: list[Callable[[Symbol], bool]] = [
        lambda one: any(owner.casefold() in spoken for owner in _owners(one)),
        lambda one: one.file.path in files,
        lambda one: not is_test(one.file.path),
        lambda one: one.definition.is_member or not one.definition.owner,
        lambda one: one.definition.kind != "value" or not one.definition.is_member,
    ]
    for keeps in narrowings:
        found = list(filter(keeps, found)) or found
    separate: list[Symbol] = []
    covered: list[Symbol] = []
    for symbol in found:
        if not among(symbol, covered):
            separate.append(symbol)
            covered += kin_of(
                symbol, [names.lookup.exported([symbol.file], symbol.definition.name) or []], names.lookup
            )
    return separate


def _owners(symbol: Symbol) -> list[str]:
    around = [one.name for one in symbol.file.definitions if one.holds(symbol.definition.first)]
    return [symbol.definition.owner, *(name for name in around if name != symbol.definition.name)]


def no_such_name(name: str, code: CodeMap) -> str:
    near = did_you_mean(name, {one.definition.name for one in code.symbols() if one.definition.kind != "section"})
    return f"nothing named {name} is defined in the project's {counted(len(code.files), 'source file')}{near}"


def not_one(name: str, found: Sequence[Symbol], code: CodeMap) -> NotDone:
    """The outcome of a change whose name means no definition, or several."""
    if not found:
        return NotDone(no_such_name(name, code), remedy="if it is only text, ask to replace it")
    example = found[0].definition.full_name if found[0].definition.is_member else f"{name} in {found[0].file.path}"
    places = tuple(place_of(one) for one in found[:10])
    return NotDone(f"{len(found)} separate things are named {name}", places, remedy=f"say which, as in: {example}")


def place_at(file: SourceFile, line: int, count: int = 1, label: str | None = None) -> Place:
    """Lines of a file, labelled with the definition that they are in."""
    around = file.definition_at(line)
    if label is None:
        label = around.full_name if around else ""
    lines = mask_secrets("\n".join(file.lines[line - 1 : line - 1 + count])).split("\n")
    return Place(file.path, line, tuple(lines), label)


def place_of(symbol: Symbol) -> Place:
    return place_at(symbol.file, symbol.definition.first, label=symbol.definition.full_name)


def any_of(words: Sequence[str]) -> str:
    """A pattern, in the syntax that the engines share, for one of these texts."""
    escaped = (re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", word) for word in words)
    return f"(?:{'|'.join(escaped)})"


def pair_of(prompt: str, words: str, firsts: Sequence[str], seconds: Sequence[str]) -> Question[tuple[str, str]]:
    """Ask for `first -> second`, each from its list."""

    async def as_pair(reply: str) -> tuple[str, str]:
        first, _, second = (part.strip(" `\n") for part in reply.partition("->"))
        if first not in firsts or second not in seconds or first == second:
            raise Rejected("give two different words of the request, with -> between them")
        return first, second

    pattern = f"{any_of(firsts)} -> {any_of(seconds)}"
    return Question(prompt, {"words": words}, as_pair, pattern=pattern, stop="\n", max_tokens=80, tries=2)
