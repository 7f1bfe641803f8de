import json
import re
import stat
import subprocess
import sys

import trio

from actors import spawn
from wisp.audit.events.turns import Prompt
from wisp.audit.log_file import AuditFile
from wisp.audit.reader import Filter, Tail, read
from wisp.audit.recorder import AuditLog, Recorder
from wisp.base.tasks import drain


def line(text, session="s"):
    return json.dumps({"kind": "prompt", "time": "t", "session": session, "details": {"text": text}}).encode() + b"\n"


def texts(events):
    return [event.details["text"] for event in events]


async def test_an_event_is_one_private_line_even_from_a_cancelled_task(home):
    async with spawn(AuditLog(AuditFile(home.audit_file, 10_000, 1))) as log:
        with trio.CancelScope() as scope:
            scope.cancel()
            await Recorder(log, "abc").for_turn(2).record(Prompt("one\u2028line \ud800"))
    [event] = read(home.audit_file)
    assert list(event.raw) == ["schema", "id", "time", "version", "pid", "session", "turn", "kind", "details"]
    assert re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}Z", event.time)
    assert event.details == {"text": "one\u2028line ?"}
    assert stat.S_IMODE(home.audit_file.stat().st_mode) == 0o600


async def test_a_full_subscriber_and_a_failed_write_stop_nothing(tmp_path):
    (tmp_path / "logs").write_text("a file in the folder's place")
    slow, received = trio.open_memory_channel(1)
    async with spawn(AuditLog(AuditFile(tmp_path / "logs/audit.jsonl", 100, 1))) as log:
        audit = Recorder(log, "abc")
        async with audit.forward(slow), audit.subscribe() as everything:
            for text in "abc":
                await audit.record(Prompt(text))
            await audit.for_session("other").record(Prompt("not ours"))
    assert [len(drain(channel)) for channel in (received, everything)] == [1, 3]


def test_rotation_keeps_the_newest_files(home):
    file = AuditFile(home.audit_file, 2 * len(line("0")), keep=2)
    for number in range(9):
        file.append(line(str(number)))
    assert texts(read(home.audit_file)) == list("45678")
    AuditFile(home.audit_file, 1, keep=0).append(line("9"))
    assert texts(read(home.audit_file)) == ["9"]


def test_processes_that_rotate_under_each_other_lose_nothing(home):
    writer = (
        "import sys, pathlib; from wisp.audit.log_file import AuditFile\n"
        "file = AuditFile(pathlib.Path(sys.argv[1]), 2000, 1000)\n"
        "for row in sys.stdin.buffer.read().splitlines(True): file.append(row)"
    )
    writers = [subprocess.Popen([sys.executable, "-c", writer, home.audit_file], stdin=subprocess.PIPE) for _ in "abcd"]
    for session, process in zip("abcd", writers, strict=True):
        with process.stdin:
            process.stdin.write(b"".join(line(number, session) for number in range(150)))
    assert [process.wait() for process in writers] == [0] * 4
    for session in "abcd":
        assert texts(read(home.audit_file, Filter(session))) == list(range(150))


def test_a_torn_line_spoils_only_itself(home):
    file = AuditFile(home.audit_file, 10_000, 1)
    for piece in (line("a"), line("torn")[:20], line("b"), b"[1]\n\xff\n", line("c")):
        file.append(piece)
    assert texts(read(home.audit_file)) == ["a", "b", "c"]


def test_a_tail_sees_each_line_once_across_rotations(home):
    file = AuditFile(home.audit_file, 2 * len(line("0")), keep=9)
    with Tail(home.audit_file) as tail:
        for batch in ("", "0", "12345", "", "6"):
            for text in batch:
                file.append(line(text))
            assert texts(tail.advance()) == list(batch)
        with home.audit_file.open("ab", buffering=0) as writing:
            writing.write(line("7")[:9])
            assert not texts(tail.advance())
            writing.write(line("7")[9:])
        assert texts(tail.advance()) == ["7"]
