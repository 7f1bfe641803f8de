"""The `run_command` tool."""

from attrs import frozen

from wisp.base.arguments import argument
from wisp.base.text import byte_size
from wisp.journal.results import CommandResult, Refused
from wisp.shell.access import Need
from wisp.shell.shell import Command, CommandRefused, Outcome
from wisp.tools.dispatch import refused
from wisp.tools.tool import ToolContext, built_in


@frozen
class _CommandArguments:
    command: str = argument("The shell command line.", least=1)
    working_directory: str | None = argument("Default: the project folder.", None)
    timeout_seconds: int | None = argument("A longer time limit, for slow commands.", None, least=1)
    outside_sandbox: bool = argument("Only after the sandbox refused it; the user is asked.", False)
    needs: Need | None = argument("Only when a result says so.", None)


async def run_line(command: Command, context: ToolContext) -> CommandResult | Refused:
    """Run a command through the policy, the gate and the sandbox. A refusal is returned as a result."""
    try:
        return result_of(command.line, await context.place.shell.run(command, context.audit))
    except CommandRefused as refusal:
        return refused(command.line, refusal)


def result_of(line: str, outcome: Outcome) -> CommandResult:
    """Turn what the shell gave for `line` into a tool's result."""
    out, err = outcome.stdout, outcome.stderr
    lost = sum(stream.total_bytes - byte_size(stream.text) for stream in (out, err) if stream.cut)
    status, notes = outcome.exit_status, outcome.notes
    return CommandResult(line, status, out.text, err.text, notes, outcome.timed_out, outcome.seconds, lost)


async def _run(arguments: _CommandArguments, context: ToolContext) -> CommandResult | Refused:
    directory = arguments.working_directory or None
    command = Command(
        arguments.command, directory, arguments.timeout_seconds, arguments.outside_sandbox, needs=arguments.needs
    )
    return await run_line(command, context)


RUN_COMMAND = built_in(
    "run_command",
    "Run a shell command. Add options only if a result says to.",
    _CommandArguments,
    _run,
    effect="execute",
    limits="Runs in bash with no input, after the policy and the gate, in the sandbox, within a time limit. "
    "Long output is shown as its head and tail.",
    example="Use run_command to run exactly: git status --short . Report the exit status and the output.",
)
