"""Take a step under a grammar, for a model that has no native tool calls.

The model first chooses one valid call, or `answer`. It writes the call in a short form, such as `{"read_file": "a.txt",
"offset": 9}`, where the tool's name is the key of its first required argument. Once it has chosen `answer`, it replies
in free prose, with no tools in the request.

The grammar admits every valid call. A small model is steered by the examples in `resources/prompts/constrained.toml`,
and by rules about what the calls so far did.
"""

import json
import re
from itertools import pairwise, zip_longest

from attrs import evolve, frozen

from wisp.base.resources import prompt_text, resource_table
from wisp.base.text import shorten
from wisp.base.wire import Json, Malformed, compact, parse
from wisp.journal.calls import ToolCall
from wisp.journal.results import CommandResult, Failed, FileChange, FilePage, JobResult, Refused
from wisp.models.protocol import (
    Assistant,
    Message,
    Model,
    ModelError,
    ModelRequest,
    ToolOutput,
    ToolSpec,
    User,
)
from wisp.models.schemas import record_of

_ANSWER = "answer"
_YES: Json = {"type": "boolean", "enum": [True]}
_MOST_TOKENS = 1536
# Choosing needs only the gist of a result, and each character read costs time.
_CHOICE_CHARACTERS = 400
_REPLY_CHARACTERS = 600
# Old turns leave several at a time, since the runtime must read again all that follows one that left.
_TURNS_DROPPED = 4

_Step = tuple[ToolCall, ToolOutput]


@frozen
class _Exchange:
    """The messages of one turn. That of the turn under way has no `reply`."""

    prompt: str
    background: str = ""
    steps: tuple[_Step, ...] = ()
    reply: str | None = None


def _by_turn(messages: tuple[Message, ...]) -> list[_Exchange]:
    turns: list[_Exchange] = []
    unanswered: list[ToolCall] = []
    for message in messages:
        match message:
            case User(text, background):
                turns.append(_Exchange(text, background))
            case Assistant(text, ()):
                turns[-1] = evolve(turns[-1], reply=text)
            case Assistant(_, calls):
                unanswered = list(calls)
            case ToolOutput():
                turns[-1] = evolve(turns[-1], steps=(*turns[-1].steps, (unanswered.pop(0), message)))
    return turns


def _wording(table: str) -> Json:
    wording: Json = resource_table("prompts/constrained.toml")[table]
    return wording


# Choosing a call.


async def next_call(model: Model, request: ModelRequest) -> ToolCall | None:
    """Have the model choose its next call. Return `None` when it is time to reply."""
    turns = _by_turn(request.messages)
    turn = turns[-1]
    if any(isinstance(output.result, Refused) for _, output in turn.steps):
        return None  # Left to choose, a small model looks for a way round the refusal.
    tools = {tool.name: tool for tool in request.tools}
    choices = [_schema_of(tool, turn.prompt) for tool in tools.values()]
    if not request.must_call:
        choices.append(record_of(**{_ANSWER: _YES}))
    written = await _ask(model, evolve(_choice_request(request, turns), schema={"anyOf": choices}))
    tool = tools.get(next(iter(written), _ANSWER))
    if tool is None:
        return None
    call = _call_from(written, tool)
    if _is_pointless(call, turn):
        return None
    return call


def _call_from(short_form: Json, tool: ToolSpec) -> ToolCall:
    """Expand a call from the short form that the model wrote."""
    arguments = {name: value for name, value in short_form.items() if name != tool.name}
    if main := _main_argument(tool):
        arguments = {main: short_form[tool.name]} | arguments
    return ToolCall(tool.name, compact(arguments))


def _short_form(call: ToolCall, tool: ToolSpec | None) -> Json:
    main = _main_argument(tool) if tool else ""
    others = {name: value for name, value in call.values.items() if name != main}
    return {call.name: call.values.get(main, True)} | others


async def _ask(model: Model, request: ModelRequest) -> Json:
    completion = await model.generate(request)
    if completion.truncated:
        raise ModelError(f"the model wrote {_MOST_TOKENS} tokens and did not finish its call; ask for less at once")
    try:
        written = parse(completion.text)
    except Malformed:
        written = None
    if not isinstance(written, dict):
        name = model.info.name
        raise ModelError(f"{name} has no tool calls, and its server did not follow a schema; use --no-tools or -m")
    return written


def _is_pointless(call: ToolCall, turn: _Exchange) -> bool:
    """Say whether the same call was already made, with no command since, and no edit by another tool."""
    for earlier, output in reversed(turn.steps):
        if earlier.is_same_as(call):
            return True
        if isinstance(output.result, CommandResult):
            return False
        if isinstance(output.result, FileChange | JobResult) and earlier.name != call.name:
            return False
    return False


