"""The job `review`: what the tests say of a change, what rules find on its lines, and which calls it alters."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePath

import trio
from attrs import frozen

from wisp.base.errors import WispError
from wisp.base.text import counted
from wisp.condense.diffs.flags import Review, flags_of
from wisp.condense.diffs.parse import DiffHunk, FileDiff
from wisp.jobs.asking import NoAnswer, Question, choice
from wisp.jobs.code import changed
from wisp.jobs.code.before_and_after import differences_in
from wisp.jobs.code.differences import alters_code, code_of, easily_missed, renames_in, without_renames
from wisp.jobs.code.prose import as_sentences, unfounded
from wisp.jobs.code.subjects import map_of, place_at, some_of, words_of
from wisp.jobs.code.testing import NoTests, TestRun, run_the_tests
from wisp.jobs.context import JobContext
from wisp.jobs.job import AnotherJob
from wisp.journal.outcomes import Done, Finding, Outcome, Place, Prose, Task, Unsure
from wisp.privacy.redaction import mask_secrets
from wisp.workspace.code_map import CodeMap, SourceFile, whole_word
from wisp.workspace.definitions import is_source
from wisp.workspace.files import files_named, is_test
from wisp.workspace.languages import as_source
from wisp.workspace.syntax import syntax_error, undefined_names
from wisp.workspace.text_file import text_blocks

_MOST_PLACES = 5
_MOST_FAULTS = 8
_SHOWN_CHARACTERS = 1600
_A_SEARCH = "a search of the code"
_SCOPES = ("uncommitted changes", "the last commit", "the branch", _A_SEARCH)
_A_COMMIT = re.compile(r"(?i:commit|push)|HEAD")
_FLAGS = ("secret", "deleted-test")
_LEFTOVERS = {
    "a conflict marker": re.compile(r"(?:<{7}|>{7}) "),
    "a breakpoint": re.compile(r"\s*(?:breakpoint\(\)|debugger\b|(?:import pdb; *)?i?pdb\.set_trace\()|.*\bdbg!\("),
    "it prints or logs a secret": re.compile(
        # The name must stand outside the quotes, or in the braces of a formatted string.
        r"""\s*(?:print|console\.\w+|\w*[lL]og\w*\.\w+)\((?:[^"'`]|"[^"]*"|'[^']*')*?(?:f?["'`][^"'`]*\{[\w.]*?)?"""
        r"(?i:password|passwd|secret|api_?key|private_?key)\b"
    ),
}


@frozen
class _Change:
    """What is reviewed. The tests say nothing of a change that is not `in_the_files` as they are now."""

    title: str
    files: list[FileDiff]
    in_the_files: bool = True


@frozen
class _Found:
    """What the verdict goes by. The change `differs` if some call was seen to give something else."""

    faults: int
    tests: TestRun | NoTests
    alters_logic: bool
    differs: bool


async def run(task: Task, context: JobContext) -> Outcome:
    code = await map_of(context)
    change = await _change_meant(task, code, context)
    if not change:
        raise AnotherJob("find")
    files = change.files
    if not files:
        return Done(f"There is nothing to review: no file differs in {change.title}.", checked="git diff")
    faults = await trio.to_thread.run_sync(lambda: list(_faults(files, code))[:_MOST_FAULTS])
    context.found(*faults)
    tests: TestRun | NoTests = NoTests(f"the files are not as {change.title} left them")
    if change.in_the_files:
        tests = await run_the_tests([one.path for one in files], context)

    renames, shown = await trio.to_thread.run_sync(_apart_from_renames, files, code)
    sources = [diff for diff in shown if diff.path in code.files and not is_test(diff.path)]
    altered = [(diff, hunk) for diff in sources for hunk in diff.hunks if alters_code(hunk)]
    differences = await differences_in(altered, files, code, context) if altered and change.in_the_files else []

    at_fault = {fault.location for fault in faults}
    findings: list[Finding] = [*faults, *(Prose(each.sentence, by_wisp=True) for each in differences)]
    findings += [one for one in _changed_places(shown, code) if one.location not in at_fault]
    if renames:
        findings.append(Prose(f"It also renames {some_of(renames, _MOST_PLACES)}, which is not shown.", by_wisp=True))
    if isinstance(tests, TestRun) and not tests.run.passed:
        findings += [tests.shown, *await changed.as_a_diff(shown, context)]
    elif not faults:
        # A small model only says the diff again, and often wrongly.
        remark = [] if context.model.is_small else await _remark(files, context)
        findings += [*remark, *await changed.as_a_diff(shown, context)]
    subject = f"{change.title}, in {counted(len(files), 'file')}"
    found = _Found(len(faults), tests, any(code_of(hunk, "-").strip() for _, hunk in altered), bool(differences))
    return _verdict(subject, found, tuple(findings))


def _apart_from_renames(files: Sequence[FileDiff], code: CodeMap) -> tuple[list[str], list[FileDiff]]:
    """Return the renames of variables, in words, and the change without them. It blocks."""
    said, rest = [], []
    for diff in files:
        renames = renames_in(diff, code.files[diff.path]) if diff.path in code.files else {}
        said += [f"`{old}` to `{new}`" for old, new in renames.items()]
        rest.append(without_renames(diff, renames))
    return said, rest


def _verdict(subject: str, found: _Found, findings: tuple[Finding, ...]) -> Outcome:
    tests = found.tests
    rules = f"rules found {counted(found.faults, 'fault') if found.faults else 'no fault'}"
    if found.differs and (isinstance(tests, NoTests) or tests.run.passed):
        of_the_tests = f"no test ran, as {tests.why}" if isinstance(tests, NoTests) else tests.verdict
        checked = f"these calls were run before and after the change; {of_the_tests}"
        return Done(f"With {subject}, the behaviour changes. See that you mean this:", findings, checked=checked)
    if isinstance(tests, NoTests):
        summary = f"In {subject}, {rules}."
        if found.faults:
            return Done(summary, findings, checked=f"rules on the changed lines; no test ran, as {tests.why}")
        return Unsure(summary, findings, doubt=f"no test ran, as {tests.why}")
    checked = "the tests and rules; logic that no test reaches is not checked"
    if found.faults or tests.run.passed:
        summary = f"With {subject}, {tests.verdict}, and {rules}."
        if found.alters_logic and not found.faults:
            return Unsure(summary, findings, doubt="these lines alter logic, which no test may reach")
        return Done(summary, findings, checked=checked)
    summary = f"With {subject}, {tests.verdict}."
    if not tests.says_something and not tests.failures:
        return Unsure(summary, findings, doubt="no test was reached, so the cause may not be this change")
    if notes := tests.run.result.notes:
        return Unsure(summary, findings, doubt=f"the cause may not be this change ({notes[0]})")
    return Done(summary, findings, checked=checked)


async def _change_meant(task: Task, code: CodeMap, context: JobContext) -> _Change | None:
    """Return a diff that was piped in, a commit, the branch, or else all that is not committed.

    The result is `None` if the request looks for something in the code, and is not about a change at all.
    """
    if piped := await trio.to_thread.run_sync(changed.files_in, context.input):
        return _Change("the diff", piped, _is_in_the_files(piped, code))
    named = await trio.to_thread.run_sync(files_named, task.words, context.directory)
    paths = [path for path, exists in named.items() if exists]
    revision = next(iter(await changed.revisions_among(words_of(task), context)), None)
    scope = None
    if not revision:
        scope = await context.ask(choice("review.scope", {"words": task.words}, dict.fromkeys(_SCOPES, "")))
    if scope == _A_SEARCH:
        return None
    # A small model takes any "change" for a commit, and would pass over the work in hand.
    if revision or (scope == "the last commit" and _A_COMMIT.search(task.words)):
        return await _commit(revision, code, context)
    files, untracked = await changed.uncommitted(paths, context)
    if scope == "the last commit" and not files:
        return await _commit(None, code, context)

    title = "your uncommitted change"
    if scope == "the branch" and (main := await changed.main_branch(context)):
        start = await changed.git(context, "merge-base", main, "HEAD")
        files, title = await changed.since(start.strip(), paths, context), f"your work since {main}"
    for path in filter(code.files.__contains__, untracked):  # A new source file counts as added whole.
        lines = tuple(f"+{line}" for line in code.files[path].text.splitlines())
        files.append(FileDiff(path, "added", hunks=[DiffHunk(1, "", lines, range(len(lines)))], at=1))
    return _Change(title, files)


async def _commit(revision: str | None, code: CodeMap, context: JobContext) -> _Change:
    """Return a commit as a change. With no `revision`, it is the last one."""
    files = await changed.in_commit(revision or "HEAD", context)
    return _Change(revision or "the last commit", files, _is_in_the_files(files, code))


def _is_in_the_files(files: Sequence[FileDiff], code: CodeMap) -> bool:
    """Whether the changes add lines to the source, and each of those still stands where they put it."""
    stands = []
    for diff in files:
        if is_source(Path(diff.path)):
            now = dict(enumerate(code.files[diff.path].lines, 1)) if diff.path in code.files else {}
            stands += [now.get(number, "").rstrip() == line.rstrip() for number, line in diff.added_lines()]
    return bool(stands) and all(stands)


def _faults(files: Sequence[FileDiff], code: CodeMap) -> Iterator[Place]:
    reviews = []
    for diff in files:
        reviews.append(Review(FileDiff(diff.path, diff.change, diff.old_path, at=diff.at)))
        reviews[-1].read(diff)
        for number, line in diff.added_lines():
            for what, pattern in _LEFTOVERS.items():
                if pattern.match(line):
                    yield Place(diff.path, number, (line,), what)
        yield from _syntax_faults(diff, code)
        yield from _still_used(diff, code)
    yield from (
        Place(flag.path, label=f"{flag.kind}: {flag.note}") for flag in flags_of(reviews) if flag.kind in _FLAGS
    )


def _syntax_faults(diff: FileDiff, code: CodeMap) -> Iterator[Place]:
    """Yield syntax errors and undefined names on the changed lines. Python and TOML must parse as a whole."""
    path, file = PurePath(diff.path), code.files.get(diff.path)
    text = file.text if file else ""
    if path.suffix in (".json", ".toml"):
        with suppress(OSError, WispError):
            text = "".join(block for _, block in text_blocks(code.top / path))
    added = dict(diff.added_lines())
    if text and (error := syntax_error(path, as_source(text))):
        line = re.search(r"at line (\d+)", error)
        if path.suffix in (".py", ".toml") or not line or any(abs(int(line[1]) - number) < 3 for number in added):
            yield Place(diff.path, label=f"does not parse: {mask_secrets(error)}")
    for name in sorted(undefined_names(path, text)) if file else ():
        uses = [number for number, line in enumerate(file.lines if file else (), 1) if whole_word(name).search(line)]
        is_new = any(number in added for number in uses) or any(map(whole_word(name).search, diff.marked("-")))
        if file and is_new and uses:
            yield place_at(file, uses[0], label=f"{name} is not defined")


def _still_used(diff: FileDiff, code: CodeMap) -> Iterator[Place]:
    """Yield the places where other files import or call a definition that the change removes."""
    removed = SourceFile.of(diff.path, "\n".join(diff.marked("-"))).definitions
    for name in {one.name for one in removed if one.kind in ("function", "type") and not code.named(one.name)}:
        call = re.compile(rf"\b{re.escape(name)}\(|import .*\b{re.escape(name)}\b")
        for file in code.mentioning(name):
            is_imported_from_elsewhere = any(
                one.bound == name and diff.path not in code.layout.resolve(file.path, one) for one in file.imports
            )
            if diff.path in (file.path, *code.imported_by(file.path)) and not is_imported_from_elsewhere:
                numbers = [number for number, line in enumerate(file.lines, 1) if call.search(line)]
                yield from (place_at(file, number, label=f"{name} was removed") for number in numbers[:1])


def _changed_places(files: Sequence[FileDiff], code: CodeMap) -> list[Place]:
    """Return the first changed line of each hunk, with its definition. The code comes before its tests."""
    places = []
    written = "\n".join(line for diff in files for line in diff.marked("+"))
    for diff in sorted(files, key=lambda diff: (diff.path not in code.files, is_test(diff.path))):
        file = code.files.get(diff.path)
        for hunk in diff.hunks:
            added = [(number, line) for _, number, line in hunk.added_lines() if line.strip()]
            number, line = added[0] if added else (hunk.start, "")
            around = file.definition_at(number) if file else None
            lines = (mask_secrets(line),) if line else ()
            label = ": ".join(filter(None, [around.full_name if around else "", easily_missed(hunk, written)]))
            places.append(Place(diff.path, number, lines, label))
    return places[:_MOST_PLACES]


async def _remark(files: Sequence[FileDiff], context: JobContext) -> list[Finding]:
    """Ask the model what the change does. Its reply is left out if it speaks of what the diff does not have."""
    readable = [diff for diff in files if await trio.to_thread.run_sync(context.may_read, diff.path)]
    lines = []
    for diff in sorted(readable, key=lambda diff: is_test(diff.path)):
        for hunk in diff.hunks:
            lines += [
                f"@@ {Path(diff.path).name} {hunk.heading}",
                *(f"{line[0]} {line[1:].strip()}" for line in hunk.lines),
            ]
    shown = mask_secrets("\n".join(lines))
    is_whole = len(shown) <= _SHOWN_CHARACTERS
    shown = shown[:_SHOWN_CHARACTERS]
    question = Question(
        "review.effect",
        {"diff": shown},
        as_sentences,
        stop="\n",
        max_tokens=60,
        may_be_cut=True,
        takes_instructions=True,
    )
    with suppress(NoAnswer):
        if shown and not unfounded(remark := await context.ask(question), shown):
            read = "" if is_whole else " of the first lines"
            return [Prose(f"The model's reading{read}, not checked: {remark}")]
    return []
