"""The approvers of the subcommands that hold no conversation. They ask at the terminal, or refuse if there is none."""

import os
import stat
import sys
import termios

import trio
from attrs import frozen

from wisp.approval.request import Answer, ApprovalRequest, Approved, Approver, Denied, Scope
from wisp.audit.recorder import Recorder
from wisp.base.text import decode, one_line
from wisp.faces.cli.output import print_aside
from wisp.notify.routes import Routes
from wisp.risk.verdict import Level
from wisp.session.services import Host

_TERMINAL = "/dev/tty"
_LONGEST_ANSWER = 4096
_SCOPES = {"y": Scope.ONCE, "yes": Scope.ONCE, "s": Scope.SESSION, "p": Scope.PROJECT, "a": Scope.ALWAYS}
_DIFF_COLOURS = {"+": "green", "-": "red"}


@frozen
class _Nobody:
    """Refuses everything, and names the narrowest flag that would have allowed it."""

    asks_a_person: bool = False

    async def decide(self, request: ApprovalRequest, audit: Recorder) -> Answer:
        if request.routine:
            remedy = "add --allow-edits"
        else:
            remedy = "run wisp at one to be asked, or approve everything with --yes"
        return Denied(f"it needs approval, and there is no terminal to ask at; {remedy}")


@frozen
class _AtTheTerminal:
    """Shows the request on stderr, and reads one line from the terminal. Anything but a clear yes refuses."""

    asks_a_person: bool = True

    async def decide(self, request: ApprovalRequest, audit: Recorder) -> Answer:
        descriptor = os.open(_TERMINAL, os.O_RDONLY)
        async with trio.lowlevel.FdStream(descriptor) as keyboard:
            termios.tcflush(descriptor, termios.TCIFLUSH)  # What was typed before the question is no answer to it.
            _show(request)
            line = await keyboard.receive_some(_LONGEST_ANSWER)
        scope = _SCOPES.get(decode(bytes(line)).strip().lower())
        if scope is None:
            return Denied("you said no")
        return Approved(scope)


def _show(request: ApprovalRequest) -> None:
    """Print what is asked for, why it needs approval, and the answers that can be given."""
    print_aside(f"{request.level}: {one_line(request.command)} ({one_line('; '.join(request.reasons))})", "yellow")
    if request.line != request.command:
        print_aside(f"in the line: {one_line(request.line)}", "yellow")
    if request.outside_sandbox:
        print_aside("It would run outside the sandbox.", "red")
    for line in (request.preview or "").splitlines():
        print_aside(line, _DIFF_COLOURS.get(line[:1]))
    if request.needs_a_person or request.level is Level.DANGEROUS:
        print_aside("Allow it? [y]es, [N]o", "yellow")
    else:
        print_aside("Allow it? [y]es, always in this [p]roject, [a]lways, [N]o", "yellow")


@frozen
class _TypedCheck:
    """Approves the check that the person typed on the command line, unless it is dangerous."""

    check: str
    otherwise: Approver

    @property
    def asks_a_person(self) -> bool:
        return self.otherwise.asks_a_person

    async def decide(self, request: ApprovalRequest, audit: Recorder) -> Answer:
        if request.line == self.check and request.level is not Level.DANGEROUS and not request.needs_a_person:
            return Approved()
        return await self.otherwise.decide(request, audit)


def person_if_present(check: str | None = None) -> Host:
    """Return a host that asks for approval at the terminal, or refuses if there is no terminal.

    `check` is a command that the person typed on the command line, and so need not be asked about.
    """
    approver: Approver = _AtTheTerminal() if _can_ask() else _Nobody()
    if check is not None:
        approver = _TypedCheck(check, approver)
    return Host(approver, Routes(terminal=True))


def _can_ask() -> bool:
    """Return whether wisp runs in the foreground of a terminal.

    Piped input leaves the keyboard free, so a question can still be asked. Input from `/dev/null` means a script.
    """
    if not sys.stderr.isatty():
        return False
    try:
        if not (sys.stdin.isatty() or stat.S_ISFIFO(os.fstat(sys.stdin.fileno()).st_mode)):
            return False
        return os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp()
    except OSError:  # The terminal is not this process's own.
        return False
