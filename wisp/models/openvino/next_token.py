"""Choosing a reply's next token: which ones its grammar allows or forces, the draw among them, and a guess ahead."""

from collections.abc import Sequence
from typing import Self

import llguidance
import numpy as np
from attrs import define, evolve, frozen

from wisp.models.engine.chat_request import CallFormat, ChatRequest, call_grammar, reply_grammar
from wisp.models.openvino.matrices import Floats
from wisp.models.openvino.vocabulary import Vocabulary

_LONGEST_MATCH = 16
_TERSE_ERRORS = llguidance.LLParserLimits(verbose_errors=False)


@define
class Guide:
    """Holds one reply to its grammar.

    The grammar applies from the start, or else a copy of `fresh` applies after each `trigger` token, such as the one
    that opens a call. With `ends_reply`, the reply is over when the grammar is. The reply must begin with the tokens of
    `opening`, and cannot have those of `banned`.
    """

    fresh: llguidance.LLMatcher | None = None
    trigger: int | None = None
    ends_reply: bool = True
    opening: tuple[int, ...] = ()
    banned: tuple[int, ...] = ()
    _matcher: llguidance.LLMatcher | None = None

    @classmethod
    def of(cls, request: ChatRequest, vocabulary: Vocabulary, calls: CallFormat | None, prompt: str) -> Self:
        """Make the guide for a request's schema or pattern, or else for its tool calls, or else one that allows all."""
        markers = vocabulary.markers
        is_thinking = prompt.rstrip().endswith("<think>")
        can_think = "<think>" in markers and "</think>" in markers
        thinks = can_think and bool(is_thinking or request.think)
        grammar = reply_grammar(request.schema, request.pattern, request.begin, after_thinking=thinks)
        if grammar and not thinks:
            return cls(matcher=_compiled(grammar, vocabulary))
        if grammar:
            opening = () if is_thinking else (markers["<think>"],)
            return cls(fresh=_compiled(grammar, vocabulary), trigger=markers["</think>"], opening=opening)

        if not request.tools or not calls or calls.opener not in markers:
            return cls()
        opener = markers[calls.opener]
        if request.tool_choice == "none":
            return cls(banned=(opener,))
        opening = (opener,) if request.tool_choice == "required" and not thinks else ()
        try:
            matcher = _compiled(call_grammar(calls, request.tools), vocabulary)
        except ValueError:  # Another server's tool may have any schema. Its calls are then checked when they are made.
            return cls(opening=opening)
        return cls(fresh=matcher, trigger=opener, ends_reply=False, opening=opening)

    def copy(self) -> Self:
        return evolve(self, matcher=self._matcher.deep_copy() if self._matcher else None)

    @property
    def is_finished(self) -> bool:
        return bool(self._matcher and self._matcher.is_stopped())

    def take(self, token: int) -> None:
        """Move past a token of the reply."""
        if self._matcher:
            if not self._matcher.consume_token(token):
                raise ValueError(f"the reply left its grammar: {self._matcher.get_error()}")
            if self._matcher.is_stopped() and not self.ends_reply:
                self._matcher = None
        elif self.fresh and token == self.trigger:
            self._matcher = self.fresh.deep_copy()

    def forced(self) -> list[int]:
        """Give the tokens that must come next. The model reads those, which is far quicker than writing them."""
        return self._matcher.compute_ff_tokens() if self._matcher else []

    def allowed_part(self, tokens: list[int]) -> list[int]:
        """Cut a draft at its first token that the grammar does not allow."""
        if not self._matcher or not tokens:
            return tokens
        return tokens[: self._matcher.validate_tokens(tokens)]

    def restrict(self, logits: Floats) -> None:
        """Rule out the tokens that cannot come next."""
        logits[list(self.banned)] = -np.inf
        if self._matcher:
            logits[np.frombuffer(self._matcher.compute_logit_bias(), np.uint8, len(logits)) == 0] = -np.inf


def _compiled(grammar: str, vocabulary: Vocabulary) -> llguidance.LLMatcher:
    matcher = llguidance.LLMatcher(vocabulary.tokenizer, grammar, log_level=0, limits=_TERSE_ERRORS)
    if matcher.is_error():
        raise ValueError(f"the schema or pattern cannot be followed: {matcher.get_error()}")
    return matcher


@frozen
class Sampler:
    """Draws tokens as llama.cpp does: `top_k`, `top_p` and `min_p` apply first, and the temperature last."""

    temperature: float
    top_p: float
    top_k: int
    min_p: float
    random: np.random.Generator

    def draw(self, logits: Floats, count: int) -> list[int]:
        """Draw `count` tokens, each on its own."""
        if self.temperature <= 0:
            return [int(logits.argmax())] * count
        most = min(self.top_k or len(logits), len(logits))
        tokens = np.argpartition(logits, -most)[-most:]
        tokens = tokens[np.argsort(-logits[tokens])]
        scores = logits[tokens].astype(np.float64) - logits[tokens[0]]
        chances = np.exp(scores)
        before = (np.cumsum(chances) - chances) / chances.sum()
        is_kept = (before < max(self.top_p, 1e-9)) & (chances >= self.min_p)
        weights = np.exp(scores[is_kept] / self.temperature)
        return list(self.random.choice(tokens[is_kept], count, p=weights / weights.sum()).tolist())


def guess_ahead(tokens: Sequence[int]) -> tuple[int, Sequence[int]]:
    """Find the longest, and then the latest, earlier run that is like the end of `tokens`.

    Return its length and the tokens that followed it. An edit mostly copies its input, so they are a good draft.
    """
    history = np.asarray(tokens)
    ends = np.flatnonzero(history[:-1] == history[-1])
    if not len(ends):
        return 0, ()
    length = 1
    while length < _LONGEST_MATCH:
        longer = ends[ends >= length]
        longer = longer[history[longer - length] == history[-1 - length]]
        if not len(longer):
            break
        ends, length = longer, length + 1
    return length, tokens[ends[-1] + 1 : ends[-1] + 1 + _LONGEST_MATCH]
