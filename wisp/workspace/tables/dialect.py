"""Reading a query in SQLite's dialect, which models and people know best, and saying it in DuckDB's."""

import logging
from collections.abc import Iterator

import sqlglot
from sqlglot import exp

from wisp.workspace.tables.schema import CELL, Column, Database, Table
from wisp.workspace.tables.sql_engine import BadQuery

# The schema whose views also have SQLite's `rowid`, which `SELECT *` must not show.
NUMBERED = "numbered"

# What SQLite has and DuckDB lacks, or does in another way.
FUNCTIONS = r"""
CREATE MACRO moment(x) AS CASE WHEN x::VARCHAR = 'now' THEN now()::TIMESTAMP
    ELSE coalesce(try_cast(x::VARCHAR AS TIMESTAMP), '2000-01-01'::DATE + try_cast(x::VARCHAR AS TIME)) END;
CREATE MACRO moved(t, how) AS CASE
    WHEN how = 'start of year' THEN date_trunc('year', t)
    WHEN how = 'start of month' THEN date_trunc('month', t)
    WHEN how = 'start of day' THEN date_trunc('day', t)
    WHEN how LIKE 'weekday %' THEN t + to_days(((try_cast(how[9:] AS INTEGER) - dayofweek(t) + 7) % 7)::INTEGER)
    WHEN how IN ('localtime', 'utc') THEN t
    ELSE t + ltrim(how, '+')::INTERVAL END;
CREATE MACRO leading_number(x) AS coalesce(try_cast(x AS DOUBLE),
    try_cast(regexp_extract(x::VARCHAR, '^\s*[-+]?[0-9]*\.?[0-9]+') AS DOUBLE), CASE WHEN x IS NOT NULL THEN 0 END);
CREATE MACRO whole_number(x) AS CASE WHEN regexp_full_match(x::VARCHAR, '-?[0-9]+') THEN x::VARCHAR::BIGINT
    ELSE trunc(leading_number(x))::BIGINT END;
CREATE MACRO version_order(x) AS regexp_extract_all(x::VARCHAR, '[0-9]+')::BIGINT[];
CREATE MACRO sqlite_type(x) AS CASE WHEN x IS NULL THEN 'null' WHEN typeof(x) = 'VARCHAR' THEN 'text'
    WHEN typeof(x) LIKE '%INT%' THEN 'integer' ELSE 'real' END;
"""

_OF_A_MOMENT = {
    "date": "strftime({}, '%Y-%m-%d')",
    "datetime": "strftime({}, '%Y-%m-%d %H:%M:%S')",
    "time": "strftime({}, '%H:%M:%S')",
    "julianday": "(epoch({}) / 86400.0 + 2440587.5)",
    "unixepoch": "epoch({})::BIGINT",
}
_ON_TEXT = (exp.Like, exp.Glob, exp.RegexpLike, exp.Substring, exp.StrPosition, exp.Length, exp.Replace, exp.Trim)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg, exp.Sum, exp.Avg, exp.Abs, exp.Round, exp.Median)
_ORDERING = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.Max, exp.Min, exp.Ordered)


class UnclearValues(BadQuery):
    """The query computes with a column whose meaning the file leaves open."""


def parse(sql: str) -> exp.Query:
    """Parse one `SELECT`, or raise `BadQuery`."""
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    try:
        statements = [
            each for each in sqlglot.parse(sql, read="sqlite") if each and not isinstance(each, exp.Semicolon)
        ]
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        raise BadQuery(f"it is not valid SQL: {str(error).partition('. Line')[0][:200]}") from None
    if len(statements) != 1 or not isinstance(query := statements[0], exp.Query) or query.find(exp.DML, exp.Into):
        raise BadQuery("only a SELECT is allowed")
    return query


def tables_in(query: exp.Expr, database: Database) -> Iterator[tuple[str, Table]]:
    """Find the tables of `database` that a query reads, each with what it is called there."""
    for node in query.find_all(exp.Table):
        if table := database.table(node.name):
            yield node.alias_or_name.lower(), table


def owner_of(node: exp.Column, database: Database) -> tuple[Table, Column] | None:
    """Find the column that a name stands for, looking in the nearest `SELECT` first."""
    scope: exp.Expr | None = node
    while scope := scope and scope.find_ancestor(exp.Select):
        found = list(tables_in(scope, database))
        named = [table for alias, table in found if alias == node.table.lower()]
        for table in named or [table for _, table in found]:
            if column := table.column(node.name):
                return table, column
    root = node.root()  # It may come through a WITH.
    return next(((t, column) for _, t in tables_in(root, database) if (column := t.column(node.name))), None)


