"""The change job. `job.py` is the way in."""
