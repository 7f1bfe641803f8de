"""Download files from the Hugging Face Hub into its own cache, so that other programs share them.

The huggingface-hub library only lists the files, since its downloader can neither be cancelled nor resume. It is slow
to load, so it is imported where it is used.
"""

import fcntl
import hashlib
import os
import re
import shutil
import ssl
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from pathlib import Path

import httpx
import trio
import truststore
from attrs import field, frozen

from wisp.base.errors import UsageError, WispError
from wisp.base.text import decode, human_size
from wisp.models.downloads import Tell
from wisp.models.protocol import ModelUnavailable, Progress

_REPOSITORY = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)
_CACHE_VARIABLES = {
    "HF_HUB_CACHE": "",
    "HUGGINGFACE_HUB_CACHE": "",
    "HF_HOME": "hub",
    "XDG_CACHE_HOME": "huggingface/hub",
}
_PATIENCE_SECONDS = 30
_REFUSALS = {
    401: "check the name, or set HF_TOKEN if it is private or gated",
    403: "if it is gated, accept its terms and set HF_TOKEN",
    404: "check the name",
    410: "choose another model",
    451: "choose another model",
}
_SPARE_BYTES = 100 << 20
_PIECE_BYTES = 1 << 20


def cache_folder() -> Path:
    """Return the folder of the hub's cache, chosen as huggingface-hub chooses it."""
    for variable, below in _CACHE_VARIABLES.items():
        if os.environ.get(variable):
            return Path(os.environ[variable], below).expanduser().absolute()
    return Path("~/.cache/huggingface/hub").expanduser()


def flat_name(repository: str) -> str:
    """Turn ORG/NAME into ORG--NAME, for use in a file's name. Raise `UsageError` for any other spelling."""
    if not _REPOSITORY.fullmatch(repository) or "--" in repository or ".." in repository:
        raise UsageError(f"'{repository}' is not a Hugging Face repository, which is written ORG/NAME")
    return repository.replace("/", "--")


def repository_folder(repository: str) -> Path:
    return cache_folder() / f"models--{flat_name(repository)}"


def snapshots(repository: str) -> list[Path]:
    """List the folders of the revisions that are here, in whole or in part, with the main one first."""
    folder = repository_folder(repository)
    reference = folder / "refs" / "main"
    main = decode(reference.read_bytes()).strip() if reference.is_file() else None
    return sorted(folder.glob("snapshots/*/"), key=lambda snapshot: snapshot.name != main)


def files_in(folder: Path) -> list[str]:
    """List every file below `folder`, by its path from there."""
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def cached_repositories() -> list[str]:
    names = (folder.name.removeprefix("models--").replace("--", "/") for folder in cache_folder().glob("models--*"))
    return sorted(name for name in names if _REPOSITORY.fullmatch(name))


class HubRefused(ModelUnavailable):
    """The hub answered, and will not give this model."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}; {remedy}")
        self.cause = cause


class HubUnreachable(ModelUnavailable):
    def __init__(self, repository: str, cause: str) -> None:
        super().__init__(
            f"cannot download {repository} from the Hugging Face Hub ({cause}); "
            "check the network and try again, which keeps what has arrived"
        )


@frozen
class RemoteFile:
    """A file on the hub. `digest` is the SHA-256 of a large file, or git's object id of a small one."""

    name: str
    size: int
    digest: str
    url: str


@frozen
class Listing:
    """The files of one revision of a repository. `token` is the one that the hub accepted, if any."""

    repository: str
    revision: str
    licence: str | None
    files: tuple[RemoteFile, ...]
    token: str | None = field(default=None, repr=False)

    @property
    def snapshot(self) -> Path:
        return repository_folder(self.repository) / "snapshots" / self.revision


def _error_for_status(repository: str, status: int) -> ModelUnavailable:
    if status in _REFUSALS:
        return HubRefused(f"the hub refused {repository} ({status} {HTTPStatus(status).phrase})", _REFUSALS[status])
    return HubUnreachable(repository, f"it answered {status}")


async def list_repository(repository: str) -> Listing:
    """Ask the hub for the files of a repository's newest revision."""
    with trio.move_on_after(_PATIENCE_SECONDS):
        listing = await trio.to_thread.run_sync(_ask_hub, repository, abandon_on_cancel=True)
        # These become paths in the cache.
        ids = (listing.revision, *(file.digest for file in listing.files))
        escapes = any(part in ("", "..") for file in listing.files for part in file.name.split("/"))
        if escapes or not all(re.fullmatch("[0-9a-f]{40,64}", digits) for digits in ids):
            raise HubRefused(f"the hub's list of the files in {repository} is malformed", "check HF_ENDPOINT")
        return listing
    raise HubUnreachable(repository, f"no answer in {_PATIENCE_SECONDS} s")


def _ask_hub(repository: str) -> Listing:
    from huggingface_hub import get_token

    if token := get_token():
        with suppress(HubRefused):  # The hub refuses a stale token even where it needs none.
            return _list(repository, token)
    return _list(repository, None)


def _list(repository: str, token: str | None) -> Listing:
    """Ask the hub for a repository's files at its latest revision. It blocks."""
    from huggingface_hub import HfApi, RepoFile, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled

    api = HfApi(endpoint=os.environ.get("HF_ENDPOINT"), token=token or False)
    try:
        about = api.model_info(repository)
        tree = list(api.list_repo_tree(repository, recursive=True, revision=about.sha))
    except HfHubHTTPError as error:
        raise _error_for_status(repository, error.response.status_code) from error
    except OfflineModeIsEnabled as error:
        raise HubUnreachable(repository, "HF_HUB_OFFLINE is set") from error
    except Exception as error:  # The library lets through the errors of whichever HTTP client it uses.
        raise HubUnreachable(repository, str(error) or type(error).__name__) from error
    files = tuple(
        RemoteFile(
            entry.path,
            entry.size,
            entry.lfs.sha256 if entry.lfs else entry.blob_id,
            hf_hub_url(repository, entry.path, revision=about.sha, endpoint=api.endpoint),
        )
        for entry in tree
        if isinstance(entry, RepoFile)
    )
    return Listing(repository, about.sha or "", about.card_data.license if about.card_data else None, files, token)


