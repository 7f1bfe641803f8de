"""Run a model with mlx-lm, inside the engine process."""

from contextlib import closing
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import Any

import llguidance
import llguidance.hf
import llguidance.numpy
import mlx.core as mx
import mlx_lm
import numpy as np
from attrs import define, evolve, field, frozen
from mlx_lm.generate import BatchGenerator, generate_step
from mlx_lm.models.cache import LRUPromptCache, make_prompt_cache
from mlx_lm.sample_utils import make_sampler

from wisp.base.text import encode
from wisp.journal.usage import Usage
from wisp.models.description import prompt_cache_mib
from wisp.models.engine.bridge import Client, ReplyText, props
from wisp.models.engine.chat_request import ChatRequest, reply_grammar
from wisp.models.engine.sharing import EngineLaunch
from wisp.models.mlx.folders import template_calls_tools, window_of
from wisp.models.protocol import Overflow

_TEMPERATURE = 0.7
# A cancel is noticed between steps of the prompt.
_GPU_STEP, _PROCESSOR_STEP = 512, 32


@frozen
class _Work:
    """What the replies to one request share."""

    prompt: list[int]
    grammar: str | None
    max_tokens: int
    sampler: Any
    client: Client


@define
class _Reply:
    """One reply as it is being written."""

    index: int
    detokenizer: Any
    text: ReplyText
    usage: Usage
    tokens: list[int] = field(factory=list)

    def take(self, token: int, is_end: bool, work: _Work) -> bool:
        """Send a token's text to the client, and say whether the reply has ended."""
        self.tokens.append(token)
        is_full = len(self.tokens) >= work.max_tokens
        if not is_end:
            self.detokenizer.add_token(token)
        if is_end or is_full:
            self.detokenizer.finalize()
        work.client.text([self.index], self.text.add(encode(self.detokenizer.last_segment)))
        is_whole = is_end or self.text.has_stopped
        if is_whole or is_full:
            work.client.text([self.index], self.text.rest())
            work.client.end(self.index, evolve(self.usage, output=len(self.tokens)), truncated=not is_whole)
        return is_whole or is_full


