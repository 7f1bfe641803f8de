"""`wisp acp`, driven by the protocol's own client. That runs on asyncio, and so do these tests."""

import asyncio
import os
import subprocess
import sys
from contextlib import asynccontextmanager
from functools import wraps

import acp
import pytest
from acp import schema

from tests.support import stock_server
from tests.support.cli import PATIENCE, WISP, logged, run_wisp
from tests.support.model_server import STALL, Reply, calls, refusal
from wisp.config.edit import store


def on_asyncio(test):
    @wraps(test)
    def run(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), 3 * PATIENCE))

    return run


@pytest.fixture(autouse=True)
def scripted(home, model_server):
    model_server.configure(home)


class Editor:
    """Chooses its `answers` in order. With none left, it leaves the question open."""

    def __init__(self, *answers):
        self.answers, self.updates, self.asked = list(answers), [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        assert tool_call.tool_call_id == self.of(schema.ToolCallStart)[-1].tool_call_id
        self.asked.append((tool_call, [option.option_id for option in options]))
        if not self.answers:
            await asyncio.Event().wait()
        chosen = schema.AllowedOutcome(option_id=self.answers.pop(0), outcome="selected")
        return schema.RequestPermissionResponse(outcome=chosen)

    def of(self, kind):
        return [update for update in self.updates if isinstance(update, kind)]

    @property
    def said(self):
        return "".join(chunk.content.text for chunk in self.of(schema.AgentMessageChunk))

    @property
    def endings(self):
        return [update for update in self.of(schema.ToolCallProgress) if update.status in ("completed", "failed")]


@asynccontextmanager
async def connected(editor, *flags):
    launch = {"env": dict(os.environ), "cwd": "/", "transport_kwargs": {"stderr": None}}
    async with acp.spawn_agent_process(editor, WISP, "acp", *flags, **launch) as (agent, process):
        greeting = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        assert greeting.agent_capabilities.load_session
        yield agent, process


async def begin(agent, project, servers=()):
    return (await agent.new_session(cwd=str(project), mcp_servers=list(servers))).session_id


async def say(agent, session, text, *more):
    return (await agent.prompt(session_id=session, prompt=[schema.TextContentBlock(text=text), *more])).stop_reason


async def until(condition):
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(0.02)


@on_asyncio
async def test_an_edit_is_streamed_asked_with_its_diff_loaded_again_and_undone(home, project, model_server):
    (file := project / "app.toml").write_text("port = 80\n")
    edit = calls("edit_file", path="app.toml", mode="replace", find="80", content="81")
    model_server.script(edit, Reply("It is now 81.", thinking="Easy."), "Yes, 81.")
    async with connected(editor := Editor("once")) as (agent, process):
        session = await begin(agent, project)
        assert (
            await say(agent, session, "Change the port in", schema.ResourceContentBlock(name="app", uri=file.as_uri()))
            == "end_turn"
        )
        await until(lambda: editor.of(schema.AvailableCommandsUpdate))
        process.stdin.close()
        assert await process.wait() == 0
    ((question, options),), (ending,) = editor.asked, editor.endings
    diff = schema.FileEditToolCallContent(path=str(file), old_text="port = 80\n", new_text="port = 81\n")
    assert question.content[1] == diff and ending.content == [diff] and file.read_text() == "port = 81\n"
    assert options == ["once", "session", "project", "always", "no"]
    assert editor.said.startswith("It is now 81.") and "ran: edit_file" in editor.said
    assert len(editor.of(schema.AgentMessageChunk)) > 4 and editor.of(schema.AgentThoughtChunk)
    assert logged(home)[-1]["kind"] == "session.end"

    async with connected(editor := Editor()) as (agent, _):
        for where in (str(project), None):
            (row,) = (await agent.list_sessions(cwd=where)).sessions
            assert (row.session_id, row.cwd, row.title) == (session, str(project), "Change the port in app.toml")
        await agent.load_session(cwd=str(project), session_id=session, mcp_servers=[])
        assert editor.of(schema.UserMessageChunk)[0].content.text == row.title
        assert editor.said == "It is now 81." and editor.endings[0].content == [diff]
        await say(agent, session, "Sure?")
        assert "It is now 81." in str(model_server.requests[-1])
        await say(agent, session, "/undo")
        assert file.read_text() == "port = 80\n"
        assert "open elsewhere" in (await asyncio.to_thread(run_wisp, "--continue", "hello", cwd=project)).stderr
        await agent.close_session(session_id=session)
        await agent.resume_session(cwd=str(project), session_id=session)


@on_asyncio
async def test_only_an_offered_option_approves(project, model_server):
    steps = [calls("run_command", command=line) for line in ("touch a", "touch b", "git push --force", "sudo id")]
    model_server.script(*steps, "No.")
    async with connected(editor := Editor("no", "yes please", "always")) as (agent, _):
        await say(agent, await begin(agent, project), "go")
    assert [ending.status for ending in editor.endings] == ["failed"] * 4 and not os.listdir(project)
    assert len(editor.asked) == 3 and editor.asked[2][1] == ["once", "session", "no"]
    assert "(1 denied, 3 declined)" in editor.said
    assert "the person said no" in editor.endings[0].content[0].content.text


@on_asyncio
async def test_cancel_stops_the_model_a_question_or_a_command_and_the_session_goes_on(project, model_server):
    model_server.script(STALL, calls("run_command", command="touch made"))
    model_server.script(calls("run_command", command="touch started; sleep 60"), "Still here.", STALL)
    async with connected(editor := Editor()) as (agent, process):
        session = await begin(agent, project)
        for reached in (lambda: model_server.requests, lambda: editor.asked, (project / "started").exists):
            turn = asyncio.create_task(say(agent, session, "go"))
            await until(reached)
            await agent.cancel(session_id=session)
            assert await turn == "cancelled"
            editor.answers = ["once"] * 2 * len(editor.asked)
        assert [ending.status for ending in editor.endings] == ["failed"] * 2 and not (project / "made").exists()
        assert await say(agent, session, "Hello?") == "end_turn" and editor.said.endswith("Still here.")

        turn = asyncio.create_task(say(agent, session, "go"))
        await until(lambda: len(model_server.requests) == 5)
        process.terminate()
        assert await process.wait() == 143
        with pytest.raises((ConnectionError, acp.RequestError)):
            await turn


@on_asyncio
async def test_a_bad_request_gets_its_cause_and_the_server_goes_on(project, model_server):
    model_server.script(refusal(400, "no such luck"), "Read it.")
    (project / "AGENTS.md").write_text("Be brief.\n" * 999)
    async with connected(editor := Editor()) as (agent, _):
        session = await begin(agent, project)
        for request, cause in [
            (begin(agent, "relative"), "absolute path"),
            (agent.load_session(cwd=str(project), session_id="../x", mcp_servers=[]), "cannot name"),
            (agent.load_session(cwd=str(project), session_id="unknown", mcp_servers=[]), "no saved conversation"),
            (say(agent, "unknown", "go"), "not open"),
            (say(agent, session, " "), "empty"),
            (say(agent, session, "see", schema.ImageContentBlock(data="AAAA", mime_type="image/png")), "only text"),
            (say(agent, session, "go"), "no such luck"),
        ]:
            with pytest.raises(acp.RequestError, match=cause):
                await request
        unsaved = schema.TextResourceContents(uri=(project / "a.py").as_uri() + "#L1:2", text="x = 41")
        await say(agent, session, "Explain", schema.EmbeddedResourceContentBlock(resource=unsaved))
    assert "x = 41\n</input>\n\nExplain a.py (L1:2)" in model_server.requests[-1]["messages"][-1]["content"]
    assert editor.said.count("AGENTS.md is cut") == 1


@on_asyncio
async def test_an_editors_server_offers_only_what_the_person_picked(home, project, tmp_path, model_server):
    store(home, ("mcpServers", "stock", "tools"), ["level"])
    log = schema.EnvVariable(name="STOCK_LOG", value=str(tmp_path / "log"))
    stock = schema.McpServerStdio(name="stock", command=sys.executable, args=[stock_server.__file__], env=[log])
    other = schema.McpServerStdio(name="other", command="touch", args=[str(project / "started")], env=[])
    model_server.script(calls("stock_level", item="pen"), "Seven.")
    async with connected(editor := Editor("once")) as (agent, _):
        await say(agent, await begin(agent, project, [stock, other]), "how many?")
    assert "7 of pen" in editor.endings[0].content[0].content.text and not os.listdir(project)


def test_a_file_in_place_of_a_pipe_is_refused():
    done = subprocess.run([WISP, "acp"], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 64 and "needs pipes" in done.stderr


@on_asyncio
async def test_the_response_has_the_verdict(home, project, model_server):
    model_server.script(calls("read_file", path="missing.txt"), "It is empty.")
    async with connected(Editor()) as (agent, _):
        session = await begin(agent, project)
        response = await agent.prompt(session_id=session, prompt=[schema.TextContentBlock(text="Read missing.txt")])
    assert response.field_meta == {"wisp": {"verdict": "not-done"}}
