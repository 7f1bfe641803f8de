"""The actor that runs downloads and conversions, so that they carry on when their caller is cancelled."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from attrs import define, field, frozen

from actors import Actor, Job, JobCancelled, Later, Request
from wisp.base.errors import WispError
from wisp.models.protocol import ModelUnavailable, Note, Progress, Report

Tell = Callable[[Note | Progress], Awaitable[None]]
Work = Callable[[Tell], Awaitable[Path]]


@define
class _Download:
    """One download. `followers` hear of its progress, and one that joins late is first given the `notes` so far."""

    job: Job[Path]
    followers: list[Report] = field(factory=list)
    notes: list[Note] = field(factory=list)


@define
class Downloads(Actor):
    """Owns the downloads that are under way, by name."""

    under_way: dict[str, _Download] = field(factory=dict)

    def begin(self, name: str, work: Work) -> bool:
        """Start `work` and return `True`, unless a download of that name is already under way."""
        if name in self.under_way:
            return False
        address = self.address

        async def tell(news: Note | Progress) -> None:
            await address.ask(_Publish(name, news))

        def forget() -> None:
            del self.under_way[name]

        self.under_way[name] = _Download(self.start_job(partial(work, tell), finish=forget))
        return True


@frozen
class Begin(Request[Downloads, bool]):
    """Start a download without waiting for it. The reply is `False` if it was already under way."""

    name: str
    work: Work

    async def handle(self, downloads: Downloads, /) -> bool:
        return downloads.begin(self.name, self.work)


@frozen
class Cancel(Request[Downloads, list[str]]):
    """Stop the download called `name`, or all of them. The reply gives their names, once they have ended."""

    name: str | None

    async def handle(self, downloads: Downloads, /) -> Later[list[str]]:
        jobs = {name: one.job for name, one in downloads.under_way.items() if self.name in (None, name)}
        for job in jobs.values():
            job.cancel()

        async def wait() -> list[str]:
            for job in jobs.values():
                with suppress(JobCancelled, WispError, OSError):
                    await job.wait()
            return list(jobs)

        return Later(wait)


@frozen
class Obtain(Request[Downloads, Path]):
    """Start `work`, unless it is already under way for `name`, and follow it to its end."""

    name: str
    work: Work
    report: Report

    async def handle(self, downloads: Downloads, /) -> Later[Path]:
        downloads.begin(self.name, self.work)
        download = downloads.under_way[self.name]
        for note in download.notes:
            self.report(note)
        download.followers.append(self.report)
        return Later(partial(self._wait, download.job), partial(download.followers.remove, self.report))

    async def _wait(self, job: Job[Path]) -> Path:
        try:
            return await job.wait()
        except JobCancelled:
            raise ModelUnavailable(f"the download of {self.name} was cancelled; it resumes when next needed") from None
        except OSError as error:
            raise ModelUnavailable(
                f"cannot store {self.name}: {error}; check the disk, or point HF_HOME and WISP_HOME elsewhere"
            ) from error


@frozen
class _Publish(Request[Downloads, None]):
    name: str
    news: Note | Progress

    async def handle(self, downloads: Downloads, /) -> None:
        download = downloads.under_way[self.name]
        if isinstance(self.news, Note):
            download.notes.append(self.news)
        for report in download.followers:
            report(self.news)
