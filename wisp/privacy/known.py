"""Masks by value: what a file such as `.env` holds is hidden wherever it turns up, whatever it is called there.

Such a file also holds plain settings, and to mask `true` or `localhost` in every text would leave nothing readable. So
a value is masked anywhere if it is distinctive, only beside its name if it is short, and never if it is common.
"""

import base64
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, Self, TypeVar
from urllib.parse import quote

import attrs
from attrs import frozen

from wisp.privacy.assignments import names_a_secret
from wisp.privacy.redaction import find_spans, replace_spans, without_overlaps
from wisp.privacy.rule import Span, is_stand_in, looks_generated

T = TypeVar("T")

_KIND = "private-file"
_SHORTEST_DISTINCTIVE = 8
_SHORTEST_PASSWORD = 4
_SHORTEST_FRAGMENT = 12
_PROBE = 8  # A fragment is found by a piece of this length, and then followed both ways.
_LONGEST_WITH_FRAGMENTS = 60  # The lines of a key are longer, and many. Each is found by its two ends.
_MOST_PLAIN_VALUES = 200  # A file with more is a vocabulary or a table, in which only what looks secret counts.

_QUOTED = r""""(?P<double>(?:[^"\\\n]|\\.)*+)"|'(?P<single>[^'\n]*+)'"""
_NAMED_STRING = re.compile(rf"""(?:(?<![\w.-])(?P<name>[\w.-]++)["']?[ \t]*+[:=,][ \t]*+)?(?:{_QUOTED})""")
_SETTING = re.compile(r"(?:export |- )?(?P<name>[\w.-]++)[ \t]*+(?:=|:(?!\S))[ \t]*+(?P<value>.*)")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_SEPARATORS = re.compile(r"""[\s,;:@=&?"'<>]+""")
_COMMON = re.compile(
    r"true|false|yes|no|on|off|null|none|\d{1,3}|\W*|-----.*-----|\[[\w .-]+\]|\$\{?\w+\}?"
    r"|dev|development|prod|production|staging|test|testing|local|debug|info|warn|warning|error|verbose|default"
    r"|enabled|disabled|required|optional|admin|root|user|username|password|secret|database|service_account|utf-?8"
    r"|postgres|postgresql|mysql|sqlite3?|mongodb|redis|rabbitmq|memcached"
    r"|(?:[a-z+]+://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::\d+)?(?:/[a-z0-9]{0,8})*",
    re.IGNORECASE,
)


@frozen
class KnownSecrets:
    """The values of some private files, ready to be masked in any text.

    `values` are masked whole, `keys` in fragments too, and the value in each of `settings` only after its name.

    `names` are all the settings' names. A diff that shows one with another value shows what the file used to hold.
    """

    values: frozenset[str] = frozenset()
    keys: frozenset[str] = frozenset()
    settings: frozenset[tuple[str, str]] = frozenset()
    names: frozenset[str] = frozenset()

    @classmethod
    def in_text(cls, text: str, public: Collection[str] = ()) -> Self:
        """Collect the secrets in one file's text. `public` are values that anyone who sees the project knows."""
        entries = [(name, value) for name, value in _entries(text) if not _is_common(name, value, public)]
        keys = {piece for _, value in entries for piece in _SEPARATORS.split(value) if _is_a_key(piece)}
        values = {text[span.start : span.end] for span in find_spans(text)}.difference(public)
        values = {value for value in values if not _COMMON.fullmatch(value)}
        settings = set()
        for name, value in entries:
            if names_a_secret(name) and len(value) >= _SHORTEST_PASSWORD:
                values.add(value)
            elif len(entries) > _MOST_PLAIN_VALUES:
                continue
            elif len(value) >= _SHORTEST_DISTINCTIVE:
                values.add(value)
            elif name:
                settings.add((name, value))
        values.update([form for value in values for form in _encodings(value)])
        names = {name for name, _ in entries if name.isupper()}
        return cls(frozenset(values), frozenset(keys), frozenset(settings), frozenset(names))

    @classmethod
    def of_all(cls, parts: Collection[Self]) -> Self:
        return cls(
            frozenset(value for part in parts for value in part.values),
            frozenset(key for part in parts for key in part.keys),
            frozenset(setting for part in parts for setting in part.settings),
            frozenset(name for part in parts for name in part.names),
        )

    def __bool__(self) -> bool:
        return bool(self.values or self.keys or self.settings)

    def mask(self, text: str) -> str:
        """Put `[REDACTED:private-file]` in place of each secret in `text`."""
        spans = [Span(start, end, _KIND) for start, end in self._places(text)]
        if not spans:
            return text
        return replace_spans(text, without_overlaps(spans), lambda span: span.kind)

    def mask_within(self, value: T) -> T:
        """Return a result, an outcome or a request with every string in it masked."""
        if not self:
            return value
        return map_strings(value, self.mask)

    def _places(self, text: str) -> Iterator[tuple[int, int]]:
        for value in self.values:
            for start in _occurrences(value, text):
                if len(value) >= _SHORTEST_FRAGMENT or _stands_alone(text, start, start + len(value)):
                    yield start, start + len(value)
        for key in self.keys:
            yield from _fragments(key, text)
        for name, value in self.settings:
            if name in text:
                for found in re.finditer(rf"""\b{re.escape(name)}(?:=|["']?: ?)["']?({re.escape(value)})\b""", text):
                    yield found.span(1)
        for name in self.names:
            if f"{name}=" in text:
                for found in re.finditer(rf"(?m)^[-+](?:export )?{re.escape(name)}=([^\r\n]+)", text):
                    yield found.span(1)


