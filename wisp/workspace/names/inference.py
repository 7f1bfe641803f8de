"""Ask jedi where Python names are defined. It reads the project's code, and runs none of it.

jedi runs in a process of its own, because its caches are not safe among threads and because only a process can be held
to a time limit. A question and its answer are each one line of JSON.
"""

import json
import resource
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrs import frozen

SECONDS = 40


@frozen
class Target:
    """Where a name is defined. `path` is absolute, and empty for a built-in. `kind` is jedi's, such as `param`."""

    path: str
    name: str
    kind: str
    line: int
    column: int


class Inference:
    """A running jedi process, which looks for imports in the folders `roots`.

    Once its time is spent, or it has crashed, it finds nothing.
    """

    def __init__(self, top: Path, roots: list[Path], cache_folder: Path | None) -> None:
        arguments = [str(cache_folder or ""), str(top), *map(str, roots)]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *arguments],
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._last_text = ""

    def goto(self, path: Path, text: str, line: int, column: int) -> list[Target]:
        """Return the definitions of the name at that place in `text`, which is the file `path`."""
        assert self._process.stdin and self._process.stdout
        new_text = None if text == self._last_text else text  # Most questions are about the same file as the last.
        question = [str(path), new_text, line, column]
        self._last_text = text
        with suppress(OSError, ValueError):
            self._process.stdin.write(json.dumps(question).encode() + b"\n")
            self._process.stdin.flush()
            return [Target(*row) for row in json.loads(self._process.stdout.readline())]
        return []

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError, ValueError):
            self._process.communicate()


def _serve(cache_folder: str, top: str, *roots: str) -> None:
    """Answer questions from standard input until it closes. This is the main function of the process."""
    import jedi  # Only this process needs it, and it is slow to load.

    with suppress(ValueError):  # A lower limit is in force already.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    if cache_folder:
        jedi.settings.cache_directory = cache_folder
    # To guess a parameter's type from one caller would hide what the others pass.
    jedi.settings.dynamic_params = False
    jedi.settings.auto_import_modules = []
    project = jedi.Project(top, sys_path=[*roots, sysconfig.get_path("stdlib")])
    # Its default environment could be the project's own interpreter, which would then run outside the sandbox.
    environment = jedi.InterpreterEnvironment()
    script: Any = None
    text, known = "", None
    for question in sys.stdin.buffer:
        path, new_text, line, column = json.loads(question)
        if new_text is not None:
            text = new_text
        try:
            if known != (path, text):
                script = jedi.Script(text, path=path, project=project, environment=environment)
                known = path, text
            names = script.goto(line, column, follow_imports=True)
            rows = [[str(one.module_path or ""), one.name, one.type, one.line or 0, one.column or 0] for one in names]
        except Exception:  # jedi fails on some code, in many ways. That name's meaning is then unknown.
            rows = []
        sys.stdout.write(json.dumps(rows) + "\n")
        sys.stdout.flush()


if __name__ == "__main__":
    _serve(*sys.argv[1:])
