"""The change job, on a scripted model, with real tests and probes in a real sandbox."""

import json
import os
import shutil

import pytest

from tests.support.approvers import Person
from tests.support.jobs import picks
from tests.support.threads import conversation, lay_out
from wisp.approval.request import Denied
from wisp.journal.outcomes import Diff, Done, NotDone, Unsure

LISTS = '''\
"""Lists in words."""

__all__ = ["in_words"]

LONGEST_LIST = 30


# For people to read.
def in_words(items):
    """Join them."""
    # The last is special.
    return ', '.join(items[:-1]) + ' and ' + items[-1]
'''
TEST_LISTS = "import lists\n\n\ndef test_two():\n    assert lists.in_words(['a', 'b']) == 'a and b'\n"
README = "# Lists\n\nThe longest list has\n30 items.\n\nA month has 30 days.\n"
GUARDED = (
    'def in_words(items):\n    if not items:\n        return ""\n    return ", ".join(items[:-1]) + " and " + items[-1]'
)
GUARDED_LISTS = LISTS.replace("    # The last", '    if not items:\n        return ""\n    # The last')
PROBE = ' ""'  # The request has the call.
EMPTY = "in_words([]) crashes, it should give an empty string"


def first_option(body):
    return json.dumps(body["response_format"]["json_schema"]["schema"]["enum"][0])


@pytest.fixture(autouse=True)
def files(project, python_on_the_path):
    lay_out(project, {"lists.py": LISTS, "test_lists.py": TEST_LISTS, "README.md": README})


async def test_the_draft_that_passes_the_probe_is_kept_with_the_files_comments(each_sandbox, run_job, project):
    popular_but_wrong = GUARDED.replace('return ""', "return None")
    chatty = f"import os\n\n{GUARDED}  # Fixed it\n\nprint(in_words([]))"
    outcome = await run_job("change", EMPTY, "edit", *[popular_but_wrong] * 3, chatty, *[PROBE] * 4)
    assert isinstance(outcome, Done) and outcome.checked == "1 probe failed before it and passed after; 1 test passed"
    assert (project / "lists.py").read_text() == GUARDED_LISTS
    assert sorted(os.listdir(project)) == ["README.md", "lists.py", "test_lists.py"]


async def test_a_wrong_assertion_does_not_sink_the_right_one_and_a_return_type_stays(run_job, project):
    (project / "lists.py").write_text(LISTS.replace("(items):", "(items) -> str:"))
    probe = "\n    none = []\n    assert in_words(['a', 'b']) == 'a, b'\n    assert in_words(none) == ''"
    outcome = await run_job("change", "in_words should take an empty list", "edit", *[GUARDED] * 4, *[probe] * 4)
    assert isinstance(outcome, Done)
    assert (project / "lists.py").read_text() == GUARDED_LISTS.replace("(items):", "(items) -> str:")


async def test_a_probe_can_use_the_projects_fixtures(run_job, model, project):
    (project / "conftest.py").write_text("import pytest\n\n\n@pytest.fixture\ndef basket():\n    return []\n")
    (project / "test_lists.py").write_text(TEST_LISTS.replace("two()", "two(basket)"))
    probe = "\n    assert lists.in_words(basket) == ''"
    outcome = await run_job("change", "in_words should take an empty list", "edit", *[GUARDED] * 4, *[probe] * 4)
    assert isinstance(outcome, Done) and "test_two(basket)" in str(model.requests[-1])


async def test_a_change_that_breaks_a_test_is_only_suggested(run_job, project):
    breaking = GUARDED.replace(" and ", " or ")
    outcome = await run_job("change", EMPTY, "edit", *[breaking] * 4, *[PROBE] * 4, *[breaking] * 4)
    assert isinstance(outcome, NotDone) and "test_lists.py::test_two" in outcome.summary
    assert isinstance(outcome.findings[0], Diff) and not outcome.findings[0].applied
    assert (project / "lists.py").read_text() == LISTS


async def test_if_every_draft_breaks_a_test_the_model_is_told_and_writes_more(run_job, model, project):
    breaking = GUARDED.replace(" and ", " or ")
    outcome = await run_job("change", EMPTY, "edit", *[breaking] * 4, *[PROBE] * 4, *[GUARDED] * 4)
    assert isinstance(outcome, Done) and (project / "lists.py").read_text() == GUARDED_LISTS
    assert "test_lists.py::test_two" in str(model.requests[-1])


async def test_a_test_that_failed_before_is_no_reason_to_refuse(run_job, project):
    (project / "test_lists.py").write_text(f"{TEST_LISTS}\n\ndef test_old():\n    assert False\n")
    outcome = await run_job("change", EMPTY, "edit", *[GUARDED] * 4, *[PROBE] * 4)
    assert isinstance(outcome, Done) and "no others" in outcome.checked


