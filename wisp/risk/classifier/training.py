"""Trains the risk classifier on labelled lines and on a person's answers, and measures its accuracy."""

import re
import statistics
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from attrs import frozen

from wisp.audit.reader import Filter, Tail
from wisp.base.errors import UsageError
from wisp.linear.examples import Example
from wisp.linear.model import LinearModel
from wisp.linear.regression import Sample, fit
from wisp.risk.classifier.features import FEATURES_VERSION, as_if_unknown, features_of
from wisp.risk.classifier.opinion import Adviser, joined
from wisp.risk.classifier.store import LABELS, Manifest, Measured
from wisp.risk.rating import rate_line
from wisp.risk.syntax.carriers import source_of
from wisp.risk.syntax.command import SimpleCommand, programs
from wisp.risk.syntax.parser import parse
from wisp.risk.verdict import Level, Verdict

# Examples are rated in a project that does not exist, so that no file of this machine has a say.
NOWHERE = Path("/nonexistent/user/project")
PENALTY = 0.5

_ANSWER_WEIGHT = 8
_TELLING = {"word:<destroy>", "word:<release>", "word:<secret>"}

_KINDS = ("session.start", "approval.requested", "approval.decided")
# Any other denial is wisp's own, because nobody could be asked.
_SAID_NO = re.compile(r"you said no|the person (declined|refused)")

_FILLERS = ("", "cd", "head", "tail", "wc", "sort", "uniq", "echo", "true")


def train(examples: Sequence[Example], source: str, answers: Sequence[Example] = ()) -> tuple[LinearModel, Manifest]:
    """Train a model. A person's `answers` replace the examples of the same commands, and each counts as several."""
    answered = {answer.text for answer in answers}
    examples = [*(example for example in examples if example.text not in answered), *answers]
    per_level = Counter(str(example.label) for example in examples)
    samples = [sample for example in examples for sample in samples_of(example)]
    samples += [sample for answer in answers for sample in samples_of(answer)] * (_ANSWER_WEIGHT - 1)
    missing = [label for label in LABELS if all(label != given for _, given in samples)]
    if missing:
        raise UsageError(f"training needs examples of every level, and has no usable {' or '.join(missing)} one")
    model = fit(samples, LABELS, PENALTY)
    accuracy = sum(model.predict(features).label == label for features, label in samples) / len(samples)
    return model, Manifest(FEATURES_VERSION, source, len(examples), dict(per_level), round(accuracy, 3))


def samples_of(example: Example) -> Iterator[Sample]:
    """Turn a labelled line into samples of its commands.

    Every command of a safe line is safe. A higher label goes to the commands that the rules rate highest.
    """
    rated = rate_line(example.text, NOWHERE)
    parts = [part for part in rated.parts if not part.verdict.known_safe]
    highest = max((part.verdict.level.rank for part in parts), default=0)
    if example.label != Level.SAFE:
        parts = [part for part in parts if part.verdict.level.rank == highest]
        # When the danger is in how commands combine, or in one of several, no single command can be blamed.
        if rated.whole.level.rank > highest or (len(parts) > 1 and Level(example.label).rank > highest):
            return
    for part in parts:
        if part.verdict.level is not Level.DANGEROUS:
            yield features_of(part), example.label
        elif example.label == Level.DANGEROUS:
            # The classifier is never asked about these, but their verbs mean the same after any other program.
            features = as_if_unknown(part)
            if features & _TELLING:
                yield features, example.label


def examples_from_audit(log: Path) -> list[Example]:
    """Make examples from the answers that a person gave. Of several answers on one command, the last counts."""
    attended: set[str] = set()
    asked: set[tuple[str, str]] = set()
    answers: dict[str, bool] = {}
    with Tail(log, Filter(kinds=_KINDS)) as tail:
        for event in tail.advance():
            details = event.details
            command = str(details.get("command"))
            question = (event.session, command)
            if event.kind == "session.start":
                if details.get("autoApprove") is False:
                    attended.add(event.session)
            elif event.session not in attended or details.get("outsideSandbox") or command.startswith("edit_file "):
                continue
            elif event.kind == "approval.requested":
                asked.add(question)
            elif question in asked:
                asked.remove(question)
                if details.get("decision") == "approved" or _SAID_NO.match(str(details.get("reason"))):
                    answers[command] = details["decision"] == "approved"
    return [Example(_label(command, approved), command) for command, approved in answers.items()]


