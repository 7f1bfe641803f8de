"""No command shows what a private file holds until reading it is approved, on any sandbox."""

import pytest

from actors import spawn
from tests.support.approvers import Person
from tests.support.commands import git, repository
from wisp.approval.approvals import Approvals
from wisp.approval.gate import Gate
from wisp.approval.gate_actor import ApprovalGate
from wisp.approval.request import Approved, Denied
from wisp.audit.events.commands import CommandOutcome
from wisp.config.settings import Settings
from wisp.shell.shell import Command, CommandRefused, Shell

VALUE = "purple-walrus"


@pytest.fixture
def person():
    return Person()


@pytest.fixture
async def shell(box, home, project, person):
    (project / "config").mkdir()
    for name in (".env", "config/secrets.yaml"):
        (project / name).write_text(f"SHED={VALUE}\n")
    (project / "app.py").write_text("SHED = 'plain'\n")
    async with (
        spawn(Approvals(home.approvals_file, 1, "test")) as approvals,
        spawn(ApprovalGate(approvals, person)) as gate,
    ):
        yield Shell(box.runner, Gate(gate, "moderate"), Settings(), box.confinement, project)


@pytest.mark.parametrize(
    "line",
    [
        "grep -r SHED . | tr a-z A-Z",
        "grep -rh SHED | sort | tr a-z A-Z",
        "cd config && grep -r SHED .. | tr a-z A-Z",
        "find . -type f | xargs cat | tr a-z A-Z",
        "find . -type f -exec sed s/r/R/g {} +",
        "cat app.py */* | tr a-z A-Z",
        "cat $(ls -A) 2>&1 | tr a-z A-Z",
    ],
)
async def test_a_search_runs_unasked_and_cannot_read_them(line, shell, person, audit):
    outcome = await shell.run(Command(line), audit)
    assert "plain" in outcome.stdout.text.lower() and "walrus" not in outcome.stdout.text.lower()
    assert not person.asked and outcome.notes[-1].startswith("not read, for want of approval: ")


async def test_nor_can_it_read_those_of_the_project_next_door(shell, outside, audit):
    (outside / ".env").write_text("OTHER=green-heron\n")
    outcome = await shell.run(Command(f"grep -r e {outside}"), audit)
    assert "kept" in outcome.stdout.text and "heron" not in outcome.stdout.text


async def test_what_the_projects_code_prints_is_masked_in_the_result_the_copy_and_the_log(shell, project, audit, trail):
    (project / "test.sh").write_text('. ./.env; echo "got $SHED"; printf "$SHED" >&2; [ ${#SHED} = 13 ]')
    copied = bytearray()
    outcome = await shell.run(Command("sh test.sh"), audit, (copied.extend, None))
    assert outcome.exit_status == 0  # The test itself had the value.
    assert outcome.stdout.text == copied.decode() == "got [REDACTED:private-file]\n"
    assert VALUE not in repr((outcome, trail.of(CommandOutcome)))


async def test_git_sees_a_tracked_one_as_it_is_but_shows_no_value(shell, project, audit):
    git(repository(project), "add", ".")
    git(project, "commit", "-qm", "all")
    assert (await shell.run(Command("git status --short; git diff ."), audit)).stdout.text == ""
    (project / ".env").write_text("SHED=green-heron\n")
    shown = (await shell.run(Command("git log -p; git diff"), audit)).stdout.text
    assert shown.count("SHED=[REDACTED") == 4 and "walrus" not in shown and "heron" not in shown


@pytest.mark.parametrize("line", ["sh test.sh; grep -r SHED . | rev", "tar cf all.tar ."])
async def test_a_line_that_they_cannot_be_hidden_from_asks_and_names_them(line, shell, person, audit):
    person.answers += [Denied("no")]
    with pytest.raises(CommandRefused):
        await shell.run(Command(line), audit)
    assert "can read .env, config/secrets.yaml, which may hold secrets" in person.asked[0].reasons


async def test_an_approval_opens_that_file_for_that_turn(shell, person, project, audit):
    (project / "config/secrets.yaml").write_text("SHED=green-heron\n")
    person.answers += [Approved()]
    first, second = audit.for_turn(1), audit.for_turn(2)
    assert VALUE in (await shell.run(Command("cat .env"), first)).stdout.text
    shown = (await shell.run(Command("grep -r SHED ."), first)).stdout.text
    assert VALUE in shown and "heron" not in shown
    assert VALUE not in (await shell.run(Command("grep -r SHED ."), second)).stdout.text
