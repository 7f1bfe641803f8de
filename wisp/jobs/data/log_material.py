"""Choosing the logs that a question is about, and telling a model of the lines that it may mean. All of it blocks."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import evolve, frozen

from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular
from wisp.base.text import shorten
from wisp.condense.input import MIB, Input, Rest
from wisp.condense.logs.header import timestamp_of
from wisp.jobs.data.log_table import read_logs
from wisp.privacy.redaction import mask_secrets
from wisp.workspace.tables.loader import load
from wisp.workspace.tables.material import Material, quotations_in
from wisp.workspace.tables.mentions import Mention, find_mentions
from wisp.workspace.tables.name_words import OF_ANY_LOG, key_words, stems, words_of
from wisp.workspace.tables.schema import Column, Database, Source, Table, literal
from wisp.workspace.tables.sql_engine import Engine, open_engine
from wisp.workspace.tables.table_description import describe

_SEARCHED_BYTES = 16 * MIB
_SHOWN_LINES = 3
_LONGEST_SHOWN_LINE = 120
_MOST_MESSAGES = 5000
_STEM, _LONGEST_STEM = 4, 6
_MOST_WORDS = 60
_LONGEST_PHRASE = 12
_NEGATIONS = frozenset({"not", "no", "never", "without"})
_OF_COUNTING = """
a an any appear are contain containing count did do does entries have has how in is it lines log logged many match
matching mention messages number occur occurrences of often s say saying show that the there this times total up with
"""
_OF_EVERY_LINE = ("line", "time", "level", "message", "text", "file")
_SHOWN_WITH_EXAMPLES = ("time", "level", "file")
_MOST_DENSE_FIELDS = 10
_FIELDS_OF_A_RECORD = 6


@frozen
class LogMatch:
    """The `words` of a question that a log holds, and a `line` with many of them, or else its first."""

    log: Source
    words: set[str]
    line: str
    score: int


def rank_logs(question: str, logs: Sequence[Source]) -> list[LogMatch]:
    """Order the logs by how many of the question's words their names and their lines hold."""
    asked = key_words(question) - OF_ANY_LOG
    matches = []
    for log in logs:
        lines = _first_lines_with(log.path, {"", *asked})
        held = set(lines) - {""}
        _, best = max(((sum(_stem(word) in line for word in held), line) for line in lines.values()), default=(0, ""))
        matches.append(LogMatch(log, held, _without_time(best), 3 * len(asked & set(words_of(log.name))) + len(held)))
    return sorted(matches, key=lambda match: -match.score)


def _first_lines_with(path: Path, words: set[str]) -> dict[str, str]:
    """Find for each word the first line in which a word starts as it does."""
    lines: dict[str, str] = {}
    with suppress(OSError, WispError), open_regular(path) as file:
        start = file.read(MIB)
        given = Input(start, rest=Rest(file.fileno(), len(start)))
        for block in given.blocks():
            text = block.text.lower()
            for word in words - set(lines):
                # The pattern begins with the word, and only then looks behind it, which is many times quicker.
                if found := re.search(rf"{_stem(word)}(?<![^\W_]{_stem(word)})(?!\d)[^\n]*", text):
                    lines[word] = text[text.rfind("\n", 0, found.start()) + 1 : found.end()]
            if len(lines) == len(words) or given.source.bytes > _SEARCHED_BYTES:
                break
    return lines


def _stem(word: str) -> str:
    return word[:_LONGEST_STEM] if word.isalpha() else word


def gather_logs(
    logs: Sequence[Source], cache: Path, question: str, hides_secrets: bool, earlier: str, names: Mapping[str, str]
) -> Material:
    """Load the logs as one table, and describe it with the lines that share most words with the question.

    `names` are for columns that the log does not name. Of those, only the ones that are described keep their `sample`.
    """
    source = Source(logs[0].path, ", ".join(log.name for log in logs), read=read_logs, parts=tuple(logs))
    [table] = load([source], cache / "tables").tables
    columns = [evolve(each, name=names[each.name], sample="") if each.name in names else each for each in table.columns]
    table = evolve(table, columns=tuple(columns))
    in_full = f"{earlier} {question}"
    with open_engine(Database((table,))) as engine:
        shares = _useful_columns(table, engine, has_several_files=len(logs) > 1)
        fields = evolve(table, columns=tuple(each for each in shares if each.name not in ("message", "text")))
        mentions = [each for each in find_mentions(engine, [fields], question) if each.is_whole]
        filled = _lines_with_their_fields(engine, fields.columns)
    lines = _lines_like(in_full, list(filled), _dense_fields(shares))
    if phrase := _longest_phrase(question, lines):
        mentions = [each for each in mentions if not set(words_of(each.value)) <= set(words_of(phrase))]
        mentions.append(Mention(table.name, "text", phrase, is_whole=True, is_phrase=True))

    in_view = {each.column for each in mentions}.union(*map(filled.__getitem__, lines))
    shown = evolve(table, columns=_columns_to_show(shares, key_words(in_full), in_view))
    description = [describe(Database((shown,)), in_full, mentions)]
    description += [f"-- log.text has {literal(_without_time(line))}" for line in lines]
    columns = [each if shown.column(each.name) else evolve(each, sample="") for each in columns]
    database = Database((evolve(table, columns=tuple(columns)),))
    return Material(question, database, mask_secrets("\n".join(description)), tuple(mentions), hides_secrets, earlier)


