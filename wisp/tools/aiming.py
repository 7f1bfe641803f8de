"""Where a change belongs: which file, and in a long one which lines. Code lists the places, and the model picks one.

A person rarely names the file, and a model's guess at it is only one of the candidates.
"""

from collections.abc import Iterable
from pathlib import Path

import trio

from wisp.base.errors import WispError
from wisp.base.files import real_path
from wisp.base.text import shorten
from wisp.base.wire import parse
from wisp.models.schemas import one_of, record_of
from wisp.privacy.redaction import mask_secrets
from wisp.tools.narrow import prompts, readable_files
from wisp.tools.tool import ToolContext, Workplace
from wisp.workspace.definitions import definitions, is_source
from wisp.workspace.excerpts import excerpt, fits_whole, likely_definitions, lines_of
from wisp.workspace.files import could_be_a_file, files_named, is_table
from wisp.workspace.search import search
from wisp.workspace.suspects import Sources

_MOST_FOUND, _MOST_FILES = 4, 7
_LINES_OF_A_FILE, _NAMES_OF_A_FILE = 2, 5
_LONGEST_LINE = 80


async def file_to_change(guess: str, context: ToolContext) -> str:
    """A file that the conversation has spoken of is taken as it is."""
    is_a_folder = await trio.Path(real_path(guess, context.place.directory)).is_dir()
    if not is_a_folder and _was_spoken_of(guess, context):
        return guess
    places = await trio.to_thread.run_sync(_files, None if is_a_folder else guess, context.request, context.place)
    if not places:
        raise WispError("nothing in the project has the request's words; say which file to change")
    return guess if next(iter(places)) == guess else await _picked("file", places, context)


async def lines_to_change(path: Path, lines: list[str], wanted: set[str], context: ToolContext) -> list[int]:
    """Their indexes. A model rewrites a whole function better than the scattered lines that have the `wanted` words."""
    found = [] if fits_whole(lines) else await trio.to_thread.run_sync(likely_definitions, path, lines, wanted)
    if not found:
        return await trio.to_thread.run_sync(excerpt, lines, wanted)
    by_name = {each.name: each for each in reversed(found)}
    places = {each.name: _shown(lines[by_name[each.name].first - 1]) for each in found}
    chosen = by_name[await _picked("part", places, context)]
    return await trio.to_thread.run_sync(lines_of, chosen, path, lines, wanted)


async def _picked(kind: str, places: dict[str, str], context: ToolContext) -> str:
    if len(places) == 1:
        return next(iter(places))
    wording = prompts("aim")
    listed = "\n".join(f"{name}: {about}".removesuffix(": ") for name, about in places.items())
    question = wording["question"].format(places=listed, request=shorten(context.request, 1000), kind=kind)
    match parse(await context.ask(wording["system"], question, schema=record_of(**{kind: one_of(*places)}))):
        case dict(reply) if reply.get(kind) in list(places):
            return str(reply[kind])
    return next(iter(places))


def _was_spoken_of(path: str, context: ToolContext) -> bool:
    record, name = context.record, Path(path).name.casefold()
    turns = range(max(1, record.turns - 2), record.turns + 1)
    texts = [record.prompt_of(turn) for turn in turns]
    texts += [f"{use.call.arguments} {use.text}" for turn in turns for use in record.calls_of(turn) if use.was_done]
    return any(name in text.casefold() for text in texts)


def _files(guess: str | None, request: str, place: Workplace) -> dict[str, str]:
    """Those with the request's words, each with its best lines. A small project's other source follows."""
    from wisp.condense.project import is_test

    top, found = place.directory, dict[str, list[str]]()
    files = [path for path in readable_files(top, place) if not is_table(path)]
    for hit in search(request, files, top, 4 * _MOST_FOUND, trio.from_thread.check_cancelled).hits:
        found.setdefault(str(hit.path.relative_to(top)), []).append(_shown(hit.lines[0]))
    best = sorted(found, key=is_test)[:_MOST_FOUND]
    places = {path: " … ".join(found[path][:_LINES_OF_A_FILE]) for path in best}
    # A request need not use the code's words.
    source = [path for file in files if is_source(file) and not is_test(path := str(file.relative_to(top)))]
    if len({*source, *places}) <= _MOST_FILES:
        places |= _with_their_names((path for path in source if path not in places), top)
    for path in [guess] if guess else filter(could_be_a_file, files_named(request, top)):
        places.setdefault(path, "" if real_path(path, top).exists() else prompts("aim")["new"])
    return places


def _with_their_names(paths: Iterable[str], top: Path) -> dict[str, str]:
    sources = Sources(top, lambda _: False)
    names = {path: [one.name for one in definitions(Path(path), sources.lines(path))] for path in paths}
    return {path: ", ".join(own[:_NAMES_OF_A_FILE]) for path, own in names.items() if own}


def _shown(line: str) -> str:
    return shorten(mask_secrets(line.strip()), _LONGEST_LINE)
