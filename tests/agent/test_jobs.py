"""Given the right steps, a job comes out right, whichever way they are encoded and whatever the request's language."""

import jsonschema
import pytest

from tests.support.model_server import calls
from tests.support.threads import conversation

TEST = "python3 -B check.py"


def fenced(text):
    return f"```\n{text}\n```"


def shown_in(request):
    return request["messages"][-1]["content"].split("```\n")[1].removesuffix("\n")


@pytest.fixture(params=["native", "constrained"])
def encoding(request):
    return request.param


@pytest.fixture(params=["English", "German"])
def do(request, encoding, model_server, home, project):
    """A step is a tool with its one argument, a choice, or a function from the text that is shown to its rewriting."""
    model_server.native_tools = encoding == "native"
    model_server.configure(home)

    def under_grammar(choice):
        def choose(body):
            jsonschema.validate(choice, body["response_format"]["json_schema"]["schema"])
            return choice

        return choose

    def scripted(step):
        if callable(step):
            return lambda body: fenced(step(shown_in(body)))
        if isinstance(step, dict):
            return under_grammar(step)
        tool, value = step
        if encoding == "constrained":
            return under_grammar({tool: value})
        return calls(tool, **{"command" if tool == "run_command" else "path": value})

    async def job(english, german, *steps):
        ending = [under_grammar({"answer": True})] * (encoding == "constrained")
        model_server.script(*map(scripted, steps), *ending, "Done.")
        async with conversation(project, yes=True) as thread:
            return await thread.respond(english if request.param == "English" else german)

    return job


async def test_an_edit_that_needs_a_new_import(do, project):
    filler = "".join(f"\n\ndef other{n}():\n    return {n}\n" for n in range(30))
    source = f'"""Shapes.\n\nFlat ones.\n"""\nimport os\n{filler}\n\ndef area(r):\n    return 3.14 * r * r\n{filler}'

    def edit(text):
        return text.replace("3.14", "math.pi")

    (project / "shapes.py").write_text(source)
    await do("Make area in shapes.py exact", "Mach area in shapes.py genau", ("edit_file", "shapes.py"), edit)
    assert (project / "shapes.py").read_text() == edit(source).replace("import os", "import math\nimport os")


async def test_a_rename_with_thirty_uses(do, project):
    source = "def fetch(n):\n    return n\n\n\nprefetch = 0\n" + "".join(
        f"x{n} = fetch({n})\ny{n} = 0\n" for n in range(30)
    )

    def rename(text):
        return text.replace(" fetch(", " load(")

    (project / "store.py").write_text(source)
    prompts = "Rename fetch to load in store.py", "Benenne fetch in store.py in load um"
    await do(*prompts, ("edit_file", "store.py"), {"part": "fetch"}, rename)
    assert (project / "store.py").read_text() == rename(source)


@pytest.fixture
def faulty(project):
    (project / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    (project / "check.py").write_text("from calc import add\nassert add(2, 3) == 5, f'got {add(2, 3)}'\n")


async def test_a_test_run_after_an_edit(do, faulty):
    steps = ("edit_file", "calc.py"), lambda text: text.replace("-", "+"), ("run_command", TEST)
    reply = await do("Mend calc.py", "Repariere calc.py", *steps)
    assert [use.result.ok for use in reply.calls] == [True, True]


async def test_a_second_edit_after_a_failed_check(do, faulty, model_server):
    check, edit = ("run_command", TEST), ("edit_file", "calc.py")
    steps = check, edit, lambda text: text.replace("-", "*"), check, edit, lambda text: text.replace("*", "+"), check
    reply = await do("The check fails; mend it", "Die Prüfung schlägt fehl; behebe das", *steps)
    assert [use.exit_status for use in reply.calls] == [1, None, 1, None, 0]
    assert any(
        "got 6" in (last := each["messages"][-1]["content"]) and "a * b" in last for each in model_server.requests
    )


async def test_a_line_is_removed_whatever_the_verb(do, project):
    (project / "menu.txt").write_text("soup\ncake\ntea\n")
    prompts = "Eliminate cake from menu.txt", "Streiche cake aus menu.txt"
    await do(*prompts, ("edit_file", "menu.txt"), lambda text: text.replace("cake\n", ""))
    assert (project / "menu.txt").read_text() == "soup\ntea\n"
