import re

import pytest

from wisp.config.settings import Settings
from wisp.models.protocol import Completion, ModelError
from wisp.session.toolset import select


@pytest.fixture
async def thread(talking, model, call):
    """Entry 2 is a command's output of 3,002 lines, most of it held back."""
    model.steps = [call("run_command", command="seq 3000 | sed 's/^1500$/error: disk full/'")]
    async with talking(tools=("run_command", "memory")) as thread:
        await thread.respond("count for me")
        yield thread


@pytest.fixture
def memory(thread, model, call):
    async def ask(request, *replies):
        model.steps = [call("memory", request=request), *replies]
        return (await thread.respond("look")).calls[0].text

    return ask


def test_it_is_offered_only_when_named():
    assert "memory" not in [tool.name for tool in select(None, Settings())]


async def test_a_held_back_output_comes_whole_a_page_at_a_time(memory, model):
    numbers, request = [], "recall entry 2"
    while request:
        page = await memory(request)
        assert len(page.encode()) <= 4096
        numbers += map(int, re.findall(r"^(\d+)\t", page, re.MULTILINE))
        request = more[1] if (more := re.search(r'\[more: memory "(.*)"\]$', page)) else None
    assert numbers == list(range(1, 3003))
    assert page.endswith("[end of what recall found]")
    assert 'to see it: memory "recall entry 2"' in model.requests[2].messages[2].text


async def test_filters_and_targets(memory, thread):
    stored = (await thread.snapshot()).record.entry(2).content.stored
    for request, rows in {
        "2 matching DISK.*full": ["1502\terror: disk full"],
        f"Recall output {stored} lines 3-4": ["3\t1", "4\t2"],
        "recall entry 2 tail 1": ["3002\t3000"],
        "recall turn 1 head 2": ["1\t[entry 1, turn 1: prompt]", "2\tcount for me"],
        "task": ["1\tNo task has been set.", "2\tThe first prompt, entry 1: count for me"],
    }.items():
        assert (await memory(request)).split("\n")[1:-1] == rows
    for request in ("entry 999", "turn 0", "output 00000000", "output ../../x", "summary", "2 matching ([", "recall"):
        assert (await memory(request)).startswith("memory: ")


async def test_summarise_cites_the_notable_lines_with_no_model(memory):
    assert "\nL1502 error: disk full\n" in await memory("summarise entry 2")
    assert (await memory("summarize entry 2 overview")).startswith("3,002 lines; a sample:")


async def test_condense_reads_each_part_and_owns_up_to_those_it_could_not(memory):
    notes = [
        Completion("NONE"),
        Completion("disk full"),
        ModelError("gone"),
        Completion("it ends"),
        Completion("Disk."),
    ]
    assert await memory("condense entry 2: what failed?", *notes) == "Disk.\n[1 part of 4 could not be read]"
    assert (await memory("condense entry 2")).startswith("error: write it as")


async def test_notes_are_proposals_with_a_history(memory, thread, home):
    for request in ("note entity Port = 80", "remember entity: port = 81", "note entity port: 82"):
        assert (await memory(request)).startswith("noted: entity port = 8")
    assert re.findall(r"port: (\d+) — (\w+)", await memory("recall fact port")) == [
        ("80", "superseded"),
        ("81", "superseded"),
        ("82", "current"),
    ]
    assert not home.facts_file.exists()
    for request in ("note nothing", "note machine cpu = 2", "note entity = 3"):
        assert (await memory(request)).startswith("error: ")


async def test_the_model_cannot_replace_the_persons_task(memory, thread):
    assert await memory("task count; objective: 3000 reached") == "noted: task = count; objective: 3000 reached"
    await thread.facts.set_task("sleep")
    assert await memory("task wake") == "error: the person set the task, and only they can change it"
