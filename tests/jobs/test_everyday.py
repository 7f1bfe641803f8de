import socket
import subprocess

import psutil
import pytest

from tests.support.approvers import Person
from tests.support.jobs import picks, plans
from tests.support.threads import conversation, lay_out
from wisp.approval.request import Approved, Scope
from wisp.journal.outcomes import Place


def git(project, *words):
    subprocess.run(["git", "-c", "user.name=A", "-c", "user.email=a@example.org", *words], cwd=project, check=True)


def asked(model):
    return model.requests[-1]["messages"][-1]["content"]


async def test_a_one_liner_is_shown_with_its_risk_and_not_run(run_job, project):
    lay_out(project, {"a.orig": ""})
    await run_job("one_liner", "delete the .orig files", "if then (", *["rm -f *.orig | no-such-program"] * 4)
    assert "rm -f *.orig" in run_job.reply.text and "Not run. Risk: " in run_job.reply.text
    assert "not installed here: no-such-program" in run_job.reply.text
    assert (project / "a.orig").exists() and not run_job.reply.calls


@pytest.mark.parametrize(
    ("lines", "doubt"),
    [
        (["ls", *["find . -name '*.orig' -delete", 'find . -type f -name "*.orig" -delete'] * 2], None),
        (["rm *.orig", "find . -name '*.orig' -delete"] * 2 + ["ls *.orig"], "only 2 of 5"),
        (["find . -name '*.bak' -delete"] * 5, "does not have .orig"),
    ],
)
async def test_a_one_liner_is_done_if_most_tries_are_alike_and_have_the_requests_values(run_job, lines, doubt):
    outcome = await run_job("one_liner", "delete the .orig files", *lines)
    if doubt:
        assert doubt in outcome.doubt
    else:
        assert outcome.verdict == "done" and outcome.findings[0].line.startswith("find")


async def test_tries_at_a_one_liner_may_differ_in_the_names_that_they_make_up(run_job):
    lines = [f"tar -x{flag}f {name}.tgz -C /{name}/to" for flag, name in zip("zvzvz", "abcde", strict=True)]
    assert (await run_job("one_liner", "unpack a tarball somewhere else", *lines)).verdict == "done"


async def test_a_changing_command_that_the_tries_do_not_agree_on_is_shown_and_not_run(run_job, project):
    lay_out(project, {"a.txt": ""})
    outcome = await run_job("run", "get rid of a.txt", *["rm a.txt"] * 3, "mv a.txt b", "gzip a.txt")
    assert outcome.verdict == "not-done" and outcome.findings[0].line == "rm a.txt"
    assert (project / "a.txt").exists()


async def test_the_projects_command_is_run_without_what_the_model_adds_to_it(run_job, project):
    lay_out(project, {"Makefile": "lint:\n\t@echo 3 warnings\n"})
    lines = [f"make lint | {end}" for end in ("wc -l", "grep -c warn", "tail -n 1", "sort -u", "head -5")]
    outcome = await run_job("run", "run the linter and count the warnings", *lines)
    assert outcome.verdict == "done" and outcome.findings[0].line == "make lint"


async def test_the_projects_own_commands_are_shown_and_one_that_fails_was_still_run(run_job, model, project):
    lay_out(project, {"Makefile": "lint:\n\t@echo too long; exit 3\n"})
    outcome = await run_job("run", "run the linter", *["make lint"] * 5)
    assert "(lint: make lint)" in str(model.requests[0]["messages"])
    assert outcome.verdict == "done" and "too long" in outcome.findings[0].output and "failed" in outcome.summary


@pytest.mark.parametrize(
    ("line", "verdict"), [("mv a.txt b.txt", "done"), ("mv c/a.txt b.txt", "not-done"), ("ls", "unsure")]
)
async def test_a_command_that_the_model_wrote_is_judged_by_what_came_of_it(line, verdict, run_job, project):
    lay_out(project, {"a.txt": ""})
    assert (await run_job("run", "call a.txt b.txt", *[line] * 5)).verdict == verdict
    assert (project / "b.txt").exists() == (verdict == "done")


