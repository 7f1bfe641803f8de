"""One turn of a conversation: its plan and tasks, the loop of model steps and tool calls, and the checked reply."""
