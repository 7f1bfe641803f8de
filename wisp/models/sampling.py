"""Asking a model for several replies to one request."""

import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import trio

from wisp.base.tasks import alongside
from wisp.models.protocol import BatchModel, Completion, Fragment, Model, ModelRequest, Progress, Report, ignore


@asynccontextmanager
async def sample(model: Model, request: ModelRequest, count: int) -> AsyncIterator[AsyncIterator[Completion]]:
    """Yield `count` replies, each as it ends. Leaving the block cancels the rest.

    The replies differ only if `request.temperature` is above zero.
    """
    finished, replies = trio.open_memory_channel[Completion](math.inf)

    async def write() -> None:
        await generate_many(model, request, count, finished.send_nowait)
        finished.close()  # Not after a failure, which must reach the caller rather than end its loop.

    async with alongside(write):
        yield replies


async def generate_many(
    model: Model, request: ModelRequest, count: int, deliver: Callable[[Completion], None], report: Report = ignore
) -> None:
    """Give `deliver` each of `count` replies: from one batch if the model can do that, and else one at a time."""
    if isinstance(model, BatchModel):
        await model.generate_many(request, count, deliver, report)
    else:
        await one_at_a_time(model, request, count, deliver, report)


async def one_at_a_time(
    model: Model, request: ModelRequest, count: int, deliver: Callable[[Completion], None], report: Report
) -> None:
    """Make the same request `count` times."""
    for _ in range(count):
        deliver(await model.generate(request, only_progress(report)))
        await trio.lowlevel.checkpoint()


def only_progress(report: Callable[[Progress], None]) -> Callable[[Fragment], None]:
    """Wrap `report` so that it gets only the progress. The text of several replies would come jumbled."""

    def emit(fragment: Fragment) -> None:
        if isinstance(fragment, Progress):
            report(fragment)

    return emit
