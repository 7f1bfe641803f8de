"""Finding a column that a query uses in place of one that the question names and no table has."""

from sqlglot import exp

from wisp.workspace.tables.material import Material
from wisp.workspace.tables.name_words import FOR_AN_UNNAMED_COLUMN, MONTHS, NAMING_A_ROW, key_words, stems, words_of
from wisp.workspace.tables.sql_tree import owner_of


def stand_in(query: exp.Query, material: Material) -> tuple[str, str] | None:
    """Find a column that the query adds up under a name from the question which no table has, and that name.

    Whole numbers are left alone: a quantity goes by many words, such as "sold", and is rarely mistaken.
    """
    for named in query.find_all(exp.Alias):
        words = [word for word in words_of(named.alias) if word in material.unknown_words]
        nodes = list(named.find_all(exp.Column))
        # One word may well name a formula, as "revenue" does the price times the quantity.
        if not words or not named.find(exp.Sum, exp.Avg) or (len(nodes) != 1 and len(words) == 1):
            continue
        for node in nodes:
            owner = owner_of(node, material.database)
            if owner and owner[1].kind == "number":
                return f"{owner[0].name}.{owner[1].name}", " ".join(words)
    return _unnamed_stand_in(query, material)


def _unnamed_stand_in(query: exp.Query, material: Material) -> tuple[str, str] | None:
    """Find a figure, or a column of groups, that the question does not name, though it has a word left over."""
    left_over = [word for word in dict.fromkeys(words_of(material.question)) if word in material.unknown_words]
    words = [word for word in left_over if word.isalpha() and word not in MONTHS]
    shown = query.selects[0].unalias()
    is_a_figure = isinstance(shown, exp.Sum | exp.Avg)
    owner = owner_of(shown.this if is_a_figure else shown, material.database)
    # A ranking of groups has a verb too, as in "which author wrote the most".
    most_words = 1 if is_a_figure else 2
    if not owner or owner[0].is_log or not 0 < len(words) <= most_words:
        return None
    table, column = owner
    # In `vessels.name`, it is the table that says what the column holds.
    title = table.name if column.name.lower() in NAMING_A_ROW else column.name
    is_named = any(stem in title.lower() for stem in stems(key_words(material.question), 3))
    is_a_group = column.kind == "text" and query.args.get("group") and not material.asked & FOR_AN_UNNAMED_COLUMN
    if not is_named and (column.kind == "number" if is_a_figure else is_a_group):
        return f"{table.name}.{column.name}", words[0]
    return None
