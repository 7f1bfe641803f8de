"""The work of the `search` tool, which gives the best excerpts, or a log's distinct messages."""

from collections.abc import Iterator
from pathlib import Path

import trio
from attrs import evolve

from wisp.base.errors import WispError
from wisp.base.filesystem import real_path
from wisp.base.text import shorten
from wisp.journal.results import Excerpt, SearchResult
from wisp.privacy.redaction import mask_secrets
from wisp.tools.readable import readable_unasked
from wisp.tools.tool import ToolContext, Workplace
from wisp.workspace.files import nearest_paths, no_such_file, paths_for
from wisp.workspace.search import Hit, is_log, search
from wisp.workspace.terms import Term
from wisp.workspace.text_file import text_blocks

_MOST_EXCERPTS = 5
_LONGEST_MESSAGE = 200


async def run(query: str, path: str, context: ToolContext) -> SearchResult:
    """Search under `path`. If the model guessed that path and nothing is found there, search the whole project."""
    top = context.place.directory
    is_guessed = real_path(path, top) != top and Path(path).name.casefold() not in context.request.casefold()
    try:
        name = await trio.to_thread.run_sync(existing_path, path, top)
    except WispError:
        if not is_guessed:
            raise
        miss = f"there is no {path}"
    else:
        if name != ".":
            await context.place.gate.clear_read(name, top, context.audit)
        target = real_path(name, top)
        result = await trio.to_thread.run_sync(_search, query, target, context.request, context.place)
        if result.excerpts or not is_guessed:
            return result
        miss = f"nothing matches in {name}"
    result = await trio.to_thread.run_sync(_search, query, top, context.request, context.place)
    return evolve(result, note=f"{miss}, so the whole project was searched")


def existing_path(name: str, top: Path) -> str:
    """Return `name` if it exists, or else the path of the only file that has its base name. Raise `WispError`."""
    if real_path(name, top).exists():
        return name
    same = [path for path in nearest_paths(name, top) if Path(path).name.casefold() == Path(name).name.casefold()]
    if len(same) != 1:
        raise no_such_file(name, top)
    return same[0]


def _search(query: str, place: Path, request: str, workplace: Workplace) -> SearchResult:
    top, stop = workplace.directory, trio.from_thread.check_cancelled
    if place.is_dir():
        files = paths_for(f"{request}\n{query}", place)
        found = search(query, files, top, _MOST_EXCERPTS, stop, readable_unasked(workplace))
    else:
        next(text_blocks(place), None)  # A file that was named is not passed over in silence.
        found = search(query, [place], top, _MOST_EXCERPTS, stop)
    terms: tuple[Term, ...] = ()
    best_path = place
    if found.hits:
        terms, best_path = found.hits[0].terms, found.hits[0].path
    has_few_matches = bool(found.hits) and found.lines <= _MOST_EXCERPTS
    if not has_few_matches and not best_path.is_dir() and is_log(best_path):
        excerpts = _messages(best_path, terms, top)
    else:
        excerpts = tuple(_excerpt(hit, top) for hit in found.hits)
    return SearchResult(query, excerpts, tuple(term.word for term in terms), found.lines, found.is_complete)


def _excerpt(hit: Hit, top: Path) -> Excerpt:
    lines = mask_secrets("\n".join(hit.lines)).rstrip().split("\n")
    return Excerpt(_shown(hit.path, top), hit.line, tuple(lines), hit.inside)


def _messages(log: Path, terms: tuple[Term, ...], top: Path) -> tuple[Excerpt, ...]:
    """List the distinct messages among a log's lines that hold `terms`, the most severe first."""
    from wisp.condense.logs.digest import Digest, digest_log  # It is slow to load, and few searches meet a log.

    def parts() -> Iterator[tuple[str, int]]:
        for first, block in text_blocks(log):
            trio.from_thread.check_cancelled()
            lines, lowered = block.split("\n"), block.lower().split("\n")
            kept = set(range(len(lines))).intersection(*(term.lines_with(lowered) for term in terms))
            yield "\n".join(line if at in kept else "" for at, line in enumerate(lines)), first

    digest = digest_log(parts(), _MOST_EXCERPTS).data
    assert isinstance(digest, Digest)
    return tuple(
        Excerpt(_shown(log, top), group.first_line, (shorten(group.example, _LONGEST_MESSAGE),), alike=group.count)
        for group in digest.groups
    )


def _shown(path: Path, top: Path) -> str:
    return str(path.relative_to(top) if path.is_relative_to(top) else path)
