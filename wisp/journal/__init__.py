"""The journal is the record of a thread: frozen entries that are only ever appended, and the file that keeps them."""
