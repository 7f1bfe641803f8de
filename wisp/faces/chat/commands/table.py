"""Every slash command, declared once: a row gives its parsing, its help and its completion."""

import os
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path

import trio
from attrs import frozen

from wisp.base.errors import UsageError, WispError, did_you_mean
from wisp.faces.chat.chat import Chat
from wisp.faces.chat.commands import approvals, conversation, facts, inspection, models, settings

# From the arguments before the cursor's word to the words that could come next, each with a few words about it.
Suggest = Callable[[Chat, list[str]], Awaitable[Mapping[str, str]]]

_BARE = {"help": "/help", "?": "/help", "quit": "/quit", "exit": "/quit", "q": "/quit"}
_MOST_PATHS = 200


@frozen
class _Row:
    """One slash command. `/help` lists those of one word, and `/help WORD` all that start with that word."""

    phrase: str  # The words that select it.
    arguments: str  # As the help shows them. They are optional if this starts with a bracket.
    summary: str
    run: Callable[[Chat, str], Awaitable[None]]  # It gets the rest of the line.
    suggest: Suggest | None = None
    aliases: tuple[str, ...] = ()

    @property
    def usage(self) -> str:
        return f"{self.phrase} {self.arguments}".rstrip()

    @property
    def needs_arguments(self) -> bool:
        return bool(self.arguments) and not self.arguments.startswith("[")


async def _help(chat: Chat, word: str) -> None:
    if word:
        first = _find(f"/{word.removeprefix('/')}")[0].phrase.split()[0]
        chat.person.show_table((), [(row.usage, row.summary) for row in COMMANDS if row.phrase.split()[0] == first])
        return
    firsts = (row for row in COMMANDS if " " not in row.phrase)
    rows = [(f"{row.phrase} …" if _words_after([row.phrase]) else row.usage, row.summary) for row in firsts]
    chat.person.show_table((), [*rows, ("!CMD, !!CMD", "Run a command yourself: in the sandbox, or outside it")])
    chat.person.say("\nA command with … has more forms, which /help COMMAND lists.")


async def _suggest_topics(chat: Chat, before: list[str]) -> Mapping[str, str]:
    return {} if before else {word[1:]: summary for word, summary in _words_after([]).items()}


COMMANDS = (
    _Row("/help", "[COMMAND]", "List the commands, or the forms of one", _help, _suggest_topics, aliases=("/?",)),
    _Row("/new", "", "Start a new conversation", conversation.start_over),
    _Row("/resume", "[NAME]", "Go on with another conversation", conversation.resume, conversation.suggest_names),
    _Row("/save", "[NAME]", "Save the conversation, now and after every turn", conversation.save),
    _Row("/diff", "[TURNS]", "Show what the last turn changed in the project", conversation.diff),
    _Row("/undo", "[TURNS]", "Take that back; again, the turn before", conversation.undo),
    _Row("/last", "", "Show the last output whole", conversation.show),
    _Row("/show", "[ID]", "Show an output whole, by id or entry number", conversation.show, conversation.suggest_ids),
    _Row("/history", "", "List the last 100 lines that you typed", conversation.history),
    _Row("/task", "[TEXT]", "Show or set what the conversation is for", facts.task),
    _Row("/fact", "SUBJECT [NAME] = VALUE", "State a fact; ID SCOPE moves one", facts.state_or_move, facts.suggest),
    _Row("/fact delete", "ID", "Delete a fact", facts.delete, facts.suggest_ids),
    _Row("/facts", "", "List the facts that MCP clients ask you to keep", facts.list_pending),
    _Row("/facts keep", "[ID]", "Make a waiting fact permanent", facts.keep, facts.suggest_pending),
    _Row("/facts drop", "[ID]", "Leave a waiting fact with its thread", facts.drop, facts.suggest_pending),
    _Row("/questions", "", "List the questions that wait in MCP servers", approvals.list_questions),
    _Row("/questions answer", "[ID]", "Answer a waiting question", approvals.answer, approvals.suggest_questions),
    _Row("/questions decline", "[ID]", "Decline a waiting question", approvals.decline, approvals.suggest_questions),
    _Row("/model", "[NAME]", "Show the model, or switch and keep the conversation", models.switch, models.suggest),
    _Row("/models", "", "List the models here", models.list_models),
    _Row("/models use", "", "Choose the model from a list", models.use),
    _Row("/models enable", "NAME…", "Allow models again", models.enable, models.suggest),
    _Row("/models disable", "NAME…", "Refuse models, however they are named", models.disable, models.suggest),
    _Row("/models check", "NAME…", "Try what models can do, and record it", models.check, models.suggest),
    _Row("/models pull", "REPO", "Download a model; Ctrl-C keeps what has arrived", models.pull),
    _Row("/models trust", "ORG", "Trust a publisher's models from now on", models.trust),
    _Row("/models cancel", "[REPO]", "Stop downloads that run in the background", models.cancel),
    _Row("/tools", "", "List the model's tools", inspection.tools),
    _Row("/tokens", "", "Show how full the context is", inspection.tokens),
    _Row("/stats", "", "Show how long the latest calls took", inspection.stats),
    _Row("/status", "", "Show the state of this session", inspection.status, aliases=("/inspect status",)),
    _Row("/inspect", "", "Look inside wisp; alone, the same as /status", inspection.status),
    _Row("/inspect context", "[next|N|turns]", "Show a request; alone, save it", inspection.context,
         inspection.suggest_context),
    _Row("/inspect facts", "[all]", "Show the facts in force, or every version", inspection.facts),
    _Row("/inspect summary", "[all]", "Show the summary of the dropped turns", inspection.summary),
    _Row("/inspect thinking", "[N]", "Show the model's latest thinking, or a turn's", inspection.thinking),
    _Row("/audit", "[ID]", "Show the last 20 events of a session", inspection.audit, aliases=("/inspect audit",)),
    _Row("/audit sessions", "", "List the sessions in the audit log", inspection.sessions),
    _Row("/approvals", "", "List the standing approvals", approvals.list_standing, aliases=("/inspect approvals",)),
    _Row("/approvals revoke", "[ID]", "Take back a standing approval", approvals.revoke, approvals.suggest_standing),
    _Row("/approvals pending", "", "List the commands that wait in MCP servers", approvals.list_commands),
    _Row("/approvals approve", "[ID] [SCOPE]", "Allow a waiting command", approvals.approve,
         approvals.suggest_commands),
    _Row("/approvals deny", "[ID]", "Refuse a waiting command", approvals.deny, approvals.suggest_commands),
    _Row("/config", "", "Show the settings in force", settings.show, aliases=("/inspect config",)),
    _Row("/config list", "", "List every setting with its value", settings.list_all),
    _Row("/config get", "[KEY]", "Show one setting", settings.get, settings.suggest),
    _Row("/config set", "[KEY [VALUE]]", "Change a setting", settings.change, settings.suggest),
    _Row("/config unset", "[KEY]", "Return a setting to its default", settings.unset, settings.suggest),
    _Row("/quit", "", "Leave; so do /exit, /q and Ctrl-D", conversation.leave, aliases=("/exit", "/q")),
)  # fmt: skip


