"""Record the facts that rules can read from tool calls, from the person's commands and from the project's folder."""

from collections.abc import Iterable

import trio
from attrs import evolve

from wisp.agent.agent import Agent
from wisp.audit.recorder import Recorder
from wisp.facts.extraction import PERSONS_COMMAND, extract, surroundings
from wisp.facts.fact import AuditReference, Claim
from wisp.journal.calls import ToolUse
from wisp.journal.entries import CommandEntry
from wisp.journal.record import Item

_MOST_FACTS_A_TURN = 12


async def record_facts_from(items: Iterable[Item], agent: Agent, audit: Recorder) -> None:
    """Record what the calls and commands among `items` show, such as that the tests pass."""
    observed = [item for item in items if isinstance(item.content, ToolUse | CommandEntry)]
    if agent.facts.enabled and observed:
        claims = await trio.to_thread.run_sync(_claims_in, observed, agent, audit.session)
        await agent.facts.record(claims, audit)


async def record_surroundings(agent: Agent) -> None:
    """Record where the thread is working, if a person sits at it."""
    if agent.interactive:
        claims = await trio.to_thread.run_sync(surroundings, agent.facts.kinds, agent.place.directory)
        await agent.facts.record(claims, agent.facts.audit)


def _claims_in(items: list[Item], agent: Agent, session: str) -> list[Claim]:
    """Return the last claim on each topic."""
    place = agent.place
    claims = {}
    for item in items:
        match item.content:
            case ToolUse() as use:
                origin = use.call.name
            case CommandEntry(stopped=False) as command:
                use, origin = command.as_call, PERSONS_COMMAND
            case _:
                continue
        events = (AuditReference(session, use.event, item.turn),) if use.event else ()
        for claim in extract(use, agent.facts.kinds, place.settings.facts.test_commands, place.directory):
            claims[claim.topic] = evolve(claim, detail=origin, entries=(item.id,), audit=events, turn=item.turn)
    return list(claims.values())[-_MOST_FACTS_A_TURN:]