def _selected_as(node: exp.Expr) -> exp.Expr | None:
    """Find what an alias or a position in ORDER BY stands for."""
    select = node.find_ancestor(exp.Select)
    if select is None or not isinstance(node.parent, exp.Ordered):
        return None
    if node.is_int and 0 < int(node.name) <= len(select.expressions):
        return select.expressions[int(node.name) - 1].unalias()  # type: ignore[no-any-return]
    aliases = {each.alias.lower(): each.this for each in select.expressions if isinstance(each, exp.Alias)}
    return aliases.get(node.name.lower()) if isinstance(node, exp.Column) and not node.table else None


def for_duckdb(sql: str, database: Database) -> tuple[str, list[str]]:
    """Translate a query, and name its columns as SQLite would. Raises `BadQuery`."""
    query = parse(sql)
    names = [
        each.output_name if isinstance(each, exp.Alias | exp.Column) else each.sql("sqlite") for each in query.selects
    ]
    if query.is_star:
        names = []
    quoted_words_as_text(query, database)
    for ordered in list(query.find_all(exp.Ordered)):
        if isinstance(meant := _selected_as(ordered.this), exp.Column):
            ordered.set("this", meant.copy())
    for node in list(query.find_all(exp.Column)):
        if _selected_as(node) is None and (owner := owner_of(node, database)):
            _read_as_used(node, owner[1])
    if any(node.name.lower() == "rowid" for node in query.find_all(exp.Column)):
        common = {each.alias.lower() for each in query.find_all(exp.CTE)}
        for table in query.find_all(exp.Table):
            if database.table(table.name) and table.name.lower() not in common:
                table.set("db", exp.to_identifier(NUMBERED))
    for select in query.find_all(exp.Select):
        _aggregate_bare_columns(select)
    for inner in reversed(list(query.dfs())):  # Inner ones first.
        if (translated := _translated(inner)) is not None:
            inner.replace(translated)
    return query.sql("duckdb", identify=True, comments=False), names


def _sql(template: str, *parts: exp.Expr | str) -> exp.Expr:
    """Make a node that is DuckDB's SQL as it stands."""
    texts = (part if isinstance(part, str) else _text_of(part) for part in parts)
    return exp.Var(this=template.format(*texts))


def _text_of(node: exp.Expr) -> str:
    return node.sql("duckdb", identify=True, comments=False)


def quoted_words_as_text(query: exp.Query, database: Database) -> None:
    """In `city = "Paris"`, SQLite takes a name that no column has for text."""
    aliases = {each.alias.lower() for each in query.find_all(exp.Alias)}
    for node in list(query.find_all(exp.Column)):
        is_compared = isinstance(node.parent, exp.Predicate) and node.arg_key != "this"
        is_unknown = not node.table and node.name.lower() not in aliases and not owner_of(node, database)
        if is_compared and is_unknown and node.this.args.get("quoted"):
            node.replace(exp.Literal.string(node.name))


def _read_as_used(node: exp.Column, column: Column) -> None:
    """Have a column that is shown as written give its number or its order, where the query computes with it."""
    use = node.parent
    while isinstance(use, exp.Paren | exp.Coalesce | exp.Nullif):
        use = use.parent
    is_summed = isinstance(use, (*_ARITHMETIC, exp.Cast)) or (
        isinstance(use, exp.Anonymous) and use.name.lower() == "total"
    )
    is_shown = isinstance(
        use, exp.Select | exp.Alias | exp.Group | exp.Count | exp.Distinct | exp.Is | exp.EQ | exp.NEQ | exp.In
    )
    if column.doubt and not is_shown:
        raise UnclearValues(column.doubt)
    if column.kind == "version" and isinstance(use, _ORDERING) and use is node.parent:
        _order_as_versions(node, use)
    elif column.number and (is_summed or isinstance(use, _ORDERING)):
        node.replace(exp.Anonymous(this="number_in", expressions=[node.copy(), exp.Var(this=column.number)]))
    elif not column.is_numeric and isinstance(use, exp.Predicate):
        # SQLite compares a text column with a number as text. By size, that would put 10 before 9.
        for number in [each for each in use.iter_expressions() if each.is_number]:
            if isinstance(use, _ORDERING) and column.kind == "text":
                raise BadQuery(f"{column.name} holds text, which cannot be compared with {number.sql()}")
            number.replace(exp.Literal.string(number.sql()))


def _order_as_versions(node: exp.Column, use: exp.Expr) -> None:
    def order(version: exp.Expr) -> exp.Expr:
        return exp.Anonymous(this="version_order", expressions=[version.copy()])

    if isinstance(use, exp.Max | exp.Min):
        pick = exp.ArgMax if isinstance(use, exp.Max) else exp.ArgMin
        use.replace(pick(this=node.copy(), expression=order(node)))
        return
    for side in list(use.iter_expressions()):
        side.replace(order(side))


