"""What stands out in a log: around a time, or where its trouble begins. All of it blocks.

A line stands out when its message is rare in the whole log, or far more frequent in one stretch than elsewhere.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from attrs import frozen

from wisp.condense.logs.severity import SEVERITIES
from wisp.workspace.tables.name_words import key_words, words_of
from wisp.workspace.tables.schema import Database, literal
from wisp.workspace.tables.sql_engine import Engine, open_engine

_MOST_ROWS = 200_000
_LEAST_BURST = 4
_TIMES_USUAL = 3
_RARE_BEFORE = 4
_MOST_SHOWN = 7
_LINES_BEFORE = 300
_MINUTES_BEFORE = 15


@frozen
class Event:
    """The first line of a message in some stretch, where it comes `count` times, of `overall` in the log."""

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
    """The `lines` from `start` to `end`, and the `unusual` ones among them. The log runs from `first` to `last`."""

    start: str
    end: str
    lines: int
    unusual: tuple[Event, ...]
    usual: tuple[Event, ...]
    first: str
    last: str
    other_days: int = 0


def main_messages(database: Database) -> list[Event]:
    """List every message, the most severe first and then the commonest."""
    with open_engine(database) as engine:
        return sorted(_events(engine, "1"), key=lambda each: (SEVERITIES.index(each.severity), -each.count))


def find_trouble(database: Database, question: str, clock: str | None) -> Trouble:
    """Find the largest burst of errors, or the one that the question names by its words or by its `clock`."""
    with open_engine(database) as engine:
        total = int(_value(engine, "SELECT count(*) FROM log") or 0)
        stretch = _worst_stretch(engine, total, key_words(question), clock)
        if stretch is None:
            return Trouble(total)
        start, end, is_burst = stretch
        during = _events(engine, f"rowid BETWEEN {start} AND {end}")
        share = (end - start + 1) / total
        errors = [
            each for each in during if each.severity != "info" and (_is_unusual(each, share) or each.row == start)
        ]
        if not errors:
            return Trouble(total)
        most = sorted(errors[1:], key=lambda each: -each.count)[:2]
        shown = [each for each in errors if each is errors[0] or each in most]
        lately = f"julianday({literal(errors[0].time)}) - julianday(time) BETWEEN 0 AND {_MINUTES_BEFORE / 1440}"
        earlier = _events(engine, f"rowid < {start} AND (rowid >= {start - _LINES_BEFORE} OR {lately})", latest=True)
        rare = [each for each in earlier if _is_rare(each, total) or (each.count == each.overall and total > 1000)]
        rare.sort(key=lambda each: (each.overall - each.count + 1) * (start - each.row + 20))
        later = _events(engine, f"rowid BETWEEN {start + 1} AND {end + _LINES_BEFORE // 10}")
        after = [
            each for each in later if each.severity == "info" and each.overall == each.count and _is_rare(each, total)
        ]
    return Trouble(total, tuple(shown), _in_order(rare[:_RARE_BEFORE]), tuple(after[:2]), is_burst)


def _worst_stretch(engine: Engine, total: int, asked: set[str], clock: str | None) -> tuple[int, int, bool] | None:
    """Give its first and last row, and whether it is a burst."""
    near = f"abs(strftime('%s', time(time)) - strftime('%s', {literal(clock)})) < 900" if clock else "1"
    query = f"SELECT rowid, dense_rank() OVER (ORDER BY message), severity FROM log WHERE severity != 'info' AND {near}"
    rows: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for row, message, severity in engine.run(f"{query} ORDER BY 1", _MOST_ROWS).rows:
        rows[message or "", severity or ""].append(int(row or 0))
    if not rows:
        return None
    texts = {each.row: set(words_of(each.text)) for each in _events(engine, f"severity != 'info' AND {near}")}

    def weight(key: tuple[str, str]) -> float:
        is_asked = bool(asked & texts.get(rows[key][0], set()) - {"error", "log", "warning"})
        return {"fault": 10, "error": 3, "warning": 1}[key[1]] * (20 if is_asked else 1)

    bursts = {key: _densest(found, total) for key, found in rows.items()}
    bursts = {key: burst for key, burst in bursts.items() if burst[0] >= max(_LEAST_BURST - 1, len(rows[key]) / 4)}
    single = [key for key in rows if len(rows[key]) < _LEAST_BURST and key[1] != "warning"]
    worst = max([*bursts, *single], key=lambda key: weight(key) * bursts.get(key, (1,))[0], default=None)
    if worst is None:
        return None
    start, end = bursts[worst][1:] if worst in bursts else (rows[worst][0], rows[worst][0])
    # Trouble often starts with another message than the one that it repeats most.
    for _, first, last in sorted(bursts.values(), key=lambda burst: -burst[1]):
        if first < start <= last + _LINES_BEFORE // 10 and last - first < total / 2:
            start = first
    return start, end, worst in bursts


def _densest(rows: Sequence[int], total: int) -> tuple[float, int, int]:
    """Find the run of `rows` that most exceeds their usual rate. Give that excess, and its first and last row."""
    usual = min(1.5 * len(rows) / total, 0.5)
    best = excess, start, previous = 0.0, rows[0], rows[0]
    for row in rows:
        excess -= usual * (row - previous)
        if excess <= 0:
            excess, start = 0, row
        excess, previous = excess + 1, row
        best = max(best, (excess, start, row))
    return best


def look_around(database: Database, clock: str, day: str | None) -> Window | None:
    """Look at the minutes around `clock`, on `day` or else on the day with most trouble then. A log may lack times."""
    with open_engine(database) as engine:
        [(first, last, total)] = engine.run("SELECT min(time), max(time), count(*) FROM log", 1).rows
        if first is None or last is None:
            return None
        for minutes in (2, 10):
            middle = datetime.fromisoformat(f"2000-01-01 {clock}")
            start = max(middle - timedelta(minutes=minutes), middle.replace(hour=0, minute=0))
            end = min(middle + timedelta(minutes=minutes, seconds=59), middle.replace(hour=23, minute=59, second=59))
            inside = f"time(time) BETWEEN '{start:%H:%M:%S}' AND '{end:%H:%M:%S}'"
            inside += f" AND date(time) = {literal(day)}" if day else ""
            by_trouble = "ORDER BY sum(severity != 'info') DESC, 1 DESC"
            days = engine.run(f"SELECT date(time) FROM log WHERE {inside} GROUP BY 1 {by_trouble}", 1000).rows
            if days:
                break
        else:
            return Window(f"{start:%H:%M}", f"{end:%H:%M}", 0, (), (), first, last)
        chosen = days[0][0] or ""
        events = _events(engine, f"{inside} AND date(time) = {literal(chosen)}")
    lines, all_lines = sum(each.count for each in events), int(total or 0)
    unusual = [each for each in events if _is_rare(each, all_lines) or _is_unusual(each, lines / all_lines)]
    unusual.sort(key=lambda each: (each.count < each.overall, SEVERITIES.index(each.severity), each.overall))
    usual = sorted((each for each in events if each not in unusual), key=lambda each: -each.count)
    since = f"{chosen} {start:%H:%M}" if first[:10] != last[:10] and "-" in first else f"{start:%H:%M}"
    shown = _in_order(unusual[:_MOST_SHOWN])
    return Window(since, f"{end:%H:%M}", lines, shown, tuple(usual[:3]), first, last, len(days) - 1)


def _is_rare(event: Event, total: int) -> bool:
    return event.overall <= max(2 if total < 200 else 5, total // 500)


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
        5000,
    )
    events = []
    for file, line, row, time, text, severity, count, overall in ([cell or "" for cell in row] for row in found.rows):
        events.append(Event(file, int(line), int(row), time, text, severity, int(count), int(overall)))
    return events


def _value(engine: Engine, query: str) -> str | None:
    return engine.run(query, 1).rows[0][0]
