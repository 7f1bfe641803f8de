"""The sockets that a command must not reach: those of servers with the user's full powers, and the network's."""

import errno
import os
import platform
import re
import socket
import struct
from pathlib import Path
from typing import Literal

from wisp.base.filesystem import real_path
from wisp.shell.confinement import Confinement, outermost
from wisp.shell.sandboxes.sandbox import Unavailable

_ROOT = Path("/")
_PLACES = (
    "/run/user/{uid}",
    "/run/dbus",
    "/run/systemd/private",
    "/run/snapd.socket",
    "/var/run/docker.sock",
    "/run/docker",
    "/run/containerd",
    "/run/podman",
    "/run/libvirt",
    "/var/lib/incus/unix.socket",
    "/var/snap/lxd/common/lxd/unix.socket",
    "{home}/.docker/run",
    "{home}/.docker/desktop/docker.sock",
    "{home}/.colima/default/docker.sock",
    "{home}/.orbstack/run",
    "/run/screen",
    "/run/WSL",
    "/tmp/.X11-unix",
    "/tmp/tmux-{uid}",
)

# Variables that name such a place, each with the pattern that finds the path in its value.
_VARIABLES = {
    "XDG_RUNTIME_DIR": r"^(/.+)",
    "DBUS_SESSION_BUS_ADDRESS": r"unix:path=(/[^,;]+)",
    "DOCKER_HOST": r"^unix://(/.+)",
    "CONTAINER_HOST": r"^unix://(/.+)",
    "TMUX": r"^(/[^,]+)",
    "SSH_AUTH_SOCK": r"^(/.+)",
    "NVIM": r"^(/.+)",
    "KITTY_LISTEN_ON": r"^unix:(/.+)",
    "VSCODE_IPC_HOOK_CLI": r"^(/.+)",
}

# A machine's architecture as seccomp names it, and the numbers of its `socket` and `connect` calls.
_ARCHITECTURES = {"x86_64": (0xC000003E, 41, 42), "aarch64": (0xC00000B7, 198, 203)}
_FIRST_KERNEL_TO_HAND_OVER = (5, 14)

# What a seccomp filter is written in: its operations, the offsets of what it can load, and its answers.
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _ANSWER = 0x20, 0x15, 0x35, 0x06
_CALL_NUMBER, _CALL_ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _ASK_THE_WARDEN, _REFUSE = 0x7FFF0000, 0x7FC00000, 0x00050000 | errno.EACCES
_X32_CALLS, _IO_URING_SETUP = 0x40000000, 425  # Two other ways to a socket.
_NETLINK = 16


def powerful_sockets(confinement: Confinement) -> list[Path]:
    """Find the sockets of servers with the user's full powers, such as Docker's, or the folders that hold them."""
    uid, user_home = os.getuid(), real_path("~", _ROOT)
    places = [place.format(uid=uid, home=user_home) for place in _PLACES]
    for name, pattern in _VARIABLES.items():
        if name in os.environ:
            places += re.findall(pattern, os.environ[name])
    places += [f"{os.environ.get('TMUX_TMPDIR', '/tmp')}/tmux-{uid}", str(confinement.home.engine)]
    paths = {real_path(place, _ROOT) for place in places if os.access(place, os.F_OK)}
    return outermost(paths - {*confinement.roots, user_home})


def can_keep_local() -> bool:
    """Say whether this kernel lets the warden hand sockets to a command, as `local_sockets.py` does."""
    release = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    return platform.machine() in _ARCHITECTURES and release >= _FIRST_KERNEL_TO_HAND_OVER


def socket_filter(network: Literal["local", "none"]) -> bytes:
    """Build the seccomp filter that keeps a command off the network.

    Unix sockets are allowed. With `local`, so is netlink, and the warden answers `socket` and `connect`.
    """
    if platform.machine() not in _ARCHITECTURES:
        raise Unavailable(f"it cannot shut off the network on {platform.machine()}")
    architecture, socket_call, connect_call = _ARCHITECTURES[platform.machine()]
    is_local = network == "local"
    # Each row has an operation, how many rows to skip if it holds and if it does not, and its operand.
    program = (
        (_LOAD, 0, 0, _CALL_ARCHITECTURE),
        (_IF_EQUAL, 0, 10, architecture),
        (_LOAD, 0, 0, _CALL_NUMBER),
        (_IF_AT_LEAST, 8, 0, _X32_CALLS),
        (_IF_EQUAL, 7, 0, _IO_URING_SETUP),
        (_IF_EQUAL, 4 if is_local else 5, 0, connect_call),
        (_IF_EQUAL, 0, 4, socket_call),
        (_LOAD, 0, 0, _FIRST_ARGUMENT),
        (_IF_EQUAL, 2, 0, socket.AF_UNIX),
        (_IF_EQUAL, 1 if is_local else 2, 0, _NETLINK),
        (_ANSWER, 0, 0, _ASK_THE_WARDEN if is_local else _REFUSE),
        (_ANSWER, 0, 0, _ALLOW),
        (_ANSWER, 0, 0, _REFUSE),
    )
    return b"".join(struct.pack("=HBBI", *instruction) for instruction in program)
