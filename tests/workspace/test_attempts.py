"""What code mends in a model's query, and what it holds against one."""

import sqlite3
from contextlib import closing

import pytest

from wisp.workspace.tables.attempts import gather, try_written
from wisp.workspace.tables.schema import Source

ROWS = [
    ("Acme Corp.", "North", 1, 5, "2024-01-31 14:05:00", "true", "9"),
    ("Bolt", "south", 2, 9, "2024-02-01 09:00:00", "false", "10"),
    ("Cog", "North", 4, 9, "2024-04-01 10:00:00", "true", "2"),
    ("Dent", "south", 4, None, "2024-04-02 10:00:00", "true", "3"),
]


@pytest.fixture(params=["t.csv", "t.db"])
def tried(request, tmp_path):
    header = "firm,region,month,total,at,paid,rank"
    (tmp_path / "t.csv").write_text("\n".join([header, *(",".join(str(cell or "") for cell in row) for row in ROWS)]))
    with closing(sqlite3.connect(tmp_path / "t.db")) as made, made:
        made.execute(f"create table t ({header})")
        made.executemany("insert into t values (?, ?, ?, ?, ?, ?, ?)", ROWS)

    def tried(sql, question=""):
        material = gather([Source(tmp_path / request.param, request.param)], tmp_path, question, False)
        return try_written(material, [sql])[0]

    return tried


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT SUM(total) / COUNT(*) FROM t", ["5.75"]),
        ("SELECT total / 2 FROM t WHERE month = 1", ["2.5"]),
        ("SELECT DISTINCT (month + 2) / 3 FROM t ORDER BY 1", ["1", "2"]),
        ("SELECT month / 3 AS part FROM t GROUP BY part ORDER BY 1", ["0", "1"]),
        ("SELECT COUNT(*) FROM t WHERE region = 'north'", ["2"]),
        ('SELECT total FROM t WHERE firm = "Acme"', ["5"]),
        ("SELECT total FROM t WHERE region = 'Bolt'", ["9"]),
        ("SELECT COUNT(*) FROM t WHERE QUARTER(at) = 2 AND EXTRACT(YEAR FROM at) = 2024", ["2"]),
        ("SELECT COUNT(*) FROM t WHERE paid = 1", ["3"]),
        ("SELECT COUNT(*) FROM t WHERE at BETWEEN '2024-01-01' AND '2024-01-31'", ["1"]),
        ("SELECT COUNT(*) FROM t WHERE at > '12:00'", ["1"]),
        ("SELECT firm FROM t ORDER BY total LIMIT 1", ["Acme Corp."]),
        ("SELECT firm FROM t ORDER BY total DESC LIMIT 1", ["Bolt", "Cog"]),
        ("SELECT firm FROM t ORDER BY rank DESC LIMIT 1", ["Bolt"]),
        ("SELECT AVG(month) AS median_month FROM t", ["3"]),
        ("SELECT COUNT(*) FROM t WHERE firm = (SELECT firm FROM t WHERE total = 9)", ["2"]),
        ("SELECT region FROM t WHERE month = 1 AND month = 4", ["North"]),
    ],
)
def test_a_slip_is_mended_where_the_table_shows_what_was_meant(tried, sql, expected):
    _, _, conditions = sql.partition("WHERE")
    attempt = tried(sql, conditions)
    assert sorted(cell for (cell,) in attempt.rows.rows) == expected and not attempt.flaws


