"""Read a saved conversation of format 1 as journal entries.

That format held a whole record in place of entries, and of each result only the text that the model saw. This is the
one place where the text of a result is parsed.
"""

import re
from collections.abc import Iterator
from datetime import datetime

from wisp.base.wire import Json, Malformed, from_json
from wisp.journal.calls import HeldBack, ToolCall, ToolUse
from wisp.journal.entries import (
    CallEntry,
    CommandEntry,
    CompactionEntry,
    FactsEntry,
    FrameEntry,
    InterruptionEntry,
    JournalEntry,
    ModelEntry,
    RequestFrame,
    ResultEntry,
    SettingsEntry,
    Summary,
    UndercountEntry,
)
from wisp.journal.file import entry_from
from wisp.journal.results import (
    INTERRUPTED,
    AnswerResult,
    CommandResult,
    Failed,
    FileChange,
    FilePage,
    Refused,
    Result,
    TextResult,
)

_REPEATED = "[repeated call: "
_HELD_BACK = r"\nheld back: lines (\d+-\d+(?:, \d+-\d+)*)(?: of output (\w+))?\Z"
_REFUSED = r"(?s)error: (\w+) (denied by policy|not approved): (.*)"
_COMMAND = r"(?s)exit status: (-?\d+)(?:\nstdout:\n(.*?))?(?:\nstderr:\n(.*))?"
_MORE = r"\[more: call again with offset (\d+)\]"
_WRITTEN = r"(created|wrote|appended to) .*; now (\d+) bytes"
_REPLACED = r"replaced at line (\d+) of .*?; now (\d+) bytes"


def entries_from(transcript: Json) -> Iterator[JournalEntry]:
    """Yield entries that add up to the record that was saved. Raises `Malformed`."""
    try:
        record, facts = transcript["record"], transcript["facts"]
        yield from (SettingsEntry(from_json(session, str)) for session in transcript["sessions"])
        yield ModelEntry(from_json(transcript["model"], str))
        yield from _items(record["items"], record["turns"])
        yield from (FrameEntry(from_json(frame, RequestFrame)) for frame in record["frames"])
        condensations = from_json(record["condensations"], int)
        first_turn = from_json(record["firstActiveTurn"], int)
        for summary in record["summaries"]:
            yield CompactionEntry(condensations, first_turn, from_json(summary, Summary))
        yield CompactionEntry(condensations, first_turn)
        yield UndercountEntry(from_json(record["undercount"], int))
        yield from_json({"next": facts["next"], "changed": facts["facts"]}, FactsEntry)
    except (KeyError, TypeError, AttributeError):
        raise Malformed("a part of it is missing, or has the wrong form") from None


def _items(items: list[Json], turns: int) -> Iterator[JournalEntry]:
    under_way = False
    prompts = 0
    for number, item in enumerate(items, 1):
        if item["id"] != number:
            raise Malformed(f"entry {number} is missing or out of order")
        old, time = item["content"], from_json(item["time"], datetime)
        if under_way and old["kind"] in ("prompt", "command", "notice"):
            yield InterruptionEntry("stopped", time=time)
        under_way = old["kind"] in ("prompt", "call", "thinking")
        if old["kind"] == "prompt":
            prompts += 1
        match old["kind"]:
            case "call":
                use = use_from_text(from_json(old["call"], ToolCall), old["output"])
                yield CallEntry(use.call, old.get("preamble", ""), time=time)
                yield ResultEntry(use.result, use.held_back, use.repeat, event=old.get("event"), time=time)
            case "command":
                yield _typed_command(old, time)
            case _:
                yield entry_from(old | {"time": item["time"]})
    if prompts != turns:
        raise Malformed("it does not hold all its turns")


def _typed_command(old: Json, time: datetime) -> CommandEntry:
    text, held_back = _without_held_back(old["output"])
    if text.endswith("\n"):
        text += "\n"  # The saved text had lost its last line break, and a result's body loses one again.
    result = CommandResult(old["command"], old["exitStatus"] or 0, text)
    stopped = old["exitStatus"] is None
    return CommandEntry(result, old["directory"], old["lines"], held_back, stopped, old["event"], time=time)


def use_from_text(call: ToolCall, text: str) -> ToolUse:
    """Return a use of `call` for which the model reads `text`. If no typed result gives just that, it is plain text."""
    repeat = None
    if text.startswith(_REPEATED):
        text, repeat = text.partition("\n")[2], 2
    text, held_back = _without_held_back(text)
    result = _result(call, text)
    if result.for_model() != text:
        result = TextResult(text)
    return ToolUse(call, result, held_back, repeat)


def _without_held_back(text: str) -> tuple[str, HeldBack | None]:
    note = re.search(_HELD_BACK, text)
    if not note:
        return text, None
    ranges = tuple((int(first), int(last)) for first, last in re.findall(r"(\d+)-(\d+)", note[1]))
    return text[: note.start()], HeldBack(ranges, note[2])


def _result(call: ToolCall, text: str) -> Result:
    subject = str(call.values.get("command") or call.values.get("path") or "")
    if refusal := re.fullmatch(_REFUSED, text):
        action, how, reason = refusal.groups()
        return Refused(action, subject, "approver" if how == "not approved" else "policy", reason)
    if text == INTERRUPTED.for_model():
        return INTERRUPTED
    if text.startswith("error: "):
        return Failed(text.removeprefix("error: "))
    if text.startswith("exit status: "):
        return _command(subject, text)
    match call.name:
        case "read_file":
            return _page(subject, text)
        case "edit_file":
            return _change(subject, str(call.values.get("mode")), text)
        case "ask":
            label, _, answer = text.partition(": ")
            return AnswerResult(text, answer if label in ("answer", "chose") else None)
    return TextResult(text)


def _page(path: str, text: str) -> FilePage:
    rows = re.findall(r"(?m)^(\d+)\t(.*)$", text)
    more = re.search(rf"{_MORE}\Z", text)
    offset = int(rows[0][0]) if rows else 1
    next_offset = int(more[1]) if more else None
    return FilePage(path, offset, tuple(line for _, line in rows), next_offset)


def _change(path: str, mode: str, text: str) -> Result:
    if written := re.fullmatch(_WRITTEN, text):
        return FileChange(path, mode, created=written[1] == "created", size=int(written[2]))
    if replaced := re.match(_REPLACED, text):
        line, size = int(replaced[1]), int(replaced[2])
        lines = tuple(re.findall(r'; line \d+ now: "(.*?)"(?=; line \d+ now|; kept the|\Z)', text))
        return FileChange(path, "replace", False, size, line, lines, reindented=not text.endswith('"'))
    return TextResult(text)


def _command(line: str, text: str) -> Result:
    """Read a command's result from its stored text.

    If there is output, a line that looks like a note of wisp's stays in it, since it may have come from there.
    """
    if match := re.fullmatch(_COMMAND, text):
        stdout, stderr = ("" if stream is None else stream + "\n" for stream in match.group(2, 3))
        return CommandResult(line, int(match[1]), stdout, stderr)
    status, *notes = text.removeprefix("exit status: ").split("\n")
    if re.fullmatch(r"-?\d+", status):
        return CommandResult(line, int(status), notes=tuple(notes))
    return TextResult(text)
