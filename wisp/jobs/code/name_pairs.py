"""Read a request to rename or to move as pairs: each subject, with its new name or its destination."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from attrs import evolve

from wisp.base.errors import WispError
from wisp.jobs.asking import NoAnswer, Question, Rejected, as_json, choice
from wisp.jobs.code.subjects import any_of, files_meant, looks_like_code, with_names, words_of
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import Task
from wisp.models.schemas import one_of
from wisp.workspace.code_map import CodeMap, split_name
from wisp.workspace.definitions import is_source
from wisp.workspace.names.uses import Names

_NAME_OF_A_STYLE = re.compile(r"(?i)(?:snake|camel|pascal|upper)_?case")


async def is_about_behaviour(task: Task, context: JobContext) -> bool:
    """Whether a request was planned wrongly, and is about what code does. Any two of its words would make a pair."""
    replies = one_of("a name or a place", "behaviour")
    question = Question("rename.changes", {"words": task.in_full}, as_json(str), schema=replies, max_tokens=12)
    return await context.ask(question) == "behaviour"


async def ask_for_pairs(prompt: str, form: str, task: Task, code: CodeMap, context: JobContext) -> dict[str, str]:
    """Have the model pair the request's words. `form` shows the person how to ask, if that fails.

    For "rename Cart's total to sum", a small model may give `Cart`. So if the request also names a part of a subject,
    the model is told what each word is, and chooses again.
    """
    words = words_of(task)
    try:
        pairs = await context.ask(_pairs_question(prompt, task, words))
    except NoAnswer:
        raise WispError(f"wisp cannot tell what is to become what; say it as: {form}") from None
    others = [word for word in words if word not in (*pairs, *pairs.values())]
    checked = {}
    for subject, second in pairs.items():
        meant = None
        if parts := await with_names(code, partial(_parts_named, subject, others)):
            options = {subject: "the whole of it", **parts}
            meant = await context.ask(choice("rename.part", {"words": task.in_full}, options))
        checked[meant or subject] = second
    return checked


async def ask_for_a_style(names: Sequence[str], task: Task, code: CodeMap, context: JobContext) -> dict[str, str]:
    """If a request has one name and no new one, ask whether it wants another spelling, as "snake_case getId" does."""
    names = [name for name in names if not _NAME_OF_A_STYLE.fullmatch(name)]
    if len(names) != 1 or not code.named(names[0]):
        return {}
    old = split_name(names[0])[-1]
    bare = old.lstrip("_")
    parts, start = [part.lower() for part in re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z\d]+", bare)], old[: -len(bare)]
    pascal = "".join(part.capitalize() for part in parts)
    spellings = {
        "snake case": start + "_".join(parts),
        "camel case": start + pascal[:1].lower() + pascal[1:],
        "pascal case": start + pascal,
        "upper case": start + "_".join(parts).upper(),
        "no underscore": bare,
        "leading underscore": f"_{bare}",
    }
    style = await context.ask(choice("rename.style", {"words": task.in_full}, dict.fromkeys(spellings, "")))
    if style is None or spellings[style] == old or not old.isascii():
        return {}
    return {names[0]: spellings[style]}


def _pairs_question(prompt: str, task: Task, words: Sequence[str]) -> Question[dict[str, str]]:
    """Ask for one or more pairs of the request's words, as in `old -> new, other -> another`."""

    async def as_pairs(reply: str) -> dict[str, str]:
        pairs: dict[str, str] = {}
        for pair in reply.split(","):
            first, _, second = (part.strip(" `\n") for part in pair.partition("->"))
            if first not in words or second not in words or first == second:
                raise Rejected("give two different words of the request, with -> between them")
            pairs.setdefault(first, second)
        # A follow-up is shown with the request before it, whose work is done already.
        own_words = words_of(evolve(task, follows=""))
        return {first: second for first, second in pairs.items() if first in own_words or second in own_words} or pairs

    pair = f"{any_of(words)} -> {any_of(words)}"
    pattern = f"{pair}(?:, {pair})*"
    return Question(prompt, {"words": task.in_full}, as_pairs, pattern=pattern, stop="\n", max_tokens=120, tries=2)


def _parts_named(subject: str, words: Sequence[str], names: Names) -> dict[str, str]:
    """Describe each word that names a member or a variable of the subject, or a definition in it if it is a file."""
    parts = {}
    files = files_meant(subject, names.code)
    for word in words:
        if any(one.file.path in files and not one.definition.owner for one in names.code.named(word)):
            parts[word] = f"defined in {subject}"
        for whole in names.code.named(subject):
            if names.lookup.members(whole, word):
                parts[word] = f"a member of {subject}"
            elif whole.definition.kind == "function" and names.variables(word, inside=whole):
                parts[word] = f"a variable in {subject}"
    return parts


def other_words(words: Sequence[str], pairs: dict[str, str]) -> list[str]:
    """Return the words that may say whose name is meant.

    The word before a new name or a destination is left out. It is "to" or the like, which may be a function's name too.
    """
    dropped = {*pairs, *pairs.values()}
    for second in pairs.values():
        if second in words:
            dropped.add(words[max(0, words.index(second) - 1)])
    return [word for word in words if word not in dropped or (is_source(Path(word)) and word not in pairs.values())]


def names_passed_over(words: Sequence[str], pairs: dict[str, str], task: Task, code: CodeMap) -> list[str]:
    """Return a doubt for each definition that the request names and that has nothing to do with the pairs' subjects."""
    changed = {symbol.definition.name for subject in pairs for symbol in code.named(subject)}
    if not changed:
        return []
    doubts = []
    for word in words:
        named = code.named(word) if looks_like_code(word, task) else []
        is_a_type = any(one.definition.kind == "type" for one in named)
        uses_a_subject = any(name in line for one in named for line in one.lines for name in changed)
        if named and not is_a_type and not uses_a_subject:
            doubts.append(f"the request also names {word}, and wisp did nothing with that")
    return doubts
