import pytest
import trio
from attrs import define, evolve, field

from actors import spawn
from tests.support.commands import running, unique_sleep, until
from wisp.approval.request import NotApproved
from wisp.audit.events.commands import CommandOutcome, PolicyDecision
from wisp.base.errors import WispError
from wisp.config.settings import CommandPolicySettings, Settings
from wisp.privacy.known import KnownSecrets
from wisp.shell.command_runner import CommandRunner
from wisp.shell.shell import Command, CommandRefused, Shell


@define
class ListeningGate:
    refusal: str | None = None
    asked: list = field(factory=list)

    async def clear_command(
        self, line, directory, audit, outside_sandbox=False, extras=(), person_only=False, is_routine=False, warnings=()
    ):
        self.asked.append((line, directory, outside_sandbox))
        if self.refusal:
            raise NotApproved(self.refusal)

    async def closed_files(self, folders, directory, audit):
        return set()

    async def open_files(self, files, audit):
        pass

    async def secrets(self, directory, audit, elsewhere):
        return KnownSecrets()


@pytest.fixture
async def shell(confined, project):
    async with spawn(CommandRunner()) as runner:
        yield Shell(runner, ListeningGate(), Settings(), confined(project), project)


async def test_a_command_is_cleared_run_and_audited(shell, audit, trail, project):
    (project / "inner").mkdir()
    outcome = await shell.run(Command("pwd", "inner"), audit)
    assert (outcome.exit_status, outcome.stdout.text, outcome.notes) == (0, f"{project}/inner\n", ())
    assert shell.gate.asked == [("pwd", project / "inner", False)]
    assert trail.kinds == ["policy.decision", "command.outcome"]
    assert trail.of(PolicyDecision)[0].sandbox
    assert trail.of(CommandOutcome)[0].stdout == outcome.stdout.text


@pytest.mark.parametrize("directory", ["missing", "a\0b", "x" * 5000])
async def test_a_bad_directory_stops_it_before_anything_else(shell, audit, trail, directory):
    with pytest.raises(WispError, match="working directory"):
        await shell.run(Command("touch ran", directory), audit)
    assert trail.kinds == shell.gate.asked == []


@pytest.mark.parametrize("origin", ["model", "person"])
@pytest.mark.parametrize("line", ["touch ran", "echo \0", "echo \ud800", "echo " + "x" * 2**17], ids=range(4))
async def test_the_policy_comes_before_the_gate(shell, audit, trail, project, line, origin):
    shell = evolve(shell, settings=Settings(command_policy=CommandPolicySettings(deny=("touch",))))
    with pytest.raises(CommandRefused, match=r"^command denied by policy: "):
        await shell.run(Command(line, origin=origin), audit)
    assert [decision.verdict for decision in trail.of(PolicyDecision)] == ["denied"]
    assert shell.gate.asked == list(project.iterdir()) == []


async def test_what_the_gate_refuses_only_a_person_can_run(shell, audit, trail, project):
    shell.gate.refusal = "no"
    with pytest.raises(CommandRefused, match=r"^command not approved: no$"):
        await shell.run(Command("touch ran"), audit)
    assert not (project / "ran").exists()
    await shell.run(Command("touch ran", origin="person"), audit)
    assert (project / "ran").exists()
    assert [(each.verdict, each.origin) for each in trail.of(PolicyDecision)] == [
        ("disapproved", None),
        ("allowed", "person"),
    ]
    assert trail.of(CommandOutcome)[0].timeout_seconds is None


async def test_without_a_sandbox_nothing_runs_and_nobody_is_asked(shell, audit, project):
    async with spawn(CommandRunner(())) as runner:
        with pytest.raises(CommandRefused, match="no sandbox works here"):
            await evolve(shell, runner=runner).run(Command("touch ran"), audit)
    assert shell.gate.asked == list(project.iterdir()) == []


