"""Inline Python and JavaScript: whether it plainly only reads, and which shell lines it starts."""

import ast
import re
import warnings
from collections.abc import Iterator

from wisp.risk.rules.environment_rules import is_secret_name
from wisp.risk.syntax.carriers import source_of
from wisp.risk.syntax.command import SimpleCommand, Word

_LONGEST = 4000
_SOURCE_NAME = "<inline>"
warnings.filterwarnings("ignore", module=_SOURCE_NAME)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These take no function to call, but by the keywords in `_TAKES_A_FUNCTION`.
_BUILTINS = _words(
    "print len type dir repr str int float bool list tuple set dict sorted reversed sum min max abs round range "
    "enumerate zip any all isinstance hasattr hex bin ord chr format"
)
_TAKES_A_FUNCTION = re.compile(r"key|default|cls|file|.*hook|parse_.*|.*factory|converters|engine")
# A method's name means something only in a library that is known: `get` reads a dict, and fetches with `requests`.
_KNOWN_MODULES = _words(
    "sys json ast re math statistics collections datetime time platform csv tomllib yaml pathlib pprint textwrap "
    "importlib inspect pandas numpy decimal fractions uuid hashlib os xml"
)
_OPENERS = _words("open Path read_csv read_excel read_json read_parquet")
_CALLS = _words(
    "format load loads dumps "
    "safe_load parse dump get keys values items read read_text readlines split splitlines strip "
    "rstrip lstrip join lower upper startswith endswith count index find findall search match group append add "
    "most_common Counter DictReader reader pprint version signature getsource getfile head tail describe info "
    "tolist unique value_counts isna mean median sqrt log floor ceil now today isoformat strftime time "
    "python_version machine platform uuid4 sha256 hexdigest encode decode exists getsize basename dirname getcwd "
    "cpu_count array"
)
# These calls are harmless only on these modules: `pickle.load` runs code, and `json.dump` writes.
_ONLY_OF = {"load": ("json", "tomllib"), "loads": ("json", "tomllib"), "dump": ("ast",), "parse": ("ast",)}
_PLAIN_DUNDERS = _words("__version__ __file__ __name__ __doc__ __path__ __all__ __mro__")
_TELLS_TOO_MUCH = re.compile(r"(?i)environb?|getenv|modules|settings|conf(ig)?|\*")
# The kinds of node that need no closer look.
_HARMLESS_NODES = (
    *(ast.Module, ast.Import, ast.ImportFrom, ast.alias, ast.Expr, ast.Assign, ast.AugAssign, ast.Assert),
    *(ast.For, ast.If, ast.With, ast.withitem, ast.Try, ast.ExceptHandler, ast.Pass, ast.Break, ast.Continue),
    *(ast.expr, ast.expr_context, ast.operator, ast.unaryop, ast.boolop, ast.cmpop),
    *(ast.comprehension, ast.keyword, ast.arguments, ast.arg),
)

_JS_STRING = re.compile(r""""[^"\\\n]*(?:\\n[^"\\\n]*)*"|'[^'\\\n]*(?:\\n[^'\\\n]*)*'""")
_JS_REQUIRE = re.compile(r"""\brequire\((['"])(\.{1,2}/[\w./-]+\.json|[\w@/-]+/package(?:\.json)?)\1\)""")
_JS_CALLS = _words("log stringify keys values entries join slice includes sort filter map forEach")
_JS_NAMES = _words("console JSON Object process const let var typeof null true false")
# Templates, patterns, blocks, computed names and calls, assignments to properties, and the ways to `Function`.
_JS_UNSURE = re.compile(
    r"[`\\/{'\"]|[\]).]\s*\(|[\w).\]]\s*\[|\.\s*\w+\s*=(?!=)|__|constructor|\bprocess\b(?!\.(?:versions?|platform|arch)\b)"
)
_JS_DECLARED = re.compile(r"\b(?:const|let|var)\s+(\w+)\s*=|\b(\w)\s*=>")

_STARTS_A_LINE = re.compile(
    r"""\b(?:system|popen|run|call|check_call|check_output|Popen|getoutput|exec|execSync)\(\s*f?"""
    r"""(?:\[(?P<words>[^\]]{1,400})\]|(?P<quote>['"`])(?P<line>.{1,400}?)(?P=quote))"""
)


def _code_of(command: SimpleCommand) -> Word | None:
    source = source_of(command)
    if source is None:
        return None
    if source.is_input and len(command.documents) == 1:
        return command.documents[0]
    return source.code


def lines_started(command: SimpleCommand) -> Iterator[str]:
    """Yield the shell lines that the inline code spells out for `os.system`, `subprocess` and the like."""
    code = _code_of(command)
    if code is None:
        return
    for call in _STARTS_A_LINE.finditer(code.text[: 8 * _LONGEST]):
        yield call["line"] or " ".join(re.findall(r"""['"]([^'"]*)['"]""", call["words"]))


