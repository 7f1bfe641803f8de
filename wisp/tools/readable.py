"""Which of a project's files wisp may read without asking the person, and the map of the code in them."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from wisp.risk.rating import rate_read
from wisp.risk.verdict import Level
from wisp.shell.access import hidden
from wisp.tools.tool import Workplace
from wisp.workspace.files import project_files
from wisp.workspace.instructions import instructions_for

if TYPE_CHECKING:
    from wisp.workspace.code_map import CodeMap


def readable_unasked(place: Workplace) -> Callable[[Path | str], bool]:
    """Return a test of whether wisp may read a file that it picked by itself.

    A file fails the test if reading it would need approval, or if it is hidden from commands. The test takes a path
    that is absolute or relative to the project's folder, and it blocks.
    """

    @cache
    def hidden_prefixes() -> tuple[str, ...]:
        return tuple(f"{store}/" for store in hidden(place.confinement))

    def may_read(path: Path | str) -> bool:
        if place.confinement.settings.enabled and f"{place.directory / path}/".startswith(hidden_prefixes()):
            return False
        return rate_read(str(path), place.directory).verdict.level is Level.SAFE

    return may_read


async def project_instructions(path: str, place: Workplace) -> str:
    """Return what the project's AGENTS.md files say about work on this file."""
    budget = place.settings.context.project_instruction_bytes
    found = await trio.to_thread.run_sync(instructions_for, place.directory / path, place.directory, budget)
    return found.text


async def code_map(place: Workplace) -> "CodeMap":
    """Map the source files that wisp may read without asking, as they are now."""
    from wisp.workspace.code_map import CodeMap, is_mapped  # It is slow to load, and many turns need no map.

    paths = filter(readable_unasked(place), filter(is_mapped, project_files(place.directory)))
    checkpoint = trio.from_thread.check_cancelled
    return await trio.to_thread.run_sync(CodeMap.of, place.directory, paths, place.home.maps, checkpoint)
