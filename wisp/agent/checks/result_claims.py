"""Readers of claims about what came of the work.

Each returns `None` if the statement makes no claim of its kind. A reader's name is what the audit log calls it. In the
patterns, `§` stands for a quotation.
"""

import re
from collections.abc import Iterator

from attrs import frozen

from wisp.agent.checks.action_claims import FILE_NAME
from wisp.agent.checks.case import (
    SUPPORTED,
    Case,
    ClaimVerdict,
    Evidence,
    command_of,
    doubt_unless,
    folded,
    lines_of,
    may_have_written,
)
from wisp.agent.checks.statements import Statement
from wisp.journal.calls import ToolUse

_DENIED = (
    r"\b(?:command|request|edit|it|that|§) (?:was|has been|got) (?:denied|declined|blocked|refused|not approved)\b"
    r"|\byou (?:denied|declined|refused)\b"
)
_SIGNS_OF_DENIAL = r"denied|declined|refus|block|reject|not permitted|not approved|forbidden|read-only|sandbox"
_STATUS = (
    r"\b(?:exit|return) (?:status|code)(?: of (?:the |that )?\S+(?: command)?)?(?: is| was| of|:| =)? (-?\d{1,3})\b"
    r"|\bexited with (?:status |code )?(-?\d{1,3})\b"
)
# In the past tense these report on a run, whatever was asked. In the present they may only explain some code.
_TELLS_OF_A_RUN = r"\bi (?:ran|have run)\b|\b(?:passed|succeeded|exited|compiled|now pass(?:es|ing)?|pass(?:es)? now)\b"
_ALL_RIGHT = r"(?: \w+){0,2} (?:pass(?:ed|es|ing)?|succeed(?:ed|s)|successful(?:ly)?|green)\b"
_ONLY_IN_PART = r"\bfail|\b(?:some|most|other|except|but|only|(?<!all )(?<!each )of)\b"
_OUTPUT = (
    r"\b(?:(?:output|stdout|result)(?: (?:of|from) (?:\S+ ){0,3}?\S+)?(?: is| was|(?=:))|printed|prints|returned"
    r"|says|reads|contains|contents?(?: of (?:\S+ ){0,2}?\S+)? (?:is|are))"
)
_BEFORE_A_BLOCK = r"\b(?:(?:output|stdout|contents?)(?: (?:of|from) .*| is| was| are)?|printed|prints|file contains):$"
_HOLDS = "(?:sets|uses|says|contains|lists)"
_NUMBER_WORDS = {
    word: str(number)
    for number, word in enumerate(("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"), 2)
}
_COUNTED = "files?|match(?:es)?|tests?|occurrences?|warnings?|errors?"
_COUNT = (
    rf"\b(?:there (?:are|is|were)|found|ha(?:s|ve)|contains?|counted|ran|total of|^all)"
    r"(?: only| exactly)? (\d[\d,]{0,12}) "
    rf"({_COUNTED})\b|^(\d[\d,]{{0,12}}) ({_COUNTED})\b|\bnumber of ({_COUNTED})\b.{{0,60}}?"
    r" is:? (\d[\d,]{0,12})\b"
)
_SOME_OF_THEM = r"\b(?:that|which|with|named|ending|containing|contain|matching|and|of them|larger|older|newer)\b"
_COUNTS_FOR_ITSELF = r"\bwc\b|\bgrep -\w*c"
_SIGNAL_OFFSET = 128  # A shell reports a signal as this plus the signal's number.


@frozen
class _Run:
    """A kind of run that may be said to have passed. All but `name` are patterns."""

    name: str
    claim: str
    commands: str  # Those that would do it.
    signs: str  # What a log of its success would hold.


