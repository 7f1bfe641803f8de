"""The engine process: `python -m wisp.models.engine.host LAUNCH RECORD gpu|processor`, in the engines' folder.

Whatever the runtime, it answers llama-server's `/health`, `/props` and `/v1/chat/completions` on a Unix socket.
"""

import fcntl
import os
import select
import signal
import sys
import time
import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from wisp.base.wire import compact, from_json, parse
from wisp.models.engine.sharing import EngineFiles, EngineLaunch, try_lock
from wisp.models.protocol import Progress

_POLL_SECONDS = 0.5


def main(launch: EngineLaunch, files: EngineFiles, *, use_gpu: bool) -> None:
    """Serve the model until nobody wants it, and then end this process and its children."""
    os.umask(0o077)
    try:
        _server = _serve(launch, files, use_gpu)
    except Exception as error:
        # The last line of the log is what the person is told. Ending at once keeps a library's own last words out.
        traceback.print_exc()
        print(" ".join(str(error).split()), file=sys.stderr, flush=True)  # noqa: T201
        os._exit(os.EX_TEMPFAIL if isinstance(error, OSError | MemoryError) else 1)
    # Holding this lock keeps new requests out until the engine has gone, when they start another.
    _lock = _wait_until_unwanted(files, launch.idle_seconds)
    files.socket.unlink(missing_ok=True)
    os.killpg(0, signal.SIGKILL)


def _wait_until_unwanted(files: EngineFiles, idle_seconds: int) -> BinaryIO | None:
    """Wait until the engine has been idle for long enough, or its home is removed. Return the lock on `busy`, if any.

    If `idle_seconds` is 0, wait instead until the wisp that started the engine has ended, which closes our input.
    """
    while files.record.exists():
        time.sleep(_POLL_SECONDS)
        if idle_seconds:
            is_unwanted = files.idle_seconds > idle_seconds
        else:
            readable, _, _ = select.select([sys.stdin], [], [], 0)
            is_unwanted = bool(readable)
        if is_unwanted:
            with suppress(FileNotFoundError):
                if lock := try_lock(files.busy, fcntl.LOCK_EX):
                    return lock
    return None


def _show(files: EngineFiles, progress: Progress) -> None:
    files.progress.write_text(compact(progress), "utf-8")


def _serve(launch: EngineLaunch, files: EngineFiles, use_gpu: bool) -> object:
    """Start the launch's runtime. Only that one is imported, since each is slow to load and may not be installed."""
    socket = files.socket.name
    match launch.runtime:
        case "llama.cpp":
            from wisp.models.engine import llama

            return llama.serve(launch, socket, use_gpu=use_gpu)
        case "openvino":
            os.environ["OPENBLAS_NUM_THREADS"] = "1"  # numpy's threads would compete with the runtime's own.
            from wisp.models.engine import bridge
            from wisp.models.openvino.openvino_runtime import OpenVinoRuntime

            return bridge.serve(partial(OpenVinoRuntime, launch, partial(_show, files)), socket)
        case "mlx":
            from wisp.models.engine import bridge
            from wisp.models.mlx.mlx_runtime import MlxRuntime

            return bridge.serve(partial(MlxRuntime, launch), socket)
        case "apple":
            from wisp.models.apple.apple_runtime import AppleRuntime
            from wisp.models.engine import bridge

            return bridge.serve(AppleRuntime, socket)


if __name__ == "__main__":
    main(from_json(parse(sys.argv[1]), EngineLaunch), EngineFiles(Path(sys.argv[2])), use_gpu=sys.argv[3] == "gpu")
