"""What a small model needs, to choose a step well by its native calls.

Offered every tool in full, it picks a wrong one half the time, fills each optional argument with a guess, and does not
know when to stop. So it is first asked only for a plan. For each step of that it makes a call, seeing the tools
that do whole jobs with the arguments that it can know; a call that leaves nothing to choose is made without it. A
person who names a tool is dictating the calls, and then it is shown in full and nothing is planned.
"""

import os
import re
import tomllib
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path

import trio
from attrs import define, evolve

from wisp.base.files import RESOURCES
from wisp.base.wire import Json, compact
from wisp.journal.calls import ToolCall
from wisp.journal.results import CommandResult, Failed, FileChange, Refused, Result, SearchResult
from wisp.models.planning import Earlier, Step, make_plan
from wisp.models.protocol import Assistant, Message, Model, ModelRequest, ToolOutput, ToolSpec, User
from wisp.risk.rating import rate_line
from wisp.workspace.files import could_be_a_file, files_named, first_files, is_table

_LARGEST_TO_READ_THROUGH = 24 << 10
_MOST_CALLS, _MOST_FAILURES = 6, 2


@cache
def _wording() -> Json:
    found: Json = tomllib.loads((RESOURCES / "prompts" / "jobs.toml").read_text("utf-8"))["small"]
    return found


@define
class Guide:
    """Leads a small model through one turn."""

    model: Model
    directory: Path
    _plan: list[Step] | None = None
    _tool: str = ""

    async def next(self, request: ModelRequest) -> ToolCall | ModelRequest | None:
        """The call itself if it leaves nothing to choose, else what to ask. `None` when it is time to reply."""
        prompts = [each for each in request.messages if isinstance(each, User)]
        results = _results(request)
        failures = [result for result in results if not _is_of_use(result)]
        is_refused = any(isinstance(result, Refused) for result in results)
        if len(results) >= _MOST_CALLS or len(failures) >= _MOST_FAILURES or is_refused:
            return None  # From here on it only does harm, such as committing what it was to test.
        request = evolve(request, tools=_simpler(request.tools, prompts))
        if not (usual := _to_plan_with(request.tools, prompts[-1].text)):
            return request
        named, tables = await trio.to_thread.run_sync(_files_for, prompts[-1].text, self.directory)
        if self._plan is None:
            has_material = {"query": bool(tables), "read_file": bool(named) or len(prompts) > 1}
            possible = [name for name in usual if has_material.get(name, True)]
            plan = await make_plan(self.model, prompts[-1], _earlier(request.messages), possible)
            self._plan = _fitted(plan, named)
        if (done := len(results) - len(failures)) >= len(self._plan):
            return None
        step, misses = self._plan[done], len(list(takewhile(lambda each: not _is_of_use(each), reversed(results))))
        self._tool = step.tool
        # A later request may mean a file of the one before, which only the model can tell.
        calls = list(_plain_calls(step, named, tables)) if len(prompts) == 1 or named or step.old else []
        if misses < len(calls):
            return calls[misses]
        if calls and step.tool == "edit_file":
            return None  # It has had further tries of its own.
        if step.tool == "search" and misses and "run_command" in usual:
            step = evolve(step, tool="run_command")  # What no file says, a command may show.
        return evolve(request, messages=_with_hints(request.messages, step), must_call=True)

    async def fitted(self, calls: Sequence[ToolCall], request: ModelRequest) -> tuple[ToolCall, ...]:
        """What to make of the model's calls. None, if they would only repeat an edit."""
        if self._tool == "fix":
            return (await trio.to_thread.run_sync(_as_a_fix, calls[0], _prompt(request), self.directory),)
        better = await trio.to_thread.run_sync(lambda: [_redirected(call, request, self.directory) for call in calls])
        return () if all(_repeats_an_edit(call, request) for call in better) else tuple(better)


def _prompt(request: ModelRequest) -> str:
    return next((each.text for each in reversed(request.messages) if isinstance(each, User)), "")


def _outputs(request: ModelRequest) -> list[ToolOutput]:
    """Those of the turn under way."""
    turn = takewhile(lambda each: not isinstance(each, User), reversed(request.messages))
    return [each for each in turn if isinstance(each, ToolOutput)][::-1]


def _results(request: ModelRequest) -> list[Result | None]:
    return [each.result for each in _outputs(request)]


