"""What some turns changed, as a patch in git's format. All of it blocks."""

import base64
import os
import stat
import zlib
from collections.abc import Sequence
from hashlib import sha1
from pathlib import Path

from wisp.workspace.diffs import patch
from wisp.workspace.history import History
from wisp.workspace.snapshots import Version
from wisp.workspace.undo_store import Checkpoint, Store

_BINARY_LINE_BYTES = 52
_LENGTH_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


def patch_of(history: History, checkpoints: Sequence[Checkpoint], exact: bool = False) -> str:
    """What followed the checkpoints, which come the latest first.

    An `exact` patch is for `git apply`: it holds binary files too, and bytes that are not UTF-8 as lone surrogates,
    to be written with `surrogateescape`. Otherwise those bytes are spelled out, as `\\xe9`.
    """
    before: dict[Path, Version | None] = {}
    after: dict[Path, Version | None] = {}
    with history.open() as store:
        for since in checkpoints:
            for change in store.changes(since):
                before[change.path] = change.before
                after.setdefault(change.path, change.after)
        text = "".join(_file_patch(store, path, before[path], after[path], exact) for path in sorted(before))
    return text if exact else text.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def _file_patch(store: Store, path: Path, before: Version | None, after: Version | None, exact: bool) -> str:
    before, after = (None if version and version.is_folder else version for version in (before, after))
    if before == after:
        return ""
    if before and after and before.is_link != after.is_link:  # To git, that is one file gone and another come.
        return _file_patch(store, path, before, None, exact) + _file_patch(store, path, None, after, exact)
    name = os.path.relpath(path, store.project)
    rows = [f"diff --git {_quoted(f'a/{name}')} {_quoted(f'b/{name}')}", *_mode_rows(before, after)]
    old_name = _quoted(f"a/{name}") if before else "/dev/null"
    new_name = _quoted(f"b/{name}") if after else "/dev/null"
    old, new = (store.content(version) if version else b"" for version in (before, after))
    if old is None or new is None:
        # With no header, `git apply` reads past it and takes the other files.
        return f"Files {old_name} and {new_name} differ, and are ignored or too large to show\n"
    if old == new:
        return "\n".join([*rows, ""])
    if b"\0" not in old + new:
        hunks = patch(old.decode("utf-8", "surrogateescape"), new.decode("utf-8", "surrogateescape"))
        return "\n".join([*rows, f"--- {old_name}", f"+++ {new_name}", hunks])
    if not exact:
        return "\n".join([*rows, f"Binary files {old_name} and {new_name} differ", ""])
    index = f"index {_blob_id(old) if before else '0' * 40}..{_blob_id(new) if after else '0' * 40}"
    return "\n".join([*rows, index, "GIT binary patch", *_binary_rows(new), *_binary_rows(old), ""])


def _mode_rows(before: Version | None, after: Version | None) -> list[str]:
    if before and after:
        old, new = _git_mode(before), _git_mode(after)
        return [] if old == new else [f"old mode {old}", f"new mode {new}"]
    if after:
        return [f"new file mode {_git_mode(after)}"]
    return [f"deleted file mode {_git_mode(before)}"] if before else []


def _git_mode(version: Version) -> str:
    if version.is_link:
        return "120000"
    return "100755" if version.mode & stat.S_IXUSR else "100644"


def _quoted(name: str) -> str:
    """Return `name` as git writes it: in quotes and with octal escapes, unless all its characters are plain."""
    if name.isprintable() and not {'"', "\\"} & set(name):
        return name
    plain = set(range(0x20, 0x7F)) - set(b'"\\')
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:03o}" for byte in os.fsencode(name)) + '"'


def _blob_id(content: bytes) -> str:
    return sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def _binary_rows(content: bytes) -> list[str]:
    packed, rows = zlib.compress(content), [f"literal {len(content)}"]
    for start in range(0, len(packed), _BINARY_LINE_BYTES):
        piece = packed[start : start + _BINARY_LINE_BYTES]
        rows.append(_LENGTH_LETTERS[len(piece) - 1] + base64.b85encode(piece, pad=True).decode())
    return [*rows, ""]
