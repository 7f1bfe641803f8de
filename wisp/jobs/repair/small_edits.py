"""Edits of one line that need no model: another operator, a negation, one more or less, a swap, another name.

Most bugs of one line are slips of these kinds. A small model often cannot see them, and a check can tell in a second
whether an edit undoes one.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from keyword import iskeyword

from attrs import frozen

from wisp.jobs.change.drafts import Draft
from wisp.jobs.change.merge import code_lines
from wisp.jobs.repair.suspects import Suspect
from wisp.workspace.code_map import SourceFile

# For each operator or constant, those that it is most often mistaken for.
_INSTEAD = {
    "<": "<= >", "<=": "< >=", ">": ">= <", ">=": "> <=", "==": "!= <= >=", "!=": "==", "===": "!==", "!==": "===",
    "+": "- *", "-": "+", "*": "/ +", "/": "* //", "//": "/ %", "%": "//",
    "+=": "-= =", "-=": "+=", "++": "--", "--": "++",
    "&": "|", "|": "&", "^": "& |", "&=": "|=", "|=": "&=", "^=": "&= |=", "<<": ">>", ">>": "<<",
    "and": "or", "or": "and", "&&": "||", "||": "&&", "min": "max", "max": "min", "any": "all", "all": "any",
    "True": "False", "False": "True", "true": "false", "false": "true", "floor": "ceil", "ceil": "floor",
    "0": "1", "1": "0 2", "break": "continue", "continue": "break",
}  # fmt: skip
_STRING = re.compile(r"""(["'`])(?:\\.|(?!\1).)*\1""")
_TOKEN = re.compile(r"[\w$]+|[=!]==|->|=>|\*\*|[-+*/%&|^<>=!]=|([-+/&|<>])\1|[-+*/%&|^<>]")
# A name or a number, with a call or an index after it: `low`, `len(items)`, `items[0]`.
_TERM = r"[\w$.]+(?:\([^()]*\)|\[[^\[\]]*\])?"
_SUM = rf"{_TERM}(?: [-+*/%] {_TERM})?"
# Two arguments, or the two sides of an operator. The lookahead lets pairs overlap, as in `f(a, b, c)`.
_PAIRS = [
    re.compile(rf"(?<![\w$.])(?=(?P<left>{side})(?P<sign>{sign})(?P<right>{side}))")
    for side, sign in ((_SUM, ", "), (_TERM, " [-+/%] "))
]
_NEGATION = re.compile(r"\bnot |(?<![\w)\]])!(?!=)")
# Where a negation may be missing, and the word for it there.
_MISSING_NEGATIONS = [
    (re.compile(r"\b(?:if|elif|while) (?=[\w.]+(?:\(.*\))?:)"), "not "),
    (re.compile(r"\bis (?!not\b)"), "not "),
    (re.compile(r"\b(?:if|elif|while|and|or) \S+ (?=in )"), "not "),
    (re.compile(r"\b(?:if|while) \((?=[\w$.]+(?:\(.*\))?\))"), "!"),
]
_PLUS_OR_MINUS_ONE = re.compile(r" ?[-+] ?1\b(?!\.)")
_LAST_OPERAND = re.compile(rf"(?<![\w$.])(?=([A-Za-z_]{_TERM}|[A-Za-z_])(?:[\]),:;]|$))")
_VARIABLE = re.compile(r"(?<![\w$.])[A-Za-z_$][\w$]*(?![\w$]|\s*\()")
_TARGETS = re.compile(r"\s*(?:for [\w, ()]+? in |[\w, ]+ = )")
_NOT_VARIABLES = frozenset(
    "self this const let var function new int char long void double float unsigned size_t null true false".split()  # noqa: SIM905
)


@frozen
class SmallEdit:
    """The suspect's line of that `number` becomes `new`."""

    suspect: Suspect
    number: int
    new: str

    def draft_of(self, file: SourceFile) -> Draft:
        lines = [*file.lines[: self.number - 1], self.new, *file.lines[self.number :]]
        return Draft(file.path, file.text, "\n".join(lines))


@frozen
class _Line:
    """A line to edit. Its `code` has no comment, and its strings are all quotes. `names` are known by this line."""

    number: int
    code: str
    names: list[str]


@frozen
class _Splice:
    """`text` takes the place of a line's columns from `start` to `end`."""

    start: int
    end: int
    text: str


def small_edits(files: Mapping[str, SourceFile], suspects: Sequence[Suspect]) -> Iterator[SmallEdit]:
    """Yield the likeliest kind of edit for each suspect's likeliest lines, and then the next kind."""
    kinds: list[Callable[[_Line], Iterator[_Splice]]] = [_other_operators, _swaps, _off_by_one, _other_names]
    seen = set[tuple[str, int, str]]()
    for kind, suspect in product(kinds, suspects):
        file = files[suspect.span.path]
        for line in _lines_to_edit(file, suspect):
            old = file.lines[line.number - 1]
            for splice in kind(line):
                new = old[: splice.start] + splice.text + old[splice.end :]
                if new != old and (file.path, line.number, new) not in seen:
                    seen.add((file.path, line.number, new))
                    yield SmallEdit(suspect, line.number, new)


def _lines_to_edit(file: SourceFile, suspect: Suspect) -> Iterator[_Line]:
    """Yield the suspect's lines, the likeliest first, except for its header and its assertions."""
    span = suspect.span
    lines = code_lines(file.lines[span.first - 1 : span.last], file.path)
    code = [_STRING.sub(lambda string: '"' * len(string[0]), line) for line in lines]
    for number in suspect.lines:
        index = number - span.first
        is_header = index == 0 and bool(span.name) and len(lines) > 1
        if not is_header and "assert" not in code[index]:
            names = [variable[0] for variable in _variables("\n".join(code[: index + 1]))]
            yield _Line(number, code[index], list(dict.fromkeys(names)))


def _other_operators(line: _Line) -> Iterator[_Splice]:
    for token in _TOKEN.finditer(line.code):
        for other in _INSTEAD.get(token[0], "").split():
            yield _Splice(token.start(), token.end(), other)
    for negation in _NEGATION.finditer(line.code):
        yield _Splice(negation.start(), negation.end(), "")
    for place, word in _MISSING_NEGATIONS:
        for found in place.finditer(line.code):
            yield _Splice(found.end(), found.end(), word)


def _swaps(line: _Line) -> Iterator[_Splice]:
    for pattern in _PAIRS:
        for pair in pattern.finditer(line.code):
            if '"' not in pair["left"] + pair["right"]:
                yield _Splice(pair.start(), pair.end("right"), pair["right"] + pair["sign"] + pair["left"])


def _off_by_one(line: _Line) -> Iterator[_Splice]:
    for step in _PLUS_OR_MINUS_ONE.finditer(line.code):
        yield _Splice(step.start(), step.end(), "")
    for operand in _LAST_OPERAND.finditer(line.code):
        if not iskeyword(operand[1]) and '"' not in operand[1]:
            yield _Splice(operand.end(1), operand.end(1), " + 1")
            yield _Splice(operand.end(1), operand.end(1), " - 1")


def _other_names(line: _Line) -> Iterator[_Splice]:
    """Put each known name in the place of each variable that the line reads."""
    targets = _TARGETS.match(line.code)
    start_of_values = targets.end() if targets else 0
    for variable in _variables(line.code):
        if variable.start() >= start_of_values:
            for other in line.names:
                yield _Splice(variable.start(), variable.end(), other)


def _variables(code: str) -> list[re.Match[str]]:
    return [name for name in _VARIABLE.finditer(code) if not iskeyword(name[0]) and name[0] not in _NOT_VARIABLES]
