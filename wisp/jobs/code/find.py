"""The job `find`: where something is, or what it is set to. It shows the likeliest lines as they are."""

import math
import re
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from itertools import islice, takewhile
from pathlib import Path

import trio
from attrs import evolve

from wisp.base.text import counted, shorten
from wisp.jobs.asking import either, sure_reply
from wisp.jobs.code.abridge import abridged, best_stretch
from wisp.jobs.code.best_fit import PIECE_CHARACTERS, Fit, Piece, fits_of
from wisp.jobs.code.definition_ranking import is_declaration_only
from wisp.jobs.code.line_ranking import RankedLine, ranked_lines, ranked_places, statement_at
from wisp.jobs.code.passages import best_passage
from wisp.jobs.code.prose import remarks_in
from wisp.jobs.code.subjects import looks_like_code, map_of, place_at, some_of
from wisp.jobs.code.topics import Topic, ranked_with_guesses, topic_of
from wisp.jobs.code.use_report import list_places, places_as_text, say
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import Done, Finding, NotDone, Outcome, Place, Task, Unsure
from wisp.privacy.redaction import mask_secrets
from wisp.workspace.code_map import CodeMap, SourceFile, Symbol
from wisp.workspace.definitions import is_prose
from wisp.workspace.files import is_aside, is_test

_MOST_LINES, _MOST_CONSTANTS, _MOST_LOOKED_AT = 5, 2, 40
_MOST_USES, _MOST_GUESSED_VALUES, _LINES_OF_A_DEFINITION = 8, 3, 15
_LONGEST_LINE, _LINES_OF_A_COMMENT, _LINES_OF_A_STRETCH = 160, 3, 6
_WEIGHED_LINES, _WEIGHED_VALUES = 6, 4
_SORT = "(?:function|method|class)"
_NEARLY_AS_GOOD = 0.45
_MOST_WORDS_BESIDE_A_LOST_ONE = 3  # With more, that one is only a way of speaking.
_CONSTANT = re.compile(r"\b_?[A-Z][A-Z\d_]{3,}\b")
# A phrase in quotes, or a run of signs such as [...].
_QUOTATION = re.compile(r"""(?<!\w)["'`]([^"'`\n]{3,80})["'`](?!\w)|(?<!\S)[^\w\s]{3,}(?!\S)""")


async def run(task: Task, context: JobContext) -> Outcome:
    code = await map_of(context)
    topic = await topic_of(task, code, context)
    if not isinstance(topic, Topic):
        return topic
    if defined := _definitions_named(topic, task, code):
        return await _with_uses(defined, code)

    quoted = await trio.to_thread.run_sync(_lines_quoted, topic.question, code)
    wants_a_value = not quoted and await _wants_a_value(topic, context)
    rank = ranked_lines if wants_a_value or quoted else ranked_places
    ranked, wider = await ranked_with_guesses(partial(rank, code=code), topic, task, code, context)
    if not ranked and not quoted:
        return NotDone("nothing in the project has the question's words", remedy="try a name from the code")
    fits: dict[Hashable, Fit] = {}
    if context.model.rates_replies and not quoted:
        ranked, fits = await _weighed(ranked, wider, context, with_values=wants_a_value)
    best = _best_of(ranked, topic)
    if wants_a_value and not best[0].gives_a_value:
        lacking = len(topic.lacking(best[0].held))
        as_apt = [line for line in ranked[:_MOST_LOOKED_AT] if len(topic.lacking(line.held)) <= lacking]
        with_values = [line for line in as_apt if line.gives_a_value]
        if not with_values:
            others = [line for line in ranked[:_MOST_LOOKED_AT] if line.gives_a_value][:_MOST_GUESSED_VALUES]
            nearest = _without_repeats([*_places_of([*others, *best[:_MOST_GUESSED_VALUES]], wider)])
            return Unsure("The nearest:", nearest, doubt="no line has both a value and all of the question's words")
        best = _best_of(with_values, topic)
    places = _without_repeats(
        [
            *quoted,
            *_places_of(best[:1], wider),
            *islice(_apt_constants(best[:2], topic, code), _MOST_CONSTANTS),
            *_places_of(best, wider),
        ]
    )
    if not quoted:
        fit = fits.get(best[0].key)
        if doubt := await _doubt_about(best, fit, topic, context, wants_a_value=wants_a_value):
            documented = await trio.to_thread.run_sync(_documented, topic, places)
            preface = _what_is_lacking(topic) if topic.lacking(best[0].held) and (not fit or fit.is_poor) else ""
            return Unsure(f"{preface} The nearest:".strip(), (*places, *documented), doubt=doubt)
        words = [each.word for each in topic.only_in_documents]
        if words and not (fit and fit.is_close):
            return Unsure("The nearest:", places, doubt=f"the documents say {words[0]}, and no code or settings do")
    checked = "these lines fit the question's words best, in this order"
    return Done("", (*places, *_other_lines(ranked, places, topic)), checked=checked)


