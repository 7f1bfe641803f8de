"""Edit a source file in memory: add and remove definitions, imports and exports, in the file's own style."""

import posixpath
import re
from collections.abc import Iterable
from itertools import takewhile

from attrs import define
from tree_sitter import Node

from wisp.base.errors import WispError
from wisp.workspace.code_map import SourceFile
from wisp.workspace.imports import DEFAULT, EVERYTHING, Import, Layout
from wisp.workspace.languages import ancestors, first_line, last_line, text_of
from wisp.workspace.names.occurrences import Occurrence, ParsedFile
from wisp.workspace.names.script_exports import exported_as, is_exported_as_itself, is_exported_object
from wisp.workspace.text_file import indent_of

# The node types that hold a list of imported, exported or declared names, and those that hold statements.
_LISTS = re.compile(
    r"import_(?:from_statement|statement|clause|spec_list)|named_imports|export_clause|object|object_pattern"
    r"|(?:variable|lexical)_declaration|use_list|list"
)
_BODIES = frozenset({"module", "program", "source_file", "block", "statement_block", "declaration_list"})
_LINE_LENGTH = 79
_LISTED_NAMES = re.compile(r"(?P<start>from \S+ import |(?:import|const) \{ )(?P<names>[\w$, ]*[\w$])(?P<end>| \} .*)")
_ES_MODULE = re.compile(r"^(?:import|export)\s", re.MULTILINE)
# What stays at the very top of a file, and what stays at its end.
_OPENING = re.compile(
    r".*comment|hash_bang_line|package_(?:clause|declaration)|future_import_statement|inner_attribute_item"
)
_CLOSING = re.compile(r"if __name__\b|module\.exports\s*=|export default \w+;?$|export \{|#\[cfg\(test\)\]")


