"""The changes in a working tree or a commit, as git gives them."""

import re
import shlex
from collections.abc import Sequence

import trio

from wisp.base.errors import WispError
from wisp.base.text import counted, encode
from wisp.condense.diffs.parse import FileDiff, parse_diff
from wisp.condense.input import Input
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import Diff, Finding, Place, Prose
from wisp.privacy.redaction import mask_secrets
from wisp.workspace.terms import parts_of, stem_of

REVISION = re.compile(r"(?=.*\d)[0-9a-f]{7,40}|v?\d+\.\d+[\w.-]*")

# Whatever the person's git is set to do, the diff is plain and its paths are from the project's folder.
_DIFF_OPTIONS = ("--no-color", "--no-ext-diff", "--relative", "--src-prefix=a/", "--dst-prefix=b/", "-U2")
_MOST_DIFF_LINES = 16


async def git(context: JobContext, *arguments: str) -> str:
    """Run a `git` command that only reads, and return all that it prints."""
    result = await context.run(shlex.join(["git", *arguments]))
    if not result.ok:
        raise WispError(f"`{result.command}` failed: {result.stderr.strip()}")
    if result.lost_bytes:
        raise WispError(f"`{result.command}` prints too much to read at once; pipe the part that matters to wisp")
    return result.stdout


async def revisions_among(words: Sequence[str], context: JobContext) -> list[str]:
    """Return those of these words that are a commit's id or a version's tag."""
    found = []
    for word in filter(REVISION.fullmatch, words):
        for revision in (word, f"v{word}"):
            if await _exists(revision, context):
                found.append(revision)
                break
    return found


async def main_branch(context: JobContext) -> str | None:
    """Return the branch that others are merged into."""
    for name in ("main", "master", "origin/HEAD", "trunk", "develop"):
        if await _exists(name, context):
            return name
    return None


async def _exists(revision: str, context: JobContext) -> bool:
    return (await context.run(f"git rev-parse --verify -q {shlex.quote(revision + '^{commit}')}")).ok


async def uncommitted(paths: Sequence[str], context: JobContext) -> tuple[list[FileDiff], list[str]]:
    """Return the changes since the last commit, staged or not, and the files that git does not know yet."""
    others = await git(context, "ls-files", "-z", "--others", "--exclude-standard", "--", *paths)
    return await since("HEAD", paths, context), [name for name in others.split("\0") if name]


async def since(revision: str, paths: Sequence[str], context: JobContext) -> list[FileDiff]:
    """Return the changes from a commit to the files as they are now."""
    return await trio.to_thread.run_sync(files_in, await git(context, "diff", *_DIFF_OPTIONS, revision, "--", *paths))


async def between(older: str, newer: str, paths: Sequence[str], context: JobContext) -> list[FileDiff]:
    diff = await git(context, "diff", *_DIFF_OPTIONS, older, newer, "--", *paths)
    return await trio.to_thread.run_sync(files_in, diff)


async def in_commit(revision: str, context: JobContext, *paths: str) -> list[FileDiff]:
    diff = await git(context, "show", "--format=", "--first-parent", *_DIFF_OPTIONS, revision, "--", *paths)
    return await trio.to_thread.run_sync(files_in, diff)


def files_in(diff: str) -> list[FileDiff]:
    files: dict[str, FileDiff] = {}
    for stretch in parse_diff(Input(encode(diff)).blocks()):
        for part in stretch.files:
            if files.setdefault(part.path, part) is not part:
                files[part.path].hunks += part.hunks
    return list(files.values())


def listed(files: Sequence[FileDiff], most: int, question: str = "") -> list[Finding]:
    """Return a line for each file, with how much of it changed. Of many, those with the question's words come first."""
    asked = set(map(stem_of, parts_of(question)))
    if len(files) > most:
        files = sorted(files, key=lambda file: -len(asked & set(map(stem_of, parts_of(f"{file.path} {file.change}")))))
    findings: list[Finding] = [
        Place(file.path, label=f"{file.change}, +{len(file.marked('+'))} -{len(file.marked('-'))}")
        for file in files[:most]
    ]
    if len(files) > most:
        findings.append(Prose(f"And {len(files) - most} more.", by_wisp=True))
    return findings


async def as_a_diff(files: Sequence[FileDiff], context: JobContext) -> list[Finding]:
    """Return the changes themselves if they are few, or their start if they are all in one file.

    Nothing is shown if one of the files may not be read.
    """
    lines = [line for file in files for hunk in file.hunks for line in (f"@@ {file.path}:{hunk.start}", *hunk.lines)]
    left_out = len(lines[_MOST_DIFF_LINES:])
    if not lines or (left_out and len(files) > 1):
        return []
    if not await trio.to_thread.run_sync(all, (context.may_read(file.path) for file in files)):
        return []
    more = [Prose(f"And {counted(left_out, 'more line')}.", by_wisp=True)] if left_out else []
    return [Diff("\n".join(mask_secrets("\n".join(lines)).split("\n")[:_MOST_DIFF_LINES])), *more]
