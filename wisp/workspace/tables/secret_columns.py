"""Masking the cells of a result that may come from a column such as `password`."""

import re

from attrs import evolve
from sqlglot import exp

from wisp.privacy.assignments import names_a_secret
from wisp.workspace.tables.schema import Database
from wisp.workspace.tables.sql_engine import Rows
from wisp.workspace.tables.sql_tree import owner_of, tables_in

MASK = "[REDACTED:assigned-secret]"


def has_secret_column(database: Database) -> bool:
    return any(names_a_secret(column.name) for table in database.tables for column in table.columns)


def masked(rows: Rows, query: exp.Query, database: Database) -> Rows:
    """Mask each column of the query's result that may show a secret one."""
    secret = _secret_positions(query, rows, database)
    cells = [tuple(MASK if at in secret and cell else cell for at, cell in enumerate(row)) for row in rows.rows]
    return evolve(rows, rows=tuple(cells))


def _secret_positions(query: exp.Query, rows: Rows, database: Database) -> set[int]:
    """Find the result's columns that may show a secret one. Past a plain SELECT, any of them may."""
    tables = dict(tables_in(query, database))
    secret = {
        column.name.lower() for table in tables.values() for column in table.columns if names_a_secret(column.name)
    }
    if not secret:
        return set()

    def shows(selected: exp.Expr) -> bool:
        """Whether an expression uses a secret column, or a table's name, which DuckDB takes for its whole row."""
        nodes = selected.walk(prune=lambda node: isinstance(node, exp.Count))
        return any(
            isinstance(node, exp.Star | exp.Columns)
            or (isinstance(node, exp.Column) and node.name.lower() in secret)
            or (isinstance(node, exp.Column) and node.name.lower() in tables and not owner_of(node, database))
            for node in nodes
        )

    everything = set(range(len(rows.columns)))
    if any(shows(each) for select in query.find_all(exp.Select) if select is not query for each in select.expressions):
        return everything
    if any(each.columns for each in query.find_all(exp.TableAlias)) or query.find(exp.Unnest, exp.Lateral, exp.Values):
        return everything
    if not query.is_star:
        return {at for at, selected in enumerate(query.selects) if shows(selected)}
    if any(shows(each) and (not each.is_star or each.args.get("rename")) for each in query.selects):
        return everything
    return {at for at, name in enumerate(rows.columns) if re.sub(r"[_:]\d+$", "", name.lower()) in secret}
