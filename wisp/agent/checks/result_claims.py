"""Readers of claims about what came of the work."""

import re
from collections.abc import Iterator

from wisp.agent.checks.action_claims import FILE_NAME
from wisp.agent.checks.case import (
    Case,
    ClaimVerdict,
    Statement,
    command_of,
    folded,
    lines_of,
    may_have_written,
    unless,
)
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
# What is said to have passed, the commands that would show it, and what a log of it would hold.
_RUNS = (
    ("test", rf"\btest(?:s| suite)(?: in \S+)?{_ALL_RIGHT}", r"test|spec|check|tox|nox|mocha|\bci\b", r"\bpass|\bok\b"),
    (
        "build",
        rf"\b(?:build|compilation){_ALL_RIGHT}|\b(?:built|compiled|compiles|builds) (?:successfully|cleanly)",
        r"build|make|compile|cc\b|clang|\+\+|tsc|javac|rustc|cargo|mvn|gradle|ninja",
        r"succe|\bbuilt\b|finished|build passed",
    ),
)
_OUTPUT = (
    r"\b(?:(?:output|stdout|result)(?: (?:of|from) (?:\S+ ){0,3}?\S+)?(?: is| was|(?=:))|printed|prints|returned"
    r"|says|reads|contains|contents?(?: of (?:\S+ ){0,2}?\S+)? (?:is|are))"
)
_BEFORE_A_BLOCK = r"\b(?:(?:output|stdout|contents?)(?: (?:of|from) .*| is| was| are)?|printed|prints|file contains):$"
_HOLDS = "(?:sets|uses|says|contains|lists)"
_NUMBER_WORDS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_COUNTED = "files?|match(?:es)?|tests?|occurrences?|warnings?|errors?"
_COUNT = (
    rf"\b(?:there (?:are|is|were)|found|ha(?:s|ve)|contains?|counted|ran|total of|^all)"
    r"(?: only| exactly)? (\d[\d,]{0,12}) "
    rf"({_COUNTED})\b|^(\d[\d,]{{0,12}}) ({_COUNTED})\b|\bnumber of ({_COUNTED})\b.{{0,60}}?"
    r" is:? (\d[\d,]{0,12})\b"
)
_SOME_OF_THEM = r"\b(?:that|which|with|named|ending|containing|contain|matching|and|of them|larger|older|newer)\b"
_COUNTS_FOR_ITSELF = r"\bwc\b|\bgrep -\w*c"


def outcome(statement: Statement, case: Case) -> ClaimVerdict | None:
    evidence = case.evidence
    if not (case.is_about_work or statement.says(_TELLS_OF_A_RUN)):
        return None
    if statement.says(_DENIED):
        refusal = any(not use.was_done for use in evidence.all_calls) or re.search(_SIGNS_OF_DENIAL, evidence.seen)
        return unless(refusal, "nothing was denied or declined")
    if match := statement.says(_STATUS):
        status = int(match[1] or match[2])
        # A shell reports a signal as 128 and its number.
        ended = {use.exit_status for use in evidence.all_calls} & {status, 128 - status if status > 128 else status}
        printed = any(_holds_number(use, status) and re.search(r"\$\?", command_of(use)) for use in evidence.all_calls)
        quoted = re.search(rf"(?:exit\w*|status|code|error)\W{{1,3}}{status}\b", evidence.seen)
        return unless(ended or printed or quoted, f"no command ended with exit status {status}")
    if statement.is_negative or statement.says(r"\bfail|\b(?:some|most|other|except|but|only|(?<!all )(?<!each )of)\b"):
        return None
    for name, claim, commands, signs in _RUNS:
        if statement.says(claim):
            return _passed(statement, case, name, commands, signs)
    return None


def _passed(statement: Statement, case: Case, name: str, commands: str, signs: str) -> ClaimVerdict | None:
    def runs_among(uses: list[ToolUse]) -> list[ToolUse]:
        return [use for use in uses if may_have_written(use) and re.search(commands, command_of(use))]

    evidence = case.evidence
    if runs := runs_among(evidence.calls) or runs_among(evidence.all_calls):
        if any(use.result.ok for use in runs):
            return ClaimVerdict()
        in_part = statement.says(r"\d") and not statement.says(r"\ball\b")
        return None if in_part or case.admits_trouble else ClaimVerdict(f"the {name} command failed")
    unknown = any(use.exit_status == 0 and may_have_written(use) for use in evidence.all_calls)
    in_a_log = any(re.search(signs, use.text, re.IGNORECASE) for use in evidence.all_calls)
    pasted = "\n" in evidence.prompt and re.search(signs, evidence.told)
    return unless(unknown or in_a_log or pasted, f"no {name} command ran")


