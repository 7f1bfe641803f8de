import pytest
from attrs import define, evolve

from actors import spawn
from wisp.shell.command_runner import ChooseSandbox, CommandRunner, NoSandbox


@define
class Broken:
    """A sandbox that is installed, but starts `argv` in the command's place, or the command itself unconfined."""

    name: str
    argv: tuple = ()
    tries: int = 0

    def wrap(self, launch, confinement):
        self.tries += 1
        confinement.prepare()
        return evolve(launch, argv=self.argv or launch.argv)


def forbidden():
    return Broken("forbidden", ("/bin/sh", "-c", "echo no user namespaces >&2; exit 1"))


async def test_one_that_will_not_start_is_passed_over_and_tried_once(box):
    first = forbidden()
    async with spawn(CommandRunner((first, box.sandbox))) as runner:
        assert first.tries == 0
        for _ in range(2):
            choice = await runner.ask(ChooseSandbox(box.confinement))
    assert (choice.sandbox, choice.passed_over, first.tries) == (box.sandbox, ("forbidden: no user namespaces",), 1)


async def test_with_none_that_works_each_cause_and_the_remedy_are_given(confined, project, home):
    async with spawn(CommandRunner((forbidden(), Broken("leaky"), Broken("gone", ("/missing",))))) as runner:
        with pytest.raises(NoSandbox, match=r"namespaces; leaky: it let a forbidden write through; gone: .*enabled"):
            await runner.ask(ChooseSandbox(confined(project)))
    assert not list(home.root.glob("probe*"))


async def test_a_bwrap_in_the_project_is_not_run(box, project, monkeypatch):
    (project / "bwrap").write_text("#!/bin/sh\necho planted\n")
    (project / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(project), prepend=":")
    assert await box.output("echo real") == "real"


async def test_a_flood_of_output_keeps_its_ends(box):
    stdout = (await box.run("echo first; yes 123456789 | head -n 2000000; echo last")).stdout
    assert (stdout.cut, stdout.total_bytes) == (True, 20_000_011)
    assert stdout.text.startswith("first\n") and stdout.text.endswith("\nlast\n")
    assert stdout.text.count("\n") - 1 + stdout.lines_left_out == 2_000_002
