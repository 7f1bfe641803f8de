import json
import os
import subprocess
from datetime import UTC, datetime, timedelta
from hashlib import sha256

import pytest
import trio
from attrs import evolve

from wisp.approval.pending import answering
from wisp.approval.pending.filing import RequestGone, file_request
from wisp.approval.pending.folder import Folder
from wisp.approval.pending.requests import Pending, PendingCommand, PendingFact, PendingQuestion, ShownFact
from wisp.audit.events.decisions import ApprovalAnswered, ApprovalSettled
from wisp.base.errors import UsageError, WispError
from wisp.base.wire import now
from wisp.risk.verdict import Level

PUSH = PendingCommand(
    command="git push",
    line="cd a/é && git push",
    pattern="git push *",
    directory="/p",
    level=Level.MODERATE,
    reasons=("x",),
)
FACT = PendingFact(fact=ShownFact("c1", "release", "codename", "HERON \ud800", "model"), thread="t")
QUESTION = PendingQuestion(question="Which?", options=("red", "blue"))


@pytest.fixture
def dead_pid():
    with subprocess.Popen(["true"]) as process:
        return process.pid


async def serve(filing, audit, answers):
    answers.append(await filing.answer(audit))
    await filing.end(taken=True)


@pytest.mark.parametrize(
    ("request_", "decision", "text"), [(PUSH, "session", None), (FACT, "keep", None), (QUESTION, "chose", "red")]
)
async def test_each_kind_is_filed_listed_answered_and_removed(home, audit, nursery, request_, decision, text):
    answers = []
    nursery.start_soon(serve, await file_request(home, request_), audit, answers)
    (shown,) = await answering.waiting(home, Pending)
    assert {path.stat().st_mode & 0o777 for path in (home.pending, *home.pending.iterdir())} == {0o700, 0o600}
    assert await answering.answer(home, shown, decision, "chat", audit, text=text) == "taken"
    assert [(each.decision, each.text, each.via) for each in answers] == [(decision, text, "chat")]
    assert not list(home.pending.iterdir())


def test_a_binding_is_the_documented_hash():
    request = evolve(PUSH, id="ab", pid=7, created_at=datetime.fromtimestamp(100.9, UTC))
    first = sha256(r'["ab","git push","cd a\/é && git push","git push *","\/p","moderate","",7,100]'.encode())
    assert request.binding == sha256(f'["{first.hexdigest()}",["x"],null]'.encode()).hexdigest()
    assert (
        len({each.binding for each in (request, evolve(request, outside_sandbox=True), evolve(request, preview="+a"))})
        == 3
    )


async def test_an_altered_request_cannot_be_answered(home):
    await file_request(home, PUSH)
    (file,) = home.pending.iterdir()
    file.write_text(json.dumps(json.loads(file.read_text()) | {"command": "ls"}))
    assert await answering.waiting(home, Pending) == []
    with pytest.raises(WispError, match="altered"):
        await answering.find(home, PendingCommand, PUSH.id)


async def test_an_answer_to_something_else_is_deleted_and_the_wait_goes_on(home, audit, trail, nursery, monkeypatch):
    monkeypatch.setattr(answering, "_SERVER_SECONDS", 1.5)
    answers = []
    nursery.start_soon(serve, await file_request(home, PUSH), audit, answers)
    with pytest.raises(WispError, match="not what it asked"):
        await answering.answer(home, evolve(PUSH, command="ls"), "always", "cli", audit)
    assert not answers
    await answering.answer(home, PUSH, "no", "cli", audit)
    assert [event.delivery for event in trail.of(ApprovalAnswered)] == ["refused", "refused", "taken"]


async def test_an_answer_that_the_server_did_not_take_is_too_late(home, audit, nursery):
    filing = await file_request(home, PUSH)

    async def settle_another_way():
        await filing.answer(audit)
        with pytest.raises(WispError, match="already answered"):
            await answering.answer(home, PUSH, "no", "tui", audit)
        await filing.end(taken=False)

    nursery.start_soon(settle_another_way)
    with pytest.raises(WispError, match="changed nothing"):
        await answering.answer(home, PUSH, "once", "cli", audit)
    assert not list(home.pending.iterdir())


async def test_a_fact_outlives_its_server_and_the_answerer_applies_it(home, audit, trail, dead_pid):
    fact, expired = evolve(FACT, pid=dead_pid), evolve(QUESTION, expires_at=now() - timedelta(seconds=1))
    for request in (fact, expired, evolve(PUSH, pid=dead_pid)):
        await file_request(home, request)
    with pytest.raises(WispError, match="stale"):
        await answering.find(home, PendingCommand, PUSH.id)
    with pytest.raises(UsageError, match=r"wisp facts keep\|drop"):
        await answering.find(home, PendingCommand, FACT.id.upper())
    for litter in ("ff.answer.json", "ee.request.json", ".wisp-1.tmp"):
        (home.pending / litter).write_text("{")
        os.utime(home.pending / litter, (0, 0))
    await answering.sweep_stale(home, audit)
    assert [path.name for path in home.pending.iterdir()] == [f"{FACT.id}.fact.json"]
    assert [event.outcome for event in trail.of(ApprovalSettled)] == ["stale"]
    assert (
        await answering.answer(home, fact, "keep", "cli", audit, without_server=trio.lowlevel.checkpoint) == "applied"
    )
    assert not list(home.pending.iterdir())


async def test_a_removed_request_ends_the_wait(home, audit):
    filing = await file_request(home, PUSH)
    Folder(home.pending).remove(PUSH)
    with pytest.raises(RequestGone):
        await filing.answer(audit)


async def test_a_folder_that_others_could_write_in_is_refused(home, project):
    home.root.mkdir()
    home.pending.symlink_to(project)
    with pytest.raises(WispError, match="not a real folder"):
        await file_request(home, PUSH)
    home.pending.unlink()
    home.pending.mkdir()
    home.pending.chmod(0o777)
    with pytest.raises(WispError, match="chmod 700"):
        await answering.waiting(home, Pending)
