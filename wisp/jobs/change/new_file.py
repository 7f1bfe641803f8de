"""Writing a new file. It is done only if the person dictated it, or if it is code that ran as it should."""

import re
from collections import Counter
from pathlib import Path

import trio

from wisp.base.text import shorten
from wisp.jobs.asking import Question, Rejected, as_text
from wisp.jobs.change.best_draft import Round, keep_the_best
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.draft_question import TEXT_SAMPLES, ask_for_drafts
from wisp.jobs.change.drafts import Draft, by_votes, sound_draft
from wisp.jobs.change.nearest_tests import keep, python_of
from wisp.jobs.change.new_function import members_of
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.change.reply_drafts import is_a_heading_for
from wisp.jobs.change.scratch import open_scratch
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Command, Done, Outcome, Unsure
from wisp.workspace.code_map import SourceFile
from wisp.workspace.definitions import is_source

_MOST_TOKENS, _PATH_TOKENS = 600, 30
_LONGEST_OUTPUT = 600
_NEW_PATH = r"\.?[\w-][\w.-]{0,30}(/[\w-][\w.-]{0,30}){0,3}"


async def create_file(survey: Survey, context: WritingContext) -> Outcome:
    request = survey.request
    path = request.new_files[0] if request.new_files else await _ask_for_path(request, context)
    empty = SourceFile.of(path, "")

    def make(reply: str) -> Draft:
        lines = reply.split("\n")
        if len(lines) > 1 and is_a_heading_for(path, lines[0]):
            del lines[0]
        return sound_draft(empty, [*lines, ""], is_new=True)

    await context.step(f"writing {path}")
    drafts = await ask_for_drafts(
        "change.file", path, {}, make, request, context, samples=TEXT_SAMPLES, tokens=_MOST_TOKENS
    )
    complete = [draft for draft in drafts if not request.missing_from([path, draft.after])]
    dictated = [draft for draft in complete if request.dictates(draft.after)]
    if is_source(Path(path)) and not dictated:
        return await _keep_source(complete or drafts, survey, context)
    best, _ = by_votes(dictated or complete or drafts)[0]
    await keep(best, context)
    if dictated:
        return Done("", checked="its words are the request's")
    return Unsure("", doubt="the text is the model's, and nothing can check it")


async def _ask_for_path(request: Request, context: WritingContext) -> str:
    async def check(reply: str) -> str:
        path = await as_text(reply)
        if not re.fullmatch(_NEW_PATH, path):
            raise Rejected("that is no path")
        if await trio.Path(context.directory / path).exists():
            raise Rejected(f"{path} exists already")
        return path

    values = {"words": request.words}
    return await context.ask(
        Question("change.path", values, check, pattern=_NEW_PATH, max_tokens=_PATH_TOKENS, tries=2)
    )


async def _keep_source(drafts: list[Draft], survey: Survey, context: WritingContext) -> Outcome:
    """Judge a script by what its samples print, and a module by probes of one of its functions."""
    best, _ = by_votes(drafts)[0]
    file = await trio.to_thread.run_sync(SourceFile.of, best.path, best.after)
    functions = [each.name for each in members_of(file, "") if each.name != "main"]
    asked_for = [name for name in functions if survey.request.has_word(name)]
    if asked_for:
        return await keep_the_best([Round.of(drafts)], asked_for[0], survey, context)

    programs = {".py": f"{python_of(context.directory)} -B", ".js": "node", ".mjs": "node", ".sh": "sh"}
    program = programs.get(Path(best.path).suffix)
    outputs = await _outputs_of(drafts, program, context) if program else {}
    if not program or not outputs:
        return await keep_the_best([Round.of(drafts)], functions[0] if functions else "", survey, context)

    [(output, votes)] = Counter(outputs[draft] for draft in drafts if draft in outputs).most_common(1)
    await keep(next(draft for draft in drafts if outputs.get(draft) == output), context)
    shown = Command(f"{program.split()[0]} {best.path}", 0, shorten(output, _LONGEST_OUTPUT))
    if votes > TEXT_SAMPLES / 2:
        return Done("", (shown,), checked="it runs, and the samples print the same")
    return Unsure("", (shown,), doubt="it runs, but the samples print different things")


async def _outputs_of(drafts: list[Draft], program: str, context: WritingContext) -> dict[Draft, str]:
    """Run each different draft as a script. Return the output of those that succeed and print something."""
    outputs: dict[Draft, str] = {}
    async with open_scratch(context) as scratch:
        if scratch is None:
            return outputs
        for draft in dict.fromkeys(drafts):
            outcome = await scratch.run(program, f"script{Path(draft.path).suffix}", draft.after, in_project=True)
            if outcome and outcome.exit_status == 0 and outcome.stdout.text.strip():
                outputs[draft] = outcome.stdout.text
    return outputs
