"""Every condenser, in the order that MCP lists them. A module is imported only when its tool is wanted."""

from importlib import import_module
from typing import Any, cast

from wisp.condense.condenser import Condenser

# A subcommand's name, and the module of this package that holds its `CONDENSER`.
MODULES = {
    "triage": "builds.triage",
    "summarise-diff": "diffs.summarise",
    "draft": "diffs.draft",
    "scan": "secrets.scan",
    "redact": "secrets.redact",
    "condense-log": "logs.condense_log",
    "json-shape": "json_shape",
    "dependency-audit": "advisories.dependency_audit",
    "flaky-tests": "builds.flaky",
    "hot-paths": "hot_paths",
}


def condenser_for(subcommand: str) -> Condenser[Any]:
    return cast(Condenser[Any], import_module(f"{__package__}.{MODULES[subcommand]}").CONDENSER)
