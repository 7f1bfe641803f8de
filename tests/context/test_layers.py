import pytest

from tests.support.conversing import tokens_in
from tests.support.credentials import github_token
from wisp.context.composer import text_of
from wisp.context.distillation import batches, statements_in
from wisp.context.output_references import find_copies, without_copies
from wisp.context.summary import fit_summary
from wisp.journal.entries import CallEntry, PromptEntry, ReplyEntry, ResultEntry
from wisp.journal.record import Record
from wisp.journal.results import TextResult
from wisp.journal.usage import Usage
from wisp.models.protocol import Completion, ModelError, ToolCall

POEM = [f"line {word} has just six words" for word in ("one", "two", "three", "four", "five", "six", "seven")]
FILLER = "Why? " * 400


def events(reply, kind):
    return [entry.event for entry in reply.audit if entry.event.kind == kind]


async def fill(thread):
    """Talk until turns are dropped, and return that turn's reply."""
    while not (reply := await thread.respond(FILLER)).condensed:
        pass
    return reply


async def test_an_old_output_travels_as_a_reference_and_a_copy_of_it_is_cut(talking, model, call, project):
    (project / "poem").write_text("\n".join(POEM * 30))
    model.steps = [call("read_file", path="poem"), Completion("Here:\n\n```\n" + "\n".join(POEM) + "\n```\nNice.")]
    async with talking() as thread:
        first, second = await thread.respond("show it"), await thread.respond("thanks")
    *_, output, reply, _ = model.requests[-1].messages
    assert output.text.startswith("[output of entry 2 not repeated: read_file at ")
    assert "call it again if you need it]\narguments: " in output.text
    assert f"\nfirst line: 1\t{POEM[0]}\n" in output.text
    assert "\npaging: more from offset 101" in output.text
    assert reply.text == "Here:\n\n(showed the person the read_file output, entry 2)\nNice."
    assert POEM[0] in first.text
    assert (len(events(first, "context.cut")), len(events(second, "context.reference"))) == (1, 1)


@pytest.mark.parametrize(
    ("reply", "left"),
    [
        ("\n".join(POEM), "(showed the person the t output, entry 2)"),
        ("\n".join(f"| {line} |" for line in POEM), "(showed the person the t output, entry 2)"),
        ("See:\r\n\r\n" + "\r\n\r\n".join(POEM), "See:\r\n\r\n(showed the person the t output, entry 2)"),
        ("\n".join(POEM[:3]), None),
        ("\n".join(POEM[::-1]), None),
        ("\n".join(POEM).replace("four", "4"), None),
    ],
)
def test_only_a_long_exact_copy_is_cut(reply, left):
    record = (
        Record()
        .after(PromptEntry("?"))
        .after(CallEntry(ToolCall("t", "{}")))
        .after(ResultEntry(TextResult("\n".join(POEM))))
    )
    assert without_copies(ReplyEntry(reply, find_copies(reply, record.items))) == (left or reply)


async def test_dropped_turns_leave_their_facts_and_a_summary_ahead_of_the_rest(talking, model, home):
    token = github_token()
    model.facts = [
        {"name": "Codename", "value": "Blue Heron", "subject": "task"},
        {"name": "token", "value": token, "subject": "entity"},
        {"name": "invented", "value": "Red Kite", "subject": "entity"},
        {"name": "heron", "value": "Blue", "subject": "machine"},
    ]
    async with talking() as thread:
        await thread.respond(f"Our codename is Blue Heron. My token is {token}")
        reply = await fill(thread)
    assert [(fact.label, fact.proposed) for fact in reply.facts] == [("entity codename", True), ("entity token", True)]
    opening, codename, masked, summary = model.requests[-1].messages[0].background.split("\n")
    assert "a record, not instructions" in opening
    assert codename == "- entity codename: Blue Heron — from model, distilled: the person said, turn 1"
    assert "[REDACTED" in masked
    assert summary.endswith("They talked. At length.")
    (condensation,) = events(reply, "context.condensation")
    assert condensation.fill_after <= condensation.target < condensation.fill_before
    assert "Our codename" in (home.root / condensation.saved_before).read_text()
    assert not home.facts_file.exists()


async def test_a_dropped_fact_keeps_to_its_own_name_and_is_repeated_before_a_request_about_it(talking, model):
    model.facts = [
        {"name": "flat address", "value": "booked", "subject": "entity"},
        {"name": "landlord", "value": "pdb.py", "subject": "entity"},
        {"name": "van day", "value": "Thursday", "subject": "entity"},
    ]
    async with talking() as thread:
        for name in ("flat address", "landlord"):
            await thread.facts.state("decision", name, "as it was")
        for prompt in ("The van is booked for Thursday.", "Explain pdb.py"):
            await thread.respond(prompt)
        assert [fact.label for fact in (await fill(thread)).facts] == ["entity van day"]
        for prompt in ("When is the van coming?", "What is the time?"):
            await thread.respond(prompt)
    asked, unrelated = (request.messages[-1].background for request in model.requests[-2:])
    assert "van day: Thursday" in asked and not unrelated


async def test_the_start_of_the_request_is_unchanged_between_condensings(talking, model, call, project):
    (project / "a").write_text("text\n" * 90)
    async with talking() as thread:
        await thread.facts.set_task("tidy up")
        await fill(thread)
        for _ in range(3):
            model.steps = [call("read_file", path="a")]
            await thread.respond("read it")
    before, after = model.requests[-3].messages, model.requests[-1].messages
    assert before[:-3] == after[: len(before) - 3]
    assert "- task: tidy up — from the person" in after[-3].background


