"""Find the watched files, and tell which of them have changed and how. Every function here blocks."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from attrs import Factory, define, frozen
from pathspec import GitIgnoreSpec

from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular
from wisp.base.text import decode

_BUILT = re.compile(
    r"\.(?:git|hg|build|swiftpm|venv|next|cache|idea|DS_Store|\w+_cache|hypothesis|[tn]ox|gradle|coverage)"
    r"|target|node_modules|DerivedData|__pycache__|dist|.*\.(?:pyc|egg-info)"
)
# What Vim, Emacs, JetBrains, gedit and wisp's own edits leave beside a file as they save it.
_SCRATCH = re.compile(r".*(?:~|\.sw[a-px]|\.tmp|___jb_\w+___|\.kate-swp)|4913|\.#.*|#.*#|\.goutputstream-\w+")

# Beyond these sizes, only the fact and the manner of a change are known.
_LARGEST_READ = 4 << 20  # Of one file.
_MOST_READ = 32 << 20  # In one look at the tree.
# Manners of changing a file, in which a person's save often differs from a command's write.
_REPLACED = "replaced"
_SETTLED_LINE_LOST = "lost a line that the last change kept"
MANNERS = frozenset({_REPLACED, _SETTLED_LINE_LOST})
_WORD_BREAK = re.compile(r"[\s,;]+")
_SERIAL = re.compile(r"(?<![0-9a-f-])(?=[a-f-]*+\d)[0-9a-f-]++")


class _Stamp(NamedTuple):
    """Reading a file changes none of these, while any write, replacement or change of mode does."""

    changed_ns: int
    size: int
    inode: int


@frozen
class Changes:
    """What differs between two looks at the tree. Paths are relative to its `base`."""

    paths: frozenset[Path] = frozenset()
    came_or_went: frozenset[Path] = frozenset()  # Those of them that were created or deleted.
    lines: Mapping[Path, frozenset[str]] = Factory(dict)  # Those that each file gained or lost, `without_serials`.
    # What the lines cannot tell: the `MANNERS` of each change, and which of a line's numbers it altered.
    marks: Mapping[Path, frozenset[str]] = Factory(dict)

    def lines_of(self, path: Path) -> frozenset[str]:
        return self.lines.get(path, frozenset())

    def marks_of(self, path: Path) -> frozenset[str]:
        return self.marks.get(path, frozenset())

    def __or__(self, other: "Changes") -> "Changes":
        paths = self.paths | other.paths
        lines = {path: self.lines_of(path) | other.lines_of(path) for path in paths}
        marks = {path: self.marks_of(path) | other.marks_of(path) for path in paths}
        return Changes(paths, self.came_or_went | other.came_or_went, lines, marks)


def without_serials(text: str) -> str:
    """Return `text` with `*` for each number, date and id."""
    return _SERIAL.sub("*", text)


@define
class Tree:
    """The files under `roots` that are not ignored. A root itself never is, since the person named it."""

    base: Path
    roots: tuple[Path, ...]
    own: frozenset[Path] = frozenset()  # wisp's own files, which are ignored.
    _stamps: dict[Path, _Stamp] = Factory(dict)  # As of the last look.
    _digests: dict[Path, bytes] = Factory(dict)  # From `remember_contents`, until the next look.
    _texts: dict[Path, str] = Factory(dict)  # Of the files that have changed at least once.
    _settled: dict[Path, set[str]] = Factory(dict)  # The lines that each one's last change kept.
    _rules: dict[Path, tuple[tuple[Path, GitIgnoreSpec], ...]] = Factory(dict)  # These two are caches.
    _verdicts: dict[tuple[Path, bool], bool] = Factory(dict)

    def remember_contents(self) -> None:
        """Have the next look pass over a file that is written meanwhile, but by then holds what it does now."""
        digests = {path: _digest_of(path) for path in self._stamps}
        saved_already = _differing(self._stamps, self._look())
        self._digests = {path: digest for path, digest in digests.items() if digest and path not in saved_already}

    def take_changes(self) -> Changes:
        """Return what differs from the last look. A file that came and went in between has changed nothing."""
        before, after = self._stamps, self._look()
        if any(path.name == ".gitignore" for path in _differing(before, after)):
            self._rules, self._verdicts = {}, {}
            before = {path: stamp for path, stamp in before.items() if self.covers(path)}
            after = self._look()
        changed = [path for path in _differing(before, after) if not self._was_put_back(path)]
        self._stamps, self._digests = after, {}

        sizes = {path: after[path].size if path in after else 0 for path in changed}
        lines: dict[Path, frozenset[str]] = {}
        marks: dict[Path, frozenset[str]] = {}
        came_or_went = set()
        room = _MOST_READ
        for path in sorted(changed, key=lambda path: sizes[path]):
            name = Path(os.path.relpath(path, self.base))
            room -= min(sizes[path], _LARGEST_READ)
            lines[name], marks[name] = self._compare(path) if room >= 0 else (frozenset(), frozenset())
            if path not in before or path not in after:
                came_or_went.add(name)
            elif before[path].inode != after[path].inode:
                marks[name] |= {_REPLACED}
        return Changes(frozenset(lines), frozenset(came_or_went), lines, marks)

    def covers(self, path: Path) -> bool:
        """Return whether the file at `path` is watched."""
        for root in self.roots:
            if path == root:
                return True
            if path.is_relative_to(root):
                folders = [folder for folder in reversed(path.parents) if len(folder.parts) > len(root.parts)]
                if not any(self._ignores(folder, is_folder=True) for folder in folders) and not self._ignores(path):
                    return True
        return False

    def _was_put_back(self, path: Path) -> bool:
        return path in self._digests and self._digests[path] == _digest_of(path)

    def _compare(self, path: Path) -> tuple[frozenset[str], frozenset[str]]:
        """Return the lines and the marks of a file's change."""
        if path not in self._stamps:
            # A file is first read when it changes. If it is gone by then, its name stands for what it held.
            self._settled.pop(path, None)
            return _differing_lines(self._texts.pop(path, path.name), ""), frozenset()
        before, after = self._texts.get(path, ""), _read_text(path)
        old, new = set(before.splitlines()), set(after.splitlines())
        marks = set(_altered_numbers(old - new, new - old))
        if self._settled.get(path, set()) - new:
            marks.add(_SETTLED_LINE_LOST)
        self._texts[path] = after
        self._settled[path] = old & new
        return _differing_lines(before, after), frozenset(marks)

    def _look(self) -> dict[Path, _Stamp]:
        stamps = {}
        for root in self.roots:
            for path in self._files(root):
                with suppress(OSError):
                    status = path.stat()
                    stamps[path] = _Stamp(status.st_ctime_ns, status.st_size, status.st_ino)
        return stamps

    def _files(self, root: Path) -> Iterator[Path]:
        if root.is_file():
            yield root
        for name, folders, files in os.walk(root):
            folder = Path(name)
            folders[:] = [inner for inner in folders if not self._ignores(folder / inner, is_folder=True)]
            paths = [folder / file for file in files]
            yield from (path for path in paths if not self._ignores(path))

    def _ignores(self, path: Path, is_folder: bool = False) -> bool:
        if (path, is_folder) not in self._verdicts:
            self._verdicts[path, is_folder] = (
                path in self.own
                or bool(_BUILT.fullmatch(path.name) or _SCRATCH.fullmatch(path.name))
                or self._git_ignores(path, is_folder)
            )
        return self._verdicts[path, is_folder]

    def _git_ignores(self, path: Path, is_folder: bool) -> bool:
        for base, rules in self._rules_in(path.parent):
            relative = f"{path.relative_to(base)}/" if is_folder else str(path.relative_to(base))
            verdict = rules.check_file(relative).include
            if verdict is not None:
                return verdict
        return False

    def _rules_in(self, folder: Path) -> tuple[tuple[Path, GitIgnoreSpec], ...]:
        """Return the ignore files that apply there, nearest first."""
        if folder not in self._rules:
            files = (folder / ".gitignore", folder / ".git/info/exclude")
            rules = tuple((folder, spec) for file in files if (spec := _read_rules(file)))
            if not (folder / ".git").exists() and folder != folder.parent and self._inherits(folder):
                rules += self._rules_in(folder.parent)
            self._rules[folder] = rules
        return self._rules[folder]

    def _inherits(self, folder: Path) -> bool:
        """Say whether a folder takes ignore rules from above.

        A watched root does so only in a repository, and only if those rules do not ignore it whole.
        """
        if not any(root.is_relative_to(folder) for root in self.roots):
            return True
        return any((above / ".git").exists() for above in folder.parents) and not self._git_ignores(folder, True)


