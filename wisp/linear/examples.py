"""Reads and writes files of `label<TAB>text` lines, and splits them for testing."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from attrs import frozen

from wisp.base.errors import UsageError
from wisp.base.text import decode, one_line, shorten, without_colour

_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


@frozen
class Example:
    label: str
    text: str


def read_examples(path: Path, labels: Sequence[str]) -> list[Example]:
    """Read a file of examples, or raise `UsageError` with the line at fault.

    `#` starts a comment line. A line that starts with a tab is one more line of the text before it.
    """
    try:
        content = without_colour(decode(path.read_bytes()))
    except OSError as error:
        raise UsageError(f"{path} cannot be read ({error.strerror})") from None
    if "\0" in content:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8")
    rows: list[tuple[int, str, list[str]]] = []
    for number, line in enumerate(content.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        label, _, text = line.partition("\t")
        label = label.strip().casefold()
        if line.startswith("\t") and rows:
            rows[-1][2].append(text)
        elif label in labels and text.strip():
            rows.append((number, label, [text]))
        elif line.strip() and not label.startswith("#"):
            wanted = f"one of {', '.join(labels)}, then a tab, then the text"
            raise UsageError(f"{path}, line {number}: expected {wanted}; found {one_line(shorten(line, 60))}")
    if not rows:
        raise UsageError(f"{path} holds no examples")
    examples = []
    for number, label, lines in rows:
        cell = "\n".join([lines[0].rstrip("\t"), *lines[1:]]).strip()
        if "\t" in cell.partition("\n")[0] and not _QUOTED.fullmatch(cell):
            remedy = "remove it, or put a text that holds a tab in double quotes"
            raise UsageError(f"{path}, line {number}: there is a third column; {remedy}")
        examples.append(Example(label, _unquoted(cell)))
    return examples


def _unquoted(text: str) -> str:
    """Undo a spreadsheet's quoting. It quotes a cell that holds a quote, which it doubles, a comma or a tab."""
    quoted = _QUOTED.fullmatch(text)
    if quoted and re.search('[",\t]', quoted[1]):
        return quoted[1].replace('""', '"')
    return text


def _as_cell(text: str) -> str:
    if "\t" in text.partition("\n")[0] or _unquoted(text) != text:
        text = '"' + text.replace('"', '""') + '"'
    return text.replace("\n", "\n\t")


def write_examples(examples: Iterable[Example]) -> str:
    return "".join(f"{each.label}\t{_as_cell(each.text)}\n" for each in examples)


def split(
    examples: Iterable[Example], family_of: Callable[[str], str], share: float, seed: int = 0
) -> tuple[list[Example], list[Example]]:
    """Split off about `share` of the families, and return the rest and that part.

    Which side a family falls on depends on no other example.
    """
    rest, part = [], []
    for example in examples:
        digest = hashlib.sha256(f"{seed} {family_of(example.text)}".encode(errors="replace")).digest()
        if int.from_bytes(digest[:4]) < share * 2**32:
            part.append(example)
        else:
            rest.append(example)
    return rest, part


def without_twins(
    examples: Iterable[Example], held_out: Iterable[Example], family_of: Callable[[str], str]
) -> list[Example]:
    """Drop the examples that are of the same family as one that is held out."""
    families = {family_of(example.text) for example in held_out}
    return [example for example in examples if family_of(example.text) not in families]
