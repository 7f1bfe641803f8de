import json
import signal
import subprocess

import psutil
import pytest

from tests.support.cli import PATIENCE, WISP, logged, run_wisp, wait_until
from tests.support.jobs import picks, plans
from tests.support.model_server import Reply, calls
from wisp import __version__


def test_the_reply_is_alone_on_stdout_and_the_log_shows_each_step(model, project):
    (project / "a.txt").write_text("ripe\n")
    model.script(calls("read_file", path="a.txt"), "It is ripe.")
    done = run_wisp("what is in a.txt?", cwd=project)
    assert (done.returncode, done.stdout) == (0, "It is ripe.\n")
    assert done.stderr.splitlines() == ["⚙ read_file a.txt", "↳ 1 line", "from a.txt:1: ripe", "ran: read_file"]
    shown = run_wisp("logs", "--tool", "read_file").stdout.splitlines()
    assert [line.split()[3] for line in shown] == ["tool.call", "tool.result"]
    assert json.loads(run_wisp("logs", "--last", 1, "--json").stdout)["kind"] == "session.end"


def test_a_risky_command_is_refused_with_the_ways_forward(model, project):
    (project / "build").mkdir()
    model.script(*[calls("run_command", command="rm -r build"), "Done."] * 2)
    refused = run_wisp("clean up", cwd=project)
    assert refused.returncode == 1 and (project / "build").exists()
    assert "not done: command not approved" in refused.stderr
    assert "--yes" in refused.stderr and "ran: run_command (1 declined)" in refused.stderr
    run_wisp("--yes", "clean up", cwd=project)
    assert not (project / "build").exists()


def test_undo_restores_an_edit(model, project):
    (project / "a.txt").write_text("old\n")
    model.script(calls("edit_file", path="a.txt", mode="write", content="new\n"), "Done.")
    run_wisp("-y", "edit it", cwd=project)
    assert (project / "a.txt").read_text() == "new\n"
    assert "\n+++ b/a.txt\n" in run_wisp("diff", cwd=project).stdout
    assert run_wisp("undo", cwd=project).stdout == "restored a.txt\n"
    assert (project / "a.txt").read_text() == "old\n"


def test_piped_text_joins_the_prompt_within_the_budget(model, project):
    model.script("The end.")
    run_wisp("Summarise.", cwd=project, input="\ufeff" + "".join(f"\x1b[31mline {n}\x1b[0m\r\n" for n in range(9000)))
    prompt = model.requests[0]["messages"][-1]["content"]
    assert len(prompt) < 4200 and prompt.endswith("Summarise.")
    assert "\nline 0\n" in prompt and "\nline 8999\n" in prompt and "held back" in prompt


def test_a_schema_gives_json_on_stdout(model, project):
    (project / "s.json").write_text('\ufeff{"type": "object", "properties": {"n": {"type": "integer"}}}')
    model.script({"n": 3})
    assert json.loads(run_wisp("--no-tools", "--schema", "s.json", cwd=project, input="count").stdout) == {"n": 3}


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["confg", "get", "model"], "did you mean config?"),
        (["-y", "logs"], "must come before its flags"),
        (["frobnicate", "the", "thing"], "in quotes"),
        (["--tool", "read_fil", "hi"], "did you mean read_file?"),
        (["-m", "olama:x", "hi"], "ollama"),
        (["--schema", "missing.json", "hi"], "No such file"),
        (["--bogus"], "--help"),
        (["-1 + 2?"], "put -- before"),
        (["-m", "qwen3:4b", "hi"], "write ollama:qwen3:4b"),
        ([], "the prompt is empty"),
    ],
)
def test_a_slip_exits_64_with_the_remedy_and_asks_no_model(arguments, remedy, model, project):
    done = run_wisp(*arguments, cwd=project)
    assert (done.returncode, done.stdout, model.requests) == (64, "", [])
    assert remedy in done.stderr and "Traceback" not in done.stderr


