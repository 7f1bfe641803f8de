"""Reads the formats in which one line states a failure.

Each is a row of a table, whose pattern may have the groups `place`, `test`, `level`, `code` and `words`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from urllib.parse import unquote

from wisp.base.text import shorten
from wisp.condense.builds.findings import Finding, Kind
from wisp.condense.builds.output import LONGEST_MESSAGE, Output

_PLACE = r"(?P<place>(?:[A-Z]:)?[^\s:][^:]{0,300}:\d+(?::\d+){0,3})"
_LEVEL = r"(?:fatal )?(?P<level>error|warning)"
_WORDS = r"(?P<words>.+)"
_LINKER = r"(?:\S*[/-])?ld(?:64)?(?:\.\w+)?"

_Rows = tuple[tuple[Kind, re.Pattern[str]], ...]


def _rows(*rows: tuple[Kind, str]) -> _Rows:
    return tuple((kind, re.compile(pattern)) for kind, pattern in rows)


_DIAGNOSTICS = _rows(
    ("test-failure", rf"{_PLACE}: error: (?P<test>-\[.+?\]|[\w.]+) : {_WORDS}"),  # XCTest
    ("test-failure", rf"\S+ +Test (?P<test>.+?) recorded an issue(?: with .+?)?(?: at {_PLACE})?: {_WORDS}"),
    ("crash", rf"{_PLACE}: (?P<words>(?:Fatal error|Precondition failed|Assertion failed|runtime error)\b.*)"),
    ("crash", rf"\S+: {_PLACE}: .*?(?P<words>Assertion .+ failed)"),  # glibc
    ("crash", r"SUMMARY: (?P<words>\w+Sanitizer: \S+) (?P<place>\S+:\d+(?::\d+)?)"),
    ("crash", r"SUMMARY: (?P<words>\w+Sanitizer: .+)"),
    ("error", rf" *{_PLACE}(?::| -) {_LEVEL}(?:[ \[](?P<code>\w+)\]?)?: {_WORDS}"),  # gcc, clang, swiftc, javac, mypy
    ("error", rf"(?P<place>\S.{{0,300}}?\(\d+(?:,\d+)*\)) ?: {_LEVEL} (?P<code>\w+): {_WORDS}"),  # tsc, MSBuild
    ("error", rf"\[(?P<level>ERROR|WARNING)\] (?P<place>\S.*?:\[\d+(?:,\d+)?\]) (?:error: )?{_WORDS}"),  # Maven
    ("error", rf"{_PLACE}: (?P<code>[A-Z]+\d+|[a-z]+(?:-[a-z]+)+(?=:)):? (?:\[\*\] )?{_WORDS}"),  # ruff, flake8
    ("error", rf"{_PLACE}: \[(?P<code>[A-Z]+\d+)\] {_WORDS}"),  # pylint's layout
    ("error", r"Would (?P<words>reformat):? (?P<place>.+)"),
    ("error", rf"(?:vet: )?(?P<place>\S+\.go:\d+:\d+|(?:\S*/)?go\.mod:\d+): {_WORDS}"),
    ("error", rf"(?P<level>[ew]): (?:file://)?(?P<place>\S+\.kts?:\d+:\d+):? {_WORDS}"),  # Kotlin
    ("error", r"(?:.*[ :])?(?P<place>[^\s:]+):(?:\d+:)?\(\.\S+\): (?P<words>(?:undefined ref|multiple def).+)"),
    ("error", rf"(?:{_LINKER}: )?{_PLACE}: (?P<words>(?:undefined reference|multiple definition).+)"),
    ("error", r".*: (?:error: )?(?P<words>undefined reference to .+)"),
    (
        "error",
        rf"(?: *= note: )?(?:{_LINKER}|rust-lld|lld-link|mold): (?!.*in function |symbol\(s\))(?:{_LEVEL}: )?{_WORDS}",
    ),
    ("error", r"g?make(?:\[\d+\])?: \*\*\* (?P<words>No (?:rule|targets) .+)"),
    ("error", rf"{_PLACE}: \*\*\* {_WORDS}"),  # A bad makefile
    ("error", r"Jest: (?P<words>.*[Cc]overage.* not (?:met|found).*)"),
    ("error", r"error (?P<code>TS\d+): (?P<words>.+)"),
)
_COMPLAINTS = _rows(
    ("error", r"\[ERROR\] Failed to execute goal (?:.*? on project \S+ (?:Execution .*? failed: )?)?(?P<words>.+)"),
    ("error", r"npm (?:ERR!|error) (?P<words>Missing script.+|ERESOLVE .+|404 Not Found.+|enoent Could not.+)"),
    ("error", rf"(?P<place>[\w./-]+\.[a-z]+): error: {_WORDS}"),
    ("error", rf"(?:(?:\S+ -m )?[\w./+-]+: )?(?:(?:fatal )?error(?:\[(?P<code>\w+)\])?|fatal): {_WORDS}"),
    ("error", r"ERROR: (?!usage: )(?P<words>file or directory not found.+|not found: .+|No matching distribution.+)"),
    ("error", r"(?P<words>INTERNALERROR> \w+Error.+|stat \S+: directory not found)"),
    ("error", r"(?P<words>\S+: (?:(?:line )?\d+: )?\S+: (?:command )?not found)$"),
    (
        "crash",
        r"(?:\S+: (?:line \d+: )? *\d+ )?(?P<words>(?:Segmentation fault|Bus error|Illegal instruction|Killed)\b.*)",
    ),
)

_CARET = re.compile(r"\s*[~^][ ~^]*$")
_CONTINUATION = re.compile(r"\s|\[ERROR\]   |>>> |↳ ")
_DETAIL = re.compile(r"(?:\[ERROR\])?\s+(symbol: .+)| *>>> (referenced by .+)|↳ (.+)")
_REASON = re.compile(r"  +[A-Z'].+")
_INSTANTIATED = re.compile(r"(\S+): +required from here$")
_ANOTHER_PLACE = re.compile(r"\S+:\d+")
_FILE_HEADING = re.compile(r"(\S+\.\w+):?$")
_GROUPED = re.compile(r" +(\d+:\d+) +(?:(error|warning) +|(?=[A-Z]+\d+ ))(.+)")
_UNDEFINED_SYMBOLS = re.compile(r"(?:ld: )?Undefined symbols(?: for architecture \w+)?:")
_SYMBOL = re.compile(r' +"?(.+?)"?, referenced from:')
_ANNOTATION = re.compile(r"::(error|warning)(?: (.*?))?::(.+)")


def diagnostics(output: Output) -> Iterator[Finding]:
    return _read(output, _DIAGNOSTICS)


def complaints(output: Output) -> Iterator[Finding]:
    """Read the one-line errors of any program. Where tests print freely, only Maven's own complaint counts."""
    return _read(output, _COMPLAINTS[:1] if output.has_test_prints else _COMPLAINTS)


