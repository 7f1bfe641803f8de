"""Measure the plan alone: which jobs a real model names for the evaluation's tuning requests. No job is run.

tools/uv run python -m tools.plans [-m MODEL] [ID...]
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import click
import trio

from tools.evaluation.jobs.catalogue import Job, own_jobs
from tools.evaluation.jobs.folder import generate
from tools.evaluation.jobs.projects import prepare
from wisp.jobs.job import Project
from wisp.jobs.offer import offer_for
from wisp.jobs.plan import make_plan
from wisp.jobs.table import JOBS
from wisp.journal.outcomes import Task
from wisp.session.services import SESSION_DEFAULTS, Options
from wisp.session.session import open_session

# The jobs that can do each kind of request.
FITTING = {
    "overview": {"overview"},
    "explain": {"explain", "find"},
    "locate": {"find", "explain"},
    "why": {"why_failing"},
    "replace": {"replace", "rename"},
    "repair": {"fix"},
    "everyday": {"computer", "one_liner", "calculate", "run", "commit_message", "undo"},
}


def project_of(job: Job, scratch: Path) -> Project:
    """The plan looks only at the names of the files, and at the first line of what is piped in."""
    piped = generate(job.piped).decode() if job.piped else ""
    if job.project:
        return Project(prepare(job.project), job.prompts[0], piped)
    folder = scratch / job.id
    for name in {*job.files, *job.generated, job.log} - {job.piped}:
        if name:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).touch()
    return Project(folder, job.prompts[0], piped)


def is_right(job: Job, tasks: Sequence[Task]) -> bool:
    fitting = FITTING.get(job.kind, {job.kind})
    return all(task.job in fitting for task in tasks)


async def measure(model_name: str | None, jobs: Sequence[Job], scratch: Path) -> None:
    writing = {job.name for job in JOBS if job.may_write}
    right = 0
    async with open_session(Options("evaluation", model=model_name), scratch) as session:
        model = await session.models.open(session.settings.model)
        for job in jobs:
            project = await trio.to_thread.run_sync(project_of, job, scratch)
            offer = await trio.to_thread.run_sync(offer_for, project, session.tools_of(SESSION_DEFAULTS))
            started = trio.current_time()
            tasks = await make_plan(model, project.request, offer)
            mark = "ok" if is_right(job, tasks) else "WRONG"
            if not (job.may_change or job.impossible) and any(task.job in writing for task in tasks):
                mark += ", WRITES"
            right += is_right(job, tasks)
            parts = " | ".join(f"{task.job}: {task.words}" for task in tasks)
            print(f"{mark}\t{trio.current_time() - started:.1f} s\t{job.kind}\t{parts}", flush=True)
    print(f"{right} of {len(jobs)} plans name only fitting jobs")


@click.command(help=__doc__)
@click.option("-m", "--model")
@click.argument("ids", nargs=-1)
def main(model: str | None, ids: tuple[str, ...]) -> None:
    jobs = [job for job in own_jobs("tuning") if not job.earlier and job.id.startswith(ids or "")]
    with tempfile.TemporaryDirectory() as scratch:
        trio.run(measure, model, jobs, Path(scratch))


if __name__ == "__main__":
    main()
