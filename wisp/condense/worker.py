"""Runs one heavy function in a child process, which unlike a thread holds no lock of ours and can be killed."""

import gc
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import TypeVar, TypeVarTuple, cast

from wisp.base.errors import WispError

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


async def in_child_process(
    function: Callable[[*Arguments], T], *arguments: *Arguments, descriptors: Sequence[int] = ()
) -> T:
    """Call `function` in a new process, which shares the open files `descriptors`. All else must pickle."""
    import trio  # Not at the top: the child runs this module too.

    # -P keeps the working folder, where commands can write, off the child's import path.
    child = await trio.run_process(
        [sys.executable, "-P", "-m", __name__],
        stdin=pickle.dumps((function, arguments)),
        capture_stdout=True,
        stderr=subprocess.DEVNULL,
        check=False,
        pass_fds=descriptors,
    )
    if child.returncode:
        raise WispError(f"the process that was reading the input ended with status {child.returncode}")
    result, error = pickle.loads(child.stdout)
    if error:
        raise error
    return cast(T, result)


def _serve() -> None:
    gc.set_threshold(50_000)  # Frequent collections would take longer than the work.
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        outcome = function(*arguments), None
    except Exception as error:
        pickle.dump((None, error), sys.stdout.buffer)
    else:
        pickle.dump(outcome, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
