"""Writing the replies to one request, all in one batch.

Samples that agree so far are one branch, and cost as much as one. A branch splits where their draws differ.
"""

import time
from collections.abc import Iterator

import numpy as np
from attrs import define, evolve, field

from wisp.journal.usage import Usage
from wisp.models.engine.bridge import Client, ReplyText
from wisp.models.openvino.cache import BlockCache, CacheFull, Held
from wisp.models.openvino.matrices import Floats
from wisp.models.openvino.network import Network, Span
from wisp.models.openvino.next_token import Guide, Sampler, guess_ahead
from wisp.models.openvino.vocabulary import Vocabulary

# A cancel is noticed between steps, so a prompt is read in steps of about this time, as far as the sizes allow.
_STEP_SECONDS = 0.4
_STEP_SIZES = (32, 64, 128, 256)
_MOST_DRAFTED = 15


@define(eq=False)
class Branch:
    """The reply so far of the `samples` that agree.

    It has `written` tokens, of which the model has yet to read `unread`.
    """

    samples: list[int]
    held: Held
    unread: list[int]
    guide: Guide
    text: ReplyText
    written: int = 0
    has_ended: bool = False


@define
class Decoder:
    """The state of one request. `usage` is that of its prompt, until the first reply to end has reported it."""

    network: Network
    cache: BlockCache
    vocabulary: Vocabulary
    sampler: Sampler
    client: Client
    max_tokens: int
    usage: Usage
    branches: list[Branch] = field(factory=list)

    def start(self, branch: Branch) -> None:
        """Add the first branch, and write what its grammar begins it with."""
        self.branches.append(branch)
        for token in branch.guide.opening:
            self._write(branch, token)
        self._write_forced(branch)

    def read_prompt(self, branch: Branch) -> None:
        """Read all but the last step's worth of what `branch` has unread, and tell the client how far that has got."""
        done, total, size = 0, len(branch.unread), _STEP_SIZES[0]
        while len(branch.unread) > size:
            self.client.reading(done, total)
            started, tokens = time.monotonic(), branch.unread[:size]
            self.cache.make_room(branch.held, size)
            self.network.read([Span(tokens, len(branch.held.tokens), branch.held.blocks, 0)])
            branch.held.tokens += tokens
            del branch.unread[:size]
            done += size
            affordable = size * _STEP_SECONDS / (time.monotonic() - started)
            size = max((each for each in _STEP_SIZES if each <= affordable), default=_STEP_SIZES[0])
        self.client.reading(done, total)

    def rate(self, branch: Branch, reply: list[int]) -> None:
        """Read a given reply in one step, tell the client how likely it was, and finish."""
        tokens = branch.unread + reply[:-1]
        self.cache.make_room(branch.held, len(tokens))
        [logits] = self.network.read([Span(tokens, len(branch.held.tokens), branch.held.blocks, len(reply))])
        branch.held.tokens += tokens
        logits = logits - logits.max(axis=1, keepdims=True)
        each = logits[np.arange(len(reply)), reply] - np.log(np.exp(logits).sum(axis=1))
        self.client.log_chance(0, float(each.sum()))
        self._finish(branch, truncated=False)

    def step(self) -> None:
        """Take each branch one token further, and past as much of its draft as the model agrees with."""
        drafts: dict[Branch, list[int]] = {}
        for branch in list(self.branches):
            draft = self._draft(branch)
            try:
                self.cache.make_room(branch.held, len(branch.unread) + len(draft))
                drafts[branch] = draft
            except CacheFull:
                self._finish(branch, truncated=True)
        if not drafts:
            return
        spans = [
            Span(branch.unread + draft, len(branch.held.tokens), branch.held.blocks, 1 + len(draft))
            for branch, draft in drafts.items()
        ]
        for (branch, draft), logits in zip(drafts.items(), self.network.read(spans), strict=True):
            branch.held.tokens += branch.unread + draft
            branch.unread = []
            for moved in self._advance(branch, draft, logits):
                self._write_forced(moved)
        self.end_finished()

    def end_finished(self) -> None:
        """Finish each branch that has ended or has reached the limit of tokens."""
        for branch in list(self.branches):
            if branch.has_ended or branch.written >= self.max_tokens:
                self._finish(branch, truncated=not branch.has_ended)

    def close(self) -> None:
        """Keep what an interrupted request has read, since it is likely to be asked again."""
        for branch in self.branches:
            self.cache.keep(branch.held)

    def _draft(self, branch: Branch) -> list[int]:
        """Guess the next tokens. A wrong one costs a sixth of a step, so a longer match earns a longer guess."""
        if not branch.written:
            return []
        matched, following = guess_ahead(branch.held.tokens + branch.unread)
        branch_count = len(self.branches)
        # One branch leaves the processor waiting for memory, and several do not.
        length = matched if branch_count == 1 else matched // (branch_count + 1)
        length = min(length, _MOST_DRAFTED, self.max_tokens - branch.written - 1)
        return branch.guide.allowed_part(list(following[:length]))

    def _advance(self, branch: Branch, draft: list[int], logits: Floats) -> Iterator[Branch]:
        """Draw a token for each sample at each place of the draft, and yield the branches as they leave it."""
        length = len(branch.held.tokens) - len(draft)
        for expected, row in zip([*draft, None], logits, strict=True):
            branch.guide.restrict(row)
            groups: dict[int, list[int]] = {}
            for sample, token in zip(branch.samples, self.sampler.draw(row, len(branch.samples)), strict=True):
                groups.setdefault(token, []).append(sample)
            staying = expected if expected in groups else next(iter(groups))
            assert staying is not None
            branch.samples = groups.pop(staying)
            for token, samples in groups.items():
                other = self._split(branch, samples, length)
                self._write(other, token)
                yield other
            self._write(branch, staying)
            if staying != expected or branch.has_ended:
                self.cache.truncate(branch.held, length)
                yield branch
                return
            branch.unread.clear()  # It was read as a part of the draft.
            length += 1

    def _split(self, branch: Branch, samples: list[int], length: int) -> Branch:
        held = self.cache.fork(branch.held, length)
        other = evolve(
            branch, samples=samples, held=held, unread=[], guide=branch.guide.copy(), text=evolve(branch.text)
        )
        self.branches.append(other)
        return other

    def _write_forced(self, branch: Branch) -> None:
        if branch.has_ended:
            return
        for token in branch.guide.forced()[: max(0, self.max_tokens - branch.written)]:
            if not branch.has_ended:
                self._write(branch, token)

    def _write(self, branch: Branch, token: int) -> None:
        branch.written += 1
        if token in self.vocabulary.ends:
            branch.has_ended = True
            return
        branch.unread.append(token)
        branch.guide.take(token)
        self.client.text(branch.samples, branch.text.add(self.vocabulary.bytes_of(token)))
        branch.has_ended = branch.text.has_stopped or branch.guide.is_finished

    def _finish(self, branch: Branch, *, truncated: bool) -> None:
        self.branches.remove(branch)
        self.cache.keep(branch.held)
        self.client.text(branch.samples, branch.text.rest())
        for sample in branch.samples:
            self.client.end(sample, evolve(self.usage, output=branch.written), truncated=truncated)
            self.usage = Usage()
