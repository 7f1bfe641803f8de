"""Joins all the rules into a verdict on one simple command."""

import re
from collections.abc import Iterator

from wisp.risk.rules.code_rules import code_findings, fed_code_findings, piped_findings
from wisp.risk.rules.environment_rules import environment_findings, is_secret_name, piped_environment_findings
from wisp.risk.rules.file_rules import file_findings, is_scratch, named_paths
from wisp.risk.rules.forms import table
from wisp.risk.rules.inline import files_if_it_only_reads
from wisp.risk.rules.places import Place, Surroundings
from wisp.risk.syntax.carriers import is_installed, scripts_in, source_of
from wisp.risk.syntax.command import SimpleCommand, Word, programs
from wisp.risk.verdict import Level, RiskFinding, Verdict, dangerous, moderate

UNKNOWN = "is not a command that wisp knows to be harmless"
_IS_ENTRY_POINT = "is a build or test entry point"
_CARRIES_ANOTHER = "runs a command that is judged on its own"
# The rows of `ordinary.toml` that are a project's checks, or that only lead up to one, as `uv run` does.
_CHECKS = ("builds or tests the project", "checks the project's code", _IS_ENTRY_POINT)
_LEAD_INS = (_CARRIES_ANOTHER, "only affects this shell", "only sets variables")

_LONGEST_MATCHED_PATH = 400
_LONGEST_VARIABLE_NAME = 200
# A program that a package manager, a virtual environment or the project's own wrapper installed.
_PROJECT_TOOL = re.compile(
    r"(.*/)?([\w.-]*v?env[\d.]*/bin|node_modules/\.bin|vendor/bin|\.cargo/bin|go/bin|envs/[\w.-]+/bin|\w*conda\d?/bin)/[^/]+"
    r"|(~|\$HOME|/home/[^/]+|/Users/[^/]+|/root)/\.(nvm|pyenv|rbenv|asdf|sdkman|bun|volta|local|dotnet)/([\w.@-]+/)*bin/[^/]+"
    r"|/(usr|opt)/(?!.*\.\.)[\w.@/-]+/bin/[^/]+|(\./)?(gradlew|mvnw|manage\.py|bin/(rails|rake|rspec|rubocop|bundle))"
)
_NAMED_FOR_NO_CHANGE = (
    r"(?!/|~|\$|.*\.\./)(.*/)?(?=[^/]*$)"
    r"(?![^/]*(deploy|publish|upload|push|install|migrat|reset|clean|delete|remove|wipe|seed|fix|(?<!re)prod|live))"
)
# A script of the project whose name says that it builds, tests or checks, or shows a fault.
_ENTRY_POINT = re.compile(
    rf"{_NAMED_FOR_NO_CHANGE}(?![^/]*release)"
    r"(configure|(run[-_]?)?(all[-_]?)?(unit[-_]?)?(tests?|build|checks?|lint|typecheck|verify|validate|smoke)"
    r"|(test|check|verify|validate|lint|repro|reproduce)([-_][\w-]+)?|[\w-]+[-_.](tests?|spec))"
    r"(\.(sh|bash|py|[cm]?js|ts|rb|pl))?"
)
_RUN_TEXT = ("eval", "watch", "hyperfine", "parallel")
_PACKAGE_RUNNERS = ("npx", "bun", "npm", "yarn", "pnpm", "uvx")
_PLAIN_VARIABLES = frozenset({"HOME", "PWD", "USER", "PATH", "SHELL", "TMPDIR", "?"})
_PLAIN_ASSIGNMENT = re.compile(r"(LC_\w+|LANG|TZ|NO_COLOR|COLUMNS|TERM)=")
_SENSITIVE = {Place.SENSITIVE, Place.CREDENTIAL, Place.CREDENTIAL_FOLDER, Place.DISK}


def findings(command: SimpleCommand, around: Surroundings) -> Iterator[RiskFinding]:
    """Yield all that the rules hold against `command`. The tables excuse one that only asks for help or a version."""
    if {"sudo", "doas"} & set(command.wrappers):
        yield dangerous("runs with another user's privileges")
    if not _asks_for_help(command):
        yield from map(dangerous, table("dangerous").reasons(command))
        yield from map(moderate, table("caveats").reasons(command))
        if command.has_role("sql"):
            yield from map(dangerous, table("dangerous").reasons(command, "<sql>"))
    if command.words and (command.words[0].dynamic or command.words[0].glob) and not _is_project_tool(command):
        yield moderate("runs a program that a variable or a pattern names")
    yield from file_findings(command, around)
    yield from code_findings(command, _is_reading_code(command, around))
    yield from environment_findings(command)


def line_findings(command: SimpleCommand) -> Iterator[RiskFinding]:
    """Yield what the rules hold against `command` together with the others in its line."""
    yield from fed_code_findings(command)
    yield from piped_environment_findings(command)
    yield from piped_findings(command)


