"""bubblewrap: the command sees a read-only copy of the file system, with the writable roots mounted over it."""

import os
import stat
from pathlib import Path

from attrs import evolve, frozen

from wisp.base.filesystem import is_below, real_path
from wisp.base.resources import RESOURCES
from wisp.shell import access, repository
from wisp.shell.confinement import Confinement, outermost
from wisp.shell.process import Launch
from wisp.shell.sandboxes.landlock import scopes
from wisp.shell.sandboxes.sandbox import Unavailable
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
# bwrap and its init process. The next generation is the command's, since init adopts every process that is orphaned.
_OWN_GENERATIONS = 2
_BLANKS = RESOURCES / "sandbox" / "blanks"


@frozen
class Bubblewrap:
    name = "bubblewrap"
    denials = ("Read-only file system", "Device or resource busy")
    hides_processes = True

    def gaps(self) -> list[str]:
        if scopes():
            return []
        return ["abstract sockets, such as X11's, stay open unless allowNetwork is false"]

    def wrap(self, launch: Launch, confinement: Confinement) -> Launch:
        """Return the launch as a `bwrap` command line, with the filters that mounts cannot replace."""
        search_path = os.get_exec_path()
        program = _find_bwrap(search_path, confinement)
        network = confinement.network
        # A filter would take a setuid bwrap's powers away.
        is_filtered = network == "local" and can_keep_local() and not os.stat(program).st_mode & stat.S_ISUID

        argv = [program, *_ISOLATION]
        if os.geteuid() == 0:
            argv += _ROOT_POWERS
        if network != "all" and not is_filtered:
            argv.append("--unshare-net")
        argv += [*_SYSTEM, *_mounts(search_path, confinement)]
        argv += ["--chdir", str(launch.directory), "--", *_REPORT_JOBS, *launch.argv]

        # Mounts cannot hide abstract sockets. Landlock can, and with no file rules it does not hinder mounting.
        landlock_scopes = scopes()
        ruleset: Ruleset | None = (0, landlock_scopes, []) if landlock_scopes else None
        return evolve(
            launch,
            argv=tuple(argv),
            wrappers=_OWN_GENERATIONS,
            ruleset=ruleset,
            seccomp=socket_filter("local") if is_filtered else b"",
            local_sockets=is_filtered,
            reports_jobs=True,
            reviewed=tuple(map(str, confinement.reviewed())),
            unwanted=_redirections(confinement),
        )


def _find_bwrap(search_path: list[str], confinement: Confinement) -> str:
    """Find bwrap on the search path, but never one that a command could have put there."""
    for folder in search_path:
        found = os.path.join(folder, "bwrap")
        if os.access(found, os.X_OK):
            program = real_path(found, Path())
            if program.is_file() and not confinement.in_roots(program):
                return str(program)
    raise Unavailable("bwrap is not installed")


def _redirections(confinement: Confinement) -> tuple[str, ...]:
    """List the `commondir` files that a command could create, to send git to another folder's config and hooks.

    Only a linked worktree should have one, but git obeys any, and nothing can be mounted over a file that is missing.
    """
    folders = [folder for git in confinement.git_folders for folder in repository.folders(git)]
    return tuple(f"{git}/commondir" for git in folders if git.parent.name != "worktrees" and confinement.in_roots(git))


def _mounts(search_path: list[str], confinement: Confinement) -> list[str]:
    """Return bwrap's arguments that make the roots writable, keep the guarded paths read-only and hide the rest."""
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
    for path in (*roots, *pinned):
        mounts[path] = ("--bind", str(path))
    for path in (*guarded, *programs):
        mounts[path] = ("--ro-bind-try", str(path))
    for path in hidden:
        mounts[path] = ("--tmpfs",) if path.is_dir() else ("--ro-bind", _stand_in(path))

    arguments: list[str] = []
    for path in sorted(mounts):  # Each mount must come after those that it lies within.
        arguments += [*mounts[path], str(path)]
    for path in stores:
        if mounts.get(path) == ("--tmpfs",):  # A write to a hidden folder would otherwise seem to work, and be lost.
            arguments += ["--remount-ro", str(path)]
    return arguments


def _stand_in(path: Path) -> str:
    """Choose a blank file to mount over a hidden one.

    Build tools stop at a settings file that they cannot open or parse, but they can do without what it held.
    """
    if not path.is_file():
        return os.devnull
    suffix = path.suffix if path.suffix in (".json", ".xml") else ""
    return os.path.realpath(_BLANKS / f"blank{suffix}")
