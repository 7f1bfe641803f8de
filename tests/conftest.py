import gc
import os
import shutil

import pytest
from hypothesis import settings

from actors import spawn
from tests.support.audit import Trail
from tests.support.model_server import ModelServer
from tests.support.models import stop_engines
from tools.bare_path import path_without
from wisp.audit.recorder import AuditLog, Recorder
from wisp.config.home import Home
from wisp.shell.command_runner import CommandRunner

# Tests start hundreds of `wisp` processes, and each would otherwise compile all that it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# pytest-trio hands Trio's scheduler to Hypothesis, so a fixed seed fixes the interleavings too.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SKIPPED = "wisp/skipped"


def pytest_addoption(parser):
    parser.addoption("--last-skipped", action="store_true", help="run only the tests that the last run skipped")


def pytest_collection_modifyitems(config, items):
    if config.getoption("last_skipped"):
        skipped = set(config.cache.get(SKIPPED, []))
        items[:] = [item for item in items if item.nodeid in skipped]


def pytest_collection_finish():
    # Every test module is now imported and stays so. Each full collection of garbage would go through them again.
    gc.freeze()


def pytest_terminal_summary(terminalreporter, config):
    if hasattr(config, "cache"):
        config.cache.set(SKIPPED, [report.nodeid for report in terminalreporter.stats.get("skipped", [])])


@pytest.fixture(autouse=True, scope="session")
def _no_plugins_in_inner_pytest():
    """Many tests run pytest on a small project. Loading this suite's plugins would be two thirds of each such run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        yield


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty wisp home, also for any `wisp` process that the test starts. Its engines end with the test."""
    monkeypatch.setenv("WISP_HOME", str(tmp_path / "wisp-home"))
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", f"unix:path={tmp_path}/no-bus")  # No banners on a real desktop.
    yield Home(tmp_path / "wisp-home")
    stop_engines(Home(tmp_path / "wisp-home"))


@pytest.fixture
def project(tmp_path):
    """An empty folder to work in."""
    folder = (tmp_path / "project").resolve()
    folder.mkdir()
    return folder


@pytest.fixture(params=CommandRunner().candidates, ids=lambda sandbox: sandbox.name)
def each_sandbox(request, tmp_path_factory, monkeypatch):
    """Runs the test on each of this system's sandboxes, also in any `wisp` process that it starts."""
    if request.param.name == "bubblewrap" and not shutil.which("bwrap"):
        pytest.skip("bwrap is not installed")
    if request.param.name == "Landlock":
        monkeypatch.setenv("PATH", path_without({"bwrap"}, tmp_path_factory.getbasetemp() / "without-bwrap"))


@pytest.fixture
async def audit():
    """A recorder on a real `AuditLog` with no file."""
    async with spawn(AuditLog(None)) as log:
        yield Recorder(log, "test")


@pytest.fixture
async def trail(audit):
    """Everything that `audit` records."""
    async with audit.subscribe() as entries:
        yield Trail(entries)


@pytest.fixture
def model_server():
    """A scripted model server on a loopback port."""
    with ModelServer() as server:
        yield server


@pytest.fixture
def model(model_server, home):
    """The scripted server, as the default model of `home`."""
    model_server.configure(home)
    return model_server
