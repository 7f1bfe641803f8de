"""Why the project's tests fail: run them, and show the failure and the code that is likeliest at fault."""

import re
from contextlib import suppress

import trio

from wisp.base.text import counted, one_line, shorten
from wisp.jobs.asking import NoAnswer, Question, as_text
from wisp.jobs.code import changed
from wisp.jobs.code.definition_ranking import is_declaration_only
from wisp.jobs.code.line_ranking import statement_at
from wisp.jobs.code.subjects import place_at
from wisp.jobs.context import JobContext
from wisp.jobs.repair.brief import Brief
from wisp.jobs.repair.diagnose import NO_CHECK, Diagnosis, check_meant
from wisp.jobs.repair.failures import Failure
from wisp.jobs.repair.suspects import SHORT_FUNCTION, Suspect
from wisp.journal.outcomes import Command, Done, Finding, Outcome, Place, Prose, Task, Unsure
from wisp.workspace.code_map import CodeMap
from wisp.workspace.files import is_test
from wisp.workspace.names.uses import is_common_member
from wisp.workspace.text_file import indent_of

_SHOWN_SUSPECTS = 3
# How many times the next suspect's score, or its share of the coverage, the first must have to be named as the cause.
_CLEAR_LEAD, _CLEAR_LEAD_IN_COVERAGE = 1.5, 2
_MOST_TOKENS = 90
_NO_SUCH_MEMBER = re.compile(
    r"(?:'(?P<owner>\w+)' object has no attribute '|\.(?=[\w$]+ is not a function))(?P<name>[\w$]+)"
)
_LONGEST_VALUE, _LINES_OF_A_REST, _LINES_FROM_A_CONDITION = 90, 12, 3


async def run(task: Task, context: JobContext) -> Outcome:
    line = await trio.to_thread.run_sync(check_meant, task.in_full, context.directory)
    if not line:
        return NO_CHECK
    await context.step(f"running {line}")
    result, diagnosis = await context.diagnose_tests(line, task.in_full)
    if diagnosis is None:
        return Done(f"No test fails: `{line}` passes.", checked=f"a run of `{line}`")

    suspects = diagnosis.suspects[:_SHOWN_SUSPECTS]
    failure = diagnosis.failure_for(*suspects[:1])
    output = Command(line, result.exit_status, failure.message)
    what_fails = f"`{shorten(failure.name or line, 120)}` fails"
    if others := len(diagnosis.evidence.failures) - 1:
        what_fails += f", with {counted(others, 'other failure')}"
    what_fails += _what_went_wrong(failure)
    if missing := await trio.to_thread.run_sync(_name_that_is_nowhere, failure, diagnosis.code):
        summary = f"{what_fails}\n`{missing}` is not defined: none of the project's code has that name."
        shown: tuple[Finding, ...] = (*_failing_statement(failure, diagnosis.code), output)
        return Done(summary, shown, checked=f"a run of `{line}`, and a search of the source")
    if not suspects:
        return Unsure(what_fails, (output,), doubt="the output points to no source of the project but its tests")

    best, *others_suspected = map(diagnosis.place_of, suspects)
    context.found(output, best)
    findings: list[Finding] = [
        _in_its_setting(best, suspects[0], diagnosis.code),
        *await _uncommitted_change_of(suspects[0], context),
    ]
    if not context.model.is_small:  # A small model's reason is nearly always wrong, and sounds right.
        findings += await _explanation(suspects[0], diagnosis, context)
    findings += [*_failing_statement(failure, diagnosis.code), output]
    if others_suspected:
        findings += [Prose("Less likely:", by_wisp=True), *others_suspected]
    summary = f"{what_fails}\nThe likeliest fault is in `{suspects[0].span.name or best.location}`:"
    if not _is_clear(suspects):
        return Unsure(summary, tuple(findings), doubt="the evidence does not single out one function")
    return Done(summary, tuple(findings), checked=f"a run of `{line}`")


