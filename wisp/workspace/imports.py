"""Read the imports of a source file, and find the files of the project that each one leads to."""

import json
import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from attrs import field, frozen

from wisp.workspace.languages import Captures, Language, first_line, language_of, last_line, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

# The `name` of a wildcard import, and of JavaScript's import of a default export.
EVERYTHING = "*"
DEFAULT = "default"
MANIFESTS = ("package.json", "go.mod", "Cargo.toml")

_SCRIPT_SUFFIXES = (".js", ".ts", ".tsx", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".d.ts")
_BUILT_FOLDER = re.compile(r"^(?:\./)?(?:dist|build|lib|out)/(?:(?:cjs|esm|commonjs)/)?")


@frozen
class Import:
    """One name that a statement imports from `module`. `name` is empty if the module itself is imported.

    The statement runs from the line `first` to the line `last`. Both are 0 for an import that no file has.
    """

    module: str
    name: str = ""
    alias: str = ""
    first: int = 0
    last: int = 0

    @property
    def bound(self) -> str:
        """The name that the importing file knows it by."""
        if self.alias or self.name:
            return self.alias or self.name
        without_go_version = re.sub(r"[/.]v\d+$", "", self.module)
        package = without_go_version.rpartition("/")[2]
        return package.partition(".")[0]


def parsed_imports(matches: Iterable[Captures]) -> list[Import]:
    """Return the imports among the matches of a language's queries."""
    by_module: defaultdict[int, list[Import]] = defaultdict(list)
    for captures in matches:
        if "import" in captures:
            by_module[captures["module"][0].start_byte] += _imports(captures)
    found = []
    for _, imports in sorted(by_module.items()):
        # `require("x")` matches both by itself and with the names that it is given.
        found += [one for one in imports if one.name or one.alias] or imports
    return list(dict.fromkeys(found))


def _imports(captures: Captures) -> list[Import]:
    statement, module = captures["import"][0], captures["module"][0]
    lines = first_line(statement), last_line(statement)
    if "tree" in captures:
        return [Import("::".join(path[:-1]), path[-1], alias, *lines) for path, alias in _use_paths(module, [])]
    name = "".join(map(text_of, captures.get("imported", ())))
    if "everything" in captures:
        name = EVERYTHING
    elif "default" in captures:
        name = DEFAULT
    alias = "".join(map(text_of, captures.get("alias", ())))
    return [Import(text_of(module).strip("\"'`<>"), name, alias, *lines)]


def _use_paths(node: "Node", prefix: list[str]) -> Iterator[tuple[list[str], str]]:
    """Yield each path in Rust's nested `use`, with its alias."""
    if node.type in ("use_list", "scoped_use_list"):
        if path := node.child_by_field_name("path"):
            prefix = [*prefix, *text_of(path).split("::")]
        for child in (node.child_by_field_name("list") or node).named_children:
            yield from _use_paths(child, prefix)
    elif not node.type.endswith("comment"):
        written, _, alias = text_of(node).partition(" as ")
        parts = [*prefix, *written.split("::")]
        if prefix and written == "self":  # `use a::{self}` imports `a`.
            parts.pop()
        yield parts, alias


