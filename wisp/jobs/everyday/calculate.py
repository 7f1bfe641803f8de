"""The job `calculate`: the model writes a request's arithmetic as an expression, and wisp works it out."""

import ast
import operator
import re
from collections import Counter
from decimal import Context, Decimal, localcontext

from attrs import frozen

from wisp.base.text import without_digit_groups
from wisp.jobs.asking import Question, Rejected
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import Done, Outcome, Task, Unsure

_SAMPLES, _LEAST_AGREEING = 5, 4
_DIGITS, _DIGITS_OF_A_FRACTION = 60, 12
_EXPRESSION = r"[-0-9(][-+*/%(). 0-9]{0,120}"
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?")
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}


@frozen
class _Sum:
    expression: str
    result: str


async def run(task: Task, context: JobContext) -> Outcome:
    values = {"words": task.in_full}
    question = Question("calculate.expression", values, _as_sum, pattern=_EXPRESSION, stop="\n", samples=_SAMPLES)
    sums = await context.ask_all(question)
    [(result, votes)] = Counter(each.result for each in sums).most_common(1)
    expression = min((each.expression for each in sums if each.result == result), key=len)
    summary = f"**{result}**, from `{expression}`."
    used = set(map(Decimal, _NUMBER.findall(expression)))
    for number in _NUMBER.findall(without_digit_groups(task.words)):
        if used.isdisjoint([Decimal(number), Decimal(number) / 100]):
            return Unsure(summary, doubt=f"the expression does not use {number}")
    if votes < _LEAST_AGREEING:
        return Unsure(summary, doubt=f"only {votes} of the model's {_SAMPLES} expressions give this")
    return Done(summary, checked=f"wisp worked it out, and {votes} of the model's {_SAMPLES} expressions give this")


async def _as_sum(reply: str) -> _Sum:
    expression = reply.strip(" `\n")
    if not re.fullmatch(_EXPRESSION, expression):
        raise Rejected("it is not plain arithmetic")
    try:
        with localcontext(Context(prec=_DIGITS)):
            tree = ast.parse(expression, mode="eval").body
            if isinstance(tree, ast.Constant):
                raise Rejected("it gives a result of its own")
            return _Sum(expression, _written_out(_value_of(tree)))
    except SyntaxError:
        raise Rejected(f"{expression} is not plain arithmetic") from None
    except ArithmeticError:
        raise Rejected(f"{expression} has no result, or one that is too large") from None


def _value_of(node: ast.expr) -> Decimal:
    match node:
        case ast.Constant(value=int() | float() as number):
            return Decimal(repr(number))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_value_of(operand)
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
            result: Decimal = _OPERATORS[type(sign)](_value_of(left), _value_of(right))
            return result
    raise SyntaxError


def _written_out(number: Decimal) -> str:
    """Write a number in full if it is whole and not huge. Any other is rounded."""
    is_in_range = abs(number.adjusted()) < _DIGITS
    digits = max(number.adjusted() + 3, _DIGITS_OF_A_FRACTION) if is_in_range else _DIGITS_OF_A_FRACTION
    rounded = Context(prec=digits).normalize(number)
    return f"{rounded:f}" if is_in_range else f"{rounded:e}"
