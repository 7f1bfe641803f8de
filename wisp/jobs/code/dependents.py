"""Answer what imports a module, what uses a name from another project, and what nothing uses. It all blocks."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from wisp.base.text import counted
from wisp.jobs.code.subjects import files_meant, lines_outside_the_code, no_such_name, place_at, place_of, some_of
from wisp.jobs.code.use_report import list_places, places_as_text, say
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import Done, Finding, Place, Unsure
from wisp.workspace.code_map import CodeMap, SourceFile, Symbol, split_name
from wisp.workspace.definitions import is_prose
from wisp.workspace.files import is_test
from wisp.workspace.imports import Import
from wisp.workspace.languages import language_of
from wisp.workspace.names.occurrences import Occurrence
from wisp.workspace.names.uses import GO_STANDARD_METHODS, Names

_MOST_MODULES = 3
_MOST_IMPORTERS = 40
_WORD = re.compile(r"[\w$]+")
_LOOKS_UP_NAMES = re.compile(r"\bgetattr\(|\bthis\[|Visitor\b|Transformer\b")
_CALLED_BY_THE_LANGUAGE = re.compile(r"__\w+__|main|init|constructor")


@frozen
class Module:
    """A source file, or a folder with all the source files under it."""

    name: str
    paths: tuple[str, ...]


def modules_meant(word: str, code: CodeMap) -> list[Module]:
    """Return the files that a word could name, or else the folders. Tests count only if nothing else has the name."""
    if word in code.files:
        return [Module(word, (word,))]
    modules = [Module(path, (path,)) for path in files_meant(word, code)]
    if not modules:
        ending = "/" + word.removeprefix("./").replace(".", "/")
        folders = {str(folder) for path in code.layout.by_folder for folder in (Path(path), *Path(path).parents)}
        for folder in sorted(folder for folder in folders if f"/{folder}".endswith(ending)):
            modules.append(Module(f"{folder}/", tuple(path for path in code.files if path.startswith(f"{folder}/"))))
    return [module for module in modules if not is_test(module.name)] or modules


def importers(modules: Sequence[Module], names: Names, context: JobContext, *, in_brief: bool) -> Done | Unsure:
    """List the files that import each module. `in_brief` is for a module that only shares a function's name."""
    code = names.code
    findings: list[Finding] = []
    doubts = []
    for module in modules[:_MOST_MODULES]:
        places = _imports_of(module, code)
        if in_brief:
            if places:
                findings.append(say(f"`{module.name}` is imported by {some_of([place.path for place in places])}."))
            continue
        findings += [say(_count_importers(module.name, places)), *list_places(places, _MOST_IMPORTERS)]
        if neighbours := _uses_without_import(module, places, names):
            findings += [say("These use what it defines, and need no import of it:"), *list_places(neighbours)]
        if not language_of(module.paths[0]):
            doubts.append("wisp cannot read the imports of this language")
        if not places and not neighbours and (mentions := _mentions_of(module, code, context)):
            findings += [say("These may name it:"), *list_places(mentions)]
            doubts.append("it may be loaded in some other way than by an import")
    if len(modules) > _MOST_MODULES and not in_brief:
        doubts.append(f"{len(modules)} files have that name; give the path")
    if doubts:
        return Unsure("", tuple(findings), doubt="; ".join(dict.fromkeys(doubts)))
    return Done("", tuple(findings), checked=f"the imports of {counted(len(code.files), 'source file')}")


def _imports_of(module: Module, code: CodeMap) -> list[Place]:
    """Return the first line of each other file that imports the module."""
    inside = set(module.paths)
    places = []
    for importer in sorted({importer for path in inside for importer in code.importers_of(path)} - inside):
        file = code.files[importer]
        line = next(one.first for one in file.imports if inside.intersection(code.layout.resolve(importer, one)))
        places.append(place_at(file, line))
    return places


def _count_importers(name: str, places: Sequence[Place]) -> str:
    paths = {place.path for place in places}
    if not paths:
        return f"No file imports `{name}`."
    text = f"`{name}` is imported by {counted(len(paths), 'file')}"
    in_tests = sum(map(is_test, paths))
    if in_tests == len(paths):
        return f"{text}, only in tests:"
    if in_tests:
        return f"{text}, {len(paths) - in_tests} outside the tests and {in_tests} in them:"
    return f"{text}, and by no test:"


def _uses_without_import(module: Module, imports: Sequence[Place], names: Names) -> list[Place]:
    """Return a use from each file that sees the module's definitions anyway, as a Go or Java package's files do."""
    code = names.code
    listed = {*module.paths, *(place.path for place in imports)}
    places = []
    for symbol in (one for one in code.symbols() if one.file.path in module.paths and one.file.language):
        for file in code.mentioning(symbol.definition.name):
            if file.path in listed or not file.language or not names.lookup.sees(file, symbol):
                continue
            for here in names.lookup.parsed(file).occurrences(symbol.definition.name):
                if here.setting == "code" and symbol in (names.meaning(here) or ()):
                    places.append(place_at(file, here.line))
                    listed.add(file.path)
                    break
    return places


