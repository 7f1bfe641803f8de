"""Whether `triage` says enough to fix bugs that are planted in real packages, and at what share of the raw bytes.

tools/uv run python -m tools.benchmarks.planted_bugs FOLDER SEED [BUGS_EACH]

FOLDER holds the packages in `SUBJECTS`: `python/` from `pip install --target`, `node_modules/` from `npm install`,
and `go/`, a Go installation. A bug is one random edit that makes a package's own tests fail. A result is enough if its
text names the edited file and quotes one of the runner's own lines of error. Outputs are kept in FOLDER, so a second
run with the same seed only scores them again.
"""

import random
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import trio
from attrs import frozen

from actors import spawn
from wisp.audit.recorder import AuditLog, Recorder
from wisp.base.wire import compact
from wisp.condense.builds.triage import CONDENSER, TriageArguments
from wisp.condense.capture import CapturedInput
from wisp.condense.condenser import Call
from wisp.condense.condenser_report import Report
from wisp.condense.input import Input, Source
from wisp.condense.pipeline import report_on
from wisp.condense.runs import SCHEME
from wisp.config.settings import Settings

_SECONDS = 20
_TRIES = 12
_LONG_RUN = 10_000
_QUOTE = 30


@frozen
class Subject:
    """`errors` finds the words and values of an error in the runner's output."""

    package: str
    sources: str
    command: str
    errors: str


PYTEST = r"^E +(\S.*)"
UNITTEST = r"^([\w.]*(?:Error|Exception)\b.*)"
NODE = r"^ *(?:actual|error): +(?:\|-\n +)?'?(.*[^'\n])|^ *(\w*Error\b.*)"
GO = r"_test\.go:\d+: (.+)|^(panic: .*?)(?: \[recovered.*)?$|^\S+\.go:\d+:\d+: (.+)"
PYTHON = f"{sys.executable} -B -m"
SUBJECTS = (
    Subject(
        "python/toolz",
        "*toolz.py",
        f"{PYTHON} pytest -p no:cacheprovider toolz/tests -k 'not version and not tlz'",
        PYTEST,
    ),
    Subject("python/simplejson", "*coder.py", f"{PYTHON} unittest discover -s simplejson/tests -t .", UNITTEST),
    Subject("node_modules/minimist", "index.js", "../node_modules/.bin/tape 'test/*.js'", NODE),
    Subject("node_modules/secure-json-parse", "index.js", "node --test test/index.test.js", NODE),
    Subject("go/src/encoding/csv", "*er.go", "go test .", GO),
    Subject("go/src/text/scanner", "scanner.go", "go test .", GO),
)
EDITS = (
    (r" == ", " != "),
    (r" != ", " == "),
    (r" === ", " !== "),
    (r" !== ", " === "),
    (r" < ", " <= "),
    (r" > ", " >= "),
    (r" \+ 1\b", " + 2"),
    (r" - 1\b", ""),
    (r"\[0\]", "[1]"),
    (r" and ", " or "),
    (r" && ", " || "),
    (r" \|\| ", " && "),
    (r"\bif not ", "if "),
    (r" is None\b", " is not None"),
    (r"\((\w+), (\w+)\)(?![:{ ])", r"(\2, \1)"),
    (r"(?<=\w)\.([a-z]{4,})\(", r".\1s("),
    (r"\breturn (\w+)(;?)$", r"return \1.value\2"),
)
_NOT_CODE = re.compile(r"\s*(?:#|//|\*|>>>|\.\.\.)")


@frozen
class Bug:
    name: str
    subject: Subject
    directory: Path
    file: str
    output: Path


def copy_of(subject: Subject, folder: Path) -> tuple[Path, Path]:
    """The folder to run in, and the copy of the package."""
    source = folder / subject.package
    directory = folder / f"planted-{source.name}"
    package = directory / source.name if subject.package.startswith("python/") else directory
    shutil.rmtree(directory, ignore_errors=True)
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__", "*.so", "example_*", "fuzz_*"))
    if subject.package.startswith("go/"):
        (directory / "go.mod").write_text(f"module planted/{source.name}\n\ngo 1.24\n")
    return directory, package


