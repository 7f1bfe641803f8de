"""The tools that work on a thread: `respond`, `set_fact_scope` and `close_thread`."""

import re
from typing import Any
from uuid import uuid4

from attrs import frozen

from wisp import Thread
from wisp.base.arguments import argument
from wisp.base.errors import UsageError, WispError
from wisp.base.wire import Malformed
from wisp.config.models import Think
from wisp.faces.mcp.calls import Caller
from wisp.faces.mcp.clients import wants_text_only
from wisp.faces.mcp.resources.facts import fact_as_json
from wisp.faces.mcp.served import THREAD_ID, Served
from wisp.faces.mcp.tools.replies import result_for, text_result_for
from wisp.faces.mcp.tools.tool import BadArguments, McpTool, Result
from wisp.facts.fact import Scope
from wisp.facts.keep_request import AskToKeep
from wisp.facts.keeper import LONGEST_STATED
from wisp.models.names import parse_model
from wisp.session.services import SESSION_DEFAULTS, ThreadOptions
from wisp.session.thread import check_schema
from wisp.session.thread_registry import CloseThread


@frozen(kw_only=True)
class _RespondArguments:
    prompt: str = argument("The job, in plain words. To dictate a call, name the tool and its arguments.", least=1)
    thread_id: str | None = argument(
        "A name of your choosing. A known one continues its thread, even after a restart. Default: a new thread.",
        None,
        key="thread_id",
        pattern=THREAD_ID,
    )
    task: str | None = argument(
        "What the thread is for. The model sees it before this and every later prompt.", None, most=LONGEST_STATED
    )
    check: str | None = argument(
        "A command that must pass by the end, such as pytest -q. wisp fixes the source until it does, or takes the "
        "changes back.",
        None,
        least=1,
    )
    instructions: str | None = argument("For a new thread only: standing instructions.", None)
    tools: tuple[str, ...] | None = argument(
        "For a new thread only: the tools to offer, such as run_command, read_file and edit_file. Offer as few as "
        "the task needs; [] is text only. Default: all.",
        None,
    )
    model: str | None = argument("For a new thread only: such as system, gguf:REPO or ollama:NAME.", None)
    think: Think | None = argument(
        "For a new thread only: true or false, or on Ollama a level: low, medium, high or max.", None
    )
    command_timeout_seconds: int | None = argument(
        "For a new thread only: the time limit of each command.", None, least=1
    )
    schema: dict[str, Any] | None = argument("A JSON Schema of an object, for this reply to follow.", None)

    def __attrs_post_init__(self) -> None:
        if not self.prompt.strip():
            raise Malformed("prompt must not be empty")
        if self.task is not None and not self.task.strip():
            raise Malformed("task must not be empty")


async def _respond(arguments: _RespondArguments, served: Served, caller: Caller) -> Result:
    """Take one turn in the named thread, which is opened or resumed if it is not open."""
    options = _options(arguments)
    thread_id = arguments.thread_id or str(uuid4())
    schema = None if arguments.schema is None else check_schema(arguments.schema)
    async with served.session.borrow_thread(thread_id, options) as hold:
        if not hold.opened and options != SESSION_DEFAULTS:
            raise WispError(
                f"thread {thread_id} is already open, and instructions, tools, model, think and "
                "commandTimeoutSeconds are only for the call that opens one; leave them out, or use a new thread_id"
            )
        thread, host = hold.thread, served.host_for(caller, thread_id)
        reply = await thread.respond(
            arguments.prompt, schema=schema, task=arguments.task, check=arguments.check, on_event=caller.show, host=host
        )
        proposals = await thread.facts.proposals()
        inquiries = await thread.inquiries()
    if wants_text_only(caller.client):
        return text_result_for(reply, thread_id, hold, served, inquiries)
    return result_for(reply, thread_id, hold, served, proposals, inquiries)


def _options(arguments: _RespondArguments) -> ThreadOptions:
    try:
        model = None if arguments.model is None else str(parse_model(arguments.model))
    except UsageError as error:
        raise BadArguments(str(error)) from None
    return ThreadOptions(
        instructions=arguments.instructions,
        tools=arguments.tools,
        model=model,
        think=arguments.think,
        command_timeout=arguments.command_timeout_seconds,
    )


