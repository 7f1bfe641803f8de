import subprocess

import pytest

import wisp
from tests.support.cli import WISP, run_wisp, wait_until
from tests.support.model_server import calls
from wisp.session import saved_threads


@pytest.fixture(autouse=True)
def scripted(home, model_server):
    model_server.configure(home)
    model_server.otherwise = "Yes."


def prompts(model_server):
    return [m["content"].split("\n")[-1] for m in model_server.requests[-1]["messages"] if m["role"] == "user"]


def test_continue_takes_the_last_conversation_here_with_its_flags(project, tmp_path, model_server):
    assert "no conversation to continue" in run_wisp("--continue", "hello", cwd=project).stderr
    run_wisp("older", cwd=project)
    run_wisp("--tool", "read_file", "-i", "Be brief.", "what is this?", input="piped", cwd=project)
    run_wisp("elsewhere", cwd=tmp_path)
    run_wisp("--continue", "two", cwd=project)
    chat = run_wisp("chat", "-c", input="three\n", cwd=project)
    request = model_server.requests[-1]
    assert prompts(model_server) == ["what is this?", "two", "three"] and ": 2 turns" in chat.stderr
    assert len(request["tools"]) == 1 and "Be brief." in request["messages"][0]["content"]

    rows = [row.split("\t") for row in run_wisp("chat", "--list", cwd=project).stdout.splitlines()]
    assert [row[2:] for row in rows] == [["3", "what is this?"], ["1", "older"]]
    run_wisp("--resume", rows[1][0][-8:], "again", cwd=project)
    assert prompts(model_server) == ["older", "again"]


@pytest.mark.parametrize("again", [("--continue",), ("--resume", "work")])
def test_a_killed_turn_is_closed_and_not_run_again(home, project, tmp_path, model_server, again):
    model_server.script(calls("run_command", command="echo ran >> count; sleep 60"))
    command = [WISP, "chat", "--yes", "--save", "work"]
    with subprocess.Popen(command, cwd=project, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as chat:
        try:
            chat.stdin.write(b"count\n")
            chat.stdin.flush()
            wait_until(lambda: (project / "count").exists() and (project / "count").read_text())
            for folder in (project, tmp_path)[: len(again)]:
                assert "open elsewhere" in run_wisp(*again, "intrude", cwd=folder).stderr
        finally:
            chat.kill()
    resumed = run_wisp(*again, "--yes", "and now?", cwd=project)
    assert "cut off in run_command echo ran" in resumed.stderr and (project / "count").read_text() == "ran\n"
    assert prompts(model_server) == ["count", "and now?"]
    assert [(row.name, row.turns) for row in saved_threads.conversations(home, project)] == [("work", 2)]
    assert [(row.name, row.turns) for row in saved_threads.conversations(home, tmp_path)] == [("work", 2)]


def test_the_picker_and_a_fork(home, project, model_server):
    run_wisp("chat", input="apples\n/save a\n/new\npears\n/resume\n1\nmore apples\n/save b\nonly in b\n", cwd=project)
    assert prompts(model_server) == ["apples", "more apples", "only in b"]
    run_wisp("chat", "--resume", "a", input="only in a\n", cwd=project)
    assert prompts(model_server) == ["apples", "more apples", "only in a"]
    picked = run_wisp("chat", "--resume", input="3\nmore pears\n", cwd=project)
    assert prompts(model_server) == ["pears", "more pears"] and "b: apples" in picked.stderr
    assert [row.saved_as for row in saved_threads.conversations(home, project)] == [None, "a", "b"]


async def test_a_programs_thread_is_listed_but_not_continued(home, project):
    async with wisp.open(project) as session:
        await (await session.thread("nightly")).respond("report")
    assert [row.name for row in saved_threads.conversations(home, project)] == ["nightly"]
    assert saved_threads.find(home, project, "nightly").record.turns == 1
    with pytest.raises(wisp.UsageError, match="no conversation to continue"):
        saved_threads.find(home, project, saved_threads.LATEST)
