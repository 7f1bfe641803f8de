"""What the tools that ask the model a narrow question have in common."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from wisp.base.resources import resource_table
from wisp.base.wire import Json
from wisp.risk.rating import rate_read
from wisp.risk.verdict import Level
from wisp.shell.access import hidden
from wisp.tools.tool import Workplace
from wisp.workspace.files import project_files

_CODE_BLOCK = re.compile(r"^ *```[^\n`]*\n(.*?)(?:^ *```|\Z)", re.DOTALL | re.MULTILINE)


@cache
def prompts(tool: str) -> Json:
    found: Json = resource_table("prompts/jobs.toml")[tool]
    return found


def code_in(reply: str) -> str:
    """A model writes better when it may talk, so the code is picked out afterwards."""
    blocks = _CODE_BLOCK.findall(reply)
    return str(blocks[0]) if blocks else reply


def readable_files(folder: Path, place: Workplace) -> Iterator[Path]:
    return filter(readable_unasked(place), project_files(folder))


def readable_unasked(place: Workplace) -> Callable[[Path | str], bool]:
    """A file that wisp picks by itself is never one that a person would be asked about, nor one hidden from commands.

    A path is absolute, or from the project's folder. The test blocks.
    """
    stores = cache(lambda: tuple(f"{store}/" for store in hidden(place.confinement)))

    def may_read(path: Path | str) -> bool:
        is_hidden = place.confinement.settings.enabled and f"{place.directory / path}/".startswith(stores())
        return not is_hidden and rate_read(str(path), place.directory).verdict.level is Level.SAFE

    return may_read
