"""Judges from what a command printed whether the sandbox is why it failed."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from attrs import frozen

from wisp.base.filesystem import real_path
from wisp.base.text import one_line, shorten, without_colour
from wisp.shell import access
from wisp.shell.access import Need
from wisp.shell.confinement import SETTINGS, Confinement
from wisp.shell.process import Ending
from wisp.shell.sandboxes.sandbox import Sandbox
from wisp.shell.sandboxes.sockets import powerful_sockets

_PATHS_KEPT = 8
_PATHS_SHOWN = 3
_TAIL_CHARACTERS = 32_768
_LINE_CHARACTERS = 1000
_LINES_BACK = 3
_CANNOT_EXECUTE = 126

_DENIAL = re.compile(
    r"read-only file system|permission denied(?! \(publickey)|operation not permitted|device or resource busy"
    r"|not writable",
    re.IGNORECASE,
)
_NOT_READ = re.compile(r"no such file|ENOENT|not found|permission denied|EACCES|operation not permitted", re.IGNORECASE)
_QUOTED = re.compile(r"""(?<!\w)['"‘`]([^'"‘’`]+)['"’`]""")
_ABSOLUTE = re.compile(r"(?<=\s)/[^\s:,;()]+")
_BEFORE_COLON = re.compile(r"\s([^\s:]+): $")
_OFFLINE = re.compile(
    r"network is unreachable|(?:could not|couldn't|unable to) resolve|name resolution|name or service not known"
    r"|nodename nor servname|(?:couldn't|failed to) connect|connection refused|dns error|EAI_AGAIN|ENOTFOUND"
    r"|ECONNREFUSED|ENETUNREACH|EHOSTUNREACH|no route to host|UnknownHost|unknown host|dial (?:tcp|udp)|network request"
    r"|failed to (?:download|fetch|resolve)|getaddrinfo|new connection|no matching distribution|broken pipe.*:53\b",
    re.IGNORECASE,
)
_THIS_MACHINE = re.compile(r"localhost|127\.\d+\.\d+\.\d+(?!\d*:53\b)|::1\b|0\.0\.0\.0")
_NO_CREDENTIALS = re.compile(
    r"\(publickey|host key verification failed|could not read username|authentication (?:failed|required)|ENEEDAUTH"
    r"|(?:unable to locate|could not (?:find|load)(?: \w+)?|no(?: valid)?) credentials|NoCredentials|not logged in"
    r"|auth login|401 unauthorized|\bE401\b|no secret key|failed to sign|no password supplied|couldn't load public key",
    re.IGNORECASE,
)
_NESTED_SEATBELT = "sandbox_apply: Operation not permitted"
_SETUID = re.compile(r"^\S*sh: (?:line \d+: )?(/(?:usr/)?s?bin/\w+): Operation not permitted", re.MULTILINE)
_SERVER = re.compile(
    r"docker (?:daemon|api)|connect to (?:\w+ )*bus|open display|authentication agent|\(publickey", re.I
)
_PROCESS_TOOL = re.compile(  # `kill $!` and `kill %1` are about the command's own.
    r"(?:^|[;&|(\n]) {0,8}(?:ps|top|pgrep|pidof|pstree|lsof|fuser|pkill|killall|kill(?![^;&|]{0,20}[$%]))(?!\S)"
)


@frozen
class Diagnosis:
    """The sandbox's part in a failure: it surely refused something, it surely did not, or it may have."""

    verdict: Literal["refused", "not-the-sandbox", "guess"]
    explanation: str
    paths: tuple[str, ...] = ()
    need: Need | None = None  # What the command could ask for.


@frozen
class _Denial:
    """A message that a write was denied. `may_be_the_sandbox` says whether it is worded as this sandbox's are."""

    paths: list[Path]
    may_be_the_sandbox: bool


def is_worth_diagnosing(line: str, ending: Ending) -> bool:
    return bool(ending.exit_status or ending.stderr.text or _PROCESS_TOOL.search(line))


def diagnose(
    line: str, ending: Ending, directory: Path, confinement: Confinement, sandbox: Sandbox
) -> Diagnosis | None:
    """Explain the sandbox's part in how a command ended, or return None if nothing points at it. This blocks."""
    failed = ending.exit_status != 0
    # A line that ends well may still hold a refused write, but then its standard output is only data.
    streams = (ending.stdout, ending.stderr) if failed else (ending.stderr,)
    text = without_colour("\n".join(stream.text[-_TAIL_CHARACTERS:] for stream in streams))
    if diagnosis := _withheld(text, failed, confinement) or _peculiar_to_seatbelt(text, ending):
        return diagnosis
    if failed and (_SERVER.search(text) or any(str(path) in text for path in powerful_sockets(confinement))):
        return _guess("it hides sockets such as Docker's, tmux's, the session bus and the SSH agent")

    sandbox_wordings = []
    if ending.exit_status != _CANNOT_EXECUTE:
        sandbox_wordings = [*map(str.lower, sandbox.denials), "not writable"]
    denials = []
    for wording, names in _denials(text):
        denials.append(_Denial([real_path(name, directory) for name in names], wording in sandbox_wordings))
    if diagnosis := _refused_writes(denials, confinement):
        return diagnosis
    if sandbox.hides_processes and _PROCESS_TOOL.search(line):
        return _guess("a command sees only its own processes; system_info reports the other processes")
    if not failed:
        return None

    unexplained = any(denial.may_be_the_sandbox and not denial.paths for denial in denials)
    if not confinement.settings.allow_network and (unexplained or _OFFLINE.search(text)):
        return _guess(f"the network is off, because {SETTINGS}.allowNetwork is false")
    if unexplained:
        return _guess(f"it allows writes only in the project, temporary folders and {SETTINGS}.writablePaths")
    paths = tuple(str(path) for path in _paths_of(denials))
    if paths:
        return Diagnosis("not-the-sandbox", f"not the sandbox: {_shown(paths)} would be refused without it too", paths)
    return None


def _refused_writes(denials: list[_Denial], confinement: Confinement) -> Diagnosis | None:
    """Name the denied paths that the sandbox really does keep read-only, if there are any."""
    reasons = {}
    for path in _paths_of(denial for denial in denials if denial.may_be_the_sandbox):
        if reason := _why_refused(path, confinement):
            reasons[str(path)] = reason
    if not reasons:
        return None
    paths = tuple(reasons)
    subject = "it" if len(paths) == 1 else "the first"
    return Diagnosis("refused", f"refused writing to {_shown(paths)}: {subject} {reasons[paths[0]]}", paths)


def _withheld(text: str, failed: bool, confinement: Confinement) -> Diagnosis | None:
    """Look for signs that the command missed the network or a store of credentials, which an approval would give."""
    lines = [line[:_LINE_CHARACTERS] for line in text.splitlines()]
    if confinement.network == "local" and any(map(_failed_to_reach_another_machine, lines)):
        return _guess("a command that runs unasked gets no network beyond this machine", "network")
    stores = access.hidden(confinement)
    misses = "\n".join(each for each in lines if _NOT_READ.search(each))
    named = [store for store in stores if re.search(rf"{re.escape(str(store))}(?![\w.-])", misses)]
    if named:
        return _guess(f"it hides {access.listed(named)}, and never lets a command write there", "credentials")
    if failed and set(stores) - {confinement.home.root} and _NO_CREDENTIALS.search(text):
        return _guess("it hides the usual stores of credentials", "credentials")
    return None


def _failed_to_reach_another_machine(line: str) -> bool:
    return bool(_OFFLINE.search(line)) and not _THIS_MACHINE.search(line)


def _peculiar_to_seatbelt(text: str, ending: Ending) -> Diagnosis | None:
    if _NESTED_SEATBELT in text:
        return Diagnosis("refused", "refused to start another inside it; swift build takes --disable-sandbox")
    if ending.exit_status == _CANNOT_EXECUTE and (program := _SETUID.search(text)):
        return Diagnosis("refused", f"refused starting {program[1]}, as it does any setuid program but ps")
    return None


def _guess(why: str, need: Need | None = None) -> Diagnosis:
    return Diagnosis("guess", f"the sandbox may have refused this: {why}", need=need)


def _denials(text: str) -> Iterator[tuple[str, list[str]]]:
    """Yield the wording of each denial in `text`, with the paths that it is about."""
    lines = [line[:_LINE_CHARACTERS] for line in text.replace("\0", "").splitlines()]
    for number, line in enumerate(lines):
        if denial := _DENIAL.search(line):
            names = _paths_in(line) or _BEFORE_COLON.findall(line[: denial.start()]) or _paths_near(lines, number)
            yield denial[0].lower(), names


def _paths_near(lines: list[str], number: int) -> list[str]:
    """Find the paths for a denial that names none: in a list below it, or else in one of the lines above."""
    if lines[number].endswith(":"):
        below = [line for line in lines[number + 1 : number + 1 + _PATHS_KEPT] if line.startswith("/")]
        if below:
            return below
    for line in reversed(lines[max(0, number - _LINES_BACK) : number]):
        above = [name for name in _paths_in(line) if name.startswith("/")]
        if above:
            return above
    return []


def _paths_in(line: str) -> list[str]:
    if line.startswith("/") and " is not writable" in line:
        return [line.partition(" is not writable")[0]]
    quoted = _QUOTED.findall(line)
    # A path at the very start of a line is the program that is complaining.
    return [name for name in quoted if "/" in name] or _ABSOLUTE.findall(line)[-1:] or quoted


def _why_refused(path: Path, confinement: Confinement) -> str | None:
    """Say why the sandbox refuses to write `path`. None if it does not, or if the user could not write it anyway."""
    nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
    if not os.access(nearest, os.W_OK):
        return None
    if reason := confinement.why_read_only(path):
        return reason
    if nearest in confinement.home.root.parents:
        return "would be a new entry in a folder above wisp's own home; use $TMPDIR or a folder that exists"
    if path.parent in confinement.home.root.parents:
        return "is in a folder above wisp's own home, where nothing can be removed or renamed; move WISP_HOME"
    if path in confinement.pinned(confinement.guarded()):
        return "holds a repository's hooks or config, which are read-only, so it cannot be moved or removed"
    return None


def _paths_of(denials: Iterable[_Denial]) -> list[Path]:
    paths = [path for denial in denials for path in denial.paths]
    return list(dict.fromkeys(paths))[:_PATHS_KEPT]


def _shown(paths: tuple[str, ...]) -> str:
    return ", ".join(shorten(one_line(path), 200) for path in paths[:_PATHS_SHOWN])
