"""The job `one_liner`: show a shell command that does what was asked, with its risk. Nothing is run."""

import re

import trio

from wisp.jobs.context import JobContext
from wisp.jobs.everyday.shell_lines import missing_programs, shown_with_risk, write_line
from wisp.journal.outcomes import Command, Done, Outcome, Task, Unsure

# A regular expression or a line of a crontab parses as a shell line too.
_STARTS_AS_A_COMMAND = re.compile(r"[({\[!]* *(?:[A-Za-z_][\w.+-]*|[.~$]*/[\w./-]+|7z\w?)(?:[ =;|]|$)")


async def run(task: Task, context: JobContext) -> Outcome:
    written = await write_line(task.in_full, context, is_only_shown=True)
    if not _STARTS_AS_A_COMMAND.match(written.rated.line):
        return Unsure("", (Command(written.rated.line),), doubt="it is no command, and wisp has no way to check it")
    shown = (shown_with_risk(written.rated),)
    if missing := await trio.to_thread.run_sync(missing_programs, written.rated):
        return Unsure("", shown, doubt=f"it needs what is not installed here: {', '.join(missing)}")
    if written.doubt:
        return Unsure("", shown, doubt=written.doubt)
    return Done("", shown, checked=f"it parses, and {written.votes} agree; it was not run")
