"""What each request to a model carries of a thread's record, and what becomes of the rest."""
