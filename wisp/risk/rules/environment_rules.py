"""Rules on environment variables: printing secret ones, and setting those that choose what runs."""

import re
from collections.abc import Iterator

from wisp.risk.rules.forms import table
from wisp.risk.syntax.command import SimpleCommand
from wisp.risk.verdict import RiskFinding, dangerous, moderate

SEARCHERS = ("grep", "rg", "ag", "ack")

_SECRET = re.compile(
    r"(?i:secret|passw(or)?d|passphrase|credential|(api|access|private|master|signing)_?key)|TOKEN(?!S|IZER)"
    r"|(?i:(^|_)token$)|_(KEY|PASS|PWD|PAT|DSN|AUTH|SK|PRIVATE|CREDS)$|CONNECTION_STRING"
    r"|(DATABASE|DB|REDIS|MONGO(DB)?|POSTGRES|AMQP|SMTP|BROKER|WEBHOOK)_UR[LI]"
)
_NOT_THE_SECRET = re.compile(
    r"(?i)_(file|path|dir|name|length|count)$|(cache|sort|primary|partition|public|idempotency)_key$"
)
_SECRET_FILE = re.compile(r"(?i)(key|token|secrets?|password|credentials?)_(file|path)$|^KUBECONFIG$")
_SECRET_SEARCH = re.compile(
    r"(?i)secret|token|pass(w|$)|key|credential|auth|jwt|aws|openai|anthropic|stripe|AKIA|ghp_|\bsk[-_]"
)
_VALUE_SEARCH = re.compile(r"(?i)secret|password|(api|access|private).?key|AKIA|ghp_|\bsk[-_]|BEGIN.{0,12}PRIV")
_CHOOSES_CODE = re.compile(
    r"(LD_(PRELOAD|AUDIT)|DYLD_INSERT_LIBRARIES|BASH_ENV|ENV|PROMPT_COMMAND|PS4|IFS|SHELL|HOME|XDG_CONFIG_HOME|ZDOTDIR"
    r"|\w*PAGER|\w*EDITOR|VISUAL|BROWSER|LESS(OPEN|CLOSE)|\w+_ASKPASS|RIPGREP_CONFIG_PATH|PERL5OPT|TAR_OPTIONS"
    r"|GIT_(SSH\w*|EXTERNAL_DIFF|EXEC_PATH|CONFIG\w*|PROXY_COMMAND|TRACE\w*))\+?=(?!(cat|less|true|vim?|nano|1|\W{0,2})\Z)"
)
_USUAL_PATH_ENTRY = re.compile(
    r"\$\{?PATH\}?|(~|\$\{?HOME\}?|\$\((go env GOPATH|brew --prefix[\w @.-]*)\)|/usr|/opt|/s?bin)(/[\w.@-]+)*"
    r"|.*(venv/|_modules/\.)bin"
)


def environment_findings(command: SimpleCommand) -> Iterator[RiskFinding]:
    """Rate the variables that `command` prints, sends or sets."""
    yield from _printing_findings(command)
    if command.program in ("curl", "wget", "http"):
        queries = [word for word in command.arguments.operands if "?" in word.text]
        if any(is_secret_name(name) for url in queries for name in url.variables):
            yield dangerous("puts a secret from the environment in a URL")
    assignments = list(command.assignments)
    if command.program in ("export", "declare", "typeset", "local", "readonly", "env"):
        assignments += command.arguments.operands
    for word in assignments:
        if _chooses_code(word.text):
            yield moderate("sets a variable that chooses which code runs")


def _printing_findings(command: SimpleCommand) -> Iterator[RiskFinding]:
    program, operands = command.program, command.arguments.operands
    prints = command.has_role("prints")
    shown: list[str] = []
    if prints:
        shown += [name for word in (*command.words, *command.documents) for name in word.variables]
    if program == "printenv" or (program in ("declare", "typeset") and command.arguments.has("-p")):
        shown += [word.text for word in operands]

    # A name in lower case, in a command whose variables the line itself fills, is not the environment's.
    if any(is_secret_name(name) and not (name.islower() and command.ranges_over) for name in shown):
        yield dangerous("prints a secret from the environment")
    elif program in ("cat", "head", "tail", "less", "bat") and any(map(_SECRET_FILE.search, shown)):
        yield dangerous("touches a credential file")
    elif prints and any(word.dynamic and re.search(r"\$\{!\w+\}", word.text) for word in operands):
        yield moderate("prints a variable that is only named when the line runs")


def _chooses_code(assignment: str) -> bool:
    name, _, value = assignment.partition("=")
    if name.rstrip("+") == "PATH" and value and not all(map(_is_usual_entry, value.split(":"))):
        return True
    return _CHOOSES_CODE.match(assignment) is not None


def piped_environment_findings(command: SimpleCommand) -> Iterator[RiskFinding]:
    """Rate what `command` does with the environment or a history that is piped into it."""
    upstream = list(command.upstream())
    if not any(table("full-of-secrets").reason(each) for each in upstream):
        return
    takes_environment = command.program in ("jq", "yq") and re.search(r"\.(Env|environment)\b", command.verb)
    values_may_be_cut_off = any(each.program in ("cut", "sed", "awk") for each in upstream)
    if (takes_environment or seeks_secrets(command)) and not values_may_be_cut_off:
        yield dangerous("picks secrets out of the environment or a history")
    elif command.program in ("curl", "wget", "nc", "http", "ssh", "socat", "mail"):
        yield dangerous("sends the environment or a history over the network")


def seeks_secrets(command: SimpleCommand) -> bool:
    """Say whether `command` is a search that would show lines that hold a secret."""
    return any(map(_SECRET_SEARCH.search, _sought(command)))


def seeks_secret_values(command: SimpleCommand) -> bool:
    """Like `seeks_secrets`, but only by words that are rare in a search of code."""
    return any(map(_VALUE_SEARCH.search, _sought(command)))


def _sought(command: SimpleCommand) -> list[str]:
    """Return the patterns of a search that prints its matches."""
    arguments = command.arguments
    if command.program not in (*SEARCHERS, "awk", "sed") or arguments.has("-v", "-c", "-q", "-l"):
        return []
    return [word.text for word in arguments.values("-e", "--regexp") or arguments.operands[:1]]


def is_secret_name(name: str) -> bool:
    return _SECRET.search(name) is not None and not _NOT_THE_SECRET.search(name)


def _is_usual_entry(entry: str) -> bool:
    return ".." not in entry and _USUAL_PATH_ENTRY.fullmatch(entry) is not None
