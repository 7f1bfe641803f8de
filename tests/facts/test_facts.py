import json
import subprocess
import sys

import pytest

from tests.support.threads import conversation
from wisp.base.wire import compact
from wisp.config.context_settings import FactSettings, KindSettings
from wisp.facts.extraction import extract, surroundings
from wisp.facts.fact import FactError, claim_of, kinds_for
from wisp.journal.calls import ToolCall, ToolUse
from wisp.journal.results import CommandResult, FilePage, Refused, TableResult
from wisp.session.services import Options
from wisp.session.session import open_session

KINDS = kinds_for(FactSettings())


@pytest.fixture
async def facts(home, project):
    async with conversation(project) as thread:
        yield thread.facts


async def say(facts, source, value, subject="tests", name="pytest"):
    (fact,) = await facts.record([claim_of(KINDS[subject], name, value, source, "stated")], facts.audit)
    return fact


async def in_force(facts):
    return [(fact.id, fact.value, fact.source) for book in await facts.books() for fact in book.current]


async def test_a_new_value_is_the_next_version_and_the_same_adds_nothing(facts):
    first, same, second = [await say(facts, "tool", value) for value in ("failed", " FAILED", "passed")]
    assert (same, second.version) == (first, 2)
    assert (await facts.books()).find(first.id).superseded_by == second.id


async def test_one_value_is_held_once_under_the_strongest_source(facts):
    for source in ("model", "person", "tool"):
        await say(facts, source, "passed")
    assert await in_force(facts) == [("c2", "passed", "person")]


async def test_a_conflict_is_won_by_rank_and_ends_when_the_dissent_does(facts):
    async with facts.audit.subscribe() as entries:
        winner, loser = await say(facts, "tool", "failed"), await say(facts, "model", "passed")
        standing = (await facts.books()).standing(winner.topic)
        assert (standing.winner, standing.dissent) == (winner, (loser,))
        await say(facts, "model", "failed")
    kinds = [entries.receive_nowait().event.kind for _ in range(5)]
    assert kinds[2:] == ["fact.conflict.raised", "fact.superseded", "fact.conflict.resolved"]


async def test_only_the_person_makes_a_fact_permanent(facts, home):
    proposal = await say(facts, "model", "Heron", "entity", "codename")
    with pytest.raises(FactError, match="only the person"):
        await facts.move(proposal.id, "permanent", "caller")
    assert proposal.proposed
    assert not home.facts_file.exists()
    kept = await facts.move(proposal.id, "permanent")
    assert await in_force(facts) == [("p1", "Heron", "model")]
    assert kept.id == (await say(facts, "model", "heron", "entity", "codename")).id
    assert json.loads(home.facts_file.read_text())["facts"][0]["identity"]["scope"] == "permanent"
    await facts.state("entity", "Codename", "Kite")
    assert await in_force(facts) == [("p2", "Kite", "person")]


async def test_moves_and_their_mistakes(facts):
    proposal = await say(facts, "model", "Heron", "entity", "codename")
    assert (await facts.move(proposal.id, "thread")).id == proposal.id
    assert (await facts.move("C1", "session")).id == "s1"
    for reference, message in (("s1", "already"), ("c1", "superseded by s1"), ("c9", "no fact"), ("x/c1", "no conv")):
        with pytest.raises(FactError, match=message):
            await facts.move(reference, "session")


async def test_a_proposal_outlasts_starting_over(home, project):
    async with conversation(project) as thread:
        await say(thread.facts, "model", "Heron", "entity", "codename")
        await thread.start_over()
        assert await in_force(thread.facts) == []
        (proposal,) = await thread.facts.proposals()
        assert (await thread.facts.move(proposal.reference, "permanent")).id == "p1"
        assert await thread.facts.proposals() == []


WRITER = """
import sys, trio
from wisp.session.services import Host, Options
from wisp.session.session import open_session
from wisp.session.thread import open_thread

async def main():
    async with open_session(Options("respond")) as session, open_thread(session, Host(None)) as thread:
        for number in range(15):
            await thread.facts.state("entity", f"{sys.argv[1]} {number}", "x")
trio.run(main)
"""


async def test_processes_that_write_at_once_lose_nothing(facts):
    await facts.delete((await facts.state("entity", "gone", "x")).id)
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert [fact_id for fact_id, *_ in await in_force(facts)] == [f"p{number}" for number in range(2, 32)]


@pytest.mark.parametrize("content", [b"{", b"[]", b'{"scope": "thread"}', b"\xff\xfe"])
async def test_an_unreadable_store_is_moved_aside_and_the_person_is_told(content, home, project):
    home.root.mkdir()
    home.facts_file.write_bytes(content)
    async with open_session(Options("respond"), project) as session:
        (aside,) = home.root.glob("facts.json.unreadable-*")
        assert str(aside) in session.notes[-1]
    assert aside.read_bytes() == content


def ran(line, output="", status=0):
    return "run_command", {"command": line}, CommandResult(line, status, output)


@pytest.mark.parametrize(
    ("call", "found"),
    [
        (ran("cd app && pytest -q 2>&1", status=1), [("tests", "pytest -q", "failed (exit status 1)")]),
        (ran("set -o pipefail; cargo test | tail -5"), [("tests", "cargo test", "passed (exit status 0)")]),
        (ran("pytest | tail"), []),
        (ran("pytest || true"), []),
        (ran("pytest; echo done"), []),
        (ran("pytester"), []),
        (ran("git status", "On branch fix/v1.2\nnothing to commit"), [("branch", "", "fix/v1.2")]),
        (ran("git status -sb", "## main...origin/main"), [("branch", "", "main")]),
        (ran("git branch", "  old\n* new"), [("branch", "", "new")]),
        (ran("git branch --show-current", "dev"), [("branch", "", "dev")]),
        (ran("git rev-parse --abbrev-ref HEAD", "HEAD"), []),
        (ran("cat notes", "On branch evil"), []),
        (
            ("read_file", {"path": "a/b"}, FilePage("a/b", 3, ("x", "y"))),
            [("file", "a/b", "read lines 3-4, to its end")],
        ),
        (("edit_file", {"path": "a"}, Refused("edit", "a", "approver", "no")), []),
        (
            ("system_info", {"topic": "ports"}, TableResult((), (("node", "7", "tcp", "[::]:3000", "LISTEN"),))),
            [("service", "port 3000", "node is listening")],
        ),
    ],
)
def test_extraction(call, found, project):
    (project / ".git").mkdir()
    tool, arguments, result = call
    claims = extract(ToolUse(ToolCall(tool, compact(arguments)), result), KINDS, FactSettings().test_commands, project)
    assert [(*claim.topic, claim.value) for claim in claims] == found


def test_a_chat_knows_its_branch(project):
    subprocess.run(["git", "init", "-qb", "trunk", project], check=True)
    assert [claim.value for claim in surroundings(KINDS, project)] == [str(project), "trunk"]


def test_a_configured_kind_changes_only_what_it_gives():
    kinds = kinds_for(FactSettings(kinds=(KindSettings("Entity", distil=False), KindSettings("ticket"))))
    assert (kinds["entity"].temporal_class, kinds["entity"].distil) == ("permanent", False)
    assert (kinds["ticket"].temporal_class, kinds["ticket"].normaliser) == ("dynamic", "casefold")
