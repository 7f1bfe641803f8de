"""Turns one command into the features that the classifier weighs.

A stored model is only good for the `FEATURES_VERSION` that it was trained with.
"""

import re
from collections.abc import Iterator

from wisp.risk.rules.command_rules import UNKNOWN
from wisp.risk.rules.forms import table
from wisp.risk.syntax.carriers import source_of
from wisp.risk.syntax.command import SimpleCommand, programs
from wisp.risk.verdict import Level, Part

FEATURES_VERSION = 1

_MOST_OPTIONS = 24
_LONGEST_OPTION = 40
_LONGEST_WORD = 80
_MOST_CODE = 1200
_PIECE = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}")
_VERB_DEPTH = 4


def features_of(part: Part) -> set[str]:
    """Return the features of `part`. One is the rules' first reason, which says what family the command is of."""
    if part.syntax is None:
        return {"rules:unreadable", *(f"code:{piece}" for piece in _pieces(part.command[:_MOST_CODE]))}
    if part.verdict.level is Level.SAFE:
        # Under names of their own, so that `delete` in a test's name says nothing of `delete` as a verb.
        return {"rules:safe", *(f"safe:{name}" for name in _of_command(part.syntax))}
    return {f"rules:{part.verdict.reasons[0]}", *_of_command(part.syntax)}


def as_if_unknown(part: Part) -> set[str]:
    """Return the features that `part` would have if the rules knew nothing of its program."""
    own = _of_command(part.syntax) if part.syntax else set()
    return {f"rules:{UNKNOWN}", *(name for name in own if name.startswith(("word:", "flag:")))}


def _of_command(command: SimpleCommand) -> set[str]:
    program = command.program
    if command.arguments.has("--dry-run", "--dryrun"):
        return {f"program:{program}", "dry run"}
    found = {f"program:{program}", *(f"wrapper:{name}" for name in command.wrappers)}
    if program not in table("moderate").rows:
        found.update(f"word:{piece}" for piece in _meanings(command.name[:_LONGEST_WORD], whole=False))
    if command.repeated:
        found.add("repeated")
    found.update(_of_options(command))
    found.update(_of_operands(command))
    source = source_of(command)
    if (source and not source.file) or command.has_role("sql"):
        code = " ".join(word.text[:_MOST_CODE] for word in (*command.words[1:8], *command.documents[:1]))
        found.update(f"code:{piece}" for piece in _pieces(code[:_MOST_CODE]))
    return found


def _of_options(command: SimpleCommand) -> Iterator[str]:
    for name, _ in command.arguments.options[:_MOST_OPTIONS]:
        name = name[:_LONGEST_OPTION]
        yield f"option:{name}"
        yield f"{command.program} {name}"
        if name.startswith("--"):
            yield from (f"flag:{piece}" for piece in _meanings(name))


def _of_operands(command: SimpleCommand) -> Iterator[str]:
    """Yield the features of the first operands, where they are verbs or a script's name and not files."""
    if any(map(command.has_role, ("writes_all", "writes_last", "text_only", "pattern_first"))):
        return
    source = source_of(command)
    depth = 1 if command.program == "git" else _VERB_DEPTH
    for position, word in enumerate(command.arguments.operands[:depth]):
        text = word.text[:_LONGEST_WORD]
        if position < 2 and text.isalpha():
            yield f"{command.program} {position} {text}"
        is_script = source is not None and word is source.file
        if is_script or not re.search(r"[\s/.]", text):
            yield from (f"word:{piece}" for piece in _meanings(text.rpartition("/")[2]))


def _pieces(text: str) -> list[str]:
    return [piece.lower() for piece in _PIECE.findall(text)]


def _meanings(text: str, whole: bool = True) -> list[str]:
    """Return the words in a name and their groups, so that what is learnt of `wipe` holds for `erase`.

    Unless `whole` is set, a name of one word gives only its groups.
    """
    pieces = _pieces(text)
    groups = [f"<{group}>" for group, words in programs().meanings.items() if not words.isdisjoint(pieces)]
    return [*pieces, *groups] if whole or len(pieces) > 1 else groups
