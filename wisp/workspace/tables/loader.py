"""Loading files as tables, once for each version of a file. All of it blocks, and belongs in a child process."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path, PurePath

import duckdb
from attrs import evolve

from wisp.base.errors import WispError
from wisp.base.filesystem import private_folder
from wisp.base.wire import Malformed, from_json, parse, write_json
from wisp.workspace.tables import sqlite_file
from wisp.workspace.tables.column_types import decimal_mark, read_column
from wisp.workspace.tables.readers import Reader
from wisp.workspace.tables.schema import CELL, Cells, Column, Database, Source, Table, plain_names, with_examples
from wisp.workspace.tables.sql_engine import cells_of, connect_duckdb, too_much_memory
from wisp.workspace.tables.totals import rows_to_leave_out

KEPT_HOURS = 24
# Raise this when a file would be read differently, so that no copy from before is used.
_FORMAT = 7
_INDEX = "tables.json"
_SAMPLED_ROWS = 2000
_SAMPLED_CELLS = 40_000
_LONGEST_SAMPLED = 200
_ROUNDS = 4
_MISFITS_A_ROUND = 200


def load(sources: Sequence[Source], cache: Path) -> Database:
    """Make one database of the tables in `sources`. The folder `cache` keeps them for later questions."""
    first = sources[0]
    if len(sources) == 1 and first.read is None and sqlite_file.is_sqlite(first.path):
        return sqlite_file.describe(first.path, first.name)
    _prune(private_folder(cache))
    tables, notes = [], []
    for source in sources:
        try:
            tables += _cached(source, cache)
        except WispError as error:
            if not source.is_optional:
                raise
            notes.append(str(error))
    names = plain_names(table.name for table in tables)
    named = (evolve(table, name=name) for table, name in zip(tables, names, strict=True))
    return Database(tuple(named), notes=tuple(notes))


def _cached(source: Source, cache: Path) -> list[Table]:
    """Give a file's tables from the cache. Copy them there first if the file is new or has changed."""
    family = _digest(source.path, source.name, source.read and source.read.__qualname__)
    # A database's latest rows may be in its log alone.
    paths = [source.path, Path(f"{source.path}-wal"), *(part.path for part in source.parts)]
    folder = cache / f"{family}-{_digest(_FORMAT, source.parts, list(map(_version, paths)))}"
    try:
        tables = from_json(parse((folder / _INDEX).read_bytes()), list[Table])
        os.utime(folder)
    except (OSError, Malformed):
        for outdated in cache.glob(f"{family}-*"):
            shutil.rmtree(outdated, ignore_errors=True)
        tables = _copy(source, folder)
    return [evolve(table, store=str(folder / table.store)) for table in tables]


def _version(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _prune(cache: Path) -> None:
    for folder in cache.iterdir():
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > KEPT_HOURS * 3600:
                shutil.rmtree(folder)


def _copy(source: Source, folder: Path) -> list[Table]:
    """Copy a file's tables into `folder`, in one step, so that another process finds all of it or nothing."""
    with tempfile.TemporaryDirectory() as scratch, closing(connect_duckdb(Path(scratch))) as connection:
        try:
            reader = Reader(connection, Path(scratch))
            found = source.read(reader, source) if source.read else reader.read(source.path, PurePath(source.name))
            tables = [_understood(cells, source.name, connection) for cells in found]
        except (MemoryError, duckdb.OutOfMemoryException):
            raise WispError(f"reading {source.name} {too_much_memory()}; save it as CSV or JSON Lines") from None
        except duckdb.Error as error:
            problem = str(error).partition("\n")[0]
            raise WispError(f"{source.name} cannot be read as a table: {problem}") from None
        with tempfile.TemporaryDirectory(dir=folder.parent, ignore_cleanup_errors=True) as filling:
            for cells in found:
                shutil.move(cells.store, filling)
            write_json(Path(filling, _INDEX), tables)
            with suppress(OSError):  # Another process was quicker.
                os.rename(filling, folder)
    return tables


def _understood(cells: Cells, source: str, connection: duckdb.DuckDBPyConnection) -> Table:
    """Find what the columns hold, and which rows are no data."""
    names = plain_names(cells.titles)
    known = len(cells.columns)
    columns = [evolve(cells.columns[at], name=name) if at < known else Column(name) for at, name in enumerate(names)]
    table = Table(cells.name, source, tuple(columns), str(cells.store), notes=cells.notes, is_log=cells.is_log)
    table = _with_readings(table, cells, connection)
    if cells.may_have_totals:
        left_out, notes = rows_to_leave_out(connection, cells_of(table), table.columns)
        table = evolve(table, left_out=tuple(left_out), notes=(*table.notes, *notes))
        if left_out:  # Their labels may have made a column look like text.
            table = _with_readings(table, cells, connection)
    values = [column.value.replace(CELL, f"c{at}") for at, column in enumerate(table.columns)]
    samples = _sample(table, values, connection)
    return evolve(table, columns=tuple(map(with_examples, table.columns, samples)), store=cells.store.name)


def _sample(table: Table, values: Sequence[str], connection: duckdb.DuckDBPyConnection) -> list[list[str]]:
    """Fetch each of `values` from the first rows."""
    shortened = ", ".join(f"left(({value})::VARCHAR, {_LONGEST_SAMPLED})" for value in values)
    size = min(_SAMPLED_ROWS, _SAMPLED_CELLS // len(values))
    rows = connection.sql(f"SELECT {shortened} FROM (FROM {cells_of(table)} LIMIT {size})").fetchall()
    return [[row[at] for row in rows if row[at] is not None] for at in range(len(values))]


def _with_readings(table: Table, stored: Cells, connection: duckdb.DuckDBPyConnection) -> Table:
    """Read each column as its first cells suggest, and again with any later cell in view that does not fit."""
    samples = _sample(table, [f"c{at}" for at in range(len(table.columns))], connection)
    mark = decimal_mark(samples, stored.mark)
    columns = list(table.columns[: len(stored.columns)])
    for at in range(len(columns), len(table.columns)):
        column, cells = table.columns[at], samples[at]
        for _ in range(_ROUNDS):
            reading = read_column(column.name, cells, mark)
            if reading.fits is None:
                break
            fits = reading.fits.replace(CELL, f"c{at}")
            query = f"SELECT DISTINCT left(c{at}, {_LONGEST_SAMPLED}) FROM {cells_of(table)} WHERE NOT ({fits})"
            found = connection.sql(f"{query} ORDER BY 1 LIMIT {_MISFITS_A_ROUND}").fetchall()
            misfits = sorted({cell for (cell,) in found}.difference(cells))
            if not misfits:
                break
            cells = cells + misfits
        else:
            doubt = f"{column.name} has values in many forms, such as {misfits[0]!r}; save them in one"
            reading = evolve(reading, column=Column(column.name, doubt=doubt))
        columns.append(reading.column)
    return evolve(table, columns=tuple(columns))
