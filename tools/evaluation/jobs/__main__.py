"""Measure whole jobs on real projects and data. docs/measurements.md has the method."""

import json
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from pathlib import Path
from typing import Any

import click

from tools.evaluation.jobs.catalogue import KINDS, TAGS, Job, Part, own_jobs, sample_across_kinds
from tools.evaluation.jobs.folder import lay_out, temporary_folder
from tools.evaluation.jobs.judging import flaw_in_checks
from tools.evaluation.jobs.public import public_jobs
from tools.evaluation.jobs.results import read_results, table
from tools.evaluation.jobs.running import Program, Wisp, own_home, run_job
from wisp.base.errors import WispError

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.group(help=__doc__)
def main() -> None:
    pass


def selecting(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that choose jobs to a command, which receives `jobs` and `corpus`."""

    @click.option("--corpus", type=_FOLDER, help="A folder with jobs/ and logs/. Without it, their jobs are left out.")
    @click.option("--part", type=click.Choice(["tuning", "held-out"]), default="tuning", show_default=True)
    @click.option("--kind", "kinds", type=click.Choice([*KINDS, *TAGS]), multiple=True, help="A kind or a tag.")
    @click.option("--id", "ids", multiple=True, help="A job such as qs/overview, or with qs all on that project.")
    @click.option("--sample", type=click.IntRange(1), help="Only this many, taking each kind in turn.")
    @click.option("--seed", default=1, show_default=True, help="Chooses the sample.")
    @click.option("--skip", type=click.IntRange(0), default=0, help="Leave out the first so many of the sample.")
    @wraps(command)
    def with_jobs(
        corpus: Path | None,
        part: Part,
        kinds: tuple[str, ...],
        ids: tuple[str, ...],
        sample: int | None,
        seed: int,
        skip: int,
        **others: Any,
    ) -> None:
        jobs = [job for job in own_jobs(part) if corpus or not job.log]
        if corpus:
            jobs += [job for job in public_jobs(corpus) if job.part == part]
        if kinds:
            jobs = [job for job in jobs if {job.kind, *job.tags} & set(kinds)]
        if ids:
            jobs = [job for job in jobs if {job.id, job.id.partition("/")[0]} & set(ids)]
        if not jobs:
            raise click.UsageError(f"No {part} job fits that choice. The public sets and logs need --corpus.")
        if skip and not sample:
            raise click.UsageError("--skip leaves out the start of a sample, so it needs --sample.")
        if sample:
            jobs = sample_across_kinds(jobs, sample, seed)[skip:]
        try:
            command(jobs=jobs, corpus=corpus, **others)
        except WispError as error:
            raise click.ClickException(str(error)) from None

    return with_jobs


@main.command()
@click.argument("out", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option("-m", "--model", help="By default, the one in your settings.")
@click.option("--checkout", type=_FOLDER, help="Measure the wisp in this checkout's .venv, such as a release.")
@click.option("--aider", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Measure this aider.")
@click.option("--seconds", default=300, show_default=True, help="The time limit of a job.")
@selecting
def run(
    jobs: list[Job],
    corpus: Path | None,
    out: Path,
    model: str | None,
    checkout: Path | None,
    aider: Path | None,
    seconds: int,
) -> None:
    """Try jobs, and keep results and transcripts in OUT. Jobs that OUT has already are not tried again."""
    from tools.evaluation.jobs.aider import can_try, open_aider

    _check_same_run(out, {"model": model, "checkout": checkout and str(checkout), "aider": bool(aider)})
    home = own_home(out / "home")
    if aider:
        jobs = [job for job in jobs if can_try(job)]
    results = read_results(out / "results.jsonl")
    waiting = [job for job in jobs if job.id not in results]
    if waiting:
        python = checkout / ".venv" / "bin" / "python" if checkout else Path(sys.executable)
        program: Program
        with open_aider(aider, model, home) if aider else nullcontext(Wisp(python, model, home)) as program:
            program.warm_up()
            for job in waiting:
                results[job.id] = result = run_job(job, program, seconds, out, corpus)
                print(f"{result.score:7}{result.seconds:6.0f} s  {result.verdict:10}{job.kind:13}{job.id}", flush=True)
    print(table([results[job.id] for job in jobs]))


def _check_same_run(out: Path, settings: dict[str, object]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    recorded = out / "run.json"
    if recorded.exists() and json.loads(recorded.read_text()) != settings:
        raise WispError(f"{out} holds a run with {recorded.read_text()}; give those options, or another folder")
    recorded.write_text(json.dumps(settings))


@main.command("table")
@click.argument("runs", nargs=-1, required=True, type=_FOLDER)
def show_tables(runs: tuple[Path, ...]) -> None:
    """Print the table of a run, finished or not. With several runs, each counts only the jobs that all have."""
    all_results = [read_results(out / "results.jsonl") for out in runs]
    shared = set.intersection(*map(set, all_results))
    for out, results in zip(runs, all_results, strict=True):
        print(f"{out}\n{table([results[job] for job in shared])}\n")


@main.command("list")
@selecting
def list_jobs(jobs: list[Job], corpus: Path | None) -> None:
    """Print each job as a line of JSON: its kind, its prompts, and the faulty function if it has a bug."""
    for job in jobs:
        row: dict[str, object] = {"id": job.id, "kind": job.kind, "tags": job.tags, "prompts": job.prompts}
        if job.bug and job.project:
            row |= {"file": job.bug.file, "function": job.bug.function, "test": job.project.test}
        print(json.dumps(row, ensure_ascii=False))


@main.command("lay-out")
@click.argument("out", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@selecting
def lay_out_jobs(jobs: list[Job], corpus: Path | None, out: Path) -> None:
    """Make each job's folder under OUT, to try by hand. Put its .venv/bin first on the PATH."""
    for job in jobs:
        if (out / job.id).exists():
            raise WispError(f"{out / job.id} is there already; delete it, or give another folder")
        folder = lay_out(job, out / job.id, corpus)
        if job.piped:
            (folder.path / job.piped).write_text(folder.piped)
        print(f"{folder.path}\t{' / '.join(job.prompts)}\t{', '.join(folder.job.answers)}")


@main.command()
@selecting
def prove(jobs: list[Job], corpus: Path | None) -> None:
    """Show, with no model, that each job's checks fail on an empty claim and pass on its reference."""
    flawed = 0
    for job in jobs:
        with temporary_folder(job, corpus) as folder:
            flaw = flaw_in_checks(folder, corpus)
        if flaw:
            flawed += 1
            print(f"{job.id}: {flaw}", flush=True)
    print(f"{len(jobs) - flawed} of {len(jobs)} jobs can fail and can pass")
    sys.exit(bool(flawed))


if __name__ == "__main__":
    main()
