"""`wisp doctor` tries each part of wisp for real, and gives the remedy for whatever fails."""
