"""Translate between wisp's values and the protocol's.

Editors render Markdown, so a tool's output and wisp's own lines are put in a code fence.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from acp import schema
from attrs import evolve

from wisp import CommandResult, FileChange, Progress, ToolCall, ToolUse
from wisp.approval.request import ApprovalRequest, Scope
from wisp.base.errors import UsageError
from wisp.base.filesystem import is_below
from wisp.base.text import counted, encode, one_line, shorten, visible, without_colour
from wisp.base.wire import compact, parse
from wisp.faces.approval_text import describe
from wisp.jobs import report
from wisp.journal.entries import CommandEntry, PromptEntry, ReplyEntry, ThinkingEntry
from wisp.journal.record import Record
from wisp.journal.results import Hunk
from wisp.risk.verdict import Level

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AvailableCommandsUpdate
    | schema.SessionInfoUpdate
    | schema.UsageUpdate
)

_KINDS: dict[str, schema.ToolKind] = {
    "read_file": "read",
    "query": "read",
    "search": "search",
    "edit_file": "edit",
    "run_command": "execute",
    "memory": "think",
}
_LONGEST_TITLE = 200


def prompt_from(blocks: Sequence[object], directory: Path) -> tuple[str, str]:
    """Return the prompt, with each file that it mentions given as a path, and the text that was attached to it."""
    words, attached = list[str](), list[str]()
    for block in blocks:
        match block:
            case schema.TextContentBlock(text=text):
                words.append(text)
            case schema.ResourceContentBlock(uri=uri):
                words.append(_name_of(uri, directory))
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents(uri=uri, text=text)):
                name = _name_of(uri, directory)
                words.append(name)
                attached.append(f"{name}:\n{text}")
            case _:
                raise UsageError("wisp takes only text and text files; leave out the image, audio or binary file")
    return _joined(words), "\n\n".join(attached)


def _joined(pieces: Sequence[str]) -> str:
    """Join the pieces of a prompt, with a space wherever two words would otherwise run together."""
    text = ""
    for piece in pieces:
        if text and not text[-1].isspace() and piece[:1] not in " \n\t.,;:?!)":
            text += " "
        text += piece
    return text


def _name_of(uri: str, directory: Path) -> str:
    if not uri.startswith("file://"):
        return uri
    parts = urlsplit(uri)
    path = os.path.realpath(unquote(parts.path).replace("\0", ""))
    name = os.path.relpath(path, directory) if is_below(path, directory) else path
    if parts.fragment:  # It gives the lines that were selected.
        return f"{name} ({parts.fragment})"
    return name


def agent_text(text: str) -> Update:
    """Make the update that adds `text` to the agent's message."""
    return schema.AgentMessageChunk(content=_text(text))


def thought(text: str) -> Update:
    """Make the update that adds `text` to the model's thinking."""
    return schema.AgentThoughtChunk(content=_text(text))


def aside(*lines: str) -> Update:
    """Show wisp's own words, set apart from the model's."""
    return agent_text("\n\n" + fenced("\n".join(lines)) + "\n\n")


def fenced(text: str, language: str = "") -> str:
    """Put `text` in a code fence, with its colour codes removed and its other control characters escaped."""
    return report.fenced(visible(without_colour(text).replace("\r\n", "\n")), language)


def progress_title(progress: Progress) -> str:
    """Describe slow work, with the share of it that is done if that is known."""
    title = one_line(progress.label)
    if progress.total:
        title += f" {progress.done * 100 // progress.total}% of {progress.amount(progress.total)}"
    return title


