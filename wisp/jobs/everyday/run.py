"""The job `run`: run the person's own command, one that the project defines, or else one that the model writes."""

import re
from pathlib import Path

import trio

from wisp.base.text import without_colour
from wisp.context.truncation import fit_texts
from wisp.jobs.asking import Rejected
from wisp.jobs.context import WritingContext
from wisp.jobs.everyday.shell_lines import missing_programs, shown_with_risk, write_line
from wisp.journal.outcomes import Command, Done, Finding, NotDone, Outcome, Place, Prose, Task, Unsure
from wisp.journal.results import CommandResult
from wisp.privacy.redaction import mask_secrets
from wisp.risk.rating import rate_line
from wisp.risk.verdict import RatedLine
from wisp.workspace.files import files_named
from wisp.workspace.terms import parts_of, stem_of, terms_of
from wisp.workspace.usual_check import project_commands

_SHOWN_BYTES = 2400
_MOST_FAILURES, _MOST_PATHS = 8, 8
_NOT_RUN = (126, 127)


async def run(task: Task, context: WritingContext) -> Outcome:
    known = await trio.to_thread.run_sync(project_commands, context.directory)
    facts = [f"{purpose}: {line}" for line, purpose in known.items()]
    named = await trio.to_thread.run_sync(files_named, task.in_full, context.directory)
    paths = [path for path, exists in named.items() if exists] or [place.path for place in task.about[:1]]
    paths = paths or await trio.to_thread.run_sync(_paths_described, task.in_full, context.directory)
    if paths:
        facts.append(f"files: {', '.join(paths)}")

    def is_given(rated: RatedLine) -> bool:
        return rated.line in known or rated.line in task.words

    def check(rated: RatedLine) -> None:
        # "gzip a.log but keep the original" begins like a command, and the model may copy that far and stop.
        rest = task.words.removeprefix(rated.line)
        if rest != task.words and len(rest.split()) > 1 and rated.line not in known and not rated.whole.known_safe:
            raise Rejected(f'`{rated.line}` leaves out "{rest.strip()}"')
        missing = missing_programs(rated)
        if missing and not is_given(rated):
            raise Rejected(f"{missing[0]} is not installed")

    written = await write_line(task.in_full, context, facts, check)
    rated = written.rated
    # Asked what the tests say, a model adds a `grep` or an `echo` of its own each time. wisp shows the output anyway.
    usual = [line for line in known if re.match(rf"{re.escape(line)} (?:2>&1 )?(?:\||&& echo )", rated.line)]
    if written.doubt and usual:
        rated = await trio.to_thread.run_sync(rate_line, usual[0], context.directory)
    if written.doubt and not is_given(rated) and not rated.whole.known_safe:
        remedy = "if it is right, give it as the request"
        return NotDone(f"wisp did not run its best guess, as {written.doubt}", (shown_with_risk(rated),), remedy=remedy)
    result = await context.run(rated.line)
    findings = await trio.to_thread.run_sync(_findings, result, context.directory)
    if result.timed_out or result.exit_status in _NOT_RUN:
        return NotDone(f"`{result.command}` did not run to its end", findings)
    if is_given(rated):
        summary = "" if result.ok else f"`{result.command}` failed:"
        return Done(summary, findings, checked=f"it ran, and ended with exit status {result.exit_status}")
    if not result.ok:
        return NotDone(f"`{result.command}` failed", findings, remedy="if the model chose it badly, give the command")
    if rated.whole.known_safe:
        return Unsure("", findings, doubt="the model chose this command, which changed nothing")
    return Done("", findings, checked=f"{written.votes} agree on this command, and it ended with exit status 0")


def _paths_described(words: str, top: Path) -> list[str]:
    """Return what is at the top of the folder and has a word of the request in its name, as `a.log` has "logs"."""
    stems = {term.stem for term in terms_of(words)}
    names = sorted(path.name for path in top.iterdir() if not path.name.startswith("."))
    described = [name for name in names if stems.intersection(map(stem_of, parts_of(name)))]
    return described[:_MOST_PATHS]


def _findings(result: CommandResult, top: Path) -> tuple[Finding, ...]:
    """Return the ends of the output. If that leaves some out of a run that failed, its failures are listed too."""
    (output,), held_back = fit_texts([without_colour(result.body)], _SHOWN_BYTES)
    findings: list[Finding] = [Command(result.command, result.exit_status, mask_secrets(output))]
    if held_back and not result.ok:
        from wisp.condense.builds.reading import find_failures

        for failure in find_failures(result.body, top)[:_MOST_FAILURES]:
            message = mask_secrets(failure.message)
            findings.append(Place(failure.location, None, (message,)) if failure.location else Prose(message, True))
    findings += [Prose(note, by_wisp=True) for note in result.notes]
    return tuple(findings)
