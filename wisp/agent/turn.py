"""One turn, from its prompt to its reply. A small model is led by a plan, and a large one drives itself in the loop."""

from collections.abc import Callable
from functools import partial
from typing import Any

import trio
from attrs import evolve, frozen

from actors import cleanup
from wisp.agent.agent import Agent
from wisp.agent.call_runner import CallRunner
from wisp.agent.loop_outcome import outcome_of_check
from wisp.agent.metered_model import MeteredModel
from wisp.agent.observation import record_facts_from
from wisp.agent.reply import Reply, ran_line
from wisp.agent.schema_subset import followable
from wisp.agent.shape import shaped_reply
from wisp.agent.task_runner import TaskRunner
from wisp.agent.window import ContextWindow
from wisp.audit.entry import new_event_id
from wisp.audit.events.turns import Prompt
from wisp.audit.recorder import Recorder, seconds_since
from wisp.base.errors import WispError
from wisp.base.tasks import run_by_size
from wisp.base.wire import Json, compact
from wisp.context.output_references import find_copies
from wisp.context.truncation import budget_for, fit_texts
from wisp.jobs.job import Job
from wisp.journal.calls import ToolCall, ToolUse
from wisp.journal.entries import OutcomeEntry, PromptEntry, ReplyEntry
from wisp.journal.outcomes import Task
from wisp.journal.record import Journal
from wisp.journal.results import CheckResult, Result
from wisp.models.protocol import Capability, Completion, Fragment, Model, ModelError, Note, Text
from wisp.models.steps import check_abilities
from wisp.tools.project_tools import FIX


@frozen
class TurnRequest:
    """What a caller asks of one turn. `Thread.respond` describes the fields."""

    prompt: str
    input: str = ""
    schema: Json | None = None  # It has passed `check_schema`.
    task: str | None = None
    check: str | None = None
    job: Job | None = None


