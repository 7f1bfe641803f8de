"""The public API, used as a program would: through the top of `wisp` alone."""

import asyncio
import inspect
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import pytest
import trio

import wisp
from tests.support.model_server import calls, refusal

PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text()
SURFACE = """Command Diff Done JobResult NotDone Outcome Place Prose Rows Task Unsure

AnswerResult ApprovalRequest Approved AuditEntry BlockingSession BlockingThread CommandResult Decision Denied Event
Failed FileChange FilePage ModelError Note Progress Queued Refused Reply Result Scope Session TableResult Text
TextResult Thinking Thread ThreadClosed Tool ToolCall ToolUse UsageError WispError open open_blocking tool
CheckResult Citation QueryResult SearchResult
"""


@pytest.fixture
def model(model):
    model.otherwise = "Right."
    return model


@pytest.fixture
async def thread(model, project):
    async with wisp.open(project) as session:
        yield await session.thread()


def test_the_surface_is_pinned_typed_and_documented():
    assert sorted(wisp.__all__) == sorted(SURFACE.split())
    assert [name for name in wisp.__all__ if not (getattr(wisp, name) and re.search(rf"[`.(]{name}\b", PAGE))] == []
    assert Path(wisp.__file__).with_name("py.typed").exists()
    pinned = {
        wisp.open: "directory model instructions tools built_in_tools approver attended",
        wisp.tool: "function name description parameters effect",
        wisp.Session.thread: "self name instructions tools model think command_timeout",
        wisp.Thread.respond: "self prompt schema input task on_event",
        wisp.Reply: "turn text output calls ran truncated seconds usage",
        wisp.ToolUse: "call result held_back decisions",
    }
    for function, names in pinned.items():
        assert set(names.split()) <= inspect.signature(function).parameters.keys()


def test_importing_wisp_loads_nothing_else():
    code = "import sys, wisp; print([name for name in sys.modules if name.startswith(('wisp.', 'trio'))])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_the_first_examples_run_as_they_are_written(model, tmp_path):
    (tmp_path / "shop").mkdir()
    model.script(calls("edit_file", path="tax.py", mode="write", content="RATE = 2\n"), "I wrote tax.py.")
    model.script(calls("run_command", command="echo 1 failed; false"), "No.", {"passed": False, "failing": ["tax"]})
    model.script("It sells fruit.")
    examples = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    outputs = ("done ['tax.py']\n", "['tax'] ran: run_command (1 failed)\n", "It sells fruit.\n")
    for example, printed in zip(examples, outputs, strict=False):
        done = subprocess.run([sys.executable, "-c", example], cwd=tmp_path, text=True, capture_output=True)
        assert (done.stdout, done.stderr) == (printed, "")


async def test_events_stream_in_order_and_end_with_the_reply(model, thread):
    model.script(calls("run_command", command="echo ripe"), calls("run_command", command="rm -r a"), "Ripe.")
    async with thread.stream("check") as stream:
        events = [event async for event in stream if not isinstance(event, wisp.AuditEntry)]
    kinds = "Queued ToolCall ToolUse ToolCall Decision ToolUse Text Reply"
    assert [type(event).__name__ for event in events] == kinds.split()
    ran, refused = events[-1].calls
    assert (events[2], ran.result.stdout, refused.result.by) == (ran, "ripe\n", "approver")
    assert events[-1].refusals == (events[4],)


async def test_a_stream_raises_a_failure_and_leaving_it_stops_the_turn(model, thread):
    model.script(refusal(500, "oops"), calls("run_command", command="sleep 600"))
    with pytest.raises(wisp.ModelError):
        async with thread.stream("fail") as stream:
            async for _ in stream:
                pass
    async with thread.stream("wait") as stream:
        async for event in stream:
            if isinstance(event, wisp.ToolCall):
                break
    assert (await thread.respond("there?")).turn == 3


@dataclass
class Line:
    item: str
    count: int = 1


