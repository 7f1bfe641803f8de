"""The job `history`: what changed, who changed it and when. wisp picks the `git` command itself."""

import json
import re
import shlex
from datetime import date
from pathlib import Path

import trio
from attrs import asdict, evolve, frozen

from wisp.base.text import counted
from wisp.jobs.asking import Question, Rejected, choice, either
from wisp.jobs.code import changed
from wisp.jobs.code.release_notes import notes_added, release_notes
from wisp.jobs.code.subjects import any_of, looks_like_code, map_of, words_of
from wisp.jobs.context import JobContext
from wisp.jobs.job import AnotherJob
from wisp.journal.outcomes import Done, Finding, NotDone, Outcome, Place, Prose, Rows, Task, Unsure
from wisp.workspace.code_map import Symbol
from wisp.workspace.files import could_be_a_file, files_named, is_changelog
from wisp.workspace.tables.schema import is_log_name, literal

_FORMAT = "--format=%h%x09%as%x09%aN%x09%s"
_USUAL_COUNT, _MOST_COMMITS, _MOST_FILES = 5, 20, 10
_KINDS_FOR_A_FILE = ["uncommitted changes", "a count or a ranking", "a file's history", "who added a file"]
_KINDS = [*_KINDS_FOR_A_FILE[:2], "the last commit", "recent commits", "contributors", "when a feature came"]
_KINDS += ["the first commit", "tags", "branches", "a release's notes"]
_SPAN = "[1-9][0-9]{0,2} (?:commits|days)"


@frozen
class _Commit:
    id: str
    date: str
    author: str
    subject: str

    def __str__(self) -> str:
        return f"{self.id} ({self.subject}), by {self.author} on {self.date}"


async def run(task: Task, context: JobContext) -> Outcome:
    """What the request names decides the question. Only if it names nothing is the model asked what kind it is."""
    if not (await context.run("git rev-parse --verify -q HEAD")).ok:
        return Done("This repository has no commit yet.", checked="git rev-parse HEAD")
    named = await trio.to_thread.run_sync(files_named, task.in_full, context.directory)
    files = [path for path, exists in named.items() if exists]
    if files and is_log_name(files[0]) and not await _commits_of(files[0], context):  # Then it is about what it says.
        raise AnotherJob("log")
    for word in words_of(task):
        if looks_like_code(word, task) and word not in named and not changed.REVISION.fullmatch(word):
            return await _of_a_name(word, files, context)
    match await changed.revisions_among(words_of(task), context):
        case [revision] if await _asks_what_came_after(revision, task, context):
            return await _between(revision, "HEAD", files, task, context)
        case [revision]:
            return await _of_a_revision(revision, files, task, context)
        case [one, other, *_]:
            return await _between(one, other, files, task, context)

    files += [path for path, exists in named.items() if not exists and could_be_a_file(path)]  # It may be deleted.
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
        case "who added a file" if commits := await _commits_of(files[0], context):
            return Done(f"{files[0]} was added in {commits[-1]}.", (Place(files[0]),), checked="git log --follow")
        case _ if files:
            line = re.search(r"(?:\.\w+:|\b(?:line|L) ?)(\d+)\b", task.in_full)
            return await _of_a_file(files[0], int(line[1]) if line else None, context)
        case "contributors":
            return await _authors(context)
        case "tags" | "branches":
            return await _references(kind, context)
        case "the first commit":
            roots = await _log(context, "--max-parents=0", "--")
            total = int(await changed.git(context, "rev-list", "--count", "HEAD", "--"))
            return Done(f"The first of {counted(total, 'commit')} is {roots[-1]}.", checked="git log")
        case "a release's notes":
            return await release_notes(task, context)
        case "the last commit" if not any(map(str.isdigit, words)):  # A number asks for several.
            return await _of_a_revision("HEAD", [], task, context)
        case "when a feature came":
            return await _of_a_name(await context.ask(_one_of("history.subject", task, any_of(words))), [], context)
        case None:
            recent = _table(await _log(context, f"-{_USUAL_COUNT}", "--"), _USUAL_COUNT)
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