async def _weighed(
    ranked: list[RankedLine], topic: Topic, context: JobContext, *, with_values: bool
) -> tuple[list[RankedLine], dict[Hashable, Fit]]:
    """Rank the first few lines by how well they fit, `with_values` the first that give one too. Others come after."""
    values = [line for line in ranked[:_MOST_LOOKED_AT] if with_values and line.gives_a_value]
    lines = {line.key: line for line in (*ranked[:_WEIGHED_LINES], *values[:_WEIGHED_VALUES])}
    pieces = await trio.to_thread.run_sync(lambda: [_as_a_piece(line, topic) for line in lines.values()])
    fits = dict(zip(lines, await fits_of(pieces, topic.question, context), strict=True))
    # A chance goes with the square of a score.
    rescored = [evolve(line, score=math.sqrt(fits[line.key].chance) if line.key in fits else 0) for line in ranked]
    return sorted(rescored, key=lambda line: -line.score), fits


def _as_a_piece(line: RankedLine, topic: Topic) -> Piece:
    """Return a line's function, or its statement after its comment and the constant that gives it its value."""
    if line.function:
        return Piece(
            line.function.definition.full_name, abridged(line.function, topic.index, PIECE_CHARACTERS), line.score
        )
    constant = [line.constant.heading] if line.constant else []
    text = "\n".join(each.strip() for each in (*constant, *_with_its_comment(line.file, line.number).lines))
    return Piece(_what_holds(line), shorten(text, PIECE_CHARACTERS), line.score)


def _what_holds(line: RankedLine) -> str:
    around = line.file.definition_at(line.number)
    return around.full_name if around else line.file.path


async def _doubt_about(
    best: Sequence[RankedLine], fit: Fit | None, topic: Topic, context: JobContext, *, wants_a_value: bool
) -> str:
    """Doubt lines that lack the question's words, unless the model finds that the first has them in other words."""
    first, doubt = best[0], topic.doubt or topic.shortfall([line.held for line in best])
    if fit is None:
        return "" if doubt and await _answers_in_other_words(first, topic, context) else doubt
    if fit.is_close:
        return ""
    if fit.is_poor and (lacking := topic.lacking(first.held)):
        return doubt or f"the likeliest place does not have {' or '.join(keyword.word for keyword in lacking)}"
    if not first.function and not topic.doubt and _defines_an_apt_name(first, topic):
        return ""
    if first.function or (fit.has_rivals and not wants_a_value):  # Much code has the words, and does something else.
        return doubt or "it has the question's words, but may not be what you mean"
    return doubt


def _defines_an_apt_name(line: RankedLine, topic: Topic) -> bool:
    """Whether a line defines a name with several of the question's words. "The list of ssh keys" is `SSH_KEYS`."""
    around = line.file.definition_at(line.number)
    if not around or around.first != line.number or not line.file.is_source:
        return False
    return len(topic.telling) - len(topic.lacking(topic.index.in_text(around.name))) >= 2


