"""Send one session's updates and requests to the editor."""

import math
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

import acp
import trio
from acp import schema

from wisp.base.tasks import drain
from wisp.faces.acp.updates import Update

# Runs a coroutine of the protocol's package on asyncio, for a Trio task to await.
OnAsyncio = Callable[[Coroutine[Any, Any, Any]], Awaitable[Any]]


class EditorClient:
    """The editor's end of one session. While `send_updates` runs, updates are sent in the order that they are shown."""

    def __init__(self, session_id: str, client: acp.Client, on_asyncio: OnAsyncio) -> None:
        self.session_id = session_id
        self._client = client
        self._on_asyncio = on_asyncio
        # An event in the queue is a marker from `flush`, which is set when all before it has been sent.
        self._outbox, self._unsent = trio.open_memory_channel[Update | trio.Event](math.inf)

    def show(self, *updates: Update) -> None:
        """Queue updates for the editor. They are dropped if the session has ended."""
        with suppress(trio.BrokenResourceError):
            for update in updates:
                self._outbox.send_nowait(update)

    async def flush(self) -> None:
        """Wait until everything that was shown has been sent."""
        sent = trio.Event()
        with suppress(trio.BrokenResourceError):
            self._outbox.send_nowait(sent)
            await sent.wait()

    async def send_updates(self) -> None:
        """Send the queued updates until cancelled, and then release whoever still waits in `flush`."""
        try:
            async for update in self._unsent:
                if isinstance(update, trio.Event):
                    update.set()
                else:
                    with suppress(ConnectionError):  # The server is about to end.
                        await self._on_asyncio(self._client.session_update(session_id=self.session_id, update=update))
        finally:
            for update in drain(self._unsent):
                if isinstance(update, trio.Event):
                    update.set()
            self._unsent.close()

    async def ask(self, call: schema.ToolCallUpdate, options: list[schema.PermissionOption]) -> str | None:
        """Ask the person's permission for a call, and return the id of the chosen option, or `None` if there is none.

        Cancelling this withdraws the request.
        """
        await self.flush()
        request = self._client.request_permission(session_id=self.session_id, tool_call=call, options=options)
        response = await self._on_asyncio(request)
        if isinstance(response.outcome, schema.AllowedOutcome):
            return response.outcome.option_id
        return None