def phrase_to_count(material: Material) -> str | None:
    """Find the words that a question quotes from a log, if it only asks how many lines have them."""
    phrases = quotations_in(material.question) or [each.value for each in material.mentions if each.is_phrase]
    if len(phrases) != 1:
        return None
    expected = words_of(f"{phrases[0]} {material.database.tables[0].source} {_OF_COUNTING}")
    if set(words_of(material.question)).issubset(expected):
        return phrases[0]
    return None


def _useful_columns(table: Table, engine: Engine, *, has_several_files: bool) -> dict[Column, float]:
    """Give the share of lines that have each column. Leave out those that are empty, or would mislead a model."""
    [counts] = engine.run(f"SELECT {', '.join(f'count({column.name})' for column in table.columns)} FROM log", 1).rows
    filled = {column.name: int(count or 0) for column, count in zip(table.columns, counts, strict=True)}
    hidden = {"severity"}
    if not has_several_files:
        hidden.add("file")
    if 5 * filled["level"] <= filled["message"]:  # A level that only a few lines state would miss most errors.
        hidden.add("level")
    hidden |= {each.name for each in table.columns if each.name in ("host", "component") and len(each.examples) == 1}
    useful = [column for column in table.columns if filled[column.name] and column.name not in hidden]
    return {column: filled[column.name] / filled["line"] for column in useful}


def _dense_fields(shares: Mapping[Column, float]) -> list[Column]:
    """List the fields that most lines have."""
    dense = [column for column in shares if shares[column] > 0.5 and column.name not in _OF_EVERY_LINE]
    return dense[:_MOST_DENSE_FIELDS]


def _columns_to_show(shares: Mapping[Column, float], asked: set[str], in_view: set[str]) -> tuple[Column, ...]:
    """Pick the fields that most lines have, and those that the question may mean. A model finds a use for any other."""
    shown = []
    for column in shares:
        words = set(words_of(column.name))
        is_asked_for = bool(stems(words, _STEM) & stems(asked, _STEM)) and column.name not in _OF_EVERY_LINE
        is_in_view = column.name in in_view and not column.doubt
        if is_asked_for or column.name in _SHOWN_WITH_EXAMPLES:
            shown.append(column)
        elif column.name in (*_OF_EVERY_LINE, "ip", "user") or column in _dense_fields(shares) or is_in_view:
            shown.append(evolve(column, examples=()))  # The lines that are shown have its values already.
    return tuple(shown)


def _lines_with_their_fields(engine: Engine, fields: Sequence[Column]) -> dict[str, set[str]]:
    """Fetch a line of each message, the commonest first, with the names of the fields that the message has."""
    cells = ", ".join(["substr(min(text), 1, 400)", *(f"count({field.name})" for field in fields)])
    query = f"SELECT {cells} FROM log WHERE message IS NOT NULL GROUP BY message ORDER BY count(*) DESC, 1"
    return {
        text: {field.name for field, count in zip(fields, counts, strict=True) if count != "0"}
        for text, *counts in engine.run(query, _MOST_MESSAGES).rows
        if text
    }


def _lines_like(question: str, lines: list[str], fields: Sequence[Column]) -> list[str]:
    """Pick the lines that share most words with the question. A rare word counts for more."""
    words = key_words(question) - OF_ANY_LOG - set(words_of(" ".join(field.name for field in fields)))
    asked = stems((word for word in words if not word.isdigit() and len(word) > 2), _STEM)
    shared = {line: {stem for stem in asked if re.search(rf"(?i)(?<![a-z]){stem}", line)} for line in lines}
    holders = {word: sum(word in words for words in shared.values()) for word in asked}
    lines.sort(key=lambda line: -sum(1 + 1 / holders[word] for word in shared[line]))
    like = [line for line in lines[:_SHOWN_LINES] if shared[line]]
    if len(fields) >= _FIELDS_OF_A_RECORD:  # The fields say nearly all that a line does, in far fewer tokens.
        return like[:1]
    return like or _one_of_each_kind(lines)


def _one_of_each_kind(lines: Sequence[str]) -> list[str]:
    """Pick the first few lines that are not much like one another, to show what a log is about."""
    picked: dict[str, set[str]] = {}
    for line in lines:
        words = {word for word in words_of(_without_time(line)) if word.isalpha()}
        if all(len(words - other) > 1 for other in picked.values()):
            picked[line] = words
        if len(picked) == _SHOWN_LINES:
            break
    return list(picked)


def _longest_phrase(question: str, lines: Sequence[str]) -> str | None:
    """Find the longest run of the question's words that a line has too, if it says enough to be a quotation."""
    words = re.findall(r"[^\W_]+", question.lower())[:_MOST_WORDS]
    for size in range(_LONGEST_PHRASE, 1, -1):
        for start in range(len(words) - size + 1):
            run = words[start : start + size]
            telling = [word for word in run if key_words(word) or word in _NEGATIONS]
            if len(telling) < 2 or telling[0] != run[0] or telling[-1] != run[-1]:
                continue
            if any(re.search(rf"(?i)\b{' '.join(run)}\b", line) for line in lines):
                return " ".join(run)
    return None


def _without_time(line: str) -> str:
    """Shorten a line for the prompt. Its timestamp alone would take a model some twenty tokens to read."""
    if stamp := timestamp_of(line):
        line = line.replace(stamp, "…", 1)
    return shorten(" ".join(line.split()), _LONGEST_SHOWN_LINE)
