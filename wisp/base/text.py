"""Text from outside, made fit to show and to measure."""

import codecs
import re
from collections.abc import Iterable, Iterator

BYTES_PER_TOKEN = 4

# What editors, spreadsheets and shells save. Among all the code pages, a short sample is more often guessed wrong.
_SAVED_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_SAMPLE_BYTES = 1024
_LEADING_ASCII = re.compile(rb"\A(?:[\x01-\x7f]{256})*+")

# Controls that could move the cursor or reorder a line, and halves of surrogate pairs, which cannot be encoded.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z])")


class NotText(ValueError):
    """The bytes are text in none of the encodings that people save in."""


def decode(data: bytes) -> str:
    """Turn bytes that are meant to be UTF-8, such as a program's output, into text. `decode_saved` is for a file."""
    return data.decode("utf-8-sig", "replace")


def encoding_of(start: bytes) -> str | None:
    """Name the codec of a file that a person saved, from its start. A binary file has none."""
    sample = _LEADING_ASCII.sub(b"", start)[:_SAMPLE_BYTES]
    if _is_ascii(sample):
        return "ascii"
    import chardet

    found = chardet.detect(sample, include_encodings=_SAVED_ENCODINGS, no_match_encoding="utf-8")["encoding"]
    return codecs.lookup(found).name if found else None


def decode_saved(pieces: Iterable[bytes]) -> Iterator[str]:
    """Turn a file's bytes into text, a piece at a time, or raise `NotText`.

    ASCII says nothing about the encoding, so the first piece that goes beyond it settles that, however late it comes.
    """
    decoder = None
    for piece in pieces:
        if decoder is None and not _is_ascii(piece):
            encoding = encoding_of(piece)
            if encoding is None:
                raise NotText
            decoder = codecs.getincrementaldecoder(encoding)("replace")
        yield decoder.decode(piece) if decoder else piece.decode("ascii")
    if decoder:
        yield decoder.decode(b"", final=True)


def _is_ascii(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data


def encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def byte_size(text: str) -> int:
    return len(encode(text))


def visible(text: str) -> str:
    """Spell out control characters, so that a terminal shows them and does not obey them."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    """Spell out control characters as `visible` does, and line breaks and tabs too."""
    return visible(text).replace("\n", "\\n").replace("\t", "\\t")


def without_colour(text: str) -> str:
    return _ESCAPE_SEQUENCE.sub("", text)


def shorten(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[: characters - 1] + "…"


def first_bytes(text: str, size: int) -> str:
    """Return the longest start of `text` that takes at most `size` bytes."""
    return encode(text[:size])[:size].decode("utf-8", "ignore")


def counted(number: int, noun: str) -> str:
    """Write a number with its noun, as in "1 line" or "1,200 lines"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def human_size(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024 or unit == "GiB":
            break
        size /= 1024
    return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"


def without_digit_groups(text: str) -> str:
    """Write `1,250` and `1_250` as `1250`."""
    return re.sub(r"(?<=\d)[,_](?=\d{3}\b)", "", text)
