"""Where commands and edits may write, and what else a command may reach. Every sandbox enforces this.

The *roots* are the writable folders. A repository's *controls* are its hooks and config, which stay read-only even in a
root, because git runs what they name.
"""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from attrs import frozen

from wisp.base.errors import WispError
from wisp.base.filesystem import is_below, private_folder, real_path
from wisp.config.home import Home
from wisp.config.settings import SandboxSettings
from wisp.shell import repository

SETTINGS = "commandPolicy.sandbox"

_DARWIN_USER_TEMP_DIR = 65537


@frozen
class Access:
    """What one command was approved for. `git_controls` are the names of those that it may change, under review.

    `unreadable` are the private files that it would have come across with no approval, and that are hidden from it.
    """

    network: bool = False
    credentials: tuple[Path, ...] | Literal["all"] = ()
    git_controls: tuple[str, ...] = ()
    unreadable: tuple[Path, ...] = ()


@frozen
class Confinement:
    """The limits on one process's commands and edits. All its paths are real paths, with links resolved."""

    settings: SandboxSettings
    home: Home
    project: Path
    roots: tuple[Path, ...]
    git_folders: tuple[Path, ...]
    cache: Path
    temporary: Path
    notes: tuple[str, ...]
    access: Access = Access()

    @property
    def network(self) -> Literal["all", "local", "none"]:
        if not self.settings.allow_network:
            return "none"
        if self.access.network or self.settings.network_when_safe:
            return "all"
        return "local"

    def refusal_to_write(self, real_path: Path) -> str | None:
        """Say why `real_path` may not be changed, in a sentence that names it. This looks at the disk."""
        if reason := self.why_read_only(real_path):
            return f"{real_path} {reason}"
        return None

    def why_read_only(self, path: Path) -> str | None:
        """Say why `path` may not be changed, in a clause with no subject, or return None if it may."""
        if _within(path, [self.home.root]):
            return "is in wisp's own home, which is never writable"
        if _within(path, [*self.repository_controls(), *_controls_above(path)]):
            return "is part of a repository's hooks or config, which are read-only because git runs what they name"
        if self.settings.enabled and not self.in_roots(path):
            return f"is outside the writable folders; add its folder to {SETTINGS}.writablePaths in config.json"
        return None

    def in_roots(self, path: Path) -> bool:
        return any(is_below(path, root) for root in self.roots) or path in self.roots

    def repository_controls(self) -> list[Path]:
        return [path for git in self.git_folders for path in repository.controls(git)]

    def guarded(self) -> list[Path]:
        """List the paths that are read-only although they lie in a root."""
        controls = set(self.repository_controls()).difference(self._opened_controls())
        return outermost(filter(self.in_roots, (self.home.root, *controls)))

    def reviewed(self) -> list[Path]:
        """List the controls to review after a command: those opened for it, and those that it could create."""
        missing = [path for path in self._plain_controls(("config.worktree",)) if not path.exists()]
        return list(filter(self.in_roots, {*self._opened_controls(), *missing}))

    def _opened_controls(self) -> list[Path]:
        return self._plain_controls(self.access.git_controls)

    def _plain_controls(self, names: Iterable[str]) -> list[Path]:
        """List the controls of these names in every git folder, except for those that are links."""
        paths = []
        for name in names:
            paths += [folder / name for git in self.git_folders for folder in repository.folders(git)]
        return [path for path in paths if not path.is_symlink()]

    def pinned(self, protected: Sequence[Path]) -> list[Path]:
        """List the folders that must not be renamed, since that would move a `protected` path out of protection."""
        movable = outermost(filter(self.in_roots, protected))
        return sorted({parent for path in movable for parent in path.parents if self.in_roots(parent)})

    def prepare(self) -> list[Path]:
        """Create the folders that a sandbox can only grant or guard if they exist, and return the usable roots."""
        try:
            private_folder(self.home.engine)
        except OSError as error:  # Not the sandbox's fault, so not to be met by turning it off.
            raise WispError(
                f"commands cannot be confined, since {self.home.root} cannot be written ({error.strerror}); "
                "mend it, or set WISP_HOME to another folder"
            ) from None
        with suppress(OSError):
            private_folder(self.cache)
        for folder in (*self.roots, *(git / "hooks" for git in self.git_folders)):
            if os.access(os.path.dirname(folder), os.W_OK) and not os.access(folder, os.F_OK) and _is_real(folder):
                with suppress(OSError):
                    folder.mkdir()
        # A root that has become a link since the start would lead somewhere that nobody agreed to.
        return outermost(root for root in self.roots if os.access(root, os.F_OK) and _is_real(root))


def confine(settings: SandboxSettings, home: Home, launch_directory: Path) -> Confinement:
    """Work out the confinement of a process that was started in `launch_directory`. This creates nothing."""

    def real(path: str | Path) -> Path:
        return real_path(path, launch_directory)

    launch = real(launch_directory)
    user_home = real("~")
    wisp_home = real(home.root)
    usual_temporary = real(_usual_temporary_folder())
    temporary = real(os.environ.get("TMPDIR") or usual_temporary)
    if user_home.is_relative_to(temporary):
        temporary = real("/tmp")
    # The last name is not resolved, so that a link which a command puts there is not followed.
    cache = real(_user_cache_folder()) / "wisp-commands"
    shared = repository.shared_folder(launch)
    shared_git_folders = [shared] if shared else []

    roots = [temporary, real("/tmp"), usual_temporary, cache, *map(real, settings.writable_paths)]
    notes = []
    if launch.is_relative_to(wisp_home):
        notes.append(f"{launch} is in wisp's own home, so commands and edits cannot write here.")
    elif not user_home.is_relative_to(launch):
        roots = [launch, *shared_git_folders, *roots]
    elif not any(launch.is_relative_to(root) for root in roots):
        what = "is your home folder" if launch == user_home else "holds your home folder"
        notes.append(f"{launch} {what}, so commands and edits cannot write here. Start wisp in a project's folder.")
    return Confinement(
        settings,
        Home(wisp_home),
        launch,
        roots=tuple(root for root in dict.fromkeys(roots) if not root.is_relative_to(wisp_home)),
        git_folders=(launch / ".git", *shared_git_folders),
        cache=cache,
        temporary=temporary,
        notes=tuple(notes) if settings.enabled else (),
    )


def _usual_temporary_folder() -> str:
    if sys.platform == "darwin":
        # Apple's tools, such as xcrun, write in this folder whatever TMPDIR says.
        return os.confstr(_DARWIN_USER_TEMP_DIR) or "/tmp"
    return "/tmp"


def _user_cache_folder() -> str:
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return os.environ.get("XDG_CACHE_HOME") or usual


def outermost(paths: Iterable[Path]) -> list[Path]:
    """Keep those of `paths` that lie within no other."""
    kept: list[Path] = []
    for path in sorted(set(paths)):  # What lies within a folder comes straight after it.
        if not (kept and is_below(path, kept[-1])):
            kept.append(path)
    return kept


def _is_real(path: Path) -> bool:
    return os.path.realpath(path) == str(path)


def _within(path: Path, places: Iterable[Path]) -> bool:
    """Say whether `path` is in one of `places`. Case is ignored, since to many file systems `.GIT` is `.git`."""
    folded = Path(str(path).casefold())
    return any(folded.is_relative_to(str(place).casefold()) for place in places)


def _controls_above(path: Path) -> list[Path]:
    """List the controls of each git folder that holds `path`, even of one that does not exist yet."""
    if path.name.casefold() == ".git":
        return [path]
    return [git / name for git in path.parents if git.name.casefold() == ".git" for name in repository.CONTROLS]
