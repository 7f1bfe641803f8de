"""The change job's shortcuts and safeguards: guards, items of lists, defaults, and what a rewrite may not lose."""

import shutil

import pytest

from tests.support.jobs import picks
from tests.support.threads import lay_out
from wisp.jobs.asking import Rejected
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.drafts import sound_draft
from wisp.jobs.change.merge import merge_rewrite
from wisp.jobs.change.new_parameter import with_parameter
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.change.targets import Target
from wisp.journal.outcomes import Diff, Done, NotDone
from wisp.workspace.code_map import CodeMap, SourceFile
from wisp.workspace.files import project_files

CODES = '''\
def country(code):
    """Look it up."""
    # Numbers are a mistake.
    if not isinstance(code, str):
        raise TypeError(code)
    name = {"no": "Norway"}[code]
    return name
'''
TEST_CODES = """\
import pytest

import codes


def test_a_number_is_refused():
    with pytest.raises(TypeError):
        codes.country(1)
"""
CAPITALS = "\n    assert country('NO') == 'Norway'"


@pytest.fixture(autouse=True)
def files(project, python_on_the_path):
    lay_out(project, {"codes.py": CODES, "test_codes.py": TEST_CODES})


async def test_a_guard_goes_below_the_docstring_and_leaves_the_rest_alone(run_job, model, project):
    model.standing["change.guard"] = " code is None:\n    return ''\nif not isinstance(code, str):\n    raise"
    probe = "\n    assert country(None) == ''"
    outcome = await run_job("change", "country() should give '' for None", "guard", *[probe] * 4)
    guard = "    if code is None:\n        return ''\n"
    assert isinstance(outcome, Done)
    assert (project / "codes.py").read_text() == CODES.replace("    # Numbers", f"{guard}    # Numbers")


async def test_a_guard_that_breaks_a_test_at_the_top_is_tried_further_down(run_job, model, project):
    model.standing["change.guard"] = " code.isupper():\n    code = code.lower()"
    outcome = await run_job("change", "country() should take capitals", "guard", *[CAPITALS] * 4)
    guard = "    if code.isupper():\n        code = code.lower()\n"
    assert isinstance(outcome, Done)
    assert (project / "codes.py").read_text() == CODES.replace("    name = ", f"{guard}    name = ")


async def test_a_guard_that_a_test_forbids_is_not_moved_to_where_it_does_nothing(run_job, model, project):
    model.standing["change.guard"] = " isinstance(code, int):\n    return None"
    probes = ["\n    assert country(1) is None"] * 4
    outcome = await run_job("change", "country() should give None for numbers", "guard", *probes, *[CODES] * 16)
    assert isinstance(outcome, NotDone) and "test_a_number_is_refused" in outcome.summary
    assert (project / "codes.py").read_text() == CODES


async def test_a_probe_that_only_catches_the_error_is_made_to_demand_it(run_job, model):
    model.standing["change.guard"] = " code == '':\n    raise ValueError(code)"
    probe = "\n    try:\n        country('')\n    except ValueError:\n        pass"
    assert isinstance(await run_job("change", "country() needs a ValueError if empty", "guard", *[probe] * 4), Done)


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
async def test_a_guard_in_javascript(run_job, model, project):
    source = "function half (n) {\n  return n / 2\n}\nmodule.exports = { half }\n"
    lay_out(project, {"half.js": source})
    model.standing["change.guard"] = " (n === undefined) {\n  return 0\n}"
    outcome = await run_job("change", "half() should give 0 for undefined", "guard", *["assert.equal(half(), 0);"] * 4)
    assert isinstance(outcome, Done)
    assert (project / "half.js").read_text() == source.replace(
        "{\n", "{\n  if (n === undefined) {\n    return 0\n  }\n"
    )


