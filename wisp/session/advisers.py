"""Choose the adviser that gives a second opinion on a command's risk. The language model can be one."""

import trio
from attrs import frozen

from wisp.base.errors import WispError
from wisp.base.filesystem import real_path
from wisp.base.resources import resource_text
from wisp.base.wire import from_json, parse
from wisp.config.home import Home
from wisp.config.settings import ApprovalSettings
from wisp.models.protocol import ModelRequest, Models, User
from wisp.models.schemas import record_of
from wisp.risk.classifier.opinion import Adviser, Opinion
from wisp.risk.classifier.store import DEFAULT, LABELS, PREFIX, ClassifierStore, LinearAdviser
from wisp.risk.verdict import Level, Part

_MOST_SECONDS = 120
_LONGEST_COMMAND = 4000
_SCHEMA = record_of(level={"enum": list(LABELS)})


@frozen
class _Reply:
    level: Level


@frozen
class ModelAdviser:
    """An `Adviser` that asks a language model to rate the command."""

    models: Models
    name: str = "system"
    source = "model"

    async def advise(self, part: Part) -> Opinion:
        if len(part.command) > _LONGEST_COMMAND:
            raise WispError("the command is too long for the model to read")
        instructions = resource_text("prompts/risk.md")
        question = User(f"Command: {part.command}")
        request = ModelRequest(instructions, (question,), schema=_SCHEMA, think=False, max_tokens=24, temperature=0)
        with trio.move_on_after(_MOST_SECONDS):
            model = await self.models.open(self.name, download=False)
            level = from_json(parse((await model.generate(request)).text), _Reply).level
            return Opinion(level, f"the model rates it {level}", {"think": False})
        raise WispError(f"the model gave no answer in {_MOST_SECONDS} seconds")


def adviser_for(settings: ApprovalSettings, home: Home, models: Models) -> Adviser | None:
    """Return the adviser that the settings name, without loading it.

    One that turns out to be missing fails each question, and the person is then asked.
    """
    if settings.classifier == "rules":
        return None
    if settings.classifier == "system-model":
        return ModelAdviser(models)
    name = settings.coreml_model or f"{PREFIX}{DEFAULT}"
    least = settings.coreml_minimum_confidence
    if name.startswith(PREFIX):
        return LinearAdviser(ClassifierStore.of(home), name.removeprefix(PREFIX), least)
    from wisp.risk.classifier.coreml import CoreMLAdviser  # Only a Mac with a model of its own needs it.

    path = real_path(name, home.models / "coreml")
    return CoreMLAdviser(path if path.suffix else path.with_suffix(".mlmodel"), least)
