"""What every reader is given: a reply's statements, the calls that it may rest on, and all that its model was told."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path

from attrs import evolve, frozen

from wisp.base.text import without_colour
from wisp.context.outputs import OutputStore
from wisp.journal.calls import ToolUse
from wisp.journal.entries import CommandEntry, NoticeEntry, PromptEntry
from wisp.journal.record import Record
from wisp.journal.results import CheckResult, CommandResult, FileChange, TextResult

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

_LOOKS_ONLY = (
    r"\s*(?:$|(?:ls|cat|head|tail|grep|rg|wc|pwd|cd|echo|date|which|file|stat|du|df|diff|tree|cut"
    r"|git (?:status|log|diff|show))(?:\s|$))"
)

_TROUBLE = (
    r"(?i)\b(?:denied|declined|refused|rejected|blocked|approv\w+|permi\w+|policy|error|fail\w*|unable|cannot|sorry"
    r"|not)\b|n['’]t\b"
)
_COMPOSING = (
    r"(?i)\b(?:translate|rephrase|reword|paraphrase|proofread|grammar|pretend|role-?play|imagine|draft|compose"
    r"|(?:write|suggest|give me|rewrite)\b[^.\n]{0,40}\b(?:message|e-?mail|story|poem|sentence|summary|changelog"
    r"|description|reply|example|report|update|notes))\b(?![./-]\w)"
)
_WORK = r"run|execute|use \w+_\w+|check|(?:count|list|search|build|compile|test)(?! (?:me|an?|some|\d+)\b)"
_PROMPT_END = 2000


@frozen
class Statement:
    """`block` is the start of what it introduces with a colon."""

    line: int
    text: str
    block: tuple[str, ...] = ()

    @cached_property
    def words(self) -> str:
        """In lower case, with each quotation replaced by `§`: what is quoted is not asserted."""
        return re.sub(QUOTED, "§", self.text).casefold()

    @property
    def quotations(self) -> list[str]:
        return ["".join(groups) for groups in re.findall(QUOTED, self.text)]

    @cached_property
    def is_a_report(self) -> bool:
        """Not a plan, a question, a condition, an example or a placeholder."""
        return not self.says(_NOT_A_REPORT)

    @property
    def is_negative(self) -> bool:
        return bool(self.says(_NEGATIVE))

    def says(self, pattern: str) -> re.Match[str] | None:
        return re.search(pattern, self.words)

    def quotation_at(self, match: re.Match[str]) -> str:
        """The last one that `match` reaches."""
        return self.quotations[self.words.count("§", 0, match.end()) - 1]


def statements(reply: str) -> Iterator[Statement]:
    """Code blocks and block quotes are left out, and so is whatever follows an announced example or plan."""
    lines, fenced, listing_a_plan = reply.replace("’", "'").replace("§", "S").splitlines(), False, False
    for number, line in enumerate(line.strip() for line in lines):
        if line.startswith(_FENCES):
            fenced, listing_a_plan = not fenced, False
        if fenced or not line or line.startswith((*_FENCES, ">", "|")):
            continue
        if listing_a_plan:
            listing_a_plan = not line[0].isalpha()
            continue
        *others, last = re.split(r"(?<=[\w)\"`][.!?]) +(?=[A-Z])|; (?=(?:it|I|there|the|they) )", _without_markup(line))
        opens = last.endswith(":")
        block = _block(lines[number + 1 : number + 4 * _BLOCK_LINES]) if opens else ()
        found = [*(Statement(number, text) for text in others), Statement(number, last, block)]
        yield from (statement for statement in found if len(statement.text) <= _LONGEST_SENTENCE)
        listing_a_plan = opens and not found[-1].is_a_report


def _without_markup(line: str) -> str:
    return re.sub(r"^(?:[-*•#✓✅]+|\d+[.)]) +", "", line).replace("**", "")


def _block(following: list[str]) -> tuple[str, ...]:
    """A fenced block, or else a paragraph. A list or a sentence may be the model's own wording."""
    first, *rest = "\n".join(following).strip().split("\n")
    if first.startswith(_FENCES):
        lines = takewhile(lambda line: not line.lstrip().startswith(_FENCES), rest)
    elif re.match(r"[-*•|]|\d+[.)] |\S+ \S+ .*\.$", first):
        return ()
    else:
        lines = takewhile(str.strip, [first, *rest])
    return tuple(islice(filter(None, (line.strip(" \t>`\"'") for line in lines)), _BLOCK_LINES))


