"""What a request is compared and classified by. It is its form and not its subject: "who calls X" is "who calls Y"."""

import re
from functools import cache
from itertools import pairwise
from pathlib import Path

from wisp.workspace.definitions import is_prose, is_source
from wisp.workspace.tables.schema import is_log_name, is_table
from wisp.workspace.terms import stem_of

_TOKEN = re.compile(
    r"""(?x) "[^"\n]+" | (?<!\w)'[^'\n]+'(?!\w) | `\w+` | https?://\S+ | \w+@\S+ | (?<!\S)s/ | [-=]>
    | (?<!\S)--?[a-z][\w-]* | \w[\w./-]*\w\(? | \w | [?%=+*] | [.,;:](?=\ ) | (?<=\ )-(?=\ )"""
)
_APOSTROPHE = re.compile(r"(?<=\w)['’](?=\w)")
_JOINING_WORDS = re.compile(r"^(?:(?:and|then|plus) )+")  # They begin a later part, whatever it asks for.
_FILE_NAME = re.compile(r".+\.[a-z]\w{0,6}")
_MOST_CHARACTERS, _WORDS_IN_A_SENTENCE = 400, 8
_START, _PAUSE, _END = "<start>", "<pause>", "<end>"
# The first pattern that a token matches says what sort of thing it is.
_SORTS = {
    "<quotation>": re.compile("[\"'].*"),
    "<address>": re.compile(r"https?://.*|.*@.*"),
    "<flag>": re.compile(r"--?[a-z].*"),
    "<call>": re.compile(r".*\("),
    _PAUSE: re.compile("[.,;:-]"),
    "<version>": re.compile(r"v?\d+\.\d+\.\d+|v\d[\d.]*"),
    "<number>": re.compile(r"\d.*"),
    "<error>": re.compile(r"[A-Z]\w*(?:Error|Exception)"),
    "<test>": re.compile(r"`?test_\w*`?"),
}
_NO_QUESTION = "<no question>"
_SIGN_OF_A_QUESTION = re.compile(
    r"(?i)\?|\b(?:what|which|how|why|who|where|whether)(?:'?s)?\b"
    r"|(?:^(?:when )?|\b(?=\w+ (?:it|there|i|we|they|that)\b))(?:is|are|was|were|do|does|did|can|will|has|have)\b"
)
_NAME_IN_CODE = re.compile(r"[_.`]|[a-z][A-Z]")


def features_of(request: str) -> set[str]:
    """Return a request's words, and its pairs of neighbouring words. How it begins and ends are among the pairs."""
    words = general_words(request)
    pairs = [*pairwise([_PAUSE, *words, _END]), *pairwise([_START, *words[:1]])]
    return {*words, *(f"{first} {second}" for first, second in pairs)}


def features_with_mood(request: str) -> set[str]:
    """Return `features_of`, and whether it asks nothing. Only that marks "if it is empty skip it" as an order."""
    if _SIGN_OF_A_QUESTION.search(request[:_MOST_CHARACTERS]):
        return features_of(request)
    return features_of(request) | {_NO_QUESTION, *(f"{_NO_QUESTION} {word}" for word in general_words(request)[:1])}


def features_with_opening(request: str) -> set[str]:
    """Return `features_of`, and what tells a follow-up: its very first word, and how short it is."""
    words = request.lower().split()
    return features_of(request) | {f"<opens> {''.join(words[:1])}", f"<words> {min(len(words), _WORDS_IN_A_SENTENCE)}"}


def general_words(request: str) -> list[str]:
    """Return the stem of each word. Of a name, a file, a number or a quotation, return only what sort it is."""
    text = _JOINING_WORDS.sub("", _APOSTROPHE.sub("", request[:_MOST_CHARACTERS]))
    return list(map(_general_form, _TOKEN.findall(text)))


@cache
def _general_form(token: str) -> str:
    if token.isalpha() and token.islower():
        return stem_of(token)
    for sort, pattern in _SORTS.items():
        if pattern.fullmatch(token):
            return sort
    if _FILE_NAME.fullmatch(token):
        if is_source(Path(token)):
            return "<source file>"
        if is_log_name(token):
            return "<log>"
        if is_table(Path(token)):
            return "<table>"
        if is_prose(Path(token)):
            return "<document>"
    return "<name>" if _NAME_IN_CODE.search(token) else stem_of(token)
