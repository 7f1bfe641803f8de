"""The chat loop: show the status, take a line, and act on it inside a scope that Ctrl-C cancels."""

import logging
import math
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial

import trio

from actors import spawn
from wisp.audit.events.subcommands import HostHello
from wisp.base.errors import UsageError, WispError
from wisp.base.tasks import alongside, drain, open_nursery
from wisp.faces.chat import pending, protocol
from wisp.faces.chat.chat import Chat
from wisp.faces.chat.commands.table import complete, is_command, run_command
from wisp.faces.chat.inputs import (
    Abandon,
    ChatInput,
    EndInput,
    Enqueue,
    InputLine,
    KeepHello,
    NextLine,
    PressCtrlC,
    TakeAnswer,
)
from wisp.faces.chat.narrator import Narrator
from wisp.faces.chat.outputs import missing_view
from wisp.faces.chat.person import Front, Person
from wisp.faces.chat.startup import find_model, greet, warm_up
from wisp.faces.chat.status import look_at_repository, status_of
from wisp.faces.chat.turns import run_typed, take_turn
from wisp.notify.routes import Routes
from wisp.session.services import Host
from wisp.session.session import Session
from wisp.session.thread import open_thread

logger = logging.getLogger("wisp.chat")

_LAST_WORDS_SECONDS = 0.5  # For a front that sends /save and closes its pipe at once.


async def converse(session: Session, front: Front, save_as: str | None = None, pick: bool = False) -> None:
    """Hold a chat until `/quit` or the end of input. With `pick`, begin by asking which conversation to resume."""
    settings = session.settings
    patience = math.inf
    if front.remote and settings.approval.timeout_seconds:
        patience = settings.approval.timeout_seconds
    start_up = InputLine()  # It stands for the work before the first line, so that Ctrl-C can stop that too.
    async with spawn(ChatInput(front.send, start_up)) as inputs:
        person = Person(front, inputs, patience)
        host = Host(person, Routes(person.notify, terminal=front.on_terminal), person, person.note)
        async with (
            open_thread(session, host, session.single_thread_options(interactive=True)) as thread,
            open_nursery() as tasks,
        ):
            chat = Chat(session, thread, person, Narrator(front.send, settings.shown_output_lines))
            with closing(chat):
                chat.take_name(session.resumed.saved_as if session.resumed else None)
                tasks.start_soon(_listen, chat, tasks)
                tasks.start_soon(pending.watch, chat)
                if front.is_interactive:
                    tasks.start_soon(warm_up, chat)
                greet(chat)
                await _interruptibly(chat, start_up, partial(_with_events, chat, partial(find_model, chat)))
                if pick:
                    await _interruptibly(chat, start_up, partial(_run_slash_command, chat, "/resume"))
                if save_as:
                    await chat.save_as(save_as)
                await _take_lines(chat)
                await _say_how_to_go_on(chat)
            tasks.cancel_scope.cancel()


async def _take_lines(chat: Chat) -> None:
    repository = await look_at_repository(chat.session)
    while True:
        chat.person.front.send(await status_of(chat, repository))
        line = await chat.person.inputs.ask(NextLine())
        if line is None:
            return
        try:
            await _interruptibly(chat, line, partial(_act_on, chat, line))
        except (WispError, OSError) as error:
            chat.person.note(f"error: {error}", "error")
        if chat.over:
            return
        if not line.stop.is_set():  # After Ctrl-C, the prompt comes first.
            repository = await look_at_repository(chat.session)


async def _say_how_to_go_on(chat: Chat) -> None:
    if chat.name:
        await chat.thread.save(chat.name)
        chat.person.note(f"saved; to go on: wisp chat --resume {chat.name}")
    elif chat.person.front.is_interactive:
        snapshot = await chat.thread.snapshot()
        if snapshot.journal and snapshot.record.turns:
            chat.person.note("to go on: wisp chat --continue")


async def _act_on(chat: Chat, line: InputLine) -> None:
    text = line.text.strip()
    if not text:
        return
    if "\0" in text:
        raise UsageError("that line holds a NUL, so it is binary or UTF-16; send UTF-8 text")
    chat.history.append(text)
    if text.startswith("!"):
        await run_typed(chat, text)
    elif is_command(text):
        await _run_slash_command(chat, text)
    else:
        await take_turn(chat, text, line.kill)


async def _interruptibly(chat: Chat, line: InputLine, work: Callable[[], Awaitable[None]]) -> None:
    """Do the work of a line. The first Ctrl-C cancels it, and the second kills any command that has yet to end."""
    scope = trio.CancelScope()

    async def obey_ctrl_c() -> None:
        await line.stop.wait()
        chat.narrator.stopping("the command" if line.text.lstrip().startswith(("!", "/")) else "the turn")
        if line.kill.is_set():
            await chat.thread.kill()
        scope.cancel()
        await line.kill.wait()
        await chat.thread.kill()

    try:
        async with alongside(obey_ctrl_c):
            with scope:
                await work()
    finally:
        chat.narrator.rest()


async def _run_slash_command(chat: Chat, text: str) -> None:
    await _with_events(chat, partial(run_command, chat, text))


async def _with_events(chat: Chat, work: Callable[[], Awaitable[None]]) -> None:
    """Do work that is no turn, and then send the front the audit events that it has caused."""
    async with chat.thread.audit.subscribe() as entries:
        try:
            await work()
        except trio.Cancelled:
            chat.person.note("stopped", "warning")
            raise
        finally:
            for entry in drain(entries):
                chat.narrator.show(entry)


async def _listen(chat: Chat, tasks: trio.Nursery) -> None:
    """Take the front's messages. This runs beside the loop, so that an answer or Ctrl-C never waits for a turn."""
    front, inputs = chat.person.front, chat.person.inputs
    async for message in front.incoming:
        logger.debug("the front sent %s", type(message).__name__)
        match message:
            case protocol.Hello(effects, client, version):
                await inputs.ask(KeepHello(message))
                await chat.session.audit.record(HostHello(effects, client, version))
            case protocol.UserMessage(text):
                await inputs.ask(Enqueue(text))
            case protocol.Answer() | protocol.Choose():
                await inputs.ask(TakeAnswer(message))
            case protocol.Interrupt():
                await inputs.ask(PressCtrlC())
            case protocol.Complete():
                tasks.start_soon(_send_completions, chat, message)
            case protocol.WantOutput():
                tasks.start_soon(_send_output, chat, message)
            case protocol.EndOfInput(kills):
                await inputs.ask(EndInput())
                if kills:
                    await trio.sleep(_LAST_WORDS_SECONDS)
                    await inputs.ask(Abandon())


async def _send_completions(chat: Chat, wanted: protocol.Complete) -> None:
    start, found = await complete(chat, wanted.text[: wanted.cursor])
    candidates = tuple(sorted(found))
    details = tuple(found[candidate] for candidate in candidates) if any(found.values()) else None
    chat.person.front.send(protocol.Completions(wanted.id, start, candidates, details))


async def _send_output(chat: Chat, wanted: protocol.WantOutput) -> None:
    turns = (await chat.thread.snapshot()).record.turns
    view = missing_view(wanted.id, wanted.session or chat.session.audit.session, turns)
    try:
        if output := await chat.find_output(wanted.id, wanted.session):
            view = await chat.view_of(output, wanted.page)
    except (WispError, OSError) as error:
        chat.person.note(f"error: {error}", "error")
    chat.person.front.send(view)
