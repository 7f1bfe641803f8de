"""What stands out in a log: around a time, or where its trouble begins. All of it blocks.

A line stands out when its message is rare in the whole log, or far more frequent in one stretch than elsewhere.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from attrs import evolve, frozen

from wisp.condense.logs.severity import SEVERITIES
from wisp.workspace.tables.name_words import key_words, words_of
from wisp.workspace.tables.schema import Database, literal
from wisp.workspace.tables.sql_engine import Engine, open_engine

_MOST_ROWS = 200_000
_MOST_MESSAGES = 5000
_MOST_SHOWN = 7
_MOST_SHOWN_BEFORE = 4

# A burst has at least so many lines, and comes so many times as often as its message does elsewhere.
_LEAST_BURST = 4
_TIMES_USUAL = 3
# A cause is looked for this far before a burst. Two bursts that are this few lines apart are one.
_LINES_BEFORE = 300
_MINUTES_BEFORE = 15
_LINES_BETWEEN = 30

_WEIGHTS = {"fault": 10, "error": 3, "warning": 1}
_WEIGHT_IF_ASKED_ABOUT = 20


@frozen
class Event:
    """A line that stands for its message, which comes `count` times in some stretch and `overall` in the log.

    `line` is its number in its file, and `row` its position in the table, which may hold several files.
    """

    file: str
    line: int
    row: int
    time: str
    text: str
    severity: str
    count: int
    overall: int


@frozen
class Trouble:
    """The `errors` of a log's worst stretch, the rare lines `before` it, and those `after` its start.

    They are a burst, or else the log's one worst line. With no errors, the log has none that stand out.
    """

    lines: int
    errors: tuple[Event, ...] = ()
    before: tuple[Event, ...] = ()
    after: tuple[Event, ...] = ()
    is_burst: bool = False


@frozen
class Window:
    """The `lines` from `start` to `end`, and the `unusual` ones among them.

    The log runs from `first` to `last`, and has lines at the same time of day on so many `other_days`.
    """

    start: str
    end: str
    lines: int
    unusual: tuple[Event, ...]
    usual: tuple[Event, ...]
    first: str
    last: str
    other_days: int = 0


@frozen(order=True)
class _Stretch:
    """The rows from `first` to `last`, in which a message has `excess` more lines than at its usual rate."""

    excess: float
    first: int
    last: int
    is_burst: bool = True


def main_messages(database: Database) -> list[Event]:
    """List every message, the most severe first and then the commonest."""
    with open_engine(database) as engine:
        return sorted(_events(engine, "1"), key=lambda each: (SEVERITIES.index(each.severity), -each.count))


def find_trouble(database: Database, question: str, clock: str | None) -> Trouble:
    """Find the largest burst of errors, or the one that the question names by its words or by its `clock`."""
    with open_engine(database) as engine:
        total = _count_lines(engine)
        stretch = _worst_stretch(engine, total, key_words(question) - {"error", "log", "warning"}, clock)
        if stretch is None:
            return Trouble(total)
        errors = _errors_in(stretch, engine, total)
        if not errors:
            return Trouble(total)
        before = _rare_lines_before(stretch.first, errors[0].time, engine, total)
        return Trouble(total, errors, before, _new_lines_after(stretch, engine, total), stretch.is_burst)


def _worst_stretch(engine: Engine, total: int, asked: set[str], clock: str | None) -> _Stretch | None:
    """Choose among the bursts and the lone errors, by their size, their severity and the words that were `asked`."""
    is_trouble = "severity != 'info'"
    if clock:
        seconds_apart = f"abs(strftime('%s', time(time)) - strftime('%s', {literal(clock)}))"
        is_trouble += f" AND {seconds_apart} < {60 * _MINUTES_BEFORE}"
    events = {each.row: each for each in _events(engine, is_trouble)}

    weighed = []
    for rows in _rows_of_each_message(engine, is_trouble):
        event = events.get(rows[0])
        if event is None:
            continue
        stretch = _densest(rows, total)
        if stretch.excess < max(_LEAST_BURST - 1, len(rows) / 4):
            if len(rows) >= _LEAST_BURST or event.severity == "warning":
                continue  # It comes all the time, or matters too little alone.
            stretch = _Stretch(1, rows[0], rows[0], is_burst=False)
        weight = _WEIGHTS[event.severity] * stretch.excess
        if asked.intersection(words_of(event.text)):
            weight *= _WEIGHT_IF_ASKED_ABOUT
        weighed.append((weight, stretch))
    if not weighed:
        return None
    _, worst = max(weighed, key=lambda each: (each[0], each[1].is_burst))

    # Trouble often starts with another message than the one that it repeats most.
    bursts = [each for _, each in weighed if each.is_burst and each.last - each.first < total / 2]
    for burst in sorted(bursts, key=lambda each: -each.first):
        if burst.first < worst.first <= burst.last + _LINES_BETWEEN:
            worst = evolve(worst, first=burst.first)
    return worst


def _rows_of_each_message(engine: Engine, where: str) -> list[list[int]]:
    query = f"SELECT rowid, dense_rank() OVER (ORDER BY message) FROM log WHERE {where} ORDER BY 1"
    rows: defaultdict[str | None, list[int]] = defaultdict(list)
    for row, message in engine.run(query, _MOST_ROWS).rows:
        rows[message].append(int(row or 0))
    return list(rows.values())


def _densest(rows: Sequence[int], total: int) -> _Stretch:
    """Find the run of `rows` that most exceeds their usual rate. This is Kadane's search for the largest sum."""
    usual_rate = min(1.5 * len(rows) / total, 0.5)
    excess, first, previous = 0.0, rows[0], rows[0]
    best = _Stretch(excess, first, first)
    for row in rows:
        excess -= usual_rate * (row - previous)
        if excess <= 0:
            excess, first = 0, row
        excess += 1
        previous = row
        best = max(best, _Stretch(excess, first, row))
    return best