async def test_a_guard_that_does_nothing_does_not_stand_in_for_a_rewrite_that_failed(run_job, model, project):
    model.standing["change.guard"] = " code == 'never':\n    pass"
    breaking = ["def country(code):\n    return 'Norway'"] * 4
    outcome = await run_job("change", "country() should take capitals", "edit", *breaking, *[CAPITALS] * 4, *breaking)
    assert isinstance(outcome, NotDone) and (project / "codes.py").read_text() == CODES


async def test_a_rewrite_that_takes_out_much_and_shows_nothing_is_only_suggested(run_job, project):
    (project / "test_codes.py").unlink()
    gutted = ["def country(code):\n    return code"] * 4
    outcome = await run_job("change", "country() should take capitals", "edit", *gutted, *[CAPITALS] * 4, *gutted)
    assert isinstance(outcome, NotDone) and isinstance(outcome.findings[0], Diff)
    assert (project / "codes.py").read_text() == CODES


async def test_a_rewrite_may_not_rename_a_parameter_unasked(run_job):
    renamed = "def country(key):\n    return key.lower()"
    outcome = await run_job("change", "country() should take capitals", "edit", *[renamed] * 8)
    assert "must keep the parameter code" in outcome.summary


@pytest.mark.parametrize(
    ("old", "new", "merged"),
    [
        (["a(1, 2)", "b()"], ["a(", "    1, 2,", ")", "b()", "c()"], ["a(1, 2)", "b()", "c()"]),
        (["a()", "keep(1)", "b()"], ["a()", "b()", "c()"], ["a()", "keep(1)", "b()", "c()"]),
        (["a()", "log(1)", "b()"], ["a()", "b()", "c()"], ["a()", "b()", "c()"]),
        (["a('x+')", "b()"], ["a('x*')", "b()", "c()"], ["a('x+')", "b()", "c()"]),
        (["a('x+')", "b()"], ["a('x*')", "b()"], ["a('x*')", "b()"]),
    ],
)
def test_beside_an_addition_only_what_the_request_is_about_may_change(old, new, merged):
    assert merge_rewrite(old, new, "a.py", lambda code: "log" in code) == merged


@pytest.mark.parametrize(("votes", "verdict"), [(2, "done"), (1, "unsure")])
async def test_a_message_in_the_requests_words_needs_half_of_the_samples(votes, verdict, run_job, project):
    source = 'def check(n):\n    if n > 9:\n        raise ValueError("too big")'
    lay_out(project, {"sizes.py": f"{source}\n"})
    others = [f"{source}\n    n += {number}" for number in range(4 - votes)]
    drafts = [*[source.replace("too big", "over nine")] * votes, *others]
    outcome = await run_job("change", 'check() should say "over nine"', "edit", *drafts, *["\n    pass"] * 4)
    assert outcome.verdict == verdict


@pytest.mark.parametrize(
    ("before", "reply", "after"),
    [
        ("KINDS = ['a', 'b']", 'add "gif"', "KINDS = ['a', 'b', 'gif']"),
        (
            'KINDS = {\n    "a",\n    1,\n    # Or so.\n}',
            'add "gif"',
            'KINDS = {\n    "a",\n    "gif",\n    1,\n    # Or so.\n}',
        ),
        ("KINDS = frozenset([b'a', b'b'])", 'add "gif"', "KINDS = frozenset([b'a', b'b', b'gif'])"),
        ("KINDS = ['gif', 'b']", 'add "gif"', "KINDS = ['gif', 'b']"),
        ("KINDS = ['a', 'gif', 'b']", 'remove "gif"', "KINDS = ['a', 'b']"),
        ("KINDS = [\n    'a',\n    'gif',\n]", 'remove "gif"', "KINDS = [\n    'a',\n]"),
        ("KINDS = ('a', 'gif')", 'remove "gif"', "KINDS = ('a',)"),
        ("KINDS = ('gif', 'a')", 'remove "gif"', "KINDS = ('a',)"),
    ],
)
async def test_an_item_is_added_or_removed_in_the_lists_own_style(before, reply, after, run_job, project):
    lay_out(project, {"kinds.py": f"{before}\n"})
    assert isinstance(await run_job("change", "gif and `KINDS`", "edit", *[reply] * 3), Done)
    assert (project / "kinds.py").read_text() == f"{after}\n"


