"""The table of subcommands, and the click group that imports and runs the chosen one."""

import gc
import shlex
from collections.abc import Sequence
from importlib import import_module

import click
from click.shell_completion import CompletionItem

from wisp import __version__
from wisp.base.errors import UsageError, nearest

# For each subcommand: its module under `wisp.faces`, and its line in `wisp --help`. A module with one subcommand calls
# it `command`. A module with several has a function `command_named(name)`.
COMMANDS = {
    "chat": ("chat.command", "Hold a conversation, and be asked before anything risky."),
    "respond": ("cli.respond", 'Answer one prompt. This is the default: wisp "…".'),
    "fix": ("cli.fix", "Change the source until the tests, or a command, pass."),
    "watch": ("watch.command", "Run a command whenever files change, and say what broke."),
    "triage": ("cli.condensers", "List the failures in a build's or a test run's output."),
    "summarise-diff": ("cli.condensers", "Summarise a diff, a line for each file."),
    "draft": ("cli.condensers", "Draft a commit message, a pull request or a changelog line."),
    "scan": ("cli.condensers", "Find credentials and personal data."),
    "redact": ("cli.condensers", "Replace credentials and personal data with markers."),
    "condense-log": ("cli.condensers", "Reduce a log to its distinct messages."),
    "json-shape": ("cli.condensers", "Outline the structure of JSON."),
    "dependency-audit": ("cli.condensers", "Reduce an npm, cargo or pip audit to what needs action."),
    "flaky-tests": ("cli.condensers", "Find the tests whose outcome differs between runs."),
    "hot-paths": ("cli.condensers", "Say where a profile's time goes."),
    "raw-output": ("cli.raw_output", "Print a part of what a condenser's command printed."),
    "setup": ("setup.command", "Set wisp up in Claude Code, Codex or Cursor."),
    "mcp": ("mcp.command", "Serve a coding agent over MCP."),
    "acp": ("acp.command", "Serve an editor over the Agent Client Protocol."),
    "diff": ("cli.undo", "Show what the last turn changed here."),
    "undo": ("cli.undo", "Take back what the last turn changed here."),
    "models": ("cli.models", "List, pull, enable and check models."),
    "engine": ("cli.engine", "See or stop the embedded engine."),
    "tools": ("cli.tools", "List the model's tools."),
    "servers": ("cli.servers", "Pick other MCP servers' tools for the model."),
    "approvals": ("cli.approvals", "Answer waiting commands, and revoke standing approvals."),
    "facts": ("cli.facts", "Keep or drop the facts that MCP clients propose."),
    "classifier": ("cli.classifier", "List, train and measure the risk classifier."),
    "questions": ("cli.questions", "Answer what models have asked in MCP servers."),
    "notify": ("cli.notify", "Show a notification."),
    "logs": ("cli.logs", "Read or follow the audit log."),
    "config": ("cli.config", "Show and change settings."),
    "doctor": ("doctor.command", "Check the set-up, and say how to mend it."),
    "completion": ("cli.completion", "Print the Tab completion script for bash, zsh or fish."),
}

_OWN_FLAGS = ("-h", "--help", "--version")
_RESPOND_WAS_IMPLIED = "wisp.implied"  # A key in click's `Context.meta`.
_TYPO_LIKENESS = 0.74  # How like a subcommand's name a word must be, from 0 to 1, to count as a typo of it.


class _LazyGroup(click.Group):
    """A group that finds its subcommands in `COMMANDS`, and takes any other first word as a prompt for `respond`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module_name, _ = COMMANDS[cmd_name]
        # The import makes many objects and no garbage, so the collector need not search them, now or later.
        gc.disable()
        module = import_module(f"wisp.faces.{module_name}")
        gc.freeze()
        gc.enable()
        command: click.Command = module.command if hasattr(module, "command") else module.command_named(cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        """Complete the first word from the table, since click's own way would import every subcommand."""
        if incomplete.startswith("-"):
            respond = self.get_command(ctx, "respond")
            assert respond
            return respond.shell_complete(ctx, incomplete)
        return [
            CompletionItem(name, help=summary) for name, (_, summary) in COMMANDS.items() if name.startswith(incomplete)
        ]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[:1] == ["help"]:
            args = [*args[1:], "--help"]
        if args == ["version"]:  # As a prompt, it could start the download of a model.
            args = ["--version"]
        is_completing_first_word = ctx.resilient_parsing and not args
        names_a_command = bool(args) and args[0] in (*COMMANDS, *_OWN_FLAGS)
        if not is_completing_first_word and not names_a_command:
            ctx.meta[_RESPOND_WAS_IMPLIED] = True
            args = ["respond", *args]
        return super().parse_args(ctx, args)


def group_with_default(default: str, about: str) -> click.Group:
    """Make a group that runs its subcommand `default` when none is named."""

    @click.group(invoke_without_command=True, help=about)
    @click.pass_context
    def group(context: click.Context) -> None:
        if context.invoked_subcommand is None:
            context.invoke(group.commands[default])

    return group


def refuse_mistyped_command(ctx: click.Context, word: str) -> None:
    """Raise `UsageError` if `word`, which is about to become a prompt, was probably meant as a subcommand."""
    is_one_word = word.replace("-", "").replace("_", "").isalnum()
    if not ctx.meta.get(_RESPOND_WAS_IMPLIED) or not is_one_word:
        return
    meant = nearest(word, COMMANDS, cutoff=_TYPO_LIKENESS)
    if meant is None:
        return
    other_way = f"To send it to the model: wisp respond {word}"
    if word == meant:
        raise UsageError(f"{word} must come before its flags\n{other_way}")
    raise UsageError(f"no command {word}; did you mean {meant}?\n{other_way}")


def _show_version(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from wisp.base.version import full_version  # It imports subprocess, which --help does not need.

        click.echo(full_version(__version__))
        ctx.exit()


@click.group(
    cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]}, subcommand_metavar="PROMPT | COMMAND"
)
@click.option(
    "--version", is_flag=True, is_eager=True, expose_value=False, callback=_show_version, help="Show the version."
)
def wisp() -> None:
    """Let a model on this machine do real work: sandboxed, approved and audited.

    \b
      wisp "what does setup.cfg configure?"
      wisp "change the port in app.toml to 8080"
      cat build.log | wisp "why did it fail?"
    """


def shell_line(words: Sequence[str]) -> str:
    """Turn the words after `--` into a line for the shell.

    A single word is taken as a whole line, pipes and all. Several words are a program and its arguments.
    """
    if len(words) == 1:
        return words[0]
    return shlex.join(words)
