"""The hook that condenses the long output of a coding agent's own shell commands before its model reads it."""

# In bytes. Claude Code cuts a failed command's output to 10,000 characters, so a higher limit would never be met.
LONG_OUTPUT = 8000