def _simpler(tools: Sequence[ToolSpec], prompts: Sequence[User]) -> tuple[ToolSpec, ...]:
    wording, said = _wording(), {word for prompt in prompts for word in re.findall(r"\w+", prompt.text)}
    shown = [tool for tool in tools if tool.name not in wording["hidden"] or tool.name in said]
    places = {name: place for place, name in enumerate(wording["tools"])}
    shown.sort(key=lambda tool: places.get(tool.name, len(places)))
    return tuple(tool if _is_dictated(tool.name, said) else _slim(tool) for tool in shown or tools)


def _to_plan_with(tools: Sequence[ToolSpec], prompt: str) -> list[str]:
    """None if the person names a tool, or has tools of their own: a plan cannot tell when one of those would suit."""
    usual = [tool.name for tool in tools if tool.name in _wording()["tools"]]
    is_named = any(tool.name in prompt for tool in tools if tool.name not in usual or "_" in tool.name)
    return usual if all(tool.is_built_in for tool in tools) and not is_named else []


def _files_for(prompt: str, directory: Path) -> tuple[dict[str, bool], list[str]]:
    """The files that the request names, whether or not they exist, and the tables that it may be about. It blocks."""
    named = {path: exists for path, exists in files_named(prompt, directory).items() if exists or could_be_a_file(path)}
    tables = [path for path in named if is_table(Path(path))]
    return named, tables or [path for path in first_files(directory) if is_table(Path(path))]


def _fitted(plan: list[Step], named: dict[str, bool]) -> list[Step]:
    """To rename a file is to move it. One edit does all that a request asks of a file, so a second only does harm."""
    steps = [Step("action", "run_command") if named.get(step.old) else step for step in plan]
    changes = [at for at, step in enumerate(steps) if step.want == "change" and len(named) < 2]
    return [step for at, step in enumerate(steps) if at not in changes[1:]]


def _plain_calls(step: Step, named: dict[str, bool], tables: list[str]) -> Iterator[ToolCall]:
    """The calls to try in turn, if the request leaves the model no argument to choose."""
    if step.tool == "query" and len(tables) == 1:
        yield ToolCall(step.tool, compact({"path": tables[0]}))
    elif step.want == "create" and len(named) == 1:
        yield ToolCall(step.tool, compact({"path": next(iter(named))}))
    elif step.want in ("change", "rename") and len(named.keys() - {step.old, step.new}) < 2:
        path = next(filter(named.get, named), ".")
        if step.old != step.new and path == ".":
            yield ToolCall(step.tool, compact({"path": path, "mode": "rename", "find": step.old, "content": step.new}))
        yield ToolCall(step.tool, compact({"path": path}))


def _with_hints(messages: Sequence[Message], step: Step) -> tuple[Message, ...]:
    """Each call that was made keeps its hint ahead of it, so that a request begins with the one before."""
    wording, hinted = _wording(), list(messages)
    names = [each.calls[0].name if isinstance(each, Assistant) and each.calls else "" for each in messages[1:]]
    for at, name in enumerate([*names, step.tool]):
        if hint := wording["hints"].get(name):
            now = wording["now"].format(words=step.words) if step.words and at == len(names) else ""
            hinted[at] = evolve(hinted[at], text=f"{hinted[at].text}\n\n{now}{hint}")
    return tuple(hinted)


def _repeats_an_edit(call: ToolCall, request: ModelRequest) -> bool:
    """An edit with only a path does all that the request asks of the file, and a second would only add harm."""
    turn = list(takewhile(lambda each: not isinstance(each, User), reversed(request.messages)))
    match turn:
        case [ToolOutput(result=FileChange() as change), Assistant(calls=(*_, last)), *_] if call.name == last.name:
            same = call.is_same_as(last) or any(call.values.get("path") == each.path for each in change.all)
            return same and list(call.values) == ["path"]
    return False


def report_of_edits(request: ModelRequest, *, with_diffs: bool) -> str | None:
    """The reply to a turn that only edited. A small model would name the wrong file, or tell a failure as done."""
    outputs = _outputs(request)
    if any(each.name != "edit_file" or not isinstance(each.result, FileChange | Failed) for each in outputs):
        return None
    reports = [each.result.as_reply(with_diff=with_diffs) for each in outputs if isinstance(each.result, FileChange)]
    if outputs and isinstance(last := outputs[-1].result, Failed):
        reports.append(f"Could not make {'the rest of ' * bool(reports)}the change: {last.message}.")
    return "\n\n".join(reports) or None