def _mentions_of(module: Module, code: CodeMap, context: JobContext) -> list[Place]:
    """Return the strings, settings and scripts that write a module's name as a path, or as a dotted name."""
    stem = posixpath.splitext(posixpath.basename(module.name.rstrip("/")))[0]
    as_a_module = re.compile(rf"""(?:["'./]|\bmod ){re.escape(stem)}["'.:;/]|\b{re.escape(stem)}\.[a-z]{{1,4}}\b""")
    places = [*places_as_text(stem, code), *lines_outside_the_code(stem, code, context)]
    return [
        place
        for place in places
        if place.path not in module.paths and not is_prose(Path(place.path)) and as_a_module.search(place.lines[0])
    ]


def undefined_name(name: str, names: Names, context: JobContext) -> Done | Unsure:
    """Answer for a name that the project does not define. It may be a library's, a string, or nowhere at all."""
    code = names.code
    imports = [
        place_at(file, one.first) for file in code.files.values() for one in file.imports if _is_import_of(name, one)
    ]
    written = [here for here in names.occurrences(split_name(name)[-1]) if _is_use_of(name, here)]
    uses = [place_at(here.parsed.file, here.line) for here in written if not (imports and here.is_imported)]
    findings: list[Finding] = []
    if imports:
        findings += [say(_count_importers(name, imports)), *list_places(imports, _MOST_IMPORTERS)]
    if uses:
        count = counted(len(set(uses)), "place")
        findings += [
            say(f"`{name}` is not defined in this project. Its code writes it in {count}:"),
            *list_places(uses),
        ]
    if findings:
        return Done("", tuple(findings), checked="the name in code, not in comments or strings")

    in_source, elsewhere = places_as_text(name, code), lines_outside_the_code(name, code, context)
    if not in_source and not elsewhere:
        sentence = f"Nothing uses `{name}`: {no_such_name(name, code)}"
        return Done("", (say(sentence if sentence.endswith("?") else f"{sentence}."),), checked="no file has that name")
    places = list_places([*in_source, *elsewhere])
    if not all(code.files[place.path].language for place in in_source):
        return Unsure("", (say(f"`{name}` is written here:"), *places), doubt="these were found as text")
    heading = say(f"No code defines or calls `{name}`. It is written only in strings, comments and other files:")
    return Done("", (heading, *places), checked="every text file")


def _is_import_of(name: str, imported: Import) -> bool:
    """Tell whether an import is of the package `name`, or of a part of it. A Go path may be given by its end."""
    module = imported.module.removeprefix("node:").removeprefix("@")
    is_a_part = re.match(rf"{re.escape(name)}(?:$|[./]|::)", f"{module}.{imported.name}")
    return not module.startswith(".") and bool(is_a_part or module.endswith(f"/{name}"))


def _is_use_of(name: str, here: Occurrence) -> bool:
    """Tell whether code means the whole dotted name: `json.loads` is not `pickle.loads`, but may be a bare `loads`."""
    *qualifiers, bare = split_name(name)
    if here.setting != "code":
        return False
    if not qualifiers:
        return True
    if here.follows_a_dot:
        return bool(re.search(rf"\b{re.escape(qualifiers[-1])}(?:\.|::)$", here.before))
    return any(one.name == bare and one.module.endswith(qualifiers[-1]) for one in here.parsed.file.imports)


def unused_definitions(code: CodeMap, paths: Sequence[str]) -> Done:
    """List the definitions whose name no other source writes, and those that only the tests write.

    With `paths`, only the definitions in those files are listed.
    """
    in_tests = _count_words([file for file in code.files.values() if is_test(file.path)])
    elsewhere = _count_words([file for file in code.files.values() if not is_test(file.path)])
    paths = [path for path in paths if not is_test(path)]
    unused, only_tested = [], []
    for symbol in code.symbols():
        if (paths and symbol.file.path not in paths) or not _needs_a_caller(symbol):
            continue
        name = symbol.definition.name
        if elsewhere[name] > _WORD.findall("\n".join(symbol.lines)).count(name):
            continue
        if in_tests[name]:
            only_tested.append(place_of(symbol))
        else:
            unused.append(place_of(symbol))

    where = f" in {some_of(paths)}" if paths else ""
    findings: list[Finding] = [say(f"No function or class{where} is plainly unused: each name is written elsewhere.")]
    if unused:
        heading = f"Nothing else in the source writes the name of {counted(len(unused), 'definition')}{where}"
        findings = [say(f"{heading}. A library or another project may still call them:"), *list_places(unused)]
    if only_tested:
        findings += [say(f"Only the tests use {counted(len(only_tested), 'definition')}:"), *list_places(only_tested)]
    checked = f"the name of each function and type, in all {counted(len(code.files), 'source file')}"
    return Done("", tuple(findings), checked=checked)


def _count_words(files: Sequence[SourceFile]) -> Counter[str]:
    return Counter(word for file in files for word in _WORD.findall(file.text))


def _needs_a_caller(symbol: Symbol) -> bool:
    """Rule out tests, entry points, special methods, and what a decorator, a trait or a computed name may call."""
    definition = symbol.definition
    if is_test(symbol.file.path) or definition.kind in ("section", "value") or not _WORD.fullmatch(definition.name):
        return False
    if definition.is_member and (definition.bases or _LOOKS_UP_NAMES.search(symbol.file.text)):
        return False
    if symbol.file.family == "go" and definition.name in GO_STANDARD_METHODS:
        return False
    return not symbol.is_decorated and not _CALLED_BY_THE_LANGUAGE.fullmatch(definition.name)
