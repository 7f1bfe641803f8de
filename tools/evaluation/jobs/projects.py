"""Real projects: pinned releases, fetched once, made into a git repository, and copied for each job."""

import difflib
import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Literal

from attrs import Factory, frozen

from tools.evaluation.jobs.commands import shell
from wisp.base.errors import WispError
from wisp.base.filesystem import locked

_REQUIREMENTS = Path(__file__).with_name("requirements.txt")
_SITE_PACKAGES = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
_IGNORED = "\n.venv\nnode_modules\n__pycache__\n.pytest_cache\n*.so\n"


@frozen
class Release:
    """One commit of a project's history. `summary` is its subject, and `sha256` that of the archive."""

    version: str
    date: str
    summary: str
    sha256: str


@frozen
class Bug:
    """A real bug: `release`, with `lines` of `file` as they were in the release before it.

    The fault is in `function`. `probe` is a program that passes once it is repaired, on inputs that no test has.
    """

    release: str
    file: str
    lines: tuple[int, int]
    function: str
    probe: str


@frozen
class Project:
    """A package and its successive releases.

    `adapt` is a shell script that makes each release like a checkout whose tests run offline. `source` is the folder
    that Python imports from, `scripts` maps a command to its module, and `needs` names the npm packages of its tests.
    """

    package: str
    registry: Literal["pypi", "npm"]
    author: str
    test: str
    releases: list[Release]
    adapt: str = ""
    source: str = "."
    scripts: dict[str, str] = Factory(dict)
    needs: list[str] = Factory(list)

    @property
    def interpreter(self) -> str:
        return "python" if self.registry == "pypi" else "node"


def cache_folder() -> Path:
    """Where downloads and prepared projects are kept. A sandboxed command can read it, and cannot write it."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wisp-evaluation"


def copy_project(project: Project, folder: Path) -> None:
    shutil.copytree(prepare(project), folder, symlinks=True, dirs_exist_ok=True)


def prepare(project: Project) -> Path:
    """Return the project's repository, which is built if it is missing or its description has changed."""
    folder = cache_folder() / "projects" / project.package
    stamp = folder.with_name(f"{project.package}.stamp")
    folder.parent.mkdir(parents=True, exist_ok=True)
    description = f"{project!r}\n{_REQUIREMENTS.read_text()}"
    with locked(stamp):
        if not stamp.exists() or stamp.read_text() != description:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            _commit_releases(project, folder)
            if project.registry == "npm":
                _link_node_modules(project, folder)
            else:
                _install_editable(project, folder)
            stamp.write_text(description)
    return folder


def plant(bug: Bug, project: Project, folder: Path) -> str:
    """Put a copy of the project at the bug's release, without the fix, and return the file as it was with the fix.

    The fix is taken out of the release's own commit, so that the history does not point at it.
    """
    versions = [release.version for release in project.releases]
    position = versions.index(bug.release)
    shell(f"git reset -q --hard v{bug.release}", folder)
    for version in versions[position:]:
        shell(f"git tag -d v{version}", folder)
    fixed = (folder / bug.file).read_text()
    earlier = shell(f"git show v{versions[position - 1]}:{bug.file}", folder)
    (folder / bug.file).write_text(revert_lines(earlier, fixed, *bug.lines))
    shell("git commit -qa --amend --no-edit && git reflog expire --expire=now --all", folder)
    return fixed


def revert_lines(old: str, new: str, first: int, last: int) -> str:
    """Return `new` without those of its changes from `old` that begin between its lines `first` and `last`."""
    old_lines, new_lines = old.splitlines(keepends=True), new.splitlines(keepends=True)
    matcher = difflib.SequenceMatcher(None, old_lines, new_lines, autojunk=False)
    lines = []
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if first <= new_start + 1 <= last:
            lines += old_lines[old_start:old_end]
        else:
            lines += new_lines[new_start:new_end]
    return "".join(lines)


