"""The rules for personal data that has a fixed form, such as an email address or a card's number."""

import re
from ipaddress import IPv4Address, IPv6Address

from wisp.privacy.rule import Rule

_RESERVED_DOMAIN = re.compile(r"(?:^|\.)(?:example(?:\.(?:com|org|net))?|test|invalid|localhost)$", re.IGNORECASE)
_FILE_ENDINGS = ("png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "json", "service", "socket", "slice")
_NOBODY = ("user", "username", "name", "you", "me", "shared", "public", "default", "runner", "linuxbrew", "example")
_VERSION = re.compile(r"(?:version\W{1,4}|==|[a-z]/)$")
_PARTLY_PRIVATE = ("0", "10", "100", "127", "169", "172", "192", "198", "203")
_MULTICAST = 224
_HEX = "[0-9A-Fa-f]"
_GROUP = f"{_HEX}{{1,4}}"
_STREETS = (
    "Street|St|Road|Rd|Avenue|Ave|Boulevard|Blvd|Lane|Ln|Drive|Dr|Court|Ct|Place|Pl|Terrace|Way|Square|Close|Crescent"
    "|Parkway|Pkwy|Highway|Hwy|Gardens|Circle"
)


def _is_mailbox(match: re.Match[str]) -> bool:
    name, _, domain = match[0].partition("@")
    return name != "git" and not _RESERVED_DOMAIN.search(domain) and domain.rpartition(".")[2] not in _FILE_ENDINGS


def _is_phone(match: re.Match[str]) -> bool:
    is_a_number_or_a_date = re.match(r"\+\d+\.\d+$|\+\d{4}-\d\d-\d\d", match[0])
    return 9 <= sum(map(str.isdigit, match[0])) <= 15 and not is_a_number_or_a_date


def _passes_luhn(match: re.Match[str]) -> bool:
    digits = [int(digit) for digit in reversed(match[0]) if digit.isdigit()]
    total = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return total % 10 == 0


def _is_public(match: re.Match[str]) -> bool:
    octets = match[0].split(".")
    first = octets[0]
    if int(first) >= _MULTICAST:
        return False
    if any(int(octet) > 255 or (octet.startswith("0") and octet != "0") for octet in octets):
        return False
    before = match.string[max(0, match.start() - 12) : match.start()].lower()
    if _VERSION.search(before):
        return False
    # `is_global` is slow, and only a few of the first numbers begin any range that is not public.
    return first not in _PARTLY_PRIVATE or IPv4Address(match[0]).is_global


def _is_public_ipv6(match: re.Match[str]) -> bool:
    try:
        return IPv6Address(match[0]).is_global
    except ValueError:
        return False


def _is_host(match: re.Match[str]) -> bool:
    """Say whether a name is a machine's. `threading.local` is not, so a plain name needs something that says so."""
    before = match.string[max(0, match.start() - 12) : match.start()].lower()
    name, _, ending = match[0].rpartition(".")
    if ending not in ("local", "internal"):
        return True
    is_addressed = re.search(r"(?://|@|\b(?:host|hostname|server|ssh|ping|to|from|on|at)\W{1,4})$", before)
    return bool(is_addressed or match["port"] or re.search(r"[\d-]|\bdb\b|\b(?:corp|prod|svc|cluster)\b", name))


PERSONAL_RULES = (
    Rule(
        "email",
        ("@",),
        r"(?:(?<![\w.%+\\-])|(?<=\\[nrt])|(?<=^[+-])|(?<=\n[+-]))"
        r"\w[\w.%+-]{0,63}+@(?:[A-Za-z0-9-]{1,63}+\.){1,8}[A-Za-z]{2,24}\b(?!\()",
        _is_mailbox,
        anywhere=True,
        near="@[a-z0-]",
    ),
    Rule("phone", ("+",), r"(?<![\w+.)])\+[1-9]\d{0,14}+(?:[ .-]?(?:\(\d{1,4}\)|\d{1,12}+)){0,6}(?![\w:])", _is_phone),
    Rule(
        "card-number",
        tuple("23456"),
        r"(?<![\w.-])(?<!\d )(?:(?:4\d{3}|5[1-5]\d\d|2[2-7]\d\d|6\d{3}|35\d\d)([ -]?)\d{4}\1\d{4}\1\d{4}"
        r"|3[0467]\d\d([ -]?)\d{6}\2\d{4,5})(?![\w-]|\.\d)",
        _passes_luhn,
        anywhere=True,
        near=r"0000(?<![\w.-]0000)[ -]?0000[0 -]{6}",
    ),
    Rule(
        "ip-address",
        (".",),
        # The commonest private ranges are ruled out here, since a log may have one on every line.
        r"\d(?<![\w.]\d)(?<!1(?=0\.|27\.|92\.168\.))\d{0,2}(?:\.\d{1,3}){3}(?!\w|\.\d)",
        _is_public,
        anywhere=True,
        near=r"\.0{1,3}\.0{1,3}\.0",
    ),
    Rule(
        "ip-address",
        (":",),
        rf"(?<![\w.])[23]{_HEX}{{3}}(?:(?::{_GROUP}){{7}}|(?=:{_GROUP}:|::{_GROUP})(?::{_GROUP}){{0,6}}::"
        rf"(?:{_GROUP}(?::{_GROUP}){{0,5}})?)(?!\w)",
        _is_public_ipv6,
        anywhere=True,
        near=r":(?::|[0a-f]{1,4}(?::[0a-f]{1,4}){6})",
    ),
    Rule(
        "street-address",
        (" ",),
        rf"(?<![\w.:-])\d{{1,5}}[A-Za-z]? "
        rf"(?:(?:[A-Z][A-Za-z'.]{{0,20}}|\d{{1,3}}(?:st|nd|rd|th)) ){{1,4}}(?:{_STREETS})\b",
        anywhere=True,
        near=rf" (?:{_STREETS.lower()})\b",
    ),
    Rule(
        "private-host",
        (".internal", ".local", ".lan", ".corp", ".intranet", ".home.arpa"),
        r"(?<![\w.-])(?:[A-Za-z0-9-]{1,63}+\.){1,8}(?:internal|local|localdomain|lan|corp|intranet|home\.arpa)"
        r"(?![\w(-]|\.\w)(?=(?P<port>:\d)?)",
        _is_host,
        anywhere=True,
        near=r"\.(?:internal|local|lan|corp|intranet|home\.arpa)",
    ),
    Rule(
        "user-name",
        ("/home/", "/users/", "\\users\\"),
        r"(?:(?<![\w.-])/(?:home|Users)/|(?:(?<=:)|(?<=:\\))\\Users\\{1,2})(?P<value>\w(?:[\w.-]{0,62}\w)?)",
        lambda match: match["value"].lower() not in _NOBODY,
    ),
)
