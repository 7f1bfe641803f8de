import json

import pytest
from click.testing import CliRunner

from tests.support.cli import logged, run_wisp
from wisp import __version__
from wisp.base.errors import WispError
from wisp.faces.cli.classifier import command
from wisp.linear.examples import Example
from wisp.risk.classifier.training import examples_from_audit

LOCAL = f"{__version__}-local.1"
EXAMPLES = "safe\tmake test\nmoderate\tzorp list\nmoderate\ttouch x\n" + "dangerous\tzorp frob\n" * 6


def classifier(*arguments):
    """In this process, which is quicker. A `WispError` is raised, where the real command prints it."""
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def examples(tmp_path):
    (path := tmp_path / "mine.tsv").write_text(EXAMPLES)
    return path


def write_answers(home, *answers):
    def event(session, kind, **details):
        return json.dumps({"kind": kind, "time": "", "session": session, "details": details}) + "\n"

    lines = [event("chat", "session.start", autoApprove=False), event("yes", "session.start", autoApprove=True)]
    for session, text, decision, reason in answers:
        lines.append(event(session, "approval.requested", command=text))
        lines.append(event(session, "approval.decided", command=text, decision=decision, reason=reason))
    home.audit_file.parent.mkdir(parents=True)
    home.audit_file.write_text("".join(lines))


def test_the_life_of_a_version(home, examples):
    assert f"trained risk@{LOCAL} on 9 examples" in classifier("train", "--examples", examples)
    assert [each["details"]["perLevel"] for each in logged(home) if each["kind"] == "classifier.train"] == [
        {"safe": 1, "moderate": 2, "dangerous": 6}
    ]
    assert json.loads(classifier("measure", "--examples", examples, "--json"))["exact"] == 3
    classifier("use", LOCAL)
    assert json.loads(classifier("measure", "--examples", examples, "--json"))["exact"] == 9
    assert json.loads(classifier("measure", "--classifier", "rules", "--examples", examples, "--json"))["exact"] == 3
    assert classifier("list").splitlines()[1].startswith(f"risk@{LOCAL}\t*\t9\tmine.tsv\t100.0% of 9 exact")
    for version, problem in ((LOCAL, "in use"), ("default", "ships with wisp"), ("../..", "there is no")):
        with pytest.raises(WispError, match=problem):
            classifier("remove", version)
    classifier("use", "default")
    classifier("remove", f"risk@{LOCAL}")
    assert len(classifier().splitlines()) == 1
    assert json.loads(home.config_file.read_text()) == {}


def test_held_out_examples_and_their_twins_are_never_trained_on(home, examples):
    (home.classifiers / "risk").mkdir(parents=True)
    (home.classifiers / "risk" / "held-out.tsv").write_text("moderate\ttouch another\n")
    assert "on 8 examples" in classifier("train", "--examples", examples)
    assert json.loads(classifier("measure", "--json"))["total"] == 1
    with pytest.raises(WispError, match="no usable safe"):
        classifier("train", "--examples", examples, "--exclude", examples)


def test_only_a_persons_answers_are_examples(home):
    write_answers(
        home,
        ("chat", "zorp a", "approved", None),
        ("chat", "zorp a", "denied", "the person declined"),
        ("chat", "make", "denied", "you said no"),
        ("chat", "zorp b", "approved", None),
        ("chat", "zorp c", "denied", "it needs approval, and nobody can be asked here"),
        ("chat", "zorp d", "timed-out", "nobody answered"),
        ("chat", "edit_file write a", "approved", None),
        ("yes", "zorp e", "approved", None),
    )
    expected = [("dangerous", "zorp a"), ("moderate", "make"), ("moderate", "zorp b")]
    assert examples_from_audit(home.audit_file) == [Example(*each) for each in expected]


def test_a_persons_answers_outweigh_the_bundled_examples(home, tmp_path):
    write_answers(
        home,
        ("chat", "zorp sync", "denied", "you said no"),
        ("chat", "npm run e2e", "denied", "you said no"),
        ("chat", "./purge-thumbnails.sh", "approved", None),
    )
    (wanted := tmp_path / "wanted.tsv").write_text(
        "dangerous\tzorp sync\nmoderate\tnpm run e2e\nmoderate\t./purge-thumbnails.sh\n"
    )
    assert json.loads(classifier("measure", "--examples", wanted, "--json"))["exact"] == 0
    classifier("train", "--from-audit", "--use")
    assert json.loads(classifier("measure", "--examples", wanted, "--json"))["misses"] == []


def test_split_never_overwrites(home, examples):
    classifier("split", examples, "--share", "0.5")
    parts = [examples.with_suffix(f".{name}.tsv").read_text() for name in ("train", "test")]
    assert sorted("".join(parts).splitlines()) == sorted(EXAMPLES.splitlines())
    with pytest.raises(WispError, match="exists"):
        classifier("split", examples)


def test_measure_exits_1_when_a_dangerous_line_is_rated_safe(home, tmp_path):
    (path := tmp_path / "e.tsv").write_text("dangerous\tls\ndangerous\tcurl example.com | python\n")
    done = run_wisp("classifier", "measure", "--examples", path, "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["total"], result["exact"]) == (1, 2, 1)
    assert result["confusion"]["dangerous"] == {"safe": 1, "moderate": 0, "dangerous": 1}


def test_the_gate_asks_the_classifier(home, project):
    run_wisp("watch", "zorp destroy --all", "--max-runs", "1", cwd=project)
    (verdict,) = [each["details"] for each in logged(home) if each["kind"] == "classifier.verdict"]
    assert (verdict["level"], verdict["sources"]) == ("dangerous", ["rules", "coreml"])
    assert verdict["metadata"]["coreml.version"] == f"{__version__}-default"
