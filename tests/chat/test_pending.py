import pytest

from wisp.approval.pending.filing import file_request
from wisp.approval.pending.requests import PendingCommand, PendingQuestion
from wisp.faces.chat.protocol import (
    Answer,
    Approval,
    ChoiceMessage,
    Choose,
    Hello,
    NoteMessage,
    StatusMessage,
    UserMessage,
    Withdrawn,
)
from wisp.risk.verdict import Level


@pytest.fixture(autouse=True)
def quick_polling(monkeypatch):
    monkeypatch.setattr("wisp.faces.chat.pending._POLL_SECONDS", 0.02)


def command():
    asked = {"command": "touch x", "line": "touch x", "pattern": "touch *", "directory": "/work", "reasons": ()}
    return PendingCommand(**asked, level=Level.MODERATE, thread="t1", client="editor")


async def test_a_front_that_declares_it_is_sent_requests_and_answers_them(open_chat, home, audit):
    async with open_chat() as chat:
        chat.send(Hello(("approve", "approve-mcp", "answer-questions")))
        filing = await file_request(home, request := command())
        asked = await chat.next(Approval)
        assert (asked.id, asked.source, asked.thread, asked.client) == (f"mcp-{request.id}", "mcp", "t1", "editor")
        chat.send(Answer(asked.id, "session"))
        answer = await filing.answer(audit)
        await filing.end(taken=True)
        assert (answer.decision, answer.via) == ("session", "tui")

        filing = await file_request(home, PendingQuestion(question="Which?", options=("a", "b")))
        chat.send(Choose((await chat.next(ChoiceMessage)).id, "neither"))
        answer = await filing.answer(audit)
        await filing.end(taken=True)
        assert (answer.decision, answer.text) == ("answer", "neither")

        filing = await file_request(home, command())
        asked = await chat.next(Approval)
        await filing.end(taken=False)
        assert await chat.next(Withdrawn) == Withdrawn(asked.id)


async def test_the_plain_chat_announces_a_request_and_answers_it_by_command(open_chat, home, audit):
    async with open_chat(remote=False, on_terminal=True) as chat:
        filing = await file_request(home, request := command())
        assert f"/approvals approve|deny {request.id}" in (await chat.next(NoteMessage)).text
        assert "editor/t1" in await chat.said("/approvals pending")
        chat.send(UserMessage("/approvals approve project"))
        chat.send(Choose((await chat.next(ChoiceMessage)).id, request.id))
        answer = await filing.answer(audit)
        await filing.end(taken=True)
        await chat.until(StatusMessage)
        assert (answer.decision, answer.via) == ("project", "chat")


async def test_a_piped_chat_cannot_answer(open_chat, home):
    async with open_chat(remote=False) as chat:
        await file_request(home, request := command())
        assert "only the person" in await chat.said(f"/approvals approve {request.id}")
    assert not list(home.pending.glob("*.answer.json"))