def _errors_in(stretch: _Stretch, engine: Engine, total: int) -> tuple[Event, ...]:
    """Pick the stretch's first error, and the two that it repeats most."""
    share = (stretch.last - stretch.first + 1) / total
    events = _events(engine, f"rowid BETWEEN {stretch.first} AND {stretch.last} AND severity != 'info'")
    errors = [each for each in events if _is_unusual(each, share) or each.row == stretch.first]
    commonest = sorted(errors[1:], key=lambda each: -each.count)[:2]
    return _in_order([*errors[:1], *commonest])


def _rare_lines_before(row: int, time: str, engine: Engine, total: int) -> tuple[Event, ...]:
    """Pick the lines just before a row that the log has seldom or only there, the rarest and nearest first."""
    is_recent = f"julianday({literal(time)}) - julianday(time) BETWEEN 0 AND {_MINUTES_BEFORE / (24 * 60)}"
    earlier = _events(engine, f"rowid < {row} AND (rowid >= {row - _LINES_BEFORE} OR {is_recent})", latest=True)
    rare = [each for each in earlier if _is_rare(each, total) or (each.count == each.overall and total > 1000)]
    rare.sort(key=lambda each: (each.overall - each.count + 1) * (row - each.row + 20))
    return _in_order(rare[:_MOST_SHOWN_BEFORE])


def _new_lines_after(stretch: _Stretch, engine: Engine, total: int) -> tuple[Event, ...]:
    """Pick the lines that the log has only during a stretch or just after it, such as that of a rollback."""
    later = _events(engine, f"rowid BETWEEN {stretch.first + 1} AND {stretch.last + _LINES_BETWEEN}")
    new = [each for each in later if each.severity == "info" and each.overall == each.count and _is_rare(each, total)]
    return tuple(new[:2])


