"""Adding an item to a list of strings, or taking one out. The model only names the item, and code edits the list.

A small model that copies a long list loses items, or turns a set into a table.
"""

import re
from collections.abc import Iterator

import trio
from attrs import frozen

from wisp.base.text import shorten
from wisp.jobs.asking import Question, Rejected
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.drafts import sound_draft
from wisp.jobs.change.nearest_tests import NearestTests, keep_unless_broken
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.change.setting_lines import STRING, unquoted
from wisp.jobs.change.targets import Target
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Done, NotDone, Outcome

_SAMPLES = 3
_LONGEST_SHOWN = 200
_ITEM = rf"(?:{STRING}|[\w.]+)"
_GAP = r"(?:\s|(?:#|//) [^\n\"']*\n)*+"  # Space and comments.
_LIST = re.compile(rf"(?<![\w\])])[\[({{]{_GAP}{_ITEM}(?:,{_GAP}{_ITEM})+,?{_GAP}[\])}}]")
_REPLY = r'(?:add|remove) "[^"\n]{1,60}"(?:, "[^"\n]{1,60}"){0,3}|other'


@frozen
class _ItemEdit:
    adds: bool
    items: tuple[str, ...]


async def change_items(target: Target, survey: Survey, context: WritingContext) -> Outcome | None:
    """Add or remove the items that the request names. Return `None` if the target or the change is of another sort."""
    text = "\n".join(target.lines)
    lists = [found for found in _LIST.finditer(text) if re.search(STRING, found[0])]
    if not target.definition or target.definition.kind != "value" or len(lists) != 1:
        return None
    [found] = lists
    edit = await _agreed_edit(target.name, found[0], survey.request, context)
    if edit is None:
        return None
    if left_out := [each for each in survey.request.quoted if each not in edit.items and each not in text]:
        cause = f"the model changed one list, `{target.name}`, and found no place for {left_out[0]!r}"
        return NotDone(cause, remedy="ask for one list at a time, by its name")
    present = {unquoted(each[0]) for each in _strings_in(found[0])}
    if edit.adds and present.issuperset(edit.items):
        return Done(f"`{target.name}` has {_quoted(edit)} already.", checked=target.label)
    if not edit.adds and not present.issuperset(edit.items):
        return None

    written = found[0]
    for item in edit.items:
        if not edit.adds:
            written = _without_item(written, item)
        elif item not in present:
            written = _with_item(written, item)
    file = target.file
    edited = f"{text[: found.start()]}{written}{text[found.end() :]}".split("\n")
    lines = [*file.lines[: target.first - 1], *edited, *file.lines[target.last :]]
    draft = await trio.to_thread.run_sync(sound_draft, file, lines)

    await context.step(f"changing the list {target.label}")
    summary = f"`{target.name}` {'now has' if edit.adds else 'no longer has'} {_quoted(edit)}."
    tests = await NearestTests.of(file.path, target.definition.name, survey, context)
    return await keep_unless_broken(draft, Done(summary, checked="the items are the request's"), tests)


async def _agreed_edit(name: str, written: str, request: Request, context: WritingContext) -> _ItemEdit | None:
    """Ask what is to be added or removed. There is an answer only if all samples give it, in the person's words."""

    async def as_edit(reply: str) -> _ItemEdit | None:
        if not re.fullmatch(_REPLY, reply.strip()):
            raise Rejected("reply with add, remove or other")
        items = tuple(re.findall(r'"([^"]+)"', reply))
        if not items or not request.dictates(" ".join(items)) or re.search(r"['\\]", reply):
            return None
        return _ItemEdit(reply.strip().startswith("add"), items)

    values = {"name": name, "items": shorten(" ".join(written.split()), _LONGEST_SHOWN), "words": request.words}
    question = Question("change.items", values, as_edit, pattern=_REPLY, stop="\n", samples=_SAMPLES, temperature=0.3)
    edits = set(await context.ask_all(question))
    return edits.pop() if len(edits) == 1 else None


def _strings_in(written: str) -> Iterator[re.Match[str]]:
    return re.finditer(STRING, written)


def _with_item(written: str, item: str) -> str:
    """Put an item after the list's last string, with that one's quotes, and on its own line if that one is."""
    *_, last = _strings_in(written)
    quote = last[0][-1]
    opening = last[0][: last[0].index(quote) + 1]
    before = written[: last.start()]
    gap = before[len(before.rstrip()) :] or " "
    return f"{written[: last.end()]},{gap}{opening}{item}{quote}{written[last.end() :]}"


def _without_item(written: str, item: str) -> str:
    """Take an item out with the comma after it. The last item of a list may have only the comma before it."""
    found = next(each for each in _strings_in(written) if unquoted(each[0]) == item)
    before, after = written[: found.start()], written[found.end() :]
    rest = after.removeprefix(",").lstrip()
    shorter = before + rest if len(rest) > 1 else before.rstrip().removesuffix(",") + after
    if shorter.startswith("(") and "," not in shorter:  # A tuple of one needs its comma.
        return f"{shorter[:-1]},)"
    return shorter


def _quoted(edit: _ItemEdit) -> str:
    return " and ".join(f"`{item}`" for item in edit.items)
