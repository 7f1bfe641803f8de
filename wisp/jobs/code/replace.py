"""The `replace` job: replace a plain string, everywhere or in the part of the project that the request names."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import trio
from attrs import define, field, frozen

from wisp.base.text import counted
from wisp.base.wire import Json
from wisp.jobs.asking import Question, Rejected, as_json, choice
from wisp.jobs.code.edit_plan import EditPlan, apply_plan, ask_person, describe_tests, run_tests_before
from wisp.jobs.code.replace_scope import UNKNOWN_LIMIT, Areas, Scope, ask_for_scope, is_under, paths_named_in
from wisp.jobs.code.subjects import some_of, unread_files
from wisp.jobs.code.testing import NoTests
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Done, Finding, NotDone, Outcome, Place, Prose, Task, Unsure
from wisp.models.schemas import one_of, record_of, words_up_to
from wisp.privacy.redaction import mask_secrets
from wisp.workspace.definitions import is_source
from wisp.workspace.exact_text import Fit, Match, Matches, find_matches, is_number
from wisp.workspace.files import is_changelog, is_made, project_paths

_LONGEST_TEXT = 300
_MOST_REPLACEMENTS = 3
_MOST_LISTED = 8
_QUOTED = re.compile(r"""(?<!\w)(?:"([^"\n]*)"|'([^'\n]*)'|`([^`\n]*)`|“([^”\n]*)”)(?!\w)""")
# What may stand on each side of a text in a request. It is not `/` or `.`, or half of an address could pass.
_TEXT_START = r"""(?<![^\s"'`“(>=,\u2190-\U0010ffff])"""
_TEXT_END = r"""(?=$|[\s"'`”\u2190-\U0010ffff]|[-=]>|[.,;:!?)]+(?:\s|$))"""
_PLAIN_WORDS = re.compile(r"[^\W\d_]+(?:[ '-][^\W\d_]+)*")
_EXACT_TOKEN = re.compile(r"\S*\w[_./@]\w\S*\w")

# The model's answers to whether the request speaks of near matches, and the kinds of match that each one takes in.
_NOT_SAID = "not said"
_NEAR_MATCHES = {
    _NOT_SAID: (),
    "exact matches only": (),
    "any letter case": (Fit.OTHER_CASE,),
    "inside longer words too": (Fit.IN_A_WORD, Fit.IN_A_NAME),
    "every form": (Fit.OTHER_CASE, Fit.IN_A_WORD, Fit.IN_A_NAME),
}


@frozen
class _Swap:
    """The model's reading of a request: an old text, its new one, and perhaps another such pair."""

    old: str
    new: str
    also: "_Swap | None" = None


@define
class _Selection:
    """The matches to replace, those that may be meant but that nobody has confirmed, and notes on those left alone."""

    chosen: list[Match] = field(factory=list)
    doubtful: list[Match] = field(factory=list)
    notes: list[str] = field(factory=list)

    def leave(self, why: str, matches: Sequence[Match]) -> None:
        if matches:
            self.notes.append(f"Left alone {why}: {some_of([match.location for match in matches])}.")


