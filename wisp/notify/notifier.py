"""Post notifications, through an actor that limits their rate."""

import os
from collections import deque
from functools import partial

import trio
from attrs import define, evolve, field, frozen

from actors import Actor, Address, Later, Request
from wisp.audit.events.tools import Notification, Source
from wisp.audit.recorder import Recorder
from wisp.config.settings import NotificationSettings
from wisp.notify.notice import Notice, NotShown
from wisp.notify.routes import Post, RouteName, Routes, plan

_ROUTE_SECONDS = 5


@define
class Notifier(Actor):
    """Owns the times of the notifications that this process has posted in the last minute."""

    settings: NotificationSettings
    recent: deque[float] = field(factory=deque)

    def refusal(self, notice: Notice) -> str | None:
        """Return the reason why `notice` may not be posted now, if there is one."""
        while self.recent and self.recent[0] <= trio.current_time() - 60:
            self.recent.popleft()
        if not self.settings.enabled:
            return "notifications are turned off by notifications.enabled"
        if not notice.body:
            return "the message is empty"
        if len(self.recent) >= self.settings.per_minute:
            return f"over the limit of {self.settings.per_minute} a minute (notifications.perMinute)"
        return None


@frozen
class _Notify(Request[Notifier, Notification]):
    notice: Notice
    source: Source
    routes: Routes

    async def handle(self, notifier: Notifier, /) -> Notification | Later[Notification]:
        refused = Notification(self.notice.title, self.notice.body, self.source, "refused")
        if reason := notifier.refusal(self.notice):
            return evolve(refused, reason=reason)
        notifier.recent.append(trio.current_time())
        return Later(partial(self._try_each, plan(self.routes, notifier.settings, os.environ), refused))

    async def _try_each(self, ways: dict[RouteName, Post | str], refused: Notification) -> Notification:
        skipped: list[str] = []
        for name, way in ways.items():
            obstacle = way if isinstance(way, str) else await _attempt(way, self.notice)
            if not obstacle:
                return evolve(refused, outcome="posted", route=name, skipped=tuple(skipped) or None)
            skipped.append(f"{name}: {obstacle}")
        return evolve(refused, reason=f"no route could show it ({'; '.join(skipped)})", skipped=tuple(skipped))


async def _attempt(post: Post, notice: Notice) -> str | None:
    """Try one route, and return what went wrong, if anything did."""
    with trio.move_on_after(_ROUTE_SECONDS):
        try:
            await post(notice)
        except (NotShown, OSError) as error:
            return str(error)
        return None
    return f"no answer in {_ROUTE_SECONDS} s"


@frozen
class Notifications:
    """The process's notifier, with one face's routes."""

    notifier: Address[Notifier]
    routes: Routes

    async def post(self, notice: Notice, source: Source, audit: Recorder) -> Notification:
        """Post a notice, and return the audit event that says how it went. A failure is not raised."""
        event = await self.notifier.ask(_Notify(notice, source, self.routes))
        await audit.record(event)
        return event
