"""The job `history`: what changed, who changed it and when. wisp picks the `git` command itself."""

import json
import re
from datetime import date
from pathlib import Path

import trio
from attrs import asdict, evolve

from wisp.base.text import counted
from wisp.condense.diffs.parse import FileDiff
from wisp.jobs.asking import Question, Rejected, choice, either
from wisp.jobs.code import changed
from wisp.jobs.code.commits import FORMAT, USUAL_COUNT, Commit, log, table_of, with_its_release
from wisp.jobs.code.declarations import OPTIONS, declarations_in
from wisp.jobs.code.life_story import commits_of, of_a_file, of_a_name, removal_of
from wisp.jobs.code.release_notes import notes_added, release_notes
from wisp.jobs.code.subjects import any_of, looks_like_code, map_of, some_of, words_of
from wisp.jobs.context import JobContext
from wisp.jobs.job import AnotherJob
from wisp.journal.outcomes import Done, Outcome, Place, Prose, Rows, Task, Unsure
from wisp.workspace.code_map import SourceFile
from wisp.workspace.definitions import is_source
from wisp.workspace.files import could_be_a_file, files_named, is_aside
from wisp.workspace.tables.schema import is_log_name, literal

_MOST_COMMITS, _MOST_FILES = 20, 10
_KINDS_FOR_A_FILE = ["uncommitted changes", "a count or a ranking", "a file's history", "who added a file"]
_KINDS = [*_KINDS_FOR_A_FILE[:2], "the last commit", "recent commits", "contributors", "when something came or went"]
_KINDS += ["the first commit", "tags", "branches", "a release's notes"]
_FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]+")
_SPAN = "[1-9][0-9]{0,2} (?:commits|days)"


async def run(task: Task, context: JobContext) -> Outcome:
    """What the request names decides the question. Only if it names nothing is the model asked what kind it is."""
    if not (await context.run("git rev-parse --verify -q HEAD")).ok:
        return Done("This repository has no commit yet.", checked="git rev-parse HEAD")
    named = await trio.to_thread.run_sync(files_named, task.in_full, context.directory)
    files = [path for path, exists in named.items() if exists]
    if files and is_log_name(files[0]) and not await commits_of(files[0], context):  # Then it is about what it says.
        raise AnotherJob("log")
    names = [word for word in words_of(task) if looks_like_code(word, task) and not changed.REVISION.fullmatch(word)]
    if names := [word for word in names if word not in named] or _FLAG.findall(task.in_full):
        code = await map_of(context)
        lost = [name for name in names if not code.named(name)]  # In "did Cart have to_text", `Cart` only says where.
        return await of_a_name((lost or names)[0], files, code, context)
    match await changed.revisions_among(words_of(task), context):
        case [revision] if await _asks_what_came_after(revision, task, context):
            return await _between(revision, "HEAD", files, task, context)
        case [revision]:
            return await _of_a_revision(revision, files, task, context)
        case [one, other, *_]:
            return await _between(one, other, files, task, context)

    files += [path for path, exists in named.items() if not exists and could_be_a_file(path)]  # It may be deleted.
    if files and not named[files[0]] and (removal := await removal_of(files[0], context)):
        return removal
    kinds = dict.fromkeys(_KINDS_FOR_A_FILE if files else _KINDS, "")
    kind = await context.ask(choice("history.kind", {"words": task.in_full}, kinds))
    await context.step(f"looking at {kind or 'recent commits'}")
    return await _of_the_kind(kind, files, task, context)


