"""Keeps a command's sockets on this machine. The warden answers the command's `socket` and `connect` calls with this.

A network namespace would cut it off from this machine's own servers too. Instead it is handed a socket that is tied to
the loopback device, which only a privileged process can undo. That is the whole guard.
The address of a `connect` is looked at too, but only so that a connection fails at once and not by its time limit.
"""

import _socket
import errno
import fcntl
import os
import select
import struct

# The requests and flags of seccomp_unotify(2), by which one process answers the system calls of another.
_RECEIVE, _SEND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_LET_THE_CALL_GO_ON = 1
_RETURN_THE_DESCRIPTOR = 2
_NOTIFICATION = struct.Struct("=QI4xi12x3Q24x")  # Its id, the caller, the call's number and its first arguments.

_SOCKET_CALLS = (41, 198)  # The number of `socket` on x86-64 and on arm64.
_DNS_PORT = 53
_ADDRESS_BYTES = 24  # As much of a `sockaddr` as holds an IPv6 address.
_KIND_BITS = 0xF
_INT_BITS = 0xFFFFFFFF
_BIND_TO_DEVICE = 25
_FAMILIES = (_socket.AF_INET, _socket.AF_INET6)
_PROTOCOLS = {_socket.SOCK_STREAM: _socket.IPPROTO_TCP, _socket.SOCK_DGRAM: _socket.IPPROTO_UDP}


def channel() -> tuple[_socket.socket, _socket.socket]:
    """Make the pair of sockets over which the command's process sends its seccomp listener to the warden."""
    return _socket.socketpair()


def hand_over(end: _socket.socket, listener: int) -> None:
    end.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))])


def take_over(end: _socket.socket) -> list[int]:
    """Receive the listener. The list is empty if the command's process did not get one."""
    _, attached, _, _ = end.recvmsg(1, _socket.CMSG_SPACE(4))
    return [struct.unpack("i", data)[0] for _, _, data in attached]


def serve(listener: int) -> bool:
    """Answer one system call, if one waits. Returns False once no process is left that could make one."""
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    events = sum(event for _, event in waiting.poll(0))
    if not events & select.POLLIN:
        return not events
    try:
        notification = fcntl.ioctl(listener, _RECEIVE, bytes(_NOTIFICATION.size))
        call, caller, number, *arguments = _NOTIFICATION.unpack(notification)
        try:
            if number in _SOCKET_CALLS:
                _give_socket(listener, call, *(argument & _INT_BITS for argument in arguments))
            elif _leaves_this_machine(caller, arguments[1]):
                raise OSError(errno.ENETUNREACH, "")
            else:
                _respond(listener, call, flags=_LET_THE_CALL_GO_ON)
        except OSError as error:
            _respond(listener, call, error_number=error.errno or errno.EACCES)
    except OSError:
        pass  # The caller has gone, or was interrupted and will ask again.
    return True


def _respond(listener: int, call: int, error_number: int = 0, flags: int = 0) -> None:
    fcntl.ioctl(listener, _SEND, struct.pack("=QqiI", call, 0, -error_number, flags))


def _leaves_this_machine(caller: int, pointer: int) -> bool:
    """Say whether the address at `pointer` in the caller's memory is another machine's, or a name server's."""
    try:
        with open(f"/proc/{caller}/mem", "rb", buffering=0) as memory:
            address = os.pread(memory.fileno(), _ADDRESS_BYTES, pointer).ljust(_ADDRESS_BYTES)
    except (OSError, OverflowError):
        return False
    (family,) = struct.unpack_from("=H", address)
    if family not in _FAMILIES:
        return False
    port = int.from_bytes(address[2:4])
    host = address[4:8] if family == _socket.AF_INET else address[8:24]
    probe = _socket.socket(family, _socket.SOCK_DGRAM)
    try:  # Only this machine's own addresses can be bound.
        probe.bind((_socket.inet_ntop(family, host), 0))
    except OSError:
        return True
    finally:
        probe.close()
    return port == _DNS_PORT


def _give_socket(listener: int, call: int, family: int, kind: int, protocol: int) -> None:
    made = _local_socket(family, kind, protocol)
    try:
        answer = struct.pack("=QIIII", call, _RETURN_THE_DESCRIPTOR, made.fileno(), 0, kind & os.O_CLOEXEC)
        fcntl.ioctl(listener, _ADD_DESCRIPTOR, answer)
    finally:
        made.close()


def _local_socket(family: int, kind: int, protocol: int) -> _socket.socket:
    """Make a TCP or UDP socket that is tied to the loopback device. Any other kind is refused."""
    usual = _PROTOCOLS.get(kind & _KIND_BITS)
    if family not in _FAMILIES or not usual or protocol not in (0, usual):
        raise PermissionError(errno.EACCES, "")
    made = _socket.socket(family, kind & (_KIND_BITS | os.O_NONBLOCK), protocol)
    made.setsockopt(_socket.SOL_SOCKET, _BIND_TO_DEVICE, b"lo")
    if usual == _socket.IPPROTO_UDP:
        # A datagram can name its own device, and a resolver on this machine would pass one on. So none can be sent.
        # Programs also open such a socket just to list the interfaces, and that still works.
        try:
            made.shutdown(_socket.SHUT_WR)
        except OSError as error:
            if error.errno != errno.ENOTCONN:  # It takes effect all the same.
                raise
    return made
