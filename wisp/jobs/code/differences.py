"""What a reader of a diff easily misses: one sign that is swapped, or a check or a call that has gone."""

import re
from collections.abc import Iterator

from wisp.base.text import shorten
from wisp.condense.diffs.parse import DiffHunk
from wisp.jobs.code.prose import remarks_in
from wisp.privacy.redaction import mask_secrets
from wisp.workspace.code_map import whole_word

_MOST_LOSSES, _LONGEST_CONDITION = 2, 60
_TOKEN = re.compile(r"\w+|[<>=!&|]+|\S")
_OPERATORS = frozenset(
    {"<", "<=", ">", ">=", "==", "!=", "===", "!==", "and", "or", "&&", "||", "+", "-", "any", "all"}
)
_NUMBER = re.compile(r"(?<![\w.])\d{1,3}\b")  # A longer one may be a PIN.
_CONDITION = re.compile(r"^\s*(?:\} else )?(?:el)?if\b\s*(.+?)\s*(?:[:{]|(?<=\)) (?:return|throw)\b.*)?$", re.MULTILINE)
_RAISED = re.compile(r"\b(?:raise|throw new) ([\w.]+)")
_CALLED = re.compile(r"(?<![\w.])(?<!def )(?<!function )([A-Za-z_][\w.]+)\(")


def easily_missed(hunk: DiffHunk, written: str) -> str:
    """Say in a few words what a hunk swaps or loses, if anything. `written` is all that the whole change adds."""
    old, new = (_code_of(hunk, mark) for mark in "-+")
    old_tokens, new_tokens = _TOKEN.findall(old), _TOKEN.findall(new)
    differing = [pair for pair in zip(old_tokens, new_tokens, strict=False) if pair[0] != pair[1]]
    if len(old_tokens) == len(new_tokens) and len(differing) == 1 and _OPERATORS.issuperset(differing[0]):
        return "{} became {}, so check the cases where they differ".format(*differing[0])
    losses = list(dict.fromkeys(_losses(old, new, written)))
    # A hunk that loses much is a rewrite or a removal, which nobody misses.
    return f"it no longer {' or '.join(losses)}" if 0 < len(losses) <= _MOST_LOSSES else ""


def _code_of(hunk: DiffHunk, mark: str) -> str:
    lines = [line[1:] for line in hunk.lines if line[:1] == mark]
    remarks = remarks_in(lines)
    return "\n".join(line for index, line in enumerate(lines) if index not in remarks)


def _losses(old: str, new: str, written: str) -> Iterator[str]:
    """Yield what `old` does and the change does nowhere, each as a verb and its object."""
    conditions = [] if _CONDITION.search(new) else [each for each in _CONDITION.findall(old) if each not in written]
    yield from (f"checks `{mask_secrets(shorten(each, _LONGEST_CONDITION))}`" for each in conditions)
    raised = [name for name in _RAISED.findall(old) if not whole_word(name).search(written)]
    yield from (f"raises {name}" for name in raised)
    if not conditions and not raised:
        for name in _CALLED.findall(old):
            if not all(whole_word(part).search(written) for part in name.split(".")):
                yield f"calls {name}"
    if new:
        yield from (f"has {number}" for number in _NUMBER.findall(old) if number not in _NUMBER.findall(new))