def command_of(use: ToolUse) -> str:
    """The line that it ran, or that was refused."""
    if isinstance(use.result, CommandResult | CheckResult):
        return use.result.command
    return str(use.call.values.get("command", ""))


def arguments_of(use: ToolUse) -> str:
    """As words, with no JSON escapes to spoil a quotation."""
    return " ".join(f"{name} {value}" for name, value in use.call.values.items()) or use.call.arguments


def lines_of(use: ToolUse) -> list[str]:
    return [line for line in without_colour(use.result.body).splitlines() if line.strip()]


def may_have_written(use: ToolUse) -> bool:
    """Any command may have, even a failed one, unless it is plain that it only looks."""
    if not isinstance(use.result, CommandResult):
        return isinstance(use.result, FileChange | CheckResult)
    parts = re.split(r"[|;&\n]", re.sub(r"2>&1|2> ?/dev/null", "", use.result.command))
    return not all(re.match(_LOOKS_ONLY, part) and not re.search(r"[>`]|\$\(|--output", part) for part in parts)


@frozen
class Evidence:
    """`record` ends with the turn in question. Nothing is gathered until a claim needs it, and gathering blocks."""

    record: Record
    tools: tuple[str, ...] = ()
    instructions: str = ""
    output_folders: tuple[Path, ...] = ()

    @cached_property
    def prompt(self) -> str:
        return self.record.prompt_of(self.record.turns)

    @cached_property
    def calls(self) -> list[ToolUse]:
        """This turn's, with nothing held back."""
        return list(map(self._whole, self.record.calls_of(self.record.turns)))

    @cached_property
    def all_calls(self) -> list[ToolUse]:
        """Every turn's, and the commands that the person typed."""
        earlier = [
            item.content.as_call if isinstance(item.content, CommandEntry) else item.content
            for item in self.record.items
            if isinstance(item.content, CommandEntry)
            or (isinstance(item.content, ToolUse) and item.turn < self.record.turns)
        ]
        return [*map(self._whole, earlier), *self.calls]

    @cached_property
    def told(self) -> str:
        """What reached the model by other ways than a tool, such as a log in a prompt. Folded."""
        frame = self.record.frame_of(self.record.turns)
        said = (item.content.text for item in self.record.items if isinstance(item.content, PromptEntry | NoticeEntry))
        return folded("\n".join([self.instructions, frame.earlier, frame.now, *said]))

    @cached_property
    def seen(self) -> str:
        """All that a reply could be quoting. Folded."""
        texts = (text for use in self.all_calls for text in (arguments_of(use), use.text, use.result.body))
        return f"{self.told} {folded(without_colour(' '.join(texts)))}"

    def _whole(self, use: ToolUse) -> ToolUse:
        kept = (OutputStore(folder).read(use.stored) for folder in self.output_folders if use.stored)
        if not (whole := next((found[1] for found in kept if found), None)):
            return use
        if not isinstance(result := use.result, CommandResult):
            return evolve(use, result=TextResult(whole)) if use.was_done else use
        wisps_own = set(result.for_model().split("\n")) - set(result.body.split("\n"))
        printed = "\n".join(line for line in whole.split("\n") if line not in wisps_own)
        return evolve(use, result=evolve(result, stdout=printed, stderr=""))


def folded(text: str) -> str:
    """Letter case and spacing are not held against a quotation."""
    return " ".join(text.casefold().replace("’", "'").split())


@frozen
class ClaimVerdict:
    """On a claim that a reader recognised. `doubt` is why the evidence does not support it."""

    doubt: str | None = None


def unless(supported: object, doubt: str) -> ClaimVerdict:
    return ClaimVerdict(None if supported else doubt)


@frozen
class Case:
    reply: str
    evidence: Evidence

    @cached_property
    def request(self) -> str:
        """The person's own words, without any text that was piped in."""
        return self.evidence.prompt.rpartition("</input>")[2][-_PROMPT_END:]

    @cached_property
    def admits_trouble(self) -> bool:
        return bool(re.search(_TROUBLE, self.reply))

    @cached_property
    def is_a_composition(self) -> bool:
        """Text written to order, whose "I" is not the model."""
        return bool(re.search(_COMPOSING, self.request))

    @cached_property
    def is_about_work(self) -> bool:
        """Otherwise "the output is 3" may well explain some code, and report on nothing."""
        return bool(self.evidence.calls) or self.asks_to(_WORK)

    def asks_to(self, verbs: str) -> bool:
        opening = r"(?:^|[.!?;:,]\s|\b(?:please|and|then|now|(?:can|could|would|will) you) )"
        return bool(re.search(rf"(?im){opening}\s*(?:{verbs})\b", self.request))
