"""The usual ways to test and build a project. All of it blocks."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular
from wisp.base.text import decode
from wisp.risk.rating import rate_line
from wisp.workspace.files import first_files

_LARGEST_MANIFEST = 1 << 20
_MOST_COMMANDS = 8
_BY_MANIFEST = {"Cargo.toml": "cargo test", "go.mod": "go test ./...", "pom.xml": "mvn -q test"}
# These install an environment for each run, which takes minutes and the network, and they are often not there at all.
_BUILDS_ENVIRONMENTS = re.compile(r"\b(?:tox|nox|hatch|docker|pip3? install)\b")
_PYTHON_TEST = re.compile(r"(?:^|/)test_[^/]*\.py$|_test\.py$")
# A project that sets pytest up may give its tests any name.
_PYTEST_SETTINGS = {
    "pytest.ini": "[pytest]",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
    "pyproject.toml": "[tool.pytest",
}


def usual_check(top: Path) -> str | None:
    """Return the command that runs the project's tests, going by its files, or `None` if they do not say."""
    with suppress(ValueError, LookupError, TypeError):
        if json.loads(_text_of(top / "package.json"))["scripts"]["test"]:
            return "npm test"
    has_python_tests = any(map(_PYTHON_TEST.search, first_files(top)))
    has_python_tests |= any(section in _text_of(top / name) for name, section in _PYTEST_SETTINGS.items())
    for target in ("test", "check"):
        rule = re.search(rf"(?m)^{target} *:.*\n?(?P<recipe>(?:\t.*\n?)*)", _text_of(top / "Makefile"))
        if rule and not (has_python_tests and _BUILDS_ENVIRONMENTS.search(rule["recipe"])):
            return f"make {target}"
    for manifest, command in _BY_MANIFEST.items():
        if (top / manifest).is_file():
            return command
    if has_python_tests:
        return f"{pytest_of(top)} -q"
    return None


def project_commands(top: Path) -> dict[str, str]:
    """Return the first few lines that the project's own files define, each with its purpose."""
    commands = {}
    if tests := usual_check(top):
        commands[tests] = "tests"
    with suppress(ValueError, LookupError, TypeError):
        for name in json.loads(_text_of(top / "package.json"))["scripts"]:
            if name != "test" and re.fullmatch(r"[\w:-]+", name):
                commands.setdefault(f"npm run {name}", name)
    for name in re.findall(r"(?m)^([A-Za-z][\w-]*) *:(?!=)", _text_of(top / "Makefile")):
        commands.setdefault(f"make {name}", name)
    return dict(list(commands.items())[:_MOST_COMMANDS])


def is_a_usual_check(line: str, directory: Path) -> bool:
    """Whether the rules know `line` as a project's tests, build or linter, and as nothing else."""
    parts = rate_line(line, directory).parts
    return any(part.routine for part in parts) and all(part.routine or part.verdict.known_safe for part in parts)


def pytest_of(top: Path) -> str:
    """Return the command for the project's own pytest, which works even if its virtual environment is not active."""
    for program in (".venv/bin/pytest", "venv/bin/pytest"):
        if (top / program).is_file() and shutil.which("pytest") != str(top / program):
            return program
    return "pytest"


def _text_of(path: Path) -> str:
    with suppress(OSError, WispError), open_regular(path) as file:
        return decode(file.read(_LARGEST_MANIFEST))
    return ""
