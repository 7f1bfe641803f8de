"""A simple command as the shell would see it, with its arguments read as `resources/risk/programs.toml` says."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import TypeVar

from attrs import frozen

from wisp.base.resources import resource_table

T = TypeVar("T")

_MOST_BUNDLED_LETTERS = 31

_VERSIONED = re.compile(r"(python|pypy|pip|ruby|perl|php|lua|node|gcc|g\+\+|clang|clang\+\+|clang-[a-z]+)-?[\d.]+")

_DEVICES = re.compile(r"/dev/(null|stdout|stderr|tty|fd/\d+)|/proc/self/fd/\d+")


@frozen
class Programs:
    """What wisp knows of how programs take their arguments. `resources/risk/programs.toml` describes each field."""

    aliases: Mapping[str, str]
    with_verbs: frozenset[str]
    whole_word_options: frozenset[str]
    shells: frozenset[str]
    code_options: Mapping[str, frozenset[str]]
    """For each interpreter, the options that give it code to run."""
    wrappers: Mapping[str, int]
    runners: Mapping[str, int]
    valued_options: Mapping[str, frozenset[str]]
    text_options: Mapping[str, frozenset[str]]
    lists: Mapping[str, frozenset[str]]
    meanings: Mapping[str, frozenset[str]]
    roles: Mapping[str, frozenset[str]]

    def canonical(self, name: str) -> str:
        """Return the name by which the tables know a program."""
        name = name.lower()  # macOS finds `RM` as readily as `rm`.
        if versioned := _VERSIONED.fullmatch(name):
            name = versioned[1]
        if name.startswith(("mkfs.", "newfs_")):
            return "mkfs"
        return self.aliases.get(name, name)

    def valued(self, program: str, verb: str | None = None) -> frozenset[str]:
        """Return the options that take a value: those before the verb, or with `verb` those after it."""
        keys = (program,) if verb is None else (f"{program} {verb}", f"{program} *", program)
        return next((self.valued_options[key] for key in keys if key in self.valued_options), frozenset())


def _by_program(table: Mapping[str, str]) -> dict[str, frozenset[str]]:
    """Expand a table whose keys are names joined by `|` and whose values are lists of words."""
    return {name: frozenset(words.split()) for names, words in table.items() for name in names.split("|")}


@cache
def programs() -> Programs:
    """Load what `resources/risk/programs.toml` says of each program."""
    table = resource_table("risk/programs.toml")
    return Programs(
        aliases={alias: name for name, aliases in table["aliases"].items() for alias in aliases.split()},
        with_verbs=frozenset(table["with_verbs"].split()),
        whole_word_options=frozenset(table["whole_word_options"].split()),
        shells=frozenset(table["shells"].split()),
        code_options=_by_program(table["interpreters"]),
        wrappers={name: skipped for names, skipped in table["wrappers"].items() for name in names.split("|")},
        runners={name: skipped for names, skipped in table["runners"].items() for name in names.split("|")},
        valued_options=_by_program(table["valued"]),
        text_options=_by_program(table["text_options"]),
        lists=_by_program(table["lists"]),
        meanings=_by_program(table["meanings"]),
        roles=_by_program(table["roles"]),
    )


class Unreadable(Exception):
    """Text that the parser did not account for, or that two shells would read differently."""


class TooLarge(Exception):
    """A line that would take too much time or memory to read."""


@frozen
class Word:
    """One word of a command.

    `text` has its quoting removed and its expansions as they were written. A `dynamic` word has an expansion, and a
    `glob` has a wildcard. `inner` are the commands that its substitutions run.
    """

    text: str
    dynamic: bool = False
    glob: bool = False
    variables: tuple[str, ...] = ()
    inner: tuple["SimpleCommand", ...] = ()


@frozen
class Redirect:
    """A redirection. For a here-document or a here-string, the operator is `<<` and the target is the text."""

    operator: str
    target: Word
    written: str

    @property
    def names_file(self) -> bool:
        copies_descriptor = self.operator.endswith("&") and re.fullmatch(r"\d*-?", self.target.text)
        return not (self.operator == "<<" or copies_descriptor or self.target.text.startswith((">(", "<(")))

    @property
    def writes(self) -> bool:
        return ">" in self.operator and self.names_file and not is_harmless_device(self.target.text)


@frozen
class SplitArguments:
    """A command's options, each with its value, and its operands. `-rf` is there as itself, as `-r` and as `-f`."""

    options: tuple[tuple[str, Word | None], ...]
    operands: tuple[Word, ...]

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.options)

    def values(self, *names: str) -> list[Word]:
        return [value for name, value in self.options if name in names and value is not None]


