"""Rename or move definitions picked at random, with no model, and see whether the project's own check still passes.

tools/uv run python -m tools.benchmarks.refactoring rename|move FOLDER CHECK [COUNT [SEED]]

The jobs run the tests and take back what breaks them. This measures the plans before that net. It edits the folder and
restores it, so give it a copy.
"""

import os
import posixpath
import random
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wisp.base.errors import WispError
from wisp.workspace.code_map import CodeMap, Symbol
from wisp.workspace.files import is_aside, is_test, project_files
from wisp.workspace.names.uses import Names
from wisp.workspace.refactoring.move_plan import moved
from wisp.workspace.refactoring.rename_plan import renamed, require_a_free_name
from wisp.workspace.text_file import indent_of


def candidates(code: CodeMap, mode: str) -> list[Symbol]:
    """Return the functions and types outside the tests. Only those at the top of a file can move.

    A Java class is left out, since its file is renamed with it and this tool only rewrites files.
    """
    return [
        one
        for one in code.symbols()
        if one.file.language and not is_test(one.file.path) and not is_aside(one.file.path)
        if one.definition.kind in ("function", "type") and one.definition.name.isidentifier()
        if mode == "rename" or not indent_of(one.heading)
        if not one.file.path.endswith(f"/{one.definition.name}.java")
    ]


def plan(mode: str, symbol: Symbol, names: Names, chance: random.Random) -> dict[str, str] | None:
    """Return the new texts, or None where wisp would say that it is unsure."""
    found = names.references(symbol)
    if mode == "rename":
        new = f"{symbol.definition.name}Renamed"
        require_a_free_name(names, found, new)
        return None if found.unsure else renamed(found, new, found.sure)
    folder, suffix = posixpath.dirname(symbol.file.path), Path(symbol.file.path).suffix
    beside = [path for path in names.code.layout.by_folder[folder] if path.endswith(suffix) and not is_test(path)]
    choices = [path for path in beside if path != symbol.file.path] + [posixpath.join(folder, f"fresh{suffix}")]
    return moved(names, found, chance.choice(choices)).texts


@contextmanager
def written(top: Path, texts: dict[str, str]) -> Iterator[None]:
    before = {path: (top / path).read_bytes() for path in texts if (top / path).exists()}
    try:
        for path, text in texts.items():
            (top / path).write_text(text, "utf-8", "surrogateescape")
        yield
    finally:
        for path in texts:
            if path in before:
                (top / path).write_bytes(before[path])
            else:
                (top / path).unlink()


def failure_of(check: str, top: Path) -> str:
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    ran = subprocess.run(check, shell=True, cwd=top, env=environment, capture_output=True, text=True)
    return f"{ran.stdout}{ran.stderr}"[-400:] or "it failed" if ran.returncode else ""


def main(mode: str, folder: str, check: str, count: str = "20", seed: str = "1") -> None:
    top, chance = Path(folder).resolve(), random.Random(int(seed))
    if failure := failure_of(check, top):
        raise SystemExit(f"the check fails before any change: {failure}")
    code = CodeMap.of(top, project_files(top))
    symbols = candidates(code, mode)
    tally = Counter[str]()
    plans = {}
    with Names(code) as names:
        for symbol in chance.sample(symbols, min(int(count), len(symbols))):
            try:
                plans[symbol] = plan(mode, symbol, names, chance)
            except WispError as refusal:
                tally["refused"] += 1
                print(f"refused: {refusal}")
    for symbol, texts in plans.items():
        if texts is None:
            tally["unsure"] += 1
            continue
        with written(top, texts):
            failure = failure_of(check, top)
        tally["broke" if failure else "passed"] += 1
        if failure:
            print(f"broke: {symbol.definition.full_name} at {symbol.place}, in {', '.join(texts)}\n{failure}")
    print(f"{top.name}, {mode}: {dict(tally)}")


if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[1] not in ("rename", "move"):
        raise SystemExit(__doc__)
    main(*sys.argv[1:])
