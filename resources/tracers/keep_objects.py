"""Runs some of a project's tests under pytest, and saves varied objects of one class as those tests have them.

It runs in the project's Python. `wisp/jobs/change/real_objects.py` adds a call of `keep_objects`, and reads the file
that this writes: a JSON list with the `description` and the `pickled` form of each object.
"""

from __future__ import annotations

import base64
import contextlib
import importlib
import io
import json
import os
import pickle
import sys
import time
from collections.abc import Iterator, Sized
from types import FrameType
from typing import Any
from unittest import mock

LARGEST = 20_000  # Bytes.
FEWEST, MOST = 6, 24
SECONDS = 4


def pickled_with_stand_ins(thing: object, package: str) -> bytes:
    """Pickle an object. A mock takes the place of any part that cannot be pickled, such as a lock or a lambda."""

    class Pickler(pickle.Pickler):
        def reducer_override(self, part: object) -> Any:
            try:
                if type(part).__module__.partition(".")[0] != package:
                    pickle.dumps(part)
            except Exception:
                return mock.MagicMock, ()
            return NotImplemented

    written = io.BytesIO()
    Pickler(written).dump(thing)
    return written.getvalue()


def traits_of(thing: object) -> set[tuple[str, type, int]]:
    """Describe an object roughly: the type of each field, and whether that holds nothing, one item or more."""
    names = [*getattr(thing, "__dict__", ()), *getattr(thing, "__slots__", ())]
    fields = {"": thing, **{name: getattr(thing, name, None) for name in names}}
    return {
        (name, type(value), min(len(value), 2) if isinstance(value, Sized) else bool(value))
        for name, value in fields.items()
    }


def values_at_a_return(frame: FrameType, result: object, test_files: set[str]) -> Iterator[object]:
    """Yield what a test has, or has just been handed. An object deeper in a call may be half made."""
    if frame.f_code.co_filename in test_files:
        yield from list(frame.f_locals.values())
    elif frame.f_back and frame.f_back.f_code.co_filename in test_files:
        # A constructor may have ended in an error.
        receiver = None if frame.f_code.co_name == "__init__" else frame.f_locals.get("self")
        for value in (result, receiver):
            yield from (value, *getattr(value, "__dict__", {}).values())


def keep_objects(root: str, module: str, name: str, tests: list[str], output: str) -> None:
    sys.path[:0] = [root, os.getcwd()]
    wanted = getattr(importlib.import_module(module), name)
    test_files = {os.path.abspath(path) for path in tests}
    kept: dict[bytes, str] = {}
    traits_seen: set[tuple[str, type, int]] = set()
    deadline = time.monotonic() + SECONDS

    def finish() -> None:
        sys.setprofile(None)
        rows = [{"description": text, "pickled": base64.b64encode(each).decode()} for each, text in kept.items()]
        with open(output, "w", encoding="utf-8") as file:
            json.dump(rows, file)
        os._exit(0)

    def keep(thing: object) -> None:
        traits_seen.update(traits_of(thing))
        pickled = pickled_with_stand_ins(thing, module.partition(".")[0])
        if len(pickled) <= LARGEST:
            kept[pickled] = repr(pickle.loads(pickled))

    def on_event(frame: FrameType, event: str, result: object) -> None:
        if event != "return":
            return
        with contextlib.suppress(Exception):
            for value in values_at_a_return(frame, result, test_files):
                if wanted in type(value).__mro__ and (len(kept) < FEWEST or not traits_of(value) <= traits_seen):
                    keep(value)
        if len(kept) >= MOST or time.monotonic() > deadline:
            finish()

    class Plugin:
        def pytest_runtest_call(self) -> None:
            sys.setprofile(on_event)

    importlib.import_module("pytest").main(["-q", "-p", "no:cacheprovider", *tests], [Plugin()])
    finish()
