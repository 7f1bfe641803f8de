"""The actor that owns the tool calls under way.

A call may outlive the request that began it, so it runs as a job of this actor. That happens when the request is
answered early: with a form for the client to show, or with a handle because the call is slow. The call is then
*parked* under a token, which the client sends back to reach it again.
"""

import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio
from attrs import define, field, frozen
from mcp_types import CallToolResult, ElicitRequestFormParams, ElicitResult, RequestId

from actors import Actor, Job, Later, Request
from wisp import Event, Queued

_MOST_PARKED = 256

# Shows a form in the client and returns the answer. It raises `WispError` if the client cannot show the form, and
# cancelling it withdraws the form.
Elicit = Callable[[ElicitRequestFormParams], Awaitable[ElicitResult]]


@define(eq=False)
class Form:
    """A dialog that travels in a result and is answered by a retry. It is `closed` when answered or withdrawn."""

    params: ElicitRequestFormParams
    closed: trio.Event = field(factory=trio.Event)
    result: ElicitResult = field(init=False)


# What a running call reports to the request that follows it. `None` means that its work has ended.
CallUpdate = Event | Form | None


@frozen
class Caller:
    """The client's end of one tool call.

    `client` is the client's name, and `elicit` is `None` if it cannot show forms. `admit` lets the next request be
    read, as `open_wire` explains.
    """

    client: str | None
    elicit: Elicit | None
    updates: trio.MemorySendChannel[Event]
    admit: Callable[[], None]

    def show(self, event: Event) -> None:
        """Pass on an event of a turn. Once the turn has its place in the thread's queue, the next request is let in."""
        if isinstance(event, Queued):
            self.admit()
        else:
            self.updates.send_nowait(event)


@frozen
class Running:
    """A call that has started: what was called, the job that does it, and the updates that it sends."""

    tool: str
    arguments: object
    job: Job[CallToolResult]
    updates: trio.MemoryReceiveChannel[CallUpdate]


@frozen
class Parked:
    """A call whose request has been answered: with `form`, or else with a handle on its result."""

    running: Running
    request: RequestId | None
    form: Form | None


@define
class Calls(Actor):
    """Holds the job of every call under way, and the parked calls by their tokens."""

    jobs: set[Job[CallToolResult]] = field(factory=set)
    parked: dict[str, Parked] = field(factory=dict)


@frozen
class CancelAll(Request[Calls, None]):
    """Cancel every call, and reply when they have all unwound."""

    async def handle(self, calls: Calls, /) -> Later[None]:
        jobs = tuple(calls.jobs)
        for job in jobs:
            job.cancel()

        async def wait() -> None:
            for job in jobs:
                with suppress(Exception):
                    await job.wait()

        return Later(wait)


@frozen
class Park(Request[Calls, str]):
    """Park a call, and reply with its token, which cannot be guessed."""

    parked: Parked

    async def handle(self, calls: Calls, /) -> str:
        if len(calls.parked) >= _MOST_PARKED:
            # Make room by dropping the oldest call that has finished, or else the oldest of all.
            finished = [token for token, parked in calls.parked.items() if parked.running.job.finished]
            oldest = (finished or list(calls.parked))[0]
            calls.parked.pop(oldest).running.job.cancel()
        token = secrets.token_hex(16)
        calls.parked[token] = self.parked
        return token


@frozen
class Rejoin(Request[Calls, Parked | None]):
    """Take back a call that was parked with a form. A token serves once, and only for a retry of the same call."""

    token: str
    tool: str
    arguments: object

    async def handle(self, calls: Calls, /) -> Parked | None:
        parked = calls.parked.get(self.token)
        if parked and parked.form and (parked.running.tool, parked.running.arguments) == (self.tool, self.arguments):
            return calls.parked.pop(self.token)
        return None


@frozen
class FindHandle(Request[Calls, Running | None]):
    """Find a call that was answered with a handle. It stays parked, so its result can be read again."""

    token: str

    async def handle(self, calls: Calls, /) -> Running | None:
        parked = calls.parked.get(self.token)
        return parked.running if parked and not parked.form else None


@frozen
class CancelParked(Request[Calls, None]):
    """Cancel the call of a request that has been answered. The client's cancellation may have crossed that answer."""

    request: RequestId

    async def handle(self, calls: Calls, /) -> None:
        for token in [token for token, parked in calls.parked.items() if parked.request == self.request]:
            calls.parked.pop(token).running.job.cancel()
