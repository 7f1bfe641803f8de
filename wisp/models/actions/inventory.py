"""List every model that could be used here, as a table and as JSON."""

from collections.abc import Sequence

from attrs import evolve, frozen

from wisp.base.text import human_size
from wisp.base.wire import Json
from wisp.config.models import is_among
from wisp.models.description import Description
from wisp.models.names import parse_model
from wisp.models.protocol import Capability
from wisp.models.registry import BACKENDS, Registry, survey

HEADINGS = ("MODEL", "RUNTIME", "PARAMS", "SIZE", "FORMAT", "CONTEXT", "FROM", "WHERE", "ENABLED", "CAPABILITIES")

LEAST_NEEDED_FIRST = ("WHERE", "RUNTIME", "FROM", "FORMAT", "PARAMS", "SIZE")
_ROOM_FOR_CAPABILITIES = 24
_PATIENCE_SECONDS = 10
_CAPABILITY_WORDS = {
    Capability.TOOLS: "tools",
    Capability.SCHEMAS: "schemas",
    Capability.THINKING: "thinking",
    Capability.VISION: "vision",
}


@frozen
class Entry:
    """One model of the list."""

    description: Description
    enabled: bool
    default: bool

    @property
    def usable(self) -> bool:
        return self.enabled and not self.description.problem

    @property
    def capabilities(self) -> list[Capability]:
        able = self.description.abilities
        return [capability for capability in Capability if able and capability in able.capabilities]

    def cells(self) -> tuple[str, ...]:
        """Return a cell for each of `HEADINGS`. A model's problem takes the place of its capabilities."""
        model, window = self.description, self.description.window
        cells = (
            f"{model.name}*" if self.default else model.name,
            model.runtime,
            model.parameters,
            human_size(model.bytes) if model.bytes else None,
            model.format,
            window and window.tokens,
            window and window.source,
            model.location,
            "yes" if self.enabled else "no",
            model.problem or ", ".join(_CAPABILITY_WORDS[capability] for capability in self.capabilities),
        )
        return tuple(str(cell or "-") for cell in cells)

    def as_json(self) -> Json:
        model, window, able = self.description, self.description.window, self.description.abilities
        return {
            "model": model.name,
            "runtime": model.runtime,
            "parameters": model.parameters,
            "size": human_size(model.bytes) if model.bytes else None,
            "bytes": model.bytes,
            "format": model.format,
            "context": window and window.tokens,
            "contextFrom": window and window.source,
            "contextNote": window and window.note,
            "location": model.location,
            "enabled": self.enabled,
            "capabilities": able and [str(capability) for capability in self.capabilities],
            "capabilitiesFrom": able and able.source,
            "default": self.default,
            "usable": self.usable,
            "problem": model.problem,
        }


@frozen
class Catalogue:
    """The list of models. `unreachable` has a line for each runtime that gave no list."""

    entries: Sequence[Entry]
    unreachable: Sequence[str]

    def find(self, name: str) -> Entry | None:
        spelled = str(parse_model(name))
        return next((entry for entry in self.entries if is_among(entry.description.name, [spelled])), None)

    def without_problems(self) -> "Catalogue":
        """Leave out the models that cannot be used. The default and disabled ones stay, since someone chose them."""
        shown = [entry for entry in self.entries if entry.usable or entry.default or not entry.enabled]
        return evolve(self, entries=shown)

    def table(self, width: int | None = None) -> list[tuple[str, ...]]:
        """Return the headings and then a row for each model. To fit `width`, whole columns are left out."""
        columns = {column[0]: column for column in zip(HEADINGS, *map(Entry.cells, self.entries), strict=True)}
        for heading in LEAST_NEEDED_FIRST:
            fixed = sum(max(map(len, cells)) + 2 for cells in list(columns.values())[:-1])
            if width and fixed + _ROOM_FOR_CAPABILITIES > width:
                del columns[heading]
        return list(zip(*columns.values(), strict=True))

    def as_json(self) -> Json:
        return {"models": [entry.as_json() for entry in self.entries], "unreachable": list(self.unreachable)}


async def list_models(models: Registry, *, tools: bool = True) -> Catalogue:
    """Ask every backend for its models. With `tools`, a model that could not use tools has that as its problem."""
    host = await models.host()
    default, disabled = str(parse_model(host.settings.model)), host.settings.models.disabled
    found, unreachable = await survey(host, list(BACKENDS), seconds=_PATIENCE_SECONDS)
    for name in (default, *disabled):
        if not is_among(name, [model.name for model in found]):
            found.append(_unlisted(name))
    if tools:
        found = [_requiring_tools(model) for model in found]
    entries = [
        Entry(model, enabled=not is_among(model.name, disabled), default=is_among(model.name, [default]))
        for model in found
    ]
    return Catalogue(entries, unreachable)


def _unlisted(name: str) -> Description:
    """Describe a model that the settings name and no backend lists."""
    runtime, _, rest = name.partition(":")
    if runtime == "gguf":  # It is downloaded on first use.
        return Description(name, "engine")
    if rest.startswith("/"):
        return Description(name, runtime)
    return Description(name, runtime, problem="its runtime does not list it")


def _requiring_tools(model: Description) -> Description:
    if model.problem or not model.abilities or model.abilities.capabilities & {Capability.TOOLS, Capability.SCHEMAS}:
        return model
    return evolve(model, problem="it can neither call tools nor follow a schema; use it with --no-tools")
