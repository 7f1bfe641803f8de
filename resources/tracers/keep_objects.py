"""Runs some of a project's tests under pytest, and saves objects of one class as those tests have them.

It runs in the project's Python. `wisp/jobs/change/real_objects.py` adds a call of `keep_objects`, and reads the file
that this writes: a JSON list with the `description` and the `pickled` form of each object.
"""

from __future__ import annotations

import base64
import contextlib
import importlib
import json
import os
import pickle
import sys
import time
from collections.abc import Iterator
from types import FrameType

LARGEST = 20_000  # Bytes.
ENOUGH = 40
SECONDS = 4


def values_at_a_return(frame: FrameType, result: object, test_files: set[str]) -> Iterator[object]:
    """Yield what a test has, or has just been handed. An object deeper in a call may be half made."""
    if frame.f_code.co_filename in test_files:
        yield from list(frame.f_locals.values())
    elif frame.f_back and frame.f_back.f_code.co_filename in test_files:
        receiver = frame.f_locals.get("self")
        yield from (result, receiver, *getattr(receiver, "__dict__", {}).values())


def keep_objects(root: str, module: str, name: str, tests: list[str], output: str) -> None:
    sys.path[:0] = [root, os.getcwd()]
    wanted = getattr(importlib.import_module(module), name)
    test_files = {os.path.abspath(path) for path in tests}
    kept: dict[bytes, str] = {}
    deadline = time.monotonic() + SECONDS

    def finish() -> None:
        sys.setprofile(None)
        rows = [{"description": text, "pickled": base64.b64encode(each).decode()} for each, text in kept.items()]
        with open(output, "w", encoding="utf-8") as file:
            json.dump(rows, file)
        os._exit(0)

    def on_event(frame: FrameType, event: str, result: object) -> None:
        if event != "return":
            return
        with contextlib.suppress(Exception):
            for value in values_at_a_return(frame, result, test_files):
                if wanted in type(value).__mro__:
                    pickled = pickle.dumps(value)
                    if len(pickled) <= LARGEST and pickled not in kept:
                        kept[pickled] = repr(pickle.loads(pickled))
        if len(kept) >= ENOUGH or time.monotonic() > deadline:
            finish()

    class Plugin:
        def pytest_runtest_call(self) -> None:
            sys.setprofile(on_event)

    importlib.import_module("pytest").main(["-q", "-p", "no:cacheprovider", *tests], [Plugin()])
    finish()
