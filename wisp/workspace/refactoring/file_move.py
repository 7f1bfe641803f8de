"""Work out the new text of each file when a whole source file moves or is renamed."""

import posixpath
import re

from attrs import evolve

from wisp.base.errors import WispError
from wisp.workspace.code_map import CodeMap, SourceFile
from wisp.workspace.imports import Import, Layout
from wisp.workspace.refactoring.java_move import with_class_moved
from wisp.workspace.refactoring.rename_plan import require_that_it_parses
from wisp.workspace.refactoring.source_draft import Draft


def with_file_moved(code: CodeMap, old: str, new: str) -> tuple[dict[str, str], list[tuple[SourceFile, int]]]:
    """Plan the move of the file `old` to the path `new`. Raises a `WispError` if wisp cannot follow what refers to it.

    Returns the changed texts, with the moved file's under `new`, and the lines whose strings may still name the file.
    """
    family = code.files[old].family
    if family == "java":
        return with_class_moved(code, old, new), _strings_that_name(old, code)
    if family == "go" and posixpath.dirname(old) == posixpath.dirname(new):
        return {}, []  # Imports name the package, and never a file.
    is_a_package = posixpath.basename(old) == "__init__.py"
    if is_a_package or not (family in ("python", "js") or old.endswith(".h")):
        raise WispError(f"wisp cannot follow what refers to {old}; move it with git mv, and then fix the build")

    layout = evolve(code.layout, paths=code.layout.paths - {old} | {new})
    texts = {}
    for path in dict.fromkeys([old, *code.importers_of(old)]):
        file = code.files[path]
        draft = Draft(evolve(file, path=new) if path == old else file, file.text)
        has_left_its_folder = path == old and posixpath.dirname(old) != posixpath.dirname(new)
        for imported in reversed(file.imports):
            targets = code.layout.resolve(path, imported)
            if targets == [old]:
                _repoint(draft, imported, old, new, layout)
            elif targets and has_left_its_folder and imported.module.startswith("."):
                [module] = code.layout.resolve(path, evolve(imported, name="")) or targets
                _rewrite_module(draft, imported, draft.module_of(module, layout))
        if draft.file.text != file.text:
            require_that_it_parses(file, draft.file.text, "wisp cannot make this move")
            texts[draft.path] = draft.file.text
    return texts, _strings_that_name(old, code)


def _repoint(draft: Draft, imported: Import, old: str, new: str, layout: Layout) -> None:
    """Make one import of the file `old` lead to `new`."""
    if draft.family == "c":
        if posixpath.dirname(old) == posixpath.dirname(new):  # The path may be relative to a folder of includes.
            header = posixpath.join(posixpath.dirname(imported.module), posixpath.basename(new))
        else:
            header = posixpath.relpath(new, posixpath.dirname(draft.path) or ".")
        _rewrite_module(draft, imported, header)
        return
    module = draft.module_of(new, layout)
    stem = posixpath.splitext(posixpath.basename(old))[0]
    if draft.family == "js" or (imported.name and imported.module.rpartition(".")[2] == stem):
        _rewrite_module(draft, imported, module)
    else:
        _repoint_python_module(draft, imported, module)


def _repoint_python_module(draft: Draft, imported: Import, module: str) -> None:
    """Rewrite an import of the module itself. Each use of the module's name changes too, unless it has an alias."""
    package, dot, name = module.rpartition(".")
    written = imported.name or imported.module
    if not imported.alias:
        for here in reversed(draft.uses(written.partition(".")[0])):
            if draft.parsed.source.startswith(written.encode(), here.start):
                draft.replace_span(here.start, here.start + len(written.encode()), name)
    if not package.strip("."):
        package += dot
    whole = Import(package, name, imported.alias) if package else Import(name, "", imported.alias)
    draft.replace_import(imported, draft.import_statement(whole))
    if "." in written and not imported.alias and draft.uses(imported.bound):  # `import a.b` also gave it `a`.
        draft.add_import(f"import {imported.bound}")


def _rewrite_module(draft: Draft, imported: Import, module: str) -> None:
    """Write `module` in an import statement. One that imports several names changes at the first call only."""
    written = re.compile(rf"""(?:(?<=["'<])|(?<=from )){re.escape(imported.module)}(?=["'> ])""")
    lines = draft.file.lines[imported.first - 1 : imported.last]
    draft.replace_lines(imported.first, imported.last, [written.sub(lambda _: module, line) for line in lines])


def _strings_that_name(old: str, code: CodeMap) -> list[tuple[SourceFile, int]]:
    """Return the lines with a string that names the file, such as the path that `mock.patch` is given."""
    folder, stem = posixpath.basename(posixpath.dirname(old)), posixpath.splitext(posixpath.basename(old))[0]
    quoted = re.compile(rf"""["'][\w./]*\b{re.escape(folder)}[./]{re.escape(stem)}\b[\w.]*["']""")
    return [
        (file, number)
        for file in code.mentioning(stem)
        for number, line in enumerate(file.lines, 1)
        if quoted.search(line) and not any(one.first <= number <= one.last for one in file.imports)
    ]