@define
class Draft:
    """A file that is being edited. Each edit replaces `file`, so lines and nodes from before it are out of date.

    `like` is the text whose style is followed: the file's own, or for a new file that of the one the code comes from.
    """

    file: SourceFile
    like: str

    @property
    def parsed(self) -> ParsedFile:
        assert self.file.language
        return ParsedFile(self.file, self.file.language)

    @property
    def path(self) -> str:
        return self.file.path

    @property
    def family(self) -> str:
        return self.file.family

    @property
    def is_es_module(self) -> bool:
        return bool(_ES_MODULE.search(self.like))

    @property
    def allows_circles(self) -> bool:
        """Whether it may import a module that imports it. An ES module's imports are looked up only when used."""
        return self.family == "js" and self.is_es_module

    @property
    def _semicolon(self) -> str:
        return ";" if re.search(r";$", self.like, re.MULTILINE) else ""

    def uses(self, name: str) -> list[Occurrence]:
        """Return where the code writes the bare name, outside its imports. A Python string may be code too."""
        return [
            here
            for here in self.parsed.occurrences(name)
            if not here.follows_a_dot and not here.is_key and not here.is_imported
            if here.setting == "code" or (self.family == "python" and _is_quoted_code(here))
        ]

    def uses_import(self, imported: Import) -> bool:
        """Tell whether the file uses an import."""
        uses = self.uses(imported.bound)
        if self.family == "go":  # An unused import is an error there, and a variable may have the package's name.
            return any(here.is_followed_by(b".") for here in uses)
        return bool(uses)

    def replace_lines(self, first: int, last: int, lines: list[str]) -> None:
        """Replace the lines from `first` to `last`, both included and counted from 1."""
        old = self.file.lines
        self.file = SourceFile.of(self.file.path, "\n".join([*old[: first - 1], *lines, *old[last:]]))

    def insert_lines(self, above: int, lines: list[str]) -> None:
        self.replace_lines(above, above - 1, lines)

    def replace_span(self, start: int, end: int, text: str) -> None:
        """Replace the text between two offsets in the parsed source."""
        source, old = self.parsed.source, self.file.text
        before, through = (len(source[:offset].decode()) for offset in (start, end))
        self.file = SourceFile.of(self.file.path, old[:before] + text + old[through:])

    def remove_lines(self, first: int, last: int) -> None:
        """Remove lines, and the narrower of the gaps around them. At either end of the file no gap is left."""
        lines = self.file.lines
        above = _count_blank(reversed(lines[: first - 1]))
        below = _count_blank(lines[last:])
        if last + below == len(lines):
            self.replace_lines(first - above, len(lines), [""])
        elif first - above == 1:
            self.replace_lines(1, last + below, [])
        else:
            self.replace_lines(first - above, last + below, [""] * max(above, below))

    def add_definitions(self, texts: list[list[str]], names: list[str]) -> None:
        """Add definitions at the end, but above what needs them while the file loads, and above its closing lines."""
        gap = [""] * (2 if self.family == "python" else 1)
        lines = [line for text in texts for line in (*gap, *text)][len(gap) :]
        above = self._first_to_need(names)
        if above:
            self.insert_lines(above, [*lines, *gap])
            return
        last = max((number for number, line in enumerate(self.file.lines, 1) if line.strip()), default=0)
        self.replace_lines(last + 1, len(self.file.lines), [*(gap if last else ()), *lines, ""])

    def _first_to_need(self, names: list[str]) -> int | None:
        """Return the line that new definitions must go above, if there is one."""
        file = self.file
        starts = []
        uses = [here for name in names for here in self.uses(name)]
        for here in uses if self.family != "rust" else ():  # In Rust the order of definitions does not matter.
            around = [one for one in file.definitions if one.holds(here.line)]
            is_in_a_body = any(one.kind == "function" and here.line > one.first for one in around)
            if self.family == "c" or not is_in_a_body:
                statement = [here.node, *ancestors(here.node)][-2]
                starts.append(around[0].top if around else first_line(statement))
        starts += [number for number, line in enumerate(file.lines, 1) if _CLOSING.match(line)][:1]
        if file.path.endswith(".h") and file.text.rstrip().rpartition("\n")[2].startswith("#endif"):
            starts.append(file.text.rstrip().count("\n") + 1)
        if not starts:
            return None
        start = min(starts)
        while start > 1 and file.lines[start - 2].lstrip().startswith(("# ", "//", "/*", "*")):
            start -= 1
        return start

    def add_import(self, statement: str) -> None:
        """Add an import below those at the top, or else below the file's opening."""
        if statement in self.file.lines or self._add_to_a_list(statement):
            return
        if self.family == "go" and "import (" in self.file.lines:
            end = self.file.lines.index(")", self.file.lines.index("import (")) + 1
            self.insert_lines(end, ["\t" + statement.removeprefix("import ")])
            return
        if not statement.startswith("from __future__") and (last := self._end_of_imports()):
            self.insert_lines(last + 1, statement.split("\n"))
            return
        last = self._end_of_opening()
        follows = self.file.lines[last] if last < len(self.file.lines) else ""
        above = [""] if last else []
        below = []
        if follows:
            below = ["", ""] if self.family == "python" and not self.file.imports else [""]
        self.insert_lines(last + 1, [*above, *statement.split("\n"), *below])

    def _add_to_a_list(self, statement: str) -> bool:
        """Add its name to a one-line statement that imports others from the same module, if there is room."""
        wanted = _LISTED_NAMES.fullmatch(statement)
        if not wanted:
            return False
        for imported in self.file.imports:
            had = _LISTED_NAMES.fullmatch(self.file.lines[imported.first - 1])
            if had and (had["start"], had["end"]) == (wanted["start"], wanted["end"]):
                joined = f"{had['start']}{had['names']}, {wanted['names']}{had['end']}"
                if len(joined) <= _LINE_LENGTH and " as " not in joined:
                    self.replace_lines(imported.first, imported.first, [joined])
                    return True
        return False

    def _end_of_imports(self) -> int:
        """Return the last line of the imports that come before the first function or type, or 0."""
        file = self.file
        first_body = min((one.top for one in file.definitions if one.kind != "value"), default=len(file.lines) + 1)
        if self.family == "c":
            return max((one.last for one in file.imports if one.last < first_body), default=0)
        starts = {one.first for one in file.imports}
        ends = [
            last_line(node)
            for node in self.parsed.root.named_children
            if first_line(node) < first_body and first_line(node) in starts and not text_of(node).startswith("module.")
        ]
        return max(ends, default=0)

    def _end_of_opening(self) -> int:
        """Return the last line of the comments, docstring, directive or package clause that a file opens with."""
        first_definition = min((one.top for one in self.file.definitions), default=len(self.file.lines) + 1)
        last = 0
        for node in self.parsed.root.named_children:
            is_a_string = node.type == "expression_statement" and node.named_children[0].type == "string"
            if first_line(node) >= first_definition or not (is_a_string or _OPENING.fullmatch(node.type)):
                break
            last = last_line(node)
        return last

    def replace_import(self, old: Import, statement: str) -> None:
        """Remove one imported name, and put a new statement below the one that had it."""
        indent = indent_of(self.file.lines[old.first - 1])
        start = self.parsed.node_on(old.first)
        last = last_line(next(node for node in ancestors(start) if node.parent and node.parent.type in _BODIES))
        self.insert_lines(last + 1, [indent + statement])
        self.remove_import(old)

    def remove_import(self, imported: Import) -> None:
        word = imported.alias or imported.name or imported.bound
        written = [here for here in self.parsed.occurrences(word) if imported.first <= here.line <= imported.last]
        written = [here for here in written if here.setting == "code"] or written
        # The module may have the same name as what is imported from it, and comes first in Python and Rust.
        self.remove_item(written[-1].node if self.family in ("python", "rust") else written[0].node)

    def remove_from_all(self, name: str) -> None:
        """Remove a name from a Python module's `__all__`, if that lists others too."""
        for here in reversed(self.uses(name)):
            entry = here.inside("string")
            if entry and entry.parent and "__all__" in here.statement_so_far and _has_other_items(entry.parent):
                self.remove_item(entry)

    def remove_item(self, node: Node) -> None:
        """Remove the item of a list that `node` is in, or its whole statement if the list has no other."""
        while node.parent and node.parent.type not in _BODIES and not _has_other_items(node.parent):
            node = node.parent
        source = self.parsed.source
        start, end = node.start_byte, node.end_byte
        if node.next_sibling and node.next_sibling.type == ",":
            end = node.next_sibling.end_byte
            end += len(source[end:]) - len(source[end:].lstrip(b" "))
        elif node.prev_sibling and node.prev_sibling.type == ",":
            start = node.prev_sibling.start_byte
        ahead, behind = source[:start].rpartition(b"\n")[2], source[end:].partition(b"\n")[0]
        if not ahead.strip() and (not behind.strip() or behind.lstrip().startswith((b"#", b"//"))):
            self.remove_lines(first_line(node), last_line(node))
        else:
            self.replace_span(start, end, "")

    def import_statement(self, imported: Import, is_a_type: bool = False) -> str:
        """Write an import in Python, Go or JavaScript, with the quotes and semicolons that the file uses."""
        module, name, alias = imported.module, imported.name, imported.alias
        if self.family == "python":
            statement = f"from {module} import {name}" if name else f"import {module}"
            return f"{statement} as {alias}" if alias else statement
        if self.family == "go":
            return f'import {alias} "{module}"' if alias else f'import "{module}"'
        quote = '"' if re.search(r'(?:from |require\()"', self.like) else "'"
        end = self._semicolon
        module = quote + module + quote
        if self.is_es_module:
            named = f"{{ {name} as {alias} }}" if alias else f"{{ {name} }}"
            clause = {"": f"* as {alias}", DEFAULT: alias}.get(name, named)
            return f"import {'type ' if is_a_type else ''}{clause} from {module}{end}"
        if not re.search(r"^const ", self.like, re.MULTILINE):
            return f"var {imported.bound} = require({module}){'.' + name if name else ''}{end}"
        named = f"{{ {name}: {alias} }}" if alias else f"{{ {name} }}"
        return f"const {named if name else alias} = require({module}){end}"

    def module_of(self, target: str, layout: Layout) -> str:
        """Return the name by which this file would import the file `target`."""
        folder = posixpath.dirname(self.path) or "."
        relative = posixpath.splitext(posixpath.relpath(target, folder))[0]
        if self.family == "js":
            start = "" if relative.startswith("../") else "./"
            return start + relative + self._suffix_for(target)
        root = max((one for one in layout.python_roots if target.startswith(posixpath.join(one, ""))), key=len)
        parts = posixpath.splitext(posixpath.relpath(target, root or "."))[0].removesuffix("/__init__").split("/")
        is_in_its_package = len(parts) > 1 and self.path.startswith(posixpath.join(root, parts[0], ""))
        if is_in_its_package and re.search(r"^from \.", self.like, re.MULTILINE):
            steps = relative.removesuffix("__init__").rstrip("/").split("/")
            return "." * (steps.count("..") + 1) + ".".join(step for step in steps if step != "..")
        if posixpath.dirname(target) == folder and posixpath.join(folder, "__init__.py") not in layout.paths:
            return parts[-1]  # Scripts in one folder import each other by their bare names.
        return ".".join(parts)

    def _suffix_for(self, target: str) -> str:
        """Return the suffix for a JavaScript import: the one that Node requires, or else the one that the file uses."""
        suffix = posixpath.splitext(target)[1]
        relative_imports: list[str] = re.findall(r"""(?:from |require\()["'](\.[^"']*)""", self.like)
        if suffix in (".mjs", ".cjs") or (self.is_es_module and suffix == ".js" and not relative_imports):
            return suffix
        for module in relative_imports:
            if module.endswith((".js", ".ts")):
                return posixpath.splitext(module)[1]
        return ""

    def export(self, name: str) -> None:
        """In JavaScript, let other modules import a definition of this one."""
        if self.family != "js" or self.exports_of(name):
            return
        line = next((one.first for one in self.file.definitions if one.name == name and not one.owner), None)
        if line is None:
            raise WispError(f"wisp cannot parse {self.path} with {name} in it")
        if self.file.lines[line - 1].startswith("export "):
            return
        if self.is_es_module:
            self.replace_lines(line, line, ["export " + self.file.lines[line - 1]])
        else:
            self.export_as(name, name)

    def export_as(self, name: str, alias: str) -> None:
        """In JavaScript, let other modules import under `alias` what this one knows as `name`."""
        if exported_as(self.file, alias) == name or (alias == name and self.exports_of(name)):
            return
        exports = [here for here in self.parsed.occurrences("exports") if here.setting == "code"]
        literal = next(filter(None, map(_object_assigned_to, exports)), None)
        if literal and literal.named_children:
            self._add_to_object(literal, name, alias)
            return
        if self.is_es_module:
            statement = f"export {{ {name} }}" if alias == name else f"export {{ {name} as {alias} }}"
        elif exports or alias != name:
            statement = f"module.exports.{alias} = {name}"
        else:
            statement = f"module.exports = {{ {name} }}"
        lines = self.file.text.rstrip().split("\n")
        gap = [] if lines[-1].startswith("module.exports.") else [""]
        self.insert_lines(len(lines) + 1, [*gap, statement + self._semicolon])

    def _add_to_object(self, literal: Node, name: str, key: str) -> None:
        """Add an entry to an object literal, written and laid out like its last one."""
        last = [child for child in literal.named_children if child.type != "comment"][-1]
        entry = f"{key}: {name}" if last.type == "pair" or key != name else name
        space = " "
        if first_line(last) != first_line(literal):
            space = "\n" + indent_of(self.file.lines[first_line(last) - 1])
        self.replace_span(last.end_byte, last.end_byte, f",{space}{entry}")

    def exports_of(self, name: str) -> list[Node]:
        """Return the entries and assignments that export a JavaScript name, apart from its definition."""
        return [here.node for here in self.uses(name) if is_exported_as_itself(here) or here.inside("export_clause")]


def imports_everything_of(file: SourceFile, target: str, layout: Layout) -> bool:
    """Tell whether `file` has a wildcard import, or an `#include`, of the file `target`."""
    return any(one.name == EVERYTHING and target in layout.resolve(file.path, one) for one in file.imports)


def _count_blank(lines: Iterable[str]) -> int:
    """Count the blank lines at the start."""
    return len(list(takewhile(lambda line: not line.strip(), lines)))


def _object_assigned_to(exports: Occurrence) -> Node | None:
    """Return the object of `module.exports = { … }`, given the word `exports` in it."""
    value = exports.node.parent.next_named_sibling if exports.node.parent else None
    if value and value.type == "object" and is_exported_object(value):
        return value
    return None


def _has_other_items(parent: Node) -> bool:
    if not _LISTS.fullmatch(parent.type):
        return False
    not_items = (parent.child_by_field_name("module_name"), parent.child_by_field_name("source"))
    return sum(child.type != "comment" and child not in not_items for child in parent.named_children) > 1


def _is_quoted_code(here: Occurrence) -> bool:
    """Tell whether a name is in a quoted annotation, or is an entry of `__all__`."""
    return here.setting == "string" and bool(here.inside("type") or here.statement_so_far.startswith("__all__"))
