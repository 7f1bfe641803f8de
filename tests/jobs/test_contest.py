"""How the change job chooses among drafts by what they do, and what it shows of that."""

from itertools import cycle

import pytest

from tests.support.jobs import picks
from tests.support.threads import lay_out
from wisp.jobs.change.drafts import Draft, with_one_part_undone
from wisp.jobs.change.python_checks import new_mistake
from wisp.journal.outcomes import Diff, Done, NotDone, Rows, Unsure

TAGS = """\
def tidy(tag):
    if not isinstance(tag, str):
        raise TypeError("no text")
    return tag.strip()
"""
TEST_TAGS = """\
import pytest

from tags import tidy


def test_a_number_is_refused():
    with pytest.raises(TypeError, match="no text"):
        tidy(1)
"""
LOWER = "tidy() should give lower case"
LOWERED = TAGS.replace("strip()", "strip().lower()")
LOWERING_LINE = "-    return tag.strip()\n+    return tag.strip().lower()"
PROBES = ["\n    assert tidy('A') == 'a'"] * 4


@pytest.fixture(autouse=True)
def files(project, python_on_the_path):
    lay_out(project, {"tags.py": TAGS, "test_tags.py": TEST_TAGS})


async def test_an_edit_of_one_line_follows_rewrites_that_do_nothing(run_job, model, project):
    model.standing["change.line"] = LOWERING_LINE
    outcome = await run_job("change", LOWER, "edit", *[TAGS.replace("strip()", "strip(' ')")] * 4, *PROBES)
    assert isinstance(outcome, Done) and (project / "tags.py").read_text() == LOWERED
    assert outcome.findings == (Rows(("tried", "before", "after"), (("tidy('A')", "'A'", "'a'"),)),)


async def test_a_line_that_is_taken_out_goes_with_its_block(run_job, model, project):
    (project / "test_tags.py").unlink()
    model.standing["change.line"] = "-    if not isinstance(tag, str):"
    probes = ["\n    assert tidy(b' a') == b'a'"] * 4
    assert isinstance(await run_job("change", "let tidy() take bytes", "guard", *probes), Done)
    assert (project / "tags.py").read_text() == "def tidy(tag):\n    return tag.strip()\n"


async def test_samples_that_give_the_same_results_settle_it_though_the_probes_expect_the_old_ones(run_job, model):
    spellings = cycle([LOWERING_LINE, "-    return tag.strip()\n+    return tag.lower().strip()"])
    model.standing["change.line"] = lambda _: next(spellings)
    outcome = await run_job("change", LOWER, "guard", *["\n    assert tidy('A') == 'A'"] * 4)
    assert isinstance(outcome, Done) and outcome.checked == "6 samples give these results; 1 test passed"


async def test_a_draft_that_runs_beats_more_that_crash(run_job, project):
    crashing = TAGS.replace("strip()", "text.lower()")
    drafts = [crashing, crashing, LOWERED, TAGS.replace("strip()", "lower().strip()")]
    outcome = await run_job("change", LOWER, "edit", *drafts, *["\n    assert tidy('A') == 'A'"] * 4)
    assert isinstance(outcome, Unsure) and (project / "tags.py").read_text() in drafts[2:]


async def test_one_draft_and_one_probe_that_share_a_mistake_confirm_nothing(run_job):
    drafts = [TAGS.replace("strip()", method) for method in ("title()", "upper()", "strip(' ')", "lstrip()")]
    probes = ["\n    assert tidy('ab') == 'Ab'", *["\n    assert tidy('a') == 'a'"] * 3]
    assert isinstance(await run_job("change", LOWER, "edit", *drafts, *probes), Unsure)


async def test_a_change_with_which_the_calls_give_what_they_gave_is_only_suggested(run_job, project):
    idle = [TAGS.replace("strip()", "strip(' ')")] * 4
    outcome = await run_job("change", LOWER, "edit", *idle, *PROBES, *idle)
    assert isinstance(outcome, NotDone) and "`tidy('A')` gives just what it gave before" in outcome.summary
    assert isinstance(outcome.findings[0], Diff) and (project / "tags.py").read_text() == TAGS


async def test_a_result_that_differs_by_chance_is_no_effect(run_job, project):
    source = "import os\n\n\ndef token():\n    return os.urandom(8).hex()\n"
    lay_out(project, {"tokens.py": source})
    drafts = ["def token():\n    return os.urandom(9).hex()"] * 4
    outcome = await run_job("change", "token() should be longer", "edit", *drafts, *["\n    assert token()"] * 4)
    assert isinstance(outcome, Unsure) and not outcome.findings


async def test_what_a_draft_does_besides_is_left_out_if_it_breaks_a_test(run_job, project):
    meddling = TAGS.replace("no text", "bad").replace("    return tag.strip()", "    return tag.strip().lower()")
    source = TAGS.replace("    return", "    tag = str(tag)\n    return")
    lay_out(project, {"tags.py": source})
    drafts = [meddling.replace("    return", "    tag = str(tag)\n    return")] * 4
    assert isinstance(await run_job("change", LOWER, "edit", *drafts, *PROBES), Done)
    assert (project / "tags.py").read_text() == source.replace("strip()", "strip().lower()")


