"""Tells how severe a line of a log is: from the level that it states, from its words, or from a status in it."""

import re
from collections.abc import Iterator
from itertools import compress
from typing import Literal

from wisp.condense.logs.shapes import Shapes

Severity = Literal["fault", "error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("fault", "error", "warning", "info")

_LEVEL_NAMES: dict[Severity, str] = {
    "fault": "fault fatal panic dpanic critical crit emerg emergency alert ftl f",
    "error": "error err erro eror severe failure fail e",
    "warning": "warning warn wrn w",
    "info": "info information inf notice note log default activity debug dbg debu trace trac verbose vrb fine finer"
    " finest i d v df db a",
}
LEVELS = {name: severity for severity, names in _LEVEL_NAMES.items() for name in names.split()}

_TELLING_WORDS: dict[Severity, str] = {
    "fault": "fatal panic panicked segfault segmentation sigsegv sigabrt crash crashed critical emergency oom",
    "error": "error errors err fail fails failed failing failure failures exception traceback denied refused abort"
    " aborted aborting cannot can't couldn't unable unreachable killed corrupt corrupted forbidden unauthorized"
    " timeout timed deadlock rejected",
    "warning": "warn warning warnings deprecated retry retrying invalid alert unexpected abnormally unavailable",
}
_TELLING = {word: severity for severity, words in _TELLING_WORDS.items() for word in words.split()}
# A word of prose: not part of a path, a file's name, an option or an identifier.
_PROSE_WORD = re.compile(r"[a-z](?<![\w/.-].)[a-z']++(?![\w/-]|\.\w)")
# It starts with a plain letter, which is far quicker to search for.
_FAILURE_NAME = re.compile(
    r"E(?:(?<=[a-z]E)(?:rror|xception)\b(?![./(])|(?<!\wE)(?:CONN[A-Z]+|NOSPC|NOMEM|ACCES|TIMEDOUT|PIPE)\b)"
)
_NO_FAILURE = re.compile(
    r"\b(?:0|no|zero|without) (?:tests? )?(?:error|fail|warning)\w*"
    r"""|\b(?:err|fail|warning|exception)\w*"?[:=] ?\W?(?:0|none|null|nil|false)\b(?!\.)"""
    r"""|\b(?:timeout|retry)"?[:=] ?\W?\d"""
)
# Whatever may name a failure, also inside a longer name. Lines that differ in one of these are never merged.
_ALARMING = re.compile(
    r"err(?:or|no|\b)|fail|exception|fatal|panic|fault\b(?<!default)|crash|crit|warn|deni|refus|reject|abort|kill|timed"
    r"|timeout|corrupt|invalid|illegal|unable|cannot|un(?:reach|avail|auth|health)|forbid|lost|\bnot?\b|n't|\bdown\b|deadl"
    r"|\b(?:true|false)\b|\be(?:conn|nospc|nomem|acces|pipe)|\bsig(?:segv|abrt|bus)"
)

# Numbers that change what a line means, by a cue without which they cannot occur. `mark` tells them apart.
_STATUS = r"(?=(?P<mark>404|[45]))\d{3}\b(?![.:/-]\d)"
_FAILING = {
    "HTTP": re.compile(rf'HTTP(?:/[\d.]{{1,3}})?\\?"? {_STATUS}'),
    "tatus": re.compile(rf"tatus(?:[_ ]?[cC]ode)?\W{{1,3}}{_STATUS}"),
    "xit": re.compile(r"xit(?:ed)?[_ ]?(?:with )?(?:[cC]ode|[sS]tatus)\W{1,3}(?=[1-9])(?P<mark>)"),
    **{
        f"{method} /": re.compile(rf"{method} /\S{{0,500}}+ (?:\W{{1,2}} )?{_STATUS}")
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE")
    },
}
_NONE_FAILING = {
    **{f"  {word}": re.compile(rf" 0 (?P<mark>{word})") for word in ("error", "fail", "warning")},
    **{f"{word}=": re.compile(rf"(?P<mark>{word})=\W?0\b") for word in ("errors", "failed", "failures")},
}


def worst(*severities: Severity) -> Severity:
    return min(severities, key=SEVERITIES.index)


def severity_of_words(line: str) -> Severity:
    """Judge the severity of a line that states no level."""
    lower = line.lower()
    if telling := _TELLING.keys() & _PROSE_WORD.findall(lower):
        telling &= set(_PROSE_WORD.findall(_NO_FAILURE.sub("", lower)))
    found: list[Severity] = ["info", *map(_TELLING.__getitem__, telling)]
    if _FAILURE_NAME.search(line) or "out of memory" in lower:
        found.append("error")
    for cue, pattern in _FAILING.items():
        if cue in line and (outcome := pattern.search(line)):
            found.append("warning" if outcome["mark"].startswith("4") else "error")
    return worst(*found)


def failure_words(text: str) -> str:
    """Return the words of `text` that may name a failure, joined into one value that can be compared."""
    return " ".join(_ALARMING.findall(text.lower()))


def status_marks(lines: list[str], shapes: Shapes) -> Iterator[tuple[int, str]]:
    """Yield the index of each line with a failing status or a count of no failures, and a mark for which it has.

    Such a line has the same shape as one with the opposite meaning, so only the mark keeps them apart.
    """
    for cue, pattern in (_FAILING | _NONE_FAILING).items():
        indexes = shapes.holding(cue)
        for index in compress(indexes, map(pattern.search, [lines[index] for index in indexes])):
            yield from ((index, f"{cue}{mark};") for mark in sorted(set(pattern.findall(lines[index]))))


def without_routine_404(mark: str, level: str) -> str:
    """Drop the mark of a 404 that the log itself calls information. Any other 404 is marked like the other 4xx."""
    if "404;" not in mark:
        return mark
    if LEVELS.get(level) == "info":
        return re.sub("[^;]*404;", "", mark)
    return mark.replace("404;", "4;")
