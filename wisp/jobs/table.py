"""The table of jobs. The plan, `wisp --job` and a large model's tools are all made from it."""

from wisp.base.errors import UsageError, did_you_mean
from wisp.jobs.job import (
    Job,
    has_a_number,
    has_data,
    has_files,
    has_logs,
    has_more_than_data,
    has_prose_to_read,
    has_source,
    has_tables,
    is_in_git,
)

JOBS: tuple[Job, ...] = (
    # Questions about code.
    Job("overview", "wisp.jobs.code.overview", applies=has_files),
    Job("explain", "wisp.jobs.code.explain", applies=has_more_than_data),
    Job("find", "wisp.jobs.code.find", applies=has_more_than_data),
    Job("callers", "wisp.jobs.code.callers", applies=has_source),
    Job("inventory", "wisp.jobs.code.inventory", applies=has_source),
    Job("history", "wisp.jobs.code.history_job", needs=("run_command",), applies=is_in_git),
    Job("review", "wisp.jobs.code.review", needs=("run_command",), applies=is_in_git),
    Job("why_failing", "wisp.jobs.code.why_failing", needs=("read_file", "run_command"), applies=has_more_than_data),
    # Questions about data.
    Job("table", "wisp.jobs.data.table_job", applies=has_tables),
    Job("log", "wisp.jobs.data.log", applies=has_logs),
    Job("files", "wisp.jobs.data.files_job", applies=has_files),
    Job("export", "wisp.jobs.data.export", may_write=True, needs=("read_file", "edit_file"), applies=has_data),
    # Changes.
    Job("rename", "wisp.jobs.code.rename", may_write=True, needs=("edit_file",), applies=has_files),
    Job("move", "wisp.jobs.code.move", may_write=True, needs=("edit_file",), applies=has_source),
    Job("replace", "wisp.jobs.code.replace", may_write=True, needs=("edit_file",), applies=has_files),
    Job("change", "wisp.jobs.change.change_job", may_write=True, needs=("edit_file",)),
    Job(
        "fix",
        "wisp.jobs.repair.fix_job",
        may_write=True,
        needs=("edit_file", "run_command"),
        applies=has_more_than_data,
    ),
    # Everyday kinds.
    Job("read", "wisp.jobs.everyday.read", applies=has_prose_to_read),
    Job("run", "wisp.jobs.everyday.run", may_write=True, needs=("run_command",), is_reversible=False),
    Job("computer", "wisp.jobs.everyday.computer", needs=("system_info",)),
    Job("commit_message", "wisp.jobs.everyday.commit_message", needs=("run_command",), applies=is_in_git),
    Job("undo", "wisp.jobs.everyday.undo_job", may_write=True, needs=("edit_file",), is_reversible=False),
    Job("one_liner", "wisp.jobs.everyday.one_liner", needs=()),
    Job("calculate", "wisp.jobs.everyday.calculate", needs=(), applies=has_a_number),
)


def job_named(name: str) -> Job:
    jobs = {job.name: job for job in JOBS}
    if name not in jobs:
        raise UsageError(f"there is no job {name}{did_you_mean(name, jobs) or '; the jobs are ' + ', '.join(jobs)}")
    return jobs[name]
