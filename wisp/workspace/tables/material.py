"""What a question is answered from: the loaded tables, and what a model is told of them."""

import re

from attrs import frozen

from wisp.workspace.tables.mentions import Mention
from wisp.workspace.tables.name_words import key_words, names_in, words_of
from wisp.workspace.tables.schema import Database

_QUOTED = re.compile(r"""(?<!\w)(?:"([^"\n]+)"|'([^'\n]+)'|“([^”\n]+)”|`([^`\n]+)`)(?!\w)""")


@frozen
class Material:
    """The tables for a `question`, their `description` for a model, and the values that the question `mentions`.

    `earlier` is the question before, if this one leans on it. With `hides_secrets`, a `password` column is masked.
    `wider_description` is for a second try, and has what `description` left out as unlikely to matter.
    `wants_one_row` if a figure, or the top of a ranking, answers the question.
    """

    question: str
    database: Database
    description: str
    mentions: tuple[Mention, ...] = ()
    hides_secrets: bool = False
    earlier: str = ""
    wider_description: str = ""
    wants_one_row: bool = False

    @property
    def asked(self) -> set[str]:
        """The words of the question, and of the one that it leans on."""
        return set(words_of(f"{self.earlier} {self.question}"))

    @property
    def unknown_words(self) -> set[str]:
        """The question's key words that are neither in a name nor in a value."""
        values = " ".join(mention.value for mention in self.mentions)
        return key_words(self.question) - names_in(self.database.tables) - set(words_of(values))


def quotations_in(question: str) -> list[str]:
    return [found[found.lastindex or 0] for found in _QUOTED.finditer(question)]
