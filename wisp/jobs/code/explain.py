"""The job `explain`: how something works. wisp picks definitions, the model reads them, and its words are checked."""

import re
import textwrap
from collections import Counter
from itertools import combinations
from pathlib import Path

import trio
from attrs import evolve

from wisp.base.text import shorten
from wisp.jobs.asking import Question, choice
from wisp.jobs.code.abridge import abridged, best_stretch
from wisp.jobs.code.definition_ranking import Ranked, is_declaration_only, ranked_definitions
from wisp.jobs.code.passages import Passage, best_passage
from wisp.jobs.code.prose import admits_to_guessing, as_sentences, unfounded
from wisp.jobs.code.subjects import files_meant, looks_like_code, map_of, place_at, place_of, words_of
from wisp.jobs.code.topics import Topic, ranked_with_guesses, topic_of
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import Done, NotDone, Outcome, Place, Prose, Task, Unsure
from wisp.privacy.redaction import mask_secrets
from wisp.workspace.code_map import CodeMap, Symbol
from wisp.workspace.definitions import is_source
from wisp.workspace.files import is_aside, is_test
from wisp.workspace.keywords import Strengths, strongest
from wisp.workspace.terms import FILLERS, parts_of, stem_of

_CHARACTERS_FOR_A_SMALL_MODEL, _CHARACTERS_FOR_A_LARGE_ONE = 2000, 12_000
_SMALLEST_PIECE = 300
_MOST_DEFINITIONS = 3
_MOST_OPTIONS = 8
# As shares of the best score: what is offered to the model, and what is read whatever the model picks.
_PLAUSIBLE, _NEARLY_AS_GOOD = 0.4, 0.8
_QUOTED_LINES = 12
_MOST_CONSTANTS, _LONGEST_CONSTANT = 3, 120
_WORDS_THAT_SETTLE_A_PLACE = 2
_SAMPLES, _TEMPERATURE = 3, 0.4
_LEAST_AGREEMENT = 0.65
_NOT_THERE = "NOT THERE"


async def run(task: Task, context: JobContext) -> Outcome:
    code = await map_of(context)
    topic = await topic_of(task, code, context)
    if not isinstance(topic, Topic):
        return topic
    ranked, wider = await ranked_with_guesses(ranked_definitions, topic, task, code, context)
    named = _named(task, topic, code)
    likeliest = named or await _likeliest(ranked, topic, context)
    symbols = await trio.to_thread.run_sync(_to_read, likeliest, ranked, code)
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
    material = "\n\n".join([*background, *texts])
    answer, doubt = await _best_answer(material, task, context)

    shown, *cited = await trio.to_thread.run_sync(_places, pieces, answer, wider)
    places = (shown, *constants, *quoted, *cited)
    if _finds_nothing(answer):
        return Unsure("The nearest code is here:", places, doubt="the model found no answer in it")
    held = strongest([topic.index.in_text(material), *(one.held for one in ranked if one.symbol in pieces)])
    if not named:
        doubt = _doubt_about_the_place(likeliest, held, topic) or doubt
        doubt = doubt or _doubt_about_a_mixture(likeliest, answer, code)
    if not named and len(likeliest) > 1:  # The model did not choose the best by score.
        doubt = doubt or await trio.to_thread.run_sync(_doubt_about_a_rival, ranked, code)
    if doubt:
        return Unsure("", (Prose(answer), *places), doubt=doubt)
    checked = "the model's words on these places; its names and figures are in them"
    return Done("", (Prose(answer), *places), checked=checked)


def _doubt_about_the_place(likeliest: list[Symbol], held: Strengths, topic: Topic) -> str:
    """Doubt code that lacks the question's words, unless it has two of them and no other definition is a rival."""
    words_held = len(topic.telling) - len(topic.lacking(held))
    if len(likeliest) == 1 and words_held >= _WORDS_THAT_SETTLE_A_PLACE:
        return ""
    return topic.doubt or topic.shortfall([held])


