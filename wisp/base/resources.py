"""Read the files that ship with wisp in `resources/`: prompts, rule tables, queries and the like.

A file is named by its path within that folder, such as "risk/places.toml".
"""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

RESOURCES = Path(__file__).parents[1] / "resources"


@cache
def resource_text(name: str) -> str:
    """Return the text of a shipped file."""
    return (RESOURCES / name).read_text("utf-8")


@cache
def resource_table(name: str) -> dict[str, Any]:
    """Return the content of a shipped TOML file. Every caller gets the same object, so do not change it."""
    return tomllib.loads(resource_text(name))


def prompt_text(name: str) -> str:
    """Return the prompt in `prompts/NAME.md`, without the white space around it."""
    return resource_text(f"prompts/{name}.md").strip()
