"""Merging a model's rewrite of some code into the original, so that only its changes to the code are taken.

As a small model copies, it drops comments and docstrings, changes quotes and spaces, and remarks on its own work. It
wraps lines differently, and now and then loses one. None of that belongs in the file. Every function here blocks.
"""

import ast
import re
from collections.abc import Callable
from difflib import SequenceMatcher

from wisp.jobs.asking import Rejected
from wisp.jobs.change.python_checks import statements_of
from wisp.workspace import model_mistakes
from wisp.workspace.text_file import EditRefused, indent_of

_HASH_COMMENT = re.compile(r"^\s*#.*|\s+# [^\"'`]*$")
_SLASH_COMMENT = re.compile(r"^\s*(?://|/\*(?!.*\*/.*\S)|\*(?:[ /]|$)).*|\s+// [^\"'`]*$")
_WITH_HASH_COMMENTS = (".py", ".pyi", ".rb", ".sh", ".bash", ".pl", ".ex", ".exs")
_WITH_INTERCHANGEABLE_QUOTES = (".py", ".pyi", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx")
# A string, a regular expression between slashes, a word, or any other character but a space.
_TOKEN = re.compile(r"""\w*"(?:\\.|[^"\\])*"|\w*'(?:\\.|[^'\\])*'|`[^`]*`|/(?:\\.|[^/ ])[^/]*/|\w+|\S""")

_PythonDefinition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
# A line's indentation and its tokens.
_LineKey = tuple[str, tuple[str, ...]]


def without_comment(line: str, path: str) -> str:
    """Return the code of a line. The language matters, since `//` divides in Python and `#` is C's preprocessor."""
    comment = _HASH_COMMENT if path.endswith(_WITH_HASH_COMMENTS) else _SLASH_COMMENT
    return comment.sub("", line).rstrip()


def is_comment(line: str, path: str) -> bool:
    return bool(line.strip()) and not without_comment(line, path)


def docstring_in(lines: list[str], path: str) -> range:
    """Return the indexes of the lines that hold the docstring of the last Python definition in `lines`.

    The range is empty if there is none, or if the definition would not parse without those lines.
    """
    definition = _last_definition(lines, path)
    if definition is None or not ast.get_docstring(definition):
        return range(0)
    docstring = definition.body[0]
    if len(definition.body) == 1 or docstring.lineno == definition.lineno:
        return range(0)
    return range(docstring.lineno - 1, docstring.end_lineno or 0)


def code_lines(lines: list[str], path: str) -> list[str]:
    """Return each line of a definition without its comment. The lines of its docstring become empty."""
    docstring = docstring_in(lines, path)
    return ["" if index in docstring else without_comment(line, path) for index, line in enumerate(lines)]


def merge_rewrite(
    old: list[str], new: list[str], path: str, is_asked_about: Callable[[str], bool] = lambda _: True
) -> list[str]:
    """Return `old` with the changes that `new` makes to its code. Raises `Rejected`.

    `is_asked_about` says whether the request bears on some code, so that `new` may have changed it on purpose.
    """
    docstring = docstring_in(old, path)
    docstring_lines = old[docstring.start : docstring.stop]
    if docstring:
        old = _without(old, docstring)
        new = _without(new, docstring_in(new, path))
    require_no_placeholder(old, new)
    merged = _merge_code(old, new, path, is_asked_about)
    if docstring:
        start = _start_of_body(merged, path)
        merged[start:start] = docstring_lines
    return merged


def require_no_placeholder(old: list[str], new: list[str]) -> None:
    """Raise `Rejected` if `new` has something like `# the rest as before` in the place of lines of `old`."""
    try:
        model_mistakes.check_nothing_elided("\n".join(old), "\n".join(new))
    except EditRefused:
        raise Rejected("it has a placeholder where lines must stay") from None


def tokens_of(line: str, path: str) -> tuple[str, ...]:
    """Return what a line of code means, whatever its comment, its spacing and its style of quotes."""
    tokens = _TOKEN.findall(without_comment(line, path))
    if path.endswith(_WITH_INTERCHANGEABLE_QUOTES):
        tokens = [token.replace("'", '"') for token in tokens]
    return tuple(tokens)


def _merge_code(old: list[str], new: list[str], path: str, is_asked_about: Callable[[str], bool]) -> list[str]:
    """Take each line that `new` only copied from `old`, with the comments around it, and the others from `new`."""
    old_code = [index for index, line in enumerate(old) if without_comment(line, path)]
    new_code = [index for index, line in enumerate(new) if without_comment(line, path)]
    old_keys = [(indent_of(old[index]), tokens_of(old[index], path)) for index in old_code]
    new_keys = [(indent_of(new[index]), tokens_of(new[index], path)) for index in new_code]

    merged: list[str] = []
    done = 0  # How many of the old lines have been dealt with.
    opcodes = SequenceMatcher(None, old_keys, new_keys, autojunk=False).get_opcodes()
    adds_lines = any(kind == "insert" for kind, *_ in opcodes)
    for found_kind, old_start, old_end, start, end in opcodes:
        gone, written = old_keys[old_start:old_end], new_keys[start:end]
        is_a_slip = False
        if found_kind == "replace":
            is_miscopied = adds_lines and _is_miscopied(gone, written, is_asked_about)
            is_a_slip = is_miscopied or _is_only_rewrapped(gone, written)
        elif found_kind == "delete":
            is_a_slip = adds_lines and _is_lost(gone, new_keys, is_asked_about)
        kind = "equal" if is_a_slip else found_kind

        if kind == "equal":
            merged += old[done : old_code[old_end - 1] + 1]
        elif kind == "replace":
            merged += old[done : old_code[old_start]]

        if kind in ("replace", "insert"):
            after_added = new_code[end - 1] + 1
            added = new[new_code[start] : after_added]
            merged += [_as_added(line, old, path) for line in added if line in old or not is_comment(line, path)]
            if kind == "insert" and old_start == 0 and end < len(new_code):
                merged += new[after_added : new_code[end]]  # The blank lines below a new definition at the top.
        if kind != "insert":
            done = old_code[old_end - 1] + 1
    return merged + old[done:]


def _is_only_rewrapped(old: list[_LineKey], new: list[_LineKey]) -> bool:
    """Whether two runs of lines are the same code but for its line breaks, and the commas that go with them."""

    def unwrapped(keys: list[_LineKey]) -> str:
        text = " ".join(token for _, tokens in keys for token in tokens)
        return keys[0][0] + re.sub(r" ,(?= [)\]}])", "", text)

    return len(old) != len(new) and unwrapped(old) == unwrapped(new)


def _is_miscopied(old: list[_LineKey], new: list[_LineKey], is_asked_about: Callable[[str], bool]) -> bool:
    """Whether a line differs only in a string or a regular expression that the request is not about."""
    if len(old) != 1 or len(new) != 1 or len(old[0][1]) != len(new[0][1]):
        return False
    differing = [token for pair in zip(old[0][1], new[0][1], strict=True) if pair[0] != pair[1] for token in pair]
    are_literals = all(len(token) > 1 and token[-1] in "\"'/" for token in differing)
    return bool(differing) and are_literals and not is_asked_about(" ".join(differing))


def _is_lost(gone: list[_LineKey], new: list[_LineKey], is_asked_about: Callable[[str], bool]) -> bool:
    """Whether lines were left out by mistake: they have not moved elsewhere, and the request is not about them."""
    new_tokens = {tokens for _, tokens in new}
    has_moved = any(tokens in new_tokens and len(tokens) > 2 for _, tokens in gone)
    return not has_moved and not is_asked_about(" ".join(token for _, tokens in gone for token in tokens))


def _as_added(line: str, old: list[str], path: str) -> str:
    """Return a line of the model's without its comment, unless the old code had that comment."""
    code = without_comment(line, path)
    comment = line[len(code) :].strip()
    if any(comment in old_line for old_line in old):
        return line
    return code


def _without(lines: list[str], indexes: range) -> list[str]:
    return lines[: indexes.start] + lines[indexes.stop :]


def _last_definition(lines: list[str], path: str) -> _PythonDefinition | None:
    statements = statements_of(lines, path)
    if statements and isinstance(statements[-1], _PythonDefinition):
        return statements[-1]
    return None


def _start_of_body(lines: list[str], path: str) -> int:
    """Return the index of the line after the signature of the last Python definition in `lines`."""
    definition = _last_definition(lines, path)
    if definition is None:
        raise Rejected("it does not parse")
    statement = definition.body[0]
    decorators = statement.decorator_list if isinstance(statement, _PythonDefinition) else []
    start = min([statement.lineno, *(each.lineno for each in decorators)]) - 1
    while start > 0 and not without_comment(lines[start - 1], path):
        start -= 1
    return start
