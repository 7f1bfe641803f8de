"""Describe the tools for people, and for agents that delegate to wisp."""

from collections.abc import Iterable

from wisp.base.wire import Json, to_json
from wisp.models.measurements import Measurement, shipped_measurements
from wisp.tools.tool import Tool

_ADVICE = """\
# wisp's tools

The local model is small, so be exact. Name the tool, give its arguments, and say how to report the result. Ask for \
one thing in a prompt, and offer only the tools that the task needs.
"""


def as_json(tools: Iterable[Tool]) -> list[Json]:
    """Describe the tools as data."""
    return [_entry(tool) for tool in tools]


def _entry(tool: Tool) -> Json:
    entry: Json = {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
        "limits": tool.limits,
        "examplePrompt": tool.example,
    }
    if measurements := _measured(tool):
        entry["measurements"] = to_json(measurements)
    return entry


def as_markdown(tools: Iterable[Tool]) -> str:
    """Describe the tools as a page, with a section for each."""
    return "\n".join([_ADVICE, *map(_section, tools)])


def _section(tool: Tool) -> str:
    table = _argument_table(tool.parameters)
    paragraphs = [f"## {tool.name}", tool.description, table, f"Limits: {tool.limits}", f"> {tool.example}"]
    scores = [f"- {found.model}: {found.passed} of {found.total} {found.notes}" for found in _measured(tool)]
    if scores:
        paragraphs += ["Measured:", "\n".join(scores)]
    return "\n\n".join(paragraphs) + "\n"


def _argument_table(schema: Json) -> str:
    rows = ["| Argument | Type | Required | Meaning |", "| --- | --- | --- | --- |"]
    for name, rules in schema["properties"].items():
        kind = " or ".join(rules.get("enum", [rules["type"]]))
        required = "yes" if name in schema["required"] else "no"
        rows.append(f"| `{name}` | {kind} | {required} | {rules['description']} |")
    return "\n".join(rows)


def _measured(tool: Tool) -> list[Measurement]:
    return [found for found in shipped_measurements() if found.tool == tool.name]
