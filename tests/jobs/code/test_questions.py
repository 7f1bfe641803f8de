import re
import shutil
import subprocess

import pytest

import wisp
from tests.support.jobs import commit, picks
from tests.support.threads import conversation, lay_out
from wisp.condense.diffs.parse import DiffHunk, FileDiff
from wisp.jobs.code.differences import easily_missed, renames_in
from wisp.journal.outcomes import Done, Place, Unsure
from wisp.workspace.code_map import SourceFile

SHOP = {
    "README.md": "# Shop\n\n[![the state of the last build][a]][b]\n\nShop works out the prices of a cart, with tax.\n",
    "CHANGELOG.md": "# 1.0\n\n- Dropped the redis cache.\n",
    "pyproject.toml": '[project]\ndescription = "Prices for carts"\n',
    "shop/__init__.py": "",
    "shop/prices.py": "TAX_RATE = 20\n\n\ndef with_tax(net):\n    return net * (100 + TAX_RATE) // 100\n\n\n"
    "def forgotten():\n    pass\n",
    "shop/cart.py": "from shop.prices import with_tax\n\n\nclass Cart:\n    def update(self, items):\n"
    "        return with_tax(sum(items))\n\n\ndef refresh(thing):\n    thing.update([])\n",
    "test_cart.py": "from shop.cart import Cart\n\n\ndef test_total():\n    assert Cart().update([100]) == 120\n",
}

UNCOMMITTED = picks("uncommitted changes")


@pytest.fixture
def shop(project):
    lay_out(project, SHOP)


@pytest.fixture(autouse=True)
def no_probes(model):
    model.standing["change.python_probe"] = "-"


def places(outcome):
    return [finding.location for finding in outcome.findings if isinstance(finding, Place)]


async def test_callers_come_from_the_map_with_no_question_to_the_model(run_job, shop):
    outcome = await run_job("callers", "who calls with_tax?")
    assert isinstance(outcome, Done) and places(outcome) == ["shop/cart.py:6"]


async def test_a_call_on_something_unknown_is_shown_apart_and_in_doubt(run_job, shop):
    outcome = await run_job("callers", "who calls update", "callers of update")
    assert isinstance(outcome, Unsure) and places(outcome) == ["test_cart.py:5", "shop/cart.py:10"]


async def test_what_is_unused_or_undefined_is_said_to_be(run_job, shop):
    assert places(await run_job("callers", "any dead code?", "list of all dead code")) == [
        "shop/cart.py:9",
        "shop/prices.py:8",
        "shop/cart.py:4",  # Only the tests use it.
    ]
    outcome = await run_job("callers", "what calls with_vat")
    assert isinstance(outcome, Done) and "nothing named with_vat is defined" in run_job.reply.text
    assert places(await run_job("callers", "what imports prices.py", "callers of prices.py")) == ["shop/cart.py:1"]


async def test_find_shows_the_line_that_sets_a_value_and_doubts_one_that_has_few_of_the_words(run_job, shop):
    outcome = await run_job("find", "what is the tax rate")
    assert isinstance(outcome, Done)
    assert outcome.findings[0] == Place("shop/prices.py", 1, ("TAX_RATE = 20",), "TAX_RATE")
    assert isinstance(await run_job("find", "Steuer auf Sekt", "the tax on sparkling wine", *["tax"] * 5), Unsure)


async def test_what_only_the_changelog_speaks_of_is_not_there(run_job, shop):
    outcome = await run_job("find", "where is redis configured", *["memcached, store"] * 3)
    assert isinstance(outcome, Done) and not outcome.findings
    assert "no such thing" in outcome.summary and "`redis` or `memcached`" in outcome.checked


async def test_a_feature_that_the_code_never_names_is_not_there_whatever_else_it_has(run_job, shop, project):
    clock = "import time\n\n\ndef wait_out(cart, tax):\n    time.sleep(1)\n"
    lay_out(project, {"shop/clock.py": clock, "TODO.md": "A timeout would be nice.\n"})
    outcome = await run_job("find", "where is the timeout for the cart's tax", *["deadline, expiry"] * 3)
    assert isinstance(outcome, Done) and "only the documents have `timeout`" in outcome.summary


async def test_a_british_spelling_finds_the_american_one(run_job, shop, project):
    lay_out(project, {"shop/looks.py": "PRICE_COLOR = 'red'\n"})
    assert places(await run_job("find", "what colour is a price"))[0] == "shop/looks.py:1"


async def test_an_explanation_is_unsure_if_another_place_fits_as_well(run_job, project):
    lay_out(project, {f"{name}.py": f"def merge_{name}(a, b):\n    return a | b\n" for name in ("keys", "rows")})
    outcome = await run_job("explain", "how does merging work", picks("merge_rows"), *["It joins a and b."] * 3)
    assert isinstance(outcome, Unsure) and "about equally" in outcome.doubt


async def test_what_only_a_document_speaks_of_is_not_said_to_be_set_there(run_job, shop, project):
    lay_out(project, {"docs/more.md": "# More\n\nOthers have written a memcached cart.\n"})
    outcome = await run_job("find", "where is the memcached cart configured")
    assert isinstance(outcome, Unsure) and "the documents say memcached" in outcome.doubt