async def test_an_item_that_the_request_does_not_name_is_not_added(run_job, project):
    lay_out(project, {"kinds.py": "KINDS = ['a', 'b']\n"})
    await run_job("change", "more pictures in `KINDS`", "edit", *['add "gif"'] * 3)
    assert (project / "kinds.py").read_text() == "KINDS = ['a', 'b']\n"


@pytest.mark.parametrize(
    ("name", "line", "reply"),
    [
        ("app.js", "function App (opts) {\n  this.maxDepth = opts.maxDepth || 100\n}", " 256"),
        ("app.js", "function App (opts) {\n  this.depth = opts.maxDepth ?? 100;\n}", " 256;"),
        (
            "app.js",
            "function App (o) {\n  this.d = o.maxDepth === undefined ? 100 : o.maxDepth\n}",
            " 256 : o.maxDepth",
        ),
        ("app.py", "def app(opts):\n    return opts.get('maxDepth', 100)", " 256)"),
    ],
)
async def test_a_fallback_is_the_default_and_a_value_that_a_test_passes_is_not(name, line, reply, run_job, project):
    lay_out(project, {name: f"{line}\n", "test/app.ts": "app({ maxDepth: 42 })\n"})
    await run_job("change", "default maxDepth should be 256", "value", *[reply] * 3)
    assert (project / name).read_text() == f"{line}\n".replace("100", "256")
    assert "42" in (project / "test/app.ts").read_text()


async def test_a_default_changes_in_each_overload(run_job, project):
    source = "@overload\ndef bar(width: int = 36): ...\ndef bar(width: int = 36):\n    return width\n"
    lay_out(project, {"bar.py": f"from typing import overload\n{source}"})
    outcome = await run_job(
        "change", "make the default width 50", "value", picks("bar.width in bar.py"), *[" 50):"] * 3
    )
    assert isinstance(outcome, Done) and "36" not in (project / "bar.py").read_text()


async def test_a_method_goes_in_the_class_that_is_named_though_the_model_calls_it_an_edit(run_job, model, project):
    box = "class Box:\n    def size(self):\n        return 0\n"
    lay_out(project, {"box.py": box, "empty_box.py": "def empty_box():\n    pass\n"})
    model.standing["change.new_name"] = '"a new function"'
    replies = [*["self):\n    return not self.size()"] * 4, *["\n    assert Box().is_empty()"] * 4]
    assert isinstance(await run_job("change", "add is_empty() to Box", "edit", *replies), Done)
    assert "    def is_empty(self):" in (project / "box.py").read_text()


async def test_another_setting_does_not_stand_in_for_the_one_that_is_named(run_job, project):
    source = "default_size = 10\n\n\n\ndef grow(options):\n    return options.max_size\n"
    lay_out(project, {"sizes.py": source})
    await run_job("change", "default max_size 20", "value", picks("none of these"))
    assert not any(step.startswith("changing") for step in run_job.steps)


async def test_a_new_test_imports_its_subject_from_where_it_is(run_job, project):
    test = "\n    from lookup import country\n\n    assert country('no') == 'Norway'"
    assert isinstance(await run_job("change", "write a test for country()", "test", *[test] * 4), Done)
    assert "from codes import country" in (project / "test_codes.py").read_text()


async def test_an_exception_that_is_named_is_what_to_raise_and_not_where(run_job, model, project):
    source = "class BadIdError(Exception):\n    pass\n\n\n"
    source += "def check(key):\n    if key is None:\n        raise BadIdError\n"
    lay_out(project, {"ids.py": source})
    model.standing["change.guard"] = " key == '':\n    raise BadIdError"
    probe = "\n    with pytest.raises(BadIdError):\n        check('')"
    outcome = await run_job("change", "an empty key should raise BadIdError", "guard", *[probe] * 4)
    assert isinstance(outcome, Done) and "writing a guard for check in ids.py" in run_job.steps


