"""When a file, a definition or a name came, last changed, or went. It is a part of the job `history`."""

import re
import shlex
from collections import Counter
from pathlib import Path

from attrs import evolve

from wisp.jobs.code import changed
from wisp.jobs.code.commits import Commit, log, table_of, with_its_release
from wisp.jobs.code.subjects import some_of
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import Done, Finding, NotDone, Outcome, Place, Unsure
from wisp.workspace.code_map import CodeMap, Symbol, whole_word
from wisp.workspace.files import is_changelog, is_test


async def commits_of(path: str, context: JobContext) -> list[Commit]:
    """Return the commits that touched a path, or else a file of that name in any folder."""
    return await log(context, "--follow", "--", path) or await log(context, "--", f"*/{path}")


async def removal_of(path: str, context: JobContext) -> Done | None:
    """Say when a file or a folder went, and where to if it was moved. Return `None` if it is there, or never was."""
    paths = [path, f"*/{path}", f"*/{path}/*"]
    if await changed.git(context, "ls-files", "--", *paths):
        return None
    commits = await log(context, "--", *paths)
    if not commits or await changed.git(context, "ls-tree", "--name-only", "HEAD", "--", path):  # Not yet committed.
        return None
    show = ("show", "--format=", "--name-status", "--relative", "-M", commits[0].id, "--")
    statuses = await changed.git(context, "-c", "core.quotePath=off", *show)
    moves = [line.split("\t")[1:] for line in statuses.splitlines() if line.startswith("R")]
    went_to = [new for old, new in moves if f"/{path}/" in f"/{old}/"]
    folders = [folder for folder, _ in Counter(f"{Path(new).parent}/" for new in went_to).most_common()]
    summary = f"{path} was removed in {await with_its_release(commits[0], context)}."
    if went_to:
        summary += f"\nThat commit moved it to {some_of(folders if went_to[1:] else went_to)}."
    return Done(f"{summary}\nIt was added in {commits[-1]}.", checked=f"git log {path}")


async def of_a_file(path: str, line: int | None, context: JobContext) -> Outcome:
    """Say when a file came and last changed, or who last changed one `line` of it."""
    commits = await commits_of(path, context)
    if not commits:
        return Done(f"No commit has touched {path}.", checked=f"git log {path}")
    if line and (blamed := await _last_to_touch(path, line, line, context)):
        return Done(f"Line {line} of {path} was last changed in {blamed}.", (Place(path, line),), checked="git blame")
    checked, added = f"git log --follow {path}", await with_its_release(commits[-1], context)
    if len(commits) == 1:
        return Done(
            f"{path} was added in {added}, and no commit has changed it since.", (Place(path),), checked=checked
        )
    summary = f"{path} was last changed in {commits[0]}.\nIt was added in {added}."
    findings: tuple[Finding, ...] = (table_of(commits),) if len(commits) > 2 else ()
    findings += (*await changed.as_a_diff(await changed.in_commit(commits[0].id, context, path), context),)
    return Done(summary, (*findings, Place(path)), checked=checked)


async def _last_to_touch(path: str, first: int, last: int, context: JobContext) -> Commit | None:
    result = await context.run(shlex.join(["git", "blame", "--root", "-ls", "-L", f"{first},{last}", "--", path]))
    ids = {line[:40] for line in result.stdout.splitlines() if line[:40].strip("0")}
    commits = await log(context, "--no-walk", *sorted(ids), "--") if result.ok and ids else []
    return commits[0] if commits else None


def _changing_the_count_of(word: str) -> tuple[str, str]:
    """Return the options of `git log` for the commits that add or remove a whole word."""
    return "--pickaxe-regex", f"-S(^|[^[:alnum:]_]){re.escape(word)}([^[:alnum:]_]|$)"


async def of_a_name(name: str, files: list[str], code: CodeMap, context: JobContext) -> Outcome:
    """Say when a name came into the code, and for a definition who last changed it. If it has gone, say when."""
    symbols = [one for one in code.named(name) if not files or one.file.path in files]
    if symbols:
        return await _of_a_definition(symbols[0], context)
    word = name.rpartition(".")[2]
    sources = files or sorted({f"*{Path(path).suffix}" for path in code.files if not is_changelog(path)})
    in_code = await log(context, *_changing_the_count_of(word), "--", *sources)
    if (
        in_code[1:]
        and not (await context.run(shlex.join(["git", "grep", "-qwF", "-e", word, "HEAD", "--", *sources]))).ok
    ):
        return await _of_a_lost_name(word, in_code, sources, context)
    in_messages = await log(context, "-i", "-F", f"--grep={word}", "--")
    checked = f"git log -S {word}, and the commits' messages"
    came = f"`{word}` came into the code in {await with_its_release(in_code[-1], context)}." if in_code else ""
    if in_messages:
        summary = (
            came if in_code[-1:] == in_messages[-1:] else f"The first commit to speak of `{word}` is {in_messages[-1]}."
        )
        return Done(summary, (table_of(in_messages),) if in_messages[1:] else (), checked=checked)
    if not in_code:
        if await log(context, "-1", "-i", f"-G{re.escape(word)}", "--"):
            return NotDone(f"no commit adds {word} to the code as a word of its own", remedy="give its exact name")
        return Done(f"No commit has `{word}`, in its message or in its changes.", checked=checked)
    table = (table_of(in_code),) if in_code[1:] else ()
    if word.isalpha() and word.islower():
        return Unsure(came, table, doubt="that is where the word first stands, and no commit's message has it")
    return Done(came, table, checked=checked)


async def _of_a_lost_name(word: str, commits: list[Commit], sources: list[str], context: JobContext) -> Done:
    """Show the first piece of a commit that takes a name out, since that mostly has what took its place."""
    files = sorted(await changed.in_commit(commits[0].id, context, *sources), key=lambda file: is_test(file.path))
    losing = [
        evolve(file, hunks=[hunk])
        for file in files
        for hunk in file.hunks
        if any(line.startswith("-") and whole_word(word).search(line) for line in hunk.lines)
    ]
    summary = f"`{word}` was removed in {await with_its_release(commits[0], context)}.\nIt came in {commits[-1]}."
    return Done(summary, tuple(await changed.as_a_diff(losing[:1], context)), checked=f"git log -S {word}")


async def _of_a_definition(symbol: Symbol, context: JobContext) -> Outcome:
    definition, path = symbol.definition, symbol.file.path
    added = await log(context, "--follow", *_changing_the_count_of(definition.name), "--", path)
    last = await _last_to_touch(path, definition.top, definition.last, context)
    place, checked = (Place(path, definition.first, label=definition.full_name),), "git log -S, and git blame"
    if not added or not last:
        return Done(f"`{definition.full_name}` is not committed yet.", place, checked=checked)
    summary = f"`{definition.full_name}` was added in {await with_its_release(added[-1], context)}"
    if last == added[-1]:
        return Done(f"{summary}, and no commit has changed it since.", place, checked=checked)
    return Done(f"{summary}.\nIt was last changed in {last}.", place, checked=checked)
