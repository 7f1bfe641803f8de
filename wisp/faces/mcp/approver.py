"""Ask the person behind an MCP client for approval.

The request is shown in the client's dialog, and also waits for an answer from a terminal. `Remote` runs the two
together, and this module supplies the dialog.
"""

from functools import partial

import trio
from attrs import frozen
from mcp_types import ElicitRequestFormParams

from wisp.approval.remote import Remote
from wisp.approval.request import Answer, ApprovalRequest, Approved, Denied, Scope
from wisp.audit.recorder import Recorder
from wisp.base.errors import WispError
from wisp.base.text import counted, one_line
from wisp.base.wire import Json, short_id
from wisp.config.settings import ApprovalSettings
from wisp.faces.mcp.calls import Caller, Elicit
from wisp.faces.mcp.clients import dialog_room
from wisp.faces.mcp.dialog import message_for, too_long_message
from wisp.notify.notifier import Notifications
from wisp.notify.routes import Routes
from wisp.risk.verdict import Level
from wisp.session.session import Session

_QUICKER_THAN_A_PERSON = 1  # In seconds.
_NO = "no"
_IN_A_TERMINAL = "terminal"


@frozen
class ClientApprover:
    """The approver of one tool call."""

    session: Session
    caller: Caller
    thread_id: str | None
    asks_a_person: bool = True

    async def decide(self, request: ApprovalRequest, audit: Recorder) -> Answer:
        session, settings = self.session, self.session.settings.approval
        dialog = None
        if self.caller.elicit and settings.elicitation:
            dialog = partial(self._ask, self.caller.elicit)
        notifications = Notifications(session.notifier, Routes())
        remote = Remote(session.home, settings, notifications, dialog, self.thread_id, self.caller.client)
        return await remote.decide(request, audit)

    async def _ask(self, elicit: Elicit, request: ApprovalRequest, request_id: str | None) -> Answer:
        """Show `request` in the client's dialog. If it is too long to be shown whole, the dialog can only refuse it."""
        settings, room = self.session.settings.approval, dialog_room(self.caller.client)
        choices = _choices(request, settings)
        message = message_for(request, self.session.directory, room)
        if message is None:
            if request_id is None:
                return Denied(
                    "it is too long for the client's dialog to show; to answer such requests in a terminal, the "
                    "person can run: wisp config set approval.outOfBand true"
                )
            choices = {_NO: "No", _IN_A_TERMINAL: "I will answer in a terminal"}
            message = too_long_message(request, request_id, room)
        started = trio.current_time()
        result = await elicit(_form(message, _terms(request, settings), choices))
        if result.action != "accept":
            # Some clients decline without showing anything, so this never says that the person refused.
            ending = "declined" if result.action == "decline" else "dismissed"
            if trio.current_time() - started < _QUICKER_THAN_A_PERSON:
                return Denied(f"the client {ending} its dialog at once, as a headless one does; {_remedy(request)}")
            return Denied(f"the client's dialog was {ending}")
        return _answer_for(str((result.content or {}).get("scope")), choices, request)


def _answer_for(chosen: str, choices: dict[str, str], request: ApprovalRequest) -> Answer:
    """Turn the client's choice, which may be an option's value or its label, into an answer."""
    chosen = chosen.strip().casefold()
    by_label = {label.casefold(): choice for choice, label in choices.items()}
    chosen = by_label.get(chosen, chosen)
    if chosen == _NO:
        return Denied("the person refused it")
    if _IN_A_TERMINAL in choices:
        raise WispError("it is too long for the client's dialog")  # The request goes on waiting for a terminal.
    if chosen in choices:
        return Approved(Scope(chosen))
    if chosen in tuple(Scope):
        return Approved(Scope.ONCE)  # The scope is wider than those that this request was offered.
    return Denied(f"the client accepted its dialog with no choice made, so nobody saw it; {_remedy(request)}")


def _remedy(request: ApprovalRequest) -> str:
    """Say which setting helps when nobody sees the client's dialog."""
    terminal = "to be asked in a terminal, the person can run: wisp config set approval.elicitation false"
    if request.routine:
        return f"wisp mcp --allow-edits permits this unasked (wisp setup CLIENT --allow-edits); or {terminal}"
    return terminal


def _terms(request: ApprovalRequest, settings: ApprovalSettings) -> str:
    """Say what an approval would cover, and how long there is to answer."""
    if request.needs_a_person:
        covered = "Never remembered."
    elif request.level is Level.DANGEROUS:
        covered = "Remembered as this very command."
    else:
        covered = f"Remembered as: {one_line(request.pattern)}."
    if settings.timeout_seconds:
        return f"{covered} No answer in {counted(settings.timeout_seconds, 'second')} refuses it."
    return covered


def _form(message: str, terms: str, choices: dict[str, str]) -> ElicitRequestFormParams:
    """Build the dialog. Some clients accept a form by themselves, so the choice is required and starts with no.

    The schema has no title or description of its own: Codex shows no dialog at all for one that has.
    """
    scope: Json = {
        "type": "string",
        "title": "Allow it?",
        "description": terms,
        "enum": list(choices),
        "enumNames": list(choices.values()),
    }
    schema = {"type": "object", "properties": {"scope": scope}, "required": ["scope"]}
    return ElicitRequestFormParams.model_validate(
        {"message": message, "requestedSchema": schema, "_meta": {"wisp/approval": short_id()}}
    )


def _choices(request: ApprovalRequest, settings: ApprovalSettings) -> dict[str, str]:
    """Return the dialog's options, as a label for each value."""
    if request.needs_a_person:
        return {_NO: "No", Scope.ONCE: "This once"}
    days = counted(settings.persist_days, "day")
    return {
        _NO: "No",
        Scope.ONCE: "This turn",
        Scope.SESSION: "This session",
        Scope.PROJECT: f"This directory, for {days}",
        Scope.ALWAYS: f"Anywhere, for {days}",
    }
