"""CSV, TSV, JSON Lines and SQLite files as tables that can be queried and never changed. All of it blocks."""

import csv
import heapq
import io
import json
import re
import sqlite3
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain, islice
from pathlib import Path

from attrs import define, field, frozen

from wisp.base.errors import WispError
from wisp.base.files import open_regular
from wisp.base.text import counted, decode, shorten
from wisp.workspace.columns import NO_VALUE, Value, columns_of
from wisp.workspace.excerpts import WORD
from wisp.workspace.search import NotText, terms_of, text_blocks

MOST_ROWS = 20
QUERY_SECONDS = 60
_MOST_COLUMNS = 200
_MOST_TABLES = 12
_SAMPLED_ROWS = 2000
_LISTED_VALUES = 8
_MEANT_VALUES = 4
_LARGEST_VALUE = 16 << 20
_JSON_LINES = (".jsonl", ".ndjson")
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_SUM_LABELS = frozenset({"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt"})
_MOST_FOOTER_ROWS = 10
_YEAR = re.compile(r"(?:19|20)\d\d")
_REMARK = re.compile(r"[*#`(]|.*?: |(?:\S+ ){4}")
_NOT_UTF8 = "some of its characters are not UTF-8, and match nothing; save it as UTF-8"


class BadQuery(WispError):
    """Another query may do."""


@frozen
class Rows:
    """`left_out` counts the rows beyond these."""

    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    left_out: int

    @property
    def is_empty(self) -> bool:
        return all(cell == "NULL" for row in self.rows for cell in row)


@define
class Database:
    """`notes` say what was made of the file where it could be read in more than one way."""

    connection: sqlite3.Connection
    checkpoint: Callable[[], None]
    notes: list[str] = field(factory=list)
    tables: list[str] = field(factory=list)

    def close(self) -> None:
        self.connection.close()

    def describe(self, question: str = "") -> str:
        """As SQL, which is how a model has seen most tables, with each column's typical values.

        Values that share words with `question` come first, since a model cannot guess how they are spelt.
        """
        asked = {term.word.lower() for term in terms_of(question) if len(term.word) > 2}
        described = []
        for name in self.tables[:_MOST_TABLES]:
            try:
                with self._limited():
                    described.append(self._describe(name, asked))
            except BadQuery as error:
                self.notes.append(f"{name} cannot be read: {error}")
        others = shorten(", ".join(self.tables[_MOST_TABLES:]), 1000)
        return "\n".join(described + [f"-- Other tables: {others}"] * bool(others))

    def _describe(self, table: str, asked: set[str]) -> str:
        lines = [f"CREATE TABLE {_quoted(table)} ("]
        for name, kind in self.connection.execute("select name, type from pragma_table_info(?)", (table,)).fetchall():
            column = _quoted(name)
            sample = f"(select {column} from {_quoted(table)} limit {_SAMPLED_ROWS})"
            query = f"select {column} from {sample} where {column} is not null group by 1 order by count(*) desc"
            rest = (value for (value,) in self.connection.execute(query))
            values = list(islice(rest, _LISTED_VALUES + 1))
            is_a_choice = len(values) <= _LISTED_VALUES and all(isinstance(value, str) for value in values)
            shown = values if is_a_choice else _meant(chain(values, rest), asked) or values[:2]
            lines.append(f"  {column} {kind}, -- {', '.join(map(_literal, shown))}{'' if is_a_choice else ', …'}")
        return "\n".join([*lines, ");"])

    def query(self, sql: str) -> Rows:
        self.connection.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
        )
        with self._limited():
            cursor = self.connection.execute(sql)
            rows = tuple(tuple(map(_cell, row)) for row in cursor.fetchmany(MOST_ROWS))
            return Rows(tuple(column[0] for column in cursor.description or ()), rows, sum(1 for _ in cursor))

    @contextmanager
    def _limited(self) -> Iterator[None]:
        """What runs inside can be cancelled, has a time limit, and fails with `BadQuery`."""
        deadline = time.monotonic() + QUERY_SECONDS

        def is_over() -> bool:
            self.checkpoint()  # SQLite takes an exception here for a yes.
            return time.monotonic() > deadline

        self.connection.set_progress_handler(is_over, 100_000)
        try:
            yield
        except (sqlite3.Error, ValueError) as error:
            self.checkpoint()
            if time.monotonic() > deadline:
                raise BadQuery(f"the query ran for {QUERY_SECONDS} s and was stopped") from None
            raise BadQuery("only a SELECT is allowed" if "authoriz" in str(error) else str(error)) from None
        finally:
            self.connection.set_authorizer(None)
            self.connection.set_progress_handler(None, 0)


