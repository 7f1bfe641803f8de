"""Finding the fault and repairing it, with real test runners and a model that says what it is told to."""

import json
import re
import shutil
import subprocess
import sys

import pytest
import trio

from tests.support.cli import logged
from tests.support.model_server import STALL
from tests.support.threads import conversation, lay_out
from wisp.config.edit import store
from wisp.jobs.asking import Rejected
from wisp.jobs.change.drafts import Draft
from wisp.jobs.code import why_failing
from wisp.jobs.repair.corrections import with_line_corrected, with_whole_rewritten
from wisp.jobs.repair.diagnose import check_meant
from wisp.jobs.repair.failures import Failure, read_failures
from wisp.jobs.repair.overfit import fits_the_test, is_a_shortcut, returns_the_expected_value
from wisp.jobs.repair.suspect_code import SuspectCode
from wisp.jobs.repair.suspects import WEIGHTS, Evidence, Span, Suspect, rank
from wisp.journal.outcomes import Done, NotDone, Place, Unsure
from wisp.journal.results import CommandResult
from wisp.tools.tool import CheckRun
from wisp.workspace.code_map import CodeMap, SourceFile
from wisp.workspace.files import project_files

# The tests reach each function through a table, so that neither a name nor the stack leads to the faulty one.
SOURCE = """\
def first(value):
    return value + 1


def second(value):
    if value > 10:
        return value + 2
    return value * 2


def third(value):
    return value - 1


def apply(step, value):
    return [first, second, third][step](value)
"""
SUITE = """\
import unittest

from steps import apply


class Steps(unittest.TestCase):
    def test_a(self):
        open("runs", "a").write("a")
        self.assertEqual([apply(step, 3) for step in range(3)], [4, 6, 2])

    def test_b(self):
        self.assertEqual([apply(step, 11) for step in range(3)], [12, 22, 10])
"""
FILES = {"steps.py": SOURCE, "test_steps.py": SUITE, "Makefile": f"test:\n\t{sys.executable} -m unittest -q\n"}
PYTEST = f"PYTHONPATH=. PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q -p no:cacheprovider"
UNITTEST = f"{sys.executable} -m unittest -q"

JS_SOURCE = """\
function first(value) {
  return value + 1;
}
function second(value) {
  if (value > 10) {
    return value + 2;
  }
  return value * 2;
}
module.exports = function (step, value) {
  return [first, second][step](value);
};
"""
NODE_TEST = """\
const { test } = require('node:test');
const { deepEqual } = require('assert');
const run = require('../');
test('a', () => deepEqual([run(0, 3), run(1, 3)], [4, 6]));
test('b', () => deepEqual([run(0, 11), run(1, 11)], [12, 22]));
"""
TAP = """\
const run = require('../');
console.log(run(0, 3) + run(1, 3) === 10 ? 'ok 1 a' : 'not ok 1 a');
console.log(run(0, 11) + run(1, 11) === 34 ? 'ok 2 b' : 'not ok 2 b');
process.exitCode = 1;
"""

needs_make = pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")


def second(line):
    """A reply that goes on from the function's first line, as wisp begins it."""
    return f"\n    if value > 10:\n        {line}\n    return value * 2\n```"


def instead(lines):
    """A reply that replaces the faulty line. A small model is first asked for one, if other tests pass."""
    return f"return value + 2\n```\nwith:\n```\n{lines}\n```"


def question_in(request):
    return [message for message in request["messages"] if message["role"] == "user"][-1]["content"]


async def fix(project, check):
    async with conversation(project, yes=True) as thread:
        return (await thread.respond("", check=check)).check


@pytest.mark.parametrize("check", [PYTEST, UNITTEST], ids=["pytest", "unittest"])
async def test_the_line_that_only_a_failing_test_runs_is_suspected_first(check, each_sandbox, model, home, project):
    store(home, ("fix", "tries"), 0)
    lay_out(project, FILES)
    best = (await fix(project, check)).suspects[0]
    assert (best.path, best.line, best.inside) == ("steps.py", 7, "second: run by 1 failing and 0 passing tests")


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
@pytest.mark.parametrize(("test", "check"), [(NODE_TEST, "node --test"), (TAP, "node test/a.js")], ids=["node", "tap"])
async def test_javascript_is_traced_too(test, check, model, home, project):
    store(home, ("fix", "tries"), 0)
    lay_out(project, {"index.js": JS_SOURCE, "package.json": "{}", "test/a.js": test})
    best = (await fix(project, check)).suspects[0]
    assert (best.path, best.line) == ("index.js", 6)


