"""Draft a commit message for what is staged, or else for what is changed, as `wisp draft` does."""

import trio

from wisp.base.text import counted, encode
from wisp.condense.diffs.draft import subject_of
from wisp.condense.diffs.summarise import MOST_FILES
from wisp.condense.diffs.survey import DiffSurvey, survey
from wisp.condense.input import Input
from wisp.jobs.asking import Question, Rejected
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import Done, NotDone, Outcome, Prose, Task, Unsure

_SOURCES = {"the staged changes": "git diff --cached", "the changes, none of which are staged": "git diff"}
_SHOWN_CHARACTERS = 2000
_LEAST_OF_A_FILE = 400
_LISTED_FILES = 12


async def run(task: Task, context: JobContext) -> Outcome:
    source, found = await _changes(context)
    if not found.files:
        return NotDone("no tracked file has changed, and nothing is staged", remedy="add any new file with git add")
    shown, unseen = _for_model(found)
    question = Question(
        "commit_message.subject",
        {"changes": shown},
        _as_subject,
        stop="\n",
        max_tokens=40,
        tries=2,
        takes_instructions=True,
    )
    lines = [await context.ask(question)]
    if len(found.files) > 1:
        lines += ["", *(f"- {file.path}: {file.change}, +{file.added} -{file.removed}" for file in found.files)]
    message = Prose("\n".join(lines[: _LISTED_FILES + 2]))
    for flag in found.flags:
        await context.step(f"{flag.kind} in {flag.path}: {flag.note}")
    if unseen:
        return Unsure("", (message,), doubt=f"the model saw nothing of {counted(unseen, 'changed file')}")
    return Done("", (message,), checked=f"drafted from {source}, in {counted(len(found.files), 'file')}")


async def _changes(context: JobContext) -> tuple[str, DiffSurvey]:
    """Return what to call the changes, and a survey of them: a piped diff, or the first of git's that has any."""
    source, found = "the input", await _survey(context.input)
    for name, line in _SOURCES.items():
        if not found.files:
            source, found = name, await _survey((await context.run(line)).stdout)
    return source, found


async def _survey(diff: str) -> DiffSurvey:
    return await trio.to_thread.run_sync(survey, Input(encode(diff)), MOST_FILES)


def _for_model(found: DiffSurvey) -> tuple[str, int]:
    """Return the start of the most telling files' changes, and the number of files that there was no room for."""
    excerpts = found.excerpts[: _SHOWN_CHARACTERS // _LEAST_OF_A_FILE]
    share = _SHOWN_CHARACTERS // max(1, len(excerpts))
    texts = [each.text if len(each.text) <= share else each.text[:share].rpartition("\n")[0] for each in excerpts]
    read = {each.path for each in excerpts}
    texts += [f"File {file.path} ({file.change})" for file in found.files[:_LISTED_FILES] if file.path not in read]
    return "\n".join(texts), len(found.excerpts) - len(excerpts)


async def _as_subject(reply: str) -> str:
    subject = subject_of(reply)
    if not subject:
        raise Rejected("the reply was empty")
    return subject
