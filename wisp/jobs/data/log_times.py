"""Reading the timestamps of a log, in the many forms that programs write, as `2024-01-31 14:05:09`."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

_SINCE_1970 = re.compile(r"1\d{9}(?:\d{3}|\.\d+)?")
_ONLY_DIGITS = re.compile(r"(\d\d)(\d\d)(\d\d) (\d\d)(\d\d)(\d\d)")
_WITHOUT_SECONDS = re.compile(r"\d{4}-\d\d-\d\d(?: \d\d:\d\d)?")
_WITHOUT_YEAR = re.compile(r"(?:[A-Za-z ]+ \d\d?|\d\d-\d\d) [\d:.,]+")
_BETWEEN_DAY_AND_CLOCK = re.compile(r"(?<=\d{4})[:-](?=\d\d?:)|(?<=\d)[T_](?=\d)")
_CLOCK = re.compile(r"(?<![\d+-])(\d\d?):(\d\d?):(\d\d?)(?:[.,:]\d+)?( ?[AP]M)?(?:Z| ?[+-]\d\d:?\d\d)?(?!\d)")
_DAYS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%a %b %d %Y", "%y %m %d", "%Y%m%d", "%d %m %Y", "%m %d %Y")
_DAYS_WITHOUT_YEAR = ("%b %d", "%a %b %d", "%m %d", "%m%d")
_YEARS_TRIED = 5  # Enough to reach a 29 February.


def lacks_year(stamp: str) -> bool:
    return _WITHOUT_YEAR.fullmatch(stamp) is not None


@lru_cache(maxsize=1024)
def time_of(stamp: str, written: datetime) -> str:
    """Convert a timestamp of a log that was last `written` then. It stays in the log's own time zone.

    A timestamp with no day gives only the time, and one that cannot be read gives nothing.
    """
    if _SINCE_1970.fullmatch(stamp):
        return f"{datetime.fromtimestamp(int(stamp[:10]), UTC):%Y-%m-%d %H:%M:%S}"
    if parts := _ONLY_DIGITS.fullmatch(stamp):
        return "20{}-{}-{} {}:{}:{}".format(*parts.groups())
    if _WITHOUT_SECONDS.fullmatch(stamp):
        return stamp
    stamp = _BETWEEN_DAY_AND_CLOCK.sub(" ", stamp)
    clock = _CLOCK.search(stamp)
    if not clock:
        return ""
    hour, minute, second, half = clock.groups()
    day = _day_of(stamp[: clock.start()] + stamp[clock.end() :], written)
    return f"{day} {hour_of_day(int(hour), half or ''):02}:{minute:0>2}:{second:0>2}".lstrip()


def hour_of_day(hour: int, half: str) -> int:
    """Convert an hour to the 24-hour clock. `half` is "am", "pm" or nothing."""
    if not half:
        return hour
    if "p" in half.lower():
        return hour % 12 + 12
    return hour % 12


@lru_cache(maxsize=1024)
def _day_of(text: str, written: datetime) -> str:
    """Convert a day. One with no year, as in syslog, is the last such day before the log was `written`."""
    parts = " ".join(re.findall(r"[A-Za-z]+|\d+", text))
    for form in _DAYS_WITHOUT_YEAR:
        for year in range(written.year, written.year - _YEARS_TRIED, -1):
            with suppress(ValueError):
                day = datetime.strptime(f"{year} {parts}", f"%Y {form}")
                if day <= written:
                    return f"{day:%Y-%m-%d}"
    for form in _DAYS:
        with suppress(ValueError):
            return f"{datetime.strptime(parts, form):%Y-%m-%d}"
    return ""
