"""A person's saves, other threads, cancels and kills, interleaved at random with fixes and undos on real files.

Every line ever written is unique, and says who wrote it. `WISP_INTERLEAVINGS=10000` runs that many seeds.
"""

import os
import random
import shutil
import sys
import tempfile
from contextlib import suppress
from contextvars import ContextVar
from itertools import count
from pathlib import Path

import trio
from attrs import define, field, frozen
from trio.testing import MockClock

from wisp.base.errors import WispError
from wisp.config.home import Home
from wisp.workspace import restore
from wisp.workspace.command_changes import recording
from wisp.workspace.history import History
from wisp.workspace.transaction import one_fix_at_a_time, recover, transaction
from wisp.workspace.undo import undo_turns
from wisp.workspace.undo_folder import Lease

SEEDS = int(os.environ.get("WISP_INTERLEAVINGS", 60))
NAMES = ["a.txt", "a.txt", "b.txt", "new.txt", "data/raw.txt"]
KILL_CHANCE, MOST_CALLS_BEFORE_A_KILL = 0.02, 600
IN_MEMORY = "/dev/shm" if os.path.isdir("/dev/shm") else None  # Where flushing to disk costs nothing.

current = ContextVar("current", default=None)


class Killed(BaseException):
    pass


@frozen
class Turn:
    """All that the transactions need of a `Recorder`."""

    turn_id: str

    async def record(self, event):
        pass


@define
class Process:
    is_dead: bool = False
    leases: list = field(factory=list)


@define
class World:
    """`owed` are the person's lines that must survive, and `trials` the lines that must not.

    An `excused` file was saved during a command, or wisp said that it had left it. A copy in `undone/` then counts.
    """

    random: random.Random
    history: History
    owed: set = field(factory=set)
    trials: set = field(factory=set)
    excused: set = field(factory=set)
    commands: int = 0
    kills: int = 0
    numbers: count = field(factory=count)

    def new_line(self, writer, name):
        return f"{writer} {name} {next(self.numbers)}\n"

    def lines(self, name):
        path = self.history.project / name
        return path.read_text().splitlines(keepends=True) if path.exists() else []

    async def pause(self):
        await trio.sleep(self.random.random())

    # The person.

    async def person(self, delay):
        await trio.sleep(delay)
        for _ in range(self.random.randint(1, 5)):
            await self.pause()
            name = self.random.choice(NAMES)
            buffer = self.lines(name)
            if self.random.random() < 0.3:  # The editor does not reload what changes meanwhile.
                await self.pause()
            self.save(name, buffer)

    def save(self, name, buffer):
        on_disk = set(self.lines(name))
        self.trials -= set(buffer) - on_disk  # Putting a trial back is the person's own doing.
        at = self.random.randint(0, len(buffer))
        buffer[at : at + self.random.choice([0, 0, 1])] = [line := self.new_line("person", name)]
        self.owed = self.owed - (on_disk - set(buffer)) | {line}
        (self.history.project / name).write_text("".join(buffer))
        if self.commands:
            self.excused.add(name)

    # wisp.

    async def run_sync(self, work, *arguments):
        """Stands in for a worker thread. Others run first, and the process may be killed at any call in `work`."""
        process = current.get()
        if process is None:
            return work(*arguments)
        if not process.is_dead:
            await self.pause()
            if self.random.random() > KILL_CHANCE:
                return work(*arguments)
            self.kill_during(work, arguments)
            process.is_dead = True
            for lease in process.leases:
                lease.abandon()
        raise Killed

    def kill_during(self, work, arguments):
        self.kills += 1
        calls_left = count(self.random.randint(0, MOST_CALLS_BEFORE_A_KILL), -1)
        if child := os.fork():
            os.waitpid(child, 0)
            return
        try:
            current.set(None)
            sys.setprofile(lambda _, event, __: event == "c_call" and not next(calls_left) and os._exit(0))
            work(*arguments)
        finally:
            os._exit(0)

    async def edit(self, turn, writer):
        """A trial may replace or remove any line. An edit that is meant to stay only adds one."""
        name = self.random.choice(NAMES)
        path, lines = self.history.project / name, self.lines(name)
        before = path.read_bytes() if path.exists() else None
        at, line = self.random.randint(0, len(lines)), self.new_line(writer, name)
        if writer == "trial":
            self.trials.add(line)
            lines[at : at + self.random.randint(0, 1)] = self.random.choice([[line], [line], []])
        else:
            lines.insert(at, line)

        def write():
            if path.exists() == (before is not None):
                self.history.write(turn.turn_id, path, before, "".join(lines).encode())

        await trio.to_thread.run_sync(write)

    async def fix(self, turn):
        async with one_fix_at_a_time(self.history), transaction(self.history, turn) as whole:
            for _ in range(self.random.randint(1, 2)):
                async with transaction(self.history, turn):
                    for _ in range(self.random.randint(1, 2)):
                        await self.edit(turn, "trial")
                    await self.pause()
            if self.random.random() < 0.5:
                await self.edit(turn, "kept")
                whole.keep()

    async def change(self, turn):
        async with transaction(self.history, turn) as edits:
            await self.edit(turn, "kept")
            if self.random.random() < 0.5:
                edits.keep()

    async def command(self, turn):
        project, name, other = self.history.project, *self.random.sample(NAMES[1:], 2)
        line = self.random.choice([f"echo x >> {name}", f"mv -n {name} {other}", "make", "sh script"])
        self.commands += 1
        try:
            async with recording(self.history, turn.turn_id, line, project):
                await self.pause()
                if not line.startswith("mv"):
                    with (project / name).open("a") as file:
                        file.write(self.new_line("command", name))
                elif (project / name).exists() and not (project / other).exists():
                    self.trials -= set(self.lines(name))  # It takes along any trial that is in the file.
                    self.excused |= {name, other}
                    (project / name).rename(project / other)
                await self.pause()
        finally:
            self.commands -= 1

    async def undo(self, turn):
        await undo_turns(self.history, turn, self.random.choice([1, 1, 2]))

    async def process(self, work, delay):
        current.set(Process())
        await trio.sleep(delay)
        patience = self.random.choice([100, 100, self.random.random() * 8])
        with trio.move_on_after(patience), suppress(Killed, WispError):
            await work(Turn(f"turn-{next(self.numbers)}"))

    async def run(self):
        kinds = [self.fix, self.change, self.command, self.undo]
        for works in ([self.fix, *self.random.choices(kinds, k=2)], [self.undo, self.random.choice(kinds)]):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self.person, self.random.random() * 8)
                for work in works:
                    nursery.start_soon(self.process, work, self.random.random() * 6)
        await recover(self.history, Turn(""))

    def faults(self):
        def lines_in(folder):
            files = [path for path in folder.rglob("*") if path.is_file()]
            return {line for path in files for line in path.read_text().splitlines(keepends=True)}

        in_project, in_copies = lines_in(self.history.project), lines_in(self.history.folder / "undone")
        lost = {line for line in self.owed - in_project if not (line in in_copies and line.split()[1] in self.excused)}
        left = {line for line in self.trials & in_project if line.split()[1] not in self.excused}
        return lost | left


