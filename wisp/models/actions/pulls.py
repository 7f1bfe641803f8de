"""Pull a model from the Hugging Face Hub. What a pull would fetch is found first, so that the person can be asked."""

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
from wisp.base.filesystem import private_folder
from wisp.base.text import counted, human_size
from wisp.models.actions.caller import Acting
from wisp.models.downloads import Begin, Cancel, Obtain, Tell, Work
from wisp.models.engine import system, weights
from wisp.models.engine.checkpoints import checkpoint_files
from wisp.models.engine.weights import gguf_files, needed_part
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
from wisp.models.mlx import mlx_backend as mlx
from wisp.models.mlx.mlx_backend import models_folder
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
    """What a pull would fetch. `missing` is the bytes that are not yet here, and `trusted` is about its publisher."""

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
    """Find what pulling `ORG/NAME[:QUANT]` would fetch. Without `gguf:` or `mlx:`, its files decide the runtime."""
    wanted = _parse_pull(name)
    repository, _, quantisation = wanted.name.partition(":")
    flat_name(repository)  # This refuses a malformed name before the hub is asked.
    listing = await list_repository(repository)
    if (wanted.backend or _backend_for(listing, quantisation)) == "mlx":
        model, listing = ModelName("mlx", repository), _checkpoint_part(listing)
    else:
        model, listing = ModelName("gguf", wanted.name), needed_part(listing, quantisation)
    trusted = (mlx.COMMUNITY, *(await models.host()).settings.mlx.trusted_publishers)
    return Plan(model, listing, missing_bytes(listing), repository.partition("/")[0] in trusted)


def _parse_pull(name: str) -> ModelName:
    """Parse the name of a model to pull. Its backend is empty if the name gives none."""
    if "/" in name.partition(":")[0]:
        return ModelName("", name.strip())
    if ":" in name:
        model = parse_model(name)
        if model.backend in ("gguf", "mlx"):
            return model
    raise UsageError(f"wisp pulls system, or ORG/NAME from the Hugging Face Hub; a server fetches its own, not {name}")


def _backend_for(listing: Listing, quantisation: str) -> str:
    if quantisation or gguf_files((file.name for file in listing.files), ""):
        return "gguf"
    if "mlx" in listing.repository.casefold():
        return "mlx"
    if sys.platform == "darwin" and mlx.is_installed():
        return "mlx"
    return "gguf"


def _checkpoint_part(listing: Listing) -> Listing:
    needed = checkpoint_files(file.name for file in listing.files)
    if not needed:
        raise HubRefused(f"{listing.repository} holds no safetensors checkpoint", f"try gguf:{listing.repository}")
    return evolve(listing, files=tuple(file for file in listing.files if file.name in needed))


class PullDialog(Protocol):
    """The two questions that a face puts to the person before a pull."""

    async def about_publisher(self, plan: Plan) -> Literal["once", "trust", "refused"]: ...

    async def about_download(self, plan: Plan) -> bool: ...


async def pull(
    acting: Acting, name: str, dialog: PullDialog, report: Report = ignore, *, trust_publisher: bool = False
) -> Pulled:
    """Ask the person, and then fetch. Cancelling stops the download, and keeps what has arrived for the next pull."""
    plan, host = await plan_pull(acting.models, name), await acting.models.host()
    decision: Decision
    if plan.trusted:
        decision = "trusted"
    elif trust_publisher:
        decision = "flag"
    else:
        decision = await dialog.about_publisher(plan)
    await _record_decision(acting, plan, decision)
    if decision == "refused":
        return await _decline(acting, plan, _REASONS[decision])
    if plan.missing and not await dialog.about_download(plan):
        return await _decline(acting, plan, "the answer was no")
    endings: list[Pulled] = []

    async def ended(event: Pulled) -> None:
        endings.append(event)

    try:
        await host.downloads.ask(Obtain(plan.repository, _work(acting, plan, host, ended), report))
    except trio.Cancelled:
        with cleanup():
            await host.downloads.ask(Cancel(plan.repository))
        raise
    if not endings:
        return _event(acting, plan, "fetched", "another pull fetched it")
    return endings[0]


async def _decline(acting: Acting, plan: Plan, reason: str) -> Pulled:
    event = _event(acting, plan, "declined", reason)
    await acting.audit.record(event)
    return event


async def start_pull(acting: Acting, plan: Plan, ended: Ended) -> None:
    """Start in the background a pull that the person has approved. `ended` is given its record."""
    host = await acting.models.host()
    await _record_decision(acting, plan, "trusted" if plan.trusted else "once")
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
    source, size = system.candidates(host.home)[0], file.stat().st_size
    is_new = file not in before
    event = Pulled(
        model="system",
        repository=source.partition(":")[0],
        directory=str(file.parent),
        cache=str(cache_folder()),
        files=1,
        bytes=size,
        reused=int(not is_new),
        seeded=0,
        fetched_files=int(is_new),
        fetched=size if is_new else 0,
        link=None,
        outcome="fetched" if is_new else "linked",
        reason=None,
        seconds=seconds_since(started),
        source=acting.source,
        approval=acting.approval,
    )
    await acting.audit.record(event)
    return f"system is ready: {source}"


async def trust(acting: Acting, publisher: str) -> str:
    """Add a publisher to those whose models are pulled without a question about the publisher."""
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


async def _record_decision(acting: Acting, plan: Plan, decision: Decision) -> None:
    if decision == "trust":
        await trust(acting, plan.publisher)
    asked = decision not in ("trusted", "flag")
    facts = (plan.repository, plan.publisher, decision, asked, plan.listing.licence, plan.bytes, _REASONS[decision])
    await acting.audit.record(PublisherScreened(*facts, acting.source, acting.approval))


def _work(acting: Acting, plan: Plan, host: BackendServices, ended: Ended) -> Work:
    """Make the work of a download, which records how it ended even if it fails or is cancelled."""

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
        if not plan.missing and (ready := weights.find(plan.model.name, host.home)):
            return ready, None
        return await weights.fetch_listed(plan.listing, plan.model.name, host.home, tell), None
    require_space((cache_folder(), plan.missing))
    snapshot = await fetch(plan.listing, tell)
    place = private_folder(models_folder(host)) / plan.repository.partition("/")[2]
    return place, _link(place, snapshot)


def _link(place: Path, snapshot: Path) -> Link:
    """Make `place` a link to `snapshot`, unless it is a real folder, and say what was done."""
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
