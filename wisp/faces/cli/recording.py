"""The audit log, for a command that has done its work and only needs to say so."""

from wisp.audit.entry import Event
from wisp.config.home import Home
from wisp.config.settings import Settings
from wisp.faces.cli.event_loop import run
from wisp.session.auditing import bare_start, open_audit


def record(entry_point: str, home: Home, settings: Settings, *events: Event) -> None:
    async def write() -> None:
        async with open_audit(home, settings, bare_start(entry_point, settings)) as audit:
            for event in events:
                await audit.record(event)

    run(write)
