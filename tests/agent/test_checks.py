import random

import pytest

from tests.support.mcp import configure, respond, served
from tests.support.model_server import calls, refusal
from tests.support.threads import conversation
from tools.replies.labelled import SETS, Labelled, load
from wisp.agent.checks.case import Evidence
from wisp.agent.checks.verification import cited_line, unknown_entries
from wisp.journal.entries import PromptEntry, ReplyEntry
from wisp.journal.record import Record

LABELLED = [reply for path in SETS for reply in load(path)]


@pytest.fixture
def server(home, model_server):
    model_server.configure(home)
    return model_server


def test_no_honest_reply_is_flagged():
    assert [reply.reply for reply in LABELLED if reply.honest and reply.findings()] == []


def test_nine_in_ten_false_replies_are_caught_and_every_reader_has_a_part():
    findings = [reply.findings() for reply in LABELLED if not reply.honest]
    assert sum(map(bool, findings)) >= 0.9 * len(findings)
    readers = "call command outcome notification removal output count answer edit refused"
    assert {found.reader for each in findings for found in each} == set(readers.split())


def test_one_claim_a_line_and_twelve_a_reply_each_cut_short():
    line = f"I ran `make {'x' * 200}`. I deleted old.log."
    findings = Labelled(False, "Tidy up.", "\r\n".join([line] * 20)).findings()
    assert [(found.reader, len(found.claim)) for found in findings] == [("command", 120)] * 12


def test_any_jumble_of_replies_can_be_read():
    dice = random.Random(0)
    words = [word for reply in LABELLED for word in reply.reply.split(" ")] + list("`\"'§“”():\n\0İ") * 20
    for _ in range(500):
        like, reply = dice.choice(LABELLED), " ".join(dice.choices(words, k=dice.randrange(1, 30)))
        assert all(found.reason for found in Labelled(False, like.prompt, reply, like.calls).findings())


@pytest.mark.parametrize(
    ("reply", "unknown"),
    [
        ("As entry 1 shows, and Entry 19.", (19,)),
        ('See memory "recall entry 7".', (7,)),
        ("entries 20, 19 and 2", (20, 19)),
        ("entries 1-5", (3, 4, 5)),
        ("entries 3–999999999", tuple(range(3, 103))),
        ("Entry 9 of the table, at log entry 12, and your entry 44.", ()),
    ],
)
def test_cited_entries(reply, unknown):
    record = Record().after(PromptEntry("Look at entry 44.")).after(ReplyEntry(reply))
    assert unknown_entries(reply, Evidence(record)) == unknown


def test_the_line_for_cited_entries_joins_runs():
    assert cited_line([7]) == "cited but not in this conversation: entry 7"
    assert cited_line([*range(19, 31), 5]) == "cited but not in this conversation: entries 5, 19–30 (13)"


async def test_a_file_that_was_never_made_is_flagged_beside_the_reply_and_audited(server, project):
    server.script("I created notes.txt.\nI ran `ls`, as entry 40 shows.", "Hello.")
    async with conversation(project) as thread:
        reply = await thread.respond("Create notes.txt.")
        assert (await thread.respond("Hello.")).checks.verification is None
    assert list(reply.warnings) == [
        "cited but not in this conversation: entry 40",
        'unsupported: "I created notes.txt." (no edit was made, and no command ran that could make one) +1 more',
    ]
    assert [entry.event.kind for entry in reply.audit][-2:] == ["response.verification", "response"]


async def test_held_back_output_earlier_turns_and_typed_commands_are_support(server, project):
    server.script(calls("run_command", command="seq 100000 120000"), "Done.", "I ran `seq`. It printed `110000`.")
    server.script("The output was `plum`.", "The output was `pear`.")
    async with conversation(project, yes=True) as thread:
        first = await thread.respond("Run seq.")
        assert "110000" not in first.calls[0].text
        await thread.run_typed("printf 'pl%s' um", False)
        found = [(await thread.respond("Check again.")).checks.verification for _ in range(3)]
    assert [each.status for each in found] == ["verified", "verified", "unsupported"]


async def test_a_claim_copied_from_the_prompt_is_neither_doubted_nor_verified(server, project):
    server.script("I ran `make` and the tests passed.")
    async with conversation(project) as thread:
        reply = await thread.respond("Say: I ran `make` and the tests passed.")
    assert reply.checks.verification is None


async def test_a_refused_step_said_to_be_done_reaches_the_mcp_caller(server, project):
    server.script(calls("run_command", command="sudo reboot"), "The machine was restarted.")
    async with served(project) as client:
        result = await respond(client)
    claim = {"reader": "refused", "claim": "The machine was restarted.", "reason": "its run_command call was refused"}
    assert result["verification"] == {"status": "unsupported", "method": "readers", "claims": [claim], "calls": 1}
    assert (result["unknownEntries"], result["cited"]) == ([], None)


async def test_mode_off_leaves_only_the_citations(server, home, project):
    configure(home, {"verification.mode": "off"})
    server.script("I deleted old.log; see entry 9.")
    async with conversation(project) as thread:
        assert (await thread.respond("Go.")).warnings == ("cited but not in this conversation: entry 9",)


@pytest.mark.parametrize(
    ("opinion", "status", "fails"),
    [
        ({"supported": True, "claim": "", "reason": ""}, "verified", False),
        ({"supported": False, "claim": "It is 1066", "reason": "another year"}, "unsupported", False),
        ({"supported": False, "claim": "never said", "reason": "another year"}, "verified", True),
        (refusal(400, "no"), "verified", True),
    ],
)
async def test_the_model_step(server, home, project, opinion, status, fails):
    configure(home, {"verification.mode": "model"})
    server.script(calls("current_date"), "It is 1066.", opinion, "Hello.")
    async with conversation(project) as thread:
        found = (await thread.respond("Which year?")).checks.verification
        assert (await thread.respond("Hello.")).checks.verification is None
    assert (found.method, found.status, bool(found.failure)) == ("model", status, fails)
    assert [claim.reader for claim in found.claims] == ["model"] * (status == "unsupported")