@frozen(eq=False)
class SimpleCommand:
    """One program with its arguments and redirections.

    `words` start at the program, after assignments and wrappers. They are empty in `a=1` and in `> file`.
    """

    text: str
    words: tuple[Word, ...] = ()
    assignments: tuple[Word, ...] = ()
    redirects: tuple[Redirect, ...] = ()
    wrappers: tuple[str, ...] = ()
    fed_by: tuple["SimpleCommand", ...] = ()
    """The stage of the pipeline before this one, or the `find` that names its files."""
    repeated: bool = False
    """Whether it is run over a list that the line does not show, as by `xargs` or `find -exec`."""
    carries: str = ""
    """The program that this command hands its last words to."""
    ranges_over: str = ""
    """What the line put in its variables, such as `f: *.log`."""

    @property
    def shown(self) -> str:
        """The command as a person is asked about it, with the values of its variables."""
        return f"{self.text}  # {self.ranges_over}" if self.ranges_over else self.text

    @cached_property
    def name(self) -> str:
        return self.words[0].text.rpartition("/")[2] if self.words else ""

    @cached_property
    def program(self) -> str:
        """The name that the tables use: `python` for `/usr/bin/Python3.12`, `sed` for `gsed`."""
        return programs().canonical(self.name)

    @cached_property
    def arguments(self) -> SplitArguments:
        return split_arguments(self.program, self.words[1:])

    @cached_property
    def spelling(self) -> str:
        """The command with no wrappers, quoting or escapes."""
        return " ".join([self.name, *(word.text for word in self.words[1:])])

    @property
    def verb(self) -> str:
        return self.arguments.operands[0].text if self.arguments.operands else ""

    @property
    def documents(self) -> list[Word]:
        """The texts of its here-documents and here-strings."""
        return [redirect.target for redirect in self.redirects if redirect.operator == "<<"]

    @property
    def every_word(self) -> tuple[Word, ...]:
        return (*self.assignments, *self.words, *(redirect.target for redirect in self.redirects))

    def has_role(self, role: str) -> bool:
        return self.program in programs().roles[role]

    def upstream(self, limit: int = 16) -> Iterator["SimpleCommand"]:
        """Yield the commands whose output reaches this one, nearest first."""
        queue = list(self.fed_by[-limit:])
        for command in queue:
            yield command
            queue += command.fed_by[: limit - len(queue)]


def count_leading(items: Sequence[T], test: Callable[[T], object]) -> int:
    """Count the items before the first that fails `test`."""
    for index, item in enumerate(items):
        if not test(item):
            return index
    return len(items)


def is_harmless_device(path: str) -> bool:
    return _DEVICES.fullmatch(path) is not None


def split_arguments(program: str, words: tuple[Word, ...]) -> SplitArguments:
    """Split the words after a program's name into options and operands."""
    options: list[tuple[str, Word | None]] = []
    operands: list[Word] = []
    valued = programs().valued(program)
    index = 0
    while index < len(words):
        word = words[index]
        if word.text == "--" and program != "find":
            options.append(("--", None))
            operands += words[index + 1 :]
            break
        if word.text.startswith("-") and word.text != "-":
            found, index = read_option(program, valued, words, index)
            options += found
            continue
        index += 1
        if not operands and word.text.startswith("+") and program in programs().with_verbs:
            continue  # The `+nightly` of `cargo +nightly build` is not the verb.
        if not operands:
            valued = programs().valued(program, word.text)
        operands.append(word)
    return SplitArguments(tuple(options), tuple(operands))


def read_option(
    program: str, valued: frozenset[str], words: tuple[Word, ...], index: int
) -> tuple[list[tuple[str, Word | None]], int]:
    """Read the options in `words[index]`, and return them with the index of the next argument."""
    word = words[index]
    found: list[tuple[str, Word | None]] = []
    name, equals, attached = word.text.partition("=")
    if not (name.startswith("--") or name in valued or program in programs().whole_word_options):
        # It is a bundle of letters, such as `-rf`. The first letter that takes a value takes the rest of the word.
        found.append((name, None))
        for position, letter in enumerate(word.text[1 : 1 + _MOST_BUNDLED_LETTERS], 2):
            name, equals, attached = f"-{letter}", "", word.text[position:]
            if name in valued:
                break
            found.append((name, None))
        else:
            return found, index + 1
    if equals or attached:
        value = Word(attached, word.dynamic, word.glob, word.variables, word.inner)
        return [*found, (name, value)], index + 1
    # A long option is never taken as a value, so that a mistake in the table cannot hide one.
    if name in valued and index + 1 < len(words) and not re.match(r"--\w", words[index + 1].text):
        return [*found, (name, words[index + 1])], index + 2
    return [*found, (name, None)], index + 1
