"""The resources that show this server's threads, and what an open thread's requests to the model carry."""

from wisp.base.errors import WispError
from wisp.base.text import counted
from wisp.base.wire import Json, timestamp, to_json
from wisp.context import views
from wisp.faces.mcp.questioner import inquiry_as_json
from wisp.faces.mcp.resources import facts
from wisp.faces.mcp.resources.resource import MARKDOWN, Resource, ResourceRead
from wisp.faces.mcp.served import thread_uri
from wisp.session.thread_registry import ListThreads, ThreadInfo


async def _threads(reading: ResourceRead) -> Json:
    page = reading.rows("threads", await reading.served.session.threads.ask(ListThreads()))
    rows = [await _row(info) | {"uri": thread_uri(info.id)} for info in page["threads"]]
    return page | {"threads": rows}


async def _thread(reading: ResourceRead) -> Json:
    info = await reading.info()
    task = None
    questions = []
    if info.thread:
        books = await info.thread.facts.books()
        if books.task:
            task = {"text": books.task.value, "source": books.task.source, "id": books.task.id}
        questions = [inquiry_as_json(inquiry) for inquiry in await info.thread.inquiries()]
    instructions = info.options.instructions
    if instructions is None:
        instructions = reading.served.session.options.instructions
    return await _row(info) | {
        "tools": info.tools,
        "instructions": bool(instructions),
        "task": task,
        "questions": questions,
        "resources": _related_uris(info.id),
    }


def _related_uris(thread_id: str) -> dict[str, str]:
    names = ("context", "facts", "summary", "output", "reasoning", "audit")
    return {
        **{name: thread_uri(thread_id, name) for name in names},
        "contextNext": thread_uri(thread_id, "context", "next"),
        "sessionFacts": facts.SESSION,
        "permanentFacts": facts.PERMANENT,
        "proposedFacts": facts.PROPOSED,
    }


async def _row(info: ThreadInfo) -> Json:
    info = await info.refreshed()
    return {
        "thread_id": info.id,
        "auditSession": info.audit_session,
        "model": info.model,
        "think": None if info.options.think is None else str(info.options.think).lower(),
        "turns": info.turns,
        "created": timestamp(info.created),
        "lastActive": timestamp(info.last_active),
        "state": info.state,
    }


_THREADS = (
    Resource("wisp://threads", "This server's threads, open or not, latest activity first.", _threads),
    Resource("wisp://threads/{thread_id}", "One thread: its model, tools, turns and other resources.", _thread),
)


async def _turns(reading: ResourceRead) -> Json:
    thread, thread_id = await reading.thread(), reading.parts["thread_id"]
    snapshot = await thread.snapshot()
    record = snapshot.record
    page = reading.rows("turns", range(1, record.turns + 1))
    rows = [
        to_json(views.turn_row(snapshot.composer, record, turn)) | {"uri": thread_uri(thread_id, "context", turn)}
        for turn in page["turns"]
    ]
    return page | {"turns": rows, "next_request": thread_uri(thread_id, "context", "next")}


async def _next(reading: ResourceRead) -> str:
    thread = await reading.thread()
    snapshot = await thread.snapshot()
    return reading.text(views.context_markdown(snapshot.composer, snapshot.record, snapshot.next_frame))


async def _of_turn(reading: ResourceRead) -> str:
    thread, turn = await reading.thread(), reading.parts["turn"]
    snapshot = await thread.snapshot()
    record = snapshot.record
    if not (turn.isdecimal() and 1 <= int(turn) <= record.turns):
        raise WispError(f"there is no turn {turn}; the thread has {counted(record.turns, 'turn')}")
    return reading.text(views.context_markdown(snapshot.composer, record, record.frame_of(int(turn))))


async def _summary(reading: ResourceRead) -> Json:
    thread = await reading.thread()
    thread.facts.require()
    summaries = (await thread.snapshot()).record.summaries
    content: Json = {
        "thread_id": reading.parts["thread_id"],
        "versions": len(summaries),
        "summary": summaries[-1] if summaries else None,
    }
    if reading.wants_all:
        content["summaries"] = summaries
    return content


_CONTEXTS = (
    Resource("wisp://threads/{thread_id}/context", "An open thread's turns: each one's size and changes.", _turns),
    Resource("wisp://threads/{thread_id}/context/next", "What the thread's next request will carry.", _next, MARKDOWN),
    Resource("wisp://threads/{thread_id}/context/{turn}", "What a turn's last request carried.", _of_turn, MARKDOWN),
    Resource("wisp://threads/{thread_id}/summary", "The summary of the thread's dropped turns.", _summary),
)

RESOURCES = (*_THREADS, *_CONTEXTS)