def test_a_failed_turn_exits_1_in_one_line(model, project):
    done = run_wisp("hi", cwd=project)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)


def test_ctrl_c_in_generation_hangs_up_on_the_model(model, home, project):
    model.script(Reply("Once upon", ending="stall"))
    with subprocess.Popen([WISP, "a story"], cwd=project, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as wisp:
        assert wisp.stdout.read(4) == b"Once"
        wisp.send_signal(signal.SIGINT)
        assert wisp.wait(PATIENCE) == 130
    wait_until(lambda: model.hung_up)
    assert [event["kind"] for event in logged(home)][-2:] == ["turn.stopped", "session.end"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_a_command_leaves_no_process(stop, model, home, project):
    model.script(calls("run_command", command="setsid sleep 600 & touch started; sleep 600"))
    with subprocess.Popen([WISP, "-y", "wait"], cwd=project, stdin=subprocess.DEVNULL) as wisp:
        wait_until((project / "started").exists)
        started = psutil.Process(wisp.pid).children(recursive=True)
        wisp.send_signal(stop)
        assert wisp.wait(PATIENCE) == 128 + stop
    assert started and not psutil.wait_procs(started, timeout=PATIENCE)[1]
    assert [event["kind"] for event in logged(home)][-4:] == ["command.outcome", "error", "turn.stopped", "session.end"]


def in_shell(line, project):
    """`line`, in which `$0` is wisp."""
    command = ["sh", "-c", line, WISP]
    return subprocess.run(command, cwd=project, input="", capture_output=True, text=True, timeout=PATIENCE)


@pytest.mark.parametrize("line", ["$0 'say hi' >&-", "$0 mcp <&-"])
def test_a_closed_stream_is_an_empty_one(line, model, project):
    model.script("Hi.")
    done = in_shell(line, project)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_deleted_folder_is_named_as_the_cause(model, project):
    done = in_shell("rmdir \"$PWD\" && $0 'say hi'", project)
    assert done.returncode == 1 and "the current folder has been deleted" in done.stderr


def test_a_home_that_cannot_be_written_is_said_once_and_runs_nothing(model, home, project):
    for name in ("logs", "engine"):
        (home.root / name).write_text("a file, where a folder belongs")
    model.script(calls("run_command", command="touch made"), "It failed.")
    done = run_wisp("--yes", "make it", cwd=project)
    assert done.stdout == "It failed.\n" and not (project / "made").exists()
    assert done.stderr.count("the audit log could not be written") == 1
    assert "set WISP_HOME" in done.stderr and "enabled to false" not in done.stderr


def test_of_a_redrawn_line_in_piped_text_the_model_gets_the_last_drawing(model, project):
    model.script("It ended.")
    run_wisp("Summarise.", cwd=project, input="fetching 1%\rfetching 100%\nfailed\n")
    assert "<input>\nfetching 100%\nfailed\n" in model.requests[0]["messages"][-1]["content"]


def test_the_word_version_is_no_prompt(model, project):
    assert run_wisp("version", cwd=project).stdout.startswith(__version__)
    assert not model.requests


def test_a_planned_turn_shows_its_steps_and_gives_its_verdict_as_json(model, project):
    model.be_small()
    model.script(plans("run"), picks("do"), *["touch a"] * 5, *["exit 3"] * 5)
    refused = run_wisp("--json", "make a file", cwd=project)
    reply = json.loads(refused.stdout)
    assert (refused.returncode, reply["verdict"], reply["outcomes"][0]["task"]["job"]) == (1, "not-done", "run")
    assert refused.stderr.startswith("· plan: run\n⚙ run_command touch a\n") and "moderate by" not in refused.stderr
    assert "[exit status 3]" in run_wisp("--yes", "--job", "run", "run `exit 3`", cwd=project).stdout
    assert "did you mean run?" in run_wisp("--job", "rum", "go", cwd=project).stderr
