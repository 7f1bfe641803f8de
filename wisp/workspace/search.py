"""Ranked search with no index. All of it blocks.

A quick pass over every file picks those that hold the query's rarest words. A close reading of these then scores each
definition, each section and each line outside them, by BM25 and by rules that favour names and the project's own code.
A file of any size is read a block at a time.
"""

import os
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import define, evolve, field, frozen

from wisp.workspace.definitions import Definition, definitions, is_hand_written, is_prose, is_source
from wisp.workspace.files import is_aside, is_changelog, is_made, is_test
from wisp.workspace.terms import Term, parts_of, rarity, terms_of
from wisp.workspace.text_file import BinaryFile, text_blocks

MOST_FILES_READ_CLOSELY = 1000

_SMALL_FILE = 128 << 10
_PARSED_CHARACTERS = 1_500_000
_LINE_BYTES = 40
_USUAL_LINES = 25
_NEAR_LINES = 2
_KEPT_OF_A_KIND = 6
_MOST_KINDS = 5000
_WHOLE_LINES, _PART_LINES, _LONGEST_LINE = 12, 5, 240
_WEAKEST_SHARE = 0.4
_DEFINING = r"(?:def|class|function|func|fn|type|struct|interface|const|define|void)\b[^\n=]{0,40}"


@frozen
class Hit:
    """The best stretch of a definition, a section or a file. `lines` start at the number `line`.

    `terms` are those of its best line, which has the number `best_line`. `held` are those anywhere in it or its names.
    """

    path: Path
    line: int
    lines: tuple[str, ...]
    best_line: int
    definition: Definition | None
    terms: tuple[Term, ...]
    held: tuple[Term, ...]
    score: float = 0

    @property
    def inside(self) -> str:
        return self.definition.full_name if self.definition else ""


@frozen
class Found:
    """The result of a search.

    `lines` counts those that hold all the terms of the best line, in the files that were read closely.
    They are all that hold any term, if it `is_complete`. `absent` are the terms that none of the `files` holds.
    """

    hits: tuple[Hit, ...]
    lines: int
    files: int
    is_complete: bool
    absent: tuple[Term, ...]


