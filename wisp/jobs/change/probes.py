"""Writing probes, which are small tests of the new behaviour, in Python and JavaScript.

The model writes them from the request and the old code, without seeing the body of any draft. It is good at setting up
a call and poor at working out its result, so code adds probes that take the result from the request.
"""

import ast
import copy
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import trio
from attrs import evolve

from wisp.jobs.asking import NoAnswer, Question, Rejected, as_code
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.javascript_usage import Use, assertion_like, best_use
from wisp.jobs.change.nearest_tests import nearest_test_files
from wisp.jobs.change.probe_scripts import Probe, ProbeScript, fallback_imports, javascript_header, python_header
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.change.python_checks import statements_of
from wisp.jobs.change.real_objects import RealObject, calls_on, header_for, real_objects_for
from wisp.jobs.change.reply_drafts import ShownTarget
from wisp.jobs.change.scratch import Scratch
from wisp.jobs.change.subject import Subject, example_test, header_of, opening_of_test
from wisp.jobs.change.targets import Target
from wisp.jobs.change.usage import imports_for, usage_of
from wisp.jobs.code.subjects import any_of
from wisp.workspace.code_map import SourceFile, Symbol
from wisp.workspace.languages import as_source, language_of, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_SAMPLES = 4
_MOST_TOKENS = 110
_LONGEST_OLD_CODE = 600  # Characters.
_FILES_WITH_AN_EXAMPLE = 3
_PROBED_SUFFIXES = (".py", ".js", ".mjs", ".cjs")
_NOT_OF_A_TEXT = re.compile(r"'str' object has no attribute '(\w+)'")
_END_OF_BLOCK = "\n```"
# One short function with no comments, since every token takes time.
_SHORT_TEST = r"```python\ndef [^\n]*\n( +[^ #\n][^#\n]*\n\n?){1,8}```"
_ASSERTS = re.compile(r"\bassert|\braises\(")
_PROVES_NOTHING = re.compile(r"assert True\b|\bexcept\b|\bcatch\b")
_NAME_OF_AN_ERROR = re.compile(r"\w*[a-z](?:Error|Exception)\b")


def can_probe(path: str) -> bool:
    return path.endswith(_PROBED_SUFFIXES)


async def write_probes(subject: Subject, survey: Survey, scratch: Scratch) -> ProbeScript | None:
    """Ask for a few probes, and run them before the change. Return `None` if the model writes none that could pass."""
    request, is_python = survey.request, subject.file.path.endswith(".py")
    paths = await trio.to_thread.run_sync(nearest_test_files, subject.file.path, subject.called_as, survey)
    files = [survey.code.files[path] for path in paths[:_FILES_WITH_AN_EXAMPLE]]
    test_file = files[0] if files else None
    old = _before_the_change(subject, survey)
    values = {"signature": subject.signature, "words": request.words, "before": _old_code(old)}
    call = _call_written_out(request.words, subject.called_as)
    if is_python:
        values["before"] += await trio.to_thread.run_sync(usage_of, subject, bool(old), survey)
        example = await trio.to_thread.run_sync(example_test, files, subject.called_as, request)
        header = python_header(subject, example.file if example else test_file, survey.code)
        objects = [] if old else await real_objects_for(subject, survey, scratch)
        header += header_for(objects) if objects else ""
        if calls := calls_on(objects, subject):
            return await ProbeScript(
                scratch, True, header, (tuple(calls),), is_of_a_new_signature=True
            ).with_its_run_before()
        question = _python_question(values, subject, request, example, call, objects)
    else:
        use = await trio.to_thread.run_sync(_javascript_use, subject, files, survey)
        header, names = javascript_header(subject, use.file if use else test_file, survey.code)
        shown = f"A test that passes already:\n```js\n{use.text}\n```\n" if use else ""
        values |= {"names": ", ".join(names), "example": shown}
        call = call if subject.called_as in names else None
        question = _javascript_question(values, subject, use if old or not use else use.as_a_set_up, call)

    await scratch.context.step(f"writing probes of {subject.called_as}")
    try:
        samples = await scratch.context.ask_all(evolve(question, max_tokens=_MOST_TOKENS, samples=_SAMPLES))
    except NoAnswer:
        return None
    if is_python:
        texts = [f"{probe.set_up}\n{probe.assertion}" for sample in samples for probe in sample]
        header += fallback_imports(await trio.to_thread.run_sync(imports_for, texts, survey))
    old_header = header_of(old.file, old.definition) if old and old.definition else None
    is_new = old_header != header_of(subject.file, subject.definition)
    # A quoted text or a text as a default adds probes of wisp's own, which seldom pass together with the model's.
    has_own_probes = bool(request.quoted) or any(map(request.has_word, _text_defaults(subject)))
    script = ProbeScript(scratch, is_python, header, tuple(map(tuple, samples)), call, is_new and not has_own_probes)
    script = await script.with_its_run_before()
    return await _with_paths_for_texts(script, subject.called_as)


