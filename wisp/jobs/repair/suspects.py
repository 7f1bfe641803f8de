"""Which functions are likeliest to be at fault. No model is asked. All of it blocks.

Each kind of evidence gives a function a score from 0 to 1, and the weighted sum ranks it.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from attrs import frozen

from wisp.jobs.repair.failures import Failure, is_in_an_inline_test
from wisp.jobs.repair.traced_run import Trace
from wisp.workspace.code_map import CodeMap, SourceFile, Symbol
from wisp.workspace.files import is_test
from wisp.workspace.terms import parts_of, stem_of

SHORT_FUNCTION = 35

_AROUND_A_LINE = 8
_CALL_DEPTH = 4
_MOST_CALLED = 200
_FEW_FUNCTIONS = 8
_LENGTH_COUNTS = 0.5  # As in BM25: a long function has any word more easily.
_NAME = re.compile(r"[A-Za-z_$][\w$]*")

WEIGHTS = {"coverage": 1.5, "stack": 1.0, "changed": 1.0, "words": 1.0, "called": 0.2, "size": 0.5}

Line = tuple[str, int]


@frozen
class Evidence:
    """`changed` has the lines that changed lately, each with a weight. `request` is the person's own words."""

    failures: Sequence[Failure]
    traces: Sequence[Trace]
    changed: dict[Line, float]
    request: str = ""


@frozen
class Span:
    """Lines of a file, from 1 and with `last` included. It has a `name` if it is one whole definition.

    The comments and decorators above it begin at `top`.
    """

    path: str
    first: int
    last: int
    top: int
    name: str = ""

    @property
    def lines(self) -> list[Line]:
        return [(self.path, number) for number in range(self.first, self.last + 1)]


@frozen
class Suspect:
    """`evidence` has a score for each kind in `WEIGHTS`. `lines` may be at fault, the likeliest first."""

    span: Span
    evidence: dict[str, float]
    lines: tuple[int, ...]

    @property
    def score(self) -> float:
        return sum(WEIGHTS[kind] * score for kind, score in self.evidence.items())


def rank(code: CodeMap, evidence: Evidence) -> list[Suspect]:
    """Every function that a failure may have reached, the likeliest first. No test is among them."""
    coverage = _coverage(evidence.traces)
    stack = _stack(evidence.failures)
    called = _called(code, evidence.failures)
    own_lines: dict[Span, list[Line]] = {}
    for line in dict.fromkeys([*stack, *coverage]):
        span = _span_at(code, line, only_definitions=line not in stack)
        # The first line of a function runs when it is defined, whether or not it is ever called.
        if span and (line in stack or line[1] > span.first or span.first == span.last):
            own_lines.setdefault(span, []).append(line)
    # A trace shows what ran, but not which constants it read.
    for span in [*called, *_constants_used(code, own_lines)]:
        if not coverage or _is_a_value(code, span):
            own_lines.setdefault(span, span.lines)

    words = _words(code, list(own_lines), evidence)
    line_scores = Counter[Line]()
    for scores in (coverage, stack, evidence.changed):
        line_scores.update(scores)
    suspects = []
    for span, lines in own_lines.items():
        scores_by_kind = {
            "coverage": max(coverage.get(line, 0) for line in lines),
            "stack": max(stack.get(line, 0) for line in lines),
            "changed": max(evidence.changed.get(line, 0) for line in span.lines),
            "words": words[span],
            "called": called.get(span, 0),
            "size": min(1, math.log(len(lines), SHORT_FUNCTION)),
        }
        _, best = min(lines, key=lambda line: (-line_scores[line], line))
        likeliest = sorted(lines, key=lambda line: (-line_scores[line], abs(line[1] - best)))
        suspects.append(Suspect(span, scores_by_kind, tuple(number for _, number in likeliest)))
    return sorted(suspects, key=lambda suspect: -suspect.score)


def _coverage(traces: Sequence[Trace]) -> dict[Line, float]:
    """Ochiai's score for each line that a failing test ran, as a share of the best.

    It is highest for a line that every failing test runs and no passing one does.
    """
    failing = [trace for trace in traces if trace.outcome == "failed" and trace.lines]
    if not failing:  # The check is a script, and no suite.
        failing = [trace for trace in traces if not trace.test]
    failed = Counter((path, number) for trace in failing for path, ran in trace.lines.items() for number in ran)
    passing = [trace for trace in traces if trace.outcome == "passed"]
    scores = {}
    for (path, number), count in failed.items():
        if not is_test(path):
            passed = sum(number in trace.lines.get(path, ()) for trace in passing)
            scores[path, number] = count / math.sqrt(len(failing) * (count + passed))
    best = max(scores.values(), default=1)
    return {line: score / best for line, score in scores.items()}


def _stack(failures: Sequence[Failure]) -> dict[Line, float]:
    scores: dict[Line, float] = {}
    for failure in failures:
        for depth, line in enumerate(failure.stack, 1):
            scores[line] = max(scores.get(line, 0), 1 / depth)
    return scores


