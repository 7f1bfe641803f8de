"""Before a turn, choosing the tools to offer and the facts to repeat: by rules, or else by one call to the model."""

from collections.abc import Iterable

import trio
from attrs import evolve, frozen

from wisp.agent.agent import Agent
from wisp.audit.events.context import Assessed
from wisp.audit.recorder import Recorder, seconds_since
from wisp.base.text import byte_size
from wisp.context import relevance
from wisp.context.blocks import line_of
from wisp.context.composer import text_of
from wisp.context.side_calls import ask_aside
from wisp.facts.book import Books
from wisp.facts.fact import TASK, claim_of, task_text
from wisp.journal.calls import ToolUse
from wisp.journal.record import Item, Record
from wisp.models.protocol import Model, ModelError
from wisp.privacy.redaction import mask_secrets


@frozen
class Assessment:
    """`tools` left as `None` means all of them. `notes` are lines for the now block."""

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
    """`record` already holds the prompt. If the model fails, every tool is offered."""
    started, settings, books = trio.current_time(), agent.place.settings.assessment, await agent.facts.books()
    allowed = [tool.name for tool in agent.tools]
    previous = _tools_in(record.between(record.turns - 1, record.turns - 1))
    by_rules = relevance.completed([*relevance.tools_named(prompt, allowed), *previous], allowed)
    infers_task = agent.facts.enabled and agent.interactive
    task_is_open = infers_task and not relevance.task_is_settled(
        prompt, books.task, only_if_restated=settings.task_changes == "restated"
    )

    event, opinion = Assessed("rules", by_rules, by_rules, "all"), _Opinion()
    if task_is_open or not (settings.tools == "all" or relevance.tools_are_settled(prompt, allowed, previous)):
        request = relevance.request_for(prompt, agent.composer.tools, books, previous)
        event = evolve(event, model=model.info.name, bytes=byte_size(text_of(request.messages[-1])), think=False)
        try:
            opinion = await ask_aside(model, request, _Opinion)
            event = evolve(event, method="model", intent=opinion.intent)
        except ModelError as error:
            event = evolve(event, method="fallback", failure=str(error))
    if task_is_open and opinion.task.strip():
        claim = claim_of(
            agent.facts.kinds[TASK], "", mask_secrets(task_text(opinion.task, opinion.objective)), "model", "inferred"
        )
        (task,) = await agent.facts.record([evolve(claim, turn=record.turns)], audit)
        event = evolve(event, task=task.value, task_changed=task != books.task)

    chosen = relevance.completed([*by_rules, *opinion.tools], allowed)
    kept = () if event.task_changed else _tools_of_task(record, books, grows=settings.tools == "task")
    offers_all = settings.tools == "all" or event.method == "fallback"
    offered = None if offers_all else relevance.completed([*chosen, *kept], allowed)
    repeated = relevance.relevant_facts(prompt, books, opinion.facts)
    event = evolve(event, tools=chosen, registered="all" if offered is None else offered)
    await audit.record(evolve(event, facts=tuple(each.winner.id for each in repeated), seconds=seconds_since(started)))
    tools_line = [f"Tools for this request: {', '.join(offered)}"] if offered else []
    return Assessment(offered, (*map(line_of, repeated), *tools_line))


def _tools_of_task(record: Record, books: Books, *, grows: bool) -> list[str]:
    """Those used since the task was set, and if the set only grows, those offered last turn."""
    task = books.task
    items = record.between(record.first_active_turn, record.turns)
    offered = record.frame_of(record.turns - 1).tools if grows else None
    return [*_tools_in(item for item in items if not task or item.time >= task.recorded), *(offered or ())]


def _tools_in(items: Iterable[Item]) -> list[str]:
    return list(dict.fromkeys(item.content.call.name for item in items if isinstance(item.content, ToolUse)))