async def test_a_line_in_an_indented_block_of_code_is_no_heading(run_job, project):
    lay_out(project, {"README.md": "# Use\n\n ```\n# install the wheel\n```\n\n## Install\n\npip install shop\n"})
    await run_job("overview", "tell me", "installing")
    assert "README.md:7" in run_job.reply.text


async def test_a_word_of_a_document_is_no_short_form(run_job, shop, project):
    lay_out(project, {"docs/more.md": "# More\n\nIt needs no network, and gets better over time.\n"})
    outcome = await run_job("find", "where is the network timeout set", *["network"] * 5, *["deadline, expiry"] * 3)
    assert isinstance(outcome, Done) and "no such thing" in outcome.summary


async def test_a_short_form_in_the_plural_is_found_and_a_linters_settings_come_last(run_job, project):
    lay_out(project, {".eslintrc": '"max-params": 18\n', "parse.js": "var parameterLimit = 1000;\n"})
    assert places(await run_job("find", "how many params are allowed"))[0] == "parse.js:1"


async def test_an_abbreviation_in_the_plural_is_one_word(run_job, project):
    lay_out(project, {"app.py": 'FLAGS = "o:s:"\nos = 1\n# TODO: add colour\n'})
    assert places(await run_job("find", "any TODOs?")) == ["app.py:3"]


async def test_what_may_be_in_a_private_file_is_not_said_to_be_nowhere(run_job, shop, project):
    lay_out(project, {".gitignore": ".env\n", ".env": "REDIS_URL=redis://example\n"})
    outcome = await run_job("find", "where is redis configured", *["memcached, store"] * 3)
    assert isinstance(outcome, Unsure) and "did not read .env" in outcome.doubt
    outcome = await run_job("replace", "replace REDIS_URL with CACHE_URL", {"old": "REDIS_URL", "new": "CACHE_URL"})
    assert "did not read .env" in outcome.summary


async def test_what_the_code_calls_otherwise_is_found_but_in_doubt(run_job, shop):
    outcome = await run_job("explain", "how does vat work", *["tax, levy"] * 3, *["It adds `TAX_RATE` percent."] * 3)
    assert isinstance(outcome, Unsure) and "goes by tax" in outcome.doubt


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        ("It adds `TAX_RATE` percent.", Done),
        ("It adds the tax, even if a rate is not provided.", Done),
        ("It calls `lookup_rate`.", Unsure),
        ("It adds 19 percent.", Unsure),
        ("The code snippet does not explicitly state that. It probably adds a fee.", Unsure),
        ("The provided code snippets don't explicitly handle that.", Unsure),
    ],
)
async def test_an_explanation_is_held_to_the_definitions_that_were_read(run_job, shop, model, answer, kind):
    outcome = await run_job("explain", "how does with_tax work", *[answer] * 3)
    assert isinstance(outcome, kind) and places(outcome)[0] == "shop/prices.py:4"
    shown = model.requests[-1]["messages"][-1]["content"]
    assert "return net * (100 + TAX_RATE) // 100" in shown and "TAX_RATE = 20" in shown


async def test_of_several_explanations_the_fullest_founded_one_is_given(run_job, shop):
    full = "It multiplies `net` by 100 plus `TAX_RATE`."
    await run_job("explain", "how does with_tax work", "It adds tax.", f"{full} Then it calls `round_up`.", full)
    assert run_job.reply.verdict == "done" and run_job.reply.text.startswith(f"{full}\n")


@pytest.mark.parametrize(
    ("others", "doubt"),
    [(["NOT THERE", "It adds the tax rate."], "found no answer"), (["It returns `net`.", "It is an int."], "differ")],
)
async def test_an_explanation_that_other_tries_do_not_bear_out_is_unsure(run_job, shop, others, doubt):
    assert doubt in (await run_job("explain", "how does with_tax work", "It adds the tax rate.", *others)).doubt


async def test_a_question_for_a_value_is_answered_by_a_line_that_has_one(run_job, model, project):
    lay_out(project, {"a.py": "def fold_line(text):\n    return wrap(text)\n\n\nSIZES = dict(folded_line=80)\n"})
    assert places(await run_job("find", "fold line"))[0] == "a.py:1"
    model.standing["find.wants"] = '"a value"'
    assert places(await run_job("find", "fold line"))[0] == "a.py:5"


async def test_an_explanation_that_joins_unrelated_functions_is_unsure(run_job, project):
    lay_out(project, {"a.py": "def first(n):\n    n.parent = 0\n", "b.py": "def second(n):\n    n.parent = 1\n"})
    answers = ["`first` clears it, and then `second` sets it."] * 3
    outcome = await run_job("explain", "how is the parent set", picks("second"), *answers)
    assert "may have nothing in common" in outcome.doubt


async def test_an_ordinary_word_that_the_only_fitting_function_lacks_is_no_doubt(run_job, project):
    lay_out(project, {"a.py": "def put(parcel):\n    if parcel.weight > LIMIT:\n        raise Refused\n"})
    replies = [*["heavier"] * 5, *["`put` refuses it."] * 3]
    assert isinstance(await run_job("explain", "what if a parcel is heavier than the limit", *replies), Done)


