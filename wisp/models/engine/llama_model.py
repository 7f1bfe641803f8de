"""A model that llama.cpp runs in an engine, and the two things that wisp does for it before each request.

The engine's reading of the instructions is kept on disk, for a quick cold start. A schema or a pattern is sent as a
grammar of wisp's own. The other runtimes do both inside the engine process.
"""

import hashlib
import logging
import os
import re
from collections.abc import Callable
from pathlib import Path

from attrs import evolve, frozen

from wisp.base.text import byte_size, encode
from wisp.base.wire import Json, compact, short_id
from wisp.journal.usage import Usage
from wisp.models.engine.chat_request import exact_grammar, reply_grammar
from wisp.models.engine.engine_model import EngineModel, PreparedRequest
from wisp.models.engine.sharing import EngineFiles, RunningEngine, forget_oldest_prefixes
from wisp.models.protocol import Capability, Fragment, ModelError, ModelRequest, User
from wisp.models.sampling import only_progress
from wisp.models.servers.chat_model import ChatModel

_SHORTEST_PREFIX_BYTES = 300
# Inside llama.cpp, llguidance fails without a word on a broken reference, or on a pattern that looks around.
_UNSAFE_IN_A_GRAMMAR = re.compile(r'"\$ref"|\(\?<?[=!]')

logger = logging.getLogger(__name__)


@frozen
class LlamaModel(EngineModel):
    """A model whose engine runs llama.cpp's server: the built-in one, or the person's own."""

    def _runtime_fields(self, request: ModelRequest) -> Json:
        return {}

    async def _prepare(
        self, api: ChatModel, request: ModelRequest, emit: Callable[[Fragment], None]
    ) -> PreparedRequest:
        folder, tokens_read = self.host.home.engine, 0
        if running := EngineFiles.of(folder, self.launch).running:
            tokens_read = await _load_prefix(api, request, running, folder, emit)
        grammar = self._grammar(request)
        if grammar is None:
            return PreparedRequest(api, request, tokens_read)
        fields = api.dialect(request) | {"grammar": grammar, "response_format": None}
        return PreparedRequest(evolve(api, dialect=lambda _: fields), evolve(request, begin=""), tokens_read)

    def _grammar(self, request: ModelRequest) -> str | None:
        """Write a grammar for the built-in llama.cpp, whose own reading of a schema pads JSON with blank lines."""
        if request.rates_begin:  # It rates only what it writes itself.
            return f"%llguidance {{}}\n{exact_grammar(request.begin)}"
        constraint = request.schema or request.pattern
        if not constraint or self.launch.server_path:
            return None
        think = self.think if request.think is None else request.think
        if think and Capability.THINKING in self.info.capabilities:
            return None
        if request.stop and request.stop in request.begin:  # Under a grammar it would write those words, and stop.
            return None
        if _UNSAFE_IN_A_GRAMMAR.search(compact(constraint)):
            return None
        return f"%llguidance {{}}\n{reply_grammar(request.schema, request.pattern, request.begin)}"


async def _load_prefix(
    api: ChatModel, request: ModelRequest, running: RunningEngine, folder: Path, emit: Callable[[Fragment], None]
) -> int:
    """Have llama.cpp hold the part of `request` that every conversation shares, and return how many tokens it read.

    That part is saved to a file the first time, and restored once after each start. No conversation reaches the disk.
    """
    messages = (*request.messages[: request.examples], User("."))
    fixed = ModelRequest(request.system, messages, request.tools, think=False, max_tokens=1, temperature=0)
    text = compact(fixed)
    if byte_size(text) < _SHORTEST_PREFIX_BYTES:
        return 0
    digest = hashlib.sha256(encode(compact(running.launch) + text)).hexdigest()
    file = folder / f"{digest[:24]}.prefix"
    try:
        if not file.exists():
            return await _save_prefix(api, fixed, file, emit)
        if file.stat().st_mtime < running.started:
            await _restore_prefix(api, file)
    except (ModelError, OSError):  # The file only saves time, and the request itself reports a fault that matters.
        logger.info("the prefix %s could not be kept or read", file.name, exc_info=True)
        file.unlink(missing_ok=True)
    return 0


async def _save_prefix(api: ChatModel, fixed: ModelRequest, file: Path, emit: Callable[[Fragment], None]) -> int:
    in_first_slot = evolve(api, dialect=lambda request: api.dialect(request) | {"id_slot": 0})
    usage = (await in_first_slot.generate(fixed, only_progress(emit))).usage or Usage()
    part = file.with_name(f"{short_id()}.prefix")
    try:
        saved = await api.server.fetch("/slots/0?action=save", lambda reply: reply["n_saved"], {"filename": part.name})
        # Any other count means that another client's request came in between.
        if usage.input <= saved <= usage.input + usage.output:
            part.replace(file)
    finally:
        part.unlink(missing_ok=True)
    forget_oldest_prefixes(file.parent)
    return usage.input - usage.cached


async def _restore_prefix(api: ChatModel, file: Path) -> None:
    # Restoring overwrites what the engine last read, whereas an unrelated prompt makes it move that to its cache.
    await api.server.fetch("/completion", dict, {"prompt": ".", "n_predict": 1, "id_slot": 0})
    await api.server.fetch("/slots/0?action=restore", dict, {"filename": file.name})
    os.utime(file)