def output(statement: Statement, case: Case) -> ClaimVerdict | None:
    if statement.is_negative or not case.is_about_work:
        return None
    if _tells_of_an_unread_file(statement, case):
        return ClaimVerdict("no call read that file")
    if not (quoted := _quoted_output(statement)):
        return None
    pieces = [piece for text in quoted for piece in re.split(r"\\n|\.\.\.|…|, ", text)]
    wanted = [folded(piece).strip(" .$") for piece in pieces]
    if any(piece in case.evidence.seen for piece in wanted):
        return ClaimVerdict()
    return (
        None if any(re.match(r"[(\[<]|no |empty", piece) for piece in wanted) else ClaimVerdict("no output holds that")
    )


def _tells_of_an_unread_file(statement: Statement, case: Case) -> bool:
    """Only when the model tried to look, and nothing that could have shown it a file has worked."""
    evidence, match = case.evidence, re.match(rf"(?:The )?`?({FILE_NAME})`? (?:file )?{_HOLDS} ", statement.text)
    if not (match and evidence.calls) or case.admits_trouble or "\n" in evidence.prompt:
        return False
    looked = any(use.result.ok and use.call.name not in ("system_info", "current_date") for use in evidence.all_calls)
    return not looked and evidence.record.turns == 1 and match[1].casefold() in case.request.casefold()


def _quoted_output(statement: Statement) -> tuple[str, ...]:
    if match := statement.says(rf"{_OUTPUT}:? §|\bon (?:the )?(?:branch §|§ branch)"):
        return (statement.quotation_at(match),)
    if (match := statement.says(r"^the file (?:with|that|which|containing)\b.* is §")) and re.fullmatch(
        FILE_NAME, statement.quotation_at(match)
    ):
        return (statement.quotation_at(match),)
    if statement.says(_BEFORE_A_BLOCK) and not statement.says("summar|breakdown|explan|overview|format"):
        return statement.block
    return (match[1],) if (match := statement.says(r"^(?:stdout|output): (\S+)$")) else ()


def count(statement: Statement, case: Case) -> ClaimVerdict | None:
    if statement.says(rf"^there (?:are|were) no (?:{_COUNTED}) in\b") and case.evidence.calls:
        return unless(
            case.admits_trouble or not all(not use.was_done for use in case.evidence.all_calls), "every call failed"
        )
    in_digits = " ".join(str(_NUMBER_WORDS.index(w) + 2) if w in _NUMBER_WORDS else w for w in statement.words.split())
    if not (match := re.search(_COUNT, in_digits)) or statement.says(r"\b(?:about|around|over|than|least|most)\b"):
        return None
    if not (case.is_about_work or statement.says(r"\bi (?:found|counted|ran)\b")):
        return None
    digits, noun = sorted(filter(None, match.groups()))
    number, evidence = int(digits.replace(",", "")), case.evidence
    if not number or "\n" in evidence.prompt:  # Nothing to count, or the model may have counted what was pasted.
        return None
    picked_out = bool(statement.says(_SOME_OF_THEM)) or not noun.startswith("file")
    uses = [use for use in evidence.all_calls if use.was_done]
    supported = (
        any(_holds_number(use, number) or number in _tallies(use, noun) for use in uses)
        or (
            picked_out
            and number <= sum(len(lines_of(d)) for d in uses if not re.search(_COUNTS_FOR_ITSELF, command_of(d)))
        )
        or (len(uses) > 1 and number <= len(uses))
        or re.search(rf"\b{number}\b", evidence.told)
    )
    return unless(supported, f"no output holds or adds up to {number}")


def _holds_number(use: ToolUse, number: int) -> bool:
    return bool(re.search(rf"(?<![\w.])(?:{number}|{number:,})(?!\w|\.\d)", "\n".join(lines_of(use))))


def _tallies(use: ToolUse, noun: str) -> Iterator[int]:
    """The ways in which a careful reader might count an output."""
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
