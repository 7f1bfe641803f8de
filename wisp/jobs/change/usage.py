"""Finding how a project uses a Python definition. Without that, a model's probe makes up a format or an object.

Every function here blocks.
"""

import re
import sys
import textwrap
from collections.abc import Sequence
from itertools import dropwhile, takewhile
from pathlib import PurePath

from wisp.jobs.change.project_survey import Survey, is_document
from wisp.jobs.change.subject import Subject, module_of
from wisp.jobs.code.line_ranking import statement_at
from wisp.workspace.code_map import SourceFile, Symbol
from wisp.workspace.files import is_test
from wisp.workspace.syntax import undefined_names

_PLAIN_CALLS, _LINES_OF_A_DOCTEST, _LINES_OF_A_CALL = 2, 4, 9
_LONGEST_LINE = 100


def usage_of(subject: Subject, exists: bool, survey: Survey) -> str:
    """Return a few lines for a prompt. If the subject does not yet `exist`, they can only show its class."""
    tests = [file for file in survey.code.mentioning(subject.top_name) if is_test(file.path)]
    lines = _doctest_of(subject) if exists else []
    if not lines and subject.top_name != subject.called_as:
        lines = _making_of(subject.top_name, tests)
    if not lines and exists:
        documents = [file for path, file in survey.files.items() if is_document(path)]
        if calls := _plain_calls(subject.called_as, [subject.file, *tests, *documents]):
            return f"Calls that work already: {', '.join(calls)}\n"
        lines = _shortest_assertion_on(subject.called_as, tests)
    return "It is used like this:\n```\n{}\n```\n".format("\n".join(lines)) if lines else ""


def _doctest_of(subject: Subject) -> list[str]:
    """Return the first examples in the subject's docstring, with what they print."""
    lines = [line.strip() for line in Symbol(subject.file, subject.definition).lines]
    examples = dropwhile(lambda line: not line.startswith(">>>"), lines)
    return list(takewhile(lambda line: line and '"""' not in line, examples))[:_LINES_OF_A_DOCTEST]


def _making_of(owner: str, tests: list[SourceFile]) -> list[str]:
    """Return a line of a test that makes an object of this class, and the next short statement on that object."""
    making = re.compile(rf"(\w+) = (?:\w+\.)*{re.escape(owner)}\(.*\)")
    for file in tests:
        lines = [line.strip() for line in file.lines if len(line) <= _LONGEST_LINE]
        for index, line in enumerate(lines):
            if found := making.fullmatch(line):
                rest_of_the_test = takewhile(lambda each: not each.startswith("def "), lines[index + 1 :])
                uses = [each for each in rest_of_the_test if re.fullmatch(rf"{found[1]}\b.*[^,(\[{{:]", each)]
                return [line, *uses[:1]]
    return []


def imports_for(texts: Sequence[str], survey: Survey) -> dict[str, list[str]]:
    """Return the statements that may import each name which these pieces of Python use and do not define.

    It may be one of the project's definitions or modules, what the project imports by that name, or a standard module.
    """
    code = survey.code
    files = [
        file for path, file in code.files.items() if path.endswith(".py") and (survey.is_likely(path) or is_test(path))
    ]
    files.sort(key=lambda file: is_test(file.path))
    imports = {}
    for name in sorted(set[str]().union(*(undefined_names(PurePath("probe.py"), text) for text in texts))):
        found = []
        for file in files:
            if any(each.name == name and not each.owner and not each.is_local for each in file.definitions):
                found.append(f"from {module_of(file.path, code)[1]} import {name}")
            elif PurePath(file.path).stem == name and (package := module_of(file.path, code)[1].rpartition(".")[0]):
                found.append(f"from {package} import {name}")
        known = [each for file in files for each in file.imports if each.bound == name and not each.alias]
        found += [f"from {each.module} import {name}" if each.name else f"import {each.module}" for each in known]
        if name in sys.stdlib_module_names and any(f"{name}." in text for text in texts):
            found.append(f"import {name}")
        imports[name] = [each for each in dict.fromkeys(found) if not each.startswith("from .")]
    return imports


def _plain_calls(name: str, files: list[SourceFile]) -> list[str]:
    call = re.compile(rf"""[\w.]*\b{re.escape(name)}\(b?["'\d\[][^()\n]{{1,60}}\)""")
    return list(dict.fromkeys(each for file in files for each in call.findall(file.text)))[:_PLAIN_CALLS]


def _shortest_assertion_on(name: str, tests: list[SourceFile]) -> list[str]:
    start = re.compile(rf"\s*assert (?:\w+\.)*{re.escape(name)}\(")
    statements = [
        statement_at(file, number, _LINES_OF_A_CALL)
        for file in tests
        for number, line in enumerate(file.lines, 1)
        if start.match(line)
    ]
    texts = sorted((textwrap.dedent("\n".join(lines)) for lines in statements), key=len)
    return texts[0].split("\n") if texts else []
