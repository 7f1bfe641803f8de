"""The slips that most bugs of one line are, undone: a wrong operator, one too many, two things swapped, a wrong name.

A small model often cannot see these, and a check can tell in a second whether one of them was it.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from keyword import iskeyword

from attrs import frozen

from wisp.workspace.suspects import Region, without_remarks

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
    """The line of that `number` goes from `old` to `new`."""

    path: str
    number: int
    old: str
    new: str


def small_edits(regions: Sequence[Region]) -> Iterator[SmallEdit]:
    """The likeliest kinds first, each through all the regions. Assertions, comments and strings stay as they are."""
    kinds: list[Callable[[str, list[str]], Iterator[_Splice]]] = [_operators, _swaps, _off_by_one, _other_names]
    seen = set[SmallEdit]()
    for kind in kinds:
        for region in regions:
            code = [_STRING.sub(lambda text: '"' * len(text[0]), line) for line in without_remarks(region.lines)]
            for at, line in enumerate(region.lines):
                names = list(dict.fromkeys(name[0] for above in code[: at + 1] for name in _variables(above)))
                is_header = not at and region.name and len(region.lines) > 1
                for start, end, new in () if is_header or "assert" in code[at] else kind(code[at], names):
                    edit = SmallEdit(region.path, region.first + at, line, line[:start] + new + line[end:])
                    if edit.new != line and edit not in seen:
                        seen.add(edit)
                        yield edit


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
