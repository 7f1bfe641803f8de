"""`wisp setup` puts wisp into a coding agent's own settings, or takes it out.

`clients.py` says what each agent needs, and `plan.py` compares that with what it has. `files.py` works out the edit
to each file, and `formats.py` makes it without disturbing the rest of the file.
"""
