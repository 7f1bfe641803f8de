"""python -m tools.evaluation.jobs.peer MODEL SECONDS PROMPT

One job by mini-swe-agent, for the runner's `--command`. The loop and the prompts are its own, in its form for models
that write commands as text. The engine and the sampling are wisp's, so that only the harness differs. Its commands
have no network, and can write only in the project. It needs mini-swe-agent and bubblewrap.

It seldom says that it has finished, so it is stopped after SECONDS, and what it has done by then is judged.
"""

import os
import shlex
import sys
from typing import Any

import trio
from attrs import define

from wisp.config.home import Home
from wisp.config.load import load
from wisp.models.protocol import Assistant, Model, ModelRequest, User
from wisp.models.registry import open_models

_ACTION = r"```mswea_bash_command\s*\n(.*?)\n```"
_SANDBOX = "bwrap --unshare-all --die-with-parent --ro-bind / / --dev /dev --proc /proc --tmpfs /run --tmpfs /tmp"

_Message = dict[str, Any]


@define
class _EnginesModel:
    """mini-swe-agent's `Model`. It is called in a thread."""

    model: Model
    config: dict[str, str]
    last_reply: str = ""

    def query(self, messages: list[_Message]) -> _Message:
        from minisweagent.models.utils.actions_text import parse_regex_actions

        system, *rest = messages
        said = tuple((Assistant if each["role"] == "assistant" else User)(each["content"]) for each in rest)
        self.last_reply = text = trio.from_thread.run(self.model.generate, ModelRequest(system["content"], said)).text
        actions = parse_regex_actions(
            text, action_regex=_ACTION, format_error_template=self.config["format_error_template"]
        )
        return {"role": "assistant", "content": text, "extra": {"actions": actions}}

    def format_observation_messages(self, _: _Message, outputs: list[_Message], variables: _Message) -> object:
        from minisweagent.models.utils.actions_text import format_observation_messages

        template = self.config["observation_template"]
        return format_observation_messages(outputs, observation_template=template, template_vars=variables)

    def format_message(self, **message: object) -> _Message:
        return message

    def get_template_vars(self) -> _Message:
        return {}

    serialize = get_template_vars


def _run_the_agent(model: Model, prompt: str) -> bool:
    """Whether it said that it had finished. It has no reply, so its last output and its last words stand for one."""
    os.environ["MSWEA_SILENT_STARTUP"] = "1"
    from minisweagent.agents.default import DefaultAgent
    from minisweagent.config import get_config_from_spec
    from minisweagent.environments.local import LocalEnvironment

    config, here = get_config_from_spec("mini_textbased.yaml"), os.getcwd()
    shell = LocalEnvironment(**config["environment"])
    execute, sandbox = shell.execute, [*_SANDBOX.split(), "--bind", here, here, "bash", "-c"]
    shell.execute = lambda action: execute({"command": shlex.join([*sandbox, action["command"]])})
    agent = DefaultAgent(speaker := _EnginesModel(model, config["model"]), shell, **config["agent"])
    try:
        return bool(agent.run(prompt)["exit_status"] == "Submitted")
    finally:
        outputs = [output for each in agent.messages if (output := each.get("extra", {}).get("raw_output"))]
        print("".join(outputs[-1:])[:250], speaker.last_reply)


async def main(name: str, seconds: str, prompt: str) -> bool:
    home = Home.locate()
    async with open_models(load(home).settings, home) as models:
        with trio.move_on_after(float(seconds)):
            return await trio.to_thread.run_sync(_run_the_agent, await models.open(name), prompt)
    return False


if __name__ == "__main__":
    _, name, seconds, prompt = sys.argv
    sys.exit(not trio.run(main, name, seconds, prompt))
