"""Between wisp's values and the protocol's. Editors render Markdown, so text that wisp did not write is fenced."""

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
from wisp.base.files import is_below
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
    """The prompt, with each file that it mentions as a path, and the text that was attached to it."""
    words, attached = list[str](), list[str]()
    for block in blocks:
        match block:
            case schema.TextContentBlock(text=text):
                words.append(text)
            case schema.ResourceContentBlock(uri=uri):
                words.append(_name_of(uri, directory))
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents(uri=uri, text=text)):
                words.append(name := _name_of(uri, directory))
                attached.append(f"{name}:\n{text}")
            case _:
                raise UsageError("wisp takes only text and text files; leave out the image, audio or binary file")
    prompt = ""
    for piece in words:
        is_apart = not prompt or prompt[-1].isspace() or piece[:1] in " \n\t.,;:?!)"
        prompt += piece if is_apart else f" {piece}"
    return prompt, "\n\n".join(attached)


def _name_of(uri: str, directory: Path) -> str:
    if not uri.startswith("file://"):
        return uri
    parts = urlsplit(uri)
    path = os.path.realpath(unquote(parts.path).replace("\0", ""))
    name = os.path.relpath(path, directory) if is_below(path, directory) else path
    return f"{name} ({parts.fragment})" if parts.fragment else name  # The lines that were selected.


def said(text: str) -> Update:
    return schema.AgentMessageChunk(content=_text(text))


def thought(text: str) -> Update:
    return schema.AgentThoughtChunk(content=_text(text))


def aside(*lines: str) -> Update:
    """wisp's own words, set apart from the model's."""
    return said("\n\n" + fenced("\n".join(lines)) + "\n\n")


def fenced(text: str, language: str = "") -> str:
    return report.fenced(visible(without_colour(text).replace("\r\n", "\n")), language)


def progress_title(progress: Progress) -> str:
    share = f" {progress.done * 100 // progress.total}% of {progress.amount(progress.total)}" if progress.total else ""
    return one_line(progress.label) + share


def call_started(id: str, call: ToolCall, directory: Path) -> Update:
    path = call.values.get("path")
    places = [directory / os.path.expanduser(path)] if isinstance(path, str) and "\0" not in path else []
    return schema.ToolCallStart(
        tool_call_id=id,
        title=shorten(
            one_line(call.subject if call.name == "run_command" else f"{call.name} {call.subject}"), _LONGEST_TITLE
        ),
        kind=_KINDS.get(call.name, "other"),
        status="in_progress",
        locations=[schema.ToolCallLocation(path=visible(str(place))) for place in places],
        raw_input=parse(encode(compact(call.values))),
    )


def call_ended(id: str, use: ToolUse) -> Update:
    result = use.result
    hunks = [hunk for change in result.all for hunk in change.hunks] if isinstance(result, FileChange) else ()
    body = "\n".join(filter(None, (result.body, use.held_back.note if use.held_back else None)))
    text = f"{body}\n{result.for_person()}".lstrip("\n") if isinstance(result, CommandResult) else body
    ended = schema.ToolCallProgress(
        tool_call_id=id, status="completed" if result.ok else "failed", content=_diffs(hunks) or [_fenced_content(text)]
    )
    if hunks:
        ended.locations = [schema.ToolCallLocation(path=visible(hunks[0].path), line=hunks[0].line)]
    return ended


def call_in_question(id: str, request: ApprovalRequest) -> schema.ToolCallUpdate:
    """Some editors show only the title, so that says what the answer is for."""
    about = describe(evolve(request, preview=None) if request.hunks else request)
    where = " OUTSIDE the sandbox" * request.outside_sandbox
    return schema.ToolCallUpdate(
        tool_call_id=id,
        title=one_line(f"{request.level}{where}: {request.line}"),
        status="pending",
        content=[_fenced_content(about), *_diffs(request.hunks)],
    )


def permission_options(request: ApprovalRequest, persist_days: int) -> list[schema.PermissionOption]:
    """The narrowest comes first, since some editors offer only one option of each kind."""
    days = counted(persist_days, "day")
    lasting = {
        Scope.SESSION: "Allow for this session",
        Scope.PROJECT: f"Allow in this project for {days}",
        Scope.ALWAYS: f"Allow anywhere for {days}",
    }
    offered = [] if request.needs_a_person else [Scope.SESSION] if request.level is Level.DANGEROUS else list(lasting)
    return [
        schema.PermissionOption(option_id=Scope.ONCE.value, name="Allow", kind="allow_once"),
        *(schema.PermissionOption(option_id=each.value, name=lasting[each], kind="allow_always") for each in offered),
        schema.PermissionOption(option_id="no", name="Refuse", kind="reject_once"),
    ]


def history(record: Record, directory: Path) -> Iterator[Update]:
    """A conversation, as it was shown."""
    for item in record.items:
        match item.content:
            case PromptEntry(text):
                yield schema.UserMessageChunk(content=_text(text))
            case ThinkingEntry(text):
                yield thought(text)
            case ReplyEntry(text):
                yield said(text)
            case ToolUse() | CommandEntry() as done:
                use = done if isinstance(done, ToolUse) else done.as_call
                if use.preamble.strip():
                    yield said(use.preamble)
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
