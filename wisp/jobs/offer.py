"""What one request's plan may choose from, by the thread's tools and what the project holds."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from wisp.base.text import shorten
from wisp.jobs.job import Job, Project, has_source
from wisp.jobs.plan import Offer
from wisp.jobs.table import JOBS
from wisp.journal.outcomes import CHAT
from wisp.tools.tool import Tool
from wisp.workspace.tables.name_words import key_words, words_of
from wisp.workspace.tables.schema import is_log_name
from wisp.workspace.tables.table_files import words_in
from wisp.workspace.terms import stem_of

# The jobs do what these do. Their names are everyday words too, so a request that has one dictates nothing.
_COVERED = ("search", "query", "fix", "system_info", "do_job")
# These lure a small model, so it hears of them only from a request that names them.
_ONLY_WHEN_NAMED = ("read_file", "edit_file", "run_command", "current_date", "notify", "inspect")
_MOST_DATA_FILES = 4
_WEIGHT_OF_PIPED_TEXT, _WEIGHT_OF_DATA_ALONE, _WEIGHT_OF_A_WORD = 10.0, 4.0, 3.0
_WEIGHT_OF_CHAT_BESIDE_CODE = 0.3
_A_DIFF, _START = re.compile(r"(?m)^@@ -\d"), 4000


def offer_for(project: Project, tools: Sequence[Tool]) -> Offer:
    """Return the jobs that suit this request and folder, and the tools that no job covers. It blocks."""
    jobs = tuple(job for job in jobs_with(tools) if job.applies(project))
    words = set(re.findall(r"\w+", project.request))
    uncovered = {}
    for tool in tools:
        is_hidden = tool.name in _COVERED or (tool.name in _ONLY_WHEN_NAMED and tool.name not in words)
        if not (tool.spec.is_built_in and is_hidden) and all(job.name != tool.name for job in jobs):
            uncovered[tool.name] = shorten(tool.description.partition(". ")[0].rstrip("."), 120)
    data = _data_files(project)
    offered = {*(job.name for job in jobs), CHAT}
    favoured = {name: weight for name, weight in _weights(project, data).items() if name in offered}
    return Offer(jobs, uncovered, tuple(_hints(project, data)), favoured)


def jobs_with(tools: Sequence[Tool]) -> list[Job]:
    """Return the jobs that a thread with these tools can do."""
    names = {tool.name for tool in tools}
    return [job for job in JOBS if names.issuperset(job.needs)]


def _data_files(project: Project) -> list[Path]:
    """List a few tables and logs near the top of the folder. Any that the request speaks of come first."""
    near_the_top = (Path(path) for path in project.files if path.count("/") < 2)
    asked = set(map(stem_of, re.findall(r"\w+", project.request)))
    data = sorted(filter(project.is_data, near_the_top), key=lambda path: stem_of(path.stem) not in asked)
    return data[:_MOST_DATA_FILES]


def _hints(project: Project, data: Sequence[Path]) -> Iterator[str]:
    """Name the piped input or the data files, which often tell a question on data from one on code."""
    if first_line := project.input.lstrip()[:400].partition("\n")[0]:
        yield f"piped in: {shorten(first_line.strip(), 80)}"
    elif data:
        yield f"here: {', '.join(path.name for path in data)}"


def _weights(project: Project, data: Sequence[Path]) -> dict[str, float]:
    """Favour the jobs for piped text if there is some. Favour data if there is no code, or it has the words."""
    if project.input.strip():
        readers = ("review", "commit_message") if _A_DIFF.search(project.input, 0, _START) else ("table", "log")
        return dict.fromkeys(("read", "change", *readers), _WEIGHT_OF_PIPED_TEXT)
    weights = dict.fromkeys(("table", "log"), _WEIGHT_OF_DATA_ALONE)
    if has_source(project):  # A question that sounds general is then mostly about the code.
        weights = {"table": 1, "log": 1, CHAT: _WEIGHT_OF_CHAT_BESIDE_CODE}
    asked = key_words(" ".join(word for word in project.request.split() if "." not in word))
    holders = [path for path in data if asked & {*words_of(path.stem), *words_in(project.directory / path)}]
    for job in {"log" if is_log_name(str(path)) else "table" for path in holders}:
        weights[job] *= _WEIGHT_OF_A_WORD
    return weights