def search(
    query: str | list[Term],
    files: Iterable[Path | str],
    top: Path,
    most: int,
    checkpoint: Callable[[], None] = lambda: None,
    may_read: Callable[[str], bool] = lambda _: True,
) -> Found:
    """Return the `most` best hits. A file that is not text is passed over, and so is one that fails `may_read`.

    That test is slow, so only the files that would count for the result are put to it.
    """
    terms = terms_of(query, checkpoint) if isinstance(query, str) else query
    survey = _Survey(terms, files, checkpoint)
    prefix = os.path.join(top, "")
    likeliest = survey.likeliest(prefix)
    ranking = _Ranking(terms, survey.size // _LINE_BYTES)
    for path in filter(may_read, likeliest[:MOST_FILES_READ_CLOSELY]):
        with suppress(OSError, BinaryFile):
            for first, block in text_blocks(Path(path)):
                checkpoint()
                ranking.read(Path(path), path.removeprefix(prefix), first, block)
    hits = ranking.best(most)
    absent = tuple(term for bit, term in enumerate(terms) if not ranking.lines_holding(1 << bit))
    lines = ranking.lines_holding(_bits(terms, hits[0].terms.__contains__)) if hits else 0
    return Found(hits, lines, survey.files, len(likeliest) <= MOST_FILES_READ_CLOSELY, absent)


def likeliest_files(
    terms: list[Term], files: Iterable[Path | str], top: Path, checkpoint: Callable[[], None] = lambda: None
) -> tuple[list[str], int]:
    """Return the files that hold any term, those with the rarest first, and the number of text files looked at."""
    survey = _Survey(terms, files, checkpoint)
    return survey.likeliest(os.path.join(top, "")), survey.files


def best_lines(terms: list[Term], text: str, most: int) -> list[int]:
    """Rank the lines of one text as `search` does, and return the indexes of the `most` best."""
    ranking = _Ranking(terms, all_lines=0)
    ranking.read(Path(), name="", first=1, block=text)
    return [hit.best_line - 1 for hit in ranking.best(most)]


def is_log(path: Path) -> bool:
    """By its name, or by most of its first lines opening with a time."""
    opening = next(text_blocks(path), (1, ""))[1][:4000].splitlines()[:20]
    timed = sum(bool(re.match(r".{0,40}\d\d:\d\d:\d\d", line)) for line in opening)
    return ".log" in path.suffixes or timed > len(opening) / 2


def _weight_of_file(name: str, terms: Sequence[Term]) -> float:
    """How much a hit counts in a file of this kind. A query that names the kind lifts that."""
    asked = {term.stem for term in terms}
    if is_made(name):
        return 0.2
    if is_changelog(name):
        return 1 if asked & {"changelog", "releas", "histor", "version"} else 0.35
    if is_test(name):
        return 1 if "test" in asked else 0.5
    if is_aside(name) and not is_prose(Path(name)):
        return 1 if "exampl" in asked else 0.5
    if is_prose(Path(name)):
        return 1 if asked & {"doc", "document", "readm", "manual"} else 0.7
    return 1 if is_source(Path(name)) else 0.8


def _bits(terms: Sequence[Term], test: Callable[[Term], object]) -> int:
    return sum(1 << bit for bit, term in enumerate(terms) if test(term))


class _Survey:
    """The quick pass. It notes which terms each file holds, and does as little else for a small file as it can."""

    def __init__(self, terms: list[Term], files: Iterable[Path | str], checkpoint: Callable[[], None]) -> None:
        self.terms, self.checkpoint = terms, checkpoint
        self.files = self.size = 0
        self._holders: defaultdict[tuple[bool, ...], list[str]] = defaultdict(list)
        self._stems = [term.stem.encode("utf-8", "replace") for term in terms]
        self._works_on_bytes = all(stem and stem.isascii() for stem in self._stems)
        for path in files:
            self._look_at(str(path))

    def _look_at(self, path: str) -> None:
        if self.files % 256 == 0:
            self.checkpoint()
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            try:
                start = os.read(descriptor, _SMALL_FILE)
            finally:
                os.close(descriptor)
        except OSError:
            return
        is_wide = b"\0" in start
        if is_wide and not start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) and any(start[1:16:2]):
            return
        self.files += 1
        if is_wide or len(start) == _SMALL_FILE or not self._works_on_bytes:
            held = self._held_in_text(path)
        else:
            self.size += len(start)
            lowered = start.lower()
            held = tuple([stem in lowered for stem in self._stems])
        if True in held:
            self._holders[held].append(path)

    def _held_in_text(self, path: str) -> tuple[bool, ...]:
        held = [False] * len(self.terms)
        try:
            for _, block in text_blocks(Path(path)):
                self.checkpoint()
                self.size += len(block)
                lowered = block.lower()
                held = [was or _holds(lowered, term) for was, term in zip(held, self.terms, strict=True)]
                if all(held):
                    break
        except (OSError, BinaryFile):
            pass
        return tuple(held)

    def likeliest(self, prefix: str) -> list[str]:
        """Return the files that hold any term, those with the rarest first. A term in the name counts too."""
        holders = [
            sum(len(paths) for held, paths in self._holders.items() if held[at]) for at in range(len(self.terms))
        ]
        worths = [term.weight * rarity(n, self.files) for term, n in zip(self.terms, holders, strict=True)]
        scores = {}
        for held, paths in self._holders.items():
            scores.update(dict.fromkeys(paths, sum(worth for worth, has in zip(worths, held, strict=True) if has)))
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)

        def with_its_name(path: str) -> float:
            name = path.removeprefix(prefix)
            in_name = sum(worth for worth, term in zip(worths, self.terms, strict=True) if term.stem in name.lower())
            return (scores[path] + in_name) * _weight_of_file(name, self.terms)

        first = 4 * MOST_FILES_READ_CLOSELY
        return sorted(ranked[:first], key=with_its_name, reverse=True) + ranked[first:]


def _holds(lowered: str, term: Term) -> bool:
    if term.stem:
        return term.stem in lowered
    return bool(term.lines_with(lowered.split("\n")))


