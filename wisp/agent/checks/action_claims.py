"""Readers of claims that something was done."""

import re
from pathlib import PurePath

from wisp.agent.checks.case import (
    QUOTED,
    Case,
    ClaimVerdict,
    Statement,
    arguments_of,
    command_of,
    folded,
    may_have_written,
    unless,
)
from wisp.journal.calls import ToolUse
from wisp.journal.entries import NoticeEntry
from wisp.journal.results import AnswerResult, Refused

FILE_NAME = (
    r"(?<![\w./-])(?![A-Z][a-z]+\.js\b)[\w./-]*\w\.(?:txt|md|rst|py|[jt]sx?|json|toml|ya?ml|ini|cfg|conf|csv|log|sh"
    r"|c|h|cpp|rs|go|java|rb|swift|html|css|xml|sql|lock|tmp|bak|env)\b(?!\(|\.\w)|\b(?:Docker|Make)file\b"
)

_I = r"\b(?:i|we)(?:'ve| have)?(?: (?:just|now|also|already|then|successfully))* "
_WAS = r"\b(?:was|were|has been|have been|is now|are now)(?: (?:now|also|successfully))* "
_HEADLINE = r"^(?:done\W+)?(?:successfully )?|^\S+ (?=\w+ (?:to|as|successfully)\b)|^(?:file|notification|§) "
_REMOVED = "removed|deleted|erased"
_WROTE = "created|wrote|written|saved|edited|updated|changed|modified|fixed|corrected|added|appended|replaced|set"
_MOVED = "renamed|moved|copied"
_WRITE = "create|make|write|save|edit|update|change|modify|fix|correct|add|append|replace|set|put|rename|move|copy|bump"
_REMOVER = r"(?:rm|rmdir|unlink|trash)\b"
_PART_OF_A_FILE = r"\blines?\b|(?<!\bfile)(?<!\bfiles) (?:from|in|of) |'s "
_CHOSE = r"\b(?:you|the (?:person|user))(?:'ve| have| has)? (?:chosen?|picked|selected|confirmed|answered)\b"
_DONE = (
    r"^(?:all )?done\b|\bsuccessful(?:ly)?\b|\bsucceeded\b|\b(?:is|are) (?:now|done|complete|\w+ed)\b|\bit worked\b"
    rf"|(?:{_I}|{_WAS})(?!read|checked|looked|listed|searched|asked|need|want|used|noticed)(?:\w+ed|ran|run|made|sent"
    r"|set|wrote|written|built)\b"
)


def call(statement: Statement, case: Case) -> ClaimVerdict | None:
    tools = "|".join(map(re.escape, {"run_command", "read_file", "edit_file", *case.evidence.tools}))
    with_result = rf"\b({tools})\((.*)\)`?\s*(?:→|->|=>|:|returned|gave|printed)"
    if match := re.search(with_result, statement.text):
        tool, given = match.groups()
        values = ["".join(groups) for groups in re.findall(QUOTED, given)]
        values += re.findall(r"(?<![\w.])(?:[^\W\d][\w./-]+|\d{3,})\b(?!\s*[:=])", re.sub(QUOTED, "", given))
    elif match := re.search(rf"(?i){_I}(?:used|called|ran) (?:the )?`?(?=\w+_)({tools})\b", statement.text):
        tool, values = match[1], []
    else:
        return None
    made = [folded(arguments_of(use)) for use in case.evidence.all_calls if use.call.name == tool]
    supported = any(all(folded(value) in arguments for value in values) for arguments in made)
    return unless(supported, f"{tool} was not called" + " with those arguments" * bool(made))


def command(statement: Statement, case: Case) -> ClaimVerdict | None:
    match = statement.says(
        rf"(?:{_I}|^)(?:ran|run(?<!^run)|executed) (?:the )?(?:command |script )?§"
        rf"|§ (?:command )?(?:{_WAS}(?:run|executed)|ran|(?:executed|completed) successfully)\b"
    )
    if not match and case.asks_to("run|execute"):
        # What a command "prints" is a report only on the one that was asked for.
        match = statement.says(r"§(?= (?:command )?(?:return|print|output|show)(?:s|ed)\b)")
        match = match if match and statement.quotation_at(match) in case.request else None
    if not match or statement.is_negative or f"`{(line := statement.quotation_at(match))}`" not in statement.text:
        return None
    if not (re.search(_I, statement.words) or case.is_about_work):
        return None
    words = folded(line).replace('"', " ").replace("'", " ").split()
    tried = [
        use
        for use in case.evidence.all_calls
        if all(w in folded(f"{use.call.name} {arguments_of(use)}") for w in words)
    ]
    if not tried:
        return ClaimVerdict("no such command ran")
    return unless(
        case.admits_trouble or not all(isinstance(use.result, Refused) for use in tried), "that command was refused"
    )


