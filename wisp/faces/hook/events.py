"""Read each client's account of a finished command, and answer with a replacement for its output."""

import os
import re
import time
from pathlib import Path

from wisp.base.filesystem import open_regular
from wisp.base.text import byte_size, encode
from wisp.base.wire import Json, Malformed, compact, parse
from wisp.faces.hook import LONG_OUTPUT
from wisp.faces.hook.summary import LARGEST_OUTPUT, ShellRun, condensed

_CLAUDE_STATUS = re.compile(r"Exit code (\d+)\n")
_CLAUDE_CUT = re.compile(r"^\.\.\. \[\d+ characters truncated\] \.\.\.$", re.MULTILINE)
_CODEX_CUT = re.compile(r"^\.\.\. (?:command output truncated.*|\d+ bytes omitted) \.\.\.$", re.MULTILINE)

_TRANSCRIPT_END_BYTES = 4 << 20
_TRANSCRIPT_TRIES = 20
_TRANSCRIPT_PAUSE_SECONDS = 0.05


def answer(client: str, event: bytes) -> bytes:
    """Return what the hook prints for `client`. It is empty when the output is to stay as it is."""
    answer_for = {"claude": _answer_claude, "codex": _answer_codex}[client]
    return encode(answer_for(parse(event)) or "")


def _answer_claude(event: Json) -> str | None:
    """Answer `resources/claude-code/register.js`, which passes on a Bash call and its result, with plain text."""
    outcome = event["outcome"]
    heading, exit_status = "", 0
    if outcome.get("isError"):
        status = _CLAUDE_STATUS.match(outcome["text"])
        if not status:  # The command was refused or interrupted.
            return None
        heading, exit_status = status[0], int(status[1])
        output = encode(outcome["text"].removeprefix(heading))
    elif outcome["result"]["interrupted"] or outcome["result"].get("backgroundTaskId"):
        return None
    elif saved := outcome["result"].get("persistedOutputPath"):  # The output was too long for the event.
        with open_regular(Path(saved)) as file:
            output = file.read(LARGEST_OUTPUT + 1)
    else:  # The text may be only a preview.
        output = encode(f"{outcome['result']['stdout']}\n{outcome['result']['stderr']}")
    is_cut = bool(_CLAUDE_CUT.search(outcome["text"]))
    text = condensed(ShellRun(event["command"], Path.cwd(), exit_status, output, is_cut))
    if text is None:
        return None
    return heading + text


def _answer_codex(event: Json) -> str | None:
    """Answer a `PostToolUse` event. Codex gives its model `reason` in place of the whole result, and goes on."""
    if byte_size(event["tool_response"]) < LONG_OUTPUT or not event["transcript_path"]:
        return None
    # The event has no exit status, which the replacement must repeat, and has lost more of a long output's middle.
    item = _wait_for_command(Path(event["transcript_path"]), event["tool_use_id"])
    if item is None:
        return None
    output, exit_status = item["aggregated_output"], int(item["exit_code"])
    is_cut = bool(_CODEX_CUT.search(output))
    text = condensed(ShellRun(event["tool_input"]["command"], Path(event["cwd"]), exit_status, encode(output), is_cut))
    if text is None:
        return None
    reason = f"Process exited with code {exit_status}\n{text}"
    return compact({"continue": False, "stopReason": "wisp condensed this output", "reason": reason})


def _wait_for_command(transcript: Path, call_id: str) -> Json | None:
    """Find a finished command in Codex's transcript, which Codex may still be writing."""
    for _ in range(_TRANSCRIPT_TRIES):
        if item := _find_command(transcript, call_id):
            return item
        time.sleep(_TRANSCRIPT_PAUSE_SECONDS)
    return None


def _find_command(transcript: Path, call_id: str) -> Json | None:
    with open_regular(transcript) as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TRANSCRIPT_END_BYTES))
        lines = [line for line in file if encode(call_id) in line]
    for line in reversed(lines):
        try:
            item: Json = parse(line)["payload"].get("item", {})
        except Malformed:  # The first line may have lost its start, and the last may not have its end yet.
            continue
        if item.get("id") == call_id and item.get("exit_code") is not None:
            return item
    return None