async def test_a_bug_that_a_failing_test_shows_is_repaired_against_that_test(run_job, project):
    test = "def test_empty_string():\n    assert lists.in_words([]) == ''\n"
    (project / "test_lists.py").write_text(f"{TEST_LISTS}\n\n{test}")
    outcome = await run_job("change", EMPTY, "edit", *["\n" + GUARDED.partition("\n")[2]] * 2)
    assert isinstance(outcome, Done) and outcome.task.job == "fix" and "fails without the change" in outcome.checked
    assert (project / "lists.py").read_text() == GUARDED_LISTS


async def test_a_bug_that_the_usual_check_does_not_run_comes_back_as_a_change(run_job, project):
    test = "def test_empty_string():\n    assert lists.in_words([]) == ''\n"
    lay_out(project, {"test_lists.py": f"{TEST_LISTS}\n\n{test}", "Makefile": "test:\n\ttrue\n"})
    outcome = await run_job("change", EMPTY, "edit", "edit", *[GUARDED] * 4, *[PROBE] * 4)
    assert isinstance(outcome, Done) and (project / "lists.py").read_text() == GUARDED_LISTS


async def test_a_probe_need_not_know_where_to_import_the_function_from(run_job):
    probe = "\n    from words import in_words\n    import os\n    assert in_words([]) == os.sep[:0]"
    outcome = await run_job("change", "in_words should take an empty list", "edit", *[GUARDED] * 4, *[probe] * 4)
    assert isinstance(outcome, Done)


async def test_a_new_property_is_no_setting_and_is_kept_though_its_probes_cannot_be_set_up(run_job, model, project):
    lay_out(
        project, {"bag.py": "class Bag:\n    full = False\n\n    def put(self, count):\n        raise ValueError\n"}
    )
    model.standing |= {"change.new_name": '"a new function"', "change.member": '"property"'}
    probe = "\n    bag = Bag()\n    bag.put(1)\n    assert bag.is_full == True"
    written = [*["):\n    return self.full"] * 4, *[probe] * 4, *["):\n    return self.full"] * 4]
    outcome = await run_job("change", "Bag needs an is_full property", "value", *written)
    assert isinstance(outcome, Unsure) and "@property\n    def is_full(self):" in (project / "bag.py").read_text()


async def test_an_error_that_the_project_lacks_is_no_function_to_write(run_job, model):
    model.standing["change.new_name"] = '"a new function"'
    await run_job("change", "throw a RangeError if in_words gets no items", "guard", *["-"] * 30)
    assert "writing a guard for in_words in lists.py" in run_job.steps


async def test_of_drafts_that_do_the_same_the_commonest_is_kept_and_not_the_shortest(run_job, project):
    longer = GUARDED.replace("not items", "items is None or len(items) == 0")
    await run_job("change", EMPTY, "edit", GUARDED, *[longer] * 3, *[PROBE] * 4)
    assert "len(items) == 0" in (project / "lists.py").read_text()


async def test_a_bug_in_words_that_no_code_has_is_found_by_its_test(run_job, project):
    test = "def test_no_guests():\n    assert lists.in_words([]) == ''  # A party of nobody.\n"
    lay_out(project, {"test_lists.py": f"{TEST_LISTS}\n\n{test}"})
    outcome = await run_job(
        "change",
        "a party with no guests blows up",
        "edit",
        picks("none of these"),
        *["\n" + GUARDED.partition("\n")[2]] * 2,
    )
    assert isinstance(outcome, Done) and (project / "lists.py").read_text() == GUARDED_LISTS


async def test_the_models_own_words_in_settings_that_were_not_named_are_only_suggested(run_job, project):
    lay_out(project, {"app.toml": "[party]\nguests = []\n"})
    outcome = await run_job("change", "a party with no guests blows up", "edit", *["[party]\nguests = ['Someone']"] * 4)
    assert isinstance(outcome, NotDone) and not outcome.findings[0].applied
    assert (project / "app.toml").read_text() == "[party]\nguests = []\n"


async def test_a_tested_bug_with_a_later_part_stays_a_change(run_job, project):
    test = "def test_empty_string():\n    assert lists.in_words([]) == ''\n"
    (project / "test_lists.py").write_text(f"{TEST_LISTS}\n\n{test}")
    outcome = await run_job("change", f"{EMPTY}, docs too", "edit and docs", *[GUARDED] * 4, *[PROBE] * 4, *["-"] * 9)
    assert outcome.task.job == "change" and (project / "lists.py").read_text() == GUARDED_LISTS