def open_table(path: Path, checkpoint: Callable[[], None] = lambda: None) -> Database:
    """A text file is loaded into a temporary database on disk, so that its size costs no memory."""
    with open_regular(path) as file:
        is_database = (opening := file.read(19)).startswith(b"SQLite format 3\0")
    # Even a reader leaves two files beside a database in WAL mode. With no log there, nothing is writing to it.
    is_at_rest = opening[18:] == b"\2" and not Path(f"{path}-wal").exists()
    target = f"{path.as_uri()}?mode=ro{'&immutable=1' * is_at_rest}" if is_database else ""
    database = Database(sqlite3.connect(target, uri=True, check_same_thread=False), checkpoint)
    try:
        database.connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LARGEST_VALUE)
        database.connection.execute("pragma trusted_schema = off")
        database.connection.text_factory = decode
        if not is_database:
            _load(path, database)
        query = "select name from sqlite_master where type in ('table', 'view') and name not like 'sqlite_%'"
        database.tables = [name for (name,) in database.connection.execute(query)]
    except (sqlite3.Error, csv.Error) as error:
        database.close()
        raise WispError(f"{path.name} cannot be read as a table: {error}") from None
    except BaseException:
        database.close()
        raise
    return database


def table_name(path: Path) -> str:
    """What the table in a text file is called."""
    return _column_names([path.stem])[0]


def header_of(path: Path) -> str:
    """Enough of a text table's start to tell what it is about."""
    with suppress(OSError, WispError), closing(text_blocks(path)) as blocks:
        return next(blocks, (1, ""))[1][:1000]
    return ""


def _load(path: Path, database: Database) -> None:
    def lines() -> Iterator[str]:
        try:
            for _, block in text_blocks(path):
                database.checkpoint()
                if "\ufffd" in block and _NOT_UTF8 not in database.notes:
                    database.notes.append(_NOT_UTF8)
                yield from io.StringIO(block.replace("\u00a0", " "))
        except NotText as error:
            raise WispError(f"{error}; save it as CSV in UTF-8") from None

    if path.suffix.lower() in _JSON_LINES:
        header, rows = _json_rows(lines, path)
    else:
        header, rows = _delimited_rows(lines(), path, database.notes)
    if len(header) > _MOST_COLUMNS:
        raise WispError(f"{path.name} has {len(header)} columns, and the limit is {_MOST_COLUMNS}")
    sample = list(islice(rows, _SAMPLED_ROWS))
    names, table = _column_names(header), table_name(path)
    columns = columns_of([[row[at] for row in sample] for at in range(len(header))])
    kinds = (
        f"{name} {'NUMERIC' if column.kind == 'number' else 'TEXT COLLATE NOCASE'}"
        for name, column in zip(names, columns, strict=True)
    )
    database.connection.execute(f"create table {table} ({', '.join(kinds)})")
    database.notes += [f"{name}: {column.doubt}" for name, column in zip(names, columns, strict=True) if column.doubt]
    titles = [column.read(title) for title, column in zip(header, columns, strict=True) if column.kind != "text"]
    if titles and None not in titles and not any(map(_YEAR.fullmatch, header)):
        database.notes.append("the first row is taken as the header, though it looks like data")
    unread = Counter[tuple[str, str]]()

    def values(row: Sequence[str]) -> Iterator[Value]:
        for name, column, cell in zip(names, columns, row, strict=True):
            if (value := column.read(cell)) is None and cell.lower() not in NO_VALUE:
                unread[name, column.kind] += 1
            yield value

    insert = f"insert into {table} values ({', '.join('?' * len(names))})"
    database.connection.executemany(insert, (tuple(values(row)) for row in chain(sample, rows)))
    database.connection.commit()
    database.notes += [
        f"{name}: {counted(count, 'value')} that is no {kind} counts as empty" for (name, kind), count in unread.items()
    ]


def _delimited_rows(lines: Iterator[str], path: Path, notes: list[str]) -> tuple[list[str], Iterator[list[str]]]:
    """The header is the first row that is about as full as the rows below it, so a title above it is passed over."""
    opening = list(islice(lines, 200))

    def usual_width(delimiter: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in csv.reader(opening, delimiter=delimiter, skipinitialspace=True) if row)
        # Titles have one cell too, so it takes many such rows to make a table of one column.
        return max(
            ((count, width) for width, count in widths.items() if width > 1 and 2 * count >= widths[1]), default=(0, 1)
        )

    delimiter = max("\t;,|", key=usual_width)
    width = usual_width(delimiter)[1]
    rows = filter(any, _cells(chain(opening, lines), delimiter, path))
    first = list(islice(rows, 20))
    if not first:
        raise WispError(f"{path.name} is empty")
    fullest = min(width, max(sum(map(bool, row)) for row in first))
    # The first column may have no title, as when it numbers the rows.
    start = next(
        at for at, row in enumerate(first) if len(row) >= fullest and 1 + sum(map(bool, row[1:])) > fullest // 2
    )
    header = first[start]
    below = (
        row for row in chain(first[start + 1 :], rows) if row != header or len(header) < 2
    )  # Joined files repeat it.
    return header, _without_footer(_as_wide_as(header, below, path), notes)