async def _of_the_kind(kind: str | None, files: list[str], task: Task, context: JobContext) -> Outcome:
    words = words_of(task)
    match kind:
        case "uncommitted changes":
            return await _uncommitted(files, context)
        case "a count or a ranking":
            return await _by_a_query(task, context)
        case "who added a file" if commits := await commits_of(files[0], context):
            summary = f"{files[0]} was added in {await with_its_release(commits[-1], context)}."
            return Done(summary, (Place(files[0]),), checked="git log --follow")
        case _ if files:
            line = re.search(r"(?:\.\w+:|\b(?:line|L) ?)(\d+)\b", task.in_full)
            return await of_a_file(files[0], int(line[1]) if line else None, context)
        case "contributors":
            return await _authors(context)
        case "tags" | "branches":
            return await _references(kind, context)
        case "the first commit":
            roots = await log(context, "--max-parents=0", "--")
            total = int(await changed.git(context, "rev-list", "--count", "HEAD", "--"))
            return Done(f"The first of {counted(total, 'commit')} is {roots[-1]}.", checked="git log")
        case "a release's notes":
            return await release_notes(task, context)
        case "the last commit" if not any(map(str.isdigit, words)):  # A number asks for several.
            return await _of_a_revision("HEAD", [], task, context)
        case "when something came or went":
            subject = await context.ask(_one_of("history.subject", task, any_of(words)))
            return await removal_of(subject, context) or await of_a_name(subject, [], await map_of(context), context)
        case None:
            recent = table_of(await log(context, f"-{USUAL_COUNT}", "--"))
            return Unsure("The last commits:", (recent,), doubt="wisp could not tell what this asks of the history")
    count, unit = (await context.ask(_one_of("history.span", task, _SPAN))).split()
    if unit == "commits":
        return await _listed(f"-{min(int(count), _MOST_COMMITS)}", "", context)
    return await _listed(f"--since={count}.days.ago", f"in the last {counted(int(count), 'day')}", context)


def _one_of(prompt: str, task: Task, pattern: str) -> Question[str]:
    async def as_matching(reply: str) -> str:
        if not re.fullmatch(pattern, reply.strip()):
            raise Rejected("reply in the form of the examples")
        return reply.strip()

    return Question(prompt, {"words": task.in_full}, as_matching, pattern=pattern, stop="\n", max_tokens=30, tries=2)


async def _listed(option: str, period: str, context: JobContext) -> Outcome:
    commits = await log(context, option, "--")
    checked = f"git log {option}"
    if not commits:
        [last] = await log(context, "-1")
        return Done(f"There is no commit {period}. The last of all was {last}.", checked=checked)
    summary = (
        f"{counted(len(commits), 'commit')} {period}:" if period else f"The last {counted(len(commits), 'commit')}:"
    )
    return Done(summary, (table_of(commits, _MOST_COMMITS),), checked=checked)


async def _asks_what_came_after(revision: str, task: Task, context: JobContext) -> bool:
    if not await log(context, "-1", f"{revision}..HEAD", "--"):
        return False
    question = either("history.reach", {"words": task.in_full}, "that one", "after it")
    return await context.ask(question) == "after it"


async def _of_a_revision(revision: str, paths: list[str], task: Task, context: JobContext) -> Outcome:
    [commit] = await log(context, "-1", revision, "--")
    files = await changed.in_commit(revision, context, *paths)
    title = "The last commit" if revision == "HEAD" else revision
    findings = [*changed.listed(files, _MOST_FILES, task.words), *await changed.as_a_diff(files, context)]
    if paths and not files:
        findings = [Prose(f"It did not change {' or '.join(paths)}.", by_wisp=True)]
    if revision != "HEAD" and (later := await log(context, f"{revision}..HEAD", "--", *paths)):
        findings += [Prose(f"Since then, {counted(len(later), 'commit')}:", by_wisp=True), table_of(later)]
    return Done(f"{title} is {commit}.", tuple(findings), checked=f"git show {revision}")


async def _between(one: str, other: str, paths: list[str], task: Task, context: JobContext) -> Outcome:
    """List the commits and the changed files between two revisions, which may be given in either order."""
    older, newer = (one, other) if await log(context, "-1", f"{one}..{other}", "--") else (other, one)
    commits = await log(context, f"{older}..{newer}", "--", *paths)
    files = await changed.between(older, newer, paths, context)
    checked = " ".join([f"git log {older}..{newer}", *paths])
    if paths and not files:
        return Done(f"{' and '.join(paths)} did not change from {older} to {newer}.", checked=checked)
    summary = f"From {older} to {newer}, {counted(len(commits), 'commit')} changed {counted(len(files), 'file')}:"
    notes = await trio.to_thread.run_sync(notes_added, files, task.words, context)
    listed = changed.listed(files, _MOST_FILES, task.words)
    news = await trio.to_thread.run_sync(_what_is_new, files)
    findings = (*news, table_of(commits, _MOST_FILES), *notes, *listed, *await changed.as_a_diff(files, context))
    return Done(summary, findings, checked=checked)


