"""Starting the chat as a child process, and carrying the protocol between it and the screen."""

import math
import os
import subprocess
import sys
from contextlib import suppress
from functools import partial
from typing import NoReturn

import click
import trio

from actors import cleanup
from wisp import __version__
from wisp.base.errors import UsageError, WispError
from wisp.base.process_name import name_process
from wisp.base.tasks import alongside
from wisp.base.text import decode, visible
from wisp.base.wire import Malformed
from wisp.faces.chat.protocol import EndOfInput, Exit, Hello, Incoming, NoteMessage, lines_of, read_outgoing, to_line
from wisp.faces.cli.event_loop import run
from wisp.faces.tui import CLIENT_VARIABLE, NOT_FOR_THE_TUI, on_a_terminal
from wisp.notify.routes import dialect_of

_EFFECTS = ("approve", "approve-mcp", "keep-facts", "answer-questions")
_PARTING_SECONDS = 5
_KEPT_COMPLAINTS = 64 << 10


def main() -> NoReturn:
    """`wisp-tui` takes the flags of `wisp chat`."""
    wisp = [os.environ["WISP_BIN"]] if os.environ.get("WISP_BIN") else [sys.executable, "-P", "-m", "wisp"]
    flags = sys.argv[1:]
    try:
        if NOT_FOR_THE_TUI.intersection(flags):
            os.execvp(wisp[0], [*wisp, "chat", *flags])
        if not on_a_terminal():
            raise UsageError("it needs a terminal; wisp chat also works on pipes")
        sys.exit(run(partial(_front_for, [*wisp, "chat", "--json", *flags])))
    except WispError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        _fail(f"{wisp[0]} cannot be started: {error.strerror}", 1)


async def _front_for(command: list[str]) -> int:
    pipe, environment = subprocess.PIPE, {**os.environ, CLIENT_VARIABLE: "tui"}
    chat = await trio.lowlevel.open_process(
        command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, start_new_session=True
    )
    assert chat.stdin and chat.stderr
    name_process("wisp-tui")
    complaints, all_said = bytearray(), trio.Event()

    async def collect(stderr: trio.abc.ReceiveStream) -> None:
        async for data in stderr:
            complaints.extend(data)
            del complaints[:-_KEPT_COMPLAINTS]
        all_said.set()

    try:
        async with alongside(partial(collect, chat.stderr)):
            await _show(chat)
            with trio.move_on_after(_PARTING_SECONDS):
                await all_said.wait()
    finally:
        with cleanup(_PARTING_SECONDS):
            await chat.stdin.aclose()
            await chat.wait()
        chat.kill()
        click.echo(visible(decode(bytes(complaints))), err=True, nl=False)
    status = await chat.wait()
    if status < 0:
        raise WispError(f"the chat was ended by signal {-status}")
    return status


async def _show(chat: trio.Process) -> None:
    from wisp.faces.tui.app import Tui  # Slow to import, so the chat starts meanwhile.

    assert chat.stdin and chat.stdout
    to_chat, sent = trio.open_memory_channel[Incoming | EndOfInput](math.inf)
    parting = trio.CancelScope()

    async def write(stdin: trio.abc.SendStream) -> None:
        with suppress(trio.BrokenResourceError):
            async for message in sent:
                if isinstance(message, EndOfInput):
                    break
                await stdin.send_all(to_line(message))
        await stdin.aclose()
        parting.relative_deadline = _PARTING_SECONDS

    tui = Tui(to_chat.send_nowait)
    tui.send(Hello((*_EFFECTS, *["notify"] * bool(dialect_of(os.environ))), "wisp-tui", __version__))
    async with tui.open(), alongside(partial(write, chat.stdin)):
        with parting:
            async for line in lines_of(chat.stdout):
                try:
                    message = read_outgoing(line)
                except Malformed as error:
                    message = NoteMessage(f"the chat sent something unexpected: {error}", "error")
                if isinstance(message, Exit):
                    break
                if message:
                    tui.show(message)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"wisp-tui: {visible(message)}", err=True)
    sys.exit(status)