async def test_a_request_for_two_lists_does_not_end_done_with_one(run_job, project):
    lay_out(project, {"kinds.py": "NO = ['n', 'off']\n"})
    outcome = await run_job("change", 'take "ja" as yes and "nein" as `NO`', "edit", *['add "ja"'] * 3)
    assert isinstance(outcome, NotDone) and (project / "kinds.py").read_text() == "NO = ['n', 'off']\n"


async def test_a_guard_raises_the_exception_that_the_request_names(run_job, model, project):
    source = "class BadCode(Exception):\n    pass\n\n\ndef check(code):\n    if code == 0:\n        raise BadCode\n"
    lay_out(project, {"checks.py": source})
    model.standing["change.guard"] = " code == '':\n    raise ValueError(code)"
    probe = "\n    with pytest.raises(BadCode):\n        check('')"
    assert isinstance(await run_job("change", "check() needs a BadCode if empty", "guard", *[probe] * 4), Done)
    assert "raise BadCode(code)" in (project / "checks.py").read_text()


async def test_an_edit_in_a_file_that_is_not_there_is_not_made_in_another(run_job):
    outcome = await run_job("change", "in lib/code.py, country() should take capitals", "edit")
    assert isinstance(outcome, NotDone) and "lib/code.py" in outcome.summary


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.py", "def f():", "def f(loud=False):"),
        ("a.py", "def f(a: int, **more):", "def f(a: int, loud: bool = False, **more):"),
        ("a.py", "def f(a, *rest):", "def f(a, *rest, loud=False):"),
        ("a.py", "def f(\n    é,  # One.\n):", "def f(\n    é,\n    loud=False,  # One.\n):"),
        ("a.js", "function f (a, b = g(1)) {", "function f (a, b = g(1), loud = false) {"),
        ("a.js", "function f (a, ...rest) {", None),
    ],
)
def test_a_new_parameter_goes_where_no_caller_is_disturbed(path, before, after):
    body = "\n    return 1\n" if path.endswith(".py") else "\n  return 1\n}\n"
    file = SourceFile.of(path, before + body)
    parameter = with_parameter(Target.of(file, file.definitions[0]), "loud", "False")
    assert (parameter and parameter.target.file.text) == (after and after + body)


async def test_a_switch_is_added_by_code_and_used_in_a_guard(run_job, model, project):
    model.standing["change.guard"] = ":\n    code = code.lower()"
    probe = "\n    assert country('NO', lax=True) == 'Norway'"
    outcome = await run_job("change", "country() needs a lax flag", "parameter", "lax = False", *[probe] * 4)
    expected = CODES.replace("(code):", "(code, lax=False):", 1)
    guard = "    if lax:\n        code = code.lower()\n"
    assert isinstance(outcome, Done)
    assert (project / "codes.py").read_text() == expected.replace("    # Numbers", f"{guard}    # Numbers")


@pytest.mark.parametrize(("body", "verdict"), [("{'no': 'Norway'}.get(code, other)", "done"), ("other", "unsure")])
async def test_a_new_parameter_must_pass_the_whole_of_a_probe(body, verdict, run_job, project):
    lay_out(project, {"codes.py": "def country(code):\n    return {'no': 'Norway'}.get(code)\n", "test_codes.py": ""})
    probe = "\n    assert country('x', other=1) == 1\n    assert country('no', other=1) == 'Norway'"
    drafts = [f"\n    return code and {body}"] * 4
    outcome = await run_job(
        "change", "country() needs an other param", "parameter", "other = None", *drafts, *[probe] * 4
    )
    assert outcome.verdict == verdict and "(code, other=None)" in (project / "codes.py").read_text()


