"""What a reader of a diff easily misses: a swapped sign, a check or a call that has gone, or one edit among renames."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher

from attrs import evolve

from wisp.base.text import shorten
from wisp.condense.diffs.parse import DiffHunk, FileDiff
from wisp.jobs.code.prose import remarks_in
from wisp.privacy.redaction import mask_secrets
from wisp.workspace.code_map import SourceFile, Symbol, whole_word
from wisp.workspace.text_file import indent_of

_MOST_LOSSES, _LONGEST_CONDITION = 2, 60
_CONTEXT_LINES, _MOST_TOKENS = 2, 1000
_DECLARES = r"^\s*{0} +:?= |\b(?:const|let|var|for|as) {0}\b"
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
    old, new = (code_of(hunk, mark) for mark in "-+")
    old_tokens, new_tokens = _TOKEN.findall(old), _TOKEN.findall(new)
    differing = [pair for pair in zip(old_tokens, new_tokens, strict=False) if pair[0] != pair[1]]
    if len(old_tokens) == len(new_tokens) and len(differing) == 1 and _OPERATORS.issuperset(differing[0]):
        return "{} became {}, so check the cases where they differ".format(*differing[0])
    losses = list(dict.fromkeys(_losses(old, new, written)))
    # A hunk that loses much is a rewrite or a removal, which nobody misses.
    return f"it no longer {' or '.join(losses)}" if 0 < len(losses) <= _MOST_LOSSES else ""


def alters_code(hunk: DiffHunk) -> bool:
    """Whether a hunk changes more than comments and spacing."""
    old, new = (
        [(indent_of(line), _TOKEN.findall(line)) for line in code_of(hunk, mark).split("\n") if line.strip()]
        for mark in "-+"
    )
    return old != new


def renames_in(diff: FileDiff, file: SourceFile) -> dict[str, str]:
    """Map each local variable that a change renames, with no use of the old name left, to its new name."""
    replaced: dict[str, set[str]] = defaultdict(set)
    nearby, removed, added = [], "", ""
    for hunk in diff.hunks:
        old, new = (_TOKEN.findall(code_of(hunk, mark))[:_MOST_TOKENS] for mark in "-+")
        for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            if tag == "replace" and end - start == new_end - new_start:
                for name, other in zip(old[start:end], new[new_start:new_end], strict=True):
                    replaced[name].add(other)
        around = {file.definition_at(number) for _, number, _ in hunk.added_lines()}
        nearby += [line for one in around for line in (Symbol(file, one).lines if one else file.lines)]
        if all(one and one.kind == "function" for one in around):
            removed += f"{code_of(hunk, '-')}\n"
        added += f"{code_of(hunk, '+')}\n"
    now = set(_TOKEN.findall("\n".join(nearby)))
    before = {token for hunk in diff.hunks for line in hunk.lines if line[0] != "+" for token in _TOKEN.findall(line)}
    return {
        name: min(others)
        for name, others in replaced.items()
        if len(others) == 1 and min(others).isidentifier() and min(others) not in before
        if name.isidentifier() and name not in now and re.search(_DECLARES.format(name), removed, re.MULTILINE)
        if re.search(_DECLARES.format(min(others)), added, re.MULTILINE)
    }


def without_renames(diff: FileDiff, renames: Mapping[str, str]) -> FileDiff:
    """Return the change as it would be had the names been so already. What else it does then stands out."""
    if not renames:
        return diff
    hunks = []
    for hunk in diff.hunks:
        old, new = hunk.old_and_new()
        old = [re.sub(r"\w+", lambda word: renames.get(word[0], word[0]), line) for line in old]
        for group in SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(_CONTEXT_LINES):
            lines: list[str] = []
            for tag, start, end, new_start, new_end in group:
                lines += [f"-{line}" for line in old[start:end] if tag != "equal"]
                lines += [f"{' ' if tag == 'equal' else '+'}{line}" for line in new[new_start:new_end]]
            hunks.append(DiffHunk(hunk.start + group[0][3], hunk.heading, tuple(lines), range(len(lines))))
    return evolve(diff, hunks=hunks)


def code_of(hunk: DiffHunk, mark: str) -> str:
    """Return the lines of a hunk that have this mark, without comments."""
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
