import time

import pytest
import trio

from tests.chat.conftest import no_servers, open_chat, served  # noqa: F401
from tests.support import mcp
from tests.support.cli import WISP, logged, run_wisp
from tests.support.commands import until
from tests.support.credentials import github_token
from tests.support.model_server import calls
from tests.support.terminal import Terminal
from tests.support.threads import conversation
from tools.mcp_client import STATELESS
from wisp.approval.pending import answering
from wisp.approval.pending.filing import file_request
from wisp.approval.pending.requests import PendingQuestion
from wisp.base.errors import WispError
from wisp.base.tasks import open_nursery
from wisp.faces.chat.protocol import ChoiceMessage, Choose, Interrupt, StatusMessage, UserMessage, Withdrawn
from wisp.faces.tui.dialogs import QUIET_SECONDS
from wisp.inquiry.question import Question, Reach, objection
from wisp.session.services import Host, Options
from wisp.session.session import open_session
from wisp.session.thread import open_thread

# ruff: noqa: F811
COLOUR = calls("ask", question="Which colour?", options=["red", "green"])


@pytest.fixture(autouse=True)
def model(served, monkeypatch):
    monkeypatch.setattr("wisp.approval.pending.filing.POLL_SECONDS", 0.02)
    served.otherwise = "Right."
    return served


@pytest.fixture
def no_hold(monkeypatch):
    monkeypatch.setattr("wisp.faces.mcp.questioner.HOLD_SECONDS", 0.01)


def told(model):
    return model.requests[-1]["messages"][-1]["content"]


def settled(home):
    return [event["details"] for event in logged(home) if event["kind"] == "inquiry.settled"]


async def filed(home):
    await until(lambda: list(home.pending.glob("*.question.json")))
    return (await answering.waiting(home, PendingQuestion))[0]


@pytest.mark.parametrize(
    "question",
    ["Your Password?", "What is the API key?", "Paste GITHUB_TOKEN", "STRIPE_KEY?", "PIN?", "The code we sent you?"],
)
def test_a_secret_is_never_asked_for(question):
    assert "never ask" in objection(question, (), ())


@pytest.mark.parametrize("question", ["Which key do I sort by?", "Pin this version?", "Which code style?"])
def test_the_same_words_in_another_sense_may_be_asked(question):
    assert objection(question, (), ()) is None


@pytest.mark.parametrize(
    ("value", "result"),
    [("red", "chose: red"), ("teal", "answer: teal"), ("none of these", "chose none of the"), (None, "declined")],
)
async def test_chat_asks_and_the_answer_is_the_result(open_chat, model, value, result):
    model.script(COLOUR)
    async with open_chat(tools=("ask",)) as chat:
        chat.send(UserMessage("go"))
        choice = await chat.next(ChoiceMessage)
        chat.send(Choose(choice.id, value))
        await chat.until(StatusMessage)
    assert (choice.kind, [option.value for option in choice.options]) == ("question", ["red", "green", "none of these"])
    assert result in told(model)


async def test_an_answer_is_masked_and_kept_as_the_persons_fact(open_chat, model, home):
    model.script(calls("ask", question="Which remote?"))
    async with open_chat(tools=("ask",)) as chat:
        chat.send(UserMessage("go"))
        chat.send(Choose((await chat.next(ChoiceMessage)).id, f"use {(token := github_token())}"))
        await chat.until(StatusMessage)
    (fact,) = [e["details"] for e in logged(home) if e["details"].get("subject") == "answer"]
    assert told(model).startswith("answer: use [REDACTED") and token not in home.audit_file.read_text()
    assert (fact["source"], fact["name"]) == ("person", "Which remote?") and settled(home)[0]["redacted"]


async def test_a_turn_asks_two_questions_and_none_twice(open_chat, model, home):
    model.script(*(calls("ask", question=text) for text in ("One?", "one", "Two?", "Three?")))
    async with open_chat(tools=("ask",)) as chat:
        chat.send(UserMessage("go"))
        for _ in range(2):
            chat.send(Choose((await chat.next(ChoiceMessage)).id, "yes"))
        await chat.until(StatusMessage)
    assert [each["outcome"] for each in settled(home)] == ["answered", "refused", "answered", "refused"]