def _differing(before: dict[Path, _Stamp], after: dict[Path, _Stamp]) -> frozenset[Path]:
    return frozenset(path for path, _ in before.items() ^ after.items())


def _differing_lines(before: str, after: str) -> frozenset[str]:
    old, new = _lines_and_pairs(before), _lines_and_pairs(after)
    return frozenset(without_serials(line) for line in (old - new) + (new - old))


def _lines_and_pairs(text: str) -> Counter[str]:
    """Count the lines, and also each two neighbours, which show that a line has moved."""
    lines = text.splitlines()
    return Counter([*lines, *map("\n".join, pairwise(lines))])


def _altered_numbers(lost: set[str], gained: set[str]) -> Iterator[str]:
    """For each line that changed only in its numbers, yield the place of each word that did."""
    old_lines = {without_serials(line): line for line in sorted(lost)}
    new_lines = {without_serials(line): line for line in sorted(gained)}
    for shape in old_lines.keys() & new_lines.keys():
        old_words, new_words = _WORD_BREAK.split(old_lines[shape]), _WORD_BREAK.split(new_lines[shape])
        for place, (old_word, new_word) in enumerate(zip(old_words, new_words, strict=False)):
            if old_word != new_word:
                yield f"{place} of {shape}"


def _digest_of(file: Path) -> bytes | None:
    """Return a digest of the file's content, or `None` if it is large or unreadable."""
    with suppress(OSError, WispError), open_regular(file) as opened:
        if os.fstat(opened.fileno()).st_size <= _LARGEST_READ:
            return hashlib.blake2b(opened.read()).digest()
    return None


def _read_text(file: Path) -> str:
    """Return the file's text, or an empty one if it is large, binary or unreadable."""
    with suppress(OSError, WispError), open_regular(file) as opened:
        data = opened.read(_LARGEST_READ + 1)
        if len(data) <= _LARGEST_READ and b"\0" not in data:
            return decode(data)
    return ""


def _read_rules(file: Path) -> GitIgnoreSpec | None:
    lines = _read_text(file).splitlines()
    return GitIgnoreSpec.from_lines(filter(_is_rule, lines)) if lines else None


def _is_rule(line: str) -> bool:
    """Git passes over a line that is no pattern, and the library would refuse the file."""
    try:
        return bool(GitIgnoreSpec.from_lines([line]))
    except (ValueError, re.error):
        return False
