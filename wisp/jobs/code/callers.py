"""Who calls or uses a definition, what imports a file, and what nothing uses. The answer is the map's."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import trio

from wisp.base.text import counted
from wisp.jobs.asking import choice
from wisp.jobs.code import find
from wisp.jobs.code.subjects import (
    definitions_meant,
    files_meant,
    looks_like_code,
    map_of,
    no_such_name,
    place_at,
    place_of,
    with_names,
    words_of,
)
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import Done, Finding, Outcome, Place, Prose, Task, Unsure
from wisp.workspace.code_map import CodeMap, Symbol, whole_word
from wisp.workspace.definitions import is_source
from wisp.workspace.files import is_test
from wisp.workspace.names.uses import Names, References, Use

_UNUSED = "whatever is unused"
_LOOKS_UP_NAMES = re.compile(r"\bgetattr\(|\bthis\[|Visitor\b|Transformer\b")
_MOST_LISTED = 20
_MOST_DEFINITIONS = 3


async def run(task: Task, context: JobContext) -> Outcome:
    code = await map_of(context)
    words = words_of(task)
    name = await _name_meant(task, words, code, context)
    if name == _UNUSED:
        return await trio.to_thread.run_sync(_unused, code)
    if name is None:
        for word in words:
            if is_source(Path(word)) and (files := files_meant(word, code)):
                return await trio.to_thread.run_sync(_importers, files[0], code)
        return await find.run(task, context)
    await context.step(f"tracing the uses of {name}")
    return await with_names(code, lambda names: _uses(name, words, names))


async def _name_meant(task: Task, words: list[str], code: CodeMap, context: JobContext) -> str | None:
    """A word of prose may be a definition's name by chance, so among those the model chooses."""
    written_as_code = [word for word in words if looks_like_code(word, task)]
    known = [word for word in words if code.named(word) and not is_source(Path(word))]
    owners = {one.definition.owner for word in known for one in code.named(word)}
    known = [word for word in known if word not in owners] or known
    certain = [word for word in written_as_code if word in known or word not in owners]
    certain = [word for word in certain if word in known] or certain
    if len(certain) == 1:
        return certain[0]
    if not certain and not known and any(is_source(Path(word)) for word in words):
        return None
    options = dict.fromkeys([*(certain or known or words), _UNUSED], "")
    return await context.ask(choice("callers.which", {"words": task.in_full}, options))


