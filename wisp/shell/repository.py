"""Finds a checkout's git folders, and the hooks and config in them.

It reads git's files and never runs git, which would obey the very config that is at stake.
"""

import os
import re
from pathlib import Path

from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular, real_path
from wisp.base.text import decode

# What makes git run a program, or look somewhere else for what to run.
CONTROLS = ("hooks", "config", "config.worktree", "commondir")


def shared_folder(checkout: Path) -> Path | None:
    """Find the git folder of a linked worktree or a submodule, which lies outside `checkout`.

    The `.git` file that names it is not believed alone, since a command may have written it. The folder must point
    back.
    """
    pointer = _text(checkout / ".git")
    if not pointer.startswith("gitdir: "):
        return None
    folder = real_path(pointer.removeprefix("gitdir: "), checkout)
    if folder.parent.name == "worktrees" and real_path(_text(folder / "gitdir"), folder) == checkout / ".git":
        main_folder = folder.parents[1]
        return main_folder if _text(main_folder / "HEAD") else None
    worktree = re.search(r"^\s*worktree = (.+)$", _text(folder / "config"), re.MULTILINE)
    if worktree and real_path(worktree[1], folder) == checkout:
        return folder
    return None


def controls(git: Path) -> list[Path]:
    """List the real paths of the hooks and config in `folders(git)`, whether or not they exist."""
    found = folders(git)
    if not found:
        # A `.git` that is a file says where the git folder is, so it is itself a control.
        return [real_path(git, git)] if git.exists() else []
    named = [folder / name for folder in found for name in CONTROLS]
    return [real_path(path, git) if os.path.islink(path) else path for path in named]


def folders(git: Path) -> list[Path]:
    """List the real paths of the git folder `git`, and of those of its worktrees and submodules."""
    if not git.is_dir():
        return []
    inner = [*_subfolders(git / "worktrees"), *_submodules(git / "modules")]
    return [real_path(git, git), *(folder for each in inner for folder in folders(each))]


def worktrees(git: Path) -> list[Path]:
    """List the folders in which the linked worktrees of `git` are checked out."""
    return [real_path(_text(folder / "gitdir"), folder).parent for folder in _subfolders(git / "worktrees")]


def _submodules(folder: Path) -> list[Path]:
    if (folder / "HEAD").exists():
        return [folder]
    return [found for each in _subfolders(folder) for found in _submodules(each)]


def _subfolders(folder: Path) -> list[Path]:
    try:
        return [Path(entry) for entry in os.scandir(folder) if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []


def _text(path: Path) -> str:
    try:
        with open_regular(path) as file:
            return decode(file.read(65_536)).replace("\0", "").strip()
    except (OSError, WispError):
        return ""
