"""The start of a chat: its greeting, and finding a model to talk to."""

from contextlib import suppress

from wisp import __version__
from wisp.audit.events.subcommands import ModelFallback
from wisp.base.errors import WispError
from wisp.base.text import counted, shorten
from wisp.faces.chat.chat import Chat
from wisp.journal.entries import PromptEntry, ReplyEntry
from wisp.models.protocol import ModelUnavailable
from wisp.session.saved_threads import Resumed

_FALLBACK = "system"
_RECALLED_CHARACTERS = 300


def greet(chat: Chat) -> None:
    """Show the version, any notes on the set-up, and where a resumed conversation left off."""
    session = chat.session
    chat.person.note(f"wisp {__version__} · /help lists commands · !CMD runs one yourself")
    for note in (*session.notes, *chat.thread.notes):
        chat.person.note(note, "warning")
    if session.resumed:
        chat.person.note(where_it_left_off(session.resumed, session.settings.model))


async def find_model(chat: Chat) -> None:
    """Open the chat's model. If it is unavailable, fall back to `system`, unless the person named it with -m."""
    name, show = chat.session.settings.model, chat.narrator.show
    if name == _FALLBACK:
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
    if chat.session.settings.model == _FALLBACK:
        with suppress(WispError):
            await chat.session.models.open(_FALLBACK, download=False)


async def _fall_back(chat: Chat, name: str, reason: str) -> None:
    try:
        await chat.session.models.open(_FALLBACK, chat.narrator.show, download=False)
    except ModelUnavailable:
        front = chat.person.front
        question = f"Use {_FALLBACK}, wisp's own model, instead? It has to be downloaded first."
        if not front.is_interactive or not await chat.person.confirm(question, "Download it"):
            raise WispError(f"{_FALLBACK} is not downloaded, so each message will try {name} again") from None
    await chat.thread.switch_model(_FALLBACK, chat.narrator.show)
    await chat.session.audit.record(ModelFallback(name, reason, _FALLBACK))
    chat.person.note(f"using {_FALLBACK} instead; /model {name} goes back", "warning")


def where_it_left_off(resumed: Resumed, model: str) -> str:
    """Return a few lines that remind the person of a conversation's last turn. `model` is the one that it has now."""
    record = resumed.record
    heading = f"resumed {resumed.name}: {counted(record.turns, 'turn')}"
    if record.model not in (None, model):
        heading += f", held with {record.model}"
    lines = [heading]
    for item in record.items_of(record.turns):
        if isinstance(item.content, PromptEntry | ReplyEntry):
            marker = "›" if isinstance(item.content, PromptEntry) else " "
            lines.append(f"{marker} {shorten(' '.join(item.content.text.split()), _RECALLED_CHARACTERS)}")
    if resumed.cut_off:
        lines.append(resumed.cut_off)
    return "\n".join(lines)