async def test_the_model_sees_where_a_block_ends(run_job, project, model):
    source = "function cut(text) {\n  if (strict) {\n    throw new Error()\n  }\n  return text\n}"
    lay_out(project, {"a.js": f"{source}\n"})
    await run_job("explain", "how does cut() work", *["It throws."] * 3)
    assert source in model.requests[-1]["messages"][-1]["content"]


async def test_an_option_is_explained_from_the_code_that_uses_it_and_the_manuals_paragraph(run_job, project):
    files = {
        "index.d.ts": "interface Options {\n  trimSlash?: boolean;\n}\n",
        "index.js": "function route(path, opts) {\n  if (opts.trimSlash) path = path.slice(0, -1)\n  return path\n}\n",
        "README.md": "# Use\n\n```js\ntrimSlash: true\n```\n\nWith `trimSlash`, the last sign\nof a path is dropped.\n",
    }
    lay_out(project, files)
    outcome = await run_job("explain", "how does trimSlash work", *["`route` slices the path."] * 3)
    assert places(outcome)[:2] == ["index.js:1", "README.md:7"]
    assert outcome.findings[2].lines == ("With `trimSlash`, the last sign of a path is dropped.",)


async def test_a_function_is_found_by_the_constant_that_it_uses(run_job, project):
    source = 'BANNED = ("gopher:", "telnet:")\n\n\ndef clean(url):\n    return "" if url.startswith(BANNED) else url\n'
    lay_out(project, {"a.py": source})
    outcome = await run_job("explain", "what about gopher", picks("clean"), *["`clean` drops it."] * 3)
    assert places(outcome)[0] == "a.py:4"


async def test_the_models_guesses_find_what_the_question_has_in_other_words(run_job, project, model):
    lay_out(project, {"a.py": "name_prefix = 'x'\nname_limit = 40\n\n\ndef long_form():\n    pass\n"})
    assert places(await run_job("find", "how long can a name be"))[0] != "a.py:2"
    model.standing["find.guess"] = "limit, max_length"
    assert places(await run_job("find", "how long can a name be"))[0] == "a.py:2"


@pytest.mark.parametrize(("opinion", "verdict"), [('"yes"', "done"), ('"no"', "unsure")])
async def test_a_line_without_the_questions_words_needs_the_models_yes(opinion, verdict, run_job, shop, model):
    model.standing["find.answers"] = opinion
    outcome = await run_job("find", "highest tax rate", *["highest"] * 5)
    assert outcome.verdict == verdict and places(outcome)[0] == "shop/prices.py:1"


async def test_a_technology_that_is_never_named_is_absent_whatever_else_matches(run_job, shop, model):
    model.standing["find.is_a_name"] = '"name"'
    outcome = await run_job("explain", "how does the pdf cart update items")
    assert isinstance(outcome, Done) and "no such thing" in outcome.summary and "`pdf`" in outcome.summary


async def test_an_explanation_reads_the_models_pick_beside_the_best_by_score(run_job, project, model):
    source = "def first(node):\n    node.parent = None\n\n\ndef second(node):\n    node.parent = 1\n"
    lay_out(project, {"a.py": source})
    outcome = await run_job("explain", "how is the parent set", picks("second"), *["`second` makes it 1."] * 3)
    assert places(outcome) == ["a.py:5", "a.py:2"]
    assert "node.parent = None" in model.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("words", "source", "line"),
    [
        ("whats the default pool size", "def pool(size):\n    return size\n\n\nDEFAULT_POOLSIZE = 10\n", 5),
        ("default date format", 'def date(format):\n    return fmt\n\n\nDEFAULT_DATEFMT = "%x"\n', 5),
        ("default separator", 'def join(sep="."):\n    """:param sep: The separator."""\n', 1),
        ("max redirects?", "LIMIT_MAX = 30\n\n\ndef start(self):\n    self.max_redirects = LIMIT_MAX\n", 1),
        ("the threshold", "def f(threshold):\n    print(threshold)\n\n\nthreshold = (\n    1024\n)\n", 5),
        ("how long is the wait", "def f(a):\n    wait(a)\n\n\n# The wait, in seconds.\nT = 30\n", 6),
    ],
)
async def test_find_puts_first_the_line_that_gives_the_value(run_job, project, words, source, line):
    lay_out(project, {"a.py": source})
    outcome = await run_job("find", words)
    assert isinstance(outcome, Done) and places(outcome)[0] == f"a.py:{line}"


async def test_a_word_that_the_project_never_says_is_not_passed_over(run_job, shop):
    outcome = await run_job("find", "where are the kafka items", *["kafka"] * 5, *["queue, broker"] * 3)
    assert "no such thing" in outcome.summary
    outcome = await run_job("find", "where is the kafka cart", *["cart"] * 5)
    assert "never says kafka" in outcome.doubt
    assert isinstance(await run_job("find", "whats the usual tax rate", *["tax"] * 5), Done)


