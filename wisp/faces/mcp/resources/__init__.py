"""The MCP resources. `resource.py` says how one is declared, and `table.py` lists them."""
