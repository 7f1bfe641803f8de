"""Choose the folder that calls work in.

Some clients start a server in the home folder, and name the project only as one of the protocol's *roots*.
"""

import logging
import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

import trio
from attrs import define, frozen
from mcp import MCPError
from mcp.server.session import ServerSession
from mcp_types import ListRootsRequest, ListRootsResult
from pydantic import ValidationError

from actors import Actor, Request
from wisp.session.session import Session

logger = logging.getLogger("wisp.mcp")

_PATIENCE_SECONDS = 10


@define
class Roots(Actor):
    """Holds the session that calls run in.

    `started` is the session in the folder where the server began, and `session` is the same one in the client's
    project. While the roots are stale, the next call asks the client for them. If the folder is `fixed`, roots are
    ignored.
    """

    started: Session
    session: Session
    fixed: bool
    is_stale: bool = True


@frozen
class ReadRoots(Request[Roots, tuple[Session, bool]]):
    """Reply with the session to work in, and whether the client should be asked for its roots first."""

    async def handle(self, roots: Roots, /) -> tuple[Session, bool]:
        return roots.session, roots.is_stale and not roots.fixed


@frozen
class RootsChanged(Request[Roots, None]):
    """Note that the client's roots have changed."""

    async def handle(self, roots: Roots, /) -> None:
        roots.is_stale = True


@frozen
class UseRoots(Request[Roots, Session]):
    """Move to the first root that is a folder on this machine, unless the server was started inside one of the roots.

    If the client gave no answer, the folder stays as it is.
    """

    answer: ListRootsResult | None

    async def handle(self, roots: Roots, /) -> Session:
        roots.is_stale = False
        if self.answer is None or roots.fixed:
            return roots.session
        folders = _local_folders(self.answer)
        start = roots.started.directory
        if not folders or any(start.is_relative_to(folder) for folder in folders):
            roots.session = roots.started
        else:
            roots.session = roots.started.moved_to(folders[0])
        return roots.session


async def ask_for_roots(client: ServerSession) -> ListRootsResult | None:
    """Send the client a request for its roots. Return `None` if it fails or does not answer in time."""
    with trio.move_on_after(_PATIENCE_SECONDS):
        try:
            return await client.send_request(ListRootsRequest(), ListRootsResult)
        except (MCPError, ValidationError) as error:
            logger.debug("roots/list failed: %s", error)
    logger.error("the client did not list its roots; name the project with wisp mcp --directory")
    return None


def _local_folders(answer: ListRootsResult) -> list[Path]:
    folders = []
    for root in answer.roots:
        parts = urlsplit(str(root.uri))
        path = unquote(parts.path, errors="surrogateescape")
        if parts.scheme == "file" and parts.netloc in ("", "localhost") and os.path.isdir(path):
            folders.append(Path(path).resolve())
    return folders
