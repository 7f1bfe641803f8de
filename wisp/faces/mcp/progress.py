"""Report a call's progress to the client, as the protocol's progress notifications."""

import math
from collections.abc import Callable

import trio
from attrs import define, field
from mcp.server.session import ServerSession

from wisp import Event
from wisp.audit.entry import AuditEntry
from wisp.faces.event_lines import line_for
from wisp.models.protocol import Note, Progress

HEARTBEAT_SECONDS = 10

_SECONDS_BETWEEN_FIGURES = 1


@define
class Reporter:
    """Sends the progress of one request. `client` is `None` if the request asked for none, and then nothing is sent."""

    client: ServerSession | None
    mask: Callable[[str], str]
    _started: float = field(factory=trio.current_time)
    _last_sent: float = field(factory=trio.current_time)
    _count: int = 0
    _label: str | None = None

    @property
    def next_heartbeat(self) -> float:
        """The time at which a silence has become long enough for `send_heartbeat`."""
        if self.client is None:
            return math.inf
        return self._last_sent + HEARTBEAT_SECONDS

    async def send_heartbeat(self) -> None:
        await self._send(f"still working, {trio.current_time() - self._started:.0f} s so far")

    async def show(self, update: Event) -> None:
        """Send a line about `update`, if it is of a kind that a person would want to see."""
        if self.client is None:
            return
        match update:
            case AuditEntry(event=event):
                if line := line_for(event, self.mask):
                    await self._send(line)
            case Note(text):
                await self._send(text)
            case Progress():
                await self._send_figures(update)

    async def _send_figures(self, progress: Progress) -> None:
        is_too_soon = trio.current_time() < self._last_sent + _SECONDS_BETWEEN_FIGURES
        if progress.label == self._label and is_too_soon:
            return
        self._label = line = progress.label
        if progress.total:
            line += f": {progress.amount(progress.done)} of {progress.amount(progress.total)}"
        await self._send(line)

    async def _send(self, line: str) -> None:
        if self.client:
            self._count += 1
            self._last_sent = trio.current_time()
            await self.client.report_progress(self._count, message=line)
