"""Handing the record's calls and commands to the rules that read facts from them."""

from collections.abc import Iterable

import trio
from attrs import evolve

from wisp.agent.agent import Agent
from wisp.audit.recorder import Recorder
from wisp.facts.extraction import PERSONS_COMMAND, extract, surroundings
from wisp.facts.fact import AuditReference, Claim, Kinds
from wisp.facts.keeper import Facts
from wisp.journal.calls import ToolUse
from wisp.journal.entries import CommandEntry
from wisp.journal.record import Item
from wisp.tools.tool import Workplace

_MOST_A_TURN = 12


async def observe(items: Iterable[Item], facts: Facts, place: Workplace, audit: Recorder) -> None:
    if facts.enabled and (seen := [item for item in items if isinstance(item.content, ToolUse | CommandEntry)]):
        await facts.record(await trio.to_thread.run_sync(_claims, seen, facts.kinds, place, audit.session), audit)


async def note_surroundings(agent: Agent) -> None:
    """A conversation with a person begins by knowing where it is."""
    if agent.interactive:
        facts = agent.facts
        await facts.record(await trio.to_thread.run_sync(surroundings, facts.kinds, agent.place.directory), facts.audit)


def _claims(items: list[Item], kinds: Kinds, place: Workplace, session: str) -> list[Claim]:
    """The last word on each topic."""
    claims = {}
    for item in items:
        match item.content:
            case ToolUse() as use:
                by = use.call.name
            case CommandEntry(stopped=False) as typed:
                use, by = typed.as_call, PERSONS_COMMAND
            case _:
                continue
        source = (AuditReference(session, use.event, item.turn),) if use.event else ()
        for claim in extract(use, kinds, place.settings.facts.test_commands, place.directory):
            claims[claim.topic] = evolve(claim, detail=by, entries=(item.id,), audit=source, turn=item.turn)
    return list(claims.values())[-_MOST_A_TURN:]
