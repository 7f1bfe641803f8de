"""`wisp engine` shows or stops the embedded engine."""

import time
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
    """One running engine, as `wisp engine status --json` prints it."""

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
    engines = []
    for files in EngineFiles.of_running(Home.locate().engine):
        if running := files.running:
            engines.append((files, running))
    return engines


def _status_of(files: EngineFiles, running: RunningEngine) -> EngineStatus:
    launch, is_busy = running.launch, files.is_busy
    stops_in_seconds = None
    if launch.idle_seconds and not is_busy:
        stops_in_seconds = max(0, round(launch.idle_seconds - files.idle_seconds))
    return EngineStatus(
        pid=running.pid,
        model=launch.model,
        runtime=launch.runtime,
        version=launch.version,
        busy=is_busy,
        memory_bytes=_memory_of(running.pid),
        up_seconds=round(time.time() - running.started),
        stops_in_seconds=stops_in_seconds,
    )


def _memory_of(pid: int) -> int:
    """Return the resident bytes of a process and its children, or 0 if it has just ended."""
    try:
        process = psutil.Process(pid)
        return sum(each.memory_info().rss for each in (process, *process.children()))
    except psutil.Error:
        return 0


def _state(engine: EngineStatus) -> str:
    if engine.stops_in_seconds is None:
        return "busy" if engine.busy else "idle"
    minutes, seconds = divmod(engine.stops_in_seconds, 60)
    return f"idle, stops in {minutes}:{seconds:02}"