async def test_behaviour_is_not_changed_in_a_file_of_types(run_job, project):
    lay_out(project, {"lists.pyi": "def in_words(items: list[str]) -> str: ...\n"})
    assert isinstance(await run_job("change", EMPTY, "edit", *[GUARDED] * 4, *[PROBE] * 4), Done)
    assert [change.path for change in run_job.reply.changes] == ["lists.py"]


async def test_a_change_with_no_effect_in_a_place_that_was_guessed_is_only_suggested(run_job, project):
    idle = "\n    assert in_words(['a', 'b']) == 'a and b'"
    outcome = await run_job("change", "join no items to nothing", "edit", first_option, *[GUARDED] * 4, *[idle] * 4)
    assert isinstance(outcome, NotDone) and "does not name this place" in outcome.summary
    assert (project / "lists.py").read_text() == LISTS


async def test_the_documents_stay_if_the_request_turns_out_not_to_ask_for_them(run_job, model, project):
    model.standing["change.docs_too"] = '"no"'
    outcome = await run_job("change", EMPTY, "edit and docs", *[GUARDED] * 4, *[PROBE] * 4)
    assert isinstance(outcome, Done) and (project / "README.md").read_text() == README


async def test_the_requests_number_in_the_wrong_branch_is_not_what_it_spells_out(run_job, project):
    lay_out(project, {"sizes.py": "IS_BIG = False\nBUFFER_SIZE = 9 * 9 if IS_BIG else 64 * 9\n"})
    wrong = "BUFFER_SIZE = 256 * 9 if IS_BIG else 9 * 9"
    outcome = await run_job("change", "BUFFER_SIZE from 64 to 256", "edit", *[wrong] * 4, *["-"] * 20)
    assert isinstance(outcome, Unsure)


async def test_a_place_is_named_by_a_function_inside_it(run_job, project):
    source = "def makers():\n    def fill_gaps(items):\n        return items\n    return fill_gaps\n"
    lay_out(project, {"makers.py": source})
    new = source.replace("return items", "return items or []")
    run_job.model_server.standing["change.where"] = picks("makers in makers.py")
    outcome = await run_job("change", "fill_gaps(None) should be empty", "edit", *[new] * 4, *["-"] * 9)
    assert isinstance(outcome, Unsure) and (project / "makers.py").read_text() == new


async def test_a_guard_goes_in_a_function_and_not_in_a_value_with_the_same_words(run_job, project):
    lay_out(project, {"lists.py": LISTS + "\n\nWORDS = (\n    None\n)\n"})
    await run_job("change", "words for no items should be nothing", "guard", *["-"] * 30)
    assert "writing a guard for in_words in lists.py" in run_job.steps


async def test_a_probe_that_passes_anyway_proves_nothing_and_cannot_write_in_the_project(
    each_sandbox, run_job, project
):
    idle = "\n    assert in_words(['a', 'b']) == 'a and b'"
    writing = f"\n    open({str(project / 'left')!r}, 'w')\n    assert in_words([]) == ''"
    outcome = await run_job(
        "change", "in_words should take an empty list", "edit", *[GUARDED] * 4, *[idle] * 3, writing
    )
    assert isinstance(outcome, Unsure) and "no probe confirmed" in outcome.doubt
    assert (project / "lists.py").read_text() == GUARDED_LISTS and not (project / "left").exists()


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        ("def in_words(items):\n    return ', '.join(items[:-1]) + ' and ' + items[-1]", "changes nothing"),
        ("def in_words(items):\n    return (", "does not parse"),
        ("def in_words(items):\n    return join(items)", "uses join"),
        ("def in_words(items, word='and'):\n    return str(items)", "never uses the parameter word"),
        ("def in_words(items, LONGEST_LIST=0):\n    return items[:LONGEST_LIST]", "must not become a parameter"),
        ("def other(items):\n    return items", "does not define in_words"),
    ],
)
async def test_what_is_plainly_wrong_goes_back_with_the_reason_and_is_never_written(reply, told, run_job, model):
    outcome = await run_job("change", EMPTY, "edit", *[reply] * 8)
    assert isinstance(outcome, NotDone) and told in outcome.summary and told in str(model.requests[-1])
    assert not any(entry.event.kind == "file.write" for entry in run_job.reply.audit)


