"""What all results share, and the results that any tool can give: text, a table, an answer, a refusal or a failure."""

from typing import Literal

from attrs import frozen

from wisp.base.text import counted


class BaseResult:
    """The ways to read a result. A subclass must define `for_model`."""

    @property
    def ok(self) -> bool:
        """Whether the call succeeded."""
        return True

    @property
    def body(self) -> str:
        """What the call found or printed, with none of wisp's own words."""
        return self.for_model()

    def for_model(self) -> str:
        """Return the text that the model reads."""
        raise NotImplementedError

    def for_person(self) -> str:
        """Return one line for a person. It may hold control characters, so pass it through `one_line` to print it."""
        return self.for_model().partition("\n")[0]


@frozen
class TextResult(BaseResult):
    text: str
    kind: Literal["text"] = "text"

    def for_model(self) -> str:
        return self.text


@frozen
class TableResult(BaseResult):
    """Rows of values under their headings. `left_out` counts the rows beyond these."""

    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    left_out: int = 0
    kind: Literal["table"] = "table"

    def for_model(self) -> str:
        rows = (self.columns, *self.rows)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        if self.left_out:
            lines.append(f"[{counted(self.left_out, 'more row')} not shown]")
        return "\n".join(lines)

    def for_person(self) -> str:
        return counted(len(self.rows) + self.left_out, "row")


@frozen
class AnswerResult(BaseResult):
    """What came of a question to the person. If there is no `answer`, `text` says why."""

    text: str
    answer: str | None = None
    kind: Literal["answer"] = "answer"

    def for_model(self) -> str:
        return self.text


@frozen
class Refused(BaseResult):
    """The policy or the approver said no, and nothing was done.

    `action` is a noun, such as command or edit, and `subject` is its command line or path.
    """

    action: str
    subject: str
    by: Literal["policy", "approver"]
    reason: str
    kind: Literal["refused"] = "refused"

    @property
    def ok(self) -> bool:
        return False

    @property
    def cause(self) -> str:
        if self.by == "policy":
            return f"{self.action} denied by policy: {self.reason}"
        return f"{self.action} not approved: {self.reason}"

    def for_model(self) -> str:
        return f"error: {self.cause}"


@frozen
class Failed(BaseResult):
    """The call went wrong. If it was `interrupted`, the turn ended first, and it may or may not have had its effect."""

    message: str
    interrupted: bool = False
    kind: Literal["failed"] = "failed"

    @property
    def ok(self) -> bool:
        return False

    def for_model(self) -> str:
        return f"error: {self.message}"


INTERRUPTED = Failed("the turn was stopped before this call returned", interrupted=True)
