"""Running a check to learn which lines each test runs, or to run only the tests that failed.

The command is not changed, so `make test` will do. Its environment makes Python and Node load the tracers in
`resources/tracers/`. They read `request.json` beside them, and write a line of JSON for each test to `trace-PID.jsonl`.
A run in any other language simply leaves no trace.
"""

import json
import re
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import trio
from attrs import evolve, frozen

from actors import cleanup
from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular
from wisp.base.resources import RESOURCES
from wisp.base.wire import Malformed, from_json, parse
from wisp.shell.shell import Cleared
from wisp.tools.checks import run_check
from wisp.tools.tool import CheckRun, ToolContext

_LARGEST_TRACE = 64 << 20
_OWN_PYTHONPATH = re.compile(r"(?<![\w$])PYTHONPATH=")


@frozen
class Trace:
    """The `lines` of each file that one test ran. A test that began after the time for tracing has none.

    In Python, `test` is the runner's name for the test. What ran outside any test has no name and no `outcome`.
    """

    test: str
    outcome: Literal["passed", "failed", "skipped"] | None
    lines: dict[str, frozenset[int]]


@frozen
class Selection:
    """Part of a suite: `only` these Python tests, and none of the JavaScript test files that are `left_out`."""

    only: tuple[str, ...] | None = None
    left_out: tuple[str, ...] = ()


async def run_traced(
    check: Cleared,
    tools: ToolContext,
    selection: Selection,
    *,
    seconds: int,
    tracing_seconds: float = 0,
    test_files: Sequence[str] = (),
) -> tuple[CheckRun, list[Trace]]:
    """Run the `selection` within so many `seconds`. Lines are noted for the first `tracing_seconds` of its tests."""
    place = tools.place
    request = {
        "project": str(place.directory.resolve()),
        "seconds": tracing_seconds,
        "only": selection.only,
        "leftOut": selection.left_out,
        "testFiles": test_files,
    }
    folder = await trio.to_thread.run_sync(_lay_out_tracers, place.confinement.temporary, request)
    try:
        run = await run_check(_with_tracers(check, folder), place, tools.audit, seconds=seconds)
        return run, await trio.to_thread.run_sync(_read_traces, folder)
    finally:
        with cleanup():
            await trio.to_thread.run_sync(lambda: shutil.rmtree(folder, ignore_errors=True))


def _with_tracers(check: Cleared, folder: Path) -> Cleared:
    """Return the check with an environment in which Python and Node load the tracers in `folder`."""
    python_path = shlex.quote(str(folder))
    node_option = shlex.quote(f"--require {json.dumps(str(folder / 'trace.cjs'))}")
    set_up = (
        f'export PYTHONPATH={python_path}"${{PYTHONPATH:+:$PYTHONPATH}}" NODE_OPTIONS={node_option}" $NODE_OPTIONS"; '
    )
    # A command that sets PYTHONPATH itself would lose the tracer.
    line = _OWN_PYTHONPATH.sub(lambda _: f"PYTHONPATH={python_path}:", check.command.line)
    return evolve(check, command=evolve(check.command, line=line, set_up=set_up))


def _lay_out_tracers(temporary: Path, request: dict[str, object]) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="wisp-trace-", dir=temporary))
    for name in ("sitecustomize.py", "trace.cjs"):
        shutil.copyfile(RESOURCES / "tracers" / name, folder / name)
    (folder / "request.json").write_text(json.dumps(request))
    return folder


@frozen
class _Row:
    """One line of a tracer's file."""

    test: str
    outcome: Literal["passed", "failed", "skipped"] | None
    lines: dict[str, tuple[int, ...]]


def _read_traces(folder: Path) -> list[Trace]:
    """Return a trace for each test. Its child processes have rows of their own, which are added to it."""
    traces: dict[str, Trace] = {}
    for row in _read_rows(folder):
        known = traces.get(row.test) or Trace(row.test, None, {})
        added = {path: known.lines.get(path, frozenset()).union(ran) for path, ran in row.lines.items()}
        traces[row.test] = Trace(row.test, row.outcome or known.outcome, known.lines | added)
    return list(traces.values())


def _read_rows(folder: Path) -> list[_Row]:
    """Read the tracers' files. The project's code could have written anything there, so a bad line is skipped."""
    rows = []
    room = _LARGEST_TRACE
    for path in sorted(folder.glob("trace-*.jsonl")):
        with suppress(OSError, WispError), open_regular(path) as file:
            content = file.read(room)
            room -= len(content)
            for line in content.splitlines():
                with suppress(Malformed):
                    rows.append(from_json(parse(line), _Row))
    return rows
