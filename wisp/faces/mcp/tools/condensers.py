"""Offer each condenser as an MCP tool."""

from functools import partial
from typing import Any

from wisp.base.wire import Malformed
from wisp.condense.condenser import Condenser, Runnable
from wisp.condense.condenser_table import MODULES, condenser_for
from wisp.faces.mcp.calls import Caller
from wisp.faces.mcp.clients import wants_text_only
from wisp.faces.mcp.served import Served
from wisp.faces.mcp.tools.tool import BadArguments, McpTool, Result
from wisp.session.condenser_call import CondenserCall


async def _run(condenser: Condenser[Any], arguments: Runnable, served: Served, caller: Caller) -> Result:
    try:
        call = CondenserCall.prepare(served.session, condenser, arguments)
    except Malformed as error:
        raise BadArguments(str(error)) from None
    async with call.audit.forward(caller.updates):
        report = await call.run(served.host_for(caller), caller.updates.send_nowait)
    if served.text_only or wants_text_only(caller.client):
        return Result(report.text)
    return Result(report.text, report.structured)


CONDENSERS = tuple(
    McpTool(each.name, each.title, each.description, each.arguments, partial(_run, each))
    for each in map(condenser_for, MODULES)
)
