"""The state of one chat: its thread, its person, and the name that its conversation is saved under."""

from collections import deque
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from typing import BinaryIO

import trio
from attrs import define, field

from wisp import Thread
from wisp.base.errors import WispError
from wisp.context import transcripts
from wisp.faces.chat import outputs
from wisp.faces.chat.narrator import Narrator
from wisp.faces.chat.outputs import FoldedOutput
from wisp.faces.chat.person import Person
from wisp.faces.chat.protocol import View
from wisp.session import saved_threads
from wisp.session.saved_threads import Resumed
from wisp.session.session import Session

_REMEMBERED_LINES = 100


@define
class Chat:
    """What the chat loop and the slash commands work on. Only the loop's task changes it."""

    session: Session
    thread: Thread
    person: Person
    narrator: Narrator
    name: str | None = None  # If it is set, the conversation is saved under it after every turn.
    history: deque[str] = field(factory=lambda: deque(maxlen=_REMEMBERED_LINES))
    over: bool = False  # Set by /quit.
    _claim: BinaryIO | None = None  # The lock on `name`.

    def take_name(self, name: str | None, claimed: BinaryIO | None = None) -> None:
        """Save under `name` from now on. No other process can do so until this chat lets the name go."""
        if name and not claimed:
            claimed = saved_threads.claim(self.session.home, name)
        self.close()
        self.name, self._claim = name, claimed

    def close(self) -> None:
        if self._claim:
            self._claim.close()

    async def save(self) -> None:
        """Save the conversation, if it has a name. A failure is only told, since it can be saved again later."""
        if self.name:
            try:
                await self.thread.save(self.name)
            except WispError as error:
                self.person.note(str(error), "error")

    async def save_as(self, name: str) -> None:
        """Save the conversation under a new name. Another conversation of that name is moved aside, and not lost."""
        if name == self.name:
            await self.thread.save(name)
            return
        async with self._taking_name(name):
            if previous := transcripts.move_aside(self.session.home.transcripts, name):
                self.person.note(f"the conversation that was saved as {name} is now {previous}", "warning")
            await self.thread.save(name)

    async def switch_to(self, resumed: Resumed | None) -> None:
        """Go on with another conversation, or with `None` a new one.

        This one stays if it cannot be saved, or if the other is open elsewhere.
        """
        if self.name:
            await self.thread.save(self.name)
        async with self._taking_name(resumed.saved_as if resumed else None):
            await self.thread.start_over(resumed)

    @asynccontextmanager
    async def _taking_name(self, name: str | None) -> AsyncIterator[None]:
        """Claim `name` before the block, and make it the chat's own only if the block succeeds."""
        with ExitStack() as on_failure:
            claimed = on_failure.enter_context(saved_threads.claim(self.session.home, name)) if name else None
            yield
            on_failure.pop_all()
        self.take_name(name, claimed)

    async def find_output(self, wanted: str, session: str | None = None) -> FoldedOutput | None:
        """Find an output by its entry's number or the start of its event's id. An empty `wanted` finds the last."""
        wanted = wanted.casefold()
        numbered = outputs.in_record((await self.thread.snapshot()).record)
        if not wanted:
            return next(reversed(numbered.values()), None)
        if output := outputs.named(wanted, [*outputs.in_entries(self.narrator.outputs), *numbered.values()]):
            return output
        for number, output in numbered.items():
            if str(number) == wanted:
                return output
        logged = await trio.to_thread.run_sync(outputs.in_log, self.session.home, session, wanted)
        return outputs.named(wanted, logged)

    async def view_of(self, output: FoldedOutput, page: int = 1) -> View:
        """Return a view of all of an output. A remote front gets one page of it, and asks for the others."""
        turns = (await self.thread.snapshot()).record.turns
        view = await trio.to_thread.run_sync(outputs.whole_view, output, self.session.home, turns)
        if self.person.front.remote:
            return await trio.to_thread.run_sync(outputs.page_of, view, page)
        return view
