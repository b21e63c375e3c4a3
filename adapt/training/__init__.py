"""The optimisation that methods share, and the task that they are given."""
