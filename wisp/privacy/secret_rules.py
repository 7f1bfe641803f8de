"""The table of credentials. Where two rules find the same value, the earlier one names it."""

import re
from binascii import a2b_base64

from wisp.privacy.assignments import ASSIGNMENT, ENVIRONMENT, PASSED
from wisp.privacy.rule import Rule, is_literal, is_stand_in, looks_generated

# The start of a word, also straight after an escape such as `\n` or `%3D`.
_EDGE = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_ALNUM = "[A-Za-z0-9]"
_URL_SAFE = r"[\w-]"
_BASE64 = "[A-Za-z0-9+/]"
_IS = r"""\\?["']?\]?[ \t]{0,8}(?:=>|[:=,>]|[ \t])[ \t]{0,8}\\?["']?"""
_ARGUMENT = r"""(?P<quote>\\?["'])?(?P<value>(?(quote)[^"'\n\\]{3,256}|[^\s"'`\\;|<>-][^\s"'`\\;|<>]{2,256}))"""
_SAME_COMMAND = r"(?=\s)[^\n|;&]{0,200}?\s"
_PGPASS = r":(?P<port>\d{4,5}|\*):(?P<names>(?:[A-Za-z_][\w.-]{0,62}|\*):(?:[A-Za-z_][\w.@-]{0,80}|\*)):"
_NEAR_PGPASS = r":(?:00000?|\*):[a-z_*]"
_KEY_LABEL = r"[A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{4,5}"


def _issued(kind: str, prefixes: str, rest: str) -> Rule:
    """Make the rule for a credential that its issuer marks with one of `prefixes`."""
    pattern = f"{_EDGE}(?:{'|'.join(map(re.escape, prefixes.split()))})(?P<rest>{rest})"
    return Rule(kind, tuple(prefixes.lower().split()), pattern, _is_issued)


def _is_issued(match: re.Match[str]) -> bool:
    is_name = re.fullmatch(r"[a-z]{1,14}\d{0,4}(?:[-_.][a-z]{0,14}\d{0,4})+", match["rest"])
    return not is_name and not is_stand_in(match[0])


def _is_real(match: re.Match[str]) -> bool:
    return not is_stand_in(match[0])


def _literal(match: re.Match[str]) -> bool:
    return is_literal(match["value"])


def _not_a_word(match: re.Match[str]) -> bool:
    """Accept a value only if it is not a plain word. This is for places where prose and names also stand."""
    value = match["value"]
    return is_literal(value) and (looks_generated(value) or not re.fullmatch(r"[A-Za-z_.,:()\[\]/=-]+", value))


def _generated(match: re.Match[str]) -> bool:
    return is_literal(match["value"]) and looks_generated(match["value"])


def _is_pgpass(match: re.Match[str]) -> bool:
    """Say whether a match is from `.pgpass`, and not a line that grep found in a file or a part of an IPv6 address."""
    host = match.string[max(0, match.start("port") - 6) : match.start("port")]
    is_usual_port = re.fullmatch(r"\*|[1-6]?[56]4[34]\d|6543", match["port"])
    in_a_file = (
        re.search(r"\.(?!(?:io|co|com|net|org|dev|app|lan|ai|de|uk|us|eu):)[a-z]{1,4}:$", host) and not is_usual_port
    )
    is_address = re.fullmatch(r"(?i)[0-9a-f]{1,4}:[0-9a-f]{1,4}", match["names"])
    return not (in_a_file or is_address) and not match["value"][0].isspace() and is_literal(match["value"])


def _holds_key(match: re.Match[str]) -> bool:
    return any(map(looks_generated, re.findall(f"{_BASE64}{{16,}}", match[0])))


def _encodes_key(match: re.Match[str]) -> bool:
    return b"PRIVATE KEY" in a2b_base64(match[0][:56])


