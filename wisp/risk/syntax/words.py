"""Reads the words of a command: removes their quotes, and notes their variables, substitutions and wildcards.

The grammar only says where the words are, since it overlooks some of what they can hold.
"""

import re
from collections.abc import Callable

from attrs import Factory, define, evolve, frozen

from wisp.risk.syntax.command import SimpleCommand, Unreadable, Word

MOST_ALTERNATIVES = 32

_PLAIN = re.compile(r"[^\s\\'\"`$<>|&;()*?\[{}]+")
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*)`", re.DOTALL)
_ANSI_C = re.compile(r"\$'((?:[^'\\]|\\[^'])*)'")
_ANSI_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{1,4})|U0000([0-9a-fA-F]{4})|([0-7]{1,3})|(.))")
_VARIABLE = re.compile(r"\$([A-Za-z_]\w*|[\d@*#?$!-])")
_SEPARATOR = re.compile(r"\$IFS\b|\$\{IFS[^{}$`'\"]*\}")
_PARAMETER = re.compile(r"\$\{!?([A-Za-z_]\w*\b(?!:?\+))?")
_INERT_QUOTATION = re.compile(r"""'[^'"$`}\\]*'""")
_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")
_LETTERS = re.compile(r"\{([A-Za-z])\.\.([A-Za-z])(?:\.\.-?\d+)?\}")
# bash runs this, although it is quoted, wherever the text is later taken as a number or as a variable's name.
_HIDDEN_IN_A_SUBSCRIPT = re.compile(r"\w\[[^\]\n]{0,200}(?:\$\(|`[^\]]{1,200}`)")


@frozen
class Substitutions:
    """How to learn what a substitution runs: one that the grammar found at an offset, and one given as text."""

    at: Callable[[int], tuple[int, list[SimpleCommand]]]
    of: Callable[[str], list[SimpleCommand]]


@define
class _Draft:
    """A word that is being read."""

    pieces: list[str] = Factory(list)
    variables: list[str] = Factory(list)
    inner: list[SimpleCommand] = Factory(list)
    dynamic: bool = False
    glob: bool = False
    braces: bool = False

    def finish(self) -> list[Word]:
        if not self.pieces:
            return []
        if _HIDDEN_IN_A_SUBSCRIPT.search("".join(self.pieces)) and not self.inner:
            raise Unreadable
        word = Word("".join(self.pieces), self.dynamic, self.glob, tuple(self.variables), tuple(self.inner))
        if self.braces:
            return [evolve(word, text=text) for text in _expand_braces(word.text)]
        return [word]


def read_words(source: str, start: int, end: int, substitutions: Substitutions, operators: str = "") -> list[Word]:
    """Read the words of `source[start:end]`. An unquoted operator is a misreading, unless it is in `operators`."""
    words: list[Word] = []
    draft = _Draft()
    at = start
    while at < end:
        character = source[at]
        if plain := _PLAIN.match(source, at, end):
            draft.pieces.append(plain[0])
            at = plain.end()
        elif separator := _SEPARATOR.match(source, at, end):
            words += draft.finish()
            draft = _Draft()
            at = separator.end()
        elif character in " \t" or character in operators:
            words += draft.finish()
            draft = _Draft()
            at += 1
        elif character == "\\":
            escaped = source[at + 1 : at + 2] or "\\"
            if escaped != "\n":
                draft.pieces.append(escaped)
            at += 2
        elif character == "'":
            close = source.find("'", at + 1, end)
            if close < 0:
                raise Unreadable
            draft.pieces.append(source[at + 1 : close])
            at = close + 1
        elif character == '"' or source.startswith('$"', at):
            at = _quoted(source, source.index('"', at) + 1, end, '"', draft, substitutions)
        elif source.startswith("$'", at):
            # bash and dash disagree on where such a string ends when it holds an escaped quote.
            string = _ANSI_C.match(source, at, end)
            if not string:
                raise Unreadable
            draft.pieces.append(_ANSI_ESCAPE.sub(_unescape, string[1]))
            at = string.end()
        elif character in "$`" or source.startswith(("<(", ">("), at):
            at = _expansion(source, at, end, draft, substitutions)
        elif character in "\n<>|&;()":
            raise Unreadable
        else:
            draft.glob |= character in "*?["
            draft.braces |= character == "{"
            draft.pieces.append(character)
            at += 1
    return words + draft.finish()


