"""Training methods. A new one is one module and one line in config/choices.py."""

from typing import TYPE_CHECKING

from adapt.config import choices
from adapt.utils.registry import Registry

if TYPE_CHECKING:
    from adapt.methods.base import Method

METHODS: "Registry[type[Method]]" = choices.METHODS
