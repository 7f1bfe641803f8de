"""The table of MCP tools, by name."""

from collections.abc import Mapping
from typing import Any

from wisp.faces.mcp.tools.condensers import CONDENSERS
from wisp.faces.mcp.tools.threads import CLOSE_THREAD, RESPOND, SET_FACT_SCOPE
from wisp.faces.mcp.tools.tool import McpTool

_IN_LISTED_ORDER: tuple[McpTool[Any], ...] = (RESPOND, *CONDENSERS, SET_FACT_SCOPE, CLOSE_THREAD)

TOOLS: Mapping[str, McpTool[Any]] = {tool.name: tool for tool in _IN_LISTED_ORDER}