async def run(task: Task, context: WritingContext) -> Outcome:
    replacements = await context.ask(_texts_question(task))
    await context.step("replacing " + ", ".join(f"{old!r} with {new!r}" for old, new in replacements.items()))
    rest = _without_texts(task.words, replacements)
    named_paths = await trio.to_thread.run_sync(paths_named_in, rest, context)
    matches, areas = await trio.to_thread.run_sync(_search, replacements, rest, named_paths, context)

    scope = Scope()
    if matches.found and not _is_bare(rest):
        scope = await ask_for_scope(rest, areas, context)
    if scope.only == (UNKNOWN_LIMIT,) and not scope.excluded and len(matches.found) == 1:  # Only that can be meant.
        scope = Scope()
    if UNKNOWN_LIMIT in (*scope.only, *scope.excluded):
        return NotDone(
            "wisp cannot tell which of these places are meant",
            _places([match for match in matches.found if match.fit is Fit.EXACT], matches),
            remedy="name the files or the function, or give more of the text",
        )
    if too_large := [path for path in matches.too_large if _may_be_in_scope(path, scope)]:
        return NotDone(f"{too_large[0]} has the text and cannot be edited here", remedy="use a command such as sed")

    in_scope = await trio.to_thread.run_sync(areas.select, scope)
    selection = _Selection()
    selection.leave(f"outside {scope}", _exact(sorted(set(matches.found) - set(in_scope), key=_position)))
    in_scope = _without_records(in_scope, named_paths, scope, selection)
    await _sort_by_fit(in_scope, rest, matches, selection, context)
    if matches.records:
        selection.notes.append(f"Left alone, as too large to edit: {some_of(matches.records)}.")

    unread = await unread_files(context)
    if not selection.chosen:
        return _not_found(replacements, scope, selection, matches, unread)
    if unread:
        selection.notes.append(f"{unread}.")
    doubts = _unaccounted_for(rest, replacements, selection, scope, areas)
    return await _replace(replacements, scope, selection, matches, doubts, context)


# Reading the request.


def _texts_question(task: Task) -> Question[dict[str, str]]:
    """Ask for each old text and its new one. Every text must be the person's own, and whole."""
    words = task.in_full
    quoted = ["".join(groups) for groups in _QUOTED.findall(words)]

    async def as_replacements(reply: str) -> dict[str, str]:
        replacements: dict[str, str] = {}
        swap: _Swap | None = await as_json(_Swap)(reply)
        while swap:
            old, new = (_as_written(text, words, quoted) for text in (swap.old, swap.new))
            if not old or old == new:
                raise Rejected("give the old text and a different new one")
            replacements.setdefault(old, new)
            swap = swap.also
        return replacements

    text = words_up_to(_LONGEST_TEXT)
    if len(quoted) >= 2:  # Choosing is safer than copying, above all for a text with backslashes or quotes in it.
        unquoted = [word.rstrip(".,;:!?") for word in _QUOTED.sub(" ", words).split()]
        text = one_of(*dict.fromkeys([*quoted, *filter(None, unquoted)]))
    schema = _swap_schema(text, _MOST_REPLACEMENTS)
    return Question("replace.texts", {"words": words}, as_replacements, schema=schema, max_tokens=300, tries=2)


def _swap_schema(text: Json, most: int) -> Json:
    if most == 1:
        return record_of(old=text, new=text)
    return record_of(old=text, new=text, also=_swap_schema(text, most - 1)) | {"required": ["old", "new"]}


def _as_written(text: str, words: str, quoted: Sequence[str]) -> str:
    """Return the text without any quotes that the model copied with it. Raises `Rejected` if the request lacks it."""
    if text in quoted:
        return text
    if _QUOTED.fullmatch(text) and text[1:-1] in quoted:
        return text[1:-1]
    outside_quotes = _QUOTED.sub(" ", words)
    is_in_sed_form = re.search(r"\bs/[^/]+/[^/]+", words) and f"/{text}/" in f"{words}/"
    has_quotes_inside = _QUOTED.search(text) and text in words
    if text and (_in_request(text).search(outside_quotes) or is_in_sed_form or has_quotes_inside):
        return text
    raise Rejected(f"{text or 'an empty text'} is not in the request; copy each text exactly and whole")


def _in_request(text: str) -> re.Pattern[str]:
    return re.compile(_TEXT_START + re.escape(text) + _TEXT_END)


def _without_texts(words: str, replacements: Mapping[str, str]) -> str:
    """Write X for each old text and Y for each new one, so that neither is taken for the name of a file."""
    letters = dict.fromkeys(replacements.values(), "Y") | dict.fromkeys(replacements, "X")
    for text in sorted(filter(None, letters), key=len, reverse=True):
        words, count = re.subn(rf"""["'`“]{re.escape(text)}["'`”]""", letters[text], words, count=1)
        if not count:
            words, count = _in_request(text).subn(letters[text], words, count=1)
        if not count:
            words = words.replace(text, letters[text], 1)
    return words


