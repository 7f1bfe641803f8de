"""The classifier that the plan ships with."""

import pytest

from wisp.jobs import known_requests
from wisp.jobs.table import JOBS


def likeliest(request):
    chances = known_requests.chances_of(request)
    return max(chances, key=chances.get)


def test_it_has_been_fitted_to_the_examples_as_they_are_now():
    examples = known_requests.examples()
    assert set(known_requests.chances_of("")) == {each.reply for each in examples} == set(known_requests.LABELS)
    wrong = [each for each in examples if likeliest(each.words) != each.reply]
    assert len(wrong) < len(examples) / 100, "run: tools/uv run python -m tools.train_plans"


@pytest.mark.parametrize(
    ("words", "job"),
    [
        ("who calls {name}", "callers"),
        ("where is {name} defined", "find"),
        ("rename {name} to other_name", "rename"),
        ("{name} should raise a KeyError for an empty list", "change"),
        ("whats the point of {name}", "explain"),
        ("if {name} is missing just return an empty dict", "change"),
    ],
)
@pytest.mark.parametrize("name", ["delete_rows", "runTests", "`move`", "git.log_history"])
def test_the_words_of_a_name_do_not_sway_it(words, job, name):
    assert likeliest(words.format(name=name)) == job


@pytest.mark.parametrize("words", ["and for pears?", "only the ones in Graz", "who overrides it", "make that 40"])
def test_a_follow_up_is_told_by_its_form(words):
    assert known_requests.may_lean_on_another(words)


@pytest.mark.parametrize("words", ["total postage cost?", "which van broke down the most", "how are dates parsed"])
def test_a_short_question_that_is_complete_is_no_follow_up(words):
    assert not known_requests.may_lean_on_another(words)


@pytest.mark.parametrize("words", ["where do i set the port", "whats the command to remove it", "Which port is set?"])
def test_a_question_with_a_word_for_a_change_is_still_a_question(words):
    assert likeliest(words) in [job.name for job in JOBS if not job.may_write]
