"""The `rename` job: rename a definition by scope. Other things of the same name, data and prose stay as they are."""

import re
from collections.abc import Sequence
from pathlib import Path

import trio
from attrs import define, field

from wisp.base.text import counted
from wisp.jobs.asking import choice
from wisp.jobs.code import move
from wisp.jobs.code.edit_plan import EditPlan, apply_plan, ask_person, combine, describe_tests, run_tests_before
from wisp.jobs.code.name_pairs import ask_for_a_style, ask_for_pairs, is_about_behaviour, names_passed_over, other_words
from wisp.jobs.code.subjects import (
    files_meant,
    is_an_alias,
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
from wisp.jobs.code.testing import NoTests, TestRun
from wisp.jobs.context import JobContext, WritingContext
from wisp.jobs.job import AnotherJob
from wisp.journal.outcomes import Done, Finding, NotDone, Outcome, Place, Prose, Task, Unsure
from wisp.workspace.code_map import CodeMap, split_name
from wisp.workspace.definitions import is_prose, is_source
from wisp.workspace.exact_text import Fit, find_matches, lines_with
from wisp.workspace.files import project_paths
from wisp.workspace.names.uses import Names, References, Use
from wisp.workspace.refactoring.rename_plan import renamed, require_a_free_name

_MOST_LISTED = 8
_MOST_QUESTIONS = 6
# "Rename OLD to NEW" has four words. A longer request may say more, such as whose name it is.
_WORDS_IN_A_BARE_REQUEST = 4
_CODE_ONLY, _DOCS_TOO = "not said", "docs or comments too"


@define
class _Rename:
    """One rename as it is worked out.

    `uses` get the new name. `doubtful` uses and `doubtful_lines` outside the code may mean the definition, but do not
    get it. `documents` has the text of each document that changes too, before and after.
    """

    found: References
    new: str
    uses: list[Use]
    doubtful: list[Use]
    doubtful_lines: list[Place] = field(factory=list)
    left_as_text: list[str] = field(factory=list)
    documents: EditPlan = EditPlan({}, {})
    doubts: list[str] = field(factory=list)

    @property
    def old(self) -> str:
        return self.found.symbol.definition.name

    @property
    def renamable(self) -> list[Use]:
        """The doubtful uses that write the whole name. The others build it from parts."""
        return [use for use in self.doubtful if use.at.name == self.old]

    @property
    def doubtful_places(self) -> list[Place]:
        return [*_places(self.doubtful), *self.doubtful_lines]

    def settle(self, uses: Sequence[Use], are_meant: bool) -> None:
        self.doubtful = [use for use in self.doubtful if use not in uses]
        if are_meant:
            self.uses += uses


async def run(task: Task, context: WritingContext) -> Outcome:
    code = await map_of(context)
    words = words_of(task)
    if len(words) < 2:
        return NotDone("the request does not give both names", remedy="say it as: rename OLD to NEW")
    names = [word for word in words if looks_like_code(word, task)]
    gives_a_new_name = len(names) > 1 and not all(map(code.named, names))
    if len(words) > _WORDS_IN_A_BARE_REQUEST and not gives_a_new_name and await is_about_behaviour(task, context):
        raise AnotherJob("change")
    pairs = await _old_and_new_names(task, words, names, code, context)
    others = other_words(words, pairs)
    if await move.is_another_kind_of_file(next(iter(pairs)), code):
        raise AnotherJob("run")
    if any(is_source(Path(new)) and code.named(old) and not files_meant(old, code) for old, new in pairs.items()):
        raise AnotherJob("move")  # A file is no name for a definition, so it is where that should go.

    doubts = names_passed_over(others, pairs, task, code)
    outcomes: list[Done | Unsure] = []
    for old, new in pairs.items():
        if outcomes:
            code = await map_of(context)
        if old.endswith(".java"):  # The file is named after its class, and is renamed with it.
            outcome = await _rename_definition(Path(old).stem, Path(new).stem, [old], task, code, context)
        elif _is_a_module(old, new, code):
            outcome = await move.move_file(old, new, code, context)
        else:
            outcome = await _rename_with_aliases(old, split_name(new)[-1], others, task, code, context)
        if isinstance(outcome, NotDone):
            return outcome
        outcomes.append(outcome)
    return combine(outcomes, doubts)


async def _old_and_new_names(
    task: Task, words: list[str], names: list[str], code: CodeMap, context: JobContext
) -> dict[str, str]:
    """Return the new name for each old one. In a bare request, where only the first name exists, that is plain."""
    if restyled := await ask_for_a_style(names, task, code, context):
        return restyled
    if len(words) <= _WORDS_IN_A_BARE_REQUEST and len(names) == 2 and code.named(names[0]) and not code.named(names[1]):
        return {names[0]: names[1]}
    return await ask_for_pairs("rename.names", "rename OLD to NEW", task, code, context)


def _is_a_module(old: str, new: str, code: CodeMap) -> bool:
    is_written_as_a_file = is_source(Path(old)) and is_source(Path(new))
    return bool(files_meant(old, code)) and (is_written_as_a_file or not code.named(old))


async def _rename_with_aliases(
    old: str, new: str, others: Sequence[str], task: Task, code: CodeMap, context: WritingContext
) -> Outcome:
    """Rename a definition, and then each local name that only stood for it."""
    aliases = [one for one in code.named(old) if is_an_alias(one)]
    others = await _with_one_owner(old, others, task, code, context)
    outcomes = [await _rename_definition(old, new, others, task, code, context)]
    for alias in aliases:
        code = await map_of(context)
        now = code.at(alias.file.path, alias.definition.first)
        if not isinstance(outcomes[-1], NotDone) and now and now.definition.name == old and f".{new}" in now.heading:
            outcomes.append(await _rename_definition(old, new, [alias.file.path], task, code, context))
    made = [outcome for outcome in outcomes if not isinstance(outcome, NotDone)]
    if len(outcomes) == 1 or len(made) < len(outcomes):
        return outcomes[-1]
    return combine(made, [])


async def _with_one_owner(old: str, words: Sequence[str], task: Task, code: CodeMap, context: JobContext) -> list[str]:
    """Of several named classes that have the member, as in "A's but not B's", keep the one that is meant."""
    owners = [word for word in words if any(one.definition.owner == word for one in code.named(old))]
    if len(owners) < 2:
        return list(words)
    meant = await context.ask(choice("rename.owner", {"words": task.in_full}, dict.fromkeys(owners, "")))
    return [word for word in words if meant in (word, None) or word not in owners]


async def _rename_definition(
    old: str, new: str, others: Sequence[str], task: Task, code: CodeMap, context: WritingContext
) -> Outcome:
    await context.step(f"renaming {old} to {new}")

    def trace(names: Names) -> References | NotDone:
        symbol = the_one_meant(old, others, names)
        if isinstance(symbol, NotDone):
            return symbol
        found = names.references(symbol)
        require_a_free_name(names, found, new)
        return found

    found = await with_names(code, trace)
    if isinstance(found, NotDone):
        return found
    rename = _Rename(found, new, list(found.sure), list(found.unsure))
    if not found.symbol.file.language:
        return await _show_the_lines(rename.old, context)
    await _look_outside_the_code(rename, task, code, context)
    await _ask_about_doubtful_uses(rename, context)
    return await _apply(rename, code, context)


async def _look_outside_the_code(rename: _Rename, task: Task, code: CodeMap, context: JobContext) -> None:
    """Note where comments, strings and other files have the name. If the request wants that, rename it in prose too."""
    found = rename.found
    outside = await trio.to_thread.run_sync(lines_outside_the_code, rename.old, code, context)
    rename.doubtful_lines = [place for place in outside if may_run(place, found.symbol)]
    outside = [place for place in outside if place not in rename.doubtful_lines]
    mentions = list(found.mentions)
    in_comments = [here for here in mentions if here.setting == "comment" or here.is_in_a_docstring]
    documents = list(dict.fromkeys(place.path for place in outside if is_prose(Path(place.path))))

    if (in_comments or documents) and await _wants_docs_too(task, context):
        is_unmistakable = re.search(r"_|.[A-Z]", rename.old) and set(code.named(rename.old)) <= set(found.definitions)
        if is_unmistakable:
            rename.uses += [Use(here, "use") for here in in_comments]
            rename.documents = await trio.to_thread.run_sync(_renamed_in_documents, rename, documents, context)
            mentions = [here for here in mentions if here not in in_comments]
            outside = [place for place in outside if place.path not in documents]
        else:
            rename.doubts.append(f"in comments and documents {rename.old} may mean something else, so it stays there")
    rename.left_as_text = [f"{here.parsed.file.path}:{here.line}" for here in mentions]
    rename.left_as_text += [place.location for place in outside]


async def _wants_docs_too(task: Task, context: JobContext) -> bool:
    if len(task.words.split()) <= _WORDS_IN_A_BARE_REQUEST:
        return False
    question = choice("rename.docs", {"words": task.words}, {_CODE_ONLY: "", _DOCS_TOO: ""})
    return await context.ask(question) == _DOCS_TOO


def _renamed_in_documents(rename: _Rename, paths: Sequence[str], context: JobContext) -> EditPlan:
    top, replacements = context.directory, {rename.old: rename.new}
    absolute = [str(top / path) for path in paths]
    matches = find_matches(replacements, absolute, top, context.may_read, trio.from_thread.check_cancelled)
    texts = matches.replace([match for match in matches.found if match.fit is Fit.EXACT], replacements)
    return EditPlan({path: matches.files[path].text for path in texts}, texts)


async def _ask_about_doubtful_uses(rename: _Rename, context: WritingContext) -> None:
    """Ask the person, if there is one, about each doubtful line. Many lines are put to them as one question."""
    by_place: dict[Place, list[Use]] = {}
    for use in rename.renamable:
        by_place.setdefault(place_at(use.file, use.at.line), []).append(use)
    question = f"also rename {rename.old} to {rename.new}"
    if len(by_place) > _MOST_QUESTIONS:
        if await ask_person(f"{question} in all these places", list(by_place), context):
            rename.settle(rename.renamable, are_meant=True)
        return
    for place, uses in by_place.items():
        is_meant = await ask_person(f"{question} at {place.location}", [place], context)
        if is_meant is None:
            return
        rename.settle(uses, is_meant)


async def _apply(rename: _Rename, code: CodeMap, context: WritingContext) -> Outcome:
    plan = await trio.to_thread.run_sync(_plan, rename, code)
    before = await run_tests_before(plan, context)
    if rename.doubtful_places and isinstance(before, NoTests):
        return NotDone(
            f"wisp cannot tell whether these places mean this {rename.old}, and {before.why}",
            (*rename.doubtful_places[:_MOST_LISTED], plan.suggestion),
            remedy=f"if every {rename.old} is meant, ask to replace it everywhere",
        )
    tests = await apply_plan(plan, before, context)
    left_alone = _list_doubtful("Left alone, as wisp cannot tell whose name it is", rename.doubtful_places)
    guessed: list[Use] = []
    if isinstance(tests, NotDone) and rename.renamable:
        # The tests need some of the doubtful places. They may pass with all of them renamed.
        guessed = rename.renamable
        rename.settle(guessed, are_meant=True)
        await context.step(f"renaming it in {counted(len(guessed), 'doubtful place')} too")
        first, plan = plan, await trio.to_thread.run_sync(_plan, rename, code)
        further = {path: text for path, text in plan.after.items() if text != first.after.get(path)}
        tests = await apply_plan(EditPlan({**plan.before, **first.after}, further), before, context)
    if isinstance(tests, NotDone):
        return NotDone(tests.summary, (*tests.findings, *left_alone))
    return _outcome(rename, plan, _places(guessed), tests)


def _plan(rename: _Rename, code: CodeMap) -> EditPlan:
    """Work out the new texts. A Java file is named after its class, and so is renamed with it."""
    after = renamed(rename.found, rename.new, rename.uses)
    before = {path: code.files[path].text for path in after}
    before.update(rename.documents.before)
    after.update(rename.documents.after)
    home = Path(rename.found.symbol.file.path)
    if home.name != f"{rename.old}.java":
        return EditPlan(before, after)
    old_path, new_path = str(home), str(home.with_stem(rename.new))
    before[new_path], after[new_path] = before.pop(old_path), after.pop(old_path)
    return EditPlan(before, after, (old_path, new_path))


def _outcome(rename: _Rename, plan: EditPlan, guessed: list[Place], tests: TestRun | NoTests) -> Done | Unsure:
    """Judge a rename that has been made. `guessed` are the doubtful places that were renamed to make the tests pass."""
    found, doubts = rename.found, list(rename.doubts)
    count = sum(use.at.name == rename.old for use in rename.uses)
    extent = f"{counted(count, 'place')} in {counted(len(plan.after) - len(rename.documents.after), 'file')}"
    if rename.documents.after:
        extent += f", and in {counted(len(rename.documents.after), 'document')}"
    name = found.symbol.definition.full_name if found.symbol.definition.is_member else rename.old
    summary = f"Renamed `{name}` to `{rename.new}`: {extent}."

    findings: list[Finding] = []
    language = found.symbol.file.language
    # A compiler has checked every name in the code, if the build passes.
    is_built = language and language.is_compiled and isinstance(tests, TestRun) and tests.run.passed
    if left := rename.doubtful_lines if is_built else rename.doubtful_places:
        findings += _list_doubtful("Left alone, as wisp cannot tell whose name it is", left)
        doubts.append(f"{counted(len(left), 'place')} may need the new name too, although {describe_tests(tests)}")
    if len(guessed) > 1 and not is_built:
        findings += _list_doubtful("Renamed too, as the tests failed without them", guessed)
        doubts.append(f"some of these {len(guessed)} places may mean another {rename.old}")
    if found.unread and not is_built:
        doubts.append(f"wisp cannot parse {some_of(found.unread)}, which may use it")
    if isinstance(tests, NoTests):
        doubts += [f"{doubt}, and {describe_tests(tests)}" for doubt in _what_only_tests_could_check(found)]
    if rename.left_as_text:
        text = f"The old word stays in comments, strings and documents: {some_of(rename.left_as_text)}."
        findings.append(Prose(text, by_wisp=True))
    if doubts:
        return Unsure(summary, tuple(findings), doubt="; ".join(doubts))
    return Done(summary, tuple(findings), checked=f"each use by scope; {describe_tests(tests)}")


def _what_only_tests_could_check(found: References) -> list[str]:
    doubts = []
    if any(use.by_name for use in found.sure):
        doubts.append("some uses were told by the name alone")
    if found.quoted and not found.symbol.definition.is_local:
        locations = some_of([f"{here.parsed.file.path}:{here.line}" for here in found.quoted])
        doubts.append(f"code may reach it by the string at {locations}")
    return doubts


def _places(uses: Sequence[Use]) -> list[Place]:
    return list(dict.fromkeys(place_at(use.file, use.at.line) for use in uses))


def _list_doubtful(heading: str, places: Sequence[Place]) -> list[Finding]:
    if not places:
        return []
    if len(places) > _MOST_LISTED:
        heading += f" (the first {_MOST_LISTED} of {len(places)})"
    return [Prose(f"{heading}:", by_wisp=True), *places[:_MOST_LISTED]]


async def _show_the_lines(name: str, context: JobContext) -> NotDone:
    top, stop = context.directory, trio.from_thread.check_cancelled
    lines = await trio.to_thread.run_sync(lines_with, name, project_paths(top), top, context.may_read, stop)
    return NotDone(
        f"wisp does not know the scopes of this language, and {counted(len(lines), 'line')} have {name}",
        tuple(Place(path, number, (line,)) for path, number, line in lines[: 2 * _MOST_LISTED]),
        remedy="if all of them are meant, ask to replace it everywhere",
    )