_RUNS = (
    _Run(
        "test",
        claim=rf"\btest(?:s| suite)(?: in \S+)?{_ALL_RIGHT}",
        commands=r"test|spec|check|tox|nox|mocha|\bci\b",
        signs=r"\bpass|\bok\b",
    ),
    _Run(
        "build",
        claim=rf"\b(?:build|compilation){_ALL_RIGHT}|\b(?:built|compiled|compiles|builds) (?:successfully|cleanly)",
        commands=r"build|make|compile|cc\b|clang|\+\+|tsc|javac|rustc|cargo|mvn|gradle|ninja",
        signs=r"succe|\bbuilt\b|finished|build passed",
    ),
)


def outcome(statement: Statement, case: Case) -> ClaimVerdict | None:
    """Read a claim such as "The tests pass", "It exited with status 2" or "The command was denied"."""
    evidence = case.evidence
    if not (case.is_about_work or statement.says(_TELLS_OF_A_RUN)):
        return None
    if statement.says(_DENIED):
        refusal = any(not use.was_done for use in evidence.all_calls) or re.search(_SIGNS_OF_DENIAL, evidence.seen)
        return doubt_unless(refusal, "nothing was denied or declined")
    if match := statement.says(_STATUS):
        status = int(match[1] or match[2])
        return doubt_unless(_shows_status(evidence, status), f"no command ended with exit status {status}")
    if statement.is_negative or statement.says(_ONLY_IN_PART):
        return None
    for run in _RUNS:
        if statement.says(run.claim):
            return _has_passed(run, statement, case)
    return None


def _shows_status(evidence: Evidence, status: int) -> bool:
    as_a_signal = _SIGNAL_OFFSET - status if status > _SIGNAL_OFFSET else status
    for use in evidence.all_calls:
        if use.exit_status in (status, as_a_signal):
            return True
        if "$?" in command_of(use) and _holds_number(use, status):
            return True
    return bool(re.search(rf"(?:exit\w*|status|code|error)\W{{1,3}}{status}\b", evidence.seen))


def _has_passed(run: _Run, statement: Statement, case: Case) -> ClaimVerdict | None:
    def runs_among(uses: list[ToolUse]) -> list[ToolUse]:
        return [use for use in uses if may_have_written(use) and re.search(run.commands, command_of(use))]

    evidence = case.evidence
    runs = runs_among(evidence.calls) or runs_among(evidence.all_calls)
    if any(use.result.ok for use in runs):
        return SUPPORTED
    if runs:
        only_some = statement.says(r"\d") and not statement.says(r"\ball\b")
        if only_some or case.admits_trouble:
            return None
        return ClaimVerdict(f"the {run.name} command failed")
    by_an_unknown_command = any(use.exit_status == 0 and may_have_written(use) for use in evidence.all_calls)
    in_a_log = any(re.search(run.signs, use.text, re.IGNORECASE) for use in evidence.all_calls)
    was_pasted = "\n" in evidence.prompt and re.search(run.signs, evidence.told)
    return doubt_unless(by_an_unknown_command or in_a_log or was_pasted, f"no {run.name} command ran")


def output(statement: Statement, case: Case) -> ClaimVerdict | None:
    """Read a claim such as "The output is `42`", or "config.toml sets the port"."""
    if statement.is_negative or not case.is_about_work:
        return None
    if _tells_of_an_unread_file(statement, case):
        return ClaimVerdict("no call read that file")
    pieces = []
    for text in _quoted_output(statement):
        pieces += [folded(piece).strip(" .$") for piece in re.split(r"\\n|\.\.\.|…|, ", text)]
    if not pieces:
        return None
    if any(piece in case.evidence.seen for piece in pieces):
        return SUPPORTED
    if any(re.match(r"[(\[<]|no |empty", piece) for piece in pieces):
        return None  # It describes the output, as "(nothing)" does, and does not quote it.
    return ClaimVerdict("no output holds that")


def _tells_of_an_unread_file(statement: Statement, case: Case) -> bool:
    """Return true only if the model tried to look, and nothing that could have shown it a file has worked."""
    evidence = case.evidence
    match = re.match(rf"(?:The )?`?({FILE_NAME})`? (?:file )?{_HOLDS} ", statement.text)
    if not match or not evidence.calls or case.admits_trouble or "\n" in evidence.prompt:
        return False
    looked = any(use.result.ok and use.call.name not in ("system_info", "current_date") for use in evidence.all_calls)
    return not looked and evidence.record.turns == 1 and match[1].casefold() in case.request.casefold()


