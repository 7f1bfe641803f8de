"""Rename a definition by scope. Other things of the same name, data and prose stay as they are."""

import re
from pathlib import Path

import trio

from wisp.base.text import counted
from wisp.jobs.code import move
from wisp.jobs.code.edit_plan import Plan, apply, baseline, tested
from wisp.jobs.code.subjects import (
    definitions_meant,
    files_meant,
    looks_like_code,
    map_of,
    not_one,
    pair_of,
    place_at,
    with_names,
    words_of,
)
from wisp.jobs.code.testing import NoTests
from wisp.jobs.context import JobContext, WritingContext
from wisp.jobs.everyday.run import run as run_a_command
from wisp.journal.outcomes import Done, Finding, NotDone, Outcome, Place, Prose, Task, Unsure
from wisp.workspace.code_map import CodeMap
from wisp.workspace.definitions import is_prose, is_source
from wisp.workspace.exact_text import lines_with
from wisp.workspace.files import is_changelog, is_made, project_paths
from wisp.workspace.names.lookup import family_of
from wisp.workspace.names.uses import Names, References
from wisp.workspace.refactoring.rename_plan import renamed, require_a_free_name

_MOST_LISTED = 8
# There a build that passes has checked every name.
_COMPILED = ("c", "go", "rust", "java")


async def run(task: Task, context: WritingContext) -> Outcome:
    code = await map_of(context)
    words = words_of(task)
    if len(words) < 2:
        return NotDone("the request does not give both names", remedy="say it as: rename OLD to NEW")
    old, new = await _old_and_new(task, words, code, context)
    if is_source(Path(old)) and not code.named(old) and files_meant(old, code):
        return await move.move_file(old, new, code, context)
    if await move.is_another_kind_of_file(old, code):
        return await run_a_command(task, context)
    new = new.rpartition(".")[2]
    await context.step(f"renaming {old} to {new}")

    def trace(names: Names) -> References | NotDone:
        symbols = definitions_meant(old, [word for word in words if word != new], names)
        if len(symbols) != 1:
            return not_one(old, symbols, code)
        found = names.uses(symbols[0])
        require_a_free_name(names, found, new)
        return found

    found = await with_names(code, trace)
    if isinstance(found, NotDone):
        return found
    if not found.symbol.file.language:
        return await _show_the_places(found.symbol.definition.name, context)
    return await _rename(found, new, code, context)


async def _old_and_new(task: Task, words: list[str], code: CodeMap, context: JobContext) -> tuple[str, str]:
    """With two names written as code, of which one exists, there is nothing to ask."""
    names = [word for word in words if looks_like_code(word, task)]
    known = [name for name in names if code.named(name)]
    owners = {one.definition.owner for word in words for one in code.named(word)}
    if len(names) == 2 and len(known) == 1 and known[0] == names[0] and known[0] not in owners:
        return names[0], names[1]
    return await context.ask(pair_of("rename.names", task.in_full, words, words))