def _doubt_about_a_rival(ranked: list[Ranked], code: CodeMap) -> str:
    """Doubt the best definition if one that has nothing to do with it scores nearly as well. It blocks.

    The best is then the right one only about a third of the time.
    """
    for other in ranked[1:_MOST_OPTIONS]:
        if other.score >= _NEARLY_AS_GOOD * ranked[0].score and not _are_related(ranked[0].symbol, other.symbol, code):
            return f"{ranked[0].name} and {other.name} fit the question about equally, so this may be the wrong place"
    return ""


def _doubt_about_a_mixture(likeliest: list[Symbol], answer: str, code: CodeMap) -> str:
    """Doubt an answer that speaks of rival definitions in different files, which have nothing to do with each other."""
    for one, other in combinations([each for each in likeliest if _is_named_in(answer, each)], 2):
        if one.file.path != other.file.path and not _are_related(one, other, code):
            return f"it joins {one.definition.name} and {other.definition.name}, which may have nothing in common"
    return ""


def _are_related(one: Symbol, other: Symbol, code: CodeMap) -> bool:
    """Whether they have one name, as overloads do, or one holds or uses the other."""
    if one.definition.full_name == other.definition.full_name or _is_within(one, other) or _is_within(other, one):
        return True
    return one in code.used_by(other) or other in code.used_by(one)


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
    in_the_material = _stems_in(material)
    votes = Counter(stem for answer in answers for stem in _stems_in(answer) & in_the_material)

    def merit(answer: str) -> tuple[bool, int]:
        is_founded = not unfounded(answer, f"{material}\n{task.in_full}")
        return is_founded, sum(votes[stem] for stem in _stems_in(answer))

    best = max(sorted(answers), key=merit)
    doubt = unfounded(best, f"{material}\n{task.in_full}")
    if not doubt and any(map(_finds_nothing, answers)):
        doubt = "in another try, the model found no answer in this code"
    if not doubt and _agreement([_stems_in(answer) & in_the_material for answer in answers]) < _LEAST_AGREEMENT:
        doubt = "the model's tries at an answer differ"
    return best, doubt


def _finds_nothing(answer: str) -> bool:
    return _NOT_THERE in answer or admits_to_guessing(answer)


def _agreement(stems: list[set[str]]) -> float:
    """Return the share of their words that two answers have in common, on average. A short one may agree fully."""
    shares = [len(one & other) / min(len(one), len(other)) for one, other in combinations(stems, 2) if one and other]
    return sum(shares) / len(shares) if shares else 1


def _stems_in(text: str) -> set[str]:
    return {stem_of(word) for word in parts_of(text) if word.lower() not in FILLERS}


def _named(task: Task, topic: Topic, code: CodeMap) -> list[Symbol]:
    """Return the functions that the question names. If it names only a file, they are that file's longest.

    A class is too long to read for one part of its work, so it counts only if the question has nothing but names.
    """
    telling = {keyword.word for keyword in topic.telling}
    names = {word for word in telling if code.named(word) and (word[0].isupper() or looks_like_code(word, task))}
    named: list[Symbol] = []
    for word in words_of(task):
        is_all_that_is_asked = telling <= set(re.findall(r"\w+", word)) or (word in names and telling == names)
        if is_source(Path(word)) and is_all_that_is_asked:
            for file in map(code.files.__getitem__, files_meant(word, code)[:1]):
                functions = [one for one in file.definitions if one.kind == "function"]
                named += [Symbol(file, one) for one in sorted(functions, key=lambda one: one.top - one.last)]
        elif is_all_that_is_asked or looks_like_code(word, task):
            symbols = [one for one in code.named(word) if _does_something(one)]
            symbols = [one for one in symbols if is_all_that_is_asked or one.definition.kind == "function"]
            named += sorted(symbols, key=lambda one: (is_aside(one.file.path), -len(one.lines)))[:1]
    return named[:_MOST_DEFINITIONS]


