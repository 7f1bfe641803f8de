"""Mask credentials in a request before it reaches a model."""

from collections.abc import Awaitable, Callable

import trio
from attrs import evolve, frozen

from wisp.models.protocol import (
    Assistant,
    Completion,
    Fragment,
    Message,
    Model,
    ModelInfo,
    ModelRequest,
    Report,
    ToolOutput,
    User,
    ignore,
)
from wisp.models.sampling import generate_many
from wisp.privacy.json_masking import masked
from wisp.privacy.redaction import mask_secrets


@frozen
class MaskedModel:
    """Wraps `model`, and passes every request through `mask` first."""

    model: Model
    mask: Callable[[ModelRequest], Awaitable[ModelRequest]]

    @property
    def info(self) -> ModelInfo:
        return self.model.info

    async def generate(self, request: ModelRequest, emit: Callable[[Fragment], None] = ignore) -> Completion:
        return await self.model.generate(await self.mask(request), emit)

    async def generate_many(
        self, request: ModelRequest, count: int, deliver: Callable[[Completion], None], report: Report = ignore
    ) -> None:
        await generate_many(self.model, await self.mask(request), count, deliver, report)


async def without_credentials(request: ModelRequest) -> ModelRequest:
    """Return the request with every credential that the rules know masked."""
    return await trio.to_thread.run_sync(_without_credentials, request)


def _without_credentials(request: ModelRequest) -> ModelRequest:
    pattern = request.pattern
    if pattern and mask_secrets(pattern) != pattern:
        pattern = None  # A mask would change what it matches, and a server may ignore a pattern anyway.
    return evolve(
        request,
        system=mask_secrets(request.system),
        messages=tuple(map(_masked_message, request.messages)),
        schema=masked(request.schema),
        begin=mask_secrets(request.begin),
        pattern=pattern,
    )


def _masked_message(message: Message) -> Message:
    match message:
        case User(text, background):
            return User(masked(text), masked(background))
        case Assistant(text, calls):
            return Assistant(masked(text), tuple(evolve(call, arguments=masked(call.arguments)) for call in calls))
        case ToolOutput(text=text):
            return evolve(message, text=masked(text))
