"""Query strategies: which images to label next. Any of them works with any method that takes labels."""

from typing import TYPE_CHECKING

from adapt.config import choices
from adapt.utils.registry import Registry

if TYPE_CHECKING:
    from adapt.query.base import Strategy

STRATEGIES: "Registry[Strategy]" = choices.STRATEGIES
