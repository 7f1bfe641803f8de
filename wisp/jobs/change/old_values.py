"""Finding where the documents and the tests still give a value that has been changed, and bringing them up to date."""

import re
from collections.abc import Sequence

import trio
from attrs import evolve, frozen

from wisp.base.text import counted
from wisp.jobs.change.change_request import stems_in
from wisp.jobs.change.drafts import Draft
from wisp.jobs.change.nearest_tests import keep
from wisp.jobs.change.project_survey import Survey, is_document
from wisp.jobs.change.setting_lines import ARITHMETIC, SWITCH, looks_like_code, settings_in, unquoted, values_in
from wisp.jobs.context import WritingContext
from wisp.jobs.repair.failures import read_failures
from wisp.journal.outcomes import Done, Outcome, Place
from wisp.journal.results import FileChange
from wisp.tools.tool import CheckRun
from wisp.workspace.code_map import CodeMap, SourceFile
from wisp.workspace.files import is_test
from wisp.workspace.text_file import as_shown

_MOST_LISTED = 8
_EQUALITY = re.compile(r"==|[eE]qual|toBe\(|assert_eq")
_BOUND = re.compile(r" [<>]=? |!=|[nN]ot|Less|Greater")


@frozen
class NewValue:
    """A setting whose value has been changed. The values have no quotes, and `owner` is what the setting is under."""

    name: str
    old: str
    new: str
    owner: str = ""

    def replace_in(self, line: str) -> tuple[str, int]:
        """Put the new value wherever a line has the old one by itself. Return the line and the count."""
        old, new = self._differing_parts()
        forms = [old, f"{int(old):,}"] if old.isdecimal() else [old]
        by_itself = rf"(?<![\w.,-])(?:{'|'.join(map(re.escape, forms))})(?![\w-]|[.,]\d)"
        return re.subn(by_itself, lambda _: new, line)

    def _differing_parts(self) -> tuple[str, str]:
        """A document gives `(32 * 1024)` as 32, and any other value whole."""
        old_parts, new_parts = re.findall(r"\w+", self.old), re.findall(r"\w+", self.new)
        is_arithmetic = " " in self.old and re.fullmatch(rf"\(?{ARITHMETIC}\)?", self.old)
        if is_arithmetic and len(old_parts) == len(new_parts):
            for old, new in zip(old_parts, new_parts, strict=True):
                if old != new:
                    return old, new
        return self.old, self.new


def new_values(changes: Sequence[FileChange], survey: Survey) -> list[NewValue]:
    """Return the values that these edits changed outside the documents. It blocks."""
    found = []
    for change in changes:
        if is_document(change.path):
            continue
        old, new = _values_by_name(change.removed, change.path), _values_by_name(change.added, change.path)
        for name in old:
            if name in new and new[name] != old[name]:
                title, owner = _title_and_owner(name, change, survey)
                found.append(NewValue(title, old[name], new[name], owner))
    return found


def _title_and_owner(name: str, change: FileChange, survey: Survey) -> tuple[str, str]:
    """Look a changed setting up in its file. The survey may be from before the change or from after it."""
    file = survey.files.get(change.path)
    for setting in settings_in(file) if file else ():
        if setting.name == name and setting.text in (*change.added, *change.removed):
            return setting.title, setting.owner
    return name, ""


def _values_by_name(lines: Sequence[str], path: str) -> dict[str, str]:
    return {found["name"]: unquoted(found["value"]) for line in lines for found in values_in(line, path)}


async def update_documents(values: Sequence[NewValue], survey: Survey, context: WritingContext) -> Outcome | None:
    """Put the new values in the documents. Return `None` if they give none of the old ones."""
    drafts, places = await trio.to_thread.run_sync(_updated_documents, values, survey)
    if not drafts:
        return None
    for draft in drafts:
        await keep(draft, context)
    return Done("", checked=f"the documents gave the old value in {counted(len(places), 'line')}")


async def with_stale_documents(outcome: Outcome, survey: Survey, context: WritingContext) -> Outcome:
    """Add to an outcome the lines of the documents that the task's changes have put out of date."""
    values = await trio.to_thread.run_sync(new_values, context.changes, survey)
    _, places = await trio.to_thread.run_sync(_updated_documents, values, survey)
    stale = [evolve(place, label="still gives the old value") for place in places[:_MOST_LISTED]]
    return evolve(outcome, findings=(*outcome.findings, *stale))


def _updated_documents(values: Sequence[NewValue], survey: Survey) -> tuple[list[Draft], list[Place]]:
    """Return a draft of each document that gives an old value, and the lines that the drafts change."""
    drafts, places = [], []
    for file in survey.candidates(is_document):
        lines = list(file.lines)
        for value in values:
            for index, line in enumerate(lines):
                updated, count = value.replace_in(line)
                if count and _is_about(value, file, index):
                    lines[index] = updated
                    places.append(Place(file.path, index + 1, (as_shown(file.lines[index]),)))
        if lines != file.lines:
            drafts.append(Draft(file.path, file.text, "\n".join(lines)))
    return drafts, places


def _is_about(value: NewValue, file: SourceFile, index: int) -> bool:
    """Whether a line that has the old value names the setting. A sentence may run over from the line beside it."""
    line = file.lines[index]
    if not value.old:
        return False
    if re.fullmatch(SWITCH, value.old) and "default" not in line.lower():
        return False  # An example that turns a switch on is right whatever its default.
    if _is_passed_to_something_else(value, line):
        return False
    if line.lstrip().startswith(("|", "- ", "* ")) or looks_like_code(line):
        near = [line]
    else:
        near = file.lines[max(0, index - 1) : index + 2]
    return stems_in(value.name) <= stems_in(" ".join(near))


def _is_passed_to_something_else(value: NewValue, line: str) -> bool:
    """Whether the line is an example that happens to pass the old value, as `Other(size=30)` does."""
    call = re.search(rf"(\w+)\([^()]*\b{re.escape(value.name)}\s*[=:]", line)
    if call is None or "default" in line.lower():
        return False
    return call[1] not in value.owner.split(".")


def updated_tests(value: NewValue, run: CheckRun, code: CodeMap) -> list[Draft]:
    """Return drafts of the test files in which each assertion that failed in `run` expects the new value. It blocks.

    There are none unless every failure is an assertion that something equals the old value. A bound, such as
    `assert size <= 30`, says that the new value is wrong, and so it is left alone.
    """
    lines_by_path: dict[str, list[str]] = {}
    for failure in read_failures(run, code):
        if failure.test_place is None or not is_test(failure.test_place[0]):
            return []
        path, number = failure.test_place
        line = code.files[path].lines[number - 1]
        updated, count = value.replace_in(line)
        if count != 1 or not _EQUALITY.search(line) or _BOUND.search(line):
            return []
        lines_by_path.setdefault(path, list(code.files[path].lines))[number - 1] = updated
    return [Draft(path, code.files[path].text, "\n".join(lines)) for path, lines in lines_by_path.items()]
