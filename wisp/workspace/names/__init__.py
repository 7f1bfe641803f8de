"""Resolving names: what each name in the code means, and where a definition is used. Start with `uses.py`."""
