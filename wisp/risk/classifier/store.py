"""The versions of the risk classifier, shipped or trained on this machine, and the adviser that asks one."""

import re
import shutil
import tempfile
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Self

from attrs import evolve, frozen

from wisp import __version__
from wisp.base.errors import UsageError, WispError, did_you_mean
from wisp.base.filesystem import locked, private_folder, write_atomically
from wisp.base.resources import RESOURCES
from wisp.base.wire import Malformed, from_json, parse, write_json
from wisp.config.home import Home
from wisp.linear.model import LinearModel
from wisp.risk.classifier.features import FEATURES_VERSION, features_of
from wisp.risk.classifier.opinion import Opinion, with_confidence
from wisp.risk.verdict import Level, Part

SHIPPED = RESOURCES / "classifiers" / "risk"
DEFAULT = f"{__version__}-default"
PREFIX = "risk@"
LABELS = tuple(level.value for level in Level)

_LOCAL = re.compile(r"(\d+)\.(\d+)\.(\d+)[\w.]*-local\.(\d+)")


@frozen
class Measured:
    """How a version did on a file of labelled `examples`."""

    examples: str
    total: int
    exact: int
    dangerous_rated_safe: int


@frozen
class Manifest:
    """What a version was trained on, and how it did."""

    features: int
    examples_source: str
    examples: int
    per_level: dict[str, int]
    training_accuracy: float
    created_at: datetime | None = None
    measured: Measured | None = None


def write_version(folder: Path, model: LinearModel, manifest: Manifest, mode: int) -> None:
    write_atomically(folder / "model.json", model.to_bytes(), mode)
    write_json(folder / "manifest.json", manifest, mode | 0o200)


@frozen
class ClassifierStore:
    """The folder of the versions that were trained on this machine. It also gives the one that ships."""

    folder: Path

    @classmethod
    def of(cls, home: Home) -> Self:
        return cls(home.classifiers / "risk")

    @property
    def held_out(self) -> Path:
        """The person's own examples to measure on, which are never trained on."""
        return self.folder / "held-out.tsv"

    def versions(self) -> list[str]:
        """List the default version and then the local ones, oldest first."""
        numbers = {}
        for path in self.folder.glob("*"):
            if match := _LOCAL.fullmatch(path.name):
                numbers[path.name] = [int(number) for number in match.groups()]
        return [DEFAULT, *sorted(numbers, key=lambda name: numbers[name])]

    def resolve(self, name: str) -> str:
        """Find the version that a person means by `risk@X`, `X` or `default`."""
        version = name.strip().casefold().removeprefix(PREFIX)
        if version == "default" or version.endswith("-default"):
            return DEFAULT
        versions = self.versions()
        if version not in versions:
            hint = did_you_mean(version, versions) or "; wisp classifier list shows them"
            raise UsageError(f"there is no classifier {PREFIX}{version}{hint}")
        return version

    def manifest(self, version: str) -> Manifest:
        path = self._folder_of(version) / "manifest.json"
        try:
            return from_json(parse(path.read_bytes()), Manifest)
        except OSError as error:
            raise WispError(f"{path} cannot be read ({error.strerror})") from None
        except Malformed as error:
            raise WispError(f"{path}: {error}") from None

    def model(self, name: str) -> LinearModel:
        version = self.resolve(name)
        if self.manifest(version).features != FEATURES_VERSION:
            raise WispError(f"{PREFIX}{version} was trained by another version of wisp; run wisp classifier train")
        model = LinearModel.read(self._folder_of(version) / "model.json")
        if model.labels != LABELS:
            raise WispError(f"{PREFIX}{version} does not have the labels {', '.join(LABELS)}")
        return model

    def add(self, model: LinearModel, manifest: Manifest) -> str:
        """Store a new version, whole or not at all, and return its name."""
        with locked(private_folder(self.folder) / "versions"):
            taken = [int(version.rpartition(".")[2]) for version in self.versions()[1:]]
            version = f"{__version__}-local.{max(taken, default=0) + 1}"
            draft = Path(tempfile.mkdtemp(dir=self.folder, prefix=".draft-"))
            write_version(draft, model, manifest, 0o400)
            draft.rename(self.folder / version)
        return version

    def note_measurement(self, version: str, measured: Measured) -> None:
        if version != DEFAULT:
            manifest = evolve(self.manifest(version), measured=measured)
            write_json(self.folder / version / "manifest.json", manifest)

    def remove(self, version: str) -> None:
        if version == DEFAULT:
            raise UsageError(f"{PREFIX}{version} ships with wisp, and cannot be removed")
        shutil.rmtree(self.folder / version)

    def _folder_of(self, version: str) -> Path:
        return SHIPPED if version == DEFAULT else self.folder / version


@frozen
class LinearAdviser:
    """Asks a stored linear model. It is read at the first question, so a session with no command never pays for it."""

    store: ClassifierStore
    version: str
    least_confidence: float
    source = "coreml"

    @cached_property
    def model(self) -> LinearModel:
        return self.store.model(self.version)

    async def advise(self, part: Part) -> Opinion:
        opinion = opinion_of(self.model, part, self.least_confidence)
        named = {"coreml.version": self.version, "coreml.contract": FEATURES_VERSION}
        return evolve(opinion, metadata={**opinion.metadata, **named})


def opinion_of(model: LinearModel, part: Part, least_confidence: float) -> Opinion:
    """Ask `model` about `part`. If it raises the level, the reason names the words that weighed most."""
    features = features_of(part)
    prediction = model.predict(features)
    level = Level(prediction.label)
    why = ""
    if level.rank > part.verdict.level.rank:
        words = (name for name in features if name.startswith(("word:", "code:", "flag:")) and "<" not in name)
        telling = dict.fromkeys(name.partition(":")[2] for name in model.strongest(words, level, 3))
        why = f"; from {', '.join(telling)}" if telling else ""
    return with_confidence(level, prediction.confidence, least_confidence, "risk", why)
