import os
import sys

import pytest

from tests.support.jobs import RunJob


@pytest.fixture
def run_job(model, project):
    return RunJob(model, project)


@pytest.fixture
def python_on_the_path(monkeypatch):
    """Let a job run a project's tests with the Python that runs these."""
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
