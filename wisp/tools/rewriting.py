"""`edit_file` with only a path: the model is shown the file, or an excerpt, and asked what that should become.

A small model gets the new lines right more often than it can describe an edit. Code decides which of them are
applied, and gives back a rewriting that is plainly wrong, with the reason.
"""

import re
import sys
import textwrap
import tomllib
from functools import cache, partial
from itertools import count
from pathlib import Path, PurePath

import trio
from attrs import frozen

from wisp.base.arguments import argument
from wisp.base.errors import WispError
from wisp.base.files import RESOURCES, open_regular, real_path
from wisp.base.text import encode, human_size
from wisp.base.wire import Json
from wisp.context.fitting import fit_texts
from wisp.journal.results import CommandResult, FileChange, FilePage, Result
from wisp.models.protocol import ModelError
from wisp.tools.aiming import lines_to_change
from wisp.tools.tool import ToolContext
from wisp.workspace import merging, slips
from wisp.workspace.edits import Exactly
from wisp.workspace.excerpts import IMPORT, words_of
from wisp.workspace.rewriting import Write
from wisp.workspace.suspects import with_imports
from wisp.workspace.syntax import idle_branches, syntax_error, undefined_names
from wisp.workspace.text_file import TextFile, as_shown, indent_of

_FENCED = re.compile(r"^(`{3,})[^`\n]*\n(.*?)\n?^\1[ \t]*$", re.MULTILINE | re.DOTALL)
_LARGEST_FILE = 1 << 20
_MOST_TOKENS = 1536
_TRIES, _TEMPERATURE = 3, 0.7
_GIST_BYTES, _KNOWN_RESULTS = 700, 3


@frozen
class _Wanted:
    remove: bool = argument("Whether the change needs these lines removed.")


class _Unfit(WispError):
    """The model may do better when it is told this."""


async def rewritten(path: str, context: ToolContext) -> tuple[Write | Exactly, dict[str, str]]:
    """What the turn's request makes of the file, by the model's answer, and the names that it changes. No file does."""
    target, request = real_path(path, context.place.directory), context.request
    await context.place.gate.clear_read(path, context.place.directory, context.audit)
    before = await trio.to_thread.run_sync(_content_of, target)
    file, known = TextFile.of(target, before or b""), _known(path, context)
    if not file.text.strip():
        return Write("\n".join([*await _ask(path, _question(path, request, known, None), "", context), ""])), {}
    wanted = words_of(f"{request} {known}".replace(target.name, ""))
    if not (shown := await lines_to_change(target, file.lines, wanted, context)):
        raise WispError(f"the lines of {path} are too long to rewrite; give mode, find and content")
    lines, margin = file.lines, _margin(file.lines, shown)
    old = as_shown("\n".join(lines[index].removeprefix(margin) for index in shown))
    question = asked = _question(path, request, known, old)
    for tries in count(1):
        new = file.as_stored("\n".join(await _ask(path, question, old, context, is_stuck=tries > 2)))
        slips.check_content(new, file)
        slips.check_nothing_elided(old, new)
        try:
            text, renames = await _merged(file, shown, new, wanted, context)
            break
        except _Unfit as problem:
            if tries == _TRIES:
                raise WispError(f"the model's rewriting of {path} {problem}, so nothing was changed") from None
            question = _wording()["again"].format(asked=asked, problem=problem)
    file.check_encoding(text, may_lose="")
    return Exactly(before, file.encode(text if text.strip() else "")), renames


async def _merged(
    file: TextFile, shown: list[int], new: str, wanted: set[str], context: ToolContext
) -> tuple[str, dict[str, str]]:
    """The file's text with `new` in place of the `shown` lines, as far as that can be trusted."""
    lines, (written, imports) = file.lines, _in_place(new, file.lines, shown)
    pieces = list(merging.pieces_of(lines, shown, written))
    unasked = await trio.to_thread.run_sync(merging.side_effects, pieces, file.path, lines)
    pieces = [piece for piece in pieces if piece not in unasked]
    renames = merging.renames_in(pieces, file.path, lines, shown, wanted)
    for doubt in merging.doubtful_removals(pieces, lines, wanted):
        if not await _is_wanted([lines[index] for index in doubt.old], context.request, context):
            pieces.remove(doubt)
    text = await trio.to_thread.run_sync(merging.applied, pieces, lines, renames) + "\n" * file.text.endswith("\n")
    return await trio.to_thread.run_sync(_sound, text, imports, file), renames


def _margin(lines: list[str], shown: list[int]) -> str:
    """That of a part, such as a method. A model writes it back without."""
    indents = (indent_of(lines[index]) for index in shown if lines[index].strip())
    return min(indents, key=len, default="") if len(shown) < len(lines) else ""


