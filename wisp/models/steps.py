"""Asking a model for a step: calls, or a reply. There are two encodings, and nothing above knows which is in use.

This file has the native one, and the reply that both fall back on. The other is in `constrained.py`.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import define, evolve

from wisp.base.wire import compact
from wisp.config.models import Think
from wisp.models.protocol import (
    Capability,
    Completion,
    Fragment,
    GarbledCall,
    Model,
    ModelError,
    ModelInfo,
    ModelRequest,
    Text,
    ToolCall,
    ignore,
)

if TYPE_CHECKING:
    from wisp.models.small import Guide

SHAPED_REPLY_TOKENS = 1024

_LAST_CALL = "[no more calls can be made in this turn; reply now with what you found and what is left to do]"

Emit = Callable[[Fragment], None]


def check_abilities(info: ModelInfo, *, tools: bool, schema: bool, think: Think | None = None) -> None:
    """Refuse before generating what the model is known not to do."""
    if isinstance(think, str) and info.backend != "ollama":
        raise ModelError(f"only Ollama has levels of thinking; for {info.name}, give think as true or false")
    if Capability.SCHEMAS in info.capabilities:
        return
    if schema:
        raise ModelError(f"{info.name} cannot follow a schema; choose another model with -m")
    if tools and Capability.TOOLS not in info.capabilities:
        raise ModelError(f"{info.name} can neither call tools nor follow a schema; use --no-tools or another model")


@define
class Steps:
    """Those of one turn."""

    model: Model
    directory: Path
    emit: Emit
    is_checked: bool = False  # The verdict of a check shows the turn's diff.
    _guide: "Guide | None" = None

    async def next(self, request: ModelRequest) -> Completion:
        """It has calls only if `request.may_call`. A reply is emitted as it is written, unless a schema shapes it."""
        if Capability.TOOLS in self.model.info.capabilities:
            if self.model.info.is_small and request.tools:
                return await self._guided(request)
            return await _native_step(self.model, request, self.emit)
        from wisp.models.constrained import next_call, retold

        if request.tools and request.may_call and (step := await next_call(self.model, request, self.directory)):
            return step
        return await _reply(self.model, retold(request), self.emit)

    async def _guided(self, request: ModelRequest) -> Completion:
        from wisp.models import constrained, small

        self._guide = self._guide or small.Guide(self.model, self.directory)
        match await self._guide.next(request) if request.may_call else None:
            case ToolCall() as call:
                return Completion("", (call,))
            case ModelRequest() as simpler:
                if not (step := await _native_step(self.model, simpler, self.emit)).calls:
                    return step
                if calls := await self._guide.fitted(step.calls, request):
                    return evolve(step, calls=calls)
        if not request.schema and (report := small.report_of_edits(request, with_diffs=not self.is_checked)):
            self.emit(Text(report))
            return Completion(report, by_wisp=True)
        # With calls in sight, it would write another.
        return await _reply(self.model, constrained.retold(small.with_line_counts(request)), self.emit)


async def _native_step(model: Model, request: ModelRequest, emit: Emit) -> Completion:
    if not request.may_call:  # Merely held back, a model that has made several calls writes the next as its reply.
        *earlier, last = request.messages
        request = evolve(request, messages=(*earlier, evolve(last, text=f"{last.text}\n{_LAST_CALL}")))
    if not request.tools or (request.schema and not request.may_call):
        return await _reply(model, request, emit)
    # A runtime cannot offer tools and enforce a schema at once, so a shaped reply takes another request.
    step = await _with_tools(model, evolve(request, schema=None), ignore if request.schema else emit)
    return step if (request.may_call if step.calls else not request.schema) else await _reply(model, request, emit)


async def _with_tools(model: Model, request: ModelRequest, emit: Emit) -> Completion:
    """A call that a runtime cannot read comes back as an error or as nothing at all, so that gets one more try."""
    with suppress(GarbledCall):
        step = await model.generate(request, emit)
        if step.text or step.calls or step.truncated:
            return step
    return await model.generate(request, emit)


async def _reply(model: Model, request: ModelRequest, emit: Emit) -> Completion:
    """With no tools in sight."""
    request = evolve(request, tools=())
    if request.schema:
        system = f"{request.system}\n\nReply with JSON of this shape: {compact(request.schema)}"
        think = request.think or False
        request = evolve(request, system=system, max_tokens=SHAPED_REPLY_TOKENS, think=think, temperature=0)
    return evolve(await model.generate(request, ignore if request.schema else emit), calls=())
