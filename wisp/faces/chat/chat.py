"""One chat: its state, its start, and the two kinds of line that change its conversation."""

from collections import deque
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any, BinaryIO

import trio
from attrs import define, evolve, field

from wisp import Reply, Thread, __version__
from wisp.audit.events.subcommands import ModelFallback
from wisp.audit.recorder import seconds_since
from wisp.base.errors import WispError
from wisp.base.tasks import is_cancelled
from wisp.base.text import counted, shorten
from wisp.context import transcripts
from wisp.faces.chart import chart_lines
from wisp.faces.chat import outputs
from wisp.faces.chat.call_stats import TimedCall
from wisp.faces.chat.narrator import Narrator
from wisp.faces.chat.outputs import FoldedOutput
from wisp.faces.chat.person import Person
from wisp.faces.chat.protocol import WAITING, Delta, TurnMessage, View
from wisp.faces.fact_views import brief, new_facts_line
from wisp.journal.entries import PromptEntry, ReplyEntry
from wisp.models.protocol import ModelUnavailable
from wisp.session import resuming
from wisp.session.resuming import Resumed
from wisp.session.session import Session

_REMEMBERED_LINES = 100

FALLBACK = "system"

_RECALLED_CHARACTERS = 300


@define
class Chat:
    """Only the loop's task changes it. `name` is what the conversation is saved under, after every turn."""

    session: Session
    thread: Thread
    person: Person
    narrator: Narrator
    name: str | None = None
    history: deque[str] = field(factory=lambda: deque(maxlen=_REMEMBERED_LINES))
    over: bool = False
    _claim: BinaryIO | None = None

    def take_name(self, name: str | None, claimed: BinaryIO | None = None) -> None:
        """No other process can save under it until this chat lets it go."""
        claimed = claimed or (resuming.claim(self.session.home, name) if name else None)
        self.close()
        self.name, self._claim = name, claimed

    def close(self) -> None:
        if self._claim:
            self._claim.close()

    async def save(self) -> None:
        """A failure is told, and ends nothing: the conversation is still here to be saved again."""
        if self.name:
            try:
                await self.thread.save(self.name)
            except WispError as error:
                self.person.note(str(error), "error")

    async def save_as(self, name: str) -> None:
        """Another conversation of that name is moved aside, not lost."""
        if name == self.name:
            await self.thread.save(name)
            return
        async with self._taking_name(name):
            if previous := transcripts.move_aside(self.session.home.transcripts, name):
                self.person.note(f"the conversation that was saved as {name} is now {previous}", "warning")
            await self.thread.save(name)

    async def switch_to(self, resumed: Resumed | None) -> None:
        """With `None`, to a new conversation. This one stays if it cannot be saved, or the other is open elsewhere."""
        if self.name:
            await self.thread.save(self.name)
        async with self._taking_name(resumed.saved_as if resumed else None):
            await self.thread.start_over(resumed)

    @asynccontextmanager
    async def _taking_name(self, name: str | None) -> AsyncIterator[None]:
        with ExitStack() as on_failure:
            claimed = on_failure.enter_context(resuming.claim(self.session.home, name)) if name else None
            yield
            on_failure.pop_all()
        self.take_name(name, claimed)

    async def find_output(self, wanted: str, session: str | None = None) -> FoldedOutput | None:
        """By entry number or the start of an event's id, in this chat and then in the log. Empty means the last."""
        wanted = wanted.casefold()
        numbered = outputs.in_record((await self.thread.snapshot()).record)
        if not wanted:
            return next(reversed(numbered.values()), None)
        return (
            outputs.named(wanted, [*outputs.in_entries(self.narrator.outputs), *numbered.values()])
            or next((output for number, output in numbered.items() if str(number) == wanted), None)
            or outputs.named(wanted, await trio.to_thread.run_sync(outputs.in_log, self.session.home, session, wanted))
        )

    async def view_of(self, output: FoldedOutput, page: int = 1) -> View:
        """A page for a remote front, which asks for the others; else all of it."""
        turns = (await self.thread.snapshot()).record.turns
        view = await trio.to_thread.run_sync(outputs.whole_view, output, self.session.home, turns)
        return await trio.to_thread.run_sync(partial(outputs.page_of, view, page)) if self.person.front.remote else view


def greet(chat: Chat) -> None:
    session = chat.session
    chat.person.note(f"wisp {__version__} · /help lists commands · !CMD runs one yourself")
    for note in (*session.notes, *chat.thread.notes):
        chat.person.note(note, "warning")
    if session.resumed:
        chat.person.note(where_it_left_off(session.resumed, session.settings.model))