def _what_went_wrong(failure: Failure) -> str:
    """End the sentence that a test fails: with what it got and wanted, or else with the start of its message."""
    if failure.actual and failure.expected:
        got, wanted = (shorten(one_line(each), _LONGEST_VALUE) for each in (failure.actual, failure.expected))
        return f". It gets `{got}`, where it expects `{wanted}`."
    first_line = failure.message.strip().partition("\n")[0]
    return f": {shorten(first_line, 2 * _LONGEST_VALUE)}" if failure.name and first_line else "."


def _name_that_is_nowhere(failure: Failure, code: CodeMap) -> str:
    """Return a member that a test asks of the project's code, if only tests and types have its name. It blocks.

    A member of a text or a list is not missing from the project. Then the code has returned the wrong thing.
    """
    found = _NO_SUCH_MEMBER.search(failure.message)
    if not found or failure.stack:
        return ""
    name, owner = found["name"], found["owner"]
    is_ours = bool(code.named(owner)) if owner else not is_common_member(name)
    is_nowhere = all(is_test(file.path) or is_declaration_only(file.path) for file in code.mentioning(name))
    return name if is_ours and is_nowhere else ""


def _in_its_setting(place: Place, suspect: Suspect, code: CodeMap) -> Place:
    """Show the likeliest line under the condition that leads to it, and with the rest of its function if that is short.

    A wrong value is mostly made in that rest, unless the line raises the error.
    """
    file, line, span = code.files[suspect.span.path], suspect.lines[0], suspect.span
    depth = len(indent_of(file.lines[line - 1]))
    above = range(line - 1, max(span.first, line - 1 - _LINES_FROM_A_CONDITION), -1)
    opening = (n for n in above if file.lines[n - 1].strip() and len(indent_of(file.lines[n - 1])) < depth)
    first = next(opening, line)
    last = line + len(statement_at(file, line)) - 1
    if span.last - line < _LINES_OF_A_REST and suspect.evidence["stack"] < 1:
        last = span.last
    return place_at(file, first, last - first + 1, place.label)


def _is_clear(suspects: tuple[Suspect, ...]) -> bool:
    """Whether the first stands well above the rest, by what the tests really ran, and the next is no newer."""
    best, *others = suspects
    if not others:
        return True
    if not best.evidence["stack"] and best.evidence["changed"] < others[0].evidence["changed"]:
        return False
    coverage = best.evidence["coverage"]
    if coverage > _CLEAR_LEAD_IN_COVERAGE * max(other.evidence["coverage"] for other in others):
        return True
    was_seen = coverage > 0 or best.evidence["stack"] == 1
    return was_seen and best.score >= _CLEAR_LEAD * others[0].score


async def _uncommitted_change_of(suspect: Suspect, context: JobContext) -> list[Finding]:
    """Return what has changed in a suspect since the last commit, which is the cause more often than not."""
    if not suspect.evidence["changed"]:
        return []
    span = suspect.span
    files = await changed.since("HEAD", [span.path], context)
    for file in files:
        file.hunks = [hunk for hunk in file.hunks if span.first - len(hunk.lines) < hunk.start <= span.last]
    diff = await changed.as_a_diff(files, context)
    return [Prose("It has this change, which is not committed:", by_wisp=True), *diff] if diff else []


def _failing_statement(failure: Failure, code: CodeMap) -> list[Place]:
    """Return the statement of the test that fails. It has the input, which a message often lacks."""
    if failure.test_place is None:
        return []
    path, line = failure.test_place
    file = code.files[path]
    statement = statement_at(file, line)
    if statement[-1].rstrip().endswith(":"):  # As in `with pytest.raises(ValueError):`.
        statement += statement_at(file, line + len(statement))
    return [place_at(file, line, len(statement), "the test fails here")]


async def _explanation(suspect: Suspect, diagnosis: Diagnosis, context: JobContext) -> list[Prose]:
    await context.step(f"reading {suspect.span.name or suspect.span.path}")
    values = Brief(diagnosis.code_of(suspect, SHORT_FUNCTION), diagnosis.failure_for(suspect)).values()
    question = Question("why_failing.why", values, as_text, stop="\n", max_tokens=_MOST_TOKENS, takes_instructions=True)
    with suppress(NoAnswer):
        return [Prose(f"The model's reading, not checked: {await context.ask(question)}")]
    return []
