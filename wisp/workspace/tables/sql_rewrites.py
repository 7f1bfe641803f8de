"""Rewriting the parts of a model's query that SQLite would run, but not as the model meant them.

Each function changes the parsed query in place. The person is shown the query as it ran.
"""

import re

from sqlglot import exp

from wisp.workspace.tables.schema import Column, Database
from wisp.workspace.tables.sql_tree import ORDERING, conjuncts, own_nodes, owner_of, selected_as

YES_AND_NO = ({"1", "true", "t", "yes", "y"}, {"0", "false", "f", "no", "n"})
_PARTS_OF_A_TIME = {
    "year": "CAST(strftime('%Y', {}) AS INTEGER)",
    "quarter": "((CAST(strftime('%m', {}) AS INTEGER) + 2) / 3)",
    "month": "CAST(strftime('%m', {}) AS INTEGER)",
    "day": "CAST(strftime('%d', {}) AS INTEGER)",
    "hour": "CAST(strftime('%H', {}) AS INTEGER)",
}
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_CLOCK = re.compile(r"\d\d:\d\d(?::\d\d)?")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


def rewrite(query: exp.Query, database: Database) -> exp.Query:
    """Make every rewrite of this module. The result may be a new query."""
    _keep_remainders(query)
    _use_strftime(query)
    _use_median(query)
    _match_any_row_of_subquery(query)
    _step_from_the_end_of_a_run(query)
    _compare_parts_of_timestamps(query, database)
    _search_whole_lines(query, database)
    for node in list(query.find_all(exp.Column)):
        if owner := owner_of(node, database):
            _compare_as_stored(node, owner[1], database)
    for select in query.find_all(exp.Select):
        _group_by_what_is_shown(select)
        _rank_groups_by_their_sum(select, database)
    _name_the_picked_row(query, database)
    return _intersect_contradictions(query)


def _keep_remainders(query: exp.Query) -> None:
    """Make `7 / 2` give 3.5. A model means SQLite's 3 only where it sorts values into buckets."""
    for division in list(query.find_all(exp.Div)):
        has_fraction = any(each.is_number and not each.is_int for each in division.find_all(exp.Literal))
        is_cast = any(each.to.is_type(*exp.DataType.REAL_TYPES) for each in division.find_all(exp.Cast))
        if not (has_fraction or is_cast or _makes_buckets(division)):
            division.set("this", exp.Mul(this=division.this.copy(), expression=exp.Literal.number("1.0")))


def _makes_buckets(division: exp.Div) -> bool:
    """Whether a division is like `age / 10 * 10` or `(month + 2) / 3`, or the rows are grouped by it."""
    if not division.expression.is_int or division.find(exp.AggFunc):
        return False
    size, dividend = int(division.expression.name), division.this.unnest()
    use = division.parent.parent if isinstance(division.parent, exp.Paren) else division.parent
    if isinstance(use, exp.Mul) and division.expression in (use.this, use.expression):
        return True
    if isinstance(dividend, exp.Add) and dividend.expression == exp.Literal.number(size - 1):
        return True
    if isinstance(dividend, exp.Sub) and dividend.expression == exp.Literal.number(1):
        return True
    select = division.find_ancestor(exp.Select)
    if select is None or not select.args.get("group") or division.find_ancestor(exp.AggFunc):
        return False
    keys = (selected_as(key, select) or key for key in select.args["group"].expressions)
    return any(division in key.find_all(exp.Div) for key in keys)


def _use_strftime(query: exp.Query) -> None:
    """Replace `YEAR(day)` and `EXTRACT(MONTH FROM day)`, which SQLite lacks."""
    for node in list(query.find_all(exp.Extract, exp.Year, exp.Month, exp.Day, exp.Quarter, exp.Hour)):
        part, moment = node.key, node.this
        if isinstance(node, exp.Extract):
            part, moment = node.name.lower(), node.expression
        if part in _PARTS_OF_A_TIME:
            node.replace(exp.maybe_parse(_PARTS_OF_A_TIME[part].format(moment.sql("sqlite")), dialect="sqlite"))


def _use_median(query: exp.Query) -> None:
    """Replace `AVG(x) AS median`. A model settles for that, since it knows of no median in SQLite."""
    for named in query.find_all(exp.Alias):
        if isinstance(named.this, exp.Avg) and "median" in named.alias.lower():
            named.set("this", exp.Anonymous(this="MEDIAN", expressions=[named.this.this]))


def _match_any_row_of_subquery(query: exp.Query) -> None:
    """Turn `= (SELECT id …)` into `IN`. SQLite would use the subquery's first row and ignore the others."""
    for test in reversed(list(query.find_all(exp.EQ))):
        subquery = test.expression
        if isinstance(subquery, exp.Subquery) and not subquery.find(exp.AggFunc, exp.Limit):
            test.replace(exp.In(this=test.this, query=subquery))


def _step_from_the_end_of_a_run(query: exp.Query) -> None:
    """Have `(SELECT rowid WHERE team = 'A') + 1` follow that team's last row, and `- 1` come before its first."""
    for step in query.find_all(exp.Add, exp.Sub):
        if isinstance(step.this, exp.Subquery) and step.expression.is_int and not step.this.find(exp.Limit):
            shown = step.this.selects[0]
            if isinstance(shown, exp.Column) and shown.name.lower() == "rowid":
                shown.replace((exp.Max if isinstance(step, exp.Add) else exp.Min)(this=shown.copy()))


