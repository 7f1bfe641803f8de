import pytest

from tests.support.commands import git, repository
from wisp.shell.diagnosis import diagnose
from wisp.shell.output_buffer import Captured
from wisp.shell.process import Ending
from wisp.shell.sandboxes.bubblewrap import Bubblewrap
from wisp.shell.sandboxes.landlock import Landlock
from wisp.shell.sandboxes.seatbelt import Seatbelt


@pytest.fixture
def judge(confined, project):
    def judge(stderr, sandbox=Bubblewrap(), line="make", status=1, **settings):  # noqa: B008
        ending = Ending(status, False, 0, Captured("", 0), Captured(stderr, len(stderr)))
        return diagnose(line, ending, project, confined(project, **settings), sandbox)

    return judge


@pytest.mark.parametrize("sandbox", [Bubblewrap(), Landlock(), Seatbelt()], ids=lambda each: each.name)
@pytest.mark.parametrize(
    "message",
    [
        "/bin/sh: 1: cannot create {path}: {words}",
        "/bin/sh: {path}: {words}",
        "/usr/bin/touch: cannot touch ‘{path}’: {words}\r\n",
        "\x1b[31merror\x1b[0m: failed to create directory `{path}`\n\nCaused by:\n  {words} (os error 30)",
        "go: could not create module cache: mkdir {path}: {words}",
        "npm error EROFS: {words}, mkdir '{path}'",
        "fatal: Unable to create '{path}': {words}",
        "error: couldn't save, won't retry: {words}: '{path}'",
        "Error: The following directories are not writable by your user:\n{path}\n\nYou should change them.",
        "{path} is not writable.",
    ],
)
def test_the_path_is_found_however_a_tool_words_it(judge, outside, sandbox, message):
    diagnosis = judge(message.format(path=outside / "new", words=sandbox.denials[0]), sandbox)
    assert (diagnosis.verdict, diagnosis.paths) == ("refused", (f"{outside}/new",))


def test_removing_a_worktree_is_refused_by_the_sandbox(judge, project, tmp_path):
    git(repository(project), "worktree", "add", "-q", tmp_path / "other")
    diagnosis = judge("error: failed to delete '.git/worktrees/other': Device or resource busy")
    assert (diagnosis.verdict, diagnosis.paths) == ("refused", (f"{project}/.git/worktrees/other",))


def test_three_paths_are_shown_and_eight_recorded(judge, outside):
    diagnosis = judge("".join(f"touch: cannot touch '{outside}/{n}': Read-only file system\n" for n in range(20)))
    assert (len(diagnosis.paths), diagnosis.explanation.count(str(outside))) == (8, 3)


def test_a_denial_that_this_sandbox_never_gives_is_not_its_doing(judge, outside):
    assert judge(f"cat: {outside}/kept: Permission denied").verdict == "not-the-sandbox"


@pytest.mark.parametrize(
    ("stderr", "options", "cause"),
    [
        ("Error: Read-only file system (os error 30)", {}, "writablePaths"),
        ("curl: (6) Could not resolve host: example.invalid", {"allow_network": False}, "allowNetwork"),
        ("Cannot connect to the Docker daemon. Is it running?", {}, "sockets"),
        ("", {"line": "cd x && ps aux | grep node", "status": 0}, "other processes"),
        ("sh: 1: kill: No such process", {"line": "kill 4242"}, "other processes"),
    ],
)
def test_with_no_path_it_is_a_guess_that_names_the_likely_cause(judge, stderr, options, cause):
    diagnosis = judge(stderr, **options)
    assert diagnosis.verdict == "guess" and cause in diagnosis.explanation


def test_what_the_sandbox_leaves_alone_gets_no_note(judge):
    assert judge("curl: (6) Could not resolve host: example.invalid", network_when_safe=True) is None
    assert judge("connect ECONNREFUSED 127.0.0.1:5432") is None
    assert judge("", Landlock(), line="ps aux", status=0) is None
    assert judge("", line="docker ps; grep top notes", status=0) is None


@pytest.mark.parametrize(
    ("stderr", "cause"),
    [
        ("error: 'pkg': Invalid manifest\nsandbox-exec: sandbox_apply: Operation not permitted", "--disable-sandbox"),
        ("/bin/bash: /usr/bin/top: Operation not permitted", "setuid"),
    ],
)
def test_what_seatbelt_cannot_start_is_its_doing(judge, stderr, cause):
    diagnosis = judge(stderr, Seatbelt(), status=126)
    assert diagnosis.verdict == "refused" and cause in diagnosis.explanation


def test_a_removal_that_landlock_refuses_beside_wisps_home_is_put_down_to_it(confined, project, tmp_path):
    (file := tmp_path / "go").touch()
    stderr = f"rm: cannot remove '{file}': Permission denied"
    ending = Ending(1, False, 0, Captured("", 0), Captured(stderr, len(stderr)))
    diagnosis = diagnose("rm", ending, project, confined(project, writable_paths=(str(tmp_path),)), Landlock())
    assert diagnosis.verdict == "refused" and "move WISP_HOME" in diagnosis.explanation
