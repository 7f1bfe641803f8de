"""What a job is: a row that names a module, and says when the job is on offer."""

from collections.abc import Awaitable, Callable
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from attrs import frozen

from wisp.journal.outcomes import Outcome, Task
from wisp.workspace.definitions import is_source
from wisp.workspace.files import FILES_AT_A_GLANCE, files_named, first_files
from wisp.workspace.tables.file_table import is_json_array, logs_in
from wisp.workspace.tables.schema import is_log_name, is_table


@frozen(slots=False)
class Project:
    """What a job's `applies` may look at. `request` is the person's whole request, and `input` the text piped to it."""

    directory: Path
    request: str = ""
    input: str = ""

    @cached_property
    def files(self) -> list[str]:
        """The relative paths of as many files as are quick to list. It blocks."""
        return first_files(self.directory)

    def is_data(self, path: Path) -> bool:
        """Whether one of its files is a table or a log. It blocks."""
        return is_table(path) or is_log_name(str(path)) or is_json_array(self.directory / path)


def always(project: Project) -> bool:
    return True


def has_files(project: Project) -> bool:
    return bool(project.files)


def has_more_than_data(project: Project) -> bool:
    """Whether there may be a file that is neither a table nor a log. Among those alone, a question is on data."""
    if len(project.files) >= FILES_AT_A_GLANCE:
        return True
    return not all(project.is_data(Path(path)) for path in project.files)


def has_source(project: Project) -> bool:
    """Whether there may be source code. A project too large to list at a glance may have some further on."""
    return len(project.files) >= FILES_AT_A_GLANCE or any(is_source(Path(path)) for path in project.files)


def has_tables(project: Project) -> bool:
    """Whether there may be a table. Piped text and a file that the request names may be one, whatever their names."""
    named = [path for path, exists in files_named(project.request, project.directory).items() if exists]
    if project.input.strip() or any(Path(path).suffix.lower() in (".json", ".txt", ".dat", ".zip") for path in named):
        return True
    paths = (*project.files, *named)
    return any(is_table(Path(path)) or is_json_array(project.directory / path) for path in paths)


def has_logs(project: Project) -> bool:
    return has_text_to_read(project) or bool(logs_in(project.directory, lambda path: True))


def has_data(project: Project) -> bool:
    return has_tables(project) or has_logs(project) or ".csv" in project.request.lower()


def has_text_to_read(project: Project) -> bool:
    return bool(project.input.strip()) or any(files_named(project.request, project.directory).values())


def has_prose_to_read(project: Project) -> bool:
    """Whether there is text for the model to read. From a few lines of a table or a log, it could only guess."""
    named = [path for path, exists in files_named(project.request, project.directory).items() if exists]
    return bool(project.input.strip()) or any(not is_table(Path(path)) and not is_log_name(path) for path in named)


def has_a_number(project: Project) -> bool:
    return any(map(str.isdigit, project.request))


def is_in_git(project: Project) -> bool:
    return any((folder / ".git").exists() for folder in (project.directory, *project.directory.parents))


class AnotherJob(Exception):
    """A job raises this, before it has changed anything, on finding that its task is one for the job `name`.

    That job gets the same context, so a question can never be handed to a job that writes.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name


@frozen
class Job:
    """A kind of task, as a row of the table of jobs.

    Its prompts, and what the plan knows of it, are in `resources/prompts/jobs/NAME.toml`.

    Attributes:
        module: The module that has `async def run(task, context) -> Outcome`. It is imported on first use.
        may_write: Whether `run` gets a `WritingContext`. A plain `JobContext` has no way to change a file.
        needs: The tools that a thread must have for the job to be on offer.
        applies: Whether the job suits a project. It runs before every plan, so it must be quick.
        is_reversible: Whether its work can be taken back, and so may be tried a second time.
    """

    name: str
    module: str
    may_write: bool = False
    needs: tuple[str, ...] = ("read_file",)
    applies: Callable[[Project], bool] = always
    is_reversible: bool = True

    @property
    def run(self) -> Callable[[Task, Any], Awaitable[Outcome]]:
        run: Callable[[Task, Any], Awaitable[Outcome]] = import_module(self.module).run
        return run
