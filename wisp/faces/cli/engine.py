import time
from contextlib import suppress
from pathlib import Path

import click
import psutil
from attrs import frozen

from wisp.base.text import human_size, one_line
from wisp.base.wire import pretty
from wisp.config.home import Home
from wisp.faces.cli.event_loop import run
from wisp.faces.cli.group import group_with_default
from wisp.faces.cli.output import print_aside, print_data, print_table
from wisp.models.engine import sharing
from wisp.models.engine.sharing import EngineFiles, RunningEngine


@frozen
class EngineStatus:
    pid: int
    model: str
    runtime: str
    version: str
    busy: bool
    memory_bytes: int
    up_seconds: int
    stops_in_seconds: int | None


command = group_with_default(
    "status", "See or stop the embedded engine, which all your wisp processes share and which stays warm between them."
)


@command.command()
@click.option("--json", "as_json", is_flag=True, help="As a JSON list.")
def status(as_json: bool) -> None:
    """Show the engines that are running, one for each model in use."""
    engines = [_status_of(files, running) for files, running in _running()]
    if as_json:
        print_data(pretty(engines))
    elif engines:
        rows = [
            (str(one.pid), _state(one), human_size(one.memory_bytes), one.runtime, Path(one.model).name)
            for one in engines
        ]
        print_table(("PID", "STATE", "MEMORY", "RUNTIME", "MODEL"), rows)
    else:
        print_aside("no engine is running; the next prompt starts one")


@command.command()
def stop() -> None:
    """Stop every engine and free its memory. A reply under way fails."""
    engines = _running()

    async def stop_all() -> None:
        for files, running in engines:
            await sharing.stop(files)
            print_data(f"stopped the engine of {one_line(Path(running.launch.model).name)}")

    run(stop_all)
    if not engines:
        print_aside("no engine is running")


def _running() -> list[tuple[EngineFiles, RunningEngine]]:
    return [(files, running) for files in EngineFiles.of_running(Home.locate().engine) if (running := files.running)]


def _status_of(files: EngineFiles, running: RunningEngine) -> EngineStatus:
    launch, busy, memory = running.launch, files.is_busy, 0
    with suppress(psutil.Error):
        process = psutil.Process(running.pid)
        memory = sum(one.memory_info().rss for one in (process, *process.children()))
    left = None if busy or not launch.idle_seconds else max(0, round(launch.idle_seconds - files.idle_seconds))
    up = round(time.time() - running.started)
    return EngineStatus(running.pid, launch.model, launch.runtime, launch.version, busy, memory, up, left)


def _state(engine: EngineStatus) -> str:
    if engine.stops_in_seconds is None:
        return "busy" if engine.busy else "idle"
    return "idle, stops in {}:{:02}".format(*divmod(engine.stops_in_seconds, 60))
