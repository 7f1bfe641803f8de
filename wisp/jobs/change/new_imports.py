"""The imports that new code needs: taking them out of a model's reply, and adding them at the top of a file."""

import re
import sys
from collections.abc import Sequence
from pathlib import PurePath

from wisp.workspace.code_map import SourceFile
from wisp.workspace.syntax import undefined_names
from wisp.workspace.text_file import indent_of

# What must stay above a file's first import: comments, a package clause, "use strict" and a docstring.
_OPENING = re.compile(r"""(?:(?:#|//|package |['"]use strict).*\n)*(?:(?s:\"\"\".*?\"\"\")\n)?""")


def split_off_imports(reply: SourceFile, shown: str = "") -> tuple[list[str], list[str]]:
    """Return the reply's lines without its top-level imports, and those imports.

    An import that the model only copied from the text that it was `shown` stays among the lines.
    """
    import_lines: set[int] = set()
    imports = []
    for first, last in sorted({(each.first, each.last) for each in reply.imports}):
        statement = "\n".join(reply.lines[first - 1 : last])
        if not indent_of(statement) and statement not in shown:
            import_lines.update(range(first, last + 1))
            imports.append(statement)
    kept = [line for number, line in enumerate(reply.lines, 1) if number not in import_lines]
    return "\n".join(kept).strip("\n").split("\n"), imports


def with_needed_imports(file: SourceFile, offered: Sequence[str], before: SourceFile) -> str:
    """Return the file's text with the imports that it uses and lacks.

    They are taken from the `offered` statements, and from Python's standard modules that it did not use `before`.
    """
    needed = _needed(file, [*offered, *_standard_imports(file, before)])
    if not needed:
        return file.text
    lines = file.lines

    import_ends = [each.last for each in file.imports if not indent_of(lines[each.first - 1])]
    if import_ends:
        first_definition = min((each.top for each in file.definitions if each.kind != "value"), default=len(lines))
        at = max((end for end in import_ends if end < first_definition), default=import_ends[0])
        return "\n".join([*lines[:at], *needed, *lines[at:]])

    opening = _OPENING.match(file.text)
    if opening and opening[0]:
        at = opening[0].count("\n")
        return "\n".join([*lines[:at], "", *needed, *lines[at:]])
    return "\n".join([*needed, *blank_lines_between_definitions(file.path), *lines])


def blank_lines_between_definitions(path: str, margin: str = "") -> list[str]:
    if path.endswith(".py") and not margin:
        return ["", ""]
    return [""]


def _standard_imports(file: SourceFile, before: SourceFile) -> list[str]:
    path = PurePath(file.path)
    missing = undefined_names(path, file.text) - undefined_names(path, before.text)
    return [f"import {name}" for name in sorted(missing) if name in sys.stdlib_module_names and f"{name}." in file.text]


def _needed(file: SourceFile, statements: Sequence[str]) -> list[str]:
    """Return the statements that bind a name which the file uses and does not have."""
    known = {each.bound for each in file.imports} | {each.name for each in file.definitions if not each.owner}
    needed = []
    for statement in statements:
        bound = {each.bound for each in SourceFile.of(file.path, statement + "\n").imports} - known
        is_used = any(re.search(rf"(?<![\w$.]){re.escape(name)}(?![\w$])", file.text) for name in bound)
        # What a header declares cannot be seen from here.
        if (is_used or statement.startswith("#include")) and statement not in file.text:
            needed.append(statement)
            known |= bound
    return needed
