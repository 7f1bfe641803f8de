"""Running a check so as to learn which lines each test runs, or to run only the tests that failed.

The line itself is not changed, so `make test` will do. Its environment has Python and Node load the tracers in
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
from wisp.audit.recorder import Recorder
from wisp.base.errors import WispError
from wisp.base.files import open_regular
from wisp.base.resources import RESOURCES
from wisp.base.wire import Malformed, from_json, parse
from wisp.shell.shell import Cleared
from wisp.tools.checks import run_check
from wisp.tools.tool import CheckRun, Workplace

_LARGEST_TRACE = 64 << 20
_OWN_PYTHONPATH = re.compile(r"(?<![\w$])PYTHONPATH=")


@frozen
class Trace:
    """The `lines` of each file that one test ran. A test that was past the time for tracing has none.

    Python's tests have their runner's names for them. What Python ran outside any test has no name and no `outcome`.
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
    place: Workplace,
    audit: Recorder,
    selection: Selection,
    *,
    seconds: int,
    tracing_seconds: float = 0,
    test_files: Sequence[str] = (),
) -> tuple[CheckRun, list[Trace]]:
    """Run the `selection` within so many `seconds`. Lines are noted for the first `tracing_seconds` of its tests."""
    request = {
        "project": str(place.directory.resolve()),
        "seconds": tracing_seconds,
        "only": selection.only,
        "leftOut": selection.left_out,
        "testFiles": test_files,
    }
    folder = await trio.to_thread.run_sync(_lay_out_tracers, place.confinement.temporary, request)
    try:
        python, node = shlex.quote(str(folder)), shlex.quote(f"--require {json.dumps(str(folder / 'trace.cjs'))}")
        set_up = f'export PYTHONPATH={python}"${{PYTHONPATH:+:$PYTHONPATH}}" NODE_OPTIONS={node}" $NODE_OPTIONS"; '
        line = _OWN_PYTHONPATH.sub(lambda _: f"PYTHONPATH={python}:", check.command.line)
        traced = evolve(check, command=evolve(check.command, line=line, set_up=set_up))
        run = await run_check(traced, place, audit, seconds=seconds)
        return run, await trio.to_thread.run_sync(_read_traces, folder)
    finally:
        with cleanup():
            await trio.to_thread.run_sync(lambda: shutil.rmtree(folder, ignore_errors=True))


def _lay_out_tracers(temporary: Path, request: dict[str, object]) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="wisp-trace-", dir=temporary))
    for name in ("sitecustomize.py", "trace.cjs"):
        shutil.copyfile(RESOURCES / "tracers" / name, folder / name)
    (folder / "request.json").write_text(json.dumps(request))
    return folder


@frozen
class _Row:
    test: str
    outcome: Literal["passed", "failed", "skipped"] | None
    lines: dict[str, tuple[int, ...]]


def _read_traces(folder: Path) -> list[Trace]:
    """One for each test, whose child processes have rows of their own. The project's code could have written any."""
    traces: dict[str, Trace] = {}
    room = _LARGEST_TRACE
    for path in sorted(folder.glob("trace-*.jsonl")):
        with suppress(OSError, WispError), open_regular(path) as file:
            content = file.read(room)
            room -= len(content)
            for line in content.splitlines():
                with suppress(Malformed):
                    row = from_json(parse(line), _Row)
                    known = traces.get(row.test) or Trace(row.test, None, {})
                    added = {name: known.lines.get(name, frozenset()).union(ran) for name, ran in row.lines.items()}
                    traces[row.test] = Trace(row.test, row.outcome or known.outcome, known.lines | added)
    return list(traces.values())
