"""How well each model was found to do each task, and choosing one by that."""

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
    """`max_input_bytes` is the largest input that the figures hold for."""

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
    """The first rung that did well on inputs of this size, else the last; and the reason."""
    for rung in ladder:
        for found in measurements:
            applies = found.task == task and parse_model(found.model).identity == parse_model(rung).identity
            if applies and size <= (found.max_input_bytes or 0) and found.passed >= _GOOD_ENOUGH * found.total > 0:
                return rung, f"passed {found.passed} of {found.total} on up to {human_size(found.max_input_bytes or 0)}"
    return ladder[-1], f"the last rung, since none is measured at {_GOOD_ENOUGH:.0%} on {human_size(size)}"
