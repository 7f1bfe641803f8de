"""What code can hold against a model's query: reasons to think that its rows do not answer the question.

Samples of one prompt often make the same mistake, so their agreement alone proves little. Each check here yields its
findings as clauses for a person, such as "it does not use 'North'". All of it blocks.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from sqlglot import exp

from wisp.workspace.tables.joins import unrelated_comparisons
from wisp.workspace.tables.log_queries import unused_words
from wisp.workspace.tables.material import Material, quotations_in
from wisp.workspace.tables.name_words import FOR_AN_UNNAMED_COLUMN, NAMING_A_ROW, key_words, names_in, words_of
from wisp.workspace.tables.schema import BadQuery, Column, Database, Table, quoted
from wisp.workspace.tables.sql_engine import Engine, Rows
from wisp.workspace.tables.sql_tree import (
    ARITHMETIC,
    ORDERING,
    conjuncts,
    own_tables,
    owner_of,
    parse,
    selected_as,
    tables_in,
    use_of,
)
from wisp.workspace.tables.unasked import SCALES, unasked_conditions

_NUMBER = re.compile(r"(?<![\w.,:/-])\d+(?:,\d{3})*(?:\.\d+)?(?![\w:/-]|[.,]\d)")
_BOUNDS = (exp.GT, exp.GTE, exp.LT, exp.LTE)
_LOOK_UP_SECONDS = 10
_MOST_BARE_NUMBERS = 20
_MOST_WORDS_FOR_A_ROW = 2  # As in "games played".


def flaws_of(query: exp.Query, written: exp.Query, material: Material, engine: Engine) -> list[str]:
    """Check a query that has been corrected. `written` is how the model wrote it."""
    database = material.database
    if not any(tables_in(query, database)):
        return ["it reads no table"]
    literals = [node.name for each in (query, written) for node in each.find_all(exp.Literal)]
    return [
        *_unused_values(query, literals, material),
        *_unused_numbers(literals, material),
        *_unread_tables(query, material),
        *_bare_count(query, material),
        *_unused_columns(query, literals, material),
        *unused_words(query, material, engine),
        *(f"it adds the condition {_sql(test)}" for test in unasked_conditions(query, material)),
        *_false_joins(query, database),
        *_disjoint_columns(query, engine),
        *_ranking_of_negatives(query, database),
        *_swapped_columns(query, material),
        *_text_used_as_number(query, database),
        *_ranking_by_name(query, database),
        *_ranking_of_one(query),
        *_range_of_one(query),
        *_pointless_columns(query),
    ]


def flaws_of_result(query: exp.Query, result: Rows, database: Database) -> Iterator[str]:
    """Check the shape of what a query found."""
    rows, columns = result.rows, result.columns
    if query.args.get("group") and len(rows) == 1 and len(columns) > 1 and rows[0][0] is None:
        yield f"the group that it found has no {columns[0]}"
    if len(rows) > _MOST_BARE_NUMBERS and len(columns) == 1 and not query.find(exp.Order, exp.Distinct):
        owner = owner_of(query.selects[0].find(exp.Column) or query, database)
        if owner and owner[1].kind == "number":
            yield f"it lists each row's {owner[1].name}, and does not add them up"


def dropped_condition(earlier_sql: str, sql: str) -> str | None:
    """Find a condition of the query before that a follow-up has lost, though it has conditions of its own.

    A test on the same column takes its place, as in "and for lamps?", unless both search a text.
    """
    earlier, tests = (_tests_in(parse(each)) for each in (earlier_sql, sql))
    replaced = {node.name for test in tests if not test.find(exp.Like) for node in test.find_all(exp.Column)}
    values = {node.name.lower() for test in tests for node in test.find_all(exp.Literal)}
    for test in earlier if tests else ():
        is_kept = values.issuperset(node.name.lower() for node in test.find_all(exp.Literal))
        if not is_kept and replaced.isdisjoint(node.name for node in test.find_all(exp.Column)):
            return _sql(test)
    return None


def _tests_in(query: exp.Query) -> list[exp.Expr]:
    return [test for where in query.find_all(exp.Where) for test in conjuncts(where.this)]


def unmet_conditions(query: exp.Query, material: Material, engine: Engine) -> Iterator[str]:
    """Check a query that found nothing for a test that no row meets, such as that for a date in another form."""
    for where in query.find_all(exp.Where):
        for test in conjuncts(where.this):
            owners = [owner_of(node, material.database) for node in test.find_all(exp.Column)]
            if len(owners) != 1 or not owners[0] or test.find(exp.Select):
                continue
            # That no amount is as large as the question says is an answer.
            table, column = owners[0]
            if column.is_numeric and test.this.find(exp.Column) is test.this:
                continue
            alone = test.copy()
            for node in alone.find_all(exp.Column):
                node.set("table", None)
            with suppress(BadQuery):
                if not engine.run(_sql(exp.select("1").from_(exp.table_(table.name)).where(alone).limit(1)), 1).rows:
                    yield f"no row meets {_sql(test)}"


def _sql(node: exp.Expr) -> str:
    return node.sql("sqlite")


# What the question has and the query lacks.


def _unused_values(query: exp.Query, literals: list[str], material: Material) -> Iterator[str]:
    """Find a value of the tables, or a quotation, that the question has and the query does not."""
    used = set(words_of(" ".join(literals)))
    asked = key_words(material.question) - names_in(material.database.tables)
    shown = {node.name for each in query.selects for node in each.find_all(exp.Column)}
    for mention in material.mentions:
        words = set(words_of(mention.value))
        # "Song" may well mean the column that is shown, and not its value 'Blue Song'.
        is_mostly_named = mention.is_whole or (2 * len(words & asked) >= len(words) and mention.column not in shown)
        if (is_mostly_named and not words & used) or (mention.is_phrase and not words <= used):
            yield f"it does not use {mention.value!r}"
    for phrase in quotations_in(material.question):
        words = set(words_of(phrase))
        if not words <= used and not words <= _names_and_files(material.database):
            yield f"it does not look for all of {phrase!r}"


def _unused_numbers(literals: list[str], material: Material) -> Iterator[str]:
    """Find a number of the question that the query has in no form. "Over 12" may be `>= 13`, and 12% may be 0.12."""
    used = {float(number) for number in re.findall(r"\d+(?:\.\d+)?", " ".join(literals))}
    for number in _NUMBER.findall(material.question):
        size = float(number.replace(",", ""))
        forms = {size, size + 1, size - 1, size / 100, *(size * scale for scale in SCALES)}
        if size > 1 and not forms & used and number not in _names_and_files(material.database):
            yield f"it does not use the number {number}"


def _names_and_files(database: Database) -> set[str]:
    return names_in(database.tables).union(*(words_of(table.source) for table in database.tables))


def _names_used(query: exp.Query, database: Database) -> set[str]:
    """Collect the words of the tables that a query reads, and of the columns that it uses."""
    tables = [table for _, table in tables_in(query, database)]
    if query.is_star:
        return names_in(tables)
    names = [*(table.name for table in tables), *(node.name for node in query.find_all(exp.Column))]
    return set(words_of(" ".join(names)))


def _unread_tables(query: exp.Query, material: Material) -> Iterator[str]:
    """Find a table that the question names, or one with the same columns as another that is read."""
    read = [table for _, table in tables_in(query, material.database)]
    unread = [table for table in material.database.tables if table not in read]
    asked = key_words(material.question)
    for table in unread:
        title = key_words(table.name)
        if title <= asked and title - _names_used(query, material.database):
            yield f"it does not read {table.name}"
    for table in dict.fromkeys(read):
        twins = [each.name for each in unread if _column_names(each) == _column_names(table)]
        own = set(words_of(table.name)) - set(words_of(" ".join(twins)))
        if twins and not any(word.startswith(tuple(own)) for word in words_of(material.question)):
            yield f"it reads {table.name} but not {', '.join(twins[:5])}, with the same columns"


def _bare_count(query: exp.Query, material: Material) -> Iterator[str]:
    """Find a count of all rows, where the question has more words than it needs to say what a row is."""
    words = sorted(word for word in material.unknown_words - _names_and_files(material.database) if word.isalpha())
    is_bare = not query.find(exp.Where, exp.Group, exp.Join, exp.Column) and query.find(exp.Count)
    if is_bare and len(words) > _MOST_WORDS_FOR_A_ROW:
        yield f"it counts every row, and has no condition for {' or '.join(words)}"


def _column_names(table: Table) -> list[str]:
    return [column.name for column in table.columns]


def _unused_columns(query: exp.Query, literals: list[str], material: Material) -> Iterator[str]:
    """Find a column of amounts that the question names, as when goals are asked for and the rows are counted."""
    unused = key_words(material.question) - _names_used(query, material.database) - set(words_of(" ".join(literals)))
    for _, table in tables_in(query, material.database):
        for column in table.columns:
            words = key_words(column.name)
            is_an_amount = column.is_numeric and not table.is_log and not _numbers_the_rows(column)
            if is_an_amount and words and words <= unused:
                yield f"it does not use {column.name}"


def _numbers_the_rows(column: Column) -> bool:
    """Whether a column counts up, like `game` or `season`. A question may then use its name for a row."""
    if not all(map(str.isdigit, column.examples)):
        return False
    numbers = sorted(map(int, column.examples))
    return len(numbers) > 3 and numbers[-1] - numbers[0] == len(numbers) - 1 and column.is_unique


# What the query does by itself.


def _false_joins(query: exp.Query, database: Database) -> Iterator[str]:
    """Find a join that pairs rows which do not belong together."""
    for test in query.find_all(exp.EQ):
        if isinstance(test.this, exp.Column) and test.this == test.expression:
            yield f"it joins on {_sql(test)}, which is always true"
    for unrelated in unrelated_comparisons(query, database):
        yield f"it matches unrelated columns in {_sql(unrelated)}"
    for select in query.find_all(exp.Select):
        tables = list(own_tables(select, database).values())
        if any(join.method == "NATURAL" for join in select.args.get("joins") or ()):
            shared = {name for name in _column_names(tables[0]) if tables[-1].column(name)} if tables else set()
            if len(shared) != 1 or shared & {"id", "name"}:
                yield "no key shows how to join its tables"


def _disjoint_columns(query: exp.Query, engine: Engine) -> Iterator[str]:
    """Find `a NOT IN (SELECT b …)` where the two columns have no value in common, so that it rules nothing out."""
    for test in query.find_all(exp.In):
        subquery = test.args.get("query")
        if not subquery or not isinstance(test.parent, exp.Not):
            continue
        one, other = (owner_of(node, engine.database) for node in (test.this, subquery.selects[0]))
        if not one or not other or one[1].name.lower() == other[1].name.lower() or one[1].kind != "text":
            continue
        values, other_values = (
            f"SELECT {quoted(column.name)} FROM {quoted(table.name)}" for table, column in (one, other)
        )
        with suppress(BadQuery):
            if not engine.run(f"{values} INTERSECT {other_values}", 1, _LOOK_UP_SECONDS).rows:
                yield f"{one[1].name} and {other[1].name} have no value in common"


def _ranking_of_negatives(query: exp.Query, database: Database) -> Iterator[str]:
    """Find a query that takes the highest of amounts that are mostly negative, with no thought of their sign."""
    if not isinstance(query, exp.Select) or query.find(exp.Neg, exp.Abs, exp.GT, exp.GTE):
        return
    first_keys = [each.this for each in query.find_all(exp.Ordered) if each.args.get("desc") and query.find(exp.Limit)]
    for highest in [*(selected_as(key, query) or key for key in first_keys), *query.find_all(exp.Max)]:
        owner = owner_of(highest.find(exp.Column) or highest, database)
        if owner and owner[1].is_mostly_negative:
            yield f"{owner[1].name} is mostly negative, so the highest may not be the largest"
            return


def _swapped_columns(query: exp.Query, material: Material) -> Iterator[str]:
    """Find a text column that the query shows unasked, while it never uses another that the question names."""
    if query.is_star or material.asked & FOR_AN_UNNAMED_COLUMN:
        return
    used = {node.name.lower() for node in query.find_all(exp.Column)}
    for shown in (each.unalias() for each in query.selects):
        owner = owner_of(shown, material.database)
        if not owner or owner[0].is_log or owner[1].kind != "text":
            continue
        if (material.asked | NAMING_A_ROW).intersection(words_of(shown.name)):
            continue
        for column in owner[0].columns:
            words = set(words_of(column.name)) - set(words_of(owner[0].name))
            if column.kind == "text" and words and words <= material.asked and column.name.lower() not in used:
                yield f"it shows {shown.name}, and not {column.name}"


def _text_used_as_number(query: exp.Query, database: Database) -> Iterator[str]:
    """Find text such as `3-1` or `May 5` that the query computes with, or ranks in the order of the alphabet."""
    nodes: list[exp.Expr] = list(query.find_all(exp.Column, exp.Ordered))
    for node in nodes:
        use, select = use_of(node), node.find_ancestor(exp.Select)
        if isinstance(node, exp.Ordered) and select:
            use, node = node, selected_as(node.this, select) or node.this
        owner = owner_of(node, database)
        if not owner or owner[1].kind != "text" or owner[1].number:
            continue
        values = [value for value in owner[1].examples if re.search(r"\d", value)]
        if not values or all(re.fullmatch(r"-?[\d.]+", value) for value in values):
            continue
        only_sorts = isinstance(use, exp.Ordered) and not (select and select.args.get("limit"))
        if isinstance(use, (*ARITHMETIC, exp.Cast)):
            yield f"it takes {node.name} for a number, though it holds text such as {values[0]!r}"
        elif isinstance(use, ORDERING) and not only_sorts and not _sorts_rightly_as_text(values):
            yield f"it ranks {node.name} by the alphabet, though it holds text such as {values[0]!r}"


def _sorts_rightly_as_text(values: list[str]) -> bool:
    """Whether all have one shape, such as `2:17:45` or `T-0012`, and that is neither a score nor a date."""
    shapes = {re.sub(r"\d", "0", value.partition(" (")[0]) for value in values}
    return len(shapes) == 1 and not re.fullmatch(r"0{1,3} ?[-–/] ?0{1,3}(?:[-/]0+)?", shapes.pop())


def _ranking_by_name(query: exp.Query, database: Database) -> Iterator[str]:
    """Find a query that counts or sums for each name, and then keeps the names that come last in the alphabet."""
    if not isinstance(query, exp.Select) or not all(map(query.args.get, ("group", "order", "limit"))):
        return
    first = query.args["order"].expressions[0]
    owner = owner_of(selected_as(first.this, query) or first.this, database)
    if owner and owner[1].kind == "text" and not owner[1].number and first.args.get("desc") and query.find(exp.AggFunc):
        yield f"it ranks {owner[1].name} by the alphabet"


def _ranking_of_one(query: exp.Query) -> Iterator[str]:
    """Find a ranking of groups that a condition has cut down to one, as when no column has what was asked for."""
    group, where = query.args.get("group"), query.args.get("where")
    if group and where and query.args.get("limit"):
        tests = [test for test in conjuncts(where.this) if isinstance(test, exp.EQ)]
        fixed = [test.this for test in tests if isinstance(test.expression, exp.Literal)]
        if all(key in fixed for key in group.expressions):
            yield f"it ranks by {_sql(group.expressions[0])}, though it keeps only one"


def _range_of_one(query: exp.Query) -> Iterator[str]:
    """Find `day = a AND day < b`, where the first test was meant as the start of a range."""
    for where in query.find_all(exp.Where):
        tests = conjuncts(where.this)
        bounded = {node.name for test in tests if isinstance(test, _BOUNDS) for node in test.this.find_all(exp.Column)}
        for test in tests:
            if isinstance(test, exp.EQ) and isinstance(test.this, exp.Column) and test.this.name in bounded:
                yield f"it keeps only {_sql(test)}, where a range seems to be meant"


def _pointless_columns(query: exp.Query) -> Iterator[str]:
    """Find a query that shows only constants, or one figure twice as if it were two."""
    shown = [each.unalias() for each in query.selects]
    if all(isinstance(each, exp.Literal) for each in shown):
        yield "it shows only values that it made up"
    for each in dict.fromkeys(shown):
        if shown.count(each) > 1 and each.find(exp.AggFunc):
            yield f"it gives {_sql(each)} under two names"
