"""Choosing the logs that a question is about, and telling a model of the lines that it may mean. All of it blocks."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from wisp.base.errors import WispError
from wisp.base.files import open_regular
from wisp.base.text import shorten
from wisp.condense.input import MIB, Input, Rest
from wisp.condense.logs.header import timestamp_of
from wisp.jobs.data.log_table import read_logs
from wisp.privacy.redaction import mask_secrets
from wisp.workspace.tables.attempts import Material, quotations_in
from wisp.workspace.tables.loader import load
from wisp.workspace.tables.schema import Column, Database, Source, literal
from wisp.workspace.tables.sql_engine import Engine, open_engine
from wisp.workspace.tables.table_description import Mention, describe, find_mentions, key_words, words_of

_SEARCHED_BYTES = 16 * MIB
_SHOWN_LINES = 3
_MOST_MESSAGES = 5000
_NEGATIONS = frozenset({"not", "no", "never", "without"})
_OF_COUNTING = """
a an any appear are contain containing count did do does entries have has how in is it lines log logged many match
matching mention messages number occur occurrences of often s say saying show that the there this times total up with
"""
_ALWAYS_SHOWN = ("line", "time", "level", "message", "text", "file", "ip", "user", "path", "status", "duration_ms")
_OF_ANY_LOG = frozenset({"log", "line", "file", "time", "often", "say", "message", "happened", "caused"})


def choose_logs(question: str, logs: Sequence[Source]) -> list[Source]:
    """Keep the logs whose names or lines hold most of the question's words."""
    asked = key_words(question) - _OF_ANY_LOG
    scores = {log: 3 * len(asked & set(words_of(log.name))) + _words_held(log.path, asked) for log in logs}
    return [log for log in logs if scores[log] == max(scores.values())]


def _words_held(path: Path, words: set[str]) -> int:
    wanted = set(words)
    with suppress(OSError, WispError), open_regular(path) as file:
        start = file.read(MIB)
        given = Input(start, rest=Rest(file.fileno(), len(start)))
        for block in given.blocks():
            text = block.text.lower()
            wanted = {word for word in wanted if not re.search(rf"{re.escape(word)}(?<![^\W_]{word})(?!\d)", text)}
            if not wanted or given.source.bytes > _SEARCHED_BYTES:
                break
    return len(words) - len(wanted)


def load_logs(logs: Sequence[Source], cache: Path) -> Database:
    source = Source(logs[0].path, ", ".join(log.name for log in logs), read=read_logs, parts=tuple(logs))
    return load([source], cache / "tables")


def gather_logs(logs: Sequence[Source], cache: Path, question: str, hides_secrets: bool, earlier: str) -> Material:
    """Load the logs as one table, and describe it with the lines that share most words with the question."""
    database = load_logs(logs, cache)
    [table] = database.tables
    asked = key_words(f"{earlier} {question}")
    hidden = {"severity", "file"} if len(logs) == 1 else {"severity"}
    with open_engine(database) as engine:
        counts = engine.run(f"SELECT {', '.join(f'count({column.name})' for column in table.columns)} FROM log", 1)
        total = int(counts.rows[0][0] or 0)
        # A level that only a few lines state would miss most errors.
        columns = [
            column if _is_worth_examples(column, asked) else evolve(column, examples=())
            for column, count in zip(table.columns, counts.rows[0], strict=True)
            if column.name not in hidden and int(count or 0) > (total // 5 if column.name == "level" else 0)
        ]
        fields = tuple(column for column in columns if column.name not in ("message", "text"))
        of_fields = evolve(engine, database=Database((evolve(table, columns=fields),)))
        mentions = [each for each in find_mentions(of_fields, question) if each.is_whole]
        lines = _lines_like(engine, f"{earlier} {question}")
    if phrase := _longest_phrase(question, lines):
        inside = set(words_of(phrase))
        mentions = [each for each in mentions if not inside.issuperset(words_of(each.value))]
        mentions.append(Mention(table.name, "text", phrase, is_whole=True, is_phrase=True))
    # A model finds a use for whatever field it sees, so it sees those of the lines that the question may mean.
    in_view = asked | set(words_of(" ".join([*lines, *(each.column for each in mentions)])))
    columns = [each for each in columns if each.name in _ALWAYS_SHOWN or in_view.intersection(words_of(each.name))]
    shown = Database((evolve(table, columns=tuple(columns)),))
    description = [describe(shown, f"{earlier} {question}", mentions)]
    description += [f"-- log.text has {literal(_without_time(line))}" for line in lines]
    return Material(question, database, mask_secrets("\n".join(description)), tuple(mentions), hides_secrets, earlier)


def phrase_to_count(material: Material) -> str | None:
    """Find the words that a question quotes from a log, if it only asks how many lines have them."""
    phrases = quotations_in(material.question) or [each.value for each in material.mentions if each.is_phrase]
    if len(phrases) != 1:
        return None
    own = words_of(f"{phrases[0]} {material.database.tables[0].source} {_OF_COUNTING}")
    return phrases[0] if set(words_of(material.question)).issubset(own) else None


def _is_worth_examples(column: Column, asked: set[str]) -> bool:
    """The lines that are shown have the other fields' values already."""
    if column.name in ("message", "text", "line"):
        return False
    return column.name in ("time", "level", "status", "file") or bool(asked.intersection(words_of(column.name)))


def _lines_like(engine: Engine, question: str) -> list[str]:
    """Fetch a line of each message that shares most words with the question. A rare word counts for more."""
    query = (
        "SELECT substr(min(text), 1, 400) FROM log WHERE message IS NOT NULL GROUP BY message ORDER BY count(*) DESC"
    )
    lines = [text for (text,) in engine.run(query, _MOST_MESSAGES).rows if text]
    asked = {word[:5] for word in key_words(question) - _OF_ANY_LOG}
    shared = {line: asked.intersection(word[:5] for word in words_of(line)) for line in lines}
    holders = {word: sum(word in words for words in shared.values()) for word in asked}
    lines.sort(key=lambda line: -sum(1 + 1 / holders[word] for word in shared[line]))
    return [line for line in lines[:_SHOWN_LINES] if shared[line]] or lines[:1]


def _longest_phrase(question: str, lines: Sequence[str]) -> str | None:
    """Find the longest run of the question's words that a line has too, if it says enough to be a quotation."""
    words = re.findall(r"[^\W_]+", question.lower())[:60]
    runs = (words[start : start + size] for size in range(12, 1, -1) for start in range(len(words) - size + 1))
    for run in runs:
        phrase = " ".join(run)
        is_telling = len(key_words(phrase)) + len(_NEGATIONS.intersection(run)) > 1
        has_clear_ends = all(key_words(word) or word in _NEGATIONS for word in (run[0], run[-1]))
        if is_telling and has_clear_ends and any(re.search(rf"(?i)\b{phrase}\b", line) for line in lines):
            return phrase
    return None


def _without_time(line: str) -> str:
    """A timestamp takes a model some twenty tokens to read."""
    stamp = timestamp_of(line)
    return shorten(" ".join((line.replace(stamp, "…", 1) if stamp else line).split()), 120)
