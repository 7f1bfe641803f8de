"""tools/uv run python -m tools.benchmarks.conversation

The CPU time of late turns against early ones, over 1,000 turns with a scripted model. Every other turn reads a file
that is new, and every turn is audited. Exits 1 if a request passes the window or a late turn costs over twice as much.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean

import trio

from wisp.context.composer import text_of, tokens_in
from wisp.models.protocol import Capability, Completion, Fragment, ModelInfo, ModelRequest, ToolCall, User, ignore
from wisp.session.services import Host, Options
from wisp.session.session import open_session
from wisp.session.thread import open_thread
from wisp.session.thread_actor import UseModel

TURNS, SAMPLE, WINDOW = 1000, 100, 8192


class Scripted:
    info = ModelInfo("scripted", "scripted", WINDOW, frozenset({Capability.TOOLS, Capability.SCHEMAS}))
    largest = 0

    async def generate(self, request: ModelRequest, emit: Callable[[Fragment], None] = ignore) -> Completion:
        whole = request.system + repr(request.tools) + "".join(map(text_of, request.messages))
        self.largest, last = max(self.largest, tokens_in(whole)), request.messages[-1]
        if request.schema:
            value = last.text.split()[-1]
            return Completion(json.dumps({"facts": [{"name": f"box {value}", "value": value, "subject": "entity"}]}))
        if request.tools and isinstance(last, User) and last.text.startswith("Read "):
            return Completion("", (ToolCall("read_file", json.dumps({"path": last.text.split()[1]})),))
        return Completion("That is noted, and here are a few more words about it. " * 6)


async def converse(project: Path, *, saving: bool) -> bool:
    model, costs = Scripted(), []
    async with open_session(Options("respond"), project) as session, open_thread(session, Host()) as thread:
        await thread.actor.ask(UseModel(model))
        for turn in range(TURNS):
            (project / f"{turn}.txt").write_text("a line of text\n" * 80)
            started = time.process_time()
            await thread.respond(f"Read {turn}.txt please" if turn % 2 else f"We have packed box {turn}")
            if saving:
                await thread.save("benchmark")
            costs.append(time.process_time() - started)
        condensations = (await thread.snapshot()).record.condensations
    early, late = mean(costs[5 : 5 + SAMPLE]), mean(costs[-SAMPLE:])  # The very first turns pay for imports.
    print(
        f"{'saved every turn' if saving else 'not saved':16}  early {early * 1000:.1f} ms, late {late * 1000:.1f} ms, "
        f"ratio {late / early:.2f}; condensed {condensations} times; largest request {model.largest} of {WINDOW} tokens"
    )
    return late <= 2 * early and model.largest <= WINDOW


async def main() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["WISP_HOME"] = f"{folder}/home"
        return all([await converse(Path(folder).resolve(), saving=saving) for saving in (False, True)])


if __name__ == "__main__":
    sys.exit(not trio.run(main))
