"""A small process that stands between wisp and one command, and leaves none of the command's processes behind.

It is a process of its own so that it still cleans up after wisp is killed, and so that a sandbox is entered in a
child that has no other threads. Its standard input is a socket. Over it come the order and then, perhaps, `STOP` or
`KILL`; the end of input, which is wisp's death, counts as `STOP`. Back goes how the command ended.

Every command waits for this module to load, so it imports little, and nothing from outside the standard library.
"""

import marshal
import os
import select
import signal
import sys
import time

from wisp.shell import local_sockets as sockets
from wisp.shell import syscalls

STOP, KILL = b"s", b"k"
LENGTH_BYTES = 4
JOBS = 9  # The descriptor of `Launch.reports_jobs`.
GRACE_SECONDS = 2.0

_LEFTOVER_GRACE_SECONDS = 0.2
_POLL_SECONDS = 0.002
_CANNOT_EXECUTE = 126
_WISP = 0
_LINUX = sys.platform == "linux"

# Landlock's rights to take away, its scopes, and the paths beneath which rights are granted again.
Ruleset = tuple[int, int, list[tuple[str, int]]]


def main() -> None:
    """Read one order from wisp, run its command to the end, tidy up after it, and report."""
    try:
        length = int.from_bytes(_read(LENGTH_BYTES))
        order = marshal.loads(_read(length))
        unwanted = _hold_folders(order.pop("unwanted"))
        reviewed = {path: _content_of(path) for path in order.pop("reviewed")}
        report = _supervise(**order)
        for path, folder in unwanted.items():
            _set_aside(path, folder)
        for path, before in reviewed.items():
            _review(path, before)
        os.write(_WISP, b"%d %d" % report)
    except (EOFError, ConnectionError):
        os._exit(1)  # wisp has gone.
    os._exit(0)


def _read(size: int) -> bytes:
    data = b""
    while len(data) < size:
        more = os.read(_WISP, size - len(data))
        if not more:
            raise EOFError
        data += more
    return data


def _supervise(
    argv: list[str],
    directory: str,
    environment: dict[str, str],
    wrappers: int,
    ruleset: Ruleset | None,
    seccomp: bytes,
    local_sockets: bool,
    reports_jobs: bool,
) -> tuple[int, bool]:
    """Run the command to its end. Returns its exit status, and whether it left background jobs, which are stopped."""
    if _LINUX:
        syscalls.adopt_orphans()
    jobs, jobs_report = os.pipe()
    if local_sockets:
        ours, theirs = sockets.channel()
    child = os.fork()
    if child == 0:
        try:
            _isolate(directory, ruleset)
            if seccomp:
                listener = syscalls.enter_seccomp(seccomp, local_sockets)
                if listener:
                    sockets.hand_over(theirs, listener)
            if reports_jobs:
                os.set_inheritable(os.dup2(jobs_report, JOBS), True)
            os.execve(argv[0], argv, environment)
        except Exception as error:
            os.write(2, f"wisp could not start the command: {error}\n".encode(errors="replace"))
        finally:
            os._exit(_CANNOT_EXECUTE)

    listeners = []
    if local_sockets:
        theirs.close()
        listeners = sockets.take_over(ours)
    status = _wait(child, listeners)
    if status is None:
        return -_stop_all(child, wrappers, GRACE_SECONDS), False

    # On Linux every orphan is adopted, so with no child left there is no need to go through the process table.
    may_have_leftovers = _reap_children() or not _LINUX
    has_leftovers = may_have_leftovers and bool(_living(child, 0))
    if has_leftovers:
        _stop_all(child, 0, _LEFTOVER_GRACE_SECONDS)
    if reports_jobs:
        return status, _is_readable(jobs)
    return status, has_leftovers


def _content_of(path: str) -> bytes | None:
    if not os.path.lexists(path):
        return None
    from wisp.shell.git_review import content_of  # Few commands need it, and it is slow to load.

    return content_of(path)


def _review(path: str, before: bytes | None) -> None:
    if before is None and not os.path.lexists(path):
        return
    from wisp.shell.git_review import review  # Few commands need it, and it is slow to load.

    try:
        if aside := review(path, before):
            os.write(2, os.fsencode(f"wisp: git could run what was put in {path}, so it is moved to {aside}\n"))
    except OSError:
        pass  # Its folder has gone, or there is nobody left to tell.


def _hold_folders(paths: list[str]) -> dict[str, int]:
    """Open the folder of each path now, since the command could put a link to somewhere else in its place."""
    folders = {}
    for path in paths:
        try:
            folders[path] = os.open(os.path.dirname(path), os.O_DIRECTORY | os.O_NOFOLLOW)
        except OSError:
            continue
    return folders


