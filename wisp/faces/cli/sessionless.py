"""Settings and the audit log, for the subcommands that open no session."""

from contextlib import AbstractAsyncContextManager

from wisp.audit.entry import Event
from wisp.audit.recorder import Recorder
from wisp.config.home import Home
from wisp.config.load import load
from wisp.config.settings import Settings
from wisp.faces.cli.event_loop import run
from wisp.faces.cli.output import print_note
from wisp.session.audit_session import bare_start, open_audit


def load_settings() -> tuple[Home, Settings]:
    """Find the home folder, load its settings, and print any notes about them."""
    home = Home.locate()
    loaded = load(home)
    for note in loaded.notes:
        print_note(note)
    return home, loaded.settings


def open_command_audit(subcommand: str, home: Home, settings: Settings) -> AbstractAsyncContextManager[Recorder]:
    """Open the audit log, and record the start and the end of `subcommand` in it."""
    return open_audit(home, settings, bare_start(subcommand, settings))


def record_events(subcommand: str, home: Home, settings: Settings, *events: Event) -> None:
    """Write `events` to the audit log, for a subcommand that has already done its work."""

    async def write() -> None:
        async with open_command_audit(subcommand, home, settings) as audit:
            for event in events:
                await audit.record(event)

    run(write)
