"""The job `one_liner`: show a shell command that does what was asked, with its risk. Nothing is run."""

import trio

from wisp.jobs.context import JobContext
from wisp.jobs.everyday.shell_lines import missing_programs, shown_with_risk, write_line
from wisp.journal.outcomes import Done, Outcome, Task, Unsure


async def run(task: Task, context: JobContext) -> Outcome:
    written = await write_line(task.in_full, context, is_only_shown=True)
    shown = (shown_with_risk(written.rated),)
    if missing := await trio.to_thread.run_sync(missing_programs, written.rated):
        return Unsure("", shown, doubt=f"it needs what is not installed here: {', '.join(missing)}")
    if written.doubt:
        return Unsure("", shown, doubt=written.doubt)
    return Done("", shown, checked=f"it parses, and {written.votes} agree; it was not run")
