"""What the cells of a column mean: numbers, dates and versions, as people and spreadsheets write them.

A reading is chosen from some of the cells. It comes with a test in SQL, which finds the other cells that it would
misread, so that it can be chosen again with those in view.
"""

import re
from collections.abc import Sequence
from datetime import date, datetime

from attrs import evolve, frozen

from wisp.base.text import shorten
from wisp.workspace.tables.schema import CELL, IPV4, Column, DecimalMark, literal

_NO_VALUE = ("", "-", "--", "–", "—", "na", "n/a", "#n/a", "null", "none", "nan", "?", "\\n")
_IS_EMPTY = f"lower({CELL}) IN ({', '.join(map(literal, _NO_VALUE))})"

# These patterns serve Python and DuckDB alike. A leading zero marks a code, and a float holds 15 digits.
_WHOLE = "(?:0|[1-9][0-9]{0,14})"
_SPACED = "[1-9][0-9]{0,2}(?:[ '’\u00a0\u202f][0-9]{3}){1,4}"
_DIGITS = {
    "point": rf"(?:(?:{_WHOLE}|{_SPACED}|[1-9][0-9]{{0,2}}(?:,[0-9]{{2,3}}){{0,4}},[0-9]{{3}})(?:\.[0-9]+)?|\.[0-9]+)",
    "comma": rf"(?:{_WHOLE}|{_SPACED}|[1-9][0-9]{{0,2}}(?:\.[0-9]{{3}}){{1,4}})(?:,[0-9]+)?",
}
_SEPARATORS = {"point": r"\.", "comma": ","}
_EXPONENT = "(?:[eE][-+]?[0-9]{1,3})"
_RUN_OF_DIGITS = f"[0-9.]+{_EXPONENT}|[.]?[0-9](?:[0-9.,'’ \u00a0\u202f]*[0-9])?"
_CURRENCY = "(?:US|[ACR]|NZ|HK)?[$]|[€£¥₹₩₽₺]|USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|SEK|NOK|DKK|PLN|BRL|kr|zł"
_MEASURE = "%|°[CF]?|[kmµ]?g|lbs?|oz|[kcm]m|mi|ft|km/h|mph|ml|[KMGT]i?B|[mµn]s|sec|min|k?Wh?|[kMG]Hz| [mslth]"
_GAP = "[ \u00a0\u202f]?"
# What may follow a number and leave it that number: a footnote, a remark, or the ending of a rank.
_REMARK = r"(?:(?:st|nd|rd|th|\.)?(?: ?(?:[*†‡]+|\[[0-9a-z]{1,3}\]|\([^()]{1,30}\)))|st|nd|rd|th|\.)"
_SEASON = "(?:19|20)[0-9]{2}[/–](?:19|20)?[0-9]{2}"
_CODE = re.compile(r"0[0-9]+|[0-9]{16,}|\+[0-9][0-9 ]{7,}")
_FULL_WIDTH, _HALF_WIDTH = "０１２３４５６７８９．，－＋％＄￥", "0123456789.,-+%$¥"
_NARROWED = f"translate({CELL}, '{_FULL_WIDTH}', '{_HALF_WIDTH}')"
_MOST_EXACT_DECIMALS = 6

_VERSION = r"v?[0-9]+(?:\.[0-9]+){1,3}"
_VERSION_TITLE = re.compile(r"(?:^|_)(?:version|ver|release|section|clause|firmware)s?(?:_|$)")

_ISO_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ISO_MOMENT = rf"{_ISO_DAY}(?:[T ][0-9]{{2}}:[0-9]{{2}}[0-9:.]*(?:Z| ?[-+][0-9:]{{2,5}})?)?"
_LIKE_A_DATE = re.compile(r"\w{1,9}\.?[ ./-]\w{1,9},?[ ./-][0-9]{1,4}(?:,?[T ][0-9].{3,16})?")
# Those with a short year come first, since DuckDB would take `55` for a whole year.
_DAY_FIRST = ("%d/%m/%y", "%d-%m-%y", "%d/%m/%Y", "%d-%m-%Y")
_MONTH_FIRST = ("%m/%d/%y", "%m-%d-%y", "%m/%d/%Y", "%m-%d-%Y")
_CLEAR_DAYS = (
    *("%d.%m.%y", "%d-%b-%y", "%d %b %y", "%d.%m.%Y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y"),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%Y/%m/%d", "%Y-%m-%d", "%Y.%m.%d"),
)
_TIMES = (" %H:%M", " %H:%M:%S", "T%H:%M:%S", " %I:%M %p", " %I:%M:%S %p", ", %H:%M:%S", ", %I:%M:%S %p")
_BIRTH_TITLE = re.compile(r"birth|born|(?:^|_)dob(?:_|$)|geburt|naissance|nacimiento")
_YEARS_AHEAD = 15