async def test_a_stray_word_that_the_project_lacks_is_no_proof_that_the_thing_is_missing(run_job, shop):
    outcome = await run_job("find", "how do you sum stuff", *["sum"] * 5)
    assert isinstance(outcome, Unsure) and places(outcome) == ["shop/cart.py:6"]
    assert isinstance(await run_job("find", "where does it take items"), Done)


async def test_a_name_is_found_with_the_other_places_that_write_it(run_job, shop):
    outcome = await run_job("find", "where is with_tax")
    assert places(outcome) == ["shop/prices.py:4", "shop/cart.py:1", "shop/cart.py:6"]


async def test_find_says_how_many_matching_lines_it_left_out(run_job, project):
    lay_out(project, {"a.py": "".join(f"# TODO: part {number}\n\n" for number in range(8))})
    outcome = await run_job("find", "any TODOs?")
    assert len(places(outcome)) == 5 and "also on 3 more lines, in a.py" in run_job.reply.text


async def test_a_search_that_was_planned_as_a_review_is_still_done(run_job, shop, project):
    commit(project, "Start")
    outcome = await run_job("review", "any tax rate in here?", picks("a search of the code"))
    assert places(outcome)[0] == "shop/prices.py:1"


async def test_classes_that_are_compared_are_both_read(run_job, project, model):
    source = "class Bag:\n    size = 1\n\n\nclass Box:\n    size = 2\n\n\ndef pack(bag, box):\n    return Bag, Box\n"
    lay_out(project, {"a.py": source})
    outcome = await run_job("explain", "whats the difference between Bag and Box", *["`Box` is larger."] * 3)
    assert {"a.py:1", "a.py:5"} == set(places(outcome))


async def test_each_topic_of_a_question_on_the_project_is_answered_or_said_to_be_missing(run_job, shop, project):
    lay_out(project, {"COPYING": "MIT License\n"})
    outcome = await run_job("overview", "licence, tests and author?", "licence, testing, authors")
    assert re.search("MIT License(?s:.*)run with `pytest -q`", run_job.reply.text)
    assert isinstance(outcome, Unsure) and "nothing on the authors" in outcome.doubt


async def test_the_last_example_is_like_the_question_and_has_a_reply_on_offer(run_job, shop, project, model):
    commit(project, "Start")
    await run_job("history", "what branch are we on", picks("branches"))
    assert model.requests[-1]["messages"][-2]["content"] == '"branches"'
    await run_job("history", "what branch is cart.py on", picks("a file's history"))
    assert model.requests[-1]["messages"][-2]["content"] != '"branches"'


@pytest.mark.parametrize(
    "changelog",
    [
        "# Changes\n\n## [1.10.0] - 2024-01-02\n\n- Python 3.12 works.\n\n### [1.9.1]\n\n- Old.\n",
        "\ufeffVersion 1.10.0\r\n------\r\n\r\n- Python 3.12 works.\r\n\r\nVersion 1.9.1\r\n------\r\n\r\n- Old.\r\n",
        "- 1.9.1: Old.\n- 1.10.0: New things.\n  Python 3.12 works.\n",
    ],
)
async def test_the_notes_of_a_release_are_the_changelogs(run_job, shop, project, changelog):
    lay_out(project, {"CHANGELOG.md": changelog})
    commit(project, "Start")
    notes = picks("a release's notes")
    await run_job("history", "whats new in the latest release", notes)
    assert "3.12 works" in run_job.reply.text and "Old" not in run_job.reply.text
    await run_job("history", "what came in 1.9", notes)
    assert "Old" in run_job.reply.text and "3.12" not in run_job.reply.text
    assert "no heading for 2.0" in (await run_job("history", "what came in 2.0", notes)).summary


async def test_an_overview_is_from_the_readme_the_manifest_and_the_map(run_job, shop, model):
    outcome = await run_job("overview", "what is this", "purpose", "It prices carts.")
    shown = model.requests[-1]["messages"][-1]["content"]
    assert "README.md: Shop works out" in shown and "Prices for carts" in shown and "with_tax" in shown
    assert isinstance(outcome, Done) and places(outcome)[:2] == ["pyproject.toml:2", "README.md:5"]