async def _rename(found: References, new: str, code: CodeMap, context: WritingContext) -> Outcome:
    old = found.symbol.definition.name
    texts = await trio.to_thread.run_sync(renamed, found, new, found.sure)
    plan = _plan(texts, found, new, code)
    unsure = [place_at(use.file, use.at.line) for use in found.unsure]
    elsewhere = await trio.to_thread.run_sync(_outside_the_code, found, context)
    unsure += [place for place in elsewhere if _is_an_entry_point(place, found)]
    before = await baseline(plan, context)
    if unsure and isinstance(before, NoTests):
        return NotDone(
            f"wisp cannot tell whether these places mean this {old}, and {before.why}",
            (*unsure[:_MOST_LISTED], plan.suggestion),
            remedy=f"if every {old} is meant, ask to replace it everywhere",
        )
    result = await apply(plan, before, context)
    if isinstance(result, NotDone):
        return NotDone(result.summary, (*result.findings, *_could_not_tell(unsure)))
    count = sum(use.at.name == old for use in found.sure)
    extent = f"{counted(count, 'place')} in {counted(len(texts), 'file')}"
    summary = f"Renamed `{found.symbol.definition.full_name}` to `{new}`: {extent}."
    findings = _left_as_text(found, [place for place in elsewhere if place not in unsure])
    is_built = family_of(found.symbol.file) in _COMPILED and not isinstance(result, NoTests) and result.run.passed
    if unsure and not is_built:
        doubt = f"{counted(len(unsure), 'place')} may need the new name too, although {tested(result)}"
        return Unsure(summary, (*_could_not_tell(unsure), *findings), doubt=doubt)
    if found.unread and not is_built:
        return Unsure(summary, findings, doubt=f"wisp cannot parse {', '.join(found.unread[:3])}, which may use it")
    if isinstance(result, NoTests) and any(use.by_name for use in found.sure):
        return Unsure(summary, findings, doubt=f"some uses were told by the name alone, and {tested(result)}")
    return Done(summary, findings, checked=f"each use by scope; {tested(result)}")


def _plan(texts: dict[str, str], found: References, new: str, code: CodeMap) -> Plan:
    """A Java file is named after its class, and so is renamed with it."""
    before = {path: code.files[path].text for path in texts}
    source = Path(found.symbol.file.path)
    if source.name != f"{found.symbol.definition.name}.java":
        return Plan(before, texts)
    paths = {str(source): str(source.with_stem(new))}
    return Plan(
        {paths.get(path, path): text for path, text in before.items()},
        {paths.get(path, path): text for path, text in texts.items()},
        (str(source), paths[str(source)]),
    )


def _could_not_tell(places: list[Place]) -> tuple[Finding, ...]:
    if not places:
        return ()
    more = f" (the first {_MOST_LISTED} of {len(places)})" if len(places) > _MOST_LISTED else ""
    return Prose(f"Left alone, as wisp cannot tell whose name it is{more}:", by_wisp=True), *places[:_MOST_LISTED]


def _outside_the_code(found: References, context: JobContext) -> list[Place]:
    """The lines of documents and settings that have the name."""
    top, name = context.directory, found.symbol.definition.name
    paths = (path for path in project_paths(top) if not is_source(Path(path)) and not is_made(path))
    lines = lines_with(name, paths, top, context.may_read, trio.from_thread.check_cancelled)
    return [Place(path, number, (line,)) for path, number, line in lines if not is_changelog(path)]


def _is_an_entry_point(place: Place, found: References) -> bool:
    """Whether a setting names it by its module, as `tool = "shop.cli:main"` does."""
    path = rf"\b{re.escape(Path(found.symbol.file.path).stem)}[:.]{re.escape(found.symbol.definition.name)}\b"
    return not is_prose(Path(place.path)) and bool(re.search(path, place.lines[0]))


def _left_as_text(found: References, elsewhere: list[Place]) -> tuple[Finding, ...]:
    places = [f"{here.parsed.file.path}:{here.line}" for here in found.mentions]
    places = list(dict.fromkeys([*places, *(place.location for place in elsewhere)]))
    if not places:
        return ()
    listed = ", ".join(places[:_MOST_LISTED]) + (
        f" and {len(places) - _MOST_LISTED} more" if places[_MOST_LISTED:] else ""
    )
    return (Prose(f"The old word stays in comments, strings and documents: {listed}.", by_wisp=True),)


async def _show_the_places(name: str, context: JobContext) -> NotDone:
    top, stop = context.directory, trio.from_thread.check_cancelled
    lines = await trio.to_thread.run_sync(lines_with, name, project_paths(top), top, context.may_read, stop)
    return NotDone(
        f"wisp does not know the scopes of this language, and {counted(len(lines), 'line')} have {name}",
        tuple(Place(path, number, (line,)) for path, number, line in lines[: 2 * _MOST_LISTED]),
        remedy="if all of them are meant, ask to replace it everywhere",
    )
