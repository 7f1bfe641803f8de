import json
import os
import subprocess
import sys
from hashlib import sha256

import pytest
import trio

from wisp.base.errors import WispError
from wisp.workspace import command_changes, named_paths, snapshots, undo_store
from wisp.workspace.command_changes import begin_command, recording
from wisp.workspace.edits import apply_edit, plan_edit
from wisp.workspace.patches import patch_of
from wisp.workspace.restore import where_copies_are
from wisp.workspace.rewrites import Write
from wisp.workspace.undo import last_turns, undo, undo_turns

GIT = "git -c user.name=a -c user.email=a@example.com"


@pytest.fixture(autouse=True, params=[0, 10**12], ids=["settled", "just changed"])
def clock(request, monkeypatch):
    """Files that have just changed are read again, which would hide a fault in trusting their times."""
    monkeypatch.setattr(snapshots, "_SETTLED_NANOSECONDS", request.param)


def sh(folder, line):
    return subprocess.run(["sh", "-ec", f"{line}; sleep 0.01"], cwd=folder, check=True, capture_output=True).stdout


async def command(history, turn, line):
    async with recording(history, turn, line, history.project) as problems:
        sh(history.project, line)
    return problems


async def write(history, turn, name, content):
    await apply_edit(plan_edit(history.project / name, Write(content)), history, turn)


def tree(folder):
    def content(path):
        return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()

    return {str(path.relative_to(folder)): (path.lstat().st_mode, content(path)) for path in folder.rglob("*")}


def undo_last(history, count=1):
    results = undo(history, *last_turns(history, count, "undo"))
    return {str(result.path.relative_to(history.project)): result for result in results}


def exact_patch(history, count=1):
    return patch_of(history, last_turns(history, count, "show"), exact=True).encode("utf-8", "surrogateescape")


def outcomes(results):
    return {name: result.outcome for name, result in results.items()}


@pytest.mark.parametrize(
    "line",
    [
        "rm -r src .env link",
        "sed -i.bak s/a/b/ src/a.py; chmod +x src/a.py; mkdir -p new/empty; touch new/f",
        "mv src lib; ln -s lib src",
        "rm link src/a.py; mkdir src/a.py; echo x > src/a.py/f; echo x > link",
        "rm -r src; echo file > src",
        "cp -p src/a.py t; echo z > src/a.py; touch -r t src/a.py; rm t",
        "chmod 600 src/a.py; ln -sf .env link",
        "echo src > .gitignore",
        ": > .gitignore",
        "mkdir -p pkg/__pycache__; touch pkg/m.py pkg/__pycache__/m.pyc",
    ],
)
async def test_undo_leaves_the_project_as_it_was(line, history, project):
    sh(project, "mkdir -p src/deep build; echo a > src/a.py; echo k > .env; echo o > build/o; ln -s src/a.py link")
    sh(project, r"printf '\0\377' > src/deep/b; printf '.env\nbuild/\n' > .gitignore")
    before = tree(project)
    await command(history, "t", line)
    assert not any(result.left for result in undo_last(history).values())
    assert tree(project) == before


async def test_turns_are_taken_back_one_by_one_and_the_persons_work_between_them_stays(history, project):
    states = []
    for turn in "123":
        (project / "mine").write_text(turn)
        states.append(tree(project))
        await write(history, turn, f"new/{turn}/a.txt", turn)
        await command(history, turn, f"echo {turn} >> log; echo more >> new/{turn}/a.txt")
    await command(history, "only looks", "ls")
    for state in reversed(states):
        undo_last(history)
        assert tree(project) == state | {"mine": states[-1]["mine"]}
    with pytest.raises(WispError, match="nothing to undo"):
        undo_last(history)


async def test_what_the_person_changed_is_left_and_its_old_content_is_offered(history, project):
    sh(project, "echo old | tee a b c")
    await command(history, "t", "echo new | tee a b c")
    (project / "a").write_text("between two commands\n")
    await command(history, "t", "echo more >> a")
    (project / "b").write_text("afterwards\n")
    results = undo_last(history)
    assert outcomes(results) == {"a": "changed", "b": "changed", "c": "restored"}
    assert (project / "b").read_text() == "afterwards\n" and results["b"].kept.read_text() == "old\n"
    assert [copy.read_text() for copy in history.folder.glob("undone/*/after/*")] == ["new\n"]


