"""A model's predictions for many files, as a table."""