def play(seed, folder, monkeypatch):
    project = folder / "project"
    (project / "data").mkdir(parents=True)
    (project / ".gitignore").write_text("data/\n")
    world = World(random.Random(seed), History.of(Home(folder / "home"), project))
    for name in ("a.txt", "b.txt", "data/raw.txt"):
        lines = [world.new_line("person", name) for _ in range(5)]
        (project / name).write_text("".join(lines))
        world.owed |= set(lines)
    if seed % 3 == 0:
        os.link(project / "a.txt", folder / "hard-link")
    left = folder / "left"
    left.touch()
    take, settled = Lease.take, restore._Restorer.settled

    def take_a_lease(place):
        lease = take(place)
        if process := current.get():
            process.leases.append(lease)
        return lease

    def hear_of_a_result(restorer, change):
        result = settled(restorer, change)
        if result.left:
            with left.open("a") as file:  # In a file, since this may be a process that is about to be killed.
                print(result.path.relative_to(project), file=file, flush=True)
        return result

    def save_during_a_flush(_):
        if current.get() and world.random.random() < 0.05:
            world.save(name := world.random.choice(NAMES), world.lines(name))

    with monkeypatch.context() as patch:
        patch.setattr(trio.to_thread, "run_sync", world.run_sync)
        patch.setattr(Lease, "take", take_a_lease)
        patch.setattr(restore._Restorer, "settled", hear_of_a_result)
        patch.setattr(os, "fsync", save_during_a_flush)
        patch.setattr("wisp.workspace.transaction._POLL_SECONDS", 1.01)
        trio.run(world.run, clock=MockClock(autojump_threshold=0))
    world.excused |= set(left.read_text().split())
    return world


def test_no_line_of_the_persons_is_lost_and_no_trial_is_left(monkeypatch):
    faults, kills, excused = {}, 0, 0
    for seed in range(SEEDS):
        folder = Path(tempfile.mkdtemp(dir=IN_MEMORY)).resolve()
        try:
            world = play(seed, folder, monkeypatch)
            if found := world.faults():
                faults[seed] = found
        finally:
            shutil.rmtree(folder)
        kills += world.kills
        excused += len(world.excused)
    print(f"{SEEDS} interleavings, with {kills} kills and {excused} files excused")
    assert not faults
    assert kills > SEEDS / 4 and excused < SEEDS  # Or the test would say little.