async def test_a_rewrite_may_not_put_a_new_parameter_before_an_old_one(run_job):
    moved = "def country(lax, code):\n    return lax and code"
    outcome = await run_job("change", "country() should be lax", "edit", *[moved] * 8)
    assert "must come after code" in outcome.summary


async def test_a_property_is_written_as_one(run_job, model, project):
    lay_out(project, {"box.py": "class Box:\n    def __init__(self, size):\n        self.size = size\n"})
    model.standing["change.member"] = '"property"'
    probe = "\n    assert Box(0).is_empty() is True\n    assert Box(2).is_empty is False\n    assert Box().is_empty"
    replies = [*["):\n    return self.size == 0"] * 4, *[probe] * 4]
    outcome = await run_job("change", "Box needs an is_empty property", "function", *replies)
    assert isinstance(outcome, Done) and "    @property\n    def is_empty(self):" in (project / "box.py").read_text()


async def test_a_message_is_reworded_with_the_tests_that_expect_it(run_job, project):
    source = 'def put(size):\n    if size > 9:\n        raise ValueError("value too large")\n'
    test = "import pytest, box\ndef test_put():\n    pytest.raises(ValueError, box.put, 10).match('too large')\n"
    lay_out(project, {"box.py": source, "test_box.py": test.replace("too large", "value too large")})
    outcome = await run_job("change", 'the too large error should say "no room"', "message", picks("put:3"))
    assert isinstance(outcome, Done) and (project / "box.py").read_text() == source.replace(
        "value too large", "no room"
    )
    assert (project / "test_box.py").read_text() == test.replace("too large", "no room")


async def test_a_message_with_a_placeholder_keeps_it(run_job, project):
    source = 'def get(name):\n    raise KeyError("Unknown key: %s" % name)'
    lay_out(project, {"box.py": f"{source}\n"})
    drafts = [source.replace("Unknown", "No such")] * 4
    outcome = await run_job("change", 'unknown key should be "No such key: foo"', "message", picks("get:2"), *drafts)
    assert isinstance(outcome, Done) and (project / "box.py").read_text() == f"{drafts[0]}\n"


@pytest.mark.parametrize(
    ("comma", "words", "probes"),
    [("", "dk, Denmark", []), (",", "dk", ["\n    assert MY_NAMES['dk'] == 'Denmark'"] * 4)],
)
async def test_an_entry_is_added_after_the_last_of_a_table(comma, words, probes, run_job, model, project):
    source = f"MY_NAMES = {{\n    'no': 'Norway',\n    'se': 'Sweden'{comma}\n}}\n"
    lay_out(project, {"names.py": source})
    model.standing["change.entry"] = "'dk': 'Denmark',"
    outcome = await run_job("change", f"MY_NAMES lacks {words}", "edit", *probes)
    assert isinstance(outcome, Done)
    assert (project / "names.py").read_text() == source.replace("'Sweden'", "'Sweden',\n    'dk': 'Denmark'")


async def test_several_entries_are_added_at_once(run_job, model, project):
    source = "TOOLS = {\n    'int': int,\n    'str': str,\n}\n"
    lay_out(project, {"names.py": source})
    model.standing["change.entry"] = "'min': min,\n'max': max,"
    assert isinstance(await run_job("change", "min and max should be tools", "edit"), Done)
    assert (project / "names.py").read_text() == source.replace("}", "    'min': min,\n    'max': max,\n}")


async def test_a_list_that_the_request_is_about_is_not_passed_over_for_the_code_that_uses_it(run_job, project):
    source = "SUFFIXES = ['png', 'jpg']\n\n\ndef add(name):\n    return name[-3:] in SUFFIXES\n"
    lay_out(project, {"kinds.py": source})
    assert isinstance(await run_job("change", "add gif to the suffixes", "guard", *['add "gif"'] * 3), Done)
    assert (project / "kinds.py").read_text() == source.replace("'jpg'", "'jpg', 'gif'")


