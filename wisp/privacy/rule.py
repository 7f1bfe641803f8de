"""The `Rule` that finds one kind of sensitive value, and the tests of whether a value could be a real credential."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Literal

from attrs import frozen

Category = Literal["secret", "personal"]

_REACH = 600  # No match starts further than this before what `near` finds.
_WORTH_A_SKETCH = 64 * 1024
_HEXADECIMAL = b"0123456789abcdef"
_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


@frozen
class Span:
    """Where a sensitive value stands. The value itself stays in the text."""

    start: int
    end: int
    kind: str
    category: Category = "secret"


@frozen
class Rule:
    """A pattern whose group `value`, or else whose whole match, is sensitive when `accepts` agrees.

    The pattern is tried only where one of the lower-case `cues` stands, so it is never even compiled for most texts.
    With `anywhere`, a cue only has to occur, and the whole text is searched; or, if the pattern keeps to one line,
    only the lines in which the quicker pattern `near` is found. That one sees lower case, with every digit 0.

    To keep the time linear, a repeat that can be followed by a failure must be bounded, or must be unable to pass
    the next place where the pattern could start.
    """

    kind: str
    cues: tuple[str, ...]
    pattern: str
    accepts: Callable[[re.Match[str]], bool] = bool
    anywhere: bool = False
    near: str | None = None

    def places(self, text: str, folded: "Folded") -> Iterator[tuple[int, int]]:
        """Yield the start and end of each value in `text`. `folded` is `Folded(text)`."""
        for cue in self.cues:
            if not folded.has(cue):
                continue
            pattern = re.compile(self.pattern, re.ASCII)
            if self.anywhere:
                matches = self._search(pattern, text, folded)
            else:
                matches = _at_each(cue, pattern, text, folded.lower)
            for match in matches:
                if self.accepts(match):
                    yield match.span("value" if "value" in pattern.groupindex else 0)
            if self.anywhere:
                return

    def _search(self, pattern: re.Pattern[str], text: str, folded: "Folded") -> Iterator[re.Match[str]]:
        if not self.near:
            yield from pattern.finditer(text)
            return
        near = re.compile(self.near)
        end = 0
        while hit := near.search(folded.zeroed, end):
            start = max(end, hit.start() - _REACH, text.rfind("\n", end, hit.start()) + 1)
            end = text.find("\n", hit.end()) + 1 or len(text)
            yield from pattern.finditer(text, start, end)


class Folded:
    """A text in lower case with every character in its place, which `str.lower` does not promise."""

    def __init__(self, text: str) -> None:
        self._bytes = text.encode("ascii", "replace").lower()
        self.lower = self._bytes.decode()
        self._sketch = self._bytes
        self._found: dict[str, bool] = {}
        if len(text) > _WORTH_A_SKETCH:
            self._sketch = b"\n".join(set(self._bytes.translate(None, _HEXADECIMAL).split(b"\n")))

    def has(self, cue: str) -> bool:
        """Say whether `cue` is in the text.

        Without its numbers and ids a log has few different lines, and a look at that sketch rules out most cues.
        """
        if self._sketch is self._bytes:
            return cue in self.lower
        if cue not in self._found:
            self._found[cue] = cue.encode().translate(None, _HEXADECIMAL) in self._sketch and cue in self.lower
        return self._found[cue]

    @cached_property
    def zeroed(self) -> str:
        return self._bytes.translate(_TO_ZERO).decode()


def _at_each(cue: str, pattern: re.Pattern[str], text: str, folded: str) -> Iterator[re.Match[str]]:
    """Try `pattern` at each place where `cue` stands."""
    position = folded.find(cue)
    while position >= 0:
        following = position + 1
        if match := pattern.match(text, position):
            yield match
            # A quoted value may hold another: `"keywords": "api_key=…"`. Skipping any other keeps the time linear.
            following = match.start("value") if match.groupdict().get("quote") else match.end()
        position = folded.find(cue, following)


_STAND_IN = re.compile(
    r"example|placeholder|redacted|change[-_]?(?:me|this|it)|replace[-_]?(?:me|this|with)|x{6}|\*{3}|\.{3}|…"
    r"|(?:^|[-_])(?:your|dummy|fake|sample|insert|todo)[-_]|[-_]here$"
    r"|^(?:my|your|some|the)(?:pass|password|secret|token|key)$",
    re.IGNORECASE,
)
# `$NAME`, `${…}`, `$(…)`, `{name}`, `{{ … }}`, `%s`, `%(name)s`, `%NAME%`, `<name>`, `[name]`, `@name@` and a path.
_REFERENCE = re.compile(
    r"\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+[A-Za-z_]*|\d|env:\w+)$|.*(?:[$#]\{|\$\(|\{\{|\{[a-z_.]*\}|%\(|<[a-zA-Z_-]+>)"
    r"|%[sdrv]$|%\w+%$|<[^>]*>?$|\{[\w.\[\]()!:]*\}?$|\[[\w -]*\]?$|@\w+@$|__\w+__$|`"
    r"|(?:~|\.\.?)/|(?:/[a-z0-9_.-]+)+/?$|[A-Za-z]:\\|[a-z][a-z0-9+]*://|arn:|ENC\["
)
# A member, a call, a subscript, or a name of several words.
_CODE = re.compile(r"[*&@!-]{0,2}[A-Za-z_$][\w$]*(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*)*(?:[(\[<].*)?")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_GENERIC_WORDS = frozenset(
    """a access admin an and api app auth bad bar basic baz bearer bool boolean client correct credential credentials
    db default dummy empty env fake false file foo hidden id include invalid is key login masked missing my name new
    nil no none not null off old omit on optional or other pass passphrase passwd password prompt pw pwd refresh
    required sample secret secrets set some stdin str string test testing text the todo token true undefined unknown
    unset user username value wrong x xx xxx xxxx yes your""".split()  # noqa: SIM905
)


def is_stand_in(value: str) -> bool:
    """Say whether `value` says of itself that it is not real."""
    return bool(_STAND_IN.search(value))


def is_literal(value: str) -> bool:
    """Say whether `value` is neither a placeholder nor a reference to a value that is kept elsewhere."""
    if is_stand_in(value) or _REFERENCE.match(value) or len(set(value)) < 3:
        return False
    return not all(piece.lower() in _GENERIC_WORDS for piece in _PIECE.findall(value.replace("%20", " ")))


def looks_generated(value: str) -> bool:
    """Say whether `value` is a jumble, as keys are, and not words with a number or two, as names are."""
    pieces = _PIECE.findall(value)
    if len(value) < 12 or not pieces:
        return False
    words = sum(len(piece) for piece in pieces if 2 < len(piece) < 16 and _is_word(piece))
    numbers = sum(piece.isdigit() for piece in pieces)
    return words < 0.6 * sum(map(len, pieces)) or numbers > 2


def looks_like_code(value: str) -> bool:
    """Say whether an unquoted `value` reads as an expression."""
    if not _CODE.fullmatch(value):
        return False
    if re.search("(?:Private|Secret|Signing|Api)Key", value):
        return True
    if re.search(r"[(\[<]", value):
        return not looks_generated(value) or bool(re.match(r"[\w.]*[a-z_.]{4}\d*[(\[<]", value))
    if looks_generated(value):
        return False
    return bool(re.search(r"[._:>]", value)) or not re.search(r"\d", value)


def _is_word(piece: str) -> bool:
    return bool(re.search("[aeiouy]", piece, re.IGNORECASE)) and not re.search("(?i)[^aeiouy]{5}", piece)
