"""Reads and writes the files of the `pending/` folder. Every function here blocks."""

import os
import re
import stat
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrs import frozen

from wisp.approval.pending.requests import KINDS, FiledAnswer, Pending
from wisp.base.errors import WispError
from wisp.base.filesystem import NotRegularFile, open_regular, private_folder, write_atomically
from wisp.base.wire import Malformed, from_json, parse, pretty, short_id

ID = re.compile("[0-9a-f]{1,32}")

_LITTER_SECONDS = 60


@frozen
class Folder:
    path: Path

    def check(self) -> None:
        """Raise `WispError` unless the folder is the user's alone, since whoever can write here can approve."""
        with suppress(FileNotFoundError):
            status = self.path.lstat()
            if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid():
                raise WispError(f"{self.path} is not a real folder of your own; remove it, and wisp makes a new one")
            if status.st_mode & 0o077:
                raise WispError(f"{self.path} is open to other users; run chmod 700 on it")

    def file(self, request: Pending) -> None:
        self.check()
        private_folder(self.path)
        write_atomically(self._request_file(request), _content(request.as_json()))

    def holds(self, request: Pending) -> bool:
        return self._request_file(request).exists()

    def read(self, kind: type[Pending], request_id: str) -> Pending:
        """Read one request. Raises `FileNotFoundError`, or `Malformed` if the file is not as its server wrote it."""
        data = _parsed(self.path / f"{request_id}.{kind.suffix}.json")
        request = from_json(data, kind)
        if (request.id, request.binding) != (request_id, data.get("binding")):
            raise Malformed("it does not match its binding")
        return request

    def requests(self) -> list[Pending]:
        """Read all the requests that are intact, including stale ones, oldest first."""
        self.check()
        found = []
        for kind in KINDS:
            for file in self.path.glob(f"*.{kind.suffix}.json"):
                with suppress(OSError, Malformed):
                    found.append(self.read(kind, file.name.partition(".")[0]))
        return sorted(found, key=lambda request: (request.created_at, request.id))

    def remove(self, request: Pending) -> None:
        self._request_file(request).unlink(missing_ok=True)

    def put_answer(self, answer: FiledAnswer) -> bool:
        """Write an answer, or return False if another was first. A link, unlike a rename, fails on a taken name."""
        draft = self.path / f".wisp-{short_id()}.tmp"
        write_atomically(draft, _content(answer))
        try:
            os.link(draft, self._answer_file(answer.id))
        except FileExistsError:
            return False
        finally:
            draft.unlink()
        return True

    def answer_to(self, request: Pending) -> FiledAnswer | None:
        """Read the answer to `request`, if there is one. Raises `Malformed` if the file is not an answer."""
        try:
            return from_json(_parsed(self._answer_file(request.id)), FiledAnswer)
        except FileNotFoundError:
            return None

    def remove_answer(self, request: Pending) -> None:
        self._answer_file(request.id).unlink(missing_ok=True)

    def sweep(self) -> list[Pending]:
        """Remove and return the stale requests. Orphaned answers and unreadable files go when a minute old."""
        requests = self.requests()
        stale = [request for request in requests if request.stale]
        for request in stale:
            self.remove(request)
        litter = {*self.path.glob("*.json"), *self.path.glob(".wisp-*.tmp")}
        for request in requests:
            litter -= {self._request_file(request), self._answer_file(request.id)}
        for file in litter:
            with suppress(OSError):  # Another process may be sweeping too.
                if file.lstat().st_mtime < time.time() - _LITTER_SECONDS:
                    file.unlink()
        return stale

    def _request_file(self, request: Pending) -> Path:
        return self.path / f"{request.id}.{request.suffix}.json"

    def _answer_file(self, request_id: str) -> Path:
        return self.path / f"{request_id}.answer.json"


def _content(value: object) -> bytes:
    # Half of a surrogate pair becomes its JSON escape, so that the text reads back as it was bound.
    return (pretty(value) + "\n").encode("utf-8", "backslashreplace")


def _parsed(path: Path) -> Any:
    try:
        with open_regular(path) as file:
            return parse(file.read())
    except NotRegularFile as error:
        raise Malformed(str(error)) from None
