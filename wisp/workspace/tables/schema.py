"""What is known of some tables once they are loaded, and the names that a query calls them by."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Literal

from attrs import evolve, frozen

from wisp.base.errors import WispError
from wisp.base.text import shorten

if TYPE_CHECKING:
    from wisp.workspace.tables.readers import Reader

# Stands for a cell in the SQL that reads a column.
CELL = "«cell»"
_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
IPV4 = rf"(?:{_OCTET}\.){{3}}{_OCTET}"
WHOLE_NUMBER = f"try_cast({CELL} AS BIGINT)"

# How a table writes a number's fraction. With "either", its separator hints at commas and no cell has shown which.
DecimalMark = Literal["point", "comma", "either"]
Kind = Literal["integer", "number", "text", "date", "timestamp", "version"]

_LISTED_VALUES = 8
_LOG_NAME = re.compile(
    r"(?:[._]log|(?:^|/)(?:syslog|nohup\.out))(?:[.-][\d-]+|\.txt)?$|(?:^|/)logs?/[^/]*\.(?:txt|out|err)$"
)
_PACKED = (".gz", ".bz2", ".xz", ".zip")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON = (".json", ".jsonl", ".ndjson")
_TABLES = (".csv", ".tsv", ".tab", ".psv", ".parquet", ".sqlite", ".sqlite3", ".db", ".jsonl", ".ndjson", *WORKBOOKS)


class BadQuery(WispError):
    """A query could not be run. Another one may do."""


@frozen
class Source:
    """The file at `path`, which a person knows as `name`. One that `is_optional` may fail to load.

    If its format does not say how to copy its tables, `read` does that, from the files that are its `parts`.
    """

    path: Path
    name: str
    is_optional: bool = False
    read: "Callable[[Reader, Source], list[Cells]] | None" = None
    parts: "tuple[Source, ...]" = ()


@frozen
class Column:
    """A column of a table, and how to read it.

    `value` is the SQL that reads a cell. A text column that holds mostly numbers also has the SQL for its `number`.
    With a `doubt`, the file does not say what the cells mean: they can be shown, and nothing computed from them.
    `note` is what a person should know about a result that uses the column. `examples` are its commonest values, and
    are all of them if it `is_choice`. If it `is_unique`, no value comes twice in the first rows. A log's column
    that has no name of its own has a `sample`, which is a line with one of its values in «».
    """

    name: str
    kind: Kind = "text"
    value: str = CELL
    number: str | None = None
    unit: str = ""
    doubt: str | None = None
    note: str | None = None
    examples: tuple[str, ...] = ()
    is_choice: bool = False
    is_unique: bool = False
    sample: str = ""

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("integer", "number")

    @property
    def is_mostly_negative(self) -> bool:
        """Whether it is like the amounts of a bank statement, whose largest payment is its lowest number."""
        return self.is_numeric and 2 * sum(value.startswith("-") for value in self.examples) > len(self.examples)


@frozen
class Cells:
    """One table as text in the Parquet file `store`, whose columns are `c0`, `c1` and so on.

    A format with types of its own gives the first `columns`, or all. A table that people lay out `may_have_totals`.
    """

    name: str
    titles: Sequence[str]
    store: Path
    notes: tuple[str, ...] = ()
    mark: DecimalMark = "point"
    may_have_totals: bool = False
    columns: Sequence[Column] = ()
    is_log: bool = False


@frozen
class ForeignKey:
    """A `column` whose values refer to the rows of another table."""

    column: str
    other_table: str
    other_column: str


@frozen
class Table:
    """A loaded table. `source` is the file that a person knows it by, and `store` the Parquet file with its cells.

    The rows numbered `left_out` there are not data, such as totals.
    """

    name: str
    source: str
    columns: tuple[Column, ...]
    store: str = ""
    left_out: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()
    keys: tuple[ForeignKey, ...] = ()
    is_log: bool = False

    def column(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.name.lower() == name.lower()), None)


@frozen
class Database:
    """The tables that one query can use. They are those of the file `sqlite`, if there is one."""

    tables: tuple[Table, ...]
    sqlite: str | None = None
    notes: tuple[str, ...] = ()

    def table(self, name: str) -> Table | None:
        return next((table for table in self.tables if table.name.lower() == name.lower()), None)


def with_examples(column: Column, values: Iterable[str]) -> Column:
    """Give `column` the commonest of some of its values."""
    counts = Counter(values)
    is_choice = column.kind == "text" and len(counts) <= _LISTED_VALUES and counts.total() > len(counts)
    examples = tuple(shorten(value, 60) for value, _ in counts.most_common(_LISTED_VALUES))
    return evolve(column, examples=examples, is_choice=is_choice, is_unique=len(counts) == counts.total())


def unpacked_name(path: PurePath) -> PurePath:
    """Drop the suffix of a packed file, to give `orders.csv` for `orders.csv.gz`."""
    return path.with_suffix("") if path.suffix.lower() in _PACKED else path


def is_table(path: PurePath) -> bool:
    """Whether its name says that a file holds tables. A `.json` file may, but is more often a setting."""
    return unpacked_name(path).suffix.lower() in _TABLES


def is_log_name(name: str) -> bool:
    """Whether a file is named as a log is, such as `app.log`, `app.log.2.gz` or `logs/worker.txt`."""
    return _LOG_NAME.search(str(unpacked_name(PurePath(name.lower())))) is not None


def plain_names(titles: Iterable[str]) -> list[str]:
    """Make a different name of each title, which needs no quotes in a query."""
    names: dict[str, None] = {}
    for position, title in enumerate(titles, 1):
        stem = re.sub(r"\W+", "_", title.lower().replace("%", " percent ")).strip("_")[:60]
        if not stem:
            stem = "number" if "#" in title else f"column_{position}"
        elif not stem[0].isalpha():
            stem = f"c_{stem}"
        elif stem == "rowid" or not _is_plain(stem):
            stem = f"{stem}_"
        name, copy = stem, 1
        while name in names:
            copy += 1
            name = f"{stem}_{copy}"
        names[name] = None
    return list(names)


@cache
def _is_plain(name: str) -> bool:
    """Whether `name` needs no quotes as a column. SQLite itself is asked, since only it knows all its keywords."""
    if not name.isidentifier():
        return False
    import sqlite3  # Every turn imports this module, and few need SQLite.

    with closing(sqlite3.connect(":memory:")) as trial:
        try:
            trial.executescript(f"create table {name} ({name} default 7); insert into {name} default values")
            return bool(trial.execute(f"select {name} from {name}").fetchone() == (7,))
        except sqlite3.Error:
            return False


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def quoted_if_needed(name: str) -> str:
    return name if _is_plain(name) else quoted(name)


def literal(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))
