"""Opening the audit log, for a session or for a command that needs nothing else."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from actors import spawn
from wisp.audit.events.turns import SessionEnd, SessionStart
from wisp.audit.log_file import AuditFile
from wisp.audit.recorder import AuditLog, Recorder
from wisp.base.wire import short_id
from wisp.config.home import Home
from wisp.config.settings import Settings


def bare_start(entry_point: str, settings: Settings) -> SessionStart:
    """The start of a session with no conversation."""
    return SessionStart(entry_point, settings.system_prompt_extension, None, (), settings.model, False, False, None)


@asynccontextmanager
async def audited(audit: Recorder, start: SessionStart) -> AsyncIterator[Recorder]:
    """Record a session's start, and its end however the block is left."""
    await audit.record(start)
    try:
        yield audit
    finally:
        await audit.record(SessionEnd("closed"))


@asynccontextmanager
async def open_audit(home: Home, settings: Settings, start: SessionStart) -> AsyncIterator[Recorder]:
    wanted = settings.audit
    file = AuditFile(home.audit_file, wanted.max_file_bytes, wanted.keep_files) if wanted.enabled else None
    async with spawn(AuditLog(file)) as log, audited(Recorder(log, short_id()), start) as audit:
        yield audit
