"""What an open-set rule is."""

from collections.abc import Callable

from adapt.models.network import Cut, Evidence

Rule = Callable[[Evidence], Cut]
"""From a classifier's evidence on the whole pool, the score and the threshold to store with it."""
