"""Asking the model for several versions of some code or text, each of which becomes a draft."""

import re
from collections.abc import Callable

import trio

from wisp.jobs.asking import Question, as_code, prompts_of
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.drafts import Draft
from wisp.jobs.context import WritingContext
from wisp.workspace.languages import language_of

CODE_SAMPLES, TEXT_SAMPLES = 4, 3

_TEMPERATURE = 0.5  # Samples cost no more than one for as long as they agree, and most of a rewrite is a copy.
_TEMPERATURE_AFTER_A_FAILURE = 0.9
# A code block of one function in Python. Left to itself, a small model goes on to examples until it is cut off.
_ONE_FUNCTION = r"```python\n(@property\n)?def [^\n]*\n(\n?[ \t)][^\n]*\n){1,30}```"


async def ask_for_drafts(
    prompt: str,
    path: str,
    values: dict[str, str],
    make: Callable[[str], Draft],
    request: Request,
    context: WritingContext,
    *,
    samples: int,
    tokens: int,
    begin: str = "",
    language: str = "",
    pattern: str | None = None,
    temperature: float = _TEMPERATURE,
    failure: str = "",
) -> list[Draft]:
    """Sample a code block that starts with `begin`, and `make` a draft of each. Raises `NoAnswer` if none is sound.

    The block is in the file's `language`, unless another is given. `failure` says how earlier drafts have failed.
    """
    shown = "\n".join(values.values())

    async def check(reply: str) -> Draft:
        code = _in_the_persons_case(await as_code(reply), request, shown)
        return await trio.to_thread.run_sync(make, code)

    may_hold_a_fence = path.endswith(".md") or any("```" in value for value in values.values())
    fence = "````" if may_hold_a_fence else "```"
    of_the_file = language_of(path)
    opening = f"{fence}{of_the_file.name.lower() if of_the_file else ''}\n"
    background = [await context.instructions_for(path), request.material]
    words = request.words
    if failure:
        words += prompts_of("change")["parts"]["failure"].format(failure=failure)
        temperature = _TEMPERATURE_AFTER_A_FAILURE
    values = values | {
        "background": "".join(f"{text}\n\n" for text in background if text),
        "path": path,
        "words": words,
        "open": opening,
        "close": f"\n{fence}",
    }
    if language:
        fence, opening = "```", f"```{language}\n"
    begin = opening + begin
    if not pattern and re.match(r"```python\n(?:@property\n)?def \w+\((?:self)?$", begin):
        pattern = _ONE_FUNCTION
    question = Question(
        prompt,
        values,
        check,
        begin=begin,
        pattern=pattern,
        stop=f"\n{fence}",
        max_tokens=tokens,
        samples=samples,
        tries=2,
        temperature=temperature,
        takes_instructions=True,
    )
    return await context.ask_all(question)


def _in_the_persons_case(code: str, request: Request, shown: str) -> str:
    """Give a new message that the request quotes its own letter case. A model starts it with a capital by habit."""
    for text in request.quoted:
        if " " in text and text.casefold() not in shown.casefold():
            code = text.join(re.split(re.escape(text), code, flags=re.IGNORECASE))
    return code