async def test_with_nothing_else_to_go_by_what_is_not_committed_is_suspected_first(model, home, project):
    store(home, ("fix", "tries"), 0)
    script = "from steps import apply\n\nassert [apply(step, 3) for step in range(3)] == [4, 6, 2]\n"
    lay_out(project, {"steps.py": SOURCE, "test_steps.py": script})
    git = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a"
    subprocess.run(git, shell=True, cwd=project, check=True)
    lay_out(project, {"steps.py": SOURCE.replace("value - 1", "value - 3")})
    best = (await fix(project, f"{sys.executable} test_steps.py")).suspects[0]
    assert best.inside.startswith("third: ") and best.inside.endswith("changed lately")


def test_with_no_trace_the_stack_and_the_calls_lead_and_no_test_is_a_suspect(project):
    rust = "fn two() -> u8 {\n    one() + 2\n}\n\nfn one() -> u8 {\n    1\n}\n\n#[test]\nfn it_is() {\n    two();\n}\n"
    files = {"lib.rs": rust, "index.js": "module.exports = function (a) {\n  return a;\n};\n", "package.json": "{}"}
    lay_out(project, files | {"test/a.js": "const lib = require('../');\nassert(lib(1));\n"})
    code = CodeMap.of(project, project_files(project))
    in_rust = Failure("it_is", "no", test_place=("lib.rs", 11), test="two();")
    assert [each.span.name for each in rank(code, Evidence([in_rust], [], {}))] == ["two", "one"]
    in_javascript = Failure("", "no", test_place=("test/a.js", 2), test="assert(lib(1));")
    assert [each.span.path for each in rank(code, Evidence([in_javascript], [], {}))] == ["index.js"]


@needs_make
async def test_a_sample_meets_the_other_tests_only_if_it_helps_the_failing_one(run_job, model, home, project):
    model.be_small()
    lay_out(project, FILES)
    runs_before = []

    def wrong(number):
        return lambda _: runs_before.append((project / "runs").read_text()) or instead(f"return value + {number}")

    store(home, ("fix", "tries"), 4)
    outcome = await run_job("fix", "fix it", wrong(3), wrong(4), wrong(5), instead("return 2 * value"))
    assert isinstance(outcome, Done) and run_job.steps == ["tries 1 to 4 of 4: second"]
    assert (project / "steps.py").read_text() == SOURCE.replace("value + 2", "2 * value")
    whole_runs = (project / "runs").read_text().count("a") - runs_before[0].count("a")
    assert whole_runs in (3, 5)  # The sample that helps, and one or two rounds of proof.


@needs_make
async def test_giving_up_hands_over_the_failure_the_suspects_and_what_was_tried(run_job, model, home, project):
    lay_out(project, FILES)
    model.otherwise = second("return value + 3")
    outcome = await run_job("fix", "fix it")
    assert isinstance(outcome, NotDone) and len(run_job.steps) == 6 and (project / "steps.py").read_text() == SOURCE
    text = run_job.reply.text
    assert "[12, 13, 10]" in text and "`steps.py:7` (second: " in text and "value + 2 → return value + 3" in text


@pytest.mark.parametrize("agrees", [False, True])
async def test_a_blind_edit_shows_the_model_the_line_and_is_kept_only_if_the_model_makes_it_too(
    agrees, model, home, project
):
    model.be_small()
    store(home, ("fix", "tries"), 17)
    lay_out(project, FILES)
    told = "seems to be in this line: return value + 2"
    right = instead("return value * 2")
    model.otherwise = lambda request: right if agrees and told in question_in(request) else "No idea."
    result = await fix(project, UNITTEST)
    assert result.passed == agrees and ("+        return value * 2" in result.suggestion) != agrees
    assert ((project / "steps.py").read_text() == SOURCE) != agrees


