"""A task's edits as one unit, which is kept whole or taken back.

The unit is on record before its first edit is made, and holds a lease. If its process is killed, the next wisp to
start in the project finds the lease abandoned and takes the edits back. Functions block unless they are `async`.
"""

import fcntl
import math
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Self

import trio
from attrs import define, field

from actors import cleanup
from wisp.audit.events.tools import FileUndone
from wisp.audit.recorder import Recorder
from wisp.base.errors import WispError
from wisp.base.filesystem import open_private, private_folder
from wisp.base.text import shorten
from wisp.workspace.command_changes import look
from wisp.workspace.history import History
from wisp.workspace.patches import patch_of
from wisp.workspace.restore import Undone, restore
from wisp.workspace.undo_folder import Lease, abandoned_leases, is_held, leave_notice
from wisp.workspace.undo_store import Change, Checkpoint, Origin, Store

_POLL_SECONDS = 0.05
_LONGEST_NOTICE = 600


@define
class Transaction:
    """The changes that a turn makes from `start` on. `undone` says what came of each file that was taken back.

    It takes back the turn's edits, and a command's changes to the files that its line names. Any other change during
    a command may be the person's, so only `wisp undo` takes that back.
    """

    history: History
    audit: Recorder
    start: Checkpoint
    lease: Lease
    is_kept: bool = False
    undone: list[Undone] = field(factory=list)

    @classmethod
    async def begin(cls, history: History, audit: Recorder) -> Self:
        """Open one for the turn that `audit` records. The caller must `end` it, which `transaction` does by itself."""
        await recover(history, audit)
        return cls(history, audit, *await trio.to_thread.run_sync(_begin, history, audit.turn_id))

    def keep(self) -> None:
        """Have the changes stay when the transaction ends."""
        self.is_kept = True

    async def end(self) -> None:
        """Take the changes back unless they are kept, even in a cancelled task."""
        try:
            if not self.is_kept:
                await self.take_back()
            with cleanup(math.inf):
                await trio.to_thread.run_sync(_end, self.history, self.lease)
        finally:
            self.lease.abandon()  # If it is still there, as when the disk is full, the next start finishes the work.

    async def take_back(self) -> list[Undone]:
        """Take back all so far, even in a cancelled task. The transaction goes on."""
        results: list[Undone] = []
        with cleanup(math.inf):
            results = await trio.to_thread.run_sync(self._take_back)
            await record_undone(results, self.audit)
        self.undone += results
        return results

    async def changes(self) -> list[Change]:
        """All that has changed so far, including what `take_back` would leave."""
        return await trio.to_thread.run_sync(self.history.changes, self.start)

    async def diff(self) -> str:
        """Return the changes so far as a patch for a person to read."""
        return await trio.to_thread.run_sync(patch_of, self.history, [self.start])

    def _take_back(self) -> list[Undone]:
        with self.history.open() as store:
            return _take_back_since(store, self.start)


@asynccontextmanager
async def transaction(history: History, audit: Recorder) -> AsyncIterator[Transaction]:
    """Around the edits of one task or one trial. Unless `keep` is called, they are taken back. These can nest."""
    edits = await Transaction.begin(history, audit)
    try:
        yield edits
    except BaseException:
        edits.is_kept = False
        raise
    finally:
        await edits.end()


def _begin(history: History, turn: str) -> tuple[Checkpoint, Lease]:
    with history.open(afresh=True) as store:
        start, lease = store.checkpoint(turn), Lease.take(history.folder)
        store.db.execute("insert into transactions values (null, ?, ?, ?)", (turn, start.after, lease.path.name))
    return start, lease


def _end(history: History, lease: Lease) -> None:
    with history.open() as store:
        store.db.execute("delete from transactions where lease = ?", (lease.path.name,))
    lease.release()


def _take_back_since(store: Store, start: Checkpoint) -> list[Undone]:
    results = restore(store, store.changes(start, Origin.NAMED), merge=True)
    store.forget(start, Origin.NAMED)
    return results


async def recover(history: History, audit: Recorder) -> list[Undone]:
    """Take back the transactions that a killed wisp left open in the project."""
    results: list[Undone] = []
    if await trio.to_thread.run_sync(abandoned_leases, history.folder):
        with cleanup(math.inf):
            results = await trio.to_thread.run_sync(_recover, history)
            await record_undone(results, audit)
    return results


def _recover(history: History) -> list[Undone]:
    results = []
    with history.open(afresh=True) as store:
        abandoned = abandoned_leases(history.folder)
        if store.one("select count(*) from commands"):
            look(store)
        # An outer transaction comes first, and covers those inside it.
        for number, turn, after, lease in store.db.execute("select * from transactions order by id").fetchall():
            if not is_held(history.folder, lease):
                undone = _take_back_since(store, Checkpoint(turn, after))
                store.db.execute("delete from transactions where id = ?", (number,))
                store.db.commit()
                tell_the_conversation(history, turn, "Your last edits were cut off, so wisp took them back", undone)
                results += undone
        store.db.commit()
        for path in abandoned:
            path.unlink(missing_ok=True)
    return results


def tell_the_conversation(history: History, turn: str, what_happened: str, results: Sequence[Undone]) -> None:
    """Leave a notice that the conversation which took `turn` gets at the start of its next one."""
    if results:
        files = shorten("; ".join(result.describe(history.project) for result in results), _LONGEST_NOTICE)
        with suppress(OSError):
            leave_notice(history.folder, turn, f"{what_happened}: {files}.")


async def record_undone(results: Sequence[Undone], audit: Recorder) -> None:
    for result in results:
        await audit.record(FileUndone(str(result.path), result.outcome))


@asynccontextmanager
async def one_fix_at_a_time(history: History, patience: float = math.inf) -> AsyncIterator[None]:
    """Wait until no other thread or process is trying edits against the project's tests, which would see both."""
    folder = await trio.to_thread.run_sync(private_folder, history.folder)
    with open(folder / "fix.lock", "ab", opener=open_private) as lock:
        deadline = trio.current_time() + patience
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if trio.current_time() > deadline:
                    raise WispError("another wisp is still fixing this project; try again when it has ended") from None
                await trio.sleep(_POLL_SECONDS)
        yield
