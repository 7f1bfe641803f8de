"""Chats that share one home are killed at random, or meet a full disk. Nothing that they acknowledged may be lost.

tools/uv run python -m tools.crashes --processes 8 --lives 10
bwrap --dev-bind / / --size 4000000 --tmpfs /mnt tools/uv run python -m tools.crashes --small-disk /mnt
"""

import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import click
from attrs import define, field

from tools.loopback import serve_ollama, tool_call
from wisp.approval.approvals import read_standing
from wisp.base.wire import Json
from wisp.config.edit import store
from wisp.config.home import Home
from wisp.context import transcripts
from wisp.facts.fact_file import decoded
from wisp.journal.entries import PromptEntry
from wisp.journal.record import Record


@define
class Chat:
    """One life of `wisp chat --json`. `promised` holds what it has told its person is stored."""

    process: subprocess.Popen[str]
    promised: set[tuple[str, str]] = field(factory=set)

    def enter(self, text: str) -> list[Json]:
        self._send({"type": "message", "text": text})
        return self.until_ready()

    def until_ready(self) -> list[Json]:
        lines = []
        for text in self.process.stdout or ():
            lines.append(line := json.loads(text if text.endswith("\n") else '{"type": "torn"}'))
            if line["type"] == "approval":
                self._send({"type": "answer", "id": line["id"], "decision": "always"})
            elif line["type"] == "status":
                return lines
        raise EOFError

    def store_one_of_each(self, word: str) -> None:
        lines = self.enter(word)
        if any(_details(line, "approval.decided").get("approvalID") for line in lines):
            self.promised.add(("approval", f"{word} *"))
        if not any("could not be saved" in line.get("text", "") for line in lines if line["type"] == "note"):
            self.promised.add(("turn", word))
        if any(_details(line, "fact.recorded") for line in self.enter(f"/fact decision {word} = {word}")):
            self.promised.add(("fact", word))

    def _send(self, line: Json) -> None:
        print(json.dumps(line), file=self.process.stdin, flush=True)


def _details(line: Json, kind: str) -> Json:
    return dict(line["details"]) if line["type"] == "event" and line["kind"] == kind else {}


def run_the_last_word(request: Json) -> Json:
    """A program that nobody knows, so each turn needs an approval of its own."""
    last = request["messages"][-1]
    if last["role"] == "tool" or "tools" not in request:
        return {"content": "It is not installed."}
    return tool_call("run_command", command=last["content"].split()[-1])


def live(name: str, project: Path, home: Home, fill_disk: bool) -> set[tuple[str, str]]:
    command = [sys.executable, "-m", "wisp", "chat", "--json", "--save", name]
    with subprocess.Popen(command, cwd=project, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        chat, words = Chat(process), (f"{name}-{number}" for number in itertools.count())
        chat.until_ready()
        started = time.monotonic()
        chat.store_one_of_each(next(words))
        if fill_disk:
            filler = _fill(home.root / f"filler-{name}")
            chat.store_one_of_each(next(words))
            filler.unlink()
            chat.store_one_of_each(next(words))
        threading.Timer(random.Random(name).uniform(0, min(1, 3 * (time.monotonic() - started))), process.kill).start()
        with suppress(EOFError, BrokenPipeError):
            for word in words:
                chat.store_one_of_each(word)
        with suppress(BrokenPipeError):
            process.communicate()
    return chat.promised


def _fill(filler: Path) -> Path:
    with suppress(OSError), filler.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    return filler


def stored(home: Home) -> set[tuple[str, str]]:
    records = [Record.of(transcripts.load(home.transcripts, path.stem)) for path in home.transcripts.glob("*.json")]
    return {
        *(("approval", approval.pattern) for approval in read_standing(home.approvals_file)),
        *(("fact", fact.value) for fact in decoded(home.facts_file).current),
        *(
            ("turn", item.content.text)
            for record in records
            for item in record.items
            if isinstance(item.content, PromptEntry)
        ),
    }


@click.command(help=__doc__)
@click.option("--processes", default=8, help="How many write at once.")
@click.option("--lives", default=10, help="How often each is started and killed.")
@click.option("--small-disk", type=Path, help="A file system of a few megabytes, which is filled during each life.")
def main(processes: int, lives: int, small_disk: Path | None) -> None:
    if small_disk and (disk := os.statvfs(small_disk)).f_blocks * disk.f_frsize > 64 << 20:
        raise click.UsageError(f"{small_disk} is too large to fill; mount a small tmpfs there")
    with tempfile.TemporaryDirectory(dir=small_disk) as root, tempfile.TemporaryDirectory() as project:
        home = Home(Path(root))
        os.environ["WISP_HOME"] = root
        store(home, ("ollama", "baseURL"), serve_ollama(run_the_last_word))
        store(home, ("model",), "ollama:instant")
        names = [f"chat{number}" for number in range(processes * lives)]
        with ThreadPoolExecutor(1 if small_disk else processes) as pool:
            promised = set().union(*pool.map(lambda name: live(name, Path(project), home, bool(small_disk)), names))
        lost = promised - stored(home)
    for kind in ("approval", "fact", "turn"):
        print(
            f"{kind}s: {sum(of == kind for of, _ in promised)} acknowledged, {sum(of == kind for of, _ in lost)} lost"
        )
    sys.exit(f"lost: {sorted(lost)}" if lost else 0)


if __name__ == "__main__":
    main()
