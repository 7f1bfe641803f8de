"""Move a definition to another file, or a file to another path, with the imports that lead to it."""

import posixpath
from pathlib import Path

import trio

from wisp.base.errors import WispError
from wisp.base.text import counted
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
from wisp.jobs.context import WritingContext
from wisp.jobs.everyday.run import run as run_a_command
from wisp.journal.outcomes import Done, Finding, NotDone, Outcome, Prose, Task, Unsure
from wisp.workspace.code_map import CodeMap
from wisp.workspace.definitions import is_source
from wisp.workspace.files import is_test
from wisp.workspace.names.uses import Names, References
from wisp.workspace.refactoring.file_move import with_file_moved
from wisp.workspace.refactoring.move_plan import Moved, moved


async def run(task: Task, context: WritingContext) -> Outcome:
    code = await map_of(context)
    words = words_of(task)
    name, destination = await _what_and_where(task, words, code, context)
    if files_meant(name, code) and (is_source(Path(name)) or not code.named(name)):
        return await move_file(name, destination, code, context)
    if await is_another_kind_of_file(name, code):
        return await run_a_command(task, context)

    def plan(names: Names) -> tuple[References, str, Moved] | NotDone:
        symbols = definitions_meant(name, [word for word in words if word != destination], names)
        if len(symbols) != 1:
            return not_one(name, symbols, code)
        path = _destination(destination, symbols[0].file.path, code)
        found = names.uses(symbols[0])
        return found, path, moved(names, found, path)

    await context.step(f"moving {name} to {destination}")
    planned = await with_names(code, plan)
    if isinstance(planned, NotDone):
        return planned
    found, path, move = planned
    edits = Plan({each: code.files[each].text for each in move.texts if each in code.files}, move.texts)
    result = await apply(edits, await baseline(edits, context), context)
    if isinstance(result, NotDone):
        return result
    summary = f"Moved `{found.symbol.definition.name}` from {found.symbol.file.path} to {path}."
    if move.along:
        summary += f" What it needs went with it: {', '.join(move.along)}."
    left = tuple(place_at(use.file, use.at.line) for use in [*move.left, *found.unsure][:8])
    findings: tuple[Finding, ...] = ()
    if left:
        findings = (Prose("These still reach it through its old file:", by_wisp=True), *left)
    if isinstance(result, NoTests):
        return Unsure(summary, findings, doubt=f"every file parses, but {tested(result)}")
    return Done(summary, findings, checked=f"its uses by scope; {tested(result)}")


async def is_another_kind_of_file(word: str, code: CodeMap) -> bool:
    """Whether a word names a file that no code imports, such as a document. Moving that is only a command."""
    return not code.named(word) and await trio.Path(code.top, word).is_file()


async def _what_and_where(task: Task, words: list[str], code: CodeMap, context: WritingContext) -> tuple[str, str]:
    """With one name and one file that is not its own, there is nothing to ask."""
    names = [word for word in words if not is_source(Path(word)) and (code.named(word) or looks_like_code(word, task))]
    names = [word for word in names if looks_like_code(word, task)] or names
    homes = {one.file.path for word in names for one in code.named(word)}
    files = [word for word in words if is_source(Path(word)) or files_meant(word, code)]
    others = [word for word in files if word not in names and not homes.intersection(files_meant(word, code)[:1])]
    others = [word for word in others if is_source(Path(word))] or others
    if len(names) == 1 and len(others) == 1:
        return names[0], others[0]
    if len(words) < 2:
        raise WispError("the request does not say what to move and where to; say it as: move NAME to FILE")
    return await context.ask(pair_of("move.what", task.in_full, words, words))


def _destination(word: str, home: str, code: CodeMap) -> str:
    """The file that a word names, the nearest to `home` if several have the name. A new one goes beside `home`."""
    existing = [path for path in files_meant(word, code) if path != home] or files_meant(word, code)
    if existing:
        return max(existing, key=lambda path: (len(posixpath.commonpath([path, home])), not is_test(path)))
    if not is_source(Path(word)):
        raise WispError(f"there is no file {word}; for a new one, give its name with the suffix")
    return _new_path(word, home, code)


def _new_path(word: str, home: str, code: CodeMap) -> str:
    folder = posixpath.dirname(word)
    if not folder:
        return posixpath.join(posixpath.dirname(home), word)
    # The person may leave out the start of the path, such as `src`.
    ending = [each for each in code.layout.by_folder if f"/{each}".endswith(f"/{folder}")]
    return posixpath.normpath(posixpath.join(min(ending, key=len, default=folder), posixpath.basename(word)))


async def move_file(old: str, new: str, code: CodeMap, context: WritingContext) -> Outcome:
    """`new` is a file, a name without its suffix, or a folder that has source."""
    [source, *rivals] = files_meant(old, code)
    if rivals and source != old:
        return NotDone(f"{counted(len(rivals) + 1, 'file')} are named {old}", remedy=f"give the path, as in {source}")
    if any(f"/{folder}".endswith(f"/{new}") for folder in code.layout.by_folder):
        new = posixpath.join(new, posixpath.basename(source))
    elif not Path(new).suffix:
        new += Path(source).suffix
    target = _new_path(new, source, code)
    if await trio.Path(context.directory, target).exists():
        return NotDone(f"{target} exists already", remedy="choose another name, or move its definitions one by one")
    await context.step(f"moving {source} to {target}")
    texts, mentions = await trio.to_thread.run_sync(with_file_moved, code, source, target)
    before = {path: code.files[source if path == target else path].text for path in texts}
    plan = Plan(before, texts, (source, target))
    result = await apply(plan, await baseline(plan, context), context)
    if isinstance(result, NotDone):
        return result
    summary = f"Moved {source} to {target}, and updated the imports in {counted(len(texts), 'file')}."
    left = tuple(place_at(file, number) for file, number in mentions[:8])
    if left:
        return Unsure(summary, left, doubt=f"these lines may name the old file, although {tested(result)}")
    if isinstance(result, NoTests):
        return Unsure(summary, doubt=f"every file parses, but {tested(result)}")
    return Done(summary, checked=tested(result))