async def _with_paths_for_texts(script: ProbeScript, name: str) -> ProbeScript:
    """If the function takes a `Path` and the model gave it a text, add the same probes with a `Path`."""
    lacking = [_NOT_OF_A_TEXT.search(result.text) for result in script.before.results.values()]
    if not any(found and hasattr(Path, found[1]) for found in lacking):
        return script
    with_a_path = partial(re.compile(rf"(\b{re.escape(name)}\()('[^'\n]*')").sub, r"\1Path(\2)")

    def mended(probe: Probe) -> Probe:
        return evolve(probe, assertion=with_a_path(probe.assertion), call=with_a_path(probe.call))

    tests = tuple((*test, *map(mended, test)) for test in script.tests)
    return await evolve(script, tests=tests).with_its_run_before()


def _before_the_change(subject: Subject, survey: Survey) -> Target | None:
    """Return the subject as the project has it now, or `None` if it is new."""
    file = survey.code.files.get(subject.file.path)
    if file is None:
        return None
    same = (each for each in file.definitions if each.full_name == subject.definition.full_name)
    return next((Target.of(file, definition) for definition in same), None)


def _old_code(old: Target | None) -> str:
    """Show the subject as it is before the change, if it is short. Without it, the model guesses what it gives."""
    code = ShownTarget.of_code(old).text if old else ""
    if not code or len(code) > _LONGEST_OLD_CODE:
        return ""
    return f"Before the change:\n```\n{code}\n```\n"


# Python.


def _python_question(
    values: dict[str, str],
    subject: Subject,
    request: Request,
    example: Symbol | None,
    call: str | None,
    objects: list[RealObject],
) -> Question[list[Probe]]:
    check = partial(_python_probes, subject=subject, request=request)
    begin = "```python\ndef test_change():"
    if call:  # Then all that the model has to write is the result.
        return Question("change.python_probe", values, check, begin=f"{begin}\n    assert {call} ==", stop="\n")

    prompt = "change.python_probe"
    if readable := [number for number, each in enumerate(objects) if each.says_what_it_holds]:
        values = values | {"before": f"example({readable[0]}) gives {objects[readable[0]].description}\n"}
        begin += f"\n    {subject.top_name.lower()} = example({readable[0]})\n    assert"
    elif example and not example.definition.owner and "()" not in example.lines[0]:  # It shows a fixture.
        prompt = "change.probe_by_example"
        values = values | {"example": "\n".join(example.lines)}
        begin = f"```python\n{opening_of_test('test_change', example)}"
    return Question(prompt, values, check, begin=begin, pattern=_SHORT_TEST, stop=_END_OF_BLOCK)


def _call_written_out(words: str, name: str) -> str | None:
    """Return a call of `name` on plain values that the request has, such as `total([])`, unless it is to raise."""
    if _NAME_OF_AN_ERROR.search(words):
        return None
    for start in re.finditer(rf"(?<![\w.]){re.escape(name)}\((?!\))", words):
        rest = words[start.start() :]
        for end in re.finditer(r"\)", rest):
            call = rest[: end.end()]
            with suppress(SyntaxError, ValueError):
                names = [node for node in ast.walk(ast.parse(call, "<edited>")) if isinstance(node, ast.Name)]
                if len(names) == 1:
                    return call
    return None