def files_if_it_only_reads(command: SimpleCommand) -> list[str] | None:
    """List the files that inline code reads, if all that it can do is import, read them and print.

    Returns None for any other code. Importing counts as harmless because it is as safe as running a test.
    """
    code = _code_of(command)
    if not code or code.dynamic or len(code.text) > _LONGEST:
        return None
    if command.program == "node" and len(command.words) == 3:
        return _files_of_javascript(code.text)
    if command.program == "python" and not command.arguments.has("-i"):
        return _files_of_python(code.text)
    return None


def _files_of_python(code: str) -> list[str] | None:
    try:
        nodes = list(ast.walk(ast.parse(code, _SOURCE_NAME)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    is_known = _KNOWN_MODULES.issuperset(module.partition(".")[0] for module in modules)
    calls = [node for node in nodes if isinstance(node, ast.Call) and _name_of(node.func) in _OPENERS]
    may_join_paths = any(_name_of(call.func) == "Path" for call in calls) and ast.Div in map(type, nodes)
    if may_join_paths or not all(_only_reads(node, is_known) for node in nodes):
        return None
    return [str(ast.literal_eval(call.args[0])) for call in calls]


def _only_reads(node: ast.AST, knows_the_modules: bool) -> bool:
    match node:
        case ast.Call(func, arguments, keywords):
            return _is_harmless_call(func, arguments, keywords, knows_the_modules)
        case ast.Attribute(attr=name, ctx=context):
            return isinstance(context, ast.Load) and _is_harmless_name(name)
        case ast.Name(name, context):  # A name that may be called must keep its meaning.
            return _is_harmless_name(name) and (isinstance(context, ast.Load) or not _is_reserved(name))
        case ast.alias(name, other):
            return all(map(_is_harmless_name, name.split("."))) and not (other and _is_reserved(other))
        case ast.ImportFrom(module, names):
            rebinds = any(each.name in _BUILTINS or each.name == "open" for each in names)
            return not rebinds and all(map(_is_harmless_name, (module or "").split(".")))
        case ast.arg(name):
            return not _is_reserved(name)
    return isinstance(node, _HARMLESS_NODES)


def _is_harmless_call(
    function: ast.expr, arguments: list[ast.expr], keywords: list[ast.keyword], knows_the_modules: bool
) -> bool:
    name = _name_of(function)
    receiver = _name_of(function.value) if isinstance(function, ast.Attribute) else None
    is_listed = _is_builtin(function) or (knows_the_modules and (name in _OPENERS or name in _CALLS))
    if not is_listed:
        return False
    if name in _ONLY_OF and receiver not in _ONLY_OF[name]:
        return False
    if name in _OPENERS and not _opens_to_read(arguments, keywords, receiver):
        return False
    # `**keywords` has no name, and may hold any.
    callbacks = [each.value for each in keywords if each.arg is None or _TAKES_A_FUNCTION.fullmatch(each.arg)]
    return all(isinstance(callback, ast.Lambda) or _is_builtin(callback) for callback in callbacks)


def _opens_to_read(arguments: list[ast.expr], keywords: list[ast.keyword], receiver: str | None) -> bool:
    """Say whether a call of `open` or the like names a local file outright, and no mode that writes."""
    if receiver not in (None, "pd", "pandas", "pathlib") or not arguments:
        return False
    path, *mode = [each.value if isinstance(each, ast.Constant) else None for each in arguments]
    if not isinstance(path, str) or "://" in path:
        return False
    return mode in ([], ["r"], ["rb"]) and not any(each.arg in (None, "mode", "opener") for each in keywords)


def _name_of(node: ast.expr) -> str:
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        return node.attr
    return ""


def _is_builtin(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and node.id in _BUILTINS


def _is_reserved(name: str) -> bool:
    return name in _BUILTINS or name in _OPENERS or name in _CALLS or name in ("json", "tomllib", "ast")


def _is_harmless_name(name: str) -> bool:
    is_private = name.startswith("_") and name not in (*_PLAIN_DUNDERS, "_")
    return not (is_private or _TELLS_TOO_MUCH.fullmatch(name) or is_secret_name(name))


def _files_of_javascript(code: str) -> list[str] | None:
    bare = _JS_STRING.sub("0", _JS_REQUIRE.sub("0", code))
    calls = re.findall(r"([\w$]+)\s*\(", bare)
    names = set(re.findall(r"(?<![.\w$])[A-Za-z_$][\w$]*", bare.replace("...", " ")))
    names -= {name for found in _JS_DECLARED.findall(bare) for name in found}
    if _JS_UNSURE.search(bare) or not bare.isascii():
        return None
    if not _JS_NAMES.issuperset(names) or not _JS_CALLS.issuperset(calls):
        return None
    return [found[2] for found in _JS_REQUIRE.finditer(code)]
