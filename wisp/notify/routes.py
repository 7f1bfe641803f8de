"""The routes by which a notification can be shown, and the order in which they are tried."""

import html
import os
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, Literal

import trio
from attrs import frozen

from wisp.base.text import decode, encode
from wisp.base.wire import short_id
from wisp.config.settings import NotificationSettings
from wisp.notify.notice import Notice, NotShown

_SERVICE = "org.freedesktop.Notifications"

_DISPLAY = "display notification (item 3 of argv) with title (item 1 of argv) subtitle (item 2 of argv)"

Dialect = Callable[[Notice], str]

RouteName = Literal["host", "terminal", "desktop", "app", "osascript"]
Post = Callable[[Notice], Awaitable[None]]


def bus_of(environment: Mapping[str, str]) -> str | None:
    """Find the address of the D-Bus session bus, if there is one."""
    if sys.platform == "darwin":
        return None
    if address := environment.get("DBUS_SESSION_BUS_ADDRESS"):
        return address
    # MCP clients pass their servers few variables, so look where systemd puts it too.
    socket = os.path.join(environment.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}", "bus")
    return f"unix:path={socket}" if os.path.exists(socket) else None


async def post_to_desktop(bus: str, notice: Notice) -> None:
    """Post through the freedesktop notification service."""
    async with _service(bus) as call:
        marked_up = "body-markup" in await call("GetCapabilities")
        body = html.escape(notice.body, quote=False) if marked_up else notice.body
        hints: dict[str, tuple[str, object]] = {"suppress-sound": ("b", True)}
        if notice.sound:
            hints = {"sound-name": ("s", "message-new-instant")}
        await call("Notify", "susssasa{sv}i", "wisp", 0, "", notice.heading, body, [], hints, -1)


async def reach_desktop(bus: str) -> None:
    """Raise `NotShown` unless the service answers. Nothing is shown."""
    async with _service(bus) as call:
        await call("GetCapabilities")


@asynccontextmanager
async def _service(bus: str) -> AsyncIterator[Callable[..., Awaitable[Any]]]:
    """Connect to the notification service, and yield a function that calls its methods."""
    # Imported here: only Linux has it, and most runs post nothing.
    from jeepney import DBusAddress, DBusErrorResponse, HeaderFields, new_method_call
    from jeepney.io.trio import open_dbus_connection
    from jeepney.wrappers import unwrap_msg

    async def call(method: str, signature: str | None = None, *arguments: object) -> Any:
        service = DBusAddress("/org/freedesktop/Notifications", _SERVICE, _SERVICE)
        serial = next(connection.outgoing_serial)
        await connection.send(new_method_call(service, method, signature, arguments), serial=serial)
        while True:
            reply = await connection.receive()
            if reply.header.fields.get(HeaderFields.reply_serial) == serial:
                return unwrap_msg(reply)[0]

    try:
        async with await open_dbus_connection(bus) as connection:
            yield call
    except DBusErrorResponse as error:
        raise NotShown(f"no notification service answered on the session bus ({error.name})") from None
    except (OSError, RuntimeError, ValueError, trio.BrokenResourceError, trio.EndOfChannel, ExceptionGroup):
        raise NotShown("the session bus cannot be reached") from None


async def post_by_applescript(application: str | None, notice: Notice) -> None:
    """Post on macOS. Given the bundle identifier of an `application`, the banner comes from that, not Script Editor."""
    display = _DISPLAY + (' sound name "default"' if notice.sound else "")
    statement = f"tell application id (item 4 of argv) to {display}" if application else display
    script = f"on run argv\n{statement}\nend run"
    command = ["osascript", "-e", script, "--", notice.title, notice.subtitle, notice.body, application or ""]
    ended = await trio.run_process(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, capture_stderr=True, check=False
    )
    if ended.returncode:
        raise NotShown(decode(ended.stderr).strip() or f"osascript exited {ended.returncode}")


def _osc_9(notice: Notice) -> str:
    # A number and a semicolon at the start would read as one of ConEmu's commands.
    return "\x1b]9;" + f"{notice.heading}: {notice.body}".replace(";", ",") + "\x07"


def _osc_99(notice: Notice) -> str:
    name, title, body = short_id(), notice.heading.replace(";", ","), notice.body.replace(";", ",")
    return f"\x1b]99;i={name}:d=0;{title}\x1b\\\x1b]99;i={name}:p=body;{body}\x1b\\"


_DIALECTS: dict[str, Dialect] = {"ghostty": _osc_9, "iterm.app": _osc_9, "wezterm": _osc_9, "kitty": _osc_99}


def dialect_of(environment: Mapping[str, str]) -> Dialect | None:
    """Find the function that writes this terminal's escape sequence for a notification, if it has one."""
    term = environment.get("TERM", "").casefold()
    if term.startswith(("tmux", "screen")):  # These swallow the sequence, though they keep the terminal's variables.
        return None
    return _DIALECTS.get(environment.get("TERM_PROGRAM", "").casefold() or term.removeprefix("xterm-"))


async def post_to_terminal(dialect: Dialect, notice: Notice) -> None:
    await trio.to_thread.run_sync(_write, encode(dialect(notice)), abandon_on_cancel=True)


def _write(sequence: bytes) -> None:
    with open(os.open("/dev/tty", os.O_WRONLY | os.O_NOCTTY), "wb") as terminal:
        terminal.write(sequence)


@frozen
class Routes:
    """What a face adds to the machine's own routes. `only` leaves out all routes but one.

    Only a face that owns the terminal sets `terminal`. Under another program, the sequence would land in that program's
    output.
    """

    front_end: Post | None = None
    terminal: bool = False
    only: RouteName | None = None


def plan(routes: Routes, settings: NotificationSettings, environment: Mapping[str, str]) -> dict[RouteName, Post | str]:
    """List each route in order, with the function that posts through it or the reason why it cannot be used."""
    every: dict[RouteName, Post | str] = {
        "host": routes.front_end or "no front end shows notifications",
        "terminal": _terminal(routes, environment),
        "desktop": _desktop(environment),
        "app": _app(settings, environment),
        "osascript": _osascript(None, environment),
    }
    return {name: way for name, way in every.items() if routes.only in (None, name)}


def _terminal(routes: Routes, environment: Mapping[str, str]) -> Post | str:
    if not routes.terminal:
        return "another program owns the terminal"
    dialect = dialect_of(environment)
    return partial(post_to_terminal, dialect) if dialect else "not Ghostty, iTerm2, WezTerm or kitty"


def _desktop(environment: Mapping[str, str]) -> Post | str:
    bus = bus_of(environment)
    return partial(post_to_desktop, bus) if bus else "there is no session bus"


def _app(settings: NotificationSettings, environment: Mapping[str, str]) -> Post | str:
    if not settings.via_terminal_app:
        return "notifications.viaTerminalApp is off"
    application = environment.get("__CFBundleIdentifier")
    return _osascript(application, environment) if application else "not started from a macOS app"


def _osascript(application: str | None, environment: Mapping[str, str]) -> Post | str:
    found = shutil.which("osascript", path=environment.get("PATH"))
    return partial(post_by_applescript, application) if found else "not on this system"