async def test_the_repository_is_not_touched_and_a_nested_one_is_covered(history, project):
    sh(project, f"git init -q; echo a > a; git add a; {GIT} commit -qm a; echo b > a; {GIT} stash; echo c > a")
    sh(project, "git add a; git init -q inner; echo i > inner/i")
    before = tree(project)
    await command(history, "t", "echo z > a; rm inner/i")
    assert outcomes(undo_last(history)) == {"a": "restored", "inner/i": "restored"} and tree(project) == before


async def test_the_diff_is_a_patch_that_git_applies(history, project, tmp_path):
    sh(project, rf"seq 50 > a; printf 'x\r\ny' > b; echo c > c; echo e > e; cp -a . {tmp_path}/copy")
    await command(history, "1", "sed -i.x '3d;40s/$/!/' a; rm a.x c; chmod +x e; mkdir d; echo n > d/n; : > empty")
    await write(history, "2", "b", "x\nz")
    (tmp_path / "patch").write_bytes(exact_patch(history, 2))
    sh(tmp_path / "copy", "git apply ../patch")
    assert tree(tmp_path / "copy") == tree(project)


async def test_undo_does_not_follow_a_link_that_took_a_folders_place(history, project, tmp_path):
    sh(project, f"mkdir d {tmp_path}/elsewhere; echo old > d/a")
    await command(history, "t", "rm d/a")
    sh(project, f"rmdir d; ln -s {tmp_path}/elsewhere d")
    assert outcomes(undo_last(history)) == {"d/a": "changed"} and not tree(tmp_path / "elsewhere")


def script(project, line):
    """A command that does `line` without naming a file."""
    (project.parent / "script").write_text(line)
    return "sh ../script"


@pytest.mark.parametrize(
    "line",
    [
        "mv data/raw.csv raw.csv",
        "rm data/raw.csv",
        "rm data/*.csv",
        "rm -r data",
        "mv data stuff",
        "mv src data/",
        "mv src build",
        "cp src/a.py data",
        "cd data && echo x > raw.csv && echo y > new.csv",
        "find data -name '*.csv' -delete",
        "git clean -qfdx",
        "sort -u big.csv > big.csv",
        "sed -i s/1/2/ big.csv data/big.csv",
        "mv big.csv data/moved.csv",
        "rm big.csv data/big.csv",
    ],
)
async def test_what_a_command_names_comes_back_though_it_is_ignored_or_large(line, history, project, monkeypatch):
    monkeypatch.setattr(command_changes, "KEPT_BYTES", 1000)
    sh(project, "git init -q; mkdir -p src data/deep; echo a > src/a.py; printf 'data/\\nbuild/\\n' > .gitignore")
    sh(project, "echo r > data/raw.csv; echo d > data/deep/d; seq 1000 | tee big.csv > data/big.csv")
    await write(history, "the turn before", "src/a.py", "a = 1\n")
    before = tree(project)
    assert await command(history, "t", line) == []
    assert tree(project) != before
    assert not any(result.left for result in undo_last(history).values())
    assert tree(project) == before


async def test_a_file_of_17_mb_that_a_command_empties_comes_back(history, project):
    (project / "big.csv").write_bytes(content := b"one row of a table\n" * 900_000)
    await command(history, "t", "sort -u big.csv > big.csv")
    assert outcomes(undo_last(history)) == {"big.csv": "restored"} and (project / "big.csv").read_bytes() == content


async def test_a_tracked_file_in_an_ignored_folder_is_covered(history, project):
    sh(project, "mkdir dist; echo dist > .gitignore; echo old | tee dist/a.js dist/b.js")
    sh(project, "git init -q; git add -f dist/a.js")
    await command(history, "t", script(project, "echo new | tee dist/a.js dist/b.js"))
    assert outcomes(undo_last(history)) == {"dist/a.js": "restored"} and (project / "dist/a.js").read_text() == "old\n"


