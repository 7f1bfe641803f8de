"""What the model is asked about a suspect, and how its reply becomes a change."""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from attrs import frozen

from wisp.base.text import shorten
from wisp.jobs.asking import Question, prompts_of
from wisp.jobs.repair.corrections import Excerpt
from wisp.jobs.repair.failures import Failure
from wisp.jobs.repair.trials import Rewritten
from wisp.workspace.text_file import EditRefused

T = TypeVar("T")

_TEMPERATURE = 0.9
_END_OF_CODE = "\n```\n"  # What a model goes on to say costs as much as the code.
_LINE_TOKENS, _REASON_TOKENS = 130, 70
_LONGEST_REQUEST = 200
_LACKS_AN_IMPORT = re.compile(r"is not defined|implicit declaration|undeclared")
_OLD_LINE, _NEW_LINES = "Replace this line:\n```\n", "\n```\nwith:\n```\n"
_REPLACEMENT = re.compile(r"```\w*\n(?P<old>[^\n]+)\n```.*?```\w*\n(?P<new>.*?)(?:```|\Z)", re.DOTALL)


@frozen
class Brief:
    """All that the model is told. `tried` are changes that did not help, and `line` the likeliest line of all."""

    excerpt: Excerpt
    failure: Failure
    request: str = ""
    instructions: str = ""
    tried: Sequence[str] = ()
    line: str = ""

    def values(self) -> dict[str, str]:
        parts, excerpt = prompts_of("fix")["parts"], self.excerpt
        name = excerpt.name or "this code"
        failure = f"{self.instructions}\n\n" if self.instructions else ""
        if self.request:
            failure += parts["request"].format(request=shorten(self.request, _LONGEST_REQUEST))
        if self.failure.test:
            failure += parts["test"].format(test=self.failure.test)
        failure += parts["failure"].format(message=self.failure.message)
        code = parts["code"].format(path=excerpt.file.path, language=excerpt.language, code=excerpt.code)
        if excerpt.purpose:
            code = parts["purpose"].format(name=name, purpose=excerpt.purpose) + code
        hints = ""
        if self.tried:
            hints += parts["tried"].format(changes="\n".join(self.tried))
        if self.line:
            hints += parts["line"].format(line=self.line)
        return {"failure": failure, "code": code, "hints": hints, "name": name}

    def change_in(self, reply: str) -> Rewritten:
        """The change that a reply to `correction` makes. Raises `EditRefused`."""
        if self.excerpt.is_whole:
            return self.excerpt.with_all_of(reply)
        found, choices = _REPLACEMENT.search(reply), self.excerpt.choices()
        if not found or found["old"].strip() not in choices:
            raise EditRefused("the reply named no line of the code")
        return self.excerpt.with_line(choices[found["old"].strip()], found["new"])

    def correction(self, check: Callable[[str], Awaitable[T]], samples: int, *, reasoned: bool) -> Question[T]:
        """Ask for the whole suspect, corrected, or if it is long for one line and what should take its place."""
        excerpt, values = self.excerpt, self.values()
        if not excerpt.is_whole:
            lines = "|".join(map(_literally, excerpt.choices()))
            pattern = f"{_literally(_OLD_LINE)}(?:{lines}){_literally(_NEW_LINES)}(?:[^\\n`][^\\n]*\\n){{1,6}}```"
            return Question(
                "fix.line",
                values,
                check,
                begin=_OLD_LINE,
                pattern=pattern,
                max_tokens=_LINE_TOKENS,
                samples=samples,
                temperature=_TEMPERATURE,
            )
        begin = f"```{excerpt.language}\n"
        if not _LACKS_AN_IMPORT.search(self.failure.message):
            begin += excerpt.code.partition("\n")[0] if len(excerpt.numbers) > 1 else ""
        return Question(
            "fix.reasoned" if reasoned else "fix.whole",
            values,
            check,
            begin="" if reasoned else begin,
            stop=_END_OF_CODE + "\n" if reasoned else _END_OF_CODE,  # Its block may open with a bare fence.
            max_tokens=len(excerpt.code) // 2 + _LINE_TOKENS + (_REASON_TOKENS if reasoned else 0),
            samples=samples,
            temperature=_TEMPERATURE,
        )


def _literally(text: str) -> str:
    """A pattern for `text`. `re.escape` also escapes spaces and line breaks, which not every runtime takes."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text).replace("\n", "\\n")
