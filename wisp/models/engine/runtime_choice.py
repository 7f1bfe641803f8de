"""Choose the runtime for a GGUF file: OpenVINO where it is quicker and has passed a trial, and else llama.cpp."""

import hashlib
import os
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import trio
from attrs import evolve, frozen

from wisp.base.filesystem import locked
from wisp.base.text import encode, shorten
from wisp.base.wire import Malformed, compact, from_json, parse, write_json
from wisp.config.home import Home
from wisp.models.description import Memory
from wisp.models.engine import sharing
from wisp.models.engine.actor import ShortOfRoom
from wisp.models.engine.engine_model import EngineModel
from wisp.models.engine.gguf_header import Header
from wisp.models.engine.sharing import EngineFiles, EngineLaunch
from wisp.models.openvino.architecture import Architecture, Unsupported, weight_count
from wisp.models.protocol import ModelError, ModelRequest, ModelUnavailable, Note, Report, User
from wisp.models.registry import BackendServices

Open = Callable[[EngineLaunch], Awaitable[EngineModel]]

_MEMORY_BESIDE_WEIGHTS = 2 << 30
_SHARE_OF_MEMORY = 0.6

# A trained model can copy a word, however its weights are rounded.
_COPIED = "Oban"
_TRIAL = ModelRequest("Copy the word.", (User(_COPIED),), think=False, max_tokens=6, temperature=0)


@frozen
class Trial:
    """How OpenVINO did with one model on one processor. It passed if there is no `fault`."""

    fault: str | None


def trials_file(home: Home) -> Path:
    """Return the file that holds the result of each trial."""
    return home.models / "runtimes.json"


async def open_quickest(
    llama: EngineLaunch, header: Header, host: BackendServices, open_on: Open, report: Report
) -> EngineModel:
    """Open the model of `llama`, a launch for llama.cpp, on the runtime that suits it."""
    wanted = host.settings.engine.runtime
    openvino = evolve(llama, runtime="openvino", prepared=str(host.home.models.resolve() / "openvino"))
    if wanted == "llama.cpp" or llama.server_path:
        return await open_on(llama)
    if wanted == "openvino":
        if reason := _why_it_cannot_run(header):
            raise ModelUnavailable(f"OpenVINO cannot run this model, since {reason}; unset engine.runtime")
        return await open_on(openvino)
    if why_not_openvino(llama, header, host.home):
        return await open_on(llama)
    is_first_use = _key(llama) not in _trials(host.home)
    try:
        model = await open_on(openvino)
        if is_first_use:
            await _try_out(model, partial(open_on, llama))
            await _remember(host.home, llama, Trial(None))
        return model
    except ModelError as error:
        await _stop(host, openvino)
        fallback = await open_on(llama)  # If this fails too, the fault is not OpenVINO's.
        report(Note(f"OpenVINO was passed over ({shorten(str(error), 300)}); using llama.cpp, which is slower"))
        if is_first_use and not isinstance(error, ShortOfRoom):
            await _remember(host.home, llama, Trial(str(error)))
        return fallback


def why_not_openvino(launch: EngineLaunch, header: Header, home: Home) -> str | None:
    """Return the reason why the model runs on llama.cpp by default, or `None` if it runs on OpenVINO."""
    if reason := _why_it_cannot_run(header):
        return reason
    if "avx2" not in _processor().split():
        return "the processor has no AVX2"
    if weight_count(header) + _MEMORY_BESIDE_WEIGHTS > Memory.now().installed * _SHARE_OF_MEMORY:
        return "its 8-bit weights would take too much of this machine's memory"
    if llama_is_built_for_a_gpu():
        return "the installed llama.cpp is built for a GPU"
    trial = _trials(home).get(_key(launch))
    if trial and trial.fault:
        return f"it failed its trial ({trial.fault}); remove {trials_file(home)} to try again"
    return None


def _why_it_cannot_run(header: Header) -> str | None:
    if not find_spec("openvino"):
        return "it is installed only on x86-64 Linux"
    try:
        Architecture.of(header)
    except Unsupported as reason:
        return str(reason)
    return None


async def _try_out(model: EngineModel, open_peer: Callable[[], Awaitable[EngineModel]]) -> None:
    """Raise `ModelError` if the model writes nonsense that it does not write on llama.cpp."""
    written = (await model.generate(_TRIAL)).text
    if _COPIED in written:
        return
    peer = await open_peer()
    expected = (await peer.generate(_TRIAL)).text
    if written.split()[:2] != expected.split()[:2]:
        raise ModelError(f"it wrote {written!r} where llama.cpp wrote {expected!r}")
    await _stop(peer.host, peer.launch)


async def _stop(host: BackendServices, launch: EngineLaunch) -> None:
    await sharing.stop_if_idle(EngineFiles.of(host.home.engine, launch))


def llama_is_built_for_a_gpu() -> bool:
    """Say whether xllamacpp is one of its makers' GPU wheels, going by its version and the libraries beside it."""
    spec = find_spec("xllamacpp")
    if not (spec and spec.origin):
        return False
    site = Path(spec.origin).parents[1]
    names = [path.name for pattern in ("xllamacpp-*", "xllamacpp.libs/*") for path in site.glob(pattern)]
    return any(re.search("cuda|cublas|[+]cu|rocm|hip|vulkan", name) for name in names)


def _processor() -> str:
    """Give the first processor's name and features."""
    with open("/proc/cpuinfo") as file:
        lines = file.read().partition("\n\n")[0].splitlines()
    return " ".join(line for line in lines if line.startswith(("model name", "flags")))


def _key(launch: EngineLaunch) -> str:
    """Name a trial by a digest of everything that its result depends on."""
    spec = find_spec("openvino")
    installed = os.stat(spec.origin).st_mtime_ns if spec and spec.origin else 0
    facts = [launch.model, launch.changed, launch.version, installed, _processor()]
    return hashlib.sha256(encode(compact(facts))).hexdigest()[:16]


def _trials(home: Home) -> dict[str, Trial]:
    with suppress(OSError, Malformed):
        return from_json(parse(trials_file(home).read_bytes()), dict[str, Trial])
    return {}


async def _remember(home: Home, launch: EngineLaunch, trial: Trial) -> None:
    def add() -> None:
        with locked(trials_file(home)):
            write_json(trials_file(home), _trials(home) | {_key(launch): trial})

    await trio.to_thread.run_sync(add)
