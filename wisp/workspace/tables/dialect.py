"""Translating a query from SQLite's dialect, which models and people know best, into DuckDB's."""

from sqlglot import exp

from wisp.workspace.tables.schema import CELL, BadQuery, Column, Database
from wisp.workspace.tables.sql_tree import (
    ARITHMETIC,
    ORDERING,
    owner_of,
    parse,
    quoted_words_as_text,
    selected_as,
    use_of,
)

# The schema whose views also have SQLite's `rowid`, which `SELECT *` must not show.
NUMBERED = "numbered"

# What SQLite has and DuckDB lacks or does in another way, and two of wisp's own: `occurrences` and `word`.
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
CREATE MACRO occurrences(x, words) AS len(string_split(lower(x), lower(words))) - 1;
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
_SHOWING = (exp.Select, exp.Alias, exp.Group, exp.Count, exp.Distinct, exp.Is, exp.EQ, exp.NEQ, exp.In)


class UnclearValues(BadQuery):
    """The query computes with a column whose meaning the file leaves open."""


def _ordered_as(node: exp.Expr) -> exp.Expr | None:
    """Find what an alias or a position in ORDER BY stands for."""
    select = node.find_ancestor(exp.Select)
    if select is None or not isinstance(node.parent, exp.Ordered):
        return None
    return selected_as(node, select)


def for_duckdb(sql: str, database: Database) -> tuple[str, list[str]]:
    """Translate a query, and name its columns as SQLite would. Raises `BadQuery`."""
    query = parse(sql)
    names = [] if query.is_star else [_name_of(selected) for selected in query.selects]
    quoted_words_as_text(query, database)
    for ordered in list(query.find_all(exp.Ordered)):
        meant = _ordered_as(ordered.this)
        if isinstance(meant, exp.Column):
            ordered.set("this", meant.copy())
    for node in list(query.find_all(exp.Column)):
        owner = owner_of(node, database)
        if owner and _ordered_as(node) is None:
            _read_as_used(node, owner[1])
    if any(node.name.lower() == "rowid" for node in query.find_all(exp.Column)):
        _use_numbered_views(query, database)
    for select in query.find_all(exp.Select):
        _aggregate_bare_columns(select)
    for part in reversed(list(query.dfs())):  # Inner ones first.
        translated = _translated(part)
        if translated is not None:
            part.replace(translated)
    return query.sql("duckdb", identify=True, comments=False), names


def _name_of(selected: exp.Expr) -> str:
    if isinstance(selected, exp.Alias | exp.Column):
        return selected.output_name
    return selected.sql("sqlite")


def _use_numbered_views(query: exp.Query, database: Database) -> None:
    defined = {each.alias.lower() for each in query.find_all(exp.CTE)}
    for table in query.find_all(exp.Table):
        if database.table(table.name) and table.name.lower() not in defined:
            table.set("db", exp.to_identifier(NUMBERED))


def _sql(template: str, *parts: exp.Expr | str) -> exp.Expr:
    """Make a node that is DuckDB's SQL as it stands."""
    texts = (part if isinstance(part, str) else _text_of(part) for part in parts)
    return exp.Var(this=template.format(*texts))


def _text_of(node: exp.Expr) -> str:
    return node.sql("duckdb", identify=True, comments=False)


def _read_as_used(node: exp.Column, column: Column) -> None:
    """Have a column that is shown as written give its number or its order, where the query computes with it."""
    use = use_of(node)
    is_summed = isinstance(use, (*ARITHMETIC, exp.Cast)) or _is_total(use)
    is_matched_with_number = isinstance(use, exp.EQ | exp.In) and any(each.is_number for each in use.iter_expressions())
    is_searched_for_words = isinstance(use, exp.Like) and not any(map(str.isdigit, use.expression.sql()))
    if column.doubt and not isinstance(use, _SHOWING) and not is_searched_for_words:
        raise UnclearValues(column.doubt)
    if column.kind == "version" and isinstance(use, ORDERING) and use is node.parent:
        _order_as_versions(node, use)
    elif column.number and (
        is_summed or isinstance(use, ORDERING) or (is_matched_with_number and column.kind == "text")
    ):
        node.replace(exp.Anonymous(this="number_in", expressions=[node.copy(), exp.Var(this=column.number)]))
    elif not column.is_numeric and isinstance(use, exp.Predicate):
        # SQLite compares a text column with a number as text. By size, that would put 10 before 9.
        for number in [each for each in use.iter_expressions() if each.is_number]:
            if isinstance(use, ORDERING) and column.kind == "text":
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
    return isinstance(node, exp.AggFunc) or _is_total(node)


def _is_total(node: exp.Expr | None) -> bool:
    """Whether a node calls SQLite's `total`, which sqlglot does not know."""
    return isinstance(node, exp.Anonymous) and node.name.lower() == "total"


def _aggregate_bare_columns(select: exp.Select) -> None:
    """Give a value to each column that a grouped query names outside its keys and aggregates.

    SQLite allows those. It takes the value of the row with the one MIN or MAX, or else that of any row.
    """
    group = select.args.get("group")
    keys = list(group.expressions) if group else []
    keys += [selected_as(key, select) or key for key in keys]

    def is_settled(node: exp.Expr) -> bool:
        return isinstance(node, exp.Query | exp.Filter) or _is_aggregate(node) or node in keys

    clauses = [*select.expressions, *filter(None, (select.args.get("having"), select.args.get("order")))]
    nodes = [node for clause in clauses for node in clause.walk(prune=is_settled)]
    aggregates = [node for node in nodes if _is_aggregate(node) or isinstance(node, exp.Filter)]
    if not group and not aggregates:
        return
    extremes = list({node for node in aggregates if isinstance(node, exp.Max | exp.Min)})
    for node in nodes:
        if not isinstance(node, exp.Column) or node in keys or node.is_star:
            continue
        is_after_the_selection = node.find_ancestor(exp.Having, exp.Order, exp.Select) is not select
        if is_after_the_selection and selected_as(node, select):
            continue
        value: exp.Expr = exp.Anonymous(this="first", expressions=[node.copy()])
        if len(extremes) == 1:
            pick = exp.ArgMax if isinstance(extremes[0], exp.Max) else exp.ArgMin
            value = pick(this=node.copy(), expression=extremes[0].this.copy())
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
    return _sql("strftime({}, {})::BIGINT" if isinstance(use, ARITHMETIC) else "strftime({}, {})", moment, form)


def _moment(arguments: list[exp.Expr]) -> str:
    """Give SQL for a time with SQLite's modifiers applied, such as `'start of month'` and `'-7 days'`."""
    value, *modifiers = [_text_of(each) for each in arguments] or ["'now'"]
    moment = f"moment({value})"
    for modifier in modifiers:
        moment = f"to_timestamp({value})::TIMESTAMP" if modifier == "'unixepoch'" else f"moved({moment}, {modifier})"
    return moment
