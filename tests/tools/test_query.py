"""The bounds of a query, and what it keeps from those who may not see secrets."""

import resource
import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
import trio

from wisp.tools.query import TableWorker
from wisp.workspace.tables.attempts import gather, run_as_given
from wisp.workspace.tables.schema import Source
from wisp.workspace.tables.secret_columns import MASK
from wisp.workspace.tables.sql_engine import OverLimit, open_engine

ENDLESS = "with recursive r(n) as (select 1 union all select n + 1 from r) select count(*) from r"
RUN_ONE = """
import sys
from pathlib import Path
from wisp.workspace.tables.attempts import gather, run_as_given
from wisp.workspace.tables.sql_engine import confined
from wisp.workspace.tables.schema import Source
path = Path(sys.argv[1])
material = gather([Source(path, path.name)], path.parent, "", False)
print(confined(str(path.parent), run_as_given, material, sys.argv[2]).problem)
"""


@pytest.fixture(params=["t.csv", "t.db"])
def table(request, tmp_path):
    rows = [(number, f"user{number}", f"hunter{number}" + "x" * 200) for number in range(3000)]
    (tmp_path / "t.csv").write_text("id,name,password\n" + "".join(f"{a},{b},{c}\n" for a, b, c in rows))
    with closing(sqlite3.connect(tmp_path / "t.db")) as made, made:
        made.execute("create table t (id int, name text, password text)")
        made.executemany("insert into t values (?, ?, ?)", rows)
    return tmp_path / request.param


def material_of(table, question="", hides_secrets=False):
    return gather([Source(table, table.name)], table.parent, question, hides_secrets)


@pytest.mark.parametrize(
    ("sql", "bounds"),
    [
        ("select " + ", ".join(f"hex(zeroblob(8000000 + id + {n}))" for n in range(200)) + " from t", ["memory"]),
        ("select a.password || b.password || c.name k from t a, t b, t c order by k", ["temporary files", "pairs"]),
    ],
    ids=["wide", "sorted cross join"],
)
def test_a_query_past_a_bound_is_refused_under_a_cap_on_memory_and_time(table, sql, bounds):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    if table.suffix == ".csv":
        sql = sql.replace("hex(zeroblob(", "repeat('ab', (")
    ended = subprocess.run([sys.executable, "-c", RUN_ONE, table, sql], preexec_fn=cap, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert "was stopped" in ended.stdout and any(bound in ended.stdout for bound in bounds)


def test_a_query_without_end_is_stopped_at_its_time_limit(table):
    with open_engine(material_of(table).database) as engine, pytest.raises(OverLimit, match="ran for"):
        engine.run(ENDLESS, 1, seconds=0.05)


async def test_a_cancel_ends_the_process_that_runs_a_query(table):
    material, before = material_of(table), set(psutil.Process().children())
    async with trio.open_nursery() as nursery:
        nursery.start_soon(TableWorker(table.parent, False).run_as_given, material, ENDLESS)
        while not (started := set(psutil.Process().children()) - before):  # noqa: ASYNC110
            await trio.sleep(0.05)
        nursery.cancel_scope.cancel()
    assert not any(child.is_running() for child in started)


@pytest.mark.parametrize(
    "sql",
    [
        "select * from t",
        "select name, upper(password) p from t",
        "select p from (select password p from t)",
        "with c(a, b, x) as (select * from t) select x from c",
        "select name from t where id < 0 union all select password from t",
        "select group_concat(password) from t",
        "select t from t",
    ],
)
def test_a_password_column_is_masked_however_a_query_reaches_it(table, sql):
    material = material_of(table, "Who has hunter7?", hides_secrets=True)
    assert "hunter" not in f"{material.description} {run_as_given(material, sql).rows}".lower()


def test_only_the_secret_column_is_masked_and_only_when_it_must_be(table):
    sql = "select *, (select count(password) from t) from t limit 1"
    assert run_as_given(material_of(table, hides_secrets=True), sql).rows.rows == (("0", "user0", MASK, "3000"),)
    assert run_as_given(material_of(table), sql).rows.rows[0][2].startswith("hunter0")
