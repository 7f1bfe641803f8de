"""tools/uv run python -m tools.evaluation -m MODEL

Each task runs in a temporary project, in the sandbox, as under `wisp --yes`.
"""

import re
import tempfile
from collections import defaultdict
from datetime import date
from functools import partial
from pathlib import Path

import click
import trio
from attrs import evolve, frozen

from tools.evaluation.tasks import Task, load_tasks
from wisp.base.errors import WispError
from wisp.base.text import one_line, shorten
from wisp.base.wire import pretty
from wisp.models.measurements import MEASUREMENTS, Measurement, shipped_measurements
from wisp.models.protocol import Capability, Model, ModelInfo
from wisp.session.services import Host, Options
from wisp.session.session import Session, open_session
from wisp.session.thread import open_thread
from wisp.session.thread_actor import UseModel
from wisp.shell.confinement import confine

TASK_SECONDS = 300
TOOL_OF_KIND = {"run": "run_command", "read": "read_file", "edit": "edit_file", "machine": "system_info"}


@frozen
class Attempt:
    task: Task
    fault: str | None
    steps: list[str]
    seconds: float


@click.command(help=__doc__)
@click.option("-m", "--model", default="system")
@click.option("--part", type=click.Choice(["tuning", "held-out", "all"]), default="tuning")
@click.option("--kind", "kinds", multiple=True, help="Only this kind of task. May be repeated.")
@click.option("--only", metavar="PATTERN", default="", help="Only the tuning tasks whose prompt matches.")
@click.option("--native", is_flag=True, help="Pass the tools the native way, whatever the model declares.")
@click.option("--record", metavar="NAME", help="Ship the scores in resources/, as those of the model NAME.")
def main(model: str, part: str, kinds: tuple[str, ...], only: str, native: bool, record: str | None) -> None:
    tasks = [task for task in load_tasks() if part in ("all", _part(task)) and task.kind in (kinds or [task.kind])]
    tasks = [task for task in tasks if not only or (not task.held_out and re.search(only, task.prompt))]
    groups: dict[tuple[str, str], list[Attempt]] = defaultdict(list)
    for attempt in trio.run(partial(_attempt_all, tasks, model, native)):
        task = attempt.task
        for group in {task.kind, "delegated" if task.kind == "delegated" else "general"}:
            groups[_part(task), group].append(attempt)
    scores = [_score(record or model, *key, attempts, native) for key, attempts in sorted(groups.items())]
    for score in scores:
        print(f"{score.task:10} {score.passed:3} of {score.total:3}  {score.passed / score.total:4.0%}  {score.notes}")
    if record:
        fresh = {(score.model, score.task, score.notes) for score in scores}
        kept = [old for old in shipped_measurements() if (old.model, old.task, old.notes) not in fresh]
        MEASUREMENTS.write_text(pretty([*kept, *scores]) + "\n")


def _score(model: str, part: str, group: str, attempts: list[Attempt], native: bool) -> Measurement:
    notes = f"{part} tasks" + ", with tools passed the native way" * native
    passed = sum(attempt.fault is None for attempt in attempts)
    return Measurement(group, model, date.today().isoformat(), passed, len(attempts), notes, TOOL_OF_KIND.get(group))


def _part(task: Task) -> str:
    return "held-out" if task.held_out else "tuning"


async def _attempt_all(tasks: list[Task], name: str, native: bool) -> list[Attempt]:
    attempts = []
    for task in tasks:
        # A session each, since what one task finds out about the machine would be a fact in the next.
        async with open_session(Options("respond", model=name, yes=True)) as session:
            model = await session.models.open(name)
            attempts.append(attempt := await _attempt(task, session, _Native(model) if native else model))
        if not task.held_out:  # What a held-out task did stays unseen, so that nobody tunes for it.
            print(f"{'FAIL' if attempt.fault else 'ok  '} {attempt.seconds:5.1f} s  {task.prompt}", flush=True)
            for step in [*attempt.steps, attempt.fault] if attempt.fault else []:
                print(f"{'':14}{shorten(one_line(step), 240)}", flush=True)
    return attempts


async def _attempt(task: Task, session: Session, model: Model) -> Attempt:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        wanted, started = task.prepare(folder), trio.current_time()
        confinement = confine(session.settings.command_policy.sandbox, session.home, folder)
        async with open_thread(evolve(session, directory=folder, confinement=confinement), Host()) as thread:
            await thread.actor.ask(UseModel(model))
            try:
                with trio.fail_after(TASK_SECONDS):
                    reply = await thread.respond(task.prompt, schema=task.schema)
            except (WispError, trio.TooSlowError) as error:
                return Attempt(task, repr(error), [], trio.current_time() - started)
        steps = [f"{use.call.name} {use.call.arguments} -> {use.text}" for use in reply.calls]
        fault = task.fault(reply, folder, wanted)
        return Attempt(task, fault, [*steps, reply.text], trio.current_time() - started)


class _Native:
    """A model made to claim native tool calls, as other harnesses assume of it."""

    def __init__(self, model: Model) -> None:
        self.generate = model.generate
        self.info: ModelInfo = evolve(model.info, capabilities=model.info.capabilities | {Capability.TOOLS})


if __name__ == "__main__":
    main()
