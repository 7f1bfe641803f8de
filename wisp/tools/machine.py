"""The reports of `system_info`, on processes, ports, storage and hardware. Every function here blocks."""

import os
import platform
import socket
import stat
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import TypeVar

import psutil
import trio
from attrs import frozen

from wisp.base.errors import WispError
from wisp.base.text import counted, human_size, one_line, shorten
from wisp.journal.results import TableResult
from wisp.privacy.redaction import mask_secrets

MOST_ROWS = 15
_WIDEST_CELL = 60

T = TypeVar("T")

_SAMPLE_SECONDS = 0.5
_LONGEST_COMMAND_LINE = 500

_WALK_SECONDS = 25
_BLOCK_BYTES = 512


def table_of(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> TableResult:
    """Make a table of the first rows, with each cell cut to one short line."""
    cells = tuple(tuple(shorten(one_line(str(cell)), _WIDEST_CELL) for cell in row) for row in rows[:MOST_ROWS])
    return TableResult(tuple(headings), cells, len(rows) - len(cells))


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Write the first rows as aligned text, with a count of the rest."""
    return table_of(headings, rows).for_model()


@frozen
class _Usage:
    pid: int
    name: str
    cpu_percent: float
    resident_bytes: int


@frozen
class _Socket:
    port: int
    command: str
    pid: int | str
    protocol: str
    address: str
    state: str


def busiest() -> str:
    """Report the user's processes that use the most CPU."""
    usages = sorted(
        _sample(_own_processes()), key=lambda usage: (usage.cpu_percent, usage.resident_bytes), reverse=True
    )
    return f"Your processes by CPU use, where 100% is one of {psutil.cpu_count()} cores:\n{_usage_table(usages)}"


def memory() -> str:
    """Report the machine's memory, and the user's largest processes."""
    whole, swap = psutil.virtual_memory(), psutil.swap_memory()
    sizes = sorted(
        _read_each(_own_processes(), lambda process: (process.memory_info().rss, process.name(), process.pid)),
        reverse=True,
    )
    return (
        f"Memory: {human_size(whole.total)} installed, {human_size(whole.available)} free "
        f"({whole.available / whole.total:.0%}); swap in use: {human_size(swap.used)}\nYour largest processes:\n"
    ) + table(("COMMAND", "PID", "MEMORY"), [(name, pid, human_size(size)) for size, name, pid in sizes])


def matching(wanted: str) -> str:
    """Report the user's processes that have this pid or part of a name. A single one is given in detail."""
    if not wanted:
        raise WispError("the topic process needs a name or a pid in the argument process")
    found = [process for process in _own_processes() if _matches(process, wanted)]
    usages = _sample(found)
    if not usages:
        return f"None of your processes matches {one_line(wanted)}. Other users' processes are not searched."
    lines = [_usage_table(usages)]
    if len(found) == 1:
        lines += _read_each(found, _details)
    return "\n".join(lines)


def _matches(process: psutil.Process, wanted: str) -> bool:
    if wanted.isdecimal():
        return process.pid == int(wanted)
    try:
        # A script runs under its interpreter's name, so its own is among the first arguments.
        names = [process.name(), *map(os.path.basename, process.cmdline()[:2])]
    except psutil.Error:
        return False
    return any(wanted.casefold() in name.casefold() for name in names)


def ports(port: int | None) -> TableResult | str:
    """Report every socket on `port`, or with no port, every socket that is listening."""
    owned = [each for sockets in _read_each(_own_processes(), _sockets_of) for each in sockets]
    every = [*owned, *_unowned(owned)]
    if port:
        found, sought = [each for each in every if each.port == port], f"using port {port}"
    else:
        found, sought = [each for each in every if each.state == "LISTEN"], "listening on a TCP port"
    if not found:
        whose = "None of your processes is" if psutil.MACOS else "Nothing is"
        return f"{whose} {sought}."
    found.sort(key=lambda each: (each.state != "LISTEN", each.port))
    rows = [(each.command, each.pid, each.protocol, each.address, each.state) for each in found]
    return table_of(("COMMAND", "PID", "PROTOCOL", "ADDRESS", "STATE"), list(dict.fromkeys(rows)))


def _read_each(processes: Iterable[psutil.Process], read: Callable[[psutil.Process], T]) -> list[T]:
    """Apply `read` to each process, and skip any that has ended or may not be read."""
    results = []
    for process in processes:
        with suppress(psutil.Error):
            results.append(read(process))
    return results


def _own_processes() -> list[psutil.Process]:
    # Not `process_iter`, whose shared objects would mix up the CPU samples of two calls at once.
    own = []
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.uids().real == os.getuid() and process.memory_info().rss:  # Kernel threads have no memory.
                own.append(process)
    return own


def _sample(processes: list[psutil.Process]) -> list[_Usage]:
    """Measure each process over half a second. psutil gives CPU use since its previous call."""
    if _read_each(processes, psutil.Process.cpu_percent):
        time.sleep(_SAMPLE_SECONDS)
    return _read_each(processes, lambda each: _Usage(each.pid, each.name(), each.cpu_percent(), each.memory_info().rss))


def _usage_table(usages: list[_Usage]) -> str:
    rows = [(each.name, each.pid, f"{each.cpu_percent:.0f}%", human_size(each.resident_bytes)) for each in usages]
    return table(("COMMAND", "PID", "CPU", "MEMORY"), rows)


def _details(process: psutil.Process) -> str:
    line = shorten(one_line(mask_secrets(" ".join(process.cmdline()).strip())), _LONGEST_COMMAND_LINE)
    listening = [
        each.address for sockets in _read_each([process], _sockets_of) for each in sockets if each.state == "LISTEN"
    ]
    return (
        f"command line: {line}\n"
        f"started: {datetime.fromtimestamp(process.create_time()):%Y-%m-%d %H:%M:%S}, by pid {process.ppid()}\n"
        f"listening on: {', '.join(listening) or 'no port that can be seen'}"
    )


def _sockets_of(process: psutil.Process) -> list[_Socket]:
    return [
        _socket(process.name(), process.pid, each.type, each.laddr, each.status)
        for each in process.net_connections()
        if each.laddr
    ]


def _unowned(owned: list[_Socket]) -> list[_Socket]:
    """List other users' listening sockets, so that a port in use is not reported as free."""
    known = {each.address for each in owned}
    with suppress(psutil.AccessDenied):  # macOS tells only root.
        listening = [each for each in psutil.net_connections("tcp") if each.status == psutil.CONN_LISTEN]
        sockets = [_socket("(unknown)", "-", each.type, each.laddr, each.status) for each in listening if each.laddr]
        return [each for each in sockets if each.address not in known]
    return []


def _socket(command: str, pid: int | str, kind: int, local: tuple[str, int], status: str) -> _Socket:
    host, port = local
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    if kind == socket.SOCK_STREAM:
        return _Socket(port, command, pid, "TCP", address, status)
    return _Socket(port, command, pid, "UDP", address, "-")


def free_space() -> str:
    """Report the size and the free space of each writable volume."""
    # A container's root is on no device, and a read-only image is always full.
    volumes = {each.device: each for each in reversed(psutil.disk_partitions()) if "ro" not in each.opts.split(",")}
    rows = []
    for folder in sorted({"/", *(each.mountpoint for each in volumes.values() if os.path.isdir(each.mountpoint))}):
        with suppress(OSError):
            usage = psutil.disk_usage(folder)
            rows.append((folder, human_size(usage.total), human_size(usage.free), f"{usage.percent:.0f}%"))
    return table(("VOLUME", "SIZE", "FREE", "USED"), rows)


def folder_sizes(folder: Path) -> str:
    """Report the disk space of each item in a folder.

    It counts as `du -x` does: links are not followed, and a file with two names counts once.
    """
    if not folder.is_dir():
        raise WispError(f"{folder} is not a folder")
    deadline, volume = time.monotonic() + _WALK_SECONDS, folder.stat().st_dev
    sizes = Counter[str]()
    linked: set[int] = set()
    unreadable = 0
    # Breadth first, so that if time runs out every item has had its share.
    waiting: deque[tuple[str, str | None]] = deque([(str(folder), None)])
    while waiting and time.monotonic() < deadline:
        trio.from_thread.check_cancelled()
        path, item = waiting.popleft()
        try:
            entries = _entries(path)
        except OSError:
            unreadable += 1
            continue
        for entry, status in entries:
            is_folder = stat.S_ISDIR(status.st_mode)
            if is_folder and status.st_dev != volume:
                continue
            if not is_folder and status.st_ino in linked:
                continue
            own_name = f"{entry.name}/" if is_folder else entry.name
            its_item = item or own_name
            sizes[its_item] += status.st_blocks * _BLOCK_BYTES
            if is_folder:
                waiting.append((entry.path, its_item))
            elif status.st_nlink > 1:
                linked.add(status.st_ino)

    return _size_report(folder, sizes, unreadable, timed_out=bool(waiting))


def _size_report(folder: Path, sizes: Counter[str], unreadable: int, *, timed_out: bool) -> str:
    total = human_size(sizes.total())
    if timed_out or unreadable:
        total = f"at least {total}"
    lines = [f"{one_line(str(folder))}: {total}"]
    if sizes:
        lines.append(table(("SIZE", "ITEM"), [(human_size(size), name) for name, size in sizes.most_common()]))
    if unreadable:
        lines.append(f"[{counted(unreadable, 'folder')} could not be read]")
    if timed_out:
        lines.append(f"[stopped counting after {_WALK_SECONDS} seconds; ask about a smaller folder]")
    return "\n".join(lines)


def _entries(folder: str) -> list[tuple[os.DirEntry[str], os.stat_result]]:
    entries = []
    with os.scandir(folder) as listing:
        for entry in listing:
            with suppress(FileNotFoundError):
                entries.append((entry, entry.stat(follow_symlinks=False)))
    return entries


def operating_system() -> str:
    if psutil.MACOS:
        return f"macOS {platform.mac_ver()[0]}"
    kernel = f"{platform.system()} {platform.release()}"
    with suppress(OSError):
        return f"{platform.freedesktop_os_release()['PRETTY_NAME']} ({kernel})"
    return kernel


def system() -> str:
    """Report the operating system, processor, memory, uptime and load."""
    return "\n".join(
        [
            f"OS: {operating_system()}",
            f"host name: {socket.gethostname()}",
            f"processor: {platform.machine()}, {counted(psutil.cpu_count() or 1, 'core')}",
            f"memory: {human_size(psutil.virtual_memory().total)}",
            f"uptime: {_duration(time.time() - psutil.boot_time())}",
            f"load over 1, 5 and 15 minutes: {', '.join(f'{load:.2f}' for load in os.getloadavg())}",
        ]
    )


def battery() -> str:
    try:
        state = psutil.sensors_battery()
    except FileNotFoundError:  # A virtual machine may have no power supplies at all.
        state = None
    if state is None:
        return "This machine has no battery."
    source = {True: ", on mains power", False: ", on battery power", None: ""}[state.power_plugged]
    left = f", about {_duration(state.secsleft)} left" if state.secsleft > 0 else ""
    return f"Battery: {state.percent:.0f}%{source}{left}"


def network() -> str:
    """Report the address of each network interface."""
    up = {name for name, state in psutil.net_if_stats().items() if state.isup}
    families = {socket.AF_INET: "IPv4", socket.AF_INET6: "IPv6"}
    rows = [
        (name, "up" if name in up else "down", families[each.family], each.address)
        for name, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if each.family in families
    ]
    # A Mac has dozens of link-local addresses, which must not push the useful ones out of the table.
    rows.sort(key=lambda row: (row[1] != "up", row[3].startswith("fe80:"), row[2]))
    return table(("INTERFACE", "STATE", "FAMILY", "ADDRESS"), rows)


def _duration(seconds: float) -> str:
    span = timedelta(seconds=seconds)
    parts = ((span.days, "day"), (span.seconds // 3600, "hour"), (span.seconds // 60 % 60, "minute"))
    return " ".join(counted(number, unit) for number, unit in parts if number) or "under a minute"