def read_document(source: str, start: int, end: int, substitutions: Substitutions) -> Word:
    """Read the body of a here-document whose delimiter was not quoted."""
    draft = _Draft()
    _quoted(source, start, end, "", draft, substitutions)
    return draft.finish()[0]


def _quoted(source: str, at: int, end: int, closer: str, draft: _Draft, substitutions: Substitutions) -> int:
    """Read text in which only expansions are special, up to and past `closer`."""
    draft.pieces.append("")
    special = re.compile(rf"[\\$`{closer}]" if closer != "}" else r"""[\\$`}'"]|[<>]\(""")
    while found := special.search(source, at, end):
        draft.pieces.append(source[at : found.start()])
        at = found.start()
        if found[0] == closer:
            return at + 1
        if found[0] == "\\":
            escaped = source[at + 1 : at + 2]
            if escaped in f"$`\\{closer}":
                draft.pieces.append(escaped)
            elif escaped != "\n":
                draft.pieces.append(f"\\{escaped}")
            at += 2
        elif found[0] == '"':
            at = _quoted(source, at + 1, end, '"', draft, substitutions)
        elif found[0] == "'":
            # Inside `${…}` a single quote may or may not quote, so it must not matter.
            inert = _INERT_QUOTATION.match(source, at, end)
            if not inert:
                raise Unreadable
            at = inert.end()
        else:
            at = _expansion(source, at, end, draft, substitutions)
    if closer:
        raise Unreadable
    draft.pieces.append(source[at:end])
    return end


def _expansion(source: str, at: int, end: int, draft: _Draft, substitutions: Substitutions) -> int:
    """Read the variable or the substitution that begins at `at`, and return where it ends."""
    if source[at] == "`":
        pair = _BACKTICKS.match(source, at, end)
        if not pair:
            raise Unreadable
        draft.inner += substitutions.of(re.sub(r"\\([$`\\])", r"\1", pair[1]))
        after = pair.end()
    elif source.startswith("(", at + 1):
        after, commands = substitutions.at(at)
        draft.inner += commands
    elif parameter := _PARAMETER.match(source, at, end):
        inside = _Draft(variables=draft.variables, inner=draft.inner)
        if parameter[1]:
            draft.variables.append(parameter[1])
        after = _quoted(source, parameter.end(), end, "}", inside, substitutions)
        # `${ cmd; }` and `${x@P}` run code in some shells, and zsh's `${(e)x}` does.
        if re.match(r"\$\{[\s|(]", source[at : at + 3]) or source.endswith("@P}", at, after):
            raise Unreadable
    elif variable := _VARIABLE.match(source, at, end):
        draft.variables.append(variable[1])
        after = variable.end()
    elif source.startswith(("$[", "$\\\n"), at):
        raise Unreadable
    else:
        draft.pieces.append("$")
        return at + 1
    draft.dynamic = True
    draft.pieces.append(source[at:after])
    return after


def _unescape(escape: re.Match[str]) -> str:
    if digits := escape[1] or escape[2] or escape[3]:
        return chr(int(digits, 16))
    if octal := escape[4]:
        return chr(int(octal, 8))
    return {"n": "\n", "t": "\t", "r": "\r"}.get(escape[5], escape[5])


def _every_letter(ends: re.Match[str]) -> str:
    """Spell `{a..c}` out as `{a,b,c}`."""
    first, last = sorted(map(ord, ends.groups()))
    letters = [chr(code) for code in range(first, last + 1)]
    if len(letters) == 1:
        letters *= 2  # Braces with no comma would not be expanded.
    return "{" + ",".join(letters) + "}"


def _expand_braces(text: str) -> list[str]:
    """Expand `a{b,c}` to `ab` and `ac`."""
    done: list[str] = []
    waiting = [_LETTERS.sub(_every_letter, text)]
    while waiting:
        text = waiting.pop()
        braces = _BRACES.search(text)
        if not braces:
            done.append(text)
        elif len(done) + len(waiting) + braces[1].count(",") >= MOST_ALTERNATIVES:
            raise Unreadable
        else:
            waiting += [text[: braces.start()] + each + text[braces.end() :] for each in braces[1].split(",")[::-1]]
    return done
