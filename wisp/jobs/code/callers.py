"""The `callers` job: say who calls or uses a definition, what it calls, what imports a file, or what nothing uses.

The model only says which words of the request are asked about. The answer comes from the map.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import trio
from attrs import frozen

from wisp.jobs.asking import NONE_OF_THESE, NoAnswer, Question, Rejected
from wisp.jobs.code.dependents import importers, modules_meant, undefined_name, unused_definitions
from wisp.jobs.code.edit_plan import combine
from wisp.jobs.code.subjects import any_of, definitions_meant, looks_like_code, map_of, with_names, words_of
from wisp.jobs.code.use_report import report_callees, report_uses
from wisp.jobs.context import JobContext
from wisp.jobs.job import AnotherJob
from wisp.journal.outcomes import Done, Outcome, Task, Unsure
from wisp.workspace.code_map import CodeMap, Symbol, split_name
from wisp.workspace.definitions import is_source
from wisp.workspace.names.uses import Names

_USERS, _CALLEES, _UNUSED = "callers of", "functions called inside", "list of all dead code"
_CONSTRUCTORS = ("__init__", "constructor")
# A request this short that ends with a name, such as "who calls parse_row", can mean only one thing.
_MOST_WORDS_WITHOUT_ASKING = 3
_MOST_SUBJECTS = 4
_OF_THE_QUESTION = ("never", "ever", "still", "anywhere", "unused", "dead", "functions", "methods", "classes", "code")


@frozen
class _Wanted:
    """What the request asks for, which is `_USERS`, `_CALLEES`, `_UNUSED` or none of these, and about which words."""

    kind: str
    subjects: tuple[str, ...] = ()


async def run(task: Task, context: JobContext) -> Outcome:
    code = await map_of(context)
    words = words_of(task)
    nameable = [word for word in words if word not in _OF_THE_QUESTION or code.named(word)]
    wanted = await _what_is_wanted(task, nameable, context)
    if wanted.kind == _UNUSED and (libraries := _libraries_among(nameable, code)):
        wanted = _Wanted(_USERS, libraries)
    subjects = _subjects(wanted, task, words, code)
    if not subjects and wanted.kind == _UNUSED:
        paths = [path for word in words for module in modules_meant(word, code) for path in module.paths]
        return await trio.to_thread.run_sync(unused_definitions, code, paths)
    if not subjects:
        raise AnotherJob("find")

    await context.step(f"tracing the uses of {', '.join(subjects)}")

    def answer(names: Names) -> list[Done | Unsure]:
        return [
            outcome
            for subject in subjects[:_MOST_SUBJECTS]
            for outcome in _answers(subject, wanted, words, subjects, names, context)
        ]

    doubts = []
    if passed_over := subjects[_MOST_SUBJECTS:]:
        doubts.append(f"wisp traces {_MOST_SUBJECTS} names at a time; ask again for {', '.join(passed_over)}")
    return combine(await with_names(code, answer), doubts)


def _libraries_among(words: Sequence[str], code: CodeMap) -> tuple[str, ...]:
    """Return the words that name a module of another project which this one imports."""
    imports = ((path, one) for path, file in code.files.items() for one in file.imports if one.module in words)
    return tuple(dict.fromkeys(one.module for path, one in imports if not code.layout.resolve(path, one)))


async def _what_is_wanted(task: Task, words: list[str], context: JobContext) -> _Wanted:
    if not words:
        return _Wanted(NONE_OF_THESE)
    if len(words) <= _MOST_WORDS_WITHOUT_ASKING and looks_like_code(words[-1], task):
        return _Wanted(_USERS, (words[-1],))

    async def as_wanted(reply: str) -> _Wanted:
        reply = reply.strip()
        if reply in (_UNUSED, NONE_OF_THESE):
            return _Wanted(reply)
        for kind in (_USERS, _CALLEES):
            subjects = tuple(reply.removeprefix(f"{kind} ").split(", "))
            if reply.startswith(kind) and set(subjects) <= set(words):
                return _Wanted(kind, subjects)
        raise Rejected(f'reply with "{_USERS}" and a name from the request')

    pattern = f"(?:(?:{_USERS}|{_CALLEES}) {any_of(words)}(?:, {any_of(words)})*|{_UNUSED}|{NONE_OF_THESE})"
    question = Question("callers.which", {"words": task.in_full}, as_wanted, pattern=pattern, stop="\n", max_tokens=80)
    try:
        return await context.ask(question)
    except NoAnswer:
        return _Wanted(NONE_OF_THESE)


def _subjects(wanted: _Wanted, task: Task, words: list[str], code: CodeMap) -> list[str]:
    """Return the words to answer for: the model's choice, and every other name that is plainly written as code."""
    own_words = [word for word in words if word in task.words]
    as_code = [word for word in own_words if looks_like_code(word, task)]
    defined = [word for word in as_code if code.named(word)]
    if wanted.kind == _UNUSED:  # "Is `old_api` dead code?" is about that name, whatever the model says.
        return defined or [word for word in own_words[1:] if word[0].isupper() and code.named(word)]
    subjects = list(dict.fromkeys([*wanted.subjects, *defined])) or as_code
    known = [word for word in subjects if code.named(word) or modules_meant(word, code) or word in as_code]
    subjects = known or subjects
    # In "the `total` of `Cart`" and "`total` in cart.py", the second name only says which `total`.
    homes = [one for word in subjects if not is_source(Path(word)) for one in code.named(word)]
    owners = {one.definition.owner for one in homes if one.definition.name != one.definition.owner}
    subjects = [word for word in subjects if word not in owners and not (homes and is_source(Path(word)))] or subjects
    return subjects or [word for word in own_words if is_source(Path(word))]


def _answers(
    subject: str, wanted: _Wanted, words: list[str], subjects: list[str], names: Names, context: JobContext
) -> list[Done | Unsure]:
    """Answer for one word, which may name a definition, a module, both, or nothing in the project. It blocks."""
    code = names.code
    modules = modules_meant(subject, code)
    symbols = []
    if not is_source(Path(subject)) and (code.named(subject) or not modules):
        symbols = _definitions(subject, [word for word in words if word not in subjects], names)
    answers = []
    if wanted.kind == _CALLEES and subject in wanted.subjects:
        answers += [report_callees(symbol, names) for symbol in symbols[:_MOST_SUBJECTS]]
    if symbols:
        answers.append(report_uses(subject, symbols, words, names, context))
    if modules:
        answers.append(importers(modules, names, context, in_brief=bool(symbols)))
    return answers or [undefined_name(subject, names, context)]


def _definitions(name: str, others: Sequence[str], names: Names) -> list[Symbol]:
    """Find the definitions of a name. A constructor stands for its class, and letter case may be wrong."""
    code = names.code
    symbols = []
    if not code.named(name) and not code.mentioning(split_name(name)[-1]):
        spellings = {one.definition.name for one in code.symbols() if _letters(one.definition.name) == _letters(name)}
        symbols = [one for spelling in sorted(spellings) for one in definitions_meant(spelling, others, names)]
    symbols = symbols or definitions_meant(name, others, names)
    if symbols and symbols[0].definition.name in _CONSTRUCTORS:
        return [owner for symbol in symbols for owner in names.lookup.owner_of(symbol)] or symbols
    return symbols


def _letters(name: str) -> str:
    return re.sub(r"[_-]", "", name).casefold()
