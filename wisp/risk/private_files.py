"""Finds the private files of a folder, and the secrets that they hold.

A private file is one that needs approval to read, such as `.env`. The functions here block.
"""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular, stamp_of
from wisp.base.text import decode, encoding_of
from wisp.privacy.known import KnownSecrets, plain_values
from wisp.risk.rating import rate_read
from wisp.risk.rules.places import may_be_private
from wisp.risk.verdict import Level

_MOST_ENTRIES = 200_000
_MOST_READ = 1 << 20
# What an installer or a build made holds other people's test keys, and is most of the files.
_NOT_ENTERED = frozenset({".git", "node_modules", "site-packages", "__pycache__"})
_MARK_OF_A_CACHE = "CACHEDIR.TAG"
_TEMPLATES = (".example", ".sample", ".template", ".dist")


def private_files(folders: Iterable[Path], directory: Path, least: Level) -> set[Path]:
    """Find the real paths of the files in `folders`, ignored ones too, whose reading is rated `least` or higher."""
    found = set()
    for folder in folders:
        for path in filter(may_be_private, _files_in(str(folder))):
            if os.path.isfile(path) and rate_read(path, directory).verdict.level.rank >= least.rank:
                found.add(Path(os.path.realpath(path)))
    return found


def _files_in(top: str) -> Iterator[str]:
    """Yield the files below `top`, the shallowest first, so that only the deepest are missed in a huge folder."""
    if not os.path.isdir(top):
        yield top
    waiting = deque([top])
    seen = 0
    while waiting and seen < _MOST_ENTRIES:
        folder = waiting.popleft()
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue
        if folder != top and any(entry.name == _MARK_OF_A_CACHE for entry in entries):
            continue
        seen += len(entries)
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield entry.path
            elif entry.name not in _NOT_ENTERED:
                waiting.append(entry.path)


def secrets_in(files: Iterable[Path], project: Path) -> KnownSecrets:
    """Collect the values in these files, except for those in their templates and the names in the project's folder."""
    parts = []
    for file in files:
        try:
            parts.append(_secrets_of(file, stamp_of(file.stat()), project))
        except OSError:  # It has just been removed.
            continue
    return KnownSecrets.of_all(parts)


@lru_cache(maxsize=1024)
def _secrets_of(file: Path, version: str, project: Path) -> KnownSecrets:
    """Collect the values in one file. `version` is there only so that a changed file misses the cache."""
    public = {project.name, *os.listdir(project)}
    for ending in _TEMPLATES:
        for template in {f"{file.name}{ending}", f".env{ending}"}:
            public |= plain_values(_text_of(file.with_name(template)))
    return KnownSecrets.in_text(_text_of(file), public)


def _text_of(file: Path) -> str:
    """Read the start of a text file. One that is missing, binary or unreadable gives no text."""
    try:
        with open_regular(file) as opened:
            data = opened.read(_MOST_READ)
    except (OSError, WispError):
        return ""
    encoding = encoding_of(data)
    if encoding is None:
        return ""
    text = data.decode(encoding, "replace").removeprefix("\ufeff")
    as_a_command_would_print_it = decode(data)
    if "\0" not in as_a_command_would_print_it and as_a_command_would_print_it != text:
        text += "\n" + as_a_command_would_print_it
    return text
