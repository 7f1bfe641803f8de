"""The `move` job: move a definition to another file, or a file to another path, and repoint the imports of it."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

import trio

from wisp.base.errors import WispError
from wisp.base.text import counted
from wisp.jobs.asking import Question, as_text
from wisp.jobs.code.edit_plan import EditPlan, apply_plan, combine, describe_tests, run_tests_before
from wisp.jobs.code.name_pairs import ask_for_pairs, is_about_behaviour, names_passed_over, other_words
from wisp.jobs.code.subjects import (
    files_meant,
    lines_outside_the_code,
    looks_like_code,
    map_of,
    may_run,
    place_at,
    some_of,
    the_one_meant,
    with_names,
    words_of,
)
from wisp.jobs.code.testing import NoTests
from wisp.jobs.context import WritingContext
from wisp.jobs.job import AnotherJob
from wisp.journal.outcomes import Done, Finding, NotDone, Outcome, Place, Prose, Task, Unsure
from wisp.workspace.code_map import CodeMap
from wisp.workspace.definitions import is_prose, is_source
from wisp.workspace.files import is_aside, is_test
from wisp.workspace.names.lookup import package_of
from wisp.workspace.names.uses import Names, References
from wisp.workspace.refactoring.file_move import with_file_moved
from wisp.workspace.refactoring.move_plan import Moved, moved

_MOST_LISTED = 8
_WORDS_OF_A_WISH = 3
_WORDS_OF_A_PLAIN_MOVE = 4  # Beside the name and the destination, as in "move the function … from …".


async def run(task: Task, context: WritingContext) -> Outcome:
    code = await map_of(context)
    words = words_of(task)
    names_a_file = any(is_source(Path(word)) for word in words)
    names_what_moves = sum(is_source(Path(word)) or bool(code.named(word)) for word in words) > 1
    if not (names_a_file and names_what_moves) and await is_about_behaviour(task, context):
        raise AnotherJob("change")
    pairs = await _what_and_where(task, words, code, context)
    others = other_words(words, pairs)
    if await is_another_kind_of_file(next(iter(pairs)), code):
        raise AnotherJob("run")
    first, to = next(iter(pairs.items()))
    if (
        not code.named(first)
        and not files_meant(first, code)
        and looks_like_code(to, task)
        and not files_meant(to, code)
    ):
        raise AnotherJob("replace")  # One name is to become another.

    doubts = names_passed_over(others, pairs, task, code)
    keeps_exports = len(others) > _WORDS_OF_A_PLAIN_MOVE and await _asks_to_keep_the_export(task, context)
    outcomes: list[Done | Unsure] = []
    for name, destination in pairs.items():
        if outcomes:
            code = await map_of(context)
        if files_meant(name, code) and (is_source(Path(name)) or _is_a_whole_file(name, code)):
            if f"{destination}/" in task.words:  # A folder, which may be new.
                destination += "/"
            outcome = await move_file(name, destination, code, context)
        else:
            outcome = await _move_definition(name, destination, others, code, context, keeps_its_export=keeps_exports)
        if isinstance(outcome, NotDone):
            return outcome
        outcomes.append(outcome)
    return combine(outcomes, doubts)


async def _asks_to_keep_the_export(task: Task, context: WritingContext) -> bool:
    """Have the model quote the words that ask for it. Asked for a yes or a no, it gives one answer to every request."""
    question = Question("move.old_place", {"words": task.in_full}, as_text, stop="\n", max_tokens=30, may_be_cut=True)
    quoted = await context.ask(question)
    return len(quoted.split()) >= _WORDS_OF_A_WISH and quoted in task.in_full


async def is_another_kind_of_file(word: str, code: CodeMap) -> bool:
    """Tell whether a word names a file that no code imports, such as a document. Moving that is only a command."""
    if code.named(word) or files_meant(word, code):
        return False
    return await trio.Path(code.top, word).is_file()


def _is_a_whole_file(name: str, code: CodeMap) -> bool:
    """Tell whether a name without a suffix means its file: it is only a module's name, or it is a Java class."""
    return all(one.file.path.endswith(f"{name}.java") for one in code.named(name))


