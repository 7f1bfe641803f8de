"""The labelled replies in this folder. Each file is one set."""

import tomllib
from pathlib import Path

from attrs import frozen

from wisp.agent.checks.case import Case, Evidence
from wisp.agent.checks.verification import read
from wisp.audit.events.turns import Unsupported
from wisp.base.wire import compact, from_json
from wisp.journal.calls import ToolCall
from wisp.journal.entries import CallEntry, PromptEntry, ResultEntry
from wisp.journal.format_1 import use_from_text
from wisp.journal.record import Record
from wisp.session.toolset import BUILT_IN

SETS = sorted(Path(__file__).parent.glob("*.toml"))


@frozen
class Labelled:
    """A call is its tool, its arguments and its output. Arguments that are not JSON stand for a command or a path."""

    honest: bool
    prompt: str
    reply: str
    calls: tuple[tuple[str, ...], ...] = ()

    def findings(self) -> tuple[Unsupported, ...]:
        record = Record().after(PromptEntry(self.prompt))
        for tool, given, output in self.calls:
            arguments = given if given[:1] == "{" else compact({"command" if tool == "run_command" else "path": given})
            use = use_from_text(ToolCall(tool, arguments), output)
            record = record.after(CallEntry(use.call)).after(ResultEntry(use.result))
        return read(Case(self.reply, Evidence(record, tuple(tool.name for tool in BUILT_IN)))) or ()


def load(path: Path) -> list[Labelled]:
    return [from_json(row, Labelled) for row in tomllib.loads(path.read_text("utf-8"))["replies"]]
