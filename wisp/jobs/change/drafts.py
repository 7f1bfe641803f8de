"""A draft is the text that a file would have after a change. This module makes sound ones, without running them.

Every function here blocks.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path, PurePath

from attrs import evolve, field, frozen

from wisp.base.filesystem import open_regular, real_path
from wisp.base.text import encode
from wisp.jobs.asking import Rejected
from wisp.jobs.change.new_imports import blank_lines_between_definitions, with_needed_imports
from wisp.jobs.change.python_checks import new_mistake
from wisp.workspace.code_map import SourceFile
from wisp.workspace.definitions import Definition, is_source
from wisp.workspace.edits import Exactly
from wisp.workspace.loose_match import with_tabs
from wisp.workspace.syntax import syntax_error
from wisp.workspace.text_file import EditRefused, TextFile, indent_of

_FLAG_NUMBER_OR_WORD = re.compile(r"--?[A-Za-z][\w-]*|\d+(?:\.\d+)*|\w+")
_WITH_OPTIONAL_MARKS = (".py", ".js", ".mjs", ".cjs", ".ts")
_IDLE_MARK = re.compile(r"(?m);$|,(?=\s*\n\s*[]}])")  # It ends a statement, or a list's last item.


@frozen
class Draft:
    """A file's text before and after a change, as `TextFile` has it. `before` is `None` for a new file.

    One that `is_derived` is wisp's variation on another draft, and no sample's own work.
    """

    path: str
    before: str | None
    after: str
    is_derived: bool = field(default=False, eq=False)

    def as_edit(self, directory: Path) -> Exactly:
        """Return the edit that makes the change, in the file's own line endings and encoding."""
        if self.before is None:
            return Exactly(None, encode(self.after))
        target = real_path(self.path, directory)
        with open_regular(target) as opened:
            content = opened.read()
        file = TextFile.of(target, content)
        if file.text != self.before:
            raise EditRefused(f"{self.path} was saved while the model worked on it; ask again")
        text = self.after
        if "\ufffd" not in file.text:  # Then any in the draft stand for bytes that the model could not be shown.
            text = file.as_stored(text)
        file.check_encoding(text, may_lose="")
        return Exactly(content, file.encode(text))

    @cached_property
    def removed_lines(self) -> list[str]:
        return _lines_only_in(self.before or "", self.after)

    @cached_property
    def added_lines(self) -> list[str]:
        return _lines_only_in(self.after, self.before or "")

    @property
    def changed_lines(self) -> list[str]:
        return self.removed_lines + self.added_lines

    @property
    def changed_tokens(self) -> tuple[list[str], list[str]]:
        """The words, numbers and flags that the change removes, and those that it adds."""
        old = Counter(_FLAG_NUMBER_OR_WORD.findall("\n".join(self.removed_lines)))
        new = Counter(_FLAG_NUMBER_OR_WORD.findall("\n".join(self.added_lines)))
        return list(old - new), list(new - old)

    @property
    def size(self) -> int:
        """How many words and lines it changes."""
        return sum(map(len, self.changed_tokens)) + len(self.changed_lines)


def _lines_only_in(text: str, other: str) -> list[str]:
    surplus = Counter(text.split("\n")) - Counter(other.split("\n"))
    return list(surplus.elements())


def by_votes(drafts: Sequence[Draft]) -> list[tuple[Draft, int]]:
    """Return each different draft with the number of samples that gave it. In a tie, the smaller change is first."""
    votes = Counter(drafts)
    return [(draft, votes[draft]) for draft in sorted(votes, key=lambda draft: (-votes[draft], draft.size))]


def with_one_part_undone(draft: Draft) -> list[Draft]:
    """Return the draft without each of its separate changes in turn, where it still parses. One change gives none."""
    old, new = (draft.before or "").split("\n"), draft.after.split("\n")
    opcodes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    smaller = []
    for kind, old_start, old_end, start, end in opcodes:
        if kind != "equal":
            after = "\n".join([*new[:start], *old[old_start:old_end], *new[end:]])
            smaller.append(evolve(draft, after=after, is_derived=True))
    if len(smaller) < 2:
        return []
    return [each for each in smaller if not syntax_error(PurePath(draft.path), encode(each.after))]


def sound_draft(file: SourceFile, lines: list[str], imports: Sequence[str] = (), *, is_new: bool = False) -> Draft:
    """Make a draft in which the file has these `lines`, and those of the `imports` that they need.

    Raises `Rejected` if it changes nothing, stops the file from parsing, or has a mistake that shows without a run.
    """
    path, text = PurePath(file.path), "\n".join(lines)
    error = syntax_error(path, encode(text))
    if error and not (file.text and syntax_error(path, encode(file.text))):
        raise Rejected(f"it does not parse: {error}")
    if is_source(path):
        text = with_needed_imports(SourceFile.of(file.path, text), imports, file)
    if text == file.text or (
        path.suffix in _WITH_OPTIONAL_MARKS and _IDLE_MARK.sub("", text) == _IDLE_MARK.sub("", file.text)
    ):
        raise Rejected("it changes nothing")
    mistake = new_mistake(file.path, file.text, text)
    if mistake:
        raise Rejected(mistake)
    return Draft(file.path, None if is_new else file.text, text)


def indented(lines: list[str], margin: str, file: SourceFile) -> list[str]:
    """Move `lines` from the left edge to `margin`, and indent them with tabs if the file does."""
    text = with_tabs("\n".join(line.rstrip() for line in lines), file.text)
    return textwrap.indent(text, margin).split("\n")


def dedented(lines: Sequence[str]) -> list[str]:
    return textwrap.dedent("\n".join(lines)).split("\n")


def inserted(file: SourceFile, after: Definition | None, body: list[str]) -> list[str]:
    """Return the file's lines with `body` below a definition and as deep as that, or else at the end."""
    if not file.text.strip():
        return [*body, ""]
    if after:
        at, margin = after.last, indent_of(file.lines[after.first - 1])
    else:
        at, margin = len(file.text.rstrip("\n").split("\n")), ""
    added = [*blank_lines_between_definitions(file.path, margin), *indented(body, margin, file)]
    return [*file.lines[:at], *added, *(file.lines[at:] or [""])]
