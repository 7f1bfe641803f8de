"""`wisp.open_blocking`, which gives a session to a program that does not run on Trio."""

import os
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypedDict, TypeVar, Unpack, overload

import trio
from attrs import field, frozen

from wisp.agent.reply import Reply
from wisp.base.tasks import open_nursery
from wisp.base.wire import Json
from wisp.config.models import Think
from wisp.session.api import ApproverFunction, open
from wisp.session.session import Session
from wisp.session.thread import Thread
from wisp.session.turn_events import OnEvent
from wisp.session.turn_queue import ThreadClosed
from wisp.tools.tool import Tool

T = TypeVar("T")


class SessionSettings(TypedDict, total=False):
    """The keyword arguments of `wisp.open`."""

    model: str | None
    instructions: str | None
    tools: Iterable[Tool | Callable[..., object]]
    built_in_tools: Iterable[str] | None
    approver: ApproverFunction | None
    attended: bool
    allow_edits: bool


@frozen
class _Portal:
    """Lets any other thread run work in a nursery on Trio's thread."""

    token: trio.lowlevel.TrioToken
    nursery: trio.Nursery

    def start(self, work: Callable[[], Awaitable[T]]) -> Future[T]:
        """Begin `work` on Trio's thread. The future is never marked as running, so that cancelling it always works."""
        future, scope = Future[T](), trio.CancelScope()

        def cancel(_: object) -> None:
            with suppress(trio.RunFinishedError):
                self.token.run_sync_soon(scope.cancel)

        async def run() -> None:
            with suppress(InvalidStateError), scope:
                try:
                    future.set_result(await work())
                except Exception as error:
                    future.set_exception(error)
                finally:
                    future.cancel()

        future.add_done_callback(cancel)
        try:
            trio.from_thread.run_sync(self.nursery.start_soon, run, trio_token=self.token)
        except trio.RunFinishedError:
            raise ThreadClosed("the session is closed") from None
        return future

    def call(self, work: Callable[[], Awaitable[T]]) -> T:
        """Run `work` on Trio's thread, and wait for its result."""
        future = self.start(work)
        try:
            return future.result()
        finally:
            future.cancel()  # This stops the work if Ctrl-C interrupted the wait.


class ThreadSettings(TypedDict, total=False):
    """The keyword arguments of `Session.thread`."""

    instructions: str | None
    tools: Iterable[str] | None
    model: str | None
    think: Think | None
    command_timeout: int | None


class TurnSettings(TypedDict, total=False):
    """The keyword arguments of `Thread.respond`, other than `schema`."""

    input: str
    task: str | None
    check: str | None
    job: str | None
    on_event: OnEvent


@frozen
class BlockingThread:
    """`Thread`, for a caller that is not on Trio. `on_event` is called on wisp's own thread."""

    _thread: Thread
    _portal: _Portal = field(repr=False)

    @property
    def name(self) -> str:
        return self._thread.name

    @overload
    def respond(self, prompt: str, *, schema: type[T], **options: Unpack[TurnSettings]) -> Reply[T]: ...

    @overload
    def respond(self, prompt: str, *, schema: Json | None = ..., **options: Unpack[TurnSettings]) -> Reply[Any]: ...

    def respond(self, prompt: str, *, schema: Any = None, **options: Unpack[TurnSettings]) -> Reply[Any]:
        """Take a turn, and wait for its reply. Ctrl-C stops the turn."""
        return self._portal.call(partial(self._thread.respond, prompt, schema=schema, **options))

    def submit(self, prompt: str, *, schema: Any = None, **options: Unpack[TurnSettings]) -> Future[Reply[Any]]:
        """Begin a turn. Cancelling the future stops it, and asyncio awaits it through `asyncio.wrap_future`."""
        return self._portal.start(partial(self._thread.respond, prompt, schema=schema, **options))

    def close(self) -> None:
        self._portal.call(self._thread.close)


@frozen
class BlockingSession:
    """`Session`, for a caller that is not on Trio."""

    _session: Session
    _portal: _Portal = field(repr=False)

    @property
    def notes(self) -> tuple[str, ...]:
        return self._session.notes

    def thread(self, name: str | None = None, **options: Unpack[ThreadSettings]) -> BlockingThread:
        return BlockingThread(self._portal.call(partial(self._session.thread, name, **options)), self._portal)


@contextmanager
def open_blocking(
    directory: str | os.PathLike[str] = ".", **options: Unpack[SessionSettings]
) -> Iterator[BlockingSession]:
    """Open a session as `wisp.open` does, on a thread of its own. Leaving the block stops the turns under way."""
    opened, ended = Future[BlockingSession](), Future[None]()
    scope = trio.CancelScope()
    token = Future[trio.lowlevel.TrioToken]()

    async def serve() -> None:
        token.set_result(trio.lowlevel.current_trio_token())
        with scope:
            async with open(directory, **options) as session, open_nursery() as nursery:
                opened.set_result(BlockingSession(session, _Portal(token.result(), nursery)))
                await trio.sleep_forever()

    def run() -> None:
        try:
            ended.set_result(trio.run(serve))
        except BaseException as error:
            if opened.done():
                ended.set_exception(error)
            else:
                opened.set_exception(error)

    worker = threading.Thread(target=run, name="wisp", daemon=True)
    worker.start()
    try:
        yield opened.result()
    finally:
        with suppress(trio.RunFinishedError):
            token.result().run_sync_soon(scope.cancel)
        worker.join()
    ended.result()