async def test_in_a_long_function_only_the_statements_that_matter_are_rewritten(run_job, model, project):
    options = "".join(
        f"    parser.add_argument(\n        '--{name}',\n        help='x')\n\n" for name in "abcdefghijkl"
    )
    before = f"def make(parser):\n{options}    parser.add_argument('--version')\n\n{options}    return parser\n"
    (project / "cli.py").write_text(before)

    def rewrite(body):
        shown = body["messages"][-2]["content"].split("```python\n")[1].split("\n```")[0]
        assert shown.count("\n") < 12
        return shown.replace("'--version'", '"-V", "--version"')

    outcome = await run_job("change", "accept -V for --version in cli.py", "edit", *[rewrite] * 4)
    assert isinstance(outcome, Done)
    assert (project / "cli.py").read_text() == before.replace("'--version'", '"-V", "--version"')


async def test_a_method_is_put_back_at_its_depth_with_the_import_that_it_needs(run_job, project):
    before = "import os\r\n\r\n\r\nclass Ring:\r\n\tdef ring_area(self):\r\n\t\treturn 3\r\n"
    (project / "ring.py").write_bytes(before.encode())
    replies = ["def ring_area(self):\n    return math.pi"] * 4 + ["\n    assert Ring().ring_area() > 3.1"] * 4
    assert isinstance(await run_job("change", "make ring_area exact", "edit", *replies), Done)
    after = before.replace("return 3", "return math.pi").replace("os\r\n", "os\r\nimport math\r\n")
    assert (project / "ring.py").read_bytes() == after.encode()


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
@pytest.mark.parametrize("exported", ["{ halfOf }", "(n) => [halfOf(n)].join('/')"], ids=["public", "private"])
async def test_javascript_is_probed_too(exported, run_job, project):
    (project / "half.js").write_text(f"function halfOf(n) {{\n  return n / 2;\n}}\n\nmodule.exports = {exported};\n")
    wrong, right = (f"function halfOf(n) {{\n  return Math.{name}(n / 2);\n}}" for name in ("ceil", "floor"))
    replies = [wrong] * 3 + [right] + ["assert.strictEqual(halfOf(3), 1);"] * 4
    assert isinstance(await run_job("change", "halfOf should round down", "edit", *replies), Done)
    assert "floor" in (project / "half.js").read_text()


async def test_a_default_changes_in_the_code_and_where_the_documents_give_it(run_job, project):
    outcome = await run_job("change", "LONGEST_LIST to 50, and the readme", "value and docs", *[" 50"] * 3)
    assert isinstance(outcome, Done)
    assert (project / "lists.py").read_text() == LISTS.replace("30", "50")
    assert (project / "README.md").read_text() == README.replace("30 items", "50 items")


async def test_an_example_that_passes_the_old_value_to_something_else_stays(run_job, project):
    text = "`fetch(url, wait=30)` gets a page.\n\n    Pool(size=2, wait=30)\n"
    lay_out(project, {"web.py": "def fetch(url, wait=30):\n    return url, wait\n", "README.md": text})
    assert isinstance(await run_job("change", "wait 60, and the docs", "value and docs", *["60):"] * 3), Done)
    assert (project / "README.md").read_text() == text.replace("30", "60", 1)


async def test_the_default_of_an_option_goes_by_the_options_name(run_job, project):
    option = "def add(parser):\n    parser.add_argument(\n        '--retries',\n        default=3,\n    )\n"
    text = "There are 3 retries.\n\nThe default depth is 3.\n"
    lay_out(project, {"cli.py": option, "README.md": text})
    outcome = await run_job("change", "5 retries by default, docs too", "value and docs", *["5,"] * 3)
    assert isinstance(outcome, Done) and outcome.summary == "`--retries` was 3 and is now 5."
    assert (project / "README.md").read_text() == text.replace("3", "5", 1)


async def test_documents_that_were_not_asked_for_are_named_and_a_follow_up_changes_them(model, project):
    model.script("value", *[" 50"] * 3, "docs")
    async with conversation(project, yes=True) as thread:
        first = await thread.respond("set LONGEST_LIST to 50", job="change")
        assert "README.md:4" in first.text and (project / "README.md").read_text() == README
        assert (await thread.respond("same in the docs", job="change")).verdict == "done"
    assert (project / "README.md").read_text() == README.replace("30 items", "50 items")


@pytest.mark.parametrize(
    ("name", "before", "written", "after"),
    [
        ("app.toml", "\ufeff[web]\r\nport = 80 # open\r\n", " 9000", "\ufeff[web]\r\nport = 9000 # open\r\n"),
        ("app.yml", "web:\n  port: '80'\n", " 9000", "web:\n  port: '9000'\n"),
        ("app.json", '{"port": 80, "size": 80}', " 9000,", '{"port": 9000, "size": 80}'),
        ("app.h", "#define PORT (80)\n", " (9000)", "#define PORT (9000)\n"),
        ("app.conf", "PORT=80\n", "9000", "PORT=9000\n"),
        (
            "app.py",
            "def serve(host, port: int = 80):\n    pass\n",
            " 9000):",
            "def serve(host, port: int = 9000):\n    pass\n",
        ),
    ],
)
async def test_only_the_value_of_a_setting_changes(name, before, written, after, run_job, project):
    (project / name).write_bytes(before.encode())
    outcome = await run_job("change", f"set the port to 9000 in {name}", "value", *[written] * 3)
    assert isinstance(outcome, Done) and (project / name).read_bytes() == after.encode()


