import pytest

from tests.support.approvers import Person
from tests.support.cli import logged
from tests.support.commands import until
from tests.support.mcp import configure
from tests.support.model_server import calls
from tests.support.threads import conversation
from wisp.approval.request import Approved, Denied, Scope, Unattended
from wisp.config.load import load
from wisp.session.toolset import select

MIB = 1 << 20


@pytest.fixture(autouse=True)
def model(home, no_servers, model_server):
    model_server.configure(home)
    model_server.otherwise = "Right."
    return model_server


@pytest.fixture
def published(hub, tmp_path):
    (tmp_path / "repository").mkdir()
    (tmp_path / "repository" / "model.Q8_0.gguf").write_bytes(b"GGUF" + bytes(2 * MIB))
    hub.publish("org/model", tmp_path / "repository")
    return hub


@pytest.fixture
def use(model):
    async def result(thread, **arguments):
        model.script(calls("models", **arguments))
        return (await thread.respond("go")).calls[0].text

    return result


def details(home, kind):
    return [event["details"] for event in logged(home) if event["kind"] == kind]


def test_it_and_ask_are_offered_only_by_their_settings(home):
    assert not {"models", "ask"} & {tool.name for tool in select(None, load(home).settings)}
    configure(home, {"tools.models": True, "tools.ask": True})
    assert {"models", "ask"} < {tool.name for tool in select(None, load(home).settings)}


async def test_reading_asks_nobody_and_it_cannot_trust_or_switch(project, use):
    async with conversation(project, person := Person(), tools=("models",)) as thread:
        assert "llamacpp:scripted · default" in await use(thread, action="list")
        assert "runtime: llamacpp" in await use(thread, action="show", name="llamacpp:scripted")
        assert "needs a name" in await use(thread, action="disable")
        for action in ("trust", "switch"):
            assert "action must be one of" in await use(thread, action=action, name="org")
    assert not person.asked


async def test_a_change_is_asked_even_when_no_command_would_be(home, project, use):
    configure(home, {"approval.threshold": "never"})
    async with conversation(project, Person([Denied("no"), Approved()]), tools=("models",)) as thread:
        assert await use(thread, action="disable", name="ollama:x") == "error: change not approved: no"
        assert not load(home).settings.models.disabled
        assert await use(thread, action="disable", name="ollama:x") == "disabled ollama:x"
    (change,) = details(home, "config.change")
    assert (change["source"], change["approval"]) == ("tool", details(home, "approval.decided")[1]["approvalID"])


async def test_yes_does_not_answer_for_a_pull(home, project, use, published):
    async with conversation(project, Unattended(Approved()), tools=("models",), yes=True) as thread:
        assert "needs a person's answer every time" in await use(thread, action="pull", name="org/model")
    assert not details(home, "model.pull")


async def test_a_pull_asks_every_time_runs_in_the_background_and_ends_as_a_note(home, project, use, model, published):
    published.pause_at, person = MIB, Person([Approved(Scope.ALWAYS), Approved()])
    async with conversation(project, person, tools=("models",), yes=True) as thread:
        assert "in the background" in await use(thread, action="pull", name="org/model")
        assert "already being pulled" in await use(thread, action="pull", name="org/model")
        published.resume.set()
        await until(lambda: thread._notices.statistics().current_buffer_used)
        await thread.respond("and?")
    assert "[wisp: gguf:org/model is ready" in model.requests[-1]["messages"][-1]["content"]
    assert len(person.asked) == 2 and "org is not a trusted publisher" in person.asked[0].reasons
    assert not home.approvals_file.exists()
