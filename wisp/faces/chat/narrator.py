"""Turn a thread's events into the messages that a front is sent, and keep its "doing…" line up to date."""

from collections import deque
from collections.abc import Callable

import trio
from attrs import define, evolve, field

import wisp
from wisp.audit.entry import AuditEntry, Event
from wisp.audit.events.decisions import ApprovalRequested, ClassifierVerdict
from wisp.audit.events.tools import InquiryRequested, ToolCalled, ToolResult
from wisp.audit.events.turns import Condensation, JobStep, Prompt, Reasoning
from wisp.audit.recorder import seconds_since
from wisp.base.text import one_line, shorten
from wisp.base.wire import Json, to_json
from wisp.faces.chat.call_stats import CallStats, TimedCall
from wisp.faces.chat.outputs import excerpt_of, output_of
from wisp.faces.chat.protocol import (
    WAITING,
    Activity,
    Delta,
    EventMessage,
    EventOutput,
    LineMessage,
    NoteMessage,
    Outgoing,
    Thought,
)
from wisp.faces.event_lines import is_trouble, line_for
from wisp.journal.calls import Decision, ToolCall, ToolUse
from wisp.journal.results import CommandResult
from wisp.models.protocol import Note, Progress, Text, Thinking

_IDLE = Activity(None)
_LONGEST_ACTIVITY = 200
_REMEMBERED_OUTPUTS = 256


@define
class Narrator:
    """Tells a front what a thread is doing.

    It follows a turn by the calls, decisions and results in the journal. It also passes on each line of the audit log,
    since the protocol gives those to a front as its `event` messages.
    """

    send: Callable[[Outgoing], None]
    shown_lines: int  # How many lines of an output a front shows before it folds the rest.
    stats: CallStats = field(factory=CallStats)
    outputs: deque[AuditEntry] = field(factory=lambda: deque(maxlen=_REMEMBERED_OUTPUTS))  # For `/show`.
    streamed: bool = False  # Whether some of the reply has been sent since the model's last call.
    _activity: Activity = _IDLE
    _busy_since: float = 0.0
    _current_step: str = WAITING  # The activity to go back to after a question to the person.

    def show(self, event: "wisp.Event") -> None:
        """Tell the front of one event."""
        match event:
            case Text(text):
                self._stream(text)
            case Thinking(text):
                self.send(Thought(text))
            case Note(text):
                self.send(NoteMessage(text))
            case Progress(label, done, total) if total:
                self.doing(f"{label} ({event.amount(total)})", progress=round(min(1, done / total), 2))
            case Progress(label):
                self.doing(label)
            case ToolCall(name):
                verb = "running" if name == "run_command" else name
                self._begin_step(f"{verb} {event.subject}".rstrip())
            case Decision():
                self.doing(self._current_step)
            case ToolUse(call):
                self.stats.add(TimedCall("tool", call.name, event.seconds, failed=not event.was_done))
                self.doing(WAITING)
            case AuditEntry():
                self._pass_on(event)
                self._follow_step(event.event)

    def doing(self, what: str, *, asking: bool = False, progress: float | None = None) -> None:
        """Show what is happening now, unless the work is being stopped."""
        if self._activity.stopping:
            return
        what = shorten(one_line(what), _LONGEST_ACTIVITY)
        thinking = True if what == "thinking" else None
        self._set_activity(Activity(what, asking, thinking=thinking, stoppable=True, progress=progress))

    def stopping(self, what: str) -> None:
        self._set_activity(Activity(f"stopping {what}", stopping=True))

    def rest(self) -> None:
        """Show that nothing is happening."""
        self._set_activity(_IDLE)

    def end_reply(self) -> None:
        self.streamed = False
        self.send(LineMessage(""))

    def _stream(self, text: str) -> None:
        if not self.streamed:
            text = text.lstrip()
        if text:
            self.streamed = True
            self.send(Delta(text))

    def _begin_step(self, step: str) -> None:
        self._current_step = step
        self.doing(step)

    def _set_activity(self, activity: Activity) -> None:
        if self._activity == _IDLE:
            self._busy_since = trio.current_time()
        if activity != self._activity:
            self._activity = activity
            self.send(evolve(activity, turn_seconds=seconds_since(self._busy_since)))

    def _follow_step(self, event: Event) -> None:
        """Follow the steps of a turn that only the audit log has."""
        match event:
            case JobStep(text=text):
                self._begin_step(text)
            case ClassifierVerdict(sources=sources, seconds=seconds, metadata=metadata):
                failed = "classifier.failure" in (metadata or {})
                self.stats.add(TimedCall("classifier", "+".join(sources), seconds, failed))
            case ApprovalRequested():
                self.doing("waiting for your approval", asking=True)
            case InquiryRequested():
                self.doing("waiting for your answer", asking=True)
            case Reasoning(phase="start"):
                self.doing("thinking")
            case Prompt() | Reasoning() | Condensation():
                self.doing(WAITING)

    def _pass_on(self, entry: AuditEntry) -> None:
        event = entry.event
        if isinstance(event, ToolCalled) and self.streamed and not event.job:
            self.streamed = False
            self.send(Delta("\n\n"))  # What the model said before calling is a paragraph of its own.
        details = to_json(event)
        output = self._keep_output(entry, details)
        trouble = is_trouble(event) or None
        self.send(EventMessage(event.kind, entry.call, entry.turn, details, line_for(event), output, trouble))

    def _keep_output(self, entry: AuditEntry, details: Json) -> EventOutput | None:
        """Remember the event's output, if it has one, and return the part that is shown with the event."""
        event = entry.event
        text = output_of(event.kind, details)
        if text is None:
            return None
        self.outputs.append(entry)
        if isinstance(event, ToolResult) and event.use.job:
            return None  # The job's outcome shows what matters, and /show has the rest.
        return excerpt_of(entry.id, text, self.shown_lines, _repeated_length(event))


def _repeated_length(event: Event) -> int | None:
    """Return how many characters at the start of a result's text only repeat the event's own line."""
    if not isinstance(event, ToolResult) or event.use.repeat:
        return None
    if isinstance(event.use.result, CommandResult):
        return len(event.use.result.heading) + 1
    first_line = event.use.text.partition("\n")[0]
    if line_for(event) == f"↳ {first_line}":
        return len(first_line) + 1
    return None
