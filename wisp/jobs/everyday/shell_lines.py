"""Having the model write a shell line, for the jobs that show one or run one.

A shell line cannot be tried out. So the model writes several, and a line is trusted only if most of them are like it.
"""

import re
import shutil
import sys
from collections.abc import Callable, Sequence

import trio
from attrs import frozen

from wisp.jobs.asking import Question, Rejected, as_code
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import Command
from wisp.risk.rating import rate_line
from wisp.risk.verdict import RatedLine

_SAMPLES, _LEAST_AGREEING = 5, 4
_TEMPERATURE = 0.6
_SHARE_OF_WORDS_IN_COMMON = 0.7
_BUILT_INS = frozenset({"cd", "export", "read", "set", "source", "time", "type", "alias", "unset", "local", "command"})
# A model likes to end by entering the folder that it has made, or by saying that it is done. Neither does anything.
_IDLE_END = re.compile(r""" && (?:cd [\w./-]+|#[^"'\n]*|echo (?:"[^"$`\\]*"|'[^']*'))$""")
_PATH = re.compile(r"(?!-)[\w~-]*[./_][\w./-]*|<[\w-]+>")
# A number, a file's name or its suffix.
_VALUE = re.compile(r"(?<![\w.-])\d+|(?<![\w.])(?:\w[\w-]*)?\.[A-Za-z]\w+")


@frozen
class WrittenLine:
    """The line that most samples are like, with its risk. `doubt` says why it may not do what was asked."""

    rated: RatedLine
    agreeing: int
    doubt: str

    @property
    def votes(self) -> str:
        return f"{self.agreeing} of the model's {_SAMPLES} tries"


async def write_line(
    words: str,
    context: JobContext,
    facts: Sequence[str] = (),
    check: Callable[[RatedLine], None] | None = None,
    *,
    is_only_shown: bool = False,
) -> WrittenLine:
    """Return a line that parses. `facts` go ahead of the request. `check` blocks, and may raise `Rejected`.

    Tries at a line that `is_only_shown` may differ in the names that they make up for the person's files.
    """

    def rated(line: str) -> RatedLine:
        line = line.strip().removeprefix("$ ")
        rating = rate_line(line if line in words else _IDLE_END.sub("", line), context.directory)
        if not rating.readable:
            raise Rejected("it is not a valid shell line")
        if check:
            check(rating)
        return rating

    async def as_rated_line(reply: str) -> RatedLine:
        return await trio.to_thread.run_sync(rated, await as_code(reply))

    if sys.platform == "darwin":
        facts = ["on macOS", *facts]
    question = Question(
        "one_liner.write",
        {"request": "".join(f"({fact})\n" for fact in facts) + words},
        as_rated_line,
        begin="```sh\n",
        stop="\n```",
        max_tokens=100,
        samples=_SAMPLES,
        temperature=_TEMPERATURE,
        tries=2,
    )
    return _vote(await context.ask_all(question), words, is_only_shown=is_only_shown)


def _vote(lines: Sequence[RatedLine], request: str, *, is_only_shown: bool) -> WrittenLine:
    words = [_words_of(each.line) for each in lines]
    if is_only_shown:
        words = [_in_outline(each, request) for each in words]
    likenesses = [[_likeness(one, other) for other in words] for one in words]
    best, to_the_best = max(zip(lines, likenesses, strict=True), key=lambda pair: sum(pair[1]))
    agreeing = sum(likeness >= _SHARE_OF_WORDS_IN_COMMON for likeness in to_the_best)
    left_out = [value for value in _VALUE.findall(request) if value.casefold() not in best.line.casefold()]
    doubt = ""
    if left_out:
        doubt = f"the line does not have {left_out[0]}"
    elif agreeing < _LEAST_AGREEING:
        doubt = f"the model wrote a line like this in only {agreeing} of {_SAMPLES} tries"
    return WrittenLine(best, agreeing, doubt)


def _likeness(one: set[str], other: set[str]) -> float:
    """Return the share of their words that two lines have in common."""
    return len(one & other) / len(one | other)


def _words_of(line: str) -> set[str]:
    """Split a line into words, without quotes, and with `--keep` as `-k`."""
    unquoted = re.sub("[\"']", "", line)
    return set(re.sub(r"--(\w)[\w-]+", r"-\1", unquoted).split())


def _in_outline(words: set[str], request: str) -> set[str]:
    """Take `-xzf` for three flags, and any made-up path for any other."""
    outline: set[str] = set()
    for word in words:
        if re.fullmatch("-[A-Za-z]{2,3}", word):
            outline.update(f"-{letter}" for letter in word[1:])
        else:
            outline.add("<path>" if _PATH.fullmatch(word) and word not in request else word)
    return outline


def missing_programs(rated: RatedLine) -> list[str]:
    """Return the programs that the line would look for on the PATH and not find. It blocks."""
    commands = [part.syntax for part in rated.parts if part.syntax and not part.syntax.has_role("keyword")]
    names = dict.fromkeys(command.name for command in commands if command.name.replace("-", "").isalnum())
    return [name for name in names if name not in _BUILT_INS and not shutil.which(name)]


def shown_with_risk(rated: RatedLine) -> Command:
    """Return a line as a finding that was not run."""
    risk = str(rated.whole.level)
    if rated.whole.reasons:
        risk += f" ({'; '.join(rated.whole.reasons)})"
    return Command(rated.line, risk=risk)
