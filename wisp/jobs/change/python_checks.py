"""Finding mistakes in Python code that parses, without running it. Every function here blocks."""

import ast
from collections import Counter
from pathlib import PurePath

from wisp.workspace.files import is_test
from wisp.workspace.syntax import idle_branches, undefined_names
from wisp.workspace.text_file import indent_of

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_NEED_NO_USE = frozenset({"self", "cls", "ctx"})


def new_mistake(path: str, before: str, after: str) -> str | None:
    """Tell the model what is wrong with a file's text `after` a change, if it was not wrong `before`."""
    file = PurePath(path)
    undefined = undefined_names(file, after) - undefined_names(file, before)
    if undefined:
        return f"it uses {', '.join(sorted(undefined))}, which the file does not define or import"
    if idle_branches(file, after) > idle_branches(file, before):
        return "it has an if and an else that do the same"
    unused = _unused_parameters(path, after) - _unused_parameters(path, before)
    if unused:
        _, parameter = min(unused)
        return f"it never uses the parameter {parameter}"
    hiding = _hiding_parameters(path, after) - _hiding_parameters(path, before)
    if hiding:
        _, parameter = min(hiding)
        return f"{parameter} is a constant of the file, and must not become a parameter"
    repeated = _repeated_keys(path, after) - _repeated_keys(path, before)
    if repeated:
        return f"it has the key {min(repeated)} twice"
    missing = _missing_members(path, after) - _missing_members(path, before)
    if missing:
        owner, member = min(missing)
        return f"{owner} has no {member}"
    return None


def statements_of(lines: list[str], path: str) -> list[ast.stmt]:
    """Parse lines of Python, which may be indented. There are no statements if they do not parse or are not Python."""
    if not path.endswith(".py") or not lines:
        return []
    is_indented = bool(indent_of(lines[0]))
    # Indented lines parse as the body of an `if`.
    try:
        tree = ast.parse("\n".join(["if 1:" if is_indented else "", *lines]), "<edited>")
    except (SyntaxError, ValueError, RecursionError):
        return []
    ast.increment_lineno(tree, -1)
    match tree.body:
        case [ast.If(body=inner), *_] if is_indented:
            return inner
    return tree.body


def parameters_in(lines: list[str], path: str) -> list[str]:
    """Return the named parameters of the function that these lines end with, if they do."""
    match statements_of(lines, path):
        case [*_, ast.FunctionDef() | ast.AsyncFunctionDef() as function]:
            return _parameters_of(function)
    return []


def unread_options(path: str, text: str) -> set[str]:
    """Return the long options that a file gives to argparse, and whose attribute it never names."""
    nodes = _nodes_of(path, text)
    named = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    named |= {str(node.value) for node in nodes if isinstance(node, ast.Constant)}
    unread = set()
    for node in nodes:
        match node:
            case ast.Call(func=ast.Attribute(attr="add_argument"), args=[*_, ast.Constant(value=str(flag))]):
                acts_by_itself = any(each.arg in ("dest", "version") for each in node.keywords)
                if flag.startswith("--") and flag[2:].replace("-", "_") not in named and not acts_by_itself:
                    unread.add(flag)
    return unread


def _nodes_of(path: str, text: str) -> list[ast.AST]:
    return [node for statement in statements_of(text.split("\n"), path) for node in ast.walk(statement)]


def _unused_parameters(path: str, text: str) -> set[tuple[str, str]]:
    """Return the name of each function with each parameter that its body does not use."""
    if is_test(path):  # A test may ask for a fixture only for its effect.
        return set()
    unused = set()
    for function in _nodes_of(path, text):
        if isinstance(function, _Function):
            used = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)} | _NEED_NO_USE
            unused |= {(function.name, name) for name in _parameters_of(function) if name not in used}
    return unused


def _hiding_parameters(path: str, text: str) -> set[tuple[str, str]]:
    """Return the name of each function with each parameter that has the name of a constant, and so hides it."""
    nodes = _nodes_of(path, text)
    constants = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    hiding = set()
    for function in nodes:
        if isinstance(function, _Function):
            hiding |= {
                (function.name, name) for name in _parameters_of(function) if name.isupper() and name in constants
            }
    return hiding


def _repeated_keys(path: str, text: str) -> set[str]:
    repeated = set()
    for node in _nodes_of(path, text):
        if isinstance(node, ast.Dict):
            keys = Counter(ast.unparse(key) for key in node.keys if key)
            repeated |= {key for key, count in keys.items() if count > 1}
    return repeated


def _parameters_of(function: _Function) -> list[str]:
    return [each.arg for each in (*function.args.args, *function.args.kwonlyargs)]


def _missing_members(path: str, text: str) -> set[tuple[str, str]]:
    """Return `Cart` and `name` for each `Cart(...).name` where the file's own class has no such member."""
    nodes = _nodes_of(path, text)
    members = {}
    for node in nodes:
        # A base class or a decorator could add any member.
        if isinstance(node, ast.ClassDef) and not node.bases and not node.decorator_list:
            members[node.name] = _members_of(node)
    missing = set()
    for node in nodes:
        match node:
            case ast.Attribute(value=ast.Call(func=ast.Name(id=owner)), attr=member) if owner in members:
                if members[owner].isdisjoint([member, "__getattr__"]) and not member.startswith("__"):
                    missing.add((owner, member))
    return missing


def _members_of(definition: ast.ClassDef) -> set[str]:
    members = {node.name for node in definition.body if isinstance(node, _Function)}
    for node in ast.walk(definition):
        match node:
            case ast.Attribute(attr=name, ctx=ast.Store()) | ast.Name(id=name, ctx=ast.Store()):
                members.add(name)
    return members
