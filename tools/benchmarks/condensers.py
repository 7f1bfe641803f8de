"""How each condenser's CPU time grows from 0.8 MiB of input to 8 MiB, and whether it stalls others.

tools/uv run python -m tools.benchmarks.condensers
"""

import gc
import json
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import trio

from actors import spawn
from tools.benchmarks.cpu_time import least_cpu_times
from wisp.audit.recorder import AuditLog, Recorder
from wisp.base.errors import WispError
from wisp.base.tasks import alongside
from wisp.condense.capture import CapturedInput
from wisp.condense.condenser import Call, Comparing
from wisp.condense.condenser_table import condenser_for
from wisp.condense.input import Input
from wisp.condense.pipeline import report_on
from wisp.config.settings import Settings

Shape = Callable[[int], str]
SIZE = 8 << 20


def repeated(part: Callable[[int], str], before: str = "", after: str = "") -> Shape:
    def of_size(size: int) -> str:
        parts: list[str] = []
        room = size - len(before) - len(after)
        while (room := room - len(piece := part(len(parts)))) >= 0:
            parts.append(piece)
        return before + "".join(parts) + after

    return of_size


def advisory(number: int) -> str:
    return json.dumps({"name": f"p{number}", "version": "1", "vulns": [{"id": f"A-{number}", "fix_versions": []}]})


def nested(size: int) -> str:
    return "[" * (size // 2) + "]" * (size // 2)


ONE_LINE = repeated(lambda n: f"error in item {n} ")
LOG = repeated(lambda n: f"2026-01-02 03:04:{n % 60:02} INFO worker {n % 7} took job {n} from ann{n % 9}@corp.io\n")
BUILD = repeated(lambda n: f"cc -c f{n}.c\nf{n}.c:3:1: error: expected ';'\n    3 | int x\n      |      ^\n")
DIFF = repeated(lambda n: f"--- a/f{n}.py\n+++ b/f{n}.py\n@@ -1,2 +1,2 @@\n import os\n-size = 1\n+size = {n}\n")
TESTS = repeated(lambda n: f"t.py::test_{n} {'PASSED' if n % 50 else 'FAILED'}\n")

CASES: dict[str, dict[str, Shape]] = {
    "triage": {"usual": BUILD, "one line": ONE_LINE},
    "summarise-diff": {"usual": DIFF, "one line": repeated(lambda n: f"x{n} ", "--- a\n+++ b\n@@ -0,0 +1 @@\n+")},
    "scan": {"usual": LOG, "one line": ONE_LINE},
    "redact": {"usual": LOG, "one line": ONE_LINE},
    "condense-log": {"usual": LOG, "one line": ONE_LINE},
    "json-shape": {"one line": repeated(lambda n: f'{{"id": {n}, "tags": ["a"]}},', "[", "0]"), "nested": nested},
    "dependency-audit": {"one line": repeated(lambda n: advisory(n) + ",", "[", advisory(0) + "]"), "nested": nested},
    "flaky-tests": {"usual": TESTS, "one line": ONE_LINE},
    "hot-paths": {
        "usual": repeated(lambda n: f"main;f{n % 97};g{n} 3\n"),
        "nested": repeated("f{};".format, "", "g 1"),
    },
}


async def condense(name: str, data: bytes, serving: bool = False) -> None:
    """A refusal is as good an answer as a report."""
    condenser = condenser_for(name)
    captures = [CapturedInput(Input.of(data)) for _ in range(2 if isinstance(condenser.run, Comparing) else 1)]
    async with spawn(AuditLog(None)) as log:
        call = Call(Recorder(log, "benchmark"), Settings(), None, serving=serving)
        with suppress(WispError):
            await report_on(captures, condenser, condenser.arguments(), call)


async def longest_stall(data: bytes) -> float:
    """The latest that a task which wakes every millisecond was woken, while a log was condensed beside it."""
    gaps = [0.0]

    async def tick() -> None:
        while True:
            before = time.perf_counter()
            await trio.sleep(0.001)
            gaps.append(time.perf_counter() - before)

    async with alongside(tick):
        await condense("condense-log", data, serving=True)
    return max(gaps)


def main() -> None:
    gc.disable()  # As in the server's child process.
    for name, shapes in CASES.items():
        limit = SIZE
        for title, shape in shapes.items():
            works = (partial(trio.run, condense, name, shape(size).encode()) for size in (limit // 10, limit))
            tenth, whole = least_cpu_times(*works, rounds=2)
            print(f"{name:17} {title:9} {limit >> 20:2} MiB in {whole:5.2f} s, {whole / tenth:4.1f} times a tenth")
    stall = trio.run(longest_stall, LOG(SIZE).encode())
    print(f"longest stall beside an 8 MiB log: {stall * 1000:.0f} ms")


if __name__ == "__main__":
    main()