async def test_a_cleared_command_is_asked_once_and_audited_each_time(shell, audit, trail):
    cleared = await shell.clear(Command("true"), audit)
    for _ in range(2):
        await shell.run(cleared, audit)
    assert len(shell.gate.asked) == 1
    assert trail.kinds == ["policy.decision", "command.outcome"] * 2
    with pytest.raises(CommandRefused):
        await shell.clear(Command("true", outside_sandbox=True), audit)


@pytest.mark.parametrize(
    ("call", "thread", "default", "expected"),
    [
        (None, None, 5000, ("default", 5000, None)),
        (None, None, 0, ("default", None, None)),
        (None, 50, 120, ("thread", 50, None)),
        (70, 50, 120, ("call", 70, None)),
        (9999, None, 120, ("call", 1800, True)),
    ],
)
async def test_where_the_time_limit_comes_from(shell, audit, trail, call, thread, default, expected):
    shell = evolve(shell, thread_timeout=thread, settings=Settings(command_timeout_seconds=default))
    await shell.run(Command("true", timeout_seconds=call), audit)
    [event] = trail.of(CommandOutcome)
    assert (event.timeout_source, event.timeout_seconds, event.timeout_clamped) == expected


async def test_a_timeout_says_how_to_get_longer(shell, audit):
    outcome = await shell.run(Command(unique_sleep(), timeout_seconds=1), audit)
    assert outcome.timed_out
    assert outcome.notes == ("timed out: stopped after 1 second; timeoutSeconds can give it up to 1800",)


async def test_a_cancelled_command_is_audited_as_stopped(shell, audit, trail):
    sleep = unique_sleep()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(shell.run, Command(f"echo begun; {sleep}"), audit)
        await until(lambda: running(sleep))
        nursery.cancel_scope.cancel()
    [event] = trail.of(CommandOutcome)
    assert (event.stopped, event.stdout, event.exit_status) == (True, "begun\n", -15)


async def test_the_audit_holds_only_the_ends_of_a_long_output(shell, audit, trail):
    outcome = await shell.run(Command("seq 100000"), audit)
    [event] = trail.of(CommandOutcome)
    assert not outcome.stdout.cut
    assert event.truncated and len(event.stdout) < 5000 and event.stdout.endswith("\n100000\n")


async def test_a_refused_write_can_be_asked_for_outside_the_sandbox(shell, audit, trail, outside):
    line = f"touch {outside}/new"
    [note] = (await shell.run(Command(line), audit)).notes
    assert note.startswith(f"sandbox: refused writing to {outside}/new") and "outsideSandbox" in note
    [note] = (await shell.run(Command(line, outside_sandbox=True), audit)).notes
    assert note.startswith("sandbox: ran outside the sandbox")
    assert (outside / "new").exists()
    assert [asked[2] for asked in shell.gate.asked] == [False, True]
    assert [(each.sandbox_refusal, each.outside_sandbox) for each in trail.of(CommandOutcome)] == [
        ("refused", None),
        (None, True),
    ]


async def test_leaving_the_sandbox_can_be_turned_off(shell, audit, confined, project, outside):
    shell = evolve(shell, confinement=confined(project, allow_outside_sandbox=False))
    assert "outsideSandbox" not in (await shell.run(Command(f"touch {outside}/new"), audit)).notes[0]
    with pytest.raises(CommandRefused, match="allowOutsideSandbox"):
        await shell.run(Command("true", outside_sandbox=True, origin="person"), audit)


async def test_with_the_sandbox_off_there_is_no_outside(shell, audit, trail, confined, project, outside):
    shell = evolve(shell, confinement=confined(project, enabled=False))
    outcome = await shell.run(Command(f"touch {outside}/new", outside_sandbox=True), audit)
    assert outcome.exit_status == 0 and outcome.notes[0].startswith("sandbox: outsideSandbox changed nothing")
    assert shell.gate.asked[0][2] is False
    assert trail.of(PolicyDecision)[0].outside_sandbox_ignored == "sandbox-off"
