"""bubblewrap: the command sees a read-only copy of the file system, with the writable roots mounted over it."""

import os
import stat
from pathlib import Path

from attrs import evolve, frozen

from wisp.base.files import is_below, real_path
from wisp.base.resources import RESOURCES
from wisp.shell import access, repository
from wisp.shell.confinement import Confinement, outermost
from wisp.shell.process import Launch
from wisp.shell.sandboxes.landlock import scopes
from wisp.shell.sandboxes.launching import Unavailable
from wisp.shell.sandboxes.sockets import can_keep_local, powerful_sockets, socket_filter
from wisp.shell.warden import JOBS, Ruleset

_ISOLATION = ("--die-with-parent", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL")
_SYSTEM = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
# root keeps its way with files that others own. None of these lifts a read-only mount.
_ROOT_POWERS = ("--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER", "--cap-add", "CAP_CHOWN")
# What a command leaves running dies with the namespace, unseen by the warden. Signal 0 only asks who is there.
_REPORT_JOBS = (
    "/bin/sh",
    "-c",
    f'exec 8>&2 2>/dev/null; (exec "$@" 2>&8 8>&- {JOBS}>&-); code=$?; kill -s 0 -- -1 && echo >&{JOBS}; exit $code',
    "sh",
)
_BLANKS = RESOURCES / "sandbox" / "blanks"


@frozen
class Bubblewrap:
    name = "bubblewrap"
    denials = ("Read-only file system", "Device or resource busy")
    hides_processes = True

    def gaps(self) -> list[str]:
        return [] if scopes() else ["abstract sockets, such as X11's, stay open unless allowNetwork is false"]

    def wrap(self, launch: Launch, confinement: Confinement) -> Launch:
        search_path = os.get_exec_path()
        program, network = _program(search_path, confinement), confinement.network
        # A filter would take a setuid bwrap's powers away.
        is_filtered = network == "local" and can_keep_local() and not os.stat(program).st_mode & stat.S_ISUID
        argv = (
            program,
            *_ISOLATION,
            *(_ROOT_POWERS if os.geteuid() == 0 else ()),
            *(() if network == "all" or is_filtered else ("--unshare-net",)),
            *_SYSTEM,
            *_mounts(search_path, confinement),
            *("--chdir", str(launch.directory), "--"),
            *_REPORT_JOBS,
            *launch.argv,
        )
        # Mounts cannot hide abstract sockets. Landlock can, and with no file rules it does not hinder mounting.
        ruleset: Ruleset | None = (0, scoped, []) if (scoped := scopes()) else None
        return evolve(
            launch,
            argv=argv,
            wrappers=2,
            ruleset=ruleset,
            seccomp=socket_filter("local") if is_filtered else b"",
            local_sockets=is_filtered,
            reports_jobs=True,
            reviewed=tuple(map(str, confinement.reviewed())),
            unwanted=_redirections(confinement),
        )


def _program(search_path: list[str], confinement: Confinement) -> str:
    """bwrap, but never one that a command could have put on the path."""
    for folder in search_path:
        if os.access(found := os.path.join(folder, "bwrap"), os.X_OK):
            program = real_path(found, Path())
            if program.is_file() and not confinement.in_roots(program):
                return str(program)
    raise Unavailable("bwrap is not installed")


def _redirections(confinement: Confinement) -> tuple[str, ...]:
    """Only a linked worktree has a `commondir`. Nothing can be mounted over one that is missing, and git obeys any."""
    folders = [folder for git in confinement.git_folders for folder in repository.folders(git)]
    return tuple(f"{git}/commondir" for git in folders if git.parent.name != "worktrees" and confinement.in_roots(git))


def _mounts(search_path: list[str], confinement: Confinement) -> list[str]:
    roots = confinement.prepare()
    stores = access.hidden(confinement)
    hidden = outermost([*powerful_sockets(confinement), *stores])

    def is_hidden(path: Path) -> bool:
        return any(is_below(path, place) and not any(is_below(root, place) for root in roots) for place in hidden)

    guarded = [path for path in confinement.guarded() if path.exists() and not is_hidden(path)]
    pinned = confinement.pinned([*guarded, *hidden])  # A mount point cannot be renamed.
    # Version managers keep folders of the path beside the session's sockets.
    programs = [Path(folder) for folder in search_path if any(is_below(folder, place) for place in hidden)]

    mounts: dict[Path, tuple[str, ...]] = {}
    mounts |= {path: ("--bind", str(path)) for path in (*roots, *pinned)}
    mounts |= {path: ("--ro-bind-try", str(path)) for path in (*guarded, *programs)}
    mounts |= {path: ("--tmpfs",) if path.is_dir() else ("--ro-bind", _stand_in(path)) for path in hidden}
    # Sorted, so that each mount comes after those that it lies within.
    words = [word for path in sorted(mounts) for word in (*mounts[path], str(path))]
    # Else a write to a hidden folder would seem to work, and be lost.
    return words + [word for path in stores if mounts.get(path) == ("--tmpfs",) for word in ("--remount-ro", str(path))]


def _stand_in(path: Path) -> str:
    """Build tools stop at a settings file that they cannot open or parse, but do without what it held."""
    blank = _BLANKS / f"blank{path.suffix if path.suffix in ('.json', '.xml') else ''}"
    return os.path.realpath(blank) if path.is_file() else os.devnull