def _uses(name: str, words: list[str], names: Names) -> Outcome:
    symbols = definitions_meant(name, words, names)
    if not symbols:
        return _undefined(name, names)
    traced = [names.uses(symbol) for symbol in symbols[:_MOST_DEFINITIONS]]
    findings: list[Finding] = []
    for found in traced:
        findings.append(Prose(_sentence(found), by_wisp=True))
        findings += _listed([use for use in found.sure if use.role in ("call", "use")], _MOST_LISTED // len(traced))
    unsure = list({(use.file.path, use.at.start): use for found in traced for use in found.unsure}.values())
    certain = {(use.file.path, use.at.start) for found in traced for use in found.sure}
    unsure = [use for use in unsure if (use.file.path, use.at.start) not in certain]
    if unsure:
        findings += [Prose("These have the same name, and may be uses too:", by_wisp=True), *_listed(unsure, 8)]
    doubts = []
    if unsure:
        doubts.append(f"in {counted(len(unsure), 'place')}, wisp cannot tell what the name belongs to")
    if unread := sorted({path for found in traced for path in found.unread}):
        doubts.append(f"wisp cannot parse {', '.join(unread[:3])}, which may use it")
    if len(symbols) > len(traced):
        doubts.append(f"{len(symbols)} separate things have that name; say whose is meant")
    if doubts:
        return Unsure("", tuple(findings), doubt="; ".join(doubts))
    checked = f"each place where {counted(len(names.code.files), 'source file')} write the name, by scope"
    if by_name := sum(use.by_name for found in traced for use in found.sure):
        checked += f" ({by_name} by the name alone, which nothing else has)"
    return Done("", tuple(findings), checked=checked)


def _sentence(found: References) -> str:
    title = f"`{found.symbol.definition.full_name}` ({found.symbol.place})"
    uses = [use for use in found.sure if use.role in ("call", "use")]
    places = {(use.file.path, use.at.line) for use in uses}
    if not uses:
        text = f"No code here is known to use {title}." if found.unsure else f"No code here uses {title}."
        if any(use.role == "import" for use in found.sure):
            text += " It is imported or exported, so other projects may."
        if any(line.lstrip().startswith("@") for line in found.symbol.lines[:3]):
            text += " Its decorator may register it."
        return f"{text} But {found.contract}." if found.contract else text
    verb = "called" if all(use.role == "call" for use in uses) else "used"
    in_tests = sum(is_test(path) for path, _ in places)
    text = f"{title} is {verb} in {counted(len(places), 'place')}"
    if in_tests:
        text += ", all in tests" if in_tests == len(places) else f", {in_tests} of them in tests"
    return f"{text}:"


def _listed(uses: Sequence[Use], most: int) -> list[Finding]:
    """A line for each of the first uses, those outside the tests ahead, and a count for each file of the rest."""
    by_line = {(use.file.path, use.at.line): use for use in uses}
    ordered = sorted(by_line.values(), key=lambda use: is_test(use.file.path))
    findings: list[Finding] = [place_at(use.file, use.at.line) for use in ordered[:most]]
    if rest := Counter(use.file.path for use in ordered[most:]):
        counts = ", ".join(f"{count} in {path}" for path, count in rest.most_common(12))
        findings.append(Prose(f"And {rest.total()} more: {counts}{', …' if len(rest) > 12 else '.'}", by_wisp=True))
    return findings


def _undefined(name: str, names: Names) -> Outcome:
    """What the project does not define may be a library's, or in a language that wisp cannot parse."""
    code, last = names.code, name.rpartition(".")[2]
    absent = no_such_name(name, code)
    written = [here for here in names.occurrences(last) if here.setting == "code"]
    written = [here for here in written if here.before.endswith(name.removesuffix(last)) or "." not in name] or written
    if written:
        summary = f"`{name}` is not defined in this project. Its code writes it in {counted(len(written), 'place')}:"
        uses = [Use(here, "use") for here in written]
        return Done(summary, tuple(_listed(uses, _MOST_LISTED)), checked="the name in code, not in comments or strings")
    word = whole_word(last)
    files = code.mentioning(last)
    places = [place_at(file, n) for file in files for n, line in enumerate(file.lines, 1) if word.search(line)]
    if places:
        return Unsure(f"`{name}` is written here:", tuple(places[:_MOST_LISTED]), doubt="these were found as text")
    return Done(f"Nothing uses `{name}`: {absent}.".replace("?.", "?"), checked="no source file has that word")


def _importers(path: str, code: CodeMap) -> Outcome:
    places: list[Place] = []
    for importer in sorted(code.importers_of(path), key=is_test):
        file = code.files[importer]
        line = next(one.first for one in file.imports if path in code.layout.resolve(importer, one))
        places.append(place_at(file, line))
    summary = f"{counted(len(places), 'file')} import `{path}`:" if places else f"No file imports `{path}`."
    summary = summary.replace("1 file import ", "1 file imports ") if len(places) == 1 else summary
    checked = f"the imports of {counted(len(code.files), 'source file')}"
    return Done(summary, tuple(places), checked=checked)


def _unused(code: CodeMap) -> Outcome:
    """Definitions whose name is written nowhere else. That is certain, but others may still use them from outside."""
    counts = Counter(word for file in code.files.values() for word in re.findall(r"[\w$]+", file.text))
    unused = [one for one in code.symbols() if counts[one.definition.name] == 1 and _needs_a_caller(one)]
    checked = f"each definition's name, in all {counted(len(code.files), 'source file')}"
    if not unused:
        return Done("No definition is unused: each one's name is written somewhere else too.", checked=checked)
    summary = f"Nothing in the project writes the name of {counted(len(unused), 'definition')}"
    if len(unused) > _MOST_LISTED:
        summary += f", of which these are the first {_MOST_LISTED}"
    summary += ". A library or another project may still call them:"
    return Done(summary, tuple(map(place_of, unused[:_MOST_LISTED])), checked=checked)


def _needs_a_caller(symbol: Symbol) -> bool:
    """Not a test, an entry point, a special method, or what a decorator, a trait or a computed name may call."""
    definition = symbol.definition
    if is_test(symbol.file.path) or definition.kind in ("section", "value"):
        return False
    if definition.is_member and (definition.bases or _LOOKS_UP_NAMES.search(symbol.file.text)):
        return False
    heading = symbol.file.lines[definition.top - 1 : definition.first]
    is_marked = any(line.lstrip().startswith(("@", "#[test")) for line in heading)
    return not is_marked and not re.fullmatch(r"__\w+__|main|init|constructor", definition.name)
