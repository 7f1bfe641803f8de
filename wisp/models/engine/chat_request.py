"""A request as the bridge's runtimes see it, and the grammar that its reply must follow."""

import json
import re
from typing import Literal, Self

from attrs import frozen

from wisp.base.wire import Json, compact
from wisp.config.models import Sampling

_COMPACT_JSON = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}
"""llguidance's options for JSON on one line, spaced as models are used to."""


@frozen
class ChatRequest:
    """The body of a chat completion. The first `fixed_messages` are the same in every conversation."""

    messages: list[Json]
    tools: list[Json] | None
    tool_choice: Literal["auto", "none", "required"]
    schema: Json | None
    pattern: str | None
    begin: str
    rates_begin: bool
    think: bool | None
    sampling: Sampling
    max_tokens: int | None
    stop: str | None
    count: int
    fixed_messages: int

    @classmethod
    def of(cls, body: Json) -> Self:
        """Read the JSON body of a request. A last message from the assistant is the beginning of the reply."""
        messages = list(body["messages"])
        for message in messages:
            for call in message.get("tool_calls", ()):  # Templates expect an object, where the API has its text.
                call["function"]["arguments"] = json.loads(call["function"]["arguments"])
        begin = messages.pop()["content"] if messages[-1]["role"] == "assistant" else ""
        return cls(
            messages=messages,
            tools=body.get("tools"),
            tool_choice=body.get("tool_choice", "auto"),
            schema=body.get("response_format", {}).get("json_schema", {}).get("schema"),
            pattern=body.get("pattern"),
            begin=begin,
            rates_begin=bool(body.get("logprobs")),
            think=body.get("chat_template_kwargs", {}).get("enable_thinking"),
            sampling=Sampling(*(body.get(key) for key in ("temperature", "top_p", "top_k", "min_p"))),
            max_tokens=body.get("max_tokens"),
            stop=next(iter(body.get("stop", ())), None),
            count=body.get("n", 1),
            fixed_messages=body.get("fixed_messages", 0),
        )


@frozen
class CallFormat:
    """How a model writes calls: the token `opener`, and then `rule`, in which `call` is a call's JSON."""

    opener: str
    rule: str


_CALL_FORMATS = (
    CallFormat("<|tool_call|>", '"[" call (", " call)* "]"'),
    CallFormat("<tool_call>", r'"\n" call "\n"'),
)


def call_format_of(template: str) -> CallFormat | None:
    """Find the format in which a chat template shows calls, if it is one of those that hold JSON."""
    if "<function=" in template:
        return None
    return next((form for form in _CALL_FORMATS if form.opener in template), None)


def call_grammar(form: CallFormat, tools: list[Json]) -> str:
    """Write the llguidance grammar of what follows the token that opens a call."""
    calls = [_call_schema(tool["function"]) for tool in tools]
    return f"start: {form.rule}\ncall: {_json_rule({'anyOf': calls})}"


def reply_grammar(schema: Json | None, pattern: str | None, begin: str, *, after_thinking: bool = False) -> str | None:
    """Write the llguidance grammar of a whole reply, or return `None` if any reply will do."""
    gap = r'"\n"{0,2} ' if after_thinking else ""
    if schema is not None:
        return f"start: {gap}reply\nreply: {_json_rule(schema)}"
    conditions = []
    if pattern:
        conditions.append(_regex_rule(pattern))
    if begin:
        conditions.append(f"({json.dumps(begin, ensure_ascii=False)} /(?s:.*)/)")
    if not conditions:
        return None
    return f"start: {gap}REPLY\nREPLY: {' & '.join(conditions)}"


def exact_grammar(text: str) -> str:
    """Write the llguidance grammar of a reply that is this text and no other."""
    return f"start: {json.dumps(text, ensure_ascii=False)}"


def _call_schema(function: Json) -> Json:
    # A reference would point into the schema that this one becomes a part of.
    arguments: Json = {"type": "object"}
    if '"$ref"' not in compact(function["parameters"]):
        arguments = {"additionalProperties": False} | function["parameters"]

    properties = {"name": {"const": function["name"]}, "arguments": arguments}
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}


def _json_rule(schema: Json) -> str:
    return f"%json {compact(schema | {'x-guidance': _COMPACT_JSON})}"


def _regex_rule(pattern: str) -> str:
    """Write a pattern as a rule of the grammar: between slashes, with its own slashes and line breaks escaped."""
    pieces = re.findall(r"\\.|.", pattern, re.DOTALL)
    escapes = {"/": r"\/", "\n": r"\n", "\\\n": r"\n"}
    return f"/{''.join(escapes.get(piece, piece) for piece in pieces)}/"
