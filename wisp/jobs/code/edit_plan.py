"""Write the files that a rename, a move or a replacement has planned, and test the project before and after."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import trio
from attrs import frozen

from wisp.base.errors import WispError
from wisp.base.filesystem import open_regular
from wisp.jobs.code.testing import NoTests, TestRun, run_the_tests
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Diff, Done, NotDone, Place, Unsure
from wisp.workspace.diffs import patch
from wisp.workspace.edits import Exactly
from wisp.workspace.text_file import EditRefused, TextFile, as_shown

_MOST_SUGGESTED_LINES = 80
_MOST_PLACES_IN_A_QUESTION = 30


@frozen
class EditPlan:
    """The text of each file as it was read `before` the change, and as it is to be `after`.

    A new file has no text before. A file that is `moved`, from one path to another, is moved first, and both its texts
    are under the new path.
    """

    before: Mapping[str, str]
    after: Mapping[str, str]
    moved: tuple[str, str] | None = None

    @property
    def paths(self) -> list[str]:
        return [*self.after, *(self.moved or ())]

    @property
    def suggestion(self) -> Diff:
        """The start of the change as a diff, to show when it is not made."""
        text = "".join(f"--- {path}\n{patch(self.before.get(path, ''), new)}" for path, new in self.after.items())
        return Diff("\n".join(text.split("\n")[:_MOST_SUGGESTED_LINES]), applied=False)


async def ask_person(question: str, places: Sequence[Place], context: WritingContext) -> bool | None:
    """Show places that wisp cannot judge, and ask whether to change them. Returns None if nobody answers."""
    lines = [f"{place.location}: {place.lines[0].strip()}" for place in places[:_MOST_PLACES_IN_A_QUESTION]]
    if len(places) > len(lines):
        lines.append(f"and {len(places) - len(lines)} more")
    tools = context.tools
    reason = "wisp cannot tell whether this is meant"
    return await tools.place.gate.ask_person(question, reason, "\n".join(lines), context.directory, tools.audit)


async def run_tests_before(plan: EditPlan, context: WritingContext) -> TestRun | NoTests:
    """Run the tests as they are before the change. A run that fails before any test passes can judge nothing."""
    run = await run_the_tests(plan.paths, context)
    if isinstance(run, TestRun) and not run.says_something:
        return NoTests(f"`{run.line}` fails even without the change")
    return run


async def apply_plan(plan: EditPlan, before: TestRun | NoTests, context: WritingContext) -> TestRun | NoTests | NotDone:
    """Make the edits, and run the tests again.

    If the tests are worse than `before`, the result is a `NotDone`. A job that returns it has its edits taken back.
    """
    if plan.moved:
        await context.move(*plan.moved)
    edits = await trio.to_thread.run_sync(_edits, plan, context.directory)
    for path, edit in edits.items():
        await context.edit(path, edit)
    if isinstance(before, NoTests):
        return before
    after = await run_the_tests(plan.paths, context)
    if isinstance(after, NoTests):
        return NotDone(f"after the change {after.why}, so it was taken back")
    if after.is_worse_than(before):
        return NotDone(f"with the change {after.verdict}, so it was taken back", (after.shown,))
    return after


def describe_tests(run: TestRun | NoTests) -> str:
    """Say in a clause what the tests made of a change that was kept."""
    if isinstance(run, NoTests):
        return f"no test ran, as {run.why}"
    if run.run.passed:
        return run.verdict
    return f"{run.verdict}, as before"


def combine(outcomes: Sequence[Done | Unsure], doubts: Sequence[str] = ()) -> Done | Unsure:
    """Join the outcomes of several parts of one task. The whole is unsure if a part is, or if there are `doubts`."""
    summary = " ".join(outcome.summary for outcome in outcomes if outcome.summary)
    findings = tuple(finding for outcome in outcomes for finding in outcome.findings)
    all_doubts = [*(outcome.doubt for outcome in outcomes if isinstance(outcome, Unsure)), *doubts]
    if all_doubts:
        return Unsure(summary, findings, doubt="; ".join(dict.fromkeys(all_doubts)))
    checks = [outcome.checked for outcome in outcomes if isinstance(outcome, Done)]
    return Done(summary, findings, checked="; ".join(dict.fromkeys(checks)))


def _edits(plan: EditPlan, top: Path) -> dict[str, Exactly]:
    """Turn the plan's texts into bytes. Each file keeps its line endings and its byte order mark."""
    edits = {}
    for path, text in plan.after.items():
        if path not in plan.before:
            edits[path] = Exactly(None, _encode(text, TextFile(Path(path), "")))
            continue
        with open_regular(top / path) as opened:
            content = opened.read()
        file = TextFile.of(Path(path), content)
        if file.text != plan.before[path]:
            raise WispError(f"{path} changed while wisp was reading the project; ask again")
        edits[path] = Exactly(content, _encode(text, file))
    return edits


def _encode(text: str, file: TextFile) -> bytes:
    """Encode `text` as the file is encoded. Text that was moved from a file in another encoding is refused."""
    if as_shown(text) != text and as_shown(file.text) == file.text:
        raise EditRefused(
            f"the text for {file.path} comes from a file that is not saved as UTF-8; convert that first with iconv"
        )
    file.check_encoding(text, may_lose=file.text)
    return file.encode(text)
