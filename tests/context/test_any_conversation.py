"""Whatever happens in a conversation, its requests fit, are well formed, and survive being saved."""

import json
import random
from contextlib import suppress
from itertools import pairwise

import pytest
import trio

from tests.support.approvers import Person
from tests.support.conversing import Talker, tokens_in
from wisp.context import transcripts
from wisp.models.protocol import Assistant, Completion, ModelError, Overflow, ToolCall, ToolOutput, User
from wisp.session.services import Host, Options, ThreadOptions
from wisp.session.session import open_session
from wisp.session.thread import open_thread
from wisp.session.thread_actor import UseModel

WINDOWS = (3072, 4096, 8192, 32_768)
CALLS = [
    ("read_file", {"path": "small.txt"}),
    ("read_file", {"path": "huge.txt", "limit": 9999}),
    ("read_file", {"path": "huge.txt", "offset": 500, "limit": 9999}),
    ("read_file", {"path": "missing"}),
    ("run_command", {"command": "sudo true"}),
    ("run_command", {"command": "rm -r build"}),
    ("memory", {"request": "recall turn 1"}),
    ("memory", {"request": "note entity colour = teal"}),
    ("teleport", {}),
]


def prose(dice, *lengths):
    return " ".join(dice.choices(["we", "chose", "teal.", "naïve", "日本語", "port", "8080"], k=dice.choice(lengths)))


def check(request, window):
    assert tokens_in(request) <= window
    messages = request.messages
    assert isinstance(messages[0], User)
    assert not isinstance(messages[-1], Assistant)
    for first, second in pairwise(messages):
        match first:
            case Assistant(calls=(call,)):
                assert isinstance(second, ToolOutput)
                assert second.name == call.name
            case Assistant():
                assert isinstance(second, User)
                assert not first.calls
            case _:
                assert isinstance(second, Assistant)


async def take_any_turn(dice, thread, model):
    scope = trio.CancelScope()

    async def stop():
        scope.cancel()
        await trio.sleep_forever()

    def stop_anywhere(_):
        if fate == "interrupted" and dice.random() < 0.2:
            scope.cancel()

    def some_calls():
        chosen = dice.choices(CALLS, k=dice.choice([1, 1, 2, 12]))
        return Completion("", tuple(ToolCall(name, json.dumps(arguments)) for name, arguments in chosen))

    fate = dice.choice(["replies"] * 5 + ["stopped", "interrupted", "fails", "overflows"])
    ending = {"stopped": stop, "fails": ModelError("gone"), "overflows": Overflow()}
    reply = Completion(prose(dice, 3, 40, 400), thinking=dice.choice(["", "Hm."]))
    model.steps = [*(some_calls() for _ in range(dice.choice([0, 0, 1, 2, 6]))), ending.get(fate, reply)]
    with scope, suppress(ModelError):
        await thread.respond(prose(dice, 3, 3, 30, 300, 1200, 9000), on_event=stop_anywhere)


@pytest.mark.parametrize("seed", range(6))
async def test_every_request_fits_is_well_formed_and_is_the_same_after_resuming(seed, home, project):
    dice, host = random.Random(seed), Host(Person())
    (project / "small.txt").write_text("one\ntwo\n")
    (project / "huge.txt").write_text("".join(f"line {n} of a very long file\n" for n in range(20_000)))
    models = [Talker(dice.choice(WINDOWS[:3]))]
    options = Options("respond", tools=("read_file", "run_command", "memory"))
    async with open_session(options, project) as session, open_thread(session, host) as thread:
        await thread.actor.ask(UseModel(models[-1]))
        for _ in range(30):
            match dice.choice(["turn"] * 16 + ["switch", "switch", "notice", "fact", "typed"]):
                case "turn":
                    await take_any_turn(dice, thread, models[-1])
                case "switch":
                    models.append(Talker(dice.choice(WINDOWS)))
                    await thread.actor.ask(UseModel(models[-1]))
                case "notice":
                    await thread.post_notice(prose(dice, 5))
                case "fact":
                    await thread.facts.state(dice.choice(["tests", "entity"]), prose(dice, 2), prose(dice, 2, 100))
                case "typed":
                    await thread.run_typed(dice.choice(["cat huge.txt", "false", "sudo true"]), False)
        await thread.save("any")
        resumed = ThreadOptions(resumed=transcripts.load(home.transcripts, "any"))
        original, copy = Talker(models[-1].info.window), Talker(models[-1].info.window)
        async with open_thread(session, host, resumed, session.audit.for_session("again")) as again:
            for each, model in ((thread, original), (again, copy)):
                await each.actor.ask(UseModel(model))
                await each.respond("and now?")
    assert original.requests == copy.requests
    assert original.side_requests == copy.side_requests
    assert sum(len(model.requests) for model in models) > 10
    for model in [*models, original]:
        for request in model.requests + model.side_requests:
            check(request, model.info.window)
