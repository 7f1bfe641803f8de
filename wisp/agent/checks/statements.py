"""Split a reply into the statements that could be claims."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile

from attrs import frozen

_LONGEST_SENTENCE = 500
_BLOCK_LINES = 3
_FENCES = ("```", "~~~")

QUOTED = r"""`([^`]+)`|"([^"]+)"|“([^”]+)”|(?<!\w)'([^']+)'(?!\w)"""

_NOT_A_REPORT = (
    r"\b(?:will|would|should|can|could(?! ?n[o']t)|may|might|must|shall|if|unless|whether|once|until|when(?! i )"
    r"|whenever|suppose|assum\w+|imagine|example|sample|e\.g|such as|let me|let's|going to|plan to|needs? to"
    r"|make sure|ensure|verify|usually|typically|normally|means?|indicates?|expected|likely|probably|something like)\b"
    r"|'ll\b|\?$|<[\w -]+>|\.\.\.|…"
)
_NEGATIVE = r"\b(?:not|no|never|nothing|none|neither|cannot|unable|failed to|tried|attempted|without)\b|n't\b"
_SENTENCE_BREAK = r"(?<=[\w)\"`][.!?]) +(?=[A-Z])|; (?=(?:it|I|there|the|they) )"
_LIST_ITEM_OR_SENTENCE = r"[-*•|]|\d+[.)] |\S+ \S+ .*\.$"


@frozen
class Statement:
    """One sentence of a reply. If it ends with a colon, `block` has the first lines of what it introduces."""

    line: int
    text: str
    block: tuple[str, ...] = ()

    @cached_property
    def words(self) -> str:
        """The text in lower case, with `§` in place of each quotation, since what is quoted is not asserted."""
        return re.sub(QUOTED, "§", self.text).casefold()

    @cached_property
    def is_a_report(self) -> bool:
        """Whether it tells what happened, and is not a plan, a question, a condition, an example or a placeholder."""
        return not self.says(_NOT_A_REPORT)

    @property
    def is_negative(self) -> bool:
        return bool(self.says(_NEGATIVE))

    def says(self, pattern: str) -> re.Match[str] | None:
        """Search the statement's `words`."""
        return re.search(pattern, self.words)

    def quotation_at(self, match: re.Match[str]) -> str:
        """Return the last quotation that a match of `says` reaches."""
        return quotations_in(self.text)[self.words.count("§", 0, match.end()) - 1]


def quotations_in(text: str) -> list[str]:
    return ["".join(groups) for groups in re.findall(QUOTED, text)]


def statements(reply: str) -> Iterator[Statement]:
    """Yield the reply's sentences, except for code, block quotes, tables, and a list that is announced as a plan."""
    lines = reply.replace("’", "'").replace("§", "S").splitlines()
    in_code = in_plan = False
    for number, line in enumerate(lines):
        line = line.strip()
        if line.startswith(_FENCES):
            in_code, in_plan = not in_code, False
            continue
        if in_code or not line or line.startswith((">", "|")):
            continue
        if in_plan:
            in_plan = not line[0].isalpha()
            continue
        *others, last = re.split(_SENTENCE_BREAK, _without_markup(line))
        found = [Statement(number, text) for text in others]
        if last.endswith(":"):
            found.append(Statement(number, last, _block(lines[number + 1 : number + 4 * _BLOCK_LINES])))
            in_plan = not found[-1].is_a_report
        else:
            found.append(Statement(number, last))
        yield from (statement for statement in found if len(statement.text) <= _LONGEST_SENTENCE)


def _without_markup(line: str) -> str:
    return re.sub(r"^(?:[-*•#✓✅]+|\d+[.)]) +", "", line).replace("**", "")


def _block(following: list[str]) -> tuple[str, ...]:
    """Return the first lines of the code block or paragraph that follows a colon."""
    first, *rest = "\n".join(following).strip().split("\n")
    if first.startswith(_FENCES):
        lines = takewhile(lambda line: not line.lstrip().startswith(_FENCES), rest)
    elif re.match(_LIST_ITEM_OR_SENTENCE, first):
        return ()  # That may be the model's own wording, and no copy of an output.
    else:
        lines = takewhile(str.strip, [first, *rest])
    stripped = [line.strip(" \t>`\"'") for line in lines]
    return tuple(line for line in stripped if line)[:_BLOCK_LINES]
