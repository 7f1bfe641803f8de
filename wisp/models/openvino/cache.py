"""The prompt cache, which knows which blocks of the network's memory hold which tokens.

Texts that begin alike share their first blocks, whether they are two requests or two samples of one reply.
"""

import io
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from attrs import define, field
from numpy.typing import NDArray

from wisp.base.filesystem import write_atomically


class CacheFull(Exception):
    """The texts that are being written take every block."""


@define(eq=False)
class Held:
    """Tokens that the model has read, and the blocks that hold their keys and values."""

    tokens: list[int] = field(factory=list)
    blocks: list[int] = field(factory=list)


class BlockCache:
    """Owns `memory`, whose axes are the layer, the block, the head, the token and the value.

    Earlier texts are forgotten once more than `most_kept` blocks are in use, though never the latest.
    """

    def __init__(self, memory: NDArray[np.float16], most_kept: int) -> None:
        self._memory = memory
        self._most_kept = most_kept
        self._block_tokens: int = memory.shape[3]
        self._free: list[int] = list(reversed(range(memory.shape[1])))
        self._users = Counter[int]()
        self._kept: list[Held] = []  # The longest unused first.

    def longest_prefix(self, tokens: Sequence[int]) -> Held:
        """Return the longest start of `tokens` that has been read before, sharing its blocks."""
        best = max(self._kept, key=lambda kept: shared_length(kept.tokens, tokens), default=Held())
        return self.fork(best, shared_length(best.tokens, tokens))

    def fork(self, held: Held, length: int) -> Held:
        """Return the first `length` tokens of `held`, sharing their blocks."""
        blocks = held.blocks[: self._blocks_for(length)]
        self._users.update(blocks)
        return Held(held.tokens[:length], blocks)

    def make_room(self, held: Held, count: int) -> None:
        """Give `held` blocks of its own for `count` more tokens."""
        last_block_has_room = len(held.tokens) % self._block_tokens != 0
        if last_block_has_room and self._users[held.blocks[-1]] > 1:  # Writing into it would spoil another text.
            copy = self._allocate()
            self._memory[:, copy] = self._memory[:, held.blocks[-1]]
            self._release([held.blocks.pop()])
            held.blocks.append(copy)
        while len(held.blocks) < self._blocks_for(len(held.tokens) + count):
            held.blocks.append(self._allocate())

    def truncate(self, held: Held, length: int) -> None:
        """Forget all but the first `length` tokens."""
        self._release(held.blocks[self._blocks_for(length) :])
        del held.tokens[length:], held.blocks[self._blocks_for(length) :]

    def keep(self, held: Held) -> None:
        """Take over `held` for later requests, until its blocks are needed. It replaces any text that it extends."""
        self.truncate(held, len(held.tokens))
        for earlier in [kept for kept in self._kept if kept.tokens == held.tokens[: len(kept.tokens)]]:
            self._kept.remove(earlier)
            self.truncate(earlier, 0)
        self._kept.append(held)
        while len(self._kept) > 1 and self._memory.shape[1] - len(self._free) > self._most_kept:
            self.truncate(self._kept.pop(0), 0)

    def save(self, held: Held, length: int, file: Path) -> None:
        """Write the first `length` tokens' keys and values to a file, and nothing of the tokens after them."""
        content = self._memory[:, held.blocks[: self._blocks_for(length)]]
        if rest := length % self._block_tokens:
            content[:, -1, :, rest:] = 0
        buffer = io.BytesIO()
        np.save(buffer, content)
        write_atomically(file, buffer.getvalue())

    def restore(self, tokens: Sequence[int], file: Path) -> Held:
        """Read what `save` wrote for `tokens`. A damaged file raises `ValueError` or `EOFError`."""
        content, held = np.load(file, mmap_mode="r"), Held()
        if content.shape != (len(self._memory), self._blocks_for(len(tokens)), *self._memory.shape[2:]):
            raise ValueError("it holds another prompt")
        self.make_room(held, len(tokens))
        self._memory[:, held.blocks] = content
        held.tokens += tokens
        return held

    def _blocks_for(self, length: int) -> int:
        return math.ceil(length / self._block_tokens)

    def _allocate(self) -> int:
        while not self._free:
            if not self._kept:
                raise CacheFull
            self.truncate(self._kept.pop(0), 0)
        block = self._free.pop()
        self._users[block] = 1
        return block

    def _release(self, blocks: Sequence[int]) -> None:
        self._users.subtract(blocks)
        self._free += [block for block in blocks if not self._users[block]]


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """Count the tokens with which both begin."""
    for at, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return at
    return min(len(first), len(second))
