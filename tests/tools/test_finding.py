"""Searching, asking a table, changing a project, and the evidence under the answer."""

import json

import pytest

from tests.support.model_server import calls
from tests.support.threads import conversation, lay_out
from wisp.base.wire import from_json, to_json
from wisp.journal.results import Replacement
from wisp.tools.project_tools import QUERY
from wisp.tools.query import MOST_ROWS
from wisp.workspace.tables.sql_engine import QUERY_SECONDS

ORDERS = "Customer;Total\r\nAda;1,200\r\n\r\nBo;300\r\nAda;5\r\n"
CODE = {
    "shop/prices.py": "LIMIT = 30\n\n\ndef net(gross):\n    return gross / 1.2\n",
    "shop/cart.py": "from shop.prices import net\n\nnetwork = net(1) + net(2)\r\n",
    "README.md": "Call `net`.\n",
}


@pytest.fixture
def ask(model_server, home, project):
    model_server.configure(home)

    async def scripted(prompt, *steps):
        model_server.script(*steps)
        async with conversation(project, yes=True) as thread:
            return await thread.respond(prompt)

    return scripted


async def test_the_fixed_prompt_is_under_3_5_kb_and_the_request_has_the_projects_shape(ask, model_server, project):
    lay_out(project, CODE)
    await ask("Hello.", "Hello.")
    [request] = model_server.requests
    assert len(json.dumps([request["messages"][0], request["tools"]], separators=(",", ":"))) <= 3.5 * 1024
    assert "shop/ (cart.py, prices.py), README.md" in request["messages"][1]["content"]


async def test_an_answer_carries_its_line_and_no_credential_file_is_searched(ask, project):
    lay_out(project, CODE | {".env": "LIMIT=hunter2\n"})
    reply = await ask("What is the limit?", calls("search", query="limit"), "It is 30.")
    assert [str(each) for each in reply.evidence] == ["shop/prices.py:1: LIMIT = 30"] and not reply.warnings
    assert "hunter2" not in reply.calls[0].text


@pytest.mark.parametrize(("query", "why"), [("limit", "45 is in no result"), ("ceiling", "nothing was found")])
async def test_an_answer_with_no_evidence_is_said_not_to_be_found_out(ask, project, query, why):
    lay_out(project, CODE)
    reply = await ask("What is the limit?", calls("search", query=query), "It is 45.")
    assert why in reply.doubt and reply.warnings == (reply.doubt,)


async def test_all_of_the_tests_cannot_pass_if_none_ran(ask):
    assert "no test command ran" in (await ask("Fix it.", calls("current_date"), "All of the tests pass.")).warnings[0]


async def test_a_wrong_path_is_answered_with_the_nearest(ask, project):
    lay_out(project, CODE)
    reply = await ask(
        "Look.", calls("read_file", path="src/price.py"), calls("search", query="net", path="cart.py"), "Ok."
    )
    assert "the nearest are shop/prices.py" in reply.calls[0].text and "shop/cart.py:3" in reply.calls[1].text


async def test_a_logs_matches_are_counted_and_grouped(ask, project):
    kinds = ["INFO served order {}"] * 7 + ["ERROR payment timeout for order {}"] * 2 + ["ERROR disk full on node {}"]
    lay_out(project, {"app.log": "".join(f"10:00:00 {kinds[n % 10].format(n)}\n" for n in range(5000))})
    reply = await ask("How many errors?", calls("search", query="errors", path="app.log"), "1,500.")
    assert reply.calls[0].text.splitlines() == [
        "1,500 lines with errors",
        "app.log:8 (1000 lines like it): 10:00:00 ERROR payment timeout for order 7",
        "app.log:10 (500 lines like it): 10:00:00 ERROR disk full on node 9",
    ]
    assert not reply.doubt and "1,500" in reply.evidence[0].text


async def test_a_long_output_comes_with_the_failure_from_its_middle(ask):
    line = "seq 5000; echo 'a.c:3:1: error: it broke'; seq 5000; exit 1"
    assert "a.c:3:1 it broke" in (await ask("Build.", calls("run_command", command=line), "No.")).calls[0].text


async def test_a_table_is_found_described_and_queried_again_after_a_mistake(ask, model_server, project):
    lay_out(project, {"animals.csv": "name\ncat\n", "data/orders.csv": ORDERS})
    sql = "SELECT customer, SUM(total) FROM orders GROUP BY 1 ORDER BY 2 DESC LIMIT 1"
    steps = calls("query"), "SELECT amount FROM orders", f"Like so:\n```sql\n{sql};\n```", "Ada, with 1,205."
    reply = await ask("Which customer spent most?", *steps)
    assert [str(each) for each in reply.evidence] == [f"data/orders.csv, {sql}: Ada, 1205"] and not reply.doubt
    assert "customer TEXT /* 'Ada', 'Bo' */" in model_server.requests[1]["messages"][-1]["content"]
    assert "no such column: amount" in model_server.requests[2]["messages"][-1]["content"]


async def test_the_model_sees_the_values_that_a_question_means_and_no_files_name(ask, model_server, project):
    usual = "".join(f"Firm {number},1\n" * 2 for number in range(20))
    lay_out(project, {"data/orders.csv": f"customer,total\n{usual}Acme Corp.,5\nacme ltd,7\nAcmeist,9\n"})
    query = "SELECT SUM(total) FROM orders WHERE customer IN ('Acme Corp.', 'acme ltd')"
    await ask("What did ACME spend, in data/orders.csv?", calls("query"), query, "12.")
    question = model_server.requests[1]["messages"][-1]["content"]
    assert "'Acme Corp.'" in question and "'acme ltd'" in question and "Acmeist" not in question
    assert question.endswith("What did ACME spend, in orders?")


async def test_a_rename_reaches_every_use_in_every_file(ask, project):
    lay_out(project, CODE)
    rename = calls("edit_file", path=".", mode="rename", find="net", content="bare")
    reply = await ask("Call net bare from now on.", rename, "Done.")
    assert from_json(to_json(change := reply.calls[0].result), Replacement) == change
    for name, text in CODE.items():
        assert (project / name).read_bytes().decode() == text.replace("net", "bare").replace("barework", "network")
    assert len(reply.changes) == 3 and "5 uses in 3 files" in reply.calls[0].text


async def test_a_rename_that_breaks_one_file_changes_none(ask, project):
    lay_out(project, CODE)
    reply = await ask("Rename.", calls("edit_file", path=".", mode="rename", find="net", content="class"), "No.")
    assert "no longer parse" in reply.calls[0].text and (project / "README.md").read_text() == CODE["README.md"]


async def test_a_search_of_a_folder_stays_out_of_the_stores_that_commands_cannot_read(ask, tmp_path, monkeypatch):
    lay_out(tmp_path / "etc", {"cluster.yaml": "door: hidden\n", "notes.txt": "door: open\n"})
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "etc/cluster.yaml"))
    reply = await ask("Look.", calls("search", query="door", path=str(tmp_path / "etc")), "Ok.")
    assert reply.calls[0].result.body == "door: open"


async def test_a_models_division_keeps_its_remainder(ask, project):
    lay_out(project, {"orders.csv": ORDERS})
    sql = "SELECT 'a/b', SUM(total) / COUNT(*) FROM orders WHERE customer = 'Ada'"
    reply = await ask("What is Ada's mean?", calls("query"), sql, "602.5.")
    assert reply.calls[0].result.table.rows == (("a/b", "602.5"),)


def test_the_catalogue_states_the_limits_of_a_query():
    assert f"{MOST_ROWS} rows and {QUERY_SECONDS} s" in QUERY.limits
