"""The job `explain`: how something works. wisp picks definitions, the model reads them, and its words are checked."""

import re
import textwrap
from collections import Counter
from itertools import combinations
from pathlib import Path

import trio
from attrs import evolve

from wisp.jobs.asking import Question, as_json
from wisp.jobs.code.abridge import abridged, best_stretch
from wisp.jobs.code.definition_ranking import ranked_definitions
from wisp.jobs.code.passages import Passage, best_passage
from wisp.jobs.code.prose import admits_to_guessing, as_sentences, stems_in, unfounded
from wisp.jobs.code.subjects import map_of, place_at, place_of
from wisp.jobs.code.topics import Topic, ranked_with_guesses, topic_of
from wisp.jobs.code.tried_case import try_the_case
from wisp.jobs.code.what_to_read import are_related, choose, with_helpers
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import Done, NotDone, Outcome, Place, Prose, Task, Unsure
from wisp.models.schemas import one_of
from wisp.privacy.redaction import mask_secrets
from wisp.workspace.code_map import CodeMap, Symbol
from wisp.workspace.keywords import Strengths, strongest

_CHARACTERS_FOR_A_SMALL_MODEL, _CHARACTERS_FOR_A_LARGE_ONE = 2000, 12_000
_SMALLEST_PIECE = 300
_QUOTED_LINES = 12
_MOST_CONSTANTS, _LONGEST_CONSTANT = 3, 120
_WORDS_THAT_SETTLE_A_PLACE = 2
_SAMPLES, _TEMPERATURE = 3, 0.4
_LEAST_AGREEMENT = 0.65
_NOT_THERE = "NOT THERE"
_IN_GENERAL, _A_CASE = "an overview", "a result"


async def run(task: Task, context: JobContext) -> Outcome:
    code = await map_of(context)
    topic = await topic_of(task, code, context)
    if not isinstance(topic, Topic):
        return topic
    ranked, wider = await ranked_with_guesses(ranked_definitions, topic, task, code, context)
    chosen = await choose(task, topic, wider, ranked, code, context)
    symbols = await trio.to_thread.run_sync(with_helpers, chosen.symbols, ranked, code)
    passage = await trio.to_thread.run_sync(_passage_to_read, topic, bool(symbols))
    if not symbols and not passage:
        return NotDone("no definition or section has the question's words", remedy="try a name from the code")

    room = _CHARACTERS_FOR_A_SMALL_MODEL if context.model.is_small else _CHARACTERS_FOR_A_LARGE_ONE
    room = min(room, context.model.window)
    to_read = [passage.section] if passage and not symbols else symbols
    pieces = await trio.to_thread.run_sync(_pieces, to_read, wider, room)
    context.found(*map(place_of, pieces))
    await context.step(f"reading {', '.join(symbol.definition.full_name for symbol in pieces)}")
    # The likeliest goes last, next to the question.
    texts = [f"# {_heading(symbol, task)}\n{pieces[symbol]}" for symbol in reversed(pieces)]
    quoted = [passage.place] if passage and symbols else []
    constants = await trio.to_thread.run_sync(_constants_in, pieces, code)
    background = [*(f"# The manual\n{place.lines[0]}" for place in quoted), *(each.lines[0] for each in constants)]
    sort = await _sort_of(task, context) if context.model.is_small and symbols else _IN_GENERAL
    runs = await try_the_case(task.in_full, symbols[0], code, context) if sort == _A_CASE and chosen.is_named else []
    ran = "\n".join(runs)
    material = "\n\n".join([*background, *texts, *([f"# What a run gave\n{ran}"] if ran else [])])
    answer, doubt = await _best_answer(material, task, context)

    shown, *cited = await trio.to_thread.run_sync(_places, pieces, answer, wider)
    places = (shown, *constants, *quoted, *cited)
    if _finds_nothing(answer):
        return Unsure("The nearest code is here:", places, doubt="the model found no answer in it")
    held = strongest([topic.index.in_text(material), *(one.held for one in ranked if one.symbol in pieces)])
    if not chosen.is_named:
        doubt = _doubt_about_the_place(chosen.symbols, held, topic) or doubt
        doubt = doubt or _doubt_about_a_mixture(chosen.symbols, answer, code) or chosen.doubt
    if sort != _IN_GENERAL:
        whose = "the rest is" if ran else "this is"
        doubt = doubt or f"{whose} the model's own working, and a small model is often wrong about {sort}"
    if doubt:
        return Unsure(ran, (Prose(answer), *places), doubt=doubt)
    checked = "the model's words on these places; its names and figures are in them"
    return Done("", (Prose(answer), *places), checked=checked)


async def _sort_of(task: Task, context: JobContext) -> str:
    """Ask what sort of question it is. A small model can put code into words, but cannot work out what follows."""
    sorts = one_of(_IN_GENERAL, _A_CASE, "a difference")
    return await context.ask(
        Question("explain.sort", {"words": task.in_full}, as_json(str), schema=sorts, max_tokens=8)
    )


