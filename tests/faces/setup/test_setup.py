"""`wisp setup` on a scratch home. The real clients read what it writes in `tests/end_to_end/test_agents.py`."""

import json
import subprocess
import tomllib

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from tests.support.cli import WISP, run_wisp
from wisp.base.errors import WispError
from wisp.faces.doctor.command import CHECKS
from wisp.faces.doctor.runner import examine
from wisp.faces.setup.command import command
from wisp.faces.setup.formats import rewritten_json

CODEX_CONFIG = """\
# My settings
model = "gpt"  # the good one

[mcp_servers.git]
command = "uvx"
env = { TOKEN = "hunter2-hunter2" }

# Folders that I trust
[projects."/src/shop"]
trust_level = "trusted"
"""
CLAUDE_SETTINGS = """\
{
\t"permissions": { "allow": ["Bash(ls *)"],
\t\t"deny": [
\t\t\t"Read(.env)"
\t\t] },
\t"env": {"TOKEN": "hunter2-hunter2", "NAME": "Zoë \\u00e9"},
\t"cleanupPeriodDays": 1e2
}"""
THEIR_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "notify"}]}
THEIR_FILES = {
    ".codex/config.toml": CODEX_CONFIG,
    ".codex/hooks.json": json.dumps({"hooks": {"PostToolUse": [THEIR_HOOK]}}, indent=4) + "\n",
    ".claude/settings.json": CLAUDE_SETTINGS,
    ".claude.json": '{"numStartups":3,"mcpServers":{"git":{"command":"uvx"}}}',
    ".cursor/mcp.json": '{\n  "mcpServers": {\n    "git": {"command": "uvx"}\n  }\n}\n',
    ".cursor/hooks.json": '{"version": 1, "hooks": {"stop": [{"command": "notify"}]}}\n',
}
EVERYTHING = {"claude": ["--allow-edits", "--hook"], "codex": ["--allow-edits", "--hook"], "cursor": ["--allow-edits"]}


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch, home):
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.delenv(variable, raising=False)
    return tmp_path / "user"


def setup(*arguments):
    return CliRunner().invoke(command, [*arguments, "--yes"], catch_exceptions=False).output


def save(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes().decode() for path in folder.rglob("*") if path.is_file()}


def codex_server(user_home):
    return tomllib.loads((user_home / ".codex/config.toml").read_text())["mcp_servers"]["wisp"]


async def doctor():
    findings = []
    await examine([check for check in CHECKS if check.name == "coding agents"], None, findings.append)
    return findings[0]


@pytest.mark.parametrize("client", EVERYTHING)
@pytest.mark.parametrize(
    "as_saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "from Windows"]
)
def test_the_persons_files_come_back_byte_for_byte(user_home, client, as_saved):
    theirs = {name: as_saved(text) for name, text in THEIR_FILES.items()}
    save(user_home, theirs)
    shown = setup(client, *EVERYTHING[client])
    assert "--allow-edits" in shown and WISP in shown and "hunter2" not in shown
    assert files_in(user_home) != theirs
    assert setup(client).startswith("Nothing to change")
    setup(client, "--remove")
    assert files_in(user_home) == theirs


@pytest.mark.parametrize("client", EVERYTHING)
def test_in_an_empty_home_no_file_is_left_behind(user_home, client):
    setup(client, *EVERYTHING[client])
    setup(client, "--remove")
    assert not files_in(user_home) and not list(user_home.rglob("wisp*"))
    assert setup(client, "--remove").startswith("wisp is not set up")


def test_nothing_is_written_without_a_yes(user_home):
    dry, unasked = run_wisp("setup", "codex", "--dry-run"), run_wisp("setup", "codex")
    assert (dry.returncode, unasked.returncode) == (0, 64) and "--yes" in unasked.stderr
    assert "+ mcp_servers.wisp.required = true" in dry.stdout and not files_in(user_home)


def test_a_choice_stays_until_it_is_taken_back(user_home):
    setup("codex")
    assert codex_server(user_home)["args"] == ["mcp"]
    setup("codex", "--hook")
    setup("codex", "--allow-edits")
    assert codex_server(user_home)["args"] == ["mcp", "--allow-edits"] and (user_home / ".codex/hooks.json").exists()
    setup("codex", "--no-hook", "--no-allow-edits")
    assert codex_server(user_home)["args"] == ["mcp"] and not (user_home / ".codex/hooks.json").exists()


