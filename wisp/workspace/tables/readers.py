"""Copying the tables of a file, whatever its format, into Parquet files of text. All of it blocks."""

import bz2
import csv
import gzip
import json
import lzma
import sqlite3
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import datetime, time
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

import duckdb
from attrs import define, field

from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular
from wisp.base.text import NotText, decode_saved, human_size, without_colour
from wisp.workspace.tables import sqlite_file
from wisp.workspace.tables.delimited import (
    LONGEST_ROW,
    Row,
    StrayQuote,
    aligned_rows,
    delimiter_of,
    find_table,
    read_rows,
)
from wisp.workspace.tables.schema import JSON, WORKBOOKS, Cells, Column, DecimalMark, literal, quoted, unpacked_name

MOST_COLUMNS = 1000
MOST_UNPACKED = 16 << 30
_LARGEST_DOCUMENT = 128 << 20
_PIECE = 1 << 20
# From this size on, DuckDB splits a well-formed file itself, some ten times as fast.
_LARGE = 2 << 20
_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_JSON_DEPTH = 4


@define
class Reader:
    """Copies tables into Parquet files, which it writes into `folder`."""

    connection: duckdb.DuckDBPyConnection
    folder: Path
    _files: int = field(default=0, init=False)

    def read(self, path: Path, name: PurePath) -> list[Cells]:
        """Read the file at `path`, which a person knows as `name`. Its content says what it is, before its name."""
        with open_regular(path) as file:
            start = file.read(16)
            file.seek(0)
            unpack = next((unpack for mark, unpack in _UNPACKERS.items() if start.startswith(mark)), None)
            if unpack:
                return self.read(self._unpacked(unpack(file), name), unpacked_name(name))
        if start.startswith(sqlite_file.MARK):
            return self._sqlite(path, name)
        if start.startswith(b"PAR1"):
            return [self._parquet(path, name)]
        if start.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
            return self._archive(path, name) if name.suffix.lower() == ".zip" else self._workbook(path, name)
        text = self._as_utf8(path, name)
        with text.open(encoding="utf-8") as opened:
            opening = "".join(opened.read(200).split())
        if opening and (name.suffix.lower() in JSON or opening.startswith(('{"', "[{"))):
            return self._json(text, name)
        return [self._delimited(text, name)]

    def store_rows(self, rows: Iterable[Sequence[object]], width: int, name: PurePath | str) -> Path:
        """Write rows of `width` cells to a Parquet file. An empty cell and `None` are alike."""
        _check_width(width, name)
        clean = self._new_file(".tmp")
        with clean.open("w", encoding="utf-8", errors="replace", newline="") as file:
            csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
        return self.store_query(f"FROM {_csv_scan(clean, width, ',', header=False)}")

    def store_query(self, query: str) -> Path:
        store = self._new_file(".parquet")
        options = "FORMAT parquet, WRITE_BLOOM_FILTER false, DICTIONARY_SIZE_LIMIT 2000, ROW_GROUP_SIZE 60000"
        self.connection.execute(f"COPY ({query}) TO {literal(str(store))} ({options})")
        return store

    def _new_file(self, suffix: str) -> Path:
        self._files += 1
        return self.folder / f"{self._files}{suffix}"

    def _linked(self, path: Path) -> Path:
        """Link to a file under a plain name. DuckDB takes `*`, `?` and `[` in a path for wildcards."""
        link = self._new_file(".tmp")
        link.symlink_to(path)
        return link

    def _unpacked(self, packed: IO[bytes], name: PurePath) -> Path:
        target = self._new_file(".tmp")
        try:
            with packed, target.open("wb") as file:
                while piece := packed.read(_PIECE):
                    file.write(piece)
                    if file.tell() > MOST_UNPACKED:
                        raise WispError(f"{name} unpacks to over {human_size(MOST_UNPACKED)}; use a part of it")
        except (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            raise WispError(f"{name} is damaged or cut short: {error}") from None
        return target

    def _as_utf8(self, path: Path, name: PurePath) -> Path:
        """Give the file's text as UTF-8, with no colour codes and with accents joined to their letters as typed."""
        with open_regular(path) as file:
            pieces = iter(partial(file.read, _PIECE), b"")
            if all(piece.isascii() and b"\0" not in piece and b"\x1b" not in piece for piece in pieces):
                return self._linked(path)
        target = self._new_file(".tmp")
        with open_regular(path) as file, target.open("w", encoding="utf-8", newline="") as text:
            try:
                for piece in decode_saved(iter(partial(file.read, _PIECE), b"")):
                    text.write(unicodedata.normalize("NFC", without_colour(piece)))
            except NotText:
                raise WispError(
                    f"{name} is not a table: it is binary. wisp reads CSV, TSV, JSON, Parquet, Excel and SQLite"
                ) from None
        return target

    def _archive(self, path: Path, name: PurePath) -> list[Cells]:
        tables = []
        try:
            with zipfile.ZipFile(path) as archive:
                for member in map(PurePath, archive.namelist()):
                    is_data = member.suffix.lower() in (".csv", ".tsv", ".parquet", *JSON, *WORKBOOKS)
                    if is_data and not member.name.startswith("."):
                        tables += self.read(self._unpacked(archive.open(str(member)), name), member)
        except (zipfile.BadZipFile, RuntimeError, NotImplementedError) as error:
            raise WispError(f"{name} cannot be unpacked: {error}") from None
        if not tables:
            raise WispError(f"{name} holds no CSV, TSV, JSON, Parquet or Excel file")
        return tables

    def _delimited(self, text: Path, name: PurePath) -> Cells:
        delimiter = delimiter_of(text)
        if delimiter is None and (aligned := aligned_rows(text)):
            grid = find_table(aligned, name.name)
            return Cells(name.stem, grid.header, self.store_rows(grid.rows, len(grid.header), name), grid.notes)
        try:
            return self._split(text, name, delimiter, quotes=True)
        except StrayQuote:
            if delimiter not in ("\t", None):
                raise
        return self._split(text, name, delimiter, quotes=False)

    def _split(self, text: Path, name: PurePath, delimiter: str | None, *, quotes: bool) -> Cells:
        grid = find_table(read_rows(text, name.name, delimiter, quotes=quotes), name.name)
        store = None
        if delimiter and quotes and grid.is_first and text.stat().st_size > _LARGE:
            store = self._split_quickly(text, grid.header, delimiter, name)
        store = store or self.store_rows(grid.rows, len(grid.header), name)
        mark: DecimalMark = "either" if delimiter == ";" else "point"
        return Cells(name.stem, grid.header, store, grid.notes, mark, may_have_totals=True)

    def _split_quickly(self, text: Path, header: Row, delimiter: str, name: PurePath) -> Path | None:
        """Have DuckDB split a large file. Give nothing if it is not well formed, so that `read_rows` takes over."""
        _check_width(len(header), name)
        cells = [f"c{at}" for at in range(len(header))]
        is_header = f"c0 IS NOT DISTINCT FROM {literal(header[0])} AND c1 IS NOT DISTINCT FROM {literal(header[1])}"
        is_data = f"({' OR '.join(f'{cell} IS NOT NULL' for cell in cells)}) AND NOT ({is_header})"
        if delimiter == "\t":
            swallows = f"regexp_matches(concat({', '.join(cells)}), '\\t')"
            is_data += f" AND CASE WHEN {swallows} THEN error('a stray quote') ELSE true END"
        with suppress(duckdb.Error):
            return self.store_query(f"FROM {_csv_scan(text, len(header), delimiter, header=True)} WHERE {is_data}")
        return None

    def _workbook(self, path: Path, name: PurePath) -> list[Cells]:
        """Copy each visible sheet that holds anything as a table. A lone one is named for the file."""
        from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        grids = {}
        try:
            with open_regular(path) as file, CalamineWorkbook.from_filelike(file) as book:
                for about in book.sheets_metadata:
                    if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
                        rows = _sheet_rows(book.get_sheet_by_name(about.name, load_merged_cells=True))
                        if any(map(any, rows)):
                            grids[about.name] = find_table(rows, f"{name.name} ({about.name})")
        except CalamineError as error:
            raise WispError(f"{name.name} cannot be read as a workbook: {error}") from None
        if not grids:
            raise WispError(f"{name.name} is empty")
        tables = []
        for sheet, grid in grids.items():
            store = self.store_rows(grid.rows, len(grid.header), name)
            title = sheet if len(grids) > 1 else name.stem
            tables.append(Cells(title, grid.header, store, grid.notes, may_have_totals=True))
        return tables

    def _sqlite(self, path: Path, name: PurePath) -> list[Cells]:
        """Copy a database's tables, for a query that joins them with those of another file."""
        tables = []
        with closing(sqlite_file.connect(path)) as database:
            for table in sqlite_file.describe(path, str(name)).tables:
                titles = [column.name for column in table.columns]
                try:
                    rows = database.execute(f"select {', '.join(map(quoted, titles))} from {quoted(table.name)}")
                    tables.append(Cells(table.name, titles, self.store_rows(rows, len(titles), name)))
                except sqlite3.Error as error:
                    raise WispError(f"{table.name} in {name} cannot be read: {error}") from None
        return tables

    def _parquet(self, path: Path, name: PurePath) -> Cells:
        scan = f"read_parquet({literal(str(self._linked(path)))})"
        found = self.connection.sql(f"FROM {scan}")
        _check_width(len(found.columns), name)
        cells, columns = [], []
        for at, (title, kind) in enumerate(zip(found.columns, found.types, strict=True)):
            cell, column = _typed(quoted(title), title, kind.id)
            cells.append(f"{cell} AS c{at}")
            columns.append(column)
        return Cells(
            name.stem, found.columns, self.store_query(f"SELECT {', '.join(cells)} FROM {scan}"), columns=columns
        )

    def _json(self, text: Path, name: PurePath) -> list[Cells]:
        """Read an array or a line of JSON for each row. In a lone object, each array is a table."""
        scan = f"read_json_objects({literal(str(text))}, format = 'auto', maximum_object_size = {_LARGEST_DOCUMENT})"
        records = f"(SELECT json FROM {scan})"
        try:
            [(count,)] = self.connection.sql(f"SELECT count(*) FROM (FROM {records} LIMIT 2)").fetchall()
            if not count:
                raise WispError(f"{name.name} is empty")
            shape = self._shape_of(records)
            with text.open(encoding="utf-8") as opened:
                is_document = count == 1 and opened.read(200).lstrip().startswith("{") and name.suffix not in JSON[1:]
            inner = _inner_records(shape, records) if is_document else {}
            if len(inner) == 1:
                inner = {name.stem: inner.popitem()[1]}
            return [self._records(rows, title) for title, rows in (inner or {name.stem: records}).items()]
        except duckdb.InvalidInputException as error:
            problem = str(error).partition("\n")[0].replace(f' in file "{text}"', "").partition("Error: ")[2]
            remedy = "Check that it is complete, and has no comments or trailing commas"
            raise WispError(f"{name.name} cannot be read as JSON: {problem.strip()} {remedy}") from None

    def _shape_of(self, records: str) -> object:
        [(shape,)] = self.connection.sql(f"SELECT json_group_structure(json) FROM {records}").fetchall()
        return json.loads(shape or "null")

    def _records(self, records: str, name: str) -> Cells:
        """Copy the JSON values of the relation `records`, with a column for each key however it is nested."""
        shape = self._shape_of(records)
        if shape == "JSON":
            kinds = self.connection.sql(f"SELECT DISTINCT json_type(json) FROM {records}").fetchall()
            if ("OBJECT",) in kinds:
                raise WispError(f"{name} mixes JSON objects with other values; give each row as an object")
        paths = list(_leaves(shape)) or [()]
        _check_width(len(paths), name)
        values = f"json_extract_string(json, [{', '.join(literal(_pointer(path)) for path in paths)}])"
        cells = ", ".join(f"cells[{at + 1}] AS c{at}" for at in range(len(paths)))
        store = self.store_query(f"SELECT {cells} FROM (SELECT {values} AS cells FROM {records})")
        return Cells(name, ["_".join(path) or "value" for path in paths], store)


def _check_width(width: int, name: PurePath | str) -> None:
    if width > MOST_COLUMNS:
        raise WispError(f"{name} has {width:,} columns, and the limit is {MOST_COLUMNS:,}")


def _csv_scan(file: Path, width: int, delimiter: str, *, header: bool) -> str:
    """Give SQL that reads a CSV file as text. DuckDB is told everything, since its own guesses fail silently."""
    columns = ", ".join(f"'c{at}': 'VARCHAR'" for at in range(width))
    return (
        f"read_csv({literal(str(file))}, auto_detect = false, columns = {{{columns}}}, delim = {literal(delimiter)}, "
        f"""quote = '"', escape = '"', header = {header}, strict_mode = true, max_line_size = {LONGEST_ROW}, """
        f"buffer_size = {2 * LONGEST_ROW})"
    )


def _sheet_rows(sheet: Any) -> list[Row]:
    """Read a sheet's cells as text. A label that is merged over several rows belongs to each of them."""
    values = sheet.to_python(skip_empty_area=True, preserve_errors=True)
    top, left = sheet.start or (0, 0)
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        covered = values[max(first - top, 0) : last - top + 1]
        if covered and 0 <= column - left < sheet.width and isinstance(label := covered[0][column - left], str):
            for row in covered:
                row[column - left] = label
    return [list(map(_sheet_cell, row)) for row in values]


def _sheet_cell(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.15g}"  # All that a spreadsheet keeps. The digits beyond are noise.
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(getattr(value, "value", value)).strip()  # An error, such as #DIV/0!, has a `value`.


def _typed(cell: str, name: str, kind: str) -> tuple[str, Column]:
    """Give the SQL that stores a cell of a DuckDB type, and its column. Only numbers stay as they are."""
    if kind == "float":
        return f"{cell}::VARCHAR::DOUBLE", Column(name, "number")
    if kind in ("double", "decimal"):
        return cell, Column(name, "number")
    if kind.endswith(("int", "integer")):
        return cell, Column(name, "integer")
    if kind in ("list", "array", "struct", "map"):
        return f"to_json({cell})::VARCHAR", Column(name)
    if kind.startswith("timestamp"):
        return f"{cell}::TIMESTAMP::VARCHAR", Column(name, "timestamp")
    return f"{cell}::VARCHAR", Column(name, "date" if kind == "date" else "text")


def _leaves(shape: object, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Yield the path of each value in records of one `shape`. An array is one value, which stays JSON."""
    if not isinstance(shape, dict) or len(path) == _JSON_DEPTH:
        yield path
        return
    for key, inner in shape.items():
        yield from _leaves(inner, (*path, key))


def _pointer(path: Iterable[str]) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path) or "$"


def _inner_records(shape: Any, document: str) -> dict[str, str]:
    """Find the rows inside one object, by name: each array, or else its values if they are all objects alike."""
    found = {}
    for path in _leaves(shape):
        inner = shape
        for key in path:
            inner = inner[key]
        if path and isinstance(inner, list) and inner != ["NULL"]:
            items = f"json_extract(json_extract(json, {literal(_pointer(path))}), '$[*]')"
            found["_".join(path)] = f"(SELECT unnest({items}) AS json FROM {document})"
    values = list(shape.values()) if isinstance(shape, dict) else []
    if len(values) > 1 and all(isinstance(value, dict) and value.keys() & values[0].keys() for value in values):
        keyed = "json_merge_patch(json_object('key', entry.key), entry.value)"
        return {"": f"(SELECT {keyed} AS json FROM {document} AS whole, json_each(whole.json) AS entry)"}
    return found
