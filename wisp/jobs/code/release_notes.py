"""What is new in a release, in the words of the project's changelog."""

import re
from collections.abc import Sequence
from contextlib import suppress

import trio

from wisp.base.errors import WispError
from wisp.base.text import counted
from wisp.condense.diffs.parse import FileDiff
from wisp.jobs.code.subjects import place_at
from wisp.jobs.code.use_report import list_places, say
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import Done, Finding, NotDone, Outcome, Place, Task
from wisp.privacy.redaction import mask_secrets
from wisp.workspace.code_map import SourceFile
from wisp.workspace.files import first_files, is_changelog
from wisp.workspace.terms import parts_of, stem_of, terms_of
from wisp.workspace.text_file import text_blocks

_MOST_LINES, _MOST_ITEMS = 25, 5
_ITEM = re.compile(r"\s*[-*+] +\S")
_VERSION = re.compile(r"\d+(?:\.\d+)+")
# Such as `## [1.2.0] - 2024-01-02`, `Version 1.2` or `- 1.2.0: …`. An indented line belongs to the release above it.
_HEADING = re.compile(rf"[#*=\[ -]{{0,6}}?(?<! {{2}})(?:[A-Za-z][\w-]* )?\[?v?({_VERSION.pattern})")


async def release_notes(task: Task, context: JobContext) -> Outcome:
    """Quote the changelog on the version that the request names, or else on the newest."""
    changelog = await trio.to_thread.run_sync(_changelog, context)
    if not changelog:
        return NotDone("the project has no changelog", remedy="ask what changed since a tag or a commit")
    starts = _releases_in(changelog)
    asked = _VERSION.search(task.in_full)
    versions = [one for one in starts if not asked or f"{one}.".startswith(f"{asked[0]}.")]
    if not versions:
        return NotDone(f"{changelog.path} has no heading for {asked[0] if asked else 'a version'}")
    version = max(versions, key=lambda one: tuple(map(int, one.split("."))))
    start = starts[version]
    end = min((line for line in starts.values() if line > start), default=len(changelog.lines) + 1)
    while not changelog.lines[end - 2].strip():
        end -= 1
    summary = f"The changelog's notes on {version}:"
    if end - start > _MOST_LINES:
        summary = f"The first {_MOST_LINES} of the changelog's {end - start} lines on {version}:"
    return Done(summary, (place_at(changelog, start, min(end - start, _MOST_LINES), ""),), checked=changelog.path)


def notes_added(files: Sequence[FileDiff], question: str, context: JobContext) -> list[Finding]:
    """Return the items that a change adds to the changelog, those with the question's words first. It blocks."""
    asked = {stem_of(term.word) for term in terms_of(question) if term.word.isalpha()}
    items = [
        Place(diff.path, number, (mask_secrets(line.strip()),))
        for diff in files
        if is_changelog(diff.path) and context.may_read(diff.path)
        for number, line in diff.added_lines()
        if _ITEM.match(line)
    ]
    items.sort(key=lambda item: -len(asked.intersection(map(stem_of, parts_of(item.lines[0])))))
    if not items:
        return []
    return [say(f"The changelog gains {counted(len(items), 'item')}:"), *list_places(items, _MOST_ITEMS)]


def _changelog(context: JobContext) -> SourceFile | None:
    """Read the changelog that is nearest to the top of the project. It blocks."""
    for path in filter(context.may_read, filter(is_changelog, first_files(context.directory))):
        with suppress(OSError, WispError):
            return SourceFile.of(path, "".join(block for _, block in text_blocks(context.directory / path)))
    return None


def _releases_in(changelog: SourceFile) -> dict[str, int]:
    """Return the line at which each version's notes start.

    An item such as "- Python 3.9 is needed" looks like a heading too, so only lines in the style of the first count.
    """
    headings = [(number, found) for number, line in enumerate(changelog.lines, 1) if (found := _HEADING.match(line))]
    starts: dict[str, int] = {}
    for number, found in headings:
        if _style_of(found) == _style_of(headings[0][1]):
            starts.setdefault(found[1], number)
    return starts


def _style_of(heading: re.Match[str]) -> str:
    """Return what comes before the version. The depth of a Markdown heading and the brackets of a link do not count."""
    return re.sub(r"#+", "#", heading.string[: heading.start(1)]).replace("[", "").rstrip("v")
