"""`wisp acp` lets an editor hold conversations with wisp, over the Agent Client Protocol.

`server.py` has the protocol's methods, and `conversation.py` has one of the editor's sessions. `editor.py` sends
messages to the editor, and `updates.py` builds them.
"""
