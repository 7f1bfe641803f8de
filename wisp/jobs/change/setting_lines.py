"""Reading the settings in a file: each name that is given a plain value on one line, in code or in configuration."""

import re
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

from wisp.jobs.code.prose import remarks_in
from wisp.journal.outcomes import Place
from wisp.workspace.code_map import SourceFile
from wisp.workspace.definitions import is_source
from wisp.workspace.text_file import as_shown, indent_of

SWITCH = r"true|false|True|False|None|null|nil"
NUMBER = r"-?\d[\w.]*+"
ARITHMETIC = rf"{NUMBER}(?: *+(?:\*\*|<<|[-+*/]) *+{NUMBER})*+"
PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[sdr]|\$?\{[\w.!:]*\}")

_LONGEST_LINE = 300
_LINES_OF_AN_OPTION = 6
_LONG_FLAG = re.compile(r"""["'](--\w[\w-]*)""")
_COMMENT_MARKS = ("//", "# ", "* ", ">>>", ";")
STRING = r"""[bru]?(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
_LITERAL = rf"\({ARITHMETIC}\)|{ARITHMETIC}|{STRING}|(?:{SWITCH})\b"
# `size = 3`, `size: int = 3`, `"size": 3`, `size := 3` or `#define SIZE 3`, if nothing more is done with the value.
_IN_CODE = re.compile(
    r"(?:#define +(?=\w+ ))?"
    r"""(?<![\w$-])(?P<name>[A-Za-z_$][\w$-]*+)["']?"""
    r"(?: *+:[\w\[\]|.,& ]+?=| *+(?::=|=|:)|(?<=[A-Z\d]) ) *+"
    rf"(?P<value>{_LITERAL})(?= *+(?:[,;)}}]|#|//|/\*|$))"
)
# A default that stands in for a missing value: `size || 3`, `size ?? 3`, `size or 3`, `get("size", 3)`, or
# `size === undefined ? 3 : size`.
_FALLBACK = re.compile(
    r"""(?:(?P<in_a_call>(?:get|getenv|pop|setdefault)\(["'])|(?<![\w$]))(?P<name>[A-Za-z_$][\w$]*+)"""
    r"""(?(in_a_call)["'], *+| (?:\|\||\?\?|or|===? (?:undefined|null) \?) )"""
    rf"(?P<value>{_LITERAL})(?= *+(?:[,;:)}}]|#|//|$))"
)
# A line of TOML, YAML, INI, a Makefile, a Dockerfile or a shell's variables. Its value need not be quoted.
_IN_CONFIGURATION = re.compile(
    r"\s*+(?:export |ENV |ARG |- )?"
    r"""["']?(?P<name>[A-Za-z_][\w.-]*+)["']?"""
    r"(?: *+[?:]?= *+|: ++| ++)"
    rf"(?P<value>(?:{_LITERAL})(?=,?\s*+(?:#|$))|[^\s#{{\[|>=](?:(?! #).)*+(?<!\s))"
)
_SECTION = re.compile(r"\s*+\[+([\w. -]+)\]")


@frozen
class Setting:
    """A name with a value. The value stands in its line from the column `start`."""

    file: SourceFile
    line: int
    name: str
    value: str
    start: int

    @property
    def text(self) -> str:
        return self.file.lines[self.line - 1]

    @property
    def place(self) -> Place:
        return Place(self.file.path, self.line, (as_shown(self.text),))

    @property
    def title(self) -> str:
        """What a person calls it. That is its name, but for an option's `default=30` it is the option's flag."""
        if self.name == "default":
            for line in reversed(self.file.lines[max(0, self.line - _LINES_OF_AN_OPTION) : self.line]):
                flag = _LONG_FLAG.search(line)
                if flag:
                    return flag[1]
        return self.name

    @property
    def owner(self) -> str:
        """The name of the definition, the section or the key that the setting is under."""
        if self.file.is_source:
            definition = self.file.definition_at(self.line)
            return definition.full_name if definition and definition.name != self.name else ""
        for line in reversed(self.file.lines[: self.line - 1]):
            section = _SECTION.match(line)
            if section:
                return section[1]
            if line.strip() and len(indent_of(line)) < len(indent_of(self.text)):
                return line.strip(" \t\"':{-")
        return ""

    def with_value(self, value: str) -> str:
        """Return its line with another value."""
        return self.text[: self.start] + value + self.text[self.start + len(self.value) :]


def settings_in(file: SourceFile) -> Iterator[Setting]:
    """Yield the file's settings. An example in a docstring is not one."""
    remarks = remarks_in(file.lines) if file.is_source else set()
    for number, line in enumerate(file.lines, 1):
        if number - 1 in remarks:
            continue
        for found in values_in(line, file.path):
            yield Setting(file, number, found["name"], found["value"], found.start("value"))


def values_in(line: str, path: str) -> list[re.Match[str]]:
    """Return a match with the groups `name` and `value` for each setting in a line of this file."""
    if len(line) > _LONGEST_LINE or line.lstrip().startswith(_COMMENT_MARKS):
        return []
    if not is_source(Path(path)) and not line.endswith(";"):  # With that, it is a line of a script.
        found = _IN_CONFIGURATION.match(line)
        if found:
            return [found]
    return [*_IN_CODE.finditer(line), *_FALLBACK.finditer(line)]


def looks_like_code(line: str) -> bool:
    """Whether a line of a document gives a name a value as code does."""
    return bool(_IN_CODE.search(line))


def unquoted(value: str) -> str:
    """Return a value without its quotes, and without a prefix such as Python's `b`."""
    found = re.fullmatch(r"""[bru]?(["'])(.*)\1""", value)
    if found:
        return found[2]
    return value


def is_a_start(message: str) -> bool:
    """Whether a message ends as one does that has a value to follow."""
    return message.endswith((" ", ":"))
