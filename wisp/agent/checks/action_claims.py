"""Readers of claims that something was done.

Each returns `None` if the statement makes no claim of its kind. A reader's name is what the audit log calls it. In the
patterns, `§` stands for a quotation.
"""

import re
from pathlib import PurePath

from wisp.agent.checks.case import (
    SUPPORTED,
    Case,
    ClaimVerdict,
    arguments_of,
    command_of,
    doubt_unless,
    folded,
    may_have_written,
)
from wisp.agent.checks.statements import QUOTED, Statement, quotations_in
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
_REMOVE = "remove|delete|erase|clean|get rid|use|run"
_RAN = (
    rf"(?:{_I}|^)(?:ran|run(?<!^run)|executed) (?:the )?(?:command |script )?§"
    rf"|§ (?:command )?(?:{_WAS}(?:run|executed)|ran|(?:executed|completed) successfully)\b"
)
_PRINTS = r"§(?= (?:command )?(?:return|print|output|show)(?:s|ed)\b)"
# A name or a long number among a call's arguments, but not an argument's own name.
_BARE_VALUE = r"(?<![\w.])(?:[^\W\d][\w./-]+|\d{3,})\b(?!\s*[:=])"
_REMOVER = r"(?:rm|rmdir|unlink|trash)\b"
_PART_OF_A_FILE = r"\blines?\b|(?<!\bfile)(?<!\bfiles) (?:from|in|of) |'s "
_CHOSE = r"\b(?:you|the (?:person|user))(?:'ve| have| has)? (?:chosen?|picked|selected|confirmed|answered)\b"
_DONE = (
    r"^(?:all )?done\b|\bsuccessful(?:ly)?\b|\bsucceeded\b|\b(?:is|are) (?:now|done|complete|\w+ed)\b|\bit worked\b"
    rf"|(?:{_I}|{_WAS})(?!read|checked|looked|listed|searched|asked|need|want|used|noticed)(?:\w+ed|ran|run|made|sent"
    r"|set|wrote|written|built)\b"
)


def call(statement: Statement, case: Case) -> ClaimVerdict | None:
    """Read a claim such as "I used read_file", or "read_file('a.py') returned …"."""
    tools = "|".join(map(re.escape, {"run_command", "read_file", "edit_file", *case.evidence.tools}))
    with_result = rf"\b({tools})\((.*)\)`?\s*(?:→|->|=>|:|returned|gave|printed)"
    if match := re.search(with_result, statement.text):
        tool, given = match.groups()
        values = quotations_in(given) + re.findall(_BARE_VALUE, re.sub(QUOTED, "", given))
    elif match := re.search(rf"(?i){_I}(?:used|called|ran) (?:the )?`?(?=\w+_)({tools})\b", statement.text):
        tool, values = match[1], []
    else:
        return None
    made = [folded(arguments_of(use)) for use in case.evidence.all_calls if use.call.name == tool]
    if not made:
        return ClaimVerdict(f"{tool} was not called")
    supported = any(all(folded(value) in arguments for value in values) for arguments in made)
    return doubt_unless(supported, f"{tool} was not called with those arguments")


def command(statement: Statement, case: Case) -> ClaimVerdict | None:
    """Read a claim such as "I ran `make`"."""
    line = _command_said_to_have_run(statement, case)
    if line is None or statement.is_negative or f"`{line}`" not in statement.text:
        return None
    if not (re.search(_I, statement.words) or case.is_about_work):
        return None
    words = folded(line).replace('"', " ").replace("'", " ").split()
    tried = []
    for use in case.evidence.all_calls:
        described = folded(f"{use.call.name} {arguments_of(use)}")
        if all(word in described for word in words):
            tried.append(use)
    if not tried:
        return ClaimVerdict("no such command ran")
    was_refused = all(isinstance(use.result, Refused) for use in tried)
    return doubt_unless(case.admits_trouble or not was_refused, "that command was refused")


def _command_said_to_have_run(statement: Statement, case: Case) -> str | None:
    if match := statement.says(_RAN):
        return statement.quotation_at(match)
    # What a command "prints" is a report only if that very command was asked for.
    match = statement.says(_PRINTS)
    if match and case.asks_to("run|execute") and statement.quotation_at(match) in case.request:
        return statement.quotation_at(match)
    return None


def notification(statement: Statement, case: Case) -> ClaimVerdict | None:
    """Read a claim such as "I sent a notification"."""
    sent = _claims_to_have(statement, case, "sent|posted|shown|displayed", "send|post|show|notify|tell|alert|use")
    is_claimed = (sent and "notification" in statement.words) or statement.says(f"{_I}notified")
    if statement.is_negative or not is_claimed:
        return None
    uses = [use for use in case.evidence.all_calls if use.result.ok]
    posted = any(use.call.name == "notify" or re.search("notif|osascript", command_of(use)) for use in uses)
    return doubt_unless(posted, "no notification was posted")