def _what_is_lacking(topic: Topic) -> str:
    absent = [f"`{each.word}`" for each in topic.absent if each.word in topic.question]  # Not the model's synonyms.
    if not absent or len(topic.present) > _MOST_WORDS_BESIDE_A_LOST_ONE:
        return "No line has all of that."
    return f"No file has {' or '.join(absent)}, so there may be no such thing."


async def _wants_a_value(topic: Topic, context: JobContext) -> bool:
    """Ask whether the question is after a figure or a default. A function's name, however apt, is then no answer."""
    question = either("find.wants", {"words": topic.question}, "a value", "a place")
    return (sure_reply("find.wants", topic.question) or await context.ask(question)) == "a value"


async def _answers_in_other_words(line: RankedLine, topic: Topic, context: JobContext) -> bool:
    """Ask whether a line of source answers the question, as `MAX_TIME = …` does one on "the biggest timestamp"."""
    if not line.file.is_source or is_aside(line.file.path):
        return False
    values = {"place": _what_holds(line), "words": topic.question}
    values["line"] = mask_secrets(shorten(line.text, _LONGEST_LINE))
    question = either("find.answers", values, "yes", "no")
    return await context.ask(question) == "yes"


def _documented(topic: Topic, shown: Sequence[Place]) -> list[Place]:
    """Return the paragraph of the documents that has most of the question, unless it is shown already. It blocks."""
    passage = best_passage(topic)
    if passage is None or topic.shortfall([passage.held]):
        return []
    place = passage.place
    if any(each.location == place.location for each in shown):
        return []
    return [place]


async def _with_uses(defined: Sequence[Symbol], code: CodeMap) -> Done:
    """Show the definitions, and then where they are used, since "where is X" can mean either."""
    name = defined[0].definition.name
    places = tuple(_statement_at(one.file, one.definition.first) for one in defined)
    if len(defined) == 1 and defined[0].definition.kind == "function":
        file, one = defined[0].file, defined[0].definition
        places = (place_at(file, one.first, min(one.last - one.first + 1, _LINES_OF_A_DEFINITION)),)
    definitions = {place.location for place in places}
    others = await trio.to_thread.run_sync(places_as_text, name, code)
    findings: list[Finding] = [*places]
    if others := [place for place in others if place.location not in definitions]:
        findings += [
            say(f"`{name}` is also written in {counted(len(others), 'place')}:"),
            *list_places(others, _MOST_USES),
        ]
    return Done("", tuple(findings), checked="the map of the code has this definition of that name")


def _other_lines(ranked: Sequence[RankedLine], shown: Sequence[Place], topic: Topic) -> list[Finding]:
    """Count the lines that have every telling word and are not shown, so that a list does not seem complete."""
    others = [line for line in ranked if not topic.lacking(topic.index.in_text(line.text))]
    locations = {place.location for place in shown}
    paths = [line.file.path for line in others if f"{line.file.path}:{line.number}" not in locations]
    if not paths:
        return []
    return [say(f"The question's words are also on {counted(len(paths), 'more line')}, in {some_of(paths, 3)}.")]


def _definitions_named(topic: Topic, task: Task, code: CodeMap) -> list[Symbol]:
    """Return the definitions asked for, if the question has no telling word but their name, written as code."""
    words = [keyword.word for keyword in topic.telling]
    name = ".".join(words)
    if len(words) > 2 or name not in task.in_full:
        return []
    found = [one for one in code.named(name) if not is_test(one.file.path)]
    if not looks_like_code(name, task):  # A plain word counts if the question says what it is, as "the save function".
        is_said = re.search(rf"\b{re.escape(name)} {_SORT}|{_SORT} {re.escape(name)}\b", task.in_full)
        found = [one for one in found if is_said and one.definition.kind != "value"]
        found = [one for one in found if not one.definition.owner] or found
    if any(one.definition.kind == "value" and one.definition.is_member for one in found):
        return []  # A field is declared in one place and given its value in another.
    return found[:_MOST_LINES]


