"""Sessions and threads: where the actors are started and wired together, and what the public API is made of."""
