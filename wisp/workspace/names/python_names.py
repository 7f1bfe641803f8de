"""Work out what a name means in Python, with jedi where the map is not enough. No code of the project is run."""

import re
from pathlib import Path

from wisp.workspace.code_map import SourceFile, Symbol
from wisp.workspace.definitions import Definition
from wisp.workspace.languages import text_of
from wisp.workspace.names.inference import Inference, Target
from wisp.workspace.names.lookup import Lookup, Meaning
from wisp.workspace.names.occurrences import Occurrence


class PythonNames:
    """Resolves Python names. It starts jedi's process when that is first needed, and `close` ends it."""

    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self._inference: Inference | None = None

    def close(self) -> None:
        if self._inference:
            self._inference.close()

    def meaning(self, here: Occurrence) -> Meaning:
        """Return the definitions that a name in code means."""
        file = here.parsed.file
        if re.fullmatch(r"\s*(?:async def|def|class) +", here.before):  # jedi would go on to the method it overrides.
            return [here.parsed.symbol_at(here.name, here.line) or here.parsed.variable(here.name, here.line, "")]
        if found := self._without_inference(here):
            return found
        targets = self._goto(file.path, here.parsed.source.decode(), here.line, len(here.before))
        if targets:
            return list(filter(None, map(self._symbol, targets)))
        if here.is_key:
            return self._keyword(here)
        if self._is_foreign(here):
            return []
        return self._by_imports(here)

    def _without_inference(self, here: Occurrence) -> Meaning:
        """Resolve the usual case: a bare name that its file binds only once, at the top or by an import."""
        if here.dot or here.is_key:
            return None
        file, name = here.parsed.file, re.escape(here.name)
        bound = sum(one.name == here.name for one in file.definitions)
        bound += sum(here.name in (one.name, one.alias) for one in file.imports)
        is_a_variable = any(
            other.setting == "code" and not other.dot and not (other.is_called or other.is_imported)
            for other in here.parsed.occurrences(here.name)
        )
        if bound != 1 or is_a_variable or re.search(rf"\bas\s+{name}\b|\b{name}\s+as\b", file.text):
            return None
        return self._lookup.in_file(file, here.name)

    def _by_imports(self, here: Occurrence) -> Meaning:
        """Resolve a name by the imports alone. jedi fails in a module that is named like a built-in one."""
        file = here.parsed.file
        if not here.receiver:
            return self._lookup.in_file(file, here.name)
        first, dot, rest = text_of(here.receiver).partition(".")
        for imported in file.imports:
            if imported.bound == first and re.fullmatch(r"[\w.]*", rest):
                start = imported.module if imported.alias or imported.name else first
                if imported.name:
                    start += imported.name if start.endswith(".") else f".{imported.name}"
                return self._lookup.at_dotted_path(file, start + dot + rest, here.name) or None
        return None

    def _keyword(self, here: Occurrence) -> Meaning:
        """Resolve a keyword that is no parameter of what is called. It may be a field, as in a dataclass."""
        call = here.inside("call")
        callee = call.child_by_field_name("function") if call else None
        if callee and callee.type == "attribute":
            callee = callee.named_children[-1]
        if not callee or callee.type != "identifier":
            return None
        called = self.meaning(here.parsed.at(callee))
        if not called:
            return called
        return [member for one in called for member in self._lookup.members(one, here.name)] or None

    def overrides_foreign(self, member: Symbol) -> bool:
        """Tell whether a base class from the standard library has this member too."""
        owner = next(iter(self._lookup.owner_of(member)), None)
        if not owner or not owner.definition.bases:
            return False
        file = owner.file
        for base in re.findall(r"[(,]\s*([\w.]+)", owner.heading):
            # jedi is asked about `Base.member`, written at the end of a copy of the file.
            probe = f"{file.text}\n{base}.{member.definition.name}"
            found = self._goto(f"{file.path}.probe.py", probe, probe.count("\n") + 1, len(base) + 1)
            if any(name.path and not Path(name.path).is_relative_to(self._lookup.code.top) for name in found):
                return True
        return False

    def _goto(self, path: str, text: str, line: int, column: int) -> list[Target]:
        code = self._lookup.code
        if not self._inference:
            roots = [code.top / root for root in code.layout.python_roots]
            self._inference = Inference(code.top, roots, code.cache_folder and code.cache_folder / "jedi")
        return self._inference.goto(code.top / path, text, line, column + 1)

    def _file_of(self, name: Target) -> SourceFile | None:
        code = self._lookup.code
        if Path(name.path).is_relative_to(code.top):
            return code.files.get(Path(name.path).relative_to(code.top).as_posix())
        return None

    def _symbol(self, name: Target) -> Symbol | None:
        """Turn one of jedi's answers into a symbol, or into None if it is a module or is outside the project."""
        file = self._file_of(name)
        if not file or name.kind in ("module", "namespace") or not name.line:
            return None
        parsed = self._lookup.parsed(file)
        is_attribute = file.lines[name.line - 1][: name.column].endswith(".")
        on_the_map = parsed.symbol_at(name.name, name.line)
        if on_the_map and name.kind != "param" and not is_attribute:
            return on_the_map
        around = [one for one in file.definitions if one.holds(name.line) and one.kind != "value"]
        if is_attribute:
            return self._attribute(name, file, around)
        if around and _is_global(name.name, Symbol(file, around[-1])):
            around = []
        owner = around[-1].full_name if around else ""
        if name.kind == "param" and not around:
            owner = "lambda"
        return parsed.variable(name.name, name.line, owner)

    def _attribute(self, name: Target, file: SourceFile, around: list[Definition]) -> Symbol | None:
        """Return the member that an assignment such as `self.total = 0` sets. To jedi, each is a definition."""
        parsed = self._lookup.parsed(file)
        receiver = re.search(r"([\w.]*)\.$", file.lines[name.line - 1][: name.column])
        types = [one for one in around if one.kind == "type"]
        if types and receiver and receiver[1] in ("self", "cls"):
            inherited = self._lookup.members(Symbol(file, types[-1]), name.name)
            if inherited:
                return inherited[0]
            return parsed.variable(name.name, name.line, types[-1].name, is_member=True)
        return parsed.variable(name.name, name.line, "", is_member=True)

    def _is_foreign(self, here: Occurrence) -> bool:
        """Tell whether the name, or the first of its chain, is imported from a package that is not here."""
        chain = text_of(here.receiver) if here.receiver else here.name
        if not re.fullmatch(r"[\w.]+", chain):
            return False
        file = here.parsed.file
        imports = [one for one in file.imports if chain.partition(".")[0] in (one.bound, one.name)]
        return bool(imports) and all(
            not one.module.startswith(".") and not self._lookup.files_of(file, one) for one in imports
        )


def _is_global(name: str, function: Symbol) -> bool:
    return any(re.match(rf"\s*global\b.*\b{re.escape(name)}\b", line) for line in function.lines)
