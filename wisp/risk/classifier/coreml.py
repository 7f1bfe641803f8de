"""Exports a linear model to Core ML, and asks a person's own Core ML model. Both need the optional coremltools."""

import logging
import sys
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import trio
from attrs import frozen

from wisp.base.errors import WispError
from wisp.linear.model import LinearModel
from wisp.risk.classifier.features import FEATURES_VERSION, features_of
from wisp.risk.classifier.opinion import Opinion, with_confidence
from wisp.risk.verdict import Level, Part


def _coremltools() -> Any:
    # It warns at import of each native library that this platform lacks.
    logging.getLogger("coremltools").setLevel(logging.ERROR)
    try:
        return import_module("coremltools")
    except ImportError:
        raise WispError("Core ML needs the coreml extra; install wisp again as '.[coreml]'") from None


def exported(model: LinearModel, version: str) -> bytes:
    """Write `model` as a `.mlmodel`, which takes a dictionary of `features` and gives a `label` and `probabilities`."""
    spec = _coremltools().proto.Model_pb2.Model(specificationVersion=1)
    names = sorted(model.weights)
    spec.description.metadata.shortDescription = "Rates a shell command safe, moderate or dangerous."
    spec.description.metadata.versionString = version
    spec.description.metadata.userDefined["features"] = str(FEATURES_VERSION)
    stages = spec.pipelineClassifier.pipeline.models
    vectorizer, densifier, classifier = (stages.add(specificationVersion=1) for _ in range(3))

    for description in (spec.description, vectorizer.description):
        description.input.add(name="features").type.dictionaryType.stringKeyType.SetInParent()
    vectorizer.description.output.add(name="vector").type.dictionaryType.int64KeyType.SetInParent()
    vectorizer.dictVectorizer.stringToIndex.vector.extend(names)

    # The vectorizer's output is sparse, and the classifier wants it dense.
    densifier.description.input.add(name="vector").type.dictionaryType.int64KeyType.SetInParent()
    densifier.featureVectorizer.inputList.add(inputColumn="vector", inputDimensions=len(names))
    for feature in (densifier.description.output.add(name="dense"), classifier.description.input.add(name="dense")):
        feature.type.multiArrayType.shape.append(len(names))
        feature.type.multiArrayType.dataType = feature.type.multiArrayType.DOUBLE

    for description in (spec.description, classifier.description):
        description.output.add(name="label").type.stringType.SetInParent()
        description.output.add(name="probabilities").type.dictionaryType.stringKeyType.SetInParent()
        description.predictedFeatureName = "label"
        description.predictedProbabilitiesName = "probabilities"
    glm = classifier.glmClassifier
    glm.classEncoding = glm.OneVsRest
    glm.postEvaluationTransform = glm.Logit
    glm.stringClassLabels.vector.extend(model.labels)
    glm.offset.extend(model.bias)
    for column in range(len(model.labels)):
        glm.weights.add().value.extend(model.weights[name][column] for name in names)
    return bytes(spec.SerializeToString(deterministic=True))


@frozen
class CoreMLAdviser:
    """Asks a Core ML model. Its one input is wisp's features, as in an export, or the text, as from Create ML."""

    path: Path
    least_confidence: float
    source = "coreml"

    @cached_property
    def _model(self) -> Any:
        if not self.path.exists():
            raise WispError(f"there is no Core ML model at {self.path}; correct or unset approval.coremlModel")
        if sys.platform != "darwin":
            raise WispError("Core ML models run only on macOS; run wisp config unset approval.coremlModel")
        return _coremltools().models.MLModel(str(self.path))

    async def advise(self, part: Part) -> Opinion:
        try:
            return await trio.to_thread.run_sync(self._predict, part)
        except WispError:
            raise
        except Exception as error:  # coremltools raises plain exceptions of every kind.
            raise WispError(f"{self.path.name} gave no level ({error!r})") from None

    def _predict(self, part: Part) -> Opinion:
        description = self._model.get_spec().description
        (given,) = description.input
        takes_text = given.type.WhichOneof("Type") == "stringType"
        value = part.command if takes_text else dict.fromkeys(features_of(part), 1.0)
        answer = self._model.predict({given.name: value})
        label = answer[description.predictedFeatureName or "label"]
        confidence = answer.get(description.predictedProbabilitiesName, {}).get(label, 1.0)
        return with_confidence(Level(label), confidence, self.least_confidence, self.path.name)