def _is_bare(rest: str) -> bool:
    """Tell whether the request has no room for a limit, as in "replace X with Y"."""
    return bool(re.fullmatch(r"(?:\w+ )?X \S+ Y\W*", rest.strip()))


# Choosing the matches.


def _search(
    replacements: Mapping[str, str], rest: str, named_paths: Sequence[str], context: WritingContext
) -> tuple[Matches, Areas]:
    """Search the project's files and whatever the request names, even if git ignores that. It blocks."""
    top = context.directory
    paths = list(project_paths(top))
    for place in named_paths:
        if (top / place).is_dir():
            paths += project_paths(top / place)
        elif (top / place).is_file():
            paths.append(str(top / place))
    paths = list(dict.fromkeys(paths))
    matches = find_matches(replacements, paths, top, context.may_read, trio.from_thread.check_cancelled)
    return matches, Areas(rest, named_paths, [os.path.relpath(path, top) for path in paths], matches)


def _may_be_in_scope(path: str, scope: Scope) -> bool:
    """Judge a file that could not be read. Only a path or a pattern in the scope can rule it out."""
    if is_made(path) or any(is_under(path, place) for place in scope.excluded):
        return False
    is_kept_to_paths = scope.only and all(re.search(r"[./*]", place) for place in scope.only)
    return not is_kept_to_paths or any(is_under(path, place) for place in scope.only)


def _without_records(
    matches: Sequence[Match], named_paths: Sequence[str], scope: Scope, selection: _Selection
) -> list[Match]:
    """Drop the matches in lock files and bundles, and the versions in a changelog, unless the file was named."""
    kept, generated, history = [], [], []
    for match in matches:
        if match.path in named_paths:
            kept.append(match)
        elif is_made(match.path):
            generated.append(match)
        elif is_changelog(match.path) and is_number(match.wanted) and "changelog" not in scope.only:
            history.append(match)
        else:
            kept.append(match)
    selection.leave("in files that a tool writes", _exact(generated))
    selection.leave("in the record of past releases", _exact(history))
    return kept


async def _sort_by_fit(
    in_scope: Sequence[Match], rest: str, matches: Matches, selection: _Selection, context: WritingContext
) -> None:
    """Choose the exact matches. A near one is chosen if the request says so, or else if the person does."""
    selection.chosen += _exact(in_scope)
    near = [match for match in in_scope if match.fit not in (Fit.EXACT, Fit.BY_CHANCE)]
    said = _NOT_SAID
    if near and not _is_bare(rest):
        answer = await context.ask(choice("replace.near", {"words": rest}, dict.fromkeys(_NEAR_MATCHES, "")))
        said = answer or _NOT_SAID
    for fit in (Fit.OTHER_CASE, Fit.IN_A_WORD, Fit.IN_A_NAME):
        group = [match for match in near if match.fit is fit]
        is_meant: bool | None = fit in _NEAR_MATCHES[said]
        if said == _NOT_SAID and any(map(_may_be_meant, group)):
            question = f"also replace it where it is written {fit.value}"
            is_meant = await ask_person(question, _all_places(group, matches), context)
        if is_meant is None:
            selection.doubtful += group
        elif is_meant:
            selection.chosen += group
        else:
            selection.leave(fit.value, group)
    by_chance = [match for match in in_scope if match.fit is Fit.BY_CHANCE and match.text == match.wanted]
    selection.leave(Fit.BY_CHANCE.value, by_chance)


def _may_be_meant(match: Match) -> bool:
    """Someone who writes `colour` may mean `Colours` too. Someone who writes `MAX_SIZE` means just that name."""
    if match.fit is Fit.IN_A_NAME:
        return True
    is_an_identifier = re.search(r"[a-z][A-Z]", match.wanted) or match.wanted.isupper()
    if _PLAIN_WORDS.fullmatch(match.wanted) and not is_an_identifier:
        return True
    return match.fit is Fit.OTHER_CASE and "_" not in match.wanted and not is_an_identifier


