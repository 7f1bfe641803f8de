"""Extract facts from what tools returned, by rules and with no model. This reads the disk, and blocks."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from wisp.base.filesystem import real_path
from wisp.base.text import decode, shorten
from wisp.facts.fact import Claim, Kinds, claim_of, git_root, normalised
from wisp.journal.calls import ToolUse
from wisp.journal.results import CheckResult, CommandResult, FileChange, FilePage, TableResult, TextResult
from wisp.privacy.redaction import mask_secrets

PERSONS_COMMAND = "the person's command"

_CHARACTERS = 200
# After any of these, the line's exit status may be another command's.
_HIDES_STATUS = re.compile(r"[;|\n]|(?<![&>])&(?![&>])")
_BRANCH = re.compile(
    r"^(?:On branch |## (?:No commits yet on )?|Switched to (?:a new )?branch '|Already on '|\* (?=[^(]))"
    r"([^\s'.]+(?:\.[^\s'.]+)*)",
    re.MULTILINE,
)
_NAMES_BRANCH = re.compile(r"git (?:-C \S+ )?(?:status|branch|switch|checkout)\b[^;&|]*")
_PRINTS_BRANCH = re.compile(r"git (?:branch --show-current|rev-parse --abbrev-ref HEAD|symbolic-ref --short HEAD)")

_Finding = tuple[str, str, str]  # The subject, the name and the value.


def extract(use: ToolUse, kinds: Kinds, test_commands: tuple[str, ...], directory: Path) -> Iterator[Claim]:
    """Yield the claims that one call's result supports, with secrets masked."""
    for subject, name, value in _findings(use, test_commands, directory):
        value = shorten(mask_secrets(value), _CHARACTERS)
        yield claim_of(kinds[subject], mask_secrets(name), value, "tool", "extracted")


def surroundings(kinds: Kinds, directory: Path) -> list[Claim]:
    """Return the claims that a chat begins with: its folder, and the branch that is checked out there."""
    found = {"workdir": str(directory), "branch": _checked_out(directory)}
    claims = (claim_of(kinds[subject], "", value, "tool", "extracted") for subject, value in found.items() if value)
    return [evolve(claim, detail="chat") for claim in claims]


def _checked_out(directory: Path) -> str | None:
    with suppress(OSError, ValueError):
        if root := git_root(directory):
            git = root / ".git"
            if git.is_file():  # A linked worktree.
                git = root / decode(git.read_bytes()).removeprefix("gitdir:").strip()
            return decode((git / "HEAD").read_bytes()).partition("ref: refs/heads/")[2].strip()
    return None


def _findings(use: ToolUse, test_commands: tuple[str, ...], directory: Path) -> Iterator[_Finding]:
    """Yield the facts that one call's result shows."""
    match use.call.name, use.result:
        case "run_command", CommandResult() as result:
            folder = use.call.values.get("workingDirectory")
            if folder and isinstance(folder, str):
                yield "workdir", "", str(real_path(folder, directory))
            yield from _of_command(result, test_commands)
        case _, FilePage(path, first, lines, more) if lines:
            ending = "with more after" if more else "to its end"
            yield "file", str(real_path(path, directory)), f"read lines {first}-{first + len(lines) - 1}, {ending}"
        case _, FileChange() as change:
            yield from _of_changes(change.all, directory)
        case _, CheckResult(command, _, exit_status, changes=changes):
            yield from _of_changes(changes, directory)
            yield from _of_command(CommandResult(command, exit_status), test_commands)
        case "system_info", TableResult(rows=sockets):
            for program, _, _, address, state in sockets:
                if state == "LISTEN":
                    yield "service", f"port {address.rpartition(':')[2]}", f"{program} is listening"
        case "system_info", TextResult() as report if use.call.values["topic"] != "ports":
            yield "machine", str(use.call.values["topic"]), report.for_person()


def _of_changes(changes: tuple[FileChange, ...], directory: Path) -> Iterator[_Finding]:
    return (("file", str(real_path(change.path, directory)), change.for_person()) for change in changes)


def _of_command(result: CommandResult, test_commands: tuple[str, ...]) -> Iterator[_Finding]:
    command = normalised("command", result.command)
    if _is_test(command, test_commands) and not _may_hide_status(result.command, command):
        verdict = "passed" if result.ok else "failed"
        yield "tests", command, f"{verdict} (exit status {result.exit_status})"
    if result.ok:
        branches = _branches_in(result.body, command)
        if len(branches) == 1:
            yield "branch", "", branches[0]


def _is_test(command: str, test_commands: tuple[str, ...]) -> bool:
    words = f"{command.removeprefix('./')} "
    return any(words.startswith(f"{start.removeprefix('./')} ") for start in test_commands)


def _may_hide_status(line: str, command: str) -> bool:
    """Say whether the exit status of `line` may be another program's than that of its main `command`."""
    if "|" in line and "pipefail" not in line:
        return True
    return "\n" in line.strip() or bool(_HIDES_STATUS.search(command))


def _branches_in(output: str, command: str) -> list[str]:
    if _PRINTS_BRANCH.fullmatch(command):
        return [word for word in output.split() if word != "HEAD"]
    if _NAMES_BRANCH.fullmatch(command):
        return list(set(_BRANCH.findall(output)) - {"HEAD"})
    return []