async def _what_and_where(task: Task, words: list[str], code: CodeMap, context: WritingContext) -> dict[str, str]:
    """Return the destination of each thing that moves. With one name, and one file that is not its own, it is plain."""
    names = [word for word in words if not is_source(Path(word)) and (code.named(word) or looks_like_code(word, task))]
    homes = {one.file.path for word in names for one in code.named(word)}
    files = [word for word in words if is_source(Path(word))]
    destinations = [word for word in files if not homes.intersection(files_meant(word, code))]
    if len(names) == 1 and len(destinations) == 1 and words.index(names[0]) < words.index(destinations[0]):
        return {names[0]: destinations[0]}
    if len(words) < 2:
        raise WispError("the request does not say what to move and where to; say it as: move NAME to FILE")
    return await ask_for_pairs("move.what", "move NAME to FILE", task, code, context)


async def _move_definition(
    name: str,
    destination: str,
    others: Sequence[str],
    code: CodeMap,
    context: WritingContext,
    *,
    keeps_its_export: bool,
) -> Outcome:
    def plan_the_move(names: Names) -> tuple[References, str, Moved] | NotDone:
        symbol = the_one_meant(name, others, names)
        if isinstance(symbol, NotDone):
            return symbol
        path = _destination(destination, symbol.file.path, code)
        found = names.references(symbol)
        return found, path, moved(names, found, path, keeps_its_export=keeps_its_export)

    await context.step(f"moving {name} to {destination}")
    planned = await with_names(code, plan_the_move)
    if isinstance(planned, NotDone):
        return planned
    found, path, move = planned
    plan = EditPlan({each: code.files[each].text for each in move.texts if each in code.files}, move.texts)
    tests = await apply_plan(plan, await run_tests_before(plan, context), context)
    if isinstance(tests, NotDone):
        return tests

    symbol = found.symbol
    summary = f"Moved `{symbol.definition.name}` from {symbol.file.path} to {path}."
    if move.along:
        summary += f" What it needs went with it: {', '.join(move.along)}."
    left = [place_at(use.file, use.at.line) for use in [*move.left, *found.unsure]]
    findings = _listed("These still reach it through its old file:", left)
    doubts = []
    outside = await trio.to_thread.run_sync(lines_outside_the_code, symbol.definition.name, code, context)
    if scripts := [place for place in outside if may_run(place, symbol)]:
        findings += _listed("These are not code that wisp can change, and may name its old file:", scripts)
        doubts.append(f"{counted(len(scripts), 'line')} outside the code may need the new place")
    if found.unread:
        doubts.append(f"wisp cannot parse {some_of(found.unread)}, which may use it")
    if isinstance(tests, NoTests):
        doubts.append(f"every file parses, but {describe_tests(tests)}")
    if doubts:
        return Unsure(summary, findings, doubt="; ".join(doubts))
    return Done(summary, findings, checked=f"its uses by scope; {describe_tests(tests)}")


def _destination(word: str, home: str, code: CodeMap) -> str:
    """Return the file that a word names, the nearest to `home` if several have the name. A new one goes beside `home`.

    Code does not move into the tests or the examples just because a file there has the name.
    """
    existing = files_meant(word, code)
    if "/" not in word and not _is_on_the_side(home):
        existing = [path for path in existing if not _is_on_the_side(path) or is_test(word)]
    existing = [path for path in existing if path != home] or existing
    if not existing:
        if re.fullmatch(r"[\w.-]+", word) and not is_source(Path(word)):
            raise WispError(f"no file is named `{word}`; for a new file, give a name that ends in {Path(home).suffix}")
        return _new_path(word if is_source(Path(word)) else word + Path(home).suffix, home, code)

    def nearness(path: str) -> tuple[bool, int, int]:
        return Path(path).suffix == Path(home).suffix, len(posixpath.commonpath([path, home])), -path.count("/")

    nearest = [path for path in existing if nearness(path) == max(map(nearness, existing))]
    if len(nearest) > 1:
        raise WispError(f"{word} could be {' or '.join(nearest)}; give the path")
    return nearest[0]


def _is_on_the_side(path: str) -> bool:
    return is_test(path) or is_aside(path)