async def _python_probes(reply: str, subject: Subject, request: Request) -> list[Probe]:
    code = re.sub(r"  // .*", "", subject.as_used_in(await as_code(reply)))  # It may not write `#`.
    statements = statements_of(code.split("\n"), subject.file.path)
    if not statements or not isinstance(statements[0], ast.FunctionDef):
        raise Rejected("it is no test that parses")
    function = statements[0]
    body: list[str] = []
    derived: list[str] = []
    for statement in function.body:
        if isinstance(statement, ast.Try):  # As a model writes it, such a test mostly passes either way.
            body += _tests_that_it_raises(statement, subject, request)
        elif not _imports(statement, subject):  # The script has it already, and the model only guesses its module.
            body.append(ast.unparse(statement))
        match statement:
            case ast.Assert(test=ast.Compare(left=left, ops=[ast.Eq()])):
                own = [each for each in _assertions_from_the_request(left, subject, request) if each != body[-1]]
                body += own
                derived += own
    calls = [_python_call_in(ast.parse(statement).body[0]) for statement in body]
    probes = _one_for_each_assertion(list(zip(body, calls, strict=True)), ast.unparse(function.args))
    probes = [evolve(probe, is_derived=probe.assertion in derived) for probe in probes]
    if not request.flags:
        return probes
    # Only a probe that gives a flag can show that the flag works.
    return [probe for probe in probes if any(flag in probe.set_up + probe.assertion for flag in request.flags)]


def _imports(statement: ast.stmt, subject: Subject) -> bool:
    return isinstance(statement, ast.ImportFrom) and [each.name for each in statement.names] == [subject.top_name]


def _python_call_in(assertion: ast.stmt) -> str:
    """Return the expression whose result an assertion is about. The text is empty if that is not plain."""
    match assertion:
        case ast.Assert(test=test) if _compares_two_calls_of_one(test):
            return ast.unparse(test)
        case ast.Assert(test=ast.Compare(left=left, ops=[ast.Eq() | ast.Is()])):
            return ast.unparse(left)
        case ast.Assert(test=call) | ast.With(body=[ast.Expr(value=call) | ast.Assign(value=call)]):
            return ast.unparse(call)
    return ""


def _compares_two_calls_of_one(test: ast.expr) -> bool:
    """Whether a test is like `hash(a) == hash(b)`, where neither side alone is the result."""
    match test:
        case ast.Compare(left=ast.Call(func=one), comparators=[ast.Call(func=other)]):
            return _last_name(one) == _last_name(other)
    return False


def _last_name(callee: ast.expr) -> str:
    return ast.unparse(callee).rpartition(".")[2]


def _tests_that_it_raises(statement: ast.Try, subject: Subject, request: Request) -> Iterator[str]:
    """For each call of the subject in a `try`, yield a test that it raises the error that the request names."""
    error = _NAME_OF_AN_ERROR.search(request.words)
    if not error:
        return
    for node in ast.walk(statement):
        if isinstance(node, ast.Call) and _last_name(node.func) == subject.called_as:
            yield f"with pytest.raises({error[0]}):\n    {ast.unparse(node)}"


def _assertions_from_the_request(tried: ast.expr, subject: Subject, request: Request) -> Iterator[str]:
    """Yield assertions about an expression that the model wrote, whose expected values are not the model's."""
    expression = ast.unparse(tried)
    for text in request.quoted:  # As in "so that I can get 'a, b or c'".
        if repr(text) not in expression and text not in subject.signature:
            yield f"assert {expression} == {text!r}"

    # A new parameter that takes the place of a fixed text must stand in the result where its default did.
    if isinstance(tried, ast.Call):
        defaults = _text_defaults(subject)
        for keyword in tried.keywords:
            if keyword.arg in defaults and request.has_word(keyword.arg):
                plain = copy.copy(tried)
                plain.keywords = [other for other in tried.keywords if other is not keyword]
                by_default = ast.unparse(plain)
                replaced = f"{by_default}.replace({defaults[keyword.arg]!r}, {ast.unparse(keyword.value)})"
                yield f"assert {expression} == {replaced} != {by_default}"


