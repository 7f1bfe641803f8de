"""Planning renames and moves. A plan is the new text of each file, and nothing here writes to the disk."""