@frozen(slots=False)
class Layout:
    """What it takes to resolve imports: the paths of a project's source files, and the text of its manifests.

    `scripts` has the language of each file whose name does not show it.
    """

    paths: frozenset[str]
    manifests: dict[str, str]
    scripts: dict[str, Language | None] = field(factory=dict)
    _resolved: dict[tuple[str, str, str], list[str]] = field(factory=dict, init=False, eq=False)

    def resolve(self, importer: str, imported: Import) -> list[str]:
        """Return the files that an import in the file `importer` leads to.

        That is one file as a rule, all the files of a package in Go and Java, and none for another project's module.
        """
        key = importer, imported.module, imported.name
        if key not in self._resolved:
            language = language_of(importer) or self.scripts.get(importer)
            if not language:
                return []
            self._resolved[key] = _RESOLVERS.get(language.family, _by_path)(self, importer, imported)
        return list(self._resolved[key])

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        return _grouped(self.paths, posixpath.basename)

    @cached_property
    def by_folder(self) -> dict[str, list[str]]:
        return _grouped(self.paths, posixpath.dirname)

    @cached_property
    def python_roots(self) -> list[str]:
        """The folders that hold the project's top packages."""
        packages = {posixpath.dirname(path) for path in self._by_name.get("__init__.py", ())}
        above = {posixpath.dirname(package) for package in packages} - packages
        return sorted({"", "src", *above}, key=len)

    def first_of(self, candidates: Iterable[str]) -> list[str]:
        """Return the first of these paths that exists, in a list, or an empty list."""
        return [path for path in map(posixpath.normpath, candidates) if path in self.paths][:1]

    def ending_in(self, ending: str, importer: str) -> list[str]:
        """Return the files whose path has that ending, the nearest to `importer` first."""
        named = self._by_name.get(posixpath.basename(ending), ())
        found = [path for path in named if f"/{path}".endswith(f"/{ending}")]
        return sorted(found, key=lambda path: (-len(posixpath.commonpath([path, importer])), len(path)))

    def packages(self, manifest: str, name: str) -> Iterator[tuple[str, str]]:
        """Yield the folder of each such manifest, and the package's name, which the pattern `name` finds in it."""
        for path, text in self.manifests.items():
            if posixpath.basename(path) == manifest and (found := re.search(name, text, re.MULTILINE)):
                yield posixpath.dirname(path), found[1]


