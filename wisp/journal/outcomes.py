"""How a task ends: done, unsure or not done, with what it found and changed.

Outcomes are stored in the journal, so a new field needs a default. To add a kind of finding, write a class with a
`kind` of its own, add it to `Finding`, and say in `wisp/jobs/report.py` how it is shown.
"""

from collections.abc import Iterable
from typing import Literal

from attrs import field, frozen

from wisp.journal.results import FileChange
from wisp.journal.results import Verdict as Verdict

# What a task has in place of a job: talk with no tools, work that fits no job, and a large model's whole request.
CHAT, OTHER, LOOP = "chat", "other", "loop"


@frozen
class Place:
    """Lines of a file, from the number `line`. With no `line` it is the whole file.

    `label` says what is there, such as the name of the function.
    """

    path: str
    line: int | None = None
    lines: tuple[str, ...] = ()
    label: str = ""
    kind: Literal["place"] = "place"

    @property
    def location(self) -> str:
        if self.line is None:
            return self.path
        return f"{self.path}:{self.line}"


@frozen
class Rows:
    """A table of values. `query` gave them from the files in `sources`, and `left_out` counts the rows beyond these."""

    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    left_out: int = 0
    query: str = ""
    sources: tuple[str, ...] = ()
    kind: Literal["rows"] = "rows"


@frozen
class Diff:
    """A unified diff. One that is only suggested, and is not in the files, is not `applied`."""

    text: str
    applied: bool = True
    kind: Literal["diff"] = "diff"


@frozen
class Command:
    """A shell line, and what matters of its output. With no `exit_status` it was only shown, with its `risk`."""

    line: str
    exit_status: int | None = None
    output: str = ""
    risk: str = ""
    kind: Literal["command"] = "command"


@frozen
class Prose:
    """Text that is shown as it is. It is the model's wording, unless it is `by_wisp`."""

    text: str
    by_wisp: bool = False
    kind: Literal["prose"] = "prose"


Finding = Place | Rows | Diff | Command | Prose


@frozen
class Task:
    """One part of a request, and the job that does it. `words` are the person's own.

    If the words lean on an earlier task, as "make it 300" does, `follows` has that task's words, and `about` the places
    that it found or changed.
    """

    job: str
    words: str
    follows: str = ""
    about: tuple[Place, ...] = ()

    @property
    def in_full(self) -> str:
        """The words, after those that they lean on. This is what to search for, and to show a model."""
        if self.follows:
            return f"{self.follows}\n{self.words}"
        return self.words


@frozen
class _Outcome:
    """What every outcome has. `summary` is wisp's own sentence, and may be empty if the findings say everything.

    The runner fills in `task`, and adds to `changes` the edits that were made through the job's context.
    """

    summary: str
    findings: tuple[Finding, ...] = ()
    changes: tuple[FileChange, ...] = field(default=(), kw_only=True)
    task: Task = field(default=Task("", ""), kw_only=True)


@frozen
class Done(_Outcome):
    """The task is done, and `checked` says how wisp knows. "There is no such thing here" can be done too."""

    checked: str = field(kw_only=True)
    verdict: Literal["done"] = field(default="done", kw_only=True)


@frozen
class Unsure(_Outcome):
    """The findings are the best that wisp has, and `doubt` says why they may be wrong. Changes are kept."""

    doubt: str = field(kw_only=True)
    verdict: Literal["unsure"] = field(default="unsure", kw_only=True)


@frozen
class NotDone(_Outcome):
    """The task is not done, and its edits are taken back. `summary` gives the cause, and `remedy` what to try next.

    `refused` means that the person or the policy said no, so that no other way should be tried.
    """

    remedy: str = field(default="", kw_only=True)
    refused: bool = field(default=False, kw_only=True)
    verdict: Literal["not-done"] = field(default="not-done", kw_only=True)


Outcome = Done | Unsure | NotDone


def overall_verdict(outcomes: Iterable[Outcome]) -> Verdict:
    """Return the worst of the outcomes' verdicts."""
    verdicts = {outcome.verdict for outcome in outcomes}
    if "not-done" in verdicts:
        return "not-done"
    if "unsure" in verdicts:
        return "unsure"
    return "done"
