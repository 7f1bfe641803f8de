"""The code of a suspect as a model is shown it: without comments, and if it is long, only the lines that matter."""

import re
import textwrap
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Self

from attrs import frozen

from wisp.jobs.change.merge import code_lines, docstring_in, is_comment
from wisp.jobs.repair.suspects import Span
from wisp.workspace.code_map import SourceFile
from wisp.workspace.text_file import as_shown, indent_of

_MOST_CHOICES = 12
# A line such as `else:` or `});` has nothing in it to correct.
_ONLY_STRUCTURE = re.compile(r"\W*(?:else|try|finally|do)?\W*")


@frozen(slots=False)
class SuspectCode:
    """`shown` are the numbers of the lines that the model sees. `likeliest` may be at fault, the likeliest first."""

    file: SourceFile
    span: Span
    shown: frozenset[int]
    likeliest: tuple[int, ...]

    @classmethod
    def of(cls, file: SourceFile, span: Span, likeliest: Sequence[int], most_lines: int) -> Self:
        """Choose the lines to show. Of a long suspect, they are its first, the likeliest, and then those nearby."""
        numbers = list(_code_by_number(file, span))
        if len(numbers) <= most_lines:
            return cls(file, span, frozenset(numbers), tuple(likeliest))

        wanted = [numbers[0]]
        following = dict(pairwise(numbers))
        for number in likeliest:
            if number in following:
                # The line after one that ran is often the branch that should have been taken.
                wanted += [number, following[number]]
            elif number == numbers[-1]:
                wanted.append(number)
        wanted += sorted(numbers, key=lambda number: abs(number - likeliest[0]))
        shown = list(dict.fromkeys(wanted))[:most_lines]
        return cls(file, span, frozenset(shown), tuple(likeliest))

    @property
    def name(self) -> str:
        """The suspect's name without its owner. It is empty for lines outside any definition."""
        return self.span.name.rpartition(".")[2]

    @property
    def lines(self) -> list[str]:
        """All its lines, as the file has them."""
        return self.file.lines[self.span.first - 1 : self.span.last]

    @property
    def is_complete(self) -> bool:
        """Whether the model sees all its code."""
        return len(self.shown) == len(self._code)

    @cached_property
    def text(self) -> str:
        """The shown lines, with `...` for each gap."""
        lines: list[str] = []
        is_in_a_gap = False
        for number, line in self._code.items():
            if number in self.shown:
                lines.append(line)
            elif not is_in_a_gap:
                lines.append(f"{indent_of(line)}...")
            is_in_a_gap = number not in self.shown
        return as_shown(textwrap.dedent("\n".join(lines)))

    @cached_property
    def purpose(self) -> str:
        """The text of the comment above it and of its docstring, with a blank line between paragraphs."""
        above = self.file.lines[self.span.top - 1 : self.span.first - 1]
        comment = [line for line in above if is_comment(line, self.file.path) or not line.strip()]
        if above and above[0].lstrip().startswith("/*"):  # The inner lines of such a comment need no mark.
            comment = above
        docstring = [self.lines[index] for index in docstring_in(self.lines, self.file.path)]
        text = "\n".join(line.strip().removeprefix('r"""').strip('"/*# ') for line in (*comment, *docstring))
        return as_shown(re.sub(r"\n{3,}", "\n\n", text).strip())

    def choices(self) -> dict[str, int]:
        """Map the code of each line that the model may replace to its number. Of two lines alike, the likelier wins."""
        numbers = [number for number in self.likeliest if number in self.shown and number != self.span.first]
        found: dict[str, int] = {}
        for number in numbers or sorted(self.shown):
            code = as_shown(self._code[number].strip())
            if not _ONLY_STRUCTURE.fullmatch(code) and len(found) < _MOST_CHOICES:
                found.setdefault(code, number)
        return found

    @cached_property
    def _code(self) -> dict[int, str]:
        return _code_by_number(self.file, self.span)


def _code_by_number(file: SourceFile, span: Span) -> dict[int, str]:
    code = code_lines(file.lines[span.first - 1 : span.last], file.path)
    return {number: line for number, line in enumerate(code, span.first) if line.strip()}
