import json

import pytest
from attrs import define

from tests.support.approvers import Person
from tests.support.conversing import Talker
from tests.support.threads import conversation
from wisp.journal.calls import ToolCall
from wisp.journal.record import Record
from wisp.session.toolset import available
from wisp.tools.dispatch import call_tool


@define
class Use:
    """Calls a tool as a turn would, and returns what the model would read."""

    agent: object
    audit: object

    @property
    def place(self):
        return self.agent.place

    async def __call__(self, tool, /, **arguments):
        return (await self.typed(tool, **arguments)).text

    async def typed(self, tool, /, **arguments):
        context = self.agent.context_for(Record(), Talker(), self.audit)
        return await call_tool(ToolCall(tool, json.dumps(arguments)), available(self.place.settings), context)


@pytest.fixture
def person():
    return Person()


@pytest.fixture
async def use(home, project, audit):
    """With everything approved."""
    async with conversation(project, yes=True) as thread:
        yield Use(thread._agent, audit.for_turn(1))


@pytest.fixture
async def use_asking(home, project, audit, person):
    """With `person` asked."""
    async with conversation(project, person) as thread:
        yield Use(thread._agent, audit.for_turn(1))