def _is_aggregate(node: exp.Expr) -> bool:
    if isinstance(node.parent, exp.Window) and node.arg_key == "this":
        return False
    return isinstance(node, exp.AggFunc) or (isinstance(node, exp.Anonymous) and node.name.lower() == "total")


def _aggregate_bare_columns(select: exp.Select) -> None:
    """SQLite lets a grouped query name any column: that of the row with the one MIN or MAX, or else of any row."""
    clauses = [*select.expressions, *filter(None, (select.args.get("having"), select.args.get("order")))]
    group = select.args.get("group")
    keys = []
    aliases = {each.alias.lower(): each.this for each in select.expressions if isinstance(each, exp.Alias)}
    for key in group.expressions if group else ():
        if key.is_int and 0 < int(key.name) <= len(select.expressions):
            key = select.expressions[int(key.name) - 1].unalias()
        keys += [key, aliases.get(key.name.lower(), key)]

    def is_settled(node: exp.Expr) -> bool:
        return isinstance(node, exp.Query | exp.Filter) or _is_aggregate(node) or node in keys

    nodes = [node for clause in clauses for node in clause.walk(prune=is_settled)]
    aggregates = [node for node in nodes if _is_aggregate(node) or isinstance(node, exp.Filter)]
    if not group and not aggregates:
        return
    extremes = {node for node in aggregates if isinstance(node, exp.Max | exp.Min)}
    for node in nodes:
        if not isinstance(node, exp.Column) or node in keys or node.is_star:
            continue
        if (
            not node.table
            and node.name.lower() in aliases
            and node.find_ancestor(exp.Having, exp.Order, exp.Select) is not select
        ):
            continue
        if len(extremes) == 1:
            [extreme] = extremes
            pick = exp.ArgMax if isinstance(extreme, exp.Max) else exp.ArgMin
            value: exp.Expr = pick(this=node.copy(), expression=extreme.this.copy())
        else:
            value = exp.Anonymous(this="first", expressions=[node.copy()])
        node.replace(exp.alias_(value, node.name) if node.parent is select else value)


def _translated(node: exp.Expr) -> exp.Expr | None:
    """Give DuckDB's form of one node, where sqlglot's own would behave differently from SQLite."""
    if isinstance(node, _ON_TEXT):
        node.set("this", _sql("({})::VARCHAR", node.this))
    match node:
        case exp.Like():
            return exp.ILike(**node.args)
        case exp.Div():
            return _sql("({} / nullif({}, 0))", node.this, node.expression)
        case exp.Cast() if node.to.is_type(*exp.DataType.INTEGER_TYPES):
            return _sql("whole_number({})", node.this)
        case exp.Cast() if node.to.is_type(*exp.DataType.REAL_TYPES):
            return _sql("leading_number({})", node.this)
        case exp.Typeof():
            return _sql("sqlite_type({})", node.this)
        case exp.Year() | exp.Month() | exp.Day():
            return _sql("{}(moment({}))", node.key, node.this)
        case exp.Date():
            return _sql(_OF_A_MOMENT["date"], _moment([node.this] if node.this else []))
        case exp.TsOrDsToTimestamp():
            return _sql("moment({})", node.this)
        case exp.TimeToStr():
            return _formatted(node.args["format"], _text_of(node.this))
        case exp.Anonymous():
            return _translated_call(node.name.lower(), node.expressions)
    return None


def _translated_call(name: str, arguments: list[exp.Expr]) -> exp.Expr | None:
    if name == "number_in":
        column, template = arguments
        return _sql("({})", template.name.replace(CELL, _text_of(column)))
    if name in _OF_A_MOMENT:
        return _sql(_OF_A_MOMENT[name], _moment(arguments))
    if name == "strftime" and arguments:
        return _formatted(arguments[0], _moment(arguments[1:]))
    if name == "total" and arguments:
        return _sql("coalesce(sum({}), 0)::DOUBLE", arguments[0])
    return None


def _formatted(form: exp.Expr, moment: str) -> exp.Expr:
    if form.name == "%s":
        return _sql("epoch({})::BIGINT", moment)
    # SQLite reads such a text as a number wherever one is needed, as in `(strftime('%m', day) + 2) / 3`.
    use = form.parent.parent if form.parent else None
    return _sql("strftime({}, {})::BIGINT" if isinstance(use, _ARITHMETIC) else "strftime({}, {})", moment, form)


def _moment(arguments: list[exp.Expr]) -> str:
    """Give SQL for a time with SQLite's modifiers applied, such as `'start of month'` and `'-7 days'`."""
    value, *modifiers = [_text_of(each) for each in arguments] or ["'now'"]
    moment = f"moment({value})"
    for modifier in modifiers:
        moment = f"to_timestamp({value})::TIMESTAMP" if modifier == "'unixepoch'" else f"moved({moment}, {modifier})"
    return moment
