"""Tables as rows, the first of which is the header: the ways to save one, and the true answers about it."""

import csv
import io
import json
import sqlite3
import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any
from xml.sax.saxutils import escape

Rows = list[list[Any]]
# A table's true rows, and how it is saved.
Table = tuple[Callable[[], Rows], Callable[[Rows], bytes]]

_OPEN_XML = "http://schemas.openxmlformats.org"
_SHEET = f'xmlns="{_OPEN_XML}/spreadsheetml/2006/main"'
_RELATION = f"{_OPEN_XML}/officeDocument/2006/relationships"
_SQL_TYPES = {int: "INTEGER", float: "REAL"}


def as_csv(rows: Rows, delimiter: str = ",", line_end: str = "\n", encoding: str = "utf-8") -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=line_end).writerows(rows)
    return text.getvalue().encode(encoding)


def as_european_csv(rows: Rows) -> bytes:
    """As a German Excel saves it: semicolons, decimal commas, CRLF and Windows-1252."""

    def written(cell: object) -> object:
        if isinstance(cell, float):
            return f"{cell:,.2f}".translate(str.maketrans(",.", ".,"))
        return cell

    return as_csv([[written(cell) for cell in row] for row in rows], ";", "\r\n", "cp1252")


def as_unicode_text(rows: Rows) -> bytes:
    """As Excel saves "Unicode Text": tabs, CRLF and UTF-16."""
    return as_csv(rows, "\t", "\r\n", "utf-16")


def as_csv_with_total(rows: Rows) -> bytes:
    """As a report is exported: a byte order mark, CRLF, and a last row with the total of the last column."""
    total = round(sum(row[-1] for row in rows[1:]), 2)
    return as_csv([*rows, ["Total", *[""] * (len(rows[0]) - 2), total]], ",", "\r\n", "utf-8-sig")


def as_json(rows: Rows) -> bytes:
    return json.dumps([dict(zip(rows[0], row, strict=True)) for row in rows[1:]], indent=2).encode()


def as_json_lines(rows: Rows) -> bytes:
    return "".join(json.dumps(dict(zip(rows[0], row, strict=True))) + "\n" for row in rows[1:]).encode()


def as_xlsx(rows: Rows) -> bytes:
    """A workbook of one sheet, of up to 26 columns."""
    sheet = ""
    for number, row in enumerate(rows, 1):
        cells = "".join(_cell(f"{chr(ord('A') + column)}{number}", value) for column, value in enumerate(row))
        sheet += f'<row r="{number}">{cells}</row>'
    spreadsheet = "application/vnd.openxmlformats-officedocument.spreadsheetml"
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{_OPEN_XML}/package/2006/content-types">'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        f'<Override PartName="/xl/workbook.xml" ContentType="{spreadsheet}.sheet.main+xml"/>'
        f'<Override PartName="/xl/worksheets/sheet1.xml" ContentType="{spreadsheet}.worksheet+xml"/></Types>',
        "_rels/.rels": _relationship("officeDocument", "xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": _relationship("worksheet", "worksheets/sheet1.xml"),
        "xl/workbook.xml": f'<workbook {_SHEET} xmlns:r="{_RELATION}">'
        '<sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>',
        "xl/worksheets/sheet1.xml": f"<worksheet {_SHEET}><sheetData>{sheet}</sheetData></worksheet>",
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as workbook:
        for name, content in parts.items():
            workbook.writestr(name, f'<?xml version="1.0" encoding="UTF-8"?>{content}')
    return packed.getvalue()


def _cell(place: str, value: object) -> str:
    if isinstance(value, str):
        return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
    return f'<c r="{place}"><v>{value}</v></c>'


def _relationship(kind: str, target: str) -> str:
    return (
        f'<Relationships xmlns="{_OPEN_XML}/package/2006/relationships">'
        f'<Relationship Id="rId1" Type="{_RELATION}/{kind}" Target="{target}"/></Relationships>'
    )


def load_tables(database: sqlite3.Connection, tables: Mapping[str, Rows]) -> None:
    """Create and fill the tables. A column has the type of its first value."""
    for name, (header, *body) in tables.items():
        columns = []
        for position, column in enumerate(header):
            first = next((row[position] for row in body if row[position] is not None), None)
            columns.append(f'"{column}" {_SQL_TYPES.get(type(first), "TEXT")}')
        database.execute(f'CREATE TABLE "{name}" ({", ".join(columns)})')
        database.executemany(f'INSERT INTO "{name}" VALUES ({", ".join("?" * len(header))})', body)
    database.commit()


def result_of(sql: str, tables: Mapping[str, Rows]) -> list[str]:
    with closing(sqlite3.connect(":memory:")) as database:
        load_tables(database, tables)
        return [str(cell) for row in database.execute(sql) for cell in row]


def rivals_in(tables: Mapping[str, Rows], answers: Sequence[str]) -> list[str]:
    """The other names in each column that holds an answer. A reply that lists the column has not answered."""
    wanted = {answer.casefold() for answer in answers}
    rivals: set[str] = set()
    for rows in tables.values():
        for column in zip(*rows[1:], strict=False):
            names = {cell.casefold() for cell in column if isinstance(cell, str) and any(map(str.isalpha, cell))}
            if names & wanted:
                rivals |= names - wanted
    return sorted(rival for rival in rivals if len(rival) > 2)
