"""Pulling a model: what that would fetch is found first, before anyone is asked about it."""

import re
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Literal, Protocol

import trio
from attrs import evolve, frozen

from actors import cleanup
from wisp.audit.events.model_actions import Decision, Link, PublisherScreened, Pulled, PullOutcome
from wisp.audit.recorder import seconds_since
from wisp.base.errors import UsageError, WispError
from wisp.base.files import private_folder
from wisp.base.text import counted, human_size
from wisp.models.actions.caller import Acting
from wisp.models.downloads import Begin, Cancel, Obtain, Tell, Work
from wisp.models.engine import system, weights
from wisp.models.engine.weights import checkpoint_files, gguf_files, needed_part
from wisp.models.hub import (
    HubRefused,
    Listing,
    cache_folder,
    fetch,
    flat_name,
    list_repository,
    missing_bytes,
    missing_files,
    require_space,
)
from wisp.models.mlx import backend as mlx
from wisp.models.mlx.backend import models_folder
from wisp.models.names import ModelName, parse_model
from wisp.models.protocol import Report, ignore
from wisp.models.registry import BackendServices, Registry

Ended = Callable[[Pulled], Awaitable[object]]

_REASONS: dict[Decision, str] = {
    "trusted": "the publisher is in mlx.trustedPublishers",
    "flag": "--trust-publisher was given",
    "once": "allowed for this pull",
    "trust": "trusted from now on",
    "refused": "the publisher is not trusted",
}


@frozen
class Plan:
    model: ModelName
    listing: Listing
    missing: int
    trusted: bool

    @property
    def repository(self) -> str:
        return self.listing.repository

    @property
    def publisher(self) -> str:
        return self.repository.partition("/")[0]

    @property
    def bytes(self) -> int:
        return sum(file.size for file in self.listing.files)

    def __str__(self) -> str:
        left = "" if self.missing == self.bytes else f" ({human_size(self.missing)} still to fetch)"
        return (
            f"{self.repository}: {counted(len(self.listing.files), 'file')}, {human_size(self.bytes)}{left}, "
            f"licence {self.listing.licence or 'not stated'}, to {cache_folder()}"
        )


async def plan_pull(models: Registry, name: str) -> Plan:
    """`name` is `ORG/NAME[:QUANT]`. With no `gguf:` or `mlx:` before it, its files decide the runtime."""
    wanted = ModelName("", name.strip()) if "/" in name.partition(":")[0] else _with_runtime(name)
    repository, _, quantisation = wanted.name.partition(":")
    flat_name(repository)
    listing = await list_repository(repository)
    names = [file.name for file in listing.files]
    suits_mlx = "mlx" in repository.casefold() or (sys.platform == "darwin" and mlx.is_installed())
    if wanted.backend == "mlx" or (not wanted.backend and suits_mlx and not quantisation and not gguf_files(names, "")):
        if not (needed := checkpoint_files(names)):
            raise HubRefused(f"{repository} holds no safetensors checkpoint", f"try gguf:{repository}")
        model = ModelName("mlx", repository)
        listing = evolve(listing, files=tuple(file for file in listing.files if file.name in needed))
    else:
        model, listing = ModelName("gguf", wanted.name), needed_part(listing, quantisation)
    trusted = (mlx.COMMUNITY, *(await models.host()).settings.mlx.trusted_publishers)
    return Plan(model, listing, missing_bytes(listing), repository.partition("/")[0] in trusted)


def _with_runtime(name: str) -> ModelName:
    if ":" in name and (model := parse_model(name)).backend in ("gguf", "mlx"):
        return model
    raise UsageError(f"wisp pulls system, or ORG/NAME from the Hugging Face Hub; a server fetches its own, not {name}")


class PullDialog(Protocol):
    async def about_publisher(self, plan: Plan) -> Literal["once", "trust", "refused"]: ...

    async def about_download(self, plan: Plan) -> bool: ...


async def pull(
    acting: Acting, name: str, dialog: PullDialog, report: Report = ignore, *, trust_publisher: bool = False
) -> Pulled:
    """Ask, then fetch. Cancelling stops the download, and keeps what has arrived for the next pull."""
    plan, host = await plan_pull(acting.models, name), await acting.models.host()
    decision: Decision = "trusted" if plan.trusted else "flag"
    if not (plan.trusted or trust_publisher):
        decision = await dialog.about_publisher(plan)
    await _screened(acting, plan, decision)
    if decision == "refused" or (plan.missing and not await dialog.about_download(plan)):
        event = _event(acting, plan, "declined", _REASONS[decision] if decision == "refused" else "the answer was no")
        await acting.audit.record(event)
        return event
    endings: list[Pulled] = []

    async def ended(event: Pulled) -> None:
        endings.append(event)

    try:
        await host.downloads.ask(Obtain(plan.repository, _work(acting, plan, host, ended), report))
    except trio.Cancelled:
        with cleanup():
            await host.downloads.ask(Cancel(plan.repository))
        raise
    return endings[0] if endings else _event(acting, plan, "fetched", "another pull fetched it")