async def find_model(chat: Chat) -> None:
    """A model that was named must be had. One from the config gives way to `system`, which is opened when needed."""
    name, show = chat.session.settings.model, chat.narrator.show
    if name == FALLBACK:
        return
    chat.narrator.doing(f"opening {name}")
    try:
        await chat.thread.open_model(show)
    except ModelUnavailable as error:
        if chat.session.options.model:
            raise
        chat.person.note(f"{name} is unavailable: {error}", "warning")
        try:
            await _fall_back(chat, name, str(error))
        except WispError as failure:
            chat.person.note(f"{failure}. /model NAME chooses another.", "error")


async def warm_up(chat: Chat) -> None:
    """Load the embedded model while the person types. If that fails, the first turn will say why."""
    if chat.session.settings.model == FALLBACK:
        with suppress(WispError):
            await chat.session.models.open(FALLBACK, download=False)


async def _fall_back(chat: Chat, name: str, reason: str) -> None:
    try:
        await chat.session.models.open(FALLBACK, chat.narrator.show, download=False)
    except ModelUnavailable:
        front = chat.person.front
        question = f"Use {FALLBACK}, wisp's own model, instead? It has to be downloaded first."
        if not (front.on_terminal or front.remote) or not await chat.person.confirm(question, "Download it"):
            raise WispError(f"{FALLBACK} is not downloaded, so each message will try {name} again") from None
    await chat.thread.switch_model(FALLBACK, chat.narrator.show)
    await chat.session.audit.record(ModelFallback(name, reason, FALLBACK))
    chat.person.note(f"using {FALLBACK} instead; /model {name} goes back", "warning")


def where_it_left_off(resumed: Resumed, model: str) -> str:
    name, record = resumed.name, resumed.record
    other = f", held with {record.model}" if record.model not in (None, model) else ""
    lines = [f"resumed {name}: {counted(record.turns, 'turn')}{other}"]
    for item in record.between(record.turns, record.turns):
        if isinstance(said := item.content, PromptEntry | ReplyEntry):
            marker = "›" if isinstance(said, PromptEntry) else " "
            lines.append(f"{marker} {shorten(' '.join(said.text.split()), _RECALLED_CHARACTERS)}")
    return "\n".join([*lines, *filter(None, [resumed.cut_off])])


async def take_turn(chat: Chat, text: str, kill: trio.Event) -> None:
    before, send, narrator = await chat.thread.snapshot(), chat.person.front.send, chat.narrator
    number, started = before.record.turns + 1, trio.current_time()
    send(TurnMessage("start", number))
    narrator.doing(WAITING)
    end = TurnMessage("end", number, outcome="error")
    try:
        reply = await chat.thread.respond(text, on_event=narrator.show)
        if not narrator.streamed:
            send(Delta(reply.text))
        narrator.end_reply()
        if reply.truncated:
            chat.person.note("the reply was cut short, at the most that the model could write", "warning")
        if reply.context_note:
            chat.person.note(reply.context_note, "warning")
        end = _ending(reply)
    except BaseException as error:
        narrator.end_reply()
        if isinstance(error, WispError):
            chat.person.note(f"error: {error}", "error")
            return
        if is_cancelled():
            chat.person.note(
                f"{'killed' if kill.is_set() else 'stopped'} after {seconds_since(started):.1f} s", "warning"
            )
            end = evolve(end, stopped=True)
        raise
    finally:
        end = evolve(end, seconds=seconds_since(started))
        await chat.save()
        if not end.stopped:
            timed = TimedCall("turn", before.model_name, seconds_since(started), end.outcome != "ok", end.input_tokens)
            narrator.stats.add(timed)
        narrator.rest()
        send(end)
    if line := new_facts_line(reply.facts):
        chat.person.note(line)


async def run_typed(chat: Chat, text: str) -> None:
    """`text` starts with `!`, or with `!!` to leave the sandbox."""
    outside = text.startswith("!!")
    if not (line := text[1 + outside :].strip()):
        chat.person.note("!CMD runs a command in the sandbox, and !!CMD outside it")
        return
    chat.narrator.doing(f"running {line}")
    try:
        for note in await chat.thread.run_typed(line, outside, chat.narrator.show):
            chat.person.note(note, "warning")
    finally:
        await chat.save()


def _ending(reply: Reply[Any]) -> TurnMessage:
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