def add_virtual_environment(folder: Path) -> Path:
    """Give a folder a `.venv` with pytest that still works in a copy of the folder, and return its site-packages.

    It holds only links to the shared packages, so a copy costs nothing.
    """
    environment = folder / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    for script in (environment / "bin").glob("[Aa]ctivate*"):  # These hold the folder's present path.
        script.unlink()
    (environment / _SITE_PACKAGES / "shared.pth").write_text(f"{_shared_python() / _SITE_PACKAGES}\n")
    _add_script(environment, "pytest", "pytest")
    return environment / _SITE_PACKAGES


def _commit_releases(project: Project, folder: Path) -> None:
    shell("git init -q -b main --template=", folder)
    for release in project.releases:
        shell("git rm -rq --ignore-unmatch .", folder)
        _unpack(_archive(project, release), folder)
        shell(f"rm -rf PKG-INFO *.egg-info src/*.egg-info\n{project.adapt}", folder)
        with (folder / ".gitignore").open("a") as ignored:
            ignored.write(_IGNORED)
        details = {"SUBJECT": f"{release.version}: {release.summary}"}
        for role in ("AUTHOR", "COMMITTER"):
            details[f"GIT_{role}_NAME"] = project.author
            details[f"GIT_{role}_DATE"] = f"{release.date}T12:00:00Z"
        # npm gives every file one time, so git would take a changed file of the same size for unchanged.
        commit = 'git read-tree --empty && git add -Af && git commit -qm "$SUBJECT"'
        shell(f"{commit} && git tag v{release.version}", folder, details)
    shell("git gc -q", folder)


def _unpack(archive: Path, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(archive) as packed:
        packed.extractall(scratch, filter="data")
        (top,) = Path(scratch).iterdir()
        shutil.copytree(top, folder, dirs_exist_ok=True)


def _archive(project: Project, release: Release) -> Path:
    """Return a release's archive, which pip or npm fetches unless the cache has it."""
    archive = cache_folder() / "archives" / f"{project.package}-{release.version}.tar.gz"
    if not archive.exists():
        archive.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            if project.registry == "npm":
                shell(f"npm pack --silent --ignore-scripts {project.package}@{release.version}", scratch)
            else:
                # pip runs an sdist's build code even to download it, so pip must check the hash too.
                (scratch / "wanted").write_text(f"{project.package}=={release.version} --hash=sha256:{release.sha256}")
                pip = _shared_python() / "bin" / "pip"
                shell(f"'{pip}' download -q --no-deps --no-binary :all: --no-build-isolation -r wanted", scratch)
            (fetched,) = scratch.glob("*gz")
            shutil.move(fetched, archive)
    if hashlib.sha256(archive.read_bytes()).hexdigest() != release.sha256:
        raise WispError(f"{archive} is not the pinned release, by its hash; delete it to fetch it again")
    return archive


def _shared_python() -> Path:
    """Return the environment with the packages that the Python projects' builds and tests need."""
    environment = cache_folder() / "python"
    installed = environment / "requirements.txt"
    if not installed.exists() or installed.read_text() != _REQUIREMENTS.read_text():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin" / "pip", "install", "-q", "-r", _REQUIREMENTS], check=True)
        shutil.copy(_REQUIREMENTS, installed)
    return environment


def _install_editable(project: Project, folder: Path) -> None:
    site_packages = add_virtual_environment(folder)
    (site_packages / "project.pth").write_text(os.path.relpath(folder / project.source, site_packages) + "\n")
    version = project.releases[-1].version
    metadata = site_packages / f"{project.package.replace('-', '_')}-{version}.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text(f"Metadata-Version: 2.1\nName: {project.package}\nVersion: {version}\n")
    for command, module in project.scripts.items():
        _add_script(folder / ".venv", command, module)


def _add_script(environment: Path, command: str, module: str) -> None:
    script = environment / "bin" / command
    script.write_text(f'#!/bin/sh\nexec "${{0%/*}}/python" -m {module} "$@"\n')
    script.chmod(0o755)


def _link_node_modules(project: Project, folder: Path) -> None:
    shared = cache_folder() / "node" / project.package
    shared.mkdir(parents=True, exist_ok=True)
    shell(f"npm install --silent --ignore-scripts --no-audit --prefix . {' '.join(project.needs)}", shared)
    (folder / "node_modules").symlink_to(shared / "node_modules")
