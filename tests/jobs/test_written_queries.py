"""What wisp shows a model before it writes a query, and what it then corrects or holds against that query."""

from string import ascii_lowercase

import pytest
from sqlglot import exp

from wisp.jobs.asking import wording_of
from wisp.jobs.data.worked_queries import guidance_for
from wisp.journal.outcomes import Done, Unsure
from wisp.workspace.tables.attempts import gather, try_written
from wisp.workspace.tables.flaws import dropped_condition
from wisp.workspace.tables.schema import Source
from wisp.workspace.tables.sql_tree import parse

GAMES = """\
team,town,week,score,goals,fouls,best
Owls,Lyon,1,W 3-1,3,9,2:17:45
Owls,Lyon (away),2,L 0-2,4,1,2:17:45
Bees,France,3,W 5-0,5,2,2:10:01
Cats,Oslo,4,L 1-2,1,7,2:30:00
"""
BANK = "payee,amount\nRent,-900\nShop,-20\nCafe,-5\nWages,2000\n"


@pytest.fixture
def attempt(tmp_path):
    def attempt(question, sql, content=GAMES):
        (tmp_path / "t.csv").write_text(content)
        return try_written(gather([Source(tmp_path / "t.csv", "t.csv")], tmp_path, question, False), [sql])[0]

    return attempt


@pytest.mark.parametrize("prompt", ["table.query_one", "log.query", "files.query"])
def test_each_worked_query_parses_and_reads_a_table_that_is_shown_with_it(prompt):
    wording = wording_of(prompt)
    for form in wording["forms"].values():
        for _, sql in form["examples"]:
            assert {table.name for table in parse(sql).find_all(exp.Table)} <= set(wording["tables"])


@pytest.mark.parametrize(
    ("question", "part", "wants_one_row"),
    [
        ("which team has the fewest goals?", " ASC LIMIT 1", True),
        ("who did they play after the bees?", "rowid", True),
        ("goals by town", "GROUP BY", False),
    ],
)
def test_the_last_example_has_the_form_of_the_question(question, part, wants_one_row):
    tables = "CREATE TABLE t (team TEXT, town TEXT, goals INT);\n-- t.team has 'Bees'"
    guidance = guidance_for("table.query_one", question, tables)
    assert part in guidance.examples[-1]["reply"] and guidance.wants_one_row == wants_one_row


@pytest.mark.parametrize(("ending", "verdict"), [(" ORDER BY 2 LIMIT 1", Done), ("", Unsure)])
async def test_a_list_is_no_answer_to_a_question_for_one_thing(ending, verdict, run_job, project):
    (project / "t.csv").write_text(GAMES)
    listing = f" team, MIN(goals) FROM t GROUP BY team{ending}"
    assert isinstance(await run_job("table", "which team has the fewest goals?", *[listing] * 4), verdict)


@pytest.mark.parametrize(
    ("question", "sql", "rows"),
    [
        ("after owls?", "SELECT team FROM t WHERE rowid = (SELECT rowid FROM t WHERE team = 'Owls') + 1", [("Bees",)]),
        ("top team by goals", "SELECT team FROM t GROUP BY team ORDER BY goals DESC LIMIT 1", [("Owls",)]),
        ("who had most fouls", "SELECT fouls FROM t ORDER BY fouls DESC LIMIT 1", [("9", "Lyon")]),
        ("games in lyon", "SELECT COUNT(*) FROM t WHERE town = 'Lyon'", [("2",)]),
        ("quickest", "SELECT team FROM t WHERE best LIKE '%2:17:45%' ORDER BY best LIMIT 1", [("Bees",)]),
        ("goals in this folder", "SELECT SUM(goals) FROM t WHERE town = 'path/to/folder'", [("13",)]),
        ("french goals", "SELECT goals FROM t WHERE town = 'France'", [("5",)]),
        ("goals in the third game", "SELECT goals FROM t WHERE week = 3", [("5",)]),
    ],
)
def test_a_query_gives_what_was_meant(attempt, question, sql, rows):
    found = attempt(question, sql)
    assert list(found.rows.rows) == rows and not found.flaws


