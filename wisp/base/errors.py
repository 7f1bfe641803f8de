"""The root of wisp's errors. A message is a sentence or two for a person: the cause, and then the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class WispError(Exception):
    """A failure that is reported by its message alone, with no traceback."""

    exit_code = 1


class UsageError(WispError):
    """The person gave a bad flag, name or setting."""

    exit_code = 64


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Find the known name that `word` most likely meant, ignoring letter case."""
    by_fold = {name.casefold(): name for name in known}
    matches = get_close_matches(word.casefold(), by_fold, n=1, cutoff=cutoff)
    return by_fold[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Suggest a known name, as the end of a message about an unknown one. Return "" if none is near."""
    match = nearest(word, known)
    return f"; did you mean {match}?" if match else ""


def sentence(error: Exception) -> str:
    """Return an error's message with a full stop, so that another sentence can follow."""
    message = str(error)
    if message.endswith((".", "?")):
        return message
    return f"{message}."
