"""Finding and explaining with a model that can say how likely it was to write the question."""

import pytest
from attrs import evolve

from tests.support.credentials import github_token
from tests.support.model_server import Raw, delta, events
from tests.support.threads import lay_out
from wisp.journal.outcomes import Done, Place, Unsure
from wisp.models.description import Description

WAITS = """\
def wait_label(attempt):
    # The wait before an attempt, as a label.
    return f"wait for attempt {attempt}"


def back_off(attempt):
    return sleep(wait=2**attempt)
"""


@pytest.fixture
def rates(model, monkeypatch):
    """Have the model rate a question by the first of these words that the code has, and otherwise at -40."""
    usual = Description.usable_info
    monkeypatch.setattr(Description, "usable_info", lambda self: evolve(usual(self), rates_replies=True))

    def set_ratings(**by_word):
        def rate(body):
            code = body["messages"][-2]["content"]
            rating = next((rating for word, rating in by_word.items() if word in code), -40)
            chances = {"choices": [{"index": 0, "logprobs": {"content": [{"logprob": rating / 2}] * 2}}]}
            return Raw((events(chances, delta("stop")),))

        model.standing["find.fit"] = rate

    return set_ratings


def first_place(outcome):
    return next(each for each in outcome.findings if isinstance(each, Place))


@pytest.mark.parametrize("name", ["wait_label", "back_off"])
async def test_the_line_after_which_the_question_is_likeliest_comes_first(run_job, project, rates, name):
    lay_out(project, {"waits.py": WAITS})
    rates(**{name: -10})
    outcome = await run_job("find", "where is the wait for an attempt")
    assert isinstance(outcome, Done) and first_place(outcome).label == name


@pytest.mark.parametrize(("rating", "verdict"), [(-10, Done), (-38, Unsure)])
async def test_a_line_that_lacks_a_word_must_make_the_question_likelier(run_job, project, rates, rating, verdict):
    lay_out(project, {"waits.py": WAITS, "other.py": "# Growing pains.\n"})
    rates(back_off=rating)
    assert isinstance(await run_job("find", "where does the wait for an attempt grow"), verdict)


async def test_a_name_with_two_of_the_words_needs_no_others(run_job, project, rates):
    lay_out(project, {"keys.py": "SSH_KEYS = (b'rsa',)\n", "other.py": "# A list of prefixes.\n"})
    rates(SSH_KEYS=-28)
    assert isinstance(await run_job("find", "where is the list of ssh key prefixes"), Done)


async def test_only_the_definition_that_fits_is_read(run_job, project, model, rates):
    lay_out(project, {"waits.py": WAITS})
    rates(back_off=-5)
    outcome = await run_job("explain", "how long is the wait for an attempt", *["`back_off` doubles it."] * 3)
    assert isinstance(outcome, Done) and "wait_label" not in str(model.requests[-1])


async def test_two_unrelated_definitions_that_fit_alike_are_a_doubt(run_job, project, rates):
    lay_out(project, {"waits.py": "def one():\n    return wait(attempt)\n\n\ndef two():\n    return wait(attempt)\n"})
    rates(attempt=-5)
    outcome = await run_job("explain", "what is the wait for an attempt like", *["It is a wait."] * 3)
    assert isinstance(outcome, Unsure) and "about equally" in outcome.doubt


async def test_a_constructor_is_no_rival_of_the_function_that_calls_it(run_job, project, rates):
    source = "class Wait:\n    def __init__(self, attempt):\n        self.wait = attempt\n\n\n"
    source += "def pause(attempt):\n    return Wait(attempt)\n"
    lay_out(project, {"waits.py": source})
    rates(attempt=-5)
    assert isinstance(await run_job("explain", "what is the wait for an attempt like", *["It is a wait."] * 3), Done)


async def test_a_try_that_answers_is_shown_before_one_that_finds_nothing(run_job, project, rates):
    lay_out(project, {"waits.py": WAITS})
    rates(back_off=-5)
    nothing = "The code does not explicitly say how `back_off` makes the wait or the sleep for an attempt."
    outcome = await run_job("explain", "how long is the wait for an attempt", nothing, nothing, "It doubles.")
    assert isinstance(outcome, Unsure) and run_job.reply.text.startswith("It doubles.")


async def test_a_credential_is_masked_before_it_is_rated(run_job, project, model, rates):
    lay_out(project, {"waits.py": f"def wait(attempt):\n    return connect(attempt, token='{github_token()}')\n"})
    rates()
    rate, seen = model.standing["find.fit"], []
    model.standing["find.fit"] = lambda body: seen.append(str(body)) or rate(body)
    await run_job("find", "where does an attempt connect")
    assert "connect(attempt" in "".join(seen) and github_token() not in "".join(seen)


async def test_a_function_is_found_though_no_one_line_of_it_has_the_words(run_job, project, rates):
    spread = "def tidy(rows):\n    kept = []\n    for invoice in rows:\n        if invoice.is_duplicate:\n"
    spread += "            continue\n        kept.append(invoice)\n    log('dropped')\n    return kept\n"
    decoys = "".join(f"def page{n}():\n    invoice_rows = {n + 10}\n\n\n" for n in range(8))
    lay_out(project, {"rows.py": spread, "pages.py": decoys})
    rates(tidy=-10)
    outcome = await run_job("find", "where are duplicate invoice rows dropped")
    assert isinstance(outcome, Done) and first_place(outcome).label == "tidy"
    assert "        if invoice.is_duplicate:" in first_place(outcome).lines


async def test_a_function_with_all_the_words_is_in_doubt_if_it_does_not_fit(run_job, project, rates):
    lay_out(project, {"waits.py": WAITS})
    rates()
    assert isinstance(await run_job("find", "where is the wait for an attempt"), Unsure)