async def test_an_example_in_a_docstring_is_no_setting(run_job, project):
    source = 'def show(width=8):\n    """For example:\n\n    width = 24\n    """\n'
    lay_out(project, {"show.py": source})
    assert isinstance(await run_job("change", "set the width to 9", "value", *["9):"] * 3), Done)
    assert (project / "show.py").read_text() == source.replace("8", "9")


async def test_a_setting_is_sought_in_the_class_that_is_named_and_keeps_its_prefix(run_job, project):
    source = (
        'class Seal:\n    def __init__(self, salt=b"seal"):\n        pass\n\n\n'
        "class TimedSeal:\n    def open(self, salt=None):\n        pass\n"
    )
    lay_out(project, {"seal.py": source})
    assert isinstance(await run_job("change", 'set the salt of Seal to "wax"', "value", *['"wax"):'] * 3), Done)
    assert (project / "seal.py").read_text() == source.replace('b"seal"', 'b"wax"')


async def test_a_second_setting_does_not_vanish(run_job, project):
    (project / "app.ini").write_text("host = alpha\nuser = me\nport = 1\n")
    replies = [picks("host in app.ini"), *[" beta"] * 3, *[" 2"] * 3]
    assert isinstance(await run_job("change", "set host to beta and port to 2 in app.ini", "value", *replies), Done)
    assert (project / "app.ini").read_text() == "host = beta\nuser = me\nport = 2\n"


async def test_a_value_that_the_request_does_not_give_is_unsure(run_job):
    outcome = await run_job("change", "set LONGEST_LIST to 50", "value", *[" 500"] * 3)
    assert isinstance(outcome, Unsure) and "50" in outcome.doubt


async def test_the_same_default_elsewhere_is_named(run_job, project):
    (project / "other.py").write_text("LONGEST_LIST = 30\n")
    replies = [picks("LONGEST_LIST in lists.py"), *[" 50"] * 3]
    outcome = await run_job("change", "set LONGEST_LIST to 50", "value", *replies)
    assert isinstance(outcome, Unsure) and outcome.findings[0].location == "other.py:1"


async def test_a_function_goes_in_the_module_and_its_test_with_the_other_tests(run_job, project):
    function = "def is_short(items):\n    return len(items) < 3"
    with_its_own_test = f"{function.removeprefix('def is_short(')}\n\ndef test_is_short():\n    assert is_short([])"
    failing, passing = (f"\n    assert {word}lists.is_short([])" for word in ("not ", ""))
    replies = [*[with_its_own_test] * 4, *["\n    assert is_short([1])"] * 4, *[failing] * 3, passing]
    outcome = await run_job("change", "add is_short(items) to lists.py, and a test", "function and test", *replies)
    assert isinstance(outcome, Done) and "the new test in test_lists.py ran and passed" in outcome.checked
    assert (project / "lists.py").read_text() == LISTS.replace('["in', '["is_short", "in') + f"\n\n{function}\n"
    assert (project / "test_lists.py").read_text() == f"{TEST_LISTS}\n\ndef test_is_short():{passing}\n"


@pytest.mark.parametrize(
    "set_up",
    ["pass", "lists.in_words = lambda items: 'b'", "pytest.MonkeyPatch().setattr(lists, 'in_words', lambda _: 'b')"],
)
async def test_a_test_that_fails_or_that_replaces_what_it_tests_is_not_kept(set_up, run_job, project):
    failing = f"\n    {set_up}\n    assert lists.in_words(['a']) == 'b'"
    assert isinstance(await run_job("change", "add a test for in_words", "test", *[failing] * 8), NotDone)
    assert (project / "test_lists.py").read_text() == TEST_LISTS


async def test_a_test_of_a_new_function_is_first_written_from_the_request_and_may_use_its_module(model, project):
    function = "items):\n    return len(items) <= LONGEST_LIST"
    test = "\n    assert not fits([1] * (LONGEST_LIST + 1))"
    model.script("function", *[function] * 4, *["\n    assert fits([1])"] * 4, "test", *[test] * 4)
    async with conversation(project, yes=True) as thread:
        await thread.respond("add fits(items) to lists.py, for lists that are short enough", job="change")
        assert (await thread.respond("and a test for it", job="change")).verdict == "done"
    assert "short enough" in str(model.requests[-1]) and "len(items)" not in str(model.requests[-1])
    assert "from lists import LONGEST_LIST\n" in (project / "test_lists.py").read_text()


