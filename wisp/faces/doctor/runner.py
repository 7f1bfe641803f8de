"""Run the doctor's checks in order, and turn whatever each one raises into a finding."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import trio
from attrs import frozen

from wisp.base.errors import WispError
from wisp.config.home import Home
from wisp.config.load import Loaded, load
from wisp.config.settings import Settings
from wisp.models.protocol import Models
from wisp.models.registry import open_models

logger = logging.getLogger("wisp.doctor")

_MOST_SECONDS = 180


@frozen
class Installation:
    """What the checks look at. When the config does not load, `settings` are the defaults."""

    home: Home
    directory: Path
    settings: Settings
    notes: tuple[str, ...]
    model: str
    models: Models


@frozen
class DoctorCheck:
    """One check. Its `run` describes what it found, or raises a `WispError` that gives the cause and the remedy."""

    name: str
    run: Callable[[Installation], Awaitable[str]]
    needs: str | None = None  # An earlier check, without which this one would only repeat a failure.


@frozen
class DoctorFinding:
    """The result of one check, as `wisp doctor --json` prints it."""

    name: str
    ok: bool | None  # None if it was not checked.
    detail: str


async def examine(checks: Sequence[DoctorCheck], model: str | None, show: Callable[[DoctorFinding], None]) -> bool:
    """Run `checks`, pass each finding to `show` as it is made, and return whether all passed."""
    home = Home.locate()
    try:
        loaded = load(home)
    except WispError:  # The check of the config reports this.
        loaded = Loaded(Settings(), ())
    passed: set[str] = set()
    async with open_models(loaded.settings, home) as models:
        installed = Installation(
            home, Path.cwd(), loaded.settings, loaded.notes, model or loaded.settings.model, models
        )
        for check in checks:
            if check.needs and check.needs not in passed:
                show(DoctorFinding(check.name, None, f"it needs the {check.needs} check to pass"))
                continue
            finding = await _run(check, installed)
            show(finding)
            if finding.ok:
                passed.add(check.name)
    return len(passed) == len(checks)


async def _run(check: DoctorCheck, installed: Installation) -> DoctorFinding:
    try:
        with trio.move_on_after(_MOST_SECONDS):
            return DoctorFinding(check.name, True, await check.run(installed))
        problem = f"there was no answer in {_MOST_SECONDS} seconds; try again when the machine is less busy"
    except WispError as error:
        problem = str(error)
    except OSError as error:
        problem = (
            f"{error.filename or 'a file'}: {error.strerror}. Check its owner, its mode and the disk's free space."
        )
    except Exception as error:  # The doctor is what a person runs when things are broken, so it must get to the end.
        logger.error("the %s check failed", check.name, exc_info=True)
        problem = f"the check itself failed with {error!r}; WISP_LOG=error shows where"
    return DoctorFinding(check.name, False, problem)
