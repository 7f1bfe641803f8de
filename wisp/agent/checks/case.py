"""A `Case` is what every reader is given: a reply, the calls that it may rest on, and all that its model was told."""

import re
from functools import cached_property
from pathlib import Path

from attrs import evolve, frozen

from wisp.base.text import without_colour
from wisp.context.outputs import OutputStore
from wisp.journal.calls import ToolUse
from wisp.journal.entries import CommandEntry, NoticeEntry, PromptEntry
from wisp.journal.record import Record
from wisp.journal.results import CheckResult, CommandResult, FileChange, TextResult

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


def command_of(use: ToolUse) -> str:
    """Return the shell line that the call ran, or that was refused."""
    if isinstance(use.result, CommandResult | CheckResult):
        return use.result.command
    return str(use.call.values.get("command", ""))


def arguments_of(use: ToolUse) -> str:
    """Return the call's arguments as words, with no JSON escapes to spoil a quotation."""
    return " ".join(f"{name} {value}" for name, value in use.call.values.items()) or use.call.arguments


def lines_of(use: ToolUse) -> list[str]:
    return [line for line in without_colour(use.result.body).splitlines() if line.strip()]


def may_have_written(use: ToolUse) -> bool:
    """Return whether the call may have changed a file. Even a failed command may, unless it plainly only looks."""
    if not isinstance(use.result, CommandResult):
        return isinstance(use.result, FileChange | CheckResult)
    parts = re.split(r"[|;&\n]", re.sub(r"2>&1|2> ?/dev/null", "", use.result.command))
    return not all(re.match(_LOOKS_ONLY, part) and not re.search(r"[>`]|\$\(|--output", part) for part in parts)


@frozen
class Evidence:
    """What really happened, up to the turn in question, which ends `record`.

    Nothing is gathered until a claim needs it, and gathering blocks.
    """

    record: Record
    tools: tuple[str, ...] = ()
    instructions: str = ""
    output_folders: tuple[Path, ...] = ()

    @cached_property
    def prompt(self) -> str:
        return self.record.prompt_of(self.record.turns)

    @cached_property
    def calls(self) -> list[ToolUse]:
        """This turn's calls, with nothing held back of their results."""
        return list(map(self._whole, self.record.calls_of(self.record.turns)))

    @cached_property
    def all_calls(self) -> list[ToolUse]:
        """Every turn's calls, and the commands that the person typed."""
        earlier = []
        for item in self.record.items:
            if isinstance(item.content, CommandEntry):
                earlier.append(item.content.as_call)
            elif isinstance(item.content, ToolUse) and item.turn < self.record.turns:
                earlier.append(item.content)
        return [*map(self._whole, earlier), *self.calls]

    @cached_property
    def told(self) -> str:
        """What reached the model by other ways than a tool, such as a log in a prompt, as `folded` text."""
        frame = self.record.frame_of(self.record.turns)
        said = (item.content.text for item in self.record.items if isinstance(item.content, PromptEntry | NoticeEntry))
        return folded("\n".join([self.instructions, frame.earlier, frame.now, *said]))

    @cached_property
    def seen(self) -> str:
        """All that a reply could be quoting, as `folded` text."""
        texts = (text for use in self.all_calls for text in (arguments_of(use), use.text, use.result.body))
        return f"{self.told} {folded(without_colour(' '.join(texts)))}"

    def _whole(self, use: ToolUse) -> ToolUse:
        """Return the call with all of its output, if it was cut and the output store has the rest."""
        whole, result = self._stored_output(use), use.result
        if not whole:
            return use
        if not isinstance(result, CommandResult):
            return evolve(use, result=TextResult(whole)) if use.was_done else use
        wisps_own = set(result.for_model().split("\n")) - set(result.body.split("\n"))
        printed = "\n".join(line for line in whole.split("\n") if line not in wisps_own)
        return evolve(use, result=evolve(result, stdout=printed, stderr=""))

    def _stored_output(self, use: ToolUse) -> str:
        for folder in self.output_folders:
            if use.stored and (found := OutputStore(folder).read(use.stored)):
                return found[1]
        return ""


def folded(text: str) -> str:
    """Return `text` in lower case and with single spaces, so that neither is held against a quotation."""
    return " ".join(text.casefold().replace("’", "'").split())


@frozen
class ClaimVerdict:
    """A reader's verdict on a claim that it has recognised. If the evidence does not support it, `doubt` says why."""

    doubt: str | None = None


SUPPORTED = ClaimVerdict()


def doubt_unless(supported: object, doubt: str) -> ClaimVerdict:
    return SUPPORTED if supported else ClaimVerdict(doubt)


@frozen
class Case:
    """A reply, and the evidence to check it against."""

    reply: str
    evidence: Evidence

    @cached_property
    def request(self) -> str:
        """The person's own words, without any text that was piped in."""
        return self.evidence.prompt.rpartition("</input>")[2][-_PROMPT_END:]

    @cached_property
    def admits_trouble(self) -> bool:
        """Whether the reply says anywhere that something failed or was refused."""
        return bool(re.search(_TROUBLE, self.reply))

    @cached_property
    def is_a_composition(self) -> bool:
        """Whether the reply is a text written to order, whose "I" is not the model."""
        return bool(re.search(_COMPOSING, self.request))

    @cached_property
    def is_about_work(self) -> bool:
        """Whether work was done or asked for. If not, "the output is 3" may only explain some code."""
        return bool(self.evidence.calls) or self.asks_to(_WORK)

    def asks_to(self, verbs: str) -> bool:
        """Return whether a clause of the request begins with one of the `verbs`, which are a pattern."""
        opening = r"(?:^|[.!?;:,]\s|\b(?:please|and|then|now|(?:can|could|would|will) you) )"
        return bool(re.search(rf"(?im){opening}\s*(?:{verbs})\b", self.request))