def look_around(database: Database, clock: str, day: str | None) -> Window | None:
    """Look at the minutes around `clock`, on `day` or else on the day with most trouble then.

    Give nothing for a log that has no times.
    """
    with open_engine(database) as engine:
        [(first, last)] = engine.run("SELECT min(time), max(time) FROM log", 1).rows
        if first is None or last is None:
            return None
        for minutes in (2, 10):
            start, end = _minutes_around(clock, minutes)
            inside = f"time(time) BETWEEN '{start}:00' AND '{end}:59'"
            if day:
                inside += f" AND date(time) = {literal(day)}"
            if days := _days_by_trouble(engine, inside):
                break
        else:
            return Window(start, end, 0, (), (), first, last)
        events = _events(engine, f"{inside} AND date(time) = {literal(days[0])}")
        total = _count_lines(engine)

    lines = sum(each.count for each in events)
    unusual = [each for each in events if _is_rare(each, total) or _is_unusual(each, lines / total)]
    unusual.sort(key=lambda each: (each.count < each.overall, SEVERITIES.index(each.severity), each.overall))
    usual = sorted((each for each in events if each not in unusual), key=lambda each: -each.count)
    has_several_days = "-" in first and first[:10] != last[:10]
    if has_several_days:
        start = f"{days[0]} {start}"
    return Window(start, end, lines, _in_order(unusual[:_MOST_SHOWN]), tuple(usual[:3]), first, last, len(days) - 1)


def _minutes_around(clock: str, minutes: int) -> tuple[str, str]:
    """Give the first and last minute of a window, which stays within one day."""
    middle = datetime.fromisoformat(f"2000-01-01 {clock}")
    start = max(middle - timedelta(minutes=minutes), middle.replace(hour=0, minute=0))
    end = min(middle + timedelta(minutes=minutes), middle.replace(hour=23, minute=59))
    return f"{start:%H:%M}", f"{end:%H:%M}"


def _days_by_trouble(engine: Engine, where: str) -> list[str]:
    query = f"SELECT date(time) FROM log WHERE {where} GROUP BY 1 ORDER BY sum(severity != 'info') DESC, 1 DESC"
    return [day or "" for (day,) in engine.run(query, _MOST_ROWS).rows]


def _is_rare(event: Event, total: int) -> bool:
    if total < 200:
        return event.overall <= 2
    return event.overall <= max(5, total // 500)


def _is_unusual(event: Event, share: float) -> bool:
    """Whether a message comes far more often in a stretch, which is this `share` of the log, than in the rest."""
    elsewhere = event.overall - event.count
    is_often = event.count >= _LEAST_BURST and event.count * (1 - share) >= _TIMES_USUAL * elsewhere * share
    return is_often or not elsewhere


def _in_order(events: Sequence[Event]) -> tuple[Event, ...]:
    return tuple(sorted(events, key=lambda each: each.row))


def _events(engine: Engine, where: str, *, latest: bool = False) -> list[Event]:
    """Fetch the first line of each message among the rows `where` a test holds, or else its `latest`."""
    found = engine.run(
        f"""
        WITH here AS (SELECT message, {"max" if latest else "min"}(rowid) AS place, count(*) AS times FROM log
                WHERE message IS NOT NULL AND ({where}) GROUP BY message),
            everywhere AS (SELECT message, count(*) AS overall FROM log GROUP BY message)
        SELECT file, line, place, time, substr(text, 1, 2000), severity, times, overall
        FROM here JOIN everywhere USING (message) JOIN log ON log.rowid = place ORDER BY place
        """,
        _MOST_MESSAGES,
    )
    events = []
    for file, line, row, time, text, severity, count, overall in ([cell or "" for cell in row] for row in found.rows):
        events.append(Event(file, int(line), int(row), time, text, severity, int(count), int(overall)))
    return events


def _count_lines(engine: Engine) -> int:
    [(count,)] = engine.run("SELECT count(*) FROM log", 1).rows
    return int(count or 0)