async def test_your_own_tool_is_described_validated_gated_and_called(model, project):
    asked, orders = [], []

    @wisp.tool(effect="read")
    def stock(item: Annotated[str, "Its code."], shop: Literal["north", "south"] = "north") -> dict:
        """How many are in stock."""
        return {shop: {"pear": 3}[item]}

    async def order(lines: list[Line]):
        """Order more."""
        orders.append(lines)

    def approver(request):
        asked.append(request.command)
        return "plum" not in request.command

    script = [
        calls("stock", item="pear", shop=None),
        calls("stock", item="fig"),
        calls("stock", item="pear", shop="east"),
        calls("order", lines=[{"item": "plum"}]),
        calls("order", lines=[{"item": "pear", "count": 2}]),
    ]
    model.script(*script)
    async with wisp.open(project, tools=[stock, order], built_in_tools=[], approver=approver) as session:
        reply = await (await session.thread()).respond("restock")
    assert [use.text for use in reply.calls] == [
        '{"north":3}',
        "error: stock raised KeyError: 'fig'",
        "error: bad arguments for stock: shop: 'east' is not one of ['north', 'south']",
        "error: call not approved: the approver said no",
        "done",
    ]
    assert (len(asked), orders) == (2, [[Line("pear", 2)]])
    offered = [tool["function"] for tool in model.requests[0]["tools"]]
    assert [tool["name"] for tool in offered] == ["stock", "order"]
    assert offered[0]["parameters"]["properties"]["item"] == {"type": "string", "description": "Its code."}


async def test_a_tool_may_bring_its_own_schema(model, project):
    schema = {"properties": {"from": {"type": "integer", "minimum": 1}}, "required": ["from"]}
    count = wisp.tool(
        lambda **given: given["from"] + 1, name="next", description="Count.", parameters=schema, effect="read"
    )
    model.script(calls("next", **{"from": 0}), calls("next", **{"from": 4}))
    async with wisp.open(project, tools=[count]) as session:
        bad, good = (await (await session.thread()).respond("count")).calls
    assert (type(bad.result), good.text) == (wisp.Failed, "5")


@pytest.mark.parametrize(
    ("answer", "attended", "ran"),
    [(True, True, True), (True, False, False), ("yes", True, False), (wisp.Denied("no"), True, False)],
)
async def test_only_a_persons_clear_yes_lets_a_command_out_of_the_sandbox(answer, attended, ran, model, project):
    model.script(calls("run_command", command="touch made", outsideSandbox=True))
    async with wisp.open(project, approver=lambda _: answer, attended=attended) as session:
        await (await session.thread()).respond("go")
    assert (project / "made").exists() == ran


async def test_bad_arguments_say_what_to_do(model, project):
    def read_file(path: str):
        """Mine."""

    def vague(thing):
        """Anything."""

    for options, message in [
        ({"directory": project / "gone"}, "not a folder"),
        ({"tools": [read_file]}, "already a tool read_file"),
        ({"tools": [vague]}, "thing of vague must be"),
        ({"tools": [lambda: 1]}, "cannot name a tool"),
        ({"built_in_tools": ["read_fil"]}, "did you mean read_file"),
    ]:
        with pytest.raises(wisp.UsageError, match=message):
            async with wisp.open(**options):
                pass
    async with wisp.open(project) as session:
        with pytest.raises(wisp.UsageError, match="cannot name a thread"):
            await session.thread("../up")
        thread = await session.thread("a", tools=[])
        assert await session.thread("a") is await session.thread("a", tools=[]) is thread
        with pytest.raises(wisp.UsageError, match="other settings"):
            await session.thread("a", tools=["read_file"])
    with pytest.raises(wisp.ThreadClosed):
        await thread.respond("late")


async def test_a_closed_thread_opens_again_with_its_turns_and_its_few_tools(model, project):
    async with wisp.open(project) as session:
        first = await session.thread("release", tools=["read_file"])
        await first.respond("one")
        await first.close()
        with pytest.raises(wisp.ThreadClosed):
            await first.respond("two")
        assert (await (await session.thread("release")).respond("two")).turn == 2
    assert [tool["function"]["name"] for tool in model.requests[-1]["tools"]] == ["read_file"]


def test_asyncio_awaits_a_turn_and_cancelling_it_stops_the_command(model, project):
    model.script(calls("run_command", command="touch up; sleep 600"))

    async def main(thread):
        turn = asyncio.wrap_future(thread.submit("wait"))
        while not (project / "up").exists():  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        turn.cancel()
        return await asyncio.wrap_future(thread.submit("there?"))

    started = time.monotonic()
    with wisp.open_blocking(project, approver=lambda _: True) as session:
        thread = session.thread()
        assert asyncio.run(main(thread)).turn == 2
    assert time.monotonic() - started < 100  # Short of the command's own limit.
    with pytest.raises(wisp.ThreadClosed):
        thread.respond("late")
    with pytest.raises(wisp.UsageError), wisp.open_blocking(project / "gone"):
        pass


async def test_threads_take_turns_side_by_side(model, project):
    model.otherwise = lambda body: body["messages"][-1]["content"]
    replies = {}

    async def ask(name):
        replies[name] = (await (await session.thread(name)).respond(name)).text

    async with wisp.open(project) as session, trio.open_nursery() as nursery:
        for name in "abc":
            nursery.start_soon(ask, name)
    assert replies == {name: name for name in "abc"}