async def test_the_model_hears_of_the_files_that_are_described_and_a_last_cd_does_not_split_the_vote(
    run_job, model, project
):
    lay_out(project, {"a.log": "", "b.log": "", "notes.txt": ""})
    line = "mkdir old && mv *.log old"
    outcome = await run_job("run", "put the logs in old", *[line] * 2, *[f"{line} && cd ./old/"] * 3)
    assert "(files: a.log, b.log)" in str(model.requests[0]["messages"])
    assert outcome.verdict == "done" and outcome.findings[0].line == line


async def test_a_request_that_begins_like_a_command_is_not_run_without_its_rest(run_job, project):
    lay_out(project, {"a.log": "x"})
    words = "gzip a.log but keep the original"
    assert "leaves out" in (await run_job("run", words, *["gzip a.log"] * 10)).summary
    await run_job("run", words, "gzip a.log", *["gzip -k a.log"] * 4)
    assert sorted(path.name for path in project.iterdir()) == ["a.log", "a.log.gz"]


async def test_a_command_that_is_refused_is_not_done(run_job, project):
    outcome = await run_job("run", "make a file", *["touch a"] * 5, approver=Person())
    assert outcome.refused and run_job.reply.text == "Not done: command not approved: the person said no."


async def test_the_port_is_taken_from_the_request_and_the_answer_is_the_systems(run_job):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        outcome = await run_job("computer", f"What is using port {port}?", picks("ports"))
    [row] = outcome.findings[0].rows
    assert outcome.verdict == "done" and f"127.0.0.1:{port}" in row


async def test_a_number_that_is_no_process_is_taken_for_a_port(run_job):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        if psutil.pid_exists(port):
            pytest.skip("a process has that number")
        outcome = await run_job("computer", f"{port} is taken, whats the pid", picks("process"), picks(str(port)))
    assert f"127.0.0.1:{port}" in outcome.findings[0].rows[0]


async def test_a_question_about_the_computer_runs_only_what_reads(run_job, project):
    outcome = await run_job("computer", "who am I?", picks("none of these"), "touch a", *["echo me"] * 4)
    assert outcome.findings[0].output == "me" and not list(project.iterdir())


async def test_a_programs_version_is_its_own_word(run_job):
    outcome = await run_job("computer", "which Git have I got?", picks("installed"), picks("Git"))
    assert "git version" in outcome.findings[0].output


@pytest.mark.parametrize(
    ("answer", "verdict"), [("It is 8080.", "done"), ("It is 9090.", "unsure"), ("NOT THERE", "unsure")]
)
async def test_an_answer_from_a_file_is_checked_against_its_lines(answer, verdict, run_job, project):
    lay_out(project, {"conf/app.toml": "[server]\r\nport = 8080\r\n"})
    outcome = await run_job("read", "which port does app.toml set?", answer)
    assert outcome.verdict == verdict
    assert (Place("conf/app.toml", 2, ("port = 8080",)) in outcome.findings) == (verdict == "done")


async def test_of_a_long_file_the_lines_with_the_questions_words_are_read(run_job, model, project):
    lay_out(project, {"big.md": "filler\n" * 9000 + "The door code is 4471.\n"})
    outcome = await run_job("read", "What is the door code in big.md?", "4471.")
    assert outcome.findings[1].location == "big.md:9001" and len(asked(model)) < 3000
    summary = await run_job("read", "summarise big.md", "It is about nothing.")
    assert "of the 9,001 lines of big.md" in summary.doubt


async def test_piped_text_is_read(run_job, model):
    await run_job("read", "translate this", "Hello world", input="Hallo Welt\n")
    assert run_job.reply.text == "Hello world" and "Hallo Welt" in asked(model)


async def test_a_commit_message_is_of_what_is_staged_or_else_changed_and_nothing_is_committed(run_job, model, project):
    lay_out(project, {"a.py": "size = 1\n", "b.py": "name = 1\n"})
    git(project, "init", "-q")
    git(project, "add", ".")
    git(project, "commit", "-qm", "Begin")
    assert (await run_job("commit_message", "write a commit message")).verdict == "not-done"
    lay_out(project, {"a.py": "size = 2\n", "b.py": "name = 2\n"})
    await run_job("commit_message", "write a commit message", "raise both.")
    assert run_job.reply.text == "Raise both\n\n- a.py: modified, +1 -1\n- b.py: modified, +1 -1"
    git(project, "add", "a.py")
    await run_job("commit_message", "write a commit message", "Raise the size")
    assert run_job.reply.text == "Raise the size" and "name" not in asked(model)