async def test_a_slip_that_is_not_committed_is_put_right_with_no_model(model, project):
    model.be_small()
    sound = SOURCE.replace("value + 2", "value * 2")
    lay_out(project, FILES | {"steps.py": sound})
    identity = ["-c", "user.name=Ann", "-c", "user.email=a@example.com"]
    for line in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "Start"]):
        subprocess.run(["git", *line], cwd=project, check=True)
    lay_out(project, {"steps.py": SOURCE})
    assert (await fix(project, UNITTEST)).passed
    assert (project / "steps.py").read_text() == sound and not model.requests


async def test_a_small_models_special_case_for_the_one_failing_test_is_only_suggested(model, home, project):
    model.be_small()
    store(home, ("fix", "tries"), 1)
    lay_out(project, FILES)
    model.script(instead("if value == 11:\n    return value * 2\nreturn value + 2"))
    result = await fix(project, UNITTEST)
    assert not result.passed and "+        if value == 11:" in result.suggestion
    assert (project / "steps.py").read_text() == SOURCE


async def test_a_long_function_is_repaired_by_one_line(model, home, project):
    model.be_small()
    store(home, ("fix", "tries"), 1)
    source = SOURCE.replace(
        "    if value", "".join(f"    spare_{number} = 0\n" for number in range(60)) + "    if value"
    )
    lay_out(project, FILES | {"steps.py": source})
    model.script(instead("return value * 2"))
    assert (await fix(project, UNITTEST)).passed
    assert (project / "steps.py").read_text() == source.replace("value + 2", "value * 2")
    assert "spare_0 " not in question_in(model.requests[0])


@needs_make
async def test_why_a_test_fails_is_shown_with_the_code_at_fault_and_nothing_changes(run_job, project):
    lay_out(project, FILES)
    outcome = await run_job("why_failing", "why does test_b fail?", "It adds where it should double.")
    assert isinstance(outcome, Done | Unsure) and (project / "steps.py").read_text() == SOURCE
    assert isinstance(outcome.findings[0], Place) and outcome.findings[0].location == "steps.py:6"
    assert outcome.findings[0].lines[:2] == ("    if value > 10:", "        return value + 2")
    assert re.search(
        r"(?s)test_b.*`second`.*should double.*the test fails here.*assertEqual.*\[12, 13, 10\]", run_job.reply.text
    )
    lay_out(project, {"steps.py": SOURCE.replace("value + 2", "2 * value + 0")})
    assert "No test fails" in (await run_job("why_failing", "why does it fail?")).summary


@needs_make
async def test_a_test_that_fails_in_a_helper_is_shown_by_its_own_line(run_job, model, project):
    helper = "    def check(self, *values):\n        self.assertEqual(*values)\n\n    def test_a"
    suite = SUITE.replace("self.assertEqual(", "self.check(").replace("    def test_a", helper)
    lay_out(project, FILES | {"test_steps.py": suite})
    model.be_small()
    outcome = await run_job("why_failing", "why does test_b fail?")
    assert "[12, 22, 10]" in outcome.findings[1].lines[0]


@needs_make
async def test_of_lines_that_the_same_tests_run_the_one_with_the_requests_words_comes_first(run_job, model, project):
    source = "def tidy(url):\n    url = url.strip()\n    url = url.lower()\n    return url\n"
    suite = "import unittest\nfrom urls import tidy\n\n\nclass T(unittest.TestCase):\n    def test_a(self):\n"
    lay_out(
        project,
        {"Makefile": FILES["Makefile"], "urls.py": source, "test_urls.py": suite + "        assert tidy('A') == 'A'\n"},
    )
    model.be_small()
    assert (await run_job("why_failing", "why is it lowercased?")).findings[0].location == "urls.py:3"


async def test_a_function_that_refuses_the_tests_arguments_may_get_other_parameters(model, project):
    lay_out(
        project,
        {"steps.py": SOURCE.replace("+ 2", "* 2"), "test_steps.py": SUITE.replace("step, 3)", "step, 3, by=0)")},
    )
    model.be_small()
    fixed = "def apply(step, value, by=0):\n    return [first, second, third][step](value) + by"
    model.script(*[f"\n{fixed}"] * 8)
    assert (await fix(project, UNITTEST)).passed and fixed in (project / "steps.py").read_text()


