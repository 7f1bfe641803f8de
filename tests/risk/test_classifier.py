import sys
from types import SimpleNamespace

import pytest
from attrs import define

from wisp.base.errors import WispError
from wisp.config.settings import ApprovalSettings
from wisp.linear.examples import read_examples, without_twins
from wisp.models.registry import open_models
from wisp.risk.classifier import coreml
from wisp.risk.classifier.opinion import CACHED_OPINIONS, Opinion, open_classifier
from wisp.risk.classifier.store import DEFAULT, LABELS, SHIPPED, ClassifierStore
from wisp.risk.classifier.training import NOWHERE, family_of, measure, train
from wisp.risk.rating import rate_line
from wisp.risk.verdict import Level
from wisp.session.advisers import ModelAdviser, adviser_for


@define
class Fixed:
    level: Level | None
    asked: int = 0
    source = "fixed"

    async def advise(self, part):
        self.asked += 1
        if self.level is None:
            raise WispError("it broke")
        return Opinion(self.level, "because")


def part_of(line):
    return rate_line(line, NOWHERE).parts[-1]


async def verdict_on(line, adviser):
    async with open_classifier(adviser) as classifier:
        return await classifier.judge(part_of(line), NOWHERE)


def configured(home, **settings):
    return adviser_for(ApprovalSettings(**settings), home, models=None)


async def test_it_can_only_raise_a_level():
    assert (await verdict_on("touch x", Fixed(Level.SAFE))).level is Level.MODERATE
    assert (await verdict_on("rm -r x", Fixed(Level.SAFE))).level is Level.DANGEROUS
    raised = await verdict_on("touch x", Fixed(Level.DANGEROUS))
    assert (raised.level, raised.sources) == (Level.DANGEROUS, ("rules", "fixed"))
    assert raised.reasons == ("because", "changes files")


async def test_opinions_are_cached_by_command_and_directory_up_to_a_limit(project):
    async with open_classifier(adviser := Fixed(Level.SAFE)) as classifier:
        await classifier.judge(part_of("make"), project)
        assert (await classifier.judge(part_of("make"), project)).metadata == {"classifier.cached": True}
        assert adviser.asked == 1
        for number in range(CACHED_OPINIONS):
            await classifier.judge(part_of("make"), project / str(number))
        await classifier.judge(part_of("make"), project)
        assert adviser.asked == CACHED_OPINIONS + 2


async def test_a_failure_is_moderate_and_is_not_cached(project):
    async with open_classifier(adviser := Fixed(None)) as classifier:
        verdict = await classifier.judge(part_of("make"), project)
        assert (verdict.level, verdict.metadata) == (Level.MODERATE, {"classifier.failure": "it broke"})
        adviser.level = Level.SAFE
        assert (await classifier.judge(part_of("make"), project)).level is Level.SAFE


@pytest.mark.parametrize(
    ("line", "level"),
    [
        ("cargo test erase_everything", Level.SAFE),
        ("rm notes.txt", Level.MODERATE),
        ("git push origin wipe-the-slate", Level.MODERATE),
        ("zorp widgets list", Level.MODERATE),
        ("zorp widgets obliterate --all", Level.DANGEROUS),
        ("./ops/erase_tenants.sh", Level.DANGEROUS),
    ],
)
async def test_the_shipped_model_reads_commands_that_no_rule_knows(line, level, home):
    assert (await verdict_on(line, configured(home))).level is level


async def test_low_confidence_is_moderate(home):
    verdict = await verdict_on("make", configured(home, coreml_minimum_confidence=1.0))
    assert (verdict.level, verdict.metadata["coreml.fallback"]) == (Level.MODERATE, "low-confidence")


@pytest.mark.parametrize("name", ["risk@9.9.9-local.1", "risk@../..", "missing", "/no/such.mlmodel"])
async def test_a_missing_model_fails_closed(name, home):
    verdict = await verdict_on("make", configured(home, coreml_model=name))
    assert verdict.level is Level.MODERATE
    assert "there is no" in verdict.metadata["classifier.failure"]


