"""The text of a notification."""

import re

from attrs import field, frozen

from wisp.base.errors import WispError
from wisp.base.text import shorten, visible

LONGEST_TITLE = 64
LONGEST_BODY = 256

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")


class NotShown(WispError):
    """One route could not show a notice. The message is the reason."""


def _plain(text: str, longest: int = LONGEST_TITLE) -> str:
    return shorten(visible(_CONTROLS.sub(" ", text.strip()[: longest + 1])), longest).strip()


def _title(text: str) -> str:
    return _plain(text) or "wisp"


def _body(text: str) -> str:
    return _plain(text, LONGEST_BODY)


@frozen
class Notice:
    """A notification. Its text is cut to length and cleared of control characters as it is made."""

    title: str = field(converter=_title)
    body: str = field(converter=_body)
    subtitle: str = field(default="", converter=_plain)
    sound: bool = False

    @property
    def heading(self) -> str:
        """The title and the subtitle together, for a route that has no place for a subtitle."""
        return f"{self.title} — {self.subtitle}" if self.subtitle else self.title
