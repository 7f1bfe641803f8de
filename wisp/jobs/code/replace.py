"""Replace a plain string, everywhere or in the files that the request names."""

import os
import re
from fnmatch import fnmatch
from pathlib import Path

import trio
from attrs import frozen

from wisp.base.errors import WispError
from wisp.base.text import counted
from wisp.base.wire import Json
from wisp.jobs.asking import Question, Rejected, as_json, choice
from wisp.jobs.code.edit_plan import Plan, apply, baseline, tested
from wisp.jobs.code.subjects import unread_files
from wisp.jobs.code.testing import NoTests
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Done, NotDone, Outcome, Prose, Task
from wisp.workspace.definitions import is_source
from wisp.workspace.exact_text import Replaced, replaced
from wisp.workspace.files import could_be_a_file, files_named, is_made, project_paths, words_and_quotes

_QUOTED = re.compile(r"""(?<!\w)(?:"([^"\n]*)"|'([^'\n]*)'|`([^`\n]*)`|“([^”\n]*)”)(?!\w)""")
_SCOPES = {"only there": "", "everywhere": "", "everywhere else": ""}
_SCHEMA: Json = {
    "type": "object",
    "properties": {"old": {"type": "string", "maxLength": 300}, "new": {"type": "string", "maxLength": 300}},
    "required": ["old", "new"],
    "additionalProperties": False,
}


@frozen
class _Swap:
    old: str
    new: str


async def run(task: Task, context: WritingContext) -> Outcome:
    swap = await context.ask(_question(task.in_full))
    rest = task.words.replace(swap.old, " ", 1).replace(swap.new, " ", 1) if swap.new else task.words
    await context.step(f"replacing {swap.old!r} with {swap.new!r}")
    where, result = await _replaced_in_scope(swap, rest, task, context)
    if result.too_large:
        return NotDone(
            f"{result.too_large[0]} has the text and cannot be edited here", remedy="use a command such as sed"
        )
    unread = await unread_files(context)
    if not result.after:
        remedy = "it is only inside longer words, or in other letter case; give the exact text" if result.alike else ""
        return NotDone("; ".join(filter(None, [f"`{swap.old}` was not found in {where}", unread])), remedy=remedy)
    plan = Plan(result.before, result.after)
    has_code = any(is_source(Path(path)) for path in result.after)
    tests = await apply(plan, await baseline(plan, context) if has_code else NoTests("no code changed"), context)
    if isinstance(tests, NotDone):
        return tests
    count = f"{counted(result.count, 'place')} in {counted(len(result.after), 'file')}"
    left = f"Left alone, in a longer word, other letter case or a very large file: {', '.join(result.alike[:8])}."
    findings = [Prose(left, by_wisp=True)] if result.alike else []
    if unread:
        findings.append(Prose(f"{unread}.", by_wisp=True))
    checked = f"every text file in {where}; {tested(tests)}"
    return Done(f"Replaced `{swap.old}` with `{swap.new}`: {count}.", tuple(findings), checked=checked)


def _question(words: str) -> Question[_Swap]:
    """Both texts must be the person's own. Where exactly two are in quotes, the model only says which is which."""
    quoted = ["".join(groups) for groups in _QUOTED.findall(words)]
    schema = _SCHEMA
    if len(quoted) == 2:
        either = {"type": "string", "enum": quoted}
        schema = {**_SCHEMA, "properties": {"old": either, "new": either}}

    async def as_swap(reply: str) -> _Swap:
        swap = await as_json(_Swap)(reply)
        for text in (swap.old, swap.new):
            if text and not re.search(rf"(?<![\w.-]){re.escape(text)}(?![\w-]|\.\w)", words):
                raise Rejected(f"{text} is not in the request; copy the texts exactly")
        if not swap.old or swap.old == swap.new or (not swap.new and "" not in quoted):
            raise Rejected("give the old text and a different new one")
        return swap

    return Question("replace.texts", {"words": words}, as_swap, schema=schema, max_tokens=200, tries=2)


async def _replaced_in_scope(swap: _Swap, rest: str, task: Task, context: WritingContext) -> tuple[str, Replaced]:
    """The replacement, and the words for where it is made. `rest` is the request without the two texts.

    A file may be named as the only one, as an exception, or in passing. Where that matters, the model says which.
    """
    top = context.directory
    named = await trio.to_thread.run_sync(_named_places, rest, context)
    paths = await trio.to_thread.run_sync(_paths, named, top)
    stop = trio.from_thread.check_cancelled
    everywhere = await trio.to_thread.run_sync(replaced, swap.old, swap.new, paths, top, context.may_read, stop)
    inside = {path for path in everywhere.after if _is_among(path, named)}
    places = ", ".join(named)
    if not named or (inside == everywhere.after.keys() and not everywhere.too_large):
        return places or "the project", everywhere
    kind = await context.ask(choice("replace.where", {"words": task.words, "places": places}, _SCOPES))
    if kind is None:
        raise WispError(f"wisp cannot tell whether only {places} should change; say so, or say everywhere")
    if kind == "everywhere":
        return "the project", everywhere
    kept = [path for path in paths if _is_among(os.path.relpath(path, top), named) == (kind == "only there")]
    result = await trio.to_thread.run_sync(replaced, swap.old, swap.new, kept, top, context.may_read, stop)
    return (places if kind == "only there" else f"the project but for {places}"), result


def _named_places(rest: str, context: WritingContext) -> list[str]:
    """The files, folders and suffixes, such as `*.md`, that the request names."""
    top = context.directory
    named = files_named(rest, top)
    if missing := [path for path, exists in named.items() if not exists and could_be_a_file(path) and path[0] != "."]:
        raise WispError(f"there is no file {missing[0]}")
    files = [path for path, exists in named.items() if exists]
    if private := [path for path in files if not context.may_read(path)]:
        raise WispError(f"{private[0]} may hold secrets; ask for the change to it by itself")
    folders = [word for word in words_and_quotes(rest) if word.strip("./") and (top / word).is_dir()]
    places = [os.path.relpath(top / path, top) for path in (*files, *folders)]
    suffixes = [f"*{suffix}" for suffix in re.findall(r"(?<![\w/])\*?(\.[a-z]{1,4})\b", rest) if suffix not in places]
    return [*(place for place in places if not place.startswith("..")), *suffixes]


def _paths(named: list[str], top: Path) -> list[str]:
    """The project's files but for those that tools write, and whatever is named, even if git ignores it."""
    folders = [top, *(top / place for place in named if (top / place).is_dir())]
    inner = [path for folder in folders for path in project_paths(folder) if not is_made(os.path.relpath(path, top))]
    return list(dict.fromkeys([*inner, *(str(top / place) for place in named if (top / place).is_file())]))


def _is_among(path: str, named: list[str]) -> bool:
    return any(f"{path}/".startswith(f"{place}/") or fnmatch(path, place) for place in named)
