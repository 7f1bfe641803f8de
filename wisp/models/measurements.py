"""The measured success of each model at each task, and the choice of a model from those figures."""

from collections.abc import Sequence

from attrs import frozen

from wisp.base.resources import RESOURCES
from wisp.base.text import human_size
from wisp.base.wire import from_json, parse
from wisp.models.names import parse_model

MEASUREMENTS = RESOURCES / "measurements.json"
_GOOD_ENOUGH = 0.8


@frozen
class Measurement:
    """How one model did at one task. `max_input_bytes` is the largest input that the figures hold for."""

    task: str
    model: str
    date: str
    passed: int
    total: int
    notes: str
    tool: str | None = None
    max_input_bytes: int | None = None
    p50_milliseconds: int | None = None
    p95_milliseconds: int | None = None


def shipped_measurements() -> tuple[Measurement, ...]:
    return from_json(parse(MEASUREMENTS.read_bytes()), tuple[Measurement, ...])


def route(task: str, size: int, ladder: Sequence[str], measurements: Sequence[Measurement]) -> tuple[str, str]:
    """Choose the first model of `ladder` that did well on inputs of this size, or else the last.

    Return the model's name, and the reason for the choice.
    """
    for model in ladder:
        for measured in measurements:
            if measured.task != task or parse_model(measured.model).identity != parse_model(model).identity:
                continue
            largest = measured.max_input_bytes or 0
            did_well = measured.total > 0 and measured.passed >= _GOOD_ENOUGH * measured.total
            if did_well and size <= largest:
                return model, f"passed {measured.passed} of {measured.total} on up to {human_size(largest)}"
    return ladder[-1], f"the last rung, since none is measured at {_GOOD_ENOUGH:.0%} on {human_size(size)}"
