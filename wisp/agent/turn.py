"""One turn, from its prompt to its reply. A small model is led by a plan, and a large one drives itself in the loop."""

from collections.abc import Callable
from functools import partial
from typing import Any

import trio
from attrs import define, evolve, field, frozen

from actors import cleanup
from wisp.agent import shape
from wisp.agent.agent import Agent
from wisp.agent.call_runner import Calls
from wisp.agent.loop_outcome import judge_check
from wisp.agent.metered_model import MeteredModel
from wisp.agent.observation import observe
from wisp.agent.reply import Reply, ran_line
from wisp.agent.schema_subset import followable
from wisp.agent.task_runner import Tasks
from wisp.agent.window import ContextWindow
from wisp.audit.entry import AuditEntry
from wisp.audit.events.facts import FactRecorded
from wisp.audit.events.turns import Prompt, Response
from wisp.audit.recorder import Recorder, seconds_since
from wisp.base.tasks import run_by_size
from wisp.base.wire import Json, compact
from wisp.context.fitting import budget_for, fit_texts
from wisp.context.output_references import find_copies
from wisp.facts.fact import Fact
from wisp.jobs.job import Job
from wisp.journal.calls import ToolCall, ToolUse
from wisp.journal.entries import OutcomeEntry, PromptEntry, ReplyEntry
from wisp.journal.outcomes import Task, overall_verdict
from wisp.journal.record import Item, Journal
from wisp.journal.results import CheckResult
from wisp.models.protocol import Capability, Completion, Fragment, Model, ModelError, Note, Text
from wisp.models.steps import check_abilities
from wisp.tools.project_tools import FIX


@frozen
class TurnRequest:
    """`input` is text that came with the prompt, which a job gets whole and the loop cut to fit.

    `schema` must have passed `check_schema`. `check` is a command that must pass by the end. With no `prompt`, making
    it pass is the whole request. With a `job`, the whole prompt is one task for it.
    """

    prompt: str
    input: str = ""
    schema: Json | None = None
    task: str | None = None
    check: str | None = None
    job: Job | None = None