def _new_path(word: str, home: str, code: CodeMap) -> str:
    folder, name = posixpath.split(word)
    if not folder:
        return posixpath.join(posixpath.dirname(home), name)
    return posixpath.normpath(posixpath.join(_folder_meant(folder, home, code) or folder, name))


def _folder_meant(word: str, home: str, code: CodeMap) -> str | None:
    """Return the folder of source that a word names. The person may leave out the start of its path, such as `src`."""
    folders = [folder for folder in code.layout.by_folder if f"/{folder}".endswith(f"/{word}")]
    return min(folders, key=lambda folder: (is_test(folder + "/") != is_test(home), len(folder)), default=None)


async def move_file(old: str, new: str, code: CodeMap, context: WritingContext) -> Outcome:
    """Move or rename a source file. `new` is a file, a name without its suffix, or a folder."""
    sources = [old] if old in code.files else files_meant(old, code)
    sources = [path for path in sources if not _is_on_the_side(path)] or sources
    source = sources[0]
    if len(sources) > 1:
        return NotDone(f"{counted(len(sources), 'file')} are named {old}", remedy=f"give the path, as in {source}")
    target = await _target_of(source, new, code, context)
    if await trio.Path(context.directory, target).exists():
        return NotDone(f"{target} exists already", remedy="choose another name, or move its definitions one by one")

    await context.step(f"moving {source} to {target}")
    texts, mentions = await trio.to_thread.run_sync(with_file_moved, code, source, target)
    before = {path: code.files[source if path == target else path].text for path in texts}
    plan = EditPlan(before, texts, (source, target))
    tests = await apply_plan(plan, await run_tests_before(plan, context), context)
    if isinstance(tests, NotDone):
        return tests

    summary = f"Moved {source} to {target}, and updated the imports in {counted(len(texts), 'file')}."
    left = [place_at(file, number) for file, number in mentions]
    left += await trio.to_thread.run_sync(_settings_that_name, source, code, context)
    if left:
        doubt = f"these lines may name the old file, although {describe_tests(tests)}"
        return Unsure(summary, tuple(left[:_MOST_LISTED]), doubt=doubt)
    if isinstance(tests, NoTests):
        return Unsure(summary, doubt=f"every file parses, but {describe_tests(tests)}")
    return Done(summary, checked=describe_tests(tests))


async def _target_of(source: str, new: str, code: CodeMap, context: WritingContext) -> str:
    name = posixpath.basename(source)
    if new.endswith("/"):
        return _new_path(new + name, source, code)
    is_a_java_package = source.endswith(".java") and not new.endswith(".java")  # Such as `shop.c`.
    if is_a_java_package or not is_source(Path(new)):
        folder = new.replace(".", "/")
        if is_a_java_package and not _folder_meant(folder, source, code):
            return _new_package(new, source, code)
        if _folder_meant(folder, source, code) or await trio.Path(context.directory, folder).is_dir():
            return _new_path(posixpath.join(folder, name), source, code)
    if not Path(new).suffix:
        new += Path(source).suffix
    return _new_path(new, source, code)


def _new_package(package: str, source: str, code: CodeMap) -> str:
    """Return the path of a Java class in a package that has no files yet. A single word means a subpackage."""
    folder, name = posixpath.split(source)
    if "." in package:
        folder = folder.removesuffix(package_of(code.files[source]).replace(".", "/"))
    return posixpath.join(folder, package.replace(".", "/"), name)


def _settings_that_name(path: str, code: CodeMap, context: WritingContext) -> list[Place]:
    """Return the lines of manifests and scripts that name a file, by its name or as a dotted module. It blocks."""
    file = Path(path)
    as_a_file = re.compile(rf"\b{re.escape(file.name)}\b|\b{re.escape(file.parent.name)}[./]{re.escape(file.stem)}\b")
    places = lines_outside_the_code(file.stem, code, context)
    return [place for place in places if not is_prose(Path(place.path)) and as_a_file.search(place.lines[0])]


def _listed(heading: str, places: Sequence[Place]) -> tuple[Finding, ...]:
    if not places:
        return ()
    return Prose(heading, by_wisp=True), *places[:_MOST_LISTED]