def map_strings(value: T, change: Callable[[str], str]) -> T:
    """Copy nested attrs objects, tuples, lists and dictionaries, with `change` applied to each string."""
    found: Any = value
    if type(found) is str:
        found = change(found)
    elif type(found) in (tuple, list):
        found = type(found)(map_strings(each, change) for each in found)
    elif type(found) is dict:
        found = {map_strings(key, change): map_strings(each, change) for key, each in found.items()}
    elif attrs.has(type(found)):
        fields = [field for field in attrs.fields(type(found)) if field.init and field.name not in ("kind", "verdict")]
        old = {field.alias: getattr(found, field.name) for field in fields}
        new = {name: map_strings(each, change) for name, each in old.items()}
        if new != old:
            found = attrs.evolve(found, **new)
    result: T = found
    return result


def plain_values(text: str) -> set[str]:
    """Collect every value in a file of settings, such as the `.env.example` that shows which are no secret."""
    return {value for _, value in _entries(text)}


def _entries(text: str) -> Iterator[tuple[str, str]]:
    """Yield each value with its name, if it has one, from `.env`, INI, YAML, TOML, JSON or a bare line."""
    for line in map(str.strip, text.splitlines()):
        uncommented = line.removeprefix("#").strip()
        if _SETTING.fullmatch(uncommented):  # A setting that is commented out is still a secret.
            line = uncommented
        if line.startswith("#"):
            continue
        setting = _SETTING.fullmatch(line)
        if setting and not setting["value"].startswith(('"', "'", "[", "{")):
            yield setting["name"], _COMMENT.sub("", setting["value"]).strip()
        elif strings := list(_NAMED_STRING.finditer(line)):
            for string in strings:
                if not line[string.end() : string.end() + 8].lstrip().startswith(":"):  # That is a name in JSON.
                    value = string["double"] or string["single"] or ""
                    yield from ((string["name"] or "", part) for part in value.split("\\n"))
        else:
            yield "", line.removeprefix("- ")


def _is_common(name: str, value: str, public: Collection[str]) -> bool:
    if value in public or _COMMON.fullmatch(value):
        return True
    if value.isdigit() and name.lower().endswith("port"):
        return True
    return is_stand_in(value) and not any(map(_is_a_key, _SEPARATORS.split(value)))


def _is_a_key(piece: str) -> bool:
    return not piece.startswith("//") and looks_generated(piece)


def _encodings(value: str) -> Iterable[str]:
    """List how programs write `value` in JSON, in a URL and, at each of three alignments, within base64."""
    if len(value) < _SHORTEST_DISTINCTIVE or "\n" in value:
        return []
    data = value.encode(errors="replace")
    forms = [json.dumps(value)[1:-1], quote(data, safe="")]
    for skipped in range(3):
        whole_groups = data[skipped:][: (len(data) - skipped) // 3 * 3]
        forms.append(base64.b64encode(whole_groups).decode())
    return forms


def _occurrences(value: str, text: str) -> Iterator[int]:
    start = text.find(value)
    while start >= 0:
        yield start
        start = text.find(value, start + len(value))


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Say whether the match is no part of a longer word. One that is no word itself stands alone anywhere."""
    if not (text[start:end].isalpha() or text[start:end].isdigit()):
        return True
    is_same_kind = str.isalpha if text[start].isalpha() else str.isdigit
    follows_colour = start > 1 and text[start - 1] == "m" and text[start - 2] in "0123456789["
    return (follows_colour or not is_same_kind(text[start - 1 : start])) and not is_same_kind(text[end : end + 1])


def _fragments(key: str, text: str) -> Iterator[tuple[int, int]]:
    """Find the parts of `key` in `text`, as when a long line was cut or a test runner left its middle out."""
    offsets = {0, len(key) - _PROBE}
    if len(key) <= _LONGEST_WITH_FRAGMENTS:
        offsets.update(range(0, len(key) - _PROBE, _PROBE))
    for offset in offsets:
        for found in _occurrences(key[offset : offset + _PROBE], text):
            origin = found - offset  # Where in `text` the whole key would start.
            start, end = found, found + _PROBE
            while start > max(origin, 0) and text[start - 1] == key[start - 1 - origin]:
                start -= 1
            while end < min(origin + len(key), len(text)) and text[end] == key[end - origin]:
                end += 1
            if end - start >= _SHORTEST_FRAGMENT:
                yield start, end
