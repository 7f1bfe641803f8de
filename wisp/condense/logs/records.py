"""Rewrites lines of JSON or logfmt as plain ones: the time, the level, the message, then the other fields."""

import json
import re
from collections.abc import Iterator
from typing import Any

from wisp.condense.logs.data_words import GLUE

_TIME_KEYS = ("time", "timestamp", "ts", "@timestamp", "@t", "t", "asctime", "datetime", "date", "Timestamp", "t.$date")
_LEVEL_KEYS = (
    *("level", "severity", "levelname", "lvl", "log.level", "loglevel", "@l"),
    *("level_name", "Level", "LogLevel", "severity_text", "severityText", "SeverityText"),
)
_MESSAGE_KEYS = (
    "msg",
    "message",
    "event",
    "@m",
    "@mt",
    "log",
    "fields.message",
    "Message",
    "MESSAGE",
    "text",
    "body",
    "Body",
    "kind",
)
# pino and bunyan count in tens, and syslog down from 7.
_NUMBERED_LEVELS = {"60": "fatal", "50": "error", "40": "warn", "30": "info", "20": "debug", "10": "trace"} | dict(
    zip("01234567", ("emerg", "alert", "crit", "error", "warn", "notice", "info", "debug"), strict=True)
)
_MAX_DEPTH = 3
_MAX_VALUE = 200

# What Kubernetes puts after the time of each line. Its F is for a full line, and is no level.
_STREAM = re.compile(r"(?m)^(\S{20,40}) std(?:out|err) [FP] ")
# What docker compose, kubectl and their like put before a program's line: its name, a time, or both.
_CARRIER = r"(?:(?P<source>[\w.-]{1,80}) +\| |\[(?P<pod>pod/\S{1,200})\] )?(?:(?P<time>\d{4}-\S{15,35}) )?"
_CARRIED_JSON = re.compile(rf'{_CARRIER}(?=\{{ ?")')
_STARTS_RECORD = re.compile(r'\n(?:\{ "|[a-z_@][\w.]{0,20}+=)')
_LOGFMT_START = re.compile(r"[a-z_@][\w.]{0,20}+=")
_LOGFMT_PAIR = re.compile(r'(?:^| +)([\w.@-]+)=(?:"((?:[^"\\]|\\.)*+)"|(\S*))|.+')


def plain_records(text: str, wording: str) -> str:
    """Rewrite each record in `text`, or return `text` itself if it has none. `wording` is from `Shapes`."""
    if _STREAM.match(text):
        text = _STREAM.sub(r"\1 ", text)
    has_records = '{"' in wording or _STARTS_RECORD.search("\n" + wording)
    return "\n".join(map(_as_plain, text.split("\n"))) if has_records else text


def _as_plain(line: str) -> str:
    """Rewrite one record as a plain line. Any other line is returned as it is."""
    carrier = _CARRIED_JSON.match(line)
    fields = _json_fields(line[carrier.end() :]) if carrier else _logfmt_fields(line)
    if not fields:
        return line
    if fields.get("log", "").startswith('{"') and (inner := _json_fields(fields["log"])):  # Docker's own files.
        fields = {key: value for key, value in fields.items() if key != "log"} | inner
    if "t.$date" in fields:  # MongoDB
        fields["level"] = fields.pop("s", "")
    if carrier:
        fields = {key: value for key, value in carrier.groupdict().items() if value} | fields
    time, level, message = (_take(fields, keys) for keys in (_TIME_KEYS, _LEVEL_KEYS, _MESSAGE_KEYS))
    level = _NUMBERED_LEVELS.get(level, level).upper()
    rest = (f"{GLUE.join(key.split())}={GLUE}{GLUE.join(value[:_MAX_VALUE].split())}" for key, value in fields.items())
    return " ".join(f"{time} {level} {message}".split() + sorted(rest))


def _take(fields: dict[str, str], keys: tuple[str, ...]) -> str:
    for key in keys:
        if key in fields:
            return fields.pop(key)
    return ""


def _json_fields(line: str) -> dict[str, str]:
    try:
        return dict(_flatten(json.loads(line)))
    except (ValueError, RecursionError):
        return {}


def _flatten(record: dict[str, Any], prefix: str = "", depth: int = 1) -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, str):
            yield prefix + key, value
        elif isinstance(value, dict) and depth < _MAX_DEPTH:
            yield from _flatten(value, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key, str(value) if type(value) in (int, float) else json.dumps(value, ensure_ascii=False)


def _logfmt_fields(line: str) -> dict[str, str]:
    if not _LOGFMT_START.match(line):
        return {}
    pairs = _LOGFMT_PAIR.findall(line.rstrip())
    # A pair with no key is a character that is not logfmt.
    if len(pairs) < 2 or not all(key for key, _, _ in pairs):
        return {}
    return {key: quoted or bare for key, quoted, bare in pairs}
