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
from wisp.base.files import locked, private_folder, write_atomically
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
    examples: str
    total: int
    exact: int
    dangerous_rated_safe: int


@frozen
class Manifest:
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
    folder: Path

    @classmethod
    def of(cls, home: Home) -> Self:
        return cls(home.classifiers / "risk")

    @property
    def held_out(self) -> Path:
        """The person's own examples to measure on, which are never trained on."""
        return self.folder / "held-out.tsv"

    def versions(self) -> list[str]:
        """The default, then the local ones, oldest first."""
        found = filter(None, (_LOCAL.fullmatch(path.name) for path in self.folder.glob("*")))
        return [DEFAULT, *(match[0] for match in sorted(found, key=lambda match: list(map(int, match.groups()))))]

    def resolve(self, name: str) -> str:
        """The version that a person means by `risk@X`, `X` or `default`."""
        version = name.strip().casefold().removeprefix(PREFIX)
        if version == "default" or version.endswith("-default"):
            return DEFAULT
        if version not in (versions := self.versions()):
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
        """ClassifierStore a new version, whole or not at all."""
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
    """The weights are read at the first question, so a session that runs no command never pays for them."""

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
    features = features_of(part)
    prediction = model.predict(features)
    level, why = Level(prediction.label), ""
    if level.rank > part.verdict.level.rank:
        words = (name for name in features if name.startswith(("word:", "code:", "flag:")) and "<" not in name)
        telling = dict.fromkeys(name.partition(":")[2] for name in model.strongest(words, level, 3))
        why = f"; from {', '.join(telling)}" if telling else ""
    return with_confidence(level, prediction.confidence, least_confidence, "risk", why)