@frozen
class Reading:
    """One way to read a column's cells. `fits` is an SQL test for the cells that it suits; `None` suits them all."""

    column: Column
    fits: str | None = None


def has_value(cell: str) -> bool:
    return cell.lower() not in _NO_VALUE


def looks_like_data(cell: str) -> bool:
    """Whether a cell is a number or a date, which a column's title seldom is."""
    is_number = any(re.fullmatch(_amount(digits), cell) for digits in _DIGITS.values())
    is_date = bool(re.fullmatch(_ISO_MOMENT, cell) or (_LIKE_A_DATE.fullmatch(cell) and cell[0].isdigit()))
    return is_number or is_date or bool(_CODE.fullmatch(cell))


def decimal_mark(columns: Sequence[Sequence[str]], otherwise: DecimalMark) -> DecimalMark:
    """Find the mark that a table's cells show, since one column of `1,234` cannot."""
    numeric = [cells for cells in columns if 2 * sum(map(_has_digit, cells)) > sum(map(has_value, cells))]
    shown = {mark for mark in map(_mark_shown, numeric) if mark}
    return shown.pop() if len(shown) == 1 else otherwise


def read_column(name: str, cells: Sequence[str], mark: DecimalMark) -> Reading:
    """Choose what the column `name` holds, from some of its `cells`."""
    given = list(filter(has_value, cells))
    if not given:
        return Reading(Column(name, number=f"try_cast({CELL} AS DOUBLE)"), _IS_EMPTY)
    if any(map(_CODE.fullmatch, given)):
        return Reading(Column(name))
    distinct = list(dict.fromkeys(given))
    if 2 * sum(map(_has_digit, given)) < len(given):
        return Reading(Column(name))
    return _dates(name, distinct) or _versions(name, distinct) or _numbers(name, given, mark) or Reading(Column(name))


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _matching(pattern: str) -> str:
    return f"regexp_full_match({CELL}, {literal(pattern)})"


def _fitting(test: str) -> str:
    """Give SQL that is true of a cell that passes `test`, or is empty."""
    return f"CASE WHEN {test} THEN true ELSE {_IS_EMPTY} END"


def _versions(name: str, cells: Sequence[str]) -> Reading | None:
    """Read a column as versions, if it is so named or has values such as `1.2.3`, or both `3.1` and `3.10`."""
    is_named = _VERSION_TITLE.search(name) and any("." in cell for cell in cells)
    if is_named and all(re.fullmatch(f"{_VERSION}|[0-9]+", cell) for cell in cells):
        return Reading(Column(name, "version"))
    if all(re.fullmatch(IPV4, cell) for cell in cells):
        return Reading(Column(name))
    if not all(re.fullmatch(_VERSION, cell) for cell in cells):
        return None
    if any(cell.count(".") > 1 and not re.fullmatch(_DIGITS["comma"], cell) for cell in cells):
        return Reading(Column(name, "version"))
    spellings = set(cells)
    twin = next((cell for cell in cells if re.fullmatch(r"[0-9]+\.[1-9]", cell) and f"{cell}0" in spellings), None)
    if twin is None:
        return None
    note = f"{name} has both {twin} and {twin}0, so they are kept apart, and sorted as versions"
    return Reading(Column(name, "version", number=f"try_cast({CELL} AS DOUBLE)", note=note))


def _amount(digits: str, before: str = _CURRENCY, after: str = f"{_CURRENCY}|{_MEASURE}") -> str:
    """Give a pattern for a number with its sign and unit. Accounts write a negative one as `(5)` or `5-`."""
    bare = f"(?:(?:{before}){_GAP})?[-+−]?{digits}(?:{_GAP}(?:{after}))?"
    return rf"(?:[-+−]?{bare}|{bare}-|\({bare}\)|(?:{before}){_GAP}\({digits}\))"


def _mark_shown(cells: Sequence[str]) -> DecimalMark | None:
    """Find the decimal mark under which most of a column's cells are numbers, if only one does that."""
    marked = [cell for cell in cells if "," in cell or "." in cell]
    points = sum(bool(re.fullmatch(_amount(_DIGITS["point"]), cell)) for cell in marked)
    commas = sum(bool(re.fullmatch(_amount(_DIGITS["comma"]), cell)) for cell in marked)
    if points == commas or 2 * max(points, commas) <= len(marked):
        return None
    return "point" if points > commas else "comma"


