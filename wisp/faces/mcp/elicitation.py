"""Show a form in the client, which the protocol calls elicitation.

In older revisions of the protocol, the server sends the client a request. In newer ones, it answers the tool call with
the form, and the client calls again with the person's answer.
"""

from functools import partial

import trio
from mcp import MCPError
from mcp.server.session import ServerSession
from mcp_types import ElicitRequest, ElicitRequestFormParams, ElicitResult
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from wisp.base.errors import WispError
from wisp.base.text import shorten
from wisp.faces.mcp.calls import CallUpdate, Elicit, Form


def elicit_for(
    client: ServerSession, protocol_version: str, updates: trio.MemorySendChannel[CallUpdate]
) -> Elicit | None:
    """Return the function that shows a form in this client, or `None` if the client cannot show one."""
    capabilities = client.client_capabilities
    if capabilities is None or capabilities.elicitation is None:
        return None
    if capabilities.elicitation.url is not None and capabilities.elicitation.form is None:
        return None  # It can only send the person to a web page.
    if protocol_version in MODERN_PROTOCOL_VERSIONS:
        return partial(_ask_by_result, updates)
    return partial(_ask_by_request, client)


async def _ask_by_request(client: ServerSession, params: ElicitRequestFormParams) -> ElicitResult:
    try:
        return await client.send_request(ElicitRequest(params=params), ElicitResult)
    except MCPError as error:
        raise WispError(f"the client could not show its dialog ({shorten(str(error), 200)})") from None
    except ValidationError:
        raise WispError("the client's dialog gave an answer that cannot be read") from None


async def _ask_by_result(updates: trio.MemorySendChannel[CallUpdate], params: ElicitRequestFormParams) -> ElicitResult:
    form = Form(params)
    updates.send_nowait(form)
    try:
        await form.closed.wait()
    finally:
        form.closed.set()
    return form.result