@pytest.mark.parametrize(
    ("topic", "files", "expected"),
    [
        ("dependencies", {}, "needs no other package"),
        ("dependencies", {"requirements.txt": "trio\r\n"}, "requirements.txt:1`: `trio`"),
        ("dependencies", {"pyproject.toml": '[project]\ndynamic = ["dependencies"]\n'}, "Not done"),
        ("dependencies", {"package.json": '\ufeff{\n"dependencies": {"qs": "6"}}'}, "qs 6(?s:.*)package.json:2"),
        ("dependencies", {"go.mod": "go 1.22\nrequire (\n\ta.b/c v1.0\n\td/e v2 // indirect\n)\n"}, "a.b/c v1.0\n"),
        ("dependencies", {"Cargo.toml": '[dependencies]\nserde = { version = "1" }\n'}, "serde 1"),
        ("dependencies", {"setup.py": 'setup(name=NAME, install_requires=["six"])\n'}, "six"),
        ("language version", {"setup.cfg": "[options]\npython_requires = >=3.9\n"}, ">=3.9"),
        ("version", {"shop/__init__.py": '__version__ = "4.5"\n'}, '"4.5"'),
        ("version", {"pom.xml": '<project xmlns="a"><version>2.1</version></project>'}, "Version: 2.1"),
        ("version", {"package.json": "{"}, "Not done: package.json cannot be read"),
        ("licence", {"COPYING": "MIT License\n"}, "MIT License"),
        ("licence", {"pyproject.toml": '[project]\nlicense.file = "COPYING"\n', "COPYING": "ISC\n"}, "ISC"),
        ("licence", {"setup.py": 'setup(classifiers=["License :: OSI Approved :: BSD License"])\n'}, "BSD License"),
        ("installing", {"README.md": "# Shop\n\n## Install\n\n    pip install shop\n"}, "pip install shop"),
        ("testing", {}, "run with `pytest -q`"),
        ("layout", {}, "Its main files"),
    ],
)
async def test_a_fact_about_the_project_is_its_own_files_text(run_job, shop, project, topic, files, expected):
    lay_out(project, files)
    await run_job("overview", "tell me", topic)
    assert re.search(expected, run_job.reply.text)


QUERY = " author, COUNT(*) AS commits FROM changes WHERE path = 'shop/fees.py' GROUP BY author"


@pytest.mark.parametrize(
    ("words", "replies", "expected"),
    [
        ("who wrote with_fee", [], "was added in .* by Bo on 2024-03-04"),
        ("what did the last commit do", [picks("the last commit")], r"\(Add a fee\), by Bo(?s:.*)shop/fees.py"),
        ("who added cart.py", [picks("a file's history")], "added in .* by Ann on 2024-01-02"),
        ("who made fees.py", [picks("who added a file")], r"^shop/fees.py was added in .* by Bo"),
        ("when did the fee come", [picks("when something came or went"), "fee"], "by Bo"),
        ("when was kafka added", [picks("when something came or went"), "kafka"], "No commit has `kafka`"),
        ("my edits?", [picks("uncommitted changes")], "Nothing has changed"),
        ("who works on this", [picks("contributors")], "2 authors"),
        ("how old is it", [picks("the first commit")], r"first of 2 commits is .* \(Start\), by Ann on 2024-01-02"),
        ("latest tag?", [picks("tags")], "There are no tags"),
        ("where am I", [picks("branches")], "You are on `ma"),
        ("who changed shop/fees.py most", [picks("a count or a ranking"), *[QUERY] * 6], r"Bo\W+1"),
        ("what is new", [picks("recent commits"), "5 commits"], "The last 2 commits"),
    ],
)
async def test_history_runs_the_right_git(run_job, shop, project, words, replies, expected):
    commit(project, "Start")
    lay_out(project, {"shop/fees.py": "def with_fee(x):\n    return x + 1\n"})
    commit(project, "Add a fee", "Bo", "2024-03-04")
    assert isinstance(await run_job("history", words, *replies), Done)
    assert re.search(expected, run_job.reply.text)


@pytest.mark.parametrize(
    ("words", "replies", "expected"),
    [
        (
            "Fee used to have to_text, which version lost it",
            [],
            r"`to_text` was removed in .*, first in v2.0(?s:.*)\+.*as_row",
        ),
        (
            "what became of the old folder",
            [picks("when something came or went"), "old"],
            r"removed in .*Tidy(?s:.*)to new/tax.py",
        ),
        ("when did old/tax.py go", [], r"old/tax.py was removed in .*Tidy"),
        ("which release has as_row", [], r"was added in .*Tidy.*, first in v2.0"),
        ("whats new since v1.0", [], "New command-line options: `-q --quiet`.(?s:.*)New functions: `as_row`."),
        ("since when is there a --quiet", [], "`--quiet` came into the code in .*first in v2.0"),
    ],
)
async def test_history_knows_what_has_gone_and_in_which_release(run_job, project, words, replies, expected):
    fee = "class Fee:\n    def to_text(self):\n        pass\n\n\nparser.add_argument('--all')\n"
    lay_out(project, {"fee.py": fee, "old/tax.py": "RATE = 2\n"})
    commit(project, "Start")
    subprocess.run(["git", "tag", "v1.0"], cwd=project, check=True)
    (project / "old").rename(project / "new")
    lay_out(project, {"fee.py": fee.replace("to_text", "as_row") + "parser.add_argument('-q', '--quiet')\n"})
    commit(project, "Tidy")
    subprocess.run(["git", "tag", "v2.0"], cwd=project, check=True)
    run_job.model_server.standing["history.reach"] = '"after it"'
    assert isinstance(await run_job("history", words, *replies), Done)
    assert re.search(expected, run_job.reply.text)


