"""A step under a grammar, for a model with no native calls. The wording is in `resources/prompts/constrained.toml`.

The model first chooses one valid call or `answer`, in a short form: `{"read_file": "a.txt", "offset": 9}`, where the
tool's name is the key of its first required argument. Then it replies in free prose, with no tools in sight.

The grammar admits every valid call. What steers a small model is the examples, and rules about what the calls did.
"""

import json
import re
from functools import cache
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
_GIST, _REPLY_GIST = 400, 600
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


@cache
def _wording() -> Json:
    return resource_table("prompts/constrained.toml")


# Choosing.


async def next_call(model: Model, request: ModelRequest) -> ToolCall | None:
    """One call, or `None` when it is time to reply."""
    turns, tools = _by_turn(request.messages), {tool.name: tool for tool in request.tools}
    turn = turns[-1]
    if any(isinstance(output.result, Refused) for _, output in turn.steps):
        return None  # Left to choose, a small model looks for a way round the refusal.
    choices = [_schema_of(tool, turn.prompt) for tool in tools.values()]
    if not request.must_call:
        choices.append(record_of(**{_ANSWER: _YES}))
    written = await _ask(model, evolve(_choosing(request, turns), schema={"anyOf": choices}))
    tool = tools.get(next(iter(written), _ANSWER))
    if tool is None:
        return None
    arguments = dict.fromkeys(_required(tool)[:1], written.pop(tool.name)) | written
    call = ToolCall(tool.name, compact(arguments))
    if _is_pointless(call, turn):
        return None
    return call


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
    """Whether it was made, with no command or edit since. An edit is made again only after a command."""
    for earlier, output in reversed(turn.steps):
        if earlier.is_same_as(call):
            return True
        if isinstance(output.result, CommandResult) or (
            isinstance(output.result, FileChange | JobResult) and earlier.name != call.name
        ):
            break
    return False


