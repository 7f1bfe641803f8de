"""Running a query within bounds of time, memory and disk, with no way to change a file or to read another.

All of it blocks. The bounds on memory and disk are the process's own, so it belongs in a child process.
"""

import json
import math
import os
import resource
import sqlite3
import statistics
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, TypeVarTuple

from attrs import define, field, frozen

from wisp.base.text import counted, human_size
from wisp.workspace.tables import sqlite_file
from wisp.workspace.tables.schema import CELL, BadQuery, Database, Table, literal, quoted

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

QUERY_SECONDS = 60
MOST_PAIRS = 200_000_000
MOST_MEMORY = 512 << 20
MOST_RESULT = 32 << 20
LEAST_TEMPORARY = 256 << 20
_TEMPORARY_PER_BYTE = 8
# What the engines do not count against their own limit, such as one huge value, still ends here.
_PROCESS_MEMORY = 1536 << 20
_MOST_THREADS = 4
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


class OverLimit(BadQuery):
    """The query needed more time, memory or disk than it may have."""


@frozen
class Rows:
    """A result as text, with `None` for NULL. `left_out` counts the rows beyond these."""

    columns: tuple[str, ...]
    rows: tuple[tuple[str | None, ...], ...]
    left_out: int = 0

    @property
    def is_empty(self) -> bool:
        return all(cell is None for row in self.rows for cell in row)


