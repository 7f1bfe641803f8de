"""The rules for values that are secret because of their name, in code, an environment, YAML, JSON or XML."""

import re

from wisp.privacy.rule import Rule, is_literal, looks_generated, looks_like_code

_SHORTEST_PASSWORD = 6
_CUES = ("pass", "pwd", "secret", "token", "key", "credential", "auth")
_NAME_END = r"(?P<name>[\w.-]{3,48}+)"
_QUOTE = r"""\\{0,3}["'`]"""
_QUOTED = r"""(?:[bru@]?(?P<quote>\\{0,3}["'`]))"""
# Between quotes anything goes, but a bare value ends at what separates it from the next.
_VALUE = (
    r"(?P<value>(?(quote)(?:(?!(?P=quote))(?:\\.|[^\n\\])){4,4096}+(?=(?P=quote))"
    r"""|(?:[^\s"'`\\,;&<)\]}]|[,;&<)\]}](?![\s/,;)\]}"'`\\]|\.?$|\. |[\w ]{1,24}=)){4,4096}+))"""
)
_TYPE = r"(?::[ ]?&?[A-Za-z][\w\[\]|.?' ]{1,30}?[ ]|[ ]string[ ])"
_SIGN = r"[ \t]{0,40}(?::=|=>|=(?!=)|:(?!:))[ \t]{0,40}"
_ASSIGNS = rf"(?:{_QUOTE})?\]?(?:{_TYPE}=[ ]|{_SIGN}|>(?=[^<\s]{{4,200}}</))"
# The name and the value as two fields, as in a Kubernetes manifest or a .NET configuration.
_PAIRED = rf"(?:{_QUOTE})?,?\s{{1,40}}(?:{_QUOTE})?value(?:{_QUOTE})?[ ]?[:=][ ]?"

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_STAGE = r"(?: (?:prod|production|live|dev|staging|test|old|new|value|base|str|string|hex|b|v|plain|raw|data))*$"
_PASSWORD_NAME = re.compile(rf"(?:pass ?(?:word|wd|phrase|code)|\bpass|\bpwd){_STAGE}")
_SECRET_NAME = re.compile(
    r"(?:secret|token|credentials?|\bauth|(?:api|access|secret|private|auth|signing|encryption|master|licen[cs]e|client"
    rf"|app|account|service|subscription|shared|admin|deploy|hmac|jwt|session|consumer) ?key){_STAGE}"
)
_ANY_KEY_NAME = re.compile(rf" key{_STAGE}")
_HARMLESS_NAME = re.compile(
    r"\b(?:public(?: key)?|pub|publishable|page|next|continuation|cursor|sync|cancel\w*|idempotency|cache|gpg"
    r"|bos|eos|unk|pad|mask|sep|cls|stop|start|end|special|image|first|last|render|primary|foreign|sort|partition)"
    r" (?:token|key|pass)$"
)


def names_a_secret(name: str) -> bool:
    """Say whether any value that is called `name` is best kept out of sight."""
    words = _words(name[-100:])
    return bool(_PASSWORD_NAME.search(words) or _SECRET_NAME.search(words)) and not _HARMLESS_NAME.search(words)


def _words(name: str) -> str:
    return " ".join(_WORD.findall(name)).lower()


def _name(match: re.Match[str]) -> str:
    """Return the whole name, of which the match holds only the part from the cue on."""
    before = match.string[max(0, match.start() - 40) : match.start()]
    return re.split(r"[^\w.-]|\\[nrt]", before)[-1] + match["name"]


def _is_secret(match: re.Match[str], *, in_environment: bool) -> bool:
    """Say whether a matched assignment gives a secret's name a value that could be real."""
    name = _words(_name(match))
    value = match["value"]
    is_password = bool(_PASSWORD_NAME.search(name))
    if not (is_password or _SECRET_NAME.search(name) or (in_environment and _ANY_KEY_NAME.search(name))):
        return False
    if _HARMLESS_NAME.search(name) or not is_literal(value):
        return False
    if " " in value:
        if "phrase" in name and not re.search("(?i)pass", value):
            return True
        # A sentence is a prompt or a message, but a few words with a number inside one may be a password.
        return is_password and value.count(" ") < 4 and bool(re.search(r"[A-Za-z]\d+[a-z]", value))
    if not match["quote"] and _is_an_expression(value):
        # A shell has no expressions, and nor has YAML, so there a plain word is the password.
        is_plain_word = value.isalpha() and len(value) >= _SHORTEST_PASSWORD
        return is_password and is_plain_word and (in_environment or _is_yaml(match))
    if is_password:
        return _could_be_a_password(name, value)
    return _could_be_a_key(name, value)


def _is_an_expression(value: str) -> bool:
    return looks_like_code(value.rstrip(")]}:.")) or value[0] in "([{" or value[-1] == "("


def _could_be_a_password(name: str, value: str) -> bool:
    if len(value) < _SHORTEST_PASSWORD:
        return False
    if re.fullmatch(r"[A-Za-z_.:-]*(?i:pass|pwd)[A-Za-z_.:-]*", value):  # It only names a password's field.
        return False
    return name != "pass" or not value.isalpha()


def _could_be_a_key(name: str, value: str) -> bool:
    if not value.isascii() or re.search(r"[\\()\[\]{<>|]|\.\w+@", value):
        return len(value) >= 24 and "secret" in name and looks_generated(value) and "\\" not in value
    has_both = re.search(r"\d", value) and re.search("[A-Za-z]", value)
    if has_both and len(value) >= 8 and _SECRET_NAME.search(name) and not name.endswith("auth"):
        return True
    return looks_generated(value) and not re.fullmatch(r"\d+(?:\.\d+)+", value)


def _is_yaml(match: re.Match[str]) -> bool:
    value, after = match["value"], match.string[match.end() : match.end() + 1]
    return match[0].endswith(f": {value}") and value.islower() and len(value) >= 8 and after in "\r\n"


def _is_passed(match: re.Match[str]) -> bool:
    value = match["value"]
    is_generated = looks_generated(value) and not looks_like_code(value) and re.search(r"\d", value)
    return names_a_secret(_name(match)) and is_literal(value) and bool(is_generated)


def _in_environment(match: re.Match[str]) -> bool:
    return _name(match).isupper() and _is_secret(match, in_environment=True)


def _assigned(match: re.Match[str]) -> bool:
    is_test_outcome = match[0].startswith("PASS:") and _name(match) in ("PASS", "XPASS")
    return not is_test_outcome and _is_secret(match, in_environment=False)


# With no sign between name and value: `setPassword("…")`, `define("API_KEY", "…")`, `ENV TOKEN …`, a YAML block.
PASSED = Rule(
    "assigned-secret",
    _CUES,
    rf"{_NAME_END}(?:(?:\(|{_QUOTE},[ ]?|[ ]){_QUOTE}|(?<=[A-Z])[ ]|:[ ][|>]-?\s{{1,40}})"
    r"(?P<value>[\w+/=.~-]{20,4096}+)",
    _is_passed,
)
ENVIRONMENT = Rule("env-secret", _CUES, rf"(?P<name>[A-Z0-9_]{{3,48}}+)={_QUOTED}?{_VALUE}", _in_environment)
ASSIGNMENT = Rule("assigned-secret", _CUES, rf"{_NAME_END}(?:{_PAIRED}|{_ASSIGNS}){_QUOTED}?{_VALUE}", _assigned)