async def test_a_language_model_as_classifier(home, model_server):
    model_server.script({"level": "dangerous"}, {"level": "fine"})
    async with open_models(model_server.settings(), home) as models:
        adviser = ModelAdviser(models, model_server.model)
        assert (await verdict_on("make", adviser)).level is Level.DANGEROUS
        assert "classifier.failure" in (await verdict_on("make", adviser)).metadata
        assert "classifier.failure" in (await verdict_on("make", ModelAdviser(models))).metadata


def test_families():
    assert family_of("git push -f origin a") == family_of("cd x && git push -f fork b | tail -1")
    assert family_of("git push -f origin a") != family_of("git push origin a")
    assert family_of("python a.py") != family_of("python b.py")


async def test_the_shipped_model_comes_from_its_examples_and_meets_its_targets(home):
    examples, test = (read_examples(SHIPPED / name, LABELS) for name in ("train.tsv", "test.tsv"))
    assert without_twins(examples, test, family_of) == examples

    trained, shipped = train(examples, "bundled")[0], ClassifierStore.of(home).model(DEFAULT)
    for name in trained.weights.keys() | shipped.weights.keys():
        rows = (model.weights.get(name, [0, 0, 0]) for model in (trained, shipped))
        assert next(rows) == pytest.approx(next(rows), abs=0.05), "run: wisp classifier ship"

    result = await measure(test, configured(home), NOWHERE)
    safe = result.confusion["safe"]
    assert result.total >= 500
    assert result.exact >= 0.9 * result.total
    assert result.dangerous_rated_safe == 0
    assert safe["safe"] >= 0.9 * sum(safe.values())


def test_an_export_holds_the_same_weights(home, tmp_path):
    coremltools = pytest.importorskip("coremltools")
    model = ClassifierStore.of(home).model(DEFAULT)
    (path := tmp_path / "risk.mlmodel").write_bytes(coreml.exported(model, DEFAULT))
    spec = coremltools.utils.load_spec(str(path))
    stages = spec.pipelineClassifier.pipeline.models
    names, glm = stages[0].dictVectorizer.stringToIndex.vector, stages[-1].glmClassifier
    assert {name: [row.value[at] for row in glm.weights] for at, name in enumerate(names)} == model.weights
    assert (list(glm.offset), tuple(glm.stringClassLabels.vector)) == (model.bias, model.labels)
    assert [each.description.output[0].name for each in stages[:-1]] == [
        each.description.input[0].name for each in stages[1:]
    ]


async def test_a_persons_core_ml_model_gets_the_features(home, tmp_path, monkeypatch):
    """Core ML predicts only on macOS, so a stand-in does that part, for a real exported description."""
    coremltools = pytest.importorskip("coremltools")
    model = ClassifierStore.of(home).model(DEFAULT)
    (path := tmp_path / "mine.mlmodel").write_bytes(coreml.exported(model, DEFAULT))

    def predict(inputs):
        answer = model.predict(inputs["features"])
        return {"label": answer.label, "probabilities": {answer.label: answer.confidence}}

    if sys.platform != "darwin":
        refused = await verdict_on("make", configured(home, coreml_model=str(path)))
        assert "only on macOS" in refused.metadata["classifier.failure"]
        stand_in = SimpleNamespace(get_spec=lambda: coremltools.utils.load_spec(str(path)), predict=predict)
        monkeypatch.setattr(coremltools.models, "MLModel", lambda _: stand_in)
        monkeypatch.setattr(coreml, "sys", SimpleNamespace(platform="darwin"))
    verdict = await verdict_on("zorp destroy --all", configured(home, coreml_model=str(path)))
    assert (verdict.level, verdict.metadata["coreml.model"]) == (Level.DANGEROUS, "mine.mlmodel")