def call_started(id: str, call: ToolCall, directory: Path) -> Update:
    """Show that a tool call has begun, with the file that it names so that the editor can follow along."""
    title = call.subject if call.name == "run_command" else f"{call.name} {call.subject}"
    locations = []
    path = call.values.get("path")
    if isinstance(path, str) and "\0" not in path:
        locations.append(schema.ToolCallLocation(path=visible(str(directory / os.path.expanduser(path)))))
    return schema.ToolCallStart(
        tool_call_id=id,
        title=shorten(one_line(title), _LONGEST_TITLE),
        kind=_KINDS.get(call.name, "other"),
        status="in_progress",
        locations=locations,
        raw_input=parse(encode(compact(call.values))),  # The round trip replaces any half of a surrogate pair.
    )


def call_ended(id: str, use: ToolUse) -> Update:
    """Show how a tool call ended: as a diff if it changed files, and otherwise as its output."""
    hunks = []
    if isinstance(use.result, FileChange):
        hunks = [hunk for change in use.result.all for hunk in change.hunks]
    ended = schema.ToolCallProgress(tool_call_id=id, status="completed" if use.result.ok else "failed")
    if hunks:
        ended.content = _diffs(hunks)
        ended.locations = [schema.ToolCallLocation(path=visible(hunks[0].path), line=hunks[0].line)]
    else:
        ended.content = [_fenced_content(_output_of(use))]
    return ended


def _output_of(use: ToolUse) -> str:
    parts = [use.result.body]
    if use.held_back:
        parts.append(use.held_back.note)
    text = "\n".join(part for part in parts if part)
    if isinstance(use.result, CommandResult):
        return f"{text}\n{use.result.for_person()}".lstrip("\n")
    return text


def call_in_question(id: str, request: ApprovalRequest) -> schema.ToolCallUpdate:
    """Describe a call that needs approval. Some editors show only the title, so it has the risk and the whole line."""
    about = describe(evolve(request, preview=None) if request.hunks else request)
    where = " OUTSIDE the sandbox" if request.outside_sandbox else ""
    return schema.ToolCallUpdate(
        tool_call_id=id,
        title=one_line(f"{request.level}{where}: {request.line}"),
        status="pending",
        content=[_fenced_content(about), *_diffs(request.hunks)],
    )


def permission_options(request: ApprovalRequest, persist_days: int) -> list[schema.PermissionOption]:
    """Return the answers to offer. The narrowest comes first, since some editors offer only one option of each kind."""
    days = counted(persist_days, "day")
    lasting = {
        Scope.SESSION: "Allow for this session",
        Scope.PROJECT: f"Allow in this project for {days}",
        Scope.ALWAYS: f"Allow anywhere for {days}",
    }
    if request.needs_a_person:
        offered = []
    elif request.level is Level.DANGEROUS:
        offered = [Scope.SESSION]
    else:
        offered = list(lasting)
    return [
        schema.PermissionOption(option_id=Scope.ONCE.value, name="Allow", kind="allow_once"),
        *(schema.PermissionOption(option_id=each.value, name=lasting[each], kind="allow_always") for each in offered),
        schema.PermissionOption(option_id="no", name="Refuse", kind="reject_once"),
    ]


def history(record: Record, directory: Path) -> Iterator[Update]:
    """Yield the updates that show a whole conversation again."""
    for item in record.items:
        match item.content:
            case PromptEntry(text):
                yield schema.UserMessageChunk(content=_text(text))
            case ThinkingEntry(text):
                yield thought(text)
            case ReplyEntry(text):
                yield agent_text(text)
            case ToolUse() | CommandEntry() as done:
                use = done if isinstance(done, ToolUse) else done.as_call
                if use.preamble.strip():
                    yield agent_text(use.preamble)
                yield call_started(f"entry-{item.id}", use.call, directory)
                yield call_ended(f"entry-{item.id}", use)


def _diffs(hunks: Sequence[Hunk]) -> list[Any]:
    return [
        schema.FileEditToolCallContent(path=visible(hunk.path), old_text=hunk.before, new_text=hunk.after)
        for hunk in hunks
    ]


def _fenced_content(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=_text(fenced(text)))


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=encode(text).decode())  # Half a surrogate pair cannot be sent.
