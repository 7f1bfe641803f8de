"""Wait for files to change. An event only ends the wait, and a look at the tree then says what really changed."""

import math
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import trio
import watchfiles
from attrs import frozen

from wisp.base.errors import WispError
from wisp.base.tasks import drain, open_nursery
from wisp.faces.watch.tree import Changes, Tree

# A file that never rests must not hold back every run.
_MOST_SETTLES = 10
_LEAST_SECONDS = 10
# watchfiles looks for cancellation only between waits.
_WAIT_MILLISECONDS = 250


@frozen
class Files:
    """The watched files, for a task on Trio. `_settle` is how many seconds with no event count as quiet."""

    _tree: Tree
    _events: trio.MemoryReceiveChannel[set[Path]]
    _settle: float

    async def take_changes(self) -> Changes:
        """Return what has changed since the last call."""
        drain(self._events)
        return await trio.to_thread.run_sync(self._tree.take_changes)

    async def remember_contents(self) -> None:
        await trio.to_thread.run_sync(self._tree.remember_contents)

    async def wait_for_an_event(self) -> None:
        """Wait for an event on a watched file."""
        async for paths in self._events:
            if await trio.to_thread.run_sync(any, map(self._tree.covers, paths)):
                return

    async def wait_until_quiet(self) -> None:
        """Wait until no event has come for a while, or until it is clear that they will not stop."""
        with trio.move_on_after(max(_LEAST_SECONDS, _MOST_SETTLES * self._settle)):
            while True:
                with trio.move_on_after(self._settle) as quiet:
                    await self.wait_for_an_event()
                if quiet.cancelled_caught:
                    return


@asynccontextmanager
async def watching(tree: Tree, settle: float) -> AsyncIterator[Files]:
    """Listen for events on the tree's files for the length of the block."""
    sender, events = trio.open_memory_channel[set[Path]](math.inf)
    folders = [root for root in tree.roots if os.path.isdir(root)]
    # A watch on a file itself ends when an editor renames a new one over it.
    parents = [root.parent for root in tree.roots if root not in folders]
    async with open_nursery() as nursery:
        for paths, recursive in ((folders, True), (parents, False)):
            if paths:
                nursery.start_soon(_listen, paths, recursive, sender)
        files = Files(tree, events, settle)
        await files.take_changes()
        yield files
        nursery.cancel_scope.cancel()


async def _listen(folders: Sequence[Path], recursive: bool, sender: trio.MemorySendChannel[set[Path]]) -> None:
    while True:
        try:
            async for batch in watchfiles.awatch(
                *folders,
                watch_filter=None,
                debounce=100,
                step=20,
                rust_timeout=_WAIT_MILLISECONDS,
                recursive=recursive,
                ignore_permission_denied=True,
            ):
                sender.send_nowait({Path(path) for _, path in batch})
        except* OSError as group:
            remedy = "watch less with --path, or set WATCHFILES_FORCE_POLLING=1"
            raise WispError(f"cannot watch {folders[0]} ({group.exceptions[0]}); {remedy}") from None
        except* RuntimeError:  # It gives up at a name that is not UTF-8. Start again, and look for ourselves.
            await trio.sleep(_WAIT_MILLISECONDS / 1000)
            sender.send_nowait(set(folders))
