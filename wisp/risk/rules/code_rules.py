"""Rules on what a command is given: scripts, inline programs, a list of targets, or data to send away."""

import re
from collections.abc import Iterator, Sequence

from wisp.risk.rules.forms import table
from wisp.risk.rules.inline import lines_started
from wisp.risk.syntax.carriers import scripts_in, source_of
from wisp.risk.syntax.command import SimpleCommand, Word, programs
from wisp.risk.syntax.parser import parse
from wisp.risk.verdict import RiskFinding, dangerous, moderate

# A bracket expression may hold the delimiter. A sed that reads it otherwise has an open bracket, and stops.
_REGEX = r"(?:\\.|\[\^?+\]?+(?:\[:\w+:\]|\\[\w.]|[^\]\[\\\n])*+\]|(?!{0})[^\\\[\n])*+"
_ADDRESS = rf"(?:\d+(?:~\d+)?|\$|[+~]\d+|/{_REGEX.format('/')}/[IM]*)"
# The sed commands that only print. Whatever is not one of them may be `w` or `e`, which write and execute.
_PRINTING_SED = re.compile(
    rf"""(?:[\s;]*+(?:{_ADDRESS}(?:\s*,\s*{_ADDRESS})?)?+[\s!]*+(?:
        (?:s|y(?!.{{0,200}}\[))(?P<d>[^\\\n]){_REGEX.format("(?P=d)")}(?P=d)(?:\\.|(?!(?P=d))[^\\])*+(?P=d)[gpiImM\d]*+(?=[\s;}}]|\Z)
      | [{{}}=dDgGhHlnNpPxz] | [qQ]\d* | [:btT]\ *\w* | [aic](?:\\\n|[^\n])*+ | \#[^\n]*+
    ))*+[\s;]*""",
    re.VERBOSE | re.DOTALL,
)
_AWK_LITERAL = re.compile(r'"(?:[^"\\\n]|\\.)*+"|(?<=[~(,!{&|])\s?/(?:[^/\\\n]|\\.)++/|^\s?/(?:[^/\\\n]|\\.)++/')
_AWK_RUNS = re.compile(r"\bsystem\b|\bENVIRON\b|\bARGV\b|@|(?<!\|)\|(?!\|)|\bgetline\b[^;}]{0,80}<")
_AWK_WRITES = re.compile(r"\bprintf?\b(?:[^;}>]{0,400}+>|[^;}]{400})")
_DOWNLOADERS = ("curl", "wget", "http", "nc", "fetch", "base64", "xxd", "openssl")

_SENDERS = ("nc", "socat", "ssh", "telnet", "mail", "sendmail")
_SOURCES_OF_DATA = ("cat", "tar", "dd", "zip", "gzip", "base64", "pg_dump", "mysqldump")
_MAKERS_OF_TEXT = ("echo", "printf", "base64", "xxd", "rev")
_FORK_BOMB = re.compile(r"(?<![\w:])([\w:]{1,40})\s*\(\)\s*\{\s*\1\s*\|\s*\1\s*&")


def code_findings(command: SimpleCommand, only_reads: bool) -> Iterator[RiskFinding]:
    """Rate the scripts and programs that `command` is given. `only_reads` says that its inline code is harmless."""
    for script in scripts_in(command):
        if script.dynamic:
            yield moderate("runs text that is only known when the line runs")
    if command.program in table("caveats").rows and _has_made_up_arguments(command):
        yield moderate("takes arguments that are only known when the line runs")
    if command.program == "sed" and not all(_PRINTING_SED.fullmatch(each) for each in _programs_of(command)):
        yield moderate("runs a sed program that may write files or run commands")
    if command.program == "awk":
        for each in _programs_of(command):
            if _awk_acts(each):
                yield moderate("runs an awk program that may write files or run commands")
                yield from map(dangerous, table("dangerous").reasons(command, "<code>"))

    source = source_of(command)
    if source is None:
        return
    if source.is_input and any(each.operator == "<" and each.names_file for each in command.redirects):
        yield moderate("runs a script from its standard input")
    has_inline_code = source.code or (source.is_input and command.documents)
    if has_inline_code and command.program not in programs().shells:
        if not only_reads:
            yield moderate("runs inline interpreter code")
        for line in lines_started(command):
            for started in parse(line).commands:
                yield from map(dangerous, table("dangerous").reasons(started))
        yield from map(dangerous, table("dangerous").reasons(command, "<code>"))