async def test_ctrl_c_withdraws_the_question(open_chat, model, home):
    model.script(COLOUR)
    async with open_chat(tools=("ask",)) as chat:
        chat.send(UserMessage("go"))
        choice = await chat.next(ChoiceMessage)
        chat.send(Interrupt())
        assert Withdrawn(choice.id) in await chat.until(StatusMessage)
    assert [each["outcome"] for each in settled(home)] == ["stopped"]


async def test_nobody_is_asked_in_one_shot_or_with_yes_and_bad_options_are_refused(open_chat, model, project):
    model.script(calls("ask", question="Which?", options=["a", "A"]), COLOUR, "Right.", COLOUR)
    async with conversation(project, tools=("ask",)) as thread:
        bad, nobody = (call.text for call in (await thread.respond("go")).calls)
    async with open_chat(tools=("ask",), yes=True) as chat:
        await chat.enter("go")
    assert "2 to 6 different" in bad and "no person can answer here" in nobody and told(model) == nobody


async def test_a_deadline_ends_a_question_unanswered(project, home):
    class Silent:
        async def reach(self, audit):
            return Reach(("terminal",), self.ask)

        async def ask(self, question, parked):
            await trio.sleep_forever()

    async with (
        open_session(Options("chat", tools=("ask",)), project) as session,
        open_thread(session, Host(None, questioner=Silent())) as thread,
    ):
        result = await thread._agent.inquiries.put(Question("1", "Which?", (), "t", 0.01), (), thread.audit)
    assert result.text.startswith("nobody answered in time") and settled(home)[0]["outcome"] == "unanswered"


async def test_an_answer_within_the_hold_is_the_tools_result(model, home, project, audit):
    model.script(COLOUR)
    async with mcp.served(project, dialogs=True) as client:
        number = await client.start("respond", prompt="go", tools=["ask"], thread_id="t")
        assert await answering.answer(home, await filed(home), "chose", "cli", audit, text="green") == "taken"
        result = (await client.result(number))["structuredContent"]
    (question,), (banner,) = result["questions"], result["notifications"]
    assert [question[key] for key in ("state", "answer", "delivered", "parked")] == ["answered", "green", "tool", False]
    assert banner["body"] == f"Which colour? — wisp questions answer {question['id']}" and told(model) == "chose: green"


async def test_a_parked_question_is_recalled_each_turn_and_its_answer_is_a_note(model, home, project, audit, no_hold):
    model.script(COLOUR, "Waiting.", calls("ask", question="Well?"), "Still waiting.", "You chose red.")
    async with mcp.served(project) as client:
        first = await client.call("respond", prompt="go", tools=["ask"], thread_id="t")
        request = await filed(home)
        second = await mcp.respond(client, "other", thread_id="t")
        assert 'your question "Which colour?" still waits' in model.requests[2]["messages"][-1]["content"]
        await answering.answer(home, request, "chose", "cli", audit, text="red")
        await until(lambda: len(settled(home)) == 2)
        (known,) = (await client.read("wisp://threads/t"))["questions"]
        third = await mcp.respond(client, "continue", thread_id="t")
    assert mcp.text_of(first).endswith("its answer reaches thread t's next turn; do not answer it yourself]")
    assert [(q["state"], q["parked"]) for q in first["structuredContent"]["questions"]] == [("waiting", True)]
    assert "ask nothing more" in second["calls"][0]["output"] and second["questions"] == []
    assert '[wisp: the person answered your question "Which colour?": red (via wisp questions, ' in told(model)
    assert (known["state"], known["delivered"], third["verification"]["status"]) == ("answered", "notice", "verified")


@pytest.mark.parametrize(("end", "outcome"), [("close", "withdrawn"), ("cancel", "abandoned")])
async def test_a_held_question_ends_with_its_thread_or_its_call(model, home, project, audit, end, outcome):
    model.script(COLOUR)
    async with mcp.served(project) as client:
        number = await client.start("respond", prompt="go", tools=["ask"], thread_id="t")
        request = await filed(home)
        await (client.call("close_thread", thread_id="t") if end == "close" else client.cancel(number))
        await until(lambda: settled(home))
        with pytest.raises(WispError, match="withdrawn"):
            await answering.answer(home, request, "decline", "cli", audit)
    assert [each["outcome"] for each in settled(home)] == [outcome]