def _set_aside(path: str, folder: int) -> None:
    name = os.path.basename(path)
    aside = f"{name}.refused-{os.urandom(4).hex()}"
    try:
        try:
            os.rename(name, aside, src_dir_fd=folder, dst_dir_fd=folder)
        except PermissionError:  # The command may have shut the folder behind it.
            os.chmod(folder, os.stat(folder).st_mode | 0o700)
            os.rename(name, aside, src_dir_fd=folder, dst_dir_fd=folder)
        os.write(2, os.fsencode(f"wisp: {path} would redirect git's config and hooks, so it is renamed {aside}\n"))
    except OSError:
        pass  # There is none, or nobody left to tell.


def _isolate(directory: str, ruleset: Ruleset | None) -> None:
    """Give the forked child a session of its own, no input, the usual signals and its Landlock rules."""
    os.setsid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), _WISP)
    os.chdir(directory)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    if _LINUX:
        syscalls.signal_at_parent_death(signal.SIGKILL)
    if ruleset:
        syscalls.enter_landlock(*ruleset)


def _wait(child: int, listeners: list[int]) -> int | None:
    """Wait for the command's exit status, and serve its socket calls. Returns None as soon as it is to be stopped."""
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == child:
            return os.waitstatus_to_exitcode(status)
        if ended:
            continue  # That was an adopted orphan.
        ready, _, _ = select.select([_WISP, signals, *listeners], [], [])
        if _WISP in ready:
            return None
        if signals in ready and set(os.read(signals, 256)) != {signal.SIGCHLD}:
            return None
        for listener in listeners.copy():
            if listener in ready and not sockets.serve(listener):
                listeners.remove(listener)


def _stop_all(child: int, wrappers: int, grace: float) -> int:
    """Ask every process to stop, and kill those that do not. Returns the signal that it took."""
    deadline = time.monotonic() + grace
    if wrappers:
        # The wrapper would take everything down the moment the shell died, and so cut the others' grace short.
        _send(signal.SIGSTOP, [child])
    remaining = _living(child, wrappers)
    _send(signal.SIGTERM, remaining)
    _send(signal.SIGCONT, remaining)
    while remaining and time.monotonic() < deadline and not _told_to_kill():
        time.sleep(_POLL_SECONDS)
        remaining = _living(child, wrappers)
    while _send(signal.SIGKILL, _living(child, 0)):
        time.sleep(_POLL_SECONDS)
    _reap_children()
    return signal.SIGKILL if remaining else signal.SIGTERM


def _is_readable(descriptor: int) -> bool:
    ready, _, _ = select.select([descriptor], [], [], 0)
    return bool(ready)


def _told_to_kill() -> bool:
    try:
        return _is_readable(_WISP) and KILL in os.read(_WISP, 16)
    except ConnectionError:
        return False


def _send(number: int, processes: list[int]) -> int:
    """Send a signal, and return how many it reached. A process may have just ended, or become another user's."""
    reached = 0
    for pid in processes:
        try:
            os.kill(pid, number)
        except OSError:
            continue
        reached += 1
    return reached


def _reap_children() -> bool:
    """Collect the children that have ended, and return whether any is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _living(group: int, wrappers: int) -> list[int]:
    """List this process's descendants, except for the first `wrappers` generations."""
    children: dict[int, list[int]] = {}
    for pid, parent, its_group in _process_table():
        if parent == 1 and its_group == group:
            # Where orphans cannot be adopted, their process group is the only trace of where they came from.
            parent = os.getpid()
        children.setdefault(parent, []).append(pid)
    found: list[int] = []
    generation = [os.getpid()]
    depth = 0
    while generation:
        generation = [pid for parent in generation for pid in children.pop(parent, [])]
        depth += 1
        if depth > wrappers:
            found += generation
    return found


def _process_table() -> list[tuple[int, int, int]]:
    """List the id, parent and group of every process that has not ended."""
    return _process_table_from_proc() if _LINUX else _process_table_from_ps()


def _process_table_from_ps() -> list[tuple[int, int, int]]:
    # The first line is the id of `ps` itself, which must not count as one of the command's processes.
    with os.popen("echo $$; exec /bin/ps -axo pid=,ppid=,pgid=,state=") as listing:
        (itself,), *rows = (line.split() for line in listing)
    table = []
    for pid, parent, group, state, *_ in rows:
        if pid != itself and not state.startswith("Z"):
            table.append((int(pid), int(parent), int(group)))
    return table


def _process_table_from_proc() -> list[tuple[int, int, int]]:
    table = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb", buffering=0) as file:
                state, parent, group, *rest = file.read(4096).rpartition(b")")[2].split()
        except (OSError, ValueError):
            continue
        threads = int(rest[14])
        if state != b"Z" or threads > 1:  # A process shows as a zombie once its first thread has ended.
            table.append((int(name), int(parent), int(group)))
    return table
