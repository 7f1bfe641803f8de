"""Run a model with OpenVINO, inside the engine process: turn a request into a prompt, and hand it to the decoder."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from attrs import asdict

from wisp.base.text import encode
from wisp.base.wire import Json, compact
from wisp.journal.usage import Usage
from wisp.models.engine.bridge import Client, ReplyText, props
from wisp.models.engine.chat_request import ChatRequest, call_format_of
from wisp.models.engine.gguf_header import Header, read_header
from wisp.models.engine.llama import sized
from wisp.models.engine.sharing import EngineLaunch, forget_oldest_prefixes
from wisp.models.openvino.architecture import Architecture
from wisp.models.openvino.cache import BlockCache, Held, shared_length
from wisp.models.openvino.decoding import Branch, Decoder
from wisp.models.openvino.matrices import Weights
from wisp.models.openvino.network import BLOCK_TOKENS, Network
from wisp.models.openvino.next_token import Guide, Sampler
from wisp.models.openvino.vocabulary import Vocabulary
from wisp.models.protocol import Overflow, Progress

_FEWEST_TOKENS_ON_DISK = 64
_MOST_KEPT_BLOCKS = 8192  # Each request looks through all that is kept.
_SPARE_BLOCKS = 16  # For a draft, and for the block that each sample copies from the prompt's end.


def _advised_sampling(header: Header) -> Json:
    """Read the makers' advice on sampling from the file. What it does not give is as in llama.cpp."""
    return {
        "temperature": header.metadata.get("general.sampling.temp", 0.8),
        "top_p": header.metadata.get("general.sampling.top_p", 0.95),
        "top_k": header.metadata.get("general.sampling.top_k", 40),
        "min_p": header.metadata.get("general.sampling.min_p", 0.05),
    }


class OpenVinoRuntime:
    """Runs one GGUF model. Its prefixes are kept in the working folder, which is the engines' own."""

    def __init__(self, launch: EngineLaunch, report: Callable[[Progress], None]) -> None:
        source = Path(launch.model)
        header = read_header(source)
        self._launch = launch = sized(launch, header)
        assert launch.window and launch.threads and launch.cache_mib is not None and launch.prepared
        self._window, architecture = launch.window, Architecture.of(header)

        def preparing(done: int, total: int) -> None:
            if done < total:
                report(Progress("preparing the model for this processor, once", done, total))
            else:
                report(Progress("loading the model"))

        weights = Weights(source, header, Path(launch.prepared), launch.threads, preparing)
        # A key and a value take two bytes each.
        block_bytes = 4 * architecture.layers * architecture.key_heads * architecture.head_size * BLOCK_TOKENS
        most_kept = min((launch.cache_mib << 20) // block_bytes, _MOST_KEPT_BLOCKS)
        blocks = max(self._window // BLOCK_TOKENS + _SPARE_BLOCKS, most_kept)
        self._network = Network(weights, architecture, blocks, launch.threads)
        self._cache = BlockCache(self._network.memory, most_kept)
        self._vocabulary = Vocabulary(header)
        self._calls = call_format_of(header.working_template)
        self._advice = _advised_sampling(header)
        self.props = props(self._window, header.working_template, tools="tool_calls" in header.working_template)

    def generate(self, request: ChatRequest, client: Client) -> None:
        """Read what is new in the request's prompt, and write its samples to `client` a step at a time."""
        text = self._vocabulary.render(request.messages, request.tools, request.think)
        prompt = self._vocabulary.encode(text)
        rated = self._vocabulary.encode_reply(request.begin) if request.rates_begin else []
        room = self._window - len(prompt) - len(rated)
        if room <= 0:
            raise Overflow(self._window, len(prompt) + len(rated))
        guide = Guide() if request.rates_begin else Guide.of(request, self._vocabulary, self._calls, text)
        samples = list(range(request.count))
        if text.rstrip().endswith("<think>"):
            client.text(samples, "<think>")
        fixed = self._fixed_part(request, prompt)
        held = self._already_read(prompt[:-1], fixed)  # The last token is read again, since its logits are not kept.
        chosen = asdict(request.sampling, filter=lambda _, value: value is not None)
        decoder = Decoder(
            self._network,
            self._cache,
            self._vocabulary,
            Sampler(**self._advice | chosen, random=np.random.default_rng()),
            client,
            max_tokens=min(request.max_tokens or room, room),
            usage=Usage(len(prompt), cached=len(held.tokens)),
        )
        branch = Branch(samples, held, prompt[len(held.tokens) :], guide, ReplyText(request.stop, len(request.begin)))
        try:
            decoder.start(branch)
            decoder.end_finished()
            if decoder.branches:
                decoder.read_prompt(branch)
            if rated:
                decoder.rate(branch, rated)
            while decoder.branches:
                decoder.step()
        finally:
            decoder.close()
            self._save(fixed)

    def _fixed_part(self, request: ChatRequest, prompt: list[int]) -> list[int]:
        """Find the start of the prompt that is the same in every conversation, if it is worth keeping on disk."""
        messages = [*request.messages[: request.fixed_messages], {"role": "user", "content": "\0"}]
        other = self._vocabulary.encode(self._vocabulary.render(messages, request.tools, request.think))
        length = shared_length(prompt[:-1], other)
        return prompt[:length] if length >= _FEWEST_TOKENS_ON_DISK else []

    def _already_read(self, prompt: list[int], fixed: list[int]) -> Held:
        """Find as much of `prompt` as was read before: in the cache, or else its `fixed` part on disk."""
        held = self._cache.longest_prefix(prompt)
        if len(held.tokens) >= len(fixed):
            return held
        file = self._file_of(fixed)
        try:
            restored = self._cache.restore(fixed, file)
            os.utime(file)
        except (OSError, ValueError, EOFError):  # It only saves time.
            file.unlink(missing_ok=True)
            return held
        self._cache.truncate(held, 0)
        return restored

    def _save(self, fixed: list[int]) -> None:
        """Write the cache of the `fixed` tokens to disk, unless it is there already."""
        file = self._file_of(fixed)
        if not fixed or file.exists():
            return
        held = self._cache.longest_prefix(fixed)
        if len(held.tokens) == len(fixed):
            with suppress(OSError):
                self._cache.save(held, len(fixed), file)
                forget_oldest_prefixes(file.parent)
        self._cache.truncate(held, 0)

    def _file_of(self, tokens: list[int]) -> Path:
        launch = self._launch
        key = compact([launch.runtime, launch.model, launch.changed, launch.version, tokens])
        return Path(f"{hashlib.sha256(encode(key)).hexdigest()[:24]}.prefix")
