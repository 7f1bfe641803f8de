"""What the status line says: the model, how full the context is, the state of git, and what needs approval."""

import re
from pathlib import Path

import trio
from attrs import frozen

from wisp.base.errors import WispError
from wisp.config.home import Home
from wisp.faces.chat.chat import Chat
from wisp.faces.chat.protocol import StatusMessage
from wisp.session.session import Session
from wisp.shell.command_runner import ChooseSandbox, Run
from wisp.shell.sandboxes.sandbox import launch_for

_PATIENCE_SECONDS = 1.0

# Three lines, the quickest first, so that a huge repository still shows its branch.
_GIT_SCRIPT = """export GIT_OPTIONAL_LOCKS=0 LC_ALL=C
git symbolic-ref --short -q HEAD || git rev-parse --short HEAD || exit
echo "$(git diff --no-ext-diff --shortstat HEAD --)"
git status --porcelain | head -n 1
"""


@frozen
class Repository:
    """The branch, and the lines of the uncommitted change. What could not be found out is `None`."""

    branch: str | None = None
    dirty: bool | None = None
    added: int | None = None
    removed: int | None = None


async def status_of(chat: Chat, repository: Repository) -> StatusMessage:
    """Gather what the status line shows."""
    session, snapshot = chat.session, await chat.thread.snapshot()
    context_used = weights = None
    if snapshot.model:
        context_used = round(min(1, snapshot.tokens / snapshot.model.window), 4)
    if snapshot.model_name == "system":
        weights = await trio.to_thread.run_sync(_weights_of_system, session.home)
    return StatusMessage(
        model=snapshot.model_name,
        directory=str(session.directory),
        branch=repository.branch,
        dirty=repository.dirty,
        added=repository.added,
        removed=repository.removed,
        approval=_approval_status(session),
        context_used=context_used,
        weights=weights,
    )


def _weights_of_system(home: Home) -> str | None:
    """Return the name of the model that `system` stands for, such as `granite-3.3-2b-instruct`. It blocks."""
    from wisp.models.engine.system import candidates  # A chat on any other model need not load the engine.

    sources = candidates(home)
    if not sources:
        return None
    return sources[0].rpartition("/")[2].partition(":")[0].removesuffix("-GGUF")


def _approval_status(session: Session) -> str:
    threshold = session.settings.approval.threshold
    if session.options.yes:
        return "--yes"
    if threshold == "never":
        return "never asks"
    if session.options.allow_edits:
        return "--allow-edits"
    return f"approve at {threshold}"


async def look_at_repository(session: Session) -> Repository:
    """Ask git about the project. It runs in the sandbox, since a repository's settings can name programs to start."""
    directory, confinement = session.directory, session.confinement
    if not _in_repository(directory):
        return Repository()
    try:
        sandbox = None
        if confinement.settings.enabled:
            sandbox = (await session.runner.ask(ChooseSandbox(confinement))).sandbox
        launch = await trio.to_thread.run_sync(launch_for, _GIT_SCRIPT, directory, confinement, sandbox)
        ending = await session.runner.ask(Run(launch, _PATIENCE_SECONDS))
    except (WispError, OSError):
        return Repository()
    return _read(ending.stdout.text)


def _in_repository(directory: Path) -> bool:
    return any((folder / ".git").exists() for folder in (directory, *directory.parents))


def _read(output: str) -> Repository:
    match output.split("\n"):
        case [branch, counts, changed, *_]:
            lines = {sign: int(count) for count, sign in re.findall(r"(\d+) \w+\(([-+])\)", counts)}
            return Repository(branch, bool(changed or counts), lines.get("+", 0), lines.get("-", 0))
        case [branch, *_] if branch:
            return Repository(branch)
    return Repository()
