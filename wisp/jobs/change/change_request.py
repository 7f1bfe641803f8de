"""What a request for a change holds that code can look up: its words, its names, its values and its files."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Self

from attrs import frozen

from wisp.base.text import without_digit_groups
from wisp.workspace.definitions import is_source
from wisp.workspace.files import could_be_a_file, files_named
from wisp.workspace.terms import parts_of, stem_of, terms_of

_WORD = re.compile(r"\w+")
# A call, a name in backticks, a word that no language but code has, or a member of a class.
_CODE_NAME = re.compile(
    r"`([\w.$]+)(?:\(\))?`|([\w.$]+)\(|(\b[A-Z]\w+\.[a-z_]\w+)(?![.\w(])"
    r"|((?:\w+\.)*\w*(?:[^\W_]_|_[^\W_]|[a-z][A-Z])\w*)"
)
_FLAG = re.compile(r"(?<![\w-])(?<!python )(?<!python3 )--?[A-Za-z][\w-]*")  # `python -m` only starts a program.
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)*(?![\w.]*\.[A-Za-z])")
_QUOTED = re.compile(r"""(?<!\w)(["'`])([^\n]{1,200}?)\1(?!\w)""")
_RAISES = re.compile(r"\b(?:raise|throw)(?= \w+[ (])")  # It is what a request calls an error.
# They say nothing of the place, though some function is called `add`.
_STEMS_OF_ANY_REQUEST = frozenset(
    map(stem_of, ("add", "also", "change", "give", "instead", "let", "make", "too", "want", "well"))
)


@frozen(slots=False)
class Request:
    """A request for a change. `files` are the existing files that its words name, and `new_files` the others.

    `material` is text that the words may refer to: what was piped in, or an earlier answer.
    """

    words: str
    files: tuple[str, ...] = ()
    new_files: tuple[str, ...] = ()
    material: str = ""
    has_later_parts: bool = False  # Such as a test or the documents.

    @classmethod
    def of(cls, words: str, directory: Path, material: str = "") -> Self:
        """Read a request, and look up the files that it names. It blocks."""
        named = files_named(words, directory)
        # "The readme" means a file, but "setup" or "index" is more often a word than `setup.py` or `index.js`.
        meant = [path for path in named if not is_source(Path(path)) or Path(path).name.lower() in words.lower()]
        files = tuple(path.removeprefix("./") for path in meant if named[path])
        missing = [path for path in meant if not named[path] and f"{path}(" not in words]
        new_files = tuple(filter(could_be_a_file, missing))
        return cls(words, files, new_files, material)

    @cached_property
    def stems(self) -> set[str]:
        """The stems of those of its words that could tell one place from another."""
        words = " ".join(term.word for term in terms_of(" ".join(_WORD.findall(self._without_files))))
        return stems_in(words) - _STEMS_OF_ANY_REQUEST.difference(stems_in(" ".join(self.names)))

    @cached_property
    def names(self) -> list[str]:
        """The words that are plainly names in code, such as `parse_row` or `Cart.total`."""
        return ["".join(groups).strip(".") for groups in _CODE_NAME.findall(self._without_files)]

    @cached_property
    def flags(self) -> list[str]:
        return _FLAG.findall(self.words)

    @cached_property
    def calls(self) -> list[str]:
        """The names that it writes as calls, without their owners."""
        return [name.rpartition(".")[2] for name in self.names if f"{name}(" in self.words]

    @cached_property
    def quoted(self) -> list[str]:
        """The texts that it has in quotes."""
        return [text for _, text in _QUOTED.findall(self._without_files) if text.strip()]

    @cached_property
    def literals(self) -> list[str]:
        """Its numbers, flags and quoted texts, and the names of files that do not exist."""
        numbers = _NUMBER.findall(without_digit_groups(self._without_files))
        quoted = [without_digit_groups(text) for text in self.quoted]
        return [*numbers, *self.flags, *quoted, *self.new_files]

    def may_be_about(self, text: str) -> bool:
        """Whether `text` has one of its stems anywhere, even inside a word. It is quick."""
        lowered = text.lower()
        return any(stem in lowered for stem in self.stems)

    def stems_found_in(self, text: str) -> set[str]:
        """Return those of its stems that `text` has."""
        if "error" in self.stems:
            text = _RAISES.sub(r"\g<0> error", text)
        if not self.may_be_about(text):  # Most texts end here, and are never split into words.
            return set()
        return stems_in(text) & self.stems

    def quotes_from(self, line: str) -> bool:
        """Whether it quotes several words that the line has, as of a message."""
        return any(" " in text.strip() and text in line for text in self.quoted)

    def has_word(self, word: str) -> bool:
        return word.casefold() in self._vocabulary

    def dictates(self, text: str) -> bool:
        """Whether every word of `text` is the person's own."""
        return all(map(self.has_word, _WORD.findall(without_digit_groups(text))))

    def missing_from(self, texts: Iterable[str]) -> list[str]:
        """Return those of its literals that none of `texts` has."""
        whole = without_digit_groups("\n".join(texts))
        return [each for each in self.literals if not re.search(rf"(?<!\d){re.escape(each)}(?!\d)", whole)]

    @cached_property
    def _vocabulary(self) -> set[str]:
        return set(_WORD.findall(without_digit_groups(f"{self.words} {self.material}").casefold()))

    @cached_property
    def _without_files(self) -> str:
        words = self.words
        for path in (*self.files, *self.new_files):
            if "." in Path(path).name:
                words = words.replace(path, " ").replace(Path(path).name, " ")
        return words


def stems_in(text: str) -> set[str]:
    """Return the numbers of a text and the stems of its words. `maxUsers = 10` has `max`, `user` and `10`."""
    words = set(_WORD.findall(text))
    numbers = {word for word in words if word.isdigit()}
    return numbers | {stem_of(part.lower()) for word in words for part in parts_of(word)}
