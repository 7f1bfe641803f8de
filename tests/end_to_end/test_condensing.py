import gzip
import json
import os
import subprocess
import zipfile

import pytest

from tests.support.cli import logged, run_wisp
from wisp.condense.condenser_table import MODULES
from wisp.faces.cli.condensers import command_named
from wisp.faces.cli.group import COMMANDS

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3

pytestmark = pytest.mark.usefixtures("home")


@pytest.mark.parametrize("name", MODULES)
def test_every_condenser_is_a_subcommand(name):
    assert name in COMMANDS
    assert "as_json" in [parameter.name for parameter in command_named(name).params]


def test_triage_exits_as_its_command_did(project):
    result = run_wisp("triage", "-y", "--json", "--", "sh", "-c", "echo 'a.c:1: error: no' >&2; exit 7", cwd=project)
    assert (result.returncode, json.loads(result.stdout)["findings"][0]["location"]) == (7, "a.c:1")


def test_the_raw_output_is_read_by_the_handle_that_ends_a_result(project):
    handle = run_wisp("triage", "-y", "--", f"seq 9; echo {TOKEN}; false", cwd=project).stdout.split()[-1]
    assert run_wisp("raw-output", handle, "--from", "-2").stdout == "9\t9\n10\t[REDACTED:github-token]\n"


def test_a_locale_that_lacks_a_character_still_gets_the_report():
    result = run_wisp("triage", input="a.c:1: error: ‘x’\n", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert result.stdout.endswith("error\ta.c:1\t?x?\n")


def test_a_risky_command_needs_approval(project):
    result = run_wisp("triage", "--", "touch", "made", cwd=project)
    assert (result.returncode, "--yes" in result.stderr, (project / "made").exists()) == (1, True, False)


def test_a_scan_reads_on_past_a_missing_file_and_logs_no_secret(home, project):
    (project / ".env").write_text(f"TOKEN={TOKEN}\n")
    files = run_wisp("scan", "missing", ".env", cwd=project)
    command = run_wisp("scan", "-y", "--", "cat .env", cwd=project)
    assert (files.returncode, command.returncode, run_wisp("scan", input="clean").returncode) == (1, 1, 0)
    assert ("cannot read missing" in files.stderr, ".env: 1 credential" in files.stdout) == (True, True)
    assert TOKEN not in f"{files}{command}{logged(home)}"


def test_a_scan_that_could_not_read_everything_does_not_pass(project):
    (project / "cut.gz").write_bytes(gzip.compress(b"clean\n" * 999)[:-9])
    with zipfile.ZipFile(project / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", TOKEN * 9)
    for name in ("cut.gz", "a.zip"):
        result = run_wisp("scan", name, cwd=project)
        assert (result.returncode, "in the part that could be read" in result.stdout) == (1, True)


def test_a_long_pipe_is_redacted_whole():
    text = f"{TOKEN}\n" + "a line\n" * 400_000
    result = run_wisp("redact", input=text)
    assert (result.returncode, result.stdout == text.replace(TOKEN, "[REDACTED:github-token#1]")) == (0, True)


def test_redact_is_a_filter_with_no_cap():
    result = run_wisp("redact", input=f"{'text ' * 9000}{TOKEN}\n")
    assert (result.stdout, "1 value" in result.stderr) == (f"{'text ' * 9000}[REDACTED:github-token#1]\n", True)


def test_a_draft_is_of_what_is_staged_unless_a_diff_is_piped(home, project, model_server):
    model_server.configure(home)
    model_server.script(*[{"summary": "adds a note"}, {"subject": "add a note."}] * 3)
    subprocess.run("git init -q; echo hi >note; git add note", shell=True, cwd=project, check=True)
    staged = run_wisp("draft", cwd=project, input=None, stdin=subprocess.DEVNULL)
    piped = run_wisp("draft", "changelog", input="--- a/f\n+++ b/f\n@@ -0,0 +1 @@\n+hi\n")
    assert (staged.stdout.startswith("Add a note\n\nWhy: <"), piped.stdout) == (True, "- Add a note\n")
    empty = run_wisp("draft", cwd=project, input="")
    assert (empty.stdout, "what git has staged" in empty.stderr) == (staged.stdout, True)


def test_a_scan_of_nothing_does_not_look_like_a_clean_one():
    assert run_wisp("scan", input=None, stdin=subprocess.DEVNULL).returncode == 64
    assert "the input is empty" in run_wisp("scan", input="").stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [("triage --max-findings 0", "--max-findings must"), ("draft comit", "mean commit"), ("triage a -- b", "not both")],
)
def test_bad_usage_names_the_remedy(arguments, words):
    result = run_wisp(*arguments.split())
    assert (result.returncode, words in result.stderr) == (64, True)