PRIVATE_KEYS = (
    # A whole block, whatever quotes or prefixes its lines have, or one whose end was cut off.
    Rule(
        "private-key",
        ("-----begin ", "---- begin "),
        rf"-{{4,5}} ?BEGIN {_KEY_LABEL}(?:(?:[^-]|-(?!---))*+-{{4,5}} ?END {_KEY_LABEL}"
        r"|(?:(?:\s|\\[rn]){1,40}(?:[\w-]{4,12}: [\w,-]+|(?:\d{1,6}\W{1,3})?[A-Za-z0-9+/=]{16,}))++)",
        _holds_key,
    ),
    # A block whose start was cut off.
    Rule(
        "private-key",
        ("private key-----",),
        rf"(?m)^(?:{_BASE64}{{60,77}}+\r?\n)++(?:[A-Za-z0-9+/=]{{1,77}}+\r?\n)?(?P<end>\+?-----END {_KEY_LABEL})?",
        lambda match: bool(match["end"]),
        anywhere=True,
    ),
    Rule("private-key", ("private-lines: ",), r"Private-Lines: \d+\s+(?P<value>\S{16,}(?:\s+[A-Za-z0-9+/=]+(?!\S))*)"),
    # A block encoded once more, as in a Kubernetes secret.
    Rule("private-key", ("ls0tls1crudjti",), f"LS0tLS1CRUdJTi{_BASE64}{{42,}}={{0,2}}", _encodes_key),
    _issued("private-key", "AGE-SECRET-KEY-1", "[0-9A-Z]{58}"),
)

