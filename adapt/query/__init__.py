"""Query strategies: which images to label next. Any of them works with any method that takes labels."""

from typing import TYPE_CHECKING

from adapt.registry import Registry

if TYPE_CHECKING:
    from adapt.query.base import Strategy

STRATEGIES: "Registry[Strategy]" = Registry(
    "a query strategy",
    {
        "herding": "adapt.query.herding:herding",
        "random": "adapt.query.uncertainty:random",
        "least-confidence": "adapt.query.uncertainty:least_confidence",
        "entropy": "adapt.query.uncertainty:entropy",
        "margin": "adapt.query.uncertainty:margin",
        "k-means": "adapt.query.diversity:k_means",
        "core-set": "adapt.query.diversity:core_set",
        "badge": "adapt.query.diversity:badge",
        "clue": "adapt.query.diversity:clue",
        "sdm": "adapt.query.sdm:distinctive_margin",
        "lcal": "adapt.query.lcal:local_diversity",
    },
)
