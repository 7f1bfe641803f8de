"""Before a turn, choose the tools to offer and the facts to repeat: by rules, or else by one question to the model."""

from collections.abc import Iterable

import trio
from attrs import evolve, frozen

from wisp.agent.agent import Agent
from wisp.audit.events.context_window import Assessed
from wisp.audit.recorder import Recorder, seconds_since
from wisp.base.text import byte_size
from wisp.context import relevance
from wisp.context.blocks import line_of
from wisp.context.composer import text_of
from wisp.context.side_calls import ask_aside
from wisp.facts.book import Books
from wisp.facts.fact import TASK, Fact, claim_of, task_text
from wisp.journal.calls import ToolUse
from wisp.journal.record import Item, Record
from wisp.models.protocol import Model, ModelError, ModelRequest
from wisp.privacy.redaction import mask_secrets


@frozen
class Assessment:
    """What a request needs. `tools` is `None` for all of them, and `notes` are lines to go just ahead of the prompt."""

    tools: tuple[str, ...] | None
    notes: tuple[str, ...]


@frozen
class _Opinion:
    intent: str = ""
    tools: tuple[str, ...] = ()
    task: str = ""
    objective: str = ""
    facts: tuple[str, ...] = ()


async def assess(prompt: str, record: Record, agent: Agent, model: Model, audit: Recorder) -> Assessment:
    """Assess the prompt that ends `record`, and audit the result. If the model fails, every tool is offered."""
    started = trio.current_time()
    settings = agent.place.settings.assessment
    books = await agent.facts.books()
    allowed = [tool.name for tool in agent.tools]
    last_used = _tools_in(record.items_of(record.turns - 1))
    by_rules = relevance.with_companions([*relevance.tools_named(prompt, allowed), *last_used], allowed)
    tools_are_open = settings.tools != "all" and not relevance.tools_are_settled(prompt, allowed, last_used)
    task_is_open = _may_infer_task(prompt, books, agent)

    opinion, event = _Opinion(), Assessed("rules", by_rules, by_rules, "all")
    if tools_are_open or task_is_open:
        request = relevance.request_for(prompt, agent.composer.tools, books, last_used)
        opinion, event = await _ask_model(model, request, event)
    if task_is_open and opinion.task.strip():
        task = await _record_task(opinion, record.turns, agent, audit)
        event = evolve(event, task=task.value, task_changed=task != books.task)

    chosen = relevance.with_companions([*by_rules, *opinion.tools], allowed)
    offered = None
    if settings.tools != "all" and event.method != "fallback":
        kept = []
        if not event.task_changed:
            kept = _tools_of_task(record, books, only_grow=settings.tools == "task")
        offered = relevance.with_companions([*chosen, *kept], allowed)
        event = evolve(event, registered=offered)
    topics = relevance.relevant_facts(prompt, books, opinion.facts)
    fact_ids = tuple(topic.winner.id for topic in topics)
    await audit.record(evolve(event, tools=chosen, facts=fact_ids, seconds=seconds_since(started)))

    notes = [line_of(topic) for topic in topics]
    if offered:
        notes.append(f"Tools for this request: {', '.join(offered)}")
    return Assessment(offered, tuple(notes))


def _may_infer_task(prompt: str, books: Books, agent: Agent) -> bool:
    if not (agent.facts.enabled and agent.interactive):
        return False
    only_if_restated = agent.place.settings.assessment.task_changes == "restated"
    return not relevance.task_is_settled(prompt, books.task, only_if_restated=only_if_restated)


async def _ask_model(model: Model, request: ModelRequest, event: Assessed) -> tuple[_Opinion, Assessed]:
    """Return the model's opinion, and `event` with how the asking went."""
    event = evolve(event, model=model.info.name, bytes=byte_size(text_of(request.messages[-1])), think=False)
    try:
        opinion = await ask_aside(model, request, _Opinion)
    except ModelError as error:
        return _Opinion(), evolve(event, method="fallback", failure=str(error))
    return opinion, evolve(event, method="model", intent=opinion.intent)


async def _record_task(opinion: _Opinion, turn: int, agent: Agent, audit: Recorder) -> Fact:
    text = mask_secrets(task_text(opinion.task, opinion.objective))
    claim = claim_of(agent.facts.kinds[TASK], "", text, "model", "inferred")
    [task] = await agent.facts.record([evolve(claim, turn=turn)], audit)
    return task


def _tools_of_task(record: Record, books: Books, *, only_grow: bool) -> list[str]:
    """Return the tools used since the task was set, and if the set may only grow, those offered in the last turn."""
    items = record.between(record.first_active_turn, record.turns)
    if books.task:
        items = tuple(item for item in items if item.time >= books.task.recorded)
    tools = _tools_in(items)
    if only_grow:
        tools += record.frame_of(record.turns - 1).tools or ()
    return tools


def _tools_in(items: Iterable[Item]) -> list[str]:
    return list(dict.fromkeys(item.content.call.name for item in items if isinstance(item.content, ToolUse)))
