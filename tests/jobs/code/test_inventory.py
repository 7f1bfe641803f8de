import pytest

from tests.support.threads import lay_out
from wisp.journal.outcomes import Done, NotDone, Place, Unsure

ZOO = {
    "zoo/__init__.py": "",
    "zoo/errors.py": "class ZooError(Exception):\n    pass\n\n\nclass Escaped(ZooError):\n    pass\n\n\n"
    "class Gone(Escaped):\n    pass\n",
    "zoo/pens.py": "SIZE = 3\n\n\nclass Pen:\n    def lock(self):\n        pass\n\n"
    "    def _oil(self):\n        pass\n\n\n"
    "def build():\n    def measure():\n        return SIZE\n\n    return Pen()\n",
    "tests/test_pens.py": "def helper():\n    pass\n\n\ndef test_lock():\n    pass\n",
    "tests/gates.test.js": "it('opens', () => {})\ntest.skip(\"shuts\", () => {})\n",
}


@pytest.fixture(autouse=True)
def zoo(project):
    lay_out(project, ZOO)


def labels(outcome):
    return [finding.label for finding in outcome.findings if isinstance(finding, Place)]


@pytest.mark.parametrize(
    ("words", "wanted", "expected"),
    [
        ("what functions are in pens.py", "all functions", ["Pen.lock", "Pen._oil", "build"]),
        ("what methods has Pen got", "all functions", ["Pen.lock", "Pen._oil"]),
        ("public api of pens.py", "public definitions", ["SIZE", "Pen", "Pen.lock", "build"]),
        ("list the errors", "all exceptions", ["ZooError", "Escaped", "Gone"]),
        ("what extends ZooError", "all subclasses", ["Escaped", "Gone"]),
        ("what extends Exception", "all subclasses", ["ZooError", "Escaped", "Gone"]),
        ("what extends Gone", "all subclasses", []),
        ("which constants are there", "all constants", ["SIZE"]),
        ("how many tests are there", "all tests", ["opens", "shuts", "test_lock"]),
        ("how many tests are there for pens", "all tests", ["test_lock"]),
    ],
)
async def test_the_list_and_its_count_come_from_the_map(run_job, words, wanted, expected):
    outcome = await run_job("inventory", words, wanted)
    assert isinstance(outcome, Done) and sorted(labels(outcome)) == sorted(expected)
    assert outcome.summary.startswith(f"{len(expected)} ")


async def test_the_longest_come_first(run_job):
    assert labels(await run_job("inventory", "biggest function?", "longest functions"))[0] == "build, 5 lines"


async def test_many_are_counted_by_file(run_job, project):
    lay_out(project, {"zoo/feed.py": "".join(f"def feed_{number}():\n    pass\n" for number in range(30))})
    outcome = await run_job("inventory", "how many functions", "all functions")
    assert outcome.summary.startswith("33 functions")
    assert [label.partition(":")[0] for label in labels(outcome)] == ["30", "3"]


async def test_a_condition_that_is_not_followed_makes_the_list_unsure(run_job):
    outcome = await run_job("inventory", "which functions in pens.py have no docstring", "certain functions")
    assert isinstance(outcome, Unsure) and "not only those" in outcome.doubt


@pytest.mark.parametrize("words", ["functions in cages.py", "methods of BigCage", "what extends BigCage"])
async def test_a_place_that_does_not_exist_is_not_taken_for_the_whole_project(run_job, words):
    outcome = await run_job("inventory", words, "all subclasses" if "extends" in words else "all functions")
    assert isinstance(outcome, NotDone) and words.split()[-1] in outcome.summary


PROGRAMS = {
    "app/cli.py": """\
import os
HOME = os.environ.get("APP_HOME") or os.getenv('APP_ROOT')
# os.environ["ONLY_A_REMARK"]
parser.add_argument(
    "-q", "--quiet", help="--not-this")
commands.add_parser("sync")

@cli.command()
@click.option("--dry/--no-dry")
def clean(dry): ...

@cli.command(name="gh-deploy")
def deploy(): ...

@app.post("/orders/<id>")
def order(id):
    return session.get("/not-a-route")
""",
    "app/serve.js": """\
const help = [
  '  -p --port    Port to use',
]
program.option('-v, --verbose', 'Say more')
router.get('/health', () => process.env.PORT)
""",
    "app/main.go": 'package main\n\nvar n = flag.Int("workers", 1, os.Getenv("APP_HOME"))\n',
    "tests/test_env.py": 'import os\nos.environ["IN_A_TEST"]\n',
}


@pytest.mark.parametrize(
    ("sort", "expected"),
    [
        ("environment variables", {"APP_HOME", "APP_ROOT", "PORT"}),
        ("command-line options", {"-q --quiet", "--dry --no-dry", "-p --port", "-v --verbose", "workers"}),
        ("commands", {"sync", "clean", "gh-deploy"}),
        ("routes", {"post /orders/<id>", "get /health"}),
    ],
)
async def test_what_a_program_offers_to_the_outside_is_listed(run_job, project, sort, expected):
    lay_out(project, PROGRAMS)
    outcome = await run_job("inventory", "what has it got", f"all {sort}")
    assert isinstance(outcome, Done) and sorted(labels(outcome)) == sorted(expected)


@pytest.mark.parametrize("wanted", ["all routes", "all other things"])
async def test_what_no_pattern_finds_is_searched_for_and_not_denied(run_job, wanted):
    outcome = await run_job("inventory", "the lock method", wanted)
    assert isinstance(outcome, Unsure) and "Pen.lock" in labels(outcome)
