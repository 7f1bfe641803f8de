"""Reads the JSON in an input, which may have other lines around it, such as a tool's warnings."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from attrs import frozen

from wisp.base.errors import WispError
from wisp.condense.input import MIB, Input, whole_text

LARGEST_DOCUMENT = 16 * MIB
_MAX_FAILURES = 50
_LINE_THAT_OPENS = re.compile(r"(?<![^\r\n])(?:\{|\[\s*+(?:[\[{\"\]]|[-\d.,\s]++\]))")
_LINE_END = re.compile(r"[ \t]*+(?:[\r\n]|\Z)")


@frozen
class Documents:
    """Some parsed JSON values. `skipped` counts the lines that are neither blank nor part of a value."""

    values: list[Any]
    skipped: int = 0


def stream_documents(given: Input) -> Iterator[Documents]:
    """Read JSON Lines a block at a time, and anything else whole."""
    blocks = given.blocks()
    start = list(islice(blocks, 2))
    if len(start) < 2 or not _is_json_lines(start[0].written):
        yield read_documents(whole_text(chain(start, blocks), LARGEST_DOCUMENT))
        return
    for block in chain(start, blocks):
        yield _by_line(block.written)


def _is_json_lines(text: str) -> bool:
    """Say whether most of the first lines are JSON by themselves, as those inside one document are not."""
    lines = text.split("\n", 1000)[:-1]
    documents = _by_line("\n".join(lines))
    return len(documents.values) > documents.skipped


def _by_line(text: str) -> Documents:
    read = json.JSONDecoder().decode
    values, skipped = [], 0
    for line in filter(None, map(str.rstrip, text.split("\n"))):
        if line[0] not in "{[":
            skipped += 1
            continue
        try:
            values.append(read(line))
        except (ValueError, RecursionError):
            skipped += 1
    return Documents(values, skipped)


def read_documents(text: str) -> Documents:
    """Read one document, or several that each start a line."""
    try:
        return Documents([json.loads(text)])
    except RecursionError:
        raise WispError("the JSON is nested too deeply to read; pass one of its inner parts") from None
    except json.JSONDecodeError as error:
        problem = f"not JSON at line {error.lineno}, column {error.colno} ({error.msg})"
    except ValueError:
        raise WispError("the JSON holds a number that is too long to read") from None
    documents, failures = _among_other_lines(text)
    if len(documents.values) <= failures:
        raise WispError(f"the input is {problem if text.strip() else 'empty'}; pass JSON or JSON Lines")
    return documents


def _among_other_lines(text: str) -> tuple[Documents, int]:
    """Find the values that have their lines to themselves, and count the broken ones."""
    read = json.JSONDecoder().raw_decode
    values: list[Any] = []
    between: list[str] = []
    failures = position = end = 0
    # Each failure can cost a pass over the whole text.
    while failures < _MAX_FAILURES and (opening := _LINE_THAT_OPENS.search(text, position)):
        try:
            value, position = read(text, opening.start())
        except (ValueError, RecursionError):
            failures += 1
            position = opening.start() + 1
            continue
        if _LINE_END.match(text, position):
            values.append(value)
            between.append(text[end : opening.start()])
            end = position
    skipped = sum(1 for line in "\n".join([*between, text[end:]]).split("\n") if line.rpartition("\r")[2].strip())
    return Documents(values, skipped), failures
