"""Writing the files that a rename, a move or a replacement planned, between two runs of the tests."""

from collections.abc import Mapping
from pathlib import Path

import trio
from attrs import frozen

from wisp.base.errors import WispError
from wisp.base.files import open_regular
from wisp.jobs.code.testing import NoTests, TestRun, run_the_tests
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Diff, NotDone
from wisp.workspace.diffs import patch
from wisp.workspace.edits import Exactly
from wisp.workspace.text_file import EditRefused, TextFile, as_shown

_MOST_SUGGESTED_LINES = 80


@frozen
class Plan:
    """The text of each file `after` the change, and as it was read `before`. A new file has none before.

    A file that is `moved`, from a path to a path, is moved first, and its texts are under the new path.
    """

    before: Mapping[str, str]
    after: Mapping[str, str]
    moved: tuple[str, str] | None = None

    @property
    def suggestion(self) -> Diff:
        patches = (f"--- {path}\n{patch(self.before.get(path, ''), text)}" for path, text in self.after.items())
        return Diff("\n".join("".join(patches).split("\n")[:_MOST_SUGGESTED_LINES]), applied=False)


async def baseline(plan: Plan, context: WritingContext) -> TestRun | NoTests:
    """The tests as they are before the change. A run that fails before any test passes can judge nothing."""
    run = await run_the_tests([*plan.after, *(plan.moved or ())], context)
    if isinstance(run, TestRun) and not run.says_something:
        return NoTests(f"`{run.line}` fails even without the change")
    return run


async def apply(plan: Plan, before: TestRun | NoTests, context: WritingContext) -> TestRun | NoTests | NotDone:
    """Make the edits, and run the tests again. If they are worse it is `NotDone`, which takes the edits back."""
    if plan.moved:
        await context.move(*plan.moved)
    edits = await trio.to_thread.run_sync(_edits, plan, context.directory)
    for path, edit in edits.items():
        await context.edit(path, edit)
    if isinstance(before, NoTests):
        return before
    after = await run_the_tests([*plan.after, *(plan.moved or ())], context)
    if isinstance(after, NoTests):
        return NotDone(f"after the change {after.why}, so it was taken back")
    if after.is_worse_than(before):
        return NotDone(f"with the change {after.verdict}, so it was taken back", (after.shown,))
    return after


def tested(run: TestRun | NoTests) -> str:
    """The words for what the tests say of a change that was kept."""
    if isinstance(run, NoTests):
        return f"no test ran, as {run.why}"
    return run.verdict if run.run.passed else f"{run.verdict}, as before"


def _edits(plan: Plan, top: Path) -> dict[str, Exactly]:
    """Each file keeps its line endings and its byte order mark."""
    edits = {}
    for path, text in plan.after.items():
        if path not in plan.before:
            edits[path] = Exactly(None, _encoded(text, TextFile(Path(path), "")))
            continue
        with open_regular(top / path) as opened:
            content = opened.read()
        file = TextFile.of(Path(path), content)
        if file.text != plan.before[path]:
            raise WispError(f"{path} changed while wisp was reading the project; ask again")
        edits[path] = Exactly(content, _encoded(text, file))
    return edits


def _encoded(text: str, file: TextFile) -> bytes:
    """`text` in the file's form. Text that comes from another file must be in the same encoding."""
    if as_shown(text) != text and as_shown(file.text) == file.text:
        raise EditRefused(
            f"the text for {file.path} comes from a file that is not saved as UTF-8; convert that first with iconv"
        )
    file.check_encoding(text, may_lose=file.text)
    return file.encode(text)