def _choice_request(request: ModelRequest, turns: list[_Exchange]) -> ModelRequest:
    """Build the request for a choice. What differs between turns comes last, to keep the prompt cache valid."""
    wording = _wording("choosing")
    tools = {tool.name: tool for tool in request.tools}
    listed = [tool for tool in request.tools if tool.name not in wording["onlyWhenNamed"]] or list(request.tools)
    unlisted = [tool for tool in request.tools if tool not in listed]
    named = [tool for tool in unlisted if _place_of(tool.name, turns[-1].prompt) is not None]

    examples = _examples({tool.name: tool for tool in listed})
    messages = list(examples)
    dropped = max(0, len(turns) - 2) // _TURNS_DROPPED * _TURNS_DROPPED
    for before, turn in list(pairwise([_Exchange(""), *turns]))[dropped:]:
        # A request stands alone, as in the examples: with other text ahead of it, the model chooses to answer.
        if aside := _aside(before, turn):
            messages += [User(aside), _said({"noted": True})]
        messages += _as_choices(turn, tools, _signatures(named) if turn is turns[-1] else "")

    # wisp's own instructions are about replying, and would only distract from the choice.
    other_instructions = request.system.removeprefix(prompt_text("system")).strip()
    system = f"{wording['system'].format(signatures=_signatures(listed))}\n\n{other_instructions}".strip()
    return ModelRequest(
        system, tuple(messages), think=False, max_tokens=_MOST_TOKENS, temperature=0, examples=len(examples)
    )


def _examples(tools: dict[str, ToolSpec]) -> list[Message]:
    """Return the messages of the worked examples that use only `tools`."""
    messages: list[Message] = []
    for example in _wording("choosing")["examples"]:
        steps = tuple(
            (ToolCall(step["name"], compact(step["arguments"])), ToolOutput(step["name"], step.get("output", "")))
            for step in example.get("steps", ())
        )
        if all(call.name in tools for call, _ in steps):
            messages += _as_choices(_Exchange(example["prompt"], steps=steps, reply=""), tools)
    return messages


