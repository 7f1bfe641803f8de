"""Checks what a command wrote in git's config, and takes it back if git would run it later.

The warden imports this, so it uses nothing from outside the standard library.
"""

import os
import re
import stat

_LARGEST = 1 << 20
_LINE_END = re.compile(r"(?<!\\)(?<!\\\r)\n")  # After a backslash, the line goes on.
_SECTION = re.compile(r'\s*\[([\w-]+)( "[^"\\\]]*")?\]\s*')
_ENTRY = re.compile(r"\s*([\w-]+) = ((?!-)(?!.*::)[^\\\r]*)")
# Settings that name no program and no other place to find one. A star is a branch's, remote's or submodule's name.
_HARMLESS = re.compile(
    r"branch\.\*\.(remote|merge|pushremote|rebase|description|gh-merge-base)|submodule(\.\*)?\.(url|active|branch)"
    r"|remote\.\*\.(url|pushurl|fetch|push|tagopt|prune|mirror|promisor|partialclonefilter|gh-resolved)"
    r"|user\.(name|email)|pull\.(rebase|ff)|push\.(default|autosetupremote)|fetch\.prune|init\.defaultbranch"
    r"|core\.(autocrlf|eol|filemode|ignorecase|quotepath|sparsecheckout(cone)?|repositoryformatversion)"
    r"|remote\.pushdefault|extensions\.worktreeconfig|index\.sparse|lfs\.repositoryformatversion|(advice|color)\.\w+"
)


def is_harmless(key: str) -> bool:
    """Say whether a key, spelt as `git config` takes it, is known never to make git run a program."""
    section, _, rest = key.lower().partition(".")
    subsection, _, name = rest.rpartition(".")
    general_key = f"{section}.*.{name}" if subsection else f"{section}.{name}"
    return bool(_HARMLESS.fullmatch(general_key))


def content_of(path: str) -> bytes | None:
    """Read a config file, or return None if it is missing.

    Anything but a small regular file gives bytes that no config holds, so that it never passes as harmless.
    """
    try:
        status = os.lstat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size > _LARGEST:
            return b"\0%d" % status.st_ino
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return b"\0"


def _suspect_lines(config: bytes) -> set[tuple[str, str]]:
    """Find each line that is not plainly harmless, with its section's header.

    git reads more forms than it writes, and only those that it writes count as plain.
    """
    suspects = set()
    header = ""
    for line in _LINE_END.split(config.decode("utf-8", "surrogateescape")):
        if line.lstrip().startswith("["):
            header = line
        if line.strip() and not _is_plainly_harmless(line, header):
            suspects.add((header, line))
    return suspects


def _is_plainly_harmless(line: str, header: str) -> bool:
    section = _SECTION.fullmatch(header)
    if not section:
        return False
    if line == header:
        return True
    entry = _ENTRY.fullmatch(line)
    if not entry:
        return False
    has_subsection = bool(section[2])
    return is_harmless(f"{section[1]}.*.{entry[1]}" if has_subsection else f"{section[1]}.{entry[1]}")


def review(path: str, before: bytes | None) -> str | None:
    """Put `before` back, unless `path` gained only harmless settings. Returns where the refused text now is."""
    folder, name = os.path.split(path)
    for ancestor in _from_the_top(folder):
        if os.path.islink(ancestor):
            return _move_aside(ancestor)
    if os.path.isdir(folder):
        os.chmod(folder, os.stat(folder).st_mode | 0o700)  # The command may have shut it.
    now = content_of(path)
    if now == before:
        return None
    if now is not None and name != "commondir" and _suspect_lines(now) <= _suspect_lines(before or b""):
        return None
    aside = None if now is None else _move_aside(path)
    if before is not None and os.path.isdir(folder):  # It is not, once its worktree has been removed.
        with open(path, "xb") as file:
            file.write(before)
    return aside


def _move_aside(path: str) -> str:
    aside = f"{path}.refused-{os.urandom(4).hex()}"
    os.rename(path, aside)
    return aside


def _from_the_top(path: str) -> list[str]:
    """Return `/a`, `/a/b` and `/a/b/c` for `/a/b/c`."""
    names = path.split("/")
    return ["/".join(names[:depth]) for depth in range(2, len(names) + 1)]
