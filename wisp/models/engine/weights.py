"""Find, download or convert the GGUF file of a source, which is `REPO[:QUANT]` or an absolute path."""

import hashlib
import os
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from attrs import evolve

from wisp.base.text import human_size
from wisp.config.home import Home
from wisp.models.downloads import Obtain, Tell
from wisp.models.engine.checkpoints import (
    BITS,
    checkpoint_files,
    convert,
    converted_size,
    require_convertible,
    usual_quantisation,
)
from wisp.models.hub import (
    HubRefused,
    Listing,
    cache_folder,
    cached_repositories,
    fetch,
    files_in,
    flat_name,
    list_repository,
    missing_bytes,
    require_space,
    snapshots,
)
from wisp.models.protocol import ModelUnavailable, Note, Report
from wisp.models.registry import BackendServices

_PREFERRED_QUANTISATIONS = ("Q4_K_M", "Q8_0", "Q5_K_M", "Q6_K", "Q4_K_S", "Q4_0")
_GGUF_ENDING = re.compile(r"(?:-\d{5}-of-(\d{5}))?\.gguf$", re.IGNORECASE)


class NotDownloaded(ModelUnavailable):
    """The model is not on this machine, and the caller did not allow a download."""


def gguf_files(names: Iterable[str], quantisation: str) -> list[str]:
    """Pick the file of one quantisation, or all its shards in order. With none named, pick the preferred one."""
    variants = _whole_variants(names)
    wanted = [_GGUF_ENDING.sub("", quantisation)] if quantisation else _PREFERRED_QUANTISATIONS
    for ending in wanted:
        stems = [stem for stem in variants if re.search(rf"(^|[-_./]){re.escape(ending)}$", stem, re.IGNORECASE)]
        if stems:
            return variants[min(stems, key=len)]
    if quantisation:
        return []
    return next(iter(variants.values()), [])


def _whole_variants(names: Iterable[str]) -> dict[str, list[str]]:
    """Group a model's GGUF files by their stems, and leave out any group that lacks a shard."""
    variants: dict[str, list[str]] = {}
    for name in sorted(names):
        if _GGUF_ENDING.search(name) and not re.search("mmproj|imatrix", name, re.IGNORECASE):
            variants.setdefault(_GGUF_ENDING.sub("", name), []).append(name)
    return {stem: files for stem, files in variants.items() if len(files) == _shard_count(files[0])}


def find(source: str, home: Home) -> Path | None:
    """Return the GGUF file of `source`, if it is on this machine and ready."""
    if source.startswith("/"):
        path, quantisation = Path(source), ""
        if not path.exists():
            raise ModelUnavailable(f"there is no model at {path}; check the path")
        if not path.is_dir():
            return path
        if files := gguf_files(os.listdir(path), quantisation):
            return path / files[0]
    else:
        repository, _, quantisation = source.partition(":")
        for snapshot in snapshots(repository):
            if files := gguf_files(files_in(snapshot), quantisation):
                return snapshot / files[0]
    converted = (_converted_file(source, each, home) for each in BITS if quantisation.upper() in ("", each))
    return next((file for file in converted if file.exists()), None)


def quantisation_of(file_name: str) -> str:
    """Read the quantisation, such as Q4_K_M, from the name of a GGUF file."""
    return re.split(r"[-./]", _GGUF_ENDING.sub("", file_name))[-1]


def installed(home: Home) -> list[tuple[str, Path]]:
    """List each source that is ready, with its file."""
    sources = set()
    for file in (home.models / "gguf").glob("*--*.gguf"):
        repository = file.stem.rpartition(".")[0].replace("--", "/")
        if find(repository, home) == file:
            sources.add(repository)
        else:
            sources.add(f"{repository}:{quantisation_of(file.name)}")
    for repository in cached_repositories():
        names = (name for snapshot in snapshots(repository) for name in files_in(snapshot) if _GGUF_ENDING.search(name))
        sources |= {f"{repository}:{quantisation_of(name)}" for name in names}
    return [(source, found) for source in sorted(sources) if (found := find(source, home))]


async def obtain(source: str, host: BackendServices, report: Report, download: bool) -> Path:
    """Return the GGUF file of `source`. With `download`, fetch or convert it if it is not ready."""
    if found := find(source, host.home):
        return found
    if not download:
        raise NotDownloaded(f"{source} is not on this machine yet; wisp models pull gguf:{source} fetches it")
    work = _convert_folder if source.startswith("/") else _fetch_repository
    return await host.downloads.ask(Obtain(f"gguf:{source}", partial(work, source, host.home), report))


