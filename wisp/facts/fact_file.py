"""Read and change `facts.json`, the permanent facts that every wisp process shares. Every function here blocks."""

from collections.abc import Callable
from pathlib import Path

from attrs import frozen

from wisp.base.filesystem import NotRegularFile, locked, open_regular
from wisp.base.wire import Malformed, from_json, now, parse, write_json
from wisp.facts.book import Book, Books, checked
from wisp.facts.changes import FactChange
from wisp.facts.fact import FactError

Stamp = tuple[int, int, int] | None


@frozen
class StoredFacts:
    """The file's content. `stamp` shows whether it has changed since, and `note` tells the person of a fault."""

    book: Book = Book("permanent")
    stamp: Stamp = None
    note: str | None = None


def stamp_of(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def read(path: Path) -> StoredFacts:
    """Read the permanent facts. A fault becomes a note, since a conversation can go on without them."""
    stamp = stamp_of(path)
    try:
        try:
            return StoredFacts(decoded(path), stamp)
        except Malformed:
            with locked(path):
                return _read_or_set_aside(path)
    except (OSError, NotRegularFile) as error:
        return StoredFacts(stamp=stamp, note=f"the permanent facts cannot be read: {error}")


def change(path: Path, operation: Callable[[Books], FactChange], books: Books) -> FactChange:
    """Apply `operation` to the file as it is now, so that no other process's change is lost."""
    try:
        with locked(path):
            result = operation(books.having(_read_or_set_aside(path).book))
            write_json(path.resolve(), result.books.permanent)
    except OSError as error:
        raise FactError(f"the permanent facts in {path} cannot be changed: {error.strerror}") from None
    return result


def decoded(path: Path) -> Book:
    """Read the file as a book, or raise `Malformed`. A missing file is an empty book."""
    try:
        with open_regular(path) as file:
            data = parse(file.read())
    except FileNotFoundError:
        return Book("permanent")
    return checked(from_json(data, Book), "permanent")


def _read_or_set_aside(path: Path) -> StoredFacts:
    try:
        return StoredFacts(decoded(path), stamp_of(path))
    except Malformed as error:
        aside = path.rename(f"{path}.unreadable-{now():%Y%m%dT%H%M%S.%fZ}")
        return StoredFacts(
            note=f"{path.name} could not be read ({str(error).partition('; ')[0]}) and was moved to {aside}"
        )