def _in_place(new: str, lines: list[str], shown: list[int]) -> tuple[list[str], list[str]]:
    """The model's lines at the depth of those that it saw. If it did not see the file's top, its imports come apart."""
    written, old = new.split("\n") if new else [], [lines[index] for index in shown]
    has_no_top = shown[0] > 0 and not any(map(IMPORT.match, old))
    if imports := [line for line in written if has_no_top and IMPORT.match(line) and line.rstrip()[-1] not in "({"]:
        written = "\n".join(line for line in written if line not in imports).strip("\n").split("\n")
    if margin := _margin(lines, shown):
        written = textwrap.indent(textwrap.dedent("\n".join(written)), margin).split("\n")
    return written, imports


def _sound(text: str, imports: list[str], file: TextFile) -> str:
    """`text` with those `imports` that it needs, and any module of Python's own. It blocks."""
    text = "\n".join(with_imports(text.split("\n"), imports))
    if text == file.text:
        raise _Unfit("left it as it is")
    if (error := syntax_error(file.path, encode(text))) and not syntax_error(file.path, encode(file.text)):
        raise _Unfit(f"does not parse: {error}")
    if idle_branches(file.path, text) > idle_branches(file.path, file.text):
        raise _Unfit("has an if and an else that do the same")
    missing = undefined_names(file.path, text) - undefined_names(file.path, file.text)
    modules = {name for name in missing if name in sys.stdlib_module_names and f"{name}." in text}
    if missing - modules:
        raise _Unfit(f"uses {', '.join(sorted(missing - modules))}, which the file does not define or import")
    return "\n".join(with_imports(text.split("\n"), [f"import {name}" for name in sorted(modules)]))


def _content_of(target: Path) -> bytes | None:
    if not target.exists():
        return None
    with open_regular(target) as file:
        if len(content := file.read(_LARGEST_FILE + 1)) > _LARGEST_FILE:
            raise WispError(f"{target.name} is over the limit of {human_size(_LARGEST_FILE)} to rewrite; use a command")
    return content


def _known(path: str, context: ToolContext) -> str:
    """What the turn has found outside `path`. A request that does not name it leans on the one before."""
    record = context.record
    results = [use.result for use in record.calls_of(record.turns) if use.was_done]
    texts = [_told(each) for each in results if not isinstance(each, FileChange) and getattr(each, "path", "") != path]
    if record.turns > 1 and PurePath(path).name not in record.prompt_of(record.turns):
        texts.insert(0, _wording()["earlier"].format(prompt=record.prompt_of(record.turns - 1)))
    return "\n\n".join(fit_texts([text], _GIST_BYTES)[0][0] for text in texts[-_KNOWN_RESULTS:])


def _told(result: Result) -> str:
    match result:
        case FilePage(path):
            return f"{path} contains:\n{result.body}"
        case CommandResult(command):
            return f"`{command}` {'printed' if result.ok else 'failed'}:\n{result.body}"
    return result.body


async def _ask(path: str, question: str, old: str, context: ToolContext, *, is_stuck: bool = False) -> list[str]:
    """The lines that the model writes in place of `old`."""
    examples = [
        (_question(each["path"], each["prompt"], each.get("known", ""), each.get("before")), _fenced(each["after"]))
        for each in _wording()["examples"]
    ]
    ask = partial(context.ask, examples=examples, max_tokens=_MOST_TOKENS, temperature=_TEMPERATURE * is_stuck)
    reply = await ask(_wording()["system"], question)
    if not (block := _FENCED.search(reply)):
        raise WispError(f"the model wrote no text for {path}, so it is unchanged; say what it should hold")
    lines = block[2].split("\n") if block[2] else []
    is_heading = lines[1:] and lines[0].strip("#/ :") == path and lines[0] not in old.split("\n")
    return lines[1:] if is_heading else lines  # As in a tutorial.


def _question(path: str, request: str, known: str, text: str | None) -> str:
    asked = _wording()["new" if text is None else "existing"].format(
        prompt=request, path=path, text=_fenced(text or "")
    )
    return f"{known}\n\n{asked}" if known else str(asked)


def _fenced(text: str) -> str:
    fence = "````" if "```" in text else "```"
    return f"{fence}\n{text}\n{fence}"


async def _is_wanted(lines: list[str], request: str, context: ToolContext) -> bool:
    wording = _wording()["removing"]
    examples = [(wording["question"].format(**each), each["answer"]) for each in wording["examples"]]
    question = wording["question"].format(prompt=request, lines=as_shown("\n".join(lines)))
    try:
        return (await context.ask_for(_Wanted, wording["system"], question, examples=examples, max_tokens=16)).remove
    except ModelError:
        return False


@cache
def _wording() -> Json:
    return tomllib.loads((RESOURCES / "prompts" / "rewriting.toml").read_text("utf-8"))