def _cells(lines: Iterable[str], delimiter: str, path: Path) -> Iterator[list[str]]:
    """Strictly, or a stray quote would swallow the rows after it."""
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for row in reader:
            yield [cell.strip() for cell in row]
            line = reader.line_num + 1
    except csv.Error as error:
        raise WispError(
            f"line {line} of {path.name} cannot be read ({error}); "
            "a value that opens with a quote must end with one, and have those inside it doubled"
        ) from None


def _as_wide_as(header: list[str], rows: Iterable[list[str]], path: Path) -> Iterator[list[str]]:
    for number, row in enumerate(rows, 1):
        if any(row[len(header) :]):
            raise WispError(
                f"row {number} of {path.name} has {len(row)} cells under a header of {len(header)}; "
                "a value that holds the separator needs quotes"
            )
        yield row[: len(header)] + [""] * (len(header) - len(row))


def _without_footer(rows: Iterator[list[str]], notes: list[str]) -> Iterator[list[str]]:
    """A spreadsheet's last row of totals would double every sum, and a remark under it would count as a row."""

    def label(row: list[str]) -> str:
        return next(filter(None, row))

    def is_a_sum(row: list[str]) -> bool:
        return label(row).lower().rstrip(":") in _SUM_LABELS

    held: deque[list[str]] = deque()
    sums_kept = 0
    for row in rows:
        held.append(row)
        is_a_remark = len(row) > 1 and not any(row[1:]) and (is_a_sum(held[0]) or bool(_REMARK.match(row[0])))
        while len(held) > _MOST_FOOTER_ROWS * (is_a_remark or is_a_sum(row)):
            sums_kept += is_a_sum(held[0])
            yield held.popleft()
    notes += [f"the row {shorten(label(row), 40)}, at the end, is left out" for row in held]
    if sums_kept:
        notes.append(f"totals among the rows count as data ({sums_kept:,} of them), so a sum may be too high")


def _json_rows(lines: Callable[[], Iterator[str]], path: Path) -> tuple[list[str], Iterator[list[str]]]:
    """Two passes, since a key may first turn up on any line."""

    def records() -> Iterator[dict[str, str]]:
        for number, line in enumerate(lines(), 1):
            if line.strip():
                try:
                    yield dict(_flattened(json.loads(line).items()))
                except (ValueError, AttributeError, RecursionError):
                    raise WispError(f"line {number} of {path.name} is not a JSON object") from None

    keys: dict[str, str] = {}
    for record in records():
        keys |= record
        if len(keys) > _MOST_COLUMNS:
            break
    if not keys:
        raise WispError(f"{path.name} is empty")
    return list(keys), ([record.get(key, "") for key in keys] for record in records())


def _flattened(items: Iterable[tuple[str, object]], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in items:
        if isinstance(value, dict):
            yield from _flattened(value.items(), f"{prefix}{key}_")
        elif value is not None:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _column_names(header: Sequence[str]) -> list[str]:
    """Names that need no quotes: SQLite takes a misspelt name in quotes for a string, and says nothing."""
    names: list[str] = []
    for title in header:
        name = stem = re.sub(r"\W+", "_", title.lower()).strip("_")[:60] or "column"
        name = stem = name if _is_plain(name) else f"c_{name}" if name[0].isdigit() else f"{name}_"
        for number in range(2, len(names) + 2):
            name = f"{stem}_{number}" if name in names else name
        names.append(name)
    return names


def _is_plain(name: str) -> bool:
    """SQLite itself is asked which words it keeps."""
    with closing(sqlite3.connect(":memory:")) as trial, suppress(sqlite3.Error):
        sql = f"create table {name} ({name} default 7); insert into {name} default values"
        return name.isidentifier() and trial.executescript(sql).execute(f"select {name} from {name}").fetchone() == (7,)
    return False


def _quoted(name: str) -> str:
    return name if _is_plain(name) else '"{}"'.format(name.replace('"', '""'))


def _meant(values: Iterable[object], asked: set[str]) -> list[str]:
    """The few texts that have most of the words `asked`. Only those are held, since a cell may be large."""
    shared = ((text, len(asked.intersection(WORD.findall(text.lower())))) for text in values if isinstance(text, str))
    best = heapq.nlargest(_MEANT_VALUES, shared, key=lambda each: each[1])
    return [text for text, count in best if count == best[0][1] > 0]


def _literal(value: object) -> str:
    return (
        "'{}'".format(shorten(" ".join(value.split()), 32).replace("'", "''"))
        if isinstance(value, str)
        else _cell(value)
    )


def _cell(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case float():
            return f"{value:.12g}" if abs(value) < 1 else f"{round(value, 4):.15g}"
        case bytes():
            return f"({counted(len(value), 'byte')})"
    return shorten(" ".join(str(value).split()), 200)
