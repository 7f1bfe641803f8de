"""Finding the conditions that a model has added to a query by itself, with no ground in the question."""

import re
from collections.abc import Iterator

from sqlglot import exp

from wisp.workspace.tables.material import Material
from wisp.workspace.tables.name_words import numbers_among, stems, words_of
from wisp.workspace.tables.schema import Column, Table
from wisp.workspace.tables.sql_rewrites import YES_AND_NO
from wisp.workspace.tables.sql_tree import drop_test, owner_of

# A question may count in thousands, minutes or megabytes where the table does not.
SCALES = (60, 1000, 1024, 3600, 10**6, 1024**2, 10**9, 1024**3)
# "Won" and "medal" stand for numbers in such a column.
_HOLDS_PLACES, _LAST_PLACE_WITH_A_NAME = frozenset({"rank", "place", "position", "pos", "finish", "result"}), 3
_PLACEHOLDER = re.compile(r"path/to|^your_|^(?:this_|current_)?(?:folder|file|directory)_(?:path|name)$")
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE)


def unasked_conditions(query: exp.Query, material: Material) -> Iterator[exp.Expr]:
    """Find the `unasked_tests`, a test of one cell against another where neither is named, and one for odd rows."""
    yield from (test for test, _, _ in unasked_tests(query, material))
    for test in query.find_all(*_COMPARISONS):
        one, other = (owner_of(side, material.database) for side in (test.this, test.expression))
        if one and other and one[0] == other[0] and one[1] != other[1] and test.this.table == test.expression.table:
            if not stems(words_of(f"{one[1].name} {other[1].name}"), 3) & stems(material.asked, 3):
                yield test
        elif isinstance(test.this, exp.Mod) and test.this.this.name == "rowid":
            yield test


def unasked_tests(query: exp.Query, material: Material) -> list[tuple[exp.Expr, Table, Column]]:
    """Find the tests for a value that has no likeness to any word of the question."""
    found: list[tuple[exp.Expr, Table, Column]] = []
    for test in query.find_all(*_COMPARISONS, exp.Like):
        owner = owner_of(test.this, material.database)
        if not owner or not isinstance(test.expression, exp.Literal) or not test.find_ancestor(exp.Where):
            continue
        value = test.expression.name
        if isinstance(test, exp.Like):
            is_unasked = _is_the_example(test, owner[1]) and not material.asked.issuperset(words_of(value))
        elif owner[1].kind == "text" and isinstance(test, exp.EQ | exp.NEQ):
            is_unasked = _is_unasked_text(value, owner[1], material)
        else:
            is_unasked = not owner[0].is_log and _is_unasked_number(value, owner[1], material.asked)
        if is_unasked:
            found.append((test, *owner))
    return found


def _is_the_example(test: exp.Expr, column: Column) -> bool:
    """Whether a test looks for the value that the model was shown for its form alone."""
    if column.is_numeric and "id" not in words_of(column.name):
        return False
    value = test.expression.name.strip("%")
    is_one_of_the_choices = column.is_choice and not re.search(r"\d\W\d", value)
    is_a_match = isinstance(test, exp.EQ | exp.NEQ | exp.Like)
    return is_a_match and not is_one_of_the_choices and column.examples[:1] == (value,)


def _is_unasked_number(value: str, column: Column, asked: set[str]) -> bool:
    """Whether the question has neither a number like this one, nor a word for its column."""
    name = words_of(column.name)
    if "id" in name:
        return not asked.issuperset(words_of(value))
    if not value.isdecimal() or value == "0" or column.name == "size" or stems(name, 3) & stems(asked, 3):
        return False
    if int(value) <= _LAST_PLACE_WITH_A_NAME and _HOLDS_PLACES.intersection(name):
        return False
    scaled = {number * scale for number in numbers_among(asked) for scale in (1, *SCALES)}
    return not scaled & {int(value) - 1, int(value), int(value) + 1}


def _is_unasked_text(value: str, column: Column, material: Material) -> bool:
    asked = material.asked
    if _PLACEHOLDER.search(value) and value not in material.question and not material.mentions:
        return True
    if numbers_among(words_of(value)) & numbers_among(asked):
        return False
    if value[:1].lower() in stems(material.unknown_words, 1) and len(value.split()) == 1 and value.istitle():
        return False  # A word such as "French" or "win" means `France` or `Won`.
    if column.is_choice and column.examples == (value,):  # Every row has it, so the test does no harm.
        return False
    if column.is_choice and value.lower() in YES_AND_NO[0]:  # A model adds `paid = 'yes'` to any sum of money.
        return not stems([*words_of(column.name), *words_of(value)], 3) & stems(asked, 3)
    # A question has its own word for a code, such as "female" for `F` or "Python" for `py`.
    is_a_code = len(value) <= 2 or column.name == "extension" or any(value.lower() in words for words in YES_AND_NO)
    return not is_a_code and not stems(words_of(value), 3) & stems(asked, 3)


def drop_unasked_tests(query: exp.Query, material: Material) -> None:
    """Drop a test for a value that was only an example or a placeholder, and one beside a search of a log."""
    for test, table, column in unasked_tests(query, material):
        where = test.find_ancestor(exp.Where)
        searched = [like.expression.name for like in where.find_all(exp.Like)] if where else []
        is_beside_words = table.is_log and bool(stems(material.asked, 4) & stems(words_of(" ".join(searched)), 4))
        is_copied = _is_the_example(test, column) or bool(_PLACEHOLDER.search(test.expression.name))
        if is_copied or (is_beside_words and isinstance(test.parent, exp.And)):
            drop_test(test)
