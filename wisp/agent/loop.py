"""The loop: compose a request, ask the model for a step, run it, append it, and go round until it replies."""

from collections.abc import Callable, Sequence

from attrs import define, evolve, frozen

from wisp.agent.call_runner import Calls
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
MOST_CALLS = 96
MOST_REPEATS = 2
# After these, a small model only does harm, such as committing what it was to test.
_MOST_FOCUSED_ROUNDS = 4


@frozen
class Focus:
    """What the plan has left to the loop. The model sees only `tools`, and `note` follows the person's words."""

    tools: tuple[str, ...] = ()
    note: str = ""
    must_call: bool = False


@define
class Loop:
    """With a `schema`, the reply is JSON of that shape."""

    calls: Calls
    window: ContextWindow
    model: MeteredModel
    emit: Callable[[Fragment], None]
    schema: Json | None = None
    focus: Focus | None = None

    async def run(self) -> Completion:
        """Take steps until one is a reply. After enough of them, or when they go in circles, it must be."""
        made: list[ToolUse] = []
        rounds = 0
        while True:
            may_call = rounds == 0 or (rounds < self._most_rounds and self._may_call(made))
            step = await self._step(may_call=may_call, is_first=rounds == 0)
            if not step.calls:
                return step
            rounds += 1
            for index, call in enumerate(step.calls):
                if index and not self._may_call(made):
                    break  # The model sees which calls were made, and can ask for the others again.
                await self.window.admit(call.name)
                made.append(await self.calls.call(call, "" if index else step.text, self._tools))
                if ending := self._ending_after(made[-1]):
                    self.emit(Text(ending))
                    return Completion(ending, by_wisp=True)

    @property
    def _tools(self) -> Sequence[Tool]:
        """A tool that is out of focus cannot be called, even if the model remembers its name."""
        if self.focus:
            return [tool for tool in self.calls.tools if tool.name in self.focus.tools]
        return self.calls.tools

    @property
    def _most_rounds(self) -> int:
        return _MOST_FOCUSED_ROUNDS if self.focus else MOST_ROUNDS

    def _ending_after(self, use: ToolUse) -> str | None:
        """wisp's own reply, where the model's would mislead."""
        if self.schema:
            return None
        # A model would tell a failed fix as a success, and a small one has nothing to add to a passed one.
        if isinstance(use.result, CheckResult) and (self.focus or not use.result.passed):
            return use.result.for_model()
        # A small model blames a refusal on its own permissions, or looks for a way round it.
        if isinstance(use.result, Refused) and self.focus:
            return f"Not done: {use.result.cause}"
        return None

    def _may_call(self, made: list[ToolUse]) -> bool:
        repeats = sum(bool(use.repeat) for use in made)
        return repeats < MOST_REPEATS and len(made) < MOST_CALLS and self.window.has_room_for_an_output()

    async def _step(self, *, may_call: bool, is_first: bool) -> Completion:
        """Only the request is retried after an overflow, so no tool runs twice."""
        try:
            return await self._send(await self.window.request(), may_call, is_first)
        except Overflow as overflow:
            smaller = await self.window.request_after(overflow)
        try:
            return await self._send(smaller, may_call, is_first)
        except Overflow as overflow:
            raise does_not_fit(overflow.prompt_tokens, overflow.window or self.window.size, overflow.cause) from None

    async def _send(self, request: ModelRequest, may_call: bool, is_first: bool) -> Completion:
        request = evolve(request, schema=self.schema, think=self.calls.agent.think, may_call=may_call)
        if self.focus:
            request = evolve(_focused(request, self.focus), must_call=self.focus.must_call and is_first)
        self.model.largest_prompt = 0
        step = await next_step(self.model, request, self.emit)
        await self.window.answered(self.model.largest_prompt)
        if thinking := step.thinking.strip():
            await self.calls.journal.append(ThinkingEntry(thinking))
        return step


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