def _doubt_about_the_place(likeliest: list[Symbol], held: Strengths, topic: Topic) -> str:
    """Doubt code that lacks the question's words, unless it has two of them and no other definition is a rival."""
    words_held = len(topic.telling) - len(topic.lacking(held))
    if len(likeliest) == 1 and words_held >= _WORDS_THAT_SETTLE_A_PLACE:
        return ""
    return topic.doubt or topic.shortfall([held])


def _doubt_about_a_mixture(likeliest: list[Symbol], answer: str, code: CodeMap) -> str:
    """Doubt an answer that speaks of rival definitions in different files, which have nothing to do with each other."""
    for one, other in combinations([each for each in likeliest if _is_named_in(answer, each)], 2):
        if one.file.path != other.file.path and not are_related(one, other, code):
            return f"it joins {one.definition.name} and {other.definition.name}, which may have nothing in common"
    return ""


def _is_named_in(answer: str, symbol: Symbol) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(symbol.definition.name)}[`(]", answer))


async def _best_answer(material: str, task: Task, context: JobContext) -> tuple[str, str]:
    """Sample several answers. Return the founded one that is most like the others, and any doubt about it."""
    question = Question(
        "explain.answer",
        {"code": material, "words": task.in_full},
        as_sentences,
        stop="\n",
        max_tokens=120,
        may_be_cut=True,
        samples=_SAMPLES,
        temperature=_TEMPERATURE,
        takes_instructions=True,
    )
    answers = await context.ask_all(question)
    in_the_material = stems_in(material)
    votes = Counter(stem for answer in answers for stem in stems_in(answer) & in_the_material)

    def merit(answer: str) -> tuple[bool, bool, int]:
        is_founded = not unfounded(answer, f"{material}\n{task.in_full}")
        return is_founded, not _finds_nothing(answer), sum(votes[stem] for stem in stems_in(answer))

    best = max(sorted(answers), key=merit)
    doubt = unfounded(best, f"{material}\n{task.in_full}")
    if not doubt and any(map(_finds_nothing, answers)):
        doubt = "in another try, the model found no answer in this code"
    if not doubt and _agreement([stems_in(answer) & in_the_material for answer in answers]) < _LEAST_AGREEMENT:
        doubt = "the model's tries at an answer differ"
    return best, doubt


def _finds_nothing(answer: str) -> bool:
    return _NOT_THERE in answer or admits_to_guessing(answer)


def _agreement(stems: list[set[str]]) -> float:
    """Return the share of their words that two answers have in common, on average. A short one may agree fully."""
    shares = [len(one & other) / min(len(one), len(other)) for one, other in combinations(stems, 2) if one and other]
    return sum(shares) / len(shares) if shares else 1


def _heading(symbol: Symbol, task: Task) -> str:
    """Name a piece for the model. It is told the file only if the question has it, since it mixes files up."""
    file_name = Path(symbol.file.path).name
    if file_name in task.in_full:
        return file_name
    return symbol.definition.full_name


def _passage_to_read(topic: Topic, has_code: bool) -> Passage | None:
    """Return the best paragraph of the documents. Beside code, it must have every telling word that the project has."""
    passage = best_passage(topic)
    if passage and has_code and set(topic.lacking(passage.held)) - set(topic.absent):
        return None
    return passage


def _pieces(symbols: list[Symbol], topic: Topic, room: int) -> dict[Symbol, str]:
    """Abridge each symbol to fit. The first gets over half of the room, and each later one that much of the rest."""
    pieces: dict[Symbol, str] = {}
    for symbol in symbols:
        if room < _SMALLEST_PIECE:
            break
        share = room if symbol is symbols[-1] else max(_SMALLEST_PIECE, room * 55 // 100)
        pieces[symbol] = mask_secrets(abridged(symbol, topic.index, share))
        room -= len(pieces[symbol])
    return pieces


def _constants_in(pieces: dict[Symbol, str], code: CodeMap) -> list[Place]:
    """Return the lines that give a value to the constants of the first piece. An answer often turns on one."""
    symbol, text = next(iter(pieces.items()))
    constants = [
        one
        for one in code.used_by(symbol)
        if one.definition.name.isupper() and one.definition.first == one.definition.last and one.definition.name in text
    ]
    return [place_of(one) for one in constants if len(one.heading) <= _LONGEST_CONSTANT][:_MOST_CONSTANTS]


def _places(pieces: dict[Symbol, str], answer: str, topic: Topic) -> tuple[Place, ...]:
    """Quote the definition that the answer speaks of, so that a reader can check it, and cite the others."""

    def how_much_it_is_spoken_of(symbol: Symbol) -> tuple[bool, int]:
        return _is_named_in(answer, symbol), len(stems_in(pieces[symbol]) & stems_in(answer))

    first = max(pieces, key=how_much_it_is_spoken_of)
    numbers = best_stretch(first, topic.index, _QUOTED_LINES, answer)
    quoted = place_at(first.file, numbers.start, len(numbers), first.definition.full_name)
    lines = textwrap.dedent("\n".join(quoted.lines)).rstrip().split("\n")
    others = [
        place_at(one.file, best_stretch(one, topic.index, 1, answer).start, label=one.definition.full_name)
        for one in pieces
        if one != first
    ]
    return (evolve(quoted, lines=tuple(lines)), *others)
