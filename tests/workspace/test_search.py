import resource
import subprocess
import sys

import pytest
import trio
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.threads import lay_out
from wisp.workspace.files import IgnoreRules, nearest_paths, outline, paths_for, project_files
from wisp.workspace.search import search
from wisp.workspace.terms import stem_of


def places(project, query):
    return [f"{hit.path.name}:{hit.line}" for hit in search(query, project_files(project), project, 5).hits]


def test_what_is_ignored_made_or_linked_is_no_part_of_the_project(project, tmp_path):
    names = ["a.py", "a.log", "out/b.py", "src/keep.log", "src/c.py", "node_modules/d.js", "env/pyvenv.cfg"]
    lay_out(
        project, dict.fromkeys(names, "") | {".gitignore": "\ufeff*.log\r\nout/\r\n", "src/.gitignore": "!keep.log"}
    )
    (project / ".git").mkdir()
    (project / "link").symlink_to(tmp_path)
    (project / "src/other.log").touch()
    assert [path.name for path in project_files(project)] == [".gitignore", "a.py", ".gitignore", "c.py", "keep.log"]
    assert [path.name for path in project_files(project / "src")] == [".gitignore", "c.py", "keep.log"]
    assert [path.name for path in project_files(project / "out")] == ["b.py"]


def test_a_wrong_path_leads_to_the_nearest_and_the_outline_stays_short(project):
    lay_out(project, {"src/parser.py": "", "README.md": "", "big.csv": "x" * 70_000})
    assert nearest_paths("lib/praser.py", project) == ["src/parser.py"]
    assert nearest_paths("readme", project) == ["README.md"]
    assert nearest_paths("unrelated.py", project) == []
    assert outline(project) == "src/ (parser.py), README.md, big.csv (68.4 KiB)"
    lay_out(project, {f"note{number}.txt": "" for number in range(500)})
    assert len(outline(project)) < 500 and outline(project).startswith("src/") and outline(project).endswith(" more")


def test_a_definition_comes_before_its_uses_and_source_before_tests(project):
    use = "load_config()\n"
    lay_out(project, {"a.py": use * 50, "tests/b.py": f"def {use}", "z.py": "\n\ndef load_config():\n    pass\n"})
    assert places(project, "load_config")[0] == places(project, "where is the config loaded?")[0] == "z.py:3"


def test_what_a_line_is_inside_counts_for_it(project):
    classes = (f"class {name}:\n" + "    pass\n" * 9 + "    retries = 3\n" for name in ("Mailer", "Uploader", "Poller"))
    lay_out(project, {"a.py": "".join(classes)})
    assert "a.py:22" in places(project, "uploader retries")[:2]
    assert "a.py:11" not in places(project, "uploader retries")[:2]


@pytest.mark.parametrize(
    "save", [str.encode, lambda text: b"\xef\xbb\xbf" + text.upper().replace("\n", "\r\n").encode()]
)
def test_every_line_of_a_large_file_is_counted(project, save):
    usual = "request served\n" * 999
    lay_out(project, {"a.log": save((usual + "disk failure\n") * 200 + "needle\n")})
    assert search("disk failures", project_files(project), project, 5).lines == 200
    assert places(project, "needle") == ["a.log:200001"]


def test_a_pattern_is_matched_and_a_long_line_is_cut_around_the_match(project):
    lay_out(project, {"a.txt": "id 12\nid x\n" + "word " * 500 + "needle" + " word" * 500, "b.bin": b"\0needle"})
    assert places(project, r"id \d+") == ["a.txt:1"]
    [hit] = search("needle (", project_files(project), project, 5).hits
    assert "needle" in hit.lines[0] and len(hit.lines[0]) < 300


@pytest.mark.parametrize(("query", "count"), [("10.0.0.1", 1), ("user42", 1), ("5000", 1), ("2024-01", 2), ("=>", 1)])
def test_a_number_is_not_counted_inside_a_longer_one_and_signs_can_be_found(project, query, count):
    lay_out(project, {"a.log": "2024-01-05 10.0.0.1 user42 => 5000ms\n2024-01-06 110.0.0.12 user421 15000 50001\n"})
    assert search(query, [project / "a.log"], project, 5).lines == count


def test_a_definition_with_all_the_words_beats_a_changelog_and_comes_whole(project):
    body = "def wait(answer):\n    retry = answer.later\n\n    return backoff(retry)\n"
    lay_out(project, {"CHANGES.rst": "1.0\n---\n" + "- Fix retry backoff.\n" * 40, "src/net.py": body})
    best = search("how does retry backoff work", project_files(project), project, 5).hits[0]
    assert (best.inside, best.lines) == ("wait", tuple(body.splitlines()))
    assert places(project, "retry backoff in the changelog")[0].startswith("CHANGES.rst")


