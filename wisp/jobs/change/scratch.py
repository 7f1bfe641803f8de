"""Running the model's own code where it can harm nothing: in a scratch folder, with all else read-only, offline."""

import re
import shlex
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import trio
from attrs import define, field

from wisp.audit.recorder import Recorder
from wisp.base.text import encode
from wisp.jobs.context import JobContext
from wisp.shell.shell import Cleared, Command, CommandRefused, Outcome, Shell

_SECONDS = 15


@define
class Scratch:
    """A folder in which to run scripts. Each run starts with an empty `work` folder, the only one that it may write in.

    A command is approved once, however often its script is rewritten.
    """

    context: JobContext
    shell: Shell
    audit: Recorder
    folder: Path
    _cleared: dict[str, Cleared | None] = field(factory=dict)

    @property
    def work(self) -> Path:
        return self.folder / "work"

    async def run(self, program: str, name: str, text: str, *, in_project: bool = False) -> Outcome | None:
        """Save `text` under `name`, and give that file to `program`. Return `None` if that is not approved.

        `program` is as it would be run in the project's folder. With `in_project` it starts there, to read its files.
        """
        directory = self.context.directory
        program = re.sub(r"\.?venv/bin/\w+", lambda found: shlex.quote(str(directory / found[0])), program)
        line = f"{program} {shlex.quote(str(self.folder / name))}"
        await trio.to_thread.run_sync(self._prepare, name, text)
        if line not in self._cleared:
            command = Command(line, str(directory if in_project else self.work), _SECONDS, is_routine=True)
            try:
                self._cleared[line] = await self.shell.clear(command, self.audit)
            except CommandRefused:
                self._cleared[line] = None
        cleared = self._cleared[line]
        if cleared is None:
            return None
        return await self.shell.run(cleared, self.audit)

    def _prepare(self, name: str, text: str) -> None:
        (self.folder / name).write_bytes(encode(text))
        self.work.rename(Path(tempfile.mkdtemp(dir=self.folder)) / "work")  # It is removed with the rest.
        self.work.mkdir()


@asynccontextmanager
async def open_scratch(context: JobContext) -> AsyncIterator[Scratch | None]:
    """Make a scratch folder for the block. It is `None` if the thread may run no commands, or has no sandbox."""
    with tempfile.TemporaryDirectory(prefix="wisp-probe-", ignore_cleanup_errors=True) as name:
        folder = Path(await trio.Path(name).resolve())
        work = folder / "work"
        await trio.Path(work).mkdir()
        confined = context.confined_to(work)
        yield Scratch(context, *confined, folder) if confined else None
