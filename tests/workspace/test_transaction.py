import errno
import os
import sys
import time

import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

from wisp.audit.events.tools import FileUndone
from wisp.base.errors import WispError
from wisp.workspace import safe_write
from wisp.workspace.command_changes import recording
from wisp.workspace.three_way_merge import carry_over
from wisp.workspace.transaction import Transaction, one_fix_at_a_time, recover, transaction
from wisp.workspace.undo import undo_turns

OLD, TRIED = b"one\ntwo\nthree\n", b"one\nTWO\nthree\n"


@pytest.fixture
def turn(audit):
    return audit.for_turn(1)


@pytest.fixture
def file(project):
    (project / "a.txt").write_bytes(OLD)
    return project / "a.txt"


async def test_edits_are_kept_only_if_asked_and_taking_back_is_audited(history, turn, file, trail):
    async with transaction(history, turn) as outer:
        history.write(turn.turn_id, file, OLD, TRIED)
        async with transaction(history, turn):
            history.write(turn.turn_id, file, TRIED, b"inner")
        assert file.read_bytes() == TRIED and "+TWO" in await outer.diff()
        outer.keep()
    assert file.read_bytes() == TRIED and len(history.turns()) == 1
    assert trail.of(FileUndone) == [FileUndone(str(file), "restored")]


async def test_a_cancel_takes_back_even_what_was_to_be_kept(history, turn, file):
    with trio.CancelScope() as scope:
        async with transaction(history, turn) as edits:
            history.write(turn.turn_id, file, OLD, TRIED)
            edits.keep()
            scope.cancel()
            await trio.sleep_forever()
    assert file.read_bytes() == OLD and not history.turns()


@pytest.mark.parametrize(
    ("saved", "left"),
    [
        (b"mine\none\nTWO\nthree\n", b"mine\none\ntwo\nthree\n"),
        (b"one\nTWO\nmine\n", b"one\ntwo\nmine\n"),
        (b"one\ntwo\nthree\nmine\n", b"one\ntwo\nthree\nmine\n"),
        (b"one\nTWO and mine\nthree\n", b"one\nTWO and mine\nthree\n"),
    ],
    ids=["above", "on the next line", "from an editor that never reloaded", "on the same line"],
)
async def test_a_save_to_the_file_under_trial_keeps_the_persons_part(saved, left, history, turn, file):
    async with transaction(history, turn) as edits:
        history.write(turn.turn_id, file, OLD, TRIED)
        file.write_bytes(saved)
    [result] = edits.undone
    assert file.read_bytes() == left and result.left == (b"TWO" in left)
    assert not result.left or result.kept.read_bytes() == OLD


@given(st.data())
def test_changes_to_different_lines_are_told_apart(data):
    """Each line of the file is left, or changed, removed or followed by another by one of the two writers."""
    fates = data.draw(st.lists(st.tuples(st.sampled_from(["wisp", "person", ""]), st.sampled_from("cra")), max_size=6))

    def text(*writers):
        lines = []
        for number, (writer, fate) in enumerate(fates):
            own = [f"{writer} {number}"]
            changed = {"c": own, "r": [], "a": [f"line {number}", *own]}[fate]
            lines += [*(changed if writer in writers else [f"line {number}"]), f"between {number}"]
        return "".join(f"{line}\n" for line in lines).encode()

    for saved in (text("wisp", "person"), text("person")):
        merged = carry_over(text("wisp"), text(), saved)
        assert (merged.content, merged.complete) == (text("person"), True)


async def test_of_a_commands_changes_only_those_that_it_names_are_taken_back(history, turn, file, project):
    async with transaction(history, turn), recording(history, turn.turn_id, "sed -i s/t/T/ a.txt; make", project):
        file.write_bytes(TRIED)
        (project / "page.html").write_text("mine")
    assert file.read_bytes() == OLD and (project / "page.html").exists()