def test_a_server_that_the_person_wrote_keeps_their_choices_and_comments(user_home):
    written = (
        '[mcp_servers.wisp]\ncommand = "uvx"\nargs = ["wisp", "mcp", "-m", "ollama:x"]\n'
        'tool_timeout_sec = 9000  # slow laptop\nstartup_timeout_sec = 5\nenv_vars = ["MINE"]\n\n'
    )
    save(user_home, {".codex/config.toml": written + CODEX_CONFIG[CODEX_CONFIG.index("# Folders") :]})
    setup("codex")
    server = codex_server(user_home)
    assert (server["command"], server["args"]) == (WISP, ["mcp", "-m", "ollama:x"])
    assert (server["tool_timeout_sec"], server["startup_timeout_sec"], server["env_vars"][0]) == (9000, 60, "MINE")
    assert "# slow laptop" in (user_home / ".codex/config.toml").read_text()
    setup("codex", "--remove")
    assert (user_home / ".codex/config.toml").read_text().strip().startswith("# Folders that I trust\n[projects")


def test_servers_written_inline_are_added_to(user_home):
    save(user_home, {".codex/config.toml": 'mcp_servers = { git = { command = "uvx" } }\n'})
    setup("codex")
    assert codex_server(user_home)["required"] is True
    setup("codex", "--remove")
    assert tomllib.loads((user_home / ".codex/config.toml").read_text()) == {"mcp_servers": {"git": {"command": "uvx"}}}


def test_a_linked_file_stays_a_link_and_keeps_its_mode(user_home):
    save(user_home, {"dotfiles/claude.json": "{}"})
    (user_home / "dotfiles/claude.json").chmod(0o640)
    (user_home / ".claude.json").symlink_to("dotfiles/claude.json")
    setup("claude")
    assert (user_home / ".claude.json").is_symlink() and (user_home / ".claude.json").stat().st_mode & 0o777 == 0o640
    setup("claude", "--remove")
    assert (user_home / ".claude.json").read_text() == "{}"


@pytest.mark.parametrize(
    ("text", "problem"),
    [('{"a": 1,\n// no\n}', "line 2"), ("[]", "JSON object"), ('{"permissions": {"deny": "x"}}', "is not a list")],
)
def test_a_file_that_cannot_be_changed_is_named_and_no_other_is_written(user_home, text, problem):
    save(user_home, {".claude/settings.json": text})
    with pytest.raises(WispError, match=f"settings.json.*{problem}"):
        setup("claude")
    assert files_in(user_home) == {".claude/settings.json": text}


def test_cursor_gets_handles_and_a_rule_and_no_hook(user_home):
    with pytest.raises(WispError, match="cannot replace"):
        setup("cursor", "--hook")
    setup("cursor")
    server = json.loads((user_home / ".cursor/mcp.json").read_text())["mcpServers"]["wisp"]
    assert server["args"] == ["mcp", "--directory", "${workspaceFolder}", "--handle-after", "50"]
    (rule,) = json.loads((user_home / ".cursor/hooks.json").read_text())["hooks"]["beforeShellExecution"]

    def answer_to(line):
        event = json.dumps({"command": line})
        return subprocess.run(rule["command"], shell=True, input=event, capture_output=True, text=True).stdout

    assert json.loads(answer_to("wisp approvals approve 1"))["permission"] == "deny"
    assert answer_to("wisp triage -- make") == ""


async def test_the_doctor_starts_the_server_and_names_what_is_wrong(user_home):
    save(user_home, {".claude.json": "{broken"})
    assert (await doctor()).detail.startswith("none is set up")
    setup("cursor")
    assert (await doctor()).detail == "set up in Cursor"
    setup("cursor", "--remove")

    config = user_home / ".codex/config.toml"
    save(user_home, {".codex/config.toml": '[mcp_servers.wisp]\ncommand = "/gone/wisp"\nargs = ["mcp", "--bad"]\n'})
    assert "/gone/wisp, which is not there. Run: wisp setup codex" in (await doctor()).detail
    config.write_text(config.read_text().replace("/gone/wisp", WISP))
    assert "wisp.rules is missing or old" in (await doctor()).detail
    setup("codex", "--hook")
    assert "/hooks" in (await doctor()).detail
    setup("codex", "--no-hook")
    finding = await doctor()
    assert finding.ok is False and "does not start" in finding.detail and "--bad" in finding.detail


VALUES = st.recursive(
    st.none() | st.integers(2, 9) | st.text('a",:é', max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('ab":', max_size=2), inner, max_size=3),
    max_leaves=8,
)
DOCUMENTS = st.dictionaries(st.sampled_from("abc"), VALUES)


@given(DOCUMENTS, DOCUMENTS, st.sampled_from([None, 0, 2, "\t"]))
def test_any_json_can_be_rewritten_to_any_other(old, new, indent):
    assert json.loads(rewritten_json(json.dumps(old, indent=indent), new)) == new
