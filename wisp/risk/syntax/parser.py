"""Finds every simple command in a line, however it is nested or spelled."""

import re
import time
from collections.abc import Iterator
from itertools import islice

from attrs import Factory, define, evolve, frozen

from wisp.risk.syntax.carriers import commands_in, own_words, scripts_in, unwrap
from wisp.risk.syntax.command import Redirect, SimpleCommand, TooLarge, Unreadable, Word, count_leading
from wisp.risk.syntax.tree import Listener, walk

LONGEST_LINE = 128 * 1024  # The most that Linux passes to `sh -c`.
DEEPEST = 8
MOST_COMMANDS = 1000
MOST_WORDS = 4000
MOST_VALUES = 16
MOST_CPU_SECONDS = 1.0

_ALLOWANCE = 8 * LONGEST_LINE  # Characters read in all, since nested text is read again at each level.
_STEERS_PROGRAMS = re.compile(r"PATH|HOME|BASH_ENV|\w*PAGER|(LD|DYLD|GIT)_\w+")
_DECLARATIONS = ("export", "declare", "local", "readonly", "typeset")
_KEYWORDS = frozenset({"if", "then", "elif", "else", "do", "while", "until", "!", "{", "coproc"})


@frozen
class Script:
    """The simple commands of a line, in the order in which they would start.

    When the line is not `readable`, they are a guess that may only raise its level. A line that is not `complete` was
    too large even for that.
    """

    commands: tuple[SimpleCommand, ...]
    readable: bool = True
    complete: bool = True


def parse(line: str) -> Script:
    """Read a shell line. This never raises, and its time and memory are bounded."""
    if len(line) > LONGEST_LINE:
        return Script((), readable=False, complete=False)
    reader = _ScriptReader()
    try:
        reader.script(line, 0)
    except (Unreadable, RecursionError):
        guesses = list(islice(_guess(line), MOST_COMMANDS + 1))
        if len(guesses) > MOST_COMMANDS or sum(len(each.every_word) for each in guesses) > 2 * MOST_WORDS:
            return Script((), readable=False, complete=False)
        return Script((*reader.commands, *guesses), readable=False)
    except TooLarge:
        return Script((), readable=False, complete=False)
    return Script(tuple(reader.commands))