def _what_is_new(files: list[FileDiff]) -> list[Prose]:
    """Name the options and the public functions that a change adds, since they are what users notice. It blocks."""
    sources = [diff for diff in files if is_source(Path(diff.path)) and not is_aside(diff.path)]
    hunks = [(diff.path, hunk.old_and_new()) for diff in sources for hunk in diff.hunks]
    old, new = ([SourceFile.of(path, "\n".join(sides[side])) for path, sides in hunks] for side in (0, 1))

    def options(pieces: list[SourceFile]) -> list[str]:
        return [one.definition.name for one in declarations_in(pieces, OPTIONS)]

    def functions(pieces: list[SourceFile]) -> list[str]:
        found = [one for piece in pieces for one in piece.definitions if one.kind == "function" and not one.is_local]
        return [one.name for one in found if not one.name.startswith("_")]

    findings = []
    for sort, names_in in ((OPTIONS, options), ("functions", functions)):
        before = set(names_in(old))
        if added := [f"`{name}`" for name in names_in(new) if name not in before]:
            findings.append(Prose(f"New {sort}: {some_of(added, _MOST_FILES)}.", by_wisp=True))
    return findings


async def _uncommitted(files: list[str], context: JobContext) -> Outcome:
    diffs, untracked = await changed.uncommitted(files, context)
    checked = "git diff HEAD, and the untracked files"
    if not diffs and not untracked:
        return Done("Nothing has changed since the last commit.", checked=checked)
    findings = [
        *changed.listed(diffs, _MOST_FILES),
        *(Place(path, label="untracked") for path in untracked[:_MOST_FILES]),
    ]
    summary = f"{counted(len(diffs) + len(untracked), 'file')} changed since the last commit:"
    return Done(summary, (*findings, *await changed.as_a_diff(diffs, context)), checked=checked)


async def _authors(context: JobContext) -> Outcome:
    lines = (await changed.git(context, "shortlog", "-sn", "HEAD", "--")).splitlines()
    rows = tuple((name, count.strip()) for count, _, name in (line.partition("\t") for line in lines))
    table = Rows(("author", "commits"), rows[:_MOST_FILES], max(0, len(rows) - _MOST_FILES))
    [last] = await log(context, "-1")
    return Done(f"{counted(len(rows), 'author')}. The last commit is {last}.", (table,), checked="git shortlog")


async def _references(kind: str, context: JobContext) -> Outcome:
    """List the tags or the branches, the newest first."""
    columns = "--format=%(refname:short)%09%(creatordate:short)%09%(subject)"
    folder = "refs/tags" if kind == "tags" else "refs/heads"
    lines = (await changed.git(context, "for-each-ref", "--sort=-creatordate", columns, folder)).splitlines()
    summary = f"The {kind}, newest first:" if lines else f"There are no {kind}."
    if kind == "branches":
        current = (await changed.git(context, "branch", "--show-current")).strip()
        summary = f"You are on {f'`{current}`' if current else 'no branch'}. {summary}"
    rows = tuple(tuple(line.split("\t", 2)) for line in lines[:_MOST_FILES])
    table = Rows(("name", "date", "subject"), rows, len(lines) - len(rows))
    return Done(summary, (table,) if rows else (), checked="git for-each-ref")


async def _by_a_query(task: Task, context: JobContext) -> Outcome:
    """Make a table of the commits and one of the files that each changed, and let queries on them vote."""
    from wisp.jobs.data.answer import answer, what_it_follows, worker_for  # Only this needs the readers of tables.
    from wisp.jobs.data.sources import stored

    printed = await changed.git(context, "-c", "core.quotePath=off", "log", FORMAT, "--name-only", "--")
    commits, changes = [], []
    for line in filter(None, printed.splitlines()):
        if line.count("\t") >= 3:  # git writes a tab in a path as \t.
            commits.append(asdict(Commit(*line.split("\t", 3))))
        else:
            changes.append({"path": line, "author": commits[-1]["author"], "date": commits[-1]["date"]})
    tables = {"commits.json": commits, "changes.json": changes}
    sources = [await stored(name, json.dumps(rows), context) for name, rows in tables.items() if rows]
    material = await worker_for(context).gather(sources, task.words, what_it_follows(task, context))
    # The prompt has the columns, which are always the same.
    values = [f"{one.column} has {literal(one.value)}\n" for one in material.mentions if one.column != "subject"]
    description = "".join([f"today is {date.today()}\n", *dict.fromkeys(values)])
    return await answer(task, context, evolve(material, description=description), "history.query")