class MlxRuntime:
    """Runs one MLX model, and keeps the prompts that it has read for later requests."""

    def __init__(self, launch: EngineLaunch) -> None:
        self._window = launch.window or window_of(Path(launch.model)).tokens
        self._model, self._tokenizer = mlx_lm.load(launch.model, tokenizer_config={"trust_remote_code": False})[:2]
        if mx.default_device() == mx.cpu:
            self._model.set_dtype(mx.float32)  # The only type for which MLX has fast routines there.
        self._prefixes = LRUPromptCache(max_bytes=max(prompt_cache_mib(launch.cache_mib), 1) << 20)
        template = str(self._tokenizer.chat_template)
        self.props = props(self._window, template, tools=template_calls_tools(template))

    def generate(self, request: ChatRequest, client: Client) -> None:
        """Read the prompt once, and write the replies: in one batch, if the model's kind of cache allows it."""
        grammar = reply_grammar(request.schema, request.pattern, request.begin if request.pattern else "")
        think = False if grammar else request.think
        switch = {} if think is None else {"enable_thinking": think}
        text = self._tokenizer.apply_chat_template(
            request.messages, tools=request.tools, add_generation_prompt=True, tokenize=False, **switch
        )
        prompt = self._tokenizer.encode(text if grammar else text + request.begin, add_special_tokens=False)
        if len(prompt) >= self._window:
            raise Overflow(self._window, len(prompt))
        if text.rstrip().endswith("<think>"):
            client.text(range(request.count), "<think>")
        # The last token is always read again, since its logits are not kept.
        cache, unread = self._prefixes.fetch_nearest_cache("", prompt[:-1])
        cache = cache or make_prompt_cache(self._model)
        self._read(unread, cache, client)
        room, temperature = self._window - len(prompt), request.sampling.temperature
        work = _Work(
            prompt,
            grammar,
            min(request.max_tokens or room, room),
            make_sampler(_TEMPERATURE if temperature is None else temperature, top_p=0.95),
            client,
        )
        replies = [self._new_reply(index, request, has_grammar=bool(grammar)) for index in range(request.count)]
        replies[0].usage = Usage(len(prompt), cached=len(prompt) - 1 - len(unread))  # The prompt is counted once.
        self._write(work, replies, cache)

    def _new_reply(self, index: int, request: ChatRequest, *, has_grammar: bool) -> _Reply:
        # Under a grammar, the model itself writes `request.begin`. Otherwise those words end the prompt.
        if has_grammar:
            return _Reply(index, self._detokenizer(goes_on=False), ReplyText(request.stop, len(request.begin)), Usage())
        return _Reply(index, self._detokenizer(goes_on=bool(request.begin)), ReplyText(request.stop), Usage())

    def _write(self, work: _Work, replies: list[_Reply], cache: list[Any]) -> None:
        """Write the replies, and keep `cache` for later requests."""
        if len(replies) == 1:
            self._write_one(work, replies[0], cache)
            self._prefixes.insert_cache("", work.prompt + replies[0].tokens, cache)
            return
        if all(hasattr(layer, "merge") for layer in cache):
            self._write_batch(work, replies, cache)
        else:
            for reply in replies:
                self._write_one(work, reply, deepcopy(cache))
        self._prefixes.insert_cache("", work.prompt[:-1], cache)

    def _detokenizer(self, *, goes_on: bool) -> Any:
        """Make a detokenizer. A new one drops a leading space, which a reply that has been begun must keep."""
        detokenizer = self._tokenizer.detokenizer
        if goes_on:
            detokenizer.add_token(self._tokenizer.encode("a", add_special_tokens=False)[0])
            _ = detokenizer.last_segment
        return detokenizer

    def _read(self, tokens: list[int], cache: list[Any], client: Client) -> None:
        step = _PROCESSOR_STEP if mx.default_device() == mx.cpu else _GPU_STEP
        for start in range(0, len(tokens), step):
            client.reading(start, len(tokens))
            self._model(mx.array([tokens[start : start + step]]), cache=cache)
            mx.eval([layer.state for layer in cache])

    def _write_one(self, work: _Work, reply: _Reply, cache: list[Any]) -> None:
        steps = generate_step(
            mx.array(work.prompt[-1:]),
            self._model,
            max_tokens=work.max_tokens,
            sampler=work.sampler,
            logits_processors=self._constraints(work),
            prompt_cache=cache,
        )
        for token, _ in steps:
            if reply.take(token, token in self._tokenizer.eos_token_ids, work):
                break

    def _write_batch(self, work: _Work, replies: list[_Reply], cache: list[Any]) -> None:
        with closing(BatchGenerator(self._model, max_tokens=work.max_tokens, sampler=work.sampler)) as batch:
            ids = batch.insert(
                [work.prompt[-1:] for _ in replies],
                caches=[deepcopy(cache) for _ in replies],
                logits_processors=[self._constraints(work) for _ in replies],
            )
            unfinished = dict(zip(ids, replies, strict=True))
            while unfinished:
                for step in batch.next_generated():
                    if unfinished[step.uid].take(step.token, step.token in self._tokenizer.eos_token_ids, work):
                        del unfinished[step.uid]
                        batch.remove([step.uid])

    def _constraints(self, work: _Work) -> list["_Constraint"]:
        return [_Constraint(self._vocabulary, work.grammar)] if work.grammar else []

    @cached_property
    def _vocabulary(self) -> Any:
        return llguidance.hf.from_tokenizer(self._tokenizer._tokenizer, eos_token=[*self._tokenizer.eos_token_ids])


class _Constraint:
    """Leaves the model only the tokens that keep its reply within a grammar."""

    def __init__(self, vocabulary: Any, grammar: str) -> None:
        self._matcher = llguidance.LLMatcher(vocabulary, grammar, log_level=0)
        if self._matcher.is_error():
            raise ValueError(f"the schema or pattern cannot be followed: {self._matcher.get_error()}")
        self._mask = llguidance.numpy.allocate_token_bitmask(1, vocabulary.vocab_size)
        self._started = False

    def __call__(self, tokens: Any, logits: Any) -> Any:
        if self._started:
            self._matcher.consume_token(tokens[-1].item())
        self._started = True
        llguidance.numpy.fill_next_token_bitmask(self._matcher, self._mask)
        allowed = np.unpackbits(self._mask.view(np.uint8), count=logits.shape[-1], bitorder="little")
        return mx.where(mx.array(allowed.astype(bool)), logits, -mx.inf)
