"""How a resource is declared, and the request that its `read` function is given."""

import math
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from urllib.parse import urlencode

from attrs import frozen

from wisp import Thread
from wisp.base.errors import WispError
from wisp.base.text import encode
from wisp.base.wire import Json
from wisp.faces.mcp.served import THREAD_ID, Served, invalid
from wisp.session.thread_registry import ThreadInfo

JSON = "application/json"
MARKDOWN = "text/markdown"
PLAIN = "text/plain"

ROWS_A_PAGE = 50
BYTES_A_PAGE = 16 << 10

_ANY_PART = "[A-Za-z0-9._-]{1,128}"


@frozen
class ResourceRead:
    """A request to read a resource, with methods to find its thread and to cut the answer into pages.

    `uri` does not include the `query`. `parts` holds the values of the placeholders in the resource's template.
    """

    served: Served
    uri: str
    parts: Mapping[str, str]
    query: Mapping[str, str]

    @property
    def wants_all(self) -> bool:
        """Whether `?all=true` was given."""
        value = self.query.get("all", "false").casefold()
        if value not in ("true", "false"):
            raise invalid("all must be true or false")
        return value == "true"

    def number(self, name: str, default: int) -> int:
        """Return the query's parameter `name` as a whole number."""
        value = self.query.get(name, str(default))
        if not re.fullmatch("-?[0-9]{1,18}", value):
            raise invalid(f"{name} must be a whole number")
        return int(value)

    def page_uri(self, page: int) -> str:
        """Return the URI of another page of the same query."""
        others = {name: value for name, value in self.query.items() if name != "page"}
        return f"{self.uri}?{urlencode({'page': page, **others})}"

    async def info(self) -> ThreadInfo:
        """Find the thread that the URI names, whether or not it is open."""
        return await self.served.find_thread(self.parts["thread_id"])

    async def thread(self) -> Thread:
        """Return the thread that the URI names, which must be open."""
        info = await self.info()
        if not info.thread and info.state == "evicted" and info.journal:
            raise WispError(f"thread {info.id} is not open now; respond opens it again, and then this can be read")
        if not info.thread:
            raise WispError(f"thread {info.id} was {info.state}, and this went with it; its output and audit remain")
        return info.thread

    def rows(self, key: str, rows: Iterable[object], size: int = ROWS_A_PAGE) -> Json:
        """Return the wanted page of `rows`, under `key`. Only that page is held in memory, however many there are."""
        page = self.number("page", 1)
        kept = []
        total = 0
        for total, row in enumerate(rows, 1):
            if (page - 1) * size < total <= page * size:
                kept.append(row)
        pages = max(1, math.ceil(total / size))
        _check_page(page, pages)
        following = self.page_uri(page + 1) if page < pages else None
        return {key: kept, "page": page, "pages": pages, "total": total, "next": following}

    def text(self, whole: str) -> str:
        """Return the wanted page of a text. If there are several, a line says which it is and where the next one is."""
        page = self.number("page", 1)
        pages = _split_into_pages(encode(self.served.mask(whole)))
        _check_page(page, len(pages))
        body = pages[page - 1].decode()
        if len(pages) == 1:
            return body
        place = f"page {page} of {len(pages)}"
        if page < len(pages):
            place += f"; the next is {self.page_uri(page + 1)}"
        if page == 1:  # The first page starts as the text does.
            return body.removesuffix("\n") + f"\n({place})"
        return f"({place})\n{body}"


@frozen
class Resource:
    """A resource, or a template for many if its `uri` has placeholders such as `{thread_id}`.

    `read` returns the text, or the data if the type is JSON. A `WispError` from it is reported as the request's
    fault.
    """

    uri: str
    description: str
    read: Callable[[ResourceRead], Awaitable[object]]
    mime_type: str = JSON

    @property
    def name(self) -> str:
        return self.uri.removeprefix("wisp://")

    @property
    def is_template(self) -> bool:
        return "{" in self.uri

    def match(self, uri: str) -> re.Match[str] | None:
        """Match `uri` against this resource's. Each placeholder becomes a named group."""

        def group_for(placeholder: re.Match[str]) -> str:
            name = placeholder[1]
            pattern = THREAD_ID if name == "thread_id" else _ANY_PART
            return f"(?P<{name}>{pattern})"

        return re.fullmatch(re.sub(r"\{(\w+)\}", group_for, self.uri.replace(".", r"\.")), uri)


def _check_page(page: int, pages: int) -> None:
    if not 1 <= page <= pages:
        raise invalid(f"there is no page {page}; the pages are 1 to {pages}")


def _split_into_pages(content: bytes) -> list[bytes]:
    """Split UTF-8 text into pages. Each ends with a whole line where it can, and never inside a character."""
    pages = []
    start = 0
    while len(content) - start > BYTES_A_PAGE:
        end = start + BYTES_A_PAGE
        line_end = content.rfind(b"\n", start, end)
        if line_end != -1:
            end = line_end + 1
        while content[end] & 0xC0 == 0x80:  # This byte continues a character.
            end -= 1
        pages.append(content[start:end])
        start = end
    return [*pages, content[start:]]