def _numbers(name: str, written: Sequence[str], table_mark: DecimalMark) -> Reading | None:
    """Read a column as numbers if at least half of its cells are, with any separators, signs and one unit."""
    cells = [cell.translate(str.maketrans(_FULL_WIDTH, _HALF_WIDTH)) for cell in written]
    shown = _mark_shown(cells)
    mark = "comma" if (shown or table_mark) == "comma" else "point"
    amount = re.compile(f"{_amount(_DIGITS[mark])}|[-+]?[0-9.]+{_EXPONENT}")
    marked = re.compile(f"{_DIGITS[mark]}{_REMARK}|{_SEASON}")
    numbers = [cell for cell in cells if amount.fullmatch(cell)]
    others = [cell for cell in cells if not amount.fullmatch(cell)]
    words = [cell for cell in others if not marked.fullmatch(cell)]
    if 2 * len(words) > len(cells):
        return None
    numbers = list(dict.fromkeys(numbers))
    units = list(dict.fromkeys(unit for cell in numbers if (unit := _unit_of(cell))))
    if doubt := _doubt_about(numbers, words, units, None if shown else table_mark):
        return Reading(Column(name, doubt=f"{name} {doubt}"))

    unit = units[0] if units else ""
    decimals = _most_decimals(numbers, mark)
    column = Column(name, "integer" if decimals == 0 else "number", unit=unit)
    sql_type, plain = _type_and_plain_form(decimals)
    if mark == "point" and all(re.fullmatch(plain, cell) for cell in written):
        return Reading(evolve(column, value=f"try_cast({CELL} AS {sql_type})"), _fitting(_matching(plain)))

    own_unit = re.escape(unit) or "[$][$]"  # With no unit, a pattern that no amount has.
    pattern = f"{_amount(_DIGITS[mark], own_unit, own_unit)}|{marked.pattern}|[-+]?[0-9.]+{_EXPONENT}"
    is_number = _matching(pattern).replace(CELL, _NARROWED)
    value = f"CASE WHEN {is_number} THEN try_cast({_bare_number(mark)} AS {sql_type}) END"
    fits = is_number
    if decimals is not None:  # A cell with more decimals would be rounded.
        fits += f" AND NOT regexp_matches({_NARROWED}, '{_SEPARATORS[mark]}[0-9]{{{decimals + 1}}}')"
    if not others:
        return Reading(evolve(column, value=value), _fitting(fits))

    # The column is shown as written, and gives its numbers only to a query that computes with it.
    column = Column(name, number=value, unit=unit)
    if words:
        note = f"{name} also holds text, such as {shorten(words[0], 30)!r}, which counts as no number"
        column = evolve(column, note=note)
    return Reading(column, f"({fits}) OR NOT regexp_matches({_NARROWED}, '[0-9]')")


def _most_decimals(numbers: Sequence[str], mark: str) -> int | None:
    """Count the decimals that hold every number exactly, or give `None` if they need a float."""
    fractions = re.findall(f"{_SEPARATORS[mark]}([0-9]+)", " ".join(numbers))
    decimals = max(map(len, fractions), default=0)
    if decimals > _MOST_EXACT_DECIMALS or any(re.search(f"[0-9]{_EXPONENT}", cell) for cell in numbers):
        return None
    return decimals


def _type_and_plain_form(decimals: int | None) -> tuple[str, str]:
    """Give the SQL type for numbers with so many decimals, and a pattern for those that a bare cast reads."""
    if decimals is None:
        return "DOUBLE", rf"-?{_WHOLE}(?:\.[0-9]+)?{_EXPONENT}?"
    if decimals == 0:
        return "BIGINT", f"-?{_WHOLE}"
    return f"DECIMAL(38, {decimals})", rf"-?{_WHOLE}(?:\.[0-9]{{1,{decimals}}})?"


def _unit_of(cell: str) -> str:
    if re.fullmatch(f"[-+]?[0-9.]+{_EXPONENT}", cell):
        return ""
    return re.sub("[-+−()0-9.,'’ \u00a0\u202f]", "", cell)


def _bare_number(mark: str) -> str:
    """Give SQL for a cell's number with nothing around it, as a cast wants it."""
    digits = f"regexp_extract({_NARROWED}, {literal(_RUN_OF_DIGITS)})"
    if mark == "comma":
        digits = f"replace(replace({digits}, '.', ''), ',', '.')"
    sign = f"CASE WHEN regexp_matches({_NARROWED}, '^[^0-9]*[-−(]|-$') THEN '-' ELSE '' END"
    return f"{sign} || regexp_replace({digits}, '[^-0-9.eE]', '', 'g')"


