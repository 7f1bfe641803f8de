import sys
from pathlib import Path

import pytest
from attrs import evolve

from actors import spawn
from tests.support.commands import Box
from wisp.config.settings import SandboxSettings
from wisp.shell.command_runner import ChooseSandbox, CommandRunner, NoSandbox
from wisp.shell.confinement import confine

SANDBOXES = CommandRunner().candidates


@pytest.fixture
def outside(tmp_path):
    """A folder that the user can write in and commands cannot."""
    folder = tmp_path.resolve() / "outside"
    folder.mkdir()
    (folder / "kept").write_text("kept")
    return folder


@pytest.fixture
def confined(tmp_path, home, monkeypatch):
    """`confine`, less /tmp: every test's files are there, and some of them must be out of bounds."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def confined(directory, wisp_home=home, **settings):
        whole = confine(SandboxSettings(**{"writable_paths": ()} | settings), wisp_home, directory)
        return evolve(whole, roots=tuple(root for root in whole.roots if root != Path("/tmp").resolve()))

    return confined


@pytest.fixture(params=SANDBOXES, ids=lambda sandbox: sandbox.name)
def sandbox(request):
    return request.param


@pytest.fixture
async def box(sandbox, confined, project):
    async with spawn(CommandRunner((sandbox,))) as runner:
        if sandbox:
            try:
                await runner.ask(ChooseSandbox(confined(project)))
            except NoSandbox as error:
                pytest.skip(f"{sys.platform}: {error}")
        yield Box(runner, sandbox, confined(project), project)
