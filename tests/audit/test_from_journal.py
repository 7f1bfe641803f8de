import pytest
import trio

from tests.support.model_server import calls, refusal
from tests.support.threads import conversation
from wisp.audit import reader
from wisp.audit.from_journal import events_for
from wisp.base.wire import to_json
from wisp.journal import file as journals
from wisp.journal.calls import Decision, ToolCall
from wisp.journal.entries import CallEntry, DecisionEntry, PromptEntry, ResultEntry
from wisp.journal.record import Record
from wisp.journal.results import TextResult
from wisp.models.protocol import ModelError

DERIVED_KINDS = ("prompt", "tool.call", "approval.decided", "tool.result", "response", "turn.stopped", "error")


def stored_entries(home):
    [path] = home.journals.glob("*/*.jsonl")
    return journals.read(path)[0]


async def test_the_stored_journal_alone_gives_its_turns_lines_of_the_log(model, home, project):
    model.script(
        calls("run_command", command="touch made"), "Made.", refusal(500, "oops"), calls("run_command", command="ls")
    )

    def stop_at_a_call(event):
        if isinstance(event, ToolCall):
            scope.cancel()

    async with conversation(project, yes=True) as thread:
        await thread.respond("make it")
        with pytest.raises(ModelError):
            await thread.respond("fail")
        with trio.CancelScope() as scope:
            await thread.respond("look", on_event=stop_at_a_call)

    record, derived = Record(), []
    for entry in stored_entries(home):
        record = record.after(entry)
        derived += [(record.turns, each) for each in events_for(entry, record)]
    logged = reader.read(home.audit_file, reader.Filter(kinds=DERIVED_KINDS))
    assert {line.kind for line in logged} == set(DERIVED_KINDS)
    for line, (turn, each) in zip(logged, derived, strict=True):
        assert (line.kind, line.turn, line.call) == (each.event.kind, turn, each.call_id)
        assert line.details == to_json(each.event)
        assert each.id in (None, line.raw["id"])


async def test_an_approval_is_on_disk_before_its_command_runs(model, home, project):
    model.script(calls("run_command", command="touch made; sleep 600"))
    on_disk = []

    def look_and_stop(event):
        if isinstance(event, Decision):
            on_disk.append(stored_entries(home)[-1])
            scope.cancel()

    async with conversation(project, yes=True) as thread:
        with trio.CancelScope() as scope:
            await thread.respond("make it", on_event=look_and_stop)
    assert (on_disk[0].decision.command, on_disk[0].decision.outcome) == ("touch made", "approved")


def test_a_decision_between_two_calls_goes_with_the_later_one():
    decision = Decision("pytest", "pytest", "approved")
    call = [CallEntry(ToolCall("fix", "{}")), ResultEntry(TextResult("ok"))]
    record = Record.of([PromptEntry("go"), *call, DecisionEntry(decision), *call, *call])
    assert [use.decisions for use in record.calls_of(1)] == [(), (decision,), ()]


async def test_a_refused_prompt_is_logged_and_stays_out_of_the_conversation(model, home, project):
    async with conversation(project) as thread:
        with pytest.raises(ModelError, match="Send less"):
            await thread.respond("word " * 500_000)
        assert (await thread.snapshot()).record.turns == 0
    assert [line.kind for line in reader.read(home.audit_file, reader.Filter(turn=1))] == ["prompt", "error"]
