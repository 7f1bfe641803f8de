"""A review that runs the old code and the new on the same calls, in a real sandbox."""

import shutil

import pytest

from tests.support.approvers import Person
from tests.support.credentials import github_token
from tests.support.jobs import commit, picks
from tests.support.threads import lay_out
from wisp.journal.outcomes import Done, Place, Unsure

pytestmark = pytest.mark.usefixtures("python_on_the_path")

AGES = "def is_adult(age):\n    return age >= 18\n"
CALL = "\n    assert is_adult(30) == True"


async def review(run_job, project, path, old, new, probe):
    lay_out(project, {path: old})
    commit(project, "Start")
    lay_out(project, {path: new})
    run_job.model_server.be_small()
    return await run_job("review", "review my change", picks("uncommitted changes"), *[probe] * 4)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
async def test_a_call_is_varied_until_it_shows_the_edge_that_moved(run_job, project, ending):
    old = AGES.replace("\n", ending)
    outcome = await review(run_job, project, "ages.py", old, old.replace(">=", ">"), CALL)
    assert (
        isinstance(outcome, Done)
        and "`is_adult(18)` now returns `False`, where it returned `True`" in run_job.reply.text
    )
    assert (project / "ages.py").read_bytes() == old.replace(">=", ">").encode() and not run_job.reply.changes


async def test_a_check_that_has_gone_is_shown_by_the_error_that_it_raised(run_job, project):
    old = AGES.replace("    return", "    if age < 0:\n        raise ValueError(age)\n    return")
    await review(run_job, project, "ages.py", old, AGES, CALL)
    assert "`is_adult(-1)` now returns `False`, where it raised `ValueError" in run_job.reply.text


@pytest.mark.parametrize("new", ["age > 17", "age >= 18 and __import__('random').random()"])
async def test_no_difference_is_claimed_for_the_same_results_or_for_chance(run_job, project, new):
    outcome = await review(run_job, project, "ages.py", AGES, AGES.replace("age >= 18", new), CALL)
    assert isinstance(outcome, Unsure) and "now returns" not in run_job.reply.text


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
@pytest.mark.parametrize(
    ("path", "export"), [("ages.js", "module.exports = { isAdult }"), ("ages.mjs", "export { isAdult }")]
)
async def test_the_old_text_of_a_javascript_module_is_run_too(run_job, project, path, export):
    old = f"function isAdult (age) {{\n  return age >= 18\n}}\n{export}\n"
    probe = "assert.deepStrictEqual(isAdult(30), true)"
    await review(run_job, project, path, old, old.replace(">=", ">"), probe)
    assert "`isAdult(18)` now returns `false`, where it returned `true`" in run_job.reply.text


TOTAL = "def total(prices):\n    result = sum(prices)\n    print(result)\n    print()\n    return min(result, 9)\n"


async def test_an_edit_among_renames_is_shown_alone(run_job, project):
    new = TOTAL.replace("result", "amount").replace("9", "8")
    outcome = await review(run_job, project, "cart.py", TOTAL, new, "\n    assert total([30]) == 9")
    assert [each.location for each in outcome.findings if isinstance(each, Place)] == ["cart.py:5"]
    assert "renames `result` to `amount`" in run_job.reply.text and "-    print" not in run_job.reply.text


@pytest.mark.parametrize(
    "new",
    [TOTAL.replace("min", "max"), TOTAL.replace("result", "amount", 2), TOTAL.replace("result", "prices")],
    ids=["another function", "a use is left", "a name that is taken"],
)
async def test_a_change_of_meaning_is_not_taken_for_a_rename(run_job, project, new):
    await review(run_job, project, "cart.py", TOTAL, new, "\n    assert total([30]) == 9")
    assert "renames" not in run_job.reply.text


@pytest.mark.parametrize("old", ["size = 1\n", "def f():\n    return dict(\n        size=1,\n    )\n"])
async def test_a_name_that_other_code_can_see_is_not_hidden_as_a_rename(run_job, project, old):
    await review(run_job, project, "cart.py", old, old.replace("size", "count"), "\n    assert f() == 1")
    assert "renames" not in run_job.reply.text and "count" in run_job.reply.text


async def test_a_credential_in_a_result_is_masked(run_job, project):
    old = f"def is_adult(age):\n    return {github_token()[::-1]!r}[::-1]\n"
    await review(run_job, project, "ages.py", old, AGES, CALL)
    assert "now returns" in run_job.reply.text and github_token() not in run_job.reply.text


async def test_a_person_who_refuses_the_calls_is_asked_once_and_still_gets_the_review(run_job, project):
    lay_out(project, {"ages.py": AGES, "test_ages.py": "def test_a():\n    pass\n"})
    commit(project, "Start")
    lay_out(project, {"ages.py": AGES.replace(">=", ">")})
    run_job.model_server.be_small()
    person = Person()
    outcome = await run_job("review", "review my change", picks("uncommitted changes"), *[CALL] * 4, approver=person)
    assert isinstance(outcome, Unsure) and ">= became >" in run_job.reply.text and len(person.asked) == 1


async def test_an_added_return_is_tried_and_a_new_function_is_not(run_job, project):
    new = (
        AGES.replace("    return", "    if age > 99:\n        return None\n    return")
        + "\n\n\n\n\ndef other():\n    return 1\n"
    )
    await review(run_job, project, "ages.py", AGES, new, CALL)
    assert "`is_adult(100)` now returns `None`" in run_job.reply.text and "writing probes of other" not in run_job.steps


@pytest.mark.parametrize(
    ("path", "source", "probe"),
    [
        ("ends.py", "def last(items):\n    return list(items).pop()\n", "\n    assert last([1, 2]) == 2"),
        (
            "ends.js",
            "exports.last = function (items) {\n  return list(items).pop()\n}\nconst list = Array.from\n",
            "assert.equal(last([1, 2]), 2)",
        ),
    ],
)
async def test_an_argument_that_is_now_changed_in_place_is_shown(run_job, project, path, source, probe):
    if path.endswith(".js") and not shutil.which("node"):
        pytest.skip("needs Node.js")
    await review(run_job, project, path, source, source.replace("list(items)", "items"), probe)
    assert "`last([1, 2])` now modifies its argument in place" in run_job.reply.text