@pytest.mark.parametrize("line", ["rm data/raw.csv", "mv data/raw.csv raw.csv"])
async def test_a_loss_that_nothing_named_is_told_and_neither_what_is_left_nor_the_turn_before_goes(
    line, history, project
):
    sh(project, "mkdir data; echo data > .gitignore; echo r > data/raw.csv")
    await write(history, "the turn before", "a", "new")
    await command(history, "t", script(project, line))
    after = tree(project)
    results = undo_last(history)
    assert "no copy was kept" in results["data/raw.csv"].describe(project) and tree(project) == after


async def test_what_cannot_be_copied_is_said_before_and_after_and_never_removed(history, home, project, monkeypatch):
    monkeypatch.setattr(command_changes, "KEPT_BYTES", 100)
    for module in (command_changes, named_paths):
        monkeypatch.setattr(module, "MOST_COPIED_BYTES", 100)
    sh(project, "seq 100 > big; echo a > small")
    warning = "undo cannot restore big: wisp copies at most 100 B for a command"
    assert named_paths.undo_warnings("mv big moved; rm small", project, project, home) == [warning]
    assert await command(history, "t", "mv big moved; rm small") == [warning]
    results = undo_last(history)
    assert outcomes(results) == {"big": "failed", "moved": "failed", "small": "restored"}
    assert "may be what is left of big" in results["moved"].describe(project) and (project / "moved").exists()


async def test_in_a_project_too_large_to_scan_named_files_are_covered_and_no_turn_is_skipped(
    history, project, monkeypatch
):
    monkeypatch.setattr(snapshots, "MOST_FILES", 2)
    sh(project, "echo old | tee a b c d")
    await write(history, "1", "a", "new")
    assert "only the files that this command names" in (await command(history, "2", "rm b"))[0]
    await command(history, "3", script(project, "echo new > c"))
    assert outcomes(undo_last(history)) == {".": "failed"}
    assert outcomes(undo_last(history)) == {".": "failed", "b": "restored"}
    assert outcomes(undo_last(history)) == {"a": "restored"}


async def test_a_save_during_a_command_is_copied_and_the_copy_outlasts_many_undos(history, project):
    (project / "notes.txt").write_text("old")
    async with recording(history, "t", "sh tidy", project):
        (project / "notes.txt").write_text("mine")
    results = undo_last(history)
    for turn in range(undo_store.KEPT_TURNS + 2):
        await write(history, str(turn), "a", "new")
        assert not where_copies_are(list(undo_last(history).values()))
    folder = results["notes.txt"].aside
    assert str(folder) in where_copies_are(list(results.values()))[0] and (folder / "notes.txt").read_text() == "mine"


async def test_text_that_changes_while_the_tests_run_is_left_and_what_they_built_goes(history, project):
    (project / "notes.txt").write_text("old")
    async with recording(history, "t", "make test", project):
        sh(project, "echo mine | tee notes.txt page.html program")
    assert outcomes(undo_last(history)) == {"notes.txt": "changed", "page.html": "changed", "program": "removed"}
    assert (project / "notes.txt").read_text() == "mine\n"


async def test_of_two_commands_at_once_each_has_what_it_names_and_neither_what_may_be_the_others(history, project):
    async with recording(history, "A", "touch a; make", project), recording(history, "B", "touch b; make", project):
        sh(project, "touch a b c")
    undone = undo(history, *last_turns(history, 1, "undo", among={"A"}))
    assert {each.path.name: each.outcome for each in undone} == {"a": "removed", "c": "changed"}
    assert sorted(tree(project)) == ["b", "c"]


async def test_a_turn_that_is_still_at_work_is_not_undone(history, project, audit):
    await write(history, "t", "a", "new")
    async with recording(history, "t", "make", project):
        with pytest.raises(WispError, match="still changing files"):
            await undo_turns(history, audit)


