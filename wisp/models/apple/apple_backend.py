"""The backend for `apple`."""

import sys
from importlib.util import find_spec

from attrs import evolve

from wisp.models.description import Abilities, Description
from wisp.models.engine.engine_model import EngineModel, load
from wisp.models.engine.sharing import EngineLaunch
from wisp.models.protocol import Capability, Model, Report
from wisp.models.registry import BackendServices

# The SDK would run tools itself. It is given none, so calls come by constrained decoding and pass wisp's gate.
_ABILITIES = Abilities(frozenset({Capability.SCHEMAS}), "framework")


async def open_model(name: str, host: BackendServices, report: Report, download: bool) -> Model:
    description, launch = _describe(), EngineLaunch("apple", "apple", host.settings.engine.idle_seconds)
    if not description.problem:
        description = evolve(description, window=(await load(host, launch, "apple", report)).window)
    return EngineModel(description.usable_info(), host, launch, think=None, continues=False)


async def list_models(host: BackendServices) -> list[Description]:
    return [_describe()] if sys.platform == "darwin" else []


def _describe() -> Description:
    problem = "it needs macOS 26 on Apple silicon, and wisp installed with its apple extra"
    return Description("apple", "apple", abilities=_ABILITIES, problem=None if find_spec("apple_fm_sdk") else problem)