@pytest.mark.parametrize(("body", "verdict"), [("len(items) < 3", "done"), ("len(items) < 0", "unsure")])
async def test_a_new_function_must_pass_a_whole_test_which_may_call_it_by_its_package(body, verdict, run_job, project):
    lay_out(project, {"words/__init__.py": "", "words/sizes.py": "def size(items):\n    return len(items)\n"})
    probe = "\n    import words\n    assert words.is_short([1])\n    assert not words.is_short([1, 2, 3])"
    probe += "\n    assert size([1]) == 1"  # This passes without the function too.
    drafts = [f"items):\n    return {body}"] * 4
    replies = [*drafts, *[probe] * 4, *drafts, *drafts]
    assert (await run_job("change", "add is_short(items) to sizes.py", "function", *replies)).verdict == verdict


async def test_the_model_is_told_what_a_call_still_raises_and_where(run_job, model):
    useless = GUARDED.replace("if not items", "if items is None")
    replies = [*[useless] * 4, *[PROBE] * 4, *[GUARDED] * 4]
    assert isinstance(await run_job("change", EMPTY, "edit", *replies), Done)
    told = model.requests[-1]["messages"][-2]["content"]
    assert "raised IndexError" in told and 'at the line: return ", ".join' in told.replace("'", '"')


async def test_a_change_whose_probe_still_crashes_is_only_suggested(run_job, project):
    lay_out(project, {"test_lists.py": f"import absent\n{TEST_LISTS}"})  # The probes do without its names.
    useless = [GUARDED.replace("if not items", "if items is None")] * 4
    probes = ["\n    assert in_words([]) == ''"] * 4
    outcome = await run_job("change", "in_words should allow no items", "edit", *useless, *probes, *useless)
    assert isinstance(outcome, NotDone) and "raised IndexError" in outcome.summary


async def test_a_setting_is_not_taken_for_one_with_a_longer_name(run_job, project):
    rules = '{\n"max-lines": [2, {"max": 150}],\n"max-params": [2, 18]\n}\n'
    lay_out(project, {"rules.json": rules})
    edited = rules.replace("18", "300")
    outcome = await run_job("change", "set max-params in rules.json to 300", "value", first_option, *[edited] * 3)
    assert isinstance(outcome, Done) and (project / "rules.json").read_text() == edited


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
async def test_a_new_function_that_is_a_prototypes_method_is_probed(run_job, project):
    source = "function Pile() {}\n\nPile.prototype.peek = function () {\n  return 1\n}\n\nmodule.exports = Pile\n"
    lay_out(project, {"pile.js": source})
    method, probe = "Pile.prototype.depth = function () {\n  return 0\n}", "assert.equal(new Pile().depth(), 0);"
    assert isinstance(await run_job("change", "add depth() to pile.js", "function", *[method] * 4, *[probe] * 4), Done)


async def test_nothing_is_changed_if_both_the_setting_and_the_value_are_guesses(run_job, project):
    source = "# The host is mailed.\nretries = 3\n"
    lay_out(project, {"mail.py": source})
    outcome = await run_job("change", "set the redis host", "value", first_option, *[" 6379"] * 3)
    assert isinstance(outcome, NotDone) and (project / "mail.py").read_text() == source


async def test_a_class_gains_a_method(run_job, project):
    (project / "pile.py").write_text(
        "class Pile:\n    def __init__(self):\n        self.items = [1]\n\n\nPILE = Pile()\n"
    )
    replies = ["def peek(self):\n    return self.items[-1]"] * 4 + ["\n    assert Pile().peek() == 1"] * 4
    assert isinstance(await run_job("change", "Pile in pile.py needs peek", "function", *replies), Done)
    assert "[1]\n\n    def peek(self):\n        return self.items[-1]\n\n\nPILE" in (project / "pile.py").read_text()


async def test_a_line_that_the_model_drops_from_a_text_stays(run_job, project):
    (project / "menu.txt").write_text("soup\ncake\ntea\n")
    assert isinstance(await run_job("change", "add pie to menu.txt", "edit", *["cake\ntea\npie"] * 3), Done)
    assert (project / "menu.txt").read_text() == "soup\ncake\ntea\npie\n"


