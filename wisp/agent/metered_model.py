"""A wrapper around a turn's model that adds up its usage, and shows its thinking and progress, whoever asks it."""

import math
from collections.abc import Callable

import trio
from attrs import define

from wisp.audit.events.turns import Reasoning
from wisp.audit.recorder import Recorder, seconds_since
from wisp.base.tasks import open_nursery
from wisp.base.text import BYTES_PER_TOKEN, byte_size
from wisp.journal.usage import Usage
from wisp.models.protocol import (
    Completion,
    Fragment,
    Model,
    ModelInfo,
    ModelRequest,
    Note,
    Progress,
    Report,
    Thinking,
    ignore,
)
from wisp.models.sampling import generate_many


@define
class MeteredModel:
    """A `Model` that keeps count. `largest_prompt` is the most tokens in one request since a caller last reset it."""

    model: Model
    audit: Recorder
    show: Callable[[Thinking | Progress], None]
    usage: Usage | None = None
    largest_prompt: int = 0

    @property
    def info(self) -> ModelInfo:
        return self.model.info

    async def generate(self, request: ModelRequest, emit: Callable[[Fragment], None] = ignore) -> Completion:
        fragments, arriving = trio.open_memory_channel[Fragment](math.inf)
        async with open_nursery() as nursery:
            nursery.start_soon(self._relay, arriving, emit)
            with fragments:
                completion = await self.model.generate(request, fragments.send_nowait)
        self._count(completion)
        return completion

    async def generate_many(
        self, request: ModelRequest, count: int, deliver: Callable[[Completion], None], report: Report = ignore
    ) -> None:
        def count_and_deliver(completion: Completion) -> None:
            self._count(completion)
            deliver(completion)

        def show_progress(progress: Note | Progress) -> None:
            if isinstance(progress, Progress):
                self.show(progress)

        await generate_many(self.model, request, count, count_and_deliver, show_progress)

    def _count(self, completion: Completion) -> None:
        if completion.usage:
            self.usage = completion.usage + (self.usage or Usage())
            self.largest_prompt = max(self.largest_prompt, completion.usage.input)

    async def _relay(self, arriving: trio.MemoryReceiveChannel[Fragment], emit: Callable[[Fragment], None]) -> None:
        """Pass each fragment on, and audit where thinking starts and ends.

        The model's callback cannot wait for the audit log, so this runs in a task of its own.
        """
        thought: list[str] = []
        started = 0.0
        try:
            async for fragment in arriving:
                if isinstance(fragment, Thinking):
                    if not thought:
                        started = trio.current_time()
                        await self.audit.record(Reasoning("start"))
                    thought.append(fragment.text)
                    self.show(fragment)
                elif isinstance(fragment, Progress):
                    self.show(fragment)
                else:
                    await self._end_thought(thought, started)
                    emit(fragment)
        finally:
            await self._end_thought(thought, started)

    async def _end_thought(self, thought: list[str], started: float) -> None:
        if thought:
            text = "".join(thought)
            size = byte_size(text)
            thought.clear()
            await self.audit.record(Reasoning("end", text, size, size // BYTES_PER_TOKEN, seconds_since(started)))