def _aside(before: _Exchange, turn: _Exchange) -> str:
    """Sum up what came between two prompts: the model's reply to the first, and the background of the second."""
    parts = []
    if before.reply:
        reply = shorten(before.reply, _CHOICE_CHARACTERS // 2)
        parts.append(_wording("choosing")["afterReply"].format(reply=reply))
    if turn.background:
        parts.append(shorten(turn.background, 2 * _CHOICE_CHARACTERS))
    return "\n".join(parts)


def _as_choices(turn: _Exchange, tools: dict[str, ToolSpec], background: str = "") -> list[Message]:
    """Retell a turn as the choices that the model made in it, each followed by the gist of its result."""
    messages: list[Message] = [User(turn.prompt, background)]
    after_result = _wording("choosing")["afterResult"]
    for call, output in turn.steps:
        messages.append(_said(_short_form(call, tools.get(call.name))))
        if not output.text:
            return messages
        gist = _ends(output.text, _CHOICE_CHARACTERS)
        messages.append(User(after_result.format(output=gist, prompt=turn.prompt[-_CHOICE_CHARACTERS:])))
    if turn.reply is not None:
        messages.append(_said({_ANSWER: True}))
    return messages


def _said(value: Json) -> Assistant:
    """Write a choice with the spacing that a model uses, so that the runtime finds it in its prompt cache."""
    return Assistant(json.dumps(value, ensure_ascii=False))


def _ends(text: str, characters: int) -> str:
    if len(text) <= characters:
        return text
    return f"{text[: characters // 2]}…{text[-characters // 2 :]}"


def _required(tool: ToolSpec) -> list[str]:
    return list(tool.parameters.get("required", ()))


def _main_argument(tool: ToolSpec) -> str:
    """Return the name of the tool's first required argument, or "" if it requires none."""
    return next(iter(_required(tool)), "")


def _signatures(tools: list[ToolSpec]) -> str:
    return "\n".join(map(_signature, tools))


def _signature(tool: ToolSpec) -> str:
    """Show how a tool is called and what for, as in `{"read_file": <path>} Read a file.`"""
    main = _main_argument(tool)
    fields = [f'"{tool.name}": {_placeholder(tool, main) if main else "true"}']
    fields += [f'"{name}": {_placeholder(tool, name)}' for name in _required(tool)[1:]]
    purpose = _wording("choosing")["purposes"].get(tool.name) or tool.description.partition(". ")[0]
    return f"{{{', '.join(fields)}}} {purpose.rstrip('.')}."


def _placeholder(tool: ToolSpec, argument: str) -> str:
    """Stand for an argument by its name, or by its values if they are listed."""
    values = tool.parameters.get("properties", {}).get(argument, {}).get("enum", [argument])
    return f"<{'|'.join(map(str, values))}>"


def _schema_of(tool: ToolSpec, prompt: str) -> Json:
    """Make the schema of a call in the short form.

    A prompt that spells the tool's name dictates the call, so the arguments that it names are required, in its order.
    """
    properties = tool.parameters.get("properties", {})
    first, required = _main_argument(tool), _required(tool)[1:]
    others = list(dict.fromkeys(name for name in (*required, *properties) if name != first))
    if tool.name in prompt:
        places = {name: place for name in others if (place := _place_of(name, prompt)) is not None}
        others.sort(key=lambda name: places.get(name, len(prompt)))
        required = [name for name in others if name in required or name in places]
    main = properties.get(first, {}) if first else _YES
    schema = record_of(**{tool.name: main}, **{name: properties.get(name, {}) for name in others})
    return schema | {"required": [tool.name, *required]}


def _place_of(name: str, text: str) -> int | None:
    """Find where `text` spells a declared name. It also finds `workingDirectory` in "working directory"."""
    words = re.findall(r"[A-Za-z][a-z0-9]*", name)
    match = re.search(rf"\b{'[ _-]?'.join(words)}\b", text, re.IGNORECASE)
    return match.start() if match else None


# Replying.


def with_calls_as_prose(request: ModelRequest) -> ModelRequest:
    """Rewrite a request as a plain conversation in which the work is already done.

    Shown only the person's request, a model would say that it cannot act.
    """
    messages: list[Message] = []
    for turn in _by_turn(request.messages):
        messages.append(User(turn.prompt, turn.background))
        messages += _steps_as_prose(turn)
        if turn.reply is not None:
            messages.append(Assistant(turn.reply))
    return evolve(request, messages=tuple(messages), tools=(), temperature=0)


def _steps_as_prose(turn: _Exchange) -> list[Message]:
    messages: list[Message] = []
    for (call, output), next_step in zip_longest(turn.steps, turn.steps[1:]):
        text, result = _result_in_words(output), output.result
        next_result = next_step[1].result if next_step else None
        if isinstance(result, FilePage) and getattr(next_result, "path", None) == result.path:
            if isinstance(next_result, FileChange):
                continue  # The file as it was before the edit is no part of the result.
            text = shorten(text, _REPLY_CHARACTERS)  # What was asked for lay further down.
        if not next_step and not isinstance(result, Refused):
            text += f"\n\n{_closing_request(turn)}"
        messages += [Assistant(_call_in_words(call)), User(text)]
    return messages


def _closing_request(turn: _Exchange) -> str:
    """Choose the words that ask for the reply, according to what the turn's calls did."""
    results = [output.result for _, output in turn.steps]
    if isinstance(results[-1], FileChange):
        key = "afterEdit"
    elif all(isinstance(result, CommandResult) and not (result.body or result.notes) for result in results):
        key = "afterSilence"
    elif any(isinstance(result, FileChange) for result in results):
        key = "afterEditAndMore"
    else:
        key = "request"
    return str(_wording("replying")[key])


def _call_in_words(call: ToolCall) -> str:
    match call.name, call.values:
        case "run_command", {"command": command}:
            return f"I will run `{command}`."
        case "read_file" | "edit_file", {"path": path}:
            return f"I will {call.name.removesuffix('_file')} {path}."
    return f"I will use {call.name}."


def _result_in_words(output: ToolOutput) -> str:
    result = output.result
    match result:
        case Refused():
            return str(_wording("replying")["refused"])
        case Failed(message):
            return f"That did not happen: {message}"
        case CommandResult(exit_status=status, notes=()) if not result.body.strip():
            return f"Result:\nexit status: {status}\nIt printed nothing."
        case FilePage(path, 1, lines, more) if lines:
            ending = "\n(The file goes on.)" if more else ""
            return f"{path} contains:\n{result.body}{ending}"
        case FilePage(path, _, lines) if lines:
            return f"That part of {path} says:\n{result.body}"
        case FileChange(created=False, removed=removed, added=added) if removed or added:
            return shorten(_change_in_words(removed, added), 2 * _REPLY_CHARACTERS)
    return f"Result:\n{output.text}"


def _change_in_words(removed: tuple[str, ...], added: tuple[str, ...]) -> str:
    """Show both sides of an edit. Told only the new text, a model invents the old."""
    if not added:
        return "\n".join(["Removed:", *removed])
    if not removed:
        return "\n".join(["Added:", *added])
    return "\n".join(["Before:", *removed, "After:", *added])
