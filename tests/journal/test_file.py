import os
import signal
import subprocess
import sys
import time

import pytest

import wisp
from tests.support.commands import until
from tests.support.mcp import configure
from tests.support.model_server import calls
from wisp.journal.entries import PromptEntry, ReplyEntry
from wisp.journal.file import JournalFile, path_for, read, sweep


@pytest.fixture
def model(model):
    model.otherwise = "Right."
    return model


@pytest.fixture
def path(home, project):
    return path_for(home.journals, project, "work")


async def say(project, *prompts):
    async with wisp.open(project, approver=lambda _: True) as session:
        thread = await session.thread("work")
        return [await thread.respond(prompt) for prompt in prompts], await thread.snapshot()


async def test_the_file_is_private_and_folds_to_what_the_thread_held(model, project, path):
    model.script(
        calls("edit_file", path="a", mode="write", content="x\u2028y"), calls("run_command", command="seq 9999")
    )
    (reply, _), held = await say(project, "one", "two")
    _, record = read(path)
    assert record.calls_of(1) == list(reply.calls) and reply.calls[0].decisions[0].outcome == "approved"
    assert [item.content for item in record.items] == [item.content for item in held.record.items]
    assert [oct(each.stat().st_mode)[-3:] for each in (path, path.parent, path.parents[1])] == ["600", "700", "700"]
    _, resumed = await say(project)
    assert (resumed.next_frame, resumed.tokens) == (held.next_frame, held.tokens)
    assert [fact.value for fact in resumed.books.thread.facts] == ["created a; now 5 bytes"]


async def test_cut_off_at_any_byte_it_opens_up_to_its_last_whole_entry(model, project, path):
    model.script(calls("read_file", path="é"))
    await say(project, "one", "two")
    whole, (entries, _) = path.read_bytes(), read(path)
    for size in range(0, len(whole), 7):
        path.write_bytes(whole[:size])
        file, kept, _ = JournalFile.open(path, project, 1 << 20)
        file.close()
        assert kept == entries[: max(0, whole[:size].count(b"\n") - 1)] == read(path)[0]


async def test_a_killed_turn_is_closed_as_interrupted_and_its_call_is_not_made_again(model, project, path):
    model.script(calls("run_command", command="echo x >> tally; sleep 5"))
    code = "import wisp\nwith wisp.open_blocking(approver=lambda _: True) as s: s.thread('work').respond('count')"
    with subprocess.Popen([sys.executable, "-c", code], cwd=project) as process:
        await until((project / "tally").exists)
        with pytest.raises(wisp.WispError, match="open elsewhere"):
            await say(project)
        process.send_signal(signal.SIGKILL)
    (reply,), held = await say(project, "and?")
    assert reply.turn == 2 and held.record.calls_of(1)[0].result.interrupted
    assert (project / "tally").read_text() == "x\n"


def test_what_a_full_disk_refused_is_written_when_there_is_room(project, path, monkeypatch, caplog):
    entries, write, room = [PromptEntry("one"), ReplyEntry("two"), PromptEntry("three")], os.write, [30]

    def cramped(descriptor, data):
        if not room:
            raise OSError(28, "No space left on device")
        return write(descriptor, data[: room.pop()])

    file, _, _ = JournalFile.open(path, project, 1 << 20)
    file.append(entries[:1])
    with monkeypatch.context() as patched:
        patched.setattr(os, "write", cramped)
        file.append(entries[1:2])
    assert read(path)[0] == entries[:1] and "No space" in caplog.text
    file.append(entries[2:])
    file.close()
    assert read(path)[0] == entries


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text.replace('"version":4', '"version":99'), "newer wisp"),
        (lambda text: text.replace('"kind":"prompt"', '"kind":"song"'), r"line \d of .* is damaged"),
        (lambda text: text.replace('"kind":"prompt"', '"kind":"reply"'), "out of order"),
    ],
)
async def test_a_journal_that_cannot_be_read_says_why_and_is_left_alone(spoil, message, model, project, path):
    await say(project, "one")
    path.write_text(spoiled := spoil(path.read_text()))
    with pytest.raises(wisp.WispError, match=message):
        await say(project, "two")
    assert path.read_text() == spoiled


@pytest.mark.parametrize(
    ("settings", "prompts", "kept"),
    [
        ({"journal.enabled": False}, ["one"], False),
        ({"audit.enabled": False}, ["one"], False),
        ({"audit.enabled": False, "journal.enabled": True}, ["one"], True),
        ({}, [], False),
    ],
)
async def test_when_a_journal_is_kept(settings, prompts, kept, model, home, project, path):
    configure(home, settings)
    await say(project, *prompts)
    assert path.exists() == kept


async def test_one_journal_stops_at_the_size_limit_and_the_thread_goes_on(model, home, project, path, caplog):
    configure(home, {"journal.maxBytes": 4096})
    replies, _ = await say(project, *["word " * 250] * 4)
    assert replies[-1].turn == 4 and 1 < read(path)[1].turns < 4 and path.stat().st_size <= 4096
    assert caplog.text.count("journal.maxBytes") == 1


def test_the_old_go_and_then_the_oldest_but_none_that_is_open(home, project):
    held, _, _ = JournalFile.open(path_for(home.journals, project, "open"), project, 1 << 20)
    for name, days in {"open": 50, "stale": 40, "older": 3, "newer": 2, "newest": 1}.items():
        (path := path_for(home.journals, project, name)).write_bytes(bytes(100))
        os.utime(path, (time.time() - days * 86_400,) * 2)
    left = []
    for max_bytes in (1000, 300):
        sweep(home.journals, 30, max_bytes)
        left.append({path.stem for path in home.journals.glob("*/*")})
    held.close()
    assert left == [{"open", "older", "newer", "newest"}, {"open", "newer", "newest"}]


async def test_no_command_can_read_a_journal(model, project, path):
    model.script(calls("run_command", command=f"cat {path}; grep -r quince {path.parents[1]}"))
    (reply,), _ = await say(project, "quince")
    assert "quince" in path.read_text() and "quince" not in reply.calls[0].result.body
