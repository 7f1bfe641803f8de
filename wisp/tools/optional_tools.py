"""Declare the tools `models` and `memory`. They are off by default, so each imports its work on first use."""

from typing import Literal

from attrs import frozen

from wisp.approval.request import NotApproved
from wisp.base.arguments import argument
from wisp.base.text import first_bytes
from wisp.journal.results import Refused, Result
from wisp.tools.tool import ToolContext, built_in

_MOST_BYTES = 4096
_VERBS = (
    "recall entry N | recall turn N | recall fact WORDS | recall entry N matching TEXT | "
    "summarise entry N | condense entry N: QUESTION | note entity NAME = VALUE | task TEXT"
)


@frozen
class _ModelsArguments:
    action: Literal["list", "show", "pull", "enable", "disable", "check"] = argument("What to do.")
    name: str | None = argument("The model. For pull, ORG/NAME on the Hugging Face Hub.", None, most=200)
    page: int = argument("For list.", 1, least=1)


async def _manage_models(arguments: _ModelsArguments, context: ToolContext) -> Refused | str:
    from wisp.tools.models_tool import act

    try:
        text = await act(arguments.action, (arguments.name or "").strip(), arguments.page, context)
    except NotApproved as reason:
        return Refused("change", f"{arguments.action} {arguments.name}", "approver", str(reason))
    return first_bytes(text, _MOST_BYTES)


MODELS = built_in(
    "models",
    "List or show the language models here, or pull, enable, disable or check one. The user approves each change. "
    "To pull, name is ORG/NAME on the Hugging Face Hub.",
    _ModelsArguments,
    _manage_models,
    effect="other",
    limits="Off unless named or tools.models is on. 20 models a page. A pull is put to a person every time, runs in "
    "the background, and ends as a note on a later turn. It cannot trust a publisher or switch the model.",
    example="Use models with action list. Report the names.",
)


@frozen
class _MemoryArguments:
    request: str = argument(f"One of: {_VERBS}", least=1, most=1000)


async def _remember(arguments: _MemoryArguments, context: ToolContext) -> Result:
    from wisp.tools.memory.memory_tool import use_memory

    return await use_memory(arguments.request, context)


MEMORY = built_in(
    "memory",
    f"See earlier output or turns of this conversation again, or note a fact. request is one of: {_VERBS}",
    _MemoryArguments,
    _remember,
    effect="read",
    limits="Reads only this conversation's record, a page at a time. Its notes rank below the person's and the tools'. "
    "Off unless it is named or context.memory is set.",
    example='Use memory with the request "recall entry 2 matching error" and report the lines.',
)