def _called(code: CodeMap, failures: Sequence[Failure]) -> dict[Span, float]:
    """What the failing tests use, and what that uses in turn, going by names. The nearer, the higher its score."""
    level = [symbol for failure in failures for symbol in _used_by_the_test(code, failure)]
    level += [symbol for failure in failures for line in failure.stack[:1] if (symbol := code.at(*line))]
    if not level:
        functions = [one for one in code.symbols() if one.definition.kind == "function" and not is_test(one.file.path)]
        level = functions if len(functions) <= _FEW_FUNCTIONS else []
    scores: dict[Span, float] = {}
    seen = set[str]()
    for depth in range(1, _CALL_DEPTH + 1):
        level = [symbol for symbol in level if symbol.place not in seen][:_MOST_CALLED]
        seen |= {symbol.place for symbol in level}
        for symbol in level:
            span = _span_at(code, (symbol.file.path, symbol.definition.first), only_definitions=True)
            if span:
                scores.setdefault(span, 1 / depth)
        level = [used for symbol in level for used in _used_by(code, symbol)]
    return scores


def _used_by_the_test(code: CodeMap, failure: Failure) -> list[Symbol]:
    names = dict.fromkeys(name for line in reversed(failure.test.splitlines()) for name in _NAME.findall(line))
    test = code.at(*failure.test_place) if failure.test_place else None
    if test:
        return [symbol for symbol in code.used_by(test) if symbol.definition.name in names] + _exported(code, test.file)
    used = [symbol for name in names for symbol in code.named(name)[:1]]
    return used + _exported(code, code.files[failure.test_place[0]]) if failure.test_place else used


def _exported(code: CodeMap, test: SourceFile) -> list[Symbol]:
    """The functions of each imported file that has only one, which a test may know by any name."""
    found = []
    for path in code.imported_by(test.path):
        file = code.files[path]
        functions = [one for one in file.definitions if one.kind == "function" and not one.owner]
        if len(functions) == 1:
            found.append(Symbol(file, functions[0]))
    return found


def _used_by(code: CodeMap, symbol: Symbol) -> list[Symbol]:
    """A class stands for its constructor."""
    if symbol.definition.kind != "type":
        return code.used_by(symbol)
    return [one for name in ("__init__", "constructor") for one in code.named(f"{symbol.definition.name}.{name}")]


def _constants_used(code: CodeMap, spans: Iterable[Span]) -> list[Span]:
    symbols = [symbol for span in list(spans)[:_MOST_CALLED] if (symbol := code.at(span.path, span.first))]
    values = [used for symbol in symbols for used in code.used_by(symbol) if used.definition.kind == "value"]
    found = (_span_at(code, (value.file.path, value.definition.first), only_definitions=True) for value in values)
    return [span for span in found if span]


def _is_a_value(code: CodeMap, span: Span) -> bool:
    symbol = code.at(span.path, span.first)
    return bool(symbol and symbol.definition.kind == "value")


def _span_at(code: CodeMap, line: Line, *, only_definitions: bool) -> Span | None:
    """The function or constant that holds a line, else the lines nearby. A short function includes those inside it."""
    path, number = line
    file = code.files.get(path)
    if not file or is_test(path) or not 0 < number <= len(file.lines) or is_in_an_inline_test(file, number):
        return None
    around = [one for one in file.definitions if one.kind in ("function", "value") and one.first <= number <= one.last]
    around = [one for one in around if one.kind == "function"] or around
    around.sort(key=lambda one: one.first - one.last)
    if around:
        found = next((one for one in around if one.last - one.first < SHORT_FUNCTION), around[-1])
        return Span(path, found.first, found.last, found.top, found.full_name)
    if only_definitions:
        return None
    first = max(1, number - _AROUND_A_LINE)
    return Span(path, first, min(len(file.lines), number + _AROUND_A_LINE), first)


def _words(code: CodeMap, spans: Sequence[Span], evidence: Evidence) -> dict[Span, float]:
    """How much each span speaks of what the failures and the request do, as a share of the best.

    A word counts for more the fewer spans have it, and in a name for more than in a body.
    """
    wanted = Counter[str]()
    wanted.update(_stems(" ".join(f"{each.name} {each.test} {each.message}" for each in evidence.failures)))
    wanted.update(_stems(" ".join([evidence.request, *(each.name for each in evidence.failures)])))
    bodies = {span: _stems("\n".join(code.files[span.path].lines[span.top - 1 : span.last])) for span in spans}
    names = {span: _stems(f"{span.name} {span.path.rpartition('/')[2].partition('.')[0]}") for span in spans}
    holders = Counter(stem for span in spans for stem in bodies[span] | names[span])
    usual_length = max(1, sum(map(len, bodies.values()))) / max(1, len(spans))
    scores = {}
    for span in spans:
        rarity = {stem: wanted[stem] * math.log(1 + len(spans) / holders[stem]) for stem in bodies[span] | names[span]}
        length = len(bodies[span]) / usual_length
        in_the_body = sum(rarity.values()) / (1 - _LENGTH_COUNTS + _LENGTH_COUNTS * length)
        scores[span] = in_the_body + sum(rarity[stem] for stem in names[span])
    best = max(scores.values(), default=0) or 1
    return {span: score / best for span, score in scores.items()}


def _stems(text: str) -> set[str]:
    return {stem_of(part) for part in set(parts_of(text)) if len(part) > 2}
