"""An `Agent` holds what stays the same from one of a thread's turns to the next."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from attrs import frozen

from wisp.audit.recorder import Recorder
from wisp.base.resources import prompt_text
from wisp.base.wire import short_id
from wisp.config.models import Think
from wisp.context.composer import Composer
from wisp.context.relevance import catalogue
from wisp.context.side_calls import wording
from wisp.context.truncation import budget_for
from wisp.facts.keeper import Facts
from wisp.journal.entries import NoticeEntry
from wisp.journal.record import Record
from wisp.journal.results import CheckResult
from wisp.models.masking import MaskedModel
from wisp.models.protocol import Model
from wisp.shell.shell import Cleared
from wisp.tools.tool import Check, CheckRun, Tool, ToolContext, Workplace
from wisp.workspace.files import outline

if TYPE_CHECKING:
    from wisp.inquiry.box import QuestionBox


@frozen
class Agent:
    """A thread's instructions and tools, and its means of acting."""

    instructions: str
    tools: tuple[Tool, ...]
    place: Workplace
    facts: Facts
    post_notice: Callable[[NoticeEntry], None]  # Leaves a note for the next turn to begin.
    inquiries: "QuestionBox | None"  # Only a thread with the `ask` tool has one.
    think: Think | None = None
    interactive: bool = False  # Whether a person sits at the thread.
    persons_instructions: str = ""  # The part of `instructions` that a job's questions carry too.

    def has_tool(self, name: str) -> bool:
        return any(tool.name == name for tool in self.tools)

    @cached_property
    def composer(self) -> Composer:
        """What turns the thread's record into requests."""
        settings = self.place.settings
        specs = tuple(tool.spec for tool in self.tools)
        layers = [self.instructions]
        if self.has_tool("memory"):
            layers.append(wording().memory["rule"])
        if specs and settings.assessment.enabled and settings.assessment.tools != "all":
            layers.append(wording().assessing["catalogue"].format(catalogue=catalogue(specs)))
        read_only = frozenset(tool.name for tool in self.tools if tool.effect == "read")
        return Composer("\n\n".join(layers), specs, settings.facts, read_only)

    @cached_property
    def outline(self) -> str:
        """The project's main files as the thread began, if the model can search them. The first use blocks."""
        return outline(self.place.directory) if self.has_tool("search") else ""

    def context_for(self, record: Record, model: Model, audit: Recorder, check: Check | None = None) -> ToolContext:
        """Return what one tool call has to work with. The call gets an id of its own in the audit log."""
        without_secrets = partial(self.place.gate.masked, directory=self.place.directory, audit=audit)
        return ToolContext(
            self.place,
            audit.for_call(short_id()),
            budget_for(model.info.window),
            MaskedModel(model, without_secrets),
            record,
            self.facts,
            tuple(tool.name for tool in self.tools),
            self.post_notice,
            self.inquiries,
            _repair,
            check,
            instructions=self.persons_instructions,
        )


async def _repair(check: Cleared, first: CheckRun, baseline: CheckRun, context: ToolContext) -> CheckResult:
    from wisp.jobs.repair.repair_loop import repair  # It is slow to load, and few turns need it.

    return await repair(check, first, baseline, context)


def instructions(has_tools: bool, *others: str | None) -> str:
    """Return a thread's instructions: wisp's own, and then the config's, the project's and the caller's."""
    own = prompt_text("system" if has_tools else "system-without-tools")
    return "\n\n".join(layer.strip() for layer in (own, *others) if layer and layer.strip())