@frozen
class _Traits:
    """All that a score depends on. Each `int` is a set of terms, as bits.

    `twice` and `often` are the terms on two of its lines and on five. `around` are in its owner's name or its path.
    `name_share` is how much of its name the terms make up, and `density` falls as it gets longer.
    """

    best_line: int
    anywhere: int
    twice: int
    often: int
    around: int
    named: int
    name_share: float
    is_the_name: bool
    density: float
    weight: float


@define
class _Ranking:
    """The close reading. A term's worth is known only at the end, so a few hits with each set of traits are kept."""

    terms: list[Term]
    all_lines: int
    counts: Counter[int] = field(factory=Counter)
    kept: defaultdict[_Traits, list[Hit]] = field(factory=lambda: defaultdict(list))
    room_to_parse: int = _PARSED_CHARACTERS
    lines_read: int = 0

    def read(self, path: Path, name: str, first: int, block: str) -> None:
        lowered = block.lower()
        lower_lines = lowered.split("\n")
        self.lines_read += len(lower_lines)
        held: defaultdict[int, int] = defaultdict(int)
        for bit, term in enumerate(self.terms):
            for at in term.lines_with(lower_lines) if term.stem in lowered else ():
                held[at] |= 1 << bit
        if not held:
            return
        self.counts.update(held.values())
        lines = block.split("\n")
        outline = definitions(path, lines) if first == 1 and self._is_worth_parsing(path, lowered) else []
        in_path, weight = self._held_by(name), _weight_of_file(name, self.terms)
        for definition, matching in _grouped(sorted(held), outline):
            if definition:
                best = max(matching, key=lambda at: held[at].bit_count())
                traits = self._traits_of(definition, [held[at] for at in matching], held[best], in_path, weight)
            else:
                [best] = matching
                near = 0
                for other in range(best - _NEAR_LINES, best + _NEAR_LINES + 1) if len(block) < _SMALL_FILE else ():
                    near |= held.get(other, 0)
                traits = _Traits(held[best], held[best] | near, 0, 0, in_path, 0, 0, False, 0.5, weight)
            has_room = traits in self.kept or traits.named or len(self.kept) < _MOST_KINDS
            if has_room and len(self.kept[traits]) < _KEPT_OF_A_KIND:
                self.kept[traits].append(self._hit(path, lines, first, best, definition, traits))

    def _is_worth_parsing(self, path: Path, lowered: str) -> bool:
        """Whether to parse a file: the likeliest ones, and after them any that seems to define what is asked for."""
        if not is_hand_written(path):
            return False
        names = "|".join(re.escape(term.word.lower()) for term in self.terms if term.stem and term.weight >= 1)
        is_worth_it = self.room_to_parse > 0 or (
            self.room_to_parse > -_PARSED_CHARACTERS and re.search(rf"{_DEFINING}\b(?:{names})\b", lowered)
        )
        if is_worth_it:
            self.room_to_parse -= len(lowered)
        return bool(is_worth_it)

    def _held_by(self, name: str) -> int:
        return _bits(self.terms, lambda term: term.is_in(name))

    def _traits_of(self, definition: Definition, held: list[int], best: int, in_path: int, weight: float) -> _Traits:
        counts = [sum(bits >> bit & 1 for bits in held) for bit in range(len(self.terms))]
        anywhere, twice, often = (sum((n >= least) << bit for bit, n in enumerate(counts)) for least in (1, 2, 5))
        named = self._held_by(definition.name)
        parts = parts_of(definition.name) if named else []
        share = sum(bool(self._held_by(part)) for part in parts) / max(1, len(parts))
        is_the_name = definition.kind != "section" and any(
            term.weight >= 1 and term.word.lower() == definition.name.lower() for term in self.terms
        )
        length = definition.last - definition.top + 1
        density = round(1 / (0.75 + 0.25 * max(1, length / _USUAL_LINES)), 1)
        around = in_path | self._held_by(definition.owner)
        return _Traits(
            best, anywhere | named, twice, often, around, named, share, is_the_name, max(density, 0.3), weight
        )

    def _hit(
        self, path: Path, lines: list[str], first: int, best: int, definition: Definition | None, traits: _Traits
    ) -> Hit:
        """Make a hit. A short definition is shown whole, and a long one from its name or from its best line."""
        start, end = best, best + 1
        if definition and definition.last - definition.first < _WHOLE_LINES:
            start, end = min(best, definition.first - 1), definition.last
            end = min(end, start + _WHOLE_LINES)
        elif definition:
            if traits.named.bit_count() >= traits.best_line.bit_count():
                start = definition.first - 1
            end = min(definition.last, start + _PART_LINES)
        shown = tuple(self._around_terms(line) for line in lines[start:end])
        terms, held = (
            tuple(term for bit, term in enumerate(self.terms) if bits >> bit & 1)
            for bits in (traits.best_line, traits.anywhere | traits.around)
        )
        return Hit(path, first + start, shown, first + best, definition, terms, held)

    def _around_terms(self, line: str) -> str:
        """Cut a long line down to the part with a term."""
        line = line.rstrip()
        if len(line) <= _LONGEST_LINE:
            return line
        places = [line.lower().find(term.stem) for term in self.terms]
        nearest = min((place for place in places if place >= 0), default=0)
        start = max(0, min(nearest - _LONGEST_LINE // 3, len(line) - _LONGEST_LINE))
        end = start + _LONGEST_LINE
        return ("…" if start else "") + line[start:end] + ("…" if end < len(line) else "")

    def lines_holding(self, bits: int) -> int:
        return sum(count for held, count in self.counts.items() if held & bits == bits)

    def best(self, most: int) -> tuple[Hit, ...]:
        lines = max(self.all_lines, self.lines_read)
        worths = [term.weight * rarity(self.lines_holding(1 << bit), lines) for bit, term in enumerate(self.terms)]
        scores = {traits: _score(traits, worths) for traits in self.kept}
        strongest = max(scores.values(), default=0)
        hits = [
            evolve(hit, score=score)
            for traits, score in scores.items()
            if score >= _WEAKEST_SHARE * strongest
            for hit in self.kept[traits]
        ]
        return _without_overlaps(_favouring_files_with_several(hits), most)


def _grouped(matching: list[int], outline: list[Definition]) -> Iterator[tuple[Definition | None, list[int]]]:
    """Group the matching lines by the innermost definition that holds them. One outside any stands alone."""
    holder_of: dict[int, Definition] = {}
    for definition in outline:
        holder_of.update(dict.fromkeys(range(definition.top - 1, definition.last), definition))
    groups: dict[Definition, list[int]] = {}
    for at in matching:
        if at in holder_of:
            groups.setdefault(holder_of[at], []).append(at)
        else:
            yield None, [at]
    yield from groups.items()


def _score(traits: _Traits, worths: list[float]) -> float:
    def worth(bits: int) -> float:
        return sum(each for bit, each in enumerate(worths) if bits >> bit & 1)

    spread = worth(traits.anywhere & ~traits.best_line) * 0.8 + worth(traits.twice) * 0.4
    text = worth(traits.best_line) + traits.density * spread + worth(traits.often) * 0.5
    context = 0.8 * worth(traits.around & ~traits.anywhere) + 0.5 * worth(traits.around & traits.anywhere)
    name = worth(traits.named) * (0.3 + 0.5 * traits.name_share + 0.3 * traits.is_the_name)
    coverage = worth(traits.anywhere | traits.around) / sum(worths)
    return (text + context + name) * (0.5 + coverage) * traits.weight


def _favouring_files_with_several(hits: list[Hit]) -> list[Hit]:
    """Sort the hits. Each file's best gains a little from the file's other definitions."""
    by_file: dict[Path, list[Hit]] = {}
    for hit in sorted(hits, key=lambda hit: -hit.score):
        by_file.setdefault(hit.path, []).append(hit)
    for found in by_file.values():
        gain = 0.05 * sum(hit.score for hit in found[1:4] if hit.definition)
        found[0] = evolve(found[0], score=found[0].score + gain)
    return sorted((hit for found in by_file.values() for hit in found), key=lambda hit: -hit.score)


def _without_overlaps(ranked: list[Hit], most: int) -> tuple[Hit, ...]:
    hits: list[Hit] = []
    for hit in ranked:
        if len(hits) == most:
            break
        if not any(one.path == hit.path and one.line <= hit.best_line < one.line + len(one.lines) for one in hits):
            hits.append(hit)
    return tuple(hits)
