"""Where the faulty function of each real bug stands among wisp's suspects. No model is asked.

tools/uv run python -m tools.benchmarks.suspects --part held-out
"""

import os
import tempfile
from pathlib import Path
from unittest import mock

import click
import trio

import wisp
from tools.evaluation.jobs.catalogue import Part, own_jobs
from tools.evaluation.jobs.commands import environment
from tools.evaluation.jobs.folder import temporary_folder
from tools.evaluation.jobs.projects import Bug
from wisp.jobs.repair.diagnose import diagnose
from wisp.jobs.repair.suspects import Suspect
from wisp.journal.record import Record
from wisp.shell.shell import Command
from wisp.tools.checks import run_check


async def suspects_in(folder: Path, check: str, request: str) -> tuple[Suspect, ...]:
    async with wisp.open(folder, allow_edits=True) as session:
        thread = await session.thread()
        no_model = mock.Mock(info=mock.Mock(window=8192))
        tools = thread._agent.context_for(Record(), no_model, thread.audit.for_turn(1))
        cleared = await tools.place.shell.clear(Command(check), tools.audit)
        run = await run_check(cleared, tools.place, tools.audit)
        return (await diagnose(run, cleared, tools, request)).suspects


def rank_of(bug: Bug, suspects: tuple[Suspect, ...]) -> int | None:
    """Return the rank of the faulty function, from 1. A function inside it counts as well."""
    name = bug.function.rpartition(".")[2]
    for rank, suspect in enumerate(suspects, 1):
        if suspect.span.path == bug.file and name in suspect.span.name.split("."):
            return rank
    return None


@click.command(help=__doc__)
@click.option("--part", type=click.Choice(["tuning", "held-out"]), default="tuning", show_default=True)
def main(part: Part) -> None:
    ranks = []
    for job in own_jobs(part):
        if job.kind != "repair" or not (job.bug and job.project):
            continue
        with temporary_folder(job, None) as folder, tempfile.TemporaryDirectory() as home:
            variables = environment(folder.path) | {"WISP_HOME": home}
            with mock.patch.dict(os.environ, variables, clear=True):
                suspects = trio.run(suspects_in, folder.path, job.project.test, job.prompt)
        ranks.append(rank_of(job.bug, suspects))
        print(f"{job.id}: {ranks[-1] or 'not a suspect'}", flush=True)
    among_three = sum(rank in (1, 2, 3) for rank in ranks)
    print(f"of {len(ranks)} bugs, first: {ranks.count(1)}; among the first three: {among_three}")


if __name__ == "__main__":
    main()