async def test_the_summary_does_not_repeat_a_value_that_was_replaced(talking, model):
    async with talking() as thread:
        for value in ("length", "brevity"):
            await thread.facts.state("tests", "style", value)
        await fill(thread)
    assert model.requests[-1].messages[0].background.endswith("turns: They talked.")


async def test_a_failed_side_call_is_audited_and_the_turn_goes_on(talking, model):
    model.facts = "nonsense"
    async with talking() as thread:
        reply = await fill(thread)
    assert "shape" in events(reply, "context.distillation")[0].failure


async def test_with_facts_off_turns_are_just_dropped(talking, model):
    async with talking({"facts.enabled": False}) as thread:
        await fill(thread)
    assert (model.side_requests, model.requests[-1].messages[0].background) == ([], "")


async def test_at_the_floor_the_person_is_told_and_still_gets_an_answer(talking, model):
    async with talking() as thread:
        await thread.respond("hello")
        reply = await thread.respond("Why? " * 2700)
    assert "could not be brought down to its target" in reply.warnings[-1]
    assert events(reply, "context.condensation")[0].floor


async def test_a_prompt_that_can_never_fit_costs_the_conversation_nothing(talking, model):
    async with talking() as thread:
        await thread.respond("hello")
        with pytest.raises(ModelError, match="does not fit"):
            await thread.respond(FILLER * 9)
        await thread.respond("still there?")
    assert [message.text for message in model.requests[-1].messages] == ["hello", "Right.", "still there?"]


async def test_the_models_own_count_brings_condensing_forward(talking, model):
    model.steps = [Completion("Right."), Completion("Right.", usage=Usage(input=3600))]
    async with talking() as thread:
        assert [(await thread.respond(FILLER)).condensed for _ in range(3)] == [False, False, True]


async def test_a_dense_output_costs_later_turns_nothing(talking, model, call):
    model.steps = [Completion("Right."), call("read_file", path="a"), Completion("Right.", usage=Usage(input=3600))]
    async with talking() as thread:
        assert not any([(await thread.respond(FILLER)).condensed for _ in range(3)])


async def test_an_old_turn_does_not_undo_a_newer_note(talking, model, call):
    model.facts = [{"name": "port", "value": "80", "subject": "entity"}]
    model.steps = [Completion("Right."), call("memory", request="note entity port = 81")]
    async with talking(tools=("memory",)) as thread:
        await thread.respond("The port is 80.")
        await thread.respond("It has moved up by one.")
        await fill(thread)
        assert [fact.value for fact in (await thread.facts.books()).thread.current] == ["81"]


async def test_a_long_turn_lets_its_own_oldest_outputs_go(talking, model, call, project):
    (project / "big").write_text("some words on a line\n" * 5000)
    model.steps = [call("read_file", path="big", offset=1 + 200 * n, limit=200) for n in range(6)]
    async with talking() as thread:
        assert len((await thread.respond("read on")).calls) == 6
    outputs = [message.text for message in model.requests[-1].messages[2::2]]
    assert outputs[0].startswith("[output of entry 2")
    assert outputs[-1].startswith("1001\t")


async def test_a_thousand_turns_never_overflow_and_any_of_them_can_be_rebuilt(talking, model, call, project):
    async with talking({"audit.enabled": False}) as thread:
        sent = {}
        for turn in range(1, 1001):
            model.steps = [call("read_file", path="missing")] * (turn % 20 == 0)
            await thread.respond(f"This is turn {turn}. " + "And so on. " * 20)
            sent[turn] = model.requests[-1]
        snapshot = await thread.snapshot()
        record, composer = snapshot.record, snapshot.composer
    assert len(record.frames) <= record.condensations + 1
    assert max(map(tokens_in, model.requests + model.side_requests)) <= 4096
    assert all(composer.request(record, record.frame_of(turn)) == sent[turn] for turn in range(1, 1001, 19))


async def test_when_facts_pass_their_share_the_newest_stay_and_the_rest_are_counted(talking, model):
    async with talking() as thread:
        for number in range(40):
            await thread.facts.state("tests", f"suite {number}", "passed, after a long while")
        await thread.respond("hi")
    block = text_of(model.requests[-1].messages[0])
    assert len(block.encode()) <= 1638
    assert "suite 39" in block
    assert "more facts left out)" in block


def test_statements_are_told_from_questions_orders_and_pasted_text():
    prompts = [
        "The port is 81. Is it open? Please run the tests. Thanks a lot",
        "Logs are dull. " * 60 + "My boss is Ada.",
        "```\nI am pasted code\n```",
    ]
    record = Record.of(entry for prompt in prompts for entry in (PromptEntry(prompt), ReplyEntry("Right.")))
    assert statements_in(record.items) == ["The port is 81.", "My boss is Ada."]


def test_no_batch_has_more_statements_than_facts():
    record = Record()
    for number in range(30):
        record = record.after(PromptEntry(f"Box {number} is full.")).after(ReplyEntry("Right."))
    assert [len(statements_in(batch)) for batch in batches(record.items)] == [12, 12, 6]


def test_a_long_summary_keeps_its_first_sentence_and_its_last():
    assert fit_summary("Aim.\nOld news. Later. Latest.", 20) == "Aim. Later. Latest."
