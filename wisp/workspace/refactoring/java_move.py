"""Move a Java class, with its file, to another package."""

import posixpath
import re

from attrs import evolve

from wisp.base.errors import WispError
from wisp.workspace.code_map import CodeMap, SourceFile
from wisp.workspace.imports import EVERYTHING
from wisp.workspace.names.lookup import package_of
from wisp.workspace.refactoring.source_draft import Draft


def with_class_moved(code: CodeMap, old: str, new: str) -> dict[str, str]:
    """Return the new text of each file that changes, with that of the moved file under the path `new`."""
    home = code.files[old]
    name = posixpath.basename(old).removesuffix(".java")
    if posixpath.basename(new) != posixpath.basename(old):
        raise WispError(f"a Java file is named after its class; ask to rename {name}")
    old_package, new_package = package_of(home), _package_at(new, home)
    if not old_package or not new_package:
        raise WispError("wisp moves a Java class only from one named package to another")

    texts = {new: _moved_file(code, home, new, new_package)}
    for file in code.mentioning(name):
        if file.family != "java" or file is home:
            continue
        draft = Draft(file, file.text)
        sees_it_now = package_of(file) == old_package or _imports_all_of(file, old_package)
        imports_that_name = any(one.bound == name for one in file.imports)
        for here in reversed(list(draft.parsed.occurrences(name))):
            if here.setting == "code" and re.search(rf"(?<![\w.]){re.escape(old_package)}\.$", here.before):
                draft.replace_span(here.start - len(old_package) - 1, here.start - 1, new_package)
        if sees_it_now and not imports_that_name and package_of(file) != new_package and draft.uses(name):
            _require_public(home, name, file.path)
            draft.add_import(f"import {new_package}.{name};")
        if draft.file.text != file.text:
            texts[file.path] = draft.file.text
    return texts


def _package_at(path: str, home: SourceFile) -> str:
    """Return the package of a file at `path`, which must be under the same root of sources as `home`."""
    root = posixpath.dirname(home.path).removesuffix(package_of(home).replace(".", "/"))
    if not path.startswith(root):
        raise WispError(f"{path} is not under {root}, where the packages of {home.path} start")
    return posixpath.dirname(path.removeprefix(root)).replace("/", ".")


def _moved_file(code: CodeMap, home: SourceFile, path: str, package: str) -> str:
    """Give the file its new package, and import the classes of the old one that it used with no import."""
    old_package = package_of(home)
    text = re.sub(rf"(?m)^package\s+{re.escape(old_package)}\b", f"package {package}", home.text, count=1)
    draft = Draft(evolve(SourceFile.of(home.path, text), path=path), text)
    known = {one.bound for one in home.imports} | {one.name for one in home.definitions}
    for file in code.files.values():
        if file.family != "java" or file is home or package_of(file) != old_package:
            continue
        for name in [one.name for one in file.definitions if one.kind == "type" and not one.owner]:
            if name not in known and draft.uses(name):
                _require_public(file, name, home.path)
                draft.add_import(f"import {old_package}.{name};")
    return draft.file.text


def _imports_all_of(file: SourceFile, package: str) -> bool:
    return any(one.name == EVERYTHING and one.module == package for one in file.imports)


def _require_public(file: SourceFile, name: str, user: str) -> None:
    if not re.search(rf"\bpublic\b[^;{{]*\b(?:class|interface|enum|record)\s+{re.escape(name)}\b", file.text):
        raise WispError(f"{name} is not public, and {user} would use it from another package; make it public first")
