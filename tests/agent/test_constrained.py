import jsonschema
import pytest

from tests.support.model_server import Reply
from tests.support.threads import conversation
from wisp.models.protocol import ModelError

ANSWER = {"answer": True}


@pytest.fixture
def model(model_server, home):
    model_server.native_tools = False
    model_server.configure(home)
    return model_server


@pytest.fixture
async def thread(model, project):
    async with conversation(project, yes=True) as thread:
        yield thread


def fenced(text):
    return f"```\n{text}\n```"


def admits(request, reply):
    return jsonschema.Draft202012Validator(request["response_format"]["json_schema"]["schema"]).is_valid(reply)


async def test_a_step_is_one_valid_call_and_the_reply_is_free_prose_with_no_tools_in_sight(model, thread):
    model.script({"run_command": "echo ripe"}, ANSWER, "It is ripe.")
    reply = await thread.respond("check a.txt")
    assert (reply.text, reply.ran) == ("It is ripe.", "ran: run_command")
    choosing, _, replying = model.requests
    assert admits(choosing, ANSWER) and admits(choosing, {"read_file": "a.txt"})
    assert not admits(choosing, {"read_file": 7}) and not admits(choosing, {"teleport": True})
    assert "response_format" not in replying and "read_file" not in str(replying)
    assert "ripe" in replying["messages"][-1]["content"]


async def test_every_valid_call_is_admitted_but_a_luring_tool_is_listed_only_when_named(model, thread):
    model.script(ANSWER, "Hi.", ANSWER, "Hi.")
    await thread.respond("list the files")
    await thread.respond("inspect your config")
    plain, _, naming, _ = model.requests
    assert admits(plain, {"run_command": "ls", "workingDirectory": "src"}) and admits(plain, {"inspect": "config"})
    assert ['{"inspect"' in str(request["messages"]) for request in (plain, naming)] == [False, True]
    assert naming["messages"][: len(plain["messages"])] == plain["messages"]


async def test_a_dictated_call_must_have_the_arguments_that_are_named(model, thread):
    model.script(ANSWER, "No.")
    await thread.respond("Use run_command with working directory lib to run exactly: ls")
    assert not admits(model.requests[0], {"run_command": "ls"})
    assert admits(model.requests[0], {"run_command": "ls", "workingDirectory": "lib"})


@pytest.mark.parametrize(
    ("first", "second", "last"),
    [
        ("Read the word in a.txt", "then echo it", "and tell me"),
        ("Lies das Wort in a.txt", "gib es dann aus", "und sag es"),
    ],
)
async def test_a_long_request_is_taken_up_part_by_part(first, second, last, model, thread, project):
    (project / "a.txt").write_text("ripe\n")
    steps = [{"do": first, "read_file": "a.txt"}, {"do": second, "run_command": "echo ripe"}, {"do": last, **ANSWER}]
    model.script(*steps, "Ripe.")
    assert (await thread.respond(f"{first}, {second} {last}.")).ran == "ran: read_file · run_command"
    for request, step in zip(model.requests, steps, strict=False):
        assert [admits(request, each) for each in steps] == [each is step for each in steps]
    assert model.requests[1]["messages"][-1]["content"].endswith(f"Still to do: {second} {last}.")


async def test_a_bare_name_means_the_projects_file_of_that_name(model, thread, project):
    (project / "src").mkdir()
    (project / "src" / "store.py").write_text("ripe\n")
    model.script({"read_file": "store.py"}, ANSWER, "Ripe.")
    assert (await thread.respond("what is in store.py?")).calls[0].result.lines == ("ripe",)


async def test_the_reply_is_told_the_old_line_and_the_new(model, thread, project):
    (project / "f.txt").write_text("host = a\nport = 1\n")
    model.script({"edit_file": "f.txt"}, fenced("host = a\nport = 2"), ANSWER, "Done.")
    await thread.respond("set the port in f.txt to 2")
    assert model.requests[-1]["messages"][-1]["content"].startswith("Before:\nport = 1\nAfter:\nport = 2\n")


async def test_an_edit_that_changes_nothing_is_on_the_record_as_failed(model, thread, project):
    (project / "f.txt").write_text("a\n")
    model.script({"edit_file": "f.txt"}, *[fenced("a")] * 3, ANSWER, "I fixed f.txt.")
    reply = await thread.respond("fix f.txt")
    assert reply.checks.verification.status == "unsupported"


async def test_every_file_that_was_named_is_dealt_with(model, thread, project):
    for name in ("a.txt", "b.txt"):
        (project / name).touch()
    model.script({"read_file": "a.txt"}, {"read_file": "a.txt"}, ANSWER, "The same.")
    reply = await thread.respond("compare a.txt with b.txt")
    assert [use.result.path for use in reply.calls] == ["a.txt", "b.txt"]
    assert not admits(model.requests[1], ANSWER)
    assert admits(model.requests[2], ANSWER)


async def test_a_file_that_was_asked_about_must_be_looked_at_before_the_answer(model, thread, project):
    (project / "notes.txt").write_text("ripe\n")
    model.script({"read_file": "notes.txt"}, ANSWER, "Ripe.", ANSWER, "Welcome.")
    await thread.respond("what is in notes.txt?")
    await thread.respond("thanks for the notes")
    assert [admits(model.requests[step], ANSWER) for step in (0, 1, 3)] == [False, True, True]


async def test_a_question_about_a_long_file_gets_the_lines_that_it_speaks_of(model, thread, project):
    (project / "f.txt").write_text("".join(f"key{n} = {n * 7}\n" for n in range(300)))
    model.script({"read_file": "f.txt"}, ANSWER, "1400.")
    await thread.respond("What is key200 in f.txt?")
    assert "key200 = 1400" in model.requests[-1]["messages"][-1]["content"]


async def test_choosing_the_same_call_again_means_answering(model, thread):
    model.script(*[{"run_command": "true"}] * 2, "Done.")
    assert (await thread.respond("go")).ran == "ran: run_command"


async def test_a_refusal_ends_the_steps(model, project):
    model.script({"run_command": "rm -r build"}, "It was refused.")
    async with conversation(project) as thread:
        assert (await thread.respond("clean")).text == "It was refused."
    assert model.requests[1]["messages"][-1]["content"].startswith("That was refused")


@pytest.mark.parametrize("bad", ["prose", "[1]", Reply('{"run_command": "ech', ending="length")])
async def test_a_step_that_is_no_call_fails_clearly(bad, model, thread):
    model.script(bad)
    with pytest.raises(ModelError, match=r"schema|did not finish"):
        await thread.respond("go")