def _exact(matches: Sequence[Match]) -> list[Match]:
    return [match for match in matches if match.fit is Fit.EXACT]


def _position(match: Match) -> tuple[str, int]:
    return match.path, match.start


# The outcome.


def _unaccounted_for(
    rest: str, replacements: Mapping[str, str], selection: _Selection, scope: Scope, areas: Areas
) -> list[str]:
    """Return a doubt for each part of the request that the replacement has made no use of."""
    doubts = []
    replaced = {match.wanted for match in selection.chosen}
    doubts += [f"`{old}` was not found in {scope}" for old in replacements if old not in replaced]
    places = " ".join(areas.named).casefold()
    texts = [*("".join(groups) for groups in _QUOTED.findall(rest)), *_EXACT_TOKEN.findall(rest)]
    for text in texts:
        is_a_place = text.casefold().strip("./") in places
        if not is_a_place and text not in (*replacements, *replacements.values()) and "X/Y" not in text:
            doubts.append(f"the request also has `{text}`, and wisp did nothing with that")
    if scope.only:
        listed = (*scope.only, *scope.excluded)
        for name, area in areas.named.items():
            is_a_path = re.search(r"[./*]", name)
            if is_a_path and name not in listed and not any(map(area, selection.chosen)):
                doubts.append(f"the request also names {name}, where nothing was replaced")
    return doubts


async def _replace(
    replacements: Mapping[str, str],
    scope: Scope,
    selection: _Selection,
    matches: Matches,
    doubts: list[str],
    context: WritingContext,
) -> Outcome:
    texts = await trio.to_thread.run_sync(matches.replace, selection.chosen, replacements)
    plan = EditPlan({path: matches.files[path].text for path in texts}, texts)
    if any(is_source(Path(path)) for path in texts):
        tests = await apply_plan(plan, await run_tests_before(plan, context), context)
    else:
        tests = await apply_plan(plan, NoTests("no code changed"), context)
    if isinstance(tests, NotDone):
        return tests

    replaced = {match.wanted for match in selection.chosen}
    pairs = " and ".join(f"`{old}` with `{new}`" for old, new in replacements.items() if old in replaced)
    summary = f"Replaced {pairs}: {counted(len(selection.chosen), 'place')} in {counted(len(texts), 'file')}."
    findings: list[Finding] = [Prose(note, by_wisp=True) for note in selection.notes]
    if selection.doubtful:
        findings += [Prose("Left alone, but perhaps meant:", by_wisp=True), *_places(selection.doubtful, matches)]
        doubts = [_describe_doubtful(selection.doubtful), *doubts]
    if doubts:
        return Unsure(summary, tuple(findings), doubt="; ".join(doubts))
    return Done(summary, tuple(findings), checked=f"every text file in {scope}; {describe_tests(tests)}")


def _not_found(
    replacements: Mapping[str, str], scope: Scope, selection: _Selection, matches: Matches, unread: str
) -> NotDone:
    wanted = " or ".join(f"`{old}`" for old in replacements)
    summary = f"{wanted} was not found in {scope}"
    if unread:
        summary += f"; {unread}"
    notes = [Prose(note, by_wisp=True) for note in selection.notes]
    remedy = _describe_doubtful(selection.doubtful) if selection.doubtful else ""
    return NotDone(summary, (*notes, *_places(selection.doubtful, matches)), remedy=remedy)


def _describe_doubtful(doubtful: Sequence[Match]) -> str:
    ways = " or ".join(dict.fromkeys(match.fit.value for match in doubtful))
    return f"in {counted(len(doubtful), 'place')} it is written {ways}; if those are meant, ask again and say so"


def _all_places(found: Sequence[Match], matches: Matches) -> list[Place]:
    by_line = {match.location: match for match in found}
    return [Place(match.path, match.line, (mask_secrets(matches.line_of(match)),)) for match in by_line.values()]


def _places(found: Sequence[Match], matches: Matches) -> tuple[Place, ...]:
    return tuple(_all_places(found[:_MOST_LISTED], matches))