@pytest.mark.parametrize(("allow_edits", "ran"), [(True, "`first_of(list())` returns `'nobody'`."), (False, "")])
async def test_a_small_models_answer_on_one_case_is_unsure_and_is_tried_if_that_needs_no_approval(
    model, project, python_on_the_path, allow_edits, ran
):
    lay_out(project, {"names.py": "def first_of(names):\n    return names[0] if names else 'nobody'\n"})
    model.be_small()
    model.standing["explain.sort"] = '"a result"'
    model.standing["change.python_probe"] = "\n    assert first_of(list()) == None"
    model.script(*["It gives `names`."] * 3)
    async with conversation(project, allow_edits=allow_edits) as thread:
        [outcome] = (await thread.respond("what does first_of give for no names", job="explain")).outcomes
    assert isinstance(outcome, Unsure) and outcome.summary == ran and "often wrong about a result" in outcome.doubt


async def test_a_list_that_the_best_line_uses_is_shown_too(run_job, project):
    check = "def check_colour(colour):\n    assert colour in COLOURS.values(), 'not an allowed colour'\n"
    lay_out(project, {"paint.py": f"from names import COLOURS\n\n\n{check}", "names.py": "COLOURS = dict(\n  r=red)\n"})
    assert "names.py:1" in places(await run_job("find", "where is the allowed colour checked"))


async def test_a_features_name_is_only_a_verb_beside_a_code_that_the_project_has(run_job, project):
    lay_out(project, {"codes.py": 'OUR_CODES = {"E501": "W1"}\n'})
    outcome = await run_job("find", "where is E501 translated", *["E501"] * 5)
    assert places(outcome)[0] == "codes.py:1"


@pytest.mark.parametrize("words", ["what changed between 1.0 and 1.1", "v1.1 against v1.0?"])
async def test_the_changes_between_two_releases(run_job, shop, project, words):
    for number, name in enumerate(["a", "b", "c"]):
        lay_out(project, {f"{name}.txt": "text\n"})
        commit(project, f"Add {name}")
        subprocess.run(["git", "tag", f"v1.{number}"], cwd=project, check=True)
    outcome = await run_job("history", words)
    assert outcome.summary == "From v1.0 to v1.1, 1 commit changed 1 file:" and places(outcome) == ["b.txt"]


@pytest.mark.parametrize(("reach", "shown", "left_out"), [("after it", "b.py", "a.py"), ("that one", "a.py", "b.py")])
async def test_a_release_is_told_from_what_came_after_it(run_job, model, project, reach, shown, left_out):
    lay_out(project, {"a.py": "size = 1\n"})
    commit(project, "Start")
    subprocess.run(["git", "tag", "v1.0"], cwd=project, check=True)
    lay_out(project, {"b.py": "size = 2\n"})
    commit(project, "Grow")
    model.standing["history.reach"] = picks(reach)
    await run_job("history", "the changes, going by v1.0")
    assert shown in run_job.reply.text and left_out not in run_job.reply.text


async def test_between_two_releases_the_changelogs_new_items_are_quoted_the_aptest_first(run_job, project):
    lay_out(project, {"NEWS": "1.0\n\n- The start.\n"})
    commit(project, "Start")
    subprocess.run(["git", "tag", "v1.0"], cwd=project, check=True)
    lay_out(project, {"NEWS": "2.0\n\n- Quicker.\n- Dropped Python 3.7.\n\n1.0\n\n- The start.\n"})
    commit(project, "Grow")
    subprocess.run(["git", "tag", "v2.0"], cwd=project, check=True)
    outcome = await run_job("history", "which python did we lose from v1.0 to v2.0")
    quoted = [line for each in outcome.findings if isinstance(each, Place) for line in each.lines]
    assert quoted == ["- Dropped Python 3.7.", "- Quicker."]


async def test_a_file_between_two_releases_is_shown_with_its_diff(run_job, project):
    for number, text in enumerate(["old", "new"]):
        lay_out(project, {"a.txt": f"{text}\n", "b.txt": f"other {number}\n", "c.txt": "same\n"})
        commit(project, "Release")
        subprocess.run(["git", "tag", f"v1.{number}"], cwd=project, check=True)
    assert places(await run_job("history", "what changed in a.txt from v1.0 to v1.1")) == ["a.txt"]
    assert "+new" in run_job.reply.text and "other" not in run_job.reply.text
    assert "c.txt did not change" in (await run_job("history", "c.txt between v1.0 and v1.1?")).summary


async def test_of_a_commits_many_files_those_that_are_asked_about_come_first(run_job, project):
    lay_out(project, {f"lib/{number}.js": "x\n" for number in range(12)} | {"test/new.js": "x\n"})
    commit(project, "Start")
    outcome = await run_job("history", "did the last commit add tests", picks("the last commit"))
    assert places(outcome)[0] == "test/new.js"


async def test_a_review_gives_the_failing_tests_and_the_changed_line(run_job, shop, project):
    commit(project, "Start")
    assert "nothing to review" in (await run_job("review", "review my change", UNCOMMITTED)).summary
    lay_out(project, {"shop/prices.py": SHOP["shop/prices.py"].replace("100 + TAX", "100 - TAX")})
    outcome = await run_job("review", "review my change", UNCOMMITTED)
    assert isinstance(outcome, Done) and "fails: 1 of 1 test" in outcome.summary
    assert places(outcome) == ["shop/prices.py:5"] and not run_job.reply.changes
    assert "+ became -" in run_job.reply.text
    assert "uncommitted" in (await run_job("review", "review the change", picks("the last commit"))).summary


