"""Run llama.cpp's server inside the engine process: the built-in one, or a person's own."""

import os
import subprocess
import threading
from pathlib import Path

import psutil
from attrs import evolve

from wisp.models.description import Memory, Shape, Window, prompt_cache_mib, size_window
from wisp.models.engine.gguf_header import Header, read_header
from wisp.models.engine.sharing import BATCH, EngineLaunch

# A processor needs minutes to read even this much, and the whole cache is allocated at the start.
_LONGEST_WINDOW = 16_384
# A cancel is noticed between batches. On a processor, larger ones read no faster.
_PROCESSOR_BATCH = 32
# An edit mostly copies its input, so what followed the last few tokens before is a good guess, and is checked in one
# batch. With the token that leads it, a draft fills whole groups of four, which is how a processor multiplies.
# After a shorter match, wrong guesses slow a call or a query by a quarter.
_DRAFT_AFTER_TOKENS, _DRAFT_TOKENS = 7, 7
_ERRORS_ONLY = 1


def window_of(header: Header, weight_bytes: int) -> Window:
    """Size the window of a GGUF model to the free memory, up to the engine's usual limit."""
    window = size_window(Shape.of_gguf(header.metadata), weight_bytes, Memory.now())
    if window.tokens > _LONGEST_WINDOW:
        return Window(_LONGEST_WINDOW, "memory", "the engine's usual limit")
    return window


def serve(launch: EngineLaunch, socket: str, *, use_gpu: bool = True) -> object:
    """Start serving. The server runs for as long as the caller keeps the result."""
    header = read_header(Path(launch.model))
    start = _own_server if launch.server_path else _built_in_server
    return start(sized(launch, header), socket, header.better_template, use_gpu)


def sized(launch: EngineLaunch, header: Header) -> EngineLaunch:
    """Fill in the sizes that the settings leave to the machine."""
    return evolve(
        launch,
        window=launch.window or window_of(header, launch.bytes).tokens,
        threads=launch.threads or _cores(),
        cache_mib=prompt_cache_mib(launch.cache_mib),
    )


def _built_in_server(launch: EngineLaunch, socket: str, template: Path | None, use_gpu: bool) -> object:
    """Start the llama.cpp that comes with wisp, inside this process."""
    # OpenMP's threads otherwise spin for each other so long that one busy core, as in a build, stalls them all.
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    try:
        import xllamacpp  # Only the engine process loads it. Other processes import this module to size a window.
    except ImportError as error:
        raise ImportError(f"{error}; install that library (libgomp1 on Debian), or set engine.serverPath") from None

    params = xllamacpp.CommonParams()
    params.model.path = launch.model
    params.chat_template = template.read_text("utf-8") if template else ""
    params.hostnames = [socket]
    params.n_ctx = launch.window
    params.n_parallel, params.kv_unified = BATCH, True  # The samples of a request share its prompt's memory.
    params.cache_ram_mib = launch.cache_mib
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = launch.threads
    params.speculative.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
    params.speculative.ngram_simple.size_n = _DRAFT_AFTER_TOKENS
    params.speculative.ngram_simple.size_m = _DRAFT_TOKENS
    params.slot_save_path = "./"
    params.ui = params.warmup = False
    params.verbosity = _ERRORS_ONLY
    gpu = xllamacpp.ggml_backend_dev_type.GGML_BACKEND_DEVICE_TYPE_GPU
    if not (use_gpu and any(device["type"] == gpu for device in xllamacpp.get_device_info())):
        params.n_gpu_layers = 0
        params.no_op_offload = params.no_kv_offload = True
        params.n_batch = params.n_ubatch = _PROCESSOR_BATCH
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
        params.fit_params = False
    return xllamacpp.Server(params)


def _own_server(launch: EngineLaunch, socket: str, template: Path | None, use_gpu: bool) -> object:
    """Start the person's own `llama-server` as a child. This process ends when that does."""
    options = {
        "--model": launch.model,
        "--host": socket,
        "--ctx-size": launch.window,
        "--cache-ram": launch.cache_mib,
        "--parallel": BATCH,
        "--slot-save-path": "./",
        "--batch-size": 512,
        "--threads": launch.threads,
        "--chat-template-file": template,
        "--device": None if use_gpu else "none",
    }
    words = []
    for option, value in options.items():
        if value is not None:
            words += [option, str(value)]
    # It inherits the lock that marks the engine as alive, so it can be found and stopped if this process is killed.
    server = subprocess.Popen(
        [str(launch.server_path), "--jinja", "--kv-unified", *words],
        stdin=subprocess.DEVNULL,
        close_fds=False,
        env={"LLAMA_ARG_SPEC_TYPE": "ngram-simple"} | os.environ,  # An older server would refuse it as an option.
    )
    threading.Thread(target=lambda: os._exit(server.wait()), daemon=True).start()
    return server


def _cores() -> int:
    """Count the physical cores that this process may use. More threads than that only slow llama.cpp down."""
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
    return min(len(allowed), max(psutil.cpu_count(logical=False) or 0, 4))
