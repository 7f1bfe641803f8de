"""Open the audit log, for a session or for a command that needs nothing else."""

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
    """Return the first event of a session that holds no conversation."""
    return SessionStart(
        entry_point,
        settings.system_prompt_extension,
        instructions=None,
        tools=(),
        model=settings.model,
        unsafe=False,
        auto_approve=False,
        resume=None,
    )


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
    """Run the audit log for the length of the block, and give the recorder of a new session in it."""
    file = None
    if settings.audit.enabled:
        file = AuditFile(home.audit_file, settings.audit.max_file_bytes, settings.audit.keep_files)
    async with spawn(AuditLog(file)) as log, audited(Recorder(log, short_id()), start) as audit:
        yield audit
