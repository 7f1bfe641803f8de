"""The tokens that a model has used. Backends import this, and need not load the rest of the journal for it."""

from typing import Self

from attrs import frozen


@frozen
class Usage:
    """Counts of tokens. `cached` is the part of `input` that was not read again. `reasoning` is part of `output`."""

    input: int = 0
    output: int = 0
    cached: int = 0
    reasoning: int = 0

    def __add__(self, other: Self) -> "Usage":
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.cached + other.cached,
            self.reasoning + other.reasoning,
        )