def judge(command: SimpleCommand, around: Surroundings) -> Verdict:
    """Give the rules' verdict on `command`. One that no rule knows is moderate."""
    found = list(findings(command, around))
    if is_installed(command) and (reason := table("read-only").reason(command)):
        if found:
            return Verdict.of(found)
        return Verdict(Level.SAFE, (reason,), known_safe=_is_plain(command, around))
    if reason := _why_ordinary(command, around):
        return Verdict.of([*found, RiskFinding(Level.SAFE, reason)])
    if not found and not (is_installed(command) or _is_project_tool(command)):
        return Verdict.of([moderate(UNKNOWN)])
    if found and source_of(command):  # The findings say more of an interpreter than the table's general reason does.
        return Verdict.of(found)
    if reason := table("moderate").reason(command):
        return Verdict.of([moderate(reason), *found])
    return Verdict.of(found or [moderate(UNKNOWN)])


def is_a_check(verdicts: list[Verdict]) -> bool:
    """Say whether a line with these verdicts on its commands only builds, tests or lints the project."""
    if any(verdict.level is not Level.SAFE for verdict in verdicts):
        return False
    reasons = {reason for verdict in verdicts if not verdict.known_safe for reason in verdict.reasons}
    acting = reasons.difference(_LEAD_INS)
    return bool(acting) and acting.issubset(_CHECKS)


def only_looks(verdict: Verdict) -> bool:
    """Say whether a command with this verdict is safe, and runs none of the project's code."""
    return verdict.level is Level.SAFE and not any(reason in _CHECKS for reason in verdict.reasons)


def _why_ordinary(command: SimpleCommand, around: Surroundings) -> str | None:
    """Say why a command that is not a listed read is still safe by the rules, if it is."""
    if not command.words:
        return "only sets variables"
    script = _script_of(command)
    if script and _ENTRY_POINT.fullmatch(script.text[:_LONGEST_MATCHED_PATH]):
        return _IS_ENTRY_POINT
    if script and _asks_a_script_for_help(command, script):
        return "only asks for help or a version"
    if not is_installed(command) and not _is_project_tool(command):
        return None
    if _asks_for_help(command):
        return "only asks for help or a version"
    if _is_reading_code(command, around):
        return "runs inline code that only reads"
    if command.program == "tee" and all(is_scratch(word, around) for word in command.arguments.operands):
        return "only keeps a copy of its input in a scratch file"
    if re.fullmatch(r"tests?\.(\w+\.)*test_\w+", command.name):
        return _IS_ENTRY_POINT
    if _only_carries_another(command):
        return _CARRIES_ANOTHER
    return table("ordinary").reason(command) or table("read-only").reason(command)


def _script_of(command: SimpleCommand) -> Word | None:
    """Return the script that `command` runs: an interpreter's file, or a first word that looks like a path."""
    if source := source_of(command):
        return source.file
    if re.search("[./]", command.words[0].text):
        return command.words[0]
    return None


def _asks_a_script_for_help(command: SimpleCommand, script: Word) -> bool:
    """Say whether `command` only asks `script` for help. A script may ignore that, so its name must be harmless too."""
    if script.dynamic or not re.match(_NAMED_FOR_NO_CHANGE, script.text[:_LONGEST_MATCHED_PATH]):
        return False
    rest = [word.text for word in command.words[command.words.index(script) + 1 :]]
    return rest in (["--help"], ["--version"]) and (script is command.words[0] or is_installed(command))


def _only_carries_another(command: SimpleCommand) -> bool:
    """Say whether all that `command` does is start another, which the parser has listed as a command of its own."""
    if command.program in _PACKAGE_RUNNERS and command.carries in programs().lists["tools"]:
        return True
    if command.program in (*programs().shells, *_RUN_TEXT) and scripts_in(command):
        return True
    return bool(source_of(command) and command.carries)


def _is_reading_code(command: SimpleCommand, around: Surroundings) -> bool:
    """Say whether `command` runs inline code that only reads, and reads nothing private."""
    files = files_if_it_only_reads(command)
    if files is None:
        return False
    places = {place for name in files for place in around.places(Word(name))}
    return not places & {*_SENSITIVE, Place.SETTINGS, Place.SUSPECT, Place.WISP}


def _asks_for_help(command: SimpleCommand) -> bool:
    """Say whether `command` is `prog --help`, `prog --version`, or `prog verb --help` for a program with known verbs.

    A `--help` anywhere else does not count, since BSD's `rm -r x --help` would delete.
    """
    texts = [word.text for word in command.words[1:]]
    if texts in (["--help"], ["--version"]):
        return True
    has_verbs = command.program in programs().with_verbs and command.verb not in ("run", "exec")
    return has_verbs and texts[-1:] == ["--help"] and len(texts) <= 3 and all(text.isalpha() for text in texts[:-1])


def _is_project_tool(command: SimpleCommand) -> bool:
    return _PROJECT_TOOL.fullmatch(command.words[0].text[:_LONGEST_MATCHED_PATH]) is not None


def _is_plain(command: SimpleCommand, around: Surroundings) -> bool:
    """Say whether what is written is all that `command` does: no substitution, hidden argument or sensitive name."""
    for word in command.every_word:
        has_plain_variables = word.variables and _PLAIN_VARIABLES.issuperset(word.variables)
        if word.inner or (word.dynamic and not has_plain_variables):
            return False
    if command.repeated or any(redirect.writes for redirect in command.redirects):
        return False
    if not all(_PLAIN_ASSIGNMENT.match(word.text) for word in command.assignments):
        return False
    if any(len(word.text) < _LONGEST_VARIABLE_NAME and is_secret_name(word.text) for word in command.words[1:]):
        return False
    return not any(around.places(word) & _SENSITIVE for word in named_paths(command))
