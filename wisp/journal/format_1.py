"""Reading a transcript of format 1, which held a folded record, and of a result only the text that the model saw."""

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
    """A journal whose fold is the record that was saved. Raises `Malformed`."""
    try:
        record, facts = transcript["record"], transcript["facts"]
        yield from (SettingsEntry(from_json(session, str)) for session in transcript["sessions"])
        yield ModelEntry(from_json(transcript["model"], str))
        yield from _items(record["items"], record["turns"])
        yield from (FrameEntry(from_json(frame, RequestFrame)) for frame in record["frames"])
        state = from_json(record["condensations"], int), from_json(record["firstActiveTurn"], int)
        yield from (CompactionEntry(*state, from_json(summary, Summary)) for summary in record["summaries"])
        yield CompactionEntry(*state)
        yield UndercountEntry(from_json(record["undercount"], int))
        yield from_json({"next": facts["next"], "changed": facts["facts"]}, FactsEntry)
    except (KeyError, TypeError, AttributeError):
        raise Malformed("a part of it is missing, or has the wrong form") from None


def _items(items: list[Json], turns: int) -> Iterator[JournalEntry]:
    under_way = False
    for number, item in enumerate(items, 1):
        if item["id"] != number:
            raise Malformed(f"entry {number} is missing or out of order")
        old, time = item["content"], from_json(item["time"], datetime)
        if under_way and old["kind"] in ("prompt", "command", "notice"):
            yield InterruptionEntry("stopped", time=time)
        under_way, turns = old["kind"] in ("prompt", "call", "thinking"), turns - (old["kind"] == "prompt")
        match old["kind"]:
            case "call":
                use = use_from_text(from_json(old["call"], ToolCall), old["output"])
                yield CallEntry(use.call, old.get("preamble", ""), time=time)
                yield ResultEntry(use.result, use.held_back, use.repeat, event=old.get("event"), time=time)
            case "command":
                (text, held_back), status = _without_held_back(old["output"]), old["exitStatus"]
                result = CommandResult(old["command"], status or 0, text + "\n" * text.endswith("\n"))
                stopped = status is None
                yield CommandEntry(result, old["directory"], old["lines"], held_back, stopped, old["event"], time=time)
            case _:
                yield entry_from(old | {"time": item["time"]})
    if turns:
        raise Malformed("it does not hold all its turns")


def use_from_text(call: ToolCall, text: str) -> ToolUse:
    """Its `text` is the one given. Where no kind of result would give just that, the result is plain text."""
    is_repeat = text.startswith(_REPEATED)
    text, held_back = _without_held_back(text.partition("\n")[2] if is_repeat else text)
    result = _result(call, text)
    return ToolUse(
        call, result if result.for_model() == text else TextResult(text), held_back, 2 if is_repeat else None
    )


def _without_held_back(text: str) -> tuple[str, HeldBack | None]:
    if not (note := re.search(_HELD_BACK, text)):
        return text, None
    ranges = tuple((int(first), int(last)) for first, last in re.findall(r"(\d+)-(\d+)", note[1]))
    return text[: note.start()], HeldBack(ranges, note[2])


def _result(call: ToolCall, text: str) -> Result:
    subject = str(call.values.get("command") or call.values.get("path") or "")
    if match := re.fullmatch(_REFUSED, text):
        return Refused(match[1], subject, "approver" if match[2] == "not approved" else "policy", match[3])
    if text.startswith("error: "):
        return INTERRUPTED if text == INTERRUPTED.for_model() else Failed(text.removeprefix("error: "))
    if text.startswith("exit status: "):
        return _command(subject, text)
    match call.name:
        case "read_file":
            rows, more = re.findall(r"(?m)^(\d+)\t(.*)$", text), re.search(rf"{_MORE}\Z", text)
            offset = int(rows[0][0]) if rows else 1
            return FilePage(subject, offset, tuple(line for _, line in rows), int(more[1]) if more else None)
        case "edit_file" if match := re.fullmatch(_WRITTEN, text):
            return FileChange(subject, str(call.values.get("mode")), match[1] == "created", int(match[2]))
        case "edit_file" if match := re.match(_REPLACED, text):
            lines = tuple(re.findall(r'; line \d+ now: "(.*?)"(?=; line \d+ now|; kept the|\Z)', text))
            return FileChange(subject, "replace", False, int(match[2]), int(match[1]), lines, text[-1] != '"')
        case "ask":
            label, _, answer = text.partition(": ")
            return AnswerResult(text, answer if label in ("answer", "chose") else None)
    return TextResult(text)


def _command(line: str, text: str) -> Result:
    """A line that looks like wisp's note stays in the output, where it may have come from, unless there is none."""
    if match := re.fullmatch(_COMMAND, text):
        stdout, stderr = ("" if stream is None else stream + "\n" for stream in match.group(2, 3))
        return CommandResult(line, int(match[1]), stdout, stderr)
    status, *notes = text.removeprefix("exit status: ").split("\n")
    return CommandResult(line, int(status), notes=tuple(notes)) if re.fullmatch(r"-?\d+", status) else TextResult(text)