RESPOND = McpTool(
    "respond",
    "Ask the local model",
    "Have a small model on this machine do one job: answer from the project's code, logs or tables, make a change, "
    "run a command in a sandbox, or fix the source until check passes. The resource wisp://tools describes its tools. "
    "The result begins with a verdict (done, unsure or not-done) and shows the diff of any edit; wisp makes both from "
    "what happened, so trust them over the reply's own account. A risky command waits for the person's approval.",
    _RespondArguments,
    _respond,
    on_a_thread=True,
)


@frozen
class _ScopeArguments:
    thread_id: str = argument("A thread that is not closed.", key="thread_id", pattern=THREAD_ID)
    fact_id: str = argument("A thread's fact, such as c2, or the session's, such as s1.", key="fact_id")
    scope: Scope = argument("thread or session moves it. permanent asks the person.")

    def __attrs_post_init__(self) -> None:
        if not re.fullmatch("[cs][0-9]{1,9}", self.fact_id):
            raise Malformed("fact_id must be such as c2 or s1; only the person changes a permanent fact")


async def _move_fact(arguments: _ScopeArguments, served: Served, caller: Caller) -> Result:
    info = await served.find_thread(arguments.thread_id)
    async with served.session.borrow_again(info) as thread:
        thread.facts.require()
        caller.admit()
        if arguments.scope == "permanent":
            return await _ask_to_keep(arguments, thread, served, caller)
        fact = await thread.facts.move(arguments.fact_id, arguments.scope, "caller")
    renamed = "" if fact.id == arguments.fact_id else f" as {fact.id}"
    structured = {"thread_id": info.id, "from": arguments.fact_id, "fact": fact_as_json(fact, info.id)}
    return Result(f"moved {arguments.fact_id} to {arguments.scope}{renamed}", structured)


async def _ask_to_keep(arguments: _ScopeArguments, thread: Thread, served: Served, caller: Caller) -> Result:
    """Ask the person to make a fact permanent, and return without waiting for the answer."""
    session, notifications = served.session, thread.notifications
    fact = (await thread.facts.books()).in_force(arguments.fact_id)
    request = await session.facts.ask(
        AskToKeep(thread.facts, fact.id, session.home, notifications, caller.client, session.audit)
    )
    text = (
        f"proposed {fact.id} ({fact.label} = {fact.value}) as a permanent fact; waiting for the person, "
        f"with no time limit: wisp facts keep|drop {request.id}, or wisp-tui"
    )
    reported = fact_as_json(fact, arguments.thread_id)
    structured = {"thread_id": arguments.thread_id, "from": fact.id, "state": request.state, "request": request.id}
    return Result(text, structured | {"fact": reported, "uri": reported["uri"]})


SET_FACT_SCOPE = McpTool(
    "set_fact_scope",
    "Move a fact",
    "Move a fact that wisp://threads/{thread_id}/facts lists: to its thread alone, or to the session, which all "
    "threads share. With scope permanent the person is asked whether to keep it for good. That returns at once and "
    "keeps nothing until they answer; the outcome shows later on the fact's resource.",
    _ScopeArguments,
    _move_fact,
    on_a_thread=True,
    destructive=False,
    open_world=False,
)


@frozen
class _CloseArguments:
    thread_id: str = argument("The thread to close.", key="thread_id", pattern=THREAD_ID)


async def _close(arguments: _CloseArguments, served: Served, caller: Caller) -> Result:
    closing = await served.session.threads.ask(CloseThread(await served.find_thread(arguments.thread_id)))
    caller.admit()
    await closing.wait()
    return Result(f"closed {arguments.thread_id}")


CLOSE_THREAD = McpTool(
    "close_thread",
    "Close a thread",
    "End a respond thread, so that its id begins a new one. The turn under way ends first, and calls that wait behind "
    "it are refused. Its output and audit stay readable.",
    _CloseArguments,
    _close,
    on_a_thread=True,
    idempotent=True,
    open_world=False,
)
