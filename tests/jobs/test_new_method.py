"""A new method is tried on the objects that the project's tests make."""

import pytest

from tests.support.credentials import github_token
from tests.support.threads import lay_out
from wisp.journal.outcomes import Done, NotDone, Rows, Unsure

PILE = """\
class Pile:
    def __init__(self):
        self.items = []

    def __repr__(self):
        return f"Pile({self.items})"

    def push(self, name, weight):
        self.items.append((name, weight))
"""
TEST_PILE = """\
from pile import Pile


def test_push():
    pile = Pile()
    pile.push("a", 2)
    pile.push("b", 3)
"""
WEIGHT = "self):\n    return sum(weight for _, weight in self.items)"


@pytest.fixture(autouse=True)
def files(project, python_on_the_path):
    lay_out(project, {"pile.py": PILE, "test_pile.py": TEST_PILE})


async def test_samples_that_agree_on_those_objects_need_no_probes_from_the_model(run_job):
    outcome = await run_job("change", "add weight() to Pile", "function", *[WEIGHT] * 4)
    assert isinstance(outcome, Done) and outcome.checked == "4 samples give these results; 1 test passed"
    [table] = outcome.findings
    assert isinstance(table, Rows) and table.rows[0] == ("Pile([('a', 2), ('b', 3)]).weight()", "5")


async def test_samples_that_differ_on_them_are_unsure(run_job):
    drafts = [WEIGHT, "self):\n    return len(self.items)"] * 4
    assert isinstance(await run_job("change", "add weight() to Pile", "function", *drafts), Unsure)


async def test_a_method_that_guesses_what_the_object_holds_is_not_kept(run_job, project):
    guess = "self):\n    return self.items[0].weight"
    outcome = await run_job("change", "add weight() to Pile", "function", *[guess] * 12)
    assert isinstance(outcome, NotDone) and "AttributeError" in outcome.summary
    assert (project / "pile.py").read_text() == PILE


async def test_samples_that_agree_on_nothing_but_empty_results_are_unsure(run_job):
    assert isinstance(
        await run_job("change", "add weight() to Pile", "function", *["self):\n    return 0"] * 8), Unsure
    )


async def test_a_method_that_returns_nothing_shows_what_it_changes(run_job):
    outcome = await run_job("change", "add clear() to Pile", "function", *["self):\n    self.items = []"] * 4)
    assert isinstance(outcome, Done) and "items = []" in outcome.findings[0].rows[0][1]


async def test_the_model_calls_a_method_with_arguments_on_such_an_object(run_job, model):
    drafts = ["self, name):\n    return dict(self.items).get(name)"] * 4
    outcome = await run_job("change", "give Pile a get(name)", "function", *drafts, *[" pile.get('b') == 3"] * 4)
    assert isinstance(outcome, Done) and "example(0) gives Pile([('a', 2), ('b', 3)])" in str(model.requests[-1])


async def test_a_credential_in_such_an_object_is_not_shown(run_job, model, project):
    (project / "test_pile.py").write_text(TEST_PILE.replace('"a"', repr(github_token())))
    drafts = ["self, name):\n    return dict(self.items).get(name)"] * 4
    await run_job("change", "give Pile a get(name)", "function", *drafts, *[" pile.get('b') == 3"] * 4)
    assert "example(0) gives" in str(model.requests) and github_token() not in str(model.requests[-1])


async def test_without_such_objects_the_model_is_shown_how_one_is_made(run_job, model, project):
    (project / "test_pile.py").write_text(TEST_PILE + "\n\ndel test_push\n")
    probes = ["\n    pile = Pile()\n    pile.push('a', 1)\n    assert pile.weight() == 1"] * 4
    assert isinstance(await run_job("change", "add weight() to Pile", "function", *[WEIGHT] * 4, *probes), Done)
    assert 'pile = Pile()\npile.push("a", 2)' in model.requests[-1]["messages"][-2]["content"]


async def test_a_method_for_several_classes_goes_in_their_base(run_job, model, project):
    lay_out(project, {"pile.py": f"{PILE}\n\nclass CardPile(Pile):\n    def shuffle(self):\n        pass\n"})
    model.standing["change.home"] = '"method"'
    assert isinstance(await run_job("change", "add weight() on piles", "function", *[WEIGHT] * 4), Done)
    assert "def weight" in (project / "pile.py").read_text().partition("class CardPile")[0]


async def test_a_call_that_the_request_writes_out_is_no_special_method(run_job, model, project):
    lay_out(project, {"other.py": "size = {}.get(1)\n"})
    model.standing["change.special_method"] = '"__contains__"'
    drafts = ["self, name):\n    return dict(self.items).get(name)"] * 4
    await run_job("change", "give Pile a get(name), in any case", "function", *drafts, *[" pile.get('b') == 3"] * 4)
    assert "def get(" in (project / "pile.py").read_text()


async def test_a_test_is_made_of_a_probe_if_the_models_own_fail(run_job, project):
    wrong = "\n    assert Pile().build().weight() == 1"
    probes = [
        "\n    pile = Pile()\n    pile.push('a', 4)\n    assert pile.weight() == 9\n    assert pile.weight() == 4"
    ]
    replies = [*[WEIGHT] * 4, *[wrong] * 4, *probes * 4]
    assert isinstance(await run_job("change", "add weight() to Pile, with a test", "function and test", *replies), Done)
    test = "def test_weight():\n    pile = Pile()\n    pile.push('a', 4)\n    assert pile.weight() == 4\n"
    assert (project / "test_pile.py").read_text().endswith(test)


async def test_a_rare_object_is_among_them_though_a_part_of_it_cannot_be_saved(run_job, project):
    plain = "def test_many():\n    for number in range(100):\n        Pile().push('a', number)\n\n\n"
    rare = "def test_rare():\n    pile = Pile()\n    pile.on_push = lambda: 0\n    pile.label = 'rare'\n"
    (project / "test_pile.py").write_text(f"from pile import Pile\n\n\n{plain}{rare}")
    outcome = await run_job(
        "change", "add title() to Pile", "function", *["self):\n    return vars(self).get('label')"] * 4
    )
    assert isinstance(outcome, Done) and "'rare'" in [result for _, result in outcome.findings[0].rows]


async def test_an_object_whose_making_failed_is_not_among_them(run_job, project):
    pile = PILE.replace("(self):\n        self.items = []", "(self, size=1):\n        self.items = [('a', 1 // size)]")
    refused = "\n\ndef test_zero():\n    try:\n        Pile(0)\n    except ZeroDivisionError:\n        pass\n"
    lay_out(project, {"pile.py": pile, "test_pile.py": TEST_PILE + refused})
    assert isinstance(await run_job("change", "add weight() to Pile", "function", *[WEIGHT] * 4), Done)


async def test_no_test_is_written_if_the_model_can_quote_no_word_that_asks_for_one(run_job, model, project):
    model.standing["change.test_too"] = "none"
    assert isinstance(await run_job("change", "add weight() to Pile", "function and test", *[WEIGHT] * 4), Done)
    assert (project / "test_pile.py").read_text() == TEST_PILE
