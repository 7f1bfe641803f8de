"""The fields that vary from line to line of a log, such as an address or a status, and the SQL that extracts them.

The patterns serve Python, which finds out from one line of each message what fields a log has, and DuckDB, which
applies them to the column `plain` of every line.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from attrs import frozen

from wisp.condense.logs.data_words import GLUE
from wisp.workspace.tables.name_words import CAMEL_CASE_GAP
from wisp.workspace.tables.schema import IPV4, literal

_MOST_FIELDS = 40

_METHOD = r"\b(?:GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS)"
_STATUS = "[1-5][0-9][0-9]"
# What follows the request in an access log: `"GET / HTTP/1.1" 200 512 "referrer" "agent"`.
_RESPONSE = rf'" {_STATUS} [0-9-]+'
_ID_IN_A_PATH = r"/(?:[0-9a-f][0-9a-f-]{15,}|[0-9]+)\b"
_IPV6 = r"[0-9a-f]{1,4}:(?:[0-9a-f]{1,4}:){6}[0-9a-f]{1,4}|(?:[0-9a-f]{1,4}:){1,6}(?::[0-9a-f]{1,4}){1,6}"
_TOP_LEVELS = "com|org|net|edu|gov|io|dev|app|info|example|test|local|lan|internal|uk|de|fr|nl|eu|cn|jp|hk|ru|br|au|ca"
_SYSLOG_TIME = r"^(?:[A-Z][a-z]{2} +[0-9]+ [0-9:]{8}|[0-9-]{10}T[0-9:.]+(?:Z|[-+][0-9:]+))"
_DURATION = r"(?:^|[\s=:(\[|\x01])([0-9]+(?:\.[0-9]+)?)[ \x01]?(ns|[µμu]s|ms|s|secs?|seconds?)\b"
_IN_MILLISECONDS = {"ns": 0.000001, "us": 0.001, "µs": 0.001, "μs": 0.001, "ms": 1}

# Fields that many logs have and none of them names. The first pattern that matches a line gives its value.
_USUAL_FIELDS = {
    "ip": (rf"^({_IPV6}|::1)\b", rf"(?:^|[^0-9.])({IPV4})(?:$|[^0-9])", rf'[\s"\[\x01]({_IPV6}|::1)(?:$|[\s",\]])'),
    "user": (
        r"(?:Failed|Accepted) [\w/-]+ for (?:i[a-z]+ user )?([\w.@-]+)",
        r"(?:[Ii]nvalid|[Ii]llegal|for|authenticating) user \"?([\w.@-]+)",
        r"sudo(?:\[[0-9]+\])?: +([\w.@-]+) : ",
        r"^\S+ (?:\S+ )?- (\w[\w.@-]*) \[[0-9]",
    ),
    "host": (rf"{_SYSLOG_TIME} ([a-z][\w.-]*|[A-Z][\w.-]*[a-z0-9][\w.-]*) [\w./()-]+(?:\[[0-9]+\]:|:) ",),
    "method": (rf'({_METHOD}) +"?(?:/|https?:)',),
    "path": (rf'{_METHOD} +"?(?:https?://[^/\s]+)?(/[^\s?"]*)',),
    "status": (
        rf'{_METHOD} \S+(?: HTTP/[0-9.]+)?"? (?:[-=>|]+ )?({_STATUS})(?:$|[\s,;)])',
        rf'" ({_STATUS}) [0-9-]+(?: "|$)',
        rf"(?:\||Completed) ({_STATUS}) [|A-Z]",
        rf" (?:[-+]?[0-9]+/){{4}}[-+]?[0-9]+ ({_STATUS}) ",
    ),
    "bytes": (rf'" {_STATUS} ([0-9]+)(?: "|$| [0-9])',),
    "referrer": (rf'{_RESPONSE} "([^"-][^"]*)"',),
    "agent": (rf'{_RESPONSE} "[^"]*" "([^"]*)"',),
    "request_time": (rf'{_RESPONSE}(?: "[^"]*")* ([0-9]+(?:\.[0-9]+)?)(?: [0-9.-]+)*$',),
    "duration_ms": (_DURATION,),
    "component": (r" - ([A-Za-z_][\w.]*) - [A-Z]{4,8} - ", r"^[A-Z]{4,8}:([A-Za-z_][\w.]*):", r"\] ([\w.-]+\.exe) "),
    "email": (r"([\w.+-]+@[\w-]+(?:\.[\w-]+)+)",),
    "domain": (rf"(?:^|[\s=@<(\"']|//)((?:[a-z0-9-]+\.)+(?:{_TOP_LEVELS}))(?:$|[\s:/>),\[\"'])",),
    "exception": (r"(?:^|\s)((?:[\w$]+\.)*[A-Z]\w*(?:Error|Exception))(?::|$)",),
}
# It is often in the lines of a stack trace, which belong to no message.
_ALWAYS_TRIED = "exception"

_KEY = re.compile(r"(?<![^\s,;(\[])([A-Za-z_][\w.-]{0,40})=")
_VALUE = r"""\x01?["']([^"']*)["']|\x01(\S*)|([^\s,;)\]]*)"""

# IIS and CloudFront list their fields in a comment, as the W3C's extended log format has it.
_DECLARATION = "#Fields:"
_DECLARED_NAMES = {
    "c-ip": "ip",
    "s-ip": "server_ip",
    "cs-method": "method",
    "cs-uri-stem": "path",
    "cs-username": "user",
    "cs(User-Agent)": "agent",
    "cs(Referer)": "referrer",
    "sc-status": "status",
    "sc-bytes": "bytes",
}


@frozen(slots=False, eq=False)
class Message:
    """The `count` lines that have the same `words` after a `header` of so many words, with `*` for their data.

    `number` stands for it in the column `message_number`, and `samples` are a few of its lines.
    """

    number: int
    header: int
    words: tuple[str, ...]
    samples: Sequence[str]
    count: int

    @property
    def example(self) -> str:
        return self.samples[0]

    @cached_property
    def words_of_samples(self) -> list[list[str]]:
        """The samples' own words in the place of `words`."""
        split = (line.split()[self.header :] for line in self.samples)
        return [words for words in split if len(words) == len(self.words)]

    @cached_property
    def usual_fields(self) -> list[str]:
        """The usual fields that its first sample has."""
        return [name for name in _USUAL_FIELDS if _has_usual_field(self.example, name)]

    @cached_property
    def usual_values(self) -> list[str]:
        """What the usual fields find in its first sample."""
        found = (re.search(pattern, self.example) for name in self.usual_fields for pattern in _USUAL_FIELDS[name])
        return [each[1] for each in found if each]