@pytest.mark.parametrize(
    ("lines", "note"),
    [
        (["-if size > 9:", "-    raise TooBig(size)"], "it no longer checks `size > 9` or raises TooBig"),
        (["-  if (!user) return null"], "it no longer checks `(!user)`"),
        (["-return safe.parse(text)", "+return JSON.parse(text)"], "it no longer calls safe.parse"),
        (["-if code in (204, 304):", "+if code == 204:"], "it no longer has 304"),
        (["-# Calls old(), if 3", "+# Calls nothing"], ""),
        (["-check(a)", "+b = a", "+check(b)"], ""),
    ],
)
def test_a_review_points_out_what_a_change_has_lost(lines, note):
    written = "\n".join(line[1:] for line in lines if line[0] == "+")
    assert easily_missed(DiffHunk(1, "", tuple(lines), range(len(lines))), written) == note


@pytest.mark.parametrize("scope", ["the last commit", "the branch"])
async def test_a_review_can_be_of_what_is_committed(run_job, shop, project, scope):
    commit(project, "Start")
    subprocess.run(["git", "checkout", "-qb", "discount"], cwd=project, check=True)
    lay_out(project, {"shop/prices.py": SHOP["shop/prices.py"].replace("100 + TAX", "100 - TAX")})
    commit(project, "Subtract")
    outcome = await run_job("review", "review that", picks(scope))
    assert "fails: 1 of 1 test" in outcome.summary and places(outcome) == ["shop/prices.py:5"]


async def test_why_a_test_fails_shows_the_change_that_is_not_committed(run_job, model, shop, project):
    commit(project, "Start")
    lay_out(project, {"shop/prices.py": SHOP["shop/prices.py"].replace("100 + TAX", "100 - TAX")})
    model.be_small()
    outcome = await run_job("why_failing", "why does test_total fail?")
    assert not model.requests
    assert places(outcome)[:2] == ["shop/prices.py:5", "test_cart.py:5"]
    assert "+    return net * (100 - TAX_RATE)" in run_job.reply.text


async def test_the_tests_do_not_judge_a_diff_that_is_not_in_the_files(run_job, shop, project):
    commit(project, "Start")
    diff = "--- a/shop/prices.py\n+++ b/shop/prices.py\n@@ -1 +1 @@\n-TAX_RATE = 20\n+TAX_RATE = 2\n"
    outcome = await run_job("review", "review this", "It lowers the rate.", input=diff)
    assert "no test ran" in outcome.doubt


async def test_a_review_finds_what_no_test_reaches(run_job, shop, project):
    commit(project, "Start")
    lay_out(project, {"shop/new.py": "def f():\n    breakpoint()\n    return missing\n"})
    outcome = await run_job("review", "review my change", UNCOMMITTED)
    assert [one.label for one in outcome.findings[:2]] == ["a breakpoint", "missing is not defined"]


async def test_a_change_that_passes_gets_the_models_reading_marked_as_unchecked(run_job, shop, project):
    commit(project, "Start")
    lay_out(project, {"shop/prices.py": SHOP["shop/prices.py"].replace("pass", "return 1")})
    outcome = await run_job("review", "review my change", UNCOMMITTED, "forgotten now returns 1.")
    assert "passes (1 test)" in outcome.summary and "not checked: forgotten now returns 1." in run_job.reply.text


async def test_find_adds_a_definition_that_the_rest_of_the_question_names(run_job, shop, project):
    lay_out(project, {"shop/post.py": "def shipping_zones():\n    return []\n"})
    outcome = await run_job("find", "what is TAX_RATE and where are the shipping zones", *["TAX_RATE"] * 5)
    assert {"shop/prices.py:1", "shop/post.py:1"} <= set(places(outcome))


async def test_a_question_that_writes_prose_carries_the_persons_instructions(shop, project, model):
    model.script("purpose", "Les prix.")
    async with wisp.open(directory=project) as session:
        thread = await session.thread(instructions="Answer in French.")
        await thread.respond("what is this?", job="overview")
    assert model.requests[-1]["messages"][0]["content"].endswith("Answer in French.")


async def test_it_carries_the_preferences_that_the_person_stated_and_no_others(shop, project, model):
    model.script("purpose", "Prices.")
    async with conversation(project) as thread:
        await thread.facts.state("preference", "tone", "formal")
        await thread.facts.state("preference", "length", "endless", source="model")
        await thread.respond("what is this?", job="overview")
    system = model.requests[-1]["messages"][0]["content"]
    assert system.endswith("preference tone: formal") and "endless" not in system


@pytest.mark.parametrize(
    ("line", "is_flagged"),
    [
        ("print('as', user, password)", True),
        ('logger.info(f"with {self.api_key}")', True),
        ("print('wrong password')", False),
        ('logger.info("password of %s changed", user)', False),
    ],
)
async def test_a_review_finds_a_secret_that_is_printed(run_job, shop, project, line, is_flagged):
    commit(project, "Start")
    lay_out(project, {"shop/new.py": f"def f(self, logger, user, password):\n    {line}\n"})
    await run_job("review", "review my change", UNCOMMITTED, "It prints.")
    assert ("prints or logs a secret" in run_job.reply.text) == is_flagged


