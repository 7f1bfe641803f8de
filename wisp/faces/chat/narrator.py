"""From a thread's events to what a front is sent, and how long the latest calls took."""

import math
from collections import deque
from collections.abc import Callable
from statistics import fmean

import trio
from attrs import define, evolve, field, frozen

import wisp
from wisp.audit.entry import AuditEntry, Event
from wisp.audit.events.approvals import ApprovalDecided, ApprovalRequested, ClassifierVerdict
from wisp.audit.events.tools import InquiryRequested, ToolCalled, ToolResult
from wisp.audit.events.turns import Condensation, JobStep, Prompt, Reasoning
from wisp.audit.recorder import seconds_since
from wisp.base.text import one_line, shorten
from wisp.base.wire import to_json
from wisp.faces.chat import protocol
from wisp.faces.chat.outputs import excerpt_of, output_of
from wisp.faces.chat.protocol import WAITING, Activity, Delta, EventMessage, LineMessage, Outgoing, Thought
from wisp.faces.event_lines import is_trouble, line_for
from wisp.journal.results import CommandResult
from wisp.models.protocol import Note, Progress, Text, Thinking

_REMEMBERED = 256
_LISTED = 8

_IDLE = Activity(None)
_LONGEST_DOING = 200
_REMEMBERED_OUTPUTS = 256


@frozen
class Timed:
    """`name` is a model's, a classifier's or a tool's."""

    kind: str
    name: str
    seconds: float
    failed: bool
    prompt_tokens: int | None = None


@define
class CallStats:
    calls: deque[Timed] = field(factory=lambda: deque(maxlen=_REMEMBERED))

    def note(self, event: Event) -> None:
        match event:
            case ClassifierVerdict(sources=sources, seconds=seconds, metadata=metadata):
                failed = "classifier.failure" in (metadata or {})
                self.calls.append(Timed("classifier", "+".join(sources), seconds, failed))
            case ToolResult(use):
                self.calls.append(Timed("tool", use.call.name, use.seconds, not use.was_done))

    def totals(self) -> list[tuple[str, ...]]:
        """A row for each kind and name: those two, the count, the failures, the mean, P50, P95 and the longest."""
        groups: dict[tuple[str, str], list[Timed]] = {}
        for call in self.calls:
            groups.setdefault((call.kind, call.name), []).append(call)
        rows = []
        for key, calls in sorted(groups.items()):
            times = sorted(call.seconds for call in calls)
            figures = (fmean(times), *(times[math.ceil(share * len(times)) - 1] for share in (0.5, 0.95, 1)))
            rows.append((*key, str(len(calls)), str(sum(call.failed for call in calls)), *map(_duration, figures)))
        return rows

    def latest(self) -> list[tuple[str, ...]]:
        return [
            (
                call.kind,
                call.name,
                _duration(call.seconds),
                "failed" if call.failed else "ok",
                f"{call.prompt_tokens or ''}",
            )
            for call in list(self.calls)[-_LISTED:]
        ]


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


@define
class Narrator:
    """`streamed` says that some of the reply has been sent since the last call."""

    send: Callable[[Outgoing], None]
    shown_lines: int
    stats: CallStats = field(factory=CallStats)
    outputs: deque[AuditEntry] = field(factory=lambda: deque(maxlen=_REMEMBERED_OUTPUTS))
    streamed: bool = False
    _activity: Activity = _IDLE
    _started: float = 0.0
    _call: str = WAITING

    def show(self, update: "wisp.Event") -> None:
        match update:
            case AuditEntry():
                self._tell_of(update)
            case Text(text) if text := (text if self.streamed else text.lstrip()):
                self.streamed = True
                self.send(Delta(text))
            case Thinking(text):
                self.send(Thought(text))
            case Note(text):
                self.send(protocol.NoteMessage(text))
            case Progress(label, done, total) as progress if total:
                self.doing(f"{label} ({progress.amount(total)})", progress=round(min(1, done / total), 2))
            case Progress(label):
                self.doing(label)

    def doing(self, what: str, *, asking: bool = False, progress: float | None = None) -> None:
        if not self._activity.stopping:
            what = shorten(one_line(what), _LONGEST_DOING)
            self._become(Activity(what, asking, thinking=what == "thinking" or None, stoppable=True, progress=progress))

    def stopping(self, what: str) -> None:
        self._become(Activity(f"stopping {what}", stopping=True))

    def rest(self) -> None:
        self._become(_IDLE)

    def end_reply(self) -> None:
        self.streamed = False
        self.send(LineMessage(""))

    def _become(self, activity: Activity) -> None:
        if self._activity == _IDLE:
            self._started = trio.current_time()
        if activity != self._activity:
            self._activity = activity
            self.send(evolve(activity, turn_seconds=seconds_since(self._started)))

    def _tell_of(self, entry: AuditEntry) -> None:
        event, details = entry.event, to_json(entry.event)
        is_a_jobs = isinstance(event, ToolResult) and event.use.job
        if isinstance(event, ToolCalled) and self.streamed and not event.job:
            self.streamed = False
            self.send(Delta("\n\n"))  # What the model said before calling is a paragraph of its own.
        excerpt = None
        if (output := output_of(event.kind, details)) is not None:
            self.outputs.append(entry)
            excerpt = excerpt_of(entry.id, output, self.shown_lines, _opening(event))
            if is_a_jobs:
                excerpt = None  # The job's outcome shows what matters, and /show has the rest.
        self.send(
            EventMessage(
                event.kind, entry.call, entry.turn, details, line_for(event), excerpt, is_trouble(event) or None
            )
        )
        self.stats.note(event)
        match event:
            case ToolCalled(call):
                self._call = f"{'running' if call.name == 'run_command' else call.name} {call.subject}".rstrip()
                self.doing(self._call)
            case JobStep(text=text):
                self._call = text
                self.doing(text)
            case ApprovalRequested():
                self.doing("waiting for your approval", asking=True)
            case InquiryRequested():
                self.doing("waiting for your answer", asking=True)
            case ApprovalDecided():
                self.doing(self._call)
            case Reasoning(phase="start"):
                self.doing("thinking")
            case Prompt() | ToolResult() | Reasoning() | Condensation():
                self.doing(WAITING)


def _opening(event: object) -> int | None:
    """How much of a result's text is said by its line."""
    if not isinstance(event, ToolResult) or event.use.repeat:
        return None
    if isinstance(result := event.use.result, CommandResult):
        return len(result.opening.removesuffix("\n")) + 1
    first = event.use.text.partition("\n")[0]
    return len(first) + 1 if line_for(event) == f"↳ {first}" else None
