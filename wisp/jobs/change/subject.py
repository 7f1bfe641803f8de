"""The definition that a test or a probe is about, and what a model must know to write one."""

import math
import re
import textwrap
from collections.abc import Sequence
from pathlib import PurePath

from attrs import frozen

from wisp.jobs.change.change_request import Request
from wisp.jobs.change.nearest_tests import is_a_test
from wisp.workspace.code_map import CodeMap, SourceFile, Symbol, whole_word
from wisp.workspace.definitions import Definition

_LONGEST_EXAMPLE = 12  # Lines.
_EXPECTS_AN_ERROR = re.compile(r"[rR]aises|[tT]hrows?\b")


@frozen
class Subject:
    """A definition to test, in its file as a draft has it."""

    file: SourceFile
    definition: Definition

    @classmethod
    def reaching(cls, file: SourceFile, definition: Definition) -> "Subject":
        """Return the definition as a subject, or if no test can call it, the nearest one around it that a test can."""
        around = [one for one in file.definitions if one.holds(definition.first) and not one.is_local]
        return cls(file, around[-1] if definition.is_local and around else definition)

    @property
    def top_name(self) -> str:
        """The name that a test must import: that of the definition, or of the class that it is in."""
        if self.definition.is_member and self.definition.owner not in ("", "exports"):
            return self.definition.owner
        return self.definition.name

    @property
    def called_as(self) -> str:
        """The name that a test writes to run it. A constructor goes by its class, and a module's export by its file."""
        if self.definition.full_name == "module.exports":
            return PurePath(self.file.path).stem
        if self.definition.name in ("__init__", "constructor"):
            return self.top_name
        return self.definition.name

    @property
    def signature(self) -> str:
        """Its decorators and its lines up to the body. For a method, also how its object is made."""
        above = self.file.lines[self.definition.top - 1 : self.definition.first - 1]
        is_decorated = any(line.lstrip().startswith("@") for line in above)
        decorators = [line for line in above if is_decorated and not line.lstrip().startswith(("#", "/", "*"))]
        text = textwrap.dedent("\n".join([*decorators, *header_of(self.file, self.definition)]))
        if self.top_name == self.definition.name:
            return text

        owner = self.top_name
        wanted = {owner, f"{owner}.__init__", f"{owner}.constructor"} - {self.definition.full_name}
        making = [each for each in self.file.definitions if each.full_name in wanted]
        if ".prototype." in text or any(each.kind != "type" and each.holds(self.definition.first) for each in making):
            return text  # A function builds the object, and its parameters would pass for the method's.
        lines = [line for each in making for line in header_of(self.file, each)]
        return "\n".join([*lines, textwrap.indent(text, "    ")])

    def as_used_in(self, test: str) -> str:
        """Return a test without brackets after the subject, if that is a property. A model calls it by habit."""
        if "@property" not in self.signature:
            return test
        return test.replace(f".{self.definition.name}()", f".{self.definition.name}")

    @property
    def is_exported(self) -> bool:
        """Whether a JavaScript module exports it by name."""
        name = re.escape(self.top_name)
        return bool(
            re.search(rf"\bexport\b[^\n=(]*\b{name}\b|\bexports?\b[ =]*(?:\.|\{{[^}}]*\b)?{name}\b", self.file.text)
        )


def header_of(file: SourceFile, definition: Definition) -> list[str]:
    """Return a definition's lines from its name up to its body."""
    lines = file.lines[definition.first - 1 : definition.last]
    for index, line in enumerate(lines):
        if line.rstrip().endswith((":", "{")):
            return lines[: index + 1]
    return lines[:1]


def example_test(files: Sequence[SourceFile], name: str, request: Request) -> Symbol | None:
    """Return a short test that shows how these files test `name`, or else the one most like the request. It blocks."""

    def is_short_test(definition: Definition) -> bool:
        is_undecorated = definition.top == definition.first
        is_short = definition.last - definition.top < _LONGEST_EXAMPLE
        return definition.kind in ("section", "function") and is_a_test(definition) and is_undecorated and is_short

    def fitness(test: Symbol) -> tuple[bool, bool, float]:
        text = "\n".join(test.lines)
        uses_the_name = bool(whole_word(name).search(text))
        shows_a_result = not _EXPECTS_AN_ERROR.search(text)  # A test of an error shows no usual call.
        return uses_the_name, shows_a_result, len(request.stems_found_in(text)) / math.sqrt(len(text))

    tests = [Symbol(file, definition) for file in files for definition in file.definitions if is_short_test(definition)]
    return max(tests, key=fitness, default=None)


def opening_of_test(name: str, example: Symbol | None) -> str:
    """Return the first line of a test in Python. It has the example's fixtures, for which a small model won't ask."""
    parameters = re.search(r"\((.*)\)", example.lines[0]) if example else None
    return f"def {name}({parameters[1] if parameters else ''}):"


def module_of(path: str, code: CodeMap) -> tuple[str, str]:
    """Return the folder that Python must search to import a file, and the name to import it by."""
    parts = PurePath(path).with_suffix("").parts
    start = len(parts) - 1
    while start and "/".join([*parts[:start], "__init__.py"]) in code.files:
        start -= 1
    return str(code.top.joinpath(*parts[:start])), ".".join(parts[start:]).removesuffix(".__init__")
