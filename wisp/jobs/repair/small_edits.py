"""The slips that most bugs of one line are, undone: a wrong operator, one too many, two things swapped, a wrong name.

A small model often cannot see these, and a check can tell in a second whether one of them was it.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from keyword import iskeyword

from attrs import frozen

from wisp.jobs.repair.corrections import without_comments
from wisp.jobs.repair.suspects import Suspect
from wisp.workspace.code_map import SourceFile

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
_TERM = r"[\w$.]+(?:\([^()]*\)|\[[^\[\]]*\])?"
_SUM = rf"{_TERM}(?: [-+*/%] {_TERM})?"
_PAIRS = [re.compile(rf"(?<![\w$.])(?=({side})({sign})({side}))") for side, sign in ((_SUM, ", "), (_TERM, " [-+/%] "))]
_BY_ONE = re.compile(r" ?[-+] ?1\b(?!\.)")
_OPERAND = re.compile(rf"(?<![\w$.])(?=([A-Za-z_]{_TERM}|[A-Za-z_])(?:[\]),:;]|$))")
_VARIABLE = re.compile(r"(?<![\w$.])[A-Za-z_$][\w$]*(?![\w$]|\s*\()")
_BOUND = re.compile(r"\s*(?:for [\w, ()]+? in |[\w, ]+ = )")
_NO_VALUE = frozenset(
    "self this const let var function new int char long void double float unsigned size_t null true false".split()  # noqa: SIM905
)

# In a line of code, the start and end of what is replaced, and what replaces it.
_Splice = tuple[int, int, str]


@frozen
class SmallEdit:
    """The suspect's line of that `number` becomes `new`."""

    suspect: Suspect
    number: int
    new: str


def small_edits(files: Mapping[str, SourceFile], suspects: Sequence[Suspect]) -> Iterator[SmallEdit]:
    """Yield the likeliest kind of edit for each suspect's likeliest lines, and then the next kind."""
    kinds: list[Callable[[str, list[str]], Iterator[_Splice]]] = [_operators, _swaps, _off_by_one, _other_names]
    seen = set[tuple[str, int, str]]()
    for kind in kinds:
        for suspect in suspects:
            file = files[suspect.span.path]
            for number, code, names in _lines_to_edit(file, suspect):
                line = file.lines[number - 1]
                for start, end, text in kind(code, names):
                    new = line[:start] + text + line[end:]
                    if new != line and (file.path, number, new) not in seen:
                        seen.add((file.path, number, new))
                        yield SmallEdit(suspect, number, new)


def _lines_to_edit(file: SourceFile, suspect: Suspect) -> Iterator[tuple[int, str, list[str]]]:
    """Each line's number, its code with strings blanked, and the names known by then. No header or assertion is."""
    span = suspect.span
    lines = without_comments(file.path, file.lines[span.first - 1 : span.last])
    code = [_STRING.sub(lambda text: '"' * len(text[0]), line) for line in lines]
    for number in suspect.lines:
        at = number - span.first
        is_header = at == 0 and bool(span.name) and len(lines) > 1
        if not is_header and "assert" not in code[at]:
            names = dict.fromkeys(name[0] for above in code[: at + 1] for name in _variables(above))
            yield number, code[at], list(names)


def _operators(code: str, _: list[str]) -> Iterator[_Splice]:
    for token in _TOKEN.finditer(code):
        yield from ((*token.span(), other) for other in _INSTEAD.get(token[0], "").split())


def _swaps(code: str, _: list[str]) -> Iterator[_Splice]:
    for pair in (pair for pattern in _PAIRS for pair in pattern.finditer(code)):
        if '"' not in pair[1] + pair[3]:
            yield pair.start(), pair.end(3), pair[3] + pair[2] + pair[1]


def _off_by_one(code: str, _: list[str]) -> Iterator[_Splice]:
    yield from ((*step.span(), "") for step in _BY_ONE.finditer(code))
    for operand in _OPERAND.finditer(code):
        if not iskeyword(operand[1]) and '"' not in operand[1]:
            yield from ((operand.end(1), operand.end(1), step) for step in (" + 1", " - 1"))


def _other_names(code: str, names: list[str]) -> Iterator[_Splice]:
    """Only where a value is read, and only the `names` that are known by then."""
    bound = _BOUND.match(code)
    for variable in _variables(code):
        if not bound or variable.start() >= bound.end():
            yield from ((*variable.span(), other) for other in names)


def _variables(code: str) -> Iterator[re.Match[str]]:
    return (name for name in _VARIABLE.finditer(code) if not iskeyword(name[0]) and name[0] not in _NO_VALUE)
