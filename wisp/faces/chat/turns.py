"""The two kinds of line that add to a conversation: a message to the model, and the person's own command."""

from typing import Any

import trio
from attrs import evolve

from wisp import Reply
from wisp.audit.recorder import seconds_since
from wisp.base.errors import WispError
from wisp.base.tasks import is_cancelled
from wisp.faces.chart import chart_lines
from wisp.faces.chat.call_stats import TimedCall
from wisp.faces.chat.chat import Chat
from wisp.faces.chat.protocol import WAITING, Delta, TurnMessage
from wisp.faces.fact_views import brief, new_facts_line


async def take_turn(chat: Chat, text: str, kill: trio.Event) -> None:
    """Send a message to the model, and tell the front of the turn's start and end, however it ends."""
    before = await chat.thread.snapshot()
    number, started = before.record.turns + 1, trio.current_time()
    chat.person.front.send(TurnMessage("start", number))
    chat.narrator.doing(WAITING)
    end = TurnMessage("end", number, outcome="error")
    try:
        reply = await chat.thread.respond(text, on_event=chat.narrator.show)
    except WispError as error:
        chat.narrator.end_reply()
        chat.person.note(f"error: {error}", "error")
        return
    except BaseException:
        chat.narrator.end_reply()
        if is_cancelled():
            how = "killed" if kill.is_set() else "stopped"
            chat.person.note(f"{how} after {seconds_since(started):.1f} s", "warning")
            end = evolve(end, stopped=True)
        raise
    else:
        _finish_reply(chat, reply)
        end = _end_message(reply)
    finally:
        await _end_turn(chat, evolve(end, seconds=seconds_since(started)), before.model_name)
    if line := new_facts_line(reply.facts):
        chat.person.note(line)


async def run_typed(chat: Chat, text: str) -> None:
    """Run a line that starts with `!` in the sandbox, or one that starts with `!!` outside it."""
    outside_sandbox = text.startswith("!!")
    line = text.removeprefix("!!" if outside_sandbox else "!").strip()
    if not line:
        chat.person.note("!CMD runs a command in the sandbox, and !!CMD outside it")
        return
    chat.narrator.doing(f"running {line}")
    try:
        for note in await chat.thread.run_typed(line, outside_sandbox, chat.narrator.show):
            chat.person.note(note, "warning")
    finally:
        await chat.save()


def _finish_reply(chat: Chat, reply: Reply[Any]) -> None:
    if not chat.narrator.streamed:
        chat.person.front.send(Delta(reply.text))
    chat.narrator.end_reply()
    if reply.truncated:
        chat.person.note("the reply was cut short, at the most that the model could write", "warning")
    if reply.context_note:
        chat.person.note(reply.context_note, "warning")


async def _end_turn(chat: Chat, end: TurnMessage, model: str) -> None:
    await chat.save()
    if not end.stopped:
        chat.narrator.stats.add(TimedCall("turn", model, end.seconds or 0, end.outcome != "ok", end.input_tokens))
    chat.narrator.rest()
    chat.person.front.send(end)


def _end_message(reply: Reply[Any]) -> TurnMessage:
    usage = reply.usage
    return TurnMessage(
        "end",
        reply.turn,
        outcome="ok",
        input_tokens=usage.input if usage else None,
        output_tokens=usage.output if usage else None,
        ran=reply.ran,
        cited=reply.checks.cited,
        verified=reply.checks.unsupported,
        evidence=tuple(map(str, reply.evidence)) or None,
        doubt=reply.doubt,
        verdict=reply.verdict,
        notes=reply.notes or None,
        chart=tuple(chart_lines(reply.outcomes)) or None,
        facts=tuple(map(brief, reply.facts)) or None,
    )