def test_the_words_that_no_readable_file_holds_are_named_and_a_secret_is_not_counted(project):
    lay_out(project, {"a.txt": "port 80\n".encode("utf-16"), ".env": "port redis\n"})
    found = search("redis port", project_files(project), project, 5, may_read=lambda path: ".env" not in path)
    assert ([term.word for term in found.absent], found.lines) == (["redis"], 1)


def test_a_tracked_file_is_never_ignored_and_git_starts_nothing_for_it(project):
    lay_out(project, {".gitignore": "out/\n*.gen\n", "out/kept.py": "", "out/junk.py": "", "a.gen": "", "b.gen": ""})
    for line in ("init -q", "add -f out/kept.py a.gen"):
        subprocess.run(["git", *line.split()], cwd=project, check=True)
    subprocess.run(["git", "config", "core.fsmonitor", "touch started"], cwd=project, check=True)
    assert [path.name for path in project_files(project)] == [".gitignore", "a.gen", "kept.py"]
    assert not (project / "started").exists()


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("any errors in the logs?", ["app.log"]),
        ("how many orders", ["data/orders.csv"]),
        ("what is in Data/", ["data/notes.txt", "data/orders.csv"]),
        ("where is the port set", []),
    ],
)
def test_what_is_ignored_is_searched_if_the_request_means_it(project, request_, expected):
    lay_out(project, {".gitignore": "data/\n*.log\n", "app.log": "", "data/orders.csv": "", "data/notes.txt": ""})
    assert list(paths_for(request_, project))[1:] == [str(project / name) for name in expected]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(["a", "b", "*", "**", "/", "?", "[ab]", ".", "\\ ", " "]), max_size=5))
def test_the_quick_test_passes_over_nothing_that_the_full_rules_ignore(tmp_path_factory, pieces):
    folder = tmp_path_factory.mktemp("rules")
    (folder / ".gitignore").write_text("".join(pieces))
    rules = IgnoreRules(str(folder), None)
    for name in ("a", "b", "ab", "a.b", "a ", "a/a", "a/b", "b/a.b", "a/b/a"):
        path = folder / name
        is_reached = not any(rules.ignores(f"{above}/") for above in path.parents[: name.count("/")])
        if is_reached and rules.ignores(str(path)):
            assert rules.may_ignore(str(path), path.name)


_UNDER_A_CAP = """
import sys
from pathlib import Path
from wisp.workspace.patterns import PatternRefused
from wisp.workspace.search import search
try:
    search(sys.argv[1], [Path("a.txt").absolute()], Path.cwd(), 5)
except PatternRefused as refusal:
    print(refusal)
"""


@pytest.mark.parametrize(
    ("pattern", "line", "why"),
    [
        (r"((\w{1000}){1000}){1000}", "a", "more than 10,000 times"),
        ("(" * 40 + "a+" + ")+" * 40, "a", "more than 10,000 times"),
        (r"^((?1)a)", "a", "recursion"),
        (r"^(a|aa)+$", "a" * 80 + "b", "on one line"),
        (r"^(a|aa)+$", "a" * 20 + "b", "a second for each megabyte"),
    ],
)
def test_a_pattern_past_a_limit_is_refused_within_a_cap_on_memory_and_time(project, pattern, line, why):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (8, 8))
        if sys.platform == "linux":
            resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))

    (project / "a.txt").write_text(f"{line}\n" * (870_000 // len(line)))
    ran = subprocess.run(
        [sys.executable, "-c", _UNDER_A_CAP, pattern], cwd=project, preexec_fn=cap, capture_output=True
    )
    assert why in ran.stdout.decode()


async def test_a_slow_pattern_can_be_cancelled_in_the_middle_of_a_block(project):
    (project / "a.txt").write_text(("a" * 20 + "b\n") * 40_000)
    checks = []

    def checkpoint():
        checks.append(None)
        if len(checks) == 4:
            trio.from_thread.run_sync(scope.cancel)
        trio.from_thread.check_cancelled()

    with trio.CancelScope() as scope:
        await trio.to_thread.run_sync(search, "^(a|aa)+$", [project / "a.txt"], project, 5, checkpoint)
    assert scope.cancelled_caught


@pytest.mark.parametrize(
    "words", ["value values valued", "line lines", "sentence sentences", "box boxes", "copy copies"]
)
def test_the_forms_of_a_word_have_one_stem(words):
    assert len(set(map(stem_of, words.split()))) == 1