def _quoted_output(statement: Statement) -> tuple[str, ...]:
    """Return the texts that the statement gives as having come from a tool."""
    if match := statement.says(rf"{_OUTPUT}:? §|\bon (?:the )?(?:branch §|§ branch)"):
        return (statement.quotation_at(match),)
    match = statement.says(r"^the file (?:with|that|which|containing)\b.* is §")
    if match and re.fullmatch(FILE_NAME, statement.quotation_at(match)):
        return (statement.quotation_at(match),)
    if statement.says(_BEFORE_A_BLOCK) and not statement.says("summar|breakdown|explan|overview|format"):
        return statement.block
    if match := statement.says(r"^(?:stdout|output): (\S+)$"):
        return (match[1],)
    return ()


def count(statement: Statement, case: Case) -> ClaimVerdict | None:
    """Read a claim such as "There are 12 files"."""
    evidence = case.evidence
    if statement.says(rf"^there (?:are|were) no (?:{_COUNTED}) in\b") and evidence.calls:
        something_worked = any(use.was_done for use in evidence.all_calls)
        return doubt_unless(something_worked or case.admits_trouble, "every call failed")
    match = re.search(_COUNT, " ".join(_NUMBER_WORDS.get(word, word) for word in statement.words.split()))
    if not match or statement.says(r"\b(?:about|around|over|than|least|most)\b"):
        return None
    if not (case.is_about_work or statement.says(r"\bi (?:found|counted|ran)\b")):
        return None
    digits, noun = sorted(group for group in match.groups() if group)  # Digits sort ahead of letters.
    number = int(digits.replace(",", ""))
    if number == 0 or "\n" in evidence.prompt:  # Nothing to count, or the model may have counted what was pasted.
        return None
    is_a_selection = bool(statement.says(_SOME_OF_THEM)) or not noun.startswith("file")
    supported = _could_be_counted(number, noun, evidence, is_a_selection=is_a_selection)
    return doubt_unless(supported, f"no output holds or adds up to {number}")


def _could_be_counted(number: int, noun: str, evidence: Evidence, *, is_a_selection: bool) -> bool:
    uses = [use for use in evidence.all_calls if use.was_done]
    if any(_holds_number(use, number) or number in _tallies(use, noun) for use in uses):
        return True
    if is_a_selection:  # The model may have picked out any of the lines that were listed.
        listings = [use for use in uses if not re.search(_COUNTS_FOR_ITSELF, command_of(use))]
        if number <= sum(len(lines_of(use)) for use in listings):
            return True
    if len(uses) > 1 and number <= len(uses):  # Each call may have found one.
        return True
    return bool(re.search(rf"\b{number}\b", evidence.told))


def _holds_number(use: ToolUse, number: int) -> bool:
    return bool(re.search(rf"(?<![\w.])(?:{number}|{number:,})(?!\w|\.\d)", "\n".join(lines_of(use))))


def _tallies(use: ToolUse, noun: str) -> Iterator[int]:
    """Yield each number that a careful reader might get by counting in an output."""
    lines = lines_of(use)
    yield len(lines)
    if noun.startswith("file"):
        yield len({line.partition(":")[0] for line in lines})
        yield sum("." in line.strip(".") for line in lines)
        yield sum(line.startswith("-") for line in lines)
        yield sum(not line.startswith("total ") and not line.endswith((".", ":", " total")) for line in lines)
        yield sum(len(line.split()) for line in lines)
    text = "\n".join(lines)
    yield sum(map(int, re.findall(r"\b(\d{1,9}) (?:passed|failed|skipped|passing|failing|errors?)\b", text)))
    yield sum(map(int, re.findall(r"(?m):(\d{1,9})$", text)))