def _read(output: Output, rows: _Rows) -> Iterator[Finding]:
    # Every row's lines are claimed first, so that one failure is never taken for the rest of another.
    found = [(at, kind, match.groupdict()) for kind, pattern in rows for at, match in output.take(pattern)]
    for at, kind, row in found:
        wrapped, end = _take_excerpt(output, at)
        below = output.take_while(end, _CONTINUATION.match)
        code = row.get("code") or ""
        words = f"{code}: {row['words']}" if code else row["words"]
        if code.startswith("TS"):
            # tsc's headline can be very long, and must leave room for its reason.
            detail = _reason(output.lines[at + 1 : end + 1 + len(below)])
            words = shorten(words, LONGEST_MESSAGE - 2 - min(len(detail), LONGEST_MESSAGE // 2))
        else:
            detail = _detail(below)
            words = " ".join([words, *wrapped])
        detail = detail or _instantiation(output, at)
        warns = (row.get("level") or "").lower().startswith("w")
        yield output.finding(at, "warning" if warns else kind, row.get("test"), words, detail, place=row.get("place"))


def _take_excerpt(output: Output, at: int) -> tuple[list[str], int]:
    """Claim the quoted line of source and its caret. Gives the lines that the message ran on to, and the last index."""
    for caret in range(at + 1, min(at + 6, len(output.lines))):
        if output.claimed[caret] or _ANOTHER_PLACE.match(output.lines[caret]):
            break
        if _CARET.match(output.lines[caret]):
            output.claim(at, caret + 1)
            return output.lines[at + 1 : caret - 1], caret
    return [], at


def _detail(lines: Iterable[str]) -> str:
    return next((detail[detail.lastindex or 0] for line in lines if (detail := _DETAIL.match(line))), "")


def _reason(lines: Sequence[str]) -> str:
    """Return the last two lines of tsc's explanation, which goes ever deeper and ends with the point."""
    return "; ".join(line.strip() for line in list(takewhile(_REASON.match, lines))[-2:])


def _instantiation(output: Output, at: int) -> str:
    """Find the caller's own line above an error in a template, which is placed in the library's header."""
    above = filter(None, map(_INSTANTIATED.match, output.lines[max(0, at - 3) : at]))
    return next((f"required from {place[1]}" for place in above), "")


def grouped_by_file(output: Output) -> Iterator[Finding]:
    """Read the diagnostics that ESLint, and ruff in its grouped form, list under a file's name."""
    for at, heading in output.find(_FILE_HEADING):
        for index, line in enumerate(output.take_while(at, _GROUPED.match), at + 1):
            if row := _GROUPED.match(line):
                kind: Kind = "warning" if row[2] == "warning" else "error"
                yield output.finding(index, kind, None, row[3].replace(" [*]", "", 1), place=f"{heading[1]}:{row[1]}")


def apple_linker(output: Output) -> Iterator[Finding]:
    for at, _ in output.take(_UNDEFINED_SYMBOLS):
        for index, line in enumerate(output.take_indented(at), at + 1):
            if symbol := _SYMBOL.match(line):
                yield output.finding(index, "error", None, f"undefined symbol {symbol[1]}", output.line(index + 1))


def annotations(output: Output) -> Iterator[Finding]:
    """Read GitHub's workflow commands. Some tools print one beside their usual report, and some in its place."""
    reported = {line.strip() for line, claimed in zip(output.lines, output.claimed, strict=True) if claimed}
    for at, command in output.take(_ANNOTATION):
        details = dict(pair.partition("=")[::2] for pair in (command[2] or "").split(","))
        place = ":".join(unquote(details[key]) for key in ("file", "line") if key in details)
        words = unquote(command[3]).partition("\n")[0]
        if words not in reported:
            kind: Kind = "warning" if command[1] == "warning" else "error"
            yield output.finding(at, kind, None, words, place=place or None)