@pytest.mark.parametrize(
    ("question", "sql", "content", "flaw"),
    [
        ("most goals", "SELECT MAX(goals) FROM t WHERE week = 1", GAMES, "week = 1"),
        ("teams that gave up", "SELECT team FROM t WHERE goals != fouls", GAMES, "goals <> fouls"),
        ("top owls coach", "SELECT team FROM t WHERE team = 'Owls' GROUP BY team LIMIT 1", GAMES, "only one"),
        ("scoreless games played", "SELECT COUNT(*) FROM t", GAMES, "every row"),
        ("top n", "SELECT n FROM t GROUP BY n ORDER BY COUNT(*) LIMIT 1", "n\n" + "\n".join(ascii_lowercase), "winner"),
        ("teams seen twice", "SELECT team FROM t WHERE rowid % 2 = 0", GAMES, "rowid % 2"),
        ("teams with no town", "SELECT team FROM t WHERE team NOT IN (SELECT town FROM t)", GAMES, "in common"),
        ("biggest expense", "SELECT payee FROM t ORDER BY amount DESC LIMIT 1", BANK, "mostly negative"),
        ("km run", "SELECT km FROM t", "km\n" + "".join(f"{n}.5\n" for n in range(30)), "add them up"),
    ],
)
def test_a_query_that_may_not_answer_the_question_has_a_flaw(attempt, question, sql, content, flaw):
    assert flaw in " ".join(attempt(question, sql, content).flaws)


async def test_a_value_that_the_model_copied_is_not_shown_to_it_again(run_job, model, project):
    (project / "t.csv").write_text("team,goals\n" + "Owls,1\nBees,2\n" * 9)
    plain = " SUM(goals) FROM t"
    outcome = await run_job("table", "total goals", *[f"{plain} WHERE team = 'Owls'"] * 4, *[plain] * 4)
    first, second = (model.requests[at]["messages"][-2]["content"] for at in (0, -1))
    assert isinstance(outcome, Done) and "Owls" in first and "Owls" not in second


async def test_a_figure_from_a_column_that_may_be_another_thing_is_in_doubt(run_job, project):
    (project / "t.csv").write_text("pet,weight\ndog,1.5\ncat,2.5\n")
    outcome = await run_job("table", "average height?", *[" AVG(weight) FROM t"] * 4, '"no"')
    assert "no column holds the height" in outcome.doubt


@pytest.mark.parametrize(("opinion", "verdict"), [('"no"', Unsure), ('"yes"', Done)])
async def test_groups_of_a_column_that_may_be_another_thing_are_in_doubt(opinion, verdict, run_job, project):
    (project / "t.csv").write_text(GAMES)
    ranking = " team, SUM(goals) FROM t GROUP BY team ORDER BY 2 DESC LIMIT 1"
    assert isinstance(await run_job("table", "which coach has most goals", *[ranking] * 4, opinion), verdict)


@pytest.mark.parametrize(("opinion", "verdict"), [('"France"', Unsure), ('"none of these"', Done)])
async def test_a_value_that_no_row_has_may_be_written_another_way(opinion, verdict, run_job, model, project):
    (project / "t.csv").write_text(GAMES)
    model.standing["table.same_value"] = opinion
    count = " COUNT(*) FROM t WHERE town = 'Gaul'"
    assert isinstance(await run_job("table", "how many games in Gaul", *[count] * 4), verdict)


@pytest.mark.parametrize(
    ("question", "order", "found"),
    [
        ("the oldest book", "year DESC", "Emma"),
        ("the newest book", "year", "Dune"),
        ("the earliest loan", "lent DESC", "Dune"),
        ("the oldest reader", "age DESC", "Dune"),
        ("the oldest and the newest", "year DESC", "Dune"),
    ],
)
def test_a_ranking_by_time_keeps_the_end_that_is_asked_for(question, order, found, attempt):
    books = "title,year,lent,age\nEmma,1815,2024-05-01,20\nDune,1965,2023-01-02,70\nLost,,,\n"
    assert attempt(question, f"SELECT title FROM t ORDER BY {order} LIMIT 1", books).rows.rows == ((found,),)


def test_a_group_stands_in_for_what_is_asked_though_the_question_has_a_verb_too(attempt):
    sql = "SELECT town, SUM(goals) FROM t GROUP BY town ORDER BY 2 DESC LIMIT 1"
    assert attempt("which coach managed the most goals", sql).stand_in == ("t.town", "coach")


def test_a_range_that_starts_with_an_equals_sign_is_a_flaw(attempt):
    assert "range" in attempt("games from week 2 to 4", "SELECT COUNT(*) FROM t WHERE week = 2 AND week <= 4").flaws[0]


@pytest.mark.parametrize(
    ("earlier", "now", "dropped"),
    [
        ("town = 'Oslo' AND week = 2", "week = 2", "town = 'Oslo'"),
        ("text LIKE '%wrong%'", "text LIKE '%L27%'", "text LIKE '%wrong%'"),
        ("town = 'Oslo'", "town = 'Lyon'", None),
        ("town = 'Oslo'", "t.town = 'Oslo' AND week = 2", None),
    ],
)
def test_a_follow_up_may_replace_a_condition_but_not_lose_one(earlier, now, dropped):
    assert dropped_condition(f"SELECT 1 FROM t WHERE {earlier}", f"SELECT 1 FROM t WHERE {now}") == dropped
