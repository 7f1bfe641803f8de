"""Choosing the files whose tables a question needs. All of it blocks."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path, PurePath

from wisp.base.errors import WispError
from wisp.workspace.files import paths_for
from wisp.workspace.tables import sqlite_file
from wisp.workspace.tables.file_table import is_json_array
from wisp.workspace.tables.name_words import key_words, names_in, words_of
from wisp.workspace.tables.schema import is_table, unpacked_name
from wisp.workspace.text_file import text_blocks

_MOST_FILES_LISTED = 50_000
_MOST_CANDIDATES = 100
_MOST_FILES = 12
_SMALL = 2 << 20


def choose_tables(question: str, named: Sequence[str], top: Path, may_read: Callable[[str], bool]) -> list[str]:
    """List the files to load, the likeliest first: those `named`, and others that the question may need.

    A small file beside the likeliest costs little to load, and may be the link between two that the question names.
    """
    asked = key_words(question)
    # Data is often kept out of Git, so what is ignored counts too if the question speaks of it, or it is in `data`.
    paths = islice(paths_for(f"{question} data csv", top), _MOST_FILES_LISTED)
    files = [
        name
        for name in (os.path.relpath(path, top) for path in paths)
        if name not in named and _may_hold_tables(name, asked, top)
    ]
    files = sorted(filter(may_read, files), key=lambda name: not asked & _title(name))[:_MOST_CANDIDATES]
    contents = {name: words_in(top / name) for name in [*named, *files]}

    def fit(name: str) -> float:
        return 3 * len(asked & _title(name)) / (len(_title(name)) or 1) + len(asked & contents[name])

    files.sort(key=fit, reverse=True)
    if not named and not files:
        return []
    chosen = list(named) or [files.pop(0)]
    first = top / chosen[0]
    # Beside a file that the person named, or a database, another must have a word of the question that it lacks.
    stands_alone = bool(named) or (first.is_file() and sqlite_file.is_sqlite(first))
    known = {word for name in chosen for word in _title(name) | contents[name]}
    for name in files:
        has_missing_word = bool((asked - known) & (_title(name) | contents[name]))
        if stands_alone and not has_missing_word:
            continue
        is_asked_for = bool(_title(name)) and _title(name) <= asked
        is_beside = (top / name).parent == first.parent and not sqlite_file.is_sqlite(top / name)
        is_cheap = is_beside and (top / name).stat().st_size <= _SMALL
        is_twin = is_beside and _title(name) & _title(chosen[0]) and not stands_alone
        if is_asked_for or is_cheap or is_twin:
            chosen.append(name)
    return chosen[: max(_MOST_FILES, len(named))]


def _title(name: str) -> set[str]:
    return set(words_of(unpacked_name(PurePath(name)).stem))


def _may_hold_tables(name: str, asked: set[str], top: Path) -> bool:
    """Whether a file may hold tables. A JSON file counts only if it is an array, or the question speaks of it."""
    if unpacked_name(PurePath(name)).suffix.lower() == ".json":
        return bool(asked & _title(name)) or is_json_array(top / name)
    return is_table(PurePath(name))


def words_in(path: Path) -> set[str]:
    """Collect the words of a file's header and first rows, or of a database's names."""
    with suppress(OSError, WispError):
        if sqlite_file.is_sqlite(path):
            return names_in(sqlite_file.describe(path, path.name).tables)
    return set(words_of(_opening(path)))


def _opening(path: Path) -> str:
    with suppress(OSError, WispError), closing(text_blocks(path)) as blocks:
        return next(blocks, (1, ""))[1][:1000]
    return ""
