"""`wisp mcp` serves threads and condensers to a coding agent, over the Model Context Protocol on stdio.

A message comes in through `wire.py` and reaches a handler in `server.py`. `dispatch.py` runs a tool call as a job of
the actor in `calls.py`. The tools are in `tools/`, and the resources in `resources/`. `approver.py` and
`questioner.py` reach the person behind the client.
"""