@define
class _ScriptReader:
    """Collects the commands of a line and of all the scripts nested in it, within one allowance of work."""

    commands: list[SimpleCommand] = Factory(list)
    values: dict[str, list[Word]] = Factory(dict)
    """What the line itself may have put in each variable."""
    allowance: int = _ALLOWANCE
    deadline: float = Factory(lambda: time.thread_time() + MOST_CPU_SECONDS)

    def script(self, text: str, depth: int, parent: SimpleCommand | None = None) -> list[SimpleCommand]:
        self._spend(len(text), depth)
        repeated = parent is not None and (parent.repeated or parent.program == "parallel")
        listener = Listener(
            command=lambda command: self._command(evolve(command, repeated=repeated), depth),
            script=lambda inner: self.script(inner, depth + 1),
            loop=self._range,
            deadline=self.deadline,
        )
        return walk(text, listener, parent.fed_by if parent else ())

    def _command(self, command: SimpleCommand, depth: int) -> list[SimpleCommand]:
        """Add `command` as it was written, and then once for each value that the line gave its variables."""
        names = [name for word in command.every_word for name in word.variables if self.values.get(name)]
        known = {name: self.values[name] for name in names}
        if known and command.words:
            shown = (f"{name}: {' '.join(word.text for word in words)}" for name, words in known.items())
            command = evolve(command, ranges_over="; ".join(shown))
        found = self._add(command, depth)
        for turn in range(max(map(len, known.values()), default=0)):
            chosen = {name: words[turn % len(words)] for name, words in known.items()}
            found += self._add(self._resolved(command, chosen), depth)
        return found

    def _add(self, command: SimpleCommand, depth: int) -> list[SimpleCommand]:
        """Add `command` and those that it runs, and return them all."""
        share = max(_ALLOWANCE // MOST_COMMANDS, len(command.every_word) * _ALLOWANCE // MOST_WORDS)
        self._spend(len(command.shown) + share, depth)
        command = unwrap(command)
        carried = list(commands_in(command))
        own = evolve(command, words=own_words(command), carries=carried[0].program if carried else "")
        self.commands.append(own)
        self._note_variables_set_by(command)
        found = [own]
        for text in scripts_in(command):
            found += self.script(text.text, depth + 1, command)
        for inner in carried:
            found += self._add(inner, depth + 1)
        return found

    def _note_variables_set_by(self, command: SimpleCommand) -> None:
        declared = command.words[1:] if command.program in _DECLARATIONS else ()
        for word in (*command.assignments, *declared):
            name, equals, value = word.text.partition("=")
            if name.startswith(("BASH_CMDS", "BASH_ALIASES")):  # They make one program's name run another.
                raise Unreadable
            if equals and name not in word.variables:
                self._remember(name, [evolve(word, text=value, glob="*" in value)])
        if command.program == "read":
            from_list = bool(command.fed_by) or any(each.operator == "<" for each in command.redirects)
            for word in command.arguments.operands:
                self._range(word.text, [Word("*", glob=True)] if from_list else [])

    def _range(self, name: str, words: list[Word]) -> None:
        """Note the values that a loop, an array or `read` gives a variable.

        The rules on assignments never see these, so a variable that chooses which program runs is refused here.
        """
        if _STEERS_PROGRAMS.fullmatch(name):
            raise Unreadable
        self._remember(name, words)

    def _remember(self, name: str, words: list[Word]) -> None:
        known = self.values.setdefault(name, [])
        known += [word for word in words[: 4 * MOST_VALUES] if word not in known]
        # Among too many, paths and patterns are the ones that can matter.
        known.sort(key=lambda word: not (word.glob or word.text.startswith(("/", "~", ".", "$", "-"))))
        del known[MOST_VALUES:]

    def _resolved(self, command: SimpleCommand, values: dict[str, Word]) -> SimpleCommand:
        """Return `command` with these values put in for its variables."""

        def fill(word: Word) -> Word:
            for name in values.keys() & word.variables:
                value = values[name]
                pieces = re.split(rf"\${re.escape(name)}\b|\$\{{{re.escape(name)}(?:\[[@*]\])?\}}", word.text)
                self._spend(len(value.text) * len(pieces), 0)
                rest = (*(other for other in word.variables if other != name), *value.variables)
                word = Word(value.text.join(pieces), True, word.glob or value.glob, rest, word.inner + value.inner)
            return word

        words: list[Word] = []
        for word in command.words:
            filled = fill(word)
            is_quoted = f'"{word.text}"' in command.text
            if filled is not word and not filled.inner and not is_quoted:
                words += [evolve(filled, text=text) for text in filled.text.split()]
            else:
                words.append(filled)
        return evolve(
            command,
            words=tuple(words),
            assignments=tuple(map(fill, command.assignments)),
            redirects=tuple(evolve(each, target=fill(each.target)) for each in command.redirects),
        )

    def _spend(self, characters: int, depth: int) -> None:
        self.allowance -= characters
        if self.allowance < 0:
            raise TooLarge
        if depth > DEEPEST:
            raise Unreadable


def _guess(line: str) -> Iterator[SimpleCommand]:
    """Guess the commands of an unreadable line by a crude reading, in which no quote protects anything."""
    unquoted = re.sub(r"""\\\n|["'\\]""", "", line)
    text = re.sub(r"\$\{?IFS\}?", " ", unquoted)
    previous: tuple[SimpleCommand, ...] = ()
    for piece in re.finditer(r"(\|\||\|&?)?([^|;&\n()`]+)", text):
        is_piped = piece[1] in ("|", "|&")
        waiting = [_guess_command(piece[2], fed_by=previous if is_piped else ())]
        for command in islice(waiting, 4 * DEEPEST):  # The list grows as the commands inside each are found.
            command = unwrap(command)
            previous = (command,)
            yield command
            waiting += commands_in(command)
            if scripts_in(command):
                rest = [word for word in command.words[1:] if word.text != "-c"]
                waiting.append(SimpleCommand(command.text, tuple(rest), repeated=command.repeated))


def _guess_command(text: str, fed_by: tuple[SimpleCommand, ...]) -> SimpleCommand:
    redirects = tuple(Redirect(">", Word(path), "") for path in re.findall(r">\s*([^\s<>]+)", text))
    pieces = re.sub(r"\d?>+\s*[^\s<>]*", " ", text).split()
    start = count_leading(pieces, lambda piece: piece in _KEYWORDS or "=" in piece)
    words = []
    for piece in pieces[start : start + 2 * MOST_WORDS + 1]:  # One more than `parse` allows, so that it sees too many.
        variables = tuple(re.findall(r"\$\{?(\w+)", piece))
        words.append(Word(piece, dynamic="$" in piece, glob="*" in piece, variables=variables))
    return SimpleCommand(text.strip(), tuple(words), redirects=redirects, fed_by=fed_by)
