"""Exporting a name from a Python package or a JavaScript module. The model names it, and code writes the lines."""

import re
from pathlib import PurePath

import trio

from wisp.base.errors import WispError
from wisp.jobs.asking import Question, Rejected
from wisp.jobs.change.drafts import Draft
from wisp.jobs.change.nearest_tests import NearestTests, breaks_tests, joined, keep, trial
from wisp.jobs.change.probe_scripts import export_probe
from wisp.jobs.change.probes import can_probe
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.change.scratch import open_scratch
from wisp.jobs.code.subjects import any_of
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Done, NotDone, Outcome, Unsure
from wisp.workspace.code_map import SourceFile
from wisp.workspace.imports import DEFAULT, Import
from wisp.workspace.names.script_exports import default_export_names
from wisp.workspace.refactoring import source_draft

_ALL = re.compile(r"^(?:__all__ = [\[(]|module\.exports = \{)(?P<gap>\s*)(?=[^\s\])}])", re.MULTILINE)


async def add_export(survey: Survey, context: WritingContext) -> Outcome | None:
    """Export the definition that the request names. Return `None` if it names none that could be."""
    # In "export it as api.LIMIT", `api` is only how the module is reached.
    words = list(dict.fromkeys(re.findall(r"[A-Za-z_$][\w$]*\b(?!\.\w)", survey.request.words)))
    homes = {word: home for word in words if (home := _home_of(word, survey))}
    if not homes:
        return None
    name, alias = await _name_and_alias(list(homes), words, survey, context)
    entry = _file_to_export_from(homes[name], survey)
    drafts = await trio.to_thread.run_sync(_drafts_for, name, alias, homes[name], entry, survey)
    if not drafts:
        return Done(f"{entry.path} has `{alias}` already.", checked="its imports and exports")

    await context.step(f"exporting {name} from {entry.path}")
    tests = await NearestTests.of(entry.path, name, survey, context)
    result = await tests.try_out(*drafts)
    if result.broken:
        return await breaks_tests(drafts[-1], result, context)
    is_there = await _can_be_imported(alias, entry, drafts, survey, context)
    if is_there is False:
        return NotDone(f"`{alias}` could not be imported from {entry.path} after the change")
    for draft in drafts:
        await keep(draft, context)
    if is_there:
        return Done("", checked=joined([f"`{alias}` was imported from {entry.path}", result.summary]))
    return Unsure("", doubt=joined([result.summary, f"nothing tried to import `{alias}`"]))


def with_name_listed(text: str, name: str) -> str:
    """Add a public name to the file's `__all__` or `module.exports`, if it has such a list."""
    listed = _ALL.search(text)
    if not listed or name.startswith("_"):
        return text
    entry = name
    if listed[0].startswith("__all__"):
        quote = text[listed.end()]
        entry = f"{quote}{name}{quote}"
        if quote not in "\"'" or entry in text[listed.end() :].partition("]")[0]:
            return text
    return f"{text[: listed.end()]}{entry},{listed['gap'] or ' '}{text[listed.end() :]}"


def _home_of(name: str, survey: Survey) -> SourceFile | None:
    """Return the module that defines a name at its top, or else the one that others import it from."""
    code = survey.code
    paths = [one.file.path for one in code.named(name) if one.definition.owner in ("", "exports")]
    imports = [(file.path, each) for file in code.files.values() for each in file.imports if each.name == name]
    paths += [path for importer, each in imports for path in code.layout.resolve(importer, each)]
    homes = (code.files[path] for path in paths if survey.is_likely(path))
    return next((home for home in homes if home.family in ("python", "js")), None)


async def _name_and_alias(
    names: list[str], words: list[str], survey: Survey, context: WritingContext
) -> tuple[str, str]:
    async def check(reply: str) -> tuple[str, str]:
        name, _, alias = reply.strip().partition(" as ")
        if name not in names or (alias or name) not in words:
            raise Rejected(f"name one of: {', '.join(names)}")
        is_given_after_it = alias and words.index(alias) > words.index(name)  # Any other is a word like "default".
        return name, alias if is_given_after_it else name

    pattern = f"{any_of(names)}(?: as {any_of(words)})?"
    values = {"words": survey.request.words}
    return await context.ask(Question("change.export", values, check, pattern=pattern, stop="\n", max_tokens=40))


def _file_to_export_from(home: SourceFile, survey: Survey) -> SourceFile:
    """Return the file that the request names, or else the one that the project's users import."""
    code = survey.code
    named = [code.files[path] for path in survey.request.files if path in code.files]
    if home.family == "python":
        packages = [(folder / "__init__.py").as_posix() for folder in reversed(PurePath(home.path).parents)]
        named = [file for file in named if file is not home]  # All of a module's names can be imported from it.
    else:
        packages = code.layout.resolve("entry.js", Import("./"))
        named.sort(key=lambda file: file is home)
    return next(iter([*named, *(code.files[path] for path in packages if path in code.files)]), home)


def _drafts_for(name: str, alias: str, home: SourceFile, entry: SourceFile, survey: Survey) -> list[Draft]:
    """Return the drafts of the definition's file and of `entry`, where they change. It blocks."""
    defined = [each for each in home.definitions if each.name == name and not each.owner]
    source, target = (source_draft.Draft(file, file.text) for file in (home, entry))
    is_known = entry is home or any(each.bound == name for each in entry.imports)
    if alias != name and any(each.name == alias and not each.owner for each in entry.definitions):
        raise WispError(f"{entry.path} has something else that is called {alias}")
    module = target.module_of(home.path, survey.code.layout)
    if entry.family == "python":
        if entry is home and defined and alias != name:
            target.insert_lines(defined[-1].last + 1, ["", "", f"{alias} = {name}"])
        elif alias != name or not is_known:
            target.add_import(target.import_statement(Import(module, name, alias if alias != name else "")))
        texts = {entry.path: with_name_listed(target.file.text, alias)}
    else:
        if not is_known:
            is_the_default = name in default_export_names(home)
            if defined and not is_the_default:
                source.export(name)
            imported = Import(module, DEFAULT if target.is_es_module else "", name)
            target.add_import(target.import_statement(imported if is_the_default else Import(module, name)))
        target.export_as(name, alias)
        texts = {home.path: source.file.text} | {entry.path: target.file.text}
    drafts = [Draft(path, survey.code.files[path].text, text) for path, text in texts.items()]
    return [draft for draft in drafts if draft.before != draft.after]


async def _can_be_imported(
    name: str, entry: SourceFile, drafts: list[Draft], survey: Survey, context: WritingContext
) -> bool | None:
    """Try to import the name, with the drafts in the project. It is `None` if the file cannot be loaded here."""
    async with open_scratch(context) as scratch:
        if scratch is None or not can_probe(entry.path):
            return None
        script = export_probe(scratch, name, entry.path, survey.code)
        if not (await script.run()).results:
            return None
        async with trial(context, *drafts):
            return bool((await script.run()).passed)
