"""Open-set rules: how a classifier's evidence becomes a known score and a threshold."""

from typing import TYPE_CHECKING

from adapt.config import choices
from adapt.utils.registry import Registry

if TYPE_CHECKING:
    from adapt.openset.base import Rule

RULES: "Registry[Rule]" = choices.RULES
