"""`wisp completion` prints the script for a shell's Tab completion."""

import click
from click.shell_completion import get_completion_class

from wisp.faces.cli.output import print_data


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script that makes Tab complete wisp's commands, flags, tools and settings.

    \b
      bash, in ~/.bashrc:   eval "$(wisp completion bash)"
      zsh, in ~/.zshrc:     eval "$(wisp completion zsh)"
      fish, once:           wisp completion fish > ~/.config/fish/completions/wisp.fish
    """
    completion = get_completion_class(shell)
    assert completion
    print_data(completion(context.find_root().command, {}, "wisp", "_WISP_COMPLETE").source())
