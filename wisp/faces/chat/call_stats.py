"""How long a chat's latest turns, tool calls and ratings took, for `/stats`."""

import math
from collections import deque
from statistics import fmean

from attrs import define, field, frozen

_REMEMBERED = 256
_LISTED = 8


@frozen
class TimedCall:
    """How long one call took. `kind` is turn, tool or classifier, and `name` says which model, tool or classifier."""

    kind: str
    name: str
    seconds: float
    failed: bool
    prompt_tokens: int | None = None


@define
class CallStats:
    calls: deque[TimedCall] = field(factory=lambda: deque(maxlen=_REMEMBERED))

    def add(self, call: TimedCall) -> None:
        self.calls.append(call)

    def totals(self) -> list[tuple[str, ...]]:
        """Return a row for each kind and name: those two, the count, the failures, and the mean, P50, P95 and most."""
        groups: dict[tuple[str, str], list[TimedCall]] = {}
        for call in self.calls:
            groups.setdefault((call.kind, call.name), []).append(call)
        rows = []
        for (kind, name), calls in sorted(groups.items()):
            times = sorted(call.seconds for call in calls)
            failures = sum(call.failed for call in calls)
            figures = (fmean(times), _percentile(times, 0.5), _percentile(times, 0.95), times[-1])
            rows.append((kind, name, str(len(calls)), str(failures), *map(_duration, figures)))
        return rows

    def latest(self) -> list[tuple[str, ...]]:
        """Return a row for each of the last few calls: its kind, name, time, outcome and prompt tokens."""
        rows: list[tuple[str, ...]] = []
        for call in list(self.calls)[-_LISTED:]:
            outcome = "failed" if call.failed else "ok"
            rows.append((call.kind, call.name, _duration(call.seconds), outcome, str(call.prompt_tokens or "")))
        return rows


def _percentile(ordered: list[float], share: float) -> float:
    return ordered[math.ceil(share * len(ordered)) - 1]


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
