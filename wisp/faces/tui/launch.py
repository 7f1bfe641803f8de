"""Start the chat as a child process, and carry the protocol's messages between it and the screen."""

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

# What the TUI tells the chat that it can do.
_EFFECTS = ("approve", "approve-mcp", "keep-facts", "answer-questions")
_EXIT_SECONDS = 5
_KEPT_STDERR_BYTES = 64 << 10


def main() -> NoReturn:
    """Run `wisp-tui`, which takes the flags of `wisp chat`."""
    wisp = [sys.executable, "-P", "-m", "wisp"]
    if program := os.environ.get("WISP_BIN"):
        wisp = [program]
    flags = sys.argv[1:]
    try:
        if NOT_FOR_THE_TUI.intersection(flags):
            os.execvp(wisp[0], [*wisp, "chat", *flags])
        if not on_a_terminal():
            raise UsageError("it needs a terminal; wisp chat also works on pipes")
        sys.exit(run(partial(_run_chat, [*wisp, "chat", "--json", *flags])))
    except WispError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        _fail(f"{wisp[0]} cannot be started: {error.strerror}", 1)


async def _run_chat(command: list[str]) -> int:
    """Run the chat with the screen in front of it, and return its exit status.

    The end of what it writes to stderr is kept, and printed once the screen has closed.
    """
    pipe = subprocess.PIPE
    environment = {**os.environ, CLIENT_VARIABLE: "tui"}
    chat = await trio.lowlevel.open_process(
        command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, start_new_session=True
    )
    assert chat.stdin and chat.stderr
    name_process("wisp-tui")
    chat_errors, stderr_ended = bytearray(), trio.Event()

    async def collect(stderr: trio.abc.ReceiveStream) -> None:
        async for data in stderr:
            chat_errors.extend(data)
            del chat_errors[:-_KEPT_STDERR_BYTES]
        stderr_ended.set()

    try:
        async with alongside(partial(collect, chat.stderr)):
            await _show(chat)
            with trio.move_on_after(_EXIT_SECONDS):
                await stderr_ended.wait()
    finally:
        with cleanup(_EXIT_SECONDS):
            await chat.stdin.aclose()
            await chat.wait()
        chat.kill()
        click.echo(visible(decode(bytes(chat_errors))), err=True, nl=False)
    status = await chat.wait()
    if status < 0:
        raise WispError(f"the chat was ended by signal {-status}")
    return status


async def _show(chat: trio.Process) -> None:
    """Show the chat's messages and send it the person's, until it exits."""
    from wisp.faces.tui.app import Tui  # Slow to import, so the chat starts meanwhile.

    assert chat.stdin and chat.stdout
    to_chat, sent = trio.open_memory_channel[Incoming | EndOfInput](math.inf)
    until_exit = trio.CancelScope()

    async def write(stdin: trio.abc.SendStream) -> None:
        with suppress(trio.BrokenResourceError):
            async for message in sent:
                if isinstance(message, EndOfInput):
                    break
                await stdin.send_all(to_line(message))
        await stdin.aclose()
        until_exit.relative_deadline = _EXIT_SECONDS

    tui = Tui(to_chat.send_nowait)
    effects = list(_EFFECTS)
    if dialect_of(os.environ):  # This terminal can show a notification.
        effects.append("notify")
    tui.send(Hello(tuple(effects), "wisp-tui", __version__))
    async with tui.open(), alongside(partial(write, chat.stdin)):
        with until_exit:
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
