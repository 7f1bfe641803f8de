"""Weighing the few pieces of code that a search ranks first, by how well each fits the person's words.

Asked to pick one, or to say whether one fits, a small model does no better than the search. But its chance of writing
the person's very words after reading a piece is telling, and needs no word in common with the code.
"""

import math
from collections.abc import Sequence

from attrs import frozen

from wisp.base.text import one_line, shorten
from wisp.jobs.context import JobContext
from wisp.privacy.redaction import mask_secrets

PIECE_CHARACTERS = 280

_LONGEST_WORDS = 200
# Of the logarithms of the search's score and of the model's chance.
_WEIGHT_OF_THE_SEARCH, _WEIGHT_OF_THE_MODEL = 2.0, 0.2
_CLOSE_GAIN, _POOR_GAIN = 0.35, 0.25
_CLEAR_CHANCE = 0.7


@frozen
class Piece:
    """Some code, with the `name` of its definition or file, and its `score` in the search."""

    name: str
    text: str
    score: float


_ABOUT_NOTHING = Piece("main", "def main():\n  pass", 0)


@frozen
class Fit:
    """How well a piece fits some words.

    `chance` is that it is the one meant, if any of the pieces is. `gain` is the share of the model's surprise at the
    words that reading the piece takes away.
    """

    chance: float
    gain: float

    @property
    def is_close(self) -> bool:
        """Whether the piece is most likely about the words, even if it has few of them."""
        return self.gain >= _CLOSE_GAIN or (self.chance >= _CLEAR_CHANCE and not self.is_poor)

    @property
    def has_rivals(self) -> bool:
        """Whether the other pieces together are likelier."""
        return self.chance < 1 / 2

    @property
    def is_poor(self) -> bool:
        return self.gain < _POOR_GAIN


async def fits_of(pieces: Sequence[Piece], words: str, context: JobContext) -> list[Fit]:
    """Weigh each of the pieces. The model must be one that rates replies."""
    await context.step("weighing the likeliest places")
    reply = shorten(one_line(words), _LONGEST_WORDS)

    async def log_chance_after(piece: Piece) -> float:
        values = {"name": piece.name, "code": shorten(mask_secrets(piece.text), 2 * PIECE_CHARACTERS)}
        return await context.log_chance_of("find.fit", values, reply)

    unaided = min(await log_chance_after(_ABOUT_NOTHING), -1)
    ratings = [await log_chance_after(piece) for piece in pieces]
    odds = [
        max(piece.score, 1e-9) ** _WEIGHT_OF_THE_SEARCH * math.exp(_WEIGHT_OF_THE_MODEL * (rating - max(ratings)))
        for piece, rating in zip(pieces, ratings, strict=True)
    ]
    return [Fit(each / sum(odds), 1 - rating / unaided) for each, rating in zip(odds, ratings, strict=True)]
