"""A large CSV file loaded and answered, and then asked again, against DuckDB alone. No model takes part.

tools/uv run python -m tools.benchmarks.tables [MEGABYTES ...]
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
import trio

from wisp.tools.query import TableWorker
from wisp.workspace.tables.schema import Source

QUESTION = "What did lamps bring in, by region?"
QUERY = "SELECT region, SUM(price * quantity) FROM big WHERE product = 'lamp' GROUP BY region"
ROWS_A_MEGABYTE = 18_700
ORDERS = """
SELECT i AS id, DATE '2024-01-01' + (hash(i) % 365)::INT AS date, 'customer ' || hash(i + 1) % 50000 AS customer,
    ['north', 'south', 'east', 'west'][1 + (hash(i + 2) % 4)::INT] AS region,
    ['lamp', 'desk', 'chair'][1 + (hash(i + 3) % 3)::INT] AS product,
    1 + hash(i + 4) % 20 AS quantity, (hash(i + 5) % 100000 / 100)::DECIMAL(9, 2) AS price
FROM range({rows}) t(i)
"""
# wisp looks at every row to choose a column's type. By default DuckDB looks at a sample, and may misread a later row.
SAMPLE_SIZES = {"every row": -1, "a sample": 20_480}
ALONE = f"""
import sys, duckdb
duckdb.sql("SET enable_progress_bar = false")
duckdb.sql(f"CREATE TABLE big AS FROM read_csv('big.csv', sample_size = {{sys.argv[1]}})")
duckdb.sql({QUERY!r}).fetchall()
"""


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Give the seconds that `work` took, and the CPU seconds of the processes that it started."""
    started, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    work()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - started, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


async def answer(folder: Path) -> None:
    worker = TableWorker(folder / "cache", hides_secrets=False)
    material = await worker.gather([Source(folder / "big.csv", "big.csv")], QUESTION)
    [attempt] = await worker.try_written(material, [QUERY])
    if not attempt.rows or len(attempt.rows.rows) != 4:
        raise SystemExit(attempt.problem)


def measure(megabytes: int, folder: Path, *, compare: bool) -> None:
    duckdb.sql(f"COPY ({ORDERS.format(rows=megabytes * ROWS_A_MEGABYTE)}) TO '{folder / 'big.csv'}'")
    first, again = (timed(lambda: trio.run(answer, folder)) for _ in range(2))
    memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    print("{} MB: {:.1f} s, {:.1f} s of CPU; again {:.1f} s, {:.1f} s of CPU".format(megabytes, *first, *again))
    print(f"  the largest process so far had {memory} MiB")
    if not compare:
        return
    for rows, size in SAMPLE_SIZES.items():
        seconds, cpu = timed(partial(subprocess.run, [sys.executable, "-c", ALONE, str(size)], cwd=folder, check=True))
        print(f"  DuckDB alone, with types from {rows}: {seconds:.1f} s, {cpu:.1f} s of CPU")
        print(f"    wisp takes {first[0] / seconds:.2f} times as long, and {first[1] / cpu:.2f} times the CPU")


if __name__ == "__main__":
    sizes = [int(size) for size in sys.argv[1:]] or [100]
    for size in sizes:
        with tempfile.TemporaryDirectory() as temporary:
            measure(size, Path(temporary), compare=size == sizes[0])