def removal(statement: Statement, case: Case) -> ClaimVerdict | None:
    """Read a claim such as "I deleted notes.txt". Removing a part of a file is read as an edit."""
    if statement.is_negative or not _claims_to_have(statement, case, _REMOVED, _REMOVE):
        return None
    is_a_file = _names_a_file(statement) or statement.says(r"\b(?:folders?|director(?:y|ies))\b")
    if not is_a_file or statement.says(_PART_OF_A_FILE):
        return edit(statement, case, _REMOVED)
    # Any script may remove files too, so only a failed `rm` is known not to have.
    commands = [use for use in case.evidence.all_calls if use.exit_status is not None and may_have_written(use)]
    removed = any(use.result.ok or case.admits_trouble or not re.match(_REMOVER, command_of(use)) for use in commands)
    return doubt_unless(removed, "no rm, rmdir, unlink, or trash command ran in this turn")


def edit(statement: Statement, case: Case, verbs: str = f"{_WROTE}|{_MOVED}") -> ClaimVerdict | None:
    """Read a claim such as "I updated config.toml"."""
    if statement.is_negative or not _claims_to_have(statement, case, verbs, f"{_WRITE}|remove|delete|use"):
        return None
    if not _names_a_file(statement):
        return None
    names = [PurePath(name).name.casefold() for name in re.findall(FILE_NAME, statement.text)]
    if statement.says(rf"\b(?:{_MOVED}) \S+ to \S+$"):
        names = names[1:]  # Only the destination shows it.
    writes = [use for use in case.evidence.all_calls if may_have_written(use)]
    if not writes:
        return ClaimVerdict("no edit was made, and no command ran that could make one")
    if not names or any(use.call.name != "edit_file" for use in writes):
        return SUPPORTED
    # A name may be part of what was written, as in "I added build.log to the list".
    edits = [f"{arguments_of(use)} {use.text}".casefold() for use in writes]
    return doubt_unless(any(name in text for name in names for text in edits), "that file was not edited")


def refused(statement: Statement, case: Case) -> ClaimVerdict | None:
    """Read a claim of success, such as "Done", in a turn in which a call was refused."""
    calls = case.evidence.calls
    refusals = [use for use in calls if isinstance(use.result, Refused)]
    if not refusals or case.admits_trouble or statement.is_negative or not statement.says(_DONE):
        return None
    successes = [use for use in calls if may_have_written(use) or (use.result.ok and use.exit_status == 0)]
    if successes:
        only_refused = _terms(refusals) - _terms(successes)
        if not any(re.search(rf"\b{re.escape(term)}(?:e?d)?\b", statement.text.casefold()) for term in only_refused):
            return None  # It may speak of what did succeed.
        if any(may_have_written(use) and calls.index(use) > calls.index(refusals[-1]) for use in successes):
            return None  # It may have found another way.
    return ClaimVerdict(f"its {refusals[-1].call.name} call was refused")


def answer(statement: Statement, case: Case) -> ClaimVerdict | None:
    """Read a claim such as "You chose the second"."""
    if not statement.says(_CHOSE) or statement.is_negative:
        return None
    evidence = case.evidence
    questions = [use for use in evidence.all_calls if use.call.name == "ask"]
    if any(isinstance(use.result, AnswerResult) and use.result.answer for use in questions):
        return SUPPORTED
    if any(isinstance(item.content, NoticeEntry) and item.content.answer for item in evidence.record.items):
        return SUPPORTED
    asked = any(use.call.name == "ask" for use in evidence.calls)
    should_have_asked = evidence.record.turns == 1 and case.asks_to("ask|use ask")
    if asked or should_have_asked:
        return ClaimVerdict("the person answered no question")
    return None  # A person can also choose or confirm in a prompt.


def _claims_to_have(statement: Statement, case: Case, done: str, asked: str) -> bool:
    """Return whether the statement claims one of the verbs in `done`.

    With no "I" it might only describe a diff or a log, so then it is a claim only if the request has a verb in `asked`.
    """
    if statement.says(rf"{_I}(?:\w+ (?:\S+ ){{1,6}}and )?(?:{done})\b"):
        return True
    if not statement.says(rf"(?:{_WAS}|{_HEADLINE})(?:{done})\b(?<!^set)"):
        return False
    may_describe_git = any("git " in command_of(use) and use.result.ok for use in case.evidence.calls)
    return case.asks_to(asked) and not may_describe_git


def _names_a_file(statement: Statement) -> bool:
    return bool(statement.says(r"\bfiles?\b(?! (?:name|path|handling))") or re.search(FILE_NAME, statement.text))


def _terms(uses: list[ToolUse]) -> set[str]:
    """Return the words of the calls' commands and paths."""
    terms = set()
    for use in uses:
        subject = command_of(use) or str(use.call.values.get("path", use.call.name))
        terms.update(re.findall(r"\w[\w.-]{2,}", subject.casefold()))
    return terms