def with_line_counts(request: ModelRequest) -> ModelRequest:
    """It cannot count."""

    def counted(message: Message) -> Message:
        if isinstance(message, ToolOutput) and isinstance(result := message.result, CommandResult):
            lines = len(result.stdout.splitlines())
            if lines > 2 and message.text == result.for_model():
                return evolve(message, text=f"{message.text}\n(That is {lines} lines.)")
        return message

    return evolve(request, messages=tuple(map(counted, request.messages)))


def _is_of_use(result: Result | None) -> bool:
    """A command that ran has told something, whatever its exit status, unless it was only misspelt."""
    match result:
        case SearchResult(matches=matches):
            return bool(matches)
        case CommandResult(stdout=stdout):
            return result.ok or bool(stdout.strip())
    return not result or result.ok


def _earlier(messages: Sequence[Message]) -> Earlier | None:
    prompts = [at for at, each in enumerate(messages) if isinstance(each, User)]
    if len(prompts) < 2:
        return None
    turn = messages[prompts[-2] : prompts[-1]]
    return Earlier(turn[0].text, next((each.name for each in turn if isinstance(each, ToolOutput)), ""))


def _is_dictated(name: str, words: Container[str]) -> bool:
    """`fix`, `query` and `search` are everyday words, and dictate nothing."""
    return "_" in name and name in words


def _slim(tool: ToolSpec) -> ToolSpec:
    if not (tool.is_built_in and (slim := _wording()["tools"].get(tool.name))):
        return tool
    properties = {name: tool.parameters["properties"][name] for name in slim["arguments"]}
    return evolve(tool, description=slim["description"], parameters=tool.parameters | {"properties": properties})


def _as_a_fix(call: ToolCall, prompt: str, directory: Path) -> ToolCall:
    """Whichever tool it reached for. The project's own check comes before one that it has guessed. It blocks."""
    from wisp.workspace.suspects import usual_check

    words = command.split() if isinstance(command := call.values.get("command"), str) else []
    starts = [" ".join(words[:count]) for count in range(len(words), 0, -1) if count > 1 or len(words) == 1]
    named = next((start for start in starts if re.search(rf"(?<!\w){re.escape(start)}(?!\w)", prompt)), None)
    check = named or usual_check(directory) or " ".join(words)
    return ToolCall("fix", compact({"command": check} if check else {}))


def _redirected(call: ToolCall, request: ModelRequest, directory: Path) -> ToolCall:
    """The call that suits the kind of file. A small model cannot add up a column, and never turns a page. It blocks."""
    path, offered = call.values.get("path"), {tool.name for tool in request.tools if tool.is_built_in}
    prompt = _prompt(request)
    if call.name not in offered:
        return call
    if call.name == "search" and isinstance(query := call.values.get("query"), str):
        if "run_command" in offered and query not in prompt and _is_a_harmless_command(query, directory):
            return ToolCall("run_command", compact({"command": query}))
        if isinstance(path, str) and not os.path.exists(directory / path):
            if Path(path).name not in prompt:
                return ToolCall("search", compact({"query": query}))  # It made the path up.
            if "/" not in path and not could_be_a_file(path):
                return ToolCall("search", compact({"query": f"{path} {query}"}))  # It is a name in the code.
        if os.path.isfile(directory / query) and not os.path.isfile(directory / str(path)):
            call, path = ToolCall("read_file", compact({"path": query})), query
    if not isinstance(path, str) or _is_dictated(call.name, prompt):
        return call
    if call.name in ("read_file", "search") and is_table(Path(path)) and "query" in offered:
        return ToolCall("query", compact({"path": path}))
    with suppress(OSError, ValueError):
        is_large = (directory / os.path.expanduser(path)).stat().st_size > _LARGEST_TO_READ_THROUGH
        is_misread = (call.name == "read_file" and is_large) or (call.name == "query" and not is_table(Path(path)))
        if is_misread and "search" in offered and list(call.values) == ["path"]:
            return ToolCall("search", compact({"query": prompt.replace(Path(path).name, "")[-400:], "path": path}))
    return call


def _is_a_harmless_command(words: str, directory: Path) -> bool:
    """It has a pipe or an option, or is one of git's, and only reads."""
    return (
        bool(re.search(r"^git \w|^\w+ .*(?: -\w| \| )|^\w+ -\w", words))
        and rate_line(words, directory).whole.known_safe
    )
