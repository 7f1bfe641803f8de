"""What the model is told about a suspect, the ways to ask it for a correction, and how its reply is read.

Writing is what takes a small model's time. So it writes a function out again only if that is short, and otherwise
names one line and what should take its place.
"""

import re
from collections.abc import Awaitable, Callable, Sequence
from enum import Enum
from pathlib import PurePath
from typing import TypeVar

from attrs import frozen

from wisp.base.text import shorten
from wisp.jobs.asking import Question, Rejected, prompts_of
from wisp.jobs.change.drafts import Draft
from wisp.jobs.code.subjects import any_of
from wisp.jobs.repair.corrections import with_line_corrected, with_whole_rewritten
from wisp.jobs.repair.failures import Failure
from wisp.jobs.repair.suspect_code import SuspectCode
from wisp.workspace.text_file import as_shown

T = TypeVar("T")

_TEMPERATURE = 0.9
_ROOM_TO_GROW, _REASON_TOKENS, _REPLACEMENT_TOKENS = 100, 60, 130
_CHARACTERS_A_TOKEN = 2.5
_LONGEST_REQUEST = 200
_LONGEST_PURPOSE, _LONGEST_SUMMARY = 1000, 200
_SHORT_CODE = 600  # Characters. Eight samples of more take a small model over half a minute on two cores.
_FULL_DESCRIPTION = 80  # Characters.
_LACKS_AN_IMPORT = re.compile(r"is not defined|implicit declaration|undeclared")
_REFUSES_ITS_ARGUMENTS = re.compile(
    r"(\w+)\(\) (?:got an unexpected keyword|takes \w+ .*positional|missing \d+ required)"
)

_END_OF_CODE = "\n```\n"  # What a model goes on to say costs as much as the code.
_THE_BUG = "The bug: "
_OLD_LINE, _NEW_LINES = "Replace this line:\n```\n", "\n```\nwith:\n```\n"
_REPLACEMENT = re.compile(r"```\w*\n(?P<old>[^\n]+)\n```.*?```\w*\n(?P<new>.*?)(?:```|\Z)", re.DOTALL)


class Form(Enum):
    """A way to ask for a correction. The value names its table in `resources/prompts/jobs/fix.toml`."""

    WHOLE = "whole"
    REASONED_WHOLE = "reasoned"
    FROM_DESCRIPTION = "from_description"
    LINE = "line"
    REASONED_LINE = "reasoned_line"

    @property
    def replaces_a_line(self) -> bool:
        return self in (Form.LINE, Form.REASONED_LINE)


def forms_for(
    code: SuspectCode, failure: Failure, *, is_small_model: bool, has_a_suite: bool, is_thinly_tested: bool
) -> list[Form]:
    """Return the ways to ask about a suspect, in the order to try them.

    A model that is asked for the whole function twice repeats itself. Its single lines vary, and are the quickest.
    """
    if not code.choices() or (code.is_complete and _has_the_wrong_parameters(code, failure)):
        return [Form.WHOLE, Form.REASONED_WHOLE]
    if not code.is_complete or (is_small_model and len(code.text) > _SHORT_CODE):
        return [Form.LINE, Form.LINE, Form.REASONED_LINE, Form.LINE]
    if not is_small_model:
        return [Form.WHOLE, Form.REASONED_WHOLE]
    # Code that passes most of a suite is mostly right, and a small model would rewrite lines that never even ran.
    first, second = (Form.LINE, Form.WHOLE) if has_a_suite else (Form.WHOLE, Form.LINE)
    # A method depends on the state of its object, which no description gives. And a function that is written anew
    # keeps only the behaviour that the tests hold it to.
    is_a_plain_function = bool(code.name) and code.name == code.span.name
    if is_a_plain_function and len(code.purpose) >= _FULL_DESCRIPTION and not is_thinly_tested:
        return [first, Form.FROM_DESCRIPTION, second, Form.REASONED_WHOLE, Form.FROM_DESCRIPTION, Form.LINE]
    return [first, second, Form.LINE, Form.REASONED_WHOLE, Form.LINE]


def _has_the_wrong_parameters(code: SuspectCode, failure: Failure) -> bool:
    """Whether Python refused a call of the suspect, so that its first line must change too."""
    refused = _REFUSES_ITS_ARGUMENTS.search(failure.message)
    return refused is not None and refused[1] == code.name