def _compare_parts_of_timestamps(query: exp.Query, database: Database) -> None:
    """Compare a timestamp's day with a day, and its time with a time. `at <= '2024-01-31'` would lose that day."""
    for test in list(query.find_all(exp.EQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between)):
        bound = test.args.get("high") or test.expression
        owner = owner_of(test.this, database)
        if not owner or owner[1].kind != "timestamp" or not bound.is_string:
            continue
        if _DAY.fullmatch(bound.name) and not isinstance(test, exp.LT | exp.GTE):
            test.set("this", exp.Date(this=test.this.copy()))
        elif _CLOCK.fullmatch(bound.name):
            form = exp.Literal.string("%H:%M:%S" if bound.name.count(":") == 2 else "%H:%M")
            test.set("this", exp.TimeToStr(this=exp.TsOrDsToTimestamp(this=test.this.copy()), format=form))


def _search_whole_lines(query: exp.Query, database: Database) -> None:
    """Look for words anywhere in a log's `text`, since its `message` lacks whatever varies from line to line."""
    for test in list(query.find_all(exp.Like, exp.EQ)):
        owner = owner_of(test.this, database)
        if not owner or not owner[0].is_log or owner[1].name not in ("message", "text"):
            continue
        is_a_template = "<" in test.expression.name
        if test.expression.is_string and not is_a_template:
            words = exp.Literal.string(f"%{test.expression.name.strip('%')}%")
            search = exp.Like(this=exp.column("text", test.this.table or None), expression=words)
            test.replace(exp.Not(this=search) if test.args.get("negate") else search)


def _compare_as_stored(node: exp.Column, column: Column, database: Database) -> None:
    """Correct a comparison with an empty cell, with a number that is held as text, or with a word for yes or no."""
    use = node.parent
    values = [value for value in column.examples if value]
    is_for_an_empty_cell = isinstance(use, exp.EQ) and use.expression == exp.Literal.string("") and not database.sqlite
    if use and (is_for_an_empty_cell or use == node.eq(exp.null())):
        use.replace(node.is_(exp.null()))
    elif column.kind != "text" or not values:
        return
    elif database.sqlite and isinstance(use, ORDERING) and all(map(_NUMBER.fullmatch, values)):
        node.replace(exp.cast(node.copy(), "double"))
    elif isinstance(use, exp.EQ | exp.NEQ | exp.Is) and column.is_choice and node is use.this:
        given = use.expression.sql().strip("'").lower()
        meant = [value for value in values for words in YES_AND_NO if {given, value.lower()} <= words]
        if len(meant) == 1:
            use.expression.replace(exp.Literal.string(meant[0]))


def _group_by_what_is_shown(select: exp.Select) -> None:
    """Add the GROUP BY that `SELECT city, COUNT(*)` lacks. SQLite would put one city beside the count of all."""
    totals = [node for node in own_nodes(select, exp.AggFunc) if not isinstance(node, exp.Min | exp.Max)]
    if select.args.get("group") or select.is_star or select.find(exp.Window) or not totals:
        return
    shown = [each.unalias() for each in select.expressions if isinstance(each.unalias(), exp.Column)]
    if shown and not any(total.find_ancestor(exp.Where) for total in totals):
        select.group_by(*(column.copy() for column in shown), copy=False)


def _rank_groups_by_their_sum(select: exp.Select, database: Database) -> None:
    """Correct `GROUP BY shop ORDER BY sales LIMIT 1`. SQLite would rank each shop by any one of its rows."""
    group, order = select.args.get("group"), select.args.get("order")
    if not group or not order or not select.args.get("limit") or select.args.get("joins") or select.find(exp.AggFunc):
        return
    key = order.expressions[0].this
    owner = owner_of(key, database)
    if owner and owner[1].is_numeric and key not in group.expressions:
        key.replace(exp.Sum(this=key.copy()))


def _name_the_picked_row(query: exp.Query, database: Database) -> None:
    """Add the row's name to `SELECT born … ORDER BY born LIMIT 1`, since the question may well be "who"."""
    if not isinstance(query, exp.Select) or len(query.selects) != 1 or query.args.get("group"):
        return
    order, owner = query.args.get("order"), owner_of(query.selects[0], database)
    if not order or not owner or not query.args.get("limit") or order.expressions[0].this != query.selects[0]:
        return
    table, column = owner
    names = [each for each in table.columns[:3] if each.kind == "text" and each.is_unique and not each.number]
    if names and column.kind != "text" and not table.is_log and not query.args.get("joins"):
        query.select(exp.column(names[0].name), copy=False)


def _intersect_contradictions(query: exp.Query) -> exp.Query:
    """Turn `WHERE year = 1 AND year = 2`, which no row can meet, into a query for what has a row of each."""
    if (
        not isinstance(query, exp.Select)
        or not query.args.get("where")
        or query.find(exp.AggFunc, exp.Order, exp.Limit)
    ):
        return query
    tests = conjuncts(query.args["where"].this)
    for one in tests:
        for other in tests:
            if _contradict(one, other):
                first = query.where(*(test for test in tests if test is not other), append=False)
                second = query.where(*(test for test in tests if test is not one), append=False)
                return first.intersect(second)
    return query


def _contradict(one: exp.Expr, other: exp.Expr) -> bool:
    if not all(isinstance(test.expression, exp.Literal) for test in (one, other)) or one.this != other.this:
        return False
    if isinstance(one, exp.EQ) and isinstance(other, exp.EQ):
        return bool(one.expression != other.expression)
    if isinstance(one, exp.GT | exp.GTE) and isinstance(other, exp.LT | exp.LTE):
        are_numbers = one.expression.is_number and other.expression.is_number
        return bool(are_numbers and float(one.expression.name) > float(other.expression.name))
    return False