def missing_bytes(listing: Listing) -> int:
    """Count the bytes that are still to be downloaded."""
    return sum(file.size - _bytes_here(listing, file) for file in listing.files)


def missing_files(listing: Listing) -> list[RemoteFile]:
    return [file for file in listing.files if not _is_here(listing, file)]


def require_space(*needs: tuple[Path, int]) -> None:
    """Raise `ModelUnavailable` unless each folder has room for its bytes. Folders on one disk are counted together."""
    totals = Counter[int]()
    for folder, size in needs:
        existing = next(place for place in (folder, *folder.parents) if place.exists())
        disk = existing.stat().st_dev
        totals[disk] += size
        needed, free = totals[disk] + _SPARE_BYTES, shutil.disk_usage(existing).free
        if size and free < needed:
            raise ModelUnavailable(
                f"the model needs {human_size(needed)} in {folder}, and {human_size(free)} is free; "
                "make room, or point HF_HOME and WISP_HOME at a larger disk"
            )


@asynccontextmanager
async def exclusively(lock: Path, waiting: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    """Hold `lock` against other processes, calling `waiting` now and then until it is free."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    with lock.open("ab") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                await waiting()
                await trio.sleep(0.2)
        yield


async def fetch(listing: Listing, tell: Tell) -> Path:
    """Download the listed files into the cache, resuming any earlier attempt, and return their folder."""
    folder = repository_folder(listing.repository)
    total = sum(file.size for file in listing.files)

    async def progress() -> None:
        await tell(Progress(f"downloading {listing.repository}", total - missing_bytes(listing), total))

    async with exclusively(cache_folder() / ".locks" / folder.name / "wisp.lock", progress):
        for file in missing_files(listing):
            await _download(listing, file, progress)
        # Linked last, so that a snapshot never shows half a model.
        for file in sorted(listing.files, key=lambda file: file.size):
            link = listing.snapshot / file.name
            if not link.exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.unlink(missing_ok=True)
                link.symlink_to(os.path.relpath(_blob(listing, file), link.parent))
        (folder / "refs").mkdir(exist_ok=True)
        (folder / "refs" / "main").write_text(listing.revision)
    return listing.snapshot


def _blob(listing: Listing, file: RemoteFile) -> Path:
    return repository_folder(listing.repository) / "blobs" / file.digest


def _part(listing: Listing, file: RemoteFile) -> Path:
    return _blob(listing, file).with_suffix(".wisp.incomplete")


def _is_here(listing: Listing, file: RemoteFile) -> bool:
    return _blob(listing, file).exists() or (listing.snapshot / file.name).exists()


def _bytes_here(listing: Listing, file: RemoteFile) -> int:
    try:
        return min(_part(listing, file).stat().st_size, file.size)
    except FileNotFoundError:
        return file.size if _is_here(listing, file) else 0


async def _download(listing: Listing, file: RemoteFile, progress: Callable[[], Awaitable[None]]) -> None:
    """Download one file and check its digest. A broken connection is retried for as long as each try gains ground."""
    part = _part(listing, file)
    part.parent.mkdir(parents=True, exist_ok=True)
    part.touch()
    token = listing.token
    while part.stat().st_size < file.size:
        before = part.stat().st_size
        try:
            await _append_rest(listing, file, token, progress)
            cause = "the connection closed early"
        except HubRefused:
            if not token:
                raise
            token = None  # It may be stale, and the file public.
            continue
        except (httpx.HTTPError, ValueError, ImportError) as error:  # The last two come from unusable proxy settings.
            cause = str(error) or type(error).__name__
        if part.stat().st_size <= before:
            raise HubUnreachable(listing.repository, cause)
    if await trio.to_thread.run_sync(_digest, part, file, abandon_on_cancel=True) != file.digest:
        part.unlink()
        raise WispError(f"{file.name} of {listing.repository} arrived damaged and was removed; try again")
    part.replace(_blob(listing, file))


async def _append_rest(
    listing: Listing, file: RemoteFile, token: str | None, progress: Callable[[], Awaitable[None]]
) -> None:
    """Download what the file's partial copy still lacks."""
    part, headers = _part(listing, file), {"Accept-Encoding": "identity"}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    if start := part.stat().st_size:
        headers["Range"] = f"bytes={start}-"
    certificates = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # The system's, where a company adds its own.
    async with (
        httpx.AsyncClient(follow_redirects=True, timeout=60, verify=certificates) as client,
        client.stream("GET", file.url, headers=headers) as response,
    ):
        if not response.is_success:
            raise _error_for_status(listing.repository, response.status_code)
        async with await trio.open_file(part, "ab" if response.status_code == 206 else "wb") as output:
            async for piece in response.aiter_bytes(_PIECE_BYTES):
                await output.write(piece)
                await progress()
                if await output.tell() > file.size:
                    break
    await progress()


def _digest(part: Path, file: RemoteFile) -> str:
    """Compute the kind of digest that the hub gave for the file."""
    is_sha256 = len(file.digest) == 64
    hasher = hashlib.sha256() if is_sha256 else hashlib.sha1(b"blob %d\0" % file.size)
    with part.open("rb") as content:
        return hashlib.file_digest(content, lambda: hasher).hexdigest()