def _does_something(symbol: Symbol) -> bool:
    """Whether a definition holds behaviour. What an option or a constant does is in the functions that use it."""
    path = symbol.file.path
    return symbol.definition.kind != "value" and not is_test(path) and not is_declaration_only(path)


def _heading(symbol: Symbol, task: Task) -> str:
    """Name a piece for the model. It is told the file only if the question has it, since it mixes files up."""
    file_name = Path(symbol.file.path).name
    if file_name in task.in_full:
        return file_name
    return symbol.definition.full_name


async def _likeliest(ranked: list[Ranked], topic: Topic, context: JobContext) -> list[Symbol]:
    """Return the best by score, the model's pick among the next few, and any that scores nearly as well.

    Each way of choosing is right about two times in three, and they seldom go wrong together.
    """
    plausible: dict[str, Ranked] = {}
    for one in ranked[:_MOST_OPTIONS]:
        if one.score >= _PLAUSIBLE * ranked[0].score:
            plausible.setdefault(one.name, one)
    if len(plausible) < 2 or ranked[0].symbol.definition.name in (keyword.word for keyword in topic.telling):
        return [one.symbol for one in ranked[:1]]
    options = {
        name: mask_secrets(f"{shorten(one.summary, 70)} {shorten(one.best_line, 70)}".strip())
        for name, one in plausible.items()
    }
    name = await context.ask(choice("explain.which", {"words": topic.question}, options))
    if name == ranked[0].name:
        return [ranked[0].symbol]
    picked = [plausible[name]] if name else []
    rivals = [one for one in ranked[1:2] if one.score >= _NEARLY_AS_GOOD * ranked[0].score]
    return [one.symbol for one in [ranked[0], *picked, *rivals]]


def _to_read(likeliest: list[Symbol], ranked: list[Ranked], code: CodeMap) -> list[Symbol]:
    """Add what the first definition calls, where that bears on the question.

    Nothing else is added, since a small model explains whatever it is shown.
    """
    symbols = [*likeliest]
    if likeliest:
        symbols += _helpers_of(likeliest[0], ranked, code)
    chosen: dict[str, Symbol] = {}
    for symbol in symbols:
        if not any(_is_within(symbol, one) or _is_within(one, symbol) for one in chosen.values()):
            chosen.setdefault(symbol.definition.full_name, symbol)
    return list(chosen.values())[:_MOST_DEFINITIONS]


def _passage_to_read(topic: Topic, has_code: bool) -> Passage | None:
    """Return the best paragraph of the documents. Beside code, it must have every telling word that the project has."""
    passage = best_passage(topic)
    if passage and has_code and set(topic.lacking(passage.held)) - set(topic.absent):
        return None
    return passage


def _helpers_of(main: Symbol, ranked: list[Ranked], code: CodeMap) -> list[Symbol]:
    """Return the functions that `main` uses and that have the question's words. A thin wrapper gets all of them."""
    used = [one for one in code.used_by(main) if one.definition.kind == "function" and not is_test(one.file.path)]
    helpers = [one.symbol for one in ranked if one.symbol in used and one.score >= 0.3 * ranked[0].score]
    if not any(one.symbol == main and one.is_substantial for one in ranked):
        helpers += [one for one in used if not one.definition.is_member]
    return helpers


def _is_within(inner: Symbol, outer: Symbol) -> bool:
    return inner.file.path == outer.file.path and outer.definition.holds(inner.definition.first)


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
        return _is_named_in(answer, symbol), len(_stems_in(pieces[symbol]) & _stems_in(answer))

    first = max(pieces, key=how_much_it_is_spoken_of)
    numbers = best_stretch(first, topic.index, _QUOTED_LINES)
    quoted = place_at(first.file, numbers.start, len(numbers), first.definition.full_name)
    lines = textwrap.dedent("\n".join(quoted.lines)).rstrip().split("\n")
    others = [
        place_at(one.file, best_stretch(one, topic.index, 1).start, label=one.definition.full_name)
        for one in pieces
        if one != first
    ]
    return (evolve(quoted, lines=tuple(lines)), *others)
