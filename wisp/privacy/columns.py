"""Masks the `password` column of a table that is shown as text, as by `cat` or `read_file`."""

import csv
import re

from wisp.privacy.assignments import names_a_secret

_MARKER = "[REDACTED:assigned-secret]"
_CUE = re.compile("pass|pwd|secret|token|key|credential", re.IGNORECASE)
_NAME = r'"?[^\W\d][\w .-]{0,60}+"?'
_HEADER = re.compile(rf"\ufeff?{_NAME}(?P<delimiter>[,;\t|]){_NAME}(?:(?P=delimiter){_NAME})*+\r?")
_LINE_NUMBER = re.compile(r"(?:\d+\t)?")


def mask_columns(text: str) -> str:
    """Put a marker in each cell under a heading such as `password`. With none, this returns `text` itself."""
    if "\n" not in text or not _CUE.search(text):
        return text
    lines = text.split("\n")
    is_changed = False
    header: list[str] = []
    delimiter = ","
    is_numbered = False  # Whether each line starts with its number, as `read_file` shows it.
    for index, line in enumerate(lines):
        number = _LINE_NUMBER.match(line)
        start = number.end() if number else 0
        row_start = start if is_numbered else 0
        cells = _cells(line[row_start:], delimiter) if header else []
        if header and len(cells) == len(header):
            lines[index] = line[:row_start] + _masked_row(cells, header, delimiter)
            is_changed = True
        elif _CUE.search(line) and (found := _HEADER.fullmatch(line, start)):
            delimiter, is_numbered = found["delimiter"], start > 0
            names = _cells(line[start:], delimiter)
            header = names if any(map(names_a_secret, names)) else []
        elif line[start:].strip():
            header = []
    return "\n".join(lines) if is_changed else text


def _masked_row(cells: list[str], header: list[str], delimiter: str) -> str:
    masked = [_MARKER if cell and names_a_secret(name) else cell for name, cell in zip(header, cells, strict=True)]
    return delimiter.join(_quoted(cell, delimiter) for cell in masked)


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter), [])
    except csv.Error:
        return []


def _quoted(cell: str, delimiter: str) -> str:
    if delimiter in cell or '"' in cell:
        return '"' + cell.replace('"', '""') + '"'
    return cell