async def test_a_guard_does_not_compare_a_parameter_that_was_left_out(run_job, model, project):
    lay_out(project, {"spans.py": "def span(low: int | None = None, high=9):\n    return low, high\n"})
    model.standing["change.guard"] = " low > high:\n    raise ValueError(low)"
    probe = "\n    with pytest.raises(ValueError):\n        span(2, 1)"
    await run_job("change", "span() needs a ValueError if backwards", "guard", *[probe] * 4)
    assert "if low is not None and low > high:" in (project / "spans.py").read_text()


async def test_a_change_whose_own_line_crashes_is_not_kept(run_job, project):
    source = "def bar(size):\n    return str(size)\n"
    lay_out(project, {"bars.py": source})
    drafts = ["def bar(size):\n    return '=' * str(size)"] * 4
    outcome = await run_job(
        "change", "bar() should draw", "edit", *drafts, *["\n    assert bar(1) == '='"] * 4, *drafts
    )
    assert isinstance(outcome, NotDone) and (project / "bars.py").read_text() == source


BASKET = """\
class FruitBasket:
    def __init__(self):
        self.items = ["fig"]

    def take(self):
        return self.items.pop()

    def __len__(self):
        return 0


default_basket = FruitBasket()
"""


@pytest.mark.parametrize("words", ["make `'fig' in default_basket` work", "i want to use in on a FruitBasket"])
async def test_an_operator_on_a_class_or_its_object_becomes_a_special_method(run_job, model, project, words):
    lay_out(project, {"basket.py": BASKET})
    model.standing["change.special_method"] = '"__contains__"'
    probe = "\n    assert 'fig' in FruitBasket()"
    outcome = await run_job("change", words, "edit", *["self, item):\n    return item in self.items"] * 4, *[probe] * 4)
    assert isinstance(outcome, Done) and "    def __contains__(self, item):" in (project / "basket.py").read_text()


async def test_a_special_method_that_exists_is_rewritten(run_job, model, project):
    lay_out(project, {"basket.py": BASKET})
    model.standing["change.special_method"] = '"__len__"'
    drafts = ["def __len__(self):\n    return len(self.items)"] * 4
    await run_job("change", "len() of a FruitBasket is 0", "edit", *drafts, *["\n    assert len(FruitBasket())"] * 4)
    assert (project / "basket.py").read_text() == BASKET.replace("return 0", "return len(self.items)")


async def test_a_method_goes_in_the_class_that_the_request_describes(run_job, model, project):
    lay_out(project, {"basket.py": BASKET})
    model.standing["change.home"] = '"method"'
    probe = "\n    assert FruitBasket().first() == 'fig'"
    await run_job(
        "change", "put a first() on baskets", "function", *["self):\n    return self.items[0]"] * 4, *[probe] * 4
    )
    assert "    def first(self):" in (project / "basket.py").read_text()


def test_a_member_of_a_class_is_a_name_and_the_end_of_a_sentence_is_not():
    assert Request("Cache.pop is slow. fix it, see example.com").names == ["Cache.pop"]


async def test_a_change_of_behaviour_never_goes_to_a_test_that_has_its_words(run_job, model, project):
    lay_out(project, {"test_more.py": "def test_lookup_ignores_spaces():\n    assert True\n"})
    model.otherwise = "-"
    await run_job("change", "the country lookup ignores spaces", "edit")
    assert run_job.steps[0] == "rewriting country in codes.py"


def test_a_draft_that_only_drops_a_last_comma_changes_nothing():
    with pytest.raises(Rejected, match="changes nothing"):
        sound_draft(SourceFile.of("a.js", "f({\n  a: 1,\n});"), ["f({", "  a: 1", "})"])


