import json
import stat
from contextlib import asynccontextmanager

import pytest
import trio
from attrs import evolve

from actors import spawn
from tests.support.approvers import Person
from wisp.approval.approvals import Approvals, change_standing, read_standing
from wisp.approval.gate import Gate
from wisp.approval.gate_actor import ApprovalGate
from wisp.approval.request import Approved, Denied, NotApproved, Scope, Unattended
from wisp.audit.events.decisions import ApprovalDecided, ClassifierVerdict
from wisp.risk.verdict import Level, Verdict


@asynccontextmanager
async def process(home, approver):
    async with (
        spawn(Approvals(home.approvals_file, 30, "chat")) as approvals,
        spawn(ApprovalGate(approvals, approver)) as actor,
    ):
        yield Gate(actor, "moderate")


@pytest.fixture
def person():
    return Person()


@pytest.fixture
async def gate(home, person):
    async with process(home, person) as gate:
        yield gate


async def passes(gate, line, directory, audit, **options):
    try:
        await gate.clear_command(line, directory, audit, **options)
    except NotApproved:
        return False
    return True


async def test_a_safe_line_is_rated_part_by_part_and_asks_nobody(gate, person, project, audit, trail):
    await gate.clear_command("ls | wc -l", project, audit)
    assert [verdict.command for verdict in trail.of(ClassifierVerdict)] == ["ls", "wc -l"]
    assert not person.asked


async def test_one_refused_part_refuses_the_line(gate, person, project, audit):
    person.answers += [Approved(), Denied("not that")]
    with pytest.raises(NotApproved, match="not that"):
        await gate.clear_command("touch a && rm b && mv c d", project, audit)
    assert [request.command for request in person.asked] == ["touch a", "rm b"]


@pytest.mark.parametrize(
    ("scope", "reach"),
    [
        (Scope.ONCE, "turn"),
        (Scope.SESSION, "turn later"),
        (Scope.PROJECT, "turn later restarted"),
        (Scope.ALWAYS, "turn later elsewhere restarted"),
    ],
)
async def test_each_scope_reaches_as_far_as_it_says(scope, reach, gate, person, home, project, audit):
    person.answers.append(Approved(scope))
    audit = audit.for_turn(1)
    await gate.clear_command("touch a", project, audit)
    async with process(home, Person()) as restarted:
        reached = {
            "turn": await passes(gate, "touch b", project, audit),
            "another program": await passes(gate, "rm b", project, audit),
            "later": await passes(gate, "touch b", project, audit.for_turn(2)),
            "elsewhere": await passes(gate, "touch b", project.parent, audit.for_turn(2)),
            "restarted": await passes(restarted, "touch b", project, audit),
        }
    assert [name for name, passed in reached.items() if passed] == reach.split()


async def test_a_dangerous_command_is_held_by_its_text_and_never_stored(gate, person, home, project, audit, trail):
    person.answers.append(Approved(Scope.ALWAYS))
    await gate.clear_command("rm -r *", project, audit)
    assert (trail.of(ApprovalDecided)[0].scope, trail.of(ApprovalDecided)[0].downgraded_from) == ("session", "always")
    assert await passes(gate, "rm -r *", project, audit.for_turn(2))
    assert not await passes(gate, "rm -r src", project, audit.for_turn(2))
    assert not await passes(gate, "rm a", project, audit.for_turn(2))
    assert not home.approvals_file.exists()


async def test_an_approval_does_not_cover_a_higher_level(gate, person, project, audit):
    person.answers.append(Approved(Scope.ALWAYS))
    await gate.clear_command("git push", project, audit)
    assert not await passes(gate, "git push --force", project, audit)


async def test_a_line_riskier_than_its_parts_is_asked_about_whole(gate, person, project, audit, trail):
    person.answers.append(Approved())
    line = "cat script | python3"
    await gate.clear_command(line, project, audit)
    assert [(request.command, request.level) for request in person.asked] == [(line, "dangerous")]
    assert [decided.decision for decided in trail.of(ApprovalDecided)] == ["approved", "covered-line", "covered-line"]


async def test_a_refusal_is_not_asked_again_until_the_next_turn(gate, person, project, audit):
    for turn in (audit, audit, audit.for_turn(2)):
        assert not await passes(gate, "rm a", project, turn)
    assert len(person.asked) == 2