SECRET_RULES = (
    *PRIVATE_KEYS,
    _issued("aws-access-key", "AKIA ASIA ABIA ACCA", f"[A-Z0-9]{{16}}(?!{_ALNUM})"),
    Rule(
        "aws-secret-key",
        ("secret",),
        r"(?i:secret[_. -]?access[_. -]?key|(?:(?<=aws)|(?<=aws[_.-]))secret(?:[_.-]?key)?)"
        rf"{_IS}(?P<value>{_BASE64}{{40}})(?!{_BASE64})",
        _literal,
    ),
    _issued("github-token", "ghp_ gho_ ghu_ ghs_ ghr_", f"{_ALNUM}{{30,}}"),
    _issued("github-token", "github_pat_", r"\w{22,}"),
    _issued("gitlab-token", "glpat- gldt- glrt- glptt- glcbt- gloas-", rf"{_URL_SAFE}{{20,}}(?:\.\w\w\.\w{{9}})?"),
    _issued("pypi-token", "pypi-Ag", f"{_URL_SAFE}{{40,}}"),
    _issued("docker-token", "dckr_pat_ dckr_oat_", f"{_URL_SAFE}{{20,}}"),
    _issued("npm-token", "npm_", f"{_ALNUM}{{36,}}"),
    _issued("bitbucket-token", "ATBB ATCTT ATATT", r"[\w=-]{24,}"),
    _issued("vault-token", "hvs. hvb. hvr.", f"{_URL_SAFE}{{24,}}"),
    _issued("fly-token", "fo1_ fm1a_ fm1r_ fm2_", r"[\w+/-]{40,}={0,3}"),
    _issued("webhook-secret", "whsec_", f"{_BASE64}{{24,}}={{0,2}}"),
    _issued("mailgun-key", "key-", f"[0-9a-z]{{32}}(?!{_ALNUM})"),
    _issued("google-oauth", "GOCSPX- ya29. 1//0", rf"{_URL_SAFE}{{20,}}|[a-z]\.{_URL_SAFE}{{20,}}"),
    Rule(
        "azure-key",
        ("accountkey=", "sharedaccesskey="),
        rf"[A-Za-z]+=(?P<value>{_BASE64}{{40,}}={{0,2}})",
        _literal,
    ),
    Rule("azure-key", ("8q~", "7q~"), r"(?<![\w~.-])[\w~.-]{3}[78]Q~[\w~.-]{31,34}", _is_real, anywhere=True),
    _issued("slack-token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xoxc- xapp-", r"[A-Za-z0-9-]{10,}"),
    Rule(
        "slack-webhook",
        ("hooks.slack.com/",),
        r"(?:https://)?hooks\.slack\.com/(?:services|workflows|triggers)/[A-Za-z0-9/]{20,}",
        _is_real,
        anywhere=True,
    ),
    Rule(
        "chat-webhook",
        ("/api/webhooks/", ".office.com/webhook", "chat.googleapis.com/", "api.telegram.org/bot"),
        r"https://(?:(?:\w{1,8}\.)?discord(?:app)?\.com/api/webhooks/\d{5,24}/[\w-]{20,}"
        r"|[\w.-]{1,80}\.office\.com/webhook\w{0,2}/[\w@/-]{40,}|api\.telegram\.org/bot\d{5,16}:[\w-]{30,}"
        r"|chat\.googleapis\.com/v1/spaces/[\w-]{1,40}/messages\?[\w=&%-]{40,})",
        _is_real,
        anywhere=True,
    ),
    _issued("stripe-key", "sk_live_ sk_test_ rk_live_ rk_test_", f"{_ALNUM}{{16,}}"),
    _issued("anthropic-key", "sk-ant-", f"{_URL_SAFE}{{20,}}"),
    _issued("openai-key", "sk-", f"(?:proj|svcacct|admin|None|or-v1)-{_URL_SAFE}{{20,}}|{_ALNUM}{{32,}}"),
    _issued("google-api-key", "AIza", f"{_URL_SAFE}{{35,}}"),
    Rule("jwt", ("eyj",), rf"{_EDGE}(?<![_-])eyJ[\w-]{{8,}}+={{0,2}}\.[\w-]{{3,}}+={{0,2}}\.[\w-]{{8,}}", _is_real),
    Rule(
        "password-hash",
        ("$2", "$1$", "$5$", "$6$", "$y$", "$apr1$", "$argon2", "$scrypt$", "$pbkdf2", "pbkdf2_sha"),
        r"\$2[abxy]?\$\d\d\$[./A-Za-z0-9]{50,}"
        r"|(?:\$(?:[156y]|apr1|argon2(?:id|i|d)|scrypt|pbkdf2[\w-]{0,8})|pbkdf2_sha\d{1,3})"
        r"(?:\$[\w./+=,]{1,90}+){1,4}?\$[./+A-Za-z0-9]{20,}={0,2}",
        _is_real,
    ),
    Rule(
        "url-password",
        ("://",),
        r"""://[^\s:/?#"'<>\[]{0,128}+:(?!\d{1,5}[/?#,])(?P<value>[^\s/"'<>\\]{3,256})@(?=[\w\[$%{/])""",
        _literal,
    ),
    Rule("url-password", ("://",), r"(?:(?<=http)|(?<=https))://(?P<value>[\w-]{20,256}+)@(?=\w)", _generated),
    Rule(
        "url-secret",
        ("token=", "key=", "secret=", "password=", "passwd=", "pwd=", "sig=", "signature=", "auth="),
        r"(?i)(?:[?&]|&amp;)(?:(?:[\w-]{0,24}[_-])?(?<!page[_-])(?:token|secret|password|passwd|pwd|sig|signature|auth)"
        r"|(?:api|access|secret|private|auth|subscription|app)?[_-]?key|(?:access|auth|api)token|clientsecret)"
        r"""=(?P<value>[^\s&#"'`<>\\)\]]{8,})""",
        _not_a_word,
        anywhere=True,
        near=r"=(?:(?<=token=)|(?<=key=)|(?<=secret=)|(?<=word=)|(?<=wd=)|(?<=sig=)|(?<=ture=)|(?<=auth=))",
    ),
    Rule(
        "auth-header",
        ("authorization",),
        rf"(?i:authorization{_IS}(?:bearer|basic|token|bot|apikey|api-key|negotiate|ntlm) +)"
        r"(?P<value>[\w.~+/=:-]{8,})",
        _not_a_word,
    ),
    Rule("auth-header", ("authorization",), rf"(?i:authorization){_IS}(?P<value>[\w~+/=-]{{20,}})(?![.(])", _generated),
    Rule("auth-header", ("bearer ",), r"(?i:bearer) (?P<value>[\w.~+/=-]{16,})", _generated),
    Rule(
        "auth-header",
        ("x-api-key", "x-auth-token", "private-token"),
        rf"[A-Za-z-]{{9,13}}{_IS}(?P<value>[\w.~+/=-]{{12,}})",
        _generated,
    ),
    Rule(
        "session-cookie",
        ("sess", "sid="),
        r"(?i:sess(?:ion)?(?:_?id)?|(?<![a-z])sid)=(?P<value>[\w.%+/=:|-]{16,})",
        lambda match: _generated(match) and _is_cookie(match),
    ),
    Rule(
        "session-cookie",
        ("set-cookie",),
        rf"(?i:set-cookie){_IS}[\w.-]{{1,64}}=(?P<value>[\w.%+/=:|-]{{16,}})",
        _generated,
    ),
    Rule(
        "cli-password",
        ("--pass", "--token", "--secret", "--api-key", "--client-secret", "-password"),
        r"(?:--(?:pass(?:word|wd|phrase)?|token|secret|api-key|client-secret)|(?<=[a-z])-password(?==))"
        rf"[= ]{_ARGUMENT}",
        _not_a_word,
    ),
    Rule("cli-password", ("--password=",), r"--password=(?P<value>[a-z]{6,256})(?!\S)", _literal),
    Rule("cli-password", ("mysql", "mariadb"), rf"[a-z]{{5,12}}{_SAME_COMMAND}-p{_ARGUMENT}", _literal),
    Rule("cli-password", ("sshpass",), rf"sshpass +-p ?{_ARGUMENT}", _literal),
    Rule("cli-password", (" login", "mongo"), rf"(?: login|mongo[a-z]{{0,7}}){_SAME_COMMAND}-p {_ARGUMENT}", _literal),
    Rule("cli-password", ("redis-cli",), rf"redis-cli{_SAME_COMMAND}-a {_ARGUMENT}", _literal),
    Rule(
        "cli-password", ("curl",), rf"""curl{_SAME_COMMAND}(?:-u ?|--user )["']?[^\s:]{{0,80}}:{_ARGUMENT}""", _literal
    ),
    Rule(
        "netrc-password",
        ("machine", "default"),
        r"(?:machine[ \t]+\S{1,200}|default(?=\s+login))"
        r"(?:(?:\s|\\n){1,20}\+?\s{0,8}(?:login|account)[ \t]+[^\s\\]{1,200}){0,2}"
        r"""(?:\s|\\n){1,20}\+?\s{0,8}password[ \t]+(?P<value>[^\s"'\\]{4,})""",
        _literal,
    ),
    # `host:port:database:user:password`. On a line of its own, the password may have spaces.
    Rule(
        "pgpass-password",
        (":",),
        rf"(?m)^[\w.*/-]+{_PGPASS}(?P<value>(?:\\.|[^\r\n:\\]){{3,256}}+)\r?$",
        _is_pgpass,
        anywhere=True,
        near=_NEAR_PGPASS,
    ),
    Rule(
        "pgpass-password",
        (":",),
        rf"""{_PGPASS}(?P<value>(?:\\[:\\]|[^\s:"'\\]){{3,256}}+)(?!:)""",
        _is_pgpass,
        anywhere=True,
        near=_NEAR_PGPASS,
    ),
    Rule(
        "wifi-password",
        ("psk", "wpa_passphrase", "wpa-passphrase", "key content"),
        rf"(?:psk|wpa[_-]passphrase|Key Content)(?:=|[ ]{{0,20}}: |(?<=\.psk) |(?<=-psk) )(?=\S{{8}}|[\"']){_ARGUMENT}",
        lambda match: _literal(match) if match["quote"] else _not_a_word(match),
    ),
    Rule("wifi-password", ("wifi:",), r"WIFI:(?:[A-OQ-Z]:[^;\n]{0,64};){0,4}P:(?P<value>[^;\n]{8,63});", _literal),
    Rule("wifi-password", ("wifi connect",), rf"wifi connect{_SAME_COMMAND}password {_ARGUMENT}", _literal),
    ENVIRONMENT,
    ASSIGNMENT,
    PASSED,
    Rule(
        "assigned-secret",
        ("password '", "identified by '"),
        r"(?:PASSWORD|IDENTIFIED BY) '(?P<value>[^\s']{6,256})'",
        _literal,
    ),
    # Issuers that have no kind of their own: Hugging Face, SendGrid, DigitalOcean, Shopify and Groq.
    _issued("assigned-secret", "hf_", f"{_ALNUM}{{34}}(?!\\w)"),
    _issued("assigned-secret", "SG.", r"[\w-]{22}\.[\w-]{43}"),
    _issued("assigned-secret", "dop_v1_ shpat_ gsk_", f"{_ALNUM}{{32,}}"),
)


def _is_cookie(match: re.Match[str]) -> bool:
    """Say whether the line or the name speaks of a cookie. A log's `session=…` is most often a plain id."""
    before = match.string[max(0, match.start() - 400) : match.start()].rpartition("\n")[2].lower()
    return "cookie" in before or before.endswith(("php", "j", "connect.", ".net_")) or match[0].startswith("sessionid")