async def _log(context: JobContext, *arguments: str) -> list[_Commit]:
    lines = (await changed.git(context, "log", _FORMAT, *arguments)).splitlines()
    return [_Commit(*line.split("\t", 3)) for line in lines if line.count("\t") >= 3]


def _table(commits: list[_Commit], most: int) -> Rows:
    rows = tuple((one.id, one.date, one.author, one.subject) for one in commits[:most])
    return Rows(("commit", "date", "author", "subject"), rows, max(0, len(commits) - most))


async def _listed(option: str, period: str, context: JobContext) -> Outcome:
    commits = await _log(context, option, "--")
    checked = f"git log {option}"
    if not commits:
        [last] = await _log(context, "-1")
        return Done(f"There is no commit {period}. The last of all was {last}.", checked=checked)
    summary = (
        f"{counted(len(commits), 'commit')} {period}:" if period else f"The last {counted(len(commits), 'commit')}:"
    )
    return Done(summary, (_table(commits, _MOST_COMMITS),), checked=checked)


async def _asks_what_came_after(revision: str, task: Task, context: JobContext) -> bool:
    if not await _log(context, "-1", f"{revision}..HEAD", "--"):
        return False
    question = either("history.reach", {"words": task.in_full}, "that one", "after it")
    return await context.ask(question) == "after it"


async def _of_a_revision(revision: str, paths: list[str], task: Task, context: JobContext) -> Outcome:
    [commit] = await _log(context, "-1", revision, "--")
    files = await changed.in_commit(revision, context, *paths)
    title = "The last commit" if revision == "HEAD" else revision
    findings = [*changed.listed(files, _MOST_FILES, task.words), *await changed.as_a_diff(files, context)]
    if paths and not files:
        findings = [Prose(f"It did not change {' or '.join(paths)}.", by_wisp=True)]
    if revision != "HEAD" and (later := await _log(context, f"{revision}..HEAD", "--", *paths)):
        findings += [Prose(f"Since then, {counted(len(later), 'commit')}:", by_wisp=True), _table(later, _USUAL_COUNT)]
    return Done(f"{title} is {commit}.", tuple(findings), checked=f"git show {revision}")


async def _between(one: str, other: str, paths: list[str], task: Task, context: JobContext) -> Outcome:
    """List the commits and the changed files between two revisions, which may be given in either order."""
    older, newer = (one, other) if await _log(context, "-1", f"{one}..{other}", "--") else (other, one)
    commits = await _log(context, f"{older}..{newer}", "--", *paths)
    files = await changed.between(older, newer, paths, context)
    checked = " ".join([f"git log {older}..{newer}", *paths])
    if paths and not files:
        return Done(f"{' and '.join(paths)} did not change from {older} to {newer}.", checked=checked)
    summary = f"From {older} to {newer}, {counted(len(commits), 'commit')} changed {counted(len(files), 'file')}:"
    notes = await trio.to_thread.run_sync(notes_added, files, task.words, context)
    listed = changed.listed(files, _MOST_FILES, task.words)
    findings = (_table(commits, _MOST_FILES), *notes, *listed, *await changed.as_a_diff(files, context))
    return Done(summary, findings, checked=checked)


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
    [last] = await _log(context, "-1")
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

    log = await changed.git(context, "-c", "core.quotePath=off", "log", _FORMAT, "--name-only", "--")
    commits, changes = [], []
    for line in filter(None, log.splitlines()):
        if line.count("\t") >= 3:  # git writes a tab in a path as \t.
            commits.append(asdict(_Commit(*line.split("\t", 3))))
        else:
            changes.append({"path": line, "author": commits[-1]["author"], "date": commits[-1]["date"]})
    tables = {"commits.json": commits, "changes.json": changes}
    sources = [await stored(name, json.dumps(rows), context) for name, rows in tables.items() if rows]
    material = await worker_for(context).gather(sources, task.words, what_it_follows(task, context))
    # The prompt has the columns, which are always the same.
    values = [f"{one.column} has {literal(one.value)}\n" for one in material.mentions if one.column != "subject"]
    description = "".join([f"today is {date.today()}\n", *dict.fromkeys(values)])
    return await answer(task, context, evolve(material, description=description), "history.query")


