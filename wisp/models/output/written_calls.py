"""Recognise tool calls that a model wrote as text in its reply, in the formats of the common model families."""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from attrs import define, field

from wisp.base.wire import Json, Malformed, compact, parse
from wisp.models.protocol import ToolCall, ToolSpec

# Tags mark a call at the start of any line. Plain JSON is a call only when it is the whole reply.
_TAG_OPENERS = ("<tool_call>", "<function=", "[TOOL_CALLS]", "<|python_tag|>", "<|tool_call|>", "<|tool_call_start|>")
_JSON_OPENERS = ("{", "[{", "[ ", "[\n", "```json", "```\n{", "```\n[", "```tool")

_WRAPPING = re.compile(
    r"(?:\s|[,;]|</?tool_call>|\[TOOL_CALLS\]|<\|(?:python_tag|tool_call\w*)\|>|```(?:json|tool\w*)?|</function>)*"
)
_PYTHON_CALLS = re.compile(r"\[?\w+\(.*\)\]?", re.DOTALL)
_NAMED_TOOL = re.compile(r"""(?:["']name["']\s*:\s*["']|<function=|^\[)([\w.-]+)""")
_NAME = re.compile(r"<function=([\w.-]+)>\s*|([\w.-]+)\[ARGS\]\s*")
_PARAMETER = re.compile(r"\s*<parameter=([\w.-]+)>\n?(.*?)\n?</parameter>", re.DOTALL)
_UNREADABLE = ValueError, LookupError, TypeError, SyntaxError, RecursionError, MemoryError, Malformed
_INTRODUCES_EXAMPLE = re.compile(r"\b(?:example|for instance|e\.g|looks? like|like (?:this|so))\b", re.IGNORECASE)


@define
class CallCatcher:
    """Lets prose through as it comes, and holds back text from the point where it may be calls."""

    tools: Mapping[str, ToolSpec]
    _held: list[str] = field(factory=list)
    _holding: bool = False
    _undecided: str = ""
    _line: str = ""
    _last_line: str = ""
    _in_fence: bool = False

    def feed(self, text: str) -> str:
        """Add text, and return the part of it, and of what was held back, that is surely prose."""
        if self._holding:
            self._held.append(text)
            return ""
        text, self._undecided = self._undecided + text, ""
        start = 0
        while start < len(text):
            openers = self._openers()
            if text.startswith(openers, start):
                self._holding, self._held = True, [text[start:]]
                break
            if any(len(text) - start < len(opener) and opener.startswith(text[start:]) for opener in openers):
                self._undecided = text[start:]
                break
            end = text.find("\n", start) + 1 or len(text)
            self._note_prose(text[start:end])
            start = end
        return text[:start]

    def finish(self) -> tuple[str, tuple[ToolCall, ...]]:
        """Return what was held back, as a pair of prose and calls of which one is empty."""
        held = self._undecided + "".join(self._held)
        calls = read_calls(held, self.tools)
        if calls:
            return "", calls
        return held, ()

    def holds_a_broken_call(self) -> bool:
        """Say whether the held text names a tool as a call does, but cannot be read from its very start."""
        held = "".join(self._held)
        named = _NAMED_TOOL.search(held)
        try:
            next(_scan(held, self.tools), None)
        except _UNREADABLE:
            return bool(named and named[1] in self.tools and re.search("arguments|parameter|=", held))
        return False

    def _openers(self) -> tuple[str, ...]:
        """Return the texts that would begin a call at this point of the reply."""
        if self._line or self._in_fence or _INTRODUCES_EXAMPLE.search(self._last_line):
            return ()
        if self._last_line:
            return _TAG_OPENERS
        named = (form.format(name) for name in self.tools for form in ("{}[ARGS]", "{}(", "[{}("))
        return (*_TAG_OPENERS, *_JSON_OPENERS, *named)

    def _note_prose(self, text: str) -> None:
        """Keep track of the current line, the last one that was not blank, and fenced code."""
        self._line += text
        if not text.endswith("\n"):
            return
        line, self._line = self._line.strip(), ""
        if line.startswith(("```", "~~~")):
            self._in_fence = not self._in_fence
        if line:
            self._last_line = line


def read_calls(text: str, tools: Mapping[str, ToolSpec]) -> tuple[ToolCall, ...]:
    """Return the calls in `text`, if it holds nothing else and each gives one of `tools` what it requires."""
    try:
        found = list(_scan(text, tools))
    except _UNREADABLE:
        return ()
    if not all(_fits(arguments, tool) for tool, arguments in found):
        return ()
    return tuple(ToolCall(tool.name, compact(arguments)) for tool, arguments in found)


def _scan(text: str, tools: Mapping[str, ToolSpec]) -> Iterator[tuple[ToolSpec, Any]]:
    """Yield the tool and the arguments of each call in `text`. Raise one of `_UNREADABLE` at anything else."""
    decoder = json.JSONDecoder(strict=False)
    at = 0
    while True:
        if wrapping := _WRAPPING.match(text, at):
            at = wrapping.end()
        if at == len(text):
            return
        if named := _NAME.match(text, at):
            tool, at = tools[named[1] or named[2]], named.end()
            if text.startswith("{", at):
                arguments, at = decoder.raw_decode(text, at)
            else:
                arguments, at = _parameters(text, at, tool)
            yield tool, arguments
        elif written := _PYTHON_CALLS.match(text, at):
            yield from _python_calls(written[0], tools)
            at = written.end()
        else:
            value, at = decoder.raw_decode(text, at)
            for call in value if isinstance(value, list) else [value]:
                yield _json_call(call, tools)


def _python_calls(text: str, tools: Mapping[str, ToolSpec]) -> Iterator[tuple[ToolSpec, Any]]:
    """Read calls written as Python. The text is only parsed, never run, and each argument must be a literal."""
    tree = ast.parse(text, mode="eval").body
    for call in tree.elts if isinstance(tree, ast.List) else [tree]:
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            raise ValueError("not a call")
        tool = tools[call.func.id]
        names = [*tool.parameters.get("properties", ())][: len(call.args)]
        given = dict(zip(names, call.args, strict=True)) | {str(one.arg): one.value for one in call.keywords}
        yield tool, json.loads(json.dumps({name: ast.literal_eval(value) for name, value in given.items()}))


def _json_call(call: Any, tools: Mapping[str, ToolSpec]) -> tuple[ToolSpec, Any]:
    if "function" in call:
        call = call["function"]
    tool = tools[call["name"]]
    arguments = call["arguments" if "arguments" in call else "parameters"]
    return tool, parse(arguments) if isinstance(arguments, str) else arguments


def _parameters(text: str, at: int, tool: ToolSpec) -> tuple[Json, int]:
    """Read arguments written as `<parameter=NAME>` tags. Return them, and the place where they end."""
    arguments = {}
    while parameter := _PARAMETER.match(text, at):
        name, value, at = parameter[1], parameter[2], parameter.end()
        arguments[name] = value
        if tool.parameters.get("properties", {}).get(name, {}).get("type") != "string":
            with suppress(Malformed):
                arguments[name] = parse({"True": "true", "False": "false"}.get(value, value))
    if not text[at:].lstrip().startswith("</function>"):
        raise ValueError("the call is not closed")
    return arguments, at


def _fits(arguments: Any, tool: ToolSpec) -> bool:
    """Say whether the required arguments are there. The tool itself checks their types."""
    return isinstance(arguments, dict) and all(name in arguments for name in tool.parameters.get("required", ()))
