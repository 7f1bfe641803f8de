"""The job `explain`: how something works. wisp picks definitions, the model reads them, and its words are checked."""

import re
import textwrap
from pathlib import Path

import trio
from attrs import evolve

from wisp.base.text import shorten
from wisp.jobs.asking import Question, choice
from wisp.jobs.code.abridge import abridged, best_stretch
from wisp.jobs.code.definition_ranking import Ranked, best_section, ranked_definitions
from wisp.jobs.code.prose import admits_to_guessing, as_sentences, unfounded
from wisp.jobs.code.subjects import files_meant, looks_like_code, map_of, place_at, place_of, words_of
from wisp.jobs.code.topics import Topic, topic_of
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import Done, NotDone, Outcome, Place, Prose, Task, Unsure
from wisp.privacy.redaction import mask_secrets
from wisp.workspace.code_map import CodeMap, Symbol
from wisp.workspace.definitions import is_source
from wisp.workspace.files import is_test

_CHARACTERS_FOR_A_SMALL_MODEL, _CHARACTERS_FOR_A_LARGE_ONE = 2400, 12_000
_SMALLEST_PIECE = 300
_MOST_DEFINITIONS = 3
_MOST_OPTIONS = 6
# As shares of the best score: what is offered to the model, and what is read whatever the model picks.
_PLAUSIBLE, _NEARLY_AS_GOOD = 0.5, 0.8
_QUOTED_LINES = 10
_NOT_THERE = "NOT THERE"


async def run(task: Task, context: JobContext) -> Outcome:
    code = await map_of(context)
    topic = await topic_of(task, code, context)
    if not isinstance(topic, Topic):
        return topic
    ranked = await trio.to_thread.run_sync(ranked_definitions, topic)
    likeliest = _named(task, topic, code) or await _likeliest(ranked, topic, context)
    symbols = await trio.to_thread.run_sync(_to_read, likeliest, ranked, topic, code)
    if not symbols:
        return NotDone("no definition or section has the question's words", remedy="try a name from the code")

    room = _CHARACTERS_FOR_A_SMALL_MODEL if context.model.is_small else _CHARACTERS_FOR_A_LARGE_ONE
    pieces = await trio.to_thread.run_sync(_pieces, symbols, topic, min(room, context.model.window))
    context.found(*map(place_of, pieces))
    await context.step(f"reading {', '.join(symbol.definition.full_name for symbol in pieces)}")
    # The likeliest goes last, next to the question.
    material = "\n\n".join(f"# {_heading(symbol, task)}\n{pieces[symbol]}" for symbol in reversed(pieces))
    question = Question(
        "explain.answer",
        {"code": material, "words": task.in_full},
        as_sentences,
        stop="\n\n",
        max_tokens=130,
        may_be_cut=True,
        takes_instructions=True,
    )
    answer = await context.ask(question)

    places = await trio.to_thread.run_sync(_places, list(pieces), answer, topic)
    if _NOT_THERE in answer or admits_to_guessing(answer):
        return Unsure("The nearest code is here:", places, doubt="the model found no answer in it")
    held = topic.index.in_text(material)
    doubt = topic.doubt or topic.shortfall([held]) or unfounded(answer, f"{material}\n{task.in_full}")
    if doubt:
        return Unsure("", (Prose(answer), *places), doubt=doubt)
    checked = "the model's words on these places; its names and figures are in them"
    return Done("", (Prose(answer), *places), checked=checked)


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
            symbols = [one for one in code.named(word) if not is_test(one.file.path)]
            symbols = [one for one in symbols if is_all_that_is_asked or one.definition.kind == "function"]
            named += sorted(symbols, key=lambda one: -len(one.lines))[:1]
    return named[:_MOST_DEFINITIONS]


def _heading(symbol: Symbol, task: Task) -> str:
    """Name a piece for the model. It is told the file only if the question has it, since it mixes files up."""
    file_name = Path(symbol.file.path).name
    if file_name in task.in_full:
        return file_name
    return symbol.definition.full_name


async def _likeliest(ranked: list[Ranked], topic: Topic, context: JobContext) -> list[Symbol]:
    """Return the best by score, the model's pick by name, and any that scores nearly as well.

    Each way of choosing is right about two times in three, and they seldom go wrong together.
    """
    plausible = {one.name: one for one in reversed(ranked[:_MOST_OPTIONS]) if one.score >= _PLAUSIBLE * ranked[0].score}
    if len(plausible) < 2:
        return [one.symbol for one in ranked[:1]]
    options = {name: shorten(mask_secrets(one.summary), 80) for name, one in reversed(plausible.items())}
    name = await context.ask(choice("explain.which", {"words": topic.question}, options))
    if name == ranked[0].name:
        return [ranked[0].symbol]
    picked = [plausible[name]] if name else []
    rivals = [one for one in ranked[1:2] if one.score >= _NEARLY_AS_GOOD * ranked[0].score]
    return [one.symbol for one in [ranked[0], *picked, *rivals]]


def _to_read(likeliest: list[Symbol], ranked: list[Ranked], topic: Topic, code: CodeMap) -> list[Symbol]:
    """Add what the first definition calls, where that bears on the question, and a document's section that does.

    Nothing else is added, since a small model explains whatever it is shown.
    """
    symbols = [*likeliest]
    if likeliest:
        symbols += _helpers_of(likeliest[0], ranked, code)
    chosen: list[Symbol] = []
    for symbol in symbols:
        if not any(_is_within(symbol, one) or _is_within(one, symbol) for one in chosen):
            chosen.append(symbol)
    chosen = chosen[:_MOST_DEFINITIONS]
    section = best_section(topic)
    if section and (not chosen or not set(topic.lacking(section[1])) - set(topic.absent)):
        chosen.insert(2, section[0])
    return chosen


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
        if symbol.definition.kind == "section" and pieces:
            share = min(share, 2 * _SMALLEST_PIECE)
        pieces[symbol] = mask_secrets(abridged(symbol, topic.index, share))
        room -= len(pieces[symbol])
    return pieces


def _places(symbols: list[Symbol], answer: str, topic: Topic) -> tuple[Place, ...]:
    """Quote the definition that the answer speaks of, so that a reader can check it, and cite the others."""
    spoken_of = [one for one in symbols if re.search(rf"(?<!\w){re.escape(one.definition.name)}[`(]", answer)]
    first = (spoken_of or symbols)[0]
    numbers = best_stretch(first, topic.index, _QUOTED_LINES)
    quoted = place_at(first.file, numbers.start, len(numbers), first.definition.full_name)
    lines = textwrap.dedent("\n".join(quoted.lines)).rstrip().split("\n")
    others = [
        place_at(one.file, best_stretch(one, topic.index, 1).start, label=one.definition.full_name)
        for one in symbols
        if one != first
    ]
    return (evolve(quoted, lines=tuple(lines)), *others)