def needed_part(listing: Listing, quantisation: str) -> Listing:
    """Narrow `listing` to the files that the engine needs: a GGUF file, or else a checkpoint to convert."""
    names = [file.name for file in listing.files]
    needed = gguf_files(names, quantisation)
    if not needed and _converts_to(quantisation):
        needed = checkpoint_files(names)
    if not needed:
        offered = sorted({quantisation_of(name) for name in names if _GGUF_ENDING.search(name)})
        hint = f"it offers {', '.join(offered)}" if offered else "choose a repository with GGUF files"
        raise HubRefused(f"{listing.repository} has no {quantisation or 'model'} that the engine can run", hint)
    return evolve(listing, files=tuple(file for file in listing.files if file.name in needed))


async def _fetch_repository(source: str, home: Home, tell: Tell) -> Path:
    repository, _, quantisation = source.partition(":")
    for snapshot in snapshots(repository):
        if _converts_to(quantisation) and "tokenizer.json" in checkpoint_files(files_in(snapshot)):
            return await _convert(snapshot, source, home, tell)
    return await fetch_listed(needed_part(await list_repository(repository), quantisation), source, home, tell)


async def fetch_listed(listing: Listing, source: str, home: Home, tell: Tell) -> Path:
    """Download the files of `listing`, convert them if they are a checkpoint, and return the GGUF file."""
    repository, _, quantisation = source.partition(":")
    ready = gguf_files((file.name for file in listing.files), quantisation)
    total = sum(file.size for file in listing.files)
    if ready:
        require_space((cache_folder(), missing_bytes(listing)))
        await _announce_download(listing, source, total, tell)
        return await fetch(listing, tell) / ready[0]
    converted = converted_size(total, quantisation.upper() or usual_quantisation(total))
    require_space((cache_folder(), missing_bytes(listing)), (home.models, converted))
    # This one small file says whether the large ones would be of any use.
    config = evolve(listing, files=tuple(file for file in listing.files if file.name == "config.json"))
    require_convertible(await fetch(config, _silently) / "config.json", repository)
    await _announce_download(listing, source, total, tell)
    return await _convert(await fetch(listing, tell), source, home, tell)


async def _announce_download(listing: Listing, source: str, total: int, tell: Tell) -> None:
    left = missing_bytes(listing)
    if not left:
        return
    details = human_size(total)
    if left <= total * 0.99:
        details = f"the last {human_size(left)} of {details}"
    if listing.licence:
        details += f", licence {listing.licence}"
    await tell(Note(f"downloading {source} ({details}) to {cache_folder()}; this happens once"))


async def _convert_folder(source: str, home: Home, tell: Tell) -> Path:
    if not checkpoint_files(os.listdir(source)):
        raise ModelUnavailable(f"{source} holds no GGUF file and no whole safetensors checkpoint; check the path")
    return await _convert(Path(source), source, home, tell)


async def _convert(folder: Path, source: str, home: Home, tell: Tell) -> Path:
    require_convertible(folder / "config.json", source)
    stored = sum(file.stat().st_size for file in folder.glob("model*.safetensors"))
    named = "" if source.startswith("/") else source.partition(":")[2]
    quantisation = named.upper() or usual_quantisation(stored)
    target, size = _converted_file(source, quantisation, home), converted_size(stored, quantisation)
    require_space((target.parent, size))
    await tell(Note(f"converting {source} for the engine ({human_size(size)}) in {target.parent}; this happens once"))
    return await convert(folder, target, quantisation, source, tell)


def _converted_file(source: str, quantisation: str, home: Home) -> Path:
    if source.startswith("/"):
        # A checkpoint that is trained further gets a new name, and so a new conversion.
        changed = [file.stat().st_mtime_ns for file in sorted(Path(source).iterdir()) if file.is_file()]
        stamp = hashlib.sha256(ascii((source, changed)).encode()).hexdigest()[:8]
        name = f"{re.sub('-+', '-', Path(source).name)}.{stamp}"
    else:
        name = flat_name(source.partition(":")[0])
    return home.models / "gguf" / f"{name}.{quantisation}.gguf"


def _converts_to(quantisation: str) -> bool:
    return quantisation.upper() in ("", *BITS)


def _shard_count(name: str) -> int:
    shard = _GGUF_ENDING.search(name)
    return int(shard[1]) if shard and shard[1] else 1


async def _silently(_: object) -> None:
    pass