async def start_pull(acting: Acting, plan: Plan, ended: Ended) -> None:
    """For a pull that the person has approved: it runs in the background, and gives `ended` its record."""
    host = await acting.models.host()
    await _screened(acting, plan, "trusted" if plan.trusted else "once")
    if not await host.downloads.ask(Begin(plan.repository, _work(acting, plan, host, ended))):
        raise WispError(f"{plan.repository} is already being pulled")


async def cancel_pulls(acting: Acting, repository: str | None = None) -> list[str]:
    """Stop one download, or all. Returns the names of those that were under way."""
    return await (await acting.models.host()).downloads.ask(Cancel(repository))


async def pull_system(acting: Acting, report: Report = ignore) -> str:
    """Fetch the default ahead of time, giving the models that were once passed over another try."""
    host, started = await acting.models.host(), trio.current_time()
    before = {file for _, file in weights.installed(host.home)}
    system.choice_file(host.home).unlink(missing_ok=True)
    file = Path((await acting.models.open("system", report)).info.asset or "")
    source, size, new = system.candidates(host.home)[0], file.stat().st_size, file not in before
    event = Pulled(
        model="system",
        repository=source.partition(":")[0],
        directory=str(file.parent),
        cache=str(cache_folder()),
        files=1,
        bytes=size,
        reused=int(not new),
        seeded=0,
        fetched_files=int(new),
        fetched=size * new,
        link=None,
        outcome="fetched" if new else "linked",
        reason=None,
        seconds=seconds_since(started),
        source=acting.source,
        approval=acting.approval,
    )
    await acting.audit.record(event)
    return f"system is ready: {source}"


async def trust(acting: Acting, publisher: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", publisher, re.ASCII):
        raise UsageError(f"'{publisher}' is not a publisher, which is the ORG of ORG/NAME")
    trusted = (await acting.stored()).mlx.trusted_publishers
    await acting.change(("mlx", "trustedPublishers"), list(dict.fromkeys([*trusted, publisher])))
    return f"pulls from {publisher} need no question about the publisher from now on"


def describe_pull(pulled: Pulled) -> str:
    if pulled.outcome in ("fetched", "linked"):
        return f"{pulled.model} is ready ({human_size(pulled.bytes)}); use it with -m {pulled.model}"
    ending = "failed" if pulled.outcome == "failed" else f"was {pulled.outcome}"
    return f"the pull of {pulled.repository} {ending}: {pulled.reason}"


async def _screened(acting: Acting, plan: Plan, decision: Decision) -> None:
    if decision == "trust":
        await trust(acting, plan.publisher)
    asked = decision not in ("trusted", "flag")
    facts = (plan.repository, plan.publisher, decision, asked, plan.listing.licence, plan.bytes, _REASONS[decision])
    await acting.audit.record(PublisherScreened(*facts, acting.source, acting.approval))


def _work(acting: Acting, plan: Plan, host: BackendServices, ended: Ended) -> Work:
    async def work(tell: Tell) -> Path:
        started, files_before = trio.current_time(), len(missing_files(plan.listing))
        event = _event(acting, plan, "cancelled", "pull it again to carry on")
        try:
            place, link = await _fetch(plan, host, tell)
            outcome: PullOutcome = "fetched" if plan.missing else "linked"
            event = evolve(event, outcome=outcome, reason=None, directory=str(place), link=link)
            return place
        except (WispError, OSError) as error:
            event = evolve(event, outcome="failed", reason=str(error))
            raise
        finally:
            fetched_files = files_before - len(missing_files(plan.listing))
            fetched = max(0, plan.missing - missing_bytes(plan.listing))
            event = evolve(event, fetched_files=fetched_files, fetched=fetched, seconds=seconds_since(started))
            with cleanup():
                await acting.audit.record(event)
                await ended(event)

    return work


async def _fetch(plan: Plan, host: BackendServices, tell: Tell) -> tuple[Path, Link | None]:
    if plan.model.backend == "gguf":
        ready = None if plan.missing else weights.find(plan.model.name, host.home)
        return ready or await weights.fetch_listed(plan.listing, plan.model.name, host.home, tell), None
    require_space((cache_folder(), plan.missing))
    snapshot = await fetch(plan.listing, tell)
    place = private_folder(models_folder(host)) / plan.repository.partition("/")[2]
    return place, _link(place, snapshot)


def _link(place: Path, snapshot: Path) -> Link:
    link: Link = "created"
    if place.is_symlink():
        link = "unchanged" if place.readlink() == snapshot else "replaced link"
    elif place.exists():
        return "kept directory"
    place.unlink(missing_ok=True)
    place.symlink_to(snapshot)
    return link


def _event(acting: Acting, plan: Plan, outcome: PullOutcome, reason: str) -> Pulled:
    absent = missing_files(plan.listing)
    return Pulled(
        model=str(plan.model),
        repository=plan.repository,
        directory=None,
        cache=str(cache_folder()),
        files=len(plan.listing.files),
        bytes=plan.bytes,
        reused=len(plan.listing.files) - len(absent),
        seeded=sum(file.size for file in absent) - missing_bytes(plan.listing),
        fetched_files=0,
        fetched=0,
        link=None,
        outcome=outcome,
        reason=reason,
        seconds=0,
        source=acting.source,
        approval=acting.approval,
    )
