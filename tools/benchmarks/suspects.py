"""Where the faulty function of each real bug stands among wisp's suspects. No model is asked.

tools/uv run python -m tools.benchmarks.suspects [tuning|held-out]
"""

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import trio

import wisp
from tools.evaluation.jobs.catalogue import Part, own_jobs
from tools.evaluation.jobs.commands import environment
from tools.evaluation.jobs.folder import temporary_folder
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


def main(part: Part, home: str) -> None:
    places = []
    for job in own_jobs(part):
        if job.kind != "repair" or not (job.bug and job.project):
            continue
        with temporary_folder(job, None) as folder:
            variables = environment(folder.path) | {"WISP_HOME": home}
            with mock.patch.dict(os.environ, variables, clear=True):
                suspects = trio.run(suspects_in, folder.path, job.project.test, job.prompt)
        faulty = job.bug.function.rpartition(".")[2]
        is_faulty = [each.span.path == job.bug.file and faulty in each.span.name.split(".") for each in suspects]
        places.append(is_faulty.index(True) + 1 if any(is_faulty) else None)
        print(f"{job.id}: {places[-1] or 'not a suspect'}", flush=True)
    first, among_three = (sum(place is not None and place <= most for place in places) for most in (1, 3))
    print(f"of {len(places)} bugs, first: {first}; among the first three: {among_three}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main("held-out" if sys.argv[1:] == ["held-out"] else "tuning", temporary)