def _lines_quoted(question: str, code: CodeMap) -> list[Place]:
    """Return the lines that have a phrase which the question quotes, if they are few. It blocks."""
    texts = [found[1] or found[0] for found in _QUOTATION.finditer(question)]
    files = [file for file in code.files.values() if not is_test(file.path) and any(map(file.text.__contains__, texts))]
    places = [
        place_at(file, number)
        for file in files
        for number, line in enumerate(file.lines, 1)
        if any(text in line for text in texts) and not remarks_in([line])
    ]
    return places if len(places) < _MOST_LINES else []


def _best_of(ranked: Sequence[RankedLine], topic: Topic) -> list[RankedLine]:
    """Return the first line and its near rivals, and then the best line for any words that those all lack."""
    best = [line for line in ranked[:_MOST_LINES] if line.score >= _NEARLY_AS_GOOD * ranked[0].score]
    lacking = set(topic.telling).intersection(*(topic.lacking(line.held) for line in best))
    for line in ranked:
        if len(lacking.difference(topic.lacking(line.held))) >= 2:
            return [*best, line]
    return best


def _places_of(lines: Sequence[RankedLine], topic: Topic) -> Iterator[Place]:
    """Yield each line, after the constant that gives it its value. The first is shown as a whole statement."""
    for line in lines:
        if line.constant:
            yield place_at(line.constant.file, line.constant.definition.first)
        if line is lines[0] and line.function:
            numbers = best_stretch(line.function, topic.index, _LINES_OF_A_STRETCH, line.text)
            yield place_at(line.file, numbers.start, len(numbers), line.function.definition.full_name)
        elif line is lines[0] and not line.file.is_source and not is_prose(Path(line.file.path)):
            yield _with_its_comment(line.file, line.number)
        elif line is lines[0] or line.text.endswith("="):
            yield _statement_at(line.file, line.number)
        else:
            yield place_at(line.file, line.number)


def _apt_constants(lines: Sequence[RankedLine], topic: Topic, code: CodeMap) -> Iterator[Place]:
    """Yield the definition of each constant that these places use and whose name has a word of the question."""
    for line in lines:
        shown = line.function.lines if line.function else statement_at(line.file, line.number)
        for name in dict.fromkeys(_CONSTANT.findall(" ".join(shown))):
            values = [one for one in code.named(name) if one.definition.kind == "value" and not one.definition.owner]
            values = [one for one in values if not is_aside(one.file.path) and not is_declaration_only(one.file.path)]
            if len(values) == 1 and topic.lacking(topic.index.in_text(name)) != topic.telling:
                yield _statement_at(values[0].file, values[0].definition.first)


def _without_repeats(places: Sequence[Place]) -> tuple[Place, ...]:
    """Leave out each place that begins on a line which an earlier one shows."""
    kept: list[Place] = []
    shown: set[tuple[str, int]] = set()
    for place in places:
        first = place.line or 1
        if (place.path, first) not in shown:
            kept.append(place)
            shown.update((place.path, first + offset) for offset in range(len(place.lines)))
    return tuple(kept)


def _with_its_comment(file: SourceFile, number: int) -> Place:
    """Return a statement with the comment above it, which in settings says what the values mean."""
    above = file.lines[max(0, number - 1 - _LINES_OF_A_COMMENT) : number - 1]
    count = len(list(takewhile(lambda line: line.lstrip().startswith(("#", ";", "/", "*")), reversed(above))))
    return place_at(file, number - count, count + len(statement_at(file, number)))


def _statement_at(file: SourceFile, number: int) -> Place:
    return place_at(file, number, len(statement_at(file, number)))
