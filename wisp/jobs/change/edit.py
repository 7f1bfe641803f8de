"""Changing what existing code or text does: wisp finds the place, and takes the way of changing that suits it."""

import trio

from wisp.jobs.change.command_line import program_meant, targets_at_a_crash, with_command_probes
from wisp.jobs.change.list_items import change_items
from wisp.jobs.change.nearest_tests import NearestTests
from wisp.jobs.change.new_flag import add_flag
from wisp.jobs.change.new_parameter import new_parameter
from wisp.jobs.change.project_survey import Survey, is_document
from wisp.jobs.change.rewrite import change_code, change_text, pass_on_a_tested_bug, use_parameter
from wisp.jobs.change.table_entries import add_entry
from wisp.jobs.change.target_choice import likely_targets, pick_target
from wisp.jobs.change.targets import Target
from wisp.jobs.code.definition_ranking import is_declaration_only
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import NotDone, Outcome
from wisp.workspace.files import is_test
from wisp.workspace.usual_check import usual_check


async def edit(kind: str, survey: Survey, context: WritingContext) -> Outcome:
    """Add an option to the project's command line, or else change a definition or a passage."""
    program = await program_meant(survey, context)
    async with with_command_probes(program, survey, context) as probed:
        if program and (outcome := await add_flag(program.file, probed, context)):
            return outcome
        return await _edit_one_place(kind, probed, context)


async def edit_a_collection(survey: Survey, context: WritingContext) -> Outcome | None:
    """Add to the list or table that the request speaks of. Return `None` if it speaks of none."""
    return await _change_an_apt_collection(await _places_for(survey), survey, context)


async def _places_for(survey: Survey) -> list[Target]:
    """Return the few places that may hold the behaviour which the request speaks of."""
    # A test has the very words of a request on behaviour, and is not where that is changed.
    named = {one.file.path for one in survey.named} | {*survey.request.files, *(place.path for place in survey.recent)}
    files = survey.candidates(lambda path: path in named or not (is_document(path) or is_test(path)))
    # A file of types has the very names of the code, and none of its behaviour.
    files = [file for file in files if file.path in survey.request.files or not is_declaration_only(file.path)]
    return targets_at_a_crash(survey) or await trio.to_thread.run_sync(likely_targets, files, survey)


async def _change_an_apt_collection(targets: list[Target], survey: Survey, context: WritingContext) -> Outcome | None:
    """Try a list or a table whose name has the request's words. The model would pick the code that uses it."""
    apt = [one for one in targets if one.is_a_collection and survey.request.stems_found_in(one.name)]
    return await _change_collection(apt[0], survey, context) if apt else None


async def _edit_one_place(kind: str, survey: Survey, context: WritingContext) -> Outcome:
    targets = await _places_for(survey)
    if kind != "value" and (outcome := await _change_an_apt_collection(targets, survey, context)):
        return outcome
    if kind == "guard":  # It checks what a function is given.
        targets = [one for one in targets if not one.is_a_value] or targets
    target = await pick_target(targets, survey.request, context)
    if not survey.request.files and not (target and target.file.is_source):  # A bug may be told in other words.
        line = await trio.to_thread.run_sync(usual_check, context.directory)
        await pass_on_a_tested_bug(NearestTests(context, line), survey)
    if target is None:
        return NotDone("wisp found no place where that change belongs", remedy="name the file or the function")
    if not target.file.is_source:
        return await change_text(target, survey, context)
    if kind == "parameter" and not survey.request.flags:
        parameter = await new_parameter(target, survey.request, context)
        if parameter:
            return await use_parameter(parameter, survey, context)
    was_tried = target.is_a_collection and survey.request.stems_found_in(target.name)
    if not was_tried and (outcome := await _change_collection(target, survey, context)):
        return outcome
    return await change_code(target, survey, context, is_a_guard=kind == "guard")


async def _change_collection(target: Target, survey: Survey, context: WritingContext) -> Outcome | None:
    return await change_items(target, survey, context) or await add_entry(target, survey, context)