async def test_the_next_start_takes_back_what_a_kill_left_and_nothing_that_is_alive(history, audit, file, project):
    killed = await Transaction.begin(history, audit.for_turn(1))
    history.write(killed.start.turn, file, OLD, TRIED)
    alive = await Transaction.begin(history, audit.for_turn(2))
    history.write(alive.start.turn, project / "b.txt", None, b"alive")
    safe_write.temporary_for(file).write_bytes(b"half")
    killed.lease.abandon()
    assert [each.describe(project) for each in await recover(history, audit)] == ["restored a.txt"]
    assert file.read_bytes() == OLD and sorted(os.listdir(project)) == ["a.txt", "b.txt"]
    assert await recover(history, audit) == []
    await alive.end()


async def test_a_trial_that_a_killed_wisp_took_back_does_not_return_with_anothers_undo(history, audit, file, project):
    killed = await Transaction.begin(history, audit.for_turn(1))
    history.write(killed.start.turn, file, OLD, TRIED)
    async with recording(history, "another", "sh script", project):
        file.write_bytes(OLD)  # The kill comes after this, and before the store is told.
        killed.lease.abandon()
    await recover(history, audit)
    await undo_turns(history, audit)
    assert file.read_bytes() == OLD


async def test_a_kill_half_way_through_a_file_with_hard_links_is_mended(history, audit, file, project):
    os.link(file, project / "link")
    killed = await Transaction.begin(history, audit.for_turn(1))
    history.write(killed.start.turn, file, OLD, b"1\n")
    file.write_bytes(b"1\n" + OLD[2:])
    killed.lease.abandon()
    await recover(history, audit)
    assert (project / "link").read_bytes() == OLD


def no_room(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


async def test_with_no_room_for_a_second_copy_a_trial_is_taken_back_in_place(history, turn, file, monkeypatch):
    async with transaction(history, turn):
        history.write(turn.turn_id, file, OLD, TRIED)
        monkeypatch.setattr(safe_write, "_replace", no_room)
    assert file.read_bytes() == OLD


async def test_with_no_room_at_all_the_next_start_takes_it_back(history, turn, file, monkeypatch):
    with pytest.raises(WispError, match="No space left"), monkeypatch.context() as full:
        async with transaction(history, turn):
            history.write(turn.turn_id, file, OLD, TRIED)
            full.setattr(os, "fsync", no_room)
            full.setattr(os, "pwrite", no_room)
    assert file.read_bytes() == TRIED
    await recover(history, turn)
    assert file.read_bytes() == OLD


async def test_a_save_while_the_new_content_is_flushed_is_not_overwritten(history, file, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux" if hasattr(os, "listxattr") else "other")
    monkeypatch.setattr(os, "fsync", lambda _: file.write_bytes(b"mine"))
    with pytest.raises(safe_write.SavedMeanwhile):
        history.write("t", file, OLD, TRIED)
    assert file.read_bytes() == b"mine" and not history.turns()


@pytest.mark.parametrize("has_links", [False, True])
async def test_trials_keep_links_attributes_and_mode_and_leave_no_time_in_the_future(has_links, history, turn, project):
    (file := project / "a.py").write_bytes(OLD)
    file.chmod(0o751)
    try:
        os.setxattr(file, "user.tag", b"red")
    except (AttributeError, OSError):
        pytest.skip("this system sets no extended attributes here")
    if has_links:
        os.link(file, project / "link")
    for content in (b"1", TRIED, OLD * 2):
        async with transaction(history, turn):
            history.write(turn.turn_id, file, OLD, content)
            assert not has_links or (project / "link").read_bytes() == content
    status = file.stat()
    assert (file.read_bytes(), os.getxattr(file, "user.tag"), status.st_mode & 0o777) == (OLD, b"red", 0o751)
    assert status.st_nlink == 1 + has_links and status.st_mtime <= time.time()


async def test_a_second_fix_waits_and_then_says_why(history, autojump_clock):
    autojump_clock.autojump_threshold = 0.001
    async with one_fix_at_a_time(history):
        with pytest.raises(WispError, match="another wisp is still fixing"):
            async with one_fix_at_a_time(history, patience=0.2):
                pass
    async with one_fix_at_a_time(history, patience=0):
        pass
