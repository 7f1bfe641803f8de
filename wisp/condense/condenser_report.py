"""What a condenser returns. Some clients show only the text and some only the data, so each says it all."""

from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

from attrs import frozen

from wisp.base.text import byte_size, counted, shorten
from wisp.base.wire import Json, compact, to_json
from wisp.condense.input import Source
from wisp.privacy.redaction import mask_secrets

T = TypeVar("T")

# Some clients cut the middle out of a result past 10 KiB. The rest of that is for the source and the notes.
_ROOM = 9000
_MASKED = 4096


@frozen
class Report:
    """A condenser's result.

    `data` is the tool's own attrs class. `notes` are sentences on what was cut or not judged, and how to get it. The
    later fields are filled in after the condenser returns. `handles` name the kept output of each run.
    """

    headline: str
    body: tuple[str, ...]
    data: object
    notes: tuple[str, ...] = ()
    source: Source | None = None
    warning: str | None = None
    handles: tuple[str, ...] = ()

    @property
    def preface(self) -> tuple[str, ...]:
        """The verdict and its caveats. They come first, since a client may cut a long result."""
        lines = []
        if self.warning:
            lines.append(f"warning: {self.warning}")
        if self.headline:
            lines.append(self.headline)
        return (*lines, *(f"note: {note}" for note in self.notes))

    @property
    def text(self) -> str:
        if not self.headline:  # It is a draft, whose first line must be its subject.
            caveats = ("", *self.preface) if self.preface else ()
            return "\n".join((*self.body, *caveats))
        lines = [*self.preface, *self.body]
        if self.handles:
            lines.append(f"raw output: {' '.join(self.handles)}")
        return "\n".join(lines)

    @property
    def structured(self) -> Json:
        result: Json = to_json(self.data)
        if source := self.source:
            result["source"] = to_json(source)
            result["truncated"] = source.truncated or result.get("truncated", False)
            if source.command is not None:
                result |= {"exitStatus": source.exit_status, "timedOut": source.timed_out}
        if self.warning:
            result["warning"] = self.warning
        if self.handles:
            result |= {"outputURI": self.handles[0]} if self.source else {"outputURIs": list(self.handles)}
        return result | {"notes": list(self.notes)}


def fitting(items: Iterable[T], most: int, *, default: int | None = None, beside: object = ()) -> tuple[T, ...]:
    """Take the first `most` items, or as many as leave the result small, though never none.

    A caller who raises `most` above its `default` gets them all. `beside` is whatever else in the result is large.
    """
    if default is not None and most > default:
        return tuple(islice(items, most))
    room = _ROOM - byte_size(compact(beside))
    kept: list[T] = []
    for item in islice(items, most):
        room -= byte_size(compact(item)) + 1
        if room < 0 and kept:
            break
        kept.append(item)
    return tuple(kept)


def quoted(text: str, characters: int, *, personal: bool = False) -> str:
    """Return the start of `text`. It is masked before it is cut, since half a credential would not be recognised."""
    return shorten(mask_secrets(text[:_MASKED], personal=personal), characters)


def left_out(number: int, noun: str, argument: str) -> tuple[str, ...]:
    """Return the note for a list that `argument` capped by `number` items, or no note if none were left out."""
    if number <= 0:
        return ()
    return (f"{counted(number, f'more {noun}')} not shown; raise {argument} to see them",)