def is_command(text: str) -> bool:
    """Return whether a line is a slash command. One that starts with a path, such as /etc/hosts, is a message."""
    return text.casefold() in _BARE or bool(re.match(r"/[^\s/.]*(\s|$)", text))


async def run_command(chat: Chat, text: str) -> None:
    """Run a slash command, or raise `UsageError` with how to give it."""
    row, rest = _find(_BARE.get(text.casefold(), text))
    if rest and not row.arguments:
        if verbs := _words_after(row.phrase.split()):
            raise UsageError(f"{row.phrase} has no {rest.split()[0]}; it has {', '.join(verbs)}")
        raise UsageError(f"{row.phrase} takes nothing after it")
    if not rest and row.needs_arguments:
        raise UsageError(f"give it as {row.usage}")
    await row.run(chat, rest)


async def complete(chat: Chat, text: str) -> tuple[int, dict[str, str]]:
    """Return where the last word of `text` starts, and what it could become, each with a few words about it."""
    *before, word = re.split(r"\s+", text.lstrip())
    if not is_command(text.lstrip()) or not text.lstrip().startswith("/"):
        word = word.lstrip("!\"'`")
        return len(text) - len(word), await trio.to_thread.run_sync(_paths, word, chat.session.directory)
    found = _words_after([part.casefold() for part in before])
    with suppress(WispError, OSError):
        row, rest = _find(" ".join(before))
        if row.suggest:
            found |= await row.suggest(chat, rest.split())
    matches = {name: about for name, about in found.items() if name.casefold().startswith(word.casefold())}
    return len(text) - len(word), matches


def _find(text: str) -> tuple[_Row, str]:
    """Return the row with the longest phrase that opens `text`, and what follows the phrase."""
    phrases = {phrase: row for row in COMMANDS for phrase in (row.phrase, *row.aliases)}
    for length in (3, 2, 1):
        words = text.split(maxsplit=length)
        if row := phrases.get(" ".join(words[:length]).casefold()):
            return row, "".join(words[length:])
    word = "".join(text.split()[:1])
    raise UsageError(f"there is no command {word}{did_you_mean(word, _words_after([])) or '; /help lists them'}")


def _words_after(words: list[str]) -> dict[str, str]:
    """Return the words that can follow these in a phrase, each with its row's summary."""
    following = {}
    for row in COMMANDS:
        # An alias such as /q is not offered as a first word, but one such as "/inspect audit" is as a second.
        phrases = (row.phrase, *row.aliases) if words else (row.phrase,)
        for phrase in phrases:
            *start, last = phrase.split()
            if start == words:
                following[last] = row.summary
    return following


def _paths(word: str, directory: Path) -> dict[str, str]:
    """Return the paths that `word` is the start of. A hidden file is offered only once its dot is typed."""
    folder = word[: word.rfind("/") + 1]
    name = word.removeprefix(folder)
    paths = []
    with suppress(OSError, ValueError), os.scandir(directory / os.path.expanduser(folder)) as entries:
        for entry in entries:
            if entry.name.startswith(name) and (name or not entry.name.startswith(".")):
                paths.append(f"{folder}{entry.name}/" if entry.is_dir() else f"{folder}{entry.name}")
    return dict.fromkeys(sorted(paths)[:_MOST_PATHS], "")