class Turn:
    """One turn under way. It belongs to the task that runs it, and writes all that happens to the `journal`.

    `emit` gets the reply's text as it is written, and news of any long wait.
    """

    def __init__(
        self,
        request: TurnRequest,
        agent: Agent,
        journal: Journal,
        model: Model,
        audit: Recorder,
        emit: Callable[[Fragment | Note], None],
    ) -> None:
        self._request = request
        self._agent = agent
        self._journal = journal
        self._audit = audit
        self._emit = emit
        self._model = MeteredModel(model, audit, emit)
        self._window = ContextWindow(agent, journal, model, audit, emit)
        self._calls = CallRunner(agent, journal, self._model, audit, request.input)
        schema = followable(request.schema) if request.schema else None
        self._tasks = TaskRunner(self._calls, self._window, self._model, emit, schema)

    async def run(self) -> Reply[Any]:
        """Journal the prompt, do the work, and journal the reply."""
        started = trio.current_time()
        await self._begin()
        try:
            if self._request.check:
                completion = await self._work_until_check_passes(self._request.check)
            else:
                completion = await self._work()
        finally:
            await self._keep_facts()
        return await self._end(completion, started)

    async def _begin(self) -> None:
        """Journal the prompt, and make room for it in the window. Raises `WispError` if the model cannot take it."""
        request, agent = self._request, self._agent
        budget = budget_for(self._window.size)
        text = await run_by_size(len(request.input), partial(_prompt_text, request, budget))
        prompt = PromptEntry(
            text, new_event_id(), turn_id=self._audit.turn_id, schema=request.schema, think=agent.think
        )
        try:
            check_abilities(self._model.info, tools=bool(agent.tools), schema=bool(request.schema), think=agent.think)
            self._window.check_fits(prompt)
        except WispError:
            # A prompt that is refused stays out of the conversation, but the audit log has every prompt.
            await self._audit.record(Prompt(prompt.text, prompt.schema, prompt.think))
            raise
        await self._journal.append(prompt)
        await self._window.prepare(prompt, request.prompt)

    async def _work(self) -> Completion:
        """Do what the prompt asks: by the job that the caller named, by a plan, or in the loop."""
        if self._request.job:
            return await self._tasks.run_job(self._request.job, self._request.prompt)
        if self._follows_a_plan():
            return await self._tasks.run_plan(self._request.prompt)
        return await self._tasks.run_loop(self._request.prompt)

    def _follows_a_plan(self) -> bool:
        """Return whether this turn is planned as jobs, going by the model and the setting `jobs.plan`."""
        model, setting = self._model.info, self._agent.place.settings.jobs.plan
        if not self._agent.tools or Capability.SCHEMAS not in model.capabilities:
            return False
        if setting == "small":
            return model.is_small or model.name in ("system", "apple")
        return setting == "always"

    async def _work_until_check_passes(self, command: str) -> Completion:
        """Do the work and then make `command` pass. If it will not pass, the turn's edits are taken back."""
        from wisp.tools.fix import checked  # It is slow to load, and few turns have a check.

        has_prompt = bool(self._request.prompt)
        async with checked(command, self._agent.place, self._audit, run_now=has_prompt) as check:
            self._calls.check = check
            completion = await self._work() if has_prompt else Completion("")
            ended_with_the_check = isinstance(self._last_result(), CheckResult)
            if not ended_with_the_check:
                await self._calls.call(ToolCall(FIX.name, compact({"command": command})), "", [FIX])
            result = self._calls.made[-1].result
            if isinstance(result, CheckResult) and result.passed:
                check.edits.keep()
        if ended_with_the_check:
            return completion
        task = Task(FIX.name, _request_to_pass(command))
        await self._journal.append(OutcomeEntry(evolve(outcome_of_check(result), task=task)))
        return self._with_verdict(completion, result)

    def _last_result(self) -> Result | None:
        calls = self._calls.made
        return calls[-1].result if calls else None

    def _with_verdict(self, completion: Completion, check: Result) -> Completion:
        """Append the check's result to the reply. If the turn's edits were taken back, the result replaces it."""
        if self._request.schema:
            return completion
        verdict = check.for_model()
        self._emit(Text(f"\n\n{verdict}" if completion.text else verdict))
        if isinstance(check, CheckResult) and not check.undone:
            return evolve(completion, text=f"{completion.text}\n\n{verdict}")
        return evolve(completion, text=verdict)  # What was said before tells of edits that are gone.

    async def _keep_facts(self) -> None:
        """Record the facts that the turn's calls have shown, even if it was stopped."""
        record = self._journal.record
        calls = [item for item in record.items_of(record.turns) if isinstance(item.content, ToolUse)]
        with cleanup():
            await record_facts_from(calls, self._agent, self._audit)

    async def _end(self, completion: Completion, started: float) -> Reply[Any]:
        """Journal the reply, and return it as the caller gets it."""
        schema = self._request.schema
        output = shaped_reply(completion, schema) if schema else None
        text = completion.text.strip()
        if not text:
            raise _no_reply(self._model.info.name, truncated=completion.truncated)
        record = self._journal.record
        is_models_prose = not schema and not completion.by_wisp
        entry = ReplyEntry(
            text,
            cuts=find_copies(text, record.items_of(record.turns)) if is_models_prose else (),
            event=new_event_id(),
            seconds=seconds_since(started),
            usage=self._model.usage,
            condensed=self._window.condensed,
        )
        await self._journal.append(entry)
        return self._reply(entry, completion, output)

    def _reply(self, entry: ReplyEntry, completion: Completion, output: Any) -> Reply[Any]:
        record, tasks = self._journal.record, self._tasks
        calls = record.calls_of(record.turns)
        # `ran_line` looks for tools that the reply names but did not use. Only the model's own text can do that.
        tool_names = [] if completion.by_wisp else [tool.name for tool in self._agent.tools]
        return Reply(
            turn=record.turns,
            text=entry.text,
            output=output,
            truncated=completion.truncated,
            seconds=entry.seconds,
            usage=entry.usage,
            outcomes=tuple(record.outcomes_of(record.turns)),
            notes=tuple(tasks.notes),
            calls=tuple(calls),
            ran=ran_line(calls, entry.text, tool_names),
            checks=tasks.checks,
            evidence=tasks.support.citations,
            doubt=tasks.support.doubt,
            condensed=entry.condensed,
            context_note=self._window.note,
        )


def _prompt_text(request: TurnRequest, budget: int) -> str:
    """Return the prompt as the conversation has it: after any input, of which it has at most `budget` bytes."""
    if request.check and not request.prompt:
        return _request_to_pass(request.check)
    if not request.input.strip():
        return request.prompt
    [text], held_back = fit_texts([request.input], budget)
    text = text.removesuffix("\n")
    if held_back:
        text += f"\n{held_back.note}"
    return f"<input>\n{text}\n</input>\n\n{request.prompt}"


def _request_to_pass(command: str) -> str:
    return f"Make `{command}` pass."


def _no_reply(model: str, *, truncated: bool) -> ModelError:
    if truncated:
        return ModelError(
            f"{model} filled its window or models.maxReplyTokens before it finished; ask for less, or raise those"
        )
    return ModelError(f"{model} gave an empty reply; ask again, or choose another model with -m")
