"""Open-set rules: how a classifier's evidence becomes a known score and a threshold."""

from typing import TYPE_CHECKING

from adapt.registry import Registry

if TYPE_CHECKING:
    from adapt.openset.base import Rule

RULES: "Registry[Rule]" = Registry(
    "an open-set rule",
    {
        "entropy": "adapt.openset.entropy:fixed_entropy",
        "entropy-split": "adapt.openset.entropy:entropy_split",
        "self-tuned": "adapt.openset.self_tuned:self_tuned",
    },
)