@pytest.mark.parametrize(
    ("question", "sql", "flaw"),
    [
        ("total in the north?", "SELECT SUM(total) FROM t", "does not use 'North'"),
        ("how many over 7?", "SELECT COUNT(*) FROM t WHERE total > 70", "does not use the number 7"),
        ("is there 'not bolt'?", "SELECT COUNT(*) FROM t WHERE firm LIKE '%bolt%'", "all of 'not bolt'"),
        ("total of Boltt?", "SELECT COUNT(*) FROM t WHERE firm = 'Bollt'", "the nearest are 'Bolt'"),
        ("how many?", "SELECT COUNT(*) FROM t WHERE firm = 'Zed'", "no row has 'Zed'"),
        ("how many?", "SELECT COUNT(*) FROM t WHERE region = 'south'", "adds the condition"),
        ("which firm?", "SELECT region FROM t", "shows region, and not firm"),
        ("how many?", "SELECT COUNT(*) FROM t a JOIN t b ON a.month = a.month", "always true"),
        ("how many?", "SELECT 12", "reads no table"),
        ("the total?", "SELECT SUM(total) FROM t WHERE paid = 1", "adds the condition"),
        ("top region?", "SELECT region, COUNT(*) FROM t GROUP BY 1 ORDER BY 1 DESC LIMIT 1", "by the alphabet"),
        ("any with acm?", "SELECT firm FROM t WHERE region LIKE '%acm%'", "some have it in firm"),
    ],
)
def test_a_query_that_strays_from_the_question_has_a_flaw(tried, question, sql, flaw):
    assert flaw in " ".join(tried(sql, question).flaws)


def test_a_query_of_one_month_does_not_answer_for_all_of_them(tmp_path):
    names = ["sales_jan.csv", "sales_feb.csv"]
    for name in names:
        (tmp_path / name).write_text("item,total\nlamp,5\n")

    def flaws(question):
        material = gather([Source(tmp_path / name, name) for name in names], tmp_path, question, False)
        return try_written(material, ["SELECT SUM(total) FROM sales_jan"])[0].flaws

    assert "not sales_feb" in flaws("total sales?")[0] and not flaws("total sales in January?")


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT SUM(total) FROM order_ WHERE city = 'Rome'", "12"),
        ("SELECT shop_city FROM shop WHERE id NOT IN (SELECT shop_id FROM orders)", "Oslo"),
        ("SELECT COUNT(*) FROM shops WHERE goods = 'tea'", "2"),
    ],
)
def test_names_joins_and_lists_are_mended_across_files(tmp_path, sql, expected):
    (tmp_path / "shops.csv").write_text("shop_id,city,goods\n1,Rome,tea\n2,Oslo,jam/tea\n")
    (tmp_path / "orders.csv").write_text("shop_id,total\n1,5\n1,7\n")
    material = gather([Source(tmp_path / name, name) for name in ("shops.csv", "orders.csv")], tmp_path, "", False)
    assert try_written(material, [sql])[0].rows.rows == ((expected,),)


@pytest.fixture
def library(tmp_path):
    """Four files, of which `loans` links two by columns that are not named after them."""
    files = {
        "people.csv": "id,name\n1,Ada\n2,Bo\n",
        "books.csv": "id,title\n7,Dune\n8,Emma\n",
        "loans.csv": "borrower_id,book,day\n1,8,2023-03-01\n2,7,2024-03-01\n",
        "vans.csv": "plate,seats\nAB,2\n",
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    return lambda question: gather([Source(tmp_path / name, name) for name in files], tmp_path, question, False)


@pytest.mark.parametrize("tables", ["books NATURAL JOIN people", "books JOIN people ON books.id = people.id", "books"])
def test_tables_are_joined_by_their_keys_through_the_one_between(library, tables):
    [attempt] = try_written(library("Ada's titles"), [f"SELECT title FROM {tables} WHERE name = 'Ada'"])
    assert attempt.rows.rows == (("Emma",),) and not attempt.flaws


def test_the_model_is_first_shown_only_the_tables_that_the_question_needs(library):
    material = library("Ada's titles")
    assert "loans" in material.description and "vans" not in material.description
    assert "vans" in material.wider_description


def test_a_month_that_comes_in_several_years_gets_a_note(library):
    count = "SELECT COUNT(*) FROM loans WHERE strftime"
    queries = [f"{count}('%m', day) = '03'", f"{count}('%Y-%m', day) = '2024-03'"]
    any_year, one_year = try_written(library("loans in March"), queries)
    assert "from 2023 to 2024" in any_year.notes[0] and not one_year.notes
