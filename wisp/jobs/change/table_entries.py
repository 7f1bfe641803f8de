"""Adding entries to a dictionary or an object that has one on each line. The model writes only the new lines."""

import re
from contextlib import suppress

from wisp.jobs.asking import NoAnswer, Rejected
from wisp.jobs.change.best_draft import Round, keep_the_best
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.draft_question import CODE_SAMPLES, ask_for_drafts
from wisp.jobs.change.drafts import Draft, sound_draft
from wisp.jobs.change.nearest_tests import NearestTests, keep_unless_broken
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.change.setting_lines import STRING
from wisp.jobs.change.targets import Target
from wisp.jobs.code.subjects import any_of
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Done, Outcome
from wisp.workspace.text_file import as_shown, indent_of

_FEWEST_ENTRIES, _ENTRIES_SHOWN = 2, 3
_MOST_TOKENS = 80
_ENTRY = re.compile(rf"\s*(?P<key>{STRING}|[\w.$]+): (?P<value>[^#\n]*[^\s,#({{\[])(?P<comma>,?)")


async def add_entry(target: Target, survey: Survey, context: WritingContext) -> Outcome | None:
    """Add the entry that the request asks for. Return `None` if the target or the change is of another sort."""
    file, request = target.file, survey.request
    if not target.definition or target.definition.kind != "value" or len(target.lines) < _FEWEST_ENTRIES + 2:
        return None
    margin = indent_of(target.lines[1])
    numbered = enumerate(target.lines, target.first)
    entries = {at: entry for at, line in numbered if indent_of(line) == margin and (entry := _ENTRY.fullmatch(line))}
    if len(entries) < _FEWEST_ENTRIES:
        return None
    keys = {entry["key"].strip("\"'") for entry in entries.values()}
    last = max(entries)
    written: dict[Draft, list[re.Match[str]]] = {}

    def make(reply: str) -> Draft:
        new = {entry["key"]: entry for line in reply.split("\n") if (entry := _ENTRY.fullmatch(line.strip()))}
        if not new or any(key.strip("\"'") in keys or not request.stems_found_in(new[key][0]) for key in new):
            raise Rejected("it is no new entry that the request asks for")
        added = [file.lines[last - 1].removesuffix(","), *(f"{margin}{key}: {new[key]['value']}" for key in new)]
        text = ",\n".join(added) + entries[last]["comma"]
        draft = sound_draft(file, [*file.lines[: last - 1], *text.split("\n"), *file.lines[last:]])
        written[draft] = list(new.values())
        return draft

    alike = sorted(entries.values(), key=lambda entry: len(request.stems_found_in(entry[0])))[-_ENTRIES_SHOWN:]
    values = {"text": as_shown("\n".join(entry[0].strip() for entry in alike))}
    await context.step(f"writing an entry for {target.label}")
    drafts: list[Draft] = []
    with suppress(NoAnswer):
        drafts = await ask_for_drafts(
            "change.entry",
            file.path,
            values,
            make,
            request,
            context,
            samples=CODE_SAMPLES,
            tokens=_MOST_TOKENS,
            pattern=_pattern_for(entries[last]["key"], keys, request),
        )
    if 2 * len(drafts) <= CODE_SAMPLES:
        return None
    [draft, *_] = drafts
    is_alike = all(_is_like_the_others(entry, list(entries.values()), request) for entry in written[draft])
    if len(set(drafts)) > 1 or not is_alike or request.missing_from(draft.added_lines):
        return await keep_the_best([Round.of(drafts)], target.name, survey, context)
    tests = await NearestTests.of(file.path, target.definition.name, survey, context)
    return await keep_unless_broken(draft, Done("", checked="the entry is the request's, in the others' form"), tests)


def _pattern_for(old_key: str, keys: set[str], request: Request) -> str:
    """Hold the reply to entries whose keys are words of the request. Left to itself, a model copies an old one."""
    words = [*request.quoted, *(word.strip("\"'`,") for word in request.words.split())]
    spellings = {form for word in words if word for form in (word, word.upper() if old_key.isupper() else word)}
    quote = old_key[-1] if old_key[-1] in "\"'" else ""
    return rf"```[a-z]*\n(?:(?:{quote}{any_of(sorted(spellings - keys))}{quote}: [^\n]+\n){{1,3}}|other\n)```"


def _is_like_the_others(new: re.Match[str], old: list[re.Match[str]], request: Request) -> bool:
    """Whether an entry has the person's key, and a value that another has or that differs from one in their words."""
    if not request.dictates(new["key"]) or new["key"].strip("\"'").casefold() not in request.words.casefold():
        return False
    for entry in old:
        has_its_form = re.sub(r"\w+", "", entry["value"]) == re.sub(r"\w+", "", new["value"])
        words = set(re.findall(r"\w+", new["value"])) - set(re.findall(r"\w+", entry["value"]))
        if has_its_form and request.dictates(" ".join(words)):
            return True
    return False
