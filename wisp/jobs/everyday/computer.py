"""Answer a question about this computer. The model picks the topic, and the report is the system's own."""

import re
import shutil

import psutil
import trio

from wisp.jobs.asking import Rejected, choice, prompts_of
from wisp.jobs.context import JobContext
from wisp.jobs.everyday.shell_lines import write_line
from wisp.jobs.report import fenced
from wisp.journal.outcomes import Command, Done, NotDone, Outcome, Prose, Rows, Task, Unsure
from wisp.journal.results import Result, TableResult
from wisp.privacy.redaction import mask_secrets
from wisp.risk.verdict import RatedLine
from wisp.workspace.files import words_and_quotes

_SHOWN_CHARACTERS = 2000
_HIGHEST_PORT = 65535


async def run(task: Task, context: JobContext) -> Outcome:
    topics = prompts_of("computer")["topics"]
    topic = await context.ask(choice("computer.topic", {"words": task.in_full}, topics))
    if topic is None:
        return await _by_a_command(task, context)
    if topic == "installed":
        return await _version(task, context)
    if topic == "date":
        zone = re.search(r"\b[A-Z]\w+/[A-Z]\w+\b|\bUTC\b", task.words)
        return _report(await context.call("current_date", timeZone=zone and zone[0]), "the clock")
    arguments: dict[str, object] = {"topic": topic, "process": ""}
    if topic == "ports":
        arguments |= _port_in(task.words)
    elif topic == "process":
        name = await _program_named(task, context)
        arguments = {"topic": "process", "process": name} if name else {"topic": "processes", "process": ""}
        port = _port_in(name or "")
        if port and not psutil.pid_exists(port["port"]):  # As in "8080 is taken, what is the pid".
            arguments = {"topic": "ports", "process": "", **port}
    elif topic == "folderSizes":
        folders = [word for word in words_and_quotes(task.words) if word.startswith(("/", "~", "./"))]
        arguments["path"] = folders[0] if folders else "."
    return _report(await context.call("system_info", **arguments), "the system's own report")


def _port_in(words: str) -> dict[str, int]:
    """Return the argument for the one number that could be a port, or else none."""
    numbers = [int(number) for number in re.findall(r"(?<![\w.])\d{1,5}\b(?!\.\d)", words)]
    return {"port": numbers[0]} if len(numbers) == 1 and 0 < numbers[0] <= _HIGHEST_PORT else {}


async def _program_named(task: Task, context: JobContext) -> str | None:
    words = dict.fromkeys(filter(None, words_and_quotes(task.in_full)), "")
    return await context.ask(choice("computer.program", {"words": task.in_full}, words))


async def _version(task: Task, context: JobContext) -> Outcome:
    name = await _program_named(task, context)
    if name is None or not re.fullmatch(r"\w[\w.+-]*", name):
        return await _by_a_command(task, context)
    for program in (name, name.lower(), f"{name.lower()}3"):
        path = await trio.to_thread.run_sync(shutil.which, program)
        if path:
            result = await context.run_tests("go version" if program == "go" else f"{program} --version")
            output = Command(result.command, result.exit_status, result.body[:_SHOWN_CHARACTERS])
            return Done(f"`{program}` is at `{path}`.", (output,) if result.ok else (), checked="the PATH")
    return Unsure(f"No program called `{name}` is on the PATH.", doubt="it may be a library, or go by another name")


def _report(result: Result, source: str) -> Outcome:
    if isinstance(result, TableResult):
        return Done("", (Rows(result.columns, result.rows, result.left_out),), checked=source)
    text = result.for_model()
    return Done("", (Prose(fenced(text) if "\n" in text else text, by_wisp=True),), checked=source)


async def _by_a_command(task: Task, context: JobContext) -> Outcome:
    def only_reads(rated: RatedLine) -> None:
        if not rated.whole.known_safe:
            raise Rejected(f"`{rated.line}` might change something, and a question only reads")

    written = await write_line(task.in_full, context, check=only_reads)
    result = await context.run(written.rated.line)
    shown = (Command(result.command, result.exit_status, mask_secrets(result.body[:_SHOWN_CHARACTERS])),)
    if not result.ok and not result.body.strip():
        return NotDone(f"`{result.command}` failed", shown)
    return Unsure("", shown, doubt="the model chose this command")
