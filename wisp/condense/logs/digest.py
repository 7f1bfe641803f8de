"""Turns a log's groups into its distinct messages, ranked and with no credential in them."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import accumulate, chain
from operator import attrgetter
from typing import Literal

from attrs import frozen

from wisp.base.text import counted, one_line, shorten
from wisp.condense.condenser_report import Report, fitting, left_out
from wisp.condense.logs.grouping import MAX_LINE, Grouper
from wisp.condense.logs.groups import Group
from wisp.condense.logs.header import timestamp_of
from wisp.condense.logs.severity import SEVERITIES, Severity, worst
from wisp.condense.logs.template import Slot, template_of
from wisp.privacy.redaction import find_spans, mask_private_keys, mask_secrets

MOST_GROUPS = 30
_MAX_TEXT = 300
_MAX_FRAME = 160


@frozen
class Message:
    """One distinct message of a log.

    `detail` is the template with the values of those slots that have few. `frames` are of the first stack trace.
    """

    severity: Severity
    count: int
    template: str
    example: str
    first_line: int
    last_line: int
    first_seen: str | None
    last_seen: str | None
    detail: str | None = None
    frames: tuple[str, ...] | None = None


@frozen
class Digest:
    """The result of `condense_log`. `severities` counts lines, and a trace's frames with the line that owns it."""

    lines: int
    templates: int
    more: bool
    severities: dict[Severity, int]
    groups: tuple[Message, ...]
    kind: Literal["log"] = "log"


def digest_log(parts: Iterable[tuple[str, int]], max_groups: int) -> Report:
    """Condense a log. `parts` are its text, each with the number of its first line."""
    log = Grouper()
    for text, first_line in parts:
        log.add(mask_private_keys(text), first_line)
    ranked = sorted(log.groups(), key=lambda group: (SEVERITIES.index(group.severity), -group.count))
    quotes: list[str] = []
    messages = fitting((_message(group, quotes) for group in ranked), max_groups, default=MOST_GROUPS)
    # Masking a whole log takes longer than condensing it, so only the lines that are quoted are looked at.
    if find_spans("\n".join(quotes)):
        messages = fitting((_masked_message(group, log) for group in ranked), max_groups, default=MOST_GROUPS)
    hidden = ranked[len(messages) :]
    severities = Counter(log.dropped)
    for group in ranked:
        severities[group.severity] += sum(lines.count + lines.frame_lines for lines in group.lines.values())
    in_order = {severity: severities[severity] for severity in SEVERITIES if severities[severity]}
    digest = Digest(log.lines, len(ranked), bool(hidden or log.dropped), in_order, messages)
    return Report(_headline(digest), tuple(chain(*map(_rows, messages))), digest, _notes(log, hidden))


def _message(
    group: Group, quotes: list[str], template: Slot | None = None, mask: Callable[[str], str] = str
) -> Message:
    """Describe a group, and append each line that the description quotes from to `quotes`."""
    members = group.lines.values()
    first = min((lines.first for lines in members), key=attrgetter("number"))
    last = max((lines.last for lines in members), key=attrgetter("number"))
    _, frames = min(filter(None, (lines.trace for lines in members)), default=(0, ()))
    template = template or template_of(group)
    quotes += dict.fromkeys((first.written, *template.quotes, *frames))
    return Message(
        group.severity,
        group.count,
        shorten(template.plain, _MAX_TEXT),
        shorten(_last_line(mask(first.written)), _MAX_TEXT),
        first.number,
        last.number,
        timestamp_of(first.plain),
        timestamp_of(last.plain),
        shorten(template.detail, 2 * _MAX_TEXT) if template.detail != template.plain else None,
        tuple(shorten(mask(frame), _MAX_FRAME) for frame in frames) or None,
    )


def _masked_message(group: Group, log: Grouper) -> Message:
    """Describe a group. If that would quote a credential, make its template again from masked lines."""
    quotes: list[str] = []
    message = _message(group, quotes)
    if not find_spans("\n".join(quotes)):
        return message
    members = group.lines.values()
    held = [line for lines in members for line in lines.written]
    if len(held) < group.count:
        tallies = (column for lines in members for column in lines.columns or ())
        held = list({line: None for tally in tallies for _, line in tally.values.values()} | dict.fromkeys(held))
    masked = mask_secrets("\n".join(held)).split("\n")
    ends = accumulate(line.count("\n") + 1 for line in held)
    again = Grouper(like=log)
    again.add("\n".join(masked[end - 1] for end in ends))
    largest = max(again.groups(), key=attrgetter("count"), default=None)
    template = template_of(largest) if largest else Slot("", "")
    if not largest or largest.count != group.count:  # The counts of its values would be of only some of the lines.
        template = Slot(template.plain, template.plain)
    return _message(group, [], template, mask_secrets)


def _last_line(text: str) -> str:
    return text.rpartition("\n")[2]


def _headline(digest: Digest) -> str:
    size = f"{counted(digest.lines, 'line')}, {counted(digest.templates, 'distinct message')}"
    return "; ".join([size, *(f"{count:,} {severity}" for severity, count in digest.severities.items())])


def _rows(message: Message) -> list[str]:
    first, last = message.first_line, message.last_line
    place = f"line {first}" if first == last else f"lines {first}-{last}"
    text = message.detail or message.template or "(no message)"
    row = f"{message.severity}\t×{message.count}\t{place}\t{one_line(text)}"
    return [row, *(f"\tat {one_line(frame)}" for frame in message.frames or ())]


def _notes(log: Grouper, hidden: list[Group]) -> tuple[str, ...]:
    notes = []
    if hidden:
        lines = counted(sum(group.count for group in hidden), "line")
        notes += [
            f"{note} ({lines}, {hidden[0].severity} at worst)" for note in left_out(len(hidden), "group", "max_groups")
        ]
    if log.dropped:
        rare, level = counted(log.dropped.total(), "line"), worst(*log.dropped)
        notes.append(f"{rare} ({level} at worst) counted but in no group, since so few lines are alike")
    if log.frame_lines:
        notes.append(
            f"{counted(log.frame_lines, 'line')} of stack traces folded into the lines that name their failures"
        )
    if log.long_lines:
        notes.append(f"{counted(log.long_lines, 'long line')} grouped by the first {MAX_LINE:,} characters")
    return tuple(notes)