@define
class Turn:
    """One turn under way, local to the task that runs it. `audited` gets its audit events, as they are recorded."""

    request: TurnRequest
    agent: Agent
    journal: Journal
    model: Model
    audit: Recorder
    audited: trio.MemoryReceiveChannel[AuditEntry]
    emit: Callable[[Fragment | Note], None]
    _window: ContextWindow = field(init=False)
    _metered: MeteredModel = field(init=False)
    _calls: Calls = field(init=False)
    _tasks: Tasks = field(init=False)

    def __attrs_post_init__(self) -> None:
        self._window = ContextWindow(self.agent, self.journal, self.model, self.audit, self.emit)
        self._metered = MeteredModel(self.model, self.audit, self.emit)
        self._calls = Calls(self.agent, self.journal, self._metered, self.audit, self.audited, self.request.input)
        schema = followable(self.request.schema) if self.request.schema else None
        self._tasks = Tasks(self._calls, self._window, self._metered, self.emit, schema)

    async def run(self) -> Reply[Any]:
        started = trio.current_time()
        await self._begin()
        try:
            if self.request.check:
                completion = await self._work_to(self.request.check)
            else:
                completion = await self._work()
        finally:
            with cleanup():
                own = [item for item in self._items() if isinstance(item.content, ToolUse)]
                await observe(own, self.agent.facts, self.agent.place, self.audit)
        return await self._reply(completion, started)

    async def _work(self) -> Completion:
        if self.request.job:
            return await self._tasks.by_job(self.request.job, self.request.prompt)
        if self._follows_a_plan():
            return await self._tasks.by_plan(self.request.prompt)
        return await self._tasks.in_the_loop(self.request.prompt)

    def _follows_a_plan(self) -> bool:
        info, wanted = self.model.info, self.agent.place.settings.jobs.plan
        if not self.agent.tools or Capability.SCHEMAS not in info.capabilities:
            return False
        if wanted == "small":
            return info.is_small or info.name in ("system", "apple")
        return wanted == "always"

    async def _work_to(self, check: str) -> Completion:
        """The check has the last word, whatever the model did or said."""
        from wisp.tools.fix import checked

        asks_more = bool(self.request.prompt)
        async with checked(check, self.agent.place, self.audit, run_now=asks_more) as running:
            self._calls.check = running
            step = await self._work() if asks_more else Completion("")
            is_told = self._last_check() is not None
            if not is_told:
                await self._calls.call(ToolCall(FIX.name, compact({"command": check})), "", [FIX])
            result = self._calls.made[-1].result
            if isinstance(result, CheckResult) and result.passed:
                running.edits.keep()
        if is_told:
            return step
        task = Task(FIX.name, f"Make `{check}` pass.")
        await self.journal.append(OutcomeEntry(evolve(judge_check(result), task=task)))
        if self.request.schema:
            return step
        self.emit(Text("\n\n" + result.for_model() if step.text else result.for_model()))
        still_true = step.text if isinstance(result, CheckResult) and not result.undone else ""
        return evolve(step, text=f"{still_true}\n\n{result.for_model()}")

    def _last_check(self) -> CheckResult | None:
        """The result of a check that no call has followed."""
        calls = self._calls.made
        if calls and isinstance(calls[-1].result, CheckResult):
            return calls[-1].result
        return None

    async def _begin(self) -> None:
        agent, request, budget = self.agent, self.request, budget_for(self._window.size)
        prompt = await run_by_size(len(request.input), partial(_with_input, request, budget))
        event = await self.audit.record(Prompt(prompt, request.schema, agent.think))
        check_abilities(self.model.info, tools=bool(agent.tools), schema=request.schema is not None, think=agent.think)
        await self._window.begin(PromptEntry(prompt, event.id, turn_id=self.audit.turn_id), request.prompt)

    async def _reply(self, completion: Completion, started: float) -> Reply[Any]:
        window, tasks, schema = self._window, self._tasks, self.request.schema
        output = shape.shaped_reply(completion, schema) if schema else None
        text = completion.text.strip()
        if not text:
            raise _no_reply(self.model.info.name, truncated=completion.truncated)
        cuts = () if schema or completion.by_wisp else find_copies(text, self._items())
        await self.journal.append(ReplyEntry(text, cuts))
        record, calls = self.journal.record, self._calls.made
        outcomes = tuple(record.outcomes_of(record.turns))
        seconds, usage = seconds_since(started), self._metered.usage
        response = await self.audit.record(Response(text, window.condensed, seconds, usage, overall_verdict(outcomes)))
        await window.audit_cuts(response.id)
        self._calls.new_events()
        return Reply(
            turn=record.turns,
            text=text,
            output=output,
            calls=tuple(calls),
            ran=ran_line(calls, text, () if completion.by_wisp else (tool.name for tool in self.agent.tools)),
            truncated=completion.truncated,
            seconds=seconds,
            usage=usage,
            checks=tasks.checks,
            condensed=window.condensed,
            context_note=window.note,
            facts=await self._new_facts(),
            audit=tuple(self._calls.events),
            evidence=tasks.support.citations,
            doubt=tasks.support.doubt,
            outcomes=outcomes,
            notes=tuple(tasks.notes),
        )

    async def _new_facts(self) -> tuple[Fact, ...]:
        ids = {each.event.id for each in self._calls.events if isinstance(each.event, FactRecorded) and each.turn}
        books = await self.agent.facts.books() if ids else ()
        return tuple(fact for book in books for fact in book.current if fact.id in ids)

    def _items(self) -> tuple[Item, ...]:
        return self.journal.record.between(self.journal.record.turns, self.journal.record.turns)


def _no_reply(model: str, *, truncated: bool) -> ModelError:
    if truncated:
        return ModelError(
            f"{model} filled its window or models.maxReplyTokens before it finished; ask for less, or raise those"
        )
    return ModelError(f"{model} gave an empty reply; ask again, or choose another model with -m")


def _with_input(request: TurnRequest, budget: int) -> str:
    if not request.prompt:
        return f"Make `{request.check}` pass."
    if not request.input.strip():
        return request.prompt
    (text,), held_back = fit_texts([request.input], budget)
    text = text.removesuffix("\n") + (f"\n{held_back.note}" if held_back else "")
    return f"<input>\n{text}\n</input>\n\n{request.prompt}"
