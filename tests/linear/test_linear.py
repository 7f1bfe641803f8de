import pytest

from wisp.base.errors import UsageError, WispError
from wisp.linear.examples import Example, read_examples, split, without_twins, write_examples
from wisp.linear.model import LinearModel
from wisp.linear.regression import fit

LABELS = ("cold", "hot")
SAMPLES = [({"ice", "day"}, "cold"), ({"snow", "ice"}, "cold"), ({"sun", "day"}, "hot"), ({"sun", "fire"}, "hot")] * 5


def test_learns_and_is_unsure_of_what_it_never_saw():
    model = fit(SAMPLES, LABELS, 0.1)
    assert model.predict(["ice", "night"]).label == "cold"
    assert model.predict(["sun"]).confidence > 0.8
    assert model.predict(["night"]).confidence == pytest.approx(0.5, abs=0.05)
    assert model.strongest(["sun", "ice", "fire", "night"], "hot", 5) == ["sun", "fire"]


def test_training_is_reproducible_and_survives_a_file(tmp_path):
    (path := tmp_path / "model.json").write_bytes(fit(SAMPLES, LABELS, 0.1).to_bytes())
    assert LinearModel.read(path) == fit(SAMPLES, LABELS, 0.1)


@pytest.mark.parametrize("row", ["[1]", '["a", 1]', "[NaN, 0]", "[1e308, 1e308]", "null", "[1, 2"])
def test_a_damaged_model_is_refused(row, tmp_path):
    (path := tmp_path / "m").write_text(
        f'{{"format": 1, "labels": ["a", "b"], "bias": [0, 0], "weights": {{"x": {row}}}}}'
    )
    with pytest.raises(WispError, match=str(path)):
        LinearModel.read(path)


def test_examples_as_people_save_them(tmp_path):
    examples = [Example("cold", "a\tb # c"), Example("hot", "one\n\n\ttwo\u2028three"), Example("hot", '"a, b"')]
    text = "# note\n\n" + write_examples(examples).replace("cold", "Cold ")
    (path := tmp_path / "e.tsv").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_examples(path, LABELS) == examples
    path.write_text('hot\t"say ""a, b"""\ncold\t"a b"\t\t\ncold\t"a" "b"\n')
    assert [example.text for example in read_examples(path, LABELS)] == ['say "a, b"', '"a b"', '"a" "b"']


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"hot\ta\nwarm\tb", "line 2: expected one of cold, hot"),
        (b"hot\ta\nhot\tb\twhy it is hot", "line 2: there is a third column"),
        (b'hot\t"a, b"\t"why, then"', "line 1: there is a third column"),
        (b"hot a", "then a tab"),
        (b"# nothing", "no examples"),
        ("hot\ta".encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_examples_name_the_cause(content, problem, tmp_path):
    (path := tmp_path / "e.tsv").write_bytes(content)
    with pytest.raises(UsageError, match=problem):
        read_examples(path, LABELS)


def test_a_split_keeps_each_family_on_one_side():
    def family_of(text):
        return text.split()[0]

    train, test = split([Example("hot", f"{n % 200} {n}") for n in range(1000)], family_of, 0.25)
    assert 150 < len(test) < 350
    assert without_twins(train + test, test, family_of) == train