def confined(scratch: str, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Call `function` as this process's one task, with bounded memory and its temporary files in `scratch`.

    macOS does not enforce the bound, and there the engines' own limits serve.
    """
    tempfile.tempdir = scratch
    with _limited(resource.RLIMIT_DATA, _PROCESS_MEMORY):
        return function(*arguments)


@contextmanager
def _limited(kind: int, most: int) -> Iterator[None]:
    soft, hard = resource.getrlimit(kind)
    resource.setrlimit(kind, (most if soft == resource.RLIM_INFINITY else min(most, soft), hard))
    try:
        yield
    finally:
        resource.setrlimit(kind, (soft, hard))


def too_much_memory() -> str:
    return f"needs over {human_size(MOST_MEMORY)} of memory"


def connect_duckdb(scratch: Path) -> "DuckDBPyConnection":
    """Start a DuckDB that downloads nothing, and spills into `scratch`."""
    import duckdb

    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "enable_external_file_cache": False,
        "memory_limit": f"{MOST_MEMORY}B",
        "threads": min(os.cpu_count() or 1, _MOST_THREADS),
        "temp_directory": str(scratch / "spill"),
    }
    connection = duckdb.connect(config=settings)
    connection.execute("SET enable_progress_bar = false")  # It would write to the pipe that carries the result.
    return connection


def cells_of(table: Table) -> str:
    """Give SQL for a table's stored cells, `c0` and on, after the number of each `row`."""
    cells = [f"c{at}" for at in range(len(table.columns))]
    for at, column in enumerate(table.columns):
        if not (column.is_numeric and column.value == CELL):
            cells[at] = f"nullif(trim(c{at}), '') AS c{at}"
    scan = f"read_parquet({literal(table.store)}, file_row_number = true, hive_partitioning = false)"
    kept = f" WHERE file_row_number NOT IN ({', '.join(map(str, table.left_out))})" if table.left_out else ""
    return f"(SELECT file_row_number AS row, {', '.join(cells)} FROM {scan}{kept})"


@define
class Engine:
    """Runs queries on `database`. `temporary` is how many bytes of files one may write as it sorts."""

    database: Database
    connection: "sqlite3.Connection | DuckDBPyConnection"
    temporary: int

    def run(self, sql: str, most_rows: int, seconds: float = QUERY_SECONDS) -> Rows:
        """Run one `SELECT` in SQLite's dialect, or raise `BadQuery`."""
        try:
            if isinstance(self.connection, sqlite3.Connection):
                return self._run_on_sqlite(self.connection, sql, most_rows, seconds)
            from wisp.workspace.tables.dialect import for_duckdb

            return self._run_on_duckdb(self.connection, *for_duckdb(sql, self.database), most_rows, seconds)
        except MemoryError:
            raise self._over("memory", seconds) from None

    def look_up(self, sql: str, most_rows: int, seconds: float) -> Rows:
        """Run a query of wisp's own that both engines take as it is. Translating one takes longer than running it."""
        if isinstance(self.connection, sqlite3.Connection):
            return self._run_on_sqlite(self.connection, sql, most_rows, seconds)
        return self._run_on_duckdb(self.connection, sql, [], most_rows, seconds)

    def _run_on_sqlite(self, connection: sqlite3.Connection, sql: str, most_rows: int, seconds: float) -> Rows:
        sqlite_file.stop_after(connection, seconds)
        try:
            with closing(connection.execute(sql)) as cursor:
                rows = _fetch(cursor, most_rows)
                columns = tuple(column[0] for column in cursor.description or ())
                has_more = cursor.fetchone() is not None
            if not has_more:
                return Rows(columns, rows)
            [(count,)] = connection.execute(f"SELECT count(*) FROM ({sql.rstrip().rstrip(';')}\n)")
            return Rows(columns, rows, count - len(rows))
        except (sqlite3.Error, ValueError) as error:
            limits = {"interrupted": "time", "too big": "memory", "disk I/O": "disk", "disk is full": "disk"}
            if limit := next((limit for words, limit in limits.items() if words in str(error)), None):
                raise self._over(limit, seconds) from None
            raise BadQuery("only a SELECT is allowed" if "authoriz" in str(error) else str(error)) from None

    def _run_on_duckdb(
        self, connection: "DuckDBPyConnection", query: str, names: list[str], most_rows: int, seconds: float
    ) -> Rows:
        import duckdb

        try:
            connection.execute(f"SET max_execution_time = {int(seconds * 1000)}")
            [(_, plan)] = connection.execute(f"EXPLAIN (FORMAT json) {query}").fetchall()
            if max(map(_most_pairs, json.loads(plan))) > MOST_PAIRS:
                raise self._over("pairs", seconds)
            cursor = connection.execute(f"SELECT * FROM ({query}) LIMIT {most_rows + 1}")
            found = [column[0] for column in cursor.description]
            columns = tuple(names if len(names) == len(found) else found)
            rows = _fetch(cursor, most_rows)
            if cursor.fetchone() is None:
                return Rows(columns, rows)
            [(count,)] = connection.execute(f"SELECT count(*) FROM ({query})").fetchall()
            return Rows(columns, rows, count - len(rows))
        except duckdb.OutOfMemoryException as error:
            raise self._over("disk" if "max_temp_directory_size" in str(error) else "memory", seconds) from None
        except duckdb.InterruptException:
            raise self._over("time", seconds) from None
        except duckdb.Error as error:
            if "bad_alloc" in str(error):
                raise self._over("memory", seconds) from None
            problem = str(error).partition("\n")[0].partition("Error: ")[2]
            if "No function matches" in problem and "VARCHAR" in problem:
                problem = "it computes with a column that holds text"
            raise BadQuery(problem) from None

    def _over(self, limit: str, seconds: float) -> OverLimit:
        what = {
            "time": f"ran for {seconds:.0f} s",
            "pairs": f"pairs every row with every other, over {MOST_PAIRS:,} in all",
            "memory": too_much_memory(),
            "disk": f"needs over {human_size(self.temporary)} of temporary files",
        }
        return OverLimit(f"the query {what[limit]}, and was stopped; ask for fewer rows or columns, or join on a key")


@contextmanager
def open_engine(database: Database) -> Iterator[Engine]:
    files = [database.sqlite] if database.sqlite else [table.store for table in database.tables]
    temporary = max(LEAST_TEMPORARY, _TEMPORARY_PER_BYTE * sum(Path(file).stat().st_size for file in files))
    if database.sqlite:
        # SQLite's sorter has no bound of its own.
        with _limited(resource.RLIMIT_FSIZE, temporary), closing(_guarded_sqlite(database)) as connection:
            yield Engine(database, connection, temporary)
    else:
        with tempfile.TemporaryDirectory() as scratch, closing(connect_duckdb(Path(scratch))) as duck:
            _guard_duckdb(duck, database, temporary)
            yield Engine(database, duck, temporary)


def _guarded_sqlite(database: Database) -> sqlite3.Connection:
    def authorise(action: int, subject: str | None, *_: object) -> int:
        # A full-text index asks this pragma whether the file has changed.
        is_reading = action in _READING or (action, subject) == (sqlite3.SQLITE_PRAGMA, "data_version")
        return sqlite3.SQLITE_OK if is_reading else sqlite3.SQLITE_DENY

    connection = sqlite_file.connect(Path(str(database.sqlite)))
    connection.execute(f"pragma hard_heap_limit = {MOST_MEMORY}")
    for table in database.tables:  # A virtual table declares itself on first use, which looks like a change.
        connection.execute(f"select * from {quoted(table.name)} limit 0")
    connection.create_function("regexp", 2, _matches, deterministic=True)
    connection.create_aggregate("median", 1, _Median)
    connection.set_authorizer(authorise)
    return connection


def _matches(pattern: str, value: object) -> bool | None:
    import regex

    return None if value is None else regex.search(pattern, str(value), timeout=1) is not None


@define
class _Median:
    """The aggregate `median`, which DuckDB has and most builds of SQLite lack."""

    values: list[float] = field(factory=list)

    def step(self, value: float | None) -> None:
        if value is not None:
            self.values.append(float(value))

    def finalize(self) -> Any:
        return statistics.median(self.values) if self.values else None


def _guard_duckdb(connection: "DuckDBPyConnection", database: Database, temporary: int) -> None:
    from wisp.workspace.tables.dialect import FUNCTIONS, NUMBERED

    connection.execute(FUNCTIONS)
    connection.execute(f"CREATE SCHEMA {NUMBERED}")
    for table in database.tables:
        values = []
        for at, column in enumerate(table.columns):
            collation = " COLLATE NOCASE" if column.kind == "text" else ""
            values.append(f"({column.value.replace(CELL, f'c{at}')}){collation} AS {quoted(column.name)}")
        name, selected, cells = quoted(table.name), ", ".join(values), cells_of(table)
        connection.execute(f"CREATE VIEW {name} AS SELECT {selected} FROM {cells}")
        position = "row_number() OVER (ORDER BY row)" if table.left_out else "row + 1"
        connection.execute(f"CREATE VIEW {NUMBERED}.{name} AS SELECT {selected}, {position} AS rowid FROM {cells}")
    stores = ", ".join(literal(table.store) for table in database.tables)
    connection.execute(
        f"SET integer_division = true; SET scalar_subquery_error_on_multiple_rows = false; SET TimeZone = 'UTC';"
        f"SET max_temp_directory_size = '{temporary}B'; SET allowed_paths = [{stores}];"
        "SET allowed_configs = ['max_execution_time']; SET enable_external_access = false;"
        "SET lock_configuration = true"
    )


def _most_pairs(step: dict[str, Any]) -> int:
    """Estimate the rows of the largest cross join in DuckDB's plan, which would use up the whole time limit."""
    own = _rows_of(step) if _is_cross_join(step) else 0
    return max([own, *map(_most_pairs, step["children"])])


def _rows_of(step: dict[str, Any]) -> int:
    if _is_cross_join(step):
        return math.prod(map(_rows_of, step["children"]))
    if step["name"] == "UNGROUPED_AGGREGATE":
        return 1
    return int(step["extra_info"].get("Estimated Cardinality", 0)) or max(map(_rows_of, step["children"]), default=1)


def _is_cross_join(step: dict[str, Any]) -> bool:
    return bool(step["name"] == "CROSS_PRODUCT")


def _fetch(cursor: Any, most_rows: int) -> tuple[tuple[str | None, ...], ...]:
    rows: list[tuple[str | None, ...]] = []
    size = 0
    while len(rows) < most_rows and (row := cursor.fetchone()) is not None:
        rows.append(cells := tuple(map(_as_text, row)))
        size += sum(len(cell or "") for cell in cells)
        if size > MOST_RESULT:
            raise OverLimit(f"the result is over {human_size(MOST_RESULT)}; ask for fewer rows or columns")
    return tuple(rows)


def _as_text(value: object) -> str | None:
    match value:
        case None:
            return None
        case bool():
            return str(int(value))
        case Decimal():
            whole, _, fraction = f"{value:f}".partition(".")
            return f"{whole}.{fraction.rstrip('0')}".rstrip(".")
        case float():
            return f"{value:.15g}"  # The digits beyond are noise, as in 0.1 + 0.2.
        case bytes():
            return f"({counted(len(value), 'byte')})"
    return str(value)
