"""The jobs that wisp is tuned on, and their data."""
