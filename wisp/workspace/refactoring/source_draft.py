"""A source file as a move edits it: adding and removing definitions, imports and exports, in the file's own style."""

import posixpath
import re

from attrs import define
from tree_sitter import Node

from wisp.base.errors import WispError
from wisp.workspace.code_map import SourceFile
from wisp.workspace.imports import DEFAULT, EVERYTHING, Import, Layout
from wisp.workspace.languages import ancestors, first_line, last_line, text_of
from wisp.workspace.names.lookup import family_of
from wisp.workspace.names.occurrences import Occurrence, ParsedFile
from wisp.workspace.names.scopes import is_exported_as_itself, is_exported_object
from wisp.workspace.text_file import indent_of

_LISTS = re.compile(
    r"import_(?:from_statement|statement|clause|spec_list)|named_imports|export_clause|object|object_pattern"
    r"|(?:variable|lexical)_declaration"
)
_BODIES = frozenset({"module", "program", "source_file", "block", "statement_block"})
_LINE_LENGTH = 79
_LISTED_NAMES = re.compile(r"(?P<start>from \S+ import |(?:import|const) \{ )(?P<names>[\w$, ]*[\w$])(?P<end>| \} .*)")
_ES_MODULE = re.compile(r"^(?:import|export)\s", re.MULTILINE)
_OPENING = re.compile(r"""comment|hash_bang_line|package_clause|future_import_statement""")
_CLOSING = re.compile(r"if __name__\b|module\.exports\s*=|export default \w+;?$|export \{")


