"""Tells the words of a log line that are data, such as numbers, paths and dates, from those of its message."""

import re

from wisp.condense.logs.severity import failure_words

WILD = "*"
# Stands for a space inside a value that is to stay one word.
GLUE = "\x01"

_CALENDAR = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun"
_UNITS = "B|KB|MB|GB|TB|kB|KiB|MiB|GiB|ns|us|µs|ms|s|sec|secs|UTC|GMT|PST|PDT|EST|EDT|CET|CEST"
CALENDAR = frozenset(_CALENDAR.split("|"))
_DATA_WORDS = CALENDAR.union(_UNITS.split("|"))

# These see words whose digits are all 0. A word has parts, between the punctuation that joins names to values.
_IN_PART = r"""[^=,;:()\[\]{}<>"'|]"""
_PART = re.compile(rf"{_IN_PART}+")
_HEXADECIMAL = re.compile(r"[a-f]{8,}|(?!be)[a-f]{2}")
_DATA_SIGN = re.compile(r"0|[/\\@].|\.(?<=\w\.)\w")
# The commonest data, which is quicker to tell than by its parts.
_PLAIN_DATA = re.compile(r"(?:\W*+(?:[A-Za-z_/-]*+0|[\w-]++\.\w)[\w./-]*+)?[\W0]*+")
_ADDRESS = re.compile(r"(?:\b[a-z]{2,8}://|/[\w.-]{0,80}\?).*|(?<=\[)0+:[0a-f]+(?=\])")
_FAILURE_CLASS = re.compile(r"(?<=\.)(?=[A-Z]\w{0,60}(?:Error|Exception)(?![\w.]))")
_DOTTED_LEADER = re.compile(r"\.{2,}")
_LETTER = re.compile(r"[^\W\d_]")
_AROUND_WILD = re.compile(r"(?<![^\w=])[^\w=*]*+\*[^\w=]*")
# A quoted text that starts with data, such as a browser's description of itself.
_QUOTED_DATA = re.compile(r' "[A-Za-z][\w.-]{0,40}/\d[^"\n]{0,400}"')


def glue_quoted_data(text: str) -> str:
    """Make one word of each quoted text that is data, by putting `GLUE` in place of its spaces."""
    return _QUOTED_DATA.sub(lambda match: " " + match[0][1:].replace(" ", GLUE), text)


def generalise(word: str) -> str:
    """Put `*` in place of a word's data: `uid=0,` gives `uid=*`, and a word that is all data gives `*` alone."""
    if word.isalnum():
        if "0" in word or word in _DATA_WORDS or _HEXADECIMAL.fullmatch(word):
            return WILD
        return word
    if GLUE in word:
        key, is_field, value = word.partition(f"={GLUE}")
        if not is_field:
            return WILD
        return f"{key}={WILD}{failure_words(value[:100]).replace(' ', '')}"
    if "Error" in word or "Exception" in word:
        word = _FAILURE_CLASS.sub(":", word)  # The class becomes a part of its own, which is not data.
    if ".." in word:
        word = _DOTTED_LEADER.sub(":", word)
    if _PLAIN_DATA.fullmatch(word):
        return WILD
    if "/" in word or "[" in word:
        word = _ADDRESS.sub("0", word)
    general = _PART.sub(_general_part, word)
    if not _LETTER.search(general):
        return WILD
    return _AROUND_WILD.sub(WILD, general) if WILD in general else general


def _general_part(match: re.Match[str]) -> str:
    part = match[0]
    if _DATA_SIGN.search(part) or part in _DATA_WORDS or _HEXADECIMAL.fullmatch(part):
        return WILD
    return part
