"""Declare the tools `search`, `query`, `edit_file` and `fix`.

The code that does their work is slow to load, and most turns need little of it, so each imports it on first use.
"""

from typing import Literal

from attrs import frozen

from wisp.base.arguments import argument
from wisp.journal.results import Result
from wisp.tools.tool import ToolContext, bad_arguments, built_in


@frozen
class SearchArguments:
    query: str = argument("Words, a name or a regular expression.", least=1, most=500)
    path: str | None = argument("Only this file or folder. Default: the project.", None)


async def _search(arguments: SearchArguments, context: ToolContext) -> Result:
    from wisp.tools import search_tool

    return await search_tool.run(arguments.query, arguments.path or ".", context)


SEARCH = built_in(
    "search",
    "Find and count lines in code, documents and logs.",
    SearchArguments,
    _search,
    effect="read",
    limits="The five best definitions, sections or lines, and a count of the lines that match. Files of any size. It "
    "passes over links, credential files, and ignored files that the request does not name, unless path names one.",
    example="Use search to find where parse_config is defined.",
)


@frozen
class QueryArguments:
    path: str | None = argument("A CSV, TSV, JSON, Parquet, Excel or SQLite file. Default: the likeliest.", None)
    question: str | None = argument("In words or in SQL. Default: the user's request.", None, most=4000)


async def _query(arguments: QueryArguments, context: ToolContext) -> Result:
    from wisp.tools import query

    return await query.run(arguments.path, arguments.question, context)


QUERY = built_in(
    "query",
    "Answer from CSV, JSON, Excel or SQLite tables.",
    QueryArguments,
    _query,
    effect="read",
    limits="Read-only SQLite, on a file of any size. At most 20 rows and 60 s.",
    example="Use query on orders.csv to find the three largest orders.",
)


@frozen
class EditArguments:
    path: str = argument("The file's path.", least=1)
    mode: Literal["write", "append", "replace", "rename"] | None = argument(
        "write the whole file, append to it, replace a part, or rename everywhere under path.", None
    )
    content: str | None = argument("The new text.", None)
    line: int | None = argument("For replace: the number of the one line that content becomes.", None, least=1)
    find: str | None = argument("For replace: the exact old text, which must occur once.", None)


async def _edit_file(arguments: EditArguments, context: ToolContext) -> Result:
    from wisp.tools.edit_file import change_file
    from wisp.tools.replace_everywhere import replace_everywhere
    from wisp.workspace.rewrites import Append, Replace, ReplaceLine, Write

    path, content, find = arguments.path, arguments.content or "", arguments.find or ""
    if arguments.mode == "rename":
        if not find or arguments.content is None:
            return bad_arguments("edit_file", "rename needs find, the old name, and content, the new one")
        return await replace_everywhere(find, content, path, context)
    if arguments.mode == "write":
        return await change_file(path, Write(content), context)
    if arguments.mode == "append":
        return await change_file(path, Append(content), context)
    if arguments.line:
        return await change_file(path, ReplaceLine(arguments.line, content, find), context)
    if find or arguments.mode == "replace":
        return await change_file(path, Replace(find, content), context)
    return bad_arguments("edit_file", "mode is required, with content")


EDIT_FILE = built_in(
    "edit_file",
    "Change a file. replace swaps find for content, rename in all files.",
    EditArguments,
    _edit_file,
    effect="write",
    limits="Needs approval, and writes only where a command could. An edit that stops a file from parsing is refused. "
    "replace takes files up to 1 MiB, the other modes up to 16 MiB. wisp undo takes back a turn's changes.",
    example='Use edit_file on app.toml with mode replace, find "port = 80" and content "port = 8080".',
)


@frozen
class FixArguments:
    command: str | None = argument("The check that must pass. Default: the project's tests.", None)


async def _fix(arguments: FixArguments, context: ToolContext) -> Result:
    from wisp.tools import fix

    return await fix.run(arguments.command, context)


FIX = built_in(
    "fix",
    "Fix the bug that makes the tests or a command fail.",
    FixArguments,
    _fix,
    effect="write",
    limits="Runs the check as run_command would, and edits as edit_file would, never a test. It ends with a passing "
    "check and a diff, or with the files as they were, within fix.tries and fix.seconds.",
    example="Use fix with the command pytest -q.",
)
