"""Mistakes in Python that parse, and that can be seen without running it. All of it blocks."""

import ast
from pathlib import PurePath

from wisp.workspace.files import is_test
from wisp.workspace.syntax import idle_branches, undefined_names
from wisp.workspace.text_file import indent_of


def new_mistake(path: str, before: str, after: str) -> str | None:
    """What is wrong with a file's text `after` that was not wrong `before`, in words for the model."""
    file = PurePath(path)
    if missing := undefined_names(file, after) - undefined_names(file, before):
        return f"it uses {', '.join(sorted(missing))}, which the file does not define or import"
    if idle_branches(file, after) > idle_branches(file, before):
        return "it has an if and an else that do the same"
    if unused := _unused_parameters(path, after) - _unused_parameters(path, before):
        return f"it never uses the parameter {min(unused)[1]}"
    return min(_missing_members(path, after) - _missing_members(path, before), default=None)


def statements_of(lines: list[str], path: str) -> list[ast.stmt]:
    """The statements of some lines of Python that may be indented. There are none for anything else."""
    if not path.endswith(".py") or not lines:
        return []
    is_indented = bool(indent_of(lines[0]))
    try:
        tree = ast.parse("\n".join(["if 1:" if is_indented else "", *lines]), "<edited>")
    except (SyntaxError, ValueError, RecursionError):
        return []
    ast.increment_lineno(tree, -1)
    match tree.body:
        case [ast.If(body=inner), *_] if is_indented:
            return inner
    return tree.body


def _unused_parameters(path: str, text: str) -> set[tuple[str, str]]:
    """Each function of Python, with each parameter that its body does not use. A test may only ask for a fixture."""
    unused = set()
    statements = [] if is_test(path) else statements_of(text.split("\n"), path)
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            used = {name.id for name in ast.walk(node) if isinstance(name, ast.Name)} | {"self", "cls", "ctx"}
            unused |= {
                (node.name, each.arg) for each in (*node.args.args, *node.args.kwonlyargs) if each.arg not in used
            }
    return unused


def _missing_members(path: str, text: str) -> set[str]:
    """A sentence for each `Cart(...).name` where the file's own class, which inherits nothing, has no such name."""
    statements = statements_of(text.split("\n"), path)
    members: dict[str, set[str]] = {}
    for statement in statements:
        if isinstance(statement, ast.ClassDef) and not (statement.bases or statement.decorator_list):
            inside = list(ast.walk(statement))
            own = {node.name for node in statement.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
            own |= {node.attr for node in inside if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)}
            own |= {node.id for node in inside if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
            if "__getattr__" not in own:
                members[statement.name] = own
    missing = set()
    for node in (node for statement in statements for node in ast.walk(statement)):
        match node:
            case ast.Attribute(value=ast.Call(func=ast.Name(id=name)), attr=member) if name in members:
                if member not in members[name] and not member.startswith("__"):
                    missing.add(f"{name} has no {member}")
    return missing
