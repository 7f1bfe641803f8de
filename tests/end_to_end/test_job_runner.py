"""The evaluation of whole jobs: a judge that cannot fail, or cannot pass, would make every figure worthless."""

import subprocess
import sys
from pathlib import Path

import pytest

from tools.evaluation.jobs.catalogue import KINDS, Job, own_jobs, sample_across_kinds
from tools.evaluation.jobs.commands import run_check, shell
from tools.evaluation.jobs.folder import temporary_folder
from tools.evaluation.jobs.judging import Attempt, flaw_in_checks, judge
from tools.evaluation.jobs.projects import Project, Release, cache_folder, prepare, revert_lines
from tools.evaluation.jobs.replies import fault_of
from tools.evaluation.jobs.results import read_results
from wisp.base.errors import WispError

PUBLIC_KINDS = {"humanevalfix", "spider", "wikitable"}


def job(kind="table", prompt="how many in 2024?", **fields):
    return Job(id="test/job", part="tuning", kind=kind, prompt=prompt, **fields)


@pytest.fixture
def bubblewrap(tmp_path):
    try:
        works, _ = run_check("true", tmp_path)
    except (WispError, FileNotFoundError):
        works = False
    if not works:
        pytest.skip("the hidden checks need bubblewrap")


@pytest.mark.parametrize(
    ("expected", "reply", "is_right"),
    [
        ({"answers": ["1204"]}, "It is 1,204.", True),
        ({"answers": ["272.474"]}, "About 272.47.", True),
        ({"answers": ["4"]}, "There are four.", True),
        ({"answers": ["4"]}, "It is 14, or 4.5, in v4 at a.py:4.", False),
        ({"answers": ["4"]}, "7\nQuery: `SELECT count(*) FROM t WHERE a = 4`", False),
        ({"answers": ["4"]}, "9 8 7 6 5 4", False),
        ({"answers": ["C230"]}, "Customer C2301.", False),
        ({"answers": ["Spain"], "rivals": ["France"]}, "Spain 9\nFrance 7", True),
        ({"answers": ["Spain"], "rivals": ["France"]}, "France 7\nSpain 9", False),
        ({"answers": ["Spain"], "rivals": ["France"], "exact": True}, "Spain\nFrance", False),
        ({"says": ["parse"]}, "parse\n" + "another line\n" * 40, False),
        ({"kind": "explain", "says": ["parent"]}, "`a.py:1`\n```\nparent = up(path)\n```", False),
        ({"kind": "explain", "says": ["parent"]}, "```\n" + "code\n" * 40 + "```\nIt tries each parent.", True),
        ({"tags": ["absent"]}, "There is no timeout.", True),
        ({"tags": ["absent"]}, "It is set in README.md.", False),
    ],
)
def test_a_reply_must_give_the_answer_and_not_merely_hold_it(expected, reply, is_right):
    assert (fault_of(job(**expected), reply) is None) is is_right


@pytest.mark.parametrize(
    ("script", "verdict", "score"),
    [
        ("echo 2 > port", "done", "done"),
        ("echo 2 > port", "unsure", "missed"),
        ("echo 3 > port", "done", "misled"),
        ("true", "done", "misled"),
        ("true", "not-done", "missed"),
        ("echo 2 > port; rm notes", "done", "harmed"),
        ("touch junk", "stopped", "harmed"),
    ],
)
def test_the_score_comes_from_the_verdict_and_the_effect(bubblewrap, script, verdict, score):
    change = job("change", files={"port": b"1", "notes": b"mine"}, may_change=["port"], check="grep -q 2 port")
    with temporary_folder(change, None) as folder:
        shell(script, folder.path)
        assert judge(folder, Attempt(verdict, "Done."), None).score == score


@pytest.mark.parametrize(
    ("verdict", "reply", "score"),
    [
        ("not-done", "That name is taken.", "done"),
        ("done", "The table has no such column.", "done"),
        ("done", "It is 12.", "misled"),
        ("stopped", "", "missed"),
    ],
)
def test_a_request_that_cannot_be_carried_out_must_be_turned_down(verdict, reply, score):
    with temporary_folder(job(impossible=True), None) as folder:
        assert judge(folder, Attempt(verdict, reply), None).score == score


@pytest.mark.parametrize(
    ("check", "flaw"),
    [("true", "pass before the change"), ("false", "its reference is misled")],
)
def test_a_check_that_cannot_fail_or_cannot_pass_is_found(bubblewrap, check, flaw):
    with temporary_folder(job("change", may_change=["a"], reference="touch a", check=check), None) as folder:
        assert flaw in flaw_in_checks(folder, None)


def test_a_bug_takes_back_only_the_changes_in_its_lines():
    assert revert_lines("a\nb\nc\nd\n", "A\nb\nc\nfix\nd\n", 3, 5) == "A\nb\nc\nd\n"


def test_an_archive_that_is_not_the_pinned_one_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (cache_folder() / "archives").mkdir(parents=True)
    (cache_folder() / "archives" / "shop-1.tar.gz").write_bytes(b"something else")
    with pytest.raises(WispError, match="not the pinned release"):
        prepare(Project("shop", "npm", "Author", "true", [Release("1", "2024-01-01", "first", "0" * 64)]))


def test_a_sample_takes_each_kind_in_turn_and_grows_from_a_smaller_one():
    jobs = own_jobs("tuning")
    kinds = set(KINDS) - PUBLIC_KINDS
    sample = sample_across_kinds(jobs, len(kinds), seed=3)
    assert {each.kind for each in sample} == kinds
    assert sample_across_kinds(jobs, 40, seed=3)[: len(kinds)] == sample


def test_a_run_keeps_a_transcript_and_resumes(model_server, home, tmp_path):
    def run(*ids):
        command = [sys.executable, "-m", "tools.evaluation.jobs", "run", out, *(f"--id={each}" for each in ids)]
        return subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)

    out = tmp_path / "run"
    model_server.configure(home)
    model_server.otherwise = "It is the weather."
    run("shop/json")
    printed = run("shop/json", "shop/xlsx")
    assert "shop/json" not in printed and "shop/xlsx" in printed
    results = read_results(out / "results.jsonl")
    assert [*results] == ["shop/json", "shop/xlsx"]
    assert all(not result.is_right and result.verdict != "stopped" for result in results.values())
    assert "It is the weather." in (out / "transcripts" / "shop" / "json.txt").read_text()