def field_columns(messages: Sequence[Message]) -> dict[str, str]:
    """Give the SQL for each field by its name: first the usual ones, and then those that most lines have."""
    for message in messages:
        if message.example.startswith(_DECLARATION):
            return _declared_fields(message.example.split()[1:])

    lines = Counter({_ALWAYS_TRIED: 0})
    holders: defaultdict[str, defaultdict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for message in messages:
        named = dict(_named_fields(message))
        for name, sql in named.items():
            holders[name][sql].append(message.number)
        lines.update(dict.fromkeys([*message.usual_fields, *named], message.count))

    columns = {}
    for name in sorted(lines, key=lambda name: (name not in _USUAL_FIELDS, -lines[name]))[:_MOST_FIELDS]:
        # What a line names itself comes before what wisp takes for that field.
        values = [
            f"CASE WHEN message_number IN ({', '.join(map(str, numbers))}) THEN {sql} END"
            for sql, numbers in holders[name].items()
        ]
        guesses = [_usual_value(pattern) for pattern in _USUAL_FIELDS.get(name, ())]
        if name == "user":  # But sudo's `USER=` is who the user became.
            values, guesses = guesses, values
        first = ", ".join(f"nullif({value}, '')" for value in [*values, *guesses])
        columns[name] = f"replace(coalesce({first}), {literal(GLUE)}, ' ')"
    if "path" in columns and any(re.search(rf"{_METHOD} \S*{_ID_IN_A_PATH}", each.example) for each in messages):
        columns.setdefault("endpoint", f"regexp_replace({columns['path']}, {literal(_ID_IN_A_PATH)}, '/:id', 'g')")
    return columns


def is_a_usual_value(message: Message, at: int) -> bool:
    """Whether one of the usual fields has the value of this word of a message."""
    word = message.words_of_samples[0][at]
    return any(value in word and len(word) <= 2 * len(value) + 3 for value in message.usual_values)


def _declared_fields(names: Sequence[str]) -> dict[str, str]:
    columns = {}
    for position, name in enumerate(names, 1):
        value = rf"nullif(regexp_split_to_array(text, '[ \t]')[{position}], '-')"
        columns[_DECLARED_NAMES.get(name, name)] = f"CASE WHEN text NOT LIKE '#%' THEN {value} END"
    return columns


def _has_usual_field(line: str, name: str) -> bool:
    if name == "duration_ms":  # Of several durations, none is the duration.
        return len(re.findall(_DURATION, line)) == 1
    return any(re.search(pattern, line) for pattern in _USUAL_FIELDS[name])


def _named_fields(message: Message) -> Iterator[tuple[str, str]]:
    """Find the fields that a message names, as in `shop=12`, each with its SQL."""
    for key in _KEY.findall(message.example):
        pattern = literal(rf"(?:^|[\s,;(\[]){re.escape(key)}=(?:{_VALUE})")
        # Only one of the three groups matches, by how the value is quoted.
        yield (
            CAMEL_CASE_GAP.sub("_", key).lower(),
            rf"regexp_replace(regexp_extract(plain, {pattern}), {pattern}, '\1\2\3')",
        )


def _usual_value(pattern: str) -> str:
    """Give the SQL for what a pattern finds. One log may give durations in several units, so those are converted."""
    if pattern != _DURATION:
        return _group(pattern, 1)
    factors = " ".join(f"WHEN '{unit}' THEN {factor:f}" for unit, factor in _IN_MILLISECONDS.items())
    milliseconds = f"try_cast({_group(pattern, 1)} AS DOUBLE) * CASE {_group(pattern, 2)} {factors} ELSE 1000 END"
    return f"rtrim(rtrim(printf('%.6f', {milliseconds}), '0'), '.')"


def _group(pattern: str, number: int) -> str:
    return f"regexp_extract(plain, {literal(pattern)}, {number})"