@pytest.mark.parametrize(
    ("best", "rival", "is_clear"),
    [
        ({"coverage": 0.9}, {"coverage": 0.4, "words": 1}, True),
        ({"coverage": 0.9}, {"coverage": 0.8}, False),
        ({"coverage": 0.9, "stack": 1, "words": 1}, {"coverage": 0.8}, True),
        ({"coverage": 0.9}, {"coverage": 0.4, "changed": 0.4}, False),
        ({"words": 1}, {"words": 0.1}, False),  # No test was seen to reach it.
    ],
)
def test_a_cause_is_named_only_if_it_stands_well_above_the_next(best, rival, is_clear):
    suspects = tuple(Suspect(None, dict.fromkeys(WEIGHTS, 0) | evidence, ()) for evidence in (best, rival))
    assert why_failing._is_clear(suspects) == is_clear


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: f"# coding: latin-1\n{text}".replace("> 10:", "> 10:  # café").encode("latin-1"),
        lambda text: text.replace("    ", "\t").rstrip().encode(),
    ],
    ids=["CRLF and a mark", "Latin-1", "tabs and no last line break"],
)
async def test_a_file_is_repaired_however_it_was_saved(saved, model, home, project):
    store(home, ("fix", "tries"), 1)
    lay_out(project, FILES | {"steps.py": saved(SOURCE)})
    model.script(second("return 2 * value"))
    assert (await fix(project, f"{sys.executable} -m unittest -q")).passed
    assert (project / "steps.py").read_bytes() == saved(SOURCE.replace("value + 2", "2 * value"))


async def test_a_loop_that_never_ends_is_found_and_repaired(model, home, project):
    store(home, ("commandTimeoutSeconds",), 2)
    store(home, ("fix", "tries"), 1)
    source = "def halve(n):\n    while n > 1:\n        n // 2\n    return n\n"
    lay_out(project, {"steps.py": source, "test_steps.py": "from steps import halve\n\nassert halve(8) == 1\n"})
    model.script("\n    while n > 1:\n        n //= 2\n    return n\n```")
    assert (await fix(project, f"{sys.executable} -S test_steps.py")).passed


async def test_a_check_that_cannot_start_has_no_suspect_and_asks_no_model(model, project):
    lay_out(project, FILES)
    result = await fix(project, "./no-such-runner")
    assert "no-such-runner" in result.failure and not result.suspects and not model.requests


def test_the_projects_own_pytest_is_used_though_its_environment_is_not_active(project):
    lay_out(project, {"test_a.py": "", ".venv/bin/pytest": ""})
    assert check_meant("fix it", project) == ".venv/bin/pytest -q"


@pytest.mark.parametrize(("recipe", "check"), [("tox", "pytest -q"), ("python -m unittest", "make test")])
def test_a_makefile_is_followed_unless_it_would_build_an_environment(recipe, check, project):
    lay_out(project, {"test_a.py": "", "Makefile": f"lint:\n\tnox\n\ntest:\n\t{recipe}\n"})
    assert check_meant("fix it", project) == check


def test_a_quoted_check_is_run_and_a_quoted_call_is_not(project):
    lay_out(project, {"package.json": json.dumps({"scripts": {"test": "node t.js"}})})
    assert check_meant("`total()` breaks `pytest -q tests/a.py`", project) == "pytest -q tests/a.py"
    assert check_meant("`rm -r build` makes 'total()' fail", project) == "npm test"


def excerpt_of(path, text, name):
    file = SourceFile.of(path, text)
    [found] = [one for one in file.definitions if one.name == name]
    span = Span(path, found.first, found.last, found.top, found.full_name)
    return SuspectCode.of(file, span, (found.last,), 35)


CLASS = '''\
class A:
    def f(self, n):
        """Twice n."""
        m = n%7  # Keep it small.
        # Now double it.
        return m + 2

    def g(self):
        assert self.f(1) == 2
'''


