"""How tables join: the keys that their names and values imply, and the way from one table to another."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from attrs import evolve, frozen

from wisp.workspace.tables.name_words import stems, words_of
from wisp.workspace.tables.schema import BadQuery, Column, Database, ForeignKey, Table, quoted
from wisp.workspace.tables.sql_engine import Engine

_KEY_WORDS = frozenset({"id", "code"})
_SAMPLED_ROWS = 1000
_LEAST_SHARE_FOUND = 0.8
_LOOK_UP_SECONDS = 2
_MOST_TABLES = 40


@frozen
class Link:
    """A foreign key, followed in either direction."""

    table: str
    column: str
    other_table: str
    other_column: str


def links_of(name: str, database: Database) -> list[Link]:
    """List the ways from the table `name` to another."""
    links = []
    for table in database.tables:
        for key in table.keys:
            other = database.table(key.other_table)
            if other is None or other is table:
                continue
            if table.name == name:
                links.append(Link(name, key.column, other.name, key.other_column))
            elif other.name == name:
                links.append(Link(name, key.other_column, table.name, key.column))
    return links


def path_to(goal: str, starts: Sequence[str], database: Database) -> list[Link]:
    """Find the shortest way to the table `goal` from any of `starts`. It is empty unless there is just one."""
    paths: list[list[Link]] = [[link] for start in starts for link in links_of(start, database)]
    seen = set(starts)
    while paths := [path for path in paths if path[-1].other_table not in seen]:
        if arriving := [path for path in paths if path[-1].other_table == goal]:
            # Ways from two starts are both right. Two ways from one, as by `origin` and `destination`, are not.
            from_first = [path for path in arriving if path[0].table == arriving[0][0].table]
            return from_first[0] if len(from_first) == 1 else []
        seen.update(path[-1].other_table for path in paths)
        paths = [[*path, link] for path in paths for link in links_of(path[-1].other_table, database)]
    return []


def are_unrelated(one: tuple[Table, Column], other: tuple[Table, Column], database: Database) -> bool:
    """Whether two columns identify different things, such as a shop and a customer, in tables that keys do link."""
    if one[0].name == other[0].name or one[1].name.lower() == other[1].name.lower() != "id":
        return False
    if not any(_is_an_identifier(*each, database) for each in (one, other)):
        return False
    is_linked = any(link.other_table == other[0].name for link in links_of(one[0].name, database))
    if not is_linked and not path_to(other[0].name, [one[0].name], database):
        return False
    return _referent(*one) != _referent(*other)


def _is_an_identifier(table: Table, column: Column, database: Database) -> bool:
    linking = {link.column.lower() for link in links_of(table.name, database)}
    return column.name.lower() in (*linking, "id")


def _referent(table: Table, column: Column) -> tuple[str, str]:
    """Name the table and column that a column refers to, which may be its own."""
    for key in table.keys:
        if key.column.lower() == column.name.lower():
            return key.other_table.lower(), key.other_column.lower()
    return table.name.lower(), column.name.lower()


def with_keys(engine: Engine) -> Database:
    """Give each table that declares no foreign keys those that its names and values imply. It blocks."""
    database = engine.database
    tables = []
    for table in database.tables:
        if not table.keys:
            found = (_key_for(column, table, engine) for column in table.columns)
            table = evolve(table, keys=tuple(key for key in found if key))
        tables.append(table)
    return evolve(database, tables=tuple(tables))


def _key_for(column: Column, table: Table, engine: Engine) -> ForeignKey | None:
    """Find what a column refers to. A plain name settles it, and a vaguer one counts if the values bear it out."""
    # A shorter name comes first, so that `order_id` refers to `order` and not to `order_items`.
    tables = sorted(engine.database.tables, key=lambda each: len(each.name))
    for other in tables:
        if identifier := _identifier_named(column.name, other):
            if other is table or _is_digits(column) != _is_digits(identifier):
                return None
            return ForeignKey(column.name, other.name, identifier.name)
    if len(tables) > _MOST_TABLES:
        return None
    others = [other for other in tables if other is not table]
    for candidates in (_keys_by_likeness(column, others), _keys_by_ending(column, table, others)):
        confirmed = [key for key in candidates if _values_match(table, key, engine)]
        if len(confirmed) == 1:
            return confirmed[0]
    return None


def _identifier_named(name: str, table: Table) -> Column | None:
    """Find the column of `table` that `name` stands for, as `shop_id` does for `shops.id` or `shops.shop_id`."""
    wanted, title = set(words_of(name)) - _KEY_WORDS, words_of(table.name)
    for column in table.columns:
        *subject, last = words_of(column.name) or [""]
        if last not in _KEY_WORDS or not set(subject) <= set(title):
            continue
        if subject and wanted == set(subject):
            return column
        if not subject and wanted in (set(title), set(title[-1:])):
            return column
    return None


def _keys_by_likeness(column: Column, others: list[Table]) -> Iterator[ForeignKey]:
    """Propose a key for a column such as `sold_in_shop`, or for one that another table has under the same name."""
    words = set(words_of(column.name))
    if words <= _KEY_WORDS:
        return
    for other in others:
        identifier, twin = _identifier(other), other.column(column.name)
        is_like_the_title = bool(stems(words - _KEY_WORDS, 4) & stems(words_of(other.name), 4))
        if twin and (twin is identifier or is_like_the_title):
            yield ForeignKey(column.name, other.name, twin.name)
        elif is_like_the_title:
            yield ForeignKey(column.name, other.name, identifier.name)


def _keys_by_ending(column: Column, table: Table, others: list[Table]) -> Iterator[ForeignKey]:
    """Propose each other table for a column such as `owner_id`, whose name does not say which one it refers to."""
    words = words_of(column.name)
    if len(words) < 2 or words[-1] not in _KEY_WORDS:
        return
    for other in others:
        identifier = _identifier(other)
        if _KEY_WORDS.issuperset(words_of(identifier.name)):
            yield ForeignKey(column.name, other.name, identifier.name)


def _identifier(table: Table) -> Column:
    """Find the column that most likely tells a table's rows apart."""
    return table.column("id") or table.columns[0]


def _is_digits(column: Column) -> bool:
    """Go by the values and not the type, since SQLite may hold a number as text."""
    return all(map(str.isdigit, column.examples))


def _values_match(table: Table, key: ForeignKey, engine: Engine) -> bool:
    """Whether the column that `key` refers to has no repeats, and holds most of the values that refer to it."""

    def values(table: str, column: str) -> str:
        return f"SELECT CAST({quoted(column)} AS TEXT) AS cell FROM {quoted(table)} WHERE {quoted(column)} IS NOT NULL"

    own, others = values(table.name, key.column), values(key.other_table, key.other_column)
    query = (
        f"SELECT avg(CASE WHEN cell IN ({others}) THEN 1.0 ELSE 0 END), "
        f"(SELECT count(*) - count(DISTINCT cell) FROM ({others} LIMIT {_SAMPLED_ROWS})) "
        f"FROM ({own} LIMIT {_SAMPLED_ROWS})"
    )
    with suppress(BadQuery):
        [(share_found, repeats)] = engine.look_up(query, 1, _LOOK_UP_SECONDS).rows
        return repeats == "0" and float(share_found or 0) >= _LEAST_SHARE_FOUND
    return False