def _text_defaults(subject: Subject) -> dict[str, str]:
    """Return each parameter of the subject whose default is a text that is not empty, with that text."""
    found = re.findall(r"""(\w+)(?::[^=,]+)? ?= ?(["'])([^"'\\]+)\2""", subject.signature)
    return {name: text for name, _, text in found}


# JavaScript.


def _javascript_use(subject: Subject, files: list[SourceFile], survey: Survey) -> Use | None:
    """Return how the tests call the subject. For a method that they never call, it is how they call another."""
    if not files:
        return None
    _, names = javascript_header(subject, files[0], survey.code)
    alike = assertion_like(survey.request, files[0], names)
    if not subject.definition.is_member:
        resolve = survey.code.layout.resolve
        aliases = [
            one.bound
            for file in files
            for one in file.imports
            if not one.name and subject.file.path in resolve(file.path, one)
        ]
        uses = [alike, best_use([subject.called_as, *aliases], files, survey.request)]
        return max(filter(None, uses), key=lambda use: use.words_of(survey.request), default=None)
    others = [each.name for each in subject.file.definitions if each.owner == subject.definition.owner]
    others.sort(key=lambda name: not survey.request.has_word(name))
    return best_use([subject.called_as, *others], files, survey.request) or alike


def _javascript_question(
    values: dict[str, str], subject: Subject, use: Use | None, call: str | None
) -> Question[list[Probe]]:
    begin, pattern = "```js\n", None
    if call:
        begin += f"assert.deepStrictEqual({call},"
    elif use and use.receiver and subject.definition.is_member and subject.called_as == subject.definition.name:
        # The model cannot tell how the object is made, so it only fills in the arguments and the result.
        begin += use.set_up
        method = any_of([f"{use.receiver}.{subject.called_as}("])
        assertion = rf"assert\.(?:throws\(\(\) => |deepEqual\(){method}[^\n]+\n"
        for_its_effect = rf"{method}[^\n]+\nassert\.[^\n]+\n"
        pattern = rf"{any_of([begin])}(?:(?:{assertion}){{1,2}}|{for_its_effect})```"
    return Question(
        "change.javascript_probe", values, _javascript_probes, begin=begin, pattern=pattern, stop=_END_OF_BLOCK
    )


async def _javascript_probes(reply: str) -> list[Probe]:
    language = language_of("probes.mjs")
    assert language
    root = language.parse(as_source(await as_code(reply)))
    if root.has_error:
        raise Rejected("it does not parse")
    nodes = [node for node in root.named_children if node.type not in ("comment", "import_statement")]
    # A model that sees `Cart.prototype.clear =` calls it so, on no object.
    nodes = [node for node in nodes if not re.search(r"require\(|\.prototype\.\w+\(", text_of(node))]
    return _one_for_each_assertion([(text_of(node), _javascript_call_in(node)) for node in nodes])


def _javascript_call_in(assertion: "Node") -> str:
    """Return the expression whose result an assertion is about, which is its first argument."""
    arguments = assertion.named_children[0].child_by_field_name("arguments") if assertion.named_children else None
    if not arguments or not arguments.named_children:
        return ""
    first = arguments.named_children[0]
    body = first.child_by_field_name("body")  # As in `assert.throws(() => parse(''))`.
    if body is None:
        return text_of(first)
    return f"({text_of(first)})()" if body.type == "statement_block" else text_of(body)


def _one_for_each_assertion(statements: list[tuple[str, str]], fixtures: str = "") -> list[Probe]:
    """Split a test at its assertions, since a model that is right about the change is often wrong about the rest.

    Each statement comes with the call that it is about.
    """
    probes, set_up = [], []
    for statement, call in statements:
        if not _ASSERTS.search(statement):
            set_up.append(statement)
        elif not _PROVES_NOTHING.search(statement):
            probes.append(Probe("\n".join(set_up), statement, call, fixtures))
    if not probes:
        raise Rejected("it asserts nothing")
    return probes