def test_only_the_change_to_the_suspects_code_is_taken():
    excerpt = excerpt_of("a.py", CLASS, "f")
    assert (excerpt.purpose, excerpt.text) == ("Twice n.", "def f(self, n):\n    m = n%7\n    return m + 2")
    reply = "```python\ndef f(self, n):\n    m = n % 7\n    return m * 2  # Fixed\ndef g(self):\n    pass\n```"
    assert with_whole_rewritten(excerpt, reply).after == CLASS.replace("m + 2", "m * 2")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "def f(n):\n    m = n // 60  # Minutes.\n    return m // 60\n"),
        ("a.c", "int f(int n) {\n#if 1\n    n = n / 60; // Minutes.\n#endif\n    return n / 60;\n}\n"),
    ],
)
def test_what_is_a_comment_goes_by_the_language(path, text):
    excerpt = excerpt_of(path, text, "f")
    assert excerpt.text == re.sub(r" +(#|//) Minutes\.", "", text).rstrip()
    reply = " 24".join(excerpt.text.rsplit(" 60", 1))
    assert with_whole_rewritten(excerpt, reply).after == " 24".join(text.rsplit(" 60", 1))


def test_a_change_to_an_assertion_is_refused():
    with pytest.raises(Rejected, match="no fix"):
        with_whole_rewritten(excerpt_of("a.py", CLASS, "g"), "def g(self):\n    assert self.f(1) == 3")


@pytest.mark.parametrize(
    ("line", "expected", "is_fitted"),
    [("if n == 11: return 22", "22", True), ("return 'a b';", '"a b"', True), ("return 22 * n", "22", False)],
)
def test_returning_just_what_the_test_expects_is_seen(line, expected, is_fitted):
    assert returns_the_expected_value(Draft("a.py", "return n", f"{line}\nreturn n"), expected) == is_fitted


@pytest.mark.parametrize(("compared", "is_fitted"), [('"abc"', True), ("11", True), ("0", False), ("limit", False)])
def test_a_comparison_with_the_tests_own_input_is_seen(compared, is_fitted):
    draft = Draft("a.py", "return n", f"if n == {compared}:\n    n += n\nreturn n")
    assert fits_the_test(draft, Failure("a", "no", test="assert f('abc', 11, 0, limit)")) == is_fitted


@pytest.mark.parametrize(
    ("after", "has_one_example", "is_shortcut"),
    [
        ("if n:\n    return\nf(n)", False, True),
        ("if n:\n    raise E\ntry:\n    f(n)\nexcept E:\n    pass", False, True),
        ("if n:\n    raise E", True, True),
        ("if n:\n    raise E", False, False),
        ("if n:\n    raise E\nf(abs(n))", True, False),
    ],
)
def test_silencing_an_error_or_deleting_what_is_in_the_way_is_no_cure(after, has_one_example, is_shortcut):
    draft = Draft("a.py", "if n:\n    raise E\nf(n)", after)
    assert is_a_shortcut(draft, has_one_example=has_one_example) == is_shortcut


BLOCK = "function f(n) {\n  let m = n;\n  if (m > 1) {\n    m = 1;\n  }\n  return m;\n}\n"


@pytest.mark.parametrize(
    ("number", "replacement", "old", "new"),
    [
        (3, "if (m > 2) {", "> 1", "> 2"),
        (3, "if (m > 2) {\n  m = 1;", "> 1", "> 2"),
        (3, "if (m > 1) {\n  m = 2;\n}", "= 1", "= 2"),
        (3, "let m = n;\nif (m > 2) {", "> 1", "> 2"),
        (3, "m++;\nif (m > 1) {", "  if", "  m++;\n  if"),
        (2, "let m = n;\nm++;", "  if", "  m++;\n  if"),
    ],
)
def test_what_a_replacement_repeats_of_the_lines_around_it_does_not_come_twice(number, replacement, old, new):
    assert with_line_corrected(SourceFile.of("a.js", BLOCK), number, replacement).after == BLOCK.replace(old, new)


async def test_the_part_of_a_cure_that_no_test_needs_is_left_out(model, home, project):
    model.be_small()
    store(home, ("fix", "tries"), 1)
    source = "def scale(n):\n    limit = 100\n    n = min(n, limit)\n    return n + 2\n"
    lay_out(project, {"steps.py": source, "test_steps.py": "from steps import scale\n\nassert scale(3) == 6\n"})
    model.script("\n    limit = 50\n    n = min(n, limit)\n    return n * 2\n```")
    assert (await fix(project, f"{sys.executable} -S test_steps.py")).passed
    assert (project / "steps.py").read_text() == source.replace("+ 2", "* 2")