async def test_a_default_is_changed_where_it_has_a_value_and_not_where_it_is_none(run_job, project):
    lay_out(project, {"toolrc": "row_limit = 1000\n", "tool.py": "def show(row_limit=None):\n    pass\n"})
    assert isinstance(await run_job("change", "raise the row limit to 5000", "value", *[" 5000"] * 3), Done)
    assert (project / "toolrc").read_text() == "row_limit = 5000\n"


async def test_a_switch_is_not_turned_for_a_request_that_gives_a_number(run_job, project):
    lay_out(project, {"proxy.py": "KEEP_PORT = True\n"})
    assert isinstance(await run_job("change", "change the port to 3000", "value", *[" False"] * 3), NotDone)
    assert (project / "proxy.py").read_text() == "KEEP_PORT = True\n"


OTHER_RULES = "".join(f"\n  other{n}: () => {{\n    return Rule(state)\n  }},\n" for n in range(12))
RULES = """\
const Rule = (state = {}) => ({
  // The least.
  least: n => {
    return Rule({ ...state, least: n })
  },
OTHERS
  valueOf: () => state
})
module.exports = { Rule }
""".replace("OTHERS", OTHER_RULES)
TEST_RULES = """\
const test = require('node:test')
const { Rule } = require('./rules')

test('least', t => {
  const start = { name: 'age' }
  t.assert.deepEqual(
    Rule(start).least(2).valueOf(),
    { name: 'age', least: 2 }
  )
})
"""
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")


@needs_node
async def test_a_method_of_an_object_that_a_function_builds_is_probed_as_the_tests_call_it(run_job, model, project):
    lay_out(project, {"rules.js": RULES, "rules.test.js": TEST_RULES})
    model.standing["change.guard"] = " (n < 0) {\n  throw new Error('negative')\n}"
    probe = "assert.throws(() => Rule(start).least(-1))"  # wisp writes the line that sets `start`.
    assert isinstance(await run_job("change", "least(-1) should throw", "guard", *[probe] * 4), Done)
    assert "  least: n => {\n    if (n < 0) {" in (project / "rules.js").read_text()
    assert "assert.deepEqual(Rule(start).least(2).valueOf(), { name: 'age', least: 2 });" in str(model.requests[-1])


@needs_node
async def test_an_object_gains_a_method_beside_those_that_are_named(run_job, project):
    lay_out(project, {"rules.js": RULES, "rules.test.js": TEST_RULES})
    probe = "assert.deepEqual(Rule(start).adult().valueOf().least, 18)"
    replies = [*[" () => Rule(state).least(18),"] * 4, *[probe] * 4]
    assert isinstance(await run_job("change", "add adult() as short for least(18)", "function", *replies), Done)
    assert "least: n })\n  },\n\n  adult: () => Rule(state).least(18),\n\n" in (project / "rules.js").read_text()


async def test_the_function_that_does_the_work_comes_before_a_name_with_the_requests_word(run_job, model, project):
    errors = 'class AudienceError(Exception):\n    pass\n\n\nAUDIENCE = "all"\n'
    check = "def check(claims, audience):\n    if claims['aud'] != audience:\n        raise KeyError(audience)\n"
    lay_out(project, {"errors.py": errors, "claims.py": check})
    model.otherwise = "-"
    await run_job("change", "compare the audience of the claims in any letter case", "edit")
    assert run_job.steps[0] == "rewriting check in claims.py"


async def test_a_file_that_the_program_deals_with_is_not_where_the_change_goes(run_job, model, project):
    lay_out(project, {"kinds.py": 'TEST_FILES = ["test_*.py", "*_test.py"]\n'})
    model.standing["change.file_role"] = '"something it deals with"'
    await run_job("change", "count conftest.py among the test files", "edit", *['add "conftest.py"'] * 3)
    assert '"conftest.py"]' in (project / "kinds.py").read_text()


def test_a_word_or_a_call_is_not_taken_for_a_file(project):
    lay_out(project, {"setup.py": "", "README.md": ""})
    request = Request.of("Cart().add_item(1) breaks the setup, see the readme", project)
    assert (request.files, request.new_files, request.names) == (("README.md",), (), ["Cart", "add_item"])