def _doubt_about(
    numbers: Sequence[str], words: Sequence[str], units: Sequence[str], unshown_mark: DecimalMark | None
) -> str | None:
    """Say why a column of numbers cannot be added up, if it cannot. `unshown_mark` is the table's, if it shows none."""
    if len(units) > 1:
        return (
            f"mixes {', '.join(units[:-1])} and {units[-1]}; convert its values to one unit, or give the unit a column"
        )
    if unread := next((word for word in words if re.search("[0-9]", word) and not word.startswith("#")), None):
        return f"holds {shorten(unread, 30)!r} among its numbers; correct that cell, or empty it"
    grouped = [cell for cell in numbers if re.search(r"[.,][0-9]{3}(?![0-9])", cell)]
    # Whoever keeps the zeros of a fraction such as 1.200 does not write 980 beside it, so that is likelier thousands.
    is_padded = any(re.fullmatch(r"[0-9]+[.,][0-9]{2}0", cell) for cell in grouped) and any(map(str.isdigit, numbers))
    has_points = any("." in cell for cell in grouped)
    if is_padded:
        is_open = has_points and unshown_mark in ("either", "point")
    else:
        is_open = bool(grouped) and unshown_mark == "either"
    if is_open:
        return f"has {grouped[0]}, which may be in thousands or have a fraction; save it with no thousands separator"
    return None


def _dates(name: str, cells: Sequence[str]) -> Reading | None:
    """Read a column as dates in SQLite's form, `2024-01-31`. As written they would neither sort nor have a month."""
    has_times = any(":" in cell for cell in cells)
    column = Column(name, "timestamp" if has_times else "date")
    iso = _ISO_MOMENT if has_times else _ISO_DAY
    if all(re.fullmatch(iso, cell) for cell in cells):
        value = f"CASE WHEN length({CELL}) >= 10 THEN {CELL} END"  # No word for an empty cell is as long.
        return Reading(evolve(column, value=value), _fitting(_matching(iso)))
    like_dates = [cell for cell in cells if _LIKE_A_DATE.fullmatch(cell)]
    if 2 * len(like_dates) <= len(cells) or (_VERSION_TITLE.search(name) and "." in like_dates[0]):
        return None
    readings = [_parsed(like_dates, (*order, *_CLEAR_DAYS), has_times) for order in (_DAY_FIRST, _MONTH_FIRST)]
    parsed = max(readings, key=len)
    if 2 * len(parsed) <= len(cells):
        return None
    if doubt := _doubt_about_dates(name, cells, readings):
        # A later cell may still show whether the day or the month comes first.
        fits = f"NOT regexp_matches({CELL}, '^(?:[0-9]+[/-])?(?:1[3-9]|[23][0-9])[/-]')"
        is_open = len(readings[0]) == len(readings[1]) == len(cells)
        return Reading(Column(name, doubt=f"{name} {doubt}; save the dates as YYYY-MM-DD"), fits if is_open else None)
    forms = sorted({form for form, _ in parsed.values()}, key=lambda form: ("%y" not in form, form))
    moment = f"try_strptime({CELL}, [{', '.join(map(literal, forms))}])"
    fits = f"{moment} IS NOT NULL"
    if any("%y" in form for form in forms):
        if _BIRTH_TITLE.search(name):
            moment = f"CASE WHEN {moment} > current_date THEN {moment} - INTERVAL 100 YEAR ELSE {moment} END"
        else:
            fits = f"year({moment}) <= {date.today().year + _YEARS_AHEAD}"
    value = f"strftime({moment}, '{'%Y-%m-%d %H:%M:%S' if has_times else '%Y-%m-%d'}')"
    words = [cell for cell in cells if cell not in parsed]
    note = f"{name} also holds text, such as {shorten(words[0], 30)!r}, which counts as no date" if words else None
    return Reading(evolve(column, value=value, note=note), _fitting(fits))


def _parsed(cells: Sequence[str], days: Sequence[str], has_times: bool) -> dict[str, tuple[str, datetime]]:
    """Find the form and the moment of each cell that has one."""
    forms = [day + time for day in days for time in (("", *_TIMES) if has_times else ("",))]
    parsed = {}
    for tried, cell in enumerate(cells):
        for form in forms:
            try:
                parsed[cell] = form, datetime.strptime(cell, form)
            except ValueError:
                continue
            forms.insert(0, forms.pop(forms.index(form)))  # The next cell most likely has the same.
            break
        if tried - len(parsed) > 20:  # Trying every form is slow.
            break
    return parsed


def _doubt_about_dates(name: str, cells: Sequence[str], readings: list[dict[str, tuple[str, datetime]]]) -> str | None:
    """Say why a column of dates cannot be read, if it cannot. `readings` take the day first, and the month first."""
    day_first, month_first = readings
    parsed = max(readings, key=len)
    if unread := next((cell for cell in cells if cell not in parsed and re.search("[0-9]", cell)), None):
        return f"holds {shorten(unread, 30)!r} among dates of another form"
    if len(day_first) == len(month_first):
        for cell, (_, moment) in day_first.items():
            if cell not in month_first or month_first[cell][1] != moment:
                return f"has {cell}, which may have the day or the month first"
    if not _BIRTH_TITLE.search(name):
        for cell, (form, moment) in parsed.items():
            if "%y" in form and moment.year > date.today().year + _YEARS_AHEAD:
                return f"has {cell}, which may be in {moment.year - 100} or {moment.year}"
    return None
