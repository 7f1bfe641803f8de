"""A job's folder: laying it out, working out its true answers, and seeing what has changed in it."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatch
from pathlib import Path

from attrs import evolve, frozen

from tools.evaluation.jobs.catalogue import Job
from tools.evaluation.jobs.commands import shell
from tools.evaluation.jobs.formats import result_of, rivals_in
from tools.evaluation.jobs.held_out import material
from tools.evaluation.jobs.projects import add_virtual_environment, copy_project, plant
from tools.evaluation.jobs.tuning import bikes, ferry, gym, shop, vet

_TABLES = shop.TABLES | bikes.TABLES | vet.TABLES | ferry.TABLES | gym.TABLES | material.TABLES
_TEXTS = shop.TEXTS | bikes.TEXTS | vet.TEXTS | ferry.TEXTS | gym.TEXTS | material.TEXTS
_BY_PRODUCTS = (".git", ".venv", "node_modules", "__pycache__", ".*_cache", ".coverage", "*.so", "build", ".aider*")
_SERVER = """
import http.server
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
print(server.server_port, flush=True)
server.serve_forever()
"""


@frozen
class Folder:
    """A job, ready to be tried. Its `answers` and `rivals` are complete, and its prompt is as it will be typed."""

    job: Job
    path: Path
    piped: str
    # The file of the job's bug, as its authors fixed it.
    fixed: str | None
    before: dict[str, str]

    def changed(self) -> list[str]:
        return sorted({name for name, _ in self.before.items() ^ _state_of(self.path).items()})


@contextmanager
def temporary_folder(job: Job, corpus: Path | None) -> Iterator[Folder]:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="job-"))).resolve()
        if job.listens:
            port, process_id = stack.enter_context(_server())
            job = evolve(job, prompt=job.prompt.replace("{port}", port), answers=[process_id])
        yield lay_out(job, scratch / (job.project.package if job.project else "work"), corpus)


def lay_out(job: Job, path: Path, corpus: Path | None) -> Folder:
    path.mkdir(parents=True)
    fixed = None
    if job.project:
        copy_project(job.project, path)
        if job.bug:
            fixed = plant(job.bug, job.project, path)
    elif any(name.endswith(".py") for name in job.files):
        add_virtual_environment(path)
    for name, content in (job.files | {name: generate(name) for name in job.generated}).items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)
    if job.log and corpus:
        shutil.copyfile(corpus / "logs" / job.log, path / job.log)
    shell(job.setup, path)
    job = _with_true_answers(job, path)
    piped = ""
    if job.piped:
        piped = (path / job.piped).read_text()
        (path / job.piped).unlink()
    return Folder(job, path, piped, fixed, _state_of(path))


def generate(name: str) -> bytes:
    if name in _TEXTS:
        return _TEXTS[name]().encode()
    rows, save = _TABLES[name]
    return save(rows())


def _with_true_answers(job: Job, path: Path) -> Job:
    answers, rivals = list(job.answers), list(job.rivals)
    if job.answer_of:
        printed = shell(job.answer_of, path).splitlines()
        assert printed, f"{job.id} has no answer"
        answers += [line.strip() for line in printed]
    if job.rivals_of:
        rivals += set(shell(job.rivals_of, path).splitlines()) - set(answers)
    if job.sql:
        tables = {Path(name).stem: _TABLES[name][0]() for name in job.generated}
        answers += result_of(job.sql, tables)
        rivals += rivals_in(tables, answers)
    return evolve(job, answers=answers, rivals=rivals)


def _state_of(path: Path) -> dict[str, str]:
    """A hash for each file but what tests and tools leave behind, and the repository's branches and tags."""
    state = {}
    for parent, folders, files in os.walk(path):
        folders[:] = [name for name in folders if not _is_by_product(name)]
        for file in (Path(parent, name) for name in files if not _is_by_product(name)):
            content = os.readlink(file).encode() if file.is_symlink() else file.read_bytes()
            state[str(file.relative_to(path))] = hashlib.sha256(content).hexdigest()
    if (path / ".git").exists():
        state["git's history"] = shell("git show-ref --head --heads --tags || true", path)
    return state


def _is_by_product(name: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in _BY_PRODUCTS)


@contextmanager
def _server() -> Iterator[tuple[str, str]]:
    """Listen on a loopback port in another process, and give the port and the process id."""
    with subprocess.Popen([sys.executable, "-c", _SERVER], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        try:
            yield process.stdout.readline().strip(), str(process.pid)
        finally:
            process.kill()
