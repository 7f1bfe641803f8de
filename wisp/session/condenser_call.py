"""Call a condenser on behalf of someone who is not at the keyboard, in an audit session of its own."""

import os
from collections.abc import Callable
from typing import Any, Self

from attrs import evolve, frozen

from wisp.audit.recorder import Recorder
from wisp.base.errors import UsageError
from wisp.base.wire import Malformed, short_id
from wisp.condense.condenser import Call, Condenser, Origin, Runnable
from wisp.condense.condenser_report import Report
from wisp.condense.pipeline import condense
from wisp.condense.runs import runs_folder
from wisp.models.names import parse_model
from wisp.models.protocol import Note, Progress, ignore
from wisp.session.audit_session import audited
from wisp.session.services import Host
from wisp.session.session import Session


@frozen
class CondenserCall:
    """One call of a condenser, with checked arguments. Its events go to `audit`, which a face may follow."""

    session: Session
    condenser: Condenser[Any]
    arguments: Runnable
    origins: tuple[Origin, ...]
    audit: Recorder

    @classmethod
    def prepare(cls, session: Session, condenser: Condenser[Any], arguments: Runnable) -> Self:
        """Check the arguments, and give the call its audit session. Raises `Malformed`."""
        model = getattr(arguments, "model", None)
        if model is not None:
            try:
                parse_model(model)
            except UsageError as error:
                raise Malformed(str(error)) from None
        # The server's own folder may not be the project, from which relative paths start.
        folder = os.path.join(session.directory, os.path.expanduser(arguments.working_directory or ""))
        arguments = evolve(arguments, working_directory=os.path.normpath(folder))
        audit = session.audit.for_session(f"{condenser.session_prefix}-{short_id()}")
        return cls(session, condenser, arguments, arguments.origins(), audit)

    async def run(self, host: Host, progress: Callable[[Note | Progress], None] = ignore) -> Report:
        """Run the condenser, and return its report with the project's secrets masked."""
        session = self.session
        start = evolve(session.start, instructions=None, tools=(), output_sweep=None, parent=session.audit.session)
        async with audited(self.audit, start), session.open_workplace(host) as place:
            call = Call(
                self.audit, session.settings, session.models, progress, serving=True, runs=runs_folder(session.home)
            )
            report = await condense(self.condenser, self.arguments, self.origins, place.shell, call)
            return await place.gate.masked(report, session.directory, self.audit)