def test_a_part_is_not_undone_if_the_rest_would_not_parse():
    after = "try:\n    a()\n    b()\nfinally:\n    c()\n"
    draft = Draft("a.py", "if x:\n    a()\n    b()\n", after)
    assert with_one_part_undone(draft) == []


async def test_a_function_under_a_prefix_is_changed_and_not_written_again(run_job, project):
    lay_out(project, {"calls.py": "def do_shout_all(text):\n    return text\n"})
    drafts = ["def do_shout_all(text):\n    return text.upper()"] * 4
    probes = ["\n    assert do_shout_all('a') == 'A'"] * 4
    assert isinstance(await run_job("change", "shout_all should use capitals", "function", *drafts, *probes), Done)
    assert (project / "calls.py").read_text() == f"{drafts[0]}\n"


async def test_an_edit_may_not_add_a_parameter_unasked(run_job):
    drafts = ["def tidy(tag, mode):\n    return mode(tag)"] * 8
    assert "must not add the parameter mode" in (await run_job("change", LOWER, "edit", *drafts)).summary


async def test_of_drafts_that_pass_as_much_the_best_spoils_no_probe_that_held(run_job, project):
    careless = TAGS.replace("strip()", "lower()")
    probes = ["\n    assert tidy('A') == 'a'\n    assert tidy(' b') == 'b'"] * 4
    await run_job("change", LOWER, "edit", careless, careless, careless, LOWERED, *probes)
    assert (project / "tags.py").read_text() == LOWERED


async def test_a_probe_that_any_result_would_pass_confirms_no_new_function(run_job):
    drafts = ["tag):\n    return tag"] * 4
    probes = [f"\n    assert {each}" for each in ("isinstance(loud('a'), str)", "loud('a') != loud('b')")] * 2
    drafts[0] = drafts[1] = "tag):\n    return tag + '!'"
    assert isinstance(
        await run_job("change", "add loud(tag) to tags.py", "function", *drafts, *probes, *drafts), Unsure
    )


async def test_a_probe_gets_the_names_that_it_does_not_import(run_job, project):
    lay_out(project, {"samples.py": "from io import StringIO\n\nCAPITAL = 'A'\n"})
    probes = ["\n    assert tidy(StringIO(CAPITAL).read()) == string.ascii_lowercase[0]"] * 4
    outcome = await run_job("change", LOWER, "edit", *[LOWERED] * 4, *probes)
    assert isinstance(outcome, Done) and outcome.checked.startswith("1 probe failed before")


async def test_a_quoted_message_gives_the_line_and_the_new_one_keeps_its_letter_case(run_job, model, project):
    lay_out(project, {"test_tags.py": "", "wrong.py": "def wrong_type(text):\n    return text\n"})
    old = '        raise TypeError("no text")'
    model.standing["change.line"] = f'-{old}\n+        raise TypeError("Wrong type " + type(tag).__name__)'
    words = "it says 'no text', make it say 'wrong type ' plus the type"
    probe = "\n    with pytest.raises(TypeError, match='type int'):\n        tidy(1)"
    assert isinstance(await run_job("change", words, "edit", *[probe] * 4), Done)
    assert 'TypeError("wrong type " + type(tag).__name__)' in (project / "tags.py").read_text()


async def test_a_request_with_an_old_and_a_new_name_is_a_rename_whatever_the_model_says(run_job, model, project):
    lay_out(project, {"parity.py": "def is_odd(n):\n    return n % 2\n"})
    model.standing["rename.changes"] = '"behaviour"'
    await run_job("rename", "is_odd -> has_rest, everywhere its used", "is_odd -> has_rest", '"not said"')
    assert "def has_rest" in (project / "parity.py").read_text()


async def test_a_message_that_a_value_must_follow_is_not_done_without_one(run_job, project):
    start = [TAGS.replace("no text", "cannot tidy ")] * 4
    replies = ["message", picks("tidy:3"), *start, *["\n    assert tidy('a') == 'a'"] * 4, *start]
    assert not isinstance(await run_job("change", 'no text should be "cannot tidy " plus the type', *replies), Done)


def test_a_draft_may_not_repeat_a_key():
    assert new_mistake("a.py", "A = {1: 2}\n", "A = {1: 3, 1: 2}\n") == "it has the key 1 twice"


@pytest.mark.parametrize(
    ("probe", "is_done"),
    [("assert size(None) == 7", True), ("with pytest.raises(ValueError):\n        size(None)", False)],
)
async def test_samples_that_end_a_crash_alike_settle_it_unless_an_error_was_wanted(run_job, project, probe, is_done):
    lay_out(project, {"sizes.py": "def size(text):\n    return len(text)\n"})
    drafts = ['def size(text):\n    return len(text or "")'] * 4
    outcome = await run_job("change", "size() chokes on None", "edit", *drafts, *[f"\n    {probe}"] * 4, *drafts)
    assert isinstance(outcome, Done) == is_done
