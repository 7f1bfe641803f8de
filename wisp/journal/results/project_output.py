"""The results that hold text from the project: a command's output, a page of a file, a search and a query."""

from typing import Literal

from attrs import field, frozen

from wisp.base.text import counted
from wisp.journal.results.basic import BaseResult, TableResult


@frozen
class CommandResult(BaseResult):
    """How a command ended, and what it printed."""

    command: str
    exit_status: int
    stdout: str = ""
    stderr: str = ""
    notes: tuple[str, ...] = ()  # wisp's own, such as what the sandbox refused.
    timed_out: bool = False
    seconds: float = 0
    lost_bytes: int = 0  # Output that was too much even to capture.
    condensed: str = ""  # What matters in the whole of an output of which only the ends are kept.
    kind: Literal["command"] = "command"

    @property
    def ok(self) -> bool:
        return self.exit_status == 0 and not self.timed_out

    @property
    def body(self) -> str:
        return "\n".join(text.removesuffix("\n") for text in (self.stdout, self.stderr) if text)

    @property
    def heading(self) -> str:
        """What the model's text has ahead of the first thing that the command printed."""
        if self.stdout:
            return f"exit status: {self.exit_status}\nstdout:"
        return f"exit status: {self.exit_status}"

    def for_model(self) -> str:
        lines = [self.heading]
        if self.stdout:
            lines.append(self.stdout.removesuffix("\n"))
        if self.stderr:
            lines += ["stderr:", self.stderr.removesuffix("\n")]
        if self.condensed:
            lines.append(self.condensed)
        return "\n".join([*lines, *self.notes])

    def for_person(self) -> str:
        return "; ".join([f"exit {self.exit_status}", *self.notes])


@frozen
class FilePage(BaseResult):
    """Lines of a file, the first of which has the number `offset`. `next_offset` is `None` at the file's end."""

    path: str
    offset: int
    lines: tuple[str, ...]
    next_offset: int | None = None
    version: str | None = field(default=None, eq=False)  # Of the file, to tell later whether it has changed.
    kind: Literal["page"] = "page"

    @property
    def body(self) -> str:
        return "\n".join(self.lines)

    def for_model(self) -> str:
        rows = [f"{number}\t{line}" for number, line in enumerate(self.lines, self.offset)]
        if not rows:
            rows.append("(no lines in range)")
        if self.next_offset:
            rows.append(f"[more: call again with offset {self.next_offset}]")
        else:
            rows.append("[end of file]")
        return "\n".join(rows)

    def for_person(self) -> str:
        return counted(len(self.lines), "line")


@frozen
class Excerpt:
    """Lines of a file, from the number `line`."""

    path: str
    line: int
    lines: tuple[str, ...]
    inside: str = ""  # The definition or the section that they are in.
    alike: int = 1  # How many lines of a log say the same.

    def for_model(self) -> str:
        place = f"{self.path}:{self.line}"
        if self.inside:
            place += f" (in {self.inside})"
        if self.alike > 1:
            place += f" ({self.alike} lines like it)"
        first, *others = self.lines
        return "\n".join([f"{place}: {first.strip()}", *(line for line in others if line.strip())])


@frozen
class SearchResult(BaseResult):
    """The best excerpts for a query."""

    query: str
    excerpts: tuple[Excerpt, ...]
    words: tuple[str, ...]  # Those words of the query that the best line holds.
    matches: int  # How many lines hold all of `words`.
    is_complete: bool = True  # If not, there may be more matches.
    note: str = ""  # Where the search differed from what was asked.
    kind: Literal["search"] = "search"

    @property
    def body(self) -> str:
        return "\n".join(line for excerpt in self.excerpts for line in excerpt.lines)

    def for_model(self) -> str:
        heading = self.for_person()
        if self.excerpts and not self.matches:
            heading += "; the log's main messages:"
        return "\n".join([heading, *(excerpt.for_model() for excerpt in self.excerpts)])

    def for_person(self) -> str:
        text = f"{counted(self.matches, 'line')} with {' and '.join(self.words)}"
        if not self.matches:
            text = "no line matches"
        elif not self.is_complete:
            text = f"at least {text}"
        return f"{self.note}: {text}" if self.note else text


@frozen
class QueryResult(BaseResult):
    """The rows that `sql` gave. `notes` say how the file was read, where it could be read in more than one way."""

    path: str
    sql: str
    table: TableResult
    notes: tuple[str, ...] = ()
    kind: Literal["query"] = "query"

    @property
    def body(self) -> str:
        return self.table.for_model()

    def for_model(self) -> str:
        lines = [self.sql, self.body]
        if not self.table.rows:
            lines.append("(no rows)")
        return "\n".join([*lines, *self.notes])

    def for_person(self) -> str:
        sql = " ".join(self.sql.split())
        return "; ".join([f"{sql} gave {self.table.for_person()}", *self.notes])