def _grouped(paths: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for path in sorted(paths):
        groups.setdefault(key(path), []).append(path)
    return groups


def _by_path(layout: Layout, importer: str, imported: Import) -> list[str]:
    """Resolve an import in a language that has no resolver of its own.

    The module is taken for a path, which may lack its suffix, or have dots, `::` or backslashes for its slashes. It is
    looked for beside the importer, and then anywhere in the project.
    """
    language = language_of(importer)
    assert language
    stems = [imported.module, re.sub(r"\.|::|\\", "/", imported.module)]
    paths = [stem + suffix for stem in stems for suffix in ("", *language.suffixes)]
    beside = layout.first_of(posixpath.join(posixpath.dirname(importer), path) for path in paths)
    return beside or [found for path in paths for found in layout.ending_in(path, importer)][:1]


def _python(layout: Layout, importer: str, imported: Import) -> list[str]:
    dotted = imported.module.lstrip(".")
    dots = len(imported.module) - len(dotted)
    parts = dotted.split(".") if dotted else []
    # In `from a import b`, `b` may be a module itself.
    stems = ["/".join([*parts, imported.name])] if imported.name else []
    stems.append("/".join(parts))
    endings = []
    for stem in stems:
        endings += [f"{stem}.py", f"{stem}/__init__.py"] if stem else ["__init__.py"]
    if dots:
        folder = posixpath.join(posixpath.dirname(importer), *[".."] * (dots - 1))
        return layout.first_of(posixpath.join(folder, ending) for ending in endings)
    for ending in endings:
        for path in layout.ending_in(ending, importer):
            root = path.removesuffix(ending)
            # A file that is named like a standard module hides it only from the files around it.
            is_in_reach = parts[0] not in sys.stdlib_module_names or importer.startswith(root)
            is_inside_a_package = f"{root}__init__.py" in layout.paths
            if is_in_reach and not is_inside_a_package:
                return [path]
    return []


def _script(layout: Layout, importer: str, imported: Import) -> list[str]:
    module = imported.module
    if module.startswith("."):
        return _script_at(layout, posixpath.join(posixpath.dirname(importer), module))
    for folder, name in layout.packages("package.json", r'"name"\s*:\s*"([^"]+)"'):
        if f"{module}/".startswith(f"{name}/"):
            return _script_at(layout, posixpath.join(folder, module[len(name) + 1 :]))
    if module.startswith(("@/", "~/")):  # The usual aliases for the folder of the source.
        for above in PurePosixPath(importer).parents:
            found = _script_at(layout, f"{above}/src/{module[2:]}") or _script_at(layout, f"{above}/{module[2:]}")
            if found:
                return found
    return []


def _script_at(layout: Layout, place: str) -> list[str]:
    """Return the file that Node or TypeScript would load for a path, which may lack its suffix or be a folder."""
    place = posixpath.normpath(place)
    stems = [place]
    for entry in [*_entry_points(layout, place), ".", "src"]:
        stems += [f"{place}/{entry}", f"{place}/{entry}/index"]
    # TypeScript is imported by the name of the JavaScript that it compiles to.
    bare = [re.sub(r"\.[cm]?jsx?$", "", stem) for stem in stems]
    return layout.first_of([place, *(stem + suffix for stem in bare for suffix in _SCRIPT_SUFFIXES)])


def _entry_points(layout: Layout, folder: str) -> list[str]:
    """Return the files that a folder's `package.json` exports, each followed by its likely source."""
    entries = []
    with suppress(ValueError, AttributeError, TypeError):
        manifest = json.loads(layout.manifests.get(posixpath.normpath(f"{folder}/package.json"), "{}"))
        exported = json.dumps([manifest.get(key) for key in ("main", "module", "exports")])
        for path in re.findall(r'"([^"]+)"(?!:)', exported):  # The strings at any depth that are not keys.
            if ".d." not in path:
                entries += [path, _BUILT_FOLDER.sub("src/", path)]
    return entries


def _c(layout: Layout, importer: str, imported: Import) -> list[str]:
    beside = layout.first_of([posixpath.join(posixpath.dirname(importer), imported.module)])
    return beside or layout.ending_in(imported.module, importer)[:1]


def _go(layout: Layout, importer: str, imported: Import) -> list[str]:
    for folder, name in layout.packages("go.mod", r"^module\s+(\S+)"):
        if f"{imported.module}/".startswith(f"{name}/"):
            package = posixpath.join(folder, imported.module[len(name) + 1 :]).rstrip("/")
            files = layout.by_folder.get(package, [])
            if found := [path for path in files if path.endswith(".go") and not path.endswith("_test.go")]:
                return found
    return []


def _rust(layout: Layout, importer: str, imported: Import) -> list[str]:
    """Return the file of the longest start of the path that is a module."""
    parts = [part for part in [*imported.module.split("::"), imported.name] if part not in ("", EVERYTHING)]
    crates = {name.replace("-", "_"): folder for folder, name in layout.packages("Cargo.toml", r'^name\s*=\s*"(.+?)"')}
    found: list[str] = []
    folder = rust_submodule_folder(importer)
    for part in parts:
        if part == "crate":
            roots = (f"{above}/{root}.rs" for above in PurePosixPath(importer).parents for root in ("lib", "main"))
            file = layout.first_of(roots) or [importer]
        elif part == "self":
            file = [importer]
        elif part == "super":
            above = posixpath.dirname(folder) or "."
            file = layout.first_of(above + ending for ending in (".rs", "/mod.rs", "/lib.rs", "/main.rs"))
        else:
            file = layout.first_of(posixpath.join(folder, part + ending) for ending in (".rs", "/mod.rs"))
            if not file and not found and part in crates:
                file = layout.first_of([posixpath.join(crates[part], "src/lib.rs")])
        if not file:
            break
        found, folder = file, rust_submodule_folder(file[0])
    return found


def rust_submodule_folder(file: str) -> str:
    """Return the folder that has the files of a Rust module's submodules."""
    path = PurePosixPath(file)
    if path.stem in ("lib", "main", "mod") or path.parent.name in ("tests", "examples", "benches", "bin"):
        return posixpath.dirname(file)
    return file.removesuffix(".rs")


def _java(layout: Layout, importer: str, imported: Import) -> list[str]:
    parts = [*imported.module.split("."), imported.name]
    for length in range(len(parts), 1, -1):  # What follows a class is one of its members.
        if found := layout.ending_in("/".join(parts[:length]) + ".java", importer):
            return found[:1]
    if imported.name != EVERYTHING:
        return []
    package = "/" + "/".join(parts[:-1])
    return [path for folder, paths in layout.by_folder.items() if f"/{folder}".endswith(package) for path in paths]


_RESOLVERS = {"python": _python, "js": _script, "c": _c, "go": _go, "rust": _rust, "java": _java}