@needs_node
async def test_an_export_is_not_named_after_the_module_that_it_is_reached_through(run_job, project):
    lay_out(project, {"index.js": "const MASK = 'x'\nfunction hideIt () {}\nmodule.exports = hideIt\n"})
    await run_job("change", "export the mask as hideIt.MASK", "export", "MASK")
    assert (project / "index.js").read_text().endswith("module.exports.MASK = MASK\n")


async def test_a_probe_that_gives_a_text_for_a_path_is_tried_with_a_path(run_job, model, project):
    lay_out(project, {"kinds.py": 'def is_source(path):\n    return path.suffix == ".py"\n'})
    model.standing["change.guard"] = ' path.suffix == ".pyi":\n    return True'
    probe = "\n    assert is_source('a.pyi')"
    assert isinstance(await run_job("change", "is_source should take stubs too", "guard", *[probe] * 4), Done)
    assert "is_source(Path('a.pyi'))" in run_job.reply.text


async def test_an_item_goes_in_its_list_though_the_model_calls_it_a_value(run_job, project):
    source = 'PREFIXES = {"van", "de"}\n\n\ndef as_row(name):\n    return {"last": name.last or ""}\n'
    lay_out(project, {"names.py": source})
    await run_job("change", "add ter to the last name prefixes", "value", *['add "ter"'] * 3)
    assert (project / "names.py").read_text() == source.replace('"de"', '"de", "ter"')


@needs_node
async def test_a_method_goes_beside_those_of_a_prototype_and_not_in_an_example(run_job, model, project):
    methods = "".join(f"\nCart.prototype.{name} = function () {{\n  return 1\n}}\n" for name in ("add", "pay"))
    lay_out(project, {"index.js": f"function Cart () {{}}\n{methods}", "example.js": "const cart = 1\n"})
    model.standing["change.home"] = '"method"'
    model.otherwise = "Cart.prototype.size = function () {\n  return 0\n}"
    await run_job("change", "the cart needs a size() method", "function")
    assert run_job.steps[0] == "writing a function for index.js"


async def test_only_the_quoted_part_of_a_message_is_reworded_and_its_test_is_not_written_twice(run_job, project):
    source = 'def put(size):\n    raise ValueError("box: value too large")\n'
    test = "import pytest, box\ndef test_put():\n    pytest.raises(ValueError, box.put, 10).match('value too large')\n"
    lay_out(project, {"box.py": source, "test_box.py": test})
    words = '"value too large" should read "no room", tests too'
    assert isinstance(await run_job("change", words, "message and test", picks("put:2")), Done)
    assert '"box: no room"' in (project / "box.py").read_text()
    assert (project / "test_box.py").read_text() == test.replace("value too large", "no room")


@pytest.mark.parametrize(("call", "expected"), [("log.say(4)", ["Log.say"]), ("json.say(4)", [])])
async def test_a_method_is_named_through_any_object_but_not_through_a_library(project, call, expected):
    lay_out(project, {"logs.py": "import json\n\n\nclass Log:\n    def say(self, text):\n        pass\n"})
    code = CodeMap.of(project, project_files(project))
    survey = Survey(code, code.files, Request(f"{call} crashes"))
    assert [one.definition.full_name for one in survey.named] == expected


async def test_a_key_with_many_values_in_the_source_is_no_setting(run_job, project):
    rules = "".join(
        f"def {kind}_rule():\n    return check({{'type': '{kind}'}})\n\n\n" for kind in ("list", "dict", "set")
    )
    lay_out(project, {"rules.py": rules})
    outcome = await run_job("change", "i need 'type': 'decimal' to work", "value", picks("none of these"))
    assert outcome.verdict == "not-done" and "is now" not in outcome.summary
    assert "_rule.type" not in str(run_job.model_server.requests) and (project / "rules.py").read_text() == rules
