"""The places where wisp keeps its files."""

import os
from pathlib import Path
from typing import Self

from attrs import frozen


@frozen
class Home:
    """wisp's home folder. Its properties only name places, and create nothing."""

    root: Path

    @classmethod
    def locate(cls) -> Self:
        """Return `$WISP_HOME`, or else `~/.wisp`."""
        return cls(Path(os.path.realpath(os.path.expanduser(os.environ.get("WISP_HOME") or "~/.wisp"))))

    @property
    def config_file(self) -> Path:
        return self.root / "config.json"

    @property
    def approvals_file(self) -> Path:
        return self.root / "approvals.json"

    @property
    def facts_file(self) -> Path:
        return self.root / "facts.json"

    @property
    def audit_file(self) -> Path:
        return self.root / "logs" / "audit.jsonl"

    @property
    def history_file(self) -> Path:
        return self.root / "history"

    @property
    def transcripts(self) -> Path:
        return self.root / "transcripts"

    @property
    def journals(self) -> Path:
        return self.root / "journals"

    @property
    def contexts(self) -> Path:
        return self.root / "context"

    @property
    def output(self) -> Path:
        return self.root / "output"

    @property
    def undo(self) -> Path:
        return self.root / "undo"

    @property
    def maps(self) -> Path:
        return self.root / "cache" / "maps"

    @property
    def pending(self) -> Path:
        return self.root / "pending"

    @property
    def models(self) -> Path:
        return self.root / "models"

    @property
    def engine(self) -> Path:
        return self.root / "engine"

    @property
    def servers(self) -> Path:
        return self.root / "servers"

    @property
    def classifiers(self) -> Path:
        return self.root / "classifiers"
