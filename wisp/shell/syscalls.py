"""The Linux calls that Python does not wrap. The warden imports this for every command, so it imports little."""

import ctypes
import os
import struct

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # The same on every architecture.
_ASK_VERSION = _RULE_PATH_BENEATH = 1
_SET_PARENT_DEATH_SIGNAL, _SET_SECCOMP, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVILEGES = 1, 22, 36, 38
_SECCOMP = {"x86_64": 317, "aarch64": 277}
_SECCOMP_FILTER, _SET_FILTER, _NEW_LISTENER = 2, 1, 8
_INSTRUCTION_BYTES = 8

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes) -> int:
    c_arguments = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = _libc[function](*c_arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _prctl(option: int, value: int, data: int | bytes = 0) -> None:
    _call("prctl", option, value, data, 0, 0)


def adopt_orphans() -> None:
    """Become the parent of every descendant that loses its own."""
    _prctl(_SET_CHILD_SUBREAPER, 1)


def signal_at_parent_death(number: int) -> None:
    _prctl(_SET_PARENT_DEATH_SIGNAL, number)


def landlock_version() -> int:
    """Return the version of the kernel's Landlock ABI, or 0 if it has none."""
    try:
        return _call("syscall", _CREATE_RULESET, 0, 0, _ASK_VERSION)
    except OSError:
        return 0


def enter_landlock(handled: int, scopes: int, grants: list[tuple[str, int]]) -> None:
    """Give up the `handled` rights for good, except beneath the granted paths."""
    attributes = struct.pack("=QQQ", handled, 0, scopes)
    ruleset = _call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for path, rights in grants:
        try:
            place = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            _call("syscall", _ADD_RULE, ruleset, _RULE_PATH_BENEATH, struct.pack("=Qi", rights, place), 0)
            os.close(place)
        except OSError:
            continue  # The path has gone or changed since it was listed, and a grant left out only refuses more.
    _prctl(_SET_NO_NEW_PRIVILEGES, 1)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)


def enter_seccomp(program: bytes, with_listener: bool) -> int | None:
    """Install a seccomp filter, and return the listener: the descriptor on which the filter's questions come.

    Without a listener, each call that the filter asks about fails.
    """
    instructions = ctypes.create_string_buffer(program)
    _prctl(_SET_NO_NEW_PRIVILEGES, 1)
    header = struct.pack("HP", len(program) // _INSTRUCTION_BYTES, ctypes.addressof(instructions))
    if with_listener:
        try:
            return _call("syscall", _SECCOMP[os.uname().machine], _SET_FILTER, _NEW_LISTENER, header)
        except OSError:
            pass  # A process can have one listener, and a container may have taken it.
    _prctl(_SET_SECCOMP, _SECCOMP_FILTER, header)
    return None