async def _commits_of(path: str, context: JobContext) -> list[_Commit]:
    return await _log(context, "--follow", "--", path) or await _log(context, "--", f"*/{path}")


async def _of_a_file(path: str, line: int | None, context: JobContext) -> Outcome:
    commits = await _commits_of(path, context)
    if not commits:
        return Done(f"No commit has touched {path}.", checked=f"git log {path}")
    if line and (blamed := await _last_to_touch(path, line, line, context)):
        return Done(f"Line {line} of {path} was last changed in {blamed}.", (Place(path, line),), checked="git blame")
    checked = f"git log --follow {path}"
    if len(commits) == 1:
        return Done(
            f"{path} was added in {commits[0]}, and no commit has changed it since.", (Place(path),), checked=checked
        )
    summary = f"{path} was last changed in {commits[0]}.\nIt was added in {commits[-1]}."
    findings: tuple[Finding, ...] = (_table(commits, _USUAL_COUNT),) if len(commits) > 2 else ()
    findings += (*await changed.as_a_diff(await changed.in_commit(commits[0].id, context, path), context),)
    return Done(summary, (*findings, Place(path)), checked=checked)


async def _last_to_touch(path: str, first: int, last: int, context: JobContext) -> _Commit | None:
    result = await context.run(shlex.join(["git", "blame", "--root", "-ls", "-L", f"{first},{last}", "--", path]))
    ids = {line[:40] for line in result.stdout.splitlines() if line[:40].strip("0")}
    commits = await _log(context, "--no-walk", *sorted(ids), "--") if result.ok and ids else []
    return commits[0] if commits else None


async def _of_a_name(name: str, files: list[str], context: JobContext) -> Outcome:
    """When a name first came into the code, and for a definition, who last changed it."""
    code = await map_of(context)
    symbols = [one for one in code.named(name) if not files or one.file.path in files]
    if symbols:
        return await _of_a_definition(symbols[0], context)
    word = name.rpartition(".")[2]
    whole = f"-S(^|[^[:alnum:]_]){re.escape(word)}([^[:alnum:]_]|$)"
    sources = files or sorted({f"*{Path(path).suffix}" for path in code.files if not is_changelog(path)})
    in_code = await _log(context, "--pickaxe-regex", whole, "--", *sources)
    in_messages = await _log(context, "-i", "-F", f"--grep={word}", "--")
    checked = f"git log -S {word}, and the commits' messages"
    if in_messages:
        summary = f"The first commit to speak of `{word}` is {in_messages[-1]}."
        if in_code and in_code[-1] == in_messages[-1]:
            summary = f"`{word}` came into the code in {in_code[-1]}."
        return Done(summary, (_table(in_messages, _USUAL_COUNT),) if in_messages[1:] else (), checked=checked)
    if not in_code:
        if await _log(context, "-1", "-i", f"-G{re.escape(word)}", "--"):
            return NotDone(f"no commit adds {word} to the code as a word of its own", remedy="give its exact name")
        return Done(f"No commit has `{word}`, in its message or in its changes.", checked=checked)
    summary = f"`{word}` came into the code in {in_code[-1]}."
    table = (_table(in_code, _USUAL_COUNT),) if in_code[1:] else ()
    if word.isalpha() and word.islower():
        return Unsure(summary, table, doubt="that is where the word first stands, and no commit's message has it")
    return Done(summary, table, checked=checked)


async def _of_a_definition(symbol: Symbol, context: JobContext) -> Outcome:
    definition, path = symbol.definition, symbol.file.path
    whole = f"-S(^|[^[:alnum:]_]){re.escape(definition.name)}([^[:alnum:]_]|$)"
    added = await _log(context, "--follow", "--pickaxe-regex", whole, "--", path)
    last = await _last_to_touch(path, definition.top, definition.last, context)
    place, checked = (Place(path, definition.first, label=definition.full_name),), "git log -S, and git blame"
    if not added or not last:
        return Done(f"`{definition.full_name}` is not committed yet.", place, checked=checked)
    summary = f"`{definition.full_name}` was added in {added[-1]}"
    if last == added[-1]:
        return Done(f"{summary}, and no commit has changed it since.", place, checked=checked)
    return Done(f"{summary}.\nIt was last changed in {last}.", place, checked=checked)
