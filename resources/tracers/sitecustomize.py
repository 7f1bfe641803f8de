"""Notes which of a project's lines each test runs, under pytest, under unittest, or in a plain script.

wisp puts this on PYTHONPATH for one run of a check, so it runs in the project's Python and needs nothing installed.
`wisp/jobs/repair/traced_run.py` describes the files that it reads and writes. It is also a pytest plugin, whose
assertions pytest need not rewrite: PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import atexit
import importlib.machinery
import importlib.util
import json
import os
import signal
import sys
import threading
import time
import unittest
from types import FrameType
from typing import Any

FOLDER = os.path.dirname(os.path.abspath(__file__))
PARENT_TEST = "WISP_TRACED_TEST"  # Set for a test's child processes, whose lines count as the test's.

with open(os.path.join(FOLDER, "request.json"), encoding="utf-8") as file:
    REQUEST = json.load(file)


class Recorder:
    def __init__(self) -> None:
        self.is_a_child = PARENT_TEST in os.environ
        self.test: str | None = os.environ.get(PARENT_TEST, "")
        self.outcome: str | None = None
        self.under_pytest = False
        self.seconds_left = REQUEST["seconds"]
        self.started = time.monotonic()
        self.lines: dict[str, set[int]] = {}
        self.tracers: dict[str, Any] = {}

    def begin(self, test: str) -> None:
        self.test, self.outcome, self.started = test, None, time.monotonic()
        os.environ[PARENT_TEST] = test
        self.trace()

    def trace(self) -> None:
        for lines in self.lines.values():
            lines.clear()
        if self.seconds_left > 0:
            threading.settrace(self.on_call)
            sys.settrace(self.on_call)

    def on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        name = frame.f_code.co_filename
        if name not in self.tracers:
            self.tracers[name] = self.tracer_for(os.path.realpath(name))
        return self.tracers[name]

    def tracer_for(self, path: str) -> Any:
        if not path.startswith(REQUEST["project"] + os.sep) or "site-packages" in path:
            return None
        lines = self.lines.setdefault(os.path.relpath(path, REQUEST["project"]), set())

        def on_line(frame: FrameType, event: str, argument: object) -> Any:
            lines.add(frame.f_lineno)
            return on_line

        return on_line

    def end(self) -> None:
        sys.settrace(None)
        self.seconds_left -= time.monotonic() - self.started
        if self.test is None:
            return
        lines = {path: list(filter(None, list(numbers))) for path, numbers in list(self.lines.items()) if numbers}
        row = {"test": self.test, "outcome": self.outcome, "lines": lines}
        with open(os.path.join(FOLDER, "trace-" + str(os.getpid()) + ".jsonl"), "a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")
        self.test = None
        os.environ.pop(PARENT_TEST, None)

    def wants(self, test: str) -> bool:
        return REQUEST["only"] is None or test in REQUEST["only"]


RECORDER = Recorder()


def pytest_configure(config: Any) -> None:
    RECORDER.under_pytest = True
    if not RECORDER.is_a_child:
        sys.settrace(None)
        RECORDER.test = None
        collect_only_what_is_wanted(config)


def collect_only_what_is_wanted(config: Any) -> None:
    """To import a large suite takes longer than to run a few of its tests."""
    files = {os.path.join(str(config.rootdir), test.partition("::")[0]) for test in REQUEST["only"] or ()}
    if files and all(os.path.isfile(path) for path in files):
        config.args = sorted(files)


def pytest_collection_modifyitems(items: list[Any]) -> None:
    if not RECORDER.is_a_child:
        items[:] = [item for item in items if RECORDER.wants(item.nodeid)]


def pytest_runtest_logstart(nodeid: str) -> None:
    if not RECORDER.is_a_child:
        RECORDER.begin(nodeid)


def pytest_runtest_logreport(report: Any) -> None:
    if not RECORDER.is_a_child and RECORDER.outcome != "failed" and (report.when == "call" or not report.passed):
        RECORDER.outcome = report.outcome


def pytest_runtest_logfinish() -> None:
    if not RECORDER.is_a_child:
        RECORDER.end()


def run_a_unittest(case: unittest.TestCase, result: Any = None, run: Any = unittest.TestCase.run) -> Any:
    if RECORDER.under_pytest or RECORDER.is_a_child or result is None:
        return run(case, result)
    if not RECORDER.wants(case.id()):
        return result
    failures, skips = len(result.failures) + len(result.errors), len(result.skipped)
    RECORDER.begin(case.id())
    try:
        return run(case, result)
    finally:
        RECORDER.outcome = "skipped" if len(result.skipped) > skips else "passed"
        if len(result.failures) + len(result.errors) > failures:
            RECORDER.outcome = "failed"
        RECORDER.end()


def on_time_limit(number: int, frame: object) -> None:
    """A test that never ends has failed, and where it was going round is worth knowing."""
    if RECORDER.test and not RECORDER.is_a_child:
        RECORDER.outcome = "failed"
    RECORDER.end()
    os._exit(128 + number)


def run_the_module_that_this_hides() -> None:
    others = [entry for entry in sys.path if os.path.abspath(entry) != FOLDER]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


run_the_module_that_this_hides()
if "sitecustomize" not in os.environ.get("PYTEST_PLUGINS", ""):
    os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, [os.environ.get("PYTEST_PLUGINS"), "sitecustomize"]))
unittest.TestCase.run = run_a_unittest  # type: ignore[assignment, method-assign]
signal.signal(signal.SIGTERM, on_time_limit)
atexit.register(RECORDER.end)
RECORDER.trace()
