"""The slash commands. Each is a function of the chat and the rest of its line, and has a row in `table.py`."""
