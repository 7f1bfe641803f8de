"""Finding the definition or the passage in which a change belongs. A function here blocks unless it is `async`."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import trio
from attrs import evolve

from wisp.jobs.change.change_request import Request, stems_in
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.change.setting_lines import values_in
from wisp.jobs.change.shortlist import MOST_OPTIONS, Entry, pick, shortlist
from wisp.jobs.change.subject import header_of
from wisp.jobs.change.targets import MOST_SHOWN_LINES, Target, most_telling_line, targets_in
from wisp.jobs.code.declarations import COMMANDS, OPTIONS, declarations_in
from wisp.jobs.code.definition_ranking import ranked_definitions
from wisp.jobs.code.prose import remarks_in
from wisp.jobs.code.topics import search_for, weighted_keywords
from wisp.jobs.context import JobContext
from wisp.workspace.code_map import SourceFile, whole_word
from wisp.workspace.definitions import is_source

_WEIGHT_OF_THE_SHORTLIST, _WEIGHT_OF_WHAT_WAS_CITED = 0.45, 0.8
_MOST_WITH_THE_FLAG = 2
_NEARLY_AS_GOOD = 0.7
_CONDITIONAL = re.compile(r" if .* else | \? ")
_FLAG_AS_A_STRING = re.compile(r"""["']--[a-z]""")


async def choose_target(
    files: Sequence[SourceFile], survey: Survey, context: JobContext, *, only_definitions: bool = False
) -> Target | None:
    """Return the place in these files where the request's change belongs, or `None` if the model sees none."""
    targets = await trio.to_thread.run_sync(likely_targets, files, survey)
    wanted = [target for target in targets if target.definition or not only_definitions]
    return await pick_target(wanted, survey.request, context)


async def pick_target(targets: Sequence[Target], request: Request, context: JobContext) -> Target | None:
    """Ask the model which of these few places the request means."""
    options: dict[str, tuple[Target, str]] = {}
    for target in targets:
        options.setdefault(target.label, (target, _description_of(target, request)))
    by_parameters = {label: each for label, each in options.items() if _has_the_parameters(each[0], request)}
    return await pick(by_parameters or options, request, context)


def _has_the_parameters(target: Target, request: Request) -> bool:
    """Whether the request names two or more of a function's parameters, which is hardly chance."""
    if not target.definition:
        return False
    _, _, parameters = " ".join(header_of(target.file, target.definition)).partition("(")
    names = set(re.findall(r"(?:^|,)\s*(\w{3,})", parameters))
    return sum(map(request.has_word, names)) >= 2


def _description_of(target: Target, request: Request) -> str:
    """Return the line by which the model knows a target: its header if a parameter is named, or the most telling."""
    if target.definition:
        header = " ".join(line.strip() for line in header_of(target.file, target.definition))
        _, _, parameters = header.partition("(")
        if request.stems_found_in(parameters):
            return header
    return target.file.lines[most_telling_line(target, request) - 1]


def likely_targets(files: Sequence[SourceFile], survey: Survey) -> list[Target]:
    """Return the few places in these files where the request's change most likely belongs."""
    request = survey.request
    every = [target for file in files for target in targets_in(file)]
    every = [target for target in every if not _is_only_for_show(target, request)]
    named = _named_by_the_request(every, survey)
    if raising := _raising_what_is_named(named, every, survey):
        others = [target for target in named if not _is_an_exception(target)]
        return _distinct([*others, *raising])[:MOST_OPTIONS]
    if request.quoted and not named and (quoted := _with_a_quoted_text(every, survey)):
        return quoted[:MOST_OPTIONS]
    classes = [target for target in named if _is_a_long_class(target)]
    if not named:
        classes = _classes_in_the_words(every, survey)
    if named and not classes:
        return named[:MOST_OPTIONS]

    if classes:
        # A class is seldom changed all over. People name a class when they mean its constructor.
        members = _members_of(classes, every)
        constructors = [target for target in members if target.name.endswith((".__init__", ".constructor"))]
        others = [target for target in named if target not in classes]
        best = _best_by_words(members, survey)
        if found := _distinct([*others, *best[: MOST_OPTIONS - 1], *constructors, *best]):
            return found[:MOST_OPTIONS]
    if request.flags:
        every = _in_command_line_code(every, survey) or every
    with_the_flag = _with_a_flag_of_the_request(every, survey)[:_MOST_WITH_THE_FLAG]
    found = _distinct([*with_the_flag, *_best_by_words(every, survey)])[:MOST_OPTIONS]
    if len(every) <= MOST_OPTIONS:  # A request need not use the code's words.
        return _distinct([*found, *every])
    if len(files) == 1 and not is_source(Path(files[0].path)):  # An addition may belong at the end.
        return _distinct([*found[: MOST_OPTIONS - 1], every[-1]])
    return found