@define
class Draft:
    """`like` is the text whose style is followed: the file's own, or for a new file that of the one it comes from."""

    file: SourceFile
    like: str

    @property
    def parsed(self) -> ParsedFile:
        assert self.file.language
        return ParsedFile(self.file, self.file.language)

    @property
    def family(self) -> str:
        return family_of(self.file)

    @property
    def is_es_module(self) -> bool:
        return bool(_ES_MODULE.search(self.like))

    @property
    def allows_circles(self) -> bool:
        """Whether it may import a module that imports it. An ES module's imports are looked up only when used."""
        return self.family == "js" and self.is_es_module

    def uses(self, name: str) -> list[Occurrence]:
        """Where the code writes the bare name, outside its imports. A Python string may be code too."""
        return [
            here
            for here in self.parsed.occurrences(name)
            if not here.follows_a_dot and not here.is_key and not here.is_imported
            if here.setting == "code" or (self.family == "python" and _is_quoted_code(here))
        ]

    def uses_import(self, imported: Import) -> bool:
        """In Go, where an unused import is an error, a variable of the package's name must not pass for a use."""
        uses = self.uses(imported.bound)
        if self.family == "go":
            return any(here.parsed.source.startswith(b".", here.node.end_byte) for here in uses)
        return bool(uses)

    def replace_lines(self, first: int, last: int, lines: list[str]) -> None:
        """With `last` before `first`, the lines are inserted above `first`."""
        old = self.file.lines
        self.file = SourceFile.of(self.file.path, "\n".join([*old[: first - 1], *lines, *old[last:]]))

    def replace_span(self, start: int, end: int, text: str) -> None:
        """`start` and `end` are offsets in the parsed source."""
        source, old = self.parsed.source, self.file.text
        before, through = (len(source[:offset].decode()) for offset in (start, end))
        self.file = SourceFile.of(self.file.path, old[:before] + text + old[through:])

    def remove_lines(self, first: int, last: int) -> None:
        """Remove lines, and the narrower of the gaps around them. At either end of the file no gap is left."""
        lines = self.file.lines
        above = next((n for n in range(first - 1) if lines[first - 2 - n].strip()), first - 1)
        below = next((n for n, line in enumerate(lines[last:]) if line.strip()), None)
        if below is None:
            self.replace_lines(first - above, len(lines), [""])
        else:
            self.replace_lines(first - above, last + below, [""] * (max(above, below) if first - above > 1 else 0))

    def add_definitions(self, texts: list[list[str]], names: list[str]) -> None:
        """Put them last, but above whatever needs them while the file loads, and above the lines that close it."""
        gap = [""] * (2 if self.family == "python" else 1)
        lines = [line for text in texts for line in (*gap, *text)][len(gap) :]
        above = self._first_to_need(names)
        if above:
            self.replace_lines(above, above - 1, [*lines, *gap])
            return
        last = max((number for number, line in enumerate(self.file.lines, 1) if line.strip()), default=0)
        self.replace_lines(last + 1, len(self.file.lines), [*(gap if last else ()), *lines, ""])

    def _first_to_need(self, names: list[str]) -> int | None:
        file = self.file
        starts = []
        for here in [here for name in names for here in self.uses(name)]:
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
        """Put it below the imports at the top, or else below the file's opening."""
        if statement in self.file.lines:
            return
        if self._add_to_a_list(statement):
            return
        if self.family == "go" and "import (" in self.file.lines:
            end = self.file.lines.index(")", self.file.lines.index("import (")) + 1
            self.replace_lines(end, end - 1, ["\t" + statement.removeprefix("import ")])
            return
        if not statement.startswith("from __future__") and (last := self._end_of_imports()):
            self.replace_lines(last + 1, last, statement.split("\n"))
            return
        last = self._end_of_opening()
        follows = self.file.lines[last] if last < len(self.file.lines) else ""
        above = [""] if last else []
        below = [""] * (2 if self.family == "python" and not self.file.imports else 1) if follows else []
        self.replace_lines(last + 1, last, [*above, *statement.split("\n"), *below])

    def _add_to_a_list(self, statement: str) -> bool:
        """Add its name to a one-line statement that imports others from the same module, if there is room."""
        wanted = _LISTED_NAMES.fullmatch(statement)
        for imported in self.file.imports if wanted else ():
            line = self.file.lines[imported.first - 1]
            had = _LISTED_NAMES.fullmatch(line)
            if wanted and had and (had["start"], had["end"]) == (wanted["start"], wanted["end"]):
                joined = f"{had['start']}{had['names']}, {wanted['names']}{had['end']}"
                if len(joined) <= _LINE_LENGTH and " as " not in joined:
                    self.replace_lines(imported.first, imported.first, [joined])
                    return True
        return False

    def _end_of_imports(self) -> int:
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
        """The last line of the comments, docstring, directive or package clause that a file opens with."""
        first_definition = min((one.top for one in self.file.definitions), default=len(self.file.lines) + 1)
        last = 0
        for node in self.parsed.root.named_children:
            is_a_string = node.type == "expression_statement" and node.named_children[0].type == "string"
            if first_line(node) >= first_definition or not (is_a_string or _OPENING.fullmatch(node.type)):
                break
            last = last_line(node)
        return last

    def replace_import(self, old: Import, statement: str) -> None:
        indent = indent_of(self.file.lines[old.first - 1])
        start = self.parsed.node_on(old.first)
        last = last_line(next(node for node in ancestors(start) if node.parent and node.parent.type in _BODIES))
        self.replace_lines(last + 1, last, [indent + statement])
        self.remove_import(old)

    def remove_import(self, imported: Import) -> None:
        word = imported.alias or imported.name or imported.bound
        written = [here for here in self.parsed.occurrences(word) if imported.first <= here.line <= imported.last]
        in_code = [here for here in written if here.setting == "code"]
        self.remove_item((in_code or written)[-1 if self.family == "python" else 0].node)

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
        module, name, alias = imported.module, imported.name, imported.alias
        if self.family == "python":
            statement = f"from {module} import {name}" if name else f"import {module}"
            return f"{statement} as {alias}" if alias else statement
        if self.family == "go":
            return f'import {alias} "{module}"' if alias else f'import "{module}"'
        quote = '"' if re.search(r'(?:from |require\()"', self.like) else "'"
        end = ";" if re.search(r";$", self.like, re.MULTILINE) else ""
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
        """How this file would write the module in the file `target`."""
        folder = posixpath.dirname(self.file.path) or "."
        relative = posixpath.splitext(posixpath.relpath(target, folder))[0]
        if self.family == "js":
            written = re.findall(r"""(?:from |require\()["'](\.[^"']*)""", self.like)
            suffix = posixpath.splitext(target)[1]
            is_needed = suffix in (".mjs", ".cjs") or (self.is_es_module and suffix == ".js" and not written)
            if not is_needed:
                suffix = next((found[0] for one in written if (found := re.search(r"\.[jt]s$", one))), "")
            return (relative if relative.startswith("../") else f"./{relative}") + suffix
        root = max((one for one in layout.python_roots if target.startswith(posixpath.join(one, ""))), key=len)
        parts = posixpath.splitext(posixpath.relpath(target, root or "."))[0].removesuffix("/__init__").split("/")
        is_in_its_package = len(parts) > 1 and self.file.path.startswith(posixpath.join(root, parts[0], ""))
        if is_in_its_package and re.search(r"^from \.", self.like, re.MULTILINE):
            steps = relative.removesuffix("__init__").rstrip("/").split("/")
            return "." * (steps.count("..") + 1) + ".".join(step for step in steps if step != "..")
        if posixpath.dirname(target) == folder and posixpath.join(folder, "__init__.py") not in layout.paths:
            return parts[-1]
        return ".".join(parts)

    def export(self, name: str) -> None:
        """In JavaScript, let other modules import a definition of this one."""
        if self.family != "js" or self.exports_of(name):
            return
        end = ";" if re.search(r";$", self.like, re.MULTILINE) else ""
        line = next((one.first for one in self.file.definitions if one.name == name and not one.owner), None)
        if line is None:
            raise WispError(f"wisp cannot parse {self.file.path} with {name} in it")
        if self.file.lines[line - 1].startswith("export "):
            return
        if self.is_es_module:
            self.replace_lines(line, line, ["export " + self.file.lines[line - 1]])
            return
        exported = next(
            (here.node.parent for here in self.parsed.occurrences("exports") if _opens_an_object(here)), None
        )
        literal = exported.next_named_sibling if exported else None
        if literal and literal.named_children:
            last = [child for child in literal.named_children if child.type != "comment"][-1]
            entry = f"{name}: {name}" if last.type == "pair" else name
            space = (
                " "
                if first_line(last) == first_line(literal)
                else "\n" + indent_of(self.file.lines[first_line(last) - 1])
            )
            self.replace_span(last.end_byte, last.end_byte, f",{space}{entry}")
        else:
            last_number = len(self.file.text.rstrip().split("\n"))
            has_exports = any(here.setting == "code" for here in self.parsed.occurrences("exports"))
            statement = f"module.exports.{name} = {name}" if has_exports else f"module.exports = {{ {name} }}"
            self.replace_lines(last_number + 1, last_number, ["", statement + end])

    def exports_of(self, name: str) -> list[Node]:
        """The entries and assignments that export a JavaScript name, apart from its definition."""
        return [here.node for here in self.uses(name) if is_exported_as_itself(here) or here.inside("export_clause")]


def imports_everything_of(file: SourceFile, target: str, layout: Layout) -> bool:
    return any(one.name == EVERYTHING and target in layout.resolve(file.path, one) for one in file.imports)


def _opens_an_object(here: Occurrence) -> bool:
    value = here.node.parent.next_named_sibling if here.node.parent else None
    return bool(value and value.type == "object" and is_exported_object(value))


def _has_other_items(parent: Node) -> bool:
    if not _LISTS.fullmatch(parent.type):
        return False
    not_items = (parent.child_by_field_name("module_name"), parent.child_by_field_name("source"))
    return sum(child.type != "comment" and child not in not_items for child in parent.named_children) > 1


def _is_quoted_code(here: Occurrence) -> bool:
    """An annotation in quotes, or an entry of `__all__`."""
    statement = here.inside("expression_statement")
    return here.setting == "string" and bool(
        here.inside("type") or (statement and text_of(statement).startswith("__all__"))
    )