def fed_code_findings(command: SimpleCommand) -> Iterator[RiskFinding]:
    """Find code that one command makes and another runs. Neither shows the danger alone."""
    source = source_of(command)
    if source and source.is_input and not command.documents and not command.arguments.has("--version"):
        if command.fed_by and (not command.repeated or command.arguments.has("-c")):
            yield dangerous("pipes text into an interpreter")
        elif any(redirect.target.inner for redirect in command.redirects if redirect.operator == "<"):
            yield dangerous("feeds a command's output to an interpreter")
    if source and source.file and source.file.text.startswith("<("):
        yield dangerous("feeds a command's output to an interpreter")
    if any(map(_writes_to_an_interpreter, command.every_word)):
        yield dangerous("feeds a command's output to an interpreter")
    code = [*scripts_in(command), *command.words[:1]]
    if source and source.code:
        code.append(source.code)
    if any(map(_downloads, code)):
        yield dangerous("runs code that is downloaded or decoded")


def _has_made_up_arguments(command: SimpleCommand) -> bool:
    """Say whether `command` is handed text that could be any option, as in `find . $(echo -delete)`."""
    makers: list[SimpleCommand] = []
    for word in command.words[1:]:
        if word.text.startswith(("$(", "`")):
            makers += word.inner
    if command.repeated:
        makers += command.fed_by
    return any(maker.program in _MAKERS_OF_TEXT for maker in makers)


def _awk_acts(program: str) -> bool:
    """Say whether an awk program may write a file or run a command."""
    program = re.sub(r'> ?"/dev/std(?:err|out)"', "", program)
    code = _AWK_LITERAL.sub('""', program)
    readings = [code]
    if "/" in code:
        # A slash that is left may open a pattern with a quote in it, and then the strings were misread.
        readings.append(_AWK_LITERAL.sub(lambda found: found[0] if found[0].startswith('"') else "", program))
    for text in readings:
        without_parentheses = re.sub(r"\([^()]*\)", "", text)  # In them, `>` only compares.
        if _AWK_RUNS.search(text) or _AWK_WRITES.search(without_parentheses):
            return True
    return False


def _writes_to_an_interpreter(word: Word) -> bool:
    """Say whether `word` is a substitution such as `>(sh)`."""
    if not word.text.startswith(">("):
        return False
    return any(source and source.is_input for source in map(source_of, word.inner))


def _downloads(word: Word) -> bool:
    return any(inner.program in _DOWNLOADERS for inner in word.inner)


def _programs_of(command: SimpleCommand) -> list[str]:
    """Return the programs that `sed` or `awk` is given, with `1` in place of each expansion."""
    given = command.arguments.values("-e", "--expression") or command.arguments.operands[:1]
    return [re.sub(r"\$\{?\w+\}?|\$\([^()]*\)", "1", word.text) if word.dynamic else word.text for word in given]


def sequence_findings(line: str, commands: Sequence[SimpleCommand]) -> Iterator[tuple[SimpleCommand, RiskFinding]]:
    """Find the commands that are dangerous because of what came earlier in the line."""
    bomb = _FORK_BOMB.search(line)
    downloaded: set[str] = set()
    for command in commands:
        if bomb and command.name == bomb[1]:
            yield command, dangerous("starts processes without end")
        script = _file_run_by(command)
        if script and script.text.rpartition("/")[2] in downloaded:
            yield command, dangerous("runs code that is downloaded or decoded")
        if command.program in ("curl", "wget"):
            downloaded.update(word.text.rpartition("/")[2] for word in command.every_word)


def _file_run_by(command: SimpleCommand) -> Word | None:
    if source := source_of(command):
        return source.file
    if command.words and "/" in command.words[0].text:
        return command.words[0]
    return None


def piped_findings(command: SimpleCommand) -> Iterator[RiskFinding]:
    """Rate what `command` does with a list of targets, or with data, that another command gives it."""
    substituted = [each for word in command.words for each in word.inner]
    loops_over_a_wildcard = command.ranges_over and any(word.glob for word in command.words)
    if command.repeated or substituted or loops_over_a_wildcard:
        yield from map(dangerous, table("dangerous").reasons(command, f"<many-{command.program}>"))

    listers = list(substituted)
    if command.repeated:
        listers += command.upstream()
    finders = ("ps", "pgrep", "pidof", "lsof") if command.arguments.has("-9", "-KILL") else ("ps",)
    if command.program == "kill" and any(each.program in finders for each in listers):
        yield dangerous("kills processes broadly")

    from_file = any(each.operator == "<" and each.target.text != "/dev/null" for each in command.redirects)
    piped = not command.repeated and any(each.program in _SOURCES_OF_DATA for each in command.upstream())
    if command.program in _SENDERS and (from_file or piped):
        yield dangerous("uploads data")
