"""Choosing the definitions that the model reads to explain something."""

import re
from pathlib import Path

import trio
from attrs import frozen

from wisp.base.text import shorten
from wisp.jobs.asking import choice
from wisp.jobs.code.abridge import abridged
from wisp.jobs.code.best_fit import PIECE_CHARACTERS, Piece, fits_of
from wisp.jobs.code.definition_ranking import Ranked, is_declaration_only
from wisp.jobs.code.subjects import files_meant, looks_like_code, words_of
from wisp.jobs.code.topics import Topic
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import Task
from wisp.privacy.redaction import mask_secrets
from wisp.workspace.code_map import CodeMap, Symbol
from wisp.workspace.definitions import is_source
from wisp.workspace.files import is_aside, is_test

_MOST_DEFINITIONS = 3
_MOST_OPTIONS = 8
# As shares of the best score: what is offered to the model, and what is read whatever the model picks.
_PLAUSIBLE, _NEARLY_AS_GOOD = 0.4, 0.8
# As shares of the best chance: what is read too, and what is a rival.
_WORTH_READING, _A_RIVAL = 0.4, 0.6


@frozen
class Choice:
    """The likeliest definitions, the best first. One that `is_named` by the question needs none of its other words."""

    symbols: list[Symbol]
    doubt: str = ""
    is_named: bool = False


async def choose(
    task: Task, topic: Topic, wider: Topic, ranked: list[Ranked], code: CodeMap, context: JobContext
) -> Choice:
    """Take what the question names, or else have the model judge the best of `ranked`. `wider` has guessed words."""
    if named := _named(task, topic, code):
        return Choice(named, is_named=True)
    plausible: dict[str, Ranked] = {}
    for one in ranked[:_MOST_OPTIONS]:
        if one.score >= _PLAUSIBLE * ranked[0].score:
            plausible.setdefault(one.name, one)
    if len(plausible) < 2 or ranked[0].symbol.definition.name in (keyword.word for keyword in topic.telling):
        return Choice([one.symbol for one in ranked[:1]])
    if context.model.rates_replies:
        return await _by_fit(list(plausible.values()), wider, code, context)
    return await _by_a_pick(list(plausible.values()), topic, code, context)


async def _by_fit(plausible: list[Ranked], topic: Topic, code: CodeMap, context: JobContext) -> Choice:
    def pieces() -> list[Piece]:
        return [Piece(one.name, abridged(one.symbol, topic.index, PIECE_CHARACTERS), one.score) for one in plausible]

    fits = await fits_of(await trio.to_thread.run_sync(pieces), topic.question, context)
    (best_fit, best), *others = sorted(zip(fits, plausible, strict=True), key=lambda pair: -pair[0].chance)
    rivals = [one for fit, one in others if fit.chance >= _A_RIVAL * best_fit.chance]
    runner_up = [one.symbol for fit, one in others[:1] if fit.chance >= _WORTH_READING * best_fit.chance]
    doubt = await trio.to_thread.run_sync(_doubt_about_rivals, best, rivals, code)
    return Choice([best.symbol, *runner_up], doubt)


async def _by_a_pick(plausible: list[Ranked], topic: Topic, code: CodeMap, context: JobContext) -> Choice:
    """Return the best by score, the model's pick, and the next if it scores nearly as well.

    Each way of choosing is right about two times in three, and they seldom go wrong together.
    """
    best, *others = plausible
    options = {
        one.name: mask_secrets(f"{shorten(one.summary, 70)} {shorten(one.best_line, 70)}".strip()) for one in plausible
    }
    name = await context.ask(choice("explain.which", {"words": topic.question}, options))
    if name == best.name:
        return Choice([best.symbol])
    picked = [one for one in others if one.name == name]
    rivals = [one for one in others if one.score >= _NEARLY_AS_GOOD * best.score]
    doubt = await trio.to_thread.run_sync(_doubt_about_rivals, best, rivals, code)
    return Choice([one.symbol for one in [best, *picked, *rivals[:1]]], doubt)


def _doubt_about_rivals(best: Ranked, rivals: list[Ranked], code: CodeMap) -> str:
    """Doubt the best definition if a rival has nothing to do with it. It is then mostly the wrong one. It blocks."""
    for other in rivals:
        if not are_related(best.symbol, other.symbol, code):
            return f"{best.name} and {other.name} fit the question about equally, so this may be the wrong place"
    return ""


def are_related(one: Symbol, other: Symbol, code: CodeMap) -> bool:
    """Whether they have one name, as overloads do, or one holds or uses the other."""
    if one.definition.full_name == other.definition.full_name or _is_within(one, other) or _is_within(other, one):
        return True
    return _uses(one, other, code) or _uses(other, one, code)


def _uses(user: Symbol, used: Symbol, code: CodeMap) -> bool:
    """Whether a definition uses another, or the class that has it."""
    return any(
        each == used or (each.definition.kind == "type" and _is_within(used, each)) for each in code.used_by(user)
    )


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


def with_helpers(likeliest: list[Symbol], ranked: list[Ranked], code: CodeMap) -> list[Symbol]:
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


def _helpers_of(main: Symbol, ranked: list[Ranked], code: CodeMap) -> list[Symbol]:
    """Return the functions that `main` uses and that have the question's words. A thin wrapper gets all of them."""
    used = [one for one in code.used_by(main) if one.definition.kind == "function" and not is_test(one.file.path)]
    helpers = [one.symbol for one in ranked if one.symbol in used and one.score >= 0.3 * ranked[0].score]
    if not any(one.symbol == main and one.is_substantial for one in ranked):
        helpers += [one for one in used if not one.definition.is_member]
    return helpers


def _is_within(inner: Symbol, outer: Symbol) -> bool:
    return inner.file.path == outer.file.path and outer.definition.holds(inner.definition.first)
