"""Recognise how a JavaScript module exports its names. CommonJS does it by assignment, so there are many forms."""

import re

from tree_sitter import Node

from wisp.workspace.code_map import SourceFile
from wisp.workspace.imports import Import
from wisp.workspace.languages import text_of
from wisp.workspace.names.occurrences import Occurrence

_DEFAULT_EXPORT = re.compile(
    r"(?:module\.exports\s*=|export\s+default)\s*(?:exports\s*=\s*)?(?:(?:async|function\*?|class|new)\s+)*([\w$]*)"
)
_RE_EXPORT = re.compile(r"module\.exports\s*=\s*require\(|\.\.\.require\(")


def default_export_names(file: SourceFile) -> list[str]:
    """Return the word that follows each `module.exports =` or `export default`."""
    return [name for name in _DEFAULT_EXPORT.findall(file.text) if name]


def exported_as(file: SourceFile, name: str) -> str | None:
    """Return the `other` of `exports.name = other` or of `export { other as name }`."""
    if name not in file.text:  # Every file behind an `export *` is asked, so this must be quick.
        return None
    name = re.escape(name)
    pattern = rf"\bexports\.{name}\s*=\s*([\w$]+)\s*;?$|^export\s*\{{[^}}]*?([\w$]+)\s+as\s+{name}\b"
    found = re.search(pattern, file.text, re.MULTILINE)
    if not found:
        return None
    return found[1] or found[2]


def re_exports(file: SourceFile) -> list[Import]:
    """Return the imports whose exports the file gives out as its own."""
    return [one for one in file.imports if _RE_EXPORT.search(file.lines[one.first - 1])]


def is_exported_object(literal: Node) -> bool:
    """Tell whether a node is the object of `module.exports = { … }`."""
    left = literal.parent.child_by_field_name("left") if literal.parent else None
    return left is not None and text_of(left) == "module.exports"


def is_exported_as_itself(here: Occurrence) -> bool:
    """Tell whether a name is in `exports.name = name`, or is `name` or `name: name` in the exported object."""
    parent = here.node.parent
    if parent and parent.type == "pair" and {text_of(child) for child in parent.named_children} == {here.name}:
        parent = parent.parent
    if parent and parent.type == "object":
        return is_exported_object(parent)
    return bool(re.fullmatch(rf"(?:module\.)?exports\.{re.escape(here.name)}\s*=\s*", here.before))