def _best_by_words(targets: Sequence[Target], survey: Survey) -> list[Target]:
    """Return the best target and its near rivals. Offered any worse one, the model loses more than it gains.

    Two rankings are added up. The one for a question on behaviour finds the function that does the work, and the
    shortlist favours an apt name. Only that has lists, tables and passages too, so its best of those is kept.
    """

    def entry_of(target: Target) -> Entry:
        text = "\n".join([target.file.path, *target.lines])
        return Entry(target.name or _heading_of(target), text, survey.weight_of(target.file.path))

    request, targets = survey.request, [target for target in targets if not _is_a_plain_value(target)]
    scores = _scores_by_behaviour(targets, survey)
    best_score = max(scores.values(), default=0) or 1
    listed = shortlist(targets, entry_of, request)
    for rank, target in enumerate(listed):
        scores[target] += best_score * _WEIGHT_OF_THE_SHORTLIST / (1 + rank / 2)
    for place in survey.recent[:1]:  # A follow-up is mostly about what was just shown.
        cited = [one for one in targets if one.file.path == place.path and one.holds(place.line or 0)]
        for target in cited[-1:]:
            scores[target] += best_score * _WEIGHT_OF_WHAT_WAS_CITED
    ranked = sorted(scores, key=lambda target: -scores[target])
    rivals = [target for target in ranked if scores[target] >= _NEARLY_AS_GOOD * scores[ranked[0]]]
    passages = [target for target in listed[:1] if not target.definition]
    others = passages or _collections_for([*rivals[:1], *listed], targets, survey)
    return _distinct([*rivals[:1], *others[:1], *rivals])[:MOST_OPTIONS]


def _collections_for(likely: Sequence[Target], targets: Sequence[Target], survey: Survey) -> list[Target]:
    """Return the lists and tables among the likely targets, and those with an apt name that the first of them uses."""
    code = "\n".join(likely[0].lines) if likely else ""
    used = [
        one
        for one in targets
        if one.is_a_collection and one.definition and whole_word(one.definition.name).search(code)
    ]
    found = [one for one in likely if one.is_a_collection] + [
        one for one in used if survey.request.stems_found_in(one.name)
    ]
    return sorted(found, key=lambda one: not survey.request.stems_found_in(one.name))


def _scores_by_behaviour(targets: Sequence[Target], survey: Survey) -> defaultdict[Target, float]:
    request, scores = survey.request, defaultdict[Target, float](float)
    by_place = {(target.file.path, target.definition): target for target in targets}
    if keywords := [one for one in weighted_keywords(request.words, survey.code) if request.may_be_about(one.word)]:
        for one in ranked_definitions(search_for(request.words, keywords, survey.code)):
            if target := by_place.get((one.symbol.file.path, one.symbol.definition)):
                scores[target] = one.score * math.sqrt(survey.weight_of(target.file.path))
    return scores


def _is_only_for_show(target: Target, request: Request) -> bool:
    """Whether it is a `__repr__` that the request does not name. That has all of a class's words, and does nothing."""
    return target.name.endswith(".__repr__") and "repr" not in request.words


def _distinct(targets: list[Target]) -> list[Target]:
    return list(dict.fromkeys(targets))


def _named_by_the_request(targets: Sequence[Target], survey: Survey) -> list[Target]:
    """Return the definitions that the request names as code does. Those in tests count only if there is no other."""
    symbols = survey.named
    wanted = {(symbol.file.path, symbol.definition) for symbol in symbols}
    found = [target for target in targets if (target.file.path, target.definition) in wanted]
    if not found:  # It may be inside a short function.
        found = [
            one for one in targets for each in symbols if one.file is each.file and one.holds(each.definition.first)
        ]
    if not found:  # `Stack.pop` is `stack_pop` in C, and a person may misremember a name's style.
        spellings = {_letters_of(name) for name in survey.request.names}
        found = [target for target in targets if target.name and _letters_of(target.name) in spellings]
    if not found:  # The command `sync` may be the function `do_sync`.
        endings = tuple(f"_{name}" for name in survey.request.names[:1])
        found = [target for target in targets if target.name.endswith(endings) and survey.is_likely(target.file.path)]
    return [target for target in found if survey.is_likely(target.file.path)] or found