async def test_a_server_that_stops_withdraws_its_parked_question(model, home, project, no_hold):
    model.script(COLOUR)
    async with mcp.served(project) as client:
        await mcp.respond(client, tools=["ask"])
    assert [each["outcome"] for each in settled(home)] == ["withdrawn"] and not list(home.pending.iterdir())


async def test_the_clients_form_answers_and_an_unseen_decline_leaves_it_waiting(model, home, project, monkeypatch):
    mcp.configure(home, {"inquiry.elicitation": True})
    monkeypatch.setattr("wisp.faces.mcp.questioner._QUICKER_THAN_A_PERSON", 60)
    model.script(COLOUR, "Right.", COLOUR)
    async with mcp.served(project, dialogs=True) as client:
        states = []
        for reply in ({"action": "accept", "content": {"answer": "red"}}, {"action": "decline"}):
            number = await client.start("respond", prompt="go", tools=["ask"])
            form = await client.next("elicitation/create")
            await client.send(id=form["id"], result=reply)
            states += [q["state"] for q in (await client.result(number))["structuredContent"]["questions"]]
            monkeypatch.setattr("wisp.faces.mcp.questioner.HOLD_SECONDS", 1)
    assert form["params"]["requestedSchema"]["properties"]["answer"]["enum"] == ["red", "green", "none of these"]
    assert states == ["answered", "waiting"] and settled(home)[0]["via"] == "elicitation"


async def test_the_form_travels_in_a_result_on_the_stateless_protocol(model, home, project):
    mcp.configure(home, {"inquiry.elicitation": True})
    model.script(calls("ask", question="Which name?"))
    async with mcp.served(project, STATELESS, dialogs=True) as client:
        call = {"name": "respond", "arguments": {"prompt": "go", "tools": ["ask"]}}
        asked = await client.request("tools/call", **call)
        answers = {key: {"action": "accept", "content": {"answer": "Ada"}} for key in asked["inputRequests"]}
        await client.request("tools/call", **call, requestState=asked["requestState"], inputResponses=answers)
    assert told(model) == "answer: Ada"


async def test_the_subcommand_lists_and_answers_only_at_a_terminal(home, project, audit):
    filing = await file_request(home, request := PendingQuestion(question="Which?", options=("a", "b"), thread="t"))

    def person():
        row = run_wisp("questions").stdout.rstrip("\n").split("\t")
        assert [row[0], *row[2:]] == [request.id, "-/t", "a | b", "Which?"]
        assert "only the person" in run_wisp("questions", "answer", request.id, input="1\n").stderr
        with Terminal([WISP, "questions", "answer", request.id], project) as terminal:
            terminal.see("Type a number")
            terminal.press("2\r")
            terminal.see(f"answered {request.id}")

    async with open_nursery() as nursery:
        nursery.start_soon(trio.to_thread.run_sync, person)
        answer = await filing.answer(audit)
        await filing.end(taken=True)
    assert (answer.decision, answer.text, answer.via) == ("chose", "b", "cli")


async def test_the_slash_command_answers_a_servers_question(open_chat, home, audit):
    async with open_chat(remote=False, on_terminal=True) as chat:
        filing = await file_request(home, request := PendingQuestion(question="Which?", options=("a", "b")))
        assert request.id in await chat.said("/questions")
        chat.send(UserMessage(f"/questions answer {request.id}"))
        chat.send(Choose((await chat.next(ChoiceMessage)).id, "none of these"))
        answer = await filing.answer(audit)
        await filing.end(taken=True)
        await chat.until(StatusMessage)
    assert (answer.decision, answer.via) == ("none", "chat")


def test_the_tui_asks_in_a_picker_and_shows_what_is_unsupported(model, project):
    model.script(COLOUR, "You chose green. I created colour.txt.")
    with Terminal([f"{WISP}-tui", "--tool", "ask"], project) as terminal:
        terminal.see("approve at")
        terminal.press("go\r")
        terminal.see("none of these")
        time.sleep(2 * QUIET_SECONDS)  # Until then, an Enter is taken to be meant for something else.
        terminal.press("\x1b[B\r")
        terminal.see('unsupported: "I created colour.txt."')
    assert told(model) == "chose: green"