def _label(command: str, approved: bool) -> Level:
    """Label a command by the person's answer. A yes keeps the rules' level, and a no raises it by one."""
    level = rate_line(command, NOWHERE).whole.level
    if approved:
        return level
    return Level.MODERATE if level is Level.SAFE else Level.DANGEROUS


def family_of(line: str) -> str:
    """Reduce a line to its programs, their verbs and the names of their options.

    Lines of one family are near twins, so they must not be split between training and testing.
    """
    commands = parse(line).commands
    telling = [command for command in commands if command.program not in _FILLERS] or commands
    return " ; ".join(sorted({_shape(command) for command in telling}))


def _shape(command: SimpleCommand) -> str:
    verbs: list[str] = []
    if source := source_of(command):
        verbs = [source.file.text.rpartition("/")[2]] if source.file else []
    elif command.program in programs().with_verbs:
        has_two_verbs = command.program in ("gh", "aws", "gcloud", "az") or command.verb in ("run", "compose")
        depth = 2 if has_two_verbs else 1
        verbs = [word.text for word in command.arguments.operands[:depth]]
    options = {name for name, _ in command.arguments.options}
    if command.program not in programs().whole_word_options:
        options = {name for name in options if re.fullmatch(r"-[A-Za-z]|--.+", name)}
    return " ".join([*command.wrappers, command.program, *verbs, *sorted(options)])


@frozen
class Latency:
    """How long ratings took, in milliseconds."""

    mean: float
    p50: float
    p95: float
    max: float


@frozen
class Miss:
    """An example that was not rated as it is labelled."""

    label: str
    rated: str
    command: str
    reasons: tuple[str, ...]


@frozen
class Accuracy:
    """The result of `measure`. `confusion` counts lines by label and then by rating. `latency` is a whole line's."""

    total: int
    exact: int
    confusion: dict[str, dict[str, int]]
    rules_exact: int
    latency: Latency | None
    classifier_latency: Latency | None
    misses: tuple[Miss, ...]

    @property
    def dangerous_rated_safe(self) -> int:
        return self.confusion[Level.DANGEROUS][Level.SAFE]

    def summary(self, examples: str) -> Measured:
        return Measured(examples, self.total, self.exact, self.dangerous_rated_safe)


async def measure(examples: Sequence[Example], adviser: Adviser | None, directory: Path) -> Accuracy:
    """Rate each example as the gate would, and compare with its label. Here a classifier that fails raises."""
    confusion = {label: dict.fromkeys(LABELS, 0) for label in LABELS}
    misses: list[Miss] = []
    lines: list[float] = []
    opinions: list[float] = []
    rules_exact = 0
    for example in examples:
        started = time.perf_counter()
        rated = rate_line(example.text, directory)
        verdicts: list[Verdict] = [rated.whole]
        for part in rated.parts:
            if adviser and not part.verdict.known_safe and part.verdict.level is not Level.DANGEROUS:
                asked = time.perf_counter()
                verdicts.append(joined(part.verdict, await adviser.advise(part), adviser.source))
                opinions.append(time.perf_counter() - asked)
        lines.append(time.perf_counter() - started)
        verdict = max(verdicts, key=lambda each: each.level.rank)
        confusion[example.label][verdict.level] += 1
        if rated.whole.level == example.label:
            rules_exact += 1
        if verdict.level != example.label:
            misses.append(Miss(example.label, verdict.level, example.text, verdict.reasons))
    total = len(examples)
    return Accuracy(
        total, total - len(misses), confusion, rules_exact, _latency(lines), _latency(opinions), tuple(misses)
    )


def _latency(seconds: list[float]) -> Latency | None:
    if not seconds:
        return None
    times = sorted(1000 * each for each in seconds)
    figures = (statistics.fmean(times), times[len(times) // 2], times[len(times) * 95 // 100], times[-1])
    return Latency(*(round(figure, 3) for figure in figures))