def run(subject: Subject, directory: Path) -> bytes | None:
    """The output of a run that failed by itself."""
    command = ["timeout", "-s", "KILL", str(_SECONDS), "sh", "-c", f"ulimit -d 2000000; exec {subject.command}"]
    done = subprocess.run(command, cwd=directory, capture_output=True, check=False)
    return done.stdout + done.stderr if 0 < done.returncode < 124 else None


def planted(subject: Subject, folder: Path, seed: int, wanted: int) -> Iterator[Bug]:
    directory, package = copy_of(subject, folder)
    kept = folder / f"outputs-{seed}" / package.name
    if not kept.is_dir():
        assert run(subject, directory) is None, f"the tests of {subject.package} fail with no bug"
        kept.mkdir(parents=True)
        sources = {path: path.read_text().split("\n") for path in sorted(package.glob(subject.sources))}
        places = [
            (path, at, edit)
            for path, lines in sources.items()
            for at, line in enumerate(lines)
            for edit in EDITS
            if re.search(edit[0], line) and not _NOT_CODE.match(line)
        ]
        for path, at, (old, new) in random.Random(seed).sample(places, min(len(places), wanted * _TRIES)):
            lines = sources[path]
            path.write_text("\n".join([*lines[:at], re.sub(old, new, lines[at], count=1), *lines[at + 1 :]]))
            if output := run(subject, directory):
                (kept / f"{path.name}@{at + 1}").write_bytes(output)
            path.write_text("\n".join(lines))
            if len(list(kept.iterdir())) == wanted:
                break
    for saved in sorted(kept.iterdir()):
        yield Bug(f"{package.name}/{saved.name}", subject, directory, saved.name.partition("@")[0], saved)


def names(text: str, file: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(file)}\b", text))


def quotes(text: str, raw: str, errors: str) -> bool:
    said = ("".join(match.groups("")) for match in re.finditer(errors, raw, re.MULTILINE))
    return any(" ".join(words.split())[:_QUOTE].rstrip(":") in " ".join(text.split()) for words in said if words)


async def triage(bug: Bug) -> Report:
    """With no model."""
    given = Input.of(bug.output.read_bytes(), Source(command=bug.subject.command, exit_status=1))
    async with spawn(AuditLog(None)) as log:
        call = Call(Recorder(log, "benchmark"), Settings(), None)
        arguments = TriageArguments(working_directory=str(bug.directory))
        return await report_on([CapturedInput(given, handle=f"{SCHEME}00000000")], CONDENSER, arguments, call)


def main(folder: Path, seed: int, wanted: int) -> None:
    rows = []
    for bug in (bug for subject in SUBJECTS for bug in planted(subject, folder, seed, wanted)):
        raw, report = bug.output.read_text(errors="replace"), trio.run(triage, bug)
        text, size = report.text, len(compact(report.structured))
        is_enough = names(text, bug.file) and quotes(text, raw, bug.subject.errors)
        rows.append((is_enough, names(raw, bug.file), len(raw), len(text), size))
        verdict = "enough" if is_enough else "NO WORDS" if names(text, bug.file) else "NO FILE"
        print(f"{bug.name:44}{verdict:9}raw {len(raw):9,}  text {len(text):6,}  data {size:6,}")
    enough, named = (sum(row[column] for row in rows) for column in (0, 1))
    print(f"enough: {enough} of {len(rows)}; the raw output names the file for {named}")
    for form, column in (("text", 3), ("data", 4)):
        shares = [row[column] / row[2] for row in rows if row[2] > _LONG_RUN]
        within = sum(share <= 0.1 for share in shares)
        spread = f"median {statistics.median(shares):.1%}, most {max(shares):.1%}"
        print(f"{form} of {len(shares)} long runs: {within} within a tenth, {spread}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 6)
