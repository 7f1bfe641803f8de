"""`wisp notify` shows a notification."""

from typing import get_args

import click

from actors import spawn
from wisp.audit.events.tools import Notification
from wisp.base.errors import WispError
from wisp.faces.cli.event_loop import run
from wisp.faces.cli.output import print_aside
from wisp.faces.cli.sessionless import load_settings, open_command_audit
from wisp.notify.notice import Notice
from wisp.notify.notifier import Notifications, Notifier
from wisp.notify.routes import RouteName, Routes


@click.command()
@click.argument("message")
@click.option("--title", metavar="TEXT", default="wisp", show_default=True, help="The first line.")
@click.option("--subtitle", metavar="TEXT", default="", help="A line under the title.")
@click.option("--sound", is_flag=True, help="Ask for a sound.")
@click.option("--route", type=click.Choice(get_args(RouteName), case_sensitive=False), help="Try only this route.")
def command(message: str, title: str, subtitle: str, sound: bool, route: RouteName | None) -> None:
    """Show a notification, through the first route that works. Exits 1 if none does."""
    home, settings = load_settings()

    async def post() -> Notification:
        async with (
            open_command_audit("notify", home, settings) as audit,
            spawn(Notifier(settings.notifications)) as notifier,
        ):
            notifications = Notifications(notifier, Routes(terminal=True, only=route))
            return await notifications.post(Notice(title, message, subtitle, sound), "user", audit)

    event = run(post)
    if event.outcome == "refused":
        raise WispError(f"notification not shown: {event.reason}")
    print_aside(f"posted via {event.route}")