def _with_a_quoted_text(targets: Sequence[Target], survey: Survey) -> list[Target]:
    """Return the innermost functions that have a message which the request quotes, each with that line as its focus."""
    functions = [one for one in targets if one.definition and one.definition.kind == "function"]
    found: dict[tuple[str, int], Target] = {}
    for target in sorted(functions, key=lambda one: len(one.lines)):
        for number, line in enumerate(target.lines, target.first):
            if survey.request.quotes_from(line) and survey.is_likely(target.file.path) and not remarks_in([line]):
                found.setdefault((target.file.path, number), evolve(target, focus=number))
    return list(found.values())


def _is_an_exception(target: Target) -> bool:
    if not target.definition or target.definition.kind != "type":
        return False
    is_raised = re.search(rf"\b(?:raise|throw new) {re.escape(target.name)}\b", target.file.text)
    return bool(is_raised) or target.name.endswith(("Error", "Exception"))


def _raising_what_is_named(named: Sequence[Target], targets: Sequence[Target], survey: Survey) -> list[Target]:
    """Return the functions that use a named exception and have other words of the request, those with most first.

    A request names an exception to say what must be raised, and seldom to change its class.
    """
    errors = [target.name for target in named if _is_an_exception(target)]
    own_stems = stems_in(" ".join([*errors, "raise throw"]))
    shared = {}
    for target in targets:
        text = "\n".join(target.lines)
        is_a_function = target.definition and target.definition.kind == "function"
        if is_a_function and survey.is_likely(target.file.path) and any(error in text for error in errors):
            shared[target] = len(survey.request.stems_found_in(text) - own_stems)
    return sorted((target for target in shared if shared[target]), key=lambda target: -shared[target])


def _classes_in_the_words(targets: Sequence[Target], survey: Survey) -> list[Target]:
    """Return the classes with a name such as `Cart`, which the request has with its capital letter."""
    words = {word for word in re.findall(r"\w+", survey.request.words) if word[0].isupper()}
    return [target for target in targets if target.name in words and survey.is_likely(target.file.path)]


def _is_a_long_class(target: Target) -> bool:
    return bool(target.definition and target.definition.kind == "type") and len(target.lines) > MOST_SHOWN_LINES


def _members_of(classes: Sequence[Target], targets: Sequence[Target]) -> list[Target]:
    owners = {(each.file.path, each.name) for each in classes}
    return [each for each in targets if each.definition and (each.file.path, each.definition.owner) in owners]


def _is_a_plain_value(target: Target) -> bool:
    """Whether it is changed as a setting. Offered beside the functions, it is picked for the words of its name."""
    is_one_line = len(target.lines) == 1 and not _CONDITIONAL.search(target.lines[0])
    return target.is_a_value and is_one_line and bool(values_in(target.lines[0], target.file.path))


def _letters_of(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def command_line_files(files: Iterable[SourceFile], survey: Survey) -> list[SourceFile]:
    """Keep the product's source files that declare some command-line argument, or some command."""

    def declares_one(file: SourceFile) -> bool:
        return ".add_argument(" in file.text or any(declarations_in([file], sort) for sort in (OPTIONS, COMMANDS))

    return [file for file in files if file.is_source and survey.is_likely(file.path) and declares_one(file)]


def _in_command_line_code(targets: Sequence[Target], survey: Survey) -> list[Target]:
    """Keep the places in files that declare options, or if none does, in source that has some flag as a string."""
    files = {target.file for target in targets if target.file.is_source and survey.is_likely(target.file.path)}
    chosen = command_line_files(files, survey) or [file for file in files if _FLAG_AS_A_STRING.search(file.text)]
    return [target for target in targets if target.file in chosen]


def _with_a_flag_of_the_request(targets: Sequence[Target], survey: Survey) -> list[Target]:
    """Keep the definitions that have one of the request's flags as a string."""
    quoted = [f"{quote}{flag}{quote}" for flag in survey.request.flags for quote in "'\""]
    code = [target for target in targets if target.definition and survey.is_likely(target.file.path)]
    return [target for target in code if any(flag in line for flag in quoted for line in target.lines)]


def _heading_of(target: Target) -> str:
    """Return the heading of the document's section that holds a passage."""
    section = target.file.definition_at(target.first)
    return section.name if section else ""