async def test_a_small_model_that_copies_the_bug_is_asked_again_from_the_description_alone(model, home, project):
    model.be_small()
    store(home, ("fix", "tries"), 9)
    about = "Return twice the number that is given, whether that number is positive, negative or zero."
    source = f'def twice(n):\n    """{about}"""\n    return n + 2\n'
    lay_out(project, {"steps.py": source, "test_steps.py": "from steps import twice\n\nassert twice(3) == 6\n"})
    model.otherwise = lambda asked: "\n    return n + 2\n```" if "n + 2" in question_in(asked) else "\n    return n + n"
    assert (await fix(project, f"{sys.executable} -S test_steps.py")).passed
    assert (project / "steps.py").read_text() == source.replace("n + 2", "n + n")


@needs_make
async def test_when_the_time_runs_out_the_suspects_are_handed_over(run_job, model, home, project):
    store(home, ("fix", "seconds"), 1)
    lay_out(project, FILES)
    model.otherwise = STALL
    assert isinstance(await run_job("fix", "fix it"), NotDone)
    assert "`steps.py:7` (second: " in run_job.reply.text and "time for fixing ran out" in run_job.reply.text


@needs_make
async def test_a_fix_that_is_stopped_says_which_code_it_suspected(model, home, project):
    lay_out(project, FILES)
    token = trio.lowlevel.current_trio_token()
    async with conversation(project, yes=True) as thread:
        with trio.CancelScope() as scope:
            model.otherwise = lambda _: token.run_sync_soon(scope.cancel) or STALL
            await thread.respond("fix it", job="fix")
    outcomes = [event["details"] for event in logged(home) if event["kind"] == "job.outcome"]
    assert "steps.py:7" in outcomes[0]["text"] and "it was stopped" in outcomes[0]["text"]


def test_the_model_sees_only_the_subtest_that_failed(project):
    test = """\
test('all', function (t) {
    t.test('one', function (st) {
        st.end();
    });
    t.test('two', function (st) {
        var n = 2;
        st.deepEqual(
            f(1), 1
        );
        st.equal(f(n), 4);
    });
});
"""
    output = f"not ok 2 should be equal\n  ---\n    at: Test.<anonymous> ({project}/test/a.js:10:12)\n  ...\n"
    lay_out(project, {"test/a.js": test})
    run = CheckRun(CommandResult("npm test", 1, f"TAP version 13\n# two\n{output}", ""))
    [failure] = read_failures(run, CodeMap.of(project, project_files(project)))
    assert failure.test == "t.test('two', function (st) {\n    var n = 2;\n    st.equal(f(n), 4);"


@pytest.mark.parametrize(
    ("assertion", "compared", "values"),
    [
        ("twice(3) == 6", "5 == 6", ("6", "5")),
        ("6 == twice(3)", "6 == 5", ("6", "5")),
        ("twice(3) == add(3, 3)", "5 == 6", ("6", "")),
    ],
)
def test_the_expected_value_is_the_one_that_the_test_holds(assertion, compared, values, project):
    lay_out(project, {"test_a.py": f"def test_a():\n    assert {assertion}\n"})
    report = f">   assert {assertion}\nE   assert {compared}\n\ntest_a.py:2: AssertionError"
    output = f"=== FAILURES ===\n___ test_a ___\n\n{report}\n"
    run = CheckRun(CommandResult("pytest", 1, output, ""))
    [failure] = read_failures(run, CodeMap.of(project, project_files(project)))
    assert (failure.expected, failure.actual) == values


async def test_a_bug_that_is_described_and_that_no_test_shows_goes_to_the_change_job(run_job):
    outcome = await run_job("fix", "the heading should be bold when the list is empty")
    assert outcome.task.job == "change"


@pytest.mark.parametrize(("asked_of", "is_missing"), [("Cart()", True), ("Cart().items", False)])
async def test_a_method_that_the_project_lacks_is_named(run_job, project, python_on_the_path, asked_of, is_missing):
    test = f"from cart import Cart\n\n\ndef test_size():\n    assert {asked_of}.size() == 0\n"
    lay_out(
        project, {"cart.py": "class Cart:\n    def __init__(self):\n        self.items = []\n", "test_cart.py": test}
    )
    outcome = await run_job("why_failing", "why does test_size fail?", "It is a list.")
    assert ("`size` is not defined" in outcome.summary) == is_missing