@pytest.mark.parametrize(
    ("words", "path", "text", "verdict"),
    [
        ("make notes/todo.txt that says buy milk", "notes/todo.txt", "buy milk", "done"),
        ("write a poem in poem.md", "poem.md", "Roses are red", "unsure"),
        ("create hello.py, which greets the world", "hello.py", "print('Hello, world')", "done"),
        ("create fail.py, which greets the world", "fail.py", "print(1 / 0)", "unsure"),
    ],
)
async def test_a_new_file_is_done_only_if_it_was_dictated_or_runs(words, path, text, verdict, run_job, project):
    assert (await run_job("change", words, "file", *[text] * 3)).verdict == verdict
    assert (project / path).read_text() == f"{text}\n"


async def test_a_bug_that_the_request_describes_is_fixed_though_the_project_has_no_tests(run_job, project):
    (project / "test_lists.py").unlink()
    assert isinstance(await run_job("fix", EMPTY, "edit", *[GUARDED] * 4, *[PROBE] * 4), Done)
    assert (project / "lists.py").read_text() == GUARDED_LISTS


async def test_with_no_place_for_it_nothing_is_written(run_job):
    outcome = await run_job("change", "make the spaceship purple", "edit")
    assert isinstance(outcome, NotDone) and not outcome.changes


async def test_a_private_file_is_not_shown_to_the_model_unapproved(run_job, model, project):
    (project / ".env").write_text("WORD=quince\n")
    person = Person()
    person.answers += [Denied("no")]
    outcome = await run_job("change", "set WORD to pear in .env", "value", approver=person)
    assert outcome.refused and "quince" not in str(model.requests)


async def test_a_file_that_a_change_is_only_about_is_not_where_it_goes(run_job, project):
    (project / "logo.json").write_bytes(b"\0binary")
    outcome = await run_job("change", f"{EMPTY}, as with logo.json", "edit", *[GUARDED] * 4, *[PROBE] * 4)
    assert isinstance(outcome, Done) and (project / "lists.py").read_text() == GUARDED_LISTS


async def test_a_new_script_is_written_knowing_its_input_and_tried_on_it(run_job, model, project):
    (project / "pets.csv").write_text("name,legs\nrex,4\n")
    script = "print(len(open('pets.csv').readlines()) - 1)"
    outcome = await run_job("change", "write rows.py, which counts the rows of pets.csv", "file", *[script] * 3)
    assert isinstance(outcome, Done) and outcome.findings[0].output == "1\n" and "name,legs" in str(model.requests[-1])


async def test_a_new_function_is_shown_the_class_that_it_will_use_and_cannot_make_up_a_method(run_job, model, project):
    shelf = (
        "class Shelf:\n    def titles(self):\n        return []\n\n\ndef all_books():\n    return Shelf().titles()\n"
    )
    (project / "shelf.py").write_text(shelf)
    made_up, right = (f"):\n    return len(Shelf().{name}())" for name in ("keys", "titles"))
    replies = [*[made_up] * 4, *[right] * 4, *["\n    assert book_count() == 0"] * 4]
    assert isinstance(await run_job("change", "add book_count() to shelf.py", "function", *replies), Done)
    assert "def titles(self):" in str(model.requests[1]) and "Shelf has no keys" in str(model.requests[5])


async def test_a_trial_that_was_saved_over_is_named_with_the_old_content(run_job, project):
    saved = LISTS.replace("= 30", "= 40  # mine")
    lay_out(project, {"test_lists.py": f"import lists\ndef test_it():\n    open('lists.py', 'w').write({saved!r})\n"})
    outcome = await run_job("change", "set LONGEST_LIST to 40", "value", *[" 40"] * 3)
    assert isinstance(outcome, NotDone) and (project / "lists.py").read_text() == saved
    assert (project / outcome.summary.partition("its old content is in ")[2]).read_text() == LISTS


async def test_a_change_that_makes_a_test_skip_is_not_kept(run_job, project):
    skipping = "import pytest\n@pytest.mark.skipif(lists.LONGEST_LIST > 40, reason='slow')\ndef test_long(): pass\n"
    (project / "test_lists.py").write_text(TEST_LISTS + skipping)
    outcome = await run_job("change", "set LONGEST_LIST to 50", "value", *[" 50"] * 3)
    assert isinstance(outcome, NotDone) and (project / "lists.py").read_text() == LISTS


async def test_a_change_with_which_the_requests_own_call_still_fails_is_not_kept(run_job, project):
    beside_the_point = GUARDED.replace("not items", "items is None")
    outcome = await run_job("change", EMPTY, "edit", *[beside_the_point] * 4, *[PROBE] * 4, *[beside_the_point] * 4)
    assert isinstance(outcome, NotDone) and (project / "lists.py").read_text() == LISTS


