"""`wisp config` shows and changes the settings."""

from pathlib import Path

import click
from attrs import evolve
from click.shell_completion import CompletionItem

from wisp.audit.events.turns import ConfigChange
from wisp.base.wire import pretty
from wisp.config import view
from wisp.config.edit import set_from_text
from wisp.config.home import Home
from wisp.config.load import load
from wisp.config.settings import KEYS
from wisp.faces.cli.group import group_with_default
from wisp.faces.cli.output import print_data, print_note, print_table
from wisp.faces.cli.sessionless import load_settings, record_events
from wisp.models.names import as_stored


def _complete_key(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    return [CompletionItem(key.name, help=key.rules.help) for key in KEYS if key.name.startswith(typed)]


def _complete_value(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    choices: list[str] = []
    for key in KEYS:
        if key.locate(context.params["key"]):
            choices += key.choices
    return [choice for choice in choices if choice.startswith(typed)]


key_argument = click.argument("key", shell_complete=_complete_key)


command = group_with_default(
    "show", "Show and change the settings in config.json. A change applies from the next start."
)


@command.command()
def show() -> None:
    """Print the settings in force, as JSON."""
    home, settings = load_settings()
    print_data(pretty(view.effective(settings, home, Path.cwd())))


@command.command("list")
def list_keys() -> None:
    """List every key with its value and meaning."""
    _, settings = load_settings()
    rows = [(name, view.as_text(value), meaning) for name, value, meaning in view.listed(settings)]
    print_table(("KEY", "VALUE", "MEANING"), rows)


@command.command()
@key_argument
def get(key: str) -> None:
    """Print one setting."""
    _, settings = load_settings()
    print_data(view.as_text(view.value_of(settings, key)))


@command.command("set", context_settings={"ignore_unknown_options": True})
@key_argument
@click.argument("value", shell_complete=_complete_value)
def set_key(key: str, value: str) -> None:
    """Change one setting. A list is a JSON array, or words split by commas or spaces."""
    _change(key, value)


@command.command()
@key_argument
def unset(key: str) -> None:
    """Return one setting to its default."""
    _change(key, None)


def _change(key: str, text: str | None) -> None:
    """Set `key` to `text`, or to its default if `text` is `None`. The change is audited and printed."""
    home = Home.locate()
    change = set_from_text(home, key, text, as_stored)
    settings = load(home).settings
    audit_settings = settings
    if key == "audit.enabled":  # Turning the log off is the last thing that it records.
        audit_settings = evolve(settings, audit=evolve(settings.audit, enabled=True))
    record_events("config", home, audit_settings, ConfigChange(key, change.old, change.new, "cli", None))
    line = f"{key} = {view.as_text(view.value_of(settings, key))}"
    if text is None:
        line += " (the default)"
    print_data(line)
    if change.weakens:
        print_note(f"this lowers wisp's guard; to take it back: wisp config unset {key}")
