"""Releasing a model: the check against the live one, the swap and the rollback."""
