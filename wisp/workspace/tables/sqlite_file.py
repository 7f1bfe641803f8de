"""A SQLite file, opened so that nothing changes it. All of it blocks."""

import sqlite3
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular
from wisp.base.text import decode
from wisp.workspace.tables.schema import Column, Database, ForeignKey, Kind, Table, quoted, with_examples

MARK = b"SQLite format 3\0"
_SAMPLED_ROWS = 2000
_SECONDS_A_TABLE = 5
_LARGEST_VALUE = 16 << 20
_HIDDEN = 1  # Of a column that a virtual table keeps for itself. A generated one has 2 or 3.
# The tables in which a full-text or R*Tree index keeps its parts.
_PARTS_OF_AN_INDEX = (
    "data",
    "idx",
    "content",
    "docsize",
    "config",
    "segments",
    "segdir",
    "stat",
    "node",
    "rowid",
    "parent",
)


def is_sqlite(path: Path) -> bool:
    with open_regular(path) as file:
        return file.read(len(MARK)) == MARK


def connect(path: Path) -> sqlite3.Connection:
    """Open a database read-only, with no way to attach another."""
    with open_regular(path) as file:
        opening = file.read(19)
    # Even a reader leaves two files beside a database in WAL mode. With no log there, nothing is writing to it.
    is_at_rest = opening[18:] == b"\2" and not Path(f"{path}-wal").exists()
    options = "mode=ro&immutable=1" if is_at_rest else "mode=ro"
    connection = sqlite3.connect(f"{path.as_uri()}?{options}", uri=True)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LARGEST_VALUE)
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.text_factory = decode
    connection.execute("pragma trusted_schema = off")
    return connection


def stop_after(connection: sqlite3.Connection, seconds: float) -> None:
    """Interrupt whatever is still running so long from now."""
    deadline = time.monotonic() + seconds
    connection.set_progress_handler(lambda: time.monotonic() > deadline, 20_000)


def describe(path: Path, source: str) -> Database:
    """List the tables and views. One that cannot be read gets a note, and spoils nothing else."""
    tables, notes = [], []
    try:
        with closing(connect(path)) as connection:
            listing = "select name, sql from sqlite_master where type in ('table', 'view') and name not like 'sqlite_%'"
            found = dict(connection.execute(listing))
            virtual = [name for name, sql in found.items() if sql.upper().startswith("CREATE VIRTUAL")]
            parts = {f"{name}_{part}" for name in virtual for part in _PARTS_OF_AN_INDEX}
            for name in (name for name in found if name not in parts):
                stop_after(connection, _SECONDS_A_TABLE)
                try:
                    tables.append(_table(connection, name, source))
                except sqlite3.Error as error:
                    notes.append(f"{name} cannot be read: {error}")
    except sqlite3.Error as error:
        raise WispError(f"{source} cannot be read as a table: {error}") from None
    return Database(tuple(tables), str(path), tuple(notes))


def _table(connection: sqlite3.Connection, name: str, source: str) -> Table:
    columns = []
    declared = connection.execute("select name, type, hidden from pragma_table_xinfo(?)", (name,)).fetchall()
    for title, type_name, hidden in declared:
        if hidden != _HIDDEN:
            cell = quoted(title)
            short = f"case when typeof({cell}) in ('text', 'blob') then substr({cell}, 1, 200) else {cell} end"
            rows = connection.execute(f"select {short} from {quoted(name)} limit {_SAMPLED_ROWS}")
            values = Counter(value for (value,) in rows if not isinstance(value, bytes | None))
            column = Column(title, _kind_of(type_name, values))
            columns.append(with_examples(column, map(str, values.elements())))
    keys = connection.execute('select "from", "table", coalesce("to", \'id\') from pragma_foreign_key_list(?)', (name,))
    return Table(name, source, tuple(columns), keys=tuple(ForeignKey(*key) for key in keys))


def _kind_of(declared: str, values: Iterable[object]) -> Kind:
    """Find what a column holds. SQLite allows any value in any column, so the values count before its type."""
    types = set(map(type, values))
    if types == {int} or (not types and "INT" in declared.upper()):
        return "integer"
    if types and types <= {int, float}:
        return "number"
    texts = [str(value) for value in values]
    if texts and all(text[:4].isdigit() and text[4:5] == text[7:8] == "-" for text in texts):
        return "timestamp" if any(":" in text for text in texts) else "date"
    return "text"
