"""Trying jobs with a program, and recording each as it ends."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Protocol

from attrs import frozen

from tools.evaluation.jobs.catalogue import Job
from tools.evaluation.jobs.commands import environment, run_check
from tools.evaluation.jobs.folder import Folder, temporary_folder
from tools.evaluation.jobs.judging import Attempt, judge
from tools.evaluation.jobs.results import Result, append_result
from wisp.base.errors import WispError
from wisp.base.filesystem import private_folder
from wisp.config.edit import store
from wisp.config.home import Home

_DRIVER = Path(__file__).with_name("driver.py")
_SECONDS_TO_STOP = 15
_SECONDS_TO_WARM_UP = 3600


class Program(Protocol):
    def warm_up(self) -> None:
        """Load the model, so that no job's time includes that."""

    def attempt(self, folder: Folder, seconds: int, transcript: IO[str]) -> Attempt: ...


@frozen
class Wisp:
    """The wisp of a checkout. Each job is a process of its own, and they share the engine."""

    python: Path
    model: str | None
    home: Home

    def warm_up(self) -> None:
        greeting = {"prompts": ["Say hello."], "piped": "", "approves": False}
        with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile("w+") as transcript:
            if self._take_turns(greeting, Path(empty), _SECONDS_TO_WARM_UP, transcript).verdict == "stopped":
                transcript.seek(0)
                raise WispError(f"the model did not answer a greeting:\n{transcript.read()[-1500:]}")

    def attempt(self, folder: Folder, seconds: int, transcript: IO[str]) -> Attempt:
        turns = {"prompts": folder.job.prompts, "piped": folder.piped, "approves": folder.job.approves}
        return self._take_turns(turns, folder.path, seconds, transcript)

    def _take_turns(self, turns: Mapping[str, object], path: Path, seconds: int, transcript: IO[str]) -> Attempt:
        request = json.dumps({**turns, "model": self.model, "seconds": seconds})
        variables = environment(path) | {"WISP_HOME": str(self.home.root)}
        command = [str(self.python), "-P", str(_DRIVER)]
        _, output = run_limited(command, path, variables, request, seconds + _SECONDS_TO_STOP, transcript)
        if not output:
            return Attempt("stopped", "")
        return Attempt(**json.loads(output))


def run_limited(
    command: Sequence[str], path: Path, variables: Mapping[str, str], text: str, seconds: int, errors: IO[str]
) -> tuple[int | None, str]:
    """Run a command with `text` as input, and return its status, which is `None` if time ran out, and its output."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, cwd=path, env=variables, stdin=pipe, stdout=pipe, stderr=errors, text=True, process_group=0
    ) as process:
        try:
            output, _ = process.communicate(text, timeout=seconds)
            return process.returncode, output
        except subprocess.TimeoutExpired:
            _kill_group(process)
            return None, process.communicate()[0]
        finally:
            _kill_group(process)


def _kill_group(process: subprocess.Popen[str]) -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def own_home(folder: Path) -> Home:
    """Make a wisp home with the usual one's settings, models and engine, in which commands have no network."""
    usual, own = Home.locate(), Home(folder)
    if not folder.exists():
        private_folder(folder)
        own.models.symlink_to(private_folder(usual.models))
        own.engine.symlink_to(private_folder(usual.engine))
        if usual.config_file.exists():
            shutil.copy(usual.config_file, own.config_file)
        store(own, ("commandPolicy", "sandbox", "allowNetwork"), False)
        store(own, ("notifications", "enabled"), False)
    return own


def run_job(job: Job, program: Program, seconds: int, out: Path, corpus: Path | None) -> Result:
    """Try a job in a fresh folder, and write its transcript and its result under `out`."""
    path = out / "transcripts" / f"{job.id}.txt"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{job.id} ({job.kind})\n")
    with temporary_folder(job, corpus) as folder, path.open("a") as transcript:
        started = time.monotonic()
        attempt = program.attempt(folder, seconds, transcript)
        elapsed = round(time.monotonic() - started, 1)
        if folder.changed():
            _, diff = run_check("git diff HEAD 2>/dev/null", folder.path)
            print(f"\nchanged: {', '.join(folder.changed())}\n{diff[:8000]}", file=transcript)
        judgement = judge(folder, attempt, corpus)
        print(f"\nexpected: {', '.join([*folder.job.answers, *job.says]) or 'an effect'}", file=transcript)
        print(f"{judgement.score.upper()} in {elapsed} s. {judgement.reason}", file=transcript)
    result = Result(job.id, job.kind, job.tags, judgement.score, judgement.is_right, attempt.verdict, elapsed)
    append_result(out / "results.jsonl", result)
    return result
