"""The results of calls that can change files: an edit, the work to make a check pass, and a whole job."""

from difflib import unified_diff
from typing import Any, Literal

from attrs import field, fields, frozen

from wisp.base.text import counted, shorten
from wisp.journal.results.basic import BaseResult
from wisp.journal.results.project_output import Excerpt

Verdict = Literal["done", "unsure", "not-done"]

_NAMED_FILES = 20
_LONGEST_DIFF_LINE = 200


@frozen
class Hunk:
    """A stretch of the file at the real `path`, from `line`, with some context. `before` is `None` for a new file."""

    path: str
    line: int
    before: str | None
    after: str

    def changed_lines(self) -> list[str]:
        """Return the lines that were removed and added, with a `-` or a `+` ahead of each."""
        diff = list(unified_diff((self.before or "").splitlines(), self.after.splitlines(), n=0))
        without_file_names = diff[2:]
        return [shorten(line, _LONGEST_DIFF_LINE) for line in without_file_names if not line.startswith("@")]


@frozen
class FileChange(BaseResult):
    """An edit that was made to one file."""

    path: str
    mode: str
    created: bool
    size: int  # Of the file, after the edit.
    line: int | None = None  # Where the text was replaced, if it was.
    lines: tuple[str, ...] = ()  # The first new lines from there.
    reindented: bool = False
    removed: tuple[str, ...] = ()  # The lines that differ, or the first of them if there are many.
    added: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # What wisp mended in the text that it was given.
    hunks: tuple[Hunk, ...] = ()  # For an editor to show. A large change has none.
    version: str | None = field(default=None, eq=False)  # The latest of which the model knows every change.
    kind: Literal["change"] = "change"

    @property
    def all(self) -> tuple["FileChange", ...]:
        """A change for each file that the call changed."""
        return (self,)

    def for_model(self) -> str:
        parts = [self._what_was_done(), f"now {self.size} bytes"]
        if self.line is not None:
            parts += [f'line {number} now: "{line}"' for number, line in enumerate(self.lines, self.line)]
            if self.reindented:
                parts.append("kept the line's indentation")
        return "; ".join([*parts, *self.notes])

    def _what_was_done(self) -> str:
        if self.line is not None:
            return f"replaced at line {self.line} of {self.path}"
        if self.created:
            return f"created {self.path}"
        if self.mode == "append":
            return f"appended to {self.path}"
        return f"wrote {self.path}"


@frozen
class Replacement(FileChange):
    """A change that reached `others` too, as a rename does."""

    others: tuple[FileChange, ...] = ()
    kind: Literal["replacement"] = "replacement"  # type: ignore[assignment]

    @classmethod
    def of(cls, first: FileChange, others: tuple[FileChange, ...]) -> "Replacement":
        """Join changes into one. Of one that is a replacement itself, only its own file is taken."""
        plain_others = tuple(FileChange(**_fields_for_one_file(change)) for change in others)
        return cls(**_fields_for_one_file(first), others=plain_others)

    @property
    def all(self) -> tuple[FileChange, ...]:
        return (self, *self.others)

    def for_model(self) -> str:
        paths = [change.path for change in self.all]
        changed = f"changed {', '.join(paths[:_NAMED_FILES])}"
        if len(paths) > _NAMED_FILES:
            changed += f" and {len(paths) - _NAMED_FILES} more"
        return "; ".join([*self.notes, changed])


def _fields_for_one_file(change: FileChange) -> dict[str, Any]:
    return {each.name: getattr(change, each.name) for each in fields(FileChange) if each.name != "kind"}


@frozen
class CheckResult(BaseResult):
    """A command that had to pass, and the work that was done to make it pass."""

    command: str
    passed: bool
    exit_status: int
    failure: str = ""  # How it failed at first, if it did.
    tried: tuple[str, ...] = ()  # The changes that did not help.
    changes: tuple[FileChange, ...] = ()  # Those that made it pass, which `diff` shows.
    diff: str = ""
    notes: tuple[str, ...] = ()
    undone: int = 0  # How many files that the turn had changed were put back.
    suspects: tuple[Excerpt, ...] = ()  # The likeliest places of the fault, if it still fails.
    suggestion: str = ""  # A patch that passes and was not kept, as nothing else speaks for it.
    doubt: str = ""  # Why the check cannot be trusted, if it cannot.
    kind: Literal["check"] = "check"

    @property
    def ok(self) -> bool:
        return self.passed

    @property
    def cause(self) -> str:
        """Why the check does not count as passed."""
        if self.doubt:
            return f"`{self.command}` cannot be trusted: {self.doubt}"
        return f"`{self.command}` still fails, with exit status {self.exit_status}"

    def for_model(self) -> str:
        if not self.passed:
            lines = self._failure_report()
        elif self.diff:
            lines = [f"`{self.command}` passes after this change:\n\n```diff", self.diff.rstrip(), "```"]
        else:
            lines = [f"`{self.command}` passes; nothing was changed."]
        lines += [f"Note: {note}" for note in self.notes]
        return "\n".join(lines)

    def _failure_report(self) -> list[str]:
        verdict = f"Not fixed: {self.cause}."
        if self.undone:
            verdict += f" The changes to {counted(self.undone, 'file')} were taken back."
        lines = [verdict]
        if self.failure:
            lines.append(self.failure)
        lines += [f"Suspect: {suspect.path}:{suspect.line} ({suspect.inside})" for suspect in self.suspects]
        lines += [f"Tried and taken back: {attempt}" for attempt in self.tried]
        if self.suggestion:
            lines.append(f"This change passes, but only the check speaks for it:\n\n```diff\n{self.suggestion}```")
        return lines

    def for_person(self) -> str:
        if self.passed:
            return f"{self.command} passes"
        if self.doubt:
            return f"{self.command} cannot be trusted: {self.doubt}"
        return f"{self.command} fails with exit status {self.exit_status}"


@frozen
class JobResult(BaseResult):
    """What came of a job that the model called as a tool. `text` is wisp's report of it."""

    job: str
    verdict: Verdict
    text: str
    changes: tuple[FileChange, ...] = ()
    kind: Literal["job"] = "job"

    @property
    def ok(self) -> bool:
        return self.verdict != "not-done"

    def for_model(self) -> str:
        return self.text
