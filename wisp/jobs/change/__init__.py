"""The `change` job: finding the place for a change, having the model write it, and running it before it is kept."""