async def test_a_question_like_those_on_the_purpose_gets_the_purpose(run_job, shop):
    await run_job("overview", "what is this project for", "usage", "It prices carts.")
    assert run_job.reply.text.startswith("It prices carts.")


async def test_settings_for_pytest_say_how_a_project_is_tested(run_job, project):
    lay_out(project, {"setup.cfg": "[tool:pytest]\npython_files = tests.py\n", "shop/tests.py": ""})
    assert "pytest -q" in (await run_job("overview", "how are the tests run", "testing")).summary


async def test_a_setting_is_shown_with_its_comment_and_no_bundle_or_encoded_line_is(run_job, project):
    bundle = "(() => { // webpackBootstrap\nvar pager = true\n})()\n"
    lay_out(project, {"toolrc": "size = 1\n\n# Off shows it all at once.\npager = on\n", "app.dev.js": bundle})
    lay_out(project, {".idea/workspace.xml": '<pager set="1"/>\n', "logo.svg": '<g pager="1"/>\n'})
    lay_out(project, {"icons.json": f'{{"pager": "{"A" * 300}"}}\n'})
    outcome = await run_job("find", "where is the pager set")
    assert places(outcome) == ["toolrc:3"] and outcome.findings[0].lines == (
        "# Off shows it all at once.",
        "pager = on",
    )


async def test_a_function_that_is_asked_for_by_a_plain_word_is_shown_whole(run_job, project):
    lay_out(project, {"site.py": "def build():\n    return 1\n\n\nbuild_delay = 2\n"})
    outcome = await run_job("find", "show me the build function")
    assert outcome.findings[0].lines == ("def build():", "    return 1")


@pytest.mark.parametrize(
    "files",
    [
        {"package.json": '{"main": "lib.js", "scripts": {"test": "x"}, "bin": {"tool": "cli.js"}}'},
        {"pyproject.toml": '[project]\nname = "a"\n[project.scripts]\ntool = "cli:run"\n'},
        {"cli.go": "package main\n\nfunc main() {}\n"},
    ],
)
async def test_the_entry_point_is_the_manifests_or_else_main(run_job, project, files):
    lay_out(project, files)
    assert isinstance(await run_job("overview", "where does it start", "entry point"), Done)
    assert "cli" in run_job.reply.text


async def test_a_setting_is_found_by_the_section_that_it_is_in(run_job, project):
    lay_out(project, {"app.cfg": "[mail]\nenabled = true\n\n[moderation]\nenabled = false\n"})
    assert places(await run_job("find", "is moderation enabled"))[0] == "app.cfg:5"


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
async def test_a_review_does_not_blame_the_change_for_what_the_sandbox_refused(run_job, shop, project):
    lay_out(project, {"tests/test_hook.py": "def test_write():\n    open('.git/hooks/made', 'w')\n"})
    commit(project, "Start")
    lay_out(project, {"shop/prices.py": SHOP["shop/prices.py"] + "\n# A remark.\n"})
    outcome = await run_job("review", "review my change", UNCOMMITTED)
    assert isinstance(outcome, Unsure) and "sandbox" in outcome.doubt


async def test_a_review_of_altered_logic_is_unsure_though_the_tests_pass(run_job, shop, project):
    lay_out(project, {"shop/heads.py": "def name_of(line):\n    return line.split(':', 1)\n"})
    commit(project, "Start")
    lay_out(project, {"shop/heads.py": "def name_of(line):\n    return line.split(':')\n"})
    outcome = await run_job("review", "review my change", UNCOMMITTED, "It splits.")
    assert isinstance(outcome, Unsure) and "alter logic" in outcome.doubt and "no longer has 1" in run_job.reply.text


async def test_a_name_means_the_products_function_and_not_an_examples(run_job, project):
    longer = "def panic():\n    first()\n    second()\n"
    lay_out(project, {"extras/stick.py": longer, "ports.py": "def panic():\n    mute()\n"})
    assert places(await run_job("explain", "what does panic() do", *["It mutes."] * 3)) == ["ports.py:1"]


async def test_a_question_that_names_an_imported_library_is_not_one_on_dead_code(run_job, project):
    lay_out(project, {"a.py": "import warnings\n\n\ndef unused():\n    pass\n"})
    outcome = await run_job("callers", "which files here import warnings", "list of all dead code")
    assert places(outcome) == ["a.py:1"]


def test_a_variable_that_goes_is_not_renamed_to_what_takes_its_place():
    file = SourceFile.of("a.js", "function read (text) {\n  return JSON.parse(text)\n}\n")
    lines = (" function read (text) {", "-  const safe = require('safe')", "-  return safe.parse(text)")
    lines += ("+  return JSON.parse(text)", " }")
    hunks = [DiffHunk(1, "", (lines[0], lines[1]), range(2)), DiffHunk(2, "", lines[2:], range(3))]
    assert not renames_in(FileDiff("a.js", "modified", hunks=hunks, at=1), file)