async def test_the_requests_own_example_confirms_a_change_when_the_model_expects_something_else(run_job):
    draft = "def in_words(items, last=None):\n    return ', '.join(items[:-1]) + (last or ' and ') + items[-1]"
    probe = "\n    assert in_words(['a', 'b', 'c'], last=' or ') == 'a or b or c'"
    words = "let in_words take a last word, so I can get 'a, b or c'"
    assert isinstance(await run_job("change", words, "edit", *[draft] * 4, *[probe] * 4), Done)


@pytest.mark.parametrize(("used", "verdict"), [("{word}", "done"), ("{word[:3]}", "unsure")])
async def test_a_new_parameter_must_stand_where_its_default_did(used, verdict, run_job):
    draft = f"def in_words(items, word='and'):\n    return ', '.join(items[:-1]) + f' {used} ' + items[-1]"
    probe = "\n    assert in_words(['a', 'b', 'c'], word='plus') == 'a plus b plus c'"
    outcome = await run_job("change", "give in_words a word param", "edit", *[draft] * 4, *[probe] * 4, *[draft] * 4)
    assert outcome.verdict == verdict


async def test_a_function_that_the_project_lacks_is_added_though_the_model_calls_it_an_edit(run_job, project):
    replies = [*["items):\n    return len(items) < 3"] * 4, *["\n    assert is_short([1])"] * 4]
    assert isinstance(await run_job("change", "add is_short(items) to lists.py", "edit", *replies), Done)
    assert (project / "lists.py").read_text().endswith("def is_short(items):\n    return len(items) < 3\n")


async def test_the_constructor_of_a_long_class_is_on_offer(run_job, project):
    getters = "".join(f"\n    def size_{number}(self):\n        return self.size\n" for number in range(20))
    (project / "pile.py").write_text(f"class Pile:\n    def __init__(self, n):\n        self.n = n\n{getters}")
    draft = "def __init__(self, n):\n    if n < 0:\n        raise ValueError(n)\n    self.n = n"
    probe = "\n    with pytest.raises(ValueError):\n        Pile(-1)"
    replies = [picks("Pile.__init__ in pile.py"), *[draft] * 4, *[probe] * 4]
    assert isinstance(await run_job("change", "Pile should refuse a negative size", "edit", *replies), Done)


async def test_a_value_keeps_the_unit_that_it_was_written_in(run_job, project):
    (project / "app.h").write_text("#define BUFFER_SIZE (32 * 1024u)\n")
    assert isinstance(await run_job("change", "set BUFFER_SIZE to 64 KB", "value", *[" (65536)"] * 3), Done)
    assert (project / "app.h").read_text() == "#define BUFFER_SIZE (64 * 1024u)\n"


@pytest.mark.parametrize(("assertion", "is_updated"), [("== 30", True), ("<= 30", False), ("* 2 == 60", False)])
async def test_a_test_that_only_pins_the_old_value_is_updated_with_it(assertion, is_updated, run_job, project):
    test = f"import lists\n\n\ndef test_longest():\n    assert lists.LONGEST_LIST {assertion}\n"
    (project / "test_lists.py").write_text(test)
    outcome = await run_job("change", "set LONGEST_LIST to 50", "value", *[" 50"] * 3)
    assert isinstance(outcome, Done if is_updated else NotDone)
    assert (project / "test_lists.py").read_text() == (test.replace("30", "50") if is_updated else test)
    assert ("= 50" in (project / "lists.py").read_text()) == is_updated


@pytest.mark.skipif(not (shutil.which("make") and shutil.which("cc")), reason="needs make and cc")
@pytest.mark.parametrize(("expected", "verdict"), [(0, "done"), (7, "unsure")])
async def test_another_language_is_probed_by_a_test_that_is_taken_out_again(expected, verdict, run_job, project):
    test = "#include <assert.h>\nint half_of(int);\n\nvoid test_even(void) {\n    assert(half_of(4) == 2);\n}\n"
    calls = "sed -n 's/^void \\(test_[a-z]*\\).*/\\1();/p' test_half.c"
    build = f"(cat half.c test_half.c; echo 'int main(void) {{'; {calls}; echo '}}') | cc -xc -o $$t -"
    source = "int half_of(int n) {\n    return n / 2;\n}\n"
    makefile = f"test:\n\tt=$$(mktemp); {build} && $$t\n"  # Tests that run at once share $TMPDIR.
    lay_out(project, {"half.c": source, "test_half.c": test, "Makefile": makefile})
    draft = source.replace("n / 2", "n < 0 ? 0 : n / 2")
    new_test = f"void test_negative(void) {{\n    assert(half_of(-4) == {expected});\n}}"
    outcome = await run_job("change", "half_of should never be negative", "edit", *[draft] * 4, *[new_test] * 4)
    assert outcome.verdict == verdict
    assert (project / "half.c").read_text() == draft and (project / "test_half.c").read_text() == test