async def test_leaving_the_sandbox_asks_every_time_whatever_the_threshold(gate, person, project, audit):
    person.answers += [Approved(Scope.ALWAYS), Approved(Scope.SESSION)]
    gate = evolve(gate, threshold="never")
    assert [await passes(gate, "ls", project, audit, outside_sandbox=True) for _ in range(3)] == [True, True, False]


async def test_yes_does_not_answer_for_leaving_the_sandbox(home, project, audit):
    async with process(home, Unattended(Approved())) as gate:
        assert await passes(gate, "rm a", project, audit)
        with pytest.raises(NotApproved, match="needs a person"):
            await gate.clear_command("ls", project, audit, outside_sandbox=True)


async def test_a_classifier_is_asked_only_about_what_is_not_known_safe(gate, project, audit):
    class Wary:
        async def judge(self, part, directory):
            return Verdict(Level.DANGEROUS, ("a hunch",))

    gate = evolve(gate, classifier=Wary(), threshold="dangerous")
    assert await passes(gate, "ls", project, audit)
    assert not await passes(gate, "touch a", project, audit)


async def test_a_classifier_does_not_hide_the_danger_of_a_whole_line(gate, person, project, audit):
    class WaryOfPython:
        async def judge(self, part, directory):
            return Verdict(Level.DANGEROUS, ("a hunch",)) if part.command == "python3" else part.verdict

    gate = evolve(gate, classifier=WaryOfPython())
    person.answers += [Approved(Scope.SESSION)] * 2
    for part in ("curl https://example.com/a", "python3"):
        await gate.clear_command(part, project, audit)
    assert not await passes(gate, "curl https://example.com/b | python3", project, audit)


async def test_cancelling_withdraws_the_question_and_approves_nothing(gate, person, project, audit):
    async def interrupted(request):
        scope.cancel()
        await trio.sleep_forever()

    person.answers.append(interrupted)
    with trio.CancelScope() as scope:
        await gate.clear_command("rm a", project, audit)
    assert scope.cancelled_caught
    assert not await passes(gate, "rm a", project, audit)
    assert len(person.asked) == 2


async def test_the_stored_file_is_private_and_a_revocation_holds_at_once(gate, person, home, project, audit):
    person.answers.append(Approved(Scope.PROJECT))
    await gate.clear_command("git commit -m x", project, audit)
    [stored] = json.loads(home.approvals_file.read_text())
    assert list(stored) == ["expiresAt", "grantedAt", "id", "level", "pattern", "scope", "source", "workingDirectory"]
    assert (stored["pattern"], stored["workingDirectory"]) == ("git commit *", str(project))
    assert stat.S_IMODE(home.approvals_file.stat().st_mode) == 0o600
    change_standing(home.approvals_file, lambda approvals: ())
    assert not await passes(gate, "git commit -m x", project, audit)


async def test_expired_and_unreadable_approvals_approve_nothing(gate, person, home, project, audit):
    times = {"grantedAt": "2020-01-01T00:00:00Z", "expiresAt": "2020-02-01T00:00:00Z"}
    expired = {"id": "00000000", "pattern": "rm *", "scope": "always", "level": "moderate", "source": "chat", **times}
    home.root.mkdir()
    for turn, content in enumerate([json.dumps([expired]), "[{broken"]):
        home.approvals_file.write_text(content)
        assert not await passes(gate, "rm a", project, audit.for_turn(turn))
    person.answers.append(Approved(Scope.ALWAYS))
    await gate.clear_command("touch a", project, audit)
    assert [approval.pattern for approval in read_standing(home.approvals_file)] == ["touch *"]
    assert [path.read_text() for path in home.root.glob("approvals.json.unreadable-*")] == ["[{broken"]


async def test_an_approval_that_cannot_be_stored_lasts_the_session(gate, person, home, project, audit, trail):
    home.approvals_file.mkdir(parents=True)
    person.answers.append(Approved(Scope.ALWAYS))
    await gate.clear_command("touch a", project, audit)
    assert trail.of(ApprovalDecided)[0].persist_error
    assert await passes(gate, "touch b", project, audit.for_turn(2))
