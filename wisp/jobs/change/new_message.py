"""Rewording a message. It is found among the project's strings, and code puts the person's words in its place."""

import re
from collections.abc import Iterator
from pathlib import Path

import trio

from wisp.jobs.change.drafts import Draft, sound_draft
from wisp.jobs.change.nearest_tests import NearestTests, breaks_tests, joined, keep
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.change.rewrite import change_code
from wisp.jobs.change.setting_lines import PLACEHOLDER, STRING, Setting, is_a_start, unquoted
from wisp.jobs.change.shortlist import Entry, pick, shortlist
from wisp.jobs.change.targets import Target
from wisp.jobs.code.prose import remarks_in
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Done, Outcome
from wisp.workspace.code_map import SourceFile
from wisp.workspace.definitions import is_source
from wisp.workspace.files import is_test

_A_MESSAGE = re.compile(rf"{STRING}|`[^`\n]+`")
_HAS_WORDS = re.compile(r"[A-Za-z]{2,}[:,]? [A-Za-z%{$]|(?:%\w|\}) [a-z]{3,}|[A-Z][a-z]{3,}[.!]")
_JOINED_TO_MORE = re.compile(r"\s*[+%]")


async def change_message(survey: Survey, context: WritingContext) -> Outcome | None:
    """Reword the message that the request means. Return `None` if it means none that exists."""
    options = {}
    for each in await trio.to_thread.run_sync(_likely_messages, survey):
        options[f"{each.owner or each.file.path}:{each.line}"] = each, each.text[each.start :]
    message = await pick(options, survey.request, context, one_will_do=False)
    if message is None:
        return None
    file, old = message.file, unquoted(message.value).strip("`")
    wordings = [text for text in survey.request.quoted if text.casefold() not in old.casefold()]
    is_built_from_parts = PLACEHOLDER.search(old) or _JOINED_TO_MORE.match(message.text, _end_of(message))
    if (
        len(wordings) != 1
        or is_a_start(wordings[0])
        or is_built_from_parts
        or re.search(rf"[\\{{{message.value[-1]}]", wordings[0])
    ):
        definition = file.definition_at(message.line)
        target = Target.of(file, definition) if definition else Target(file, message.line, message.line)
        return await change_code(target, survey, context, is_a_guard=False)

    [new] = wordings
    # If the request quotes the old words too, the rest of the message stays.
    old = next((text for text in survey.request.quoted if text in old and " " in text), old)
    await context.step(f"rewording the message at {message.place.location}")
    lines = list(file.lines)
    lines[message.line - 1] = message.with_value(message.value.replace(old, new, 1))
    draft = await trio.to_thread.run_sync(sound_draft, file, lines)
    tests = await NearestTests.of(file.path, message.owner.rpartition(".")[2], survey, context)
    result = await tests.try_out(draft)
    test_drafts: list[Draft] = []
    if result.broken:
        test_drafts = await trio.to_thread.run_sync(_tests_reworded, old, new, survey)
        if test_drafts and not (with_tests := await tests.try_out(draft, *test_drafts)).broken:
            result = with_tests
    if result.broken:
        return await breaks_tests(draft, result, context)
    for each_draft in [draft, *test_drafts]:
        await keep(each_draft, context)
    summary = "The tests that expected the old message now expect the new one." if test_drafts else ""
    return Done(summary, checked=joined(["the words are the request's", result.summary]))


def _tests_reworded(old: str, new: str, survey: Survey) -> list[Draft]:
    """Return a draft of each test file that has the old message. It blocks."""
    files = [file for path, file in survey.code.files.items() if is_test(path) and old in file.text]
    return [Draft(file.path, file.text, file.text.replace(old, new)) for file in files]


def _end_of(message: Setting) -> int:
    return message.start + len(message.value)


def _likely_messages(survey: Survey) -> list[Setting]:
    """Rank the messages by the request's words, in them or just above. The new wording counts too. It blocks."""
    request = survey.request
    files = survey.candidates(lambda path: is_source(Path(path)) and (path in request.files or survey.is_likely(path)))
    messages = [each for file in files if request.may_be_about(file.text) for each in _messages_in(file)]

    def entry_of(message: Setting) -> Entry:
        above = message.file.lines[max(0, message.line - 3) : message.line]
        return Entry(message.value, " ".join([message.owner, *above]), survey.weight_of(message.file.path))

    return shortlist(messages, entry_of, request)


def _messages_in(file: SourceFile) -> Iterator[Setting]:
    remarks = remarks_in(file.lines)
    for number, line in enumerate(file.lines, 1):
        for found in _A_MESSAGE.finditer(line) if number - 1 not in remarks else ():
            if _HAS_WORDS.search(found[0]):
                yield Setting(file, number, "", found[0], found.start())
