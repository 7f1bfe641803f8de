"""`wisp.open`, which gives a session to a program that runs on Trio."""

import inspect
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

import trio
from attrs import frozen

from wisp.approval.request import Answer, ApprovalRequest, Approved, Denied
from wisp.audit.recorder import Recorder
from wisp.base.errors import UsageError
from wisp.session.services import Host, Options
from wisp.session.session import Session, names_of, open_session
from wisp.tools.function_tool import tool
from wisp.tools.tool import Tool

ApproverFunction = Callable[[ApprovalRequest], bool | Answer | Awaitable[bool | Answer]]


@asynccontextmanager
async def open(
    directory: str | os.PathLike[str] = ".",
    *,
    model: str | None = None,
    instructions: str | None = None,
    tools: Iterable[Tool | Callable[..., object]] = (),
    built_in_tools: Iterable[str] | None = None,
    approver: ApproverFunction | None = None,
    attended: bool = False,
    allow_edits: bool = False,
) -> AsyncIterator[Session]:
    """Open a session that works in `directory`, under the user's own config, policy, sandbox and audit log.

    Args:
        directory: The project's folder.
        model: The model to use, in place of the configured one.
        instructions: Standing instructions for every thread.
        tools: Your own tools, which are offered beside wisp's.
        built_in_tools: The names of wisp's tools to offer, in place of the usual set.
        approver: A function that decides whatever needs approval. With none, that is refused.
        attended: Whether the approver asks a person. Only then can it let a command out of the sandbox.
        allow_edits: Whether edits in the project, and its own checks, go ahead unasked.
    """
    folder = await trio.to_thread.run_sync(_project_folder, directory)
    own_tools = tuple(each if isinstance(each, Tool) else tool(each) for each in tools)
    names = None
    if built_in_tools is not None:
        names = (*names_of(built_in_tools), *(each.name for each in own_tools))
    host = Host(_FunctionApprover(approver, attended)) if approver else Host()
    options = Options("api", instructions, names, model, own_tools=own_tools, host=host, allow_edits=allow_edits)
    async with open_session(options, folder) as session:
        yield session


def _project_folder(directory: str | os.PathLike[str]) -> Path:
    folder = Path(directory).expanduser().resolve()
    if not folder.is_dir():
        raise UsageError(f"{directory} is not a folder")
    return folder


@frozen
class _FunctionApprover:
    """The caller's function as an `Approver`."""

    function: ApproverFunction
    asks_a_person: bool

    async def decide(self, request: ApprovalRequest, audit: Recorder) -> Answer:
        """Ask the function. Only a clear yes approves."""
        answer: object
        if inspect.iscoroutinefunction(self.function):
            answer = self.function(request)
        else:  # A plain function may block, as on `input`.
            answer = await trio.to_thread.run_sync(self.function, request, abandon_on_cancel=True)
        if inspect.isawaitable(answer):
            answer = await answer
        if isinstance(answer, Approved | Denied):
            return answer
        return Approved() if answer is True else Denied("the approver said no")
