"""The new text of each file when a whole Python or JavaScript module moves, or a C header."""

import posixpath
import re

from attrs import evolve

from wisp.base.errors import WispError
from wisp.workspace.code_map import CodeMap, SourceFile
from wisp.workspace.imports import Import, Layout
from wisp.workspace.names.lookup import family_of
from wisp.workspace.refactoring.rename_plan import require_that_it_parses
from wisp.workspace.refactoring.source_draft import Draft


def with_file_moved(code: CodeMap, old: str, new: str) -> tuple[dict[str, str], list[tuple[SourceFile, int]]]:
    """The changed texts, with the moved file's under `new`, and the lines whose strings may still name the old file."""
    home = code.files[old]
    is_a_package = posixpath.basename(old) == "__init__.py"
    if (family_of(home) not in ("python", "js") and not old.endswith(".h")) or is_a_package:
        raise WispError(f"wisp cannot follow what refers to {old}; move it with git mv, and then fix the build")
    layout = Layout(code.layout.paths - {old} | {new}, code.layout.manifests)
    texts = {}
    for path in dict.fromkeys([old, *code.importers_of(old)]):
        file = code.files[path]
        draft = Draft(evolve(file, path=new if path == old else path), file.text)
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
            texts[draft.file.path] = draft.file.text
    return texts, _strings_that_name(old, code)


def _repoint(draft: Draft, imported: Import, old: str, new: str, layout: Layout) -> None:
    if draft.family == "c":
        is_renamed_only = posixpath.dirname(old) == posixpath.dirname(new)
        folder = posixpath.dirname(imported.module)
        relative = posixpath.relpath(new, posixpath.dirname(draft.file.path) or ".")
        _rewrite_module(
            draft, imported, posixpath.join(folder, posixpath.basename(new)) if is_renamed_only else relative
        )
        return
    module = draft.module_of(new, layout)
    if draft.family == "js":
        _rewrite_module(draft, imported, module)
        return
    stem = posixpath.splitext(posixpath.basename(old))[0]
    if imported.name and imported.module.rpartition(".")[2] == stem:
        _rewrite_module(draft, imported, module)
        return
    # The module itself is imported, so each use of its name changes too, unless it has an alias.
    package, dot, name = module.rpartition(".")
    written = imported.name or imported.module
    if not imported.alias:
        for here in reversed(draft.uses(written.partition(".")[0])):
            if draft.parsed.source.startswith(written.encode(), here.start):
                draft.replace_span(here.start, here.start + len(written.encode()), name)
    if not package.strip("."):
        package += dot
    whole = Import(package, name, imported.alias, 0, 0) if package else Import(name, "", imported.alias, 0, 0)
    draft.replace_import(imported, draft.import_statement(whole))
    if "." in written and not imported.alias and draft.uses(imported.bound):  # `import a.b` also gave it `a`.
        draft.add_import(f"import {imported.bound}")


def _rewrite_module(draft: Draft, imported: Import, module: str) -> None:
    """A statement that imports several names is rewritten for the first, and left alone for the rest."""
    written = re.compile(rf"""(?:(?<=["'<])|(?<=from )){re.escape(imported.module)}(?=["'> ])""")
    lines = draft.file.lines[imported.first - 1 : imported.last]
    draft.replace_lines(imported.first, imported.last, [written.sub(lambda _: module, line) for line in lines])


def _strings_that_name(old: str, code: CodeMap) -> list[tuple[SourceFile, int]]:
    """Such as the path that `mock.patch` is given."""
    folder, stem = posixpath.basename(posixpath.dirname(old)), posixpath.splitext(posixpath.basename(old))[0]
    quoted = re.compile(rf"""["'][\w./]*\b{re.escape(folder)}[./]{re.escape(stem)}\b[\w.]*["']""")
    return [
        (file, number)
        for file in code.mentioning(stem)
        for number, line in enumerate(file.lines, 1)
        if quoted.search(line) and not any(one.first <= number <= one.last for one in file.imports)
    ]
