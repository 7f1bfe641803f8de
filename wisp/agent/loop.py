"""The loop: ask the model for a step, make the step's calls, and ask again, until the model replies."""

from collections.abc import Callable, Sequence

from attrs import define, evolve, field, frozen

from wisp.agent.call_runner import CallRunner
from wisp.agent.metered_model import MeteredModel
from wisp.agent.window import ContextWindow, does_not_fit
from wisp.base.resources import prompt_text
from wisp.base.wire import Json
from wisp.journal.calls import ToolUse
from wisp.journal.entries import ThinkingEntry
from wisp.journal.results import CheckResult, Refused
from wisp.models.protocol import Completion, Fragment, ModelRequest, Overflow, Text, User
from wisp.models.steps import next_step
from wisp.tools.tool import Tool

MOST_ROUNDS = 12
_MOST_CALLS = 96
_MOST_REPEATS = 2
# The limit for a task of a plan. In later rounds a small model does harm, such as committing what it was to test.
_MOST_FOCUSED_ROUNDS = 4


@frozen
class Focus:
    """The part of a request that a plan has left to the loop."""

    tools: tuple[str, ...] = ()  # The only ones that the model sees.
    note: str = ""  # It follows the person's words.
    must_call: bool = False  # Whether the first step has to be a call.


@define
class Loop:
    """One run of the loop. With a `schema`, the reply is JSON of that shape."""

    calls: CallRunner
    window: ContextWindow
    model: MeteredModel
    emit: Callable[[Fragment], None]
    schema: Json | None = None
    focus: Focus | None = None
    _rounds: int = field(default=0, init=False)
    _made: list[ToolUse] = field(factory=list, init=False)

    async def run(self) -> Completion:
        """Take steps until one of them is a reply, and return it."""
        while True:
            step = await self._next_step()
            if not step.calls:
                return step
            self._rounds += 1
            ending = await self._make_calls(step)
            if ending:
                self.emit(Text(ending))
                return Completion(ending, by_wisp=True)

    async def _next_step(self) -> Completion:
        """Ask the model for a step. If the request is too long, ask once more with a smaller one."""
        may_call = self._may_call()
        try:
            return await self._ask(await self.window.request(), may_call)
        except Overflow as overflow:
            smaller = await self.window.request_after(overflow)
        try:
            return await self._ask(smaller, may_call)
        except Overflow as overflow:
            raise does_not_fit(overflow.prompt_tokens, overflow.window or self.window.size, overflow.cause) from None

    async def _ask(self, request: ModelRequest, may_call: bool) -> Completion:
        request = evolve(request, schema=self.schema, think=self.calls.agent.think, may_call=may_call)
        if self.focus:
            request = evolve(_focused(request, self.focus), must_call=self.focus.must_call and self._rounds == 0)
        self.model.largest_prompt = 0
        step = await next_step(self.model, request, self.emit)
        await self.window.answered(self.model.largest_prompt)
        if step.thinking.strip():
            await self.calls.journal.append(ThinkingEntry(step.thinking.strip()))
        return step

    async def _make_calls(self, step: Completion) -> str | None:
        """Make the step's calls in order. If one of them ends the loop, return wisp's own reply."""
        preamble = step.text
        for call in step.calls:
            await self.window.offer_all_if_missing(call.name)
            use = await self.calls.call(call, preamble, self._tools())
            self._made.append(use)
            preamble = ""
            if ending := self._ending_after(use):
                return ending
            if not self._has_room_for_a_call():
                break  # The model sees which calls were made, and can ask for the others again.
        return None

    def _tools(self) -> Sequence[Tool]:
        """Return the tools that may be called. One that is out of focus may not, even if the model recalls its name."""
        if self.focus:
            return [tool for tool in self.calls.tools if tool.name in self.focus.tools]
        return self.calls.tools

    def _may_call(self) -> bool:
        """Return whether the next step may be a call. If not, the model has to reply."""
        if self._rounds == 0:
            return True
        most_rounds = _MOST_FOCUSED_ROUNDS if self.focus else MOST_ROUNDS
        return self._rounds < most_rounds and self._has_room_for_a_call()

    def _has_room_for_a_call(self) -> bool:
        repeats = [use for use in self._made if use.repeat]
        if len(repeats) >= _MOST_REPEATS or len(self._made) >= _MOST_CALLS:
            return False
        return self.window.has_room_for_an_output()

    def _ending_after(self, use: ToolUse) -> str | None:
        """Return a reply for wisp to give in the model's place, if the model would misreport this result."""
        if self.schema:
            return None
        # A model would tell a failed fix as a success, and a small one has nothing to add to a passed one.
        if isinstance(use.result, CheckResult) and (self.focus or not use.result.passed):
            return use.result.for_model()
        # A small model blames a refusal on its own permissions, or looks for a way round it.
        if isinstance(use.result, Refused) and self.focus:
            return f"Not done: {use.result.cause}"
        return None


def _focused(request: ModelRequest, focus: Focus) -> ModelRequest:
    messages = list(request.messages)
    if focus.note:
        last = max(index for index, message in enumerate(messages) if isinstance(message, User))
        messages[last] = evolve(messages[last], text=f"{messages[last].text}\n\n{focus.note}")
    tools = tuple(tool for tool in request.tools if tool.name in focus.tools)
    system = request.system
    if not tools:  # Told to use tools that it has not got, a model pretends to.
        system = system.replace(prompt_text("system"), prompt_text("system-without-tools"), 1)
    return evolve(request, system=system, messages=tuple(messages), tools=tools)