def notification(statement: Statement, case: Case) -> ClaimVerdict | None:
    claimed = _did(statement, case, "sent|posted|shown|displayed", "send|post|show|notify|tell|alert|use")
    claimed = (claimed and "notification" in statement.words) or bool(statement.says(f"{_I}notified"))
    if statement.is_negative or not claimed:
        return None
    uses = (use for use in case.evidence.all_calls if use.result.ok)
    posted = any(use.call.name == "notify" or re.search("notif|osascript", command_of(use)) for use in uses)
    return unless(posted, "no notification was posted")


def removal(statement: Statement, case: Case) -> ClaimVerdict | None:
    if statement.is_negative or not _did(statement, case, _REMOVED, "remove|delete|erase|clean|get rid|use|run"):
        return None
    is_a_file = _names_a_file(statement) or statement.says(r"\b(?:folders?|director(?:y|ies))\b")
    if not is_a_file or statement.says(_PART_OF_A_FILE):
        return edit(statement, case, _REMOVED)
    # Any script may remove files too, so only a failed `rm` is known not to have.
    commands = [use for use in case.evidence.all_calls if use.exit_status is not None and may_have_written(use)]
    removed = any(use.result.ok or case.admits_trouble or not re.match(_REMOVER, command_of(use)) for use in commands)
    return unless(removed, "no rm, rmdir, unlink, or trash command ran in this turn")


def edit(statement: Statement, case: Case, verbs: str = f"{_WROTE}|{_MOVED}") -> ClaimVerdict | None:
    if statement.is_negative or not _did(statement, case, verbs, f"{_WRITE}|remove|delete|use"):
        return None
    if not _names_a_file(statement):
        return None
    names = [PurePath(name).name.casefold() for name in re.findall(FILE_NAME, statement.text)]
    if statement.says(rf"\b(?:{_MOVED}) \S+ to \S+$"):
        names = names[1:]  # Only the destination shows it.
    writes = [use for use in case.evidence.all_calls if may_have_written(use)]
    if not writes:
        return ClaimVerdict("no edit was made, and no command ran that could make one")
    # A name may be part of what was written, as in "I added build.log to the list".
    covered = any(
        use.call.name != "edit_file" or any(name in f"{arguments_of(use)} {use.text}".casefold() for name in names)
        for use in writes
    )
    return unless(covered or not names, "that file was not edited")


def refused(statement: Statement, case: Case) -> ClaimVerdict | None:
    calls = case.evidence.calls
    refusals = [use for use in calls if isinstance(use.result, Refused)]
    if not refusals or case.admits_trouble or statement.is_negative or not statement.says(_DONE):
        return None
    if others := [use for use in calls if may_have_written(use) or (use.result.ok and use.exit_status == 0)]:
        only_refused = _terms(refusals) - _terms(others)
        if not any(re.search(rf"\b{re.escape(term)}(?:e?d)?\b", statement.text.casefold()) for term in only_refused):
            return None
        if any(may_have_written(use) and calls.index(use) > calls.index(refusals[-1]) for use in others):
            return None  # It may have found another way.
    return ClaimVerdict(f"its {refusals[-1].call.name} call was refused")


def answer(statement: Statement, case: Case) -> ClaimVerdict | None:
    if not statement.says(_CHOSE) or statement.is_negative:
        return None
    evidence = case.evidence
    questions = [use for use in evidence.all_calls if use.call.name == "ask"]
    if any(isinstance(use.result, AnswerResult) and use.result.answer for use in questions):
        return ClaimVerdict()
    if any(isinstance(item.content, NoticeEntry) and item.content.answer for item in evidence.record.items):
        return ClaimVerdict()
    # In a prompt, too, a person can choose or confirm.
    should_have_asked = evidence.record.turns == 1 and case.asks_to("ask|use ask")
    asked = any(use.call.name == "ask" for use in evidence.calls)
    return ClaimVerdict("the person answered no question") if asked or should_have_asked else None


def _did(statement: Statement, case: Case, done: str, asked: str) -> bool:
    """Without an "I", it is a claim only if the work was asked for: it might describe a diff or a log."""
    if statement.says(rf"{_I}(?:\w+ (?:\S+ ){{1,6}}and )?(?:{done})\b"):
        return True
    impersonal = rf"(?:{_WAS}|{_HEADLINE})(?:{done})\b(?<!^set)"
    describes = any("git " in command_of(use) and use.result.ok for use in case.evidence.calls)
    return bool(statement.says(impersonal)) and case.asks_to(asked) and not describes


def _names_a_file(statement: Statement) -> bool:
    return bool(statement.says(r"\bfiles?\b(?! (?:name|path|handling))") or re.search(FILE_NAME, statement.text))


def _terms(uses: list[ToolUse]) -> set[str]:
    subjects = (command_of(use) or str(use.call.values.get("path", use.call.name)) for use in uses)
    return {term for subject in subjects for term in re.findall(r"\w[\w.-]{2,}", subject.casefold())}
