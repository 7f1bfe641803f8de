"""The `pending/` folder, where a server leaves a request and the person answers it from another process.

A server uses `filing`, and a terminal or a chat uses `answering`.
"""
