"""The faces are the ways to use wisp: the command line, chat, the TUI, MCP, ACP and the rest.

A face turns its user's input into calls on a session, and the session's events into output. It holds no logic of a
turn, and nothing below this package prints.
"""
