"""The MCP tools. `tool.py` says how one is declared, and `table.py` lists them."""
