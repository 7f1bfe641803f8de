"""`python -m wisp.faces.hook CLIENT`: read the client's event on stdin, and print any replacement for the output.

The client starts this after each of its commands, so it imports nothing until it knows that the output is long.
If it prints nothing or fails, the client keeps the original. It must never exit 2, which Codex takes as an answer.
"""

import sys

from wisp.faces.hook import LONG_OUTPUT


def main() -> None:
    """Answer one event. If the whole event is short, so is the output in it, and nothing is printed."""
    event = sys.stdin.buffer.read()
    if len(event) < LONG_OUTPUT:
        return
    from wisp.faces.hook.events import answer

    sys.stdout.buffer.write(answer(sys.argv[1], event))


if __name__ == "__main__":
    main()
