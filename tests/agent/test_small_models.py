"""A small model with native calls is asked for a plan once, and then only for what code cannot know."""

import jsonschema
import pytest

from tests.support.model_server import calls
from tests.support.threads import conversation, lay_out

ORDERS = "Customer;Total\nAda;1,200\nBo;300\n"
CODE = {"prices.py": "def net(gross):\n    return gross / 1.2\n", "cart.py": "from prices import net\n"}


def plan(want, then=None, **more):
    """It must be one that the schema allows."""

    def answer(body):
        written = {"want": want, **more, "then": then}
        jsonschema.validate(written, body["response_format"]["json_schema"]["schema"])
        return written

    return answer


def later(words, want):
    return {"words": words, "want": want, "then": None}


def fenced(text):
    return f"```\n{text}\n```"


@pytest.fixture
def ask(model_server, home, project):
    model_server.configure(home)
    model_server.be_small()

    async def scripted(prompt, *steps, **options):
        model_server.script(*steps)
        async with conversation(project, yes=True) as thread:
            return await thread.respond(prompt, **options)

    return scripted


async def test_a_name_from_the_request_that_it_takes_for_a_path_is_searched_for(ask, project):
    lay_out(project, {"units.py": "def pick_unit(size, base):\n    pass\n"})
    steps = plan("answer", **{"in": "source"}), calls("search", query="parameters", path="pick_unit"), "size and base."
    [use] = (await ask("What parameters does pick_unit take?", *steps)).calls
    assert "def pick_unit(size, base)" in use.text


async def test_it_gets_few_tools_and_its_call_is_fitted_to_the_file(ask, model_server, project):
    lay_out(project, {"big.md": "filler\n" * 9000 + "The door code is 4471.\n"})
    steps = plan("answer", **{"in": "file"}), calls("read_file", path="big.md"), "4471."
    [use] = (await ask("What is the door code in big.md?", *steps)).calls
    assert use.call.name == "search" and "4471" in use.text
    _, calling, replying = model_server.requests
    assert calling["messages"][-1]["content"].endswith("(Call read_file.)") and calling["tool_choice"] == "required"
    assert "tools" not in replying
    await ask("Use read_file with an offset, then notify me.", "No.")
    plain, dictated = (
        {tool["function"]["name"]: list(tool["function"]["parameters"]["properties"]) for tool in request["tools"]}
        for request in (calling, model_server.requests[-1])
    )
    assert plain["read_file"] == ["path"] and "notify" not in plain
    assert "offset" in dictated["read_file"] and "notify" in dictated and "tool_choice" not in model_server.requests[-1]


@pytest.mark.parametrize("prompt", ["From now on use port 2.", "Give a.toml the port 2."])
async def test_an_edit_takes_two_requests_and_is_made_once_and_reported_by_wisp(prompt, ask, model_server, project):
    lay_out(project, {"a.toml": "port = 1\n"})
    reply = await ask(prompt, plan("change", later("port 2", "change")), fenced("port = 2"))
    assert reply.text == "Changed `a.toml`:\n\n```diff\n-port = 1\n+port = 2\n```" and not reply.warnings
    assert len(model_server.requests) == 2


async def test_an_edit_that_failed_is_not_left_to_the_model_to_tell(ask, model_server, project):
    lay_out(project, {"a.toml": "port = 1\n"})
    model_server.otherwise = fenced("port = 1")
    reply = await ask("Use port 2.", plan("change"))
    assert reply.text.startswith("Could not make the change: ") and len(reply.calls) == 1


async def test_a_rename_takes_one_request(ask, model_server, project):
    lay_out(project, CODE)
    reply = await ask("Nenne net lieber netto.", plan("rename", old="net", new="netto"))
    assert "2 uses in 2 files" in reply.text and len(model_server.requests) == 1
    assert (project / "cart.py").read_text() == "from prices import netto\n"


async def test_a_rename_of_what_no_file_holds_is_tried_as_a_change(ask, project):
    lay_out(project, {"a.toml": 'level = "INFO"\n'})
    await ask("Swap the level info for debug", plan("rename", old="info", new="debug"), fenced('level = "DEBUG"'))
    assert "DEBUG" in (project / "a.toml").read_text()


async def test_a_file_is_renamed_by_moving_it(ask, project):
    lay_out(project, {"a.txt": "see a.txt\n"})
    steps = plan("rename", old="a.txt", new="b.txt"), calls("run_command", command="mv a.txt b.txt"), "Moved."
    await ask("Rename a.txt to b.txt", *steps)
    assert (project / "b.txt").read_text() == "see a.txt\n"


async def test_a_new_file_that_is_named_is_written_and_a_module_is_not_taken_for_one(ask, project):
    await ask("Start docs/pi.md and mention math.pi", plan("create"), fenced("math.pi"))
    assert (project / "docs/pi.md").read_text() == "math.pi\n"


@pytest.mark.parametrize(("words", "made"), [("run it", 2), ("commit the change", 1), ("port", 1), ("un it", 1)])
async def test_a_later_step_must_quote_a_later_part_of_the_request(words, made, ask, project):
    lay_out(project, {"a.toml": "port = 1\n"})
    steps = plan("change", later(words, "action")), fenced("port = 2"), calls("run_command", command="true"), "Done."
    assert len((await ask("Use port 2 and run it.", *steps)).calls) == made


@pytest.mark.parametrize(
    ("call", "check"),
    [
        (calls("search", query="red"), "make test"),
        (calls("fix", command="pytest"), "make test"),
        (calls("run_command", command="make lint -v"), "make lint"),
    ],
)
async def test_a_repair_is_a_fix_with_the_check_that_was_named_or_the_projects_own(call, check, ask, project):
    lay_out(project, {"Makefile": "test:\nlint:\n"})
    assert (await ask("It is red after make lint, I think.", plan("repair"), call)).check.command == check


async def test_the_only_table_is_queried_without_a_call_and_no_table_is_not_offered(ask, model_server, project):
    await ask("Who spent most?", plan("chat"), "Nobody.")
    assert '"table"' not in str(model_server.requests[0]["response_format"]).replace("'", '"')
    lay_out(project, {"orders.csv": ORDERS})
    reply = await ask("Who spent most?", plan("answer", **{"in": "table"}), "SELECT MAX(total) FROM orders", "Ada.")
    assert reply.calls[0].result.table.rows == (("1200",),)


async def test_a_table_that_is_named_and_missing_is_not_answered_from_another(ask, model_server, project):
    lay_out(project, {"orders.csv": ORDERS})
    steps = plan("answer", **{"in": "table"}), calls("query", path="sales.csv"), "There is none."
    assert not any(use.result.ok for use in (await ask("Sum up sales.csv", *steps)).calls)


async def test_an_edit_with_a_check_shows_its_diff_once_and_a_new_function_stands_apart(ask, project):
    lay_out(project, {"geo.py": (old := "def area(w, h):\n    return w * h\n")})
    new = f"{old}\n\ndef perimeter(w, h):\n    return 2 * (w + h)"
    reply = await ask("Add perimeter to geo.py", plan("change"), fenced(new), check="true")
    assert (project / "geo.py").read_text() == f"{new}\n"
    assert reply.text.count("+def perimeter") == 1 and "`true` passes" in reply.text
