"""Ranking the project's functions by how likely each is to be at fault, with no model. Every function here blocks.

Each kind of evidence gives a function a score from 0 to 1, and the weighted sum of those ranks it.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from attrs import frozen

from wisp.jobs.change.merge import is_comment
from wisp.jobs.repair.failures import Failure, is_in_an_inline_test
from wisp.jobs.repair.traced_run import Trace
from wisp.workspace.code_map import CodeMap, SourceFile, Symbol
from wisp.workspace.files import is_test
from wisp.workspace.terms import parts_of, rarity, stem_of, worth_of_each

SHORT_FUNCTION = 35  # Lines.

_LINES_AROUND = 8
_CALL_DEPTH = 4
_MOST_CALLED = 200
_FEW_FUNCTIONS = 8
_SHORTEST_WORD = 3
_LENGTH_PENALTY = 0.5  # As in BM25: a long function has any word more easily.
_WEIGHT_OF_A_LINES_WORDS = 0.2
_NAME = re.compile(r"[A-Za-z_$][\w$]*")

WEIGHTS = {
    "coverage": 1.5,  # It has a line that the failing tests run, and that few passing ones do.
    "stack": 1.0,  # The error was raised in it, or near it.
    "changed": 1.0,  # It changed lately.
    "words": 1.0,  # It shares rare words with the failure and the request.
    "called": 0.2,  # The test calls it, directly or through a few others.
    "size": 0.5,  # More of its lines ran, so there is more that can be wrong.
}

# A path and a line's number.
Line = tuple[str, int]


@frozen
class Evidence:
    """All that is known of a failed run. `changed` gives a weight to each line that changed lately."""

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

    @property
    def label(self) -> str:
        return self.name or self.path


@frozen
class Suspect:
    """Code that may be at fault. `evidence` has a score for each kind in `WEIGHTS`, and `lines` go by likelihood."""

    span: Span
    evidence: dict[str, float]
    lines: tuple[int, ...]

    @property
    def score(self) -> float:
        return sum(WEIGHTS[kind] * score for kind, score in self.evidence.items())


def rank(code: CodeMap, evidence: Evidence) -> list[Suspect]:
    """Return every function that a failure may have reached, the likeliest first. No test is among them."""
    coverage = _coverage_scores(evidence.traces)
    stack = _stack_scores(evidence.failures)
    called = _call_scores(code, evidence.failures)
    reached = _reached_lines(code, coverage, stack, called)
    said = _stems(" ".join([evidence.request, *(each.name for each in evidence.failures)]))
    words = _word_scores(code, list(reached), evidence, said)

    line_scores = Counter[Line]()
    for scores in (coverage, stack, evidence.changed):
        line_scores.update(scores)
    suspects = []
    for span, lines in reached.items():
        scores_by_kind = {
            "coverage": max(coverage.get(line, 0) for line in lines),
            "stack": max(stack.get(line, 0) for line in lines),
            "changed": max(evidence.changed.get(line, 0) for line in span.lines),
            "words": words[span],
            "called": called.get(span, 0),
            "size": min(1, math.log(len(lines), SHORT_FUNCTION)),
        }
        line_scores.update(_word_scores_of_lines(code, lines, said))
        suspects.append(Suspect(span, scores_by_kind, _by_likelihood(lines, line_scores)))
    return sorted(suspects, key=lambda suspect: -suspect.score)


def _reached_lines(
    code: CodeMap, coverage: dict[Line, float], stack: dict[Line, float], called: Iterable[Span]
) -> dict[Span, list[Line]]:
    """Return each function or constant that a failure may have reached, with the lines of it that were reached."""
    reached: dict[Span, list[Line]] = {}
    for line in dict.fromkeys([*stack, *coverage]):
        span = _span_at(code, line, only_definitions=line not in stack)
        if span is None:
            continue
        # The first line of a function runs when it is defined, whether or not it is ever called.
        is_a_header = line[1] == span.first and span.first < span.last
        # Node.js counts a comment as run, with the block that it is in.
        is_a_comment = is_comment(code.files[span.path].lines[line[1] - 1], span.path)
        if line in stack or not (is_a_header or is_a_comment):
            reached.setdefault(span, []).append(line)
    # With no trace, or a call that was refused, calls are all there is to go by. And a trace shows no constants.
    is_untraced = not coverage or not reached
    for span in [*called, *_constants_used(code, reached)]:
        if is_untraced or _is_a_value(code, span):
            reached.setdefault(span, span.lines)
    return reached


def _by_likelihood(lines: Sequence[Line], scores: Counter[Line]) -> tuple[int, ...]:
    """Order the numbers of these lines by their scores, and then by their distance from the best of them."""
    _, best = min(lines, key=lambda line: (-scores[line], line))
    ordered = sorted(lines, key=lambda line: (-scores[line], abs(line[1] - best)))
    return tuple(number for _, number in ordered)


def _coverage_scores(traces: Sequence[Trace]) -> dict[Line, float]:
    """Return Ochiai's score for each line that a failing test ran, as a share of the best.

    It is highest for a line that every failing test runs and no passing one does.
    """
    failing = [trace for trace in traces if trace.outcome == "failed" and trace.lines]
    if not failing:  # The check is a script, and no suite.
        failing = [trace for trace in traces if not trace.test]
    passing = [trace for trace in traces if trace.outcome == "passed"]
    failing_runs = Counter[Line]()
    for trace in failing:
        for path, numbers in trace.lines.items():
            if not is_test(path):
                failing_runs.update((path, number) for number in numbers)

    scores = {}
    for (path, number), failed in failing_runs.items():
        passed = sum(number in trace.lines.get(path, ()) for trace in passing)
        scores[path, number] = failed / math.sqrt(len(failing) * (failed + passed))
    best = max(scores.values(), default=1)
    return {line: score / best for line, score in scores.items()}


def _stack_scores(failures: Sequence[Failure]) -> dict[Line, float]:
    scores: dict[Line, float] = {}
    for failure in failures:
        for depth, line in enumerate(failure.stack, 1):
            scores[line] = max(scores.get(line, 0), 1 / depth)
    return scores


def _call_scores(code: CodeMap, failures: Sequence[Failure]) -> dict[Span, float]:
    """Score what the failing tests use, and what that uses in turn, going by names. The nearer, the higher."""
    level = _starting_points(code, failures)
    scores: dict[Span, float] = {}
    seen = set[str]()
    for depth in range(1, _CALL_DEPTH + 1):
        level = [symbol for symbol in level if symbol.place not in seen][:_MOST_CALLED]
        seen |= {symbol.place for symbol in level}
        for symbol in level:
            span = _span_of(code, symbol)
            if span:
                scores.setdefault(span, 1 / depth)
        level = [used for symbol in level for used in _used_by(code, symbol)]
    return scores


def _starting_points(code: CodeMap, failures: Sequence[Failure]) -> list[Symbol]:
    """Return what the failing tests use and where they raised. Failing that, a very small project gives all it has."""
    symbols = [symbol for failure in failures for symbol in _used_by_the_test(code, failure)]
    for failure in failures:
        raised_in = code.at(*failure.stack[0]) if failure.stack else None
        if raised_in:
            symbols.append(raised_in)
    if symbols:
        return symbols
    functions = [each for each in code.symbols() if each.definition.kind == "function" and not is_test(each.file.path)]
    return functions if len(functions) <= _FEW_FUNCTIONS else []


def _used_by_the_test(code: CodeMap, failure: Failure) -> list[Symbol]:
    if failure.test_place is None:
        return []
    path, line = failure.test_place
    names = dict.fromkeys(name for text in reversed(failure.test.splitlines()) for name in _NAME.findall(text))
    test = code.at(path, line)
    if test:
        used = [symbol for symbol in code.used_by(test) if symbol.definition.name in names]
    else:
        used = [symbol for name in names for symbol in code.named(name)[:1]]
    return used + _only_exports(code, code.files[path])


def _only_exports(code: CodeMap, test: SourceFile) -> list[Symbol]:
    """Return the function of each imported file that has only one, which a test may know by any name."""
    found = []
    for path in code.imported_by(test.path):
        file = code.files[path]
        functions = [one for one in file.definitions if one.kind == "function" and not one.owner]
        if len(functions) == 1:
            found.append(Symbol(file, functions[0]))
    return found


def _used_by(code: CodeMap, symbol: Symbol) -> list[Symbol]:
    """Return what a definition uses. For a class, that is its constructor."""
    if symbol.definition.kind != "type":
        return code.used_by(symbol)
    return [one for name in ("__init__", "constructor") for one in code.named(f"{symbol.definition.name}.{name}")]


def _constants_used(code: CodeMap, spans: Iterable[Span]) -> list[Span]:
    constants = []
    for span in list(spans)[:_MOST_CALLED]:
        symbol = code.at(span.path, span.first)
        if symbol:
            constants += [_span_of(code, used) for used in code.used_by(symbol) if used.definition.kind == "value"]
    return [span for span in constants if span]


def _span_of(code: CodeMap, symbol: Symbol) -> Span | None:
    return _span_at(code, (symbol.file.path, symbol.definition.first), only_definitions=True)


def _is_a_value(code: CodeMap, span: Span) -> bool:
    symbol = code.at(span.path, span.first)
    return bool(symbol and symbol.definition.kind == "value")


def _span_at(code: CodeMap, line: Line, *, only_definitions: bool) -> Span | None:
    """Return the function or constant that holds a line of source, or else the lines nearby.

    Of functions that are inside one another, it takes the outermost that is short.
    """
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
    first = max(1, number - _LINES_AROUND)
    return Span(path, first, min(len(file.lines), number + _LINES_AROUND), first)


def _word_scores(code: CodeMap, spans: Sequence[Span], evidence: Evidence, said: set[str]) -> dict[Span, float]:
    """Score each span by the words that it shares with the failures and the request, as a share of the best.

    A word counts for more the fewer spans have it, and for more in a name than in a body.
    """
    wanted = Counter[str]()  # A word of a failing test's name counts twice.
    wanted.update(_stems(" ".join(f"{each.name} {each.test} {each.message}" for each in evidence.failures)))
    wanted.update(said)
    bodies = {span: _stems("\n".join(code.files[span.path].lines[span.top - 1 : span.last])) for span in spans}
    names = {span: _stems(f"{span.name} {PurePath(span.path).name.partition('.')[0]}") for span in spans}
    holders = Counter(stem for span in spans for stem in bodies[span] | names[span])
    usual_length = max(1, sum(map(len, bodies.values()))) / max(1, len(spans))

    scores = {}
    for span in spans:
        weights = {stem: wanted[stem] * rarity(holders[stem], len(spans)) for stem in bodies[span] | names[span]}
        relative_length = len(bodies[span]) / usual_length
        in_the_body = sum(weights.values()) / (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * relative_length)
        scores[span] = in_the_body + sum(weights[stem] for stem in names[span])
    best = max(scores.values(), default=0) or 1
    return {span: score / best for span, score in scores.items()}


def _word_scores_of_lines(code: CodeMap, lines: Sequence[Line], said: set[str]) -> dict[Line, float]:
    """Score a suspect's lines by the rare words that they share with what is `said` of the failure.

    Most of a function's lines are run by the same tests, so nothing else tells them apart.
    """
    stem_sets = (_stems(code.files[path].lines[number - 1]) for path, number in lines)
    shared = [{stem for stem in stems if any(word.startswith(stem) for word in said)} for stems in stem_sets]
    worths = zip(lines, worth_of_each(shared), strict=True)
    return {line: _WEIGHT_OF_A_LINES_WORDS * min(1, worth / 2) for line, worth in worths}


def _stems(text: str) -> set[str]:
    return {stem_of(part) for part in set(parts_of(text)) if len(part) >= _SHORTEST_WORD}
