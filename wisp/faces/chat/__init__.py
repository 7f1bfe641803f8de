"""`wisp chat`. One loop (`loop.py`) exchanges messages (`protocol.py`) with a *front*, which faces the person.

A front is a terminal, a pair of pipes, or another program such as the TUI.
"""
