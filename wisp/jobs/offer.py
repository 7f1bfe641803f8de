"""What one request's plan may choose from, by the thread's tools and what the project holds."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from wisp.base.text import shorten
from wisp.jobs.job import Job, Project
from wisp.jobs.plan import Offer
from wisp.jobs.table import JOBS
from wisp.tools.tool import Tool
from wisp.workspace.terms import stem_of

# The jobs do what these do. Their names are everyday words too, so a request that has one dictates nothing.
_COVERED = ("search", "query", "fix", "system_info", "do_job")
# These lure a small model, so it hears of them only from a request that names them.
_ONLY_WHEN_NAMED = ("read_file", "edit_file", "run_command", "current_date", "notify", "inspect")
_MOST_DATA_FILES = 4


def offer_for(project: Project, tools: Sequence[Tool]) -> Offer:
    """Return the jobs that suit this request and folder, and the tools that no job covers. It blocks."""
    jobs = tuple(job for job in jobs_with(tools) if job.applies(project))
    words = set(re.findall(r"\w+", project.request))
    uncovered = {}
    for tool in tools:
        is_hidden = tool.name in _COVERED or (tool.name in _ONLY_WHEN_NAMED and tool.name not in words)
        if not (tool.spec.is_built_in and is_hidden) and all(job.name != tool.name for job in jobs):
            uncovered[tool.name] = shorten(tool.description.partition(". ")[0].rstrip("."), 120)
    return Offer(jobs, uncovered, tuple(_hints(project)))


def jobs_with(tools: Sequence[Tool]) -> list[Job]:
    """Return the jobs that a thread with these tools can do."""
    names = {tool.name for tool in tools}
    return [job for job in JOBS if names.issuperset(job.needs)]


def _hints(project: Project) -> Iterator[str]:
    """Name the piped input or the data files, which often tell a question on data from one on code."""
    if first_line := project.input.lstrip()[:400].partition("\n")[0]:
        yield f"piped in: {shorten(first_line.strip(), 80)}"
        return
    near_the_top = (Path(path) for path in project.files if path.count("/") < 2)
    data = [path for path in near_the_top if project.is_data(path)]
    asked = set(map(stem_of, re.findall(r"\w+", project.request)))
    data.sort(key=lambda path: stem_of(path.stem) not in asked)  # Any that the request speaks of come first.
    if data:
        yield f"here: {', '.join(path.name for path in data[:_MOST_DATA_FILES])}"