async def test_undo_takes_back_the_last_change(model, project):
    lay_out(project, {"a.txt": "one\n"})
    model.script(*["rm a.txt"] * 5)
    async with conversation(project, yes=True) as thread:
        await thread.respond("remove a.txt", job="run")
        assert not (project / "a.txt").exists()
        assert "restored a.txt" in (await thread.respond("undo that", job="undo")).text
        assert (await thread.respond("undo that", job="undo")).verdict == "not-done"
    assert (project / "a.txt").read_text() == "one\n"


async def test_an_undo_that_the_model_chose_needs_approval_as_an_edit_does(model, project):
    model.script(*["touch a b"] * 5)
    person = Person([Approved(Scope.ONCE)])
    async with conversation(project, person) as thread:
        await thread.respond("make a and b", job="run")
        assert (await thread.respond("what would undoing that do?", job="undo")).verdict == "not-done"
    assert person.asked[-1].command == "edit_file undo a and 1 other file" and person.asked[-1].routine
    assert sorted(path.name for path in project.iterdir()) == ["a", "b"]


async def test_a_request_that_asks_twice_to_undo_takes_back_one_turn(model, project):
    model.be_small()
    model.script(*["touch a"] * 5, *["touch b"] * 5, plans("undo", ("put it", "undo")), picks("do"), picks("do"))
    async with conversation(project, yes=True) as thread:
        await thread.respond("make a", job="run")
        await thread.respond("make b", job="run")
        assert (await thread.respond("revert that, put it back")).verdict == "done"
    assert [path.name for path in project.iterdir()] == ["a"]


async def test_a_bug_that_no_test_shows_is_changed_even_if_it_was_planned_as_a_fix(run_job, project):
    lay_out(project, {"Makefile": "test:\n\t@true\n", "shop.py": "MAX_ITEMS = 5\n"})
    assert "nothing was changed" in (await run_job("fix", "the tests fail, fix them")).summary
    await run_job("fix", "MAX_ITEMS is wrong, fix it to be 50", "value", *[" 50"] * 3)
    assert (project / "shop.py").read_text() == "MAX_ITEMS = 50\n"


@pytest.mark.parametrize(
    ("words", "expression", "result"),
    [
        ("54 plus 7.5%", "54 * (1 + 7.5 / 100)", "58.05"),
        ("0.1 and 0.2", "0.1 + 0.2", "0.3"),
        ("2 to the 64", "2 ** 64", "18446744073709551616"),
        ("split 1,000 in 3", "1000 / 3", "333.333333333"),
        ("9 to the 999", "9 ** 999", "1.94207916858e+953"),
    ],
)
async def test_wisp_works_out_the_models_expression(run_job, words, expression, result):
    outcome = await run_job("calculate", words, *[expression] * 5)
    assert outcome.verdict == "done" and outcome.summary.startswith(f"**{result}**")


@pytest.mark.parametrize(
    ("expressions", "verdict"),
    [
        (["9 * 7"] * 5, "unsure"),
        (["9 * 8"] * 3 + ["9 + 8"] * 2, "unsure"),
        (["9 ** 9 ** 9 ** 8", "8 / (9 - 9)", "72", "__import__('os')", "9 (8)"], "not-done"),
    ],
)
async def test_arithmetic_is_not_done_without_the_requests_numbers_a_majority_and_a_result(
    run_job, expressions, verdict
):
    assert (await run_job("calculate", "9 by 8", *expressions)).verdict == verdict


async def test_tries_at_a_command_agree_whatever_they_echo_at_the_end(run_job, project):
    lay_out(project, {"a.csv": "x"})
    lines = [f'cp a.csv a.bak && echo "{words}"' for words in ("ok", "a copy was made", "all done here now", "saved")]
    assert (await run_job("run", "copy a.csv as a.bak", *lines, "cp a.csv a.bak")).verdict == "done"
    assert (project / "a.bak").read_text() == "x"
