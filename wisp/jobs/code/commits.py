"""The commits that `git log` lists, for the job `history`."""

from collections.abc import Sequence

from attrs import frozen

from wisp.jobs.code.changed import git
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import Rows

FORMAT = "--format=%h%x09%as%x09%aN%x09%s"
USUAL_COUNT = 5


@frozen
class Commit:
    id: str
    date: str
    author: str
    subject: str

    def __str__(self) -> str:
        return f"{self.id} ({self.subject}), by {self.author} on {self.date}"


async def log(context: JobContext, *arguments: str) -> list[Commit]:
    """Return the commits that `git log` gives for these arguments, the newest first."""
    lines = (await git(context, "log", FORMAT, *arguments)).splitlines()
    return [Commit(*line.split("\t", 3)) for line in lines if line.count("\t") >= 3]


def table_of(commits: Sequence[Commit], most: int = USUAL_COUNT) -> Rows:
    rows = tuple((one.id, one.date, one.author, one.subject) for one in commits[:most])
    return Rows(("commit", "date", "author", "subject"), rows, max(0, len(commits) - most))


async def with_its_release(commit: Commit, context: JobContext) -> str:
    """Describe a commit, with the first tag that has it. People ask for the version as often as for the commit."""
    tags = await git(
        context,
        "for-each-ref",
        "--sort=creatordate",
        "--count=1",
        "--format=%(refname:short)",
        "--contains",
        commit.id,
        "refs/tags",
    )
    tag = tags.strip()
    return f"{commit}, first in {tag}" if tag and tag.removeprefix("v") not in commit.subject else str(commit)