def _choosing(request: ModelRequest, turns: list[_Exchange]) -> ModelRequest:
    """What differs between turns comes last, to spare the cache."""
    wording, tools = _wording()["choosing"], {tool.name: tool for tool in request.tools}
    listed = [tool for tool in request.tools if tool.name not in wording["onlyWhenNamed"]] or request.tools
    named = [
        tool for tool in request.tools if tool not in listed and _place_of(tool.name, turns[-1].prompt) is not None
    ]
    messages: list[Message] = []
    for example in wording["examples"]:
        steps = [(ToolCall(s["name"], compact(s["arguments"])), s.get("output", "")) for s in example.get("steps", ())]
        if all(tools.get(call.name) in listed for call, _ in steps):
            outputs = tuple((call, ToolOutput(call.name, text)) for call, text in steps)
            messages += _as_choices(_Exchange(example["prompt"], "", outputs, ""), tools)
    examples, first = len(messages), max(0, len(turns) - 2) // _TURNS_DROPPED * _TURNS_DROPPED
    for before, turn in list(pairwise([_Exchange(""), *turns]))[first:]:
        replied = before.reply and wording["afterReply"].format(reply=shorten(before.reply, _GIST // 2))
        # A request stands alone, as in the examples: with other text ahead of it, the model chooses to answer.
        if aside := "\n".join(filter(None, [replied, shorten(turn.background, 2 * _GIST)])):
            messages += [User(aside), _said({"noted": True})]
        messages += _as_choices(turn, tools, "\n".join(map(_signature, named)) if turn is turns[-1] else "")
    system = wording["system"].format(signatures="\n".join(map(_signature, listed)))
    system = f"{system}\n\n{request.system.removeprefix(_own_instructions()).strip()}".strip()
    return ModelRequest(system, tuple(messages), think=False, max_tokens=_MOST_TOKENS, temperature=0, examples=examples)


@cache
def _own_instructions() -> str:
    """They are about replying, and only distract from choosing."""
    return prompt_text("system")


def _as_choices(turn: _Exchange, tools: dict[str, ToolSpec], background: str = "") -> list[Message]:
    messages: list[Message] = [User(turn.prompt, background)]
    after_result = _wording()["choosing"]["afterResult"]
    for call, output in turn.steps:
        first = "".join(_required(tools[call.name])[:1]) if call.name in tools else ""
        others = {name: value for name, value in call.values.items() if name != first}
        messages.append(_said({call.name: call.values.get(first, True)} | others))
        if not output.text:
            return messages
        messages.append(User(after_result.format(output=_ends(output.text, _GIST), prompt=turn.prompt[-_GIST:])))
    if turn.reply is not None:
        messages.append(_said({_ANSWER: True}))
    return messages


def _said(value: Json) -> Assistant:
    """Spaced as a model writes it, so that what it wrote is found in the runtime's cache."""
    return Assistant(json.dumps(value, ensure_ascii=False))


def _ends(text: str, characters: int) -> str:
    return text if len(text) <= characters else f"{text[: characters // 2]}…{text[-characters // 2 :]}"


def _required(tool: ToolSpec) -> list[str]:
    return list(tool.parameters.get("required", ()))


def _signature(tool: ToolSpec) -> str:
    properties, required = tool.parameters.get("properties", {}), _required(tool)
    slots = [f"<{'|'.join(map(str, properties.get(name, {}).get('enum', [name])))}>" for name in required] or ["true"]
    more = "".join(f', "{name}": {slot}' for name, slot in zip(required[1:], slots[1:], strict=True))
    purpose = _wording()["choosing"]["purposes"].get(tool.name) or tool.description.partition(". ")[0]
    return f'{{"{tool.name}": {slots[0]}{more}}} {purpose.rstrip(".")}.'


def _schema_of(tool: ToolSpec, prompt: str) -> Json:
    """A request that spells a tool's name dictates its call: the arguments that it names are required, in its order."""
    properties, (first, *required) = tool.parameters.get("properties", {}), _required(tool) or [""]
    others = list(dict.fromkeys(name for name in (*required, *properties) if name != first))
    if tool.name in prompt:
        places = {name: place for name in others if (place := _place_of(name, prompt)) is not None}
        others.sort(key=lambda name: places.get(name, len(prompt)))
        required = [name for name in others if name in required or name in places]
    main = properties.get(first, {}) if first else _YES
    schema = record_of(**{tool.name: main}, **{name: properties.get(name, {}) for name in others})
    return schema | {"required": [tool.name, *required]}


def _place_of(name: str, text: str) -> int | None:
    """Where `text` spells a declared name. It finds `workingDirectory` in "working directory" too."""
    words = re.findall(r"[A-Za-z][a-z0-9]*", name)
    match = re.search(rf"\b{'[ _-]?'.join(words)}\b", text, re.IGNORECASE)
    return match.start() if match else None


# Replying.


def retold(request: ModelRequest) -> ModelRequest:
    """As a conversation in which the work is already done: shown a bare request, a model says that it cannot act."""
    messages: list[Message] = []
    for turn in _by_turn(request.messages):
        messages.append(User(turn.prompt, turn.background))
        for (call, output), following in zip_longest(turn.steps, turn.steps[1:]):
            text, after = _result_in_words(output), following and following[1].result
            if isinstance(page := output.result, FilePage) and getattr(after, "path", None) == page.path:
                if isinstance(after, FileChange):
                    continue  # The file as it was is no part of the result.
                text = shorten(text, _REPLY_GIST)  # What was asked for lay further down.
            closing = "" if following or isinstance(output.result, Refused) else f"\n\n{_closing(turn)}"
            messages += [Assistant(_call_in_words(call)), User(text + closing)]
        messages += [] if turn.reply is None else [Assistant(turn.reply)]
    return evolve(request, messages=tuple(messages), tools=(), temperature=0)


def _closing(turn: _Exchange) -> str:
    wording, results = _wording()["replying"], [output.result for _, output in turn.steps]
    if isinstance(results[-1], FileChange):
        return str(wording["afterEdit"])
    if all(isinstance(result, CommandResult) and not (result.body or result.notes) for result in results):
        return str(wording["afterSilence"])
    return str(wording["afterEditAndMore" if any(isinstance(result, FileChange) for result in results) else "request"])


def _call_in_words(call: ToolCall) -> str:
    match call.name, call.values:
        case "run_command", {"command": command}:
            return f"I will run `{command}`."
        case "read_file" | "edit_file", {"path": path}:
            return f"I will {call.name.removesuffix('_file')} {path}."
    return f"I will use {call.name}."


def _result_in_words(output: ToolOutput) -> str:
    match result := output.result:
        case Refused():
            return str(_wording()["replying"]["refused"])
        case Failed(message):
            return f"That did not happen: {message}"
        case CommandResult(exit_status=status, notes=()) if not result.body.strip():
            return f"Result:\nexit status: {status}\nIt printed nothing."
        case FilePage(path, 1, lines, more) if lines:
            return f"{path} contains:\n{result.body}" + "\n(The file goes on.)" * bool(more)
        case FilePage(path, _, lines) if lines:
            return f"That part of {path} says:\n{result.body}"
        case FileChange(created=False, removed=removed, added=added) if removed or added:
            # Told only the new text, a model invents the old.
            titles = ("Before", "After") if removed and added else ("Removed", "Added")
            sides = [
                f"{title}:\n" + "\n".join(side) for title, side in zip(titles, (removed, added), strict=True) if side
            ]
            return shorten("\n".join(sides), 2 * _REPLY_GIST)
    return f"Result:\n{output.text}"