@frozen
class Brief:
    """All that the model is told about one suspect.

    `tried` describes changes that did not help. `faulty_line` is the number of a line in which a small edit has made
    the check pass, and the model may then replace no other.
    """

    code: SuspectCode
    failure: Failure
    form: Form = Form.LINE
    request: str = ""
    instructions: str = ""
    tried: Sequence[str] = ()
    faulty_line: int | None = None

    def values(self) -> dict[str, str]:
        """Return the values that fill in a question."""
        name = self.code.name or "this code"
        return {"failure": self._failure_text(), "code": self._code_text(name), "hints": self._hints(), "name": name}

    def question(self, check: Callable[[str], Awaitable[T]], samples: int) -> Question[T]:
        """Return the question that asks for a correction. `check` can read a reply with `draft_in`."""
        pattern = stop = None
        if self.form.replaces_a_line:
            begin, pattern = self._opening_and_pattern()
            tokens = _REPLACEMENT_TOKENS
        else:
            begin, stop = self._opening_and_stop()
            tokens = int(len(self.code.text) / _CHARACTERS_A_TOKEN) + _ROOM_TO_GROW
        if self.form in (Form.REASONED_WHOLE, Form.REASONED_LINE):
            tokens += _REASON_TOKENS
        return Question(
            f"fix.{self.form.value}",
            self.values(),
            check,
            begin=begin,
            pattern=pattern,
            stop=stop,
            max_tokens=tokens,
            samples=samples,
            temperature=_TEMPERATURE,
        )

    def draft_in(self, reply: str) -> Draft:
        """Return the change that a reply to `question` makes. Raises `Rejected`. It blocks."""
        if not self.form.replaces_a_line:
            return with_whole_rewritten(self.code, reply)
        found, choices = _REPLACEMENT.search(reply), self._choices()
        if not found or found["old"].strip() not in choices:
            raise Rejected("the reply named no line of the code")
        return with_line_corrected(self.code.file, choices[found["old"].strip()], found["new"])

    def _failure_text(self) -> str:
        text = ""
        if self.instructions:
            text += f"{self.instructions}\n\n"
        if self.request:
            text += _part("request", request=shorten(self.request, _LONGEST_REQUEST))
        if self.failure.test:
            text += _part("test", test=self.failure.test)
        return text + _part("failure", message=self.failure.message)

    def _code_text(self, name: str) -> str:
        purpose = self.code.purpose[:_LONGEST_PURPOSE]
        if len(self.code.text) > _SHORT_CODE:  # The fault is then in a detail that no description goes into.
            purpose = purpose.partition("\n\n")[0][:_LONGEST_SUMMARY]
        text = ""
        if purpose:
            text += _part("purpose", name=name, purpose=purpose.replace("\n\n", "\n"))
        if self.form is Form.FROM_DESCRIPTION:
            return text
        return text + _part("code", path=self.code.file.path, language=self._language, code=self.code.text)

    def _hints(self) -> str:
        text = ""
        if self.tried:
            text += _part("tried", changes="\n".join(self.tried))
        if self.failure.actual:
            text += _part("values", actual=self.failure.actual, expected=self.failure.expected)
        if self.faulty_line:
            text += _part("line", line=self._line_at(self.faulty_line))
        elif self.failure.stack and self.failure.stack[0] in self.code.span.lines:
            _, number = self.failure.stack[0]
            text += _part("raised", line=self._line_at(number))
        return text

    def _line_at(self, number: int) -> str:
        return as_shown(self.code.file.lines[number - 1].strip())

    def _choices(self) -> dict[str, int]:
        if self.faulty_line:
            return {self._line_at(self.faulty_line): self.faulty_line}
        return self.code.choices()

    @property
    def _language(self) -> str:
        """The language's name, for the fence of a code block."""
        language = self.code.file.language
        return language.name.lower() if language else PurePath(self.code.file.path).suffix.removeprefix(".")

    def _opening_and_pattern(self) -> tuple[str, str]:
        """Return how a reply that replaces a line begins, and the pattern that makes it name a line of the code."""
        new_lines = r"(?:[^\n`][^\n]*\n){1,6}"
        pattern = f"{any_of([_OLD_LINE])}{any_of(list(self._choices()))}{any_of([_NEW_LINES])}{new_lines}```"
        if self.form is Form.REASONED_LINE:
            return _THE_BUG.rstrip(), rf"{_THE_BUG}[^\n]{{10,200}}\n{pattern}"
        return _OLD_LINE, pattern

    def _opening_and_stop(self) -> tuple[str, str]:
        """Return how a reply that gives the whole suspect begins, and where it ends."""
        if self.form is Form.REASONED_WHOLE:
            return "", _END_OF_CODE + "\n"  # Without the blank line, a block that opens with a bare fence would end it.
        fence = f"```{self._language}\n"
        first_line, _, others = self.code.text.partition("\n")
        if (
            not others
            or _LACKS_AN_IMPORT.search(self.failure.message)
            or _has_the_wrong_parameters(self.code, self.failure)
        ):
            return fence, _END_OF_CODE
        return fence + first_line, _END_OF_CODE


def _part(table: str, /, **values: str) -> str:
    template: str = prompts_of("fix")["parts"][table]
    return template.format(**values)