async def test_what_a_build_replaced_gets_its_old_time_back_and_source_a_new_one(history, project):
    sh(project, "echo old | tee a.c program; touch -t 202001010000 a.c program")
    then = (project / "program").stat().st_mtime_ns
    await command(history, "t", script(project, "echo new | tee a.c program"))
    undo_last(history)
    assert (project / "program").stat().st_mtime_ns == then < (project / "a.c").stat().st_mtime_ns


@pytest.mark.parametrize(
    "line",
    [
        r"printf 'caf\351\nna\357ve\n' > latin",
        r"printf 'caf\350\n' > latin",
        r"printf '\0\1' >> binary; printf '\377\376a\0' > new",
        "rm binary latin; ln -s elsewhere latin",
        r"echo x > 'a b'; echo y > 'say \"é\"'; echo z > $(printf 'a\1b')",
    ],
)
async def test_git_applies_the_patch_of_any_content_or_name(line, history, project, tmp_path):
    sh(project, rf"printf 'caf\351\n' > latin; (printf '\0'; seq 200) > binary; cp -a . {tmp_path}/copy")
    await command(history, "t", line)
    (tmp_path / "patch").write_bytes(exact_patch(history))
    sh(tmp_path / "copy", "git apply ../patch")
    assert tree(tmp_path / "copy") == tree(project)
    assert patch_of(history, history.turns()).encode()


async def test_old_turns_and_their_contents_are_let_go(history, monkeypatch):
    monkeypatch.setattr(undo_store, "KEPT_TURNS", 2)
    for turn in "12345":
        await write(history, turn, "a", turn)
    with history.open() as store:
        assert (store.turns(), store.one("select count(*) from contents")) == (["5", "4"], 3)


async def test_a_cancelled_command_is_recorded(history, project):
    with trio.CancelScope() as scope:
        async with recording(history, "t", "make", project):
            (project / "a").touch()
            scope.cancel()
            await trio.sleep_forever()
    assert outcomes(undo_last(history)) == {"a": "removed"}


async def test_after_a_kill_what_a_command_removed_comes_back_and_what_was_saved_since_stays(history, project, audit):
    sh(project, "echo old | tee a b")
    lease = begin_command(history, "t", "rm a; make", project, [])
    (project / "a").unlink()
    lease.abandon()
    sh(project, "echo mine | tee b c")
    results = {each.path.name: each for each in await undo_turns(history, audit)}
    assert outcomes(results) == {"a": "restored", "b": "changed"} and results["b"].kept.read_text() == "old\n"
    assert [(project / name).read_text() for name in "abc"] == ["old\n", "mine\n", "mine\n"]


async def test_damage_to_the_store_is_named_and_none_of_it_is_written(history, project):
    (project / "a").write_text("old")
    await write(history, "t", "a", "new")
    with history.open() as store:
        store.db.execute("update contents set data = x'00'")
    assert "the copy of it is damaged" in undo_last(history)["a"].describe(project)
    (history.folder / "history.db").write_text("not a database" * 100)
    with pytest.raises(WispError, match="cannot be used"):
        undo_last(history)
    await write(history, "u", "a", "newer")
    assert outcomes(undo_last(history)) == {"a": "restored"} and (project / "a").read_text() == "new"


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS refuses such a name")
async def test_a_name_that_is_not_utf8_is_restored(history, project):
    (project / "caf\udce9").write_text("old")
    await command(history, "t", "rm caf*")
    assert outcomes(undo_last(history)) == {"caf\udce9": "restored"}


def test_a_record_in_the_first_format_is_undone(history, project):
    old, new = (sha256(content).hexdigest() for content in (b"old", b"new"))
    sh(
        project,
        f"printf new | tee a b; printf mine > c; mkdir -p {history.folder}; printf old > {history.folder}/{old}",
    )
    befores = {"a": old, "b": None, "c": old}
    files = [{"path": str(project / name), "before": before, "written": [new]} for name, before in befores.items()]
    (history.folder / "journal.json").write_text(json.dumps({"turn": "t", "files": files, "version": 1}))
    results = undo_last(history)
    assert outcomes(results) == {"a": "restored", "b": "removed", "c": "changed"}
    assert (project / "a").read_text() == results["c"].kept.read_text() == "old"
