import json
import os
import re
import signal
import subprocess
import sys

from tests.support.cli import PATIENCE, WISP, logged, run_wisp


def test_help_and_version_import_nothing_heavy():
    probe = subprocess.run([sys.executable, "-X", "importtime", "-m", "wisp", "--help"], capture_output=True, text=True)
    assert "respond" in probe.stdout
    assert not re.search(r"\| +(trio|attrs|httpx)$", probe.stderr, re.MULTILINE)
    assert re.fullmatch(r"\d+\.\d+\.\d+(-dev\+[0-9a-f]+)?\n", run_wisp("--version").stdout)


def test_a_turn_starts_without_the_work_of_its_tools():
    code = "import sys, wisp.faces.cli.respond; print(*sys.modules)"
    loaded = set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split())
    assert "wisp.tools.project_tools" in loaded
    assert not loaded & {"sqlite3", "wisp.workspace.edits", "wisp.workspace.search", "wisp.shell.diagnosis"}


def test_looking_creates_no_home(home):
    assert "edit_file" in [tool["name"] for tool in json.loads(run_wisp("tools", "--json").stdout)]
    assert json.loads(run_wisp("config").stdout)["runCommand"]["timeoutSeconds"] == 120
    assert run_wisp("logs").returncode == 0
    assert not home.root.exists()


def test_a_change_is_audited_and_followed(home):
    changed = run_wisp("config", "set", "approval.threshold", "never")
    assert changed.stdout == "approval.threshold = never\n" and "lowers wisp's guard" in changed.stderr
    with subprocess.Popen([WISP, "logs", "-f", "--kind", "config.change"], stdout=subprocess.PIPE, text=True) as logs:
        assert "new=never" in logs.stdout.readline()
        run_wisp("config", "set", "audit.enabled", "off")
        assert "path=audit.enabled" in logs.stdout.readline()
        logs.send_signal(signal.SIGINT)
        assert logs.wait(PATIENCE) == 130


def test_a_malformed_config_exits_64(home):
    home.root.mkdir()
    home.config_file.write_text("{")
    done = run_wisp("hello")
    assert done.returncode == 64 and str(home.config_file) in done.stderr


def test_diagnostics_go_to_stderr_only_when_asked_for(home):
    home.root.mkdir()
    (home.root / "logs").write_text("a file in the folder's place")
    loud = run_wisp("config", "unset", "model", env=os.environ | {"WISP_LOG": "error"})
    assert (loud.returncode, loud.stdout) == (0, "model = system (the default)\n")
    assert "ERROR wisp.audit: the audit log could not be written" in loud.stderr


def test_approvals_are_listed_revoked_and_cleared(home, project):
    common = {"level": "moderate", "source": "chat", "expiresAt": "2999-01-01T00:00:00Z"}
    places = {"aaaaaaaa": None, "bbbbbbbb": str(project), "cccccccc": str(project / "deleted")}
    stored = [
        {"id": name, "pattern": "rm *", "grantedAt": f"2020-01-0{day}T00:00:00Z", **common}
        | ({"scope": "project", "workingDirectory": place} if place else {"scope": "always"})
        for day, (name, place) in enumerate(places.items(), 1)
    ]
    home.root.mkdir()
    home.approvals_file.write_text(json.dumps(stored))
    newest = run_wisp("approvals").stdout.splitlines()[0]
    assert newest.split("\t") == ["cccccccc", "project", common["expiresAt"], places["cccccccc"], "rm *", "gone"]
    assert run_wisp("approvals", "clear", "--gone").stdout == "revoked 1 approval\n"
    assert [run_wisp("approvals", "revoke", "aaaaaaaa").returncode for _ in range(2)] == [0, 1]
    assert [approval["id"] for approval in json.loads(home.approvals_file.read_text())] == ["bbbbbbbb"]
    assert [event["kind"] for event in logged(home)].count("approval.revoked") == 2


def test_damaged_approvals_are_not_listed_as_none(home):
    home.root.mkdir()
    home.approvals_file.write_text("[{")
    listed = run_wisp("approvals")
    assert listed.returncode == 1 and "approves nothing, because it is damaged" in listed.stderr


def test_help_survives_a_locale_that_lacks_its_characters():
    assert 'wisp "?"' in run_wisp("--help", env=os.environ | {"PYTHONIOENCODING": "iso8859-15"}).stdout
