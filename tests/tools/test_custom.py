import json

import pytest

from wisp.audit.events.commands import CommandOutcome
from wisp.base.filesystem import private_folder
from wisp.config.custom_tools import RESERVED_NAMES, CustomTool
from wisp.config.edit import store
from wisp.config.load import load
from wisp.config.settings import Settings, ToolSettings
from wisp.config.view import effective
from wisp.session.toolset import BUILT_IN, select

SAY = {
    "name": "say",
    "description": "Print the arguments.",
    "command": "echo {from} {times} {share} {loud} {tone}; pwd",
    "workingDirectory": "inner",
    "timeoutSeconds": 7,
    "arguments": {
        "from": {"type": "string", "description": "Who."},
        "times": {"type": "integer", "description": "How often.", "default": 2},
        "share": {"type": "number", "description": "How much.", "default": 0.5},
        "loud": {"type": "boolean", "description": "Whether loudly.", "default": False},
        "tone": {"type": "string", "description": "How.", "enum": ["warm", "cold"], "default": "warm"},
    },
}
TIDY = {"name": "tidy", "description": "Remove a folder.", "command": "rm -r inner"}


@pytest.fixture
def home(home, project):
    (project / "inner").mkdir()
    private_folder(home.root)
    home.config_file.write_text(json.dumps({"tools": {"custom": [SAY, TIDY]}}))
    return home


async def test_it_runs_with_its_defaults_directory_and_limit(use, project, trail):
    result = await use("say", **{"from": "$(touch ran); it's"})
    assert result == f"exit status: 0\nstdout:\n$(touch ran); it's 2 0.5 false warm\n{project}/inner"
    assert trail.of(CommandOutcome)[0].timeout_seconds == 7
    assert "x -3 4 true cold" in await use("say", **{"from": "x"}, times=-3, share=4, loud=True, tone="cold")


@pytest.mark.parametrize(
    "arguments", [{}, {"from": [1, 2]}, {"from": "x", "times": "1; ls"}, {"from": "x", "tone": "hot"}]
)
async def test_a_missing_or_mistyped_value_runs_nothing(use, trail, arguments):
    assert (await use("say", **arguments)).startswith("error: bad arguments for say")
    assert not trail.of(CommandOutcome)


async def test_it_goes_through_the_gate(use_asking, project):
    assert (await use_asking("tidy")).startswith("error: command not approved: ")
    assert (project / "inner").exists()


def test_it_is_offered_after_the_built_in_tools_and_shown_in_the_config(home, project):
    settings = load(home).settings
    say, tidy = select(None, settings)[-2:]
    assert say.spec.parameters["required"] == ["from"]
    assert say.spec.parameters["properties"]["tone"] == {
        "type": "string",
        "enum": ["warm", "cold"],
        "description": "How.",
    }
    assert tidy.spec.parameters["properties"] == {}
    assert effective(settings, home, project)["tools"]["custom"][1] == {
        "name": "tidy",
        "command": "rm -r inner",
        "arguments": [],
    }


def test_no_built_in_name_can_be_taken():
    assert {tool.name for tool in BUILT_IN} - RESERVED_NAMES == {"search", "query", "fix", "do_job"}


def test_settings_from_before_the_job_tools_keep_their_meaning():
    mine = CustomTool(name="search", description="Mine.", command="true")
    settings = Settings(tools=ToolSettings(custom=(mine,), disabled=("read_file", "run_command")))
    tools = {tool.name: tool for tool in select(None, settings)}
    assert tools["search"].description == "Mine." and not tools["search"].spec.is_built_in
    assert not {"query", "fix"} & set(tools)


@pytest.mark.parametrize("name", [tool.name for tool in BUILT_IN])
def test_every_built_in_tool_can_be_turned_off(home, name):
    store(home, ("tools", "disabled"), [name])
    assert name not in [tool.name for tool in select(None, load(home).settings)]
